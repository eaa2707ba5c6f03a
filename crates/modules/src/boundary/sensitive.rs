//! Where in a value the sensitive parts are.

use stepwright::Map;
use stepwright_hcl::{Marks, Type, Value};

use super::{EngineValue, converted};

/// The sensitive places in a value, as a state file lists them.
pub(crate) fn sensitive_paths(value: &Value) -> Vec<EngineValue> {
    fn collect(value: &Value, steps: &mut Vec<EngineValue>, found: &mut Vec<EngineValue>) {
        if !value.all_marks().contains(Marks::SENSITIVE) {
            return;
        }
        found.extend(value.marks().contains(Marks::SENSITIVE).then(|| EngineValue::list(steps.clone())));
        let typed =
            |kind: &str, value: EngineValue| EngineValue::from(Map::from([("type", kind.into()), ("value", value)]));
        let items =
            value.items().iter().enumerate().map(|(at, item)| (typed("index", typed("number", at.into())), item));
        let entries = value.entries().iter().map(|(key, part)| match value.ty() {
            Type::Map(_) => (typed("index", typed("string", key.clone().into())), part),
            _ => (typed("get_attr", key.clone().into()), part),
        });
        for (step, part) in items.chain(entries) {
            steps.push(step);
            collect(part, steps, found);
            steps.pop();
        }
    }
    let mut found = Vec::new();
    collect(value, &mut Vec::new(), &mut found);
    found
}

/// `value`, sensitive wherever `model` is.
pub(crate) fn sensitive_like(value: &Value, model: &Value) -> Value {
    if !model.all_marks().contains(Marks::SENSITIVE) {
        return value.clone();
    }
    let part =
        |part: &Value, model: Option<&Value>| model.map_or_else(|| part.clone(), |model| sensitive_like(part, model));
    let parts = match value.ty() {
        _ if model.marks().contains(Marks::SENSITIVE) || !value.is_known() => {
            return value.clone().marked(Marks::SENSITIVE);
        }
        _ if value.is_null() => return value.clone(),
        Type::Object(_) | Type::Map(_) => {
            Value::object(value.entries().iter().map(|(key, it)| (key, part(it, model.get(key)))))
        }
        Type::List(_) | Type::Tuple(_) => {
            Value::tuple(value.items().iter().enumerate().map(|(at, it)| part(it, model.items().get(at))))
        }
        _ => return value.clone().marked(Marks::SENSITIVE),
    };
    converted(parts, value.ty()).marked(value.marks())
}
