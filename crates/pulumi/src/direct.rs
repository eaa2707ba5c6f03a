//! Pulumi's types on a Terraform provider, with no bridge between.
//!
//! The state holds inputs and outputs under Pulumi's names, as programs see them. Each call turns
//! them into Terraform's and back.

mod names;
mod overrides;
mod shape;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::model::Options;
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Found, ImportRequest, InvokeRequest, Package, PlanRequest, Planned, Provider,
    ProviderError, ProviderErrorKind, ReadRequest, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, Urn, Value, async_trait};
use stepwright_internal::inherit_secrecy;
use stepwright_terraform::schema::{Schema, Type};
use stepwright_terraform::{Terraform, state};
use tokio::sync::OnceCell;

use crate::meta::schema_version;
use names::Kind;
use shape::Fields;

/// Pulumi needs an id where Terraform has none.
const NO_ID: &str = "none";

/// Where the schema of a package comes from.
#[derive(Clone)]
pub(crate) struct Translator {
    pub(crate) terraform: Terraform,
    pub(crate) package: Package,
    /// The settings come from an SDK, which gives structured ones as JSON text.
    pub(crate) from_sdk: bool,
}

impl Translator {
    async fn schema(&self) -> Result<Arc<Schema>> {
        let schema = self.terraform.schema(&self.package).await?;
        schema.ok_or_else(|| {
            ProviderError::failed(format_args!("the provider {} is no longer installed", self.package.name))
        })
    }

    /// A program on an SDK was written for the plugin, and a fault that Terraform's provider finds may be only in the
    /// translation.
    pub(crate) fn with_advice(&self, error: ProviderError) -> ProviderError {
        if !self.from_sdk {
            return error;
        }
        error.and(ProviderError::failed(format_args!(
            "that is from Terraform's provider, which stands in because the plugin pulumi-resource-{} is not installed; \
             `stepwright install` gets it",
            self.package.name
        )))
    }

    /// The settings under Terraform's names. Those that have them already stay as they are.
    pub(crate) async fn settings(&self, mut request: SettingsRequest) -> Result<SettingsRequest> {
        let is_camel = |name: &Arc<str>| name.contains(char::is_uppercase);
        if request.settings.is_empty() || !self.from_sdk && !request.settings.keys().any(is_camel) {
            return Ok(request);
        }
        let schema = self.schema().await?;
        let fields = Fields::of(schema.settings(), &self.package.name)?;
        let parsed = request.settings.map_values(|name, value| {
            let property = schema.settings().property(fields.terraform_name(name));
            let is_structured = property.is_some_and(|it| !matches!(it.value_type, Type::String | Type::Dynamic));
            let parsed = value.as_str().filter(|_| is_structured).and_then(|text| Value::from_json(text).ok());
            parsed.map_or_else(|| value.clone(), |parsed| parsed.secret_if(value.is_secret()))
        });
        request.settings = fields.config(&parsed);
        Ok(request)
    }
}

/// Serves Pulumi's types. Stopping and closing the provider is left to whoever made it.
pub(crate) struct Direct {
    provider: Arc<dyn Provider>,
    translator: Translator,
    schema: OnceCell<Arc<Schema>>,
    types: Mutex<HashMap<(Kind, String), Arc<Translation>>>,
}

/// One resource type or function, in both languages.
struct Translation {
    terraform_name: String,
    fields: Fields,
}

impl Direct {
    pub(crate) fn new(provider: Arc<dyn Provider>, translator: Translator) -> Direct {
        Direct { provider, translator, schema: OnceCell::new(), types: Mutex::default() }
    }

    async fn translation(&self, kind: Kind, token: &str) -> Result<Arc<Translation>> {
        let schema = self.schema.get_or_try_init(|| self.translator.schema()).await?;
        let (mut types, key) = (self.types.lock(), (kind, token.to_owned()));
        if let Some(known) = types.get(&key) {
            return Ok(known.clone());
        }
        let (name, block) = match kind {
            Kind::Resource => names::find(kind, token, schema.resource_types()).map(|it| (it, schema.resource(it)))?,
            Kind::Function => names::find(kind, token, schema.data_sources()).map(|it| (it, schema.data_source(it)))?,
        };
        let translation = Translation { terraform_name: name.into(), fields: Fields::of(block?, name)? };
        Ok(types.entry(key).or_insert(Arc::new(translation)).clone())
    }

    /// The translation of a resource's type, with `urn` changed to name Terraform's.
    async fn retype(&self, urn: &mut Urn) -> Result<Arc<Translation>> {
        let it = self.translation(Kind::Resource, urn.type_name()).await?;
        *urn = Urn::new(urn.stack(), urn.project(), None, &it.terraform_name, urn.name())
            .map_err(ProviderError::failed)?;
        Ok(it)
    }
}

impl Translation {
    fn to_terraform(&self, object: &mut Object) {
        object.outputs = self.fields.state(&object.outputs);
    }

    fn options_to_terraform(&self, options: &mut Arc<Options>) {
        let options = Arc::make_mut(options);
        options.ignore_changes.iter_mut().for_each(|path| *path = self.fields.terraform_path(path));
        // The engine applies these options itself. They hold Pulumi's names, which the Terraform host would warn of
        // as typos.
        options.replace_on_changes = Default::default();
        options.additional_secret_outputs = Default::default();
    }

    fn to_pulumi(&self, mut object: Object) -> Object {
        object.outputs = self.fields.pulumi(&object.outputs);
        if object.id.is_null() {
            object.id = NO_ID.into();
        }
        object
    }

