//! Running workers on the scheduler, and what a failure means for the rest of a run.

use std::future::Pending;
use std::sync::Arc;

use stepwright_model::{Intent, Key, Kind, Op, Urn};
use tracing::Instrument;

use super::Request;
use crate::planner::{Purpose, Refusal, Serial};
use crate::provider::{ProviderError, ProviderErrorKind};
use crate::reporter::Reporter;
use crate::scheduler::{Graph, Id, Scheduler, Turn};
use crate::slots::Slot;
use crate::worker::{self, Fault, Finished, Outcome, Promise, Task, Tools};
use crate::writer::NotStored;
use crate::{Code, Diagnostic, Remedy, Severity, Step, StepStatus, metrics};

const TRIES: u8 = 8;
const TRIES_WHEN_THROTTLED: u8 = 12;

/// The run cannot go on, and the reporter has been told why.
pub(super) struct Stopped;

impl From<NotStored> for Stopped {
    fn from(_: NotStored) -> Stopped {
        Stopped
    }
}

/// A node of a run's graph.
pub(super) enum Job {
    /// It only keeps others in order.
    Gate,
    Task(Arc<Task>),
    /// A declaration, whose task the walk makes when it starts.
    Register(Serial),
    /// Getting the object of this entry out of the way, since another takes its name.
    Free(Key),
    /// Getting the users of this group or provider out of the way of what it needs.
    FreeUsersOf(Key),
}

/// How a job's work ended, once its steps and errors are reported.
pub(super) enum Ended {
    Returned(Outcome, Option<Box<Promise>>),
    /// The scheduler will start it again.
    Retrying,
    /// With the first thing that was wrong.
    Failed(Option<Refusal>),
    Skipped,
}

pub(super) struct Runner {
    pub scheduler: Scheduler<Job, Finished>,
    pub tools: Arc<Tools>,
    pub continues_on_error: bool,
    /// What tasks have found out, for [`run_all`](Self::run_all) to return.
    findings: Vec<(Key, Outcome)>,
}

impl Runner {
    pub(super) fn new(request: &Request, tools: Tools) -> Runner {
        let (services, calls) = (&request.services, &tools.calls);
        let scheduler = Scheduler::new(
            services.slots.claimant(request.parallel()),
            services.tasks.clone(),
            calls.signals.clone(),
            calls.reporter.clone(),
        );
        Runner {
            scheduler,
            tools: Arc::new(tools),
            continues_on_error: request.continue_on_error,
            findings: Vec::new(),
        }
    }

    pub(super) fn graph(&mut self) -> &mut Graph<Job> {
        &mut self.scheduler.graph
    }

    pub(super) fn reporter(&self) -> &Arc<Reporter> {
        &self.tools.calls.reporter
    }

    pub(super) fn is_preview(&self) -> bool {
        self.tools.calls.is_preview
    }

    pub(super) fn is_halted(&self) -> bool {
        self.tools.calls.signals.halt.is_cancelled()
    }

    /// Starts nothing new. A preview always goes on, so as to show every error at once.
    pub(super) fn halt(&self) {
        if !self.is_preview() {
            self.tools.calls.signals.halt.cancel();
        }
    }

    /// Halts if there has been an error, unless the run was asked to go on.
    pub(super) fn halt_if_failed(&self) {
        if !self.continues_on_error && self.reporter().has_failed() {
            self.halt();
        }
    }

    /// Reports the failure of one step.
    pub(super) fn fail(&self, diagnostic: Diagnostic) {
        self.reporter().say(diagnostic);
        self.halt_if_failed();
    }

    /// Reports a fault in what was asked, after which it is not safe to go on.
    pub(super) fn refuse(&self, diagnostic: Diagnostic) -> Stopped {
        self.reporter().say(diagnostic);
        self.halt();
        Stopped
    }

    /// Reports work that must wait for a person. It stops nothing else, and a preview still gives a plan
    /// for the rest.
    pub(super) fn hold_back(&self, diagnostic: Diagnostic) {
        let severity = if self.is_preview() { Severity::Warning } else { Severity::Error };
        self.reporter().say_without_stopping(Diagnostic { severity, ..diagnostic });
    }

    /// Makes room for this many more jobs and steps at once, since growing leaves each old copy behind.
    pub(super) fn reserve(&mut self, count: usize) {
        self.graph().reserve(count);
        self.reporter().edit(|report| report.steps.reserve(count));
    }

