//! Between the language's values, which have types and marks, and the engine's, which only have secrets.

mod read;
mod sensitive;
mod types;

use stepwright::Map;
use stepwright_hcl::{Marks, Type, Value};

pub(crate) use self::read::{Reader, to_language_as};
pub(crate) use self::sensitive::{sensitive_like, sensitive_paths};
pub(crate) use self::types::{
    collect_dynamic_properties, collect_dynamic_types, language_type, notation, object_type, written_type,
};

type EngineValue = stepwright::Value;

/// Whatever has a mark is secret.
pub(crate) fn to_engine(value: &Value) -> EngineValue {
    engine_value(value, Marks::NONE)
}

/// The same, with each ephemeral part unknown.
pub(crate) fn to_engine_storable(value: &Value) -> EngineValue {
    engine_value(value, Marks::EPHEMERAL)
}

fn engine_value(value: &Value, withheld: Marks) -> EngineValue {
    if !withheld.is_empty() && value.marks().contains(withheld) {
        return EngineValue::Unknown;
    }
    let items = || value.items().iter().map(|item| engine_value(item, withheld));
    let plain = match (value.as_str(), value.as_number(), value.as_bool()) {
        _ if !value.is_known() => EngineValue::Unknown,
        _ if value.is_null() => EngineValue::Null,
        (Some(text), ..) => text.into(),
        (_, Some(number), _) => match number.to_i64() {
            Some(integer) => integer.into(),
            None => number.to_string().parse().ok().or_else(|| stepwright::Number::from_f64(number.to_f64())).into(),
        },
        (_, _, Some(truth)) => truth.into(),
        _ if !value.entries().is_empty() || matches!(value.ty(), Type::Map(_) | Type::Object(_)) => {
            value.entries().iter().map(|(key, it)| (key.clone(), engine_value(it, withheld))).collect::<Map>().into()
        }
        _ if matches!(value.ty(), Type::Set(_)) => EngineValue::set(items()),
        _ => EngineValue::list(items()),
    };
    plain.secret_if(!value.marks().is_empty())
}

/// For a value with no type of its own: a list is a tuple, and a map is an object.
pub(crate) fn to_language_by_looks(value: &EngineValue) -> Value {
    let items = |items: &[EngineValue]| Value::tuple(items.iter().map(to_language_by_looks));
    match value {
        EngineValue::Secret(inner) => to_language_by_looks(inner).marked(Marks::CONCEALED),
        EngineValue::Null => Value::null(Type::Any),
        EngineValue::Bool(truth) => (*truth).into(),
        EngineValue::String(text) => (**text).into(),
        EngineValue::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => (number.to_string().parse().ok().or_else(|| stepwright_hcl::Number::from_f64(number.to_f64())))
                .map_or(Value::unknown(Type::Number), Value::from),
        },
        EngineValue::List(list) => items(list),
        EngineValue::Set(set) => converted(items(set), &Type::set(Type::Any)),
        EngineValue::Map(map) => Value::object(map.iter().map(|(key, it)| (key, to_language_by_looks(it)))),
        _ => Value::unknown(Type::Any),
    }
}

/// `value` as `ty`, or as it is if it does not convert.
fn converted(value: Value, ty: &Type) -> Value {
    value.convert(ty).unwrap_or(value)
}
