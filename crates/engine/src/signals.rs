//! The ways in which a run stops.

use tokio_util::sync::CancellationToken;

use crate::{Code, Error};

/// Each implies the one before.
#[derive(Clone)]
pub(crate) struct Signals {
    /// Start nothing new.
    pub halt: CancellationToken,
    /// Ask the calls under way to return.
    pub cancel: CancellationToken,
    /// Stop waiting for them.
    pub abandon: CancellationToken,
}

impl Signals {
    pub(crate) fn under(shutdown: &CancellationToken, abandon: &CancellationToken) -> Signals {
        let cancel = shutdown.child_token();
        Signals { halt: cancel.child_token(), cancel, abandon: abandon.child_token() }
    }

    /// Awaits work that writes nothing, and so can be dropped.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(cancelled()))
    }
}

pub(crate) fn cancelled() -> Error {
    Error::new(Code::Cancelled, "the run was cancelled")
}
