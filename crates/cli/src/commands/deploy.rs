//! `preview`, `up`, `refresh` and `destroy`: preview, ask, and apply that plan, all on one engine.

use std::borrow::Cow;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use stepwright::{
    Code, EngineBuilder, Error, ErrorKind, Op, Operation, Plan, Report, Severity, Stack, Step, StepStatus, Urn,
};

use super::inspect::resources;
use super::{program, show};
use crate::args::{Apply, Preview, RefreshOrDestroy, Shared, Up};
use crate::failure::{Context, Failure, Result, Status};
use crate::follow::Follower;
use crate::json::{self, Document};
use crate::module;
use crate::project::{Loaded, Project};
use crate::render::diff::Page;
use crate::render::note::Note;
use crate::render::{preview, summary, timing};
use crate::session::{Session, cannot_write, describe_if_missing};
use crate::terminal::{self, Paint};

/// How long the calls under way have, once `--deadline` has passed.
const GRACE_AFTER_DEADLINE: Duration = Duration::from_secs(30);

/// `refresh` is the user's choice of whether to read every object first.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Up { refresh: Option<bool> },
    Refresh,
    Destroy { refresh: Option<bool> },
}

impl Goal {
    /// Terraform reads first by default, and its providers count on that: many fail to delete an object that is gone.
    fn reads_first(self, project: &Project) -> bool {
        match self {
            Goal::Up { refresh } | Goal::Destroy { refresh } => refresh.unwrap_or(project.is_hcl()),
            Goal::Refresh => false,
        }
    }
}

pub(super) async fn preview(session: &Session, arguments: &Preview) -> Result<Status> {
    deploy(session, Goal::Up { refresh: arguments.refresh.choice() }, &arguments.shared, async |deployment| {
        let plan = deployment.preview().await?;
        if !deployment.refreshes
            && arguments.refresh.choice().is_none()
            && !arguments.shared.json
            && !plan.has_changes()
        {
            let message = "this compares the program with the state; `--refresh` also reads the real objects";
            Note::new(Severity::Info, message).tell();
        }
        if let Some(path) = &arguments.save_plan {
            std::fs::write(path, deployment.stack.save_plan(&plan).await? + "\n").context(cannot_write(path))?;
        }
        Ok(deployment.status_of(&plan, arguments.detailed_exitcode))
    })
    .await
}

pub(super) async fn up(session: &Session, arguments: &Up) -> Result<Status> {
    let Up { refresh, plan, skip_preview, apply } = arguments;
    deploy(session, Goal::Up { refresh: refresh.choice() }, &apply.shared, async |deployment| {
        check_consent(apply)?;
        deployment.is_unattended = apply.yes;
        let Some(path) = plan else {
            return deployment.in_rounds(!skip_preview, apply).await.map(|()| Status::Success);
        };
        let plan = deployment.saved_plan(path, !skip_preview, apply.yes).await?;
        deployment.apply(deployment.operation(), Some(plan), apply).await?;
        if let Some(deferred) = deployment.deferred() {
            let message = format!("a saved plan does its own round only; preview again for {}", deferred.join(", "));
            Note::new(Severity::Warning, message).tell();
        }
        Ok(Status::Success)
    })
    .await
}

pub(super) async fn refresh_or_destroy(session: &Session, goal: Goal, arguments: &RefreshOrDestroy) -> Result<Status> {
    let RefreshOrDestroy { preview_only, detailed_exitcode, apply } = arguments;
    deploy(session, goal, &apply.shared, async |deployment| {
        if *preview_only {
            let plan = deployment.preview().await?;
            return Ok(deployment.status_of(&plan, *detailed_exitcode));
        }
        check_consent(apply)?;
        deployment.preview_and_apply(apply).await.map(|()| Status::Success)
    })
    .await
}

fn check_consent(apply: &Apply) -> Result {
    if apply.yes || terminal::can_ask() {
        return Ok(());
    }
    Err(Failure::needs_yes())
}

