//! A configured plugin, as the engine's [`Provider`].

use std::collections::HashMap;

use prost_types::Struct;
use serde::Deserialize;
use serde::de::IgnoredAny;
use stepwright::model::Options;
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, InvokeRequest, PlanRequest, Planned, Provider,
    ProviderError, ReadRequest, Result, UpdateRequest,
};
use stepwright::{Map, Object, Urn, Value, async_trait};
use stepwright_internal::inherit_secrecy;
use tokio::sync::OnceCell;

use super::client::Client;
use super::plan::planned;
use crate::direct::meta::with_meta;
use crate::proto::provider as proto;
use crate::token::Token;

pub(super) struct Host {
    client: Client,
    tokens: OnceCell<Tokens>,
}

/// The part of a plugin's schema that names what it has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    resources: HashMap<String, IgnoredAny>,
    functions: HashMap<String, IgnoredAny>,
}

/// How a request names a resource.
#[derive(Clone)]
struct Named {
    urn: String,
    name: String,
    type_name: String,
}

impl Host {
    pub(super) fn new(client: Client, is_dynamic: bool) -> Host {
        Host { client, tokens: OnceCell::new_with(is_dynamic.then(Tokens::default)) }
    }

    /// The plugin's own spelling of a token, which a program file may shorten.
    async fn spell(&self, text: &str, call: &Call) -> String {
        let Some(token) = Token::parse(text).filter(|_| !text.contains('/')) else { return text.into() };
        let fetch = || async {
            // A plugin need not have a schema. Without one, tokens go as they are written.
            let schema: Option<proto::Schema> = self.client.ask("GetSchema", &(), call).await.unwrap_or_default();
            serde_json::from_str(&schema.unwrap_or_default().json).unwrap_or_default()
        };
        let Tokens { resources, functions } = self.tokens.get_or_init(fetch).await;
        let known = token.spellings().into_iter().find(|it| resources.contains_key(it) || functions.contains_key(it));
        known.unwrap_or_else(|| text.into())
    }

    async fn named(&self, urn: &Urn, call: &Call) -> Named {
        let type_name = self.spell(urn.type_name(), call).await;
        let parents = urn.types().strip_suffix(urn.type_name()).unwrap_or_default();
        let text = format!("urn:pulumi:{}::{}::{parents}{type_name}::{}", urn.stack(), urn.project(), urn.name());
        Named { urn: text, name: urn.name().into(), type_name }
    }

    /// The outputs after a change. The change has happened, even if they make no sense.
    fn outputs(&self, properties: Option<Struct>, inputs: &Map) -> Result<Map> {
        match self.client.decode(properties, &[inputs]).map_err(ProviderError::unknown_outcome)? {
            outputs if outputs.has_unknown() => {
                Err(ProviderError::unknown_outcome("the plugin left an output unknown"))
            }
            outputs => Ok(outputs),
        }
    }

    async fn look_up(&self, urn: &Urn, old: &Object, inputs: &Map, call: &Call) -> Result<Option<Found>> {
        let (client, Named { urn, name, type_name }) = (&self.client, self.named(urn, call).await);
        let (properties, sent) = (client.encode(&with_meta(old)), client.encode(inputs));
        let read = proto::Read { id: id_of(old), urn, properties, inputs: sent, name, type_name };
        let answer: Option<proto::ReadAnswer> = client.ask("Read", &read, call).await?;
        let answer = answer.ok_or_else(|| ProviderError::unsupported("reading a resource"))?;
        if answer.id.is_empty() {
            return Ok(None);
        }
        let id = Value::from(answer.id).secret_if(old.id.is_secret());
        let mut found = Found::from(Object::new(id, client.decode(answer.properties, &[inputs, &old.outputs])?));
        found.object.tainted = old.tainted;
        found.inputs = answer.inputs.map(|read| client.decode(Some(read), &[inputs])).transpose()?;
        Ok(Some(found))
    }
}

