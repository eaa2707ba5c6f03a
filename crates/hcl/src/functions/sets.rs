//! Functions of sets.

use std::collections::HashSet;

use super::{Call, Function, any, parameter, wrong_type};
use crate::limits::ELEMENT_BYTES;
use crate::problem::{Outcome, Problem};
use crate::types::{Kind, Type};
use crate::unify::unify;
use crate::value::{Unknown, Value, identity_in_set};

pub(super) fn functions() -> Vec<Function> {
    let set = |name| parameter(name, Type::set(Type::Any));
    vec![
        Function::generic("setunion", [set("set")], common_type, |call| {
            Value::set(converted(call)?.iter().flat_map(Value::items).cloned().collect(), call.element())
        })
        .and_any_number_of(set("others")),
        Function::generic("setintersection", [set("set")], common_type, |call| sift(call, Keep::Shared))
            .and_any_number_of(set("others")),
        Function::generic("setsubtract", [set("set"), set("unwanted")], common_type, |call| sift(call, Keep::Unshared)),
        Function::generic("setproduct", [], product_type, product)
            .and_any_number_of(any("sets").or_unknown().with_marks()),
    ]
}

fn common_type(sets: &[Value]) -> Outcome<Type> {
    let says_nothing =
        |set: &&Value| set.is_known() && set.items().is_empty() && set.ty().element() == Some(&Type::Any);
    let elements: Vec<&Type> =
        sets.iter().filter(|set| !says_nothing(set)).filter_map(|set| set.ty().element()).collect();
    let element = if elements.is_empty() { Some(Type::Any) } else { unify(elements) };
    Ok(Type::set(element.ok_or("the sets' elements have no type in common")?))
}

fn converted(call: &Call) -> Outcome<Vec<Value>> {
    let sets = call.iter().enumerate().map(|(at, set)| set.convert(&call.returns).map_err(|it| it.in_argument(at)));
    let sets = sets.collect::<Outcome<Vec<Value>>>()?;
    if sets.iter().any(|set| set.ty() != sets[0].ty()) {
        return Err("the sets' elements have no type in common".into());
    }
    Ok(sets)
}

#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Shared,
    Unshared,
}

/// The elements of the first set that are in every other, or in none.
fn sift(call: &Call, keep: Keep) -> Outcome<Value> {
    if !call.iter().all(Value::is_wholly_known) {
        return Ok(call.unknown());
    }
    let sets = converted(call)?;
    let mut kept = sets[0].items().to_vec();
    for other in &sets[1..] {
        let members: HashSet<String> = other.items().iter().map(identity_in_set).collect();
        kept.retain(|item| members.contains(&identity_in_set(item)) == (keep == Keep::Shared));
    }
    Value::set(kept, sets[0].ty().element().unwrap_or(&Type::Any))
}

/// A list if no argument is a set.
fn product_type(factors: &[Value]) -> Outcome<Type> {
    if factors.len() < 2 {
        return Err("it needs at least two sets or lists".into());
    }
    let element = |(at, factor): (usize, &Value)| match factor.ty().parts() {
        _ if !factor.kind().is_sequence() => Err(wrong_type(at, factor, "a set or a list")),
        parts if parts.is_empty() => Ok(Type::Any),
        parts => unify(parts).ok_or_else(|| Problem::from("its elements have no type in common").in_argument(at)),
    };
    let combination = Type::tuple(factors.iter().enumerate().map(element).collect::<Outcome<Vec<Type>>>()?);
    Ok(if factors.iter().any(|it| it.kind() == Kind::Set) { Type::set(combination) } else { Type::list(combination) })
}

fn product(call: &Call) -> Outcome<Value> {
    if !call.iter().all(Value::has_known_length) {
        return Ok(Value::from(unknown_product(call)).marked(call.marks()));
    }
    let count = call.iter().fold(1, |count: u64, factor| count.saturating_mul(factor.items().len() as u64));
    let widest: u64 = call.iter().map(|factor| factor.size() / factor.items().len().max(1) as u64).sum();
    call.will_build(count.saturating_mul(widest + 4 * ELEMENT_BYTES))?;
    let mut factors = Vec::new();
    for (factor, ty) in call.iter().zip(call.element().parts()).filter(|_| count > 0) {
        factors.push(factor.items().iter().map(|item| item.convert(ty)).collect::<Outcome<Vec<Value>>>()?);
    }
    // The last factor varies fastest, as the digits of a counter do.
    let combination = |mut number: usize| {
        let mut items = Vec::with_capacity(factors.len());
        for factor in factors.iter().rev() {
            items.push(factor[number % factor.len()].clone());
            number /= factor.len();
        }
        Value::tuple(items.into_iter().rev())
    };
    let build = if call.returns.kind() == Kind::Set { Value::set } else { Value::list };
    Ok(build((0..count as usize).map(combination).collect(), call.element())?.marked(call.marks()))
}

/// OpenTofu bounds the length of a small product, and then takes it not to be empty.
fn unknown_product(call: &Call) -> Unknown {
    let most_of = |it: &Value| if it.is_known() && !it.has_known_length() { usize::MAX } else { it.length_range().1 };
    let most =
        call.iter().map(most_of).try_fold(1, |most, own| (own <= 1024 && most * own <= 2048).then(|| most * own));
    let unknown = Unknown::new(call.returns.clone());
    match most {
        Some(most) => unknown.with_length(most.min(1), most),
        None => unknown,
    }
}
