//! Which plugins a tree of modules needs, and which configuration of a provider serves a resource.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use stepwright::provider::Package;
use stepwright_hcl::{Error, Errors, Place};
use stepwright_terraform::Terraform;
use stepwright_terraform::for_modules::{parse_source, provider_name};
use stepwright_terraform::schema::Schema;

use super::binder::{Allowed, Binder};
use super::body::bind_body;
use super::build::Builder;
use super::{Body, Bound, Kind, NodeId, ProviderNode};
use crate::config::{self, ProviderRef};
use crate::tree::{ModuleId, ROOT, Tree};

/// The binary of one provider.
pub(crate) struct Plugin {
    pub package: Package,
    pub schema: Arc<Schema>,
}

/// Each plugin that a tree mentions, by its [`identity`]; or why it cannot be had.
pub(crate) struct Plugins(BTreeMap<String, Result<Arc<Plugin>, String>>);

/// The configuration that serves a resource.
pub(crate) struct ProviderUse {
    pub node: NodeId,
    /// Which of its instances. If a `module` block says that, this comes with the module that it calls.
    pub key: Option<(Bound, Option<ModuleId>)>,
    /// The nodes whose values the key takes.
    pub key_uses: Vec<NodeId>,
}

/// The same for every way to write one source.
fn identity(source: &str) -> String {
    provider_name("", source, None)
}

impl Plugins {
    /// The providers that a tree needs, each with all its modules' constraints on its version.
    pub(crate) fn packages(tree: &Tree, folder: &Path) -> Vec<Package> {
        let mut wanted: BTreeMap<String, (String, BTreeSet<&str>)> = BTreeMap::new();
        for config in tree.modules.iter().map(|called| &called.config) {
            let required = config.settings.requirements.iter().map(|(name, it)| (name, it.version.as_deref()));
            let configured = config.providers.iter().map(|it| (&it.name.local_name, it.version.as_deref()));
            let used = config.resources.values().map(|it| (&it.provider.name.local_name, None));
            for (local_name, version) in required.chain(configured).chain(used) {
                let source = config.settings.source_of(local_name);
                wanted.entry(identity(&source)).or_insert((source, BTreeSet::new())).1.extend(version);
            }
        }
        let package = |(source, versions): (String, BTreeSet<&str>)| {
            let mut package = Package::new(parse_source(&source).map_or(source.clone(), |(_, name)| name), folder);
            package.version = (!versions.is_empty()).then(|| Vec::from_iter(versions).join(", "));
            package.source = Some(source);
            package
        };
        wanted.into_values().map(package).collect()
    }

    pub(crate) async fn find(tree: &Tree, terraform: &Terraform, folder: &Path) -> Plugins {
        let find = async |package: Package| {
            let identity = identity(package.source.as_deref().unwrap_or_default());
            let missing = || {
                let advice = stepwright::provider::Plugins::advice(terraform, &package).unwrap_or_default();
                format!("the provider {} is not installed; {advice}", package.name)
            };
            let schema =
                terraform.schema(&package).await.map_err(|it| it.to_string()).and_then(|it| it.ok_or_else(missing));
            (identity, schema.map(|schema| Arc::new(Plugin { package, schema })))
        };
        Plugins(
            futures::future::join_all(Plugins::packages(tree, folder).into_iter().map(find))
                .await
                .into_iter()
                .collect(),
        )
    }

    pub(crate) fn get(&self, source: &str) -> Result<&Arc<Plugin>, String> {
        let found = self.0.get(&identity(source)).ok_or_else(|| format!("no module requires the provider {source}"))?;
        found.as_ref().map_err(String::clone)
    }

    /// The error of each provider that could not be found or started.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|found| Some(found.as_ref().err()?.as_str()))
    }

    /// Whether a graph that was built with `other` holds for these too.
    pub(crate) fn has_the_schemas_of(&self, other: &Plugins) -> bool {
        self.0.values().zip(other.0.values()).all(|pair| match pair {
            (Ok(own), Ok(other)) => Arc::ptr_eq(&own.schema, &other.schema),
            (own, other) => own.is_err() && other.is_err(),
        })
    }
}

pub(super) fn plugin_of(
    builder: &Builder<'_>,
    module: ModuleId,
    local_name: &str,
    place: &Place,
) -> Result<Arc<Plugin>, Error> {
    let source = builder.tree.modules[module].config.settings.source_of(local_name);
    builder.plugins.get(&source).cloned().map_err(|why| place.error(why))
}

/// The name of a configuration's node.
pub(super) fn provider_node_name(builder: &Builder<'_>, module: ModuleId, name: &config::ProviderName) -> String {
    let source = builder.tree.modules[module].config.settings.source_of(&name.local_name);
    format!("provider.{}", provider_name("", &source, name.alias.as_deref()))
}

/// An empty block that the caller passes a provider for only says that the module needs one.
pub(super) fn is_placeholder(builder: &Builder<'_>, module: ModuleId, provider: &config::Provider) -> bool {
    provider.settings.is_empty()
        && passed(builder, module, &provider_node_name(builder, module, &provider.name)).is_some()
}

/// What the call of a module passes for the configuration with this node name.
fn passed<'a>(builder: &Builder<'a>, module: ModuleId, name: &str) -> Option<&'a ProviderRef> {
    let mut passed = builder.tree.call_of(module)?.providers.iter();
    passed.find(|(inner, _)| provider_node_name(builder, module, &inner.name) == name).map(|(_, outer)| outer)
}

