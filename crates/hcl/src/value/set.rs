//! The one order that a set's elements have. It reaches lists and JSON, so it must be OpenTofu's.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::{Data, Value, identity};
use crate::number::Notation;
use crate::text;
use crate::types::Kind;

/// Sorts values of one type, and drops repeats. Two unknowns are never taken for the same.
pub(super) fn ordered(items: Vec<Value>) -> Vec<Value> {
    let key = |item: &Value| if item.kind().is_primitive() { String::new() } else { sort_key(item) };
    let mut keyed: Vec<(String, Value)> = items.into_iter().map(|item| (key(&item), item)).collect();
    keyed.sort_by(compare);
    let mut distinct = Vec::with_capacity(keyed.len());
    for tied in keyed.chunk_by(|a, b| compare(a, b).is_eq()) {
        let mut seen = HashSet::new();
        let is_new = |item: &&Value| tied.len() == 1 || !item.is_wholly_known() || seen.insert(identity(item));
        distinct.extend(tied.iter().map(|(_, item)| item).filter(is_new).cloned());
    }
    distinct
}

/// As [`identity`], but a set also tells zero from negative zero.
pub(crate) fn identity_in_set(value: &Value) -> String {
    sort_key(value) + &identity(value)
}

fn compare((a_key, a): &(String, Value), (b_key, b): &(String, Value)) -> Ordering {
    let rank = |it: &Value| (it.is_null(), !it.is_known());
    rank(a).cmp(&rank(b)).then_with(|| match (a.data(), b.data()) {
        (Data::Bool(a), Data::Bool(b)) => a.cmp(b),
        // Zero and negative zero are two elements.
        (Data::Number(a), Data::Number(b)) => a.compare(b).then(b.has_minus().cmp(&a.has_minus())),
        (Data::String(a), Data::String(b)) => a.cmp(b),
        _ => a_key.cmp(b_key),
    })
}

/// The text by whose bytes OpenTofu orders elements that are not primitive.
fn sort_key(value: &Value) -> String {
    let mut key = String::new();
    write_sort_key(value, &mut key);
    key
}

fn write_sort_key(value: &Value, out: &mut String) {
    let (open, close) = match (value.data(), value.kind()) {
        (Data::Unknown(_), _) => return out.push('?'),
        (Data::Null(_), _) => return out.push('~'),
        (Data::Bool(truth), _) => return out.push(if *truth { 'T' } else { 'F' }),
        (Data::Number(number), _) => return out.push_str(&number.written(Notation::General, Some(10))),
        (Data::String(text), _) => return text::write_quoted(text, out),
        (_, Kind::Map) => ('{', '}'),
        (_, Kind::List | Kind::Set) => ('[', ']'),
        _ => ('<', '>'),
    };
    out.push(open);
    for (at, part) in value.parts().enumerate() {
        if value.kind() == Kind::Map {
            text::write_quoted(&value.entries()[at].0, out);
            out.push(':');
        }
        write_sort_key(part, out);
        out.push(';');
    }
    out.push(close);
}
