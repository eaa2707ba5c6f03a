//! Values as `google.protobuf.Struct`, whose numbers are doubles.

use prost::Message;
use prost::bytes::Bytes;
use stepwright::model::{MAX_DEPTH, Tag};
use stepwright::{Map, Value};

use crate::error::{Error, Result};
use crate::marks;
use crate::proto::value::{self as proto, Kind, ListValue, Struct};

/// On the wire, each level of a value may be wrapped as a secret.
const DEEPEST: usize = 2 * MAX_DEPTH;

pub(crate) fn decode(message: Option<Struct>) -> Result<Map> {
    unmark(&data(message)?)
}

/// The plain data in a message, in which secrets and the like are still [spelt out](marks).
pub(crate) fn data(message: Option<Struct>) -> Result<Map> {
    let (mut properties, mut faults) = (Vec::new(), Vec::new());
    for (name, value) in message.unwrap_or_default().fields {
        match data_of(value, 0) {
            Ok(data) => properties.push((name, data)),
            Err(fault) => faults.push(fault.at(name).to_string()),
        }
    }
    if faults.is_empty() { Ok(Map::from_iter(properties)) } else { Err(Error::invalid(faults.join("; "))) }
}

/// The values that plain data spells.
pub(crate) fn unmark(data: &Map) -> Result<Map> {
    let decoded = |data: &Value| marks::decode(data, &|secret| Ok(secret["value"].clone()));
    marks::try_map_values(data, |data| decoded(data).map(|value| with_empty_ids_unknown(&value)))
}

/// Go's SDK gives a reference an empty id while its resource is not made yet.
fn with_empty_ids_unknown(value: &Value) -> Value {
    match value {
        Value::Tagged(it) if it.tag == Tag::Resource && it.fields["id"].as_str() == Some("") => {
            Value::tagged(it.tag, it.fields.with("id", Value::Unknown))
        }
        _ => value.map_children(with_empty_ids_unknown),
    }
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

fn data_of(message: Bytes, depth: usize) -> Result<Value> {
    if depth > DEEPEST {
        return Err(Error::invalid(format_args!("it is nested more than {MAX_DEPTH} levels deep")));
    }
    let inner = |message| data_of(message, depth + 1);
    Ok(match proto::Value::decode(message).map_err(Error::invalid)?.kind {
        None | Some(Kind::Null(_)) => Value::Null,
        Some(Kind::Bool(flag)) => flag.into(),
        Some(Kind::Number(number)) if number.is_finite() => number.into(),
        Some(Kind::Number(number)) => return Err(Error::invalid(format_args!("{number} cannot be stored"))),
        Some(Kind::String(text)) => text.into(),
        Some(Kind::List(list)) => list.values.into_iter().map(inner).collect::<Result<Vec<_>>>()?.into(),
        Some(Kind::Struct(Struct { fields })) => {
            fields.into_iter().map(|(key, value)| Ok((key, inner(value)?))).collect::<Result<Map>>()?.into()
        }
    })
}

pub(crate) fn struct_of(map: &Map) -> Struct {
    Struct { fields: map.iter().map(|(key, value)| (key.to_string(), message_of(value))).collect() }
}

fn message_of(data: &Value) -> Bytes {
    let kind = match data {
        Value::Bool(flag) => Kind::Bool(*flag),
        Value::Number(number) => Kind::Number(number.to_f64()),
        Value::String(text) => Kind::String(text.to_string()),
        Value::Bytes(_) => Kind::String(data.to_serde().unwrap_or_default()),
        Value::List(_) | Value::Set(_) => Kind::List(ListValue { values: data.children().map(message_of).collect() }),
        Value::Map(map) => Kind::Struct(struct_of(map)),
        _ => Kind::Null(0),
    };
    proto::Value { kind: Some(kind) }.encode_to_vec().into()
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

    #[test]
    fn a_value_may_be_as_deep_as_the_engine_allows_and_one_far_deeper_is_refused() {
        let nested =
            |levels| Map::from([("deep", (0..levels).fold(Value::from(1), |it, _| Map::from([("in", it)]).into()))]);
        assert_eq!(decode(encode(&nested(MAX_DEPTH))), Ok(nested(MAX_DEPTH)));
        let error = decode(encode(&nested(DEEPEST + 1))).unwrap_err();
        assert_eq!(error.to_string(), format!("deep: it is nested more than {MAX_DEPTH} levels deep"));
    }

    #[test]
    fn a_number_that_is_not_finite_is_refused_with_its_property() {
        for (number, shown) in [(f64::NAN, "NaN"), (f64::NEG_INFINITY, "-inf")] {
            let value = proto::Value { kind: Some(Kind::Number(number)) }.encode_to_vec();
            let error = decode(Some(Struct { fields: [("ratio".into(), value.into())].into() })).unwrap_err();
            assert_eq!(error.to_string(), format!("ratio: {shown} cannot be stored"));
        }
    }
}

#[test]
fn a_reference_with_an_empty_id_has_an_unknown_one() {
    let within = |id: Value| Map::from([("to", Value::list([Value::tagged(Tag::Resource, Map::from([("id", id)]))]))]);
    assert_eq!(decode(encode(&within("".into()))).unwrap(), within(Value::Unknown));
}
