//! A program while it runs.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use stepwright_model::Urn;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Briefing, Context, Message, Program, program};
use crate::reporter::Reporter;
use crate::{Import, Stack};

/// Starts a stack's program, as often as a run needs.
#[derive(Clone)]
pub(crate) struct Launcher {
    pub stack: Stack,
    /// `None` stands for a program that declares nothing.
    pub program: Option<Program>,
}

impl Launcher {
    pub(crate) fn new(stack: Stack) -> Launcher {
        Launcher { stack, program: None }
    }

    pub(crate) fn start(&self, briefing: Briefing, reporter: Arc<Reporter>) -> Running {
        self.start_then(briefing, reporter, |_| {})
    }

    /// Starts the program, and at its end declares what `import` names. No other resource is acted on, so
    /// for the program this is a preview.
    pub(crate) fn start_for_import(
        &self,
        briefing: Briefing,
        import: Import,
        urn: Urn,
        parent: Option<Urn>,
        reporter: Arc<Reporter>,
    ) -> Running {
        self.start_then(Briefing { is_preview: true, ..briefing }, reporter, move |cx| {
            cx.declare_import(&import, &urn, parent.as_ref())
        })
    }

    fn start_then(
        &self,
        briefing: Briefing,
        reporter: Arc<Reporter>,
        then: impl FnOnce(&Context) + Send + 'static,
    ) -> Running {
        let (cx, inbox) = Context::open(self.stack.clone(), briefing, reporter);
        let (own, program) = (cx.clone(), self.program.clone().unwrap_or_else(|| program(|_| async { Ok(()) })));
        let body = async move {
            let succeeded = own.clone().execute(program).await;
            then(&own);
            succeeded && !own.was_refused()
        };
        Running { cx, body: body.boxed(), inbox, outcome: None }
    }
}

/// It is polled on the run's own task, so a program that never waits has declared everything, and
/// ended, before the run sees its first declaration.
pub(crate) struct Running {
    pub cx: Context,
    body: BoxFuture<'static, bool>,
    inbox: UnboundedReceiver<Message>,
    outcome: Option<bool>,
}

impl Running {
    /// Whether it succeeded, once it has ended.
    pub(crate) fn outcome(&self) -> Option<bool> {
        self.outcome
    }

    /// All that it has said since the last batch. Empty only when it has just ended.
    pub(crate) async fn next_batch(&mut self) -> Vec<Message> {
        poll_fn(|cx| {
            if self.outcome.is_none()
                && let Poll::Ready(succeeded) = self.body.poll_unpin(cx)
            {
                self.outcome = Some(succeeded);
                self.cx.close();
                self.inbox.close();
            }
            let mut batch: Vec<Message> = std::iter::from_fn(|| self.inbox.try_recv().ok()).collect();
            if batch.is_empty() && self.outcome.is_none() {
                batch.extend(std::task::ready!(self.inbox.poll_recv(cx)));
            }
            Poll::Ready(batch)
        })
        .await
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.cx.close();
    }
}
