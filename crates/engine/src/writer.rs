//! The snapshot writer: the one actor that changes a run's state.
//!
//! It owns the snapshot and the lease. It takes whatever commits are waiting, stores them as one
//! transaction, publishes the entries that changed, and only then answers. While the store works on one
//! transaction, it answers for the last one and gets the next one ready. In a preview it has no lease, and
//! does the same in memory. It writes nothing until something changes, so a run that changes nothing leaves
//! no trace.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::FutureExt;
use jiff::Timestamp;
use stepwright_model::{Entry, Key, Map, Snapshot};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::cipher::Cipher;
use crate::format::{RunRow, StepRow};
use crate::reporter::Reporter;
use crate::state::{Change, ChangedEntries, Recovery, State, Unsaved};
use crate::store::{Batch, Lease, StoreError, StoreErrorKind};
use crate::wording::panic_message;
use crate::{Code, Diagnostic, Error, metrics, tasks};

/// Changes that are stored together or not at all.
#[derive(Default)]
pub(crate) struct Commit {
    pub changes: Vec<Change>,
    pub history: Vec<StepRow>,
    /// The intent that this is the result of, if it is one. Such a commit must not be lost.
    pub ends: Option<Arc<Entry>>,
    /// It is what a refresh found. Unless that is drift, and so in `history`, it is no reason to record the run.
    pub is_of_refresh: bool,
}

/// The store has failed, and the writer has said why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NotStored;

type Reply = oneshot::Sender<Result<(), NotStored>>;

enum Order {
    Commit(Commit, Reply),
    Request(Request),
}

/// A run makes these only when nothing else is under way.
enum Request {
    Snapshot(oneshot::Sender<Snapshot>),
    Outputs(oneshot::Sender<Map>),
    Close(oneshot::Sender<()>),
}

/// The entries as the writer last made them durable. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Published(Arc<DashMap<Key, Arc<Entry>, foldhash::fast::RandomState>>);

impl Published {
    pub(crate) fn get(&self, key: Key) -> Option<Arc<Entry>> {
        self.0.get(&key).map(|entry| entry.clone())
    }
}

/// The way to the writer.
pub(crate) struct Writer {
    pub published: Published,
    orders: mpsc::UnboundedSender<Order>,
    reporter: Arc<Reporter>,
}

/// Where a run that changes the stack stores its commits.
pub(crate) struct Destination {
    pub lease: Box<dyn Lease>,
    pub run: RunRow,
    pub recovery: Recovery,
    pub cipher: Cipher,
    pub patience: Duration,
    pub abandon: CancellationToken,
    /// If it succeeds, it is recorded even with no change: it is an `up` that makes the stack.
    pub makes_the_stack: bool,
}

impl Writer {
    /// Starts a writer. If the store fails, it cancels `halt`.
    pub(crate) fn start(
        state: State,
        destination: Option<Destination>,
        reporter: Arc<Reporter>,
        halt: CancellationToken,
        tasks: &TaskTracker,
    ) -> Writer {
        let published = Published(Arc::new(state.snapshot.entries().map(|entry| (entry.key, entry.clone())).collect()));
        let (orders, inbox) = mpsc::unbounded_channel();
        let writer = Actor {
            draft: Draft { is_notable: state.has_changes(), state, waiting: Waiting::default() },
            inbox,
            destination,
            news: News { published: published.clone(), changed: Vec::new(), answers: Vec::new() },
            reporter: reporter.clone(),
            halt,
            is_recorded: false,
            unsaved: None,
        };
        tasks::spawn(tasks, "snapshot-writer", writer.run().in_current_span());
        Writer { published, orders, reporter }
    }

