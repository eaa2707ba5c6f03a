//! One run, from taking the lock to giving it back.
//!
//! Each phase is a type, which only the phase before it can make:
//!
//! | Phase | What has been done |
//! |---|---|
//! | [`Locked`] | The stack is held, unless this is a preview |
//! | [`Loaded`] | The state is read and checked, with any recovery file and edit. Nothing is written yet |
//! | [`Recovered`] | What was asked for or left pending is read, and creates that are safe to repeat are finished |
//! | [`Walked`](walk::Walked) | Everything that the program declares is answered |
//! | [`Concluded`] | What has left the program is deleted, and the outputs are stored |

mod adopt;
mod declarations;
mod deletes;
mod doubts;
mod early;
mod finish;
mod foresight;
mod import;
mod load;
mod outputs;
mod recover;
mod request;
mod resolve;
mod restarts;
mod runner;
mod settings;
mod walk;

use std::sync::Arc;

use stepwright_internal::mirror_secrecy_by_name;
use stepwright_model::Map;
use tracing::Instrument;

pub use request::ProviderSettings;
pub(crate) use request::{Command, Request};

use self::finish::Concluded;
use self::load::{Edited, Loaded, Locked};
use self::recover::Recovered;
use self::runner::{Runner, Stopped};
use crate::plan::{Contents, Foresight, Seen};
use crate::planner::secrecy::hide_in_diff;
use crate::reporter::Reporter;
use crate::selection::Selection;
use crate::signals::Signals;
use crate::{Code, Diagnostic, Error, Plan, Report, Severity, metrics, state};

/// What a run that succeeded leaves.
#[allow(unreachable_pub, reason = "a sealed public trait names it")]
pub struct Ending(Plan);

impl Ending {
    pub(crate) fn into_plan(self) -> Plan {
        self.0
    }

    pub(crate) fn into_report(self) -> Report {
        Arc::try_unwrap(self.0.0).map_or_else(|shared| shared.report.clone(), |contents| contents.report)
    }
}

pub(crate) async fn execute(request: Request, reporter: &Arc<Reporter>, signals: &Signals) -> Result<Ending, Error> {
    let (command, is_preview) = (request.command.name(), request.preview);
    let span = tracing::info_span!("run", stack = %request.stack, command, preview = is_preview);
    let (judges, counted) = (request.judges().filter(|_| is_preview).cloned(), metrics::RunUnderWay::begin());
    let ending = async {
        let contents = attempt(request, reporter, signals).await;
        let contents = contents.inspect_err(|error| reporter.say(error.to_diagnostic()));
        let plan = match (contents, reporter.error()) {
            (Ok(contents), None) => Plan(Arc::new(Contents { report: reporter.take_report(), ..contents })),
            (_, Some(error)) | (Err(error), None) => return Err(reporter.complete(error)),
        };
        if let Some(policies) = judges
            && let Err(refusal) = policies.check_plan(&plan, reporter, signals).await
        {
            reporter.edit(|report| *report = plan.report().clone());
            reporter.say(refusal.to_diagnostic());
            return Err(reporter.complete(refusal));
        }
        Ok(Ending(plan))
    };
    let ending = ending.instrument(span).await;
    counted.end(command, is_preview, ending.as_ref().err().map(Error::code));
    ending
}

/// An error is from before anything could change. What goes wrong later is told to the reporter.
async fn attempt(mut request: Request, reporter: &Arc<Reporter>, signals: &Signals) -> Result<Contents, Error> {
    request.check_options()?;
    if signals.unless_cancelled(has_no_stack_to_work_on(&request)).await? {
        return Ok(Contents::default());
    }
    let lock = Locked::take(&request, reporter, signals).await?;
    match prepare(&mut request, reporter, signals).await {
        Ok((loaded, foresight)) => Ok(carry_out(request, lock, loaded, foresight, reporter, signals).await),
        Err(error) => {
            lock.give_back(signals).await;
            Err(error)
        }
    }
}

/// Whether it is a destroy or a refresh of a stack that does not exist. Even to take the lock would leave a trace of one.
async fn has_no_stack_to_work_on(request: &Request) -> Result<bool, Error> {
    let only_follows_the_state = matches!(request.command, Command::Refresh | Command::Destroy);
    let plan = request.plan.as_ref().map(|plan| &*plan.0);
    if request.preview || !only_follows_the_state || request.selection.is_given() {
        return Ok(false);
    }
    plan.map_or(Ok(()), |plan| adopt::require_same_request(request, plan))?;
    Ok(plan.is_none_or(|plan| plan.basis.lineage.is_empty()) && state::meta(&request.stack).await?.is_none())
}

/// Loads the state, and makes sure of the plan that the run is held to, while the stack is locked.
async fn prepare(
    request: &mut Request,
    reporter: &Reporter,
    signals: &Signals,
) -> Result<(Loaded, Option<Foresight>), Error> {
    let loaded = signals.unless_cancelled(load::load(request, reporter)).await?;
    if request.preview {
        return Ok((loaded, None));
    }
    if request.plan.is_none() && request.judges().is_some() {
        let why = "the preview for the policies to judge has failed, and nothing has changed";
        request.plan = Some(preview_quietly(request, &loaded, reporter, signals, why).await?);
    }
    let Some(plan) = &request.plan else { return Ok((loaded, None)) };
    let foresight = match plan.0.promises.needs_rehearsal() {
        // The program may have changed since, and is then refused as a whole.
        true => {
            let why = "the saved plan cannot be applied, and nothing has changed";
            let rehearsal = preview_quietly(request, &loaded, reporter, signals, why).await?;
            adopt::require_same_deletes(plan, &rehearsal)?;
            rehearsal.0.foresight.clone()
        }
        false => plan.0.foresight.clone(),
    };
    if let Some(policies) = request.judges() {
        policies.check_plan(plan, reporter, signals).await?;
    }
    Ok((loaded, foresight))
}

