//! One run, from taking the lock to giving it back.

mod phases;
mod prepare;
mod providers;
mod request;
mod session;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(crate) use request::{Command, Request};
pub(crate) use session::Session;

use self::prepare::{Prepared, prepare};
use crate::format::RunRow;
use crate::journal::Journal;
use crate::plan::Contents;
use crate::state::Recovery;
use crate::store::{Lease, StoreErrorKind};
use crate::writer::{Desk, Ledger};
use crate::{Diagnostic, Error, ErrorKind, Plan, Report, Severity};

/// The ways in which a run stops, each implying the one before.
#[derive(Clone)]
pub(crate) struct Signals {
    /// Start nothing new.
    pub halt: CancellationToken,
    /// Ask the calls under way to return.
    pub cancel: CancellationToken,
    /// Stop waiting for them.
    pub abandon: CancellationToken,
}

impl Signals {
    pub(crate) fn under(shutdown: &CancellationToken, abandon: &CancellationToken) -> Signals {
        let cancel = shutdown.child_token();
        Signals { halt: cancel.child_token(), cancel, abandon: abandon.child_token() }
    }

    /// Awaits work that writes nothing, and so can be dropped.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let cancelled = || Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"));
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(cancelled)
    }
}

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

pub(crate) async fn execute(request: Request, journal: &Arc<Journal>, signals: &Signals) -> Result<Ending, Error> {
    let span =
        tracing::info_span!("run", stack = %request.stack, command = request.command.name(), preview = request.preview);
    let attempt = async {
        request.check_options()?;
        if !request.preview && request.plan.as_ref().is_some_and(|plan| plan.0.saved) {
            rehearse(&request, journal, signals).await?;
        }
        attempt(request, journal, signals).await
    };
    let contents = attempt.instrument(span).await.inspect_err(|error| journal.fail_with(error));
    match (contents, journal.failure()) {
        (Ok(contents), None) => Ok(Ending(Contents { report: journal.take_report(), ..contents })),
        (_, Some(error)) | (Err(error), None) => Err(journal.complete(error)),
    }
}

/// Previews under a saved plan, so that a program which has changed since is refused as a whole.
async fn rehearse(request: &Request, journal: &Journal, signals: &Signals) -> Result<(), Error> {
    let rehearsal = Arc::new(Journal::new(None, false));
    attempt(Request { preview: true, ..request.clone() }, &rehearsal, signals).await?;
    let Some(failure) = rehearsal.failure() else { return Ok(()) };
    journal.take_program_error_of(&rehearsal);
    let errors = rehearsal.take_report().diagnostics.into_iter().filter(|it| it.severity == Severity::Error);
    errors.for_each(|diagnostic| journal.fail(failure.kind(), diagnostic));
    Err(Error::new(failure.kind(), "the saved plan cannot be applied, and nothing has changed"))
}

async fn attempt(mut request: Request, journal: &Arc<Journal>, signals: &Signals) -> Result<Contents, Error> {
    let stack = request.stack.clone();
    let engine = &stack.engine().0;
    let started = Timestamp::now();
    let lease = if request.preview { None } else { Some(lock(&request, started, journal, signals).await?) };
    let Prepared { state, basis, recovered, note } =
        match signals.unless_cancelled(prepare(&mut request, journal)).await {
            Ok(prepared) => prepared,
            Err(error) => {
                if let Some(lease) = lease {
                    lease.release().await.ok();
                }
                return Err(error);
            }
        };
    let desk = lease.zip(state.key_in_hand()).map(|(lease, cipher)| {
        let (command, actor) = (request.command.name().into(), engine.settings.actor.clone());
        Desk {
            lease,
            run: RunRow {
                number: state.meta.runs,
                command,
                actor,
                started,
                ended: None,
                error: None,
                note: note.clone(),
            },
            recovery: Recovery::of(&stack, &state),
            cipher,
            patience: engine.settings.store_patience,
            abandon: signals.abandon.clone(),
        }
    });
    let (lineage, number) =
        (state.meta.lineage.clone(), if request.preview { state.next_run() } else { state.meta.runs });
    let ledger = Ledger::open(state, desk, journal.clone(), signals.halt.clone(), &engine.tasks);
    let session = Arc::new(Session::new(request, ledger, journal.clone(), signals.clone(), lineage, number));

    let stop_providers = async {
        signals.cancel.cancelled().await;
        session.cancel_providers().await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = stop_providers => {}
        () = Box::pin(phases::run(&session, &recovered)) => {}
    }
    if signals.cancel.is_cancelled() {
        journal.fail(ErrorKind::Cancelled, Diagnostic::error(None, "the run was cancelled"));
    }
    session.ledger.close().await;
    session.release_providers().await;
    if let Some(note) = note.filter(|_| !journal.has_failed()) {
        journal.inform(None, note);
    }
    let (command, selection) = (session.request.command.name().into(), session.request.selection.clone());
    let promises = std::mem::take(&mut *session.promises.lock());
    Ok(Contents {
        stack: stack.to_string(),
        command,
        arguments: session.request.command.arguments().unwrap_or_default(),
        basis,
        selection,
        promises,
        report: Report::default(),
        saved: false,
    })
}

async fn lock(
    request: &Request,
    started: Timestamp,
    journal: &Journal,
    signals: &Signals,
) -> Result<Box<dyn Lease>, Error> {
    let (engine, name) = (&request.stack.engine().0, request.stack.to_string());
    let holder = format!(
        "{} (process {}, running `{}` since {started:.0})",
        engine.settings.actor,
        std::process::id(),
        request.command.name()
    );
    let began = Instant::now();
    let keep_trying = async {
        loop {
            match engine.store.lock(&name, &holder).await {
                Err(error)
                    if error.kind() == StoreErrorKind::Locked && began.elapsed() < engine.settings.lock_timeout =>
                {
                    journal.inform(None, format_args!("waiting: {error}"));
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                done => return Ok(done?),
            }
        }
    };
    signals.unless_cancelled(keep_trying).await
}