    /// Adds a task, which is held until it is released.
    pub(super) fn add(&mut self, task: Task, weight: u64) -> Id {
        let needs_slot = !matches!(&task, Task::Delete(deletion, _) if deletion.entry.kind != Kind::Managed);
        let urn = task.urn().clone();
        self.graph().add(Job::Task(Arc::new(task)), &urn, needs_slot, weight)
    }

    fn task(&self, id: Id) -> Option<&Task> {
        if let Job::Task(task) = &self.scheduler.graph[id] { Some(task) } else { None }
    }

    pub(super) fn add_gate(&mut self, urn: &Urn) -> Id {
        self.graph().add(Job::Gate, urn, false, 0)
    }

    /// Runs tasks that do not depend on one another. Gives what they found out, by their entries' keys.
    pub(super) async fn run_all(&mut self, tasks: impl IntoIterator<Item = Task>) -> Vec<(Key, Outcome)> {
        for task in tasks {
            let id = self.add(task, 1);
            self.graph().release(id);
        }
        self.run_to_end().await;
        std::mem::take(&mut self.findings)
    }

    /// Works until every job has finished.
    pub(super) async fn run_to_end(&mut self) {
        self.graph().begin_phase();
        loop {
            match self.scheduler.next(None::<Pending<()>>).await {
                Turn::Idle => return,
                turn => self.take(turn),
            }
        }
    }

    /// Deals with a turn of a task or a gate.
    pub(super) fn take<T>(&mut self, turn: Turn<Finished, T>) {
        match turn {
            Turn::Start(id, slot) => match &self.scheduler.graph[id] {
                Job::Task(task) => self.spawn(id, slot, task.clone()),
                _ => self.graph().finish(id, true),
            },
            Turn::Skip(id) => {
                self.report_steps(self.presumed_steps(id), StepStatus::Skipped);
                self.graph().finish(id, false);
            }
            Turn::Ended(id, result, mut slot) => {
                match self.end(id, result, &mut slot, |runner| runner.presumed_steps(id)) {
                    Ended::Retrying => {}
                    Ended::Returned(outcome, _) => {
                        match self.task(id) {
                            _ if matches!(outcome, Outcome::Done) => {}
                            Some(Task::Probe(question)) => self.findings.push((question.entry.key, outcome)),
                            Some(Task::Resume { intent, .. } | Task::Search(intent)) => {
                                self.findings.push((intent.key, outcome))
                            }
                            _ => {}
                        }
                        self.graph().finish(id, true);
                    }
                    Ended::Failed(_) | Ended::Skipped => self.graph().finish(id, false),
                }
            }
            Turn::Stalled(waits) => {
                let message = format!("the run has stalled, which is a fault in Stepwright: {waits}");
                self.refuse(Diagnostic::error(Code::Bug, message));
            }
            Turn::Heard(_) | Turn::Idle => {}
        }
    }

