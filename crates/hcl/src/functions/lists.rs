//! Functions that make a list or a tuple out of others.

use std::collections::HashSet;

use super::{Call, Function, Reach, any, list_of, number, whole_number, wrong_type};
use crate::limits::ELEMENT_BYTES;
use crate::problem::{Outcome, Problem};
use crate::types::{Kind, Type};
use crate::unify::unify;
use crate::value::{Marks, Value, identity};

pub(super) fn functions() -> Vec<Function> {
    let (list, outer) = (|| any("list").with_marks(), Reach::OuterLevel);
    let chunks = [list_of(Type::Any, "list").with_marks(), number("size").with_marks()];
    vec![
        Function::generic("concat", [], concat_type, concat)
            .and_any_number_of(any("lists").with_marks())
            .reaching(outer),
        Function::generic("slice", [list(), number("start"), number("end")], slice_type, slice)
            .reaching(Reach::OneElement),
        Function::generic("reverse", [list()], reverse_type, |call| {
            rebuilt(call, call[0].items().iter().rev().cloned().collect())
        })
        .reaching(outer),
        Function::generic("flatten", [list()], flatten_type, flatten),
        Function::generic("chunklist", chunks, |it| Ok(Type::list(it[0].ty().clone())), chunklist).reaching(outer),
        Function::generic(
            "distinct",
            [list_of(Type::Any, "list")],
            |it| Ok(it[0].ty().clone()),
            |call| {
                let mut seen = HashSet::new();
                filtered(call, |item| seen.insert(identity(item)))
            },
        ),
        Function::new("compact", [list_of(Type::String, "list")], Type::list(Type::String), |call| {
            filtered(call, |item| item.as_str().is_some_and(|text| !text.is_empty()))
        }),
    ]
}

pub(super) const LIST_OR_TUPLE: &str = "a list or a tuple";

/// A list or a tuple, as the result's type says, with the marks of the arguments.
fn rebuilt(call: &Call, items: Vec<Value>) -> Outcome<Value> {
    let result =
        if call.returns.kind() == Kind::List { Value::list(items, call.element())? } else { Value::tuple(items) };
    Ok(result.marked(call.marks()))
}

fn filtered(call: &Call, mut keeps: impl FnMut(&Value) -> bool) -> Outcome<Value> {
    if !call[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    rebuilt(call, call[0].items().iter().filter(|item| keeps(item)).cloned().collect())
}

fn concat_type(lists: &[Value]) -> Outcome<Type> {
    if lists.is_empty() {
        return Err("it needs at least one list".into());
    } else if lists.iter().all(|it| it.kind() == Kind::List)
        && let Some(list) = unify(lists.iter().map(Value::ty))
    {
        return Ok(list);
    }
    crate::limits::check_size(lists.iter().map(Value::size).sum())?;
    let mut elements = Vec::new();
    for (at, list) in lists.iter().enumerate() {
        match list.ty() {
            Type::Tuple(types) => elements.extend_from_slice(types),
            Type::List(_) if !list.is_known() => return Ok(Type::Any),
            Type::List(element) => elements.extend(list.items().iter().map(|_| Type::clone(element))),
            _ => return Err(wrong_type(at, list, LIST_OR_TUPLE)),
        }
    }
    Ok(Type::tuple(elements))
}

fn concat(call: &Call) -> Outcome<Value> {
    let (wanted, mut items) = (if call.returns.kind() == Kind::List { &call.returns } else { &Type::Any }, Vec::new());
    for (at, list) in call.iter().enumerate() {
        items.extend_from_slice(list.convert(wanted).map_err(|it| it.in_argument(at))?.items());
    }
    rebuilt(call, items)
}

/// Nothing if either end is unknown.
fn slice_range(arguments: &[Value]) -> Outcome<Option<std::ops::Range<usize>>> {
    let list = &arguments[0];
    let length = if list.is_known() || list.kind() == Kind::Tuple { list.length_range().1 } else { usize::MAX };
    let end = |at: usize| {
        let given = arguments[at].is_known().then(|| whole_number(&arguments[at], at)).transpose()?;
        let within = |given: i64| usize::try_from(given).ok().filter(|it| *it <= length);
        let outside = || Problem::from("it must be from zero to the length of the list").in_argument(at);
        given.map(|given| within(given).ok_or_else(outside)).transpose()
    };
    match end(1)?.zip(end(2)?) {
        Some((start, end)) if start > end => Err(Problem::from("it is after the end").in_argument(1)),
        ends => Ok(ends.map(|(start, end)| start..end)),
    }
}

fn slice_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::List(_) => slice_range(arguments).map(|_| arguments[0].ty().clone()),
        Type::Tuple(types) => Ok(slice_range(arguments)?.map_or(Type::Any, |range| Type::tuple(types[range].to_vec()))),
        _ => Err(wrong_type(0, &arguments[0], LIST_OR_TUPLE)),
    }
}

fn slice(call: &Call) -> Outcome<Value> {
    let range = slice_range(call)?.unwrap_or_default();
    call.will_build(range.len() as u64 * ELEMENT_BYTES)?;
    rebuilt(call, call[0].items()[range].to_vec())
}

fn reverse_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element.clone())),
        _ => Err(wrong_type(0, &arguments[0], LIST_OR_TUPLE)),
    }
}

fn flatten_type(arguments: &[Value]) -> Outcome<Type> {
    let list = &arguments[0];
    if list.kind().is_sequence() || !list.is_wholly_known() {
        Ok(Type::Any)
    } else {
        Err(wrong_type(0, list, LIST_OR_TUPLE))
    }
}

fn flatten(call: &Call) -> Outcome<Value> {
    /// Says whether the number of leaves is known.
    fn gather(list: &Value, leaves: &mut Vec<Value>, marks: &mut Marks) -> bool {
        *marks |= list.marks();
        let mut is_known = list.has_known_length();
        for part in list.parts().filter(move |_| is_known) {
            if part.kind().is_sequence() && !part.is_null() {
                is_known &= gather(part, leaves, marks);
            } else {
                // OpenTofu takes a marked unknown of no type for a leaf, though it may turn out to be a list.
                is_known &= part.is_known() || part.kind() != Kind::Any || !part.marks().is_empty();
                leaves.push(part.clone());
            }
        }
        is_known
    }
    if call[0].kind() == Kind::Object {
        return Err(wrong_type(0, &call[0], LIST_OR_TUPLE));
    }
    let (mut leaves, mut marks) = (Vec::new(), Marks::NONE);
    Ok(if gather(&call[0], &mut leaves, &mut marks) { Value::tuple(leaves) } else { call.unknown() }.marked(marks))
}

fn chunklist(call: &Call) -> Outcome<Value> {
    let size = match usize::try_from(call.whole_number(1)?) {
        Ok(0) => usize::MAX,
        size => size.map_err(|_| Problem::from("it cannot be negative").in_argument(1))?,
    };
    call.will_build(call[0].items().len().div_ceil(size) as u64 * 4 * ELEMENT_BYTES)?;
    let chunks = call[0].items().chunks(size).map(|chunk| Value::list(chunk.to_vec(), &Type::Any));
    rebuilt(call, chunks.collect::<Outcome<_>>()?)
}
