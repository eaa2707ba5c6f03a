//! The ways in which a run stops.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{Code, Error};

/// Each of the first three implies the one before.
#[derive(Clone)]
pub(crate) struct Signals {
    /// Start nothing new.
    pub halt: CancellationToken,
    /// Ask the calls under way to return.
    pub cancel: CancellationToken,
    /// Stop waiting for them.
    pub abandon: CancellationToken,
    /// It is cancelled because its deadline has passed.
    overdue: CancellationToken,
    shutdown: CancellationToken,
}

impl Signals {
    pub(crate) fn under(shutdown: &CancellationToken, abandon: &CancellationToken) -> Signals {
        let (cancel, overdue, shutdown) = (shutdown.child_token(), CancellationToken::new(), shutdown.clone());
        Signals { halt: cancel.child_token(), cancel, abandon: abandon.child_token(), overdue, shutdown }
    }

    /// Cancels the run when `signal` ends or the `deadline` passes. Once it is cancelled, in whatever way, abandons it
    /// after the `grace` period. A shutdown lifts that limit, since it is there to wait for results.
    pub(crate) async fn supervise(
        &self,
        signal: impl Future<Output = ()>,
        deadline: Option<Duration>,
        grace: Option<Duration>,
    ) {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => {}
            () = signal => {}
            () = wait(deadline) => self.overdue.cancel(),
        }
        self.cancel.cancel();
        if !self.shutdown.is_cancelled() && self.shutdown.run_until_cancelled(wait(grace)).await.is_some() {
            self.abandon.cancel();
        }
    }

    /// Awaits work that writes nothing, and so can be dropped.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.why_cancelled()))
    }

    pub(crate) fn why_cancelled(&self) -> Error {
        match self.overdue.is_cancelled() {
            true => Error::new(Code::DeadlinePassed, "the run was cancelled, because its deadline has passed"),
            false => Error::new(Code::Cancelled, "the run was cancelled"),
        }
    }
}

/// With no period, waits for ever.
async fn wait(period: Option<Duration>) {
    match period {
        Some(period) => sleep(period).await,
        None => std::future::pending().await,
    }
}
