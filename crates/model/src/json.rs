//! Values as JSON, with numbers kept exact.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Apart, Difference, Map, Value, ValueError};

/// How deeply a value may nest. Everything that reads values from outside enforces this, so that
/// nothing which walks one can run out of stack.
pub const MAX_DEPTH: usize = 100;

impl Value {
    /// Reads JSON without rounding its numbers.
    pub fn from_json(text: &str) -> Result<Value, ValueError> {
        read(serde_json::from_str(text).map_err(ValueError::new)?, MAX_DEPTH)
    }

    /// The value as it is [displayed](#impl-Display-for-Value), with secrets hidden. A number is rounded as `serde_json`
    /// rounds it, and one that is out of its range is a text.
    ///
    /// ```
    /// # use stepwright_model::{Map, Value};
    /// let login = Value::from(Map::from([("port", 5432.into()), ("password", Value::secret("hunter2"))]));
    /// assert_eq!(login.to_json(), serde_json::json!({"port": 5432, "password": "[secret]"}));
    /// assert_eq!(login.revealed().to_json()["password"], "hunter2");
    /// ```
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Value::List(_) | Value::Set(_) => self.children().map(Value::to_json).collect(),
            Value::Map(map) => map.to_json(),
            Value::Tagged(tagged) => tagged.fields.to_json(),
            _ => serde_json::to_value(Json(self)).unwrap_or_else(|_| self.to_string().into()),
        }
    }
}

impl Map {
    /// As [`Value::to_json`].
    pub fn to_json(&self) -> serde_json::Value {
        self.iter().map(|(key, value)| (key.to_string(), value.to_json())).collect()
    }
}

/// As it is displayed, with secrets hidden. [`Value::from_serde`] keeps it as it is.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null | Value::Bool(_) | Value::String(_) => Json(self).serialize(out),
            Value::Number(number) if number.is_finite() => Json(self).serialize(out),
            Value::List(items) => out.collect_seq(items.iter()),
            Value::Map(map) => map.serialize(out),
            _ => Apart::write(self, out).unwrap_or_else(|out| Json(self).serialize(out)),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter().map(|(key, value)| (&**key, value)))
    }
}

impl Serialize for Difference {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("path", &self.path.to_string())?;
        fields.serialize_entry("kind", self.kind.name())?;
        if let Some(before) = &self.before {
            fields.serialize_entry("before", before)?;
        }
        match &self.after {
            Some(after) if after.is_unknown() => fields.serialize_entry("unknown", &true)?,
            Some(after) => fields.serialize_entry("after", after)?,
            None => {}
        }
        if self.forces_replace {
            fields.serialize_entry("forcesReplace", &true)?;
        }
        fields.end()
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