    fn found_to_pulumi(&self, found: Result<Option<Found>>) -> Result<Option<Found>> {
        let Some(mut found) = found.map_err(|error| self.error_to_pulumi(error))? else { return Ok(None) };
        found.inputs = found.inputs.map(|inputs| self.fields.pulumi(&inputs));
        found.object = self.to_pulumi(found.object);
        Ok(Some(found))
    }

    fn applied_to_pulumi(&self, applied: Result<Object>) -> Result<Object> {
        applied.map(|object| self.to_pulumi(object)).map_err(|error| self.error_to_pulumi(error))
    }

    fn error_to_pulumi(&self, error: ProviderError) -> ProviderError {
        if let Some(object) = error.object().cloned() {
            return error.leaving(self.to_pulumi(object));
        }
        let problems = error.problems().map(|(path, message)| match path {
            Some(path) => ProviderError::invalid(self.fields.pulumi_path(path), message),
            None => ProviderError::failed(message),
        });
        problems.reduce(ProviderError::and).filter(|_| error.kind() == ProviderErrorKind::Failed).unwrap_or(error)
    }
}

/// Upgrades an object that the bridge made. `request` has Terraform's names; `stored` has Pulumi's.
async fn upgrade_bridged(
    provider: &dyn Provider,
    mut request: ReadRequest,
    stored: &Map,
    call: &Call,
) -> Result<Option<Found>> {
    let marked = request.object.outputs.clone();
    if marked["id"].is_null() {
        request.object.outputs = marked.with("id", &request.object.id);
    }
    if let Some(version) = schema_version(stored) {
        state::set_schema_version(&mut request.object, request.urn.type_name(), version);
    }
    let mut found = provider.upgrade(request, call).await?;
    if let Some(found) = &mut found {
        found.object.outputs = inherit_secrecy(&found.object.outputs, &marked, &[]);
    }
    Ok(found)
}

#[async_trait]
impl Provider for Direct {
    async fn plan(&self, mut request: PlanRequest, call: &Call) -> Result<Planned> {
        let it = self.retype(&mut request.urn).await?;
        for inputs in [&mut request.inputs, &mut request.written, &mut request.prior_inputs] {
            *inputs = it.fields.config(inputs);
        }
        request.prior.iter_mut().for_each(|prior| it.to_terraform(prior));
        it.options_to_terraform(&mut request.options);
        let planned = self.provider.plan(request, call).await;
        let mut planned = planned.map_err(|error| self.translator.with_advice(it.error_to_pulumi(error)))?;
        (planned.inputs, planned.state) = (it.fields.pulumi(&planned.inputs), it.fields.pulumi(&planned.state));
        planned.forcing.iter_mut().chain(&mut planned.write_only).for_each(|path| *path = it.fields.pulumi_path(path));
        // Pulumi's programs count on the new object being there before the old one goes.
        planned.delete_first = false;
        Ok(planned)
    }

    async fn create(&self, mut request: CreateRequest, call: &Call) -> Result<Object> {
        let it = self.retype(&mut request.urn).await?;
        (request.inputs, request.planned.state) =
            (it.fields.config(&request.inputs), it.fields.state(&request.planned.state));
        it.applied_to_pulumi(self.provider.create(request, call).await)
    }

    async fn update(&self, mut request: UpdateRequest, call: &Call) -> Result<Object> {
        let it = self.retype(&mut request.urn).await?;
        for inputs in [&mut request.inputs, &mut request.written, &mut request.prior_inputs] {
            *inputs = it.fields.config(inputs);
        }
        request.planned.state = it.fields.state(&request.planned.state);
        it.to_terraform(&mut request.prior);
        it.options_to_terraform(&mut request.options);
        it.applied_to_pulumi(self.provider.update(request, call).await)
    }

    async fn plan_delete(&self, mut request: DeleteRequest, call: &Call) -> Result<()> {
        let it = self.retype(&mut request.urn).await?;
        it.to_terraform(&mut request.object);
        self.provider.plan_delete(request, call).await.map_err(|error| it.error_to_pulumi(error))
    }

    async fn delete(&self, mut request: DeleteRequest, call: &Call) -> Result<()> {
        let it = self.retype(&mut request.urn).await?;
        it.to_terraform(&mut request.object);
        self.provider.delete(request, call).await.map_err(|error| it.error_to_pulumi(error))
    }

    async fn read(&self, mut request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let it = self.retype(&mut request.urn).await?;
        it.to_terraform(&mut request.object);
        it.found_to_pulumi(self.provider.read(request, call).await)
    }

    async fn import(&self, mut request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        let it = self.retype(&mut request.urn).await?;
        request.hints = it.fields.config(&request.hints);
        it.found_to_pulumi(self.provider.import(request, call).await)
    }

    async fn upgrade(&self, mut request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let it = self.retype(&mut request.urn).await?;
        let stored = request.object.clone();
        it.to_terraform(&mut request.object);
        if stored.private.is_empty() {
            let upgraded = upgrade_bridged(&*self.provider, request, &stored.outputs, call).await;
            return it.found_to_pulumi(upgraded);
        }
        it.found_to_pulumi(self.provider.upgrade(request, call).await)
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        let it = self.translation(Kind::Function, &request.function).await?;
        let request = InvokeRequest::new(&it.terraform_name, it.fields.config(&request.arguments));
        let result = self.provider.invoke(request, call).await;
        Ok(it.fields.pulumi(&result.map_err(|error| self.translator.with_advice(it.error_to_pulumi(error)))?))
    }

    async fn relay(&self, _: &str, _: Vec<u8>, _: &Call) -> Result<Vec<u8>> {
        Err(self.translator.with_advice(ProviderError::unsupported("components or methods")))
    }
}
