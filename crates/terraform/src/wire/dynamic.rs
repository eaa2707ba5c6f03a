//! The types of values that a schema leaves open.

use stepwright::Value;

use crate::schema::{Block, Property, Type};

/// The type that Terraform would give `value` written as a literal: lists are tuples, and maps are
/// objects. Where `declared` leaves nothing open, it stands.
pub(crate) fn type_of(value: &Value, declared: &Type) -> Type {
    let item = match declared {
        _ if !declared.has_dynamic() => return declared.clone(),
        Type::List(item) | Type::Set(item) | Type::Map(item) => item,
        _ => &Type::Dynamic,
    };
    match (declared, value.plain()) {
        (Type::Object(block), Value::Map(object)) => {
            let member = |it: &Property| Property::member(it.name.clone(), type_of(&object[&it.name], &it.value_type));
            Type::Object(Block::new(block.properties().iter().map(member)))
        }
        (_, Value::Map(map)) => {
            Type::Object(Block::new(map.iter().map(|(key, it)| Property::member(key.clone(), type_of(it, item)))))
        }
        (_, Value::List(_) | Value::Set(_)) => {
            let items: Vec<Type> = value.plain().children().map(|it| type_of(it, item)).collect();
            match (value.plain(), items.first()) {
                (Value::Set(_), first) if items.iter().all(|it| Some(it) == first) => {
                    Type::Set(first.unwrap_or(item).clone().into())
                }
                _ => Type::Tuple(items),
            }
        }
        (_, Value::Bool(_)) => Type::Bool,
        (_, Value::Number(_)) => Type::Number,
        (_, Value::String(_)) => Type::String,
        _ => declared.clone(),
    }
}

/// Whether `value` is of this type as it stands, with no conversion. A part that the type leaves open takes anything.
pub(crate) fn fits(value: &Value, expected: &Type) -> bool {
    match (expected, value.plain()) {
        (_, Value::Null | Value::Unknown)
        | (Type::Dynamic, _)
        | (Type::Bool, Value::Bool(_))
        | (Type::Number, Value::Number(_))
        | (Type::String, Value::String(_)) => true,
        (Type::List(item), plain @ Value::List(_))
        | (Type::Set(item), plain @ Value::Set(_))
        | (Type::Map(item), plain @ Value::Map(_)) => plain.children().all(|child| fits(child, item)),
        (Type::Tuple(types), Value::List(items)) => {
            types.len() == items.len() && items.iter().zip(types).all(|(item, expected)| fits(item, expected))
        }
        (Type::Object(block), Value::Map(object)) => {
            let fitting = |it: &Property| object.get(&it.name).is_some_and(|value| fits(value, &it.value_type));
            block.properties().len() == object.len() && block.properties().iter().all(fitting)
        }
        _ => false,
    }
}