pub(super) fn bind_provider(builder: &mut Builder<'_>, id: NodeId, provider: &config::Provider) -> Result<(), Errors> {
    let (module, place) = (builder.nodes[id].module, &provider.settings.place);
    let calls = std::iter::successors(Some(module), |it| builder.tree.modules[*it].parent);
    if calls.filter_map(|it| builder.tree.call_of(it)).any(|it| it.repetition.is_some() || !it.depends_on.is_empty()) {
        let why =
            "a module with a provider of its own cannot be called with `count`, `for_each`, `enabled` or `depends_on`";
        return Err(place.error(why).into());
    }
    if passed(builder, module, &builder.nodes[id].name).is_some() {
        return Err(place.error("the module's caller passes this provider, so the module cannot configure it").into());
    }
    let plugin = plugin_of(builder, module, &provider.name.local_name, place)?;
    let repetition = builder.add_repeat(id, provider.repetition.as_ref())?;
    let mut binder = Binder::new(builder, module, Allowed::repeated(repetition));
    let settings = bind_body(&mut binder, &provider.settings, plugin.schema.settings())?;
    let uses = binder.uses;
    let source = plugin.package.source.as_deref().unwrap_or_default();
    let address =
        provider_name(&builder.tree.modules[module].address.to_string(), source, provider.name.alias.as_deref());
    let node = ProviderNode { address, plugin, repeat: repetition.map(|(node, _)| node), settings };
    builder.define(id, Kind::Provider(Box::new(node)), uses);
    Ok(())
}

/// Follows a resource's `provider` up through the calls.
pub(super) fn resolve_provider(
    builder: &mut Builder<'_>,
    module: ModuleId,
    wanted: &ProviderRef,
    allowed: Allowed,
) -> Result<ProviderUse, Errors> {
    let mut binder = Binder::new(builder, module, allowed);
    let mut key = wanted.key.as_ref().map(|key| binder.bind(key)).transpose()?.map(|key| (key, None));
    let (mut uses, mut module, mut wanted) = (binder.uses, module, wanted.clone());
    let mut name = provider_node_name(builder, module, &wanted.name);
    let plugin = plugin_of(builder, module, &wanted.name.local_name, &wanted.place)?;
    let node = loop {
        if let Some(node) = builder.modules[module].named.get(&name) {
            break *node;
        }
        let (parent, passed) = (builder.tree.modules[module].parent, passed(builder, module, &name).cloned());
        match (parent, passed) {
            (Some(parent), Some(outer)) => {
                if let Some(expression) = &outer.key {
                    let allowed = builder.allowed_in_call(module);
                    let mut binder = Binder::new(builder, parent, allowed);
                    key = Some((binder.bind(expression)?, Some(module)));
                    uses.extend(binder.uses);
                }
                (module, name, wanted) = (parent, provider_node_name(builder, parent, &outer.name), outer);
            }
            _ if wanted.name.alias.is_some() => {
                let how = if module == ROOT { "" } else { ", and the module's caller passes none in `providers`" };
                return Err(wanted.place.error(format!("no provider {} is declared{how}", wanted.name)).into());
            }
            (Some(parent), None) => module = parent,
            (None, _) => break add_default_provider(builder, name, plugin, &wanted.place),
        }
    };
    let is_named = |it: &&config::Provider| provider_node_name(builder, module, &it.name) == builder.nodes[node].name;
    let has_keys =
        builder.tree.modules[module].config.providers.iter().find(is_named).is_some_and(|it| it.repetition.is_some());
    if has_keys != key.is_some() {
        let why = if has_keys {
            "has `for_each`, so a key must say which is meant"
        } else {
            "has no `for_each`, so it takes no key"
        };
        return Err(wanted.place.error(format!("the provider {} {why}", wanted.name)).into());
    }
    Ok(ProviderUse { node, key, key_uses: uses })
}

/// A provider that has no block has no settings.
fn add_default_provider(builder: &mut Builder<'_>, name: String, plugin: Arc<Plugin>, place: &Place) -> NodeId {
    let address = identity(plugin.package.source.as_deref().unwrap_or_default());
    let id = builder.add_named(ROOT, name, place);
    builder.define(
        id,
        Kind::Provider(Box::new(ProviderNode { address, plugin, repeat: None, settings: Body::default() })),
        Vec::new(),
    );
    id
}

/// Checks that a call passes every configuration that its module asks for, and only ones that the caller has.
pub(super) fn check_passed_providers(builder: &mut Builder<'_>, module: ModuleId) -> Result<(), Errors> {
    let tree = builder.tree;
    let (Some(call), Some(parent)) = (tree.call_of(module), tree.modules[module].parent) else { return Ok(()) };
    // A mistyped name would pass nothing, and leave the module's resources to the default provider.
    for (inner, outer) in &call.providers {
        let source_in =
            |module: ModuleId, it: &ProviderRef| tree.modules[module].config.settings.source_of(&it.name.local_name);
        let (wanted, given) = (source_in(module, inner), source_in(parent, outer));
        if identity(&wanted) != identity(&given) {
            return Err(outer.place.error(format!("the module wants a provider of {wanted} here")).into());
        }
    }
    for (_, outer) in call.providers.iter().filter(|(_, outer)| outer.name.alias.is_some()) {
        let allowed = builder.allowed_in_call(module);
        resolve_provider(builder, parent, outer, allowed)?;
    }
    let requirements = tree.modules[module].config.settings.requirements.iter();
    let aliases = requirements.flat_map(|(name, it)| it.aliases.iter().map(move |alias| (name, alias)));
    let names =
        aliases.map(|(name, alias)| config::ProviderName { local_name: name.clone(), alias: Some(alias.clone()) });
    let missing = names.filter(|name| passed(builder, module, &provider_node_name(builder, module, name)).is_none());
    Errors::check(
        (),
        missing.map(|name| call.place.error(format!("the module needs the provider {name}; pass one in `providers`"))),
    )
}
