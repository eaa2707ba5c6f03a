//! Functions that match regular expressions.

use std::sync::Arc;

use regex::Captures;

use super::pattern::Pattern;
use super::{Call, Function, string};
use crate::limits::{self, ELEMENT_BYTES};
use crate::problem::{Outcome, Problem};
use crate::types::{AttributeType, Type};
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    let parameters = || [string("pattern"), string("text")];
    vec![
        Function::generic("regex", parameters(), match_type, |call| {
            let pattern = compiled(call, call.text(0), 0, 1)?;
            let found = pattern.regex.captures(call.text(1)).ok_or("the pattern matches no part of the text")?;
            Ok(match_value(&pattern, &found))
        }),
        Function::generic("regexall", parameters(), |it| match_type(it).map(Type::list), all_matches),
        Function::new("replace", [string("text"), string("search"), string("replacement")], Type::String, replace),
    ]
}

/// The pattern in the argument `at`, which will be matched against the argument `text_at`.
fn compiled(call: &Call, source: &str, at: usize, text_at: usize) -> Outcome<Arc<Pattern>> {
    call.outside.budget.spend(call.text(text_at).len() as u64)?;
    Pattern::compile(source, call.text(text_at), call.outside.budget).map_err(|problem| problem.in_argument(at))
}

/// A string if the pattern has no groups, a tuple if they have no names, and an object if they all have.
fn match_type(arguments: &[Value]) -> Outcome<Type> {
    let Some(source) = arguments[0].as_str() else { return Ok(Type::Any) };
    let names = Pattern::group_names_of(source).map_err(|problem| problem.in_argument(0))?;
    match (&names[..], names.iter().filter(|name| name.is_empty()).count()) {
        ([], _) => Ok(Type::String),
        (names, 0) => Ok(Type::object(names.iter().map(|name| AttributeType::required(name, Type::String)))),
        (names, unnamed) if unnamed == names.len() => Ok(Type::tuple(vec![Type::String; unnamed])),
        _ => Err(Problem::from("either all of its groups must have names, or none").in_argument(0)),
    }
}

fn match_value(pattern: &Pattern, found: &Captures) -> Value {
    // `found` lacks a last group that cannot take part, as in `(a){0}`.
    let groups = (1..=pattern.group_names.len())
        .map(|number| found.get(number).map_or(Value::null(Type::String), |it| it.as_str().into()));
    match pattern.group_names.first() {
        None => found[0].into(),
        Some(name) if name.is_empty() => Value::tuple(groups),
        Some(_) => Value::object(pattern.group_names.iter().zip(groups)),
    }
}

fn all_matches(call: &Call) -> Outcome<Value> {
    let pattern = compiled(call, call.text(0), 0, 1)?;
    let matches = pattern.regex.captures_iter(call.text(1)).map(|found| {
        let value = match_value(&pattern, &found);
        call.will_build(value.size() + 4 * ELEMENT_BYTES).map(|()| value)
    });
    Value::list(matches.collect::<Outcome<_>>()?, call.element())
}

/// A search between slashes is a regular expression.
fn replace(call: &Call) -> Outcome<Value> {
    let (text, search, replacement) = (call.text(0), call.text(1), call.text(2));
    let Some(source) = search.strip_prefix('/').and_then(|it| it.strip_suffix('/')) else {
        call.will_build(text.matches(search).count() as u64 * replacement.len() as u64)?;
        return Ok(text.replace(search, replacement).into());
    };
    let (pattern, mut out, mut copied) = (compiled(call, source, 1, 0)?, String::new(), 0);
    for found in pattern.regex.captures_iter(text) {
        out += &text[copied..found.get_match().start()];
        call.outside.budget.spend(16 + replacement.len() as u64)?;
        expand(replacement, &pattern, &found, &mut out)?;
        copied = found.get_match().end();
    }
    Ok((out + &text[copied..]).into())
}

/// Writes a replacement, with a group's text for each `$1`, `$name` and `${name}`, and `$` for `$$`.
fn expand(mut rest: &str, pattern: &Pattern, found: &Captures, out: &mut String) -> Outcome<()> {
    while let Some((plain, after)) = rest.split_once('$') {
        limits::check_size(out.len() as u64)?;
        *out += plain;
        let (name, after) = group_name(after).unwrap_or(("", after.strip_prefix('$').unwrap_or(after)));
        let number = name.parse::<usize>().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let mut named = pattern.group_names.iter().zip(found.iter().skip(1)).filter(|(own, _)| *own == name);
        let group = number.map_or_else(|| named.find_map(|(_, group)| group), |number| found.get(number));
        *out += if name.is_empty() { "$" } else { group.map_or("", |it| it.as_str()) };
        rest = after;
    }
    *out += rest;
    limits::check_size(out.len() as u64)
}

/// The name after a `$`, which is as long as it can be, and what follows it.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let (name, after) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
    let after = if text.starts_with('{') { after.strip_prefix('}')? } else { after };
    (!name.is_empty()).then_some((name, after))
}
