//! Telling the engine of each instance of a resource or a provider.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use stepwright::{BoxError, Context, Output, Resource, ResourceBuilder, Severity, Value};
use stepwright_hcl::Errors;
use stepwright_internal::address::Mode;
use stepwright_terraform::for_modules::Hints;

use super::dependencies::{self, Dependencies};
use super::edges::{Edges, Reach};
use super::hooks::{AfterCreate, BeforeDelete, Hooked, Postconditions, Provisioners};
use super::report::Reporter;
use super::triggers;
use crate::ConfigurationError;
use crate::boundary;
use crate::eval::{Answerer, BlockInstance};
use crate::expand::Expander;
use crate::graph::{Body, Graph, Kind, NodeId, ProviderNode, ResourceNode};
use crate::moves::Moves;
use crate::stored::StoredResources;

pub(super) struct Declarer<'a> {
    cx: &'a Context,
    reporter: &'a Arc<Reporter>,
    graph: &'a Graph,
    edges: Edges<'a>,
    in_state: StoredResources,
    /// Worked out only for a configuration that imports.
    in_state_before_reads: OnceLock<StoredResources>,
    moves: Moves<'a>,
    /// By node: how many of its stored instances have not been declared.
    undeclared: HashMap<NodeId, usize>,
    /// By node: whether it comes after a block that no longer declares some of its stored instances.
    follows_shrunk_block: Vec<bool>,
}