/// Previews the request, under its plan if it has one. The user hears only of errors, and then of `failure`.
async fn preview_quietly(
    request: &Request,
    loaded: &Loaded,
    reporter: &Reporter,
    signals: &Signals,
    failure: &str,
) -> Result<Plan, Error> {
    let (quiet, preview) = (reporter.quiet(), Request { preview: true, ..request.clone() });
    quiet.edit(|report| report.previous_outputs = loaded.seen.outputs.clone());
    let contents =
        Box::pin(carry_out(preview, Locked::for_a_preview(), loaded.for_a_preview(), None, &quiet, signals)).await;
    let Some(error) = quiet.error() else {
        return Ok(Plan(Arc::new(Contents { report: quiet.take_report(), ..contents })));
    };
    reporter.take_program_error_of(&quiet);
    // The user has left nothing out, so what is not targeted is what other runs have changed.
    let is_rebased = request.plan.as_ref().is_some_and(|plan| plan.0.promises.is_rebased());
    let code = |code| if is_rebased && code == Code::NotTargeted { Code::StalePlan } else { code };
    let errors = quiet.take_report().diagnostics.into_iter().filter(|it| it.severity == Severity::Error);
    errors.for_each(|diagnostic| reporter.say(Diagnostic { code: code(diagnostic.code), ..diagnostic }));
    Err(Error::new(code(error.code()), failure))
}

async fn carry_out(
    request: Request,
    lock: Locked,
    loaded: Loaded,
    foresight: Option<Foresight>,
    reporter: &Arc<Reporter>,
    signals: &Signals,
) -> Contents {
    let (basis, seen) = (loaded.basis.clone(), Seen::Whole(loaded.seen.clone()));
    let (mut runner, edited) = loaded.start(lock, &request, reporter, signals);
    let tools = runner.tools.clone();

    let stop_providers = async {
        signals.cancel.cancelled().await;
        tools.connections.cancel().await;
        std::future::pending().await
    };
    let finished = tokio::select! {
        biased;
        never = stop_providers => never,
        finished = Box::pin(work(&request, &mut runner, &edited, foresight)) => finished,
    };
    runner.report_timing();
    let outputs = tools.writer.outputs().await;
    reporter.edit(|report| {
        // The program is not run for a refresh under a plan, and may be all that knows an output for a secret.
        let previewed = request.plan.as_ref().filter(|_| matches!(request.command, Command::Refresh));
        report.outputs = previewed.iter().fold(outputs, |it, plan| mirror_secrecy_by_name(&it, &plan.report().outputs));
        reporter.secrets.hide_strays_in([&mut report.previous_outputs, &mut report.outputs]);
        report.drift.sort_by(|a, b| a.urn.cmp(&b.urn));
        // A secret may have been declared only after the drift was read.
        for drift in &mut report.drift {
            hide_in_diff([&mut drift.before, &mut drift.after], |side| reporter.secrets.newly_in(&Map::new(), side));
            reporter.secrets.hide_strays_in([&mut drift.before, &mut drift.after]);
        }
    });
    tools.calls.clean_up().await;
    if signals.cancel.is_cancelled() {
        reporter.say(signals.why_cancelled().to_diagnostic());
    }
    tools.writer.close().await;
    tools.connections.release().await;
    edited.report(reporter);

    let Concluded { mut promised, foresight } = finished.unwrap_or_default();
    promised.seed = tools.ids.seed;
    if request.preview {
        reporter.edit(|report| promised.note_skipped(&report.steps));
    }
    Contents {
        stack: request.stack.to_string(),
        command: request.command.name().into(),
        arguments: request.command.arguments().unwrap_or_default(),
        basis,
        seen,
        selection: Selection { selected: None, left_alone: Arc::default(), ..request.selection },
        promises: Arc::new(promised),
        report: Report::default(),
        foresight,
    }
}

/// What each command does, in order.
async fn work(
    request: &Request,
    runner: &mut Runner,
    edited: &Edited,
    foresight: Option<Foresight>,
) -> Result<Concluded, Stopped> {
    let stored = edited.store(runner).await?;
    match &request.command {
        Command::Edit(_) | Command::Rekey(_) | Command::Restore(_) => return Ok(Concluded::default()),
        Command::Resolve { name, verdict } => {
            return resolve::resolve(request, runner, stored, name.as_deref(), verdict)
                .await
                .map(|()| Concluded::default());
        }
        Command::Search => return resolve::search(request, runner, stored).await.map(|()| Concluded::default()),
        Command::Up | Command::Import(_) | Command::Refresh | Command::Destroy => {}
    }
    let has_pending = stored.entries().any(|entry| entry.pending.is_some());
    let cut_off_creates = recover::cut_off_creates(&stored);
    let cut_off_deletes = if has_pending { recover::cut_off_deletes(&stored) } else { Vec::new() };
    let finished = async {
        let recovered = Recovered::from(stored, request, runner).await?;
        match request.command {
            Command::Refresh => Ok(Concluded { promised: recovered.promised, foresight: None }),
            Command::Destroy => finish::destroy(request, runner, recovered).await,
            _ => {
                let walked = walk::walk(request, runner, walk::Start::of(recovered, foresight)).await?;
                finish::finish(request, runner, walked).await
            }
        }
    };
    let finished = finished.await;
    recover::remind_of(&cut_off_creates, runner).await;
    recover::warn_of_kept(&cut_off_deletes, request, runner).await;
    if has_pending {
        recover::refuse_to_leave_pending(request, runner).await;
    }
    finished
}
