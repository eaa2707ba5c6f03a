//! A configured provider process, as the engine's [`Provider`].

mod apply;
mod apply_data;
mod ephemeral;
pub(crate) mod exchange;
mod import;
mod inputs;
mod plan;
mod previewed;
mod read;
mod search;
mod turns;
mod upgrade;

use std::collections::HashSet;
use std::hash::RandomState;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, InvokeRequest, PlanRequest, Planned, Provider,
    ProviderError, ReadRequest, Result, SearchRequest, UpdateRequest,
};
use stepwright::{Map, Object, async_trait};

use crate::hints::Hints;
use crate::rpc::{self, Client, proto};
use crate::saved::{Saved, Source};
use crate::schema::{Block, Definition, Schema, Type};
use crate::wire::{self, Typed};
use crate::{config, marks};
use exchange::Exchange;
use previewed::Previewed;
use turns::Turns;

/// Providers refuse a host that they take for too old.
const TERRAFORM_VERSION: &str = "1.13.0";
const STOP_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Host {
    client: Arc<Client>,
    schema: Arc<Schema>,
    address: Arc<str>,
    version: Arc<str>,
    /// With their secret marks, to keep them out of messages.
    settings: Map,
    /// Hashes of the configurations that the provider has found no fault with.
    validated: Mutex<HashSet<u64>>,
    /// The provider's plans for changes, and its private data for deletes.
    previewed: Previewed,
    /// The older versions whose objects a run has been told are upgraded.
    named_upgrades: Arc<Mutex<HashSet<Arc<str>>>>,
    hasher: RandomState,
    /// Taken by each call that reaches the provider's server.
    turns: Turns,
}

impl Host {
    pub(crate) async fn configure(
        client: Client,
        schema: Arc<Schema>,
        (address, version): (Arc<str>, Arc<str>),
        settings: &Map,
        call: &Call,
    ) -> Result<Host> {
        let block = schema.settings();
        let settings = marks::by_schema(block, &config::convert_settings(block, settings)?);
        let config = Some(encode(block, &settings, &Map::new())?);
        let exchange = Exchange::new(&client, call).hiding(&settings);
        let answer = exchange.ask(rpc::VALIDATE_SETTINGS, &proto::ValidateSettings { config: config.clone() }).await?;
        exchange.check_diagnostics(answer.diagnostics)?;
        let request =
            proto::Configure { terraform_version: TERRAFORM_VERSION.into(), config, capabilities: proto::CAPABILITIES };
        exchange.check_diagnostics(exchange.ask(rpc::CONFIGURE, &request).await?.diagnostics)?;
        let (client, turns) = (Arc::new(client), Turns::new(block, &settings));
        let (validated, previewed, named_upgrades, hasher) = Default::default();
        Ok(Host { client, schema, address, version, settings, validated, previewed, named_upgrades, hasher, turns })
    }

    fn exchange<'a>(&'a self, call: &'a Call) -> Exchange<'a> {
        Exchange::new(&self.client, call).hiding(&self.settings)
    }

    /// A provider that takes a module's metadata must be sent null where there is none. What does not fit its schema is
    /// from another version of it.
    fn meta(&self, given: Option<&Map>) -> Option<proto::Encoded> {
        let block = self.schema.provider_meta()?;
        Some(given.and_then(|meta| encode(block, meta, &Map::new()).ok()).unwrap_or_else(null))
    }

    /// The object to store for a provider's answer, secret where its schema or `model` is.
    fn object(&self, definition: &Definition, answer: Answer, model: &Map, sensitive: Sensitive<'_>) -> Object {
        let block = &definition.block;
        let values = marks::null_write_only(block, &answer.state.values);
        let outputs = marks::restore(block, &values, model);
        let paths = match sensitive {
            Sensitive::AsMarked => marks::sensitive_paths_and(block, &outputs, &[]),
            Sensitive::Listed(listed) => marks::sensitive_paths_and(block, &values, listed),
        };
        let saved = Saved {
            type_name: Some(definition.name.clone()),
            provider: self.address.clone(),
            source: Source::Provider(self.version.clone()),
            schema_version: definition.version,
            data: answer.private,
            identity: answer.identity,
            types: answer.state.types,
            sensitive: paths,
            meta: answer.meta,
        };
        saved.into_object(outputs)
    }
}

/// What a provider said of an object that exists.
struct Answer {
    state: Typed,
    private: Bytes,
    identity: Option<(i64, Map)>,
    /// The module's metadata that it was asked with.
    meta: Option<Map>,
}

/// Which paths an exported object calls sensitive. The engine marks more than Terraform would, and
/// Terraform plans an update wherever its own marks differ, so only a configuration may add to them.
enum Sensitive<'a> {
    AsMarked,
    /// These, and those of the schema.
    Listed(&'a [stepwright::Value]),
}

/// A stored object, as a request carries it.
struct Prior {
    saved: Saved,
    state: proto::Encoded,
    private: Bytes,
    identity: Option<proto::Identity>,
}

