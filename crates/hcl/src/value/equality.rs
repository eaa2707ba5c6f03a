//! When two values are equal.

use std::fmt::Write;

use super::{Data, Value};
use crate::types::Kind;

/// The language's `==`, which never converts. Nothing means that it is not known yet.
pub(crate) fn equal(a: &Value, b: &Value) -> Option<bool> {
    match (a.data(), b.data()) {
        (Data::Unknown(_), Data::Unknown(_)) => None,
        (Data::Unknown(unknown), _) => (!unknown.admits(b)).then_some(false),
        (_, Data::Unknown(unknown)) => (!unknown.admits(a)).then_some(false),
        (Data::Null(_), _) | (_, Data::Null(_)) => Some(a.is_null() && b.is_null()),
        (Data::Bool(a), Data::Bool(b)) => Some(a == b),
        (Data::Number(a), Data::Number(b)) => Some(a == b),
        (Data::String(a), Data::String(b)) => Some(a == b),
        _ if a.kind() != b.kind() => Some(false),
        _ if has_open_type(a) || has_open_type(b) => {
            (!a.ty().conforms_to(b.ty()) && !b.ty().conforms_to(a.ty())).then_some(false)
        }
        _ if a.ty() != b.ty() => Some(false),
        _ if a.kind() == Kind::Set => sets_equal(a, b),
        (Data::Mapping(_), _) => mappings_equal(a, b),
        _ if a.items().len() != b.items().len() => Some(false),
        _ => {
            a.items().iter().zip(b.items()).map(|(a, b)| equal(a, b)).find(|it| *it != Some(true)).unwrap_or(Some(true))
        }
    }
}

/// Whether some unknown within it has a type that is not settled either.
fn has_open_type(value: &Value) -> bool {
    match value.as_unknown() {
        Some(unknown) => unknown.ty().outline().has_any,
        None => !value.is_wholly_known() && value.parts().any(has_open_type),
    }
}

fn sets_equal(a: &Value, b: &Value) -> Option<bool> {
    if a.parts().chain(b.parts()).any(|item| !item.is_known()) {
        return None;
    }
    Some(a.items().len() == b.items().len() && a.items().iter().zip(b.items()).all(|(a, b)| equal(a, b) == Some(true)))
}

/// One entry that differs decides it, whatever else is unknown.
fn mappings_equal(a: &Value, b: &Value) -> Option<bool> {
    let mut answer = Some(a.entries().len() == b.entries().len());
    for ((a_key, a), (b_key, b)) in a.entries().iter().zip(b.entries()) {
        match equal(a, b) {
            _ if a_key != b_key || answer == Some(false) => return Some(false),
            Some(true) => {}
            other => answer = other,
        }
    }
    answer
}

/// A text that wholly known values of one type share exactly if they are equal, for finding them in a hash set.
pub(crate) fn identity(value: &Value) -> String {
    fn write(value: &Value, out: &mut String) -> std::fmt::Result {
        match value.data() {
            Data::Null(_) => out.write_char('~'),
            Data::Unknown(_) => out.write_char('?'),
            Data::Bool(truth) => write!(out, "{truth};"),
            Data::Number(number) => match number.to_integer() {
                Some(integer) => write!(out, "{integer};"),
                None => write!(out, "{number};"),
            },
            Data::String(text) => write!(out, "{}:{text}", text.len()),
            Data::Sequence(_) | Data::Mapping(_) => {
                out.write_char('[')?;
                value.entries().iter().try_for_each(|(key, _)| write!(out, "{}={key}", key.len()))?;
                value.parts().try_for_each(|part| write(part, out))?;
                out.write_char(']')
            }
        }
    }
    let mut out = String::new();
    _ = write(value, &mut out);
    out
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        let has_same_data = match (self.data(), other.data()) {
            (Data::Unknown(a), Data::Unknown(b)) => a == b,
            (Data::Sequence(a), Data::Sequence(b)) => a.parts == b.parts,
            (Data::Mapping(a), Data::Mapping(b)) => a.parts == b.parts,
            _ => equal(self, other) == Some(true),
        };
        has_same_data && self.marks() == other.marks() && self.ty() == other.ty()
    }
}
