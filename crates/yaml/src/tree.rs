//! A YAML document as a tree with places, its aliases and merge keys resolved.

mod build;
pub(crate) mod respell;
mod secrets;
mod typos;

use std::ops::Range;
use std::sync::Arc;

use stepwright::{Map, Value};

use crate::problem::Faults;
use crate::scalar::{self, Literal};
use crate::source::{Source, Span};
use crate::{LoadError, words};

/// Cheap to clone, so an alias shares its anchor's tree.
#[derive(Clone)]
pub(crate) struct Node {
    pub span: Span,
    pub shape: Shape,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Scalar(Arc<str>, Style),
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Quoted,
    /// After `|`.
    Lines,
    /// After `>`.
    Folded,
    /// Tagged `!!str`.
    Text,
    /// Tagged `!!int` or `!!float`.
    Number,
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// As it was written, even if it looks like a number.
    pub key: Arc<str>,
    pub style: Style,
    pub span: Span,
    pub value: Node,
}

/// The one document of a file, and the faults that did not stop it being read.
pub(crate) fn parse(source: &mut Source) -> Result<(Node, Faults), LoadError> {
    let (root, faults) = build::document(source).map_err(|(span, message)| source.error(span, &message))?;
    source.hide(secrets::lines(&root));
    Ok((root, faults))
}

/// Like [`parse`], for a file that a person wrote. It fails on a typo, since any other error would be a consequence
/// of that.
pub(crate) fn parse_checking_typos(source: &mut Source) -> Result<(Node, Faults), LoadError> {
    let (root, faults) = parse(source)?;
    let mut typos = Faults::default();
    typos::check(&root, &mut typos);
    typos.finish(source).map(|()| (root, faults))
}

impl Entry {
    pub(crate) fn is_function(&self) -> bool {
        self.key.starts_with("fn::") && self.style != Style::Text
    }
}

impl Node {
    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(word, Style::Plain) if scalar::is_null(word))
    }

    /// A map's entries; none for anything else.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| &*entry.key == key)
    }

    /// The value of a key, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// The node as data, in which nothing is a reference or a function.
    pub(crate) fn literal(&self) -> Literal {
        let Shape::Scalar(text, style) = &self.shape else {
            let (written, numeric) = (self.data(false), self.data(true));
            return Literal { numeric: (numeric != written).then_some(numeric), written };
        };
        match style {
            Style::Plain => Literal::plain(text),
            Style::Number => Literal::of(scalar::number(text)),
            _ => Literal::of(text.clone()),
        }
    }

    fn data(&self, as_numbers: bool) -> Value {
        match &self.shape {
            Shape::List(items) => Value::list(items.iter().map(|item| item.data(as_numbers))),
            Shape::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.data(as_numbers))).collect::<Map>().into()
            }
            Shape::Scalar(..) => {
                let Literal { written, numeric } = self.literal();
                numeric.filter(|_| as_numbers).unwrap_or(written)
            }
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.shape {
            Shape::Scalar(..) => self.literal().written.describe(),
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        }
    }

    /// The place of some bytes of a scalar; the whole of it where escapes or folding hide that.
    pub(crate) fn place_of(&self, bytes: Range<usize>) -> Span {
        let (Shape::Scalar(text, style), span) = (&self.shape, self.span) else { return self.span };
        let width = |text: &str| text.chars().count() as u32;
        let (before, part) = (&text[..bytes.start], width(&text[bytes]));
        let quote = u32::from(*style == Style::Quoted);
        if *style == Style::Lines {
            let before = before.trim_start_matches('\n');
            let column = width(before.rsplit('\n').next().unwrap_or_default());
            Span::on(span.line + before.matches('\n').count() as u32, span.column + column, part)
        } else if span == Span::on(span.line, span.column, width(text) + 2 * quote) {
            Span::on(span.line, span.column + quote + width(before), part)
        } else {
            span
        }
    }

    /// The entries of what must be a map, or empty.
    pub(crate) fn map(&self, faults: &mut Faults) -> &[Entry] {
        if !self.is_null() && !matches!(self.shape, Shape::Map(_)) {
            let lacks_space = matches!(&self.shape, Shape::Scalar(text, Style::Plain) if text.contains([':', '：']));
            let advice = if lacks_space { "; a key ends with `:` and a space" } else { "" };
            faults.add(self.span, format!("expected a map, found {}{advice}", self.kind()));
        }
        self.entries()
    }

    /// Requires a map with no keys but `known`, each of which is a `what`.
    pub(crate) fn check_keys(&self, what: &str, known: &[&str], faults: &mut Faults) {
        for entry in self.map(faults).iter().filter(|entry| !known.contains(&&*entry.key)) {
            faults.add(entry.span, words::unknown(what, &entry.key, known));
        }
    }

    /// The value of a key that must be a word written out, if it is there.
    pub(crate) fn word(&self, key: &str, faults: &mut Faults) -> Option<Arc<str>> {
        let node = self.get(key)?;
        let word = match &node.shape {
            Shape::Scalar(text, _) if text.is_empty() => Err(format!("`{key}` may not be empty")),
            Shape::Scalar(text, _) if text.contains("${") => Err(format!("`{key}` may not hold a reference")),
            Shape::Scalar(text, _) => Ok(text.clone()),
            _ => Err(format!("expected a string, found {}", node.kind())),
        };
        faults.ok(node.span, word)
    }

    /// The value of a key that must be a boolean written out; false if it is not there.
    pub(crate) fn flag(&self, key: &str, faults: &mut Faults) -> bool {
        self.get(key).and_then(|node| faults.ok(node.span, scalar::flag(&node.literal().written))).unwrap_or(false)
    }
}
