//! Reading a registration: what kind of resource it is, what it inherits, and what its transforms make of it.

use std::collections::BTreeMap;

use stepwright::model::package_of;

use super::Monitor;
use super::options::{self, Options};
use super::providers::{self, NamedPlugin};
use crate::error::{Error, Result};
use crate::proto::callback::{Callback, TransformRequest};
use crate::proto::monitor::{self as proto, Dependencies};
use crate::proto::value::Struct;

/// What a program asks of a resource, once that has inherited its options and been transformed.
pub(super) struct ResourceRequest {
    pub(super) type_name: String,
    pub(super) name: String,
    pub(super) parent: String,
    pub(super) inputs: Option<Struct>,
    pub(super) input_dependencies: Dependencies,
    pub(super) options: Options,
    pub(super) plugin: NamedPlugin,
    pub(super) kind: Kind,
    pub(super) transforms: Vec<Callback>,
}

#[derive(PartialEq)]
pub(super) enum Kind {
    Custom,
    /// With the variables that its plugin is to see under a second name.
    Provider(BTreeMap<String, String>),
    Component,
    /// A component that a plugin constructs.
    Packaged,
    /// A packaged component, in a preview that does not know its provider's settings.
    NotConstructed,
}

pub(super) async fn transformed(
    monitor: &Monitor,
    mut request: proto::RegisterResourceRequest,
) -> Result<ResourceRequest> {
    if !request.state_migrations.is_empty() {
        return Err(Error::unsupported("state migrations are not supported"));
    }
    let variables = std::mem::take(&mut request.env_var_mappings);
    let kind = match request.r#type.starts_with("pulumi:providers:") {
        true => Kind::Provider(variables),
        false if !variables.is_empty() => return Err(Error::invalid("only a provider has `envVarMappings`")),
        false if request.remote => Kind::Packaged,
        false if request.custom => Kind::Custom,
        false => Kind::Component,
    };
    let (properties, registrations) = (request.object.take(), &monitor.registrations);
    let of_parent = registrations.read(&request.parent, |it| it.passed_down.clone()).unwrap_or_default();
    let (mut options, package) = (options::of(&request, of_parent), package_of(&request.r#type));
    if options.provider.is_empty() && matches!(kind, Kind::Custom | Kind::Packaged) {
        let own = options.providers.get(package).cloned();
        options.provider = own.unwrap_or_else(|| providers::inherited(&request.parent, package, registrations));
    }
    let proto::RegisterResourceRequest { r#type, name, custom, parent, .. } = request;
    let asked = TransformRequest { r#type, name, custom, parent, properties, options: Some(options) };
    // Pulumi shows a transform the dependencies only of a resource that has transforms of its own.
    let shown = if request.transforms.is_empty() { &Dependencies::new() } else { &request.property_dependencies };
    let transforms = monitor.transforms.own(&asked, request.transforms, kind == Kind::Packaged);
    let nearer = [transforms.clone(), registrations.transforms_from(&asked.parent)].concat();
    let TransformRequest { r#type, name, parent, properties, options, .. } =
        monitor.transforms.of_resource(asked, nearer, shown).await?;

    let mut options = options.unwrap_or_default();
    if !custom {
        let passed_down = registrations.read(&parent, |it| it.providers.clone()).unwrap_or_default();
        options.providers = passed_down.into_iter().chain(options.providers).collect();
    }
    let named = NamedPlugin::of(&r#type, &options.version, &options.plugin_download_url, &options.plugin_checksums);
    let (plugin, input_dependencies) =
        (monitor.providers.plugin(&request.package_ref, named)?, request.property_dependencies);
    Ok(ResourceRequest {
        type_name: r#type,
        name,
        parent,
        inputs: properties,
        input_dependencies,
        options,
        plugin,
        kind,
        transforms,
    })
}
