//! Values as stored: plain JSON where that says it all, and otherwise marked by a key, or a list's
//! first item, that starts with `$`. A value's own text in those places gets another `$` in front.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use stepwright_model::{Map, Number, Tag, Value};

use super::Base64;
use crate::cipher::Cipher;

const TAGS: [(Tag, &str); 3] = [(Tag::Asset, "asset"), (Tag::Archive, "archive"), (Tag::Resource, "resource")];

/// What becomes of secrets.
#[derive(Clone)]
pub(crate) enum Codec {
    Sealed(Cipher),
    /// Marked but readable: inside something that is sealed as a whole, or asked for so.
    Plain,
    /// For reading without the key: each secret comes back empty.
    Withheld,
}

impl Codec {
    /// Whether stored text may hold something sealed.
    pub(crate) fn needs_key(bytes: &[u8]) -> bool {
        std::str::from_utf8(bytes).is_ok_and(|text| text.contains(r#""$sealed""#))
    }

    pub(crate) fn encode(&self, value: &Value) -> Box<RawValue> {
        serde_json::value::to_raw_value(&Encoded(value, self)).expect("every value has a stored form")
    }

    /// `None` for an empty map.
    pub(super) fn encode_map(&self, map: &Map) -> Option<Box<RawValue>> {
        (!map.is_empty()).then(|| self.encode(&Value::Map(map.clone())))
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader { codec: self.clone(), texts: Default::default(), no_options: Arc::default() }
    }
}

/// Like `Encoded`, for a value that is made on the spot and so cannot be borrowed.
pub(super) struct OwnedEncoded<'a>(pub Value, pub &'a Codec);

impl Serialize for OwnedEncoded<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Encoded(&self.0, self.1).serialize(out)
    }
}

struct Encoded<'a>(&'a Value, &'a Codec);

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Encoded(value, codec) = *self;
        match (value, codec) {
            (Value::Null, _) => out.serialize_unit(),
            (Value::Bool(flag), _) => out.serialize_bool(*flag),
            (Value::Number(number), _) => match number.as_i64() {
                Some(integer) => out.serialize_i64(integer),
                None => out.collect_map([("$number", number.to_string())]),
            },
            (Value::String(text), _) => out.serialize_str(text),
            (Value::Bytes(bytes), _) => out.collect_map([("$bytes", Base64(bytes.to_vec()))]),
            (Value::List(items), _) => {
                let first = items.first().map(|first| match first {
                    Value::String(text) => Value::from(&*escaped(text)),
                    other => other.clone(),
                });
                out.collect_seq(first.iter().chain(items.iter().skip(1)).map(|item| Encoded(item, codec)))
            }
            // Marked from within, so that stored values nest no deeper than the values do.
            (Value::Set(items), _) => {
                let mut list = out.serialize_seq(None)?;
                list.serialize_element("$set")?;
                items.iter().try_for_each(|item| list.serialize_element(&Encoded(item, codec)))?;
                list.end()
            }
            (Value::Map(map), _) => entries(out, None, map, codec),
            (Value::Tagged(tagged), _) => {
                let tag = TAGS.iter().find(|(tag, _)| *tag == tagged.tag).map(|(_, name)| *name);
                entries(out, tag, &tagged.fields, codec)
            }
            (Value::Secret(inner), Codec::Sealed(cipher)) => {
                out.collect_map([("$sealed", Base64(cipher.seal(Codec::Plain.encode(inner).get().as_bytes())))])
            }
            (Value::Secret(inner), Codec::Plain) => out.collect_map([("$secret", Encoded(inner, codec))]),
            (Value::Unknown, _) => out.collect_map([("$unknown", true)]),
            _ => Err(S::Error::custom("this value cannot be stored")),
        }
    }
}

fn entries<S: Serializer>(out: S, tag: Option<&str>, map: &Map, codec: &Codec) -> Result<S::Ok, S::Error> {
    let mut object = out.serialize_map(None)?;
    if let Some(tag) = tag {
        object.serialize_entry("$tag", tag)?;
    }
    for (key, value) in map.iter() {
        object.serialize_entry(&escaped(key), &Encoded(value, codec))?;
    }
    object.end()
}

