//! The snapshot writer: the one actor that changes a run's state.
//!
//! It owns the snapshot and the lease. It takes whatever commits are waiting, stores them as one
//! transaction, publishes the entries that changed, and only then answers. In a preview it has no
//! lease, and does the same in memory.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use stepwright_model::{Entry, Key, Map, Snapshot};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::cipher::Cipher;
use crate::format::{RunRow, StepRow};
use crate::journal::Journal;
use crate::state::{Change, Recovery, State, Unsaved};
use crate::store::{Batch, Lease, StoreError, StoreErrorKind};
use crate::wording::panic_message;
use crate::{Diagnostic, Error, ErrorKind, tasks};

/// Changes that are stored together or not at all.
#[derive(Default)]
pub(crate) struct Commit {
    pub changes: Vec<Change>,
    pub history: Vec<StepRow>,
    /// The intent that this is the result of, if it is one. Such a commit must not be lost.
    pub settles: Option<Arc<Entry>>,
}

/// The store has failed, and the writer has said why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NotStored;

enum Order {
    Commit(Commit, oneshot::Sender<Result<(), NotStored>>),
    Snapshot(oneshot::Sender<Snapshot>),
    Outputs(oneshot::Sender<Map>),
    Close(oneshot::Sender<()>),
}

type States = DashMap<Key, Mutex<Arc<Entry>>>;

/// The way to the writer, and to read what it has made durable.
pub(crate) struct Ledger {
    states: Arc<States>,
    orders: mpsc::UnboundedSender<Order>,
    journal: Arc<Journal>,
}

/// What a run that writes needs.
pub(crate) struct Desk {
    pub lease: Box<dyn Lease>,
    pub run: RunRow,
    pub recovery: Recovery,
    pub cipher: Cipher,
    pub patience: Duration,
    pub abandon: CancellationToken,
}

impl Ledger {
    /// Starts a writer. If the store fails, it cancels `halt`.
    pub(crate) fn open(
        mut state: State,
        desk: Option<Desk>,
        journal: Arc<Journal>,
        halt: CancellationToken,
        tasks: &TaskTracker,
    ) -> Ledger {
        let states: Arc<States> =
            Arc::new(state.snapshot.entries().map(|entry| (entry.key, Mutex::new(entry.clone()))).collect());
        if let Some(desk) = &desk {
            state.record(desk.run.row());
        }
        let (orders, inbox) = mpsc::unbounded_channel();
        let writer = Writer { state, desk, states: states.clone(), journal: journal.clone(), halt, unsaved: None };
        tasks::spawn(tasks, "snapshot-writer", writer.run(inbox).in_current_span());
        Ledger { states, orders, journal }
    }

    pub(crate) fn get(&self, key: Key) -> Option<Arc<Entry>> {
        self.states.get(&key).map(|state| state.lock().clone())
    }

    /// Returns once the changes are durable.
    pub(crate) async fn commit(&self, commit: Commit) -> Result<(), NotStored> {
        self.ask(|reply| Order::Commit(commit, reply)).await.unwrap_or(Err(NotStored))
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot, NotStored> {
        self.ask(Order::Snapshot).await.ok_or(NotStored)
    }

    pub(crate) async fn outputs(&self) -> Map {
        self.ask(Order::Outputs).await.unwrap_or_default()
    }

    /// Records how the run ended, and frees the lock.
    pub(crate) async fn close(&self) {
        self.ask(Order::Close).await;
    }

    async fn ask<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.orders.send(order(reply)).ok();
        let died = || Diagnostic::error(None, "the snapshot writer has stopped, so nothing more is stored");
        answer.await.inspect_err(|_| self.journal.fail(ErrorKind::Store, died())).ok()
    }
}

struct Writer {
    state: State,
    desk: Option<Desk>,
    states: Arc<States>,
    journal: Arc<Journal>,
    halt: CancellationToken,
    /// Once the store has failed: every result that it did not take.
    unsaved: Option<Vec<Unsaved>>,
}

