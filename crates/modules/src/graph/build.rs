//! Making a node of each declaration in a tree of modules.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_hcl::{Error, Errors, Place};
use stepwright_internal::address::{Address, InstanceKey, Mode, ModuleStep, ResourceStep};
use stepwright_internal::wording::suggestion;

use super::binder::{Allowed, Binder};
use super::providers::{bind_provider, check_passed_providers, is_placeholder, provider_node_name};
use super::resource::Shape;
use super::resource::{bind_provisioner, bind_resource};
use super::{Graph, ImportNode, Kind, ModuleNodes, Node, NodeId, Plugins, Removal, order};
use crate::config::{self, ImportBy, Repetition, RepetitionKind};
use crate::tree::{ModuleId, ROOT, Tree};

/// A tree with more declarations than this is refused.
const MOST_NODES: usize = 2_000_000;

type OutputNames = Vec<Arc<str>>;

pub(super) struct Builder<'a> {
    pub tree: &'a Tree,
    pub plugins: &'a Plugins,
    pub nodes: Vec<Node>,
    pub modules: Vec<ModuleNodes>,
    /// For each variable that has validations: its node before them.
    pub unvalidated: HashMap<NodeId, NodeId>,
    /// By the provider's source, and the resource's kind and type.
    pub shapes: HashMap<(String, Mode, Arc<str>), Arc<Shape>>,
    pub warnings: Vec<Error>,
    /// The nodes for a called module's outputs, or for all of it.
    outputs: HashMap<(ModuleId, Option<OutputNames>), NodeId>,
    removals: Vec<Removal>,
}

impl Graph {
    pub(crate) fn build(tree: &Arc<Tree>, plugins: &Plugins) -> Result<Graph, Errors> {
        let modules = tree.modules.iter().map(|_| ModuleNodes::default()).collect();
        let (nodes, unvalidated, shapes, outputs, removals) = Default::default();
        let warnings = tree.warnings.clone();
        let mut builder = Builder { tree, plugins, nodes, modules, unvalidated, shapes, warnings, outputs, removals };
        (0..tree.modules.len()).try_for_each(|module| builder.name_nodes(module))?;
        let errors: Vec<Error> = (0..tree.modules.len()).flat_map(|module| builder.bind_module(module)).collect();
        // A module that is called twice has each of its errors twice, and a missing provider one for each resource.
        let mut seen = HashSet::new();
        let identity = |error: &Error| {
            let failure = plugins.failures().find(|why| *why == error.message());
            failure.map_or_else(|| error.to_string(), str::to_owned)
        };
        Errors::check((), errors.into_iter().filter(|error| seen.insert(identity(error))))?;
        builder.close_modules();
        let Builder { mut nodes, modules, removals, warnings, .. } = builder;
        let order = order::settle(&mut nodes, tree)?;
        Ok(Graph { tree: tree.clone(), nodes, order, modules, removals, warnings })
    }
}

