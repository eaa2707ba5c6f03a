//! The scheduler: the one actor that owns a run's graph.
//!
//! It receives the program's declarations and the workers' outcomes. It starts a worker when a node
//! is ready and a slot is free, longest remaining path first; it answers a registration once its
//! worker has committed; and it alone adds deletes to the graph.

mod cascade;
mod declare;
mod deletes;
mod departures;
mod graph;
mod hazards;
mod priority;
mod riders;
mod running;
mod targets;
mod walk;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use stepwright_model::{Key, Urn, package_of};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::Instrument;

pub(crate) use running::Running;
pub(crate) use targets::needed_by;

use self::cascade::{Cascade, Probes};
use self::declare::Declared;
use self::deletes::Claim;
use self::graph::{Graph, Id, Need, Start};
use crate::program::{Answer, Completion};
use crate::run::Session;
use crate::slots::Slot;
use crate::wording::panic_message;
use crate::worker::{self, Outcome, Registration, Stage, Task};
use crate::{Diagnostic, ErrorKind, StepStatus, tasks};

pub(crate) struct Scheduler {
    session: Arc<Session>,
    graph: Graph<Job>,
    reports: (UnboundedSender<Finished>, UnboundedReceiver<Finished>),
    /// How many workers, and pauses before a retry, have yet to report.
    running: usize,
    declared: Declared,
    /// The entries that have been given a delete.
    deleting: HashMap<Key, Claim>,
    probes: Probes,
}

struct Job {
    urn: Urn,
    /// `None` for a node that only orders others.
    task: Option<Task>,
    completion: Option<Completion>,
    /// The deletes that it is working out, ahead of its replacement.
    cascade: Option<Box<Cascade>>,
    tries: u8,
    has_started: bool,
}

struct Finished {
    id: Id,
    /// `None` when a pause before a retry is over.
    outcome: Option<Outcome>,
    slot: Option<Slot>,
}

impl Job {
    fn new(urn: &Urn, task: Option<Task>) -> Job {
        Job { urn: urn.clone(), task, completion: None, cascade: None, tries: 0, has_started: false }
    }

    fn registration(&self) -> Option<&Registration> {
        match &self.task {
            Some(Task::Register(registration)) => Some(registration),
            _ => None,
        }
    }

    fn restage(&mut self, change: impl FnOnce(&mut Registration)) {
        if let Some(Task::Register(registration)) = &mut self.task {
            change(registration);
        }
    }
}

impl Scheduler {
    pub(crate) fn new(session: Arc<Session>) -> Scheduler {
        let graph = Graph::new(session.request.stack.engine().0.slots.claimant(), session.journal.clone());
        let (declared, deleting, probes) = Default::default();
        Scheduler { session, graph, reports: unbounded_channel(), running: 0, declared, deleting, probes }
    }

    /// Runs tasks that do not depend on one another.
    pub(crate) async fn run_all(&mut self, tasks: impl IntoIterator<Item = Task>) {
        for task in tasks {
            let id = self.add(task, 1);
            self.graph.release(id);
        }
        self.drive(None).await;
    }

    fn add(&mut self, task: Task, weight: u64) -> Id {
        let urn = task.urn().clone();
        let package = task.needs_slot().then(|| package_of(urn.type_name()));
        self.graph.add(Job::new(&urn, Some(task)), package, weight)
    }

    /// Makes room for this many more nodes and steps at once, since growing leaves each old copy behind.
    fn reserve(&mut self, count: usize) {
        self.graph.reserve(count);
        self.session.journal.edit(|report| report.steps.reserve(count));
    }

    fn add_gate(&mut self, urn: &Urn) -> Id {
        self.graph.add(Job::new(urn, None), None, 0)
    }

    /// Works until the graph is finished and the program, if there is one, has ended.
    async fn drive(&mut self, mut program: Option<&mut Running>) {
        let signals = self.session.signals.clone();
        self.graph.begin_phase();
        loop {
            self.dispatch();
            let listens = program.as_ref().is_some_and(|it| it.outcome().is_none()) && !signals.cancel.is_cancelled();
            let has_ready = self.graph.has_ready();
            if self.running == 0 && !has_ready {
                if self.graph.has_unfinished() {
                    self.break_stall();
                    continue;
                }
                if !listens {
                    return;
                }
            }
            let next_batch = async { Some(program.as_mut()?.next_batch().await) };
            tokio::select! {
                biased;
                Some(batch) = next_batch, if listens => self.admit(batch, program.as_deref().expect("it gave the batch")),
                Some(finished) = self.reports.1.recv() => self.receive(finished),
                () = self.graph.slot_freed(), if has_ready => {}
                () = signals.halt.cancelled(), if has_ready => {}
                () = signals.cancel.cancelled(), if listens => {}
            }
            while let Ok(finished) = self.reports.1.try_recv() {
                self.receive(finished);
            }
        }
    }

    fn dispatch(&mut self) {
        while let Some((id, start)) = self.graph.next(self.session.is_halted()) {
            match start {
                Start::Skip => self.skip(id),
                Start::Go(slot) => self.start(id, slot),
            }
        }
    }

