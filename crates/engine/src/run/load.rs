//! The first phases of a run: taking the lock, and loading the state. Whatever refuses a run here does so
//! before it has written anything.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use stepwright_model::{Kind, Snapshot, Status};

use super::adopt::adopt_plan;
use super::runner::{Runner, Stopped};
use super::{Command, ProviderSettings, Request};
use crate::calls::Calls;
use crate::cipher::random_bytes;
use crate::cleanups::Cleanups;
use crate::connections::Connections;
use crate::format::RunRow;
use crate::planner::{pass_on_dependencies, restore_steps};
use crate::provider::{CallingRun, Messenger};
use crate::reporter::Reporter;
use crate::signals::Signals;
use crate::state::{Basis, Edit, Keyring, Neighbours, Recovery, SecretAccess, State};
use crate::store::{Lease, StoreError};
use crate::worker::{Ids, Tools, Verdict};
use crate::writer::{Commit, Destination, Writer};
use crate::{Code, Diagnostic, Error, Remedy, Step};

pub(super) struct Locked {
    /// `None` in a preview.
    lease: Option<Box<dyn Lease>>,
    since: Timestamp,
}

impl Locked {
    pub(super) fn for_a_preview() -> Locked {
        Locked { lease: None, since: Timestamp::now() }
    }

    pub(super) async fn take(request: &Request, reporter: &Reporter, signals: &Signals) -> Result<Locked, Error> {
        if request.preview {
            return Ok(Locked::for_a_preview());
        }
        let waiting =
            |error: &StoreError| reporter.say(Diagnostic::info(Code::Locked, format_args!("waiting: {error}")));
        let (since, lock) = (Timestamp::now(), request.stack.lock(&request.settings, request.command.name(), waiting));
        Ok(Locked { lease: Some(signals.unless_cancelled(lock).await?), since })
    }

    /// For a run that is refused before it has written anything.
    pub(super) async fn give_back(self, signals: &Signals) {
        if let Some(lease) = self.lease {
            signals.abandon.run_until_cancelled(lease.release()).await;
        }
    }
}

pub(super) struct Loaded {
    state: State,
    /// The version of the state that was loaded.
    pub basis: Basis,
    /// That state, before any edit.
    pub seen: Snapshot,
    edited: Edited,
}

/// What loading has changed in the state, which the run's first commit stores.
#[derive(Default)]
pub(super) struct Edited {
    recovery_files: Vec<PathBuf>,
    /// What an edit did, in a sentence.
    note: Option<String>,
    steps: Vec<Step>,
}

/// Gives `request` its plan as that holds now.
pub(super) async fn load(request: &mut Request, reporter: &Reporter) -> Result<Loaded, Error> {
    let stack = request.stack.clone();
    let mut state = State::load(&stack, SecretAccess::Open).await?;
    let basis = state.basis();
    if !request.preview {
        state.cipher(&stack).await?;
        warn_of_another_scheme(request, &state, reporter);
    }
    let recovery_files = recovery(request, &state).take_up(&stack, &mut state, reporter).await?;
    let seen = state.snapshot.clone();
    adopt_plan(request, &basis, &seen, reporter).await?;
    let mut edited = Edited { recovery_files, ..Edited::default() };
    if !matches!(request.command, Command::Edit(Edit::Repair) | Command::Restore(_)) {
        state = state.checked()?;
    }
    edited.note = match &request.command {
        Command::Edit(edit) => {
            let (changes, note) = edit.changes(&stack, &state.snapshot)?;
            state.apply(&changes);
            state.apply(&pass_on_dependencies(&seen, &state.snapshot));
            state = state.checked()?;
            Some(note)
        }
        Command::Rekey(keys) => {
            let (key, cipher) = Keyring::new(Some(keys.clone()), Vec::new(), None).generate(&stack).await?;
            state.rekey(key, cipher);
            Some(format!("sealed every secret afresh, with the new {}", keys.scheme()))
        }
        Command::Restore(incoming) => {
            let before = state.snapshot.clone();
            state.restore(&stack, incoming, request.overwrite, reporter).await?;
            let (steps, warning) = restore_steps(&before, &state.snapshot);
            edited.steps = steps;
            warning.into_iter().for_each(|warning| reporter.say(warning));
            let resources = state.snapshot.entries().filter(|it| !matches!(it.kind, Kind::Provider | Kind::Group));
            reporter.edit(|report| report.previous_outputs = before.outputs);
            Some(format!("resources imported: {}", resources.count()))
        }
        Command::Resolve { name: Some(name), verdict: Verdict::Absent } => {
            Some(match state.snapshot.named(name).any(|entry| entry.status == Status::Creating) {
                true => format!("told that the create of {name} made nothing"),
                false => format!("told that the object of {name} is gone"),
            })
        }
        Command::Resolve { name: None, .. } => Some("told that the creates which were cut off made nothing".into()),
        _ => None,
    };
    if !matches!(request.command, Command::Restore(_)) {
        reporter.edit(|report| report.previous_outputs = state.snapshot.outputs.clone());
    }
    state.snapshot.entries().for_each(|entry| reporter.secrets.add_entry(entry));
    request.ask_selector(&state.snapshot).await?;
    if matches!(request.command, Command::Up) {
        state.meta.parallel = request.programs_parallel();
    }
    (request.loaded, request.stored_parallel) = (state.snapshot.clone(), state.meta.parallel);
    if !request.preview {
        state.begin_run();
    }
    Ok(Loaded { state, basis, seen, edited })
}

