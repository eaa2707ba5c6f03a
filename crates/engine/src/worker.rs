//! The resource worker: one actor for each resource, alive only while it has work.
//!
//! A worker is given a [`Task`] and a slot. It plans, decides, records its intent, calls the provider
//! and commits the result, then reports its steps and returns an [`Outcome`]. It never waits for
//! another resource: where it would have to, it ends, and the scheduler starts it again later.

mod apply;
mod caller;
mod decide;
mod delete;
mod external;
mod goal;
mod import;
mod local;
mod managed;
mod owners;
mod probe;
mod read;
mod recover;
mod secrecy;

use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Op, Path, Status, Urn, Value};
use tokio::time::Instant;

pub(crate) use decide::{Cause, is_tied};
pub(crate) use delete::Deletion;
pub(crate) use external::call_function;
pub(crate) use goal::{Goal, is_too_deep};
pub(crate) use owners::{Owners, identity};
pub(crate) use probe::Probe;
pub(crate) use read::Purpose;

use crate::format::StepRow;
use crate::plan::Expected;
use crate::program::{Declaration, Registered, Role};
use crate::provider::{ProviderError, ProviderErrorKind};
use crate::run::Session;
use crate::state::Change;
use crate::writer::Commit;
use crate::{Activity, Diagnostic, ErrorKind, Step, StepStatus};

const TRIES: u8 = 8;
const TRIES_WHEN_THROTTLED: u8 = 12;

#[derive(Clone)]
pub(crate) enum Task {
    Register(Registration),
    Probe(Arc<Probe>),
    Delete(Deletion),
    Read(Arc<Entry>, Purpose),
    /// Finish a create that was cut off, and retire the entry that it was to replace.
    Resume(Arc<Entry>, Option<Arc<Entry>>),
    /// Settle such a create by a person's word: the id of its object, or that there is none.
    Resolve(Arc<Entry>, Option<Arc<Entry>>, Option<Value>),
}

#[derive(Clone)]
pub(crate) struct Registration {
    pub declaration: Arc<Declaration>,
    /// The entry that it names.
    pub old: Option<Key>,
    /// The run may change it.
    pub selected: bool,
    /// A dependent must be replaced create-first, so this must be too unless it says otherwise.
    pub create_first: bool,
    pub stage: Stage,
}

/// What earlier workers of a registration have found or done.
#[derive(Clone)]
pub(crate) enum Stage {
    Fresh,
    /// The `import` operation names it; it goes under this parent.
    Adopting(Option<Key>),
    /// Its import reads the object of this entry, which the scheduler has let it take over.
    TakingOver(Key),
    Imported(Op),
    /// Its old object has been deleted, for this reason.
    Cleared(Arc<Cause>),
}

pub(crate) enum Outcome {
    Registered(Registered),
    Done,
    Failed,
    Skipped,
    Retry {
        throttled: bool,
    },
    /// Its import reads the object of this entry.
    FoundOwned(Key),
    /// It is imported as this entry, and must now be compared with the program.
    Imported(Key, Op),
    /// Its old object must go first. It will then be as planned here.
    DeleteFirst(Registered, Arc<Cause>),
    /// A probe found that it would be replaced, and then be so.
    WouldBeReplaced(Registered),
}

/// Why a worker stopped short.
pub(crate) enum Fault {
    Provider(ProviderError),
    Refused(ErrorKind, Option<Path>, String),
    /// It must wait for a person to settle a pending create.
    Blocked(String),
    /// It failed, and the journal already says why.
    Reported,
    /// The run is stopping.
    Halted,
}

impl Fault {
    pub(crate) fn invalid(message: impl Into<String>) -> Fault {
        Fault::Refused(ErrorKind::Invalid, None, message.into())
    }

    fn beyond_plan(why: impl std::fmt::Display) -> Fault {
        Fault::Refused(ErrorKind::StalePlan, None, format!("refused, because {why}; preview again"))
    }
}

