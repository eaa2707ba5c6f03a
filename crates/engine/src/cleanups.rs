//! What providers want done when a run ends.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::provider::{self, ProviderError};

type Cleanup = BoxFuture<'static, provider::Result<()>>;

/// Shared by all the calls of a run.
#[derive(Clone, Default)]
pub(crate) struct Cleanups(Arc<Mutex<Vec<Cleanup>>>);

impl Cleanups {
    pub(crate) fn add(&self, cleanup: Cleanup) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(cleanup);
    }

    /// Runs the latest first, since it may rest on an earlier one. Gives what went wrong.
    pub(crate) async fn run(&self) -> Vec<ProviderError> {
        let cleanups = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let mut errors = Vec::new();
        for cleanup in cleanups.into_iter().rev() {
            let ended = AssertUnwindSafe(cleanup).catch_unwind().await;
            errors.extend(ended.unwrap_or_else(|_| Err(ProviderError::failed("a provider's cleanup panicked"))).err());
        }
        errors
    }
}

impl fmt::Debug for Cleanups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cleanups").finish_non_exhaustive()
    }
}
