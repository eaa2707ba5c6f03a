//! Registering resources, and the outputs of components and the stack.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::SignedDuration;
use prost_types::value::Kind;
use stepwright::model::package_of;
use stepwright::{Alias, Answer, Map, Output, Resource, ResourceBuilder, Timeouts, Urn};

use super::{Answered, Known, Monitor, already_reported};
use crate::error::{Error, Result};
use crate::proto::monitor as proto;
use crate::token::ROOT_TYPE;
use crate::wire;

/// An SDK takes a provider with no id for one that is not known yet. We tell providers by URN alone.
const PROVIDER_ID: &str = "provider";

impl Monitor {
    pub(super) async fn register(&self, mut request: proto::Register) -> Answered<proto::Registered> {
        if request.type_name == ROOT_TYPE {
            return Ok(proto::Registered { urn: self.root.clone(), ..Default::default() });
        }
        let name = request.name.clone();
        let refuse = |error: Error| self.refuse(error.at(&name));
        let inputs = self.decode_values(request.object.take()).await.map_err(refuse)?;
        let resource = self.describe(&request, &inputs).map_err(refuse)?.declare().map_err(already_reported)?;
        let urn = resource.urn().to_string();
        let Some(mut known) = self.await_answer(&resource).await else {
            // The program goes on, so that what does not depend on this resource is still deployed.
            let failed = proto::Registered { urn, result: proto::FAILED, ..Default::default() };
            return if request.supports_result_reporting { Ok(failed) } else { Err(did_not_succeed(&name)) };
        };
        if resource.urn().is_provider() {
            (known.id, known.outputs) = (PROVIDER_ID.into(), inputs);
            self.known.lock().insert(urn.clone(), known.clone());
        }
        // A component's outputs are the program's to give.
        let object = request.custom.then(|| wire::encode(&known.outputs)).flatten();
        let unknown = request.custom && known.id.is_empty() && known.outputs.is_empty();
        Ok(proto::Registered { urn, id: known.id, object, result: proto::SUCCEEDED, unknown })
    }

    /// Waits for a resource's step, and remembers it for later calls; `None` unless it succeeded.
    pub(super) async fn await_answer(&self, resource: &Resource) -> Option<Known> {
        let answer = self.cx.answer(resource).await;
        let mut known = Known { resource: Some(resource.clone()), ..Known::default() };
        if let Answer::Done(done) = &answer {
            if !done.complete || done.id.is_unknown() {
                self.cx.mark_incomplete();
            }
            if done.id.is_secret() {
                self.cx.conceal(&done.id);
                self.secret_ids.lock().add(&done.id);
            }
            self.note_secrets_and_unknowns(&done.outputs);
            (known.id, known.outputs) = (done.id.as_str().unwrap_or_default().into(), done.outputs.clone());
        }
        self.known.lock().insert(resource.urn().to_string(), known.clone());
        matches!(answer, Answer::Done(_)).then_some(known)
    }

    fn describe(&self, request: &proto::Register, inputs: &Map) -> Result<ResourceBuilder<'_>> {
        if let Some(feature) = unsupported(request) {
            return Err(Error::unsupported(format_args!("{feature} are not supported")));
        }
        let proto::Register { type_name, name, .. } = request;
        let mut builder = match request.custom {
            true => self.custom(type_name, name, &request.provider, &request.version)?,
            false => self.cx.component(type_name, name),
        };
        let dependencies = self.resources(&request.dependencies)?;
        for (property, value) in inputs.iter() {
            let sources = match request.property_dependencies.get(&**property) {
                Some(sources) => self.resources(&sources.urns)?,
                None if request.property_dependencies.is_empty() => dependencies.clone(),
                None => Vec::new(),
            };
            builder = builder.set(property.clone(), Output::resolved(value, sources));
        }
        builder = dependencies.iter().fold(builder, ResourceBuilder::depends_on);
        builder = self.resource(&request.parent)?.iter().fold(builder, ResourceBuilder::parent);
        builder = self.resource(&request.deleted_with)?.iter().fold(builder, ResourceBuilder::deleted_with);
        with_options(builder, request)
    }

    /// Starts to describe a resource that has a provider, or is one.
    pub(super) fn custom(
        &self,
        type_name: &str,
        name: &str,
        provider: &str,
        version: &str,
    ) -> Result<ResourceBuilder<'_>> {
        let provider = self.provider(provider, package_of(type_name))?;
        let builder = provider.iter().fold(self.cx.resource(type_name, name), ResourceBuilder::provider);
        Ok(given(version).into_iter().fold(builder, ResourceBuilder::version))
    }

    pub(super) async fn register_outputs(&self, request: proto::RegisterOutputs) -> Answered<()> {
        let refuse = |error: Error| self.refuse(error.at(format_args!("the outputs of {}", request.urn)));
        let outputs = self.decode_values(request.outputs.clone()).await.map_err(refuse)?;
        let named = outputs.iter().map(|(name, value)| (name.clone(), value));
        if request.urn == self.root {
            named.for_each(|(name, value)| self.cx.export(&*name, value));
            self.exported.store(true, Relaxed);
        } else if let Some(component) = self.resource(&request.urn).map_err(refuse)? {
            self.cx.register_outputs(&component, named).map_err(already_reported)?;
        }
        self.known.lock().entry(request.urn).and_modify(|known| known.outputs = outputs.clone());
        Ok(())
    }
}

