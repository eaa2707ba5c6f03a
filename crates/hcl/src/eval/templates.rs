//! Joining the parts of a template.

use super::Evaluator;
use super::loops::for_expression;
use crate::limits;
use crate::source::Span;
use crate::syntax::tree::{For, Node};
use crate::text::certain_prefix;
use crate::types::Type;
use crate::value::{Marks, Unknown, Value};

/// How much of its start an unknown string remembers. More would decide comparisons that OpenTofu leaves open.
const LONGEST_PREFIX: usize = 128;

pub(super) fn template(evaluator: &mut Evaluator, parts: &[Node], span: Span) -> Value {
    let earlier_failures = evaluator.failures.len();
    let (mut text, mut marks, mut is_known) = (String::new(), Marks::NONE, true);
    for node in parts {
        let part = evaluator.evaluate(node);
        if part.is_null() {
            evaluator.fail(node.span, "this is null, which cannot be put into a string");
            continue;
        }
        evaluator.context.inspect(|context| context.note_part_of_text(&part));
        marks |= part.marks();
        is_known &= part.is_known();
        let converted =
            part.is_known().then(|| evaluator.convert_for("put into a string", node.span, &part, &Type::String));
        if let Some(Some(part)) = converted.filter(|_| is_known && evaluator.failures.len() == earlier_failures) {
            append(evaluator, span, &mut text, &part);
        }
    }
    if is_known {
        return Value::from(text).marked(marks);
    }
    let prefix = if evaluator.failures.len() > earlier_failures {
        ""
    } else {
        &text[..text.floor_char_boundary(LONGEST_PREFIX)]
    };
    Value::from(Unknown::new(Type::String).not_null().starting_with(&certain_prefix(prefix))).marked(marks)
}

pub(super) fn repeat(evaluator: &mut Evaluator, repeat: &For, span: Span) -> Value {
    let results = for_expression(evaluator, repeat);
    if !results.is_known() {
        return Value::unknown(Type::String);
    } else if !results.is_wholly_known() {
        return Value::unknown(Type::String).marked(results.marks());
    }
    let mut text = String::new();
    results.items().iter().for_each(|result| append(evaluator, span, &mut text, result));
    Value::from(text).marked(results.all_marks())
}

fn append(evaluator: &mut Evaluator, span: Span, text: &mut String, part: &Value) {
    let part = part.as_str().unwrap_or_default();
    let allowed =
        limits::check_size((text.len() + part.len()) as u64).and_then(|()| evaluator.budget.build(part.len() as u64));
    if evaluator.check(span, allowed).is_some() {
        text.push_str(part);
    }
}
