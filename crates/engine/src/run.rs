//! One run, from taking the lock to giving it back.
//!
//! Each phase is a type, which only the phase before it can make:
//!
//! | Phase | What has been done |
//! |---|---|
//! | [`Locked`] | The stack is held, unless this is a preview |
//! | [`Loaded`](load::Loaded) | The state is read and checked, with any recovery file and edit. Nothing is written yet |
//! | [`Recovered`] | What was asked for or left pending is read, and creates that are safe to repeat are finished |
//! | [`Walked`](walk::Walked) | Everything that the program declares is answered |
//! | [`Concluded`] | What has left the program is deleted, and the outputs are stored |

mod declarations;
mod deletes;
mod early;
mod finish;
mod foresight;
mod import;
mod load;
mod outputs;
mod recover;
mod request;
mod restarts;
mod runner;
mod settings;
mod walk;

use std::sync::Arc;

use stepwright_model::Map;
use tracing::Instrument;

pub use request::ProviderSettings;
pub(crate) use request::{Command, Request};

use self::finish::Concluded;
use self::load::{Edited, Locked};
use self::recover::Recovered;
use self::runner::{Runner, Stopped};
use crate::plan::{Contents, Foresight};
use crate::planner::secrecy::hide_in_diff;
use crate::reporter::Reporter;
use crate::selection::Selection;
use crate::signals::{Signals, cancelled};
use crate::{Error, Plan, Report, Severity};

/// What a run that succeeded leaves.
#[allow(unreachable_pub, reason = "a sealed public trait names it")]
pub struct Ending(Contents);

impl Ending {
    pub(crate) fn into_plan(self) -> Plan {
        Plan(Arc::new(self.0))
    }

    pub(crate) fn into_report(self) -> Report {
        self.0.report
    }
}

pub(crate) async fn execute(request: Request, reporter: &Arc<Reporter>, signals: &Signals) -> Result<Ending, Error> {
    let span =
        tracing::info_span!("run", stack = %request.stack, command = request.command.name(), preview = request.preview);
    let attempt = async {
        request.check_options()?;
        let foresight = match request.plan.as_ref().filter(|_| !request.preview) {
            Some(plan) if plan.0.promises.is_saved() => rehearse(&request, reporter, signals).await?,
            plan => plan.and_then(|plan| plan.0.foresight.clone()),
        };
        attempt(request, foresight, reporter, signals).await
    };
    let contents = attempt.instrument(span).await.inspect_err(|error| reporter.say(error.to_diagnostic()));
    match (contents, reporter.error()) {
        (Ok(contents), None) => Ok(Ending(Contents { report: reporter.take_report(), ..contents })),
        (_, Some(error)) | (Err(error), None) => Err(reporter.complete(error)),
    }
}

/// Previews under a saved plan, so that a program which has changed since is refused as a whole.
async fn rehearse(request: &Request, reporter: &Reporter, signals: &Signals) -> Result<Option<Foresight>, Error> {
    let rehearsal = reporter.quiet();
    let contents = attempt(Request { preview: true, ..request.clone() }, None, &rehearsal, signals).await?;
    let Some(error) = rehearsal.error() else { return Ok(contents.foresight) };
    reporter.take_program_error_of(&rehearsal);
    let errors = rehearsal.take_report().diagnostics.into_iter().filter(|it| it.severity == Severity::Error);
    errors.for_each(|diagnostic| reporter.say(diagnostic));
    Err(Error::new(error.code(), "the saved plan cannot be applied, and nothing has changed"))
}

/// An error is from before anything could change. What goes wrong later is told to the reporter.
async fn attempt(
    mut request: Request,
    foresight: Option<Foresight>,
    reporter: &Arc<Reporter>,
    signals: &Signals,
) -> Result<Contents, Error> {
    let loaded = Locked::take(&request, reporter, signals).await?.load(&mut request, reporter, signals).await?;
    let basis = loaded.basis.clone();
    let (mut runner, edited) = loaded.start(&request, reporter, signals);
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
        report.outputs = outputs;
        report.drift.sort_by(|a, b| a.urn.cmp(&b.urn));
        // A secret may have been declared only after the drift was read.
        for drift in &mut report.drift {
            hide_in_diff([&mut drift.before, &mut drift.after], |side| reporter.secrets.newly_in(&Map::new(), side));
        }
    });
    tools.calls.clean_up().await;
    if signals.cancel.is_cancelled() {
        reporter.say(cancelled().to_diagnostic());
    }
    tools.writer.close().await;
    tools.connections.release().await;
    edited.report(reporter);

    let Concluded { mut promised, foresight } = finished.unwrap_or_default();
    promised.seed = tools.ids.seed;
    if request.preview {
        reporter.edit(|report| promised.note_skipped(&report.steps));
    }
    Ok(Contents {
        stack: request.stack.to_string(),
        command: request.command.name().into(),
        arguments: request.command.arguments().unwrap_or_default(),
        basis,
        selection: Selection { selected: None, ..request.selection },
        promises: Arc::new(promised),
        report: Report::default(),
        foresight,
    })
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
        Command::Resolve { name, id } => {
            return recover::resolve(request, runner, stored, name, id.clone()).await.map(|()| Concluded::default());
        }
        Command::Up | Command::Import(_) | Command::Refresh | Command::Destroy => {}
    }
    let cut_off = recover::cut_off_creates(&stored);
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
    recover::remind_of(&cut_off, runner).await;
    finished
}
