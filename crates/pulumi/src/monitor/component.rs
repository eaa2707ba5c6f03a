//! Packaged components, and methods. A plugin runs their code, and registers what that makes with this same monitor.

use prost::Message;
use stepwright::{Map, Resource, Severity, Urn};

use super::providers::{self, NamedPlugin};
use super::request::ResourceRequest;
use super::{Answered, Monitor};
use crate::error::{Error, Result};
use crate::proto::monitor::{self as proto, Dependencies};
use crate::proto::provider::{CallRequest, CallResponse, ConstructRequest, ConstructResponse};
use crate::proto::value::Struct;
use crate::relay::{CALL, CONSTRUCT, Envelope};
use crate::{marks, wire};

/// The argument of a method that is the resource it is called on.
const RECEIVER: &str = "__self__";

/// `None` while the settings of its provider are not known.
pub(super) async fn construct(
    monitor: &Monitor,
    wanted: &ResourceRequest,
) -> Result<Option<proto::RegisterResourceResponse>> {
    let (info, options) = (monitor.deployment_info(), wanted.options.clone());
    let provider = monitor.providers.resolve(&options.provider, &wanted.plugin, &monitor.registrations)?;
    let request = ConstructRequest {
        project: info.project,
        stack: info.stack,
        organization: info.organization,
        config: info.config,
        config_secret_keys: info.config_secret_keys,
        dry_run: info.dry_run,
        parallel: info.parallel,
        monitor_endpoint: monitor.briefing().address,
        r#type: wanted.type_name.clone(),
        name: wanted.name.clone(),
        parent: wanted.parent.clone(),
        input_dependencies: inspect(monitor, &wanted.inputs, wanted.input_dependencies.clone()).await?.1,
        inputs: wanted.inputs.clone(),
        accepts_output_values: true,
        protect: options.protect,
        providers: options.providers,
        dependencies: options.depends_on,
        additional_secret_outputs: options.additional_secret_outputs,
        custom_timeouts: options.custom_timeouts,
        deleted_with: options.deleted_with,
        delete_before_replace: options.delete_before_replace,
        ignore_changes: options.ignore_changes,
        replace_on_changes: options.replace_on_changes,
        retain_on_delete: options.retain_on_delete,
        resource_hooks: options.hooks,
        replace_with: options.replace_with,
        aliases: options.aliases,
        replacement_trigger: options.replacement_trigger,
    };
    let Some(ConstructResponse { urn, state, state_dependencies }) =
        relay(monitor, &provider, CONSTRUCT, request).await?
    else {
        return Ok(None);
    };
    monitor.registrations.allow(&urn);
    let (_, property_dependencies) = inspect(monitor, &state, state_dependencies).await?;
    Ok(Some(proto::RegisterResourceResponse { urn, object: state, property_dependencies, ..Default::default() }))
}

/// Keeps what is stored under a component that could not be constructed. Otherwise the preview would show it deleted.
pub(super) fn keep_contents(monitor: &Monitor, component: &Urn) {
    let stored = monitor.cx.stored();
    let mut parents: Vec<_> = stored.named(component.as_str()).map(|entry| entry.key).collect();
    while let Some(parent) = parents.pop() {
        let users = stored.users(parent).filter_map(|key| stored.get(key));
        for child in users.filter(|it| it.edges.parent == Some(parent)) {
            monitor.cx.keep_stored(&child.urn);
            parents.push(child.key);
        }
    }
    let why = "what it holds is not previewed, because its provider's settings are not known yet";
    monitor.cx.log(Severity::Warning, Some(component), why);
}

pub(super) async fn call(monitor: &Monitor, request: proto::ResourceCallRequest) -> Answered<CallResponse> {
    let method = request.tok.clone();
    call_method(monitor, request).await.map_err(|error| monitor.verdict.refuse(error.at(method)))
}

async fn call_method(monitor: &Monitor, request: proto::ResourceCallRequest) -> Result<CallResponse> {
    let (arguments, arg_dependencies) = inspect(monitor, &request.args, request.arg_dependencies.clone()).await?;
    let (info, provider) = (monitor.deployment_info(), provider_of(monitor, &request, &arguments)?);
    let call = CallRequest {
        project: info.project,
        stack: info.stack,
        organization: info.organization,
        config: info.config,
        config_secret_keys: info.config_secret_keys,
        dry_run: info.dry_run,
        parallel: info.parallel,
        monitor_endpoint: monitor.briefing().address,
        tok: request.tok,
        args: request.args,
        arg_dependencies,
        accepts_output_values: true,
    };
    // In a preview, an SDK takes what is left out for unknown.
    let mut answer: CallResponse = relay(monitor, &provider, CALL, call).await?.unwrap_or_default();
    answer.return_dependencies = inspect(monitor, &answer.r#return, answer.return_dependencies).await?.1;
    Ok(answer)
}

/// A provider serves its own methods. Those of a resource go to the provider that the call names, or else to the
/// resource's.
fn provider_of(monitor: &Monitor, request: &proto::ResourceCallRequest, arguments: &Map) -> Result<Resource> {
    let receiver = match arguments[RECEIVER].plain() {
        stepwright::Value::Tagged(reference) => reference.fields["urn"].as_str().unwrap_or_default(),
        _ => "",
    };
    let (resource, registrations) = (monitor.registrations.resource(receiver)?, &monitor.registrations);
    let reference = match resource.filter(|it| it.urn().is_provider()) {
        Some(provider) => providers::reference_to(&provider),
        None if request.provider.is_empty() => {
            registrations.read(receiver, |it| it.provider.clone()).unwrap_or_default()
        }
        None => request.provider.clone(),
    };
    let named =
        NamedPlugin::of(&request.tok, &request.version, &request.plugin_download_url, &request.plugin_checksums);
    monitor.providers.resolve(&reference, &monitor.providers.plugin(&request.package_ref, named)?, registrations)
}

async fn relay<A: Message + Default>(
    monitor: &Monitor,
    provider: &Resource,
    method: &str,
    request: impl Message,
) -> Result<Option<A>> {
    let envelope = Envelope { run: monitor.run, request: request.encode_to_vec() };
    let answer = monitor.cx.relay(provider, method, envelope.encode_to_vec()).await.map_err(Error::invalid)?;
    answer.map(|answer| A::decode(&*answer).map_err(Error::invalid)).transpose()
}

/// Notes the secrets and unknowns in a message that is passed on as it is. Gives its values, and the `listed`
/// dependencies with those that the values name themselves.
async fn inspect(monitor: &Monitor, message: &Option<Struct>, mut listed: Dependencies) -> Result<(Map, Dependencies)> {
    let data = wire::data(message.clone())?;
    for (name, value) in data.iter() {
        let urns = &mut listed.entry(name.to_string()).or_default().urns;
        marks::add_dependencies(value, urns);
        urns.sort_unstable();
        urns.dedup();
    }
    Ok((monitor.values.accept(&data).await?, listed))
}