    fn start(&mut self, id: Id, slot: Option<Slot>) {
        if let Some(cascade) = self.graph[id].cascade.take() {
            return self.advance(id, cascade);
        }
        let claim = self.graph[id].registration().and_then(|it| self.deleting.get(&it.old?));
        if let Some(gone) = claim.map(|claim| claim.gone).filter(|gone| self.graph.succeeded(*gone) != Some(true)) {
            return self.graph.resume_after(id, true, [(gone, Need::Success)]);
        }
        let job = &mut self.graph[id];
        job.has_started = true;
        let (Some(task), tries) = (job.task.clone(), job.tries) else { return self.graph.finish(id, true) };
        let session = self.session.clone();
        let span = tracing::info_span!("step", name = task.urn().name(), r#type = task.urn().type_name());
        let work = async move {
            let outcome = AssertUnwindSafe(worker::run(&session, &task, tries)).catch_unwind().await;
            Some(outcome.unwrap_or_else(|panic| {
                let message = session.journal.redact(panic_message(&*panic), &[]);
                session.fail(
                    ErrorKind::Failed,
                    Diagnostic::error(Some(task.urn()), format_args!("working it out panicked: {message}")),
                );
                task.presumed_steps(&session)
                    .into_iter()
                    .for_each(|step| session.journal.step(step.ended(StepStatus::Failed)));
                Outcome::Failed
            }))
        };
        self.spawn(id, slot, work.instrument(span));
    }

    fn spawn(&mut self, id: Id, slot: Option<Slot>, work: impl Future<Output = Option<Outcome>> + Send + 'static) {
        self.running += 1;
        let (reports, work) = (self.reports.0.clone(), work.boxed());
        tasks::spawn(&self.session.request.stack.engine().0.tasks, self.graph[id].urn.name(), async move {
            reports.send(Finished { id, outcome: work.await, slot }).ok();
        });
    }

    fn receive(&mut self, Finished { id, outcome, mut slot }: Finished) {
        self.running -= 1;
        let Some(outcome) = outcome else { return self.graph.resume_after(id, true, []) };
        match outcome {
            Outcome::Registered(registered) => self.conclude(id, Answer::Done(registered)),
            Outcome::Done => self.conclude(id, Answer::Done(crate::Registered::unknown())),
            Outcome::Failed => self.conclude(id, Answer::Failed),
            Outcome::Skipped => self.conclude(id, Answer::Skipped),
            Outcome::Retry { throttled } => {
                slot.iter_mut().filter(|_| throttled).for_each(Slot::mark_throttled);
                self.retry_later(id);
            }
            Outcome::FoundOwned(key) => self.take_over(id, key),
            Outcome::Imported(key, op) => {
                self.graph[id].restage(|it| (it.old, it.stage) = (Some(key), Stage::Imported(op)));
                self.graph.resume_after(id, true, []);
            }
            Outcome::DeleteFirst(planned, cause) => self.begin_cascade(id, planned, cause),
            Outcome::WouldBeReplaced(planned) => {
                self.probes.found_replaced(id, planned);
                self.graph.finish(id, true);
            }
        }
        // Only now, with its dependents ready, or a chain would lose its slot at every link.
        drop(slot);
    }

    /// Ends a node. This is the completion callback: the worker has committed, so the program may hear.
    fn conclude(&mut self, id: Id, answer: Answer) {
        let succeeded = matches!(answer, Answer::Done(_));
        if let Some(completion) = self.graph[id].completion.take() {
            completion.complete(answer);
        }
        self.graph[id].restage(|it| it.declaration = Arc::new(it.declaration.answered()));
        self.graph.finish(id, succeeded);
    }

    fn skip(&mut self, id: Id) {
        self.give_up(id, StepStatus::Skipped);
    }

    /// Ends a node that no worker has reported on.
    fn give_up(&mut self, id: Id, status: StepStatus) {
        let steps = self.graph[id].task.iter().flat_map(|task| task.presumed_steps(&self.session));
        steps.for_each(|step| self.session.journal.step(step.ended(status)));
        self.conclude(id, if status == StepStatus::Failed { Answer::Failed } else { Answer::Skipped });
    }

    fn retry_later(&mut self, id: Id) {
        let job = &mut self.graph[id];
        job.tries += 1;
        // Jitter by hashing spreads resources out as chance would, and a run still replays exactly.
        let mut hasher = DefaultHasher::new();
        (&job.urn, job.tries).hash(&mut hasher);
        let longest = (100_u64 << job.tries).min(30_000);
        let pause = Duration::from_millis(longest / 2 + hasher.finish() % (longest / 2));
        let halt = self.session.signals.halt.clone();
        self.spawn(id, None, async move {
            halt.run_until_cancelled(tokio::time::sleep(pause)).await;
            None
        });
    }

    /// Nothing runs and nothing is ready, yet nodes are waiting.
    fn break_stall(&mut self) {
        if self.graph.drop_a_preference() {
            return;
        }
        let waits = self.graph.waits();
        let names = waits
            .iter()
            .take(10)
            .map(|(id, other)| format!("{} waits for {}", self.graph[*id].urn.name(), self.graph[*other].urn.name()));
        let message =
            format!("the run has stalled, which is a fault in Stepwright: {}", names.collect::<Vec<_>>().join(", "));
        self.session.refuse(ErrorKind::Failed, Diagnostic::error(None, message));
        self.graph.spoil_all();
    }

    /// Says where the time went.
    pub(crate) fn account(&self) {
        let critical_path =
            self.graph.critical_path().into_iter().map(|(id, took)| (self.graph[id].urn.clone(), took)).collect();
        self.session.journal.edit(|report| {
            (report.timing.critical_path, report.timing.short_of_slots) = (critical_path, self.graph.short_of_slots())
        });
    }
}

impl graph::Named for Job {
    fn urn(&self) -> &Urn {
        &self.urn
    }
}