impl From<ProviderError> for Fault {
    fn from(error: ProviderError) -> Fault {
        Fault::Provider(error)
    }
}

impl Task {
    pub(crate) fn urn(&self) -> &Urn {
        match self {
            Task::Register(registration) => registration.declaration.urn(),
            Task::Probe(probe) => &probe.entry.urn,
            Task::Delete(Deletion { entry, .. })
            | Task::Read(entry, _)
            | Task::Resume(entry, _)
            | Task::Resolve(entry, ..) => &entry.urn,
        }
    }

    /// Whether it may call a resource's provider.
    pub(crate) fn needs_slot(&self) -> bool {
        match self {
            Task::Register(registration) => registration.selected && registration.declaration.role.needs_provider(),
            Task::Delete(deletion) => deletion.entry.kind == Kind::Managed,
            _ => true,
        }
    }

    /// The steps to report if it ends before it has decided on any.
    pub(crate) fn presumed_steps(&self, session: &Session) -> Vec<Step> {
        let op = match self {
            Task::Register(Registration { declaration, old, stage, selected, .. })
                if declaration.role.kind().is_some() =>
            {
                let planned = session.plan().and_then(|plan| plan.promises().resources.get(declaration.urn()));
                match (old.and_then(|key| session.ledger.get(key)), planned) {
                    _ if !selected => Op::Same,
                    (_, Some(expected)) => expected.op,
                    _ if matches!(declaration.role, Role::External(_)) => Op::Read,
                    (Some(old), _) if old.status == Status::Hollow => Op::Replace,
                    (Some(old), _) if session.request.selection.replaces(&old.urn) => Op::Replace,
                    (Some(_), _) => Op::Same,
                    _ if matches!(stage, Stage::Adopting(_)) || !declaration.options.import_id.is_null() => Op::Import,
                    _ => Op::Create,
                }
            }
            Task::Delete(deletion) => return deletion.steps(),
            Task::Read(_, Purpose::Refresh) => Op::Refresh,
            _ => return Vec::new(),
        };
        vec![Step::new(op, self.urn())]
    }
}

struct Worker<'a> {
    session: &'a Session,
    urn: &'a Urn,
    /// The steps that it has decided on. They are reported when it ends, and share its fate.
    steps: Vec<Step>,
}

/// Does a task, which has been tried `tries` times before.
pub(crate) async fn run(session: &Session, task: &Task, tries: u8) -> Outcome {
    let mut worker = Worker { session, urn: task.urn(), steps: Vec::new() };
    let result = match task {
        Task::Register(registration) => worker.register(registration).await,
        Task::Probe(probe) => Box::pin(worker.probe(probe)).await,
        Task::Delete(deletion) => Box::pin(worker.delete(deletion)).await,
        Task::Read(entry, purpose) => Box::pin(worker.read(entry, *purpose)).await,
        Task::Resume(entry, old) => Box::pin(worker.resume(entry, old.as_ref())).await,
        Task::Resolve(entry, old, id) => Box::pin(worker.resolve(entry, old.as_ref(), id.as_ref())).await,
    };
    let (outcome, status) = match result {
        Ok(outcome) => (outcome, StepStatus::Ok),
        Err(fault) => match worker.report(task, fault, tries) {
            retry @ Outcome::Retry { .. } => return retry,
            Outcome::Skipped => (Outcome::Skipped, StepStatus::Skipped),
            failed => (failed, StepStatus::Failed),
        },
    };
    let steps =
        if worker.steps.is_empty() && status != StepStatus::Ok { task.presumed_steps(session) } else { worker.steps };
    steps.into_iter().for_each(|step| session.journal.step(step.ended(status)));
    outcome
}