/// Does `work`, and however that ends, completes the files and the JSON document.
async fn deploy(
    session: &Session,
    goal: Goal,
    shared: &Shared,
    work: impl AsyncFnOnce(&mut Deployment<'_>) -> Result<Status>,
) -> Result<Status> {
    let (mut follower, mut latest, mut warning) = (Follower::new(session), None, None);
    let (began, mut earlier_steps) = (Instant::now(), Vec::new());
    let attempt = async {
        follower.record(shared.events.as_deref(), shared.trace.as_deref())?;
        let mut project = session.project()?;
        session.warn_of_overrides();
        project.parallel = shared.parallel.map(NonZeroUsize::get);
        let engine = session.engine(|usual| project.parallel.into_iter().fold(usual, EngineBuilder::parallel)).await?;
        let stack = session.stack_in(&engine, &project)?;
        session.check_project_is_not_renamed(&stack).await?;
        session.check_state_is_not_left_behind(&stack).await?;
        if project.is_hcl() && !shared.settings.start_empty {
            module::require_no_other_state(session, &stack).await?;
        }
        // Running would make the stack, whose name may be a typo.
        if !matches!(goal, Goal::Up { .. })
            && let Some(absence) = describe_if_missing(&stack).await?
        {
            warning.insert(Note::new(Severity::Warning, absence)).tell();
            return Ok(Status::Success);
        }
        let loaded = match goal {
            Goal::Up { .. } => Some(program::load(session, &project, &stack, &shared.settings).await?),
            Goal::Refresh => program::load_for_settings(session, &project, &stack, &shared.settings).await?,
            Goal::Destroy { .. } => {
                program::load_for_destroy(session, &project, &stack, &shared.settings, &mut warning).await?
            }
        };
        follower.text = loaded.as_ref().and_then(|loaded| loaded.text.clone());
        work(&mut Deployment {
            session,
            goal,
            shared,
            began,
            stack,
            loaded,
            is_unattended: false,
            refreshes: goal.reads_first(&project),
            replace: shared.replace.clone(),
            earlier_steps: &mut earlier_steps,
            held_back: Vec::new(),
            follower: &mut follower,
            latest: &mut latest,
        })
        .await
    };
    let outcome = session.interrupts.guard(attempt).await;
    let recorded = follower.finish();
    let outcome = outcome.and_then(|done| recorded.map(|()| done));
    if !shared.json {
        return outcome;
    }
    let mut report = latest.as_ref().and_then(Ended::report).map_or_else(Cow::default, Cow::Borrowed);
    if !earlier_steps.is_empty() {
        report.to_mut().steps.splice(..0, earlier_steps);
    }
    let notes: Vec<Note> =
        report.diagnostics.iter().map(|it| Note::located(it.clone(), follower.text.as_ref())).collect();
    let untold = outcome.as_ref().err().into_iter().flat_map(|failure| &failure.notes);
    let notes = notes.iter().chain(&warning).chain(untold);
    let printed = json::print(&Document::new(&report, notes, &session.stack_name));
    outcome.and_then(|done| printed.map(|()| done))
}

/// How the latest run ended.
enum Ended {
    Previewed(Plan),
    Applied(Box<Report>),
    Failed(Error),
}

impl Ended {
    fn report(&self) -> Option<&Report> {
        match self {
            Ended::Previewed(plan) => Some(plan.report()),
            Ended::Applied(report) => Some(report),
            Ended::Failed(error) => error.report(),
        }
    }

    /// Whether its plan was stale before any step. One that a step departs from is no reason to try again.
    fn was_overtaken(&self) -> bool {
        matches!(self, Ended::Failed(error) if error.kind() == ErrorKind::StalePlan)
            && self.report().is_none_or(|report| report.steps.is_empty())
    }
}

struct Deployment<'a> {
    session: &'a Session,
    goal: Goal,
    shared: &'a Shared,
    began: Instant,
    stack: Stack,
    loaded: Option<Loaded>,
    /// Whether the run follows its preview at once, with nobody to ask.
    is_unattended: bool,
    /// Whether an `up` or a `destroy` reads every object first.
    refreshes: bool,
    /// Those of `--replace` that no round has dealt with.
    replace: Vec<String>,
    /// The changes of the rounds before the latest.
    earlier_steps: &'a mut Vec<Step>,
    /// What the latest preview of a destroy has to leave standing.
    held_back: Vec<Urn>,
    follower: &'a mut Follower,
    latest: &'a mut Option<Ended>,
}

