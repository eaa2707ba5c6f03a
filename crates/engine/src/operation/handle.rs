//! Holding a run: awaiting it, following it and cancelling it.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Code, Error, Event, Events, Report};

/// A run under way. Await it for its result. Dropping it [cancels](Self::cancel) the run, which
/// still stores what comes back; [`Stack::runs_ended`](crate::Stack::runs_ended) waits for that.
///
/// ```
/// # async fn example(stack: stepwright::Stack, program: stepwright::Program) -> Result<(), stepwright::Error> {
/// use stepwright::{Event, StepStatus};
///
/// let mut run = stack.up(&program).start();
/// while let Some(event) = run.next_event().await {
///     if matches!(&event, Event::StepFinished(step) if step.status() == StepStatus::Failed) {
///         run.cancel();
///     }
/// }
/// let report = run.await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a run cancels it"]
pub struct Run<T> {
    task: JoinHandle<Result<T, Error>>,
    events: Events,
    handle: CancelHandle,
    _on_drop: DropGuard,
}

impl<T> Run<T> {
    pub(super) fn new(task: JoinHandle<Result<T, Error>>, events: Events, handle: CancelHandle) -> Run<T> {
        Run { task, events, _on_drop: handle.cancel.clone().drop_guard(), handle }
    }

    /// The next event; `None` once the run has ended. Events wait for as long as they must, so a
    /// slow reader misses none and slows nothing.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.next().await.map(|timed| timed.event)
    }

    /// The events from here on, each with its time, as a stream that can go to another task. The run itself then has none.
    /// Dropping the stream does not cancel the run.
    pub fn events(&mut self) -> Events {
        std::mem::replace(&mut self.events, Events::none())
    }

    /// Starts nothing new, asks providers to stop, and stores whatever comes back within the
    /// [grace period](crate::EngineBuilder::cancel_grace).
    pub fn cancel(&self) {
        self.handle.cancel();
    }

    /// A way to cancel or abandon the run from elsewhere.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.handle.clone()
    }
}

impl<T> Future for Run<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
        self.task.poll_unpin(cx).map(|joined| {
            joined.unwrap_or_else(|error| {
                Err(Error::new(Code::Bug, format_args!("the run ended abruptly: {error}"))
                    .with_report(Report::default()))
            })
        })
    }
}

/// Cancels a [`Run`], at either of two levels.
#[derive(Clone, Debug)]
pub struct CancelHandle {
    pub(super) cancel: CancellationToken,
    pub(super) abandon: CancellationToken,
    pub(super) ended: CancellationToken,
}

impl CancelHandle {
    /// As [`Run::cancel`].
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Also stops waiting for the calls under way. Their changes stay pending, for the next run.
    pub fn abandon(&self) {
        self.cancel.cancel();
        self.abandon.cancel();
    }

    /// Waits until the run has ended, and has given up its lock and its slots.
    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }
}
