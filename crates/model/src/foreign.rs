//! Other tools' files: what reading or writing one gives, and how that can fail.

use std::fmt;

use crate::Snapshot;

/// Another tool's state, taken in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The state, ready for a stack to restore.
    pub snapshot: Snapshot,
    /// What its user should know, such as the name that each resource got.
    pub notices: Vec<String>,
}

impl Imported {
    /// This snapshot, with these notices.
    pub fn new(snapshot: Snapshot, notices: Vec<String>) -> Imported {
        Imported { snapshot, notices }
    }
}

/// A state file, made for another tool.
#[derive(Clone)]
#[non_exhaustive]
pub struct Exported {
    /// The file. It may hold secrets in plain text, so `Debug` leaves it out.
    pub text: String,
    /// What its user should know, such as what was left out.
    pub notices: Vec<String>,
}

impl Exported {
    /// This file, with these notices.
    pub fn new(text: String, notices: Vec<String>) -> Exported {
        Exported { text, notices }
    }
}

impl fmt::Debug for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exported").field("notices", &self.notices).finish_non_exhaustive()
    }
}

/// Another tool's file cannot be read or written. The message holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What to do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Mend the file, or fetch it again: it is damaged, or is something else.
    Invalid,
    /// Convert it, or upgrade Stepwright: it has a version or a feature that is not supported.
    Unsupported,
    /// Give the right passphrase, or work with secrets in plain text.
    Secrets,
    /// Change the stack first: it holds something that the other tool's file cannot.
    Unfit,
}

impl Error {
    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl fmt::Display) -> Error {
        Error { kind: ErrorKind::Invalid, message: message.to_string() }
    }

    /// An error of the kind [`ErrorKind::Unsupported`].
    pub fn unsupported(message: impl fmt::Display) -> Error {
        Error { kind: ErrorKind::Unsupported, message: message.to_string() }
    }

    /// An error of the kind [`ErrorKind::Secrets`].
    pub fn secrets(message: impl fmt::Display) -> Error {
        Error { kind: ErrorKind::Secrets, message: message.to_string() }
    }

    /// An error of the kind [`ErrorKind::Unfit`].
    pub fn unfit(message: impl fmt::Display) -> Error {
        Error { kind: ErrorKind::Unfit, message: message.to_string() }
    }

    /// This error, after the place that it concerns.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Error {
        Error { message: format!("{place}: {}", self.message), ..self }
    }

    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
