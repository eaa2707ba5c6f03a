//! The one error of the embedding API.

use std::fmt;
use std::sync::Arc;

use crate::keys::KeyError;
use crate::provider::{ProviderError, ProviderErrorKind};
use crate::store::{StoreError, StoreErrorKind};
use crate::{Code, Diagnostic, Remedy, Report};

/// An operation did not succeed. The [kind](ErrorKind) is for code, and the message for people.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepwright::Error> {
/// # use stepwright::{Engine, ErrorKind, program, store::Memory};
/// # let stack = Engine::builder().store(Memory::new()).build()?.stack("shop", "prod")?;
/// let program = program(|_| async { Ok(drop("many".parse::<u8>()?)) });
/// let error = stack.up(&program).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert!(error.program_error().is_some_and(|cause| cause.is::<std::num::ParseIntError>()));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Error {
    code: Code,
    message: String,
    remedies: Vec<Remedy>,
    report: Option<Box<Report>>,
    pub(crate) program_error: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// What the caller should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program or the request is wrong, or asks for something that is refused. Change it.
    Invalid,
    /// Steps failed. What succeeded is stored; see the report, and run again once the cause is gone.
    Failed,
    /// A change that an earlier run left pending holds up work. The message says why; a
    /// create that was cut off may need a person to [resolve](crate::Stack::resolve) it.
    Unresolved,
    /// The plan no longer describes what would happen. Preview again.
    StalePlan,
    /// Someone else holds the stack. Try again later.
    Locked,
    /// The run was cancelled. Run again to go on.
    Cancelled,
    /// Secrets cannot be sealed or opened. Give the right passphrase or key service.
    Secrets,
    /// The store, the key service or something that the program needs cannot be reached for now. Try again later.
    Unavailable,
    /// The store refuses, and will go on refusing. Mend that, and run again.
    Store,
    /// The state or a file is damaged, and was left as it is.
    Corrupt,
    /// The state or a file was written by a newer version. Upgrade.
    TooNew,
}

impl Error {
    /// For a [program](crate::program) to return when something that it needs is out of reach for now, such as a database
    /// of settings. The run then fails as [`ErrorKind::Unavailable`], and not as invalid.
    pub fn unavailable(cause: impl fmt::Display) -> Error {
        Error::new(Code::Unavailable, cause)
    }

    /// Whether `error`, or one that caused it, says that trying again later may help.
    pub(crate) fn may_pass(error: &(dyn std::error::Error + 'static)) -> bool {
        use ProviderErrorKind::{Retryable, Throttled};
        let passes = |error: Error| matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Locked);
        std::iter::successors(Some(error), |error| error.source()).any(|cause| {
            cause.downcast_ref::<Error>().cloned().is_some_and(passes)
                || cause.downcast_ref::<StoreError>().cloned().map(Error::from).is_some_and(passes)
                || cause.downcast_ref::<ProviderError>().is_some_and(|it| matches!(it.kind(), Retryable | Throttled))
        })
    }

    pub(crate) fn new(code: Code, message: impl fmt::Display) -> Error {
        Error { code, message: message.to_string(), remedies: Vec::new(), report: None, program_error: None }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Error {
        Error::new(Code::InvalidRequest, message)
    }

    pub(crate) fn of(diagnostic: &Diagnostic) -> Error {
        Error { remedies: diagnostic.remedies.clone(), ..Error::new(diagnostic.code, diagnostic.sentence()) }
    }

    pub(crate) fn to_diagnostic(&self) -> Diagnostic {
        Diagnostic { remedies: self.remedies.clone(), ..Diagnostic::error(self.code, self) }
    }

    pub(crate) fn with(mut self, remedy: Remedy) -> Error {
        self.remedies.push(remedy);
        self
    }

    pub(crate) fn and_others(mut self, count: usize) -> Error {
        match count {
            0 => {}
            1 => self.message += " (and 1 more error)",
            _ => self.message += &format!(" (and {count} more errors)"),
        }
        self
    }

    pub(crate) fn with_report(self, report: Report) -> Error {
        Error { report: Some(Box::new(report)), ..self }
    }

    /// What to do next.
    pub fn kind(&self) -> ErrorKind {
        self.code.kind()
    }

    /// What sort of thing went wrong, more exactly than the kind says. If a run had several errors, this
    /// is the code of the one in the message.
    pub fn code(&self) -> Code {
        self.code
    }

    /// What can be done about it. Each is an alternative to the others.
    pub fn remedies(&self) -> &[Remedy] {
        &self.remedies
    }

    /// What the run did before it ended, with all its diagnostics. Every error of an
    /// [`Operation`](crate::Operation) has one.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }

    /// What the [program](crate::program) itself returned, if it failed, for downcasting. It is not the
    /// [source](std::error::Error::source), since no secret has been taken out of its message.
    pub fn program_error(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.program_error.as_deref()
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
        write!(f, "{:?}: {}", self.kind(), self.message)
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Error {
        let code = match error.kind() {
            StoreErrorKind::Locked | StoreErrorKind::Fenced => Code::Locked,
            StoreErrorKind::Corrupt => Code::Corrupt,
            StoreErrorKind::TooNew => Code::TooNew,
            StoreErrorKind::Unavailable => Code::Unavailable,
            StoreErrorKind::Failed => Code::Store,
        };
        Error::new(code, error)
    }
}

impl From<KeyError> for Error {
    fn from(error: KeyError) -> Error {
        Error::new(error.code, error)
    }
}
