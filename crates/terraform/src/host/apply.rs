//! Creating, updating and deleting. State that comes back is kept, even with an error, unless it is only what a
//! cancelled update had planned.

use std::hash::BuildHasher;

use bytes::Bytes;
use stepwright::provider::{Call, DeleteRequest, Planned, ProviderError, ProviderErrorKind, Result};
use stepwright::{Map, Object, Urn, Value};
use stepwright_internal::first_departure;

use super::apply_data::ApplyData;
use super::exchange::Exchange;
use super::{Answer, Host, Prior, Sensitive, decode, decode_identity, null, provider_bug, refuse_deferral};
use crate::hints::Hints;
use crate::marks;
use crate::rpc::{self, proto};
use crate::schema::Definition;
use crate::wire::Typed;

/// This type is often what an interrupt stops, and it has no object anywhere that could be lost.
const ONLY_WAITS: &str = "time_sleep";

/// What an apply left behind.
struct Applied {
    object: Option<Object>,
    verdict: Result<()>,
    legacy: bool,
}

impl Host {
    pub(super) async fn apply_planned(
        &self,
        urn: &Urn,
        old: Option<&Object>,
        planned: &Planned,
        call: &Call,
    ) -> Result<Object> {
        let definition = self.schema.resource_definition(urn.type_name())?;
        let (prior, apply_data) = (Prior::of(definition, old)?, ApplyData::unpack(&planned.private)?);
        if apply_data.marked.has_unknown() {
            return Err(ProviderError::failed("a plan that was made with unknown inputs cannot be applied"));
        }
        let hints = Hints::unpack(&apply_data.hints);
        let sensitive = hints.as_ref().map_or(Sensitive::AsMarked, |hints| Sensitive::Listed(&hints.sensitive));
        let meta = hints.as_ref().and_then(|hints| hints.meta.clone());
        if apply_data.changes_only_marks {
            let Prior { saved, private, .. } = prior;
            let state = Typed { values: planned.state.revealed(), types: saved.types };
            let answer = Answer { state, private, identity: saved.identity, meta };
            return Ok(self.object(definition, answer, &planned.state, sensitive));
        }
        let exchange = self.exchange(call).hiding(&apply_data.marked).hiding(&planned.state);
        let exchange = old.iter().fold(exchange, |exchange, old| exchange.hiding(&old.outputs));
        let request = proto::Apply {
            type_name: definition.name.to_string(),
            prior: Some(prior.state),
            planned: Some(apply_data.planned.into()),
            config: Some(apply_data.config.into()),
            private: apply_data.private,
            meta: self.meta(meta.as_ref()),
            identity: apply_data.identity,
        };
        let applied = self.apply(definition, &request, meta, (&planned.state, sensitive), exchange).await?;
        let Some(mut object) = applied.object else {
            return Err(applied.verdict.err().unwrap_or_else(|| provider_bug("reported success, but no object")));
        };
        let departure = if applied.legacy { None } else { first_departure(&planned.state, &object.outputs) };
        let verdict = applied.verdict.and_then(|()| {
            departure.map_or(Ok(()), |path| Err(provider_bug(format_args!("did not do as it had planned, at {path}"))))
        });
        object.tainted = old.map_or(verdict.is_err(), |old| old.tainted);
        match verdict {
            Ok(()) => Ok(object),
            Err(error) => Err(with_partial_object(error, object, old)),
        }
    }

    /// Keeps the answer, so that the delete need not ask again.
    pub(super) async fn preview_destroy(&self, request: &DeleteRequest, call: &Call) -> Result<()> {
        if !self.schema.capabilities.plan_destroy {
            return Ok(());
        }
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let prior = Prior::of(definition, Some(&request.object))?;
        let exchange =
            self.exchange(call).hiding(&request.object.outputs).hiding(&request.inputs).hiding_private(&prior.private);
        let private = self.plan_destroy(definition, &prior, &exchange).await?;
        self.previewed.keep(self.delete_key(definition, &prior), private[..].into());
        Ok(())
    }

    fn delete_key(&self, definition: &Definition, prior: &Prior) -> u64 {
        self.hasher.hash_one((&definition.name, &prior.state.msgpack, &prior.private))
    }

    /// Gives the provider's private data for the delete.
    async fn plan_destroy(&self, definition: &Definition, prior: &Prior, exchange: &Exchange<'_>) -> Result<Bytes> {
        let plan = proto::Plan {
            type_name: definition.name.to_string(),
            prior: Some(prior.state.clone()),
            proposed: Some(null()),
            config: Some(null()),
            private: prior.private.clone(),
            meta: self.meta(prior.saved.meta.as_ref()),
            capabilities: proto::CAPABILITIES,
            identity: prior.identity.clone(),
        };
        let answer = exchange.ask(rpc::PLAN, &plan).await?;
        exchange.clone().hiding_private(&answer.private).check_diagnostics(answer.diagnostics)?;
        refuse_deferral(answer.deferred.as_ref())?;
        match decode(&definition.block, answer.planned.as_ref())? {
            Some(_) => Err(provider_bug("planned to keep an object that is to be deleted")),
            None => Ok(answer.private),
        }
    }

