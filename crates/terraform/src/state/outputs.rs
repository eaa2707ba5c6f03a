//! A state file's root outputs.

use stepwright::{Map, Snapshot, Value};

use super::Error;
use super::file::{Record, kept};
use crate::schema::Type;
use crate::wire::dynamic::{fits, type_of};
use crate::wire::{Typed, value_from_json};

/// The key, in a snapshot's origin, under which a Terraform configuration keeps what it knows of each output: its `type`,
/// in a state file's notation, and whether it is `sensitive`.
pub const OUTPUT_TYPES: &str = "terraformOutputTypes";

/// The outputs in a state file, with the type of each.
pub(crate) fn typed_outputs(text: &str) -> Result<Typed, Error> {
    let file = Record::parse(text)?;
    let stated = file.map("outputs")?.cloned().unwrap_or_default();
    let types = stated.map_values(|_, output| output.as_map().map(|it| it["type"].to_string()).into());
    let values = read(&file)?.map_values(|name, value| match parse(&types[name]) {
        Some(stated) => value_from_json(&stated, value.plain()).secret_if(value.is_secret()),
        None => value.clone(),
    });
    Ok(Typed { values, types })
}

fn parse(notation: &Value) -> Option<Type> {
    Type::parse(notation.as_str()?.as_bytes())
}

fn notation_of(stated: &Type) -> Value {
    Value::from_serde(&stated.to_json()).unwrap_or_default()
}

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
        let noted = snapshot.origin[OUTPUT_TYPES].as_map().and_then(|all| all[name].as_map());
        let real_type = noted.and_then(|noted| parse(&noted["type"]));
        let is_sensitive = noted.and_then(|noted| noted["sensitive"].as_bool()).unwrap_or(value.has_secret());
        let output = match (before.get("value"), real_type.filter(|it| fits(&plain, it))) {
            (Some(old), None) if old.to_string() == plain.to_string() => before,
            // Terraform stores no null output.
            _ if plain.is_null() => return None,
            (_, real_type) => {
                let notation = notation_of(&real_type.unwrap_or_else(|| likely_type(&plain, snapshot)));
                before.with("type", notation).with("value", plain)
            }
        };
        Some((name.clone(), if is_sensitive { output.with("sensitive", true) } else { output.without("sensitive") }))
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