impl Writer {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Order>) {
        let mut orders = Vec::new();
        while inbox.recv_many(&mut orders, usize::MAX).await > 0 {
            let (mut commits, mut replies) = (Vec::new(), Vec::new());
            for order in orders.drain(..) {
                match order {
                    Order::Commit(commit, reply) => {
                        commits.push(commit);
                        replies.push(reply);
                    }
                    // The scheduler asks for these only when nothing else is under way.
                    Order::Snapshot(reply) => drop(reply.send(self.state.snapshot.clone())),
                    Order::Outputs(reply) => drop(reply.send(self.state.snapshot.outputs.clone())),
                    Order::Close(reply) => {
                        self.close().await;
                        reply.send(()).ok();
                        return;
                    }
                }
            }
            if !commits.is_empty() {
                let stored = self.commit(commits).await;
                for reply in replies {
                    reply.send(stored).ok();
                }
            }
        }
    }

    async fn commit(&mut self, mut commits: Vec<Commit>) -> Result<(), NotStored> {
        if self.unsaved.is_none() {
            commits.iter().for_each(|commit| self.state.apply(&commit.changes));
            let steps: Vec<StepRow> = commits.iter_mut().flat_map(|commit| commit.history.drain(..)).collect();
            if let Some(desk) = self.desk.as_ref().filter(|_| !steps.is_empty()) {
                self.state.record(desk.run.steps_row(self.state.sequence(), &steps));
            }
            match self.store().await {
                Ok(()) => return Ok(()),
                Err(error) => self.give_up(error),
            }
        }
        self.set_aside(commits).await;
        Err(NotStored)
    }

    async fn store(&mut self) -> Result<(), StoreError> {
        let (changed, batch) = self.state.take_changes(self.desk.is_some());
        if let (Some(desk), Some(batch)) = (&mut self.desk, batch) {
            let span = tracing::info_span!("commit", puts = batch.puts.len(), deletes = batch.deletes.len());
            await_store(&desk.abandon.clone(), desk.store(Arc::new(batch), &self.journal)).instrument(span).await?;
        }
        for key in changed {
            match (self.state.snapshot.get(key), self.states.entry(key)) {
                (Some(entry), dashmap::Entry::Occupied(state)) => *state.get().lock() = entry.clone(),
                (Some(entry), dashmap::Entry::Vacant(place)) => drop(place.insert(Mutex::new(entry.clone()))),
                (None, dashmap::Entry::Occupied(state)) => drop(state.remove()),
                (None, dashmap::Entry::Vacant(_)) => {}
            }
        }
        Ok(())
    }

    fn give_up(&mut self, error: StoreError) {
        self.unsaved = Some(Vec::new());
        self.halt.cancel();
        let error = Error::from(error);
        self.journal.fail(
            error.kind(),
            Diagnostic::error(None, format_args!("the state cannot be stored, so nothing new starts: {error}")),
        );
    }

    async fn set_aside(&mut self, commits: Vec<Commit>) {
        let (Some(unsaved), Some(desk)) = (&mut self.unsaved, &self.desk) else { return };
        let before = unsaved.len();
        unsaved.extend(commits.into_iter().filter_map(|commit| {
            let intent = commit.settles?;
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
        match desk.recovery.save(desk.run.number, unsaved, &desk.cipher).await {
            Ok(path) => self.journal.warn(
                None,
                format_args!(
                    "finished results are kept in {}; the next run on this machine takes them up",
                    path.display()
                ),
            ),
            Err(error) => self.journal.warn(
                None,
                format_args!("finished results cannot be kept in a recovery file either ({error}); they stay pending"),
            ),
        }
    }

    async fn close(mut self) {
        if let Some(desk) = self.desk.as_mut().filter(|_| self.unsaved.is_none()) {
            (desk.run.ended, desk.run.error) =
                (Some(Timestamp::now()), self.journal.failure().map(|error| error.to_string()));
            self.state.record(desk.run.row());
            if let Err(error) = self.store().await {
                self.give_up(error);
            }
        }
        if let Some(desk) = self.desk
            && let Err(error) = await_store(&desk.abandon, desk.lease.release()).await
            && self.unsaved.is_none()
        {
            self.journal
                .warn(None, format_args!("the lock could not be given back, and will come free by itself: {error}"));
        }
    }
}

impl Desk {
    async fn store(&mut self, batch: Arc<Batch>, journal: &Journal) -> Result<(), StoreError> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            match self.lease.commit(batch.clone()).await {
                Err(error) if error.kind() == StoreErrorKind::Unavailable && began.elapsed() < self.patience => {
                    journal
                        .warn(None, format_args!("the store is not taking writes, so they are being retried: {error}"));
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
