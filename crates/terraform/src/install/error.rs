//! How an installation can go wrong.

use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

pub(super) type Result<T> = std::result::Result<T, InstallError>;

/// Some providers were not installed. The message has a line for each.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct InstallError {
    kind: InstallErrorKind,
    message: String,
    /// For a fault that may pass: the least time to wait before another try.
    pub(super) retry_after: Option<Duration>,
}

/// What to do about an [`InstallError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstallErrorKind {
    /// Mend a source, a constraint, a URL or the lock file.
    Invalid,
    /// Ask for another provider or version: this one is not offered for this machine.
    NotFound,
    /// Upgrade: the lock file pins a version that the constraint does not allow.
    Pinned,
    /// Do not use the package: it fails a checksum, a signature, the lock file or a limit.
    Refused,
    /// Try again: a server could not be reached, or its answer made no sense.
    Network,
    /// Look at the disk: the cache or the lock file could not be written.
    Io,
}

impl InstallErrorKind {
    pub(super) fn because(self, message: impl fmt::Display) -> InstallError {
        InstallError { kind: self, message: message.to_string(), retry_after: None }
    }
}

impl InstallError {
    /// What to do about it; about the first, if several providers failed.
    pub fn kind(&self) -> InstallErrorKind {
        self.kind
    }

    pub(super) fn passing_after(self, retry_after: Option<Duration>) -> InstallError {
        InstallError { retry_after, ..self }
    }

    pub(super) fn about(self, subject: impl fmt::Display) -> InstallError {
        self.kind.because(format_args!("{subject}: {self}"))
    }

    pub(super) fn writing(path: &Path) -> impl Fn(io::Error) -> InstallError {
        |cause| InstallErrorKind::Io.because(format_args!("cannot write to {}: {cause}", path.display()))
    }

    /// Every success, or else every failure.
    pub(super) fn gather<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
        let failures = results.iter().filter_map(|result| result.as_ref().err().cloned());
        let failure = failures.reduce(|first, next| first.kind.because(format_args!("{first}\n{next}")));
        failure.map_or_else(|| results.into_iter().collect(), Err)
    }
}
