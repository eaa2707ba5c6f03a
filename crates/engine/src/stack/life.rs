//! The end of a stack's life, and of its history's.

use std::sync::Arc;

use stepwright_model::{Kind, Status};

use super::Stack;
use crate::format::HISTORY;
use crate::state::{SecretAccess, State};
use crate::store::{Batch, Lease};
use crate::wording::listed;
use crate::{Code, Error, history};

impl Stack {
    /// Whether it has been written, and not removed since.
    pub async fn exists(&self) -> Result<bool, Error> {
        Ok(self.stored.store.exists(&self.to_string()).await?)
    }

    /// Erases the stack from the store for good, with its history, its outputs and its data key. It must have no
    /// resources, so [destroy](Self::destroy) it first. Needs no key. Gives false if there was no such stack.
    pub async fn remove(&self) -> Result<bool, Error> {
        let Some(mut lease) = self.lock_if_it_exists("stacks remove").await? else { return Ok(false) };
        let removed = async {
            let state = State::load(&self.stored, SecretAccess::Withheld).await?;
            let resources = state.snapshot.entries().filter(|it| !matches!(it.kind, Kind::Provider | Kind::Group));
            let names: Vec<&str> = resources.map(|entry| entry.urn.name()).collect();
            if !names.is_empty() {
                let is_cut_off = state.snapshot.entries().any(|entry| entry.status == Status::Creating);
                let first =
                    if is_cut_off { "resolve the creates that were cut off, and destroy it" } else { "destroy it" };
                let why = format!("{self} cannot be removed, since it still has {}; {first} first", listed(&names));
                return Err(Error::new(Code::NotEmpty, why));
            }
            lease.remove(state.sequence()).await?;
            Ok(state.sequence() > 0)
        };
        let removed = removed.await;
        lease.release().await.ok();
        removed
    }

    /// Drops all but the last `keep` runs from the [history](Self::history), and gives how many it dropped. This is no
    /// run itself, and needs no key.
    pub async fn prune_history(&self, keep: usize) -> Result<usize, Error> {
        let Some(mut lease) = self.lock_if_it_exists("state prune").await? else { return Ok(0) };
        let pruned = async {
            let stored = self.stored.store.load(&self.to_string(), HISTORY).await?;
            let (rows, runs) = history::rows_to_prune(stored.rows, keep);
            if runs > 0 {
                lease.commit(Arc::new(Batch::new(stored.sequence, Vec::new(), rows))).await?;
            }
            Ok(runs)
        };
        let pruned = pruned.await;
        lease.release().await.ok();
        pruned
    }

    async fn lock_if_it_exists(&self, command: &str) -> Result<Option<Box<dyn Lease>>, Error> {
        if !self.exists().await? {
            return Ok(None);
        }
        self.stored.lock(&self.engine.0.services.settings, command, |_| {}).await.map(Some)
    }
}
