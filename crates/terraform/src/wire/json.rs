//! The JSON form of objects, which state files and some answers use. There a dynamic value is
//! `{"type": …, "value": …}`.

use stepwright::{Map, Value};

use super::{Mismatch, Typed, decode, encode};
use crate::location::Location;
use crate::schema::{Block, Type};

/// Reads an object of this shape; `None` if it is null.
pub(crate) fn from_json(block: &Block, text: &[u8]) -> Result<Option<Typed>, Mismatch> {
    let parsed = str::from_utf8(text).ok().and_then(|text| Value::from_json(text).ok());
    match parsed {
        Some(Value::Null) => Ok(None),
        Some(Value::Map(object)) => {
            let mut types = Vec::new();
            let bare = bare_object(block, &object, &Location::ROOT, &mut types)?;
            // Encoding to msgpack and back checks the value against the schema, and normalises its text as decoding
            // always does.
            decode(block, &encode(block, &bare, &types.into_iter().collect())?)
        }
        _ => Err(Mismatch::expected(&Location::ROOT, "an object in JSON")),
    }
}

/// A value of a state file, whose type is given apart from it, with its sets made.
pub(crate) fn value_from_json(expected: &Type, value: &Value) -> Value {
    bare(expected, value, &Location::ROOT, &mut Vec::new()).unwrap_or_else(|_| value.clone())
}

type Types = Vec<(String, String)>;

fn bare_object(block: &Block, object: &Map, location: &Location<'_>, types: &mut Types) -> Result<Map, Mismatch> {
    let entries = object.iter().map(|(name, value)| {
        let location = location.key(name);
        let property =
            block.property(name).ok_or_else(|| Mismatch::at(&location, "a property that the schema lacks"))?;
        let sent_as = if property.is_dynamic_block() { &Type::Dynamic } else { &property.value_type };
        Ok((name.clone(), bare(sent_as, value, &location, types)?))
    });
    entries.collect()
}

/// `value` with its sets made, and its dynamic values parted from their types.
fn bare(expected: &Type, value: &Value, location: &Location<'_>, types: &mut Types) -> Result<Value, Mismatch> {
    Ok(match (expected, value) {
        (Type::Dynamic, Value::Map(pair)) => {
            let notation = pair["type"].to_string();
            let own = Type::parse(notation.as_bytes()).ok_or_else(|| Mismatch::expected(location, "a type"))?;
            types.push((location.path().to_string(), notation));
            bare(&own, &pair["value"], location, types)?
        }
        (Type::Object(block), Value::Map(object)) => bare_object(block, object, location, types)?.into(),
        (Type::Map(item), Value::Map(map)) => {
            let entries = map.iter().map(|(key, it)| Ok((key.clone(), bare(item, it, &location.key(key), types)?)));
            Value::Map(entries.collect::<Result<_, _>>()?)
        }
        (Type::Set(item), Value::List(items)) => {
            Value::set(items.iter().map(|it| bare(item, it, &location.any(), types)).collect::<Result<Vec<_>, _>>()?)
        }
        (Type::List(_) | Type::Tuple(_), Value::List(items)) => {
            let items = items.iter().enumerate().map(|(place, it)| match expected {
                Type::List(item) => bare(item, it, &location.index(place), types),
                Type::Tuple(each) if place < each.len() => bare(&each[place], it, &location.index(place), types),
                _ => Ok(it.clone()),
            });
            Value::List(items.collect::<Result<_, _>>()?)
        }
        _ => value.clone(),
    })
}

/// `object` as a state file holds it: each value that `types` names is paired with its type. This
/// needs no schema.
pub(crate) fn with_types(object: &Map, types: &Map) -> Map {
    fn paired(value: &Value, location: &Location<'_>, types: &Map) -> Value {
        let inner = match value {
            Value::Map(map) => map.map_values(|key, it| paired(it, &location.key(key), types)).into(),
            Value::Set(items) => Value::list(items.iter().map(|it| paired(it, &location.any(), types))),
            Value::List(items) => {
                Value::list((0..items.len()).map(|at| paired(&items[at], &location.index(at), types)))
            }
            leaf => leaf.clone(),
        };
        match types[&location.path().to_string()].as_str().and_then(|notation| Value::from_json(notation).ok()) {
            Some(own) => Map::from([("type", own), ("value", inner)]).into(),
            None => inner,
        }
    }
    let object = object.revealed();
    if types.is_empty() { object } else { object.map_values(|name, it| paired(it, &Location::ROOT.key(name), types)) }
}
