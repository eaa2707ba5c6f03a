//! A configured plugin, as the engine's [`Provider`].

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use prost::Message;
use stepwright::model::Options;
use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, Found, ImportRequest, InvokeRequest, PlanRequest, Planned, Provider,
    ProviderError, ReadRequest, Result, UpdateRequest,
};
use stepwright::{Map, Object, Path, Urn, Value, async_trait};
use stepwright_internal::restore_ignored;

use super::client::{Change, Client};
use super::logs::Subject;
use super::plan::planned;
use super::schema::{self, Schema};
use crate::marks::with_marks_of;
use crate::meta::with_meta;
use crate::monitor::has_error_hooks;
use crate::proto::provider as proto;
use crate::proto::value::Struct;
use crate::relay::{CALL, CONSTRUCT};
use crate::token::FULL_TOKEN;
use crate::wire;

/// The input, and the output, that holds a dynamic provider's code.
const DYNAMIC_CODE: &str = "__provider";

pub(super) struct Host {
    client: Client,
    schema: Arc<Schema>,
    is_dynamic: bool,
    /// Set once it has previewed a change, and true once that run has ended.
    is_retired: OnceLock<Arc<AtomicBool>>,
}

/// A resource, as calls to the plugin name it.
struct Named<'a> {
    subject: Subject,
    schema: &'a schema::Resource,
}

impl Named<'_> {
    /// The URN, the name and the type, which every request repeats.
    fn parts(&self) -> (String, String, String) {
        let urn = &self.subject.spelt;
        (urn.to_string(), urn.name().into(), urn.type_name().into())
    }

    /// An object as it is stored. An export needs its full token, and has no plugin to ask.
    fn stored(&self, mut object: Object) -> Object {
        object.outputs = self.schema.mark_outputs(&object.outputs);
        if self.subject.spelt != self.subject.urn {
            object.private = object.private.with(FULL_TOKEN, self.subject.spelt.type_name());
        }
        object
    }

    fn stored_if_left(&self, error: ProviderError) -> ProviderError {
        error.object().cloned().into_iter().fold(error, |error, object| error.leaving(self.stored(object)))
    }
}

impl Host {
    pub(super) fn new(client: Client, schema: Arc<Schema>, is_dynamic: bool) -> Host {
        Host { client, schema, is_dynamic, is_retired: OnceLock::new() }
    }

    /// Under Pulumi no process applies what it has previewed, so a plugin may remember objects that were never made.
    fn retire_after_this_run(&self, call: &Call) {
        self.is_retired.get_or_init(|| {
            let is_retired = Arc::new(AtomicBool::new(false));
            let flag = is_retired.clone();
            call.when_run_ends(async move {
                flag.store(true, Relaxed);
                Ok(())
            });
            is_retired
        });
    }

