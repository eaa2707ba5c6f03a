//! Asking for a run.

mod handle;

use std::future::IntoFuture;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

pub use self::handle::{CancelHandle, Run};
use crate::program::Launcher;
use crate::provider::Environment;
use crate::reporter::Reporter;
use crate::run::{self, Command, Ending, Request};
use crate::signals::Signals;
use crate::{Error, Events, Plan, Policy, Program, ProviderSettings, Report, Stack, tasks};

/// Something to do to a stack, which gives a `T`: a [`Plan`] for a preview, and otherwise a
/// [`Report`]. Await it, or [`start`](Self::start) it to follow its events.
///
/// ```
/// # async fn example(stack: stepwright::Stack, program: stepwright::Program) -> Result<(), stepwright::Error> {
/// let plan = stack.up(&program).refresh().target("web-*").preview().await?;
/// println!("{plan}");
/// stack.up(&program).plan(plan).await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing happens until it is awaited or started"]
pub struct Operation<T> {
    stack: Stack,
    request: Request,
    cancel_on: Option<BoxFuture<'static, ()>>,
    timeline: bool,
    result: PhantomData<fn() -> T>,
}

/// What an [`Operation`] can give.
pub trait Outcome: sealed::Outcome + Send + 'static {}

impl Outcome for Plan {}
impl Outcome for Report {}

mod sealed {
    pub trait Outcome: Sized {
        const PREVIEW: bool;

        fn from_ending(ending: super::Ending) -> Self;
    }
}

impl sealed::Outcome for Plan {
    const PREVIEW: bool = true;

    fn from_ending(ending: Ending) -> Plan {
        ending.into_plan()
    }
}

impl sealed::Outcome for Report {
    const PREVIEW: bool = false;

    fn from_ending(ending: Ending) -> Report {
        ending.into_report()
    }
}

impl<T: Outcome> Operation<T> {
    pub(crate) fn new(stack: &Stack, command: Command) -> Operation<T> {
        let (services, launcher) = (stack.engine().0.services.clone(), Launcher::new(stack.clone()));
        Operation {
            stack: stack.clone(),
            request: Request::new(services, stack.stored.clone(), stack.shared_folder(), launcher, command),
            cancel_on: None,
            timeline: false,
            result: PhantomData,
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }

    /// Takes the providers' current settings, such as rotated credentials, from this program, and for a
    /// destroy also its hooks and what it forgets. For operations that are given none otherwise.
    pub fn program(self, program: &Program) -> Self {
        self.with(|request| request.launcher.program = Some(program.clone()))
    }

    /// Reads every resource first, and reports drift.
    pub fn refresh(self) -> Self {
        self.with(|request| request.refresh = true)
    }

    /// Changes only the resources named so. This takes a name or a URN, in which `*` matches within
    /// a part of a URN and `**` across parts.
    pub fn target(self, pattern: impl Into<String>) -> Self {
        self.with(|request| request.selection.targets.push(pattern.into()))
    }

    /// Also changes whatever depends on a target.
    pub fn target_dependents(self) -> Self {
        self.with(|request| request.selection.dependents = true)
    }

    /// Leaves these resources as they are, and deletes nothing that they depend on.
    pub fn exclude(self, pattern: impl Into<String>) -> Self {
        self.with(|request| request.selection.excludes.push(pattern.into()))
    }

    /// Replaces these resources, even if nothing changed.
    pub fn replace(self, pattern: impl Into<String>) -> Self {
        self.with(|request| request.selection.replaces.push(pattern.into()))
    }

    /// After a failure, goes on with whatever does not depend on it. The run still fails.
    pub fn continue_on_error(self) -> Self {
        self.with(|request| request.continue_on_error = true)
    }

    /// Decides between a provider's stored settings and the program's. Without this, `refresh` and
    /// `destroy` refuse where they differ in more than secrets.
    pub fn provider_settings(self, choice: ProviderSettings) -> Self {
        self.with(|request| request.provider_settings = Some(choice))
    }

    /// Names who asks for this run, in the lock and in the history, in place of the engine's [actor](crate::EngineBuilder::actor).
    pub fn actor(self, name: impl Into<String>) -> Self {
        self.with(|request| request.settings.actor = name.into())
    }

    /// Says in the history what the run is for. That is not sealed, so it should hold no secret.
    pub fn message(self, text: impl Into<String>) -> Self {
        self.with(|request| request.settings.message = Some(text.into()))
    }

    /// Keeps a value with the run in the history, such as a ticket's number. It is not sealed.
    pub fn label(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|request| _ = request.settings.labels.insert(name.into(), value.into()))
    }

    /// Works on at most this many resources at once, within the engine's [limit](crate::EngineBuilder::parallel). The
    /// default is the [program's](Program::with_default_parallel), if it has one: a Terraform module's is 10.
    pub fn parallel(self, limit: usize) -> Self {
        self.with(|request| request.chosen_parallel = Some(limit))
    }

