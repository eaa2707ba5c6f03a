//! What is wrong with a file, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::limits;
use crate::problem::Problem;
use crate::source::Place;

/// A line longer than this is not shown with its error.
const LONGEST_EXCERPT: usize = 1000;

/// One thing that is wrong, at its place. It prints as `FILE:LINE:COLUMN: message`.
#[derive(Clone, Debug)]
pub struct Error {
    place: Place,
    message: String,
    notes: Vec<String>,
    shows_excerpt: bool,
    is_refusal: bool,
    is_unfinished: bool,
}

impl Error {
    pub(crate) fn new(place: Place, message: String) -> Error {
        let (message, notes) = (printable(&message), Vec::new());
        Error { place, message, notes, shows_excerpt: true, is_refusal: false, is_unfinished: false }
    }

    pub(crate) fn of(place: Place, problem: &Problem) -> Error {
        Error { is_refusal: problem.is_refusal(), ..Error::new(place, problem.to_string()) }
    }

    /// Marks this as a limit of ours. See [`Problem::refusal`].
    pub(crate) fn refusing(self) -> Error {
        Error { is_refusal: true, ..self }
    }

    /// Whether the input is past a limit or not supported, and so may be one that OpenTofu accepts.
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    pub(crate) fn unfinished_if(self, is_unfinished: bool) -> Error {
        Error { is_unfinished, ..self }
    }

    /// Whether the text only ends too soon, so that another line might complete it.
    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// The same error, which [`render`](Error::render) will show without its line. Use it where that may hold a secret.
    #[doc(hidden)]
    pub fn without_excerpt(self) -> Error {
        Error { shows_excerpt: false, ..self }
    }

    /// The same error, with a line that [`render`](Error::render) puts below it.
    #[doc(hidden)]
    pub fn with_note(mut self, note: &str) -> Error {
        self.notes.push(printable(note));
        self
    }

    /// Where it is.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// What is wrong. It has no control characters.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The message over its line of the file, for a terminal.
    pub fn render(&self, colour: bool) -> String {
        self.render_at(Level::ERROR, colour)
    }

    /// As [`render`](Error::render), for an error that did not stop the work.
    pub fn render_as_warning(&self, colour: bool) -> String {
        self.render_at(Level::WARNING, colour)
    }

    fn render_at(&self, level: Level, colour: bool) -> String {
        let (text, bytes, name) =
            (self.place.source().text(), self.place.bytes(), printable(self.place.source().name()));
        let line_start = text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let title = level.primary_title(&self.message);
        let group = if self.shows_excerpt && line.len() <= LONGEST_EXCERPT {
            let shown_before = |at: usize| printable(&line[..(at - line_start).min(line.len())]).len();
            let mark = AnnotationKind::Primary.span(shown_before(bytes.start)..shown_before(bytes.end));
            title.element(Snippet::source(printable(line)).path(name).line_start(self.place.line()).annotation(mark))
        } else {
            title.element(Origin::path(name).line(self.place.line()).char_column(self.place.column()))
        };
        let group = group.elements(self.notes.iter().map(|note| Level::NOTE.message(note)));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// Text that cannot move a terminal's cursor or reverse its direction.
fn printable(text: &str) -> String {
    let steers =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, "\u{fffd}")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.place.to_string()), self.message)
    }
}

impl std::error::Error for Error {}

/// At least one [`Error`] and at most 50, as a slice.
#[derive(Clone, Debug)]
pub struct Errors(Vec<Error>);

impl Errors {
    /// `value`, unless there are errors.
    #[doc(hidden)]
    pub fn check<T>(value: T, errors: impl IntoIterator<Item = Error>) -> Result<T, Errors> {
        let errors: Vec<Error> = errors.into_iter().take(limits::ERRORS).collect();
        if errors.is_empty() { Ok(value) } else { Err(Errors(errors)) }
    }

    /// The same errors, each [without its line](Error::without_excerpt).
    #[doc(hidden)]
    pub fn without_excerpts(self) -> Errors {
        Errors(self.into_iter().map(Error::without_excerpt).collect())
    }
}

impl From<Error> for Errors {
    fn from(error: Error) -> Errors {
        Errors(vec![error])
    }
}

impl std::ops::Deref for Errors {
    type Target = [Error];

    fn deref(&self) -> &[Error] {
        &self.0
    }
}

impl IntoIterator for Errors {
    type Item = Error;
    type IntoIter = std::vec::IntoIter<Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Error::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Errors {}
