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