    async fn named(&self, urn: &Urn, call: &Call) -> Result<Named<'_>> {
        static UNDESCRIBED: LazyLock<schema::Resource> = LazyLock::new(Default::default);
        let Some((token, schema)) = self.schema.resource(urn.type_name(), &self.client, call).await? else {
            return Ok(Named { subject: Subject { urn: urn.clone(), spelt: urn.clone() }, schema: &UNDESCRIBED });
        };
        let parents = urn.types().strip_suffix(urn.type_name()).unwrap_or_default();
        let spelt = format!("urn:pulumi:{}::{}::{parents}{token}::{}", urn.stack(), urn.project(), urn.name());
        Ok(Named {
            subject: Subject { urn: urn.clone(), spelt: spelt.parse().map_err(ProviderError::failed)? },
            schema,
        })
    }

    /// The outputs of a stored object. A dynamic provider runs the code in them, which must be the latest that the
    /// program gave, even if that changed nothing else.
    fn old_outputs(&self, object: &Object, inputs: &Map) -> Map {
        let code = inputs.filtered(|name, _| self.is_dynamic && name == DYNAMIC_CODE);
        with_meta(object).merged(&code)
    }

    fn create_request(&self, named: &Named<'_>, inputs: &Map, call: &Call) -> proto::CreateRequest {
        let ((urn, name, r#type), properties) = (named.parts(), self.client.encode(inputs));
        proto::CreateRequest { urn, properties, timeout: seconds(call), preview: false, name, r#type }
    }

    fn update_request(&self, named: &Named<'_>, request: &UpdateRequest, call: &Call) -> proto::UpdateRequest {
        let (urn, name, r#type) = named.parts();
        proto::UpdateRequest {
            id: id_of(&request.prior),
            urn,
            olds: self.client.encode(&self.old_outputs(&request.prior, &request.prior_inputs)),
            news: self.client.encode(&request.planned.inputs),
            timeout: seconds(call),
            ignore_changes: ignored(&request.options),
            preview: false,
            old_inputs: self.client.encode(&request.prior_inputs),
            name,
            r#type,
        }
    }

    async fn diff(
        &self,
        named: &Named<'_>,
        request: &PlanRequest,
        inputs: &Map,
        call: &Call,
    ) -> Result<proto::DiffResponse> {
        let Some(prior) = &request.prior else { return Ok(proto::DiffResponse::default()) };
        let (urn, name, r#type) = named.parts();
        // Some plugins take a new secret mark for a change, and the engine marks more than Pulumi does. Others need the
        // marks on outputs of their own, so those stay.
        let encode = |values: &Map| {
            self.client.remember_secrets(values);
            self.client.encode(&values.map_values(|name, value| with_marks_of(value, &request.prior_inputs[name])))
        };
        let diff = proto::DiffRequest {
            id: id_of(prior),
            urn,
            olds: encode(&self.old_outputs(prior, &request.prior_inputs)),
            news: encode(inputs),
            ignore_changes: ignored(&request.options),
            old_inputs: self.client.encode(&request.prior_inputs),
            name,
            r#type,
        };
        Ok(self.client.ask("Diff", diff, Some(&named.subject), call).await?.unwrap_or_default())
    }

    /// The outputs that the plugin expects of a create or an update, which it is told only to preview.
    async fn estimate(&self, named: &Named<'_>, request: PlanRequest, planned: &Planned, call: &Call) -> Result<Map> {
        self.retire_after_this_run(call);
        let (client, subject) = (&self.client, Some(&named.subject));
        let properties = if request.prior.is_some() {
            let update = self.update_request(named, &UpdateRequest::new(request, planned.clone()), call);
            let answer = client.ask("Update", proto::UpdateRequest { preview: true, ..update }, subject, call).await?;
            answer.and_then(|it: proto::UpdateResponse| it.properties)
        } else {
            let create = self.create_request(named, &planned.inputs, call);
            let answer = client.ask("Create", proto::CreateRequest { preview: true, ..create }, subject, call).await?;
            answer.and_then(|it: proto::CreateResponse| it.properties)
        };
        // An update keeps the id, and a create's is not known, whatever an output of that name says.
        Ok(named.schema.mark_outputs(&client.decode(properties, &[&planned.inputs])?).without("id"))
    }

    async fn look_up(&self, urn: &Urn, old: &Object, inputs: Option<&Map>, call: &Call) -> Result<Option<Found>> {
        let (client, named, no_inputs) = (&self.client, self.named(urn, call).await?, Map::new());
        let (urn, name, r#type) = named.parts();
        let sent = [inputs.unwrap_or(&no_inputs), &old.outputs];
        let (properties, inputs) =
            (self.client.encode(&self.old_outputs(old, sent[0])), inputs.and_then(|it| client.encode(it)));
        let read = proto::ReadRequest { id: id_of(old), urn, properties, inputs, name, r#type, timeout: seconds(call) };
        let (answer, problems) = client.read(read, &named.subject, call).await?;
        if answer.id.is_empty() {
            return Ok(None);
        }
        let id = Value::from(answer.id).secret_if(old.id.is_secret());
        let object = client.object(id, answer.properties, &sent).map_err(|error| named.stored_if_left(error))?;
        let mut found = Found::from(named.stored(object));
        (found.object.tainted, found.problems) = (old.tainted, problems);
        found.inputs = answer.inputs.map(|read| client.decode(Some(read), &sent[..1])).transpose()?;
        Ok(Some(found))
    }

    /// Whether the plugin says that the stored inputs would change nothing in what was `found`. Pulumi tells drift so.
    async fn matches_inputs(&self, stored: ReadRequest, found: &Found, call: &Call) -> Result<bool> {
        let named = self.named(&stored.urn, call).await?;
        let read = found.inputs.as_ref().unwrap_or(&stored.inputs);
        let (asked, _) = restore_ignored(&stored.inputs, read, &stored.options.ignore_changes);
        let mut request = PlanRequest::new(stored.urn, asked);
        (request.prior, request.prior_inputs) = (Some(found.object.clone()), read.clone());
        request.options = stored.options;
        Ok(self.diff(&named, &request, &request.inputs, call).await?.changes == proto::NO_CHANGES)
    }

    /// Values from a program, as they are unless the plugin cannot take those that name what they are made from.
    fn accepted(&self, values: Option<Struct>) -> Result<Option<Struct>> {
        let encoded = self.client.encode(&wire::decode(values.clone()).map_err(ProviderError::failed)?);
        Ok(if self.client.accepts.outputs { values } else { encoded })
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
        let (client, named) = (&self.client, self.named(&request.urn, call).await?);
        if named.schema.is_component {
            let token = request.urn.type_name();
            return Err(ProviderError::failed(format_args!(
                "{token:?} is a packaged component, which only a program on one of Pulumi's SDKs can use"
            )));
        }
        let ((urn, name, r#type), given) = (named.parts(), named.schema.complete(&request.inputs));
        let old_inputs = request.confirmed_inputs.as_ref().unwrap_or(&request.prior_inputs);
        let olds = client.encode(&if request.prior.is_some() { old_inputs.clone() } else { Map::new() });
        let (news, random_seed) = (client.encode(&given), request.seed.into());
        let check = proto::CheckRequest { urn, olds, news, random_seed, name, r#type };
        let inputs = client.check("Check", check, &given, Some(&named.subject), call).await?;
        let mut verdict = self.diff(&named, &request, &inputs, call).await?;
        let has_changed = |name: &&String| !inputs[name].equivalent(&request.prior_inputs[name]);
        verdict.replaces.extend(named.schema.forcing().filter(has_changed).map(|name| Path::key(&**name).to_string()));

        let mut planned = planned(&request, inputs, &verdict);
        let is_applied = matches!(planned.action, Action::Create | Action::Update)
            || (planned.action == Action::Same && request.unfinished);
        if is_applied && client.accepts.previews {
            (planned.is_estimate, planned.complete) = (true, false);
            if call.is_preview() {
                // A replacement may delete the old object first, which must not be staked on a retry.
                let may_be_retried = has_error_hooks(&request.options) && !request.is_replacement;
                match self.estimate(&named, request, &planned, call).await {
                    Ok(state) => planned.state = state,
                    Err(error) if may_be_retried => {
                        call.warn(format!("the plugin expects this to fail, unless an error hook mends that: {error}"));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        let (named, sent) = (self.named(&request.urn, call).await?, &request.planned.inputs);
        let change = Change { subject: &named.subject, id: &Value::Null, sent };
        let created = self.client.change("Create", self.create_request(&named, sent, call), change, call).await;
        let object = created.and_then(|proto::CreateResponse { id, properties }| match id.is_empty() {
            true => Err(ProviderError::unknown_outcome("the plugin reported a create, but gave no id")),
            false => self.client.object(id.into(), properties, &[sent]),
        });
        object.map(|object| named.stored(object)).map_err(|error| named.stored_if_left(error))
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        let (named, id, sent) = (self.named(&request.urn, call).await?, &request.prior.id, &request.planned.inputs);
        let change = Change { subject: &named.subject, id, sent };
        let updated = self.client.change("Update", self.update_request(&named, &request, call), change, call).await;
        let object =
            updated.and_then(|it: proto::UpdateResponse| self.client.object(id.clone(), it.properties, &[sent]));
        object.map(|object| named.stored(object)).map_err(|error| named.stored_if_left(error))
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        let (named, old) = (self.named(&request.urn, call).await?, &request.object);
        let (urn, name, r#type) = named.parts();
        let (properties, old_inputs) =
            (self.client.encode(&self.old_outputs(old, &request.inputs)), self.client.encode(&request.inputs));
        let delete =
            proto::DeleteRequest { id: id_of(old), urn, properties, timeout: seconds(call), old_inputs, name, r#type };
        let change = Change { subject: &named.subject, id: &old.id, sent: &old.outputs };
        self.client.change("Delete", delete, change, call).await.map_err(|error| named.stored_if_left(error))
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let Some(mut found) = self.look_up(&request.urn, &request.object, Some(&request.inputs), call).await? else {
            return Ok(None);
        };
        // A dynamic provider's `read` is optional, and its `diff` may look at anything.
        found.may_miss_changes = self.is_dynamic;
        if !self.is_dynamic && !found.object.outputs.equivalent(&request.object.outputs) {
            // What was read is of use even if the plugin cannot compare it.
            found.matches_inputs = self.matches_inputs(request, &found, call).await.unwrap_or(false);
        }
        Ok(Some(found))
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        // What a program says of an object that it reads is both its inputs and its state, as under Pulumi.
        let inputs = Some(&request.hints).filter(|hints| hints.keys().any(|name| !name.starts_with("__")));
        self.look_up(&request.urn, &Object::new(request.id, request.hints.clone()), inputs, call).await
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let stored = self.named(&request.urn, call).await?.stored(request.object.clone());
        Ok((stored != request.object).then(|| stored.into()))
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        let InvokeRequest { function, arguments, .. } = request;
        let tok = self.schema.function(&function, &self.client, call).await?.cloned().unwrap_or(function);
        let invoke = proto::InvokeRequest { tok, args: self.client.encode(&arguments), preview: call.is_preview() };
        let answer: Option<proto::InvokeResponse> = self.client.ask("Invoke", invoke, None, call).await?;
        let answer = answer.ok_or_else(|| ProviderError::unsupported("calling a function"))?;
        self.client.require_no(&answer.failures)?;
        self.client.decode(answer.r#return, &[&arguments])
    }

    async fn relay(&self, method: &str, message: Vec<u8>, call: &Call) -> Result<Vec<u8>> {
        let (client, unsupported) = (&self.client, || ProviderError::unsupported(method));
        match method {
            CONSTRUCT if !client.accepts.secrets => Err(ProviderError::unsupported("secrets, which a component needs")),
            CONSTRUCT => {
                let mut request = proto::ConstructRequest::decode(&*message).map_err(ProviderError::failed)?;
                request.inputs = self.accepted(request.inputs)?;
                let answer: Option<proto::ConstructResponse> = client.ask(method, request, None, call).await?;
                Ok(answer.ok_or_else(unsupported)?.encode_to_vec())
            }
            CALL => {
                let mut request = proto::CallRequest::decode(&*message).map_err(ProviderError::failed)?;
                request.args = self.accepted(request.args)?;
                let answer: proto::CallResponse =
                    client.ask(method, request, None, call).await?.ok_or_else(unsupported)?;
                client.require_no(&answer.failures).map(|()| answer.encode_to_vec())
            }
            _ => Err(unsupported()),
        }
    }

    fn marks_secret_settings(&self, _: &str) -> bool {
        // A dynamic provider is given the stack's whole configuration, with no marks.
        self.client.accepts.secrets && !self.is_dynamic
    }

    async fn cancel(&self) {
        self.client.cancel().await;
    }

    fn is_alive(&self) -> bool {
        self.client.is_alive() && !self.is_retired.get().is_some_and(|it| it.load(Relaxed))
    }

    async fn close(&self) {
        self.client.stop().await;
    }
}
