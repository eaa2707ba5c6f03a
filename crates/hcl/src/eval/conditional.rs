//! `condition ? a : b`. Both arms are evaluated, since together they decide the type and the marks.

use super::Evaluator;
use super::operators::number_range;
use crate::convert::with_article;
use crate::problem::Problem;
use crate::source::Span;
use crate::syntax::tree::Node;
use crate::types::{Kind, Type};
use crate::unify::unify;
use crate::value::{Marks, Unknown, Value};

pub(super) fn conditional(evaluator: &mut Evaluator, [test, if_true, if_false]: &[Node; 3], span: Span) -> Value {
    let (a, a_failures) = evaluator.tentatively(if_true);
    let (b, b_failures) = evaluator.tentatively(if_false);
    let Some(ty) = result_type(evaluator, span, &a, &b) else {
        // A failed arm is the likelier cause, if there is one.
        evaluator.keep(a_failures.into_iter().chain(b_failures).collect());
        return evaluator.fail(span, Problem::deferred(move || inconsistency(&a, &b)));
    };
    let condition = evaluator.evaluate(test);
    let marks = condition.marks() | a.marks() | b.marks();
    if condition.is_null() {
        evaluator.fail(test.span, "a condition cannot be null");
        return Value::unknown(ty);
    } else if !condition.is_known() {
        return either(ty, &a, &b).marked(marks);
    }
    let (node, chosen, failures) = match evaluator.convert_for("a condition", test.span, &condition, &Type::Bool) {
        Some(condition) if condition.as_bool() == Some(true) => (if_true, a, a_failures),
        Some(_) => (if_false, b, b_failures),
        None => return Value::unknown(ty),
    };
    evaluator.keep(failures);
    let converted = evaluator.convert_for("given the type that both results need", node.span, &chosen, &ty);
    converted.unwrap_or_else(|| Value::unknown(ty)).marked(marks)
}

fn result_type(evaluator: &mut Evaluator, span: Span, a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null = |it: &Value| it.is_null() && it.kind() == Kind::Any && it.marks() == Marks::NONE;
    if is_bare_null(a) || is_bare_null(b) {
        Some(if is_bare_null(a) { b } else { a }.ty().clone())
    } else if a.kind() == Kind::Any || b.kind() == Kind::Any {
        Some(Type::Any)
    } else {
        evaluator.read(span, a.ty().outline().size + b.ty().outline().size).then(|| unify([a.ty(), b.ty()]))?
    }
}

/// What holds of the result, whichever arm it turns out to be.
fn either(ty: Type, a: &Value, b: &Value) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let result = Unknown::new(ty).not_null_if(!a.may_be_null() && !b.may_be_null());
    if a.ty() != b.ty() {
        return result.into();
    }
    let [(a_least, a_most), (b_least, b_most)] = [a, b].map(number_range);
    let least = a_least.zip(b_least).map(|(a, b)| if a.is_below(b) { a } else { b });
    let most = a_most.zip(b_most).map(|(a, b)| if b.is_below(a) { a } else { b });
    let [a, b] = [a, b].map(|it| {
        if it.is_null() || it.is_known() && !it.has_known_length() { (0, usize::MAX) } else { it.length_range() }
    });
    result.between(least.cloned(), most.cloned()).with_length(a.0.min(b.0), a.1.max(b.1)).into()
}

fn inconsistency(a: &Value, b: &Value) -> String {
    let (a_type, b_type) = (with_article(a.ty()), with_article(b.ty()));
    let detail = if a_type != b_type {
        format!("one is {a_type} and the other {b_type}")
    } else if (a.all_marks() | b.all_marks()).is_empty() && a.ty().outline().size + b.ty().outline().size < 1000 {
        format!("one is {} and the other {}", a.ty(), b.ty())
    } else {
        format!("each is {a_type}, but their parts differ")
    };
    format!("the two results of this conditional have no type in common: {detail}")
}
