//! The text that is parsed, and places in it.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Errors};
use crate::limits::SOURCE_BYTES;

/// A text with the name that errors give it. It is cheap to clone.
#[derive(Clone)]
pub struct Source(Arc<(Box<str>, Box<str>)>);

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name()).finish()
    }
}

impl Source {
    /// A byte order mark at the start is dropped.
    pub fn new(name: &str, text: impl Into<String>) -> Source {
        let text: String = text.into();
        let text = text.strip_prefix('\u{feff}').map(Box::from).unwrap_or_else(|| text.into());
        Source(Arc::new((name.into(), text)))
    }

    /// Reads UTF-8, and stops at the limit on a file's size.
    pub fn read(name: &str, reader: impl Read) -> Result<Source, Errors> {
        let at_end_of = |text: &str, message: String| Source::new(name, text).end().error(message).without_excerpt();
        let mut bytes = Vec::new();
        let read = reader.take(SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| at_end_of("", format!("this cannot be read: {error}")))?;
        if bytes.len() > SOURCE_BYTES {
            return Err(at_end_of("", too_large()).refusing().into());
        }
        String::from_utf8(bytes).map(|text| Source::new(name, text)).map_err(|error| {
            let valid = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            at_end_of(&valid, "this is not UTF-8; save the file in that encoding".to_owned()).into()
        })
    }

    /// The name, usually a path.
    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// The text. A [`Place`] counts its bytes.
    pub fn text(&self) -> &str {
        &self.0.1
    }

    pub(crate) fn at(&self, span: Span) -> Place {
        Place { source: self.clone(), span }
    }

    /// Where it begins, for an error that is about all of it.
    pub fn start(&self) -> Place {
        self.at(Span::new(0, 0))
    }

    fn end(&self) -> Place {
        self.at(Span::new(self.text().len(), self.text().len()))
    }

    pub(crate) fn check_size(&self) -> Result<(), Error> {
        if self.text().len() > SOURCE_BYTES {
            return Err(self.start().error(too_large()).without_excerpt().refusing());
        }
        Ok(())
    }
}

fn too_large() -> String {
    format!("this is larger than the limit of {} MiB", SOURCE_BYTES >> 20)
}

/// A range of bytes in a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// From the start of this to the end of `last`.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A stretch of a source. It prints as `FILE:LINE:COLUMN`.
#[derive(Clone)]
pub struct Place {
    source: Source,
    pub(crate) span: Span,
}

impl Place {
    /// The source that this is in.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The bytes of the source's text that this covers.
    pub fn bytes(&self) -> Range<usize> {
        self.span.range()
    }

    /// The line where it starts, from 1.
    pub fn line(&self) -> usize {
        self.before().bytes().filter(|byte| *byte == b'\n').count() + 1
    }

    /// The column where it starts, in characters from 1.
    pub fn column(&self) -> usize {
        self.before().chars().rev().take_while(|c| *c != '\n').count() + 1
    }

    /// An error here.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.clone(), message.into())
    }

    fn before(&self) -> &str {
        &self.source.text()[..self.bytes().start]
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.source.name(), self.line(), self.column())
    }
}

impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
