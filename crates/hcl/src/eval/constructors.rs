//! Objects that are written out.

use std::collections::HashSet;

use super::{Evaluator, anything};
use crate::syntax::tree::{Node, RepeatedKeys};
use crate::text::Text;
use crate::types::Type;
use crate::value::{Marks, Value};

pub(super) fn object(evaluator: &mut Evaluator, entries: &[(Node, Node)], repeats: RepeatedKeys) -> Value {
    let (mut attributes, mut marks, mut seen) = (Vec::with_capacity(entries.len()), Marks::NONE, HashSet::new());
    for (key_node, value_node) in entries {
        let (key, key_failed) = evaluator.attempt(key_node);
        let value = evaluator.evaluate(value_node);
        marks |= key.marks();
        if let Some(name) = (!key_failed).then(|| key_text(evaluator, key_node, &key)).flatten() {
            if repeats == RepeatedKeys::AreErrors && !seen.insert(name.clone()) {
                evaluator.fail(key_node.span, "this key is already in the object");
            }
            attributes.push((name, value));
        }
    }
    if attributes.len() == entries.len() { Value::object_of(attributes).marked(marks) } else { anything() }
}

/// Nothing if the key is unknown, or is no key at all.
pub(super) fn key_text(evaluator: &mut Evaluator, node: &Node, key: &Value) -> Option<Text> {
    if key.is_null() {
        evaluator.fail(node.span, "a key cannot be null");
    }
    evaluator.convert_for("a key", node.span, key, &Type::String)?.as_text().cloned()
}
