//! Asking for a run, and holding one.

use std::future::IntoFuture;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::program::Launcher;
use crate::reporter::Reporter;
use crate::run::{self, Command, Ending, Request};
use crate::signals::Signals;
use crate::{Code, Error, Event, Plan, Program, ProviderSettings, Report, Stack, tasks};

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
        let (sender, events) = unbounded_channel();
        let (reporter, run_signals) = (Arc::new(Reporter::new(&sender, timeline)), signals.clone());
        let task = tasks::spawn(&engine.services.tasks, "scheduler", async move {
            let _events_end_with_the_run = sender;
            let cancel = async {
                cancel_on.unwrap_or_else(|| std::future::pending().boxed()).await;
                run_signals.cancel.cancel();
                std::future::pending().await
            };
            tokio::select! {
                biased;
                never = cancel => never,
                ending = run::execute(request, &reporter, &run_signals) => ending.map(T::from_ending),
            }
        });
        Run {
            task,
            events,
            handle: CancelHandle { cancel: signals.cancel.clone(), abandon: signals.abandon },
            _on_drop: signals.cancel.drop_guard(),
        }
    }
}

impl Operation<Report> {
    /// Does no more than this preview showed, and takes its targets and what it read. A plan made
    /// before the state last changed is refused.
    pub fn plan(self, plan: Plan) -> Self {
        self.with(|request| request.plan = Some(plan))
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
        run.events.close();
        run
    }
}

impl<T> std::fmt::Debug for Operation<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Operation").field("stack", &self.stack).field("command", &self.request.command.name()).finish()
    }
}

/// A run under way. Await it for its result. Dropping it [cancels](Self::cancel) the run, which
/// still stores what comes back; [`Engine::shutdown`](crate::Engine::shutdown) waits for that.
///
/// ```
/// # async fn example(stack: stepwright::Stack, program: stepwright::Program) -> Result<(), stepwright::Error> {
/// use stepwright::{Event, StepStatus};
///
/// let mut run = stack.up(&program).start();
/// while let Some(event) = run.next_event().await {
///     if matches!(&event, Event::StepFinished(step) if step.status() == StepStatus::Failed) {
///         run.cancel();
///     }
/// }
/// let report = run.await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a run cancels it"]
pub struct Run<T> {
    task: JoinHandle<Result<T, Error>>,
    events: UnboundedReceiver<Event>,
    handle: CancelHandle,
    _on_drop: DropGuard,
}

impl<T> Run<T> {
    /// The next event; `None` once the run has ended. Events wait for as long as they must, so a
    /// slow reader misses none and slows nothing.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Starts nothing new, asks providers to stop, and stores whatever comes back.
    pub fn cancel(&self) {
        self.handle.cancel();
    }

    /// A way to cancel or abandon the run from elsewhere.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.handle.clone()
    }
}

impl<T> Future for Run<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
        self.task.poll_unpin(cx).map(|joined| {
            joined.unwrap_or_else(|error| {
                Err(Error::new(Code::Bug, format_args!("the run ended abruptly: {error}"))
                    .with_report(Report::default()))
            })
        })
    }
}

/// Cancels a [`Run`], at either of two levels.
#[derive(Clone, Debug)]
pub struct CancelHandle {
    cancel: CancellationToken,
    abandon: CancellationToken,
}

impl CancelHandle {
    /// Starts nothing new, asks providers to stop, and stores whatever comes back.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Also stops waiting for the calls under way. Their changes stay pending, for the next run.
    pub fn abandon(&self) {
        self.cancel.cancel();
        self.abandon.cancel();
    }
}
