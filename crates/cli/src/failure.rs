//! How a command ends.

use std::fmt::Display;

use stepwright::{Diagnostic, ErrorKind, Severity};
use stepwright_yaml::LoadError;

use crate::render::note::Note;
use crate::terminal::{self, Paint};

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Success = 0,
    Failure = 1,
    ChangesPending = 2,
    Usage = 64,
    Interrupted = 130,
}

/// A command did not succeed.
pub(crate) struct Failure {
    status: Status,
    /// What the user has yet to be told.
    pub notes: Vec<Note>,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Failure {
        Failure { status: Status::Failure, notes: vec![Note::new(Severity::Error, message)] }
    }

    pub(crate) fn usage(message: impl Display) -> Failure {
        Failure { status: Status::Usage, ..Failure::new(message) }
    }

    pub(crate) fn needs_yes() -> Failure {
        Failure::usage("there is no terminal to ask on; pass `--yes` to go ahead without being asked")
    }

    pub(crate) fn interrupted() -> Failure {
        Failure { status: Status::Interrupted, ..Failure::new("interrupted") }
    }

    /// The error of a run whose diagnostics were shown as they came.
    pub(crate) fn of_run(error: &stepwright::Error) -> Failure {
        let is_error = |diagnostic: &Diagnostic| diagnostic.severity == Severity::Error;
        let was_shown = error.report().is_some_and(|report| report.diagnostics.iter().any(is_error));
        let mut failure = Failure::from(error.clone());
        if was_shown {
            failure.notes.remove(0);
        }
        failure
    }

    /// Adds what to do about it.
    pub(crate) fn advise(mut self, advice: impl Display) -> Failure {
        self.notes.push(Note::new(Severity::Info, advice));
        self
    }

    /// Tells the user, with remedies that reach the stack of this name.
    pub(crate) fn report(self, stack: &str) -> Status {
        let notes = self.notes.iter().map(|note| note.render_with_remedies(Paint::stderr(), stack));
        terminal::tell(&notes.collect::<String>());
        self.status
    }
}

impl From<stepwright::Error> for Failure {
    fn from(error: stepwright::Error) -> Failure {
        let failure = Failure::from_iter([Note::of_error(&error)]);
        match error.kind() {
            ErrorKind::Locked => failure.advise("try again later, or wait for the lock with `--lock-timeout 5m`"),
            ErrorKind::Secrets => failure.advise("the passphrase is taken from STEPWRIGHT_PASSPHRASE, and other keys from `keys` in the stack's file or the program file"),
            ErrorKind::Cancelled => failure.advise("whatever had finished is stored; run the command again to go on"),
            ErrorKind::Unavailable => failure.advise(
                "this may pass: check the connection, and run the command again; \
                 `--store-patience 5m` lets a run's writes wait longer",
            ),
            _ => failure,
        }
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Failure {
        error.problems().iter().map(Note::of_problem).collect()
    }
}

impl From<stepwright_hcl::Errors> for Failure {
    fn from(errors: stepwright_hcl::Errors) -> Failure {
        errors.iter().map(|error| Note::of_hcl(Severity::Error, error)).collect()
    }
}

impl FromIterator<Note> for Failure {
    fn from_iter<T: IntoIterator<Item = Note>>(notes: T) -> Failure {
        Failure { status: Status::Failure, notes: notes.into_iter().collect() }
    }
}

/// Turns any error into a [`Failure`] that says what was being done.
pub(crate) trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Failure::new(format_args!("{what}: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use stepwright::store::{StoreError, StoreErrorKind};

    use super::*;

    #[test]
    fn a_store_that_is_out_of_reach_is_worth_another_try() {
        let error = stepwright::Error::from(StoreError::new(StoreErrorKind::Unavailable, "no route"));
        let advice = Failure::from(error).notes[1].render(Paint::default());
        assert!(advice.contains("run the command again") && advice.contains("--store-patience"), "{advice}");
    }
}
