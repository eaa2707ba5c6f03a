//! Diagnostics, with their place in the program file where they have one.

use std::fmt::Display;

use stepwright::{Code, Diagnostic, Severity};
use stepwright_yaml::Problem;

use super::remedy;
use super::wrap::wrapped;
use crate::project::ProgramText;
use crate::terminal::{self, CYAN, Paint, RED, YELLOW, harmless, harmless_lines};

/// Something to tell the user.
pub(crate) struct Note {
    pub diagnostic: Diagnostic,
    pub place: Option<Place>,
}

/// A message at its place in a file.
pub(crate) enum Place {
    Yaml(Problem),
    Hcl(stepwright_hcl::Error),
}

impl Note {
    pub(crate) fn new(severity: Severity, message: impl Display) -> Note {
        Note { diagnostic: Diagnostic::new(severity, None, message), place: None }
    }

    pub(crate) fn of_problem(problem: &Problem) -> Note {
        let mut note = Note::new(Severity::Error, problem.message());
        note.diagnostic.code = Code::InvalidDeclaration;
        note.place = Some(Place::Yaml(problem.clone()));
        note
    }

    pub(crate) fn of_hcl(severity: Severity, error: &stepwright_hcl::Error) -> Note {
        let mut note = Note::new(severity, error.message());
        note.diagnostic.code = Code::InvalidDeclaration;
        note.place = Some(Place::Hcl(error.clone()));
        note
    }

    /// An error that no run has reported as a diagnostic.
    pub(crate) fn of_error(error: &stepwright::Error) -> Note {
        let mut note = Note::new(Severity::Error, error);
        note.diagnostic.code = error.code();
        note.diagnostic.remedies = error.remedies().to_vec();
        note
    }

    pub(crate) fn located(diagnostic: Diagnostic, text: Option<&ProgramText>) -> Note {
        let place = text.filter(|_| diagnostic.severity > Severity::Info).and_then(|text| match text {
            ProgramText::Yaml(file) => file.locate(&diagnostic).map(Place::Yaml),
            ProgramText::Hcl(module) => module.locate(&diagnostic).map(Place::Hcl),
        });
        Note { place, diagnostic }
    }

    pub(crate) fn render(&self, paint: Paint) -> String {
        let severity = self.diagnostic.severity;
        let at_its_place = self.place.as_ref().map(|place| match place {
            Place::Yaml(problem) => problem.render(paint.is_on()),
            Place::Hcl(error) if severity == Severity::Error => error.render(paint.is_on()),
            Place::Hcl(error) => error.render_as_warning(paint.is_on()),
        });
        if let Some(text) = at_its_place {
            // The lines under the message quote the file, and point into it.
            let (message, quoted) = text.split_at(text.find('\n').unwrap_or(text.len()));
            return format!("{}{quoted}\n", wrapped(message, paint.columns));
        }
        let style = match severity {
            Severity::Warning => YELLOW,
            Severity::Error => RED,
            _ => CYAN,
        };
        let text = self.diagnostic.to_string();
        let rest = harmless_lines(&text[severity.name().len()..], "    ");
        wrapped(&format!("{}{rest}\n", paint.with(style.bold(), severity.name())), paint.columns)
    }

    /// The note, and under it what to type about it for the stack of this name.
    pub(crate) fn render_with_remedies(&self, paint: Paint, stack: &str) -> String {
        let mut text = self.render(paint);
        for sentence in remedy::sentences(&self.diagnostic, stack) {
            text += &help(paint, &sentence);
        }
        text
    }

    pub(crate) fn tell(&self) {
        terminal::tell(&self.render(Paint::stderr()));
    }
}

/// A line that says what to do about the note above it.
pub(crate) fn help(paint: Paint, sentence: &str) -> String {
    wrapped(&format!("  {}: {}\n", paint.with(CYAN.bold(), "help"), harmless(sentence)), paint.columns)
}
