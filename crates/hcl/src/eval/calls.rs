//! Function calls, and the two functions that decide for themselves what to evaluate: `try` and `can`.

use super::{Evaluator, Template, anything};
use crate::context::Context;
use crate::convert::with_article;
use crate::error::Errors;
use crate::functions::{self, Function, Surroundings};
use crate::limits::TEMPLATE_DEPTH;
use crate::problem::{Outcome, Problem};
use crate::references::references;
use crate::source::{Source, Span};
use crate::syntax::Input;
use crate::syntax::tree::{Call, Node, NodeKind};
use crate::text::{Text, quoted, suggestion};
use crate::types::{Kind, Type};
use crate::value::Value;

/// What reading and parsing a template costs.
const STEPS_PER_TEMPLATE: u64 = 1000;
const STEPS_PER_TEMPLATE_BYTE: u64 = 4;

pub(super) fn call(evaluator: &mut Evaluator, call: &Call, span: Span) -> Value {
    let name = call.name.text.strip_prefix("core::").unwrap_or(&call.name.text);
    let Some(context) = evaluator.context else {
        return evaluator.fail(call.name.span, "functions cannot be called here");
    };
    let function = functions::find(name);
    if function.is_none() && !matches!(name, "try" | "can") && !call.name.text.starts_with("provider::") {
        let name = call.name.text.clone();
        let message =
            move || format!("there is no function {}{}", quoted(&name), suggestion(&name, functions::names()));
        return evaluator.fail(call.name.span, Problem::deferred(message));
    }
    let spread;
    let arguments = match call.arguments.split_last().filter(|_| call.spreads_last) {
        None => &call.arguments,
        Some((last, first)) => {
            let Some(rest) = spread_argument(evaluator, last) else { return anything() };
            spread = [first, &rest].concat();
            &spread
        }
    };
    match (function, name, &arguments[..]) {
        (Some(function), ..) => call_built_in(evaluator, context, function, arguments, span),
        (_, "try", []) => evaluator.fail(span, "`try` needs at least one argument"),
        (_, "try", _) => first_success(evaluator, arguments),
        (_, "can", [only]) => succeeds(evaluator, only),
        (_, "can", _) => evaluator.fail(span, "`can` takes one argument"),
        _ => call_provider(evaluator, context, &call.name.text, arguments, span),
    }
}

/// The elements of an argument with `...` after it, each as an argument. Nothing if they are not known.
fn spread_argument(evaluator: &mut Evaluator, node: &Node) -> Option<Vec<Node>> {
    let (value, failed) = evaluator.attempt(node);
    let is_wrong = value.is_null() || !value.kind().is_sequence() && value.kind() != Kind::Any;
    if is_wrong && !failed {
        let found = if value.is_null() { "null".to_owned() } else { with_article(value.ty()) };
        evaluator.fail(node.span, format!("`...` needs a list, a set or a tuple, and this is {found}"));
    }
    let argument = |item: &Value| Node { span: node.span, kind: NodeKind::Literal(item.clone().marked(value.marks())) };
    (!failed && !is_wrong && value.is_known()).then(|| value.items().iter().map(argument).collect())
}

/// An argument that is partly unknown could still fail later, so then nothing is known of the result.
fn first_success(evaluator: &mut Evaluator, arguments: &[Node]) -> Value {
    let earlier_failures = evaluator.failures.len();
    for argument in arguments {
        if let (value, false) = evaluator.attempt(argument) {
            evaluator.failures.truncate(earlier_failures);
            return if value.is_wholly_known() { value } else { anything() };
        }
    }
    anything()
}

fn succeeds(evaluator: &mut Evaluator, argument: &Node) -> Value {
    match evaluator.tentatively(argument) {
        (_, failures) if !failures.is_empty() => false.into(),
        (value, _) if value.is_wholly_known() => true.into(),
        _ => Value::unknown(Type::Bool),
    }
}

fn call_built_in(
    evaluator: &mut Evaluator,
    context: &Context,
    function: &'static Function,
    nodes: &[Node],
    span: Span,
) -> Value {
    if evaluator.check(span, function.check_count(nodes.len())).is_none() {
        return anything();
    }
    let earlier_failures = evaluator.failures.len();
    let mut arguments = Vec::with_capacity(nodes.len());
    for (at, node) in nodes.iter().enumerate() {
        let given = evaluator.evaluate(node);
        let converted = evaluator.convert(&given, function.type_of(at));
        arguments.extend(evaluator.check(node.span, converted.map_err(|it| function.explain(it.in_argument(at)))));
    }
    if evaluator.failures.len() > earlier_failures || evaluator.refusal.is_some() {
        return anything();
    }
    let render = |source: &Source, variables: &Value| render(evaluator, source, variables);
    function.call(arguments, Surroundings { context, budget: evaluator.budget, render: &render }).unwrap_or_else(
        |problem| {
            let span = problem.argument().and_then(|at| nodes.get(at)).map_or(span, |node| node.span);
            evaluator.fail(span, function.explain(problem))
        },
    )
}

fn call_provider(evaluator: &mut Evaluator, context: &Context, name: &Text, nodes: &[Node], span: Span) -> Value {
    let earlier_failures = evaluator.failures.len();
    let arguments = Value::tuple(evaluator.evaluate_all(nodes));
    let result = match &context.provider_functions {
        _ if evaluator.failures.len() > earlier_failures || !evaluator.read(span, arguments.size()) => {
            return anything();
        }
        None => Err(Problem::refusal("no provider's functions can be called here")),
        Some(functions) => functions.call(name, arguments.without_any_marks().items()).map_err(|message| {
            let (problem, name) = (Problem::from(message), name.clone());
            if arguments.all_marks().is_empty() { problem } else { problem.concealed() }
                .explained(move || format!("`{name}` failed"))
        }),
    };
    evaluator.check(span, result).map_or_else(anything, |value| value.marked(arguments.all_marks()))
}

/// Evaluates a template for `templatefile` or `templatestring`.
fn render(outer: &Evaluator, source: &Source, variables: &Value) -> Outcome<Value> {
    let depth = outer.template.map_or(0, |it| it.depth + 1);
    if depth > TEMPLATE_DEPTH {
        return Err(format!("templates are nested deeper than the limit of {TEMPLATE_DEPTH} levels").into());
    }
    outer.budget.spend(STEPS_PER_TEMPLATE + STEPS_PER_TEMPLATE_BYTE * source.text().len() as u64)?;
    let rendered = Input::whole(source).template().map_err(Errors::from).and_then(|node| {
        let undefined = references(source, &node).into_iter().filter(|it| variables.get(&it.root).is_none());
        Errors::check(
            (),
            undefined.map(|it| it.place.error(format!("the template is given no variable {}", quoted(&it.root)))),
        )?;
        Evaluator::new(outer.context, outer.budget, Some(Template { variables, depth })).run(source, &node)
    });
    rendered.map_err(|errors| {
        // Each level of a template that renders itself would add its place.
        let message = if depth < 3 {
            errors[0].to_string()
        } else {
            errors[0].message().rsplit(": ").next().unwrap_or_default().to_owned()
        };
        if errors[0].is_refusal() { Problem::refusal(message) } else { message.into() }
    })
}