pub(super) fn did_not_succeed(name: &str) -> tonic::Status {
    already_reported(format_args!("{name} did not succeed"))
}

/// Text, unless it is empty, which is how these messages leave it out.
pub(super) fn given(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn unsupported(request: &proto::Register) -> Option<&'static str> {
    let trigger = request.replacement_trigger.as_ref().and_then(|value| value.kind.as_ref());
    let features = [
        (request.remote, "components that a plugin constructs"),
        (!request.transforms.is_empty(), "transforms"),
        (!request.package_ref.is_empty(), "parameterized packages"),
        (!request.replace_with.is_empty(), "`replaceWith` options"),
        (!matches!(trigger, None | Some(Kind::NullValue(_))), "`replacementTrigger` options"),
        (!request.env_var_mappings.is_empty(), "`envVarMappings` options"),
    ];
    features.into_iter().find_map(|(is_used, feature)| is_used.then_some(feature))
}

fn with_options<'a>(mut builder: ResourceBuilder<'a>, request: &proto::Register) -> Result<ResourceBuilder<'a>> {
    let is_ordered = request.delete_before_replace || request.delete_before_replace_defined;
    let order = is_ordered.then_some(request.delete_before_replace);
    builder = order.into_iter().fold(builder, ResourceBuilder::delete_before_replace);
    builder = request.protect.into_iter().fold(builder, ResourceBuilder::protected);
    builder = request.retain_on_delete.into_iter().fold(builder, ResourceBuilder::retain_on_delete);
    builder = request.ignore_changes.iter().fold(builder, |builder, path| builder.ignore_changes(path));
    builder = request.replace_on_changes.iter().fold(builder, |builder, path| builder.replace_on_changes(path));
    builder = request.additional_secret_outputs.iter().fold(builder, ResourceBuilder::secret_output);
    builder = given(&request.import_id).into_iter().fold(builder, ResourceBuilder::import);
    for text in &request.alias_urns {
        builder = builder.alias(urn(text)?);
    }
    for old in &request.aliases {
        builder = builder.alias(alias(old)?);
    }
    let mut timeouts = Timeouts::default();
    if let Some(proto::Timeouts { create, update, delete }) = &request.timeouts {
        (timeouts.create, timeouts.update, timeouts.delete) = (duration(create)?, duration(update)?, duration(delete)?);
    }
    Ok(builder.timeouts(timeouts))
}

fn urn(text: &str) -> Result<Urn> {
    text.parse().map_err(|error| Error::invalid(error).at("an alias is wrong"))
}

fn alias(old: &proto::Alias) -> Result<Alias> {
    let Some(spec) = &old.spec else { return Ok(urn(&old.urn)?.into()) };
    let mut alias = Alias::default();
    alias = given(&spec.name).into_iter().fold(alias, Alias::name);
    alias = given(&spec.type_name).into_iter().fold(alias, Alias::type_name);
    alias = given(&spec.stack).into_iter().fold(alias, Alias::stack);
    alias = given(&spec.project).into_iter().fold(alias, Alias::project);
    Ok(match given(&spec.parent_urn) {
        Some(parent) => alias.parent(Some(urn(parent)?)),
        None if spec.no_parent => alias.parent(None),
        None => alias,
    })
}

/// Reads a duration as Go writes it. Zero means no limit.
fn duration(text: &str) -> Result<Option<Duration>> {
    if matches!(text, "" | "0") {
        return Ok(None);
    }
    let limit = text.parse::<SignedDuration>().ok().and_then(|limit| Duration::try_from(limit).ok());
    let limit =
        limit.ok_or_else(|| Error::invalid(format_args!("the timeout {text:?} is not a duration such as 1h30m")))?;
    Ok((!limit.is_zero()).then_some(limit))
}
