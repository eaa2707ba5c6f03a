//! Values as JSON, with numbers kept exact.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Map, Value, ValueError};

/// How deeply a value may nest. Everything that reads values from outside enforces this, so that
/// nothing which walks one can run out of stack.
pub const MAX_DEPTH: usize = 100;

impl Value {
    /// Reads JSON without rounding its numbers.
    pub fn from_json(text: &str) -> Result<Value, ValueError> {
        read(serde_json::from_str(text).map_err(ValueError::new)?, MAX_DEPTH)
    }
}

impl fmt::Display for Value {
    /// Compact JSON with sorted keys. A secret is written `"[secret]"` (call
    /// [`revealed`](Value::revealed) first to show it), an unknown `"[unknown]"`, bytes in base64.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(&Json(self)).expect("every value has a JSON form"))
    }
}

// Raw values keep numbers exact without serde_json's `arbitrary_precision` feature, which would
// change how JSON behaves in every other crate of the embedder's program.
fn read(raw: &RawValue, depth: usize) -> Result<Value, ValueError> {
    let text = raw.get();
    let inner = |raw| read(raw, depth - 1);
    Ok(match text.as_bytes().first() {
        Some(b'{' | b'[') if depth == 0 => {
            return Err(ValueError::new(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        Some(b'{') => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(ValueError::new)?;
            let entries = entries.into_iter().map(|(key, raw)| Ok((key, inner(raw)?)));
            Value::Map(entries.collect::<Result<_, ValueError>>()?)
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(ValueError::new)?;
            Value::List(items.into_iter().map(inner).collect::<Result<_, _>>()?)
        }
        Some(b'"') => serde_json::from_str::<String>(text).map_err(ValueError::new)?.into(),
        Some(b'n') => Value::Null,
        Some(b't' | b'f') => Value::Bool(text == "true"),
        _ => Value::Number(text.parse().map_err(ValueError::new)?),
    })
}

struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let entries = |out: S, map: &Map| out.collect_map(map.iter().map(|(key, value)| (key, Json(value))));
        match self.0 {
            value if value.is_unknown() => out.serialize_str("[unknown]"),
            Value::Secret(_) | Value::Unknown => out.serialize_str("[secret]"),
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => out.serialize_i64(integer),
                None if number.is_finite() => {
                    RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(out)
                }
                None => out.collect_str(number),
            },
            Value::String(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.serialize_str(&STANDARD.encode(bytes)),
            Value::List(_) | Value::Set(_) => out.collect_seq(self.0.children().map(Json)),
            Value::Map(map) => entries(out, map),
            Value::Tagged(tagged) => entries(out, &tagged.fields),
        }
    }
}