fn recovery(request: &Request, state: &State) -> Recovery {
    let chosen = request.settings.recovery_folder.clone();
    Recovery::of(chosen.unwrap_or_else(|| request.folder.join(".stepwright")), state)
}

fn warn_of_another_scheme(request: &Request, state: &State, reporter: &Reporter) {
    let stored = state.meta.key.as_ref().map(|key| key.scheme.as_str());
    if let (Some(stored), Some(given)) = (stored, request.stack.keyring.scheme())
        && stored != given
        && !matches!(request.command, Command::Rekey(_))
    {
        let message = format!("the secrets are sealed with a {stored}, not the {given}");
        reporter.say(Diagnostic::warning(Code::Secrets, message).with(Remedy::Rekey));
    }
}

impl Loaded {
    /// The same state, for a preview that comes before the run.
    pub(super) fn for_a_preview(&self) -> Loaded {
        let (basis, seen) = (self.basis.clone(), self.seen.clone());
        Loaded { state: self.state.copy_in_memory(), basis, seen, edited: Edited::default() }
    }

    /// Starts the writer, which has the state and the lock from now on, and builds what workers need.
    pub(super) fn start(
        self,
        lock: Locked,
        request: &Request,
        reporter: &Arc<Reporter>,
        signals: &Signals,
    ) -> (Runner, Edited) {
        let Loaded { state, edited, .. } = self;
        let (services, settings) = (&request.services, &request.settings);
        let destination = lock.lease.zip(state.opened_cipher()).map(|(lease, cipher)| Destination {
            lease,
            run: RunRow {
                number: state.meta.runs,
                command: request.command.name().into(),
                actor: settings.actor.clone(),
                started: lock.since,
                ended: None,
                error: None,
                note: edited.note.clone(),
                message: settings.message.clone(),
                labels: settings.labels.clone(),
                plan: request.plan.as_ref().map(|plan| plan.0.promises.id()),
            },
            recovery: recovery(request, &state),
            cipher,
            patience: settings.store_patience,
            abandon: signals.abandon.clone(),
            makes_the_stack: state.sequence() == 0 && matches!(request.command, Command::Up),
        });
        let held_to = request.plan.as_ref().map(|plan| plan.0.promises.clone());
        let seed = held_to.as_ref().map_or_else(random_bytes, |promises| promises.seed);
        let number = if request.preview { state.next_run() } else { state.meta.runs };
        let ids = Arc::new(Ids::new(state.meta.lineage.clone(), number, seed));
        let writer = Writer::start(state, destination, reporter.clone(), signals.halt.clone(), &services.tasks);
        let cleanups = Cleanups::default();
        let run = CallingRun {
            folder: request.folder.clone(),
            cancellation: signals.cancel.clone(),
            is_preview: request.preview,
            environment: settings.environment.clone(),
            cleanups: Some(cleanups.clone()),
            neighbours: Some(Neighbours::of(request.stack.clone())),
            messenger: Messenger::to(reporter),
        };
        let calls = Calls {
            reporter: reporter.clone(),
            signals: signals.clone(),
            is_preview: request.preview,
            timeout: settings.call_timeout,
            grace: settings.grace,
            cleanups,
            run: Arc::new(run),
        };
        let policies = request.judges().filter(|_| !request.preview).cloned().unwrap_or_default();
        let uses_stored = request.provider_settings == Some(ProviderSettings::Stored);
        let connections = Connections::new(services.pool.clone(), calls.clone(), writer.published.clone(), uses_stored);
        let connections = Arc::new(connections);
        let reuses_provider_plans = request.reuses_provider_plans && (request.preview || held_to.is_some());
        let tools = Tools { calls, connections, writer, ids, held_to, policies, reuses_provider_plans };
        (Runner::new(request, tools), edited)
    }
}

impl Edited {
    /// Makes what recovery files held durable, so that they can go. Gives the state as it then is.
    pub(super) async fn store(&self, runner: &Runner) -> Result<Snapshot, Stopped> {
        if !self.recovery_files.is_empty() && !runner.is_preview() {
            runner.tools.writer.commit(Commit::default()).await?;
            Recovery::discard(&self.recovery_files);
        }
        Ok(runner.tools.writer.snapshot().await?)
    }

    /// Once the writer has closed, and so the edit is durable.
    pub(super) fn report(self, reporter: &Reporter) {
        if let Some(note) = self.note.filter(|_| !reporter.has_failed()) {
            self.steps.into_iter().for_each(|step| reporter.step(step));
            reporter.say(Diagnostic::info(Code::Message, note));
        }
    }
}
