//! What a run says as it goes.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures::Stream;
use stepwright_model::{Op, Urn};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{Diagnostic, Step};

/// Something that has just happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A provider is about to be asked for a change or a read. If it asks for a retry, this comes
    /// again; a [`StepFinished`](Event::StepFinished) with the same URN follows in the end.
    #[non_exhaustive]
    StepStarted {
        /// What is being done.
        op: Op,
        /// To which resource.
        urn: Urn,
    },
    /// A step has ended. If it succeeded, its result is durable.
    StepFinished(Step),
    /// Something to tell the user.
    Diagnostic(Diagnostic),
    /// The work on a resource has got this far. Each takes the place of the last, and no report keeps them.
    #[non_exhaustive]
    Progress {
        /// The resource.
        urn: Urn,
        /// What its provider or the program says.
        message: String,
    },
}

/// An [`Event`], and when it happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimedEvent {
    /// What happened.
    pub event: Event,
    /// When, by the clock.
    pub time: SystemTime,
    /// How long after the start of the run.
    pub elapsed: Duration,
}

/// The events of a [`Run`](crate::Run), as a [`Stream`] that ends with the run. They wait for as long as they must, so a
/// slow reader misses none and slows nothing.
#[derive(Debug)]
pub struct Events(UnboundedReceiver<TimedEvent>);

impl Events {
    pub(crate) fn channel() -> (UnboundedSender<TimedEvent>, Events) {
        let (sender, receiver) = unbounded_channel();
        (sender, Events(receiver))
    }

    pub(crate) fn none() -> Events {
        Events::channel().1
    }

    /// The next event, or `None` once the run has ended.
    pub async fn next(&mut self) -> Option<TimedEvent> {
        self.0.recv().await
    }
}

impl Stream for Events {
    type Item = TimedEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<TimedEvent>> {
        self.0.poll_recv(cx)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::StepStarted { op, urn } => {
                write!(f, "{} {} ({}): {op} started", op.prefix(), urn.name(), urn.type_name())
            }
            Event::Progress { urn, message } => write!(f, "  {} ({}): {message}", urn.name(), urn.type_name()),
            Event::StepFinished(step) => step.fmt(f),
            Event::Diagnostic(diagnostic) => diagnostic.fmt(f),
        }
    }
}
