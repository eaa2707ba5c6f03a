//! Evaluation.
//!
//! Every node gives a value, even one that fails: it records its error and gives an unknown of the type that it
//! would have had. A conditional needs that type from the arm that it does not take, and `try` just forgets the
//! errors of an argument. Nothing is formatted until the whole evaluation has failed.

mod access;
mod calls;
mod conditional;
mod constructors;
mod loops;
mod operators;
mod templates;

use std::collections::HashSet;

use crate::context::Context;
use crate::error::{Error, Errors};
use crate::limits::Budget;
use crate::problem::{Outcome, Problem};
use crate::source::{Source, Span};
use crate::syntax::tree::{Node, NodeKind};
use crate::text::{Text, quoted, suggestion};
use crate::types::Type;
use crate::value::Value;

/// What evaluating one node costs, beside reading one element.
const STEPS_PER_NODE: u64 = 8;

/// With no context there are no variables and no functions.
pub(crate) fn evaluate(source: &Source, node: &Node, context: Option<&Context>) -> Result<Value, Errors> {
    Evaluator::new(context, &Budget::default(), None).run(source, node)
}

/// The state of one evaluation. What each kind of node means is in the modules below.
struct Evaluator<'a> {
    context: Option<&'a Context>,
    budget: &'a Budget,
    template: Option<Template<'a>>,
    /// The variables of the enclosing `for`s, innermost last.
    bound: Vec<(Text, Value)>,
    /// One of them goes through a marked collection. Its elements carry no mark, so any message might quote one.
    is_in_secret: bool,
    failures: Vec<(Span, Problem)>,
    /// Once there is one, nothing more is evaluated and nothing can catch it.
    refusal: Option<(Span, Problem)>,
}

/// A template that a function renders. It sees only the variables that it is given.
#[derive(Clone, Copy)]
struct Template<'a> {
    variables: &'a Value,
    depth: usize,
}

/// An unknown of no type, which is what most nodes give when they fail.
fn anything() -> Value {
    Value::unknown(Type::Any)
}

impl<'a> Evaluator<'a> {
    fn is_cautious(&self) -> bool {
        self.context.is_some_and(|context| context.is_cautious)
    }

    fn new(context: Option<&'a Context>, budget: &'a Budget, template: Option<Template<'a>>) -> Evaluator<'a> {
        Evaluator {
            context,
            budget,
            template,
            bound: Vec::new(),
            is_in_secret: false,
            failures: Vec::new(),
            refusal: None,
        }
    }

    fn run(mut self, source: &Source, node: &Node) -> Result<Value, Errors> {
        let value = self.evaluate(node);
        let mut seen = HashSet::new();
        let failures = self.refusal.map_or(self.failures, |refusal| vec![refusal]);
        let distinct = failures.iter().filter(|(span, _)| seen.insert(*span));
        Errors::check(value, distinct.map(|(span, problem)| Error::of(source.at(*span), problem)))
    }

    fn evaluate(&mut self, node: &Node) -> Value {
        if self.refusal.is_some() || !self.spend(node.span, STEPS_PER_NODE) {
            return anything();
        }
        let value = self.budget.deeper(|| match &node.kind {
            NodeKind::Literal(value) => value.clone(),
            NodeKind::BareKey(name) => Value::from_text(name.clone()),
            NodeKind::Variable(name) => self.variable(name, node.span),
            NodeKind::Enclosed(inner) => self.evaluate(inner),
            NodeKind::Template(parts) => templates::template(self, parts, node.span),
            NodeKind::Repeat(repeat) => templates::repeat(self, repeat, node.span),
            NodeKind::Tuple(items) => Value::tuple(self.evaluate_all(items)),
            NodeKind::Object(entries, repeats) => constructors::object(self, entries, *repeats),
            NodeKind::For(repeat) => loops::for_expression(self, repeat),
            NodeKind::Call(call) => calls::call(self, call, node.span),
            NodeKind::Access(root, steps) => access::access(self, root, steps),
            NodeKind::Unary(operator, operand) => operators::unary(self, *operator, operand),
            NodeKind::Binary(first, rest) => operators::binary(self, first, rest),
            NodeKind::Conditional(parts) => conditional::conditional(self, parts, node.span),
            NodeKind::AmbiguousKey(_) => {
                self.fail(node.span, "this key is ambiguous: put a reference in parentheses, and plain text in quotes")
            }
            NodeKind::Invalid(problem) => self.fail(node.span, problem.clone()),
        });
        self.check(node.span, value.and_then(|it| it.check_limits().map(|()| it))).unwrap_or_else(anything)
    }

    fn evaluate_all(&mut self, nodes: &[Node]) -> Vec<Value> {
        nodes.iter().map(|node| self.evaluate(node)).collect()
    }

    /// The value, and whether it failed. Its errors stay recorded.
    fn attempt(&mut self, node: &Node) -> (Value, bool) {
        let before = self.failures.len();
        (self.evaluate(node), self.failures.len() > before)
    }

    /// The value and its errors, which count only if they are given to [`Evaluator::keep`].
    fn tentatively(&mut self, node: &Node) -> (Value, Vec<(Span, Problem)>) {
        let before = self.failures.len();
        (self.evaluate(node), self.failures.split_off(before))
    }

    fn keep(&mut self, failures: Vec<(Span, Problem)>) {
        self.failures.extend(failures);
    }

    fn variable(&mut self, name: &Text, span: Span) -> Value {
        let bound = self.bound.iter().rev().find(|(bound, _)| bound == name).map(|(_, value)| value);
        let outer = || self.template.map_or_else(|| self.context?.variables.get(name), |it| it.variables.get(name));
        if let Some(value) = bound.or_else(outer) {
            return value.clone();
        }
        let Some(context) = self.context else { return self.fail(span, "variables cannot be used here") };
        let known = context.variables.keys().chain(self.bound.iter().map(|(name, _)| name)).map(|it| &**it);
        self.fail(span, format!("there is no variable {}{}", quoted(name), suggestion(name, known)))
    }

    fn fail(&mut self, span: Span, problem: impl Into<Problem>) -> Value {
        let problem = if self.is_in_secret { problem.into().concealed() } else { problem.into() };
        if problem.is_refusal() {
            self.refusal.get_or_insert((span, problem));
        } else if self.spend(span, 4 * STEPS_PER_NODE) {
            self.failures.push((span, problem));
        }
        anything()
    }

    fn check<T>(&mut self, span: Span, outcome: Outcome<T>) -> Option<T> {
        outcome.map_err(|problem| self.fail(span, problem)).ok()
    }

    fn spend(&mut self, span: Span, steps: u64) -> bool {
        self.check(span, self.budget.spend(steps)).is_some()
    }

    /// Pays for a walk through this many bytes of values or types.
    fn read(&mut self, span: Span, bytes: u64) -> bool {
        self.check(span, self.budget.read(bytes)).is_some()
    }

    /// Converts a value, and pays for that.
    fn convert(&self, value: &Value, to: &Type) -> Outcome<Value> {
        if *to == Type::Any || value.ty() == to {
            return Ok(value.clone());
        }
        self.budget.read(value.size() * 4)?;
        value.convert(to)
    }

    /// Converts the value of a node. If that fails, the error says what the value was for.
    fn convert_for(&mut self, purpose: &'static str, span: Span, value: &Value, to: &Type) -> Option<Value> {
        let converted =
            self.convert(value, to).map_err(|problem| problem.explained(move || format!("this cannot be {purpose}")));
        self.check(span, converted)
    }
}