impl<'a> Declarer<'a> {
    pub(super) fn new(cx: &'a Context, reporter: &'a Arc<Reporter>) -> Declarer<'a> {
        let graph = &*reporter.evaluation.graph;
        let (edges, in_state, moves) =
            (Edges::new(cx, graph), StoredResources::of(&graph.tree, cx.stored()), Moves::of(&graph.tree));
        let mut undeclared = HashMap::new();
        in_state
            .objects
            .iter()
            .filter_map(|it| graph.find_resource(&it.address))
            .for_each(|id| *undeclared.entry(id).or_default() += 1);
        Declarer {
            cx,
            reporter,
            graph,
            edges,
            in_state,
            in_state_before_reads: OnceLock::new(),
            moves,
            undeclared,
            follows_shrunk_block: vec![false; graph.nodes.len()],
        }
    }

    /// Declares a settled node's instances, if it has any that the engine knows of.
    pub(super) fn declare(&mut self, expander: &Expander, id: NodeId) -> Result<(), BoxError> {
        let node = &self.graph.nodes[id];
        let has_shrunk = |need: NodeId| self.undeclared.get(&need).is_some_and(|count| *count > 0);
        self.follows_shrunk_block[id] = node
            .needs()
            .any(|need| has_shrunk(need) || (self.follows_shrunk_block[need] && self.graph.resource(need).is_none()));
        let body = match &node.kind {
            Kind::Provider(provider) => &provider.settings,
            Kind::Resource(resource) => &resource.body,
            _ => return Ok(()),
        };
        for instance in &expander.instances[node.module] {
            let is_wanted =
                |block: &&Arc<BlockInstance>| matches!(node.kind, Kind::Provider(_)) || expander.includes(block);
            let blocks: Vec<_> = instance.blocks(self.graph, id).iter().filter(is_wanted).collect();
            if blocks.is_empty() {
                continue;
            }
            let dependencies = dependencies::of(&mut self.edges, self.graph, instance, id, body, blocks.len() > 1)?;
            for block in blocks {
                let inputs = self.inputs(block, body, &dependencies);
                let answerer = match &node.kind {
                    Kind::Provider(provider) => self.provider(provider, block, inputs, &dependencies)?,
                    Kind::Resource(resource) if resource.address.mode == Mode::Managed => {
                        self.managed(resource, block, inputs, &dependencies)?
                    }
                    Kind::Resource(resource) => self.read(resource, block, inputs, &dependencies)?,
                    _ => continue,
                };
                if matches!(answerer, Answerer::Engine(_, Some(_))) {
                    self.undeclared.entry(id).and_modify(|count| *count -= 1);
                }
                _ = block.answerer.set(answerer);
            }
        }
        Ok(())
    }

    /// The resources that must be answered before a waiting node can be evaluated.
    pub(super) fn awaited_by(&mut self, expander: &Expander, id: NodeId) -> Result<Vec<Resource>, BoxError> {
        let (node, mut awaited) = (&self.graph.nodes[id], Vec::new());
        for instance in &expander.instances[node.module] {
            awaited.extend(self.edges.of_all(instance, node.deciding().iter().copied(), Reach::Nearest)?);
        }
        Ok(awaited)
    }

    /// An imported state holds no provider settings. A default provider that the configuration no longer mentions is
    /// declared with none, so that its objects can be deleted.
    pub(super) fn declare_leftover_providers(self) -> Result<StoredResources, BoxError> {
        let is_unmentioned = |address: &String| !self.graph.has_provider(address);
        let is_default =
            |address: &String| address.starts_with("provider[") && address.ends_with("\"]") && !address.contains("].");
        for (address, entry) in self
            .in_state
            .providers
            .iter()
            .filter(|(it, entry)| entry.object.id.is_null() && is_default(it) && is_unmentioned(it))
        {
            let source = address.split('"').nth(1).unwrap_or_default();
            self.cx.resource(entry.urn.type_name(), address).source(source).alias(entry.urn.clone()).declare()?;
        }
        self.in_state.blocked.iter().for_each(|warning| self.cx.log(Severity::Warning, None, warning));
        Ok(self.in_state)
    }

    fn inputs(&self, block: &Arc<BlockInstance>, body: &Body, dependencies: &Dependencies) -> Vec<(Arc<str>, Output)> {
        let input = |(part, sources): (&crate::graph::Part, &Vec<Output>)| {
            let (block, name) = (block.clone(), part.name.clone());
            let value = self.reporter.later_from(sources.clone(), move |evaluation, sources| {
                // The engine leaves a transient source unknown when it asks what may be stored.
                let convert = if sources.iter().any(Value::is_unknown) {
                    boundary::to_engine_storable
                } else {
                    boundary::to_engine
                };
                Ok(block.config(evaluation)?.get(&name).map_or(Value::Null, convert))
            });
            (part.name.clone(), value)
        };
        body.parts.iter().zip(&dependencies.by_property).map(input).collect()
    }

    fn hints(&self, block: &Arc<BlockInstance>) -> Output {
        let block = block.clone();
        self.reporter.later(&[], move |evaluation| {
            let config = block.config(evaluation)?;
            let Some(resource) = evaluation.graph.resource(block.node) else { return Ok(Value::Null) };
            let hints = Hints {
                types: block.config_types(resource),
                sensitive: boundary::sensitive_paths(&config),
                meta: resource.meta.clone(),
                identity: block.import.as_ref().and_then(|by| boundary::to_engine(by).as_map().cloned()),
                is_ephemeral: resource.address.mode == Mode::Ephemeral,
            };
            Ok(hints.pack())
        })
    }

    /// `builder`, with what resources and providers alike are given.
    fn described(
        &self,
        builder: ResourceBuilder<'a>,
        block: &Arc<BlockInstance>,
        inputs: Inputs,
        dependencies: &Dependencies,
    ) -> ResourceBuilder<'a> {
        dependencies.all.iter().fold(builder.set_all(inputs).hints(self.hints(block)), ResourceBuilder::depends_on)
    }

    fn provider(
        &self,
        provider: &ProviderNode,
        block: &Arc<BlockInstance>,
        inputs: Inputs,
        dependencies: &Dependencies,
    ) -> Result<Answerer, BoxError> {
        let (package, address) = (&provider.plugin.package, format!("{}{}", provider.address, block.key));
        let mut builder = self.cx.provider(&package.name, &address).plan_with_unknown_settings();
        builder = self.described(builder, block, inputs, dependencies);
        builder = package.source.iter().fold(builder, |builder, source| builder.source(source));
        builder = package.version.iter().fold(builder, |builder, version| builder.version(version));
        if let Some(stored) = self.in_state.providers.get(&address).filter(|it| it.urn.name() != address) {
            builder = builder.alias(stored.urn.clone());
        }
        Ok(Answerer::Engine(builder.declare()?, None))
    }

    fn managed(
        &self,
        resource: &ResourceNode,
        block: &Arc<BlockInstance>,
        inputs: Inputs,
        dependencies: &Dependencies,
    ) -> Result<Answerer, BoxError> {
        let address = block.address(self.graph);
        if let Some(place) = self.moves.leaving(&address) {
            let error = place.error(format!("this moves {address} away, and the configuration still has it"));
            return Err(ConfigurationError::from(Errors::from(error)).into());
        }
        let (name, stored) = (address.to_string(), self.in_state.at(&address).map(|it| it.entry.clone()));
        let mut builder = self.cx.resource(&resource.address.type_name, &name).provider(provider_of(block));
        builder = self.described(builder, block, inputs, dependencies).protected(resource.is_protected);
        builder =
            resource.ignore_changes.iter().fold(builder, |builder, path| builder.ignore_changes(&path.to_string()));
        if self.reporter.creates_first[block.node] {
            builder = builder.delete_before_replace(false);
        }
        if self.follows_shrunk_block[block.node] {
            builder = builder.needs_deletes();
        }
        // An `import` block may stay after its work is done. If the object is then deleted outside, another is made.
        let before_reads = || {
            self.in_state_before_reads
                .get_or_init(|| StoredResources::of(&self.graph.tree, self.cx.stored_before_reads()))
        };
        let import = block.import.as_ref().filter(|_| before_reads().at(&address).is_none());
        match (&stored, import.map(boundary::to_engine)) {
            (Some(entry), _) if entry.urn.name() != name => {
                builder = builder.alias(entry.urn.clone()).convert_aliased()
            }
            (None, Some(id)) if id.as_str().is_some() => builder = builder.import(id),
            // The engine imports by a text, and the provider's host finds the identity among the hints.
            (None, Some(identity)) => {
                builder = builder.import(Value::from(identity.revealed().to_string()).secret_if(identity.has_secret()))
            }
            _ => {}
        }
        if !resource.triggers.is_empty() {
            let owed =
                triggers::owed_to(self.cx.stored(), &block.instance().name_of(&self.graph.nodes[block.node].name));
            let block = block.clone();
            builder = builder.replace_if(self.reporter.later(&[], move |evaluation| {
                let resource = evaluation.graph.resource(block.node).expect("it is a resource");
                Ok(block.is_triggered(evaluation, resource, &owed)?.into())
            }));
        }
        let hooked = || Hooked { reporter: self.reporter.clone(), block: block.clone() };
        if resource.provisioners.iter().any(|it| !it.runs_at_destroy) {
            builder = builder.hook(AfterCreate(hooked()));
        }
        if !resource.postconditions.is_empty() {
            builder = builder.hook(Postconditions(hooked()));
        }
        let hook = stored
            .as_ref()
            .and_then(|entry| BeforeDelete::of(self.reporter, Provisioners::OfBlock(block.node), &address, entry));
        Ok(Answerer::Engine(hook.into_iter().fold(builder, |builder, hook| builder.hook(hook)).declare()?, stored))
    }

    fn read(
        &self,
        resource: &ResourceNode,
        block: &Arc<BlockInstance>,
        inputs: Inputs,
        dependencies: &Dependencies,
    ) -> Result<Answerer, BoxError> {
        let mut builder = self
            .cx
            .invoke(&resource.address.type_name, &block.address(self.graph).to_string())
            .provider(provider_of(block));
        builder =
            builder.set_all(inputs).hints(self.hints(block)).deferred_only_by(dependencies.deferring.iter().cloned());
        builder = dependencies.all.iter().fold(builder, |builder, it| builder.depends_on(it));
        if resource.address.mode == Mode::Ephemeral {
            builder = builder.transient();
        }
        if resource.is_in_check {
            builder = builder.advisory();
        }
        Ok(Answerer::Engine(builder.declare_resource()?, None))
    }
}

type Inputs = Vec<(Arc<str>, Output)>;

fn provider_of(block: &BlockInstance) -> &Resource {
    block.provider.as_ref().and_then(|it| it.handle()).expect("a resource is declared only after its provider")
}
