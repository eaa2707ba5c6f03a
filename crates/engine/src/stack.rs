//! One stack, and what can be done to it.

mod edit;
mod files;
mod life;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use stepwright_model::{Map, Snapshot, Value};

use crate::history::{self, PastRun};
use crate::run::Command;
use crate::state::{SecretAccess, State, StoredOutputs, StoredStack};
use crate::{Engine, Error, Import, Operation, Plan, Program, Report};

/// A named set of resources with its own state and lock. Cheap to clone.
#[derive(Clone)]
pub struct Stack {
    engine: Engine,
    pub(crate) stored: StoredStack,
    folder: Arc<Path>,
}

impl Stack {
    pub(crate) fn new(engine: Engine, project: &str, name: &str) -> Stack {
        let (store, keyring) = (engine.0.store.clone(), engine.0.keyring.clone());
        let stored = StoredStack { store, keyring, project: project.into(), name: name.into() };
        Stack { engine, stored, folder: Path::new(".").into() }
    }

    /// This stack, with relative paths starting at `folder` and not at the working directory.
    #[must_use]
    pub fn in_folder(self, folder: impl AsRef<Path>) -> Stack {
        Stack { folder: folder.as_ref().into(), ..self }
    }

    /// Its project's name.
    pub fn project(&self) -> &str {
        &self.stored.project
    }

    /// Its own name.
    pub fn name(&self) -> &str {
        &self.stored.name
    }

    /// Where relative paths start.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Shows what [`up`](Self::up) would do. It takes no lock, and changes and stores nothing.
    pub fn preview(&self, program: &Program) -> Operation<Plan> {
        self.up(program).preview()
    }

    /// Makes the real resources match the program.
    pub fn up(&self, program: &Program) -> Operation<Report> {
        Operation::new(self, Command::Up).program(program)
    }

    /// Makes the state match the real resources, and reports drift.
    pub fn refresh(&self) -> Operation<Report> {
        Operation::new(self, Command::Refresh).refresh()
    }

    /// Deletes every resource.
    pub fn destroy(&self) -> Operation<Report> {
        Operation::new(self, Command::Destroy)
    }

    /// Takes an existing object into the stack, with the inputs that its provider reads. Nothing
    /// else changes. Add it to the program before the next `up`, which would delete it.
    pub fn import(&self, import: Import) -> Operation<Report> {
        Operation::new(self, Command::Import(import))
    }

    /// The state, secrets included, once it has passed its integrity check. Needs no lock.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        State::load(&self.stored, SecretAccess::Open).await?.checked().map(|state| state.snapshot)
    }

    /// The state with an empty secret in place of each secret, and so with no need of the key. It is
    /// not [checked](Snapshot::check), so that damaged state can be looked at.
    pub async fn snapshot_without_secrets(&self) -> Result<Snapshot, Error> {
        Ok(State::load(&self.stored, SecretAccess::Withheld).await?.snapshot)
    }

    /// What its program exported, secrets included. Nothing else of the state is loaded, and no lock is needed. A stack
    /// that does not [exist](Self::exists) has none.
    pub async fn outputs(&self) -> Result<Map, Error> {
        match StoredOutputs::load(self.stored.clone()).await? {
            Some(outputs) => outputs.opened().await,
            None => Ok(Map::new()),
        }
    }

    /// The [outputs](Self::outputs) with an empty secret in place of each secret, and so with no need of the key.
    pub async fn outputs_without_secrets(&self) -> Result<Map, Error> {
        Ok(StoredOutputs::load(self.stored.clone()).await?.map(|outputs| outputs.withheld).unwrap_or_default())
    }

    /// One of the [outputs](Self::outputs). The key is needed only if this one holds a secret.
    pub async fn output(&self, name: &str) -> Result<Option<Value>, Error> {
        let Some(outputs) = StoredOutputs::load(self.stored.clone()).await? else { return Ok(None) };
        match outputs.withheld.get(name) {
            Some(value) if value.has_secret() => Ok(outputs.opened().await?.get(name).cloned()),
            plain => Ok(plain.cloned()),
        }
    }

    /// Waits until the runs that this engine has under way on the stack have ended, and given up their locks and slots.
    /// It is for a run that was dropped, and so cannot be awaited itself.
    pub async fn runs_ended(&self) {
        for run in self.engine.0.running.on(&self.to_string()) {
            run.cancelled().await;
        }
    }

    /// Every run that changed the stack, oldest first, but for those that were [pruned](Self::prune_history).
    pub async fn history(&self) -> Result<Vec<PastRun>, Error> {
        history::load(&self.stored).await
    }

    pub(crate) fn shared_folder(&self) -> Arc<Path> {
        self.folder.clone()
    }
}

impl fmt::Display for Stack {
    /// `PROJECT/NAME`, which is also its name in the store.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stored.fmt(f)
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stack({self})")
    }
}
