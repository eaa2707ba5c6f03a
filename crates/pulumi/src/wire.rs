//! Values as `google.protobuf.Struct`, whose numbers are doubles.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use stepwright::{Map, Value};

use crate::error::Result;
use crate::marks;

pub(crate) fn decode(message: Option<Struct>) -> Result<Map> {
    let open = |secret: &Map| Ok(secret["value"].clone());
    marks::try_map_values(&map_of(message.unwrap_or_default()), |data| marks::decode(data, &open))
}

pub(crate) fn encode(map: &Map) -> Option<Struct> {
    let close = |data| Ok(Map::from([("value", data)]));
    let data = marks::try_map_values(map, |value| marks::encode(value, &close));
    Some(struct_of(&data.expect("wrapping a secret cannot fail")))
}

/// A value where only text will do, as in configuration: a string as it is, and anything else as JSON.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.revealed().to_string(), str::to_owned)
}

fn map_of(message: Struct) -> Map {
    message.fields.into_iter().map(|(key, value)| (key, value_of(value))).collect()
}

fn value_of(message: prost_types::Value) -> Value {
    match message.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => Value::list(list.values.into_iter().map(value_of)),
        Some(Kind::StructValue(fields)) => map_of(fields).into(),
    }
}

fn struct_of(map: &Map) -> Struct {
    Struct { fields: map.iter().map(|(key, value)| (key.to_string(), message_of(value))).collect() }
}

fn message_of(data: &Value) -> prost_types::Value {
    let kind = match data {
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Number(number) => Kind::NumberValue(number.to_f64()),
        Value::String(text) => Kind::StringValue(text.to_string()),
        Value::Bytes(_) => Kind::StringValue(data.to_serde().unwrap_or_default()),
        Value::List(_) | Value::Set(_) => {
            Kind::ListValue(ListValue { values: data.children().map(message_of).collect() })
        }
        Value::Map(map) => Kind::StructValue(struct_of(map)),
        _ => Kind::NullValue(0),
    };
    prost_types::Value { kind: Some(kind) }
}

#[cfg(test)]
mod tests {
    use stepwright::model::Tag;

    use super::*;

    #[test]
    fn every_mark_survives_the_wire() {
        let asset = Value::tagged(Tag::Asset, Map::from([("text", "hi")]));
        let map = Map::from([
            ("archive", Value::tagged(Tag::Archive, Map::from([("assets", Map::from([("a", asset)]))]))),
            ("list", Value::list([Value::Unknown, Value::secret(Value::Unknown), Value::Null, 0.1.into(), 5.into()])),
            ("reference", Value::tagged(Tag::Resource, Map::from([("id", Value::Unknown), ("urn", "u".into())]))),
            ("secret", Value::secret(Map::from([("inner", true)]))),
        ]);
        assert_eq!(decode(encode(&map)), Ok(map));
    }

    #[test]
    fn an_unknown_signature_is_refused_with_its_property() {
        let map = Map::from([("odd", Map::from([("4dabf18193072939515e22adb298388d", "new")]))]);
        let error = decode(encode(&map)).unwrap_err();
        assert_eq!(error.to_string(), r#"odd: values with the signature "new" are not supported"#);
    }
}