impl Builder<'_> {
    fn add(&mut self, module: ModuleId, name: String, place: &Place) -> NodeId {
        let (id, own) = (self.nodes.len(), &mut self.modules[module]);
        // Nothing in a module exists before its call has made its instances.
        let (slot, after) = (own.all.len(), Vec::from_iter(own.call));
        own.all.push(id);
        let (place, kind) = (place.clone(), Kind::Unbound);
        self.nodes.push(Node {
            module,
            slot,
            name,
            place,
            kind,
            uses: Vec::new(),
            after,
            is_static: true,
            may_be_ephemeral: false,
        });
        id
    }

    pub(super) fn add_named(&mut self, module: ModuleId, name: String, place: &Place) -> NodeId {
        let id = self.add(module, name.clone(), place);
        self.modules[module].named.insert(name, id);
        id
    }

    pub(super) fn define(&mut self, id: NodeId, kind: Kind, uses: Vec<NodeId>) {
        self.nodes[id].kind = kind;
        self.nodes[id].uses.extend(uses);
    }

    /// Gives each declaration its node before any is bound, since a reference may lead to a later one.
    fn name_nodes(&mut self, module: ModuleId) -> Result<(), Errors> {
        let called = &self.tree.modules[module];
        let config = &called.config;
        for (name, variable) in &config.variables {
            let id = self.add_named(module, format!("var.{name}"), &variable.place);
            if !variable.validations.is_empty() {
                let unvalidated = self.add(module, format!("var.{name}"), &variable.place);
                self.unvalidated.insert(id, unvalidated);
            }
        }
        config.locals.iter().for_each(|(name, it)| _ = self.add_named(module, format!("local.{name}"), &it.place()));
        config
            .outputs
            .iter()
            .for_each(|(name, it)| _ = self.add_named(module, format!("output.{name}"), &it.value.place()));
        config.resources.iter().for_each(|(name, it)| _ = self.add_named(module, name.clone(), &it.place));
        for provider in &config.providers {
            if !is_placeholder(self, module, provider) {
                let (name, place) = (provider_node_name(self, module, &provider.name), &provider.settings.place);
                if self.modules[module].named.contains_key(&name) {
                    let why = "another block configures this provider under another local name; give one an `alias`";
                    return Err(place.error(why).into());
                }
                self.add_named(module, name, place);
            }
        }
        for (name, call) in &config.calls {
            if self.nodes.len() > MOST_NODES {
                return Err(call
                    .place
                    .error(format!("the modules have more than the limit of {MOST_NODES} declarations"))
                    .into());
            }
            self.modules[called.children[name]].call =
                Some(self.add_named(module, format!("module.{name}"), &call.place));
        }
        Ok(())
    }

    fn bind_module(&mut self, module: ModuleId) -> Vec<Error> {
        let called = &self.tree.modules[module];
        let (config, mut results) = (&called.config, Vec::new());
        let id = |builder: &Self, name: String| builder.modules[module].named[&name];
        results.push(check_passed_providers(self, module));
        for (name, variable) in &config.variables {
            results.push(self.bind_variable(id(self, format!("var.{name}")), name, variable));
        }
        for (name, expression) in &config.locals {
            let local = |binder: &mut Binder<'_, '_>| binder.bind(expression).map(Kind::Local);
            results.push(self.bind_with(id(self, format!("local.{name}")), Allowed::default(), local));
        }
        for (name, output) in &config.outputs {
            results.push(self.bind_output(id(self, format!("output.{name}")), name, output));
        }
        for provider in config.providers.iter() {
            if !is_placeholder(self, module, provider) {
                results.push(bind_provider(self, id(self, provider_node_name(self, module, &provider.name)), provider));
            }
        }
        for (name, resource) in &config.resources {
            results.push(bind_resource(self, id(self, name.clone()), resource));
        }
        for (name, call) in &config.calls {
            results.push(self.bind_call(id(self, format!("module.{name}")), called.children[name], call));
        }
        for check in &config.checks {
            let id = self.add(module, format!("check.{}", check.name), &check.place);
            let allowed = Allowed { check: Some(check.name.clone()), ..Allowed::default() };
            results
                .push(self.bind_with(id, allowed, |binder| binder.bind_conditions(&check.assertions).map(Kind::Check)));
        }
        results.extend(config.imports.iter().map(|import| self.bind_import(module, import)).collect::<Vec<_>>());
        results.extend(config.removals.iter().map(|removed| self.bind_removal(module, removed)).collect::<Vec<_>>());
        results.into_iter().filter_map(Result::err).flatten().collect()
    }

    /// Defines a node by expressions of its own module.
    fn bind_with(
        &mut self,
        id: NodeId,
        allowed: Allowed,
        bind: impl FnOnce(&mut Binder<'_, '_>) -> Result<Kind, Errors>,
    ) -> Result<(), Errors> {
        let module = self.nodes[id].module;
        let mut binder = Binder::new(self, module, allowed);
        let kind = bind(&mut binder)?;
        let (uses, uses_applying) = (binder.uses, binder.uses_applying);
        self.nodes[id].may_be_ephemeral |= uses_applying;
        self.define(id, kind, uses);
        Ok(())
    }

    fn bind_variable(&mut self, id: NodeId, name: &Arc<str>, variable: &config::Variable) -> Result<(), Errors> {
        let (module, given) = (self.nodes[id].module, self.unvalidated.get(&id).copied().unwrap_or(id));
        let (mut argument, mut uses) = (None, Vec::new());
        if let (Some(call), Some(parent)) = (self.tree.call_of(module), self.tree.modules[module].parent) {
            let written = call.arguments.iter().find(|it| it.name == *name);
            if written.is_none() && variable.is_required() {
                return Err(call.place.error(format!("the module needs a value for its variable {name:?}")).into());
            }
            if let Some((written, advice)) = written.zip(variable.deprecation.as_ref()) {
                self.warnings.push(written.place.error(format!("the variable {name} is deprecated: {advice}")));
            }
            let allowed = self.allowed_in_call(module);
            let mut binder = Binder::new(self, parent, allowed);
            argument = written.map(|it| binder.bind(&it.expression)).transpose()?;
            uses = binder.uses;
        }
        self.define(given, Kind::Variable { name: name.clone(), argument }, uses);
        self.nodes[given].may_be_ephemeral = variable.is_ephemeral;
        if given != id {
            let validation = self.add(module, format!("var.{name}"), &variable.place);
            let allowed = Allowed { unvalidated: true, ..Allowed::default() };
            self.bind_with(validation, allowed, |binder| {
                binder.bind_conditions(&variable.validations).map(Kind::Validation)
            })?;
            self.define(id, Kind::Validated { variable: given, validation: Some(validation) }, vec![given, validation]);
        }
        Ok(())
    }

    fn bind_output(&mut self, id: NodeId, name: &Arc<str>, output: &config::Output) -> Result<(), Errors> {
        if output.is_ephemeral && self.nodes[id].module == ROOT {
            return Err(output
                .value
                .place()
                .error("an output of the root module is stored, so it cannot be ephemeral")
                .into());
        }
        self.bind_with(id, Allowed::default(), |binder| {
            let after = binder.dependencies(&output.depends_on)?;
            binder.builder.nodes[id].after.extend(after);
            let preconditions = binder.bind_conditions(&output.preconditions)?;
            Ok(Kind::Output { name: name.clone(), value: binder.bind(&output.value)?, preconditions })
        })?;
        self.nodes[id].may_be_ephemeral = output.is_ephemeral;
        Ok(())
    }

    fn bind_call(&mut self, id: NodeId, module: ModuleId, call: &config::Call) -> Result<(), Errors> {
        let called = &self.tree.modules[module];
        let repeat = self.add_repeat(id, call.repetition.as_ref())?.map(|(node, _)| node);
        self.bind_with(id, Allowed::default(), |binder| {
            let depends_on = binder.dependencies(&call.depends_on)?;
            binder.builder.nodes[id].after.extend(&depends_on);
            let chosen_by = called.chosen_by.iter().map(|(it, text)| Ok((binder.bind(it)?, text.clone())));
            Ok(Kind::Call { module, repeat, depends_on, chosen_by: chosen_by.collect::<Result<_, Errors>>()? })
        })?;
        let variables = &called.config.variables;
        let unexpected = call.arguments.iter().filter(|it| !variables.contains_key(&it.name)).map(|it| {
            it.place.error(format!(
                "the module has no variable {:?}{}",
                it.name,
                suggestion(&it.name, variables.keys())
            ))
        });
        Errors::check((), unexpected)
    }

    /// What the arguments in the call of a module may refer to. The call is bound before the module is.
    pub(super) fn allowed_in_call(&self, module: ModuleId) -> Allowed {
        let kind = self.tree.call_of(module).and_then(|call| Some(call.repetition.as_ref()?.kind));
        let repeat = match self.modules[module].call.map(|call| &self.nodes[call].kind) {
            Some(Kind::Call { repeat, .. }) => *repeat,
            _ => None,
        };
        Allowed { repeat, ..Allowed::repeated(kind.map(|kind| (0, kind))) }
    }

    /// Adds the node of a block's `count`, `for_each` or `enabled`, if it has one.
    pub(super) fn add_repeat(
        &mut self,
        of: NodeId,
        repetition: Option<&Repetition>,
    ) -> Result<Option<(NodeId, RepetitionKind)>, Errors> {
        let Some(Repetition { kind, expression }) = repetition else { return Ok(None) };
        let id = self.add(self.nodes[of].module, self.nodes[of].name.clone(), &expression.place());
        self.bind_with(id, Allowed::default(), |binder| {
            Ok(Kind::Repeat { kind: *kind, value: binder.bind(expression)?, of })
        })?;
        self.nodes[of].after.push(id);
        Ok(Some((id, *kind)))
    }

    /// The node for these outputs of the module that `caller` calls by this name; for all of it if they are `None`.
    pub(super) fn outputs_of(&mut self, caller: ModuleId, name: &str, mut wanted: Option<Vec<Arc<str>>>) -> NodeId {
        let module = self.tree.modules[caller].children[name];
        if let Some(wanted) = &mut wanted {
            wanted.sort();
            wanted.dedup();
        }
        if let Some(id) = self.outputs.get(&(module, wanted.clone())) {
            return *id;
        }
        let call = self.modules[module].call.expect("it is called");
        let names =
            wanted.clone().unwrap_or_else(|| self.tree.modules[module].config.outputs.keys().cloned().collect());
        let outputs: Vec<NodeId> =
            names.iter().map(|name| self.modules[module].named[&format!("output.{name}")]).collect();
        let id = self.add(caller, format!("module.{name}"), &self.nodes[call].place.clone());
        self.nodes[id].after.push(call);
        self.define(id, Kind::Outputs { call, outputs: outputs.clone() }, outputs);
        self.outputs.insert((module, wanted), id);
        id
    }

    /// A reference to a whole module comes after all that is in it, down to the modules that it calls.
    fn close_modules(&mut self) {
        for module in 0..self.modules.len() {
            let Some(&whole) = self.outputs.get(&(module, None)) else { continue };
            self.tree.modules[module].children.keys().for_each(|name| _ = self.outputs_of(module, name, None));
            let is_awaited = |id: &&NodeId| match &self.nodes[**id].kind {
                Kind::Resource(resource) => !resource.is_in_check,
                kind => !matches!(kind, Kind::Check(_) | Kind::Provider(_)),
            };
            let members: Vec<NodeId> = self.modules[module].all.iter().filter(is_awaited).copied().collect();
            self.nodes[whole].after.extend(members);
            self.modules[module].whole = Some(whole);
        }
        for import in 0..self.nodes.len() {
            let Kind::Import(node) = &self.nodes[import].kind else { continue };
            let target = node.resource;
            if let Kind::Resource(resource) = &mut self.nodes[target].kind {
                resource.imports.push(import);
            }
            self.nodes[target].after.push(import);
        }
    }

    fn bind_import(&mut self, module: ModuleId, import: &config::Import) -> Result<(), Errors> {
        let refuse = |why: String| Err(import.place.error(why).into());
        if module != ROOT {
            return refuse("only the root module may have `import` blocks".into());
        }
        let (last, calls) = import.to.split_last().expect("an address has a resource");
        let step = ResourceStep {
            mode: Mode::Managed,
            type_name: last.kind.clone(),
            name: last.name.clone(),
            key: InstanceKey::None,
        };
        let modules: Vec<_> =
            calls.iter().map(|it| ModuleStep { name: it.name.clone(), key: InstanceKey::None }).collect();
        let found =
            self.tree.find(ROOT, &modules).and_then(|it| Some((it, self.tree.modules[it].config.resource(&step)?)));
        let (name, to) = (step.to_string(), Address { modules, resource: Some(step) });
        let Some((home, resource)) = found else {
            return refuse(format!("{to} is not declared; write its block first"));
        };
        if import.provider.as_ref().is_some_and(|it| home != ROOT || it.name != resource.provider.name) {
            return refuse("an import goes through its resource's provider, and this names another".into());
        }
        let (resource, id) =
            (self.modules[home].named[&name], self.add(ROOT, format!("the import of {to}"), &import.place));
        self.bind_with(id, Allowed::default(), |binder| {
            let for_each = import.for_each.as_ref().map(|it| binder.bind(it)).transpose()?;
            binder.allowed.each = for_each.is_some();
            let keys = import
                .to
                .iter()
                .map(|it| it.key.as_ref().map(|key| binder.bind(key)).transpose())
                .collect::<Result<_, _>>()?;
            let (ImportBy::Id(by) | ImportBy::Identity(by)) = &import.by;
            let (by, is_by_identity) = (binder.bind(by)?, matches!(import.by, ImportBy::Identity(_)));
            Ok(Kind::Import(Box::new(ImportNode { to, keys, by, is_by_identity, for_each, resource })))
        })
    }

    fn bind_removal(&mut self, module: ModuleId, removed: &config::Removed) -> Result<(), Errors> {
        let home = self.tree.find(module, &removed.from.modules).map(|it| &self.tree.modules[it].config);
        if home.is_some_and(|config| removed.from.resource.as_ref().is_none_or(|it| config.resource(it).is_some())) {
            return Err(removed.place.error(format!("{} is still declared; delete its block", removed.from)).into());
        }
        let mut binder =
            Binder::new(self, module, Allowed { count: true, each: true, own: true, ..Allowed::default() });
        let provisioners =
            removed.provisioners.iter().map(|it| bind_provisioner(&mut binder, it)).collect::<Result<_, _>>()?;
        let modules = [&self.tree.modules[module].address.modules[..], &removed.from.modules].concat();
        let from = Address { modules, resource: removed.from.resource.clone() };
        self.removals.push(Removal { from, module, destroys: removed.destroys, provisioners });
        Ok(())
    }
}
