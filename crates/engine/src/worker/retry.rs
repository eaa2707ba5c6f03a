//! Trying a change again when a hook asks for that. Each try has an intent and a result of its own, so whatever a
//! failed one has left is stored before the hook is asked.

use std::sync::Arc;

use stepwright_model::{Entry, Map, Status};

use super::apply::{self, Predecessor};
use super::caller::Caller;
use super::{Fault, Worker, hooks};
use crate::hook::Hooks;
use crate::provider::{PlanRequest, Planned, ProviderError, ProviderErrorKind};
use crate::registered::Alteration;
use crate::{Code, Diagnostic, HookRequest, Registered};

/// The hooks that decide whether one change is tried again, and what they are told of it.
pub(super) struct Retries<'a> {
    hooks: &'a Hooks,
    request: HookRequest,
    /// What the try before this one failed with.
    last: Option<ProviderError>,
}

impl<'a> Retries<'a> {
    pub(super) fn new(hooks: &'a Hooks, request: &HookRequest) -> Retries<'a> {
        Retries { hooks, request: request.clone(), last: None }
    }

    /// Fails with the fault of the change, unless that is to be tried again. With a `danger` in that, it never is.
    pub(super) async fn retry_or_fail(
        &mut self,
        worker: &Worker<'_>,
        fault: Fault,
        danger: Option<&str>,
    ) -> Result<(), Fault> {
        use ProviderErrorKind::{Failed, Partial, Retryable, Throttled};
        let error = match (fault, self.last.take()) {
            (Fault::Provider(error), _) if matches!(error.kind(), Failed | Partial) => error,
            // The scheduler would repeat these with a new worker, which knows nothing of what the earlier tries left.
            (Fault::Provider(error), Some(_)) if matches!(error.kind(), Retryable | Throttled) => {
                ProviderError::failed(error)
            }
            (Fault::Halted, Some(last)) => return Err(last.into()),
            (fault, _) => return Err(fault),
        };
        self.request.errors.push(error.to_string());
        let is_halted = worker.tools.calls.signals.halt.is_cancelled();
        if is_halted || !hooks::after_failure(worker, self.hooks, &self.request).await {
            return Err(error.into());
        }
        if let Some(danger) = danger {
            worker.say(Diagnostic::warning(Code::Message, format_args!("it is not tried again, because {danger}")));
            return Err(error.into());
        }
        self.last = Some(error);
        Ok(())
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
            let earlier = left.as_ref().map(Predecessor::FailedTry).or(replaced.map(Predecessor::Replaced));
            let fault = match apply::create(worker, caller, entry.clone(), written, planned.clone(), earlier).await {
                Ok(made) if replaced.is_some() => return Ok(Registered { alteration: Alteration::Replaced, ..made }),
                Ok(made) => return Ok(made),
                Err(fault) => fault,
            };
            let keys = [Some(entry.key), left.map(|it| it.key)];
            left = keys.into_iter().filter_map(|key| worker.entry(key)).find(|it| it.status == Status::Live);
            self.retry_or_fail(worker, fault, left.as_deref().and_then(danger_in_replacing)).await?;
            if left.is_some() {
                // The two have the same inputs, and so any name that those give.
                (entry.key, entry.name_contested) = (worker.tools.ids.fresh_key(), true);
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
        let (mut old, id) = (old.clone(), entry.object.id.clone());
        loop {
            let fault = match apply::update(worker, caller, &old, entry.clone(), request.clone(), planned.clone()).await
            {
                Ok(updated) => return Ok(updated),
                Err(fault) => fault,
            };
            if let Some(left) = worker.entry(Some(entry.key)).filter(|it| *it != old) {
                (entry.object, entry.init_errors) = (left.object.clone(), left.init_errors.clone());
                old = left;
            }
            let danger = (!entry.object.id.equivalent(&id)).then_some("the failed try has changed its id");
            self.retry_or_fail(worker, fault, danger).await?;
        }
    }
}

/// Why an object that a failed create has `left` must not be replaced by that of another try.
fn danger_in_replacing(left: &Entry) -> Option<&'static str> {
    if left.options.protect {
        return Some("it is protected, and another try could replace the object that the failed one has left");
    }
    left.object.id.is_null().then_some("the failed try has left an object with no id to tell it from another")
}
