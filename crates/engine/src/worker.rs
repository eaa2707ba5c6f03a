//! The resource worker: one actor for each resource, alive only while it has work.
//!
//! A worker is given a [`Task`] and a slot. It asks the provider for facts, has the planner decide, and
//! carries the decision out: it commits its intent, calls the provider and commits the result. In a
//! preview it commits what it imagines instead. It never waits for another resource: where it would have
//! to, it ends and says what for, and is started again later.

mod apply;
mod caller;
mod cut_off_update;
mod delete;
mod doubts;
mod evaluate;
mod function;
mod hooks;
mod ids;
mod import;
mod managed;
mod policies;
mod probe;
mod provider_change;
mod read;
mod recover;
mod register;
mod retry;
mod search;
mod unmanaged;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stepwright_model::{Entry, Key, Map, Op, Path, Snapshot, Urn, Value};
use tokio::time::Instant;

pub(crate) use self::search::Searched;
pub(crate) use doubts::wanted_values;
pub(crate) use evaluate::goal_of;
pub(crate) use function::call_function;
pub(crate) use ids::Ids;
pub(crate) use register::{Adoption, NameWait, Register, Stage};
pub(crate) use unmanaged::check_provider;

use crate::calls::Calls;
use crate::connections::Connections;
use crate::format::StepRow;
use crate::hook::Hooks;
use crate::planner::{Cause, Deletion, Expected, Prerequisite, Promises, Purpose, Question, Refusal};
use crate::policy::Policies;
use crate::provider::ProviderError;
use crate::reporter::Reporter;
use crate::slots::Slot;
use crate::state::Change;
use crate::writer::{Commit, NotStored, Writer};
use crate::{Activity, Diagnostic, Registered, Step};

/// What workers work with. It holds no facts about other resources: those come with each task.
pub(crate) struct Tools {
    pub calls: Calls,
    pub connections: Arc<Connections>,
    pub writer: Writer,
    pub ids: Arc<Ids>,
    /// The plan that the run is held to.
    pub held_to: Option<Arc<Promises>>,
    /// Those that see each step. A preview has none.
    pub policies: Policies,
    pub reuses_provider_plans: bool,
}

pub(crate) enum Task {
    Register(Box<Register>),
    /// With the hooks of the entry and of its contents, each with its place in [`Deletion::all`].
    Delete(Deletion, Box<[(usize, Hooks)]>),
    Read(Arc<Entry>, Purpose),
    Probe(Box<Question>),
    /// Finish a create that was cut off, and retire the entry that it was to replace.
    Resume {
        intent: Arc<Entry>,
        predecessor: Option<Arc<Entry>>,
    },
    /// Look for the object of a create that was cut off.
    Search(Arc<Entry>),
    Resolve(Box<Resolution>),
}

/// What has become of a create that was cut off.
#[derive(Clone)]
pub(crate) enum Verdict {
    Absent,
    /// It made the object that this id imports.
    Made(Value),
    /// It ran to its end, and there is no object to look up.
    Finished,
    /// A search has found its object.
    Found(Arc<Entry>),
}

pub(crate) struct Resolution {
    pub intent: Arc<Entry>,
    pub predecessor: Option<Arc<Entry>>,
    pub verdict: Verdict,
    pub snapshot: Snapshot,
}

/// How a worker ended.
pub(crate) struct Finished {
    /// The steps that it decided on, which share its fate.
    pub steps: Vec<Step>,
    /// In a preview: what it adds to the plan.
    pub promise: Option<Box<Promise>>,
    pub result: Result<Outcome, Fault>,
    /// The slot that it might have freed early, if it has not.
    pub slot: Option<Slot>,
}

pub(crate) enum Outcome {
    /// The resource's step is committed, so the program may hear this.
    Registered(Registered),
    Done,
    /// It has decided on a change, which must wait. With a replacement, the cause of that.
    Waits(Prerequisite, Option<Arc<Cause>>),
    /// It has looked up the object to import, by this id. Only the run knows whether another entry has it.
    LookedUp(Box<Entry>, Value),
    /// It is imported as this entry, and must now be compared with the program.
    Imported(Key, Op),
    /// The answer to a [`Question`].
    Forcing(Vec<Path>),
    /// A create that was cut off is finished.
    Resumed,
    Searched(Box<Searched>),
}

/// Why a worker stopped short.
pub(crate) enum Fault {
    Provider(ProviderError),
    Refused(Refusal),
    /// It must wait until a person has dealt with a pending change.
    HeldBack(Diagnostic),
    /// It failed, and the reporter has been told why.
    Reported,
    /// The run is stopping.
    Halted,
}

