//! From msgpack to values.

use std::sync::Arc;

use stepwright::model::MAX_DEPTH;
use stepwright::{Map, Number, Value};

use super::token::{Token, Tokens};
use super::{Mismatch, Typed, composed};
use crate::location::Location;
use crate::schema::{Block, Type};

/// Reads an object of this shape; `None` if it is null. A null block is read as an absent one.
pub fn decode(block: &Block, bytes: &[u8]) -> Result<Option<Typed>, Mismatch> {
    let mut decoder = Decoder { tokens: Tokens(bytes), types: Vec::new() };
    let values = match decoder.token(&Location::ROOT)? {
        Token::Nil => None,
        Token::Map(length) => Some(decoder.object(block, length, &Location::ROOT)?),
        _ => return Err(Mismatch::expected(&Location::ROOT, "an object")),
    };
    if !decoder.tokens.0.is_empty() {
        return Err(Mismatch::at(&Location::ROOT, "there is more after the value"));
    }
    Ok(values.map(|values| Typed { values, types: decoder.types.into_iter().collect() }))
}

/// Like [`decode`], for a value of any type. Gives the types of the dynamic values in it too.
pub(crate) fn decode_value(expected: &Type, bytes: &[u8]) -> Result<(Value, Map), Mismatch> {
    let mut decoder = Decoder { tokens: Tokens(bytes), types: Vec::new() };
    Ok((decoder.value(expected, &Location::ROOT)?, decoder.types.into_iter().collect()))
}

struct Decoder<'a> {
    tokens: Tokens<'a>,
    types: Vec<(String, String)>,
}

impl<'a> Decoder<'a> {
    fn token(&mut self, location: &Location<'_>) -> Result<Token<'a>, Mismatch> {
        if location.depth >= MAX_DEPTH {
            return Err(Mismatch::at(location, "the value is nested too deeply"));
        }
        self.tokens.next().ok_or_else(|| Mismatch::at(location, "the msgpack is malformed"))
    }

    fn name(&mut self, location: &Location<'_>) -> Result<&'a [u8], Mismatch> {
        match self.token(location)? {
            Token::Text(name) => Ok(name),
            _ => Err(Mismatch::expected(location, "a name")),
        }
    }

    fn value(&mut self, expected: &Type, location: &Location<'_>) -> Result<Value, Mismatch> {
        let mismatch = || Mismatch::expected(location, expected.kind());
        Ok(match (expected, self.token(location)?) {
            (_, Token::Nil) => Value::Null,
            (_, Token::Unknown) => Value::Unknown,
            (Type::Bool, Token::Bool(flag)) => flag.into(),
            (Type::String, Token::Text(bytes)) => text(bytes).into(),
            (Type::Number, Token::Signed(integer)) => integer.into(),
            (Type::Number, Token::Unsigned(integer)) => integer.into(),
            (Type::Number, Token::Float(float)) => Number::from_f64(float).ok_or_else(mismatch)?.into(),
            (Type::Number, Token::Text(bytes)) => text(bytes).parse::<Number>().map_err(|_| mismatch())?.into(),
            (Type::List(item), Token::Array(length)) => Value::List(
                (0..length).map(|place| self.value(item, &location.index(place))).collect::<Result<_, _>>()?,
            ),
            (Type::Set(item), Token::Array(length)) => {
                Value::set((0..length).map(|_| self.value(item, &location.any())).collect::<Result<Vec<_>, _>>()?)
            }
            (Type::Tuple(items), Token::Array(length)) if length == items.len() => {
                let items = items.iter().enumerate().map(|(place, item)| self.value(item, &location.index(place)));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            (Type::Map(item), Token::Map(length)) => {
                let entries = (0..length).map(|_| {
                    let key = text(self.name(location)?);
                    let value = self.value(item, &location.key(&key))?;
                    Ok((key, value))
                });
                Value::Map(entries.collect::<Result<_, _>>()?)
            }
            (Type::Object(block), Token::Map(length)) => self.object(block, length, location)?.into(),
            (Type::Dynamic, Token::Array(2)) => self.dynamic(location)?,
            _ => return Err(mismatch()),
        })
    }

    fn object(&mut self, block: &Block, length: usize, location: &Location<'_>) -> Result<Map, Mismatch> {
        let properties = block.properties();
        let other_names = || Mismatch::at(location, "an object lacks a property of its schema, or has another");
        if length != properties.len() {
            return Err(other_names());
        }
        let mut entries = Vec::new();
        for usual in properties {
            let name = self.name(location)?;
            let property = if usual.name.as_bytes() == name { Some(usual) } else { block.property(&text(name)) };
            let property = property.ok_or_else(other_names)?;
            let sent_as = if property.is_dynamic_block() { &Type::Dynamic } else { &property.value_type };
            let value = self.value(sent_as, &location.key(&property.name))?;
            entries.push((property.name.clone(), if value.is_null() { property.absent() } else { value }));
        }
        Some(Map::from_iter(entries)).filter(|object| object.len() == length).ok_or_else(other_names)
    }

    fn dynamic(&mut self, location: &Location<'_>) -> Result<Value, Mismatch> {
        let notation = self.name(location)?;
        let own = Type::parse(notation).ok_or_else(|| Mismatch::expected(location, "a type"))?;
        if own == Type::Dynamic {
            // Only a value with no type at all may say so. Anything else could recurse for ever.
            return match self.token(location)? {
                Token::Nil => Ok(Value::Null),
                Token::Unknown => Ok(Value::Unknown),
                _ => Err(Mismatch::expected(location, "a concrete type")),
            };
        }
        let value = self.value(&own, location)?;
        self.types.push((location.path().to_string(), own.to_json().to_string()));
        Ok(value)
    }
}

/// Go's strings may hold any bytes. Terraform's state replaces the invalid ones too.
fn text(bytes: &[u8]) -> Arc<str> {
    composed(&String::from_utf8_lossy(bytes)).into()
}