fn escaped(text: &str) -> Cow<'_, str> {
    if text.starts_with('$') { Cow::Owned(format!("${text}")) } else { Cow::Borrowed(text) }
}

fn unescaped<E: de::Error>(text: &str) -> Result<&str, E> {
    match text.strip_prefix('$') {
        Some(own) if own.starts_with('$') => Ok(own),
        Some(_) => Err(E::custom("a key or a first item starts with one `$`, and is no known mark; write `$$`")),
        None => Ok(text),
    }
}

/// The longest text that is likely to be repeated, as an id or a region is.
const LONGEST_SHARED_TEXT: usize = 128;

/// Reads many values, sharing the names and short texts that they repeat.
pub(crate) struct Reader {
    codec: Codec,
    texts: foldhash::HashSet<Arc<str>>,
    pub(super) no_options: Arc<stepwright_model::Options>,
}

impl Reader {
    pub(crate) fn value(&mut self, json: &[u8]) -> Result<Value, String> {
        self.deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(|error| error.to_string())
    }

    pub(super) fn optional(&mut self, raw: &Option<Box<RawValue>>) -> Result<Value, String> {
        raw.as_ref().map_or(Ok(Value::Null), |raw| self.value(raw.get().as_bytes()))
    }

    pub(super) fn map(&mut self, raw: &Option<Box<RawValue>>) -> Result<Map, String> {
        match self.optional(raw)? {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            sealed @ Value::Secret(_) => Ok(sealed.as_map().cloned().unwrap_or_default()),
            other => Err(format!("found {} where a map belongs", other.describe())),
        }
    }

    pub(super) fn shared(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text: Arc<str> = text.into();
            self.texts.insert(text.clone());
            text
        })
    }

    fn unseal(&mut self, sealed: &[u8]) -> Result<Value, String> {
        let inner = match &self.codec {
            Codec::Sealed(cipher) => {
                self.value(&cipher.open(sealed).ok_or("a secret does not open with the stack's key")?)?
            }
            Codec::Withheld => "".into(),
            Codec::Plain => return Err("there is a sealed secret, and no key".into()),
        };
        Ok(Value::Secret(Arc::new(inner)))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stored value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(if text.len() <= LONGEST_SHARED_TEXT { Value::String(self.shared(text)) } else { text.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(&mut *self)? {
            items.push(item);
        }
        match items.first() {
            Some(Value::String(first)) if &**first == "$set" => return Ok(Value::set(&items[1..])),
            Some(Value::String(first)) if first.starts_with('$') => items[0] = unescaped(first)?.into(),
            _ => {}
        }
        Ok(Value::list(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        use de::Error;
        let (mut fields, mut tag) = (Vec::new(), None);
        while let Some(key) = object.next_key::<Cow<'de, str>>()? {
            match &*key {
                "$number" => {
                    return number(&object.next_value::<String>()?)
                        .map(Value::from)
                        .ok_or_else(|| Error::custom("a number is malformed"));
                }
                "$bytes" => return Ok(Value::Bytes(object.next_value::<Base64>()?.0.into())),
                "$sealed" => return self.unseal(&object.next_value::<Base64>()?.0).map_err(Error::custom),
                "$secret" => return Ok(Value::Secret(Arc::new(object.next_value_seed(self)?))),
                "$unknown" => return object.next_value::<bool>().map(|_| Value::Unknown),
                "$tag" => {
                    let name: String = object.next_value()?;
                    tag = Some(
                        TAGS.iter()
                            .find(|(_, known)| *known == name)
                            .ok_or_else(|| Error::custom("a tag is unknown"))?
                            .0,
                    );
                }
                name => fields.push((self.shared(unescaped(name)?), object.next_value_seed(&mut *self)?)),
            }
        }
        let fields: Map = fields.into_iter().collect();
        Ok(match tag {
            Some(tag) => Value::tagged(tag, fields),
            None => fields.into(),
        })
    }
}

fn number(text: &str) -> Option<Number> {
    text.parse().ok().or_else(|| Number::from_f64(text.parse().ok()?))
}
