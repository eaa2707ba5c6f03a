//! `csvdecode`. It is as strict about quotes as RFC 4180, where the usual libraries guess.

use super::{Call, Function, string};
use crate::limits::ELEMENT_BYTES;
use crate::problem::Outcome;
use crate::text::{self, Text};
use crate::types::{AttributeType, Type};
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    vec![Function::new("csvdecode", [string("text")], Type::Any, decode)]
}

fn decode(call: &Call) -> Outcome<Value> {
    call.will_build(call.text(0).matches([',', '\n']).count() as u64 * 4 * ELEMENT_BYTES)?;
    let text = call.text(0).strip_suffix('\r').unwrap_or(call.text(0)).replace("\r\n", "\n");
    let (mut rest, mut records) = (text.trim_start_matches('\n'), Vec::<Vec<Text>>::new());
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let fault = |what: &str| format!("the record on line {} {what}", text[..start].matches('\n').count() + 1);
        let fields = record(&mut rest).ok_or_else(|| fault("has a quote in the wrong place"))?;
        if records.first().is_some_and(|header| header.len() != fields.len()) {
            return Err(fault("has not as many fields as the header").into());
        }
        records.push(fields);
        rest = rest.trim_start_matches('\n');
    }
    let (header, rows) = records.split_first().ok_or("there is no header line")?;
    let row_type = Type::object(header.iter().map(|name| AttributeType::required(name, Type::String)));
    if row_type.parts().len() < header.len() {
        return Err("two columns have the same name".into());
    }
    let row = |fields: &Vec<Text>| {
        Value::object_of(header.iter().cloned().zip(fields.iter().cloned().map(Value::from_text)).collect())
    };
    Value::list(rows.iter().map(row).collect(), &row_type)
}

fn record(rest: &mut &str) -> Option<Vec<Text>> {
    let mut fields = Vec::new();
    loop {
        fields.push(text::normalised(&field(rest)?));
        match rest.strip_prefix(',') {
            Some(more) => *rest = more,
            None => return (rest.is_empty() || rest.starts_with('\n')).then_some(fields),
        }
    }
}

fn field(rest: &mut &str) -> Option<String> {
    if !rest.starts_with('"') {
        let (plain, after) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
        *rest = after;
        return Some(plain.to_owned());
    }
    // Two quotes in a row stand for one.
    let mut pieces = Vec::new();
    while let Some(inside) = rest.strip_prefix('"') {
        let (piece, after) = inside.split_once('"')?;
        pieces.push(piece);
        *rest = after;
    }
    Some(pieces.join("\""))
}
