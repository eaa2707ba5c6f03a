//! How a call to a provider can go wrong.

use std::fmt;

use stepwright_model::{Object, Path, ValueError};

/// A call to a provider did not succeed. Its [kind](ProviderErrorKind) tells the engine what
/// became of the real object, so choose it with care.
#[derive(Clone, Debug)]
pub struct ProviderError {
    kind: ProviderErrorKind,
    /// Never empty.
    problems: Vec<(Option<Path>, String)>,
    object: Option<Box<Object>>,
}

/// What became of a call that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// Nothing changed.
    Failed,
    /// Nothing changed, and the same call may work in a moment.
    Retryable,
    /// Nothing changed, because there are too many calls. The engine makes fewer at once.
    Throttled,
    /// The object exists, but is not what was planned.
    Partial,
    /// Nobody knows whether the change happened. It stays pending.
    UnknownOutcome,
    /// The provider does not do this at all.
    Unsupported,
}

impl ProviderError {
    fn of(kind: ProviderErrorKind, message: impl fmt::Display) -> ProviderError {
        ProviderError { kind, problems: vec![(None, message.to_string())], object: None }
    }

    /// Nothing changed.
    pub fn failed(message: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::Failed, message)
    }

    /// Nothing changed, because the input at `path` is wrong.
    pub fn invalid(path: Path, message: impl fmt::Display) -> ProviderError {
        ProviderError { problems: vec![(Some(path), message.to_string())], ..ProviderError::failed("") }
    }

    /// Nothing changed, and the engine should try again after a pause.
    pub fn retryable(message: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::Retryable, message)
    }

    /// Nothing changed, and the engine should slow down and try again.
    pub fn throttled(message: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::Throttled, message)
    }

    /// The change may or may not have happened, as when a connection is lost.
    pub fn unknown_outcome(message: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::UnknownOutcome, message)
    }

    /// The provider does not support `what`, such as "calling a function".
    pub fn unsupported(what: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::Unsupported, format_args!("the provider does not support {what}"))
    }

    pub(crate) fn unsupported_package(message: impl fmt::Display) -> ProviderError {
        ProviderError::of(ProviderErrorKind::Unsupported, message)
    }

    /// This failure left `object` behind, and the state must record it.
    #[must_use]
    pub fn leaving(self, object: Object) -> ProviderError {
        ProviderError { kind: ProviderErrorKind::Partial, object: Some(Box::new(object)), ..self }
    }

    /// This error with the problems of `other` too, so that all are reported at once. If either may have
    /// changed something, so may the result.
    #[must_use]
    pub fn and(mut self, other: ProviderError) -> ProviderError {
        self.problems.extend(other.problems);
        if self.object.is_none() && matches!(other.kind, ProviderErrorKind::Partial | ProviderErrorKind::UnknownOutcome)
        {
            (self.kind, self.object) = (other.kind, other.object);
        }
        self
    }

    pub(crate) fn reworded(mut self, reword: impl Fn(&str) -> String) -> ProviderError {
        self.problems.iter_mut().for_each(|(_, message)| *message = reword(message));
        self
    }

    /// What became of the call.
    pub fn kind(&self) -> ProviderErrorKind {
        self.kind
    }

    /// Whether the same call may succeed later.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.kind(), ProviderErrorKind::Retryable | ProviderErrorKind::Throttled)
    }

    /// The object that a partial failure left behind.
    pub fn object(&self) -> Option<&Object> {
        self.object.as_deref()
    }

    /// Each problem, with the input that it concerns.
    pub fn problems(&self) -> impl Iterator<Item = (Option<&Path>, &str)> {
        self.problems.iter().map(|(path, message)| (path.as_ref(), message.as_str()))
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (path, message)) in self.problems().enumerate() {
            f.write_str(if place == 0 { "" } else { "; " })?;
            match path {
                Some(path) => write!(f, "{path}: {message}")?,
                None => f.write_str(message)?,
            }
        }
        Ok(())
    }
}

impl std::error::Error for ProviderError {}

impl From<ValueError> for ProviderError {
    /// Reading a value as a Rust type comes before a change, and fails with nothing changed. Making a
    /// value comes after, so then the outcome is unknown.
    fn from(error: ValueError) -> ProviderError {
        if error.is_of_reading() { ProviderError::failed(error) } else { ProviderError::unknown_outcome(error) }
    }
}