impl From<ProviderError> for Fault {
    fn from(error: ProviderError) -> Fault {
        Fault::Provider(error)
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Fault {
        Fault::Refused(diagnostic.into())
    }
}

pub(crate) enum Promise {
    Resource {
        expected: Expected,
        /// For a provider: the version of its plugin.
        version: Option<String>,
        /// No provider could look at it, so the preview is incomplete.
        is_blind: bool,
    },
    Call {
        /// The function's provider, name and arguments, and its result. `None` if the run is to call it.
        answer: Option<((Urn, String, Map), Map)>,
        /// What the call depends on, its provider too.
        sources: Box<[Urn]>,
    },
    ComponentOutputs(Urn, Map),
}

impl Promise {
    /// Adds what a preview's worker has promised for the resource `urn` to the plan.
    pub(crate) fn add_to(self, promises: &mut Promises, urn: &Urn, registered: &mut Registered) {
        match self {
            Promise::Resource { expected, version, is_blind } => {
                promises.incomplete |= is_blind;
                promises.versions.extend(version.map(|version| (urn.clone(), version)));
                promises.resources.insert(urn.clone(), Box::new(expected));
            }
            Promise::Call { answer, sources } => {
                promises.call_sources.insert(urn.clone(), sources);
                // Two calls that nothing tells apart must have one result, since the run cannot tell whose is whose.
                if let Some((question, result)) = answer {
                    registered.outputs =
                        promises.calls.entry(question).or_default().entry(urn.name().into()).or_insert(result).clone();
                }
            }
            Promise::ComponentOutputs(component, outputs) => _ = promises.component_outputs.insert(component, outputs),
        }
    }
}

impl Task {
    pub(crate) fn urn(&self) -> &Urn {
        match self {
            Task::Register(register) => register.declaration.urn(),
            Task::Delete(Deletion { entry, .. }, _)
            | Task::Read(entry, _)
            | Task::Resume { intent: entry, .. }
            | Task::Search(entry) => &entry.urn,
            Task::Probe(question) => &question.entry.urn,
            Task::Resolve(resolution) => &resolution.intent.urn,
        }
    }

    /// Whether it has nothing more to call once its change is made.
    pub(crate) fn ends_with_its_change(&self) -> bool {
        match self {
            Task::Register(register) => register.declaration.extras().hooks.0.is_empty(),
            Task::Delete(_, hooks) => hooks.is_empty(),
            _ => false,
        }
    }
}

/// If the worker is given its `slot`, it may free that once its provider has answered.
pub(crate) async fn run(tools: &Tools, task: &Task, slot: Option<Slot>) -> Finished {
    let mut worker = Worker {
        tools,
        urn: task.urn(),
        steps: Vec::new(),
        promise: None,
        is_allowed: false.into(),
        awaits_set_up: false,
        slot,
    };
    // Each is boxed, so that the largest does not make every worker as large as itself.
    let result = match task {
        Task::Register(task) => Box::pin(register::register(&mut worker, task)).await,
        Task::Delete(deletion, hooks) => Box::pin(delete::delete(&mut worker, deletion, hooks)).await,
        Task::Read(entry, purpose) => Box::pin(read::read(&mut worker, entry, *purpose)).await,
        Task::Probe(question) => Box::pin(probe::probe(tools, question)).await,
        Task::Resume { intent, predecessor } => {
            Box::pin(recover::resume(&mut worker, intent, predecessor.as_ref())).await
        }
        Task::Search(intent) => Box::pin(search::search(&worker, intent)).await,
        Task::Resolve(resolution) => Box::pin(recover::resolve(&mut worker, resolution)).await,
    };
    if worker.is_allowed.load(Ordering::Relaxed) {
        Box::pin(policies::after_steps(&worker, &result)).await;
    }
    Finished { steps: worker.steps, promise: worker.promise, result, slot: worker.slot }
}

struct Worker<'a> {
    tools: &'a Tools,
    urn: &'a Urn,
    steps: Vec<Step>,
    promise: Option<Box<Promise>>,
    /// The run has policies, and they have let its steps start.
    is_allowed: AtomicBool,
    /// It makes an object that is tainted until its hooks have [set it up](crate::Hook::sets_up).
    awaits_set_up: bool,
    slot: Option<Slot>,
}

impl<'a> Worker<'a> {
    fn reporter(&self) -> &'a Reporter {
        &self.tools.calls.reporter
    }

    fn is_preview(&self) -> bool {
        self.tools.calls.is_preview
    }

    /// Reports something about its resource.
    fn say(&self, diagnostic: Diagnostic) {
        self.reporter().say(diagnostic.about(self.urn));
    }

    /// An entry as it is now.
    fn entry(&self, key: Option<Key>) -> Option<Arc<Entry>> {
        self.tools.writer.published.get(key?)
    }

    /// Stores changes that need no intent, with the worker's steps as their history.
    async fn store(&self, changes: Vec<Change>) -> Result<(), Fault> {
        if changes.is_empty() {
            return Ok(());
        }
        let is_of_refresh = matches!(&self.steps[..], [step] if step.op == Op::Refresh);
        self.commit(Commit { changes, history: self.history(), ends: None, is_of_refresh }).await
    }

    fn history(&self) -> Vec<StepRow> {
        let is_notable =
            |step: &&Step| !self.is_preview() && (step.effect != Op::Same || step.previous_urn().is_some());
        self.steps.iter().filter(is_notable).map(StepRow::of).collect()
    }

    async fn commit(&self, commit: Commit) -> Result<(), Fault> {
        // A change of the state alone is its commit. A result is stored whatever a policy would say.
        if commit.ends.is_none() {
            policies::before_steps(self).await?;
        }
        self.await_stored(self.tools.writer.commit(commit)).await
    }

    async fn await_stored(&self, stored: impl Future<Output = Result<(), NotStored>>) -> Result<(), Fault> {
        let began = Instant::now();
        let stored = stored.await;
        self.reporter().spent(self.urn, Activity::Commit, began);
        stored.map_err(|_| Fault::Reported)
    }
}
