//! `jsonencode` and `jsondecode`.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Call, Function, any, string};
use crate::limits::{self, with_stack};
use crate::problem::{Outcome, Problem};
use crate::source::Source;
use crate::syntax::json::{self, Json, JsonKind};
use crate::text;
use crate::types::{Kind, Type};
use crate::value::{Data, Unknown, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::new("jsonencode", [any("value").or_null().or_unknown()], Type::String, encode),
        Function::generic("jsondecode", [string("text")], decoded_type, decode).maybe_null(),
    ]
}

fn encode(call: &Call) -> Outcome<Value> {
    let start = match call[0].kind() {
        _ if call[0].is_wholly_known() => return encoded(&call[0]).map(Value::from),
        _ if call[0].may_be_null() => "",
        Kind::String => "\"",
        kind if kind.is_mapping() => "{",
        kind if kind.is_sequence() => "[",
        _ => "",
    };
    Ok(Unknown::new(Type::String).starting_with(start).into())
}

/// The JSON of a wholly known value, with no spaces and with keys in order.
pub(super) fn encoded(value: &Value) -> Outcome<String> {
    let mut out = String::new();
    write_value(value, &mut out).map(|()| out)
}

fn write_value(value: &Value, out: &mut String) -> Outcome<()> {
    match value.data() {
        Data::Null(_) | Data::Unknown(_) => out.push_str("null"),
        Data::Bool(truth) => _ = write!(out, "{truth}"),
        Data::Number(number) if number.is_infinite() => return Err("JSON has no way to write infinity".into()),
        Data::Number(number) => _ = write!(out, "{number}"),
        Data::String(text) => write_string(text, out)?,
        Data::Sequence(_) | Data::Mapping(_) => {
            let is_object = value.kind().is_mapping();
            out.push(if is_object { '{' } else { '[' });
            for (at, part) in value.parts().enumerate() {
                out.extend((at > 0).then_some(','));
                if is_object {
                    write_string(&value.entries()[at].0, out)?;
                    out.push(':');
                }
                write_value(part, out)?;
            }
            out.push(if is_object { '}' } else { ']' });
        }
    }
    Ok(())
}

/// What is special in HTML or JavaScript is escaped too.
fn write_string(text: &str, out: &mut String) -> Outcome<()> {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\u{8}' => out.push_str("\\b"),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            '\u{c}' => out.push_str("\\f"),
            '\r' => out.push_str("\\r"),
            '\0'..='\u{1f}' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                limits::check_size(out.len() as u64)?;
                _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out.push('"');
    Ok(())
}

/// The start of an unknown text may tell.
fn decoded_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].as_unknown().and_then(|it| it.prefix().trim().chars().next()) {
        None | Some('{' | '[' | 'n') => Ok(Type::Any),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(Problem::from("it does not begin as JSON does").in_argument(0)),
    }
}

fn decode(call: &Call) -> Outcome<Value> {
    let text = call.text(0);
    if text.starts_with('\u{feff}') {
        return Err("it is not JSON: it begins with a byte order mark".into());
    }
    call.will_build(4 * text.len() as u64)?;
    let source = Source::new("the text", text);
    let (json, rest) = json::leading_value(&source).map_err(|error| {
        let problem = call.failure("it is not JSON", &error);
        if error.is_refusal() { Problem::refusal(problem) } else { problem }
    })?;
    // OpenTofu does not look past a stray closing bracket.
    if !rest.is_empty() && !rest.starts_with([']', '}']) {
        return Err("it is not JSON: there is more after the value".into());
    }
    with_stack(|| value_of(&json, 0))
}

fn value_of(json: &Json, depth: u32) -> Outcome<Value> {
    limits::check_depth(depth)?;
    Ok(match &json.kind {
        JsonKind::Scalar(value) => value.clone(),
        JsonKind::String(text) => (**text).into(),
        JsonKind::Array(items) => {
            Value::tuple(items.iter().map(|it| value_of(it, depth + 1)).collect::<Outcome<Vec<_>>>()?)
        }
        JsonKind::Object(properties) => {
            let mut attributes = HashMap::new();
            for (name, json) in &**properties {
                let (name, value) = (text::normalised(name.as_str().unwrap_or_default()), value_of(json, depth + 1)?);
                if attributes.insert(name, value.clone()).is_some_and(|earlier| earlier.ty() != value.ty()) {
                    return Err("an object has one key twice, with values of different types".into());
                }
            }
            Value::object_of(attributes.into_iter().collect())
        }
    })
}
