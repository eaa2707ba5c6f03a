//! Arithmetic, comparison and logic.

use super::Evaluator;
use crate::number::Number;
use crate::problem::{Outcome, Problem};
use crate::source::Span;
use crate::syntax::tree::{Node, Operator, UnaryOperator};
use crate::types::Type;
use crate::value::{Unknown, Value, equal};

const OPERAND: &str = "used with this operator";
const NULL_OPERAND: &str = "this operator cannot be used with null";

pub(super) fn unary(evaluator: &mut Evaluator, operator: UnaryOperator, node: &Node) -> Value {
    let ty = if operator == UnaryOperator::Not { Type::Bool } else { Type::Number };
    let (operand, failed) = evaluator.attempt(node);
    let Some(operand) = evaluator.convert_for(OPERAND, node.span, &operand, &ty).filter(|_| !failed) else {
        return Value::unknown(ty);
    };
    let result = match (operand.as_bool(), operand.as_number()) {
        (Some(truth), _) => Value::from(!truth),
        (_, Some(number)) => number.negated().into(),
        _ if operand.is_null() => {
            evaluator.fail(node.span, NULL_OPERAND);
            return Value::unknown(ty);
        }
        // OpenTofu keeps no mark on this unknown.
        _ => return Unknown::new(ty).not_null().into(),
    };
    result.marked(operand.marks())
}

/// One side of an operator, with the errors that it gave. They may yet be dropped, if the other side decides.
struct Operand {
    span: Span,
    value: Value,
    failures: Vec<(Span, Problem)>,
}

pub(super) fn binary(evaluator: &mut Evaluator, first: &Node, rest: &[(Operator, Node)]) -> Value {
    let operand = |evaluator: &mut Evaluator, node: &Node| {
        let (value, failures) = evaluator.tentatively(node);
        Operand { span: node.span, value, failures }
    };
    let mut left = operand(evaluator, first);
    for (operator, node) in rest {
        let right = operand(evaluator, node);
        left = combine(evaluator, *operator, left, right);
    }
    evaluator.keep(left.failures);
    left.value
}

fn combine(evaluator: &mut Evaluator, operator: Operator, mut left: Operand, mut right: Operand) -> Operand {
    use Operator::*;
    let (takes, gives) = match operator {
        Or | And => (Type::Bool, Type::Bool),
        Equal | NotEqual => (Type::Any, Type::Bool),
        Less | LessOrEqual | Greater | GreaterOrEqual => (Type::Number, Type::Bool),
        Add | Subtract | Multiply | Divide | Remainder => (Type::Number, Type::Number),
    };
    let (span, earlier_failures) = (left.span.to(right.span), evaluator.failures.len());
    let [a, b] = [&left, &right].map(|it| evaluator.convert_for(OPERAND, it.span, &it.value, &takes));
    let marks = a.as_ref().zip(b.as_ref()).map(|(a, b)| a.marks() | b.marks()).unwrap_or_default();
    let value = match a.zip(b) {
        None => None,
        Some((a, b)) if let Some((answer, decider)) = short_circuit(operator, &a, &b, !left.failures.is_empty()) => {
            if decider == Side::Left { &mut right } else { &mut left }.failures.clear();
            Some(Value::from_answer(answer).marked(marks))
        }
        Some(_) if !left.failures.is_empty() || !right.failures.is_empty() => {
            Some(Value::unknown(gives.clone()).marked(marks))
        }
        Some((a, b)) if evaluator.read(span, a.size().min(b.size())) => {
            evaluator.check(span, apply(operator, &a, &b)).map(|result| result.marked(a.all_marks() | b.all_marks()))
        }
        Some(_) => None,
    };
    let mut failures = left.failures;
    failures.extend(right.failures.into_iter().chain(evaluator.failures.drain(earlier_failures..)));
    Operand { span, value: value.unwrap_or_else(|| Value::unknown(gives)), failures }
}

#[derive(PartialEq)]
enum Side {
    Left,
    Right,
}

/// The result of `&&` or `||` where one side gives it, and that side. Here, and only here, null counts as false.
fn short_circuit(operator: Operator, a: &Value, b: &Value, left_failed: bool) -> Option<(Option<bool>, Side)> {
    let deciding = [Operator::And, Operator::Or].contains(&operator).then_some(operator == Operator::Or)?;
    match [a, b].map(|it| it.is_known().then(|| it.as_bool() == Some(true))) {
        [None, None] => (!left_failed).then_some((None, Side::Left)),
        [Some(a), _] if a == deciding => Some((Some(a), Side::Left)),
        [_, Some(b)] if b == deciding => Some((Some(b), Side::Right)),
        [None, _] => Some((None, Side::Left)),
        [_, None] => Some((None, Side::Right)),
        _ => None,
    }
}

fn apply(operator: Operator, a: &Value, b: &Value) -> Outcome<Value> {
    let or_equal = |strictly: Option<bool>| match (strictly, equal(a, b)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (strictly, equal) => strictly.and(equal),
    };
    let arithmetic = |compute: fn(&Number, &Number) -> Outcome<Number>| match a.as_number().zip(b.as_number()) {
        Some((a, b)) => compute(a, b).map(Value::from),
        None => Ok(Unknown::new(Type::Number).not_null().into()),
    };
    let answer = match operator {
        Operator::Equal => equal(a, b),
        Operator::NotEqual => equal(a, b).map(|is_equal| !is_equal),
        _ if a.is_null() || b.is_null() => return Err(NULL_OPERAND.into()),
        // Neither side was the deciding value, so they are the same.
        Operator::And | Operator::Or => a.as_bool(),
        Operator::Less => less(a, b),
        Operator::Greater => less(b, a),
        Operator::LessOrEqual => or_equal(less(a, b)),
        Operator::GreaterOrEqual => or_equal(less(b, a)),
        Operator::Add => return arithmetic(Number::plus),
        Operator::Subtract => return arithmetic(|a, b| a.plus(&b.negated())),
        Operator::Multiply => return arithmetic(Number::times),
        Operator::Divide => return arithmetic(Number::over),
        Operator::Remainder => return arithmetic(Number::remainder),
    };
    Ok(Value::from_answer(answer))
}

/// The least and the most that a number can be.
pub(super) fn number_range(value: &Value) -> (Option<&Number>, Option<&Number>) {
    value.as_unknown().map_or((value.as_number(), value.as_number()), Unknown::number_range)
}

fn less(a: &Value, b: &Value) -> Option<bool> {
    if let Some((a, b)) = a.as_number().zip(b.as_number()) {
        return Some(a.is_below(b));
    }
    let is_surely_below = |low: &Value, high: &Value| {
        number_range(low).1.zip(number_range(high).0).is_some_and(|(most, least)| most.is_below(least))
    };
    if is_surely_below(a, b) { Some(true) } else { is_surely_below(b, a).then_some(false) }
}
