//! From text to trees. Nothing here evaluates.

mod bodies;
mod cursor;
mod expressions;
pub(crate) mod json;
mod templates;
pub(crate) mod tree;

use self::cursor::{Cursor, Newlines, Parsed};
use self::tree::{Item, Node};
use crate::error::{Error, Errors};
use crate::limits::with_stack;
use crate::source::{Source, Span};

/// The attributes and blocks of a file in the native syntax.
pub(crate) fn file(source: &Source) -> Result<Vec<Item>, Errors> {
    source.check_size()?;
    with_stack(|| bodies::file(source))
}

/// A text to parse: a whole source, or a string within JSON.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    source: &'a Source,
    text: &'a str,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The text stands in the source at this offset.
    At(usize),
    /// The text was decoded from this span, so every place in it is given as all of that.
    DecodedFrom(Span),
}

impl<'a> Input<'a> {
    pub(crate) fn whole(source: &'a Source) -> Input<'a> {
        Input { source, text: source.text(), origin: Origin::At(0) }
    }

    /// `span` covers the string with its quotes.
    pub(crate) fn json_string(source: &'a Source, span: Span, text: &'a str) -> Input<'a> {
        let has_no_escapes = span.range().len() == text.len() + 2;
        let origin = if has_no_escapes { Origin::At(span.range().start + 1) } else { Origin::DecodedFrom(span) };
        Input { source, text, origin }
    }

    pub(crate) fn expression(self) -> Result<Node, Error> {
        self.parse(|cursor| {
            let node = expressions::expression(cursor)?;
            cursor.skip_space()?;
            if cursor.is_at_end() { Ok(node) } else { Err(cursor.expected("the end of the expression")) }
        })
    }

    pub(crate) fn template(self) -> Result<Node, Error> {
        self.parse(templates::bare)
    }

    fn parse(self, parse: impl FnOnce(&mut Cursor<'a>) -> Parsed<Node>) -> Result<Node, Error> {
        self.source.check_size()?;
        with_stack(|| parse(&mut Cursor::new(self, Newlines::AreSpace))).map_err(|error| *error)
    }
}