impl Prior {
    fn of(definition: &Definition, object: Option<&Object>) -> Result<Prior> {
        let Some(object) = object else {
            return Ok(Prior { saved: Saved::default(), state: null(), private: Bytes::new(), identity: None });
        };
        let saved = Saved::of(object)?;
        let identity = match (&definition.identity, &saved.identity) {
            (Some((_, block)), Some((_, identity))) => Some(encode(block, identity, &Map::new())?),
            _ => None,
        };
        Ok(Prior {
            state: encode(&definition.block, &with_id(definition, object), &saved.types)?,
            private: saved.data.clone(),
            identity: identity.map(|value| proto::Identity { value: Some(value) }),
            saved,
        })
    }
}

/// An object's properties. One that was recorded by hand has its id only beside them, and without it
/// the old SDK would report a delete and do nothing.
fn with_id(definition: &Definition, object: &Object) -> Map {
    let lacks_id = object.private.is_empty() && object.outputs["id"].is_null();
    let takes_id = || definition.block.property("id").is_some_and(|id| matches!(id.value_type, Type::String));
    if lacks_id && takes_id() { object.outputs.with("id", &object.id) } else { object.outputs.clone() }
}

fn null() -> proto::Encoded {
    Bytes::from_static(wire::NIL).into()
}

fn encode(block: &Block, object: &Map, types: &Map) -> Result<proto::Encoded> {
    let encoded = wire::encode(block, object, types).map(|bytes| Bytes::from(bytes).into());
    encoded
        .map_err(|cause| ProviderError::failed(format_args!("the object does not fit the provider's schema: {cause}")))
}

/// The object in an answer; `None` if it is null or left out.
fn decode(block: &Block, encoded: Option<&proto::Encoded>) -> Result<Option<Typed>> {
    let decoded = match encoded {
        Some(encoded) if !encoded.msgpack.is_empty() => wire::decode(block, &encoded.msgpack),
        Some(encoded) if !encoded.json.is_empty() => wire::from_json(block, &encoded.json),
        _ => Ok(None),
    };
    decoded.map_err(|cause| provider_bug(format_args!("sent a value that does not fit its own schema: {cause}")))
}

/// Like [`decode`], where the object may hold no unknowns.
fn decode_known(block: &Block, encoded: Option<&proto::Encoded>) -> Result<Option<Typed>> {
    match decode(block, encoded)? {
        Some(object) if object.values.has_unknown() => Err(provider_bug("left a value unknown")),
        decoded => Ok(decoded),
    }
}

fn decode_identity(definition: &Definition, identity: Option<&proto::Identity>) -> Result<Option<(i64, Map)>> {
    let Some((version, block)) = &definition.identity else { return Ok(None) };
    let identity = decode(block, identity.and_then(|it| it.value.as_ref()))?;
    Ok(identity.map(|it| (*version, it.values)).filter(|(_, values)| !values.has_unknown()))
}

fn provider_bug(did: impl std::fmt::Display) -> ProviderError {
    ProviderError::failed(format_args!("the provider {did}. This is a bug in the provider; report it to its makers"))
}

/// An answer that was put off holds nothing to go on, and we never allow one.
fn refuse_deferral(deferred: Option<&proto::Present>) -> Result<()> {
    deferred.map_or(Ok(()), |_| Err(provider_bug("put off its answer, which this host does not allow")))
}

#[async_trait]
impl Provider for Host {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        self.plan_change(&request, self.exchange(call)).await
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let _turn = self.turns.take(call).await?;
        self.apply_planned(&request.urn, None, &request.planned, call).await
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        let _turn = self.turns.take(call).await?;
        self.apply_planned(&request.urn, Some(&request.prior), &request.planned, call).await
    }

    async fn plan_delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        self.preview_destroy(&request, call).await
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        let _turn = self.turns.take(call).await?;
        self.destroy(&request, call).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let _turn = self.turns.take(call).await?;
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let exchange = self.exchange(call).hiding(&request.inputs);
        Ok(self.read_object(definition, &request.object, exchange).await?.map(Found::from))
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        let _turn = self.turns.take(call).await?;
        self.import_object(&request, call).await
    }

    async fn search(&self, request: SearchRequest, call: &Call) -> Result<Option<Found>> {
        let _turn = self.turns.take(call).await?;
        self.search_for(&request, call).await
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let saved = Saved::of(&request.object)?;
        if self.wrote(definition, &saved) {
            return Ok(None);
        }
        // Boxed, so that the usual case does not allocate room for the rare one.
        let mut found = Found::from(Box::pin(self.upgrade_object(definition, &request, saved, call)).await?);
        found.marks_secrets = true;
        Ok(Some(found))
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        let _turn = self.turns.take(call).await?;
        match Hints::unpack(&request.hints) {
            Some(hints) if hints.is_ephemeral => self.open_ephemeral(&request, &hints, call).await,
            hints => self.read_data(&request, hints.as_ref(), call).await,
        }
    }

    async fn plan_invoke(&self, request: InvokeRequest, _call: &Call) -> Result<Map> {
        self.plan_data(&request)
    }

    async fn cancel(&self) {
        // An error is ignored: if the provider has died, the calls under way fail and report that.
        _ = tokio::time::timeout(STOP_LIMIT, self.client.call(rpc::STOP, &())).await;
    }

    fn is_alive(&self) -> bool {
        self.client.is_alive()
    }

    async fn close(&self) {
        self.client.shut_down().await;
    }
}
