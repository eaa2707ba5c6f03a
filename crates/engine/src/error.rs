//! The one error of the embedding API.

use std::fmt;

use crate::Report;
use crate::keys::KeyError;
use crate::store::{StoreError, StoreErrorKind};

/// An operation did not succeed. The [kind](ErrorKind) is for code, and the message for people.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    report: Option<Box<Report>>,
}

/// What the caller should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program or the request is wrong, or asks for something that is refused. Change it.
    Invalid,
    /// Steps failed. What succeeded is stored; see the report, and run again once the cause is gone.
    Failed,
    /// A change that an earlier run left pending is not settled, and holds up work. The message says
    /// why; a create that was cut off may need a person to [settle](crate::Stack::resolve) it.
    Unresolved,
    /// The plan no longer describes what would happen. Preview again.
    StalePlan,
    /// Someone else holds the stack. Try again later.
    Locked,
    /// The run was cancelled. Run again to go on.
    Cancelled,
    /// Secrets cannot be sealed or opened. Give the right passphrase or key service.
    Secrets,
    /// The store cannot be reached or written. Mend that, and run again.
    Store,
    /// The state or a file is damaged, and was left as it is.
    Corrupt,
    /// The state or a file was written by a newer version. Upgrade.
    TooNew,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error { kind, message: message.to_string(), report: None }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn with_report(self, report: Report) -> Error {
        Error { report: Some(Box::new(report)), ..self }
    }

    /// What to do next.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the run did before it ended, with all its diagnostics. Every error of an
    /// [`Operation`](crate::Operation) has one.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    // Leaves the report out: this is what `main` prints, and a report can be huge.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Error {
        let kind = match error.kind() {
            StoreErrorKind::Locked | StoreErrorKind::Fenced => ErrorKind::Locked,
            StoreErrorKind::Corrupt => ErrorKind::Corrupt,
            StoreErrorKind::TooNew => ErrorKind::TooNew,
            StoreErrorKind::Unavailable | StoreErrorKind::Failed => ErrorKind::Store,
        };
        Error::new(kind, error)
    }
}

impl From<KeyError> for Error {
    fn from(error: KeyError) -> Error {
        Error::new(ErrorKind::Secrets, error)
    }
}
