//! `for` expressions.

use std::collections::BTreeMap;

use super::constructors::key_text;
use super::{Evaluator, anything};
use crate::convert::with_article;
use crate::problem::Problem;
use crate::syntax::tree::{For, Node};
use crate::text::{Text, quoted};
use crate::types::{Kind, Type};
use crate::value::{Marks, Value};

/// The result so far.
#[derive(Default)]
struct Gathered {
    items: Vec<Value>,
    by_key: BTreeMap<Text, Vec<Value>>,
    /// Those of the collection, the conditions and the keys, since all of them shape the result.
    marks: Marks,
    has_unknown_shape: bool,
}

pub(super) fn for_expression(evaluator: &mut Evaluator, repeat: &For) -> Value {
    let (collection, span) = (evaluator.evaluate(&repeat.collection), repeat.collection.span);
    match collection.kind() {
        _ if collection.is_null() => return evaluator.fail(span, "a `for` cannot go through null"),
        Kind::Any => return anything(),
        kind if kind.is_primitive() => {
            return evaluator.fail(
                span,
                Problem::deferred(move || format!("a `for` cannot go through {}", with_article(collection.ty()))),
            );
        }
        _ => {}
    }
    // The condition is first tried on an element of which nothing is known, so a mistake in it shows even if there is none.
    let mut condition_marks = Marks::NONE;
    if let Some(condition) = &repeat.condition {
        let (tried, failed) = with_element(evaluator, repeat, anything(), anything(), |it| it.attempt(condition));
        if checked_condition(evaluator, condition, &tried).is_none() || failed {
            return anything();
        }
        condition_marks = tried.marks();
    }
    let may_shrink = || collection.kind() == Kind::Set && !collection.is_wholly_known();
    if !collection.is_known() || evaluator.is_cautious() && may_shrink() {
        return anything().marked(collection.marks() | condition_marks);
    }
    let mut gathered = Gathered { marks: collection.marks(), ..Gathered::default() };
    let was_in_secret = evaluator.is_in_secret;
    evaluator.is_in_secret |= !collection.marks().is_empty();
    for (key, element) in collection.keyed_parts() {
        let step = with_element(evaluator, repeat, key, element.clone(), |it| gather(it, repeat, &mut gathered));
        gathered.has_unknown_shape |= step.is_none();
        if evaluator.refusal.is_some() {
            break;
        }
    }
    evaluator.is_in_secret = was_in_secret;
    if evaluator.refusal.is_some() {
        return anything();
    }
    let only_or_all = |mut values: Vec<Value>| if repeat.groups { Value::tuple(values) } else { values.swap_remove(0) };
    let result = match repeat.key {
        _ if gathered.has_unknown_shape => anything(),
        None => Value::tuple(gathered.items),
        Some(_) => {
            Value::object_of(gathered.by_key.into_iter().map(|(key, values)| (key, only_or_all(values))).collect())
        }
    };
    result.marked(gathered.marks)
}

fn with_element<T>(
    evaluator: &mut Evaluator,
    repeat: &For,
    key: Value,
    element: Value,
    work: impl FnOnce(&mut Evaluator) -> T,
) -> T {
    let outer = evaluator.bound.len();
    evaluator.bound.extend(repeat.key_name.clone().map(|name| (name, key)));
    evaluator.bound.push((repeat.value_name.clone(), element));
    let result = work(evaluator);
    evaluator.bound.truncate(outer);
    result
}

fn checked_condition(evaluator: &mut Evaluator, node: &Node, condition: &Value) -> Option<Value> {
    if condition.is_null() {
        evaluator.fail(node.span, "a condition cannot be null");
        return None;
    }
    evaluator.convert_for("a condition", node.span, condition, &Type::Bool)
}

/// Once one element has made the result unknown, OpenTofu does not complain of a later one's condition or key.
fn is_passed_over(value: &Value, wanted: &Type, gathered: &Gathered) -> bool {
    gathered.has_unknown_shape && (value.is_null() || value.convert(wanted).is_err())
}

/// Adds one element's result. Nothing means that its condition or its key is not known.
fn gather(evaluator: &mut Evaluator, repeat: &For, gathered: &mut Gathered) -> Option<()> {
    if let Some(node) = &repeat.condition {
        let condition = evaluator.evaluate(node);
        gathered.marks |= condition.marks();
        let is_left_open = !condition.is_known() && repeat.key.is_none();
        if is_left_open || is_passed_over(&condition, &Type::Bool, gathered) {
            return None;
        } else if !checked_condition(evaluator, node, &condition)?.as_bool()? {
            return Some(());
        }
    }
    let Some(node) = &repeat.key else {
        gathered.items.push(evaluator.evaluate(&repeat.value));
        return Some(());
    };
    let key = evaluator.evaluate(node);
    gathered.marks |= key.marks();
    let name = (key.is_known() && !is_passed_over(&key, &Type::String, gathered))
        .then(|| key_text(evaluator, node, &key))??;
    evaluator.read(node.span, 16 * key.size());
    let values = gathered.by_key.entry(name.clone()).or_insert_with(|| Vec::with_capacity(1));
    values.push(evaluator.evaluate(&repeat.value));
    if values.len() > 1 && !repeat.groups {
        let is_plain = gathered.marks.is_empty();
        let shown = move || if is_plain { format!("the key {}", quoted(&name)) } else { "the same key".to_owned() };
        let message =
            move || format!("two elements give {}; to gather them in a list, put `...` after the value", shown());
        evaluator.fail(node.span, Problem::deferred(message));
    }
    Some(())
}
