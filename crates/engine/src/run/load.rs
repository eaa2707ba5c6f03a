//! The first phases of a run: taking the lock, and loading the state. Whatever refuses a run here does so
//! before it has written anything.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use stepwright_model::{Kind, Snapshot};
use tokio::time::Instant;

use super::runner::{Runner, Stopped};
use super::{Command, ProviderSettings, Request};
use crate::calls::Calls;
use crate::cipher::random_bytes;
use crate::connections::Connections;
use crate::format::RunRow;
use crate::planner::restore_steps;
use crate::reporter::Reporter;
use crate::signals::Signals;
use crate::state::{Basis, Edit, Keyring, Neighbours, Recovery, SecretAccess, State};
use crate::store::{Lease, StoreErrorKind};
use crate::worker::{Ids, Tools};
use crate::writer::{Commit, Destination, Writer};
use crate::{Code, Diagnostic, Error, Remedy, Step};

pub(super) struct Locked {
    /// `None` in a preview.
    lease: Option<Box<dyn Lease>>,
    since: Timestamp,
}

impl Locked {
    pub(super) async fn take(request: &Request, reporter: &Reporter, signals: &Signals) -> Result<Locked, Error> {
        let (since, settings) = (Timestamp::now(), &request.services.settings);
        if request.preview {
            return Ok(Locked { lease: None, since });
        }
        let (process, command) = (std::process::id(), request.command.name());
        let holder = format!("{} (process {process}, running `{command}` since {since:.0})", settings.actor);
        let began = Instant::now();
        let keep_trying = async {
            loop {
                match request.stack.store.lock(&request.stack.to_string(), &holder).await {
                    Err(error) if error.kind() == StoreErrorKind::Locked && began.elapsed() < settings.lock_timeout => {
                        reporter.say(Diagnostic::info(Code::Locked, format_args!("waiting: {error}")));
                        tokio::time::sleep(Duration::from_millis(200)).await;
                    }
                    done => return Ok(done?),
                }
            }
        };
        Ok(Locked { lease: Some(signals.unless_cancelled(keep_trying).await?), since })
    }

    /// Gives `request` the selection of its plan. If the run is refused, gives the lock back.
    pub(super) async fn load(
        self,
        request: &mut Request,
        reporter: &Reporter,
        signals: &Signals,
    ) -> Result<Loaded, Error> {
        match signals.unless_cancelled(load(request, reporter)).await {
            Ok((state, basis, edited)) => Ok(Loaded { lock: self, state, basis, edited }),
            Err(error) => {
                if let Some(lease) = self.lease {
                    lease.release().await.ok();
                }
                Err(error)
            }
        }
    }
}

pub(super) struct Loaded {
    lock: Locked,
    state: State,
    /// The version of the state that was loaded.
    pub basis: Basis,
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

async fn load(request: &mut Request, reporter: &Reporter) -> Result<(State, Basis, Edited), Error> {
    let stack = request.stack.clone();
    let mut state = State::load(&stack, SecretAccess::Open).await?;
    let basis = state.basis();
    request.adopt_plan(&basis)?;
    if !request.preview {
        state.cipher(&stack).await?;
        warn_of_another_scheme(request, &state, reporter);
    }
    let recovery_files = recovery(request, &state).take_up(&stack, &mut state, reporter).await?;
    let mut edited = Edited { recovery_files, ..Edited::default() };
    if !matches!(request.command, Command::Edit(Edit::Repair) | Command::Restore(_)) {
        state = state.checked()?;
    }
    edited.note = match &request.command {
        Command::Edit(edit) => {
            let (changes, note) = edit.changes(&stack, &state.snapshot)?;
            state.apply(&changes);
            state = state.checked()?;
            Some(note)
        }
        Command::Rekey(keys) => {
            let (key, cipher) = Keyring::new(Some(keys.clone()), None).generate(&stack).await?;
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
        Command::Resolve { name, id: None } => Some(format!("told that the create of {name} made nothing")),
        _ => None,
    };
    if !matches!(request.command, Command::Restore(_)) {
        reporter.edit(|report| report.previous_outputs = state.snapshot.outputs.clone());
    }
    state.snapshot.entries().for_each(|entry| reporter.secrets.add_entry(entry));
    request.ask_selector(&state.snapshot).await?;
    request.loaded = state.snapshot.clone();
    if !request.preview {
        state.begin_run();
    }
    Ok((state, basis, edited))
}

fn recovery(request: &Request, state: &State) -> Recovery {
    let chosen = request.services.settings.recovery_folder.clone();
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
    /// Starts the writer, which has the state and the lock from now on, and builds what workers need.
    pub(super) fn start(self, request: &Request, reporter: &Arc<Reporter>, signals: &Signals) -> (Runner, Edited) {
        let Loaded { lock, state, edited, .. } = self;
        let (services, settings) = (&request.services, &request.services.settings);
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
            },
            recovery: recovery(request, &state),
            cipher,
            patience: settings.store_patience,
            abandon: signals.abandon.clone(),
        });
        let held_to = request.plan.as_ref().map(|plan| plan.0.promises.clone());
        let seed = held_to.as_ref().map_or_else(random_bytes, |promises| promises.seed);
        let number = if request.preview { state.next_run() } else { state.meta.runs };
        let ids = Arc::new(Ids::new(state.meta.lineage.clone(), number, seed));
        let writer = Writer::start(state, destination, reporter.clone(), signals.halt.clone(), &services.tasks);
        let calls = Calls {
            reporter: reporter.clone(),
            signals: signals.clone(),
            folder: request.folder.clone(),
            is_preview: request.preview,
            timeout: settings.call_timeout,
            grace: settings.grace,
            cleanups: Default::default(),
            neighbours: Neighbours::of(request.stack.clone()),
        };
        let uses_stored = request.provider_settings == Some(ProviderSettings::Stored);
        let connections = Connections::new(services.pool.clone(), calls.clone(), writer.published.clone(), uses_stored);
        (Runner::new(request, Tools { calls, connections: Arc::new(connections), writer, ids, held_to }), edited)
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