impl Deployment<'_> {
    fn operation(&self) -> Operation<Report> {
        let Shared { target, target_dependents, exclude, continue_on_error, parallel, settings, .. } = self.shared;
        let operation = match (self.goal, &self.loaded) {
            (Goal::Up { .. }, loaded) => self.stack.up(&loaded.as_ref().expect("`up` loads its program").program),
            (Goal::Refresh, _) => self.stack.refresh(),
            (Goal::Destroy { .. }, _) => self.stack.destroy(),
        };
        let mut operation = program::attach(operation, self.loaded.as_ref(), settings);
        operation = target.iter().fold(operation, Operation::target);
        operation = exclude.iter().fold(operation, Operation::exclude);
        operation = self.replace.iter().fold(operation, Operation::replace);
        operation = parallel.iter().fold(operation, |operation, limit| operation.parallel(limit.get()));
        if *target_dependents {
            operation = operation.target_dependents();
        }
        if *continue_on_error {
            operation = operation.continue_on_error();
        }
        if self.is_unattended {
            operation = operation.reuse_provider_plans();
        }
        if self.refreshes { operation.refresh() } else { operation }
    }

    /// The deadline is for the whole command, with its previews and its rounds.
    fn within_deadline(&self, operation: Operation<Report>) -> Operation<Report> {
        let Some(deadline) = self.shared.deadline else { return operation };
        operation.deadline(deadline.saturating_sub(self.began.elapsed())).cancel_grace(GRACE_AFTER_DEADLINE)
    }

    async fn preview(&mut self) -> Result<Plan> {
        match self.follower.preview(self.within_deadline(self.operation()).preview()).await {
            Ok(plan) => {
                *self.latest = Some(Ended::Previewed(plan.clone()));
                self.session.interrupts.check()?;
                self.held_back = self.held_back_in(plan.report()).await?;
                self.show(plan.report())?;
                if !plan.is_complete() {
                    let message = "the program may declare more once it knows values that a preview cannot";
                    Note::new(Severity::Warning, message).tell();
                }
                Ok(plan)
            }
            Err(error) => {
                // One resource that cannot be planned does not hide the others.
                let is_news =
                    |step: &Step| !step.urn().is_provider() && (step.is_change() || step.status() != StepStatus::Ok);
                let partial = error.report().filter(|it| it.steps.iter().any(is_news));
                if let Some(report) = partial.filter(|_| !self.session.interrupts.came()) {
                    self.show(report)?;
                }
                Err(self.fail(error))
            }
        }
    }

    /// The stored resources that a destroy warns of, and has no step for.
    async fn held_back_in(&self, report: &Report) -> Result<Vec<Urn>> {
        // That a change was pending says nothing yet: the read may have found its object gone.
        let warnings = report.diagnostics.iter().filter(|it| it.code != Code::ChangePending);
        let mut named: HashSet<&Urn> = warnings.filter_map(|it| it.urn.as_ref()).collect();
        if !matches!(self.goal, Goal::Destroy { .. }) || named.is_empty() {
            return Ok(Vec::new());
        }
        report.steps.iter().filter(|step| step.op() != Op::Refresh).for_each(|step| _ = named.remove(step.urn()));
        let snapshot = self.stack.snapshot_without_secrets().await?;
        Ok(resources(&snapshot).into_iter().filter_map(|entry| named.take(&entry.urn)).cloned().collect())
    }

    fn status_of(&self, plan: &Plan, detailed: bool) -> Status {
        let is_pending = plan.has_changes() || !self.held_back.is_empty();
        if detailed && is_pending { Status::ChangesPending } else { Status::Success }
    }

    /// What the latest run left for a later one, if anything.
    fn deferred(&self) -> Option<Vec<String>> {
        Some(self.latest.as_ref()?.report()?.deferred.clone()).filter(|it| !it.is_empty())
    }

    /// Runs again for as long as something is deferred, and each run brings it nearer.
    async fn in_rounds(&mut self, previews: bool, apply: &Apply) -> Result {
        let mut seen = HashSet::new();
        loop {
            if previews {
                self.preview_and_apply(apply).await?
            } else {
                self.apply(self.operation(), None, apply).await?
            }
            let Some(deferred) = self.deferred() else { return Ok(()) };
            let names = deferred.join(", ");
            if !seen.insert(names.clone()) {
                return Err(Failure::new(format_args!("a further round has not told the instances of {names}"))
                    .advise("their `count` or `for_each` rests on something that changes in every run, or that the targets leave out"));
            }
            self.replace.retain(|name| deferred.iter().any(|address| name.starts_with(address)));
            let done = self.latest.take();
            self.earlier_steps.extend(
                done.iter().filter_map(Ended::report).flat_map(|it| &it.steps).filter(|it| it.is_change()).cloned(),
            );
            Note::new(Severity::Info, format_args!("the next round is for {names}")).tell();
        }
    }

    /// A run that waits for the lock finds that its holder has changed the state, and so starts over.
    async fn preview_and_apply(&mut self, apply: &Apply) -> Result {
        let began = Instant::now();
        loop {
            let plan = self.preview().await?;
            self.follower.hold_early_errors();
            let outcome = self.apply(self.operation().require_unchanged_state(), Some(plan), apply).await;
            let was_overtaken = self.latest.as_ref().is_some_and(Ended::was_overtaken);
            if !was_overtaken || began.elapsed() >= self.session.globals.lock_timeout {
                return outcome;
            }
            self.follower.drop_held_errors();
            Note::new(Severity::Info, "another run came first, so this one previews again").tell();
        }
    }

    async fn saved_plan(&mut self, path: &Path, show: bool, yes: bool) -> Result<Plan> {
        let plan = show::read_plan(&self.stack, path).await?;
        // Applying checks it too, but only after it has been read and agreed to.
        if !yes || (show && !self.shared.json) {
            let rehearsed =
                self.follower.preview(self.within_deadline(self.operation()).plan(plan.clone()).preview()).await;
            let advice = "the saved plan cannot be applied, and nothing has changed";
            rehearsed.map_err(|error| self.fail(error).advise(advice))?;
        }
        if show {
            self.show(plan.report())?;
        }
        Ok(plan)
    }

    fn show(&self, report: &Report) -> Result {
        if self.shared.json {
            Ok(())
        } else {
            terminal::print(&preview::render(Paint::stdout(), &self.stack, report, &self.held_back))
        }
    }

    async fn ask(&self, plan: Option<&Plan>) -> Result {
        if let Some(plan) = plan.filter(|_| self.shared.json) {
            // Nobody should agree to what they have not seen.
            terminal::tell(&preview::render(Paint::stderr(), &self.stack, plan.report(), &self.held_back));
        }
        let question = match self.goal {
            Goal::Up { .. } if plan.is_none() => "Without a preview, update",
            Goal::Up { .. } => "Apply these changes to",
            Goal::Refresh => "Record these changes in the state of",
            Goal::Destroy { .. } if plan.is_some_and(|it| !it.has_changes()) => "Forget these resources of",
            Goal::Destroy { .. } => "Delete these resources of",
        };
        terminal::confirm(&format!("{question} {}?", self.stack)).await
    }

    async fn apply(&mut self, operation: Operation<Report>, plan: Option<Plan>, apply: &Apply) -> Result {
        let is_idle = plan.as_ref().is_some_and(|plan| plan.is_complete() && !plan.report().has_changes());
        // Objects also seem gone to a provider that was given the wrong server, so a person must agree to forget them.
        let forgets = plan.iter().flat_map(|plan| &plan.report().drift).any(|drift| drift.op == Op::Delete);
        if !apply.yes && (!is_idle || forgets) {
            self.ask(plan.as_ref()).await?;
        }
        self.session.interrupts.check()?;
        if plan.is_some() && !is_idle && !self.shared.json {
            terminal::tell("\n");
        }
        let operation = plan.iter().cloned().fold(self.within_deadline(operation), Operation::plan);
        let operation = apply.message.iter().fold(operation, Operation::message);
        let operation = apply.label.iter().fold(operation, |operation, (name, value)| operation.label(name, value));
        let parallel = operation.expected_parallel();
        let outcome = self.follower.apply(operation, plan.as_ref().map(|plan| (plan, parallel))).await;
        let report = outcome.as_ref().map_or_else(Error::report, Some);
        if let Some(report) = report.filter(|it| !self.shared.json && (outcome.is_ok() || !it.steps.is_empty())) {
            let mut page = Page::new(Paint::stdout());
            page.push("");
            if plan.is_none() {
                preview::drift(&mut page, &report.drift);
            }
            summary::applied(&mut page, report, outcome.is_ok());
            terminal::print(&page.text)?;
        }
        let report = outcome.map_err(|error| self.fail(error))?;
        if matches!(self.goal, Goal::Up { .. }) && !is_idle {
            terminal::tell(&timing::account(&report, parallel));
        }
        *self.latest = Some(Ended::Applied(Box::new(report)));
        Ok(())
    }

    fn fail(&mut self, error: Error) -> Failure {
        let failure = Failure::of_run(&error);
        *self.latest = Some(Ended::Failed(error));
        failure
    }
}
