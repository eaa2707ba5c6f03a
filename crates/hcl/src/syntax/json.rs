//! JSON, with places, exact numbers and repeated keys, all of which the language needs.

use std::sync::Arc;

use super::Input;
use super::cursor::{Cursor, Newlines, Parsed};
use super::tree::{Node, NodeKind, RepeatedKeys};
use crate::error::Error;
use crate::limits::with_stack;
use crate::number::Number;
use crate::problem::Problem;
use crate::source::{Source, Span};
use crate::types::Type;
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Json {
    pub span: Span,
    pub kind: JsonKind,
}

#[derive(Clone)]
pub(crate) enum JsonKind {
    /// Null, a bool or a number.
    Scalar(Value),
    /// Not yet normalised, so that places in it match the source.
    String(Arc<str>),
    Array(Arc<[Json]>),
    /// Each key is a string.
    Object(Arc<[(Json, Json)]>),
}

/// What the strings in JSON are taken for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    AreTemplates,
    ArePlain,
}

/// The value at the start of a source, and the text after it without leading space.
pub(crate) fn leading_value(source: &Source) -> Result<(Json, &str), Error> {
    let cursor = &mut Cursor::new(Input::whole(source), Newlines::AreSpace);
    let json = with_stack(|| value(cursor)).map_err(|error| *error)?;
    skip_space(cursor);
    Ok((json, cursor.rest()))
}

pub(crate) fn document(source: &Source) -> Result<Json, Error> {
    source.check_size()?;
    let (json, rest) = leading_value(source)?;
    let end = source.text().len();
    if rest.is_empty() {
        Ok(json)
    } else {
        Err(source.at(Span::new(end - rest.len(), end)).error("there is more after the JSON value"))
    }
}

fn skip_space(cursor: &mut Cursor) -> Option<u8> {
    while matches!(cursor.byte(0), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        cursor.at += 1;
    }
    cursor.byte(0)
}

fn take(cursor: &mut Cursor, symbol: u8) -> bool {
    let is_there = skip_space(cursor) == Some(symbol);
    cursor.at += usize::from(is_there);
    is_there
}

fn value(cursor: &mut Cursor) -> Parsed<Json> {
    cursor.count_expression()?;
    let (next, start) = (skip_space(cursor), cursor.at);
    let kind = match next {
        Some(b'"') => JsonKind::String(string(cursor)?.into()),
        Some(b'[') => JsonKind::Array(separated(cursor, b']', value)?),
        Some(b'{') => JsonKind::Object(separated(cursor, b'}', property)?),
        Some(b'-' | b'0'..=b'9') => JsonKind::Scalar(number(cursor)?.into()),
        _ => JsonKind::Scalar(keyword(cursor)?),
    };
    Ok(Json { span: cursor.span_from(start), kind })
}

fn keyword(cursor: &mut Cursor) -> Parsed<Value> {
    let word = cursor.word();
    let value = if word == "null" {
        Value::null(Type::Any)
    } else {
        word.parse::<bool>().map_err(|_| cursor.expected("a JSON value"))?.into()
    };
    cursor.at += word.len();
    Ok(value)
}

fn separated<T>(cursor: &mut Cursor, closing: u8, part: fn(&mut Cursor) -> Parsed<T>) -> Parsed<Arc<[T]>> {
    let (opened, mut parts) = (cursor.at, Vec::new());
    cursor.at += 1;
    while !take(cursor, closing) {
        if !parts.is_empty() && !take(cursor, b',') {
            return Err(cursor.unclosed(opened, &format!("`,` or `{}`", char::from(closing))));
        }
        parts.push(cursor.nested(part)?);
    }
    Ok(parts.into())
}

fn property(cursor: &mut Cursor) -> Parsed<(Json, Json)> {
    if skip_space(cursor) != Some(b'"') {
        return Err(cursor.expected("a property's name in double quotes"));
    }
    let name = value(cursor)?;
    if take(cursor, b':') { Ok((name, value(cursor)?)) } else { Err(cursor.expected("`:`")) }
}

fn number(cursor: &mut Cursor) -> Parsed<Number> {
    let start = cursor.at;
    cursor.at += usize::from(cursor.byte(0) == Some(b'-'));
    let (digits, span) = (cursor.take_digits(), cursor.span_from(start));
    let has_bare_point = digits.starts_with('.') || digits.contains(".e") || digits.contains(".E");
    if has_bare_point || matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return Err(cursor.error(span, "JSON does not allow this way of writing a number"));
    }
    cursor.text()[start..cursor.at].parse().map_err(|problem| cursor.error_of(span, &problem))
}

fn string(cursor: &mut Cursor) -> Parsed<String> {
    let (opened, mut text) = (cursor.at, String::new());
    cursor.at += 1;
    loop {
        let plain = cursor.rest().bytes().take_while(|byte| !matches!(byte, b'"' | b'\\' | 0..32)).count();
        text += &cursor.rest()[..plain];
        cursor.at += plain;
        match (cursor.byte(0), cursor.byte(1)) {
            (Some(b'"'), _) => break,
            (Some(b'\\'), Some(b'u')) => text += &String::from_utf16_lossy(&code_units(cursor)?),
            (Some(b'\\'), Some(letter)) if let Some(at) = b"\"\\/bfnrt".iter().position(|it| *it == letter) => {
                text.push(char::from(b"\"\\/\x08\x0c\n\r\t"[at]));
                cursor.at += 2;
            }
            (Some(b'\\'), _) => {
                return Err(cursor.error(cursor.span(cursor.at, cursor.at + 1), "JSON has no such escape"));
            }
            _ => return Err(cursor.unclosed(opened, "`\"`, or an escape such as `\\n`")),
        }
    }
    cursor.at += 1;
    Ok(text)
}

/// A run of `\uNNNN`, in which two may make one character.
fn code_units(cursor: &mut Cursor) -> Parsed<Vec<u16>> {
    let mut units = Vec::new();
    while cursor.rest().starts_with("\\u") {
        let unit = cursor
            .rest()
            .get(2..6)
            .filter(|hex| !hex.starts_with('+'))
            .and_then(|hex| u16::from_str_radix(hex, 16).ok());
        units.push(unit.ok_or_else(|| {
            cursor.error(cursor.span(cursor.at, cursor.at + 2), "`\\u` needs four hexadecimal digits")
        })?);
        cursor.at += 6;
    }
    Ok(units)
}

impl Json {
    pub(crate) fn as_str(&self) -> Option<&str> {
        if let JsonKind::String(text) = &self.kind { Some(text) } else { None }
    }

    /// The expression that this stands for.
    pub(crate) fn to_node(&self, source: &Source, strings: Strings) -> Node {
        let node = |json: &Json| with_stack(|| json.to_node(source, strings));
        let kind = match &self.kind {
            JsonKind::Scalar(value) => NodeKind::Literal(value.clone()),
            JsonKind::String(text) if strings == Strings::ArePlain => NodeKind::Literal((**text).into()),
            JsonKind::String(text) => match Input::json_string(source, self.span, text).template() {
                Ok(template) => template.kind,
                Err(error) => {
                    let message = error.message().to_owned();
                    let problem = if error.is_refusal() { Problem::refusal(message) } else { message.into() };
                    return Node { span: error.place().span, kind: NodeKind::Invalid(problem) };
                }
            },
            JsonKind::Array(items) => NodeKind::Tuple(items.iter().map(node).collect()),
            JsonKind::Object(properties) => NodeKind::Object(
                properties.iter().map(|(name, value)| (node(name), node(value))).collect(),
                RepeatedKeys::AreErrors,
            ),
        };
        Node { span: self.span, kind }
    }
}
