//! Making the instances of modules, resources and providers, as far as that can be done without waiting.
//!
//! A `count` is first evaluated with every resource's attributes unknown. That is nearly always enough, so everything is
//! declared before anything changes. Otherwise the run waits for those resources, and evaluates it again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_hcl::{Error, Type, Value};
use stepwright_internal::address::InstanceKey;

use crate::config::key_of;
use crate::eval::{Absence, BlockInstance, Evaluation, Instance, Members, Outcome, Stop, View, keys_of};
use crate::graph::{Graph, Kind, NodeId, ResourceNode};
use crate::targets::Targets;
use crate::tree::ROOT;

pub(crate) struct Expander {
    evaluation: Arc<Evaluation>,
    purpose: Purpose,
    /// The nodes that are not settled yet, in the graph's order.
    due: Vec<NodeId>,
    is_settled: Vec<bool>,
    /// The id or the identity that an `import` block has for each address.
    imports: HashMap<Arc<str>, Value>,
    /// By module.
    pub instances: Vec<Vec<Arc<Instance>>>,
    /// The waiting nodes whose resources have been answered since.
    pub answered: HashSet<NodeId>,
    /// What is left for a further round, each with the warning that says why.
    pub deferred: Vec<(String, Error)>,
    /// The nodes of those.
    pub deferred_nodes: HashSet<NodeId>,
}

pub(crate) enum Purpose {
    /// `deferred` has what the run's plan left for a further round.
    Run { targets: Targets, deferred: HashSet<String> },
    /// Looking at stored resources. What is not known has one instance, with no key, to stand for all.
    Console,
    /// Each block has that one instance, so that all its expressions are evaluated.
    Validation,
}

/// What one pass has done.
#[derive(Default)]
pub(crate) struct Pass {
    /// In the graph's order.
    pub settled: Vec<NodeId>,
    /// These cannot go on until the resources that they use are answered. With none, all is settled.
    pub waiting: Vec<NodeId>,
}

impl Expander {
    pub(crate) fn new(evaluation: Arc<Evaluation>, purpose: Purpose) -> Expander {
        let graph = &evaluation.graph;
        let mut instances = vec![Vec::new(); graph.modules.len()];
        instances[0].push(evaluation.root.clone());
        let (due, is_settled) = (graph.order.clone(), vec![false; graph.nodes.len()]);
        let (imports, answered, deferred, deferred_nodes) = Default::default();
        Expander { evaluation, purpose, due, is_settled, imports, instances, answered, deferred, deferred_nodes }
    }

    /// Settles each node whose needs are settled, in all its module's instances. What has an error is left out.
    pub(crate) fn pass(&mut self) -> (Pass, Vec<Error>) {
        let (graph, mut pass, mut errors) = (self.evaluation.graph.clone(), Pass::default(), Vec::new());
        for id in std::mem::take(&mut self.due) {
            let is_ready = graph.nodes[id].needs().all(|need| self.is_settled[need]);
            if !is_ready || self.must_wait(&graph, id) {
                pass.waiting.extend(is_ready.then_some(id));
                self.due.push(id);
                continue;
            }
            for instance in self.instances[graph.nodes[id].module].clone() {
                let absence = match self
                    .absence(&graph, &instance, id)
                    .map_or_else(|| self.settle(&graph, &instance, id), |it| Ok(Some(it)))
                {
                    Ok(absence) => absence,
                    Err(stop) => {
                        errors.extend(if let Stop::Failed(failed) = stop { failed.to_vec() } else { Vec::new() });
                        Some(Absence::Skipped)
                    }
                };
                absence.into_iter().for_each(|absence| _ = instance.cell(&graph, id).absence.set(absence));
            }
            errors.extend(graph.resource(id).and_then(|resource| self.stray_import(&graph, id, resource)));
            self.is_settled[id] = true;
            pass.settled.push(id);
        }
        (pass, errors)
    }

    fn must_wait(&self, graph: &Graph, id: NodeId) -> bool {
        let node = &graph.nodes[id];
        let is_known_early = |instance: &Arc<Instance>| match node.kind {
            Kind::Resource(_) => node.deciding().iter().all(|used| {
                let holders = instance.holders_of(graph, *used);
                holders.iter().all(|it| self.early(it, *used).is_some_and(|value| value.is_wholly_known()))
            }),
            _ => self.was_deferred(instance, id) || self.early(instance, id).is_some(),
        };
        let is_open =
            |instance: &Arc<Instance>| self.absence(graph, instance, id).is_none() && !is_known_early(instance);
        let rests_on_resources = node.deciding().iter().any(|used| !graph.nodes[*used].is_static);
        rests_on_resources && !self.answered.contains(&id) && self.instances[node.module].iter().any(is_open)
    }

