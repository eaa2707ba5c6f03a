//! Functions that measure a collection, or find something in it.

use std::collections::HashSet;

use super::lists::LIST_OR_TUPLE;
use super::{Call, Function, Reach, any, list_of, number, whole_number, wrong_type};
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::text::graphemes;
use crate::types::{Kind, Type};
use crate::unify::unify;
use crate::value::{Unknown, Value, equal, identity};

pub(super) fn functions() -> Vec<Function> {
    let (candidates, one) = (|| any("values").or_null().or_unknown(), Reach::OneElement);
    let lists = ["values", "keys", "wanted"].map(|name| list_of(Type::Any, name));
    vec![
        Function::new("length", [any("value").or_unknown().or_untyped().with_marks()], Type::Number, length)
            .reaching(one),
        Function::generic("element", [any("list").with_marks(), number("index")], element_type, |call| {
            Ok(call[0].items()[wrapped_index(call, call[0].items().len())?].clone().marked(call.marks()))
        })
        .maybe_null()
        .reaching(one),
        Function::generic("one", [any("list")], one_type, only_element).maybe_null(),
        Function::new("contains", [any("list"), any("value")], Type::Bool, contains),
        Function::new("index", [any("list"), any("value")], Type::Number, index),
        Function::new("alltrue", [list_of(Type::Bool, "list")], Type::Bool, |call| {
            let doubt = call[0].items().iter().find(|item| item.as_bool() != Some(true));
            Ok(Value::from_answer(doubt.map_or(Some(true), |item| item.is_known().then_some(false))))
        }),
        Function::new("anytrue", [list_of(Type::Bool, "list")], Type::Bool, |call| {
            let has_true = call[0].items().iter().any(|item| item.as_bool() == Some(true));
            Ok(Value::from_answer((has_true || call[0].is_wholly_known()).then_some(has_true)))
        }),
        Function::generic("coalesce", [], coalesce_type, coalesce).and_any_number_of(candidates()),
        Function::generic("coalescelist", [], coalescelist_type, coalescelist).and_any_number_of(candidates()),
        Function::generic("matchkeys", lists, |it| key_type(it).map(|_| it[0].ty().clone()), matchkeys),
    ]
}

fn length(call: &Call) -> Outcome<Value> {
    let value = &call[0];
    let count = |count: usize| Some(Number::from(i64::try_from(count).unwrap_or(i64::MAX)));
    let (least, most) = match value.kind() {
        Kind::Bool | Kind::Number => return Err(wrong_type(0, value, "a string or a collection")),
        Kind::Any => (None, None),
        Kind::String => {
            let known = value.as_unknown().map_or_else(|| call.text(0), Unknown::prefix);
            call.outside.budget.spend(known.len() as u64)?;
            let length = count(graphemes(known).count());
            (length.clone(), length.filter(|_| value.is_known()))
        }
        _ => (count(value.length_range().0), count(value.length_range().1)),
    };
    Ok(Value::from(Unknown::new(Type::Number).not_null().between(least, most)).marked(value.marks()))
}

/// An index past either end goes round.
fn wrapped_index(arguments: &[Value], length: usize) -> Outcome<usize> {
    let wrapped = whole_number(&arguments[1], 1)?.checked_rem_euclid(length as i64);
    Ok(wrapped.ok_or_else(|| Problem::from("it is empty").in_argument(0))? as usize)
}

fn element_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::List(element) => Ok(Type::clone(element)),
        Type::Tuple(_) if !arguments[1].is_known() => Ok(Type::Any),
        Type::Tuple(types) => Ok(types[wrapped_index(arguments, types.len())?].clone()),
        _ => Err(wrong_type(0, &arguments[0], LIST_OR_TUPLE)),
    }
}

fn more_than_one() -> Problem {
    Problem::from("it has more than one element").in_argument(0)
}

fn one_type(arguments: &[Value]) -> Outcome<Type> {
    match &arguments[0].ty().parts()[..] {
        _ if !arguments[0].kind().is_sequence() => Err(wrong_type(0, &arguments[0], "a list, a set or a tuple")),
        [] => Ok(Type::Any),
        [only] => Ok(Type::clone(only)),
        _ => Err(more_than_one()),
    }
}

