//! What is wrong with a file, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use stepwright::Severity;
use stepwright_internal::wording::{harmless, is_control};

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
    config_key: Option<Box<str>>,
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
        let message = message.split('\n').map(harmless).collect::<Vec<_>>().join("\n");
        Problem { file: harmless(source.name()).into(), span, severity, message, excerpt, config_key: None }
    }

    /// This problem at a place in another file, whose line is not shown: it may hold a secret.
    pub(crate) fn moved(&self, source: &Source, span: Span) -> Problem {
        Problem { file: harmless(source.name()).into(), span, excerpt: None, ..self.clone() }
    }

    /// This problem with no input on show, since only a provider knows which are sensitive. What is
    /// left of its line is the key or the type that it points at.
    pub(crate) fn without_values(self, is_type: bool) -> Problem {
        let (start, end) = (self.span.column as usize, self.span.end_column as usize);
        let shorten = |line: &String| {
            let [before, shown] = [start, end].map(|length| line.chars().take(length).collect::<String>());
            let (pointed_at, rest) = (shown.get(before.len()..)?, line[shown.len()..].trim_end());
            let is_bare = ["", "type:"].contains(&before.trim_start_matches([' ', '-']).trim_end());
            let lead = if is_bare { before.clone() } else { " ".repeat(start) };
            match rest {
                ":" => Some(format!("{lead}{pointed_at}:")),
                _ if rest.starts_with(':') => Some(format!("{lead}{pointed_at}: …")),
                _ => (is_type && self.span.end_line == self.span.line).then(|| format!("{lead}{pointed_at}")),
            }
        };
        Problem { excerpt: self.excerpt.as_ref().and_then(shorten), ..self }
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

    /// The key of the configuration that is at fault, as it was given, or that is missing.
    pub fn config_key(&self) -> Option<&str> {
        self.config_key.as_deref()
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

/// The problems found so far, one for each place, with the config key at fault.
#[derive(Default)]
pub(crate) struct Faults(Vec<(Span, String, Option<Box<str>>)>);

impl Faults {
    pub(crate) fn add(&mut self, span: Span, message: impl AsRef<str>) {
        if self.wants(span) {
            self.add_another(span, message);
        }
    }

    /// Adds one even if its place has one already.
    pub(crate) fn add_another(&mut self, span: Span, message: impl AsRef<str>) {
        if self.0.len() < limits::PROBLEMS {
            self.0.push((span, harmless(message.as_ref()).into(), None));
        }
    }

    /// Records that the problems at `span` come from the value of the config key `key`, unless they have a key
    /// already.
    pub(crate) fn attribute_to_config_key(&mut self, span: Span, key: &str) {
        for (.., blamed) in self.0.iter_mut().filter(|(place, ..)| *place == span) {
            blamed.get_or_insert_with(|| key.into());
        }
    }

    /// Whether a problem here would be kept, for messages that are costly to make.
    pub(crate) fn wants(&self, span: Span) -> bool {
        self.0.len() < limits::PROBLEMS && self.0.iter().all(|(known, ..)| *known != span)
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
        let problems = self.0.iter().map(|(span, message, key)| Problem {
            config_key: key.clone(),
            ..Problem::new(source, *span, Severity::Error, message)
        });
        if self.0.is_empty() { Ok(()) } else { Err(LoadError(problems.collect())) }
    }
}