    /// A value that needs no waiting. An error here may be only for want of the resources.
    fn early(&self, instance: &Arc<Instance>, id: NodeId) -> Option<Value> {
        self.evaluation.value(instance, id, View::Early).ok().filter(Value::is_known)
    }

    fn was_deferred(&self, instance: &Instance, id: NodeId) -> bool {
        let name = || instance.name_of(&self.evaluation.graph.nodes[id].name);
        matches!(&self.purpose, Purpose::Run { deferred, .. } if !deferred.is_empty() && deferred.contains(&name()))
    }

    /// Why a node is left out, if that is plain before it is evaluated.
    fn absence(&self, graph: &Graph, instance: &Arc<Instance>, id: NodeId) -> Option<Absence> {
        let node = &graph.nodes[id];
        if let Purpose::Run { targets, .. } = &self.purpose {
            let is_skipped = match &node.kind {
                Kind::Repeat { of, .. } => !node.is_static && !targets.may_include(graph, instance, *of),
                Kind::Resource(_) => !targets.may_include(graph, instance, id),
                Kind::Import(import) => !targets.reaches(import.resource),
                Kind::Output { .. } => instance.module == ROOT && targets.leaves_out(id),
                _ => false,
            };
            if is_skipped {
                return Some(Absence::Skipped);
            }
        }
        let of_need = |need| {
            instance.holders_of(graph, need).iter().filter_map(|it| it.cell(graph, need).absence.get().copied()).max()
        };
        node.needs().filter_map(of_need).max()
    }

    fn settle(&mut self, graph: &Graph, instance: &Arc<Instance>, id: NodeId) -> Outcome<Option<Absence>> {
        let (node, evaluation) = (&graph.nodes[id], self.evaluation.clone());
        let (members, absence) = match &node.kind {
            Kind::Repeat { .. } => match self.decide(instance, id)? {
                Some(value) => (Members::Decided(value), None),
                None => return Ok(Some(Absence::Deferred)),
            },
            Kind::Import(_) => {
                let Some(value) = self.decide(instance, id)? else { return Ok(Some(Absence::Deferred)) };
                self.note_imports(&value).map_err(|why| node.place.error(why))?;
                (Members::Decided(value), None)
            }
            Kind::Call { module, chosen_by, .. } => {
                let frame = evaluation.frame(instance, View::Early);
                for (bound, loaded) in chosen_by {
                    if frame
                        .evaluate(bound)?
                        .convert(&Type::String)
                        .is_ok_and(|it| it.is_known() && it.as_str().unwrap_or_default() != loaded)
                    {
                        return Err(frame.error(
                            bound,
                            format!("the module was loaded with {loaded:?} here; load it with these variables"),
                        ));
                    }
                }
                let called: Vec<_> =
                    self.keys(instance, id)?.into_iter().map(|key| instance.called(graph, *module, key)).collect();
                self.instances[*module].extend_from_slice(&called);
                (Members::Modules(called), None)
            }
            Kind::Provider(_) => (
                Members::Blocks(
                    self.keys(instance, id)?
                        .into_iter()
                        .map(|key| Arc::new(BlockInstance::new(instance, id, key)))
                        .collect(),
                ),
                None,
            ),
            Kind::Resource(resource) => {
                let block =
                    |key| self.resource_instance(graph, resource, BlockInstance::new(instance, id, key)).map(Arc::new);
                let blocks = self.keys(instance, id)?.into_iter().map(block).collect::<Outcome<Vec<_>>>()?;
                let address = || BlockInstance::new(instance, id, InstanceKey::None).address(graph);
                let is_whole = self.targets().is_none_or(|targets| targets.includes_all(id, &address()));
                (Members::Blocks(blocks), (!is_whole).then_some(Absence::Skipped))
            }
            Kind::Check(_) => return Ok(None),
            _ if node.is_static => return evaluation.value(instance, id, View::Early).map(|_| None),
            _ => return Ok(None),
        };
        _ = instance.cell(graph, id).members.set(members);
        Ok(absence)
    }

    fn note_imports(&mut self, by_address: &Value) -> Result<(), String> {
        by_address.entries().iter().try_for_each(|(address, by)| {
            match self.imports.insert(address.clone(), by.clone()) {
                Some(_) => Err(format!("{address} has another import already")),
                None => Ok(()),
            }
        })
    }

    /// Whether the run's targets leave out every instance of a node.
    pub(crate) fn leaves_out(&self, id: NodeId) -> bool {
        self.targets().is_some_and(|targets| targets.leaves_out(id))
    }

    /// `None` if everything is taken in.
    pub(crate) fn targets(&self) -> Option<&Targets> {
        match &self.purpose {
            Purpose::Run { targets, .. } if !targets.is_everything() => Some(targets),
            _ => None,
        }
    }

