//! Reading resources that the stack does not own, and the outputs of other stacks.

use stepwright::model::package_of;
use stepwright::{Map, Resource, ResourceBuilder, Urn, Value};

use super::options::with_secrecy_of;
use super::providers::{self, NamedPlugin};
use super::register::await_answer;
use super::registrations::{Change, Registration};
use super::{Answered, Monitor};
use crate::builtin::STACK_REFERENCE;
use crate::error::{Error, Result};
use crate::proto::monitor as proto;
use crate::{marks, wire};

pub(super) async fn read(
    monitor: &Monitor,
    mut request: proto::ReadResourceRequest,
) -> Answered<proto::ReadResourceResponse> {
    let properties = request.properties.take();
    let refuse = |error: Error| monitor.verdict.refuse(error.at(&request.name));
    let hints = monitor.values.decode(properties).await.map_err(refuse)?;
    let provider = provider_of(monitor, &request).map_err(refuse)?;
    let described = describe(monitor, &request).map_err(refuse)?.provider(&provider).set_all(&hints);
    let resource = described.declare().map_err(|error| monitor.verdict.already_reported(error))?;
    let (parent, provider) = (request.parent.clone(), providers::reference_to(&provider));
    let answer = await_answer(monitor, &resource, Registration { parent, provider, ..Default::default() }).await;
    let (_, mut outputs) = answer.ok_or_else(|| monitor.verdict.did_not_succeed(&request.name))?;
    if request.r#type == STACK_REFERENCE {
        outputs = with_unopened_secrets(monitor, resource.urn(), outputs);
    }
    Ok(proto::ReadResourceResponse { urn: resource.urn().to_string(), properties: wire::encode(&outputs) })
}

fn provider_of(monitor: &Monitor, request: &proto::ReadResourceRequest) -> Result<Resource> {
    let named =
        NamedPlugin::of(&request.r#type, &request.version, &request.plugin_download_url, &request.plugin_checksums);
    let reference = match &*request.provider {
        "" => providers::inherited(&request.parent, package_of(&request.r#type), &monitor.registrations),
        own => own.into(),
    };
    monitor.providers.resolve(
        &reference,
        &monitor.providers.plugin(&request.package_ref, named)?,
        &monitor.registrations,
    )
}

fn describe<'a>(monitor: &'a Monitor, request: &proto::ReadResourceRequest) -> Result<ResourceBuilder<'a>> {
    let id = match &*request.id {
        "" | marks::UNKNOWN => Value::Unknown,
        id => monitor.values.with_secret_ids_marked(&id.into()),
    };
    let registrations = &monitor.registrations;
    let mut dependencies = registrations.resources(&request.dependencies)?;
    // An SDK does not say what an id is made from. Without that, this would seem to read the object that is replaced.
    dependencies.extend(registrations.replaced_so_far(&request.r#type, id.as_str().unwrap_or_default()));
    // Outside a preview, an id is unknown only if it is made from a resource that the run leaves out.
    let can_be_read = monitor.cx.is_preview() || !id.is_unknown();
    let mut builder = monitor.cx.resource(&request.r#type, &request.name).get(id);
    if can_be_read {
        builder = builder.read_without_target();
    }
    builder = dependencies.iter().fold(builder, ResourceBuilder::depends_on);
    builder = registrations.resource(&request.parent)?.iter().fold(builder, ResourceBuilder::parent);
    builder = request.additional_secret_outputs.iter().fold(builder, |builder, name| builder.secret_output(name));
    builder = with_secrecy_of(builder, &request.r#type);
    // As under Pulumi, an update does not keep a preview from reading. All that is made from the object would seem to change.
    let is_not_made_yet = |it: &Resource| registrations.change_of(it.urn().as_str()) == Change::NotMadeYet;
    Ok(builder.deferred_only_by(dependencies.into_iter().filter(is_not_made_yet)))
}

fn with_unopened_secrets(monitor: &Monitor, urn: &Urn, reference: Map) -> Map {
    let Some(opened) = reference["outputs"].as_map() else { return reference };
    let names = reference["secretOutputNames"].children().filter_map(Value::as_str);
    let unopened = names.filter(|name| !opened.contains(name)).map(|name| (name, monitor.values.unopened_secret()));
    let unopened: Map = unopened.collect();
    if !unopened.is_empty() {
        monitor.registrations.note_unopened_secrets(urn.as_str());
    }
    reference.with("outputs", opened.merged(&unopened))
}
