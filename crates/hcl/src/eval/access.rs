//! Attributes, indexes and splats.

use super::{Evaluator, anything};
use crate::convert::with_article;
use crate::problem::{Outcome, Problem};
use crate::source::Span;
use crate::syntax::tree::{Node, Step, StepKind};
use crate::text::{Text, quoted, suggestion};
use crate::types::{Kind, Type};
use crate::value::{Marks, Unknown, Value};

pub(super) fn access(evaluator: &mut Evaluator, root: &Node, steps: &[Step]) -> Value {
    let (value, failed) = evaluator.attempt(root);
    follow(evaluator, value, failed, steps)
}

fn follow(evaluator: &mut Evaluator, mut value: Value, failed: bool, steps: &[Step]) -> Value {
    let earlier_failures = evaluator.failures.len();
    for Step { span, kind } in steps {
        let next = match kind {
            _ if !evaluator.spend(*span, 4) => break,
            StepKind::Attribute(name) => attribute(&value, name),
            StepKind::Index(key) => index(&value, &evaluator.evaluate(key)),
            StepKind::Splat(_) if failed || evaluator.failures.len() > earlier_failures => Ok(anything()),
            StepKind::Splat(steps) => crate::limits::with_stack(|| splat(evaluator, &value, steps, *span)),
        };
        value = evaluator.check(*span, next).unwrap_or_else(anything);
    }
    value
}

fn attribute(value: &Value, name: &Text) -> Outcome<Value> {
    let found = match value.get(name) {
        Some(found) => Some(found.clone()),
        None if value.is_known() => None,
        None => match value.ty() {
            Type::Any => Some(anything()),
            Type::Map(element) => Some(Value::unknown(Type::clone(element))),
            ty => ty.attribute(name).cloned().map(Value::unknown),
        },
    };
    found.map(|it| it.marked(value.marks())).ok_or_else(|| no_such_key(value, Value::from_text(name.clone())))
}

fn index(value: &Value, key: &Value) -> Outcome<Value> {
    let (kind, marks) = (value.kind(), value.marks());
    let wanted = match kind {
        _ if value.is_null() => return Err("this is null, so it has no elements".into()),
        _ if key.is_null() => return Err("an index cannot be null".into()),
        _ if kind == Kind::Any || key.kind() == Kind::Any => return Ok(anything().marked(marks)),
        Kind::List | Kind::Tuple => Type::Number,
        Kind::Map | Kind::Object => Type::String,
        Kind::Set => return Err("a set has no order to index it by; use `for`, or convert it with `tolist`".into()),
        _ => return Err(format!("{} has no elements", with_article(value.ty())).into()),
    };
    let key = key.convert(&wanted).map_err(|it| it.explained(|| "this cannot be an index here".to_owned()))?;
    if !key.is_known() || !value.is_known() && kind != Kind::Tuple {
        return Ok(Value::unknown(value.ty().element().cloned().unwrap_or(Type::Any)).marked(marks));
    }
    let position = key.as_number().and_then(|it| usize::try_from(it.to_i64()?).ok());
    let found = match (key.as_str(), value.as_unknown().map(Unknown::ty)) {
        (Some(key), _) => value.get(key).cloned(),
        (_, Some(Type::Tuple(types))) => position.and_then(|at| types.get(at)).cloned().map(Value::unknown),
        _ => position.and_then(|at| value.items().get(at)).cloned(),
    };
    // In OpenTofu the key's marks pass to a map's element, but not to an object's attribute.
    let marks = if kind == Kind::Object { marks } else { marks | key.marks() };
    found.map(|it| it.marked(marks)).ok_or_else(|| no_such_key(value, key))
}

fn no_such_key(value: &Value, key: Value) -> Problem {
    let value = value.clone();
    Problem::deferred(move || {
        let is_plain = (value.marks() | key.marks()) == Marks::NONE;
        let shown = key.as_str().filter(|_| key.marks().is_empty()).map_or_else(|| key.to_string(), quoted);
        let keys = value.entries().iter().map(|(key, _)| &**key).filter(|_| is_plain);
        let hint = key.as_str().map(|key| suggestion(key, keys)).unwrap_or_default();
        match (value.kind(), key.kind()) {
            _ if value.is_null() => format!("this is null, so it has no attribute {shown}"),
            (Kind::Object, _) => format!("this object has no attribute {shown}{hint}"),
            (Kind::Map, _) => format!("this map has no key {shown}{hint}"),
            (kind, Kind::Number) if is_plain => {
                format!("there is no element {shown}: this {} has {}", kind.name(), value.length_range().0)
            }
            (_, Kind::Number) => format!("there is no element {shown}"),
            (kind, _) if kind.is_sequence() => {
                format!("a {} has no attribute {shown}; pick one element first, or all with `[*]`", kind.name())
            }
            _ => format!("{} has no attributes", with_article(value.ty())),
        }
    })
}

fn splat(evaluator: &mut Evaluator, value: &Value, steps: &[Step], span: Span) -> Outcome<Value> {
    let (kind, marks) = (value.kind(), value.marks());
    let result = match kind {
        _ if value.is_null() && kind.is_sequence() => return Err("a splat cannot go through a null list".into()),
        _ if value.is_null() => Value::tuple([]),
        Kind::Any => anything(),
        _ if !kind.is_sequence() => {
            let result = splat_known(evaluator, &Value::tuple([value.clone()]), steps, span)?;
            if value.may_be_null() { anything() } else { result }
        }
        _ if !value.is_known() => {
            let (least, most) = value.length_range();
            Unknown::new(splat_type(evaluator, value, steps)).not_null().with_length(least, most).into()
        }
        _ => splat_known(evaluator, value, steps, span)?,
    };
    Ok(result.marked(marks))
}

fn splat_known(evaluator: &mut Evaluator, value: &Value, steps: &[Step], span: Span) -> Outcome<Value> {
    evaluator.budget.build(value.own_size())?;
    let earlier_failures = evaluator.failures.len();
    let results: Vec<Value> = value.items().iter().map(|item| follow(evaluator, item.clone(), false, steps)).collect();
    if evaluator.failures.len() > earlier_failures {
        Ok(Value::unknown(splat_type(evaluator, value, steps)))
    } else if value.kind() == Kind::Tuple {
        Ok(Value::tuple(results))
    } else if results.is_empty() {
        Value::list(results, splat_type(evaluator, value, steps).element().unwrap_or(&Type::Any))
    } else {
        evaluator.read(span, results.iter().map(|it| it.ty().outline().size).sum());
        Value::list(results, &Type::Any)
    }
}

/// The type of a splat's result, from the type of the list, set or tuple alone.
fn splat_type(evaluator: &mut Evaluator, value: &Value, steps: &[Step]) -> Type {
    let mut result_for = |ty: &Type| follow(evaluator, Value::unknown(ty.clone()), false, steps).ty().clone();
    match value.ty().element() {
        Some(element) => Type::list(result_for(element)),
        None => Type::tuple(value.ty().parts().into_iter().map(result_for)),
    }
}