fn id_of(object: &Object) -> String {
    object.id.as_str().unwrap_or_default().into()
}

fn ignored(options: &Options) -> Vec<String> {
    options.ignore_changes.iter().map(ToString::to_string).collect()
}

fn seconds(call: &Call) -> f64 {
    call.timeout().unwrap_or_default().as_secs_f64()
}

#[async_trait]
impl Provider for Host {
    async fn plan(&self, request: PlanRequest, call: &Call) -> Result<Planned> {
        let (client, named) = (&self.client, self.named(&request.urn, call).await);
        let Named { urn, name, type_name } = named.clone();
        let olds = client.encode(&if request.prior.is_some() { request.prior_inputs.clone() } else { Map::new() });
        let check = proto::Check {
            urn,
            olds,
            news: client.encode(&request.inputs),
            seed: request.seed.into(),
            name,
            type_name,
        };
        let inputs = client.check("Check", &check, &request.inputs, call).await?;
        let Some(prior) = &request.prior else { return Ok(planned(&request, inputs, &proto::Verdict::default())) };
        let Named { urn, name, type_name } = named;
        let (olds, news, old_inputs) = (client.encode(&with_meta(prior)), client.encode(&inputs), check.olds);
        let ignore_changes = ignored(&request.options);
        let diff = proto::Diff { id: id_of(prior), urn, olds, news, ignore_changes, old_inputs, name, type_name };
        Ok(planned(&request, inputs, &client.ask("Diff", &diff, call).await?.unwrap_or_default()))
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let (inputs, Named { urn, name, type_name }) = (&request.planned.inputs, self.named(&request.urn, call).await);
        let create =
            proto::Create { urn, properties: self.client.encode(inputs), timeout: seconds(call), name, type_name };
        let created: proto::Created = self.client.change("Create", create, inputs, call).await?;
        if created.id.is_empty() {
            return Err(ProviderError::unknown_outcome("the plugin reported a create, but gave no id"));
        }
        Ok(Object::new(created.id, self.outputs(created.properties, inputs)?))
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        let (inputs, Named { urn, name, type_name }) = (&request.planned.inputs, self.named(&request.urn, call).await);
        let update = proto::Update {
            id: id_of(&request.prior),
            urn,
            olds: self.client.encode(&with_meta(&request.prior)),
            news: self.client.encode(inputs),
            timeout: seconds(call),
            ignore_changes: ignored(&request.options),
            old_inputs: self.client.encode(&request.prior_inputs),
            name,
            type_name,
        };
        let updated: proto::Updated = self.client.change("Update", update, inputs, call).await?;
        Ok(Object::new(request.prior.id, self.outputs(updated.properties, inputs)?))
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        let (old, Named { urn, name, type_name }) = (&request.object, self.named(&request.urn, call).await);
        let (properties, old_inputs) = (self.client.encode(&with_meta(old)), self.client.encode(&request.inputs));
        let delete =
            proto::Delete { id: id_of(old), urn, properties, timeout: seconds(call), old_inputs, name, type_name };
        self.client.change("Delete", delete, &old.outputs, call).await
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        self.look_up(&request.urn, &request.object, &request.inputs, call).await
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        self.look_up(&request.urn, &Object::new(request.id, request.hints), &Map::new(), call).await
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        let token = self.spell(&request.function, call).await;
        let invoke = proto::Invoke { token, arguments: self.client.encode(&request.arguments) };
        let answer = self.client.ask("Invoke", &invoke, call).await?;
        let result = self.client.checked(answer.ok_or_else(|| ProviderError::unsupported("calling a function"))?)?;
        Ok(inherit_secrecy(&result, &request.arguments, &[]))
    }

    async fn cancel(&self) {
        // An error is ignored: if the plugin has died, the calls under way fail and report that.
        _ = self.client.send::<(), ()>("Cancel", ()).await;
    }

    fn is_alive(&self) -> bool {
        self.client.is_alive()
    }

    async fn close(&self) {
        self.client.stop().await;
    }
}