    pub(super) async fn destroy(&self, request: &DeleteRequest, call: &Call) -> Result<()> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let (old, type_name) = (&request.object, definition.name.to_string());
        let prior = Prior::of(definition, Some(old))?;
        let exchange = self.exchange(call).hiding(&old.outputs).hiding(&request.inputs).hiding_private(&prior.private);
        let previewed = self.previewed.take(self.delete_key(definition, &prior));
        let private = match previewed {
            _ if !self.schema.capabilities.plan_destroy || request.ahead_of_replacement => prior.private.clone(),
            Some(private) => private,
            None => self.plan_destroy(definition, &prior, &exchange).await?,
        };
        let Prior { saved, state, identity, .. } = prior;
        let (prior, planned, config) = (Some(state), Some(null()), Some(null()));
        let meta = self.meta(saved.meta.as_ref());
        let request = proto::Apply { type_name, prior, planned, config, private, meta, identity };
        let marking = (&old.outputs, Sensitive::Listed(&saved.sensitive));
        let applied = self.apply(definition, &request, saved.meta, marking, exchange).await?;
        let Some(mut object) = applied.object else { return applied.verdict };
        object.tainted = old.tainted;
        let error = applied.verdict.err().unwrap_or_else(|| provider_bug("reported a delete, but kept the object"));
        Err(with_partial_object(error, object, Some(old)))
    }

    async fn apply(
        &self,
        definition: &Definition,
        request: &proto::Apply,
        meta: Option<Map>,
        (model, sensitive): (&Map, Sensitive<'_>),
        exchange: Exchange<'_>,
    ) -> Result<Applied> {
        // A provider takes an unknown setting for unset, and might act on its default account or endpoint.
        if self.settings.has_unknown() {
            return Err(ProviderError::failed("a provider can change nothing while its settings are not known"));
        }
        let exchange = exchange.hiding_private(&request.private);
        let proto::ApplyAnswer { state, private, diagnostics, legacy, identity } =
            exchange.change(rpc::APPLY, request).await?;
        let exchange = exchange.hiding_private(&private);
        // A provider that is asked to stop gives up on a request that its server may carry out all the same.
        let is_in_doubt = exchange.is_cancelled() && &*definition.name != ONLY_WAITS;
        let doubted = |error: ProviderError| if is_in_doubt { ProviderError::unknown_outcome(error) } else { error };
        let mut state = match decode(&definition.block, state.as_ref()) {
            Ok(Some(state)) => state,
            Ok(None) => {
                let verdict = exchange.check_diagnostics(diagnostics).map_err(doubted);
                return Ok(Applied { object: None, verdict, legacy });
            }
            Err(undecodable) => {
                let said = exchange.check_diagnostics(diagnostics).err();
                return Err(said.into_iter().fold(ProviderError::unknown_outcome(undecodable), ProviderError::and));
            }
        };
        let mut fault = None;
        if state.values.has_unknown() {
            state.values = state.values.map_values(|_, value| unknown_as_null(value));
            fault = Some(provider_bug("left a value unknown after applying"));
        } else if marks::null_write_only(&definition.block, &state.values) != state.values {
            fault = Some(provider_bug("returned a write-only value"));
        }
        // An identity that cannot be read is no reason to lose the object.
        let identity = decode_identity(definition, identity.as_ref().or(request.identity.as_ref())).unwrap_or_default();
        let object = self.object(definition, Answer { state, private, identity, meta }, model, sensitive);
        let said = exchange.hiding(&object.outputs).check_diagnostics(diagnostics).map_err(doubted);
        Ok(Applied { object: Some(object), verdict: said.and(fault.map_or(Ok(()), Err)), legacy })
    }
}

/// `error`, with the object that it left, unless that tells nothing new.
fn with_partial_object(error: ProviderError, object: Object, old: Option<&Object>) -> ProviderError {
    let Some(old) = old else { return error.leaving(object) };
    let is_unchanged = old.outputs.equivalent(&object.outputs) && old.private == object.private;
    // A provider that gives up on an update returns the planned values, whether or not its server has them.
    let is_a_guess = error.kind() == ProviderErrorKind::UnknownOutcome && old.id.equivalent(&object.id);
    if is_unchanged || is_a_guess { error } else { error.leaving(object) }
}

fn unknown_as_null(value: &Value) -> Value {
    if value.is_unknown() { Value::Null } else { value.map_children(unknown_as_null) }
}
