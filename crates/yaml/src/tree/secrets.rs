//! Finding the lines that hold secrets, even in a program that is wrong.

use std::collections::BTreeSet;

use super::{Entry, Node, Shape};
use crate::{scalar, words};

pub(super) fn lines(root: &Node) -> BTreeSet<u32> {
    let mut lines = BTreeSet::new();
    collect(root, false, &mut lines);
    lines
}

fn collect(node: &Node, secret: bool, lines: &mut BTreeSet<u32>) {
    match &node.shape {
        Shape::Scalar(..) if secret => lines.extend(node.span.line..=node.span.end_line),
        Shape::Scalar(..) => {}
        Shape::List(items) => items.iter().for_each(|item| collect(item, secret, lines)),
        Shape::Map(entries) => {
            let marked = entries.iter().any(marks_secret);
            for entry in entries.iter() {
                if secret {
                    lines.extend(entry.span.line..=entry.span.end_line);
                }
                let is_default = marked && !["type", "items", "secret", "description"].contains(&&*entry.key);
                let wraps = entry.key.split_once("::").is_some_and(|(_, function)| resembles(function, "secret"));
                collect(&entry.value, secret || is_default || wraps, lines);
            }
        }
    }
}

/// `secret: true`, or an attempt at it.
fn marks_secret(entry: &Entry) -> bool {
    matches!(entry.value.shape, Shape::Scalar(..))
        && resembles(&entry.key, "secret")
        && scalar::flag(&entry.value.literal().written) != Ok(false)
}

fn resembles(written: &str, word: &str) -> bool {
    written.len().abs_diff(word.len()) <= 1
        && written.starts_with(['s', 'S'])
        && words::closest(written, [word]).is_some()
}
