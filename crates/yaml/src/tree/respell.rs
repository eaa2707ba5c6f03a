//! Pulumi's other ways to write things, turned into the one way that the rest of this crate reads.

use super::{Entry, Node, Shape, Style};
use crate::words;

/// A program as Pulumi reads it: the name of a function in any case, and `fn::PACKAGE:NAME` for a call of that function.
pub(crate) fn as_pulumi_reads(root: &Node) -> Node {
    let section = |entry: &Entry| match &*entry.key {
        "configuration" if root.entry("config").is_none() => Entry { key: "config".into(), ..entry.clone() },
        "variables" | "resources" | "outputs" => Entry { value: respelt(&entry.value), ..entry.clone() },
        _ => entry.clone(),
    };
    with_entries(root, root.entries().iter().map(section))
}

/// The function that a key would name under Pulumi, if it is written in another case.
pub(crate) fn function_in_other_case(entry: &Entry) -> Option<&'static str> {
    in_other_case(entry, words::FUNCTIONS)
}

fn in_other_case(entry: &Entry, words: &[&'static str]) -> Option<&'static str> {
    let is_meant = |word: &&str| *word != &*entry.key && word.eq_ignore_ascii_case(&entry.key);
    words.iter().copied().find(is_meant).filter(|_| entry.style != Style::Text)
}

fn respelt(node: &Node) -> Node {
    match &node.shape {
        Shape::Scalar(..) => node.clone(),
        Shape::List(items) => Node { shape: Shape::List(items.iter().map(respelt).collect()), ..*node },
        Shape::Map(entries) if entries.len() == 1 => with_entries(node, [call(&entries[0])]),
        Shape::Map(entries) => {
            with_entries(node, entries.iter().map(|it| Entry { value: respelt(&it.value), ..it.clone() }))
        }
    }
}

/// The only entry of a map, which may be a call.
fn call(entry: &Entry) -> Entry {
    let key = function_in_other_case(entry).map_or_else(|| entry.key.clone(), Into::into);
    let entry = Entry { key, value: respelt(&entry.value), ..*entry };
    let named = |key: &str, value| Entry { key: key.into(), value, ..entry };
    match entry.key.strip_prefix("fn::").filter(|_| entry.is_function()) {
        Some("invoke") => {
            let part = |it: &Entry| Entry {
                key: in_other_case(it, words::INVOKE).map_or(it.key.clone(), Into::into),
                ..it.clone()
            };
            named("fn::invoke", with_entries(&entry.value, entry.value.entries().iter().map(part)))
        }
        Some(token) if token.contains(':') => {
            let function = Node { span: entry.span, shape: Shape::Scalar(token.into(), Style::Text) };
            let parts = [named("function", function), named("arguments", entry.value.clone())];
            named("fn::invoke", Node { span: entry.value.span, shape: Shape::Map(parts.into()) })
        }
        _ => entry,
    }
}

/// A map with other entries. Anything else stays as it is, for the reader to refuse.
fn with_entries(node: &Node, entries: impl IntoIterator<Item = Entry>) -> Node {
    match node.shape {
        Shape::Map(_) => Node { shape: Shape::Map(entries.into_iter().collect()), ..*node },
        _ => node.clone(),
    }
}