    /// The limit on work at once, as far as it is known without the state, which may hold a lower one.
    #[doc(hidden)]
    pub fn expected_parallel(&self) -> usize {
        self.request.parallel()
    }

    /// [Cancels](Run::cancel) the run this long after its start. It then fails with [`Code::DeadlinePassed`](crate::Code).
    pub fn deadline(self, limit: Duration) -> Self {
        self.with(|request| request.settings.deadline = Some(limit))
    }

    /// As [`EngineBuilder::cancel_grace`](crate::EngineBuilder::cancel_grace), for this run.
    pub fn cancel_grace(self, period: impl Into<Option<Duration>>) -> Self {
        self.with(|request| request.settings.cancel_grace = period.into())
    }

    /// As [`EngineBuilder::call_timeout`](crate::EngineBuilder::call_timeout), for this run.
    pub fn call_timeout(self, limit: Duration) -> Self {
        self.with(|request| request.settings.call_timeout = Some(limit))
    }

    /// As [`EngineBuilder::lock_timeout`](crate::EngineBuilder::lock_timeout), for this run.
    pub fn lock_timeout(self, limit: Duration) -> Self {
        self.with(|request| request.settings.lock_timeout = limit)
    }

    /// Gives its providers, commands and programs this environment, in place of the engine's. No plan or state keeps it, so
    /// give it to every operation on the stack.
    pub fn environment(self, environment: Environment) -> Self {
        self.with(|request| request.settings.environment = environment)
    }

    /// Holds the run to this policy too, after those of the engine.
    pub fn policy(self, policy: impl Policy) -> Self {
        self.with(|request| request.settings.policies.add(policy))
    }

    /// Records every interval of every resource in the report's [`Timing`](crate::Timing).
    pub fn timeline(self) -> Self {
        Operation { timeline: true, ..self }
    }

    /// [Cancels](Run::cancel) the run when this future ends.
    pub fn cancel_on(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Operation { cancel_on: Some(signal.boxed()), ..self }
    }

    /// Starts the run on the current tokio runtime.
    pub fn start(self) -> Run<T> {
        let Operation { stack, mut request, cancel_on, timeline, .. } = self;
        request.preview = T::PREVIEW;
        let engine = stack.engine().0.clone();
        let signals = Signals::under(&engine.shutdown, &engine.abandon);
        let (under_way, (sender, events)) = (engine.running.begin(stack.to_string()), Events::channel());
        let (cancel, abandon, ended) = (signals.cancel.clone(), signals.abandon.clone(), under_way.ended.clone());
        let reporter = Arc::new(Reporter::new(&sender, timeline));
        let task = tasks::spawn(&engine.services.tasks, "scheduler", async move {
            let _end_with_the_run = (sender, under_way);
            let (deadline, grace) = (request.settings.deadline, request.settings.cancel_grace);
            let supervise = async {
                signals.supervise(cancel_on.unwrap_or_else(|| std::future::pending().boxed()), deadline, grace).await;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                never = supervise => never,
                ending = run::execute(request, &reporter, &signals) => ending.map(T::from_ending),
            }
        });
        Run::new(task, events, CancelHandle { cancel, abandon, ended })
    }
}

impl Operation<Report> {
    /// Does no more than this preview showed, and takes its targets and what it read. It is refused if
    /// another run has since changed something that it changes or builds on. Whatever else has changed is left as it is.
    pub fn plan(self, plan: Plan) -> Self {
        self.with(|request| request.plan = Some(plan))
    }

    /// Refuses its [plan](Self::plan) if another run has changed anything at all since. This is for a run that must leave
    /// the whole stack as its program says, and that can preview again.
    pub fn require_unchanged_state(self) -> Self {
        self.with(|request| request.needs_unchanged_state = true)
    }

    /// Saves time where a run follows its preview at once, with no pause for approval. Set it for both. A provider then
    /// need not plan a change again if the preview knew all its inputs, and nothing that it depends on has changed.
    /// Without this, a provider that would now plan otherwise, as when a file has changed, has the step refused.
    pub fn reuse_provider_plans(self) -> Self {
        self.with(|request| request.reuses_provider_plans = true)
    }

    /// Lets a [restore](Stack::restore) take the place of a stack's resources, which are forgotten.
    pub fn overwrite(self) -> Self {
        self.with(|request| request.overwrite = true)
    }

    /// Shows what this operation would do, and changes nothing.
    pub fn preview(self) -> Operation<Plan> {
        let Operation { stack, request, cancel_on, timeline, .. } = self;
        Operation { stack, request, cancel_on, timeline, result: PhantomData }
    }
}

impl<T: Outcome> IntoFuture for Operation<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Run<T>;

    fn into_future(self) -> Run<T> {
        let mut run = self.start();
        drop(run.events());
        run
    }
}

impl<T> std::fmt::Debug for Operation<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Operation").field("stack", &self.stack).field("command", &self.request.command.name()).finish()
    }
}
