//! Registering resources, and the outputs of components and the stack.

use std::collections::BTreeMap;

use stepwright::{Answer, Map, Output, Resource, ResourceBuilder, Severity};

use super::registrations::{Change, Registration};
use super::request::{Kind, ResourceRequest, transformed};
use super::values::made_from_unopened_secret;
use super::{Answered, Monitor, component, hooks, options, providers};
use crate::error::{Error, Result};
use crate::proto::monitor as proto;
use crate::proto::value::Struct;
use crate::token::ROOT_TYPE;
use crate::{marks, wire};

pub(super) async fn register(
    monitor: &Monitor,
    request: proto::RegisterResourceRequest,
) -> Answered<proto::RegisterResourceResponse> {
    if request.r#type == ROOT_TYPE {
        return Ok(proto::RegisterResourceResponse { urn: monitor.registrations.root.clone(), ..Default::default() });
    }
    let (name, reports_results) = (request.name.clone(), request.supports_result_reporting);
    // Go's SDK would take an unknown inside a value for null. An output that is missing is unknown to it.
    let takes_partial_values = request.supports_partial_values;
    let as_understood = |outputs: &Map| outputs.filtered(|_, output| takes_partial_values || !output.has_unknown());
    let refuse = |error: Error| monitor.verdict.refuse(error.at(&name));
    let mut wanted = transformed(monitor, request).await.map_err(refuse)?;
    if wanted.kind == Kind::Packaged {
        match component::construct(monitor, &wanted).await.map_err(refuse)? {
            Some(constructed) if takes_partial_values => return Ok(constructed),
            Some(mut constructed) => {
                let known = as_understood(&wire::decode(constructed.object.clone()).map_err(refuse)?);
                constructed.object.iter_mut().for_each(|it| it.fields.retain(|name, _| known.contains(name)));
                return Ok(constructed);
            }
            None => wanted.kind = Kind::NotConstructed,
        }
    }
    let data = wire::data(wanted.inputs.take()).map_err(refuse)?;
    let inputs = monitor.values.accept(&data).await.map_err(refuse)?;
    let (builder, provider) = describe(monitor, &wanted, &inputs, &data).await.map_err(refuse)?;
    let resource = builder.declare().map_err(|error| monitor.verdict.already_reported(error))?;

    if wanted.kind == Kind::NotConstructed {
        component::keep_contents(monitor, resource.urn());
    }

    let is_custom = matches!(wanted.kind, Kind::Custom | Kind::Provider(_));
    let registration = Registration {
        passed_down: options::passed_down(&wanted.options),
        parent: wanted.parent,
        provider: provider.as_ref().map(providers::reference_to).unwrap_or_default(),
        providers: if is_custom { BTreeMap::new() } else { wanted.options.providers },
        transforms: wanted.transforms,
        outputs: if resource.urn().is_provider() { wanted.plugin.outputs_of_provider(inputs) } else { Map::new() },
        ..Registration::default()
    };
    let urn = resource.urn().to_string();
    let Some((id, outputs)) = await_answer(monitor, &resource, registration).await else {
        // The program goes on, so that what does not depend on this resource is still deployed.
        monitor.verdict.note_failure();
        let failed = proto::RegisterResourceResponse { urn, result: proto::FAILED, ..Default::default() };
        return if reports_results { Ok(failed) } else { Err(monitor.verdict.did_not_succeed(&name)) };
    };
    let (object, unknown) = (
        wire::encode(&as_understood(&outputs)).filter(|_| is_custom),
        is_custom && id.is_empty() && outputs.is_empty(),
    );
    Ok(proto::RegisterResourceResponse { urn, id, object, result: proto::SUCCEEDED, unknown, ..Default::default() })
}

