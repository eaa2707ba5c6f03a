//! From values to msgpack.

use rmp::encode as put;
use stepwright::{Map, Number, Value};

use super::{Mismatch, NIL, dynamic};
use crate::location::Location;
use crate::schema::{Block, Type};

/// Extension 0, with one byte of padding.
const UNKNOWN: &[u8] = &[0xd4, 0, 0];

/// Writes an object of this shape. A property that it lacks is written as absent. A dynamic value
/// gets its type from `types` where that fits, and else from its own looks.
pub fn encode(block: &Block, object: &Map, types: &Map) -> Result<Vec<u8>, Mismatch> {
    let mut encoder = Encoder { out: Vec::with_capacity(256), types };
    encoder.object(block, object, &Location::ROOT)?;
    Ok(encoder.out)
}

/// Like [`encode`], for a value of any type.
pub(crate) fn encode_value(expected: &Type, value: &Value, types: &Map) -> Result<Vec<u8>, Mismatch> {
    let mut encoder = Encoder { out: Vec::new(), types };
    encoder.value(expected, value, &Location::ROOT)?;
    Ok(encoder.out)
}

// Writing to a `Vec` cannot fail, so the results of `put` are dropped.
struct Encoder<'a> {
    out: Vec<u8>,
    types: &'a Map,
}

impl Encoder<'_> {
    fn value(&mut self, expected: &Type, value: &Value, location: &Location<'_>) -> Result<(), Mismatch> {
        match (expected, value.plain(), value.as_items()) {
            (Type::Dynamic, Value::Null, _) if self.kept_type(value, location).is_some() => {
                self.dynamic(expected, value, location)?;
            }
            (_, Value::Null, _) => self.out.extend(NIL),
            (_, Value::Unknown, _) => self.out.extend(UNKNOWN),
            (Type::Bool, Value::Bool(flag), _) => _ = put::write_bool(&mut self.out, *flag),
            (Type::Number, Value::Number(number), _) => self.number(number),
            (Type::String, Value::String(text), _) => _ = put::write_str(&mut self.out, text),
            (Type::List(item), _, Some(items)) => {
                _ = put::write_array_len(&mut self.out, items.len() as u32);
                items.iter().enumerate().try_for_each(|(place, it)| self.value(item, it, &location.index(place)))?;
            }
            (Type::Set(item), _, Some(items)) => {
                _ = put::write_array_len(&mut self.out, items.len() as u32);
                items.iter().try_for_each(|it| self.value(item, it, &location.any()))?;
            }
            (Type::Tuple(types), _, Some(items)) if types.len() == items.len() => {
                _ = put::write_array_len(&mut self.out, items.len() as u32);
                (0..items.len())
                    .try_for_each(|place| self.value(&types[place], &items[place], &location.index(place)))?;
            }
            (Type::Map(item), Value::Map(map), _) => {
                _ = put::write_map_len(&mut self.out, map.len() as u32);
                for (key, it) in map.iter() {
                    _ = put::write_str(&mut self.out, key);
                    self.value(item, it, &location.key(key))?;
                }
            }
            (Type::Object(block), Value::Map(object), _) => self.object(block, object, location)?,
            (Type::Dynamic, ..) => self.dynamic(expected, value, location)?,
            _ => return Err(Mismatch::expected(location, expected.kind())),
        }
        Ok(())
    }

    fn object(&mut self, block: &Block, object: &Map, location: &Location<'_>) -> Result<(), Mismatch> {
        _ = put::write_map_len(&mut self.out, block.properties().len() as u32);
        for property in block.properties() {
            _ = put::write_str(&mut self.out, &property.name);
            let value = match &object[&property.name] {
                Value::Null => &property.absent(),
                given => given,
            };
            let location = location.key(&property.name);
            match property.is_dynamic_block() && !value.is_unknown() {
                true => self.dynamic(&property.value_type, value, &location)?,
                false => self.value(&property.value_type, value, &location)?,
            }
        }
        Ok(())
    }

    fn kept_type(&self, value: &Value, location: &Location<'_>) -> Option<Type> {
        let kept = Type::parse(self.types[&location.path().to_string()].as_str()?.as_bytes())?;
        (kept != Type::Dynamic && dynamic::fits(value, &kept)).then_some(kept)
    }

    fn dynamic(&mut self, declared: &Type, value: &Value, location: &Location<'_>) -> Result<(), Mismatch> {
        let own = self.kept_type(value, location).unwrap_or_else(|| dynamic::type_of(value, declared));
        if own == Type::Dynamic {
            return Err(Mismatch::expected(location, own.kind()));
        }
        _ = put::write_array_len(&mut self.out, 2);
        _ = put::write_bin(&mut self.out, own.to_json().to_string().as_bytes());
        self.value(&own, value, location)
    }

    fn number(&mut self, number: &Number) {
        if let Some(integer) = number.as_i64() {
            _ = put::write_sint(&mut self.out, integer);
            return;
        }
        let (text, float) = (number.to_string(), number.to_f64());
        // A float with this many decimal places, and no more, is a whole number of 2^-places.
        let is_exact = text.split_once('.').is_some_and(|(_, places)| {
            (float * 2_f64.powi(places.len() as i32)).fract() == 0.0 && Number::from_f64(float).as_ref() == Some(number)
        });
        match is_exact || !number.is_finite() {
            true => _ = put::write_f64(&mut self.out, float),
            false => _ = put::write_str(&mut self.out, &text),
        }
    }
}
