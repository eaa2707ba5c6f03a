//! The errors that all stores share, so that they word them alike.

use std::fmt::Display;

use stepwright::store::{StoreError, StoreErrorKind};

pub(crate) fn failed(message: impl Display) -> StoreError {
    StoreError::new(StoreErrorKind::Failed, message)
}

pub(crate) fn corrupt(place: impl Display, why: impl Display) -> StoreError {
    let message = format!("the state in {place} is damaged: {why}. It was left as it is; restore it from a backup");
    StoreError::new(StoreErrorKind::Corrupt, message)
}

pub(crate) fn lock_lost(stack: &str) -> StoreError {
    let message = format!("this run has lost its lock on the stack {stack} and can write no more; run it again");
    StoreError::new(StoreErrorKind::Fenced, message)
}

pub(crate) fn out_of_sequence(stack: &str, found: u64, expected: u64) -> StoreError {
    let message = format!("the stack {stack} is at commit {found}, not {expected}: it has changed since it was read");
    StoreError::new(StoreErrorKind::Fenced, message)
}

pub(crate) fn unavailable(message: impl Display) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, message)
}

/// The stack is held, by someone whose name may not be known yet.
pub(crate) fn locked(stack: &str, holder: Option<&str>) -> StoreError {
    StoreError::locked(stack, holder.filter(|name| !name.is_empty()).unwrap_or("another run"))
}

/// Lets `?` pass on both a database driver's errors, which do not name the store yet, and our own.
pub(crate) enum Fault<E> {
    Driver(E),
    Store(StoreError),
}

impl<E> Fault<E> {
    pub(crate) fn into_store_error(self, classify: impl FnOnce(&E) -> StoreError) -> StoreError {
        match self {
            Fault::Driver(error) => classify(&error),
            Fault::Store(error) => error,
        }
    }
}

impl<E> From<StoreError> for Fault<E> {
    fn from(error: StoreError) -> Fault<E> {
        Fault::Store(error)
    }
}
