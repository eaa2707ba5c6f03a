//! The scheduler: a graph of jobs, the slots to run them in, and the loop between the two.
//!
//! It knows nothing of what a job is for. Its owner adds jobs and their waits, and calls
//! [`Scheduler::next`] to learn which is to start, longest remaining path first, and which has ended.

mod cycles;
mod graph;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::task::TaskTracker;

pub(crate) use graph::{Graph, Id, Need};

use self::graph::Start;
use crate::reporter::Reporter;
use crate::signals::Signals;
use crate::slots::{Claimant, Slot};
use crate::tasks;
use crate::wording::panic_message;

/// Runs jobs of type `J`, whose work gives an `R`.
pub(crate) struct Scheduler<J, R> {
    pub graph: Graph<J>,
    signals: Signals,
    tasks: TaskTracker,
    sender: UnboundedSender<Notice<R>>,
    notices: UnboundedReceiver<Notice<R>>,
    /// How many spawned tasks have yet to send their notice.
    running: usize,
    /// All that has ended is heard before anything starts, so that a free slot goes to the best job.
    is_collecting: bool,
    is_paused: bool,
}

enum Notice<R> {
    Ended(Id, Result<R, String>, Option<Slot>),
    RetryIsDue(Id),
}

/// What the owner is to do next.
pub(crate) enum Turn<R, T> {
    /// [Spawn](Scheduler::spawn) the job's work, finish it, or have it wait again.
    Start(Id, Option<Slot>),
    /// Finish the job without doing it: something that it needs has failed, or the run has halted.
    Skip(Id),
    /// Its work gave this, or panicked with this message. Hold the slot until the job is finished, and so
    /// its dependents are ready, or a chain would lose its slot at every link.
    Ended(Id, Result<R, String>, Option<Slot>),
    /// What the owner was also waiting for.
    Heard(T),
    /// Jobs wait for one another, as this says. Each will now be skipped.
    Stalled(String),
    /// Nothing runs, and nothing more will unless the owner acts.
    Idle,
}

impl<J, R: Send + 'static> Scheduler<J, R> {
    pub(crate) fn new(slots: Claimant, tasks: TaskTracker, signals: Signals, reporter: Arc<Reporter>) -> Self {
        let (graph, (sender, notices)) = (Graph::new(slots, reporter), unbounded_channel());
        Scheduler { graph, signals, tasks, sender, notices, running: 0, is_collecting: false, is_paused: false }
    }

    /// Waits for the next turn, and meanwhile for `also`.
    pub(crate) async fn next<T>(&mut self, also: Option<impl Future<Output = T>>) -> Turn<R, T> {
        let has_also = also.is_some();
        let mut also = std::pin::pin!(OptionFuture::from(also));
        loop {
            if let Some(turn) = self.collect().or_else(|| self.dispatch()) {
                return turn;
            }
            let listens = has_also && !self.is_paused && !self.signals.cancel.is_cancelled();
            let wants_slot = !self.is_paused && self.graph.has_ready();
            if self.running == 0 && !wants_slot {
                if !self.is_paused && self.graph.has_unfinished() {
                    if self.graph.open_cycles() {
                        continue;
                    }
                    return self.stall();
                }
                if !listens {
                    return Turn::Idle;
                }
            }
            self.is_collecting = true;
            let notice = tokio::select! {
                biased;
                Some(heard) = &mut also, if listens => return Turn::Heard(heard),
                Some(notice) = self.notices.recv() => notice,
                () = self.graph.slot_freed(), if wants_slot => continue,
                () = self.signals.halt.cancelled(), if wants_slot => continue,
                () = self.signals.cancel.cancelled(), if listens => continue,
            };
            if let Some(turn) = self.receive(notice) {
                return turn;
            }
        }
    }

    fn collect<T>(&mut self) -> Option<Turn<R, T>> {
        while self.is_collecting
            && let Ok(notice) = self.notices.try_recv()
        {
            if let Some(turn) = self.receive(notice) {
                return Some(turn);
            }
        }
        self.is_collecting = false;
        None
    }

    fn receive<T>(&mut self, notice: Notice<R>) -> Option<Turn<R, T>> {
        self.running -= 1;
        match notice {
            Notice::Ended(id, result, slot) => Some(Turn::Ended(id, result, slot)),
            Notice::RetryIsDue(id) => {
                self.graph.resume_after(id, []);
                None
            }
        }
    }

    fn dispatch<T>(&mut self) -> Option<Turn<R, T>> {
        if self.is_paused {
            return None;
        }
        Some(match self.graph.next(self.signals.halt.is_cancelled())? {
            (id, Start::Go(slot)) => Turn::Start(id, slot),
            (id, Start::Skip) => Turn::Skip(id),
        })
    }

    fn stall<T>(&mut self) -> Turn<R, T> {
        let name = |id| self.graph.urn(id).name();
        let waits = self
            .graph
            .waits()
            .into_iter()
            .take(10)
            .map(|(id, other)| format!("{} waits for {}", name(id), name(other)));
        let description = waits.collect::<Vec<_>>().join(", ");
        self.graph.skip_all();
        Turn::Stalled(description)
    }

    /// Runs a job's work as a task of its own, which keeps the slot until it ends.
    pub(crate) fn spawn(&mut self, id: Id, slot: Option<Slot>, work: impl Future<Output = R> + Send + 'static) {
        let work = AssertUnwindSafe(work.boxed()).catch_unwind();
        self.spawn_for(id, async move {
            Notice::Ended(id, work.await.map_err(|panic| panic_message(&*panic).to_owned()), slot)
        });
    }

    /// Starts the job again after a pause that doubles with each try, and holds no slot.
    pub(crate) fn retry_later(&mut self, id: Id) {
        self.graph.count_try(id);
        let tries = self.graph.tries(id);
        // Jitter by hashing spreads resources out as chance would, and a run still replays exactly.
        let mut hasher = DefaultHasher::new();
        (self.graph.urn(id), tries).hash(&mut hasher);
        let longest = (100_u64 << tries).min(30_000);
        let pause = Duration::from_millis(longest / 2 + hasher.finish() % (longest / 2));
        let halt = self.signals.halt.clone();
        self.spawn_for(id, async move {
            halt.run_until_cancelled(tokio::time::sleep(pause)).await;
            Notice::RetryIsDue(id)
        });
    }

    fn spawn_for(&mut self, id: Id, notice: impl Future<Output = Notice<R>> + Send + 'static) {
        self.running += 1;
        let sender = self.sender.clone();
        tasks::spawn(&self.tasks, self.graph.urn(id).name(), async move {
            sender.send(notice.await).ok();
        });
    }

    /// Starts nothing until [`resume`](Self::resume). It is idle once what runs has ended.
    pub(crate) fn pause(&mut self) {
        self.is_paused = true;
        self.graph.stop_asking_for_slots();
    }

    pub(crate) fn resume(&mut self) {
        self.is_paused = false;
    }
}
