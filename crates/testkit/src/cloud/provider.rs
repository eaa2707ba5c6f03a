//! The cloud as the engine sees it.

use std::sync::Arc;

use stepwright::provider::{
    Action, Call, CheckedSettings, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, PlanRequest, Planned,
    Provider, ProviderError, ReadRequest, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{Object, Urn, Value, async_trait};
use tokio::time::{Instant, sleep_until};

use super::log::OpenRecord;
use super::things::{FORCING, Things, UNIQUE_NAME, with_revision};
use super::{Cloud, Fault, Method, Record, Refusal, Thing, digest};

impl Cloud {
    /// Does `work` halfway through the call's latency, unless a fault or a cancellation comes first.
    async fn serve<T>(
        &self,
        open: &mut OpenRecord<'_>,
        call: &Call,
        work: impl FnOnce(&mut Things, &mut Record) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        let record = &mut open.record;
        let (began, latency) = (Instant::now(), self.latency_of(record.urn.name(), record.method));
        record.fault = self.shared.faults.lock().draw(record.urn.name(), record.method);
        if !latency.is_zero() {
            tokio::select! {
                biased;
                () = call.cancelled() => return Err(ProviderError::failed("the call was cancelled")),
                () = sleep_until(began + latency / 2) => {}
            }
        }
        match record.fault {
            Some(Fault::Fail) => return Err(ProviderError::failed("the cloud failed")),
            Some(Fault::LostBefore) => return Err(ProviderError::unknown_outcome("the connection was lost")),
            Some(Fault::Retryable) => return Err(ProviderError::retryable("the cloud is not ready")),
            Some(Fault::Throttled) => return Err(ProviderError::throttled("the cloud has too many calls")),
            _ => {}
        }
        let done = work(&mut self.shared.things.lock(), record);
        let done = done.map_err(|refusal| ProviderError::failed(record.refusal.insert(refusal)))?;
        record.took_effect = true;
        if !latency.is_zero() {
            sleep_until(began + latency).await;
        }
        match record.fault {
            Some(Fault::LostAfter) => Err(ProviderError::unknown_outcome("the connection was lost")),
            // Unlike `panic!`, this prints nothing.
            Some(Fault::Panic) => std::panic::resume_unwind(Box::new("the provider broke")),
            Some(Fault::Hang) => std::future::pending().await,
            _ => Ok(done),
        }
    }

    async fn look(&self, method: Method, urn: &Urn, id: &Value, call: &Call) -> Result<Option<Found>> {
        let mut open = self.shared.log.open(method, urn, id);
        let found = |thing: &Thing| Found::with_inputs(thing.object(), thing.inputs());
        self.serve(&mut open, call, |things, _| Ok(things.find(id, &self.region).ok().map(found))).await
    }
}

fn finish(thing: &Thing, open: &OpenRecord<'_>) -> Result<Object> {
    match open.record.fault {
        Some(Fault::Partial) => Err(ProviderError::failed("the object never became ready").leaving(thing.object())),
        _ => Ok(thing.object()),
    }
}

#[async_trait]
impl Provider for Cloud {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        let id = request.prior.as_ref().map_or(&Value::Null, |prior| &prior.id);
        self.serve(&mut self.shared.log.open(Method::Plan, &request.urn, id), call, |_, _| Ok(())).await?;
        let mut planned = request.by_inputs_replacing(&FORCING);
        if planned.action != Action::Same {
            planned.state = with_revision(&planned.state, Value::Unknown);
        }
        planned.complete = true;
        planned.delete_first = request.inputs["deleteFirst"].as_bool() == Some(true);
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let mut open = self.shared.log.open(Method::Create, &request.urn, &Value::Null);
        let key = self.shared.settings.honours_keys.then(|| digest(call.idempotency_key()));
        let create = |things: &mut Things, record: &mut Record| {
            let (thing, overwritten) = things.create(&request.urn, &self.region, &request.planned.state, key)?;
            (record.id, record.also_destroyed) = (thing.id().into(), overwritten);
            Ok(thing)
        };
        finish(&self.serve(&mut open, call, create).await?, &open)
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        let mut open = self.shared.log.open(Method::Update, &request.urn, &request.prior.id);
        let update = |things: &mut Things, _: &mut Record| {
            things.update(&request.prior.id, &self.region, &request.planned.state)
        };
        finish(&self.serve(&mut open, call, update).await?, &open)
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        let mut open = self.shared.log.open(Method::Delete, &request.urn, &request.object.id);
        open.record.ahead_of_replacement = request.ahead_of_replacement;
        let (id, name) = (&request.object.id, &request.object.outputs[UNIQUE_NAME]);
        let delete = |things: &mut Things, record: &mut Record| {
            if name.is_null() || things.find(id, &self.region).is_ok() {
                return things.delete(id, &self.region, request.ahead_of_replacement);
            }
            record.also_destroyed = things.remove_named(&self.region, name);
            Ok(())
        };
        self.serve(&mut open, call, delete).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.look(Method::Read, &request.urn, &request.object.id, call).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        self.look(Method::Import, &request.urn, &request.id, call).await
    }

    fn repeats_creates_safely(&self, _type_name: &str) -> bool {
        self.shared.settings.honours_keys
    }
}

#[async_trait]
impl Factory for Cloud {
    async fn check(&self, request: SettingsRequest, _: &Call) -> Result<CheckedSettings> {
        let mut checked = CheckedSettings::new(request.settings);
        checked.replaces = request.prior.is_some_and(|prior| !prior["region"].equivalent(&checked.settings["region"]));
        Ok(checked)
    }

    async fn configure(&self, request: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Cloud { shared: self.shared.clone(), region: request.settings["region"].revealed() }))
    }
}