fn only_element(call: &Call) -> Outcome<Value> {
    match call[0].items() {
        _ if !call[0].has_known_length() => Ok(call.unknown()),
        [] => Ok(Value::null(call.returns.clone())),
        [only] => Ok(only.clone()),
        _ => Err(more_than_one()),
    }
}

fn contains(call: &Call) -> Outcome<Value> {
    if !call[0].kind().is_sequence() {
        return Err(wrong_type(0, &call[0], "a list, a set or a tuple"));
    }
    let mut answer = Some(false);
    for item in call[0].items() {
        match equal(&call[1], item) {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => answer = None,
        }
    }
    Ok(Value::from_answer(answer))
}

fn index(call: &Call) -> Outcome<Value> {
    if !matches!(call[0].kind(), Kind::List | Kind::Tuple) {
        return Err(wrong_type(0, &call[0], LIST_OR_TUPLE));
    }
    match call[0].items().iter().map(|item| equal(item, &call[1])).enumerate().find(|(_, it)| *it != Some(false)) {
        Some((at, Some(_))) => Ok(Value::from_count(at)),
        Some((_, None)) => Ok(call.unknown()),
        None => Err("the value is not in the list".into()),
    }
}

fn coalesce_type(values: &[Value]) -> Outcome<Type> {
    Ok(unify(values.iter().map(Value::ty)).ok_or("it needs values that have a type in common")?)
}

fn coalesce(call: &Call) -> Outcome<Value> {
    for value in call.iter() {
        match value.convert(&call.returns) {
            Err(problem) if problem.is_refusal() => return Err(problem),
            Ok(value) if !value.is_known() => return Ok(call.unknown()),
            Ok(value) if !value.is_null() && (call.returns != Type::String || value.as_str() != Some("")) => {
                return Ok(value);
            }
            _ => {}
        }
    }
    Err("every value is null or an empty string".into())
}

fn coalescelist_type(lists: &[Value]) -> Outcome<Type> {
    for (at, list) in lists.iter().enumerate() {
        if !list.is_known() {
            return Ok(Type::Any);
        } else if !matches!(list.kind(), Kind::List | Kind::Tuple) {
            return Err(wrong_type(at, list, LIST_OR_TUPLE));
        }
    }
    Ok(Type::Any)
}

fn coalescelist(call: &Call) -> Outcome<Value> {
    let found = call.iter().find(|list| !list.is_known() || !list.items().is_empty()).ok_or("every list is empty")?;
    Ok(if found.is_known() { found.clone() } else { call.unknown() })
}

fn key_type(arguments: &[Value]) -> Outcome<Type> {
    Ok(unify([arguments[1].ty(), arguments[2].ty()])
        .ok_or("the keys and those that are wanted have no type in common")?)
}

fn matchkeys(call: &Call) -> Outcome<Value> {
    if call[0].items().len() != call[1].items().len() {
        return Err("there must be as many keys as values".into());
    }
    let ty = key_type(call)?;
    let (keys, wanted) = (call[1].convert(&ty)?, call[2].convert(&ty)?);
    let is_known = call[0].is_wholly_known() && keys.is_wholly_known();
    if !is_known && !wanted.items().is_empty() {
        return Ok(call.unknown());
    }
    let known: HashSet<String> = wanted.items().iter().map(identity).collect();
    let mut matches = Vec::new();
    for (key, value) in keys.items().iter().zip(call[0].items()) {
        let is_wanted = if wanted.is_wholly_known() {
            Some(known.contains(&identity(key)))
        } else {
            call.outside.budget.read(wanted.size())?;
            wanted.items().iter().map(|it| equal(key, it)).find(|it| *it != Some(false)).unwrap_or(Some(false))
        };
        // OpenTofu gives an empty list here, though more may match once all that is wanted is known.
        let Some(is_wanted) = is_wanted else { return Value::list(Vec::new(), call.element()) };
        matches.extend(is_wanted.then(|| value.clone()));
    }
    Value::list(matches, call.element())
}