impl Worker<'_> {
    fn report(&self, task: &Task, fault: Fault, tries: u8) -> Outcome {
        let (session, urn) = (self.session, Some(self.urn));
        let error = match fault {
            Fault::Provider(error) => error,
            Fault::Refused(kind, property, message) => {
                session.fail(kind, Diagnostic { property, ..Diagnostic::error(urn, message) });
                return Outcome::Failed;
            }
            Fault::Blocked(message) => {
                session.block(self.urn, message);
                return Outcome::Skipped;
            }
            Fault::Reported => return Outcome::Failed,
            Fault::Halted => return Outcome::Skipped,
        };
        match error.kind() {
            _ if session.is_halted() => {}
            ProviderErrorKind::Retryable if tries + 1 < TRIES => return Outcome::Retry { throttled: false },
            ProviderErrorKind::Throttled if tries + 1 < TRIES_WHEN_THROTTLED => {
                return Outcome::Retry { throttled: true };
            }
            _ => {}
        }
        // What was pending stays so, which holds up only what builds on it.
        if let Task::Resume(..) | Task::Read(_, Purpose::Settle { .. }) = task {
            session.block(self.urn, format_args!("what an earlier run left pending could not be settled: {error}"));
            return if session.is_preview() { Outcome::Skipped } else { Outcome::Failed };
        }
        for (property, message) in error.problems() {
            let diagnostic = Diagnostic { property: property.cloned(), ..Diagnostic::error(urn, message) };
            match task {
                // One read that fails does not stop the others.
                Task::Read(..) => session.journal.fail(ErrorKind::Failed, diagnostic),
                // Before it has decided on a step, a provider that names an input is refusing the program.
                _ if property.is_some() && self.steps.is_empty() => session.fail(ErrorKind::Invalid, diagnostic),
                _ => session.fail(ErrorKind::Failed, diagnostic),
            }
        }
        Outcome::Failed
    }

    async fn register(&mut self, task: &Registration) -> Result<Outcome, Fault> {
        let old = task.old.and_then(|key| self.session.ledger.get(key));
        if !task.selected {
            return Box::pin(self.leave(task, old)).await;
        }
        let goal = Goal::of(&task.declaration)?;
        if !self.session.is_preview() && goal.inputs.has_unknown() && task.declaration.role.kind().is_some() {
            return Err(Fault::invalid("an input is still unknown, which only a preview allows"));
        }
        match &task.declaration.role {
            Role::Managed => self.managed(task, &goal, old).await,
            Role::External(id) => Box::pin(self.external(task, &goal, old, id)).await,
            Role::Function => Box::pin(self.function(task, &goal)).await,
            Role::Component => Box::pin(self.component(task, goal, old)).await,
            Role::Outputs => Box::pin(self.component_outputs(task, goal)).await,
            Role::Provider { implied_by } => Box::pin(self.provider(task, goal, old, implied_by.as_ref())).await,
        }
    }

    /// Holds a decision to the plan, if there is one, and in a preview makes it part of the next.
    fn promise(&self, expected: Expected) -> Result<(), Fault> {
        if let Some(plan) = self.session.plan() {
            if self.session.skipped_by_preview.contains(self.urn) {
                return Err(Fault::Blocked("the preview had to skip it, so it is left for a later run".into()));
            }
            plan.admit(self.urn, &expected).map_err(Fault::beyond_plan)?;
        }
        if self.session.is_preview() {
            self.session.promises.lock().resources.insert(self.urn.clone(), expected);
        }
        Ok(())
    }

    /// Stores changes that need no intent, with the worker's steps as their history.
    async fn store(&self, changes: Vec<Change>) -> Result<(), Fault> {
        self.commit(Commit { changes, history: self.history(), settles: None }).await
    }

    fn history(&self) -> Vec<StepRow> {
        let is_notable =
            |step: &&Step| !self.session.is_preview() && (step.effect != Op::Same || step.previous_urn().is_some());
        self.steps.iter().filter(is_notable).map(StepRow::of).collect()
    }

    async fn commit(&self, commit: Commit) -> Result<(), Fault> {
        let began = Instant::now();
        let stored = self.session.ledger.commit(commit).await;
        self.session.journal.spent(self.urn, Activity::Commit, began);
        stored.map_err(|_| Fault::Reported)
    }
}