/// The declaration, and the provider that it names. `data` is the `inputs` as the program sent them.
async fn describe<'a>(
    monitor: &'a Monitor,
    wanted: &ResourceRequest,
    inputs: &Map,
    data: &Map,
) -> Result<(ResourceBuilder<'a>, Option<Resource>)> {
    let (ResourceRequest { type_name, name, options, .. }, registrations) = (wanted, &monitor.registrations);
    let (mut builder, mut provider) = (monitor.cx.resource(type_name, name), None);
    let hooks = options.hooks.as_ref().and_then(hooks::names_in);
    match &wanted.kind {
        Kind::Custom => {
            let serving = monitor.providers.resolve(&options.provider, &wanted.plugin, registrations)?;
            // Under Pulumi an alias keeps the object, even if it names a type of another package.
            builder = options::with_secrecy_of(builder.provider(provider.insert(serving)).convert_aliased(), type_name);
            builder =
                registrations.resources(&options.replace_with)?.iter().fold(builder, ResourceBuilder::replace_with);
            builder = hooks.into_iter().fold(builder, |builder, names| monitor.hooks.attach(builder, names));
        }
        _ if hooks.is_some() => return Err(Error::unsupported("hooks on a component or a provider are not supported")),
        Kind::Provider(variables) => builder = wanted.plugin.serve(builder, variables),
        Kind::Component | Kind::Packaged => builder = monitor.cx.component(type_name, name),
        Kind::NotConstructed => builder = monitor.cx.component(type_name, name).provisional(),
    }
    if wanted.kind != Kind::Custom && !options.replace_with.is_empty() {
        let warning = format!("{name}: `replaceWith` has no effect on a component or a provider");
        monitor.cx.log(Severity::Warning, None, &warning);
    }
    for (property, value) in inputs.iter() {
        let mut sources = match wanted.input_dependencies.get(&**property) {
            Some(sources) => sources.urns.clone(),
            None if wanted.input_dependencies.is_empty() => options.depends_on.clone(),
            None => Vec::new(),
        };
        marks::add_dependencies(&data[property], &mut sources);
        // A program can encode or hash the stand-in for a secret, so what an input is made from counts, and not its text.
        let is_unopened = |urn: &String| registrations.read(urn, |it| it.has_unopened_secrets) == Some(true);
        if value.has_secret() && sources.iter().any(is_unopened) {
            return Err(made_from_unopened_secret().at(property));
        }
        builder = builder.set(property.clone(), Output::resolved(value, registrations.resources(&sources)?));
    }
    if let Some(trigger) = options.replacement_trigger.clone() {
        const NAME: &str = "replacementTrigger";
        let decoded = monitor.values.decode(Some(Struct { fields: [(NAME.into(), trigger)].into() })).await?;
        builder = builder.replacement_trigger(&decoded[NAME]);
    }
    builder = registrations.resource(&wanted.parent)?.iter().fold(builder, ResourceBuilder::parent);
    Ok((options::apply(builder, options, registrations)?, provider))
}

/// Waits for a resource's step, and remembers it for later calls. Gives its id and its outputs; `None` unless it
/// succeeded. An output that the `registration` has already takes the place of the step's own.
pub(super) async fn await_answer(
    monitor: &Monitor,
    resource: &Resource,
    mut registration: Registration,
) -> Option<(String, Map)> {
    let answer = monitor.cx.answer(resource).await;
    registration.resource = Some(resource.clone());
    if let Answer::Done(done) = &answer {
        if !done.complete || done.id.is_unknown() {
            monitor.cx.mark_incomplete();
        }
        if done.is_replaced() {
            monitor.registrations.note_replaced(resource, done.id.as_str().unwrap_or_default());
        }
        monitor.values.note_id(&done.id);
        monitor.values.note_held(&done.outputs);
        registration.id = done.id.as_str().unwrap_or_default().into();
        registration.outputs = done.outputs.without(crate::source::INTERNAL).merged(&registration.outputs);
        registration.change = match () {
            () if resource.urn().is_provider() => Change::None,
            () if done.id.is_unknown() => Change::NotMadeYet,
            () if done.is_altered() => Change::Altered,
            () => Change::None,
        };
    }
    let told = (registration.id.clone(), registration.outputs.clone());
    monitor.registrations.add(resource.urn().to_string(), registration);
    matches!(answer, Answer::Done(_)).then_some(told)
}

pub(super) async fn register_outputs(
    monitor: &Monitor,
    request: proto::RegisterResourceOutputsRequest,
) -> Answered<()> {
    let proto::RegisterResourceOutputsRequest { urn, outputs } = request;
    let refuse = |error: Error| monitor.verdict.refuse(error.at(format_args!("the outputs of {urn}")));
    let outputs = monitor.values.decode(outputs).await.map_err(refuse)?;
    let named = outputs.iter().map(|(name, value)| (name.clone(), value));
    if urn == monitor.registrations.root {
        // An SDK gives null for what is made from a resource that failed. Other stacks must go on reading the old value.
        let may_be_set = |name: &str| !monitor.verdict.has_met_failure() || !monitor.cx.stored().outputs.contains(name);
        named.filter(|(name, _)| may_be_set(name)).for_each(|(name, value)| monitor.cx.export(&*name, value));
        monitor.verdict.note_exports();
    } else if let Some(component) = monitor.registrations.resource(&urn).map_err(refuse)? {
        monitor.cx.register_outputs(&component, named).map_err(|error| monitor.verdict.already_reported(error))?;
    }
    monitor.registrations.set_outputs(&urn, &outputs);
    Ok(())
}
