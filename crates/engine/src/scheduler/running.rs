//! A program while it runs.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::journal::Journal;
use crate::program::{Context, Message};
use crate::{Program, Stack};

/// It is polled on the scheduler's own task, so a program that never waits has declared everything,
/// and ended, before the scheduler sees its first declaration.
pub(crate) struct Running {
    pub cx: Context,
    body: BoxFuture<'static, bool>,
    inbox: UnboundedReceiver<Message>,
    outcome: Option<bool>,
}

type Afterwards = Box<dyn FnOnce(&Context) + Send>;

impl Running {
    pub(crate) fn start(
        program: Program,
        stack: &Stack,
        preview: bool,
        journal: Arc<Journal>,
        afterwards: Option<Afterwards>,
    ) -> Running {
        let (cx, inbox) = Context::open(stack.clone(), preview, journal);
        let own = cx.clone();
        let body = async move {
            let succeeded = own.clone().execute(program).await;
            afterwards.into_iter().for_each(|afterwards| afterwards(&own));
            succeeded && !own.was_refused()
        };
        Running { cx, body: body.boxed(), inbox, outcome: None }
    }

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