    /// Whether the run's targets take in this instance of a resource.
    pub(crate) fn includes(&self, block: &BlockInstance) -> bool {
        let Purpose::Run { targets, .. } = &self.purpose else { return true };
        targets.is_everything() || targets.includes(Some(block.node), &block.address(&self.evaluation.graph))
    }

    /// The value that the run goes by; `None` if it is deferred.
    fn decide(&mut self, instance: &Arc<Instance>, id: NodeId) -> Outcome<Option<Value>> {
        let node = &self.evaluation.graph.nodes[id];
        let value = match self.was_deferred(instance, id) {
            true => Value::unknown(Type::Any),
            false => self.early(instance, id).map_or_else(|| self.evaluation.value(instance, id, View::Real), Ok)?,
        };
        let name = instance.name_of(&node.name);
        match self.purpose {
            Purpose::Validation => Ok(Some(Value::unknown(Type::Any))),
            Purpose::Console => Ok(Some(value)),
            _ if value.is_known() => Ok(Some(value)),
            _ if node.is_static => {
                Err(node.place.error("this depends on the time or on chance, so no preview can know it").into())
            }
            _ => {
                let why =
                    format!("this is not known yet, so {name} and all that depends on it are left for a further round");
                self.deferred.push((name, node.place.error(why)));
                self.deferred_nodes.insert(id);
                Ok(None)
            }
        }
    }

    fn keys(&self, instance: &Arc<Instance>, id: NodeId) -> Outcome<Vec<InstanceKey>> {
        let Some((repeat, kind, _)) = self.evaluation.graph.repetition(id) else { return Ok(vec![InstanceKey::None]) };
        Ok(keys_of(kind, &self.evaluation.value(instance, repeat, View::Early)?))
    }

    /// `block` with its provider and its import.
    fn resource_instance(
        &self,
        graph: &Graph,
        resource: &ResourceNode,
        mut block: BlockInstance,
    ) -> Outcome<BlockInstance> {
        let (evaluation, instance) = (&*self.evaluation, block.instance());
        if !resource.imports.is_empty() {
            block.import = self.imports.get(&*block.address(graph).to_string()).cloned();
        }
        if !matches!(self.purpose, Purpose::Run { .. }) {
            return Ok(block);
        }
        let providers = instance.enclosing(graph.nodes[resource.provider.node].module);
        let Some((bound, called)) = &resource.provider.key else {
            block.provider = providers.block(graph, resource.provider.node, &InstanceKey::None).cloned();
            return Ok(block);
        };
        let view = if self.answered.contains(&block.node) { View::Real } else { View::Early };
        let key = match called {
            Some(module) => evaluation.argument(&instance.enclosing(*module), bound, view)?,
            None => block.in_frame(evaluation, view, |frame| frame.evaluate(bound))?,
        };
        let refuse =
            |why: String| bound.expression.place().error(why).with_note(&format!("for {}", block.address(graph)));
        let key = key.convert(&Type::String).ok().filter(|it| it.marks().is_empty()).as_ref().and_then(key_of);
        let key = key.ok_or_else(|| {
            refuse("a provider's key must be a string that is not secret, and is known before the apply".into())
        })?;
        let provider = providers.block(graph, resource.provider.node, &key);
        block.provider = Some(provider.ok_or_else(|| refuse(format!("the provider has no instance {key}")))?.clone());
        Ok(block)
    }

    /// An error for an import to an instance that the resource does not have.
    fn stray_import(&self, graph: &Graph, id: NodeId, resource: &ResourceNode) -> Option<Error> {
        let instances = &self.instances[graph.nodes[id].module];
        let is_whole = |module: usize| {
            let Some(call) = graph.modules[module].call else { return true };
            self.instances[graph.nodes[call].module].iter().all(|it| it.cell(graph, call).absence.get().is_none())
        };
        let mut enclosing = std::iter::successors(Some(graph.nodes[id].module), |it| graph.tree.modules[*it].parent);
        let is_judged =
            !resource.imports.is_empty() && matches!(self.purpose, Purpose::Run { .. }) && enclosing.all(is_whole);
        if !is_judged || instances.iter().any(|it| it.cell(graph, id).absence.get().is_some()) {
            return None;
        }
        let addresses: HashSet<String> =
            instances.iter().flat_map(|it| it.blocks(graph, id)).map(|it| it.address(graph).to_string()).collect();
        resource.imports.iter().find_map(|&import| {
            let wanted = self.evaluation.value(&self.evaluation.root, import, View::Early).ok()?;
            let (stray, _) = wanted.entries().iter().find(|(address, _)| !addresses.contains(&**address))?;
            Some(graph.nodes[import].place.error(format!("the configuration has no {stray} to import to")))
        })
    }
}
