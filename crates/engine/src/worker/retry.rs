//! Trying a change again when a hook asks for that. Each try has an intent and a result of its own, so whatever a
//! failed one has left is stored before the hook is asked.

use std::sync::Arc;

use stepwright_model::{Entry, Map, Status};

use super::apply::{self, Earlier};
use super::caller::Caller;
use super::{Fault, Worker, hooks};
use crate::hook::Hooks;
use crate::provider::{PlanRequest, Planned, ProviderErrorKind};
use crate::registered::Alteration;
use crate::{HookRequest, Registered};

/// The hooks that decide whether one change is tried again, and what they are told of it.
pub(super) struct Retries<'a> {
    hooks: &'a Hooks,
    request: HookRequest,
}

impl<'a> Retries<'a> {
    pub(super) fn new(hooks: &'a Hooks, request: &HookRequest) -> Retries<'a> {
        Retries { hooks, request: request.clone() }
    }

    /// Gives `fault` back, unless the change is to be tried again.
    pub(super) async fn forgive(&mut self, worker: &Worker<'_>, fault: Fault) -> Result<(), Fault> {
        // The scheduler repeats a call that may work in a moment, and one whose outcome is unknown is never repeated.
        let error = match &fault {
            Fault::Provider(it) if matches!(it.kind(), ProviderErrorKind::Failed | ProviderErrorKind::Partial) => it,
            _ => return Err(fault),
        };
        self.request.errors.push(error.to_string());
        let is_halted = || worker.tools.calls.signals.halt.is_cancelled();
        let is_retried = !is_halted() && hooks::after_failure(worker, self.hooks, &self.request).await && !is_halted();
        if is_retried { Ok(()) } else { Err(fault) }
    }

    /// As [`apply::create`]. An object that a failed try has left is replaced by the next try.
    pub(super) async fn create(
        mut self,
        worker: &mut Worker<'_>,
        caller: &Caller<'_>,
        mut entry: Entry,
        written: &Map,
        planned: Planned,
        replaced: Option<&Arc<Entry>>,
    ) -> Result<Registered, Fault> {
        let mut left: Option<Arc<Entry>> = None;
        loop {
            let earlier = left.as_ref().map(Earlier::FailedTry).or(replaced.map(Earlier::Replaced));
            match apply::create(worker, caller, entry.clone(), written, planned.clone(), earlier).await {
                Ok(made) if replaced.is_some() => return Ok(Registered { alteration: Alteration::Replaced, ..made }),
                Ok(made) => return Ok(made),
                Err(fault) => self.forgive(worker, fault).await?,
            }
            let keys = [Some(entry.key), left.map(|it| it.key)];
            left = keys.into_iter().filter_map(|key| worker.entry(key)).find(|it| it.status == Status::Live);
            if left.is_some() {
                entry.key = worker.tools.ids.fresh_key();
            }
        }
    }

    /// As [`apply::update`]. Each try asks the provider the same, and starts from what the last one stored.
    pub(super) async fn update(
        mut self,
        worker: &mut Worker<'_>,
        caller: &Caller<'_>,
        old: &Arc<Entry>,
        mut entry: Entry,
        request: PlanRequest,
        planned: Planned,
    ) -> Result<Registered, Fault> {
        let mut old = old.clone();
        loop {
            match apply::update(worker, caller, &old, entry.clone(), request.clone(), planned.clone()).await {
                Ok(updated) => return Ok(updated),
                Err(fault) => self.forgive(worker, fault).await?,
            }
            if let Some(left) = worker.entry(Some(entry.key)).filter(|it| *it != old) {
                (entry.object, entry.init_errors) = (left.object.clone(), left.init_errors.clone());
                old = left;
            }
        }
    }
}
