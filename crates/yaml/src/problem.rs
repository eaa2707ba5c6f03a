//! What is wrong with a file, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use stepwright::Severity;

use crate::limits;
use crate::source::{Source, Span};

/// A file, or the configuration given for it, cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError(Vec<Problem>);

/// One thing that is wrong, at its place in a file. Displays as `FILE:LINE:COLUMN: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    file: String,
    span: Span,
    severity: Severity,
    message: String,
    /// The line, if it may be shown.
    excerpt: Option<String>,
}

impl LoadError {
    /// At least one problem and at most 50, in the order of the file.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }
}

impl From<Problem> for LoadError {
    fn from(problem: Problem) -> LoadError {
        LoadError(vec![problem])
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for LoadError {}

impl Problem {
    pub(crate) fn new(source: &Source, span: Span, severity: Severity, message: &str) -> Problem {
        let stand_in = |c| if is_control(c) { char::REPLACEMENT_CHARACTER } else { c };
        let excerpt = source.excerpt(span.line).map(|line| line.chars().map(stand_in).collect());
        let message = message.split('\n').map(as_text).collect::<Vec<_>>().join("\n");
        Problem { file: as_text(source.name()), span, severity, message, excerpt }
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.span.line as usize
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.span.column as usize + 1
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The message over its line of the file, for a terminal. A line that may hold a secret is left out.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            _ => Level::INFO,
        };
        let title = level.primary_title(&self.message);
        let group = match &self.excerpt {
            None => title.element(Origin::path(&self.file).line(self.line()).char_column(self.column())),
            Some(line) => {
                let offset = |column: u32| line.char_indices().nth(column as usize).map_or(line.len(), |(at, _)| at);
                let start = offset(self.span.column);
                let end = if self.span.end_line == self.span.line { offset(self.span.end_column) } else { line.len() };
                let mark = AnnotationKind::Primary.span(start..end.max(start));
                title.element(Snippet::source(line).path(&self.file).line_start(self.line()).annotation(mark))
            }
        };
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line(), self.column(), self.message)
    }
}

/// Whether a terminal would obey it, or reorder text by it.
pub(crate) fn is_control(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn as_text(text: &str) -> String {
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The problems found so far, one for each place.
#[derive(Default)]
pub(crate) struct Faults(Vec<(Span, String)>);

impl Faults {
    pub(crate) fn add(&mut self, span: Span, message: impl AsRef<str>) {
        if self.wants(span) {
            self.add_another(span, message);
        }
    }

    /// Adds one even if its place has one already.
    pub(crate) fn add_another(&mut self, span: Span, message: impl AsRef<str>) {
        if self.0.len() < limits::PROBLEMS {
            self.0.push((span, as_text(message.as_ref())));
        }
    }

    /// Whether a problem here would be kept, for messages that are costly to make.
    pub(crate) fn wants(&self, span: Span) -> bool {
        self.0.len() < limits::PROBLEMS && self.0.iter().all(|(known, _)| *known != span)
    }

    /// The value, or `None` once the fault is noted.
    pub(crate) fn ok<T>(&mut self, span: Span, result: Result<T, impl AsRef<str>>) -> Option<T> {
        result.map_err(|message| self.add(span, message)).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn finish(mut self, source: &Source) -> Result<(), LoadError> {
        self.0.sort();
        let problems = self.0.iter().map(|(span, message)| Problem::new(source, *span, Severity::Error, message));
        if self.0.is_empty() { Ok(()) } else { Err(LoadError(problems.collect())) }
    }
}
