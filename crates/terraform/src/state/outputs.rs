//! A state file's root outputs.

use stepwright::{Map, Snapshot, Value};

use super::Error;
use super::file::{Record, kept};
use crate::schema::Type;
use crate::wire::dynamic::type_of;

pub(super) fn read(file: &Record) -> Result<Map, Error> {
    let outputs = file.map("outputs")?.into_iter().flat_map(Map::iter).map(|(name, output)| {
        let output = file.inner(&format!("outputs[{name:?}]"), output)?;
        Ok((name.clone(), output.fields["value"].clone().secret_if(output.flag("sensitive")?)))
    });
    outputs.collect()
}

pub(super) fn write(snapshot: &Snapshot) -> Map {
    let imported = kept(&snapshot.origin, &["outputs"]);
    let outputs = snapshot.outputs.iter().filter_map(|(name, value)| {
        let (before, plain) = (imported[name].as_map().cloned().unwrap_or_default(), value.revealed());
        let output = match before.get("value") {
            Some(old) if old.to_string() == plain.to_string() => before,
            // Terraform stores no null output.
            _ if plain.is_null() => return None,
            _ => {
                let notation = Value::from_serde(&likely_type(&plain, snapshot).to_json()).ok()?;
                before.with("type", notation).with("value", plain)
            }
        };
        Some((
            name.clone(),
            if value.has_secret() { output.with("sensitive", true) } else { output.without("sensitive") },
        ))
    });
    outputs.collect()
}

/// The type that Terraform would give the output, since it plans a change for any other. A literal
/// is a tuple or an object there, while a resource's collection is a list or a map.
fn likely_type(value: &Value, snapshot: &Snapshot) -> Type {
    let literal = type_of(value, &Type::Dynamic);
    let is_attribute = || snapshot.entries().any(|entry| entry.object.outputs.values().any(|it| it.equivalent(value)));
    let mut items = value.children().map(|item| type_of(item, &Type::Dynamic));
    let item = items.next().unwrap_or(Type::String);
    let is_uniform = matches!(item, Type::Bool | Type::Number | Type::String) && items.all(|other| other == item);
    match value {
        Value::Set(_) if is_uniform => Type::Set(item.into()),
        Value::List(_) if is_uniform && is_attribute() => Type::List(item.into()),
        Value::Map(_) if is_uniform && is_attribute() => Type::Map(item.into()),
        _ => literal,
    }
}