    /// Queues the changes at once, behind all that is queued already. The future ends when they are durable.
    pub(crate) fn commit(&self, commit: Commit) -> impl Future<Output = Result<(), NotStored>> {
        self.ask(|reply| Order::Commit(commit, reply)).map(|answer| answer.unwrap_or(Err(NotStored)))
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot, NotStored> {
        self.ask(|reply| Order::Request(Request::Snapshot(reply))).await.ok_or(NotStored)
    }

    pub(crate) async fn outputs(&self) -> Map {
        self.ask(|reply| Order::Request(Request::Outputs(reply))).await.unwrap_or_default()
    }

    /// Records how the run ended, and frees the lock.
    pub(crate) async fn close(&self) {
        self.ask(|reply| Order::Request(Request::Close(reply))).await;
    }

    fn ask<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> impl Future<Output = Option<T>> {
        let (reply, answer) = oneshot::channel();
        self.orders.send(order(reply)).ok();
        let died = || Diagnostic::error(Code::Store, "the snapshot writer has stopped, so nothing more is stored");
        answer.map(move |answer| answer.inspect_err(|_| self.reporter.say(died())).ok())
    }
}

/// The state with every commit so far, some of which are not durable yet.
struct Draft {
    state: State,
    /// The run has changed something, and so belongs in the history.
    is_notable: bool,
    waiting: Waiting,
}

/// What waits for one transaction.
#[derive(Default)]
struct Waiting {
    commits: Vec<Commit>,
    replies: Vec<Reply>,
    requests: Vec<Request>,
}

impl Draft {
    /// Once the store `has_failed`, commits are only kept for the recovery file.
    fn take_in(&mut self, orders: impl IntoIterator<Item = Order>, has_failed: bool) {
        for order in orders {
            match order {
                Order::Request(request) => self.waiting.requests.push(request),
                Order::Commit(commit, reply) => {
                    if !has_failed {
                        let has_changed = self.state.apply(&commit.changes);
                        self.is_notable |= (has_changed && !commit.is_of_refresh) || !commit.history.is_empty();
                    }
                    self.waiting.commits.push(commit);
                    self.waiting.replies.push(reply);
                }
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.waiting.commits.is_empty() && self.waiting.requests.is_empty()
    }
}

/// What has come of the transactions that have ended, until the workers are told.
struct News {
    published: Published,
    changed: ChangedEntries,
    answers: Vec<(Reply, Result<(), NotStored>)>,
}

impl News {
    /// Publishes first, since a worker that is answered may look its entry up.
    fn announce(&mut self) {
        for (key, entry) in self.changed.drain(..) {
            match entry {
                Some(entry) => drop(self.published.0.insert(key, entry)),
                None => drop(self.published.0.remove(&key)),
            }
        }
        for (reply, stored) in self.answers.drain(..) {
            reply.send(stored).ok();
        }
    }
}

struct Actor {
    draft: Draft,
    inbox: mpsc::UnboundedReceiver<Order>,
    destination: Option<Destination>,
    news: News,
    reporter: Arc<Reporter>,
    halt: CancellationToken,
    is_recorded: bool,
    /// Once the store has failed: every result that it did not take.
    unsaved: Option<Vec<Unsaved>>,
}

/// All the orders that have come, and at least one; `None` once no more can.
async fn receive(inbox: &mut mpsc::UnboundedReceiver<Order>) -> Option<Vec<Order>> {
    let mut orders = Vec::new();
    (inbox.recv_many(&mut orders, usize::MAX).await > 0).then_some(orders)
}

impl Actor {
    async fn run(mut self) {
        loop {
            self.draft.take_in(std::iter::from_fn(|| self.inbox.try_recv().ok()), self.unsaved.is_some());
            if self.draft.is_idle() {
                self.news.announce();
                let Some(orders) = receive(&mut self.inbox).await else { return };
                self.draft.take_in(orders, self.unsaved.is_some());
            }
            let Waiting { commits, replies, requests } = std::mem::take(&mut self.draft.waiting);
            if !commits.is_empty() {
                let stored = self.commit(commits).await;
                self.news.answers.extend(replies.into_iter().map(|reply| (reply, stored)));
            }
            for request in requests {
                self.news.announce();
                match request {
                    Request::Snapshot(reply) => drop(reply.send(self.draft.state.snapshot.clone())),
                    Request::Outputs(reply) => drop(reply.send(self.draft.state.snapshot.outputs.clone())),
                    Request::Close(reply) => {
                        self.close().await;
                        reply.send(()).ok();
                        return;
                    }
                }
            }
        }
    }

    /// Stores the draft, which has these `commits` in it.
    async fn commit(&mut self, mut commits: Vec<Commit>) -> Result<(), NotStored> {
        if self.unsaved.is_none() {
            let Draft { state, is_notable, .. } = &mut self.draft;
            let steps: Vec<StepRow> = commits.iter_mut().flat_map(|commit| commit.history.drain(..)).collect();
            if steps.is_empty() && !state.has_changes() {
                return Ok(());
            }
            if let Some(Destination { run, .. }) = self.destination.as_ref().filter(|_| *is_notable) {
                if !std::mem::replace(&mut self.is_recorded, true) {
                    state.record(run.row());
                }
                if !steps.is_empty() {
                    state.record(run.steps_row(state.sequence(), &steps));
                }
            }
            match self.store().await {
                Ok(()) => return Ok(()),
                Err(error) => self.give_up(error),
            }
        }
        // Earlier transactions are durable, and their workers need not wait for the recovery file.
        self.news.announce();
        self.set_aside(commits).await;
        Err(NotStored)
    }

    async fn store(&mut self) -> Result<(), StoreError> {
        let (changed, batch) = self.draft.state.take_changes(self.destination.is_some());
        if let (Some(destination), Some(batch)) = (&mut self.destination, batch) {
            metrics::count_commit();
            let span = tracing::info_span!("commit", puts = batch.puts.len(), deletes = batch.deletes.len());
            let abandon = destination.abandon.clone();
            let storing = await_store(&abandon, destination.store(Arc::new(batch), &self.reporter));
            let mut storing = std::pin::pin!(storing.instrument(span));
            loop {
                tokio::select! {
                    biased;
                    stored = &mut storing => break stored?,
                    // Only now that the store has its next transaction, so that it need not wait for this.
                    () = std::future::ready(()), if !self.news.answers.is_empty() => self.news.announce(),
                    Some(orders) = receive(&mut self.inbox) => {
                        self.draft.take_in(orders, false);
                        self.draft.state.encode_ahead();
                    }
                }
            }
        }
        // A store that answers at once leaves no moment above in which to announce the transaction before.
        self.news.announce();
        self.news.changed.extend(changed);
        Ok(())
    }

    fn give_up(&mut self, error: StoreError) {
        self.unsaved = Some(Vec::new());
        self.halt.cancel();
        let error = Error::from(error);
        let message = format!("the state cannot be stored, so nothing new starts: {error}");
        self.reporter.say(Diagnostic::error(error.code(), message));
    }

    async fn set_aside(&mut self, commits: Vec<Commit>) {
        let (Some(unsaved), Some(destination)) = (&mut self.unsaved, &self.destination) else { return };
        let before = unsaved.len();
        unsaved.extend(commits.into_iter().filter_map(|commit| {
            let intent = commit.ends?;
            Some(Unsaved {
                urn: intent.urn.clone(),
                key: intent.key,
                attempt: intent.pending?.attempt,
                changes: commit.changes,
            })
        }));
        if unsaved.len() == before {
            return;
        }
        let message = match destination.recovery.save(destination.run.number, unsaved, &destination.cipher).await {
            Ok(path) => {
                format!("finished results are kept in {}; the next run on this machine takes them up", path.display())
            }
            Err(error) => {
                format!("finished results cannot be kept in a recovery file either ({error}); they stay pending")
            }
        };
        self.reporter.say(Diagnostic::warning(Code::Recovery, message));
    }

    async fn close(&mut self) {
        let is_recorded =
            |it: &&mut Destination| self.draft.is_notable || (it.makes_the_stack && !self.reporter.has_errors());
        if let Some(destination) = self.destination.as_mut().filter(|_| self.unsaved.is_none()).filter(is_recorded) {
            (destination.run.ended, destination.run.error) =
                (Some(Timestamp::now()), self.reporter.error().map(|error| error.to_string()));
            self.draft.state.record(destination.run.row());
            if let Err(error) = self.store().await {
                self.give_up(error);
            }
        }
        if let Some(destination) = self.destination.take()
            && let Err(error) = await_store(&destination.abandon, destination.lease.release()).await
            && self.unsaved.is_none()
        {
            let message = format!("the lock could not be given back, and will come free by itself: {error}");
            self.reporter.say(Diagnostic::warning(Code::Store, message));
        }
    }
}

impl Destination {
    async fn store(&mut self, batch: Arc<Batch>, reporter: &Reporter) -> Result<(), StoreError> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            match self.lease.commit(batch.clone()).await {
                Err(error) if error.kind() == StoreErrorKind::Unavailable && began.elapsed() < self.patience => {
                    let message = format!("the store is not taking writes, so they are being retried: {error}");
                    reporter.say(Diagnostic::warning(Code::Unavailable, message));
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_secs(2));
                }
                done => return done,
            }
        }
    }
}

/// A store that panics has failed. Once a run is abandoned, it gets a moment to answer, and no more.
async fn await_store(
    abandon: &CancellationToken,
    answer: impl Future<Output = Result<(), StoreError>>,
) -> Result<(), StoreError> {
    let overdue = async {
        abandon.cancelled().await;
        tokio::time::sleep(Duration::from_secs(5)).await;
    };
    let failed = |why| Err(StoreError::new(StoreErrorKind::Failed, why));
    tokio::select! {
        biased;
        answer = AssertUnwindSafe(answer).catch_unwind() => {
            answer.unwrap_or_else(|panic| failed(format!("the store panicked: {}", panic_message(&*panic))))
        }
        () = overdue => failed("the store did not answer, and the run was abandoned".into()),
    }
}