    pub(super) fn spawn(&mut self, id: Id, slot: Option<Slot>, task: Arc<Task>) {
        let tools = self.tools.clone();
        let span = tracing::info_span!("step", name = task.urn().name(), r#type = task.urn().type_name());
        let may_free_early =
            task.ends_with_its_change() && tools.policies.is_empty() && !self.scheduler.graph.leads_to_the_best_job(id);
        let (held, given) = if may_free_early { (None, slot) } else { (slot, None) };
        self.scheduler.spawn(id, held, async move { worker::run(&tools, &task, given).await }.instrument(span));
    }

    /// Reports how a job's work ended. `presumed_steps` are those to report if it had decided on none.
    pub(super) fn end(
        &mut self,
        id: Id,
        result: Result<Finished, String>,
        slot: &mut Option<Slot>,
        presumed_steps: impl FnOnce(&Runner) -> Vec<Step>,
    ) -> Ended {
        let Finished { steps, promise, result, slot: given_back } = result.unwrap_or_else(|panic| {
            let message = format!(
                "its worker panicked, which is a fault in Stepwright: {}",
                self.reporter().secrets.redact(&panic)
            );
            let diagnostic = Diagnostic::error(Code::Bug, message).about(self.scheduler.graph.urn(id));
            Finished { steps: Vec::new(), promise: None, result: Err(diagnostic.into()), slot: None }
        });
        *slot = slot.take().or(given_back);
        let ended = match result {
            // It will decide on its steps again.
            Ok(outcome @ Outcome::Waits(..)) => return Ended::Returned(outcome, None),
            Ok(outcome) => {
                self.report_steps(steps, StepStatus::Ok);
                return Ended::Returned(outcome, promise);
            }
            Err(Fault::Provider(error)) if self.may_retry(id, &error) => {
                slot.iter_mut().filter(|_| error.kind() == ProviderErrorKind::Throttled).for_each(Slot::mark_throttled);
                self.scheduler.retry_later(id);
                return Ended::Retrying;
            }
            Err(Fault::Provider(error)) => self.report_provider_error(id, &error, !steps.is_empty()),
            Err(Fault::Refused(refusal)) => {
                self.fail(refusal.diagnostic.clone());
                Ended::Failed(Some(refusal))
            }
            Err(Fault::HeldBack(diagnostic)) => {
                self.hold_back(diagnostic);
                Ended::Skipped
            }
            Err(Fault::Reported) => Ended::Failed(None),
            Err(Fault::Halted) => Ended::Skipped,
        };
        let status = if matches!(ended, Ended::Skipped) { StepStatus::Skipped } else { StepStatus::Failed };
        self.report_steps(if steps.is_empty() { presumed_steps(self) } else { steps }, status);
        ended
    }

    fn may_retry(&self, id: Id, error: &ProviderError) -> bool {
        let most = match error.kind() {
            ProviderErrorKind::Retryable => TRIES,
            ProviderErrorKind::Throttled => TRIES_WHEN_THROTTLED,
            _ => 1,
        };
        self.scheduler.graph.tries(id) + 1 < most && !self.is_halted()
    }

    fn report_provider_error(&self, id: Id, error: &ProviderError, had_decided: bool) -> Ended {
        let (task, urn) = (self.task(id), self.scheduler.graph.urn(id));
        // What was pending stays so, which holds up only what builds on it.
        if let Some(Task::Resume { .. } | Task::Read(_, Purpose::Pending { .. })) = task {
            let message = format!("what an earlier run left pending could not be finished or read: {error}");
            let mut diagnostic = Diagnostic::error(Code::ChangePending, message).about(urn);
            // Some providers fail to read an object that is gone, so trying again may never help.
            if let Some(Task::Read(entry, _)) = task {
                if entry.pending.is_some_and(|pending| pending.intent == Intent::Update) {
                    diagnostic.message += ". If the update has changed its object's id, resolve it with that";
                    diagnostic = diagnostic.with(Remedy::Resolve { name: urn.to_string() });
                }
                diagnostic.message += ". If you see that its object is gone, forget it";
                diagnostic = diagnostic.with(Remedy::Forget { name: urn.to_string() });
            }
            self.hold_back(diagnostic);
            return if self.is_preview() { Ended::Skipped } else { Ended::Failed(None) };
        }
        let is_read = matches!(task, Some(Task::Read(..)));
        let mut first = None;
        for (property, message) in error.problems() {
            // Before it has decided on a step, a provider that names an input is refusing the program.
            let code =
                if property.is_some() && !had_decided && !is_read { Code::InvalidValue } else { Code::ProviderFailed };
            let diagnostic = Diagnostic { property: property.cloned(), ..Diagnostic::error(code, message).about(urn) };
            first.get_or_insert_with(|| diagnostic.clone().into());
            // One read that fails does not stop the others.
            if is_read { self.reporter().say(diagnostic) } else { self.fail(diagnostic) }
        }
        Ended::Failed(first)
    }

    fn presumed_steps(&self, id: Id) -> Vec<Step> {
        match self.task(id) {
            Some(Task::Delete(deletion, _)) => deletion.steps(),
            Some(Task::Read(entry, Purpose::Refresh)) => vec![Step::new(Op::Refresh, &entry.urn)],
            _ => Vec::new(),
        }
    }

    pub(super) fn report_steps(&self, steps: Vec<Step>, status: StepStatus) {
        for step in steps {
            if !self.is_preview() {
                metrics::count_step(step.op, status);
            }
            self.reporter().step(step.ended(status));
        }
    }

    /// Says where the time went.
    pub(super) fn report_timing(&self) {
        let graph = &self.scheduler.graph;
        self.reporter().edit(|report| {
            report.timing.critical_path = graph.critical_path();
            report.timing.short_of_slots = graph.short_of_slots();
        });
    }
}
