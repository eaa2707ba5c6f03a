//! Diagnostics, with their place in the program file where they have one.

use std::fmt::Display;

use stepwright::{Diagnostic, Severity};
use stepwright_yaml::{Problem, ProgramFile};

use crate::terminal::{self, CYAN, Paint, RED, YELLOW, harmless_lines};

/// Something to tell the user.
pub(crate) struct Note {
    pub diagnostic: Diagnostic,
    pub place: Option<Problem>,
}

impl Note {
    pub(crate) fn new(severity: Severity, message: impl Display) -> Note {
        Note { diagnostic: Diagnostic::new(severity, None, message), place: None }
    }

    pub(crate) fn of_problem(problem: &Problem) -> Note {
        Note { place: Some(problem.clone()), ..Note::new(Severity::Error, problem.message()) }
    }

    pub(crate) fn located(diagnostic: Diagnostic, file: Option<&ProgramFile>) -> Note {
        let file = file.filter(|_| diagnostic.severity > Severity::Info);
        Note { place: file.and_then(|file| file.locate(&diagnostic)), diagnostic }
    }

    pub(crate) fn render(&self, paint: Paint) -> String {
        if let Some(problem) = &self.place {
            return problem.render(paint.is_on()) + "\n";
        }
        let severity = self.diagnostic.severity;
        let style = match severity {
            Severity::Warning => YELLOW,
            Severity::Error => RED,
            _ => CYAN,
        };
        let text = self.diagnostic.to_string();
        let rest = harmless_lines(&text[severity.name().len()..], "    ");
        format!("{}{rest}\n", paint.with(style.bold(), severity.name()))
    }

    pub(crate) fn tell(&self) {
        terminal::tell(&self.render(Paint::stderr()));
    }
}
