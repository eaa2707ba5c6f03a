//! Saying what becomes of each stored resource that the run has not declared.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use stepwright::{Context, Map, Severity, Urn};
use stepwright_internal::address::Address;

use super::hooks::{BeforeDelete, Provisioners};
use super::report::{Reporter, rendered};
use crate::eval::{Absence, Evaluation};
use crate::expand::Expander;
use crate::graph::{Graph, NodeId};
use crate::stored::{Stored, StoredResources};

/// What a run has made of an address.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Declared,
    /// The configuration may still have it.
    LeftOut(Absence),
    Gone,
}

/// Tells the engine to keep, defer, forget or delete each stored resource that the run has not declared. Gives the
/// address that each one which has left would have been moved to, by its stored name.
pub(super) fn settle_undeclared(
    cx: &Context,
    reporter: &Arc<Reporter>,
    in_state: &StoredResources,
    expander: &Expander,
) -> Map {
    let (graph, mut held, mut moved) = (&reporter.evaluation.graph, Vec::new(), Vec::new());
    // The import may be among what is deferred, and then turn out to name an object that seems to have left.
    let resources =
        (0..graph.nodes.len()).filter(|_| !expander.deferred.is_empty()).filter_map(|id| graph.resource(id));
    let imported_types: HashSet<&str> =
        resources.filter(|it| !it.imports.is_empty()).map(|it| &*it.address.type_name).collect();
    let objects: Vec<_> = in_state.objects.iter().map(|it| (it, standing(&reporter.evaluation, &it.address))).collect();
    let gone = objects.iter().filter(|(_, standing)| *standing == Standing::Gone).map(|(object, _)| *object);
    let spared = expander.targets().map(|it| it.spared(graph, cx.stored(), gone.collect())).unwrap_or_default();
    let needed_later = graph.needed_with(&expander.deferred_nodes);
    let mut lost_instances = BTreeMap::<NodeId, Vec<Urn>>::new();
    for (Stored { entry, address, .. }, standing) in objects {
        let (urn, block) = (&entry.urn, graph.find_resource(address));
        // As in Terraform, `prevent_destroy` holds for as long as it is written, and no longer.
        let is_protected = block.and_then(|id| graph.resource(id)).is_some_and(|it| it.is_protected);
        if is_protected || entry.options.protect {
            cx.protect_stored(urn, is_protected);
        }
        let created_first_in = block.filter(|_| entry.options.delete_before_replace == Some(false));
        let mut provisioners = block.map(Provisioners::OfBlock);
        match standing {
            Standing::Declared => {
                // What is deferred may be what copies the data out of its old object.
                held.extend(block.filter(|id| needed_later[*id] && reporter.creates_first[*id]).map(|_| urn.clone()));
                continue;
            }
            Standing::LeftOut(Absence::Deferred) => held.push(urn.clone()),
            Standing::LeftOut(Absence::Skipped) => keep(cx, urn, address),
            // Its module has lost that instance, which a run that leaves its block out does not act on.
            Standing::Gone if block.is_some_and(|id| expander.leaves_out(id)) => keep(cx, urn, address),
            Standing::Gone if spared.contains(urn) => {
                let why = "it is kept for a later run, since an instance that the targets leave out may still use it";
                cx.log(Severity::Warning, Some(urn), why);
                keep(cx, urn, address)
            }
            Standing::Gone if imported_types.contains(urn.type_name()) => held.push(urn.clone()),
            Standing::Gone if created_first_in.is_some_and(|id| needed_later[id]) => held.push(urn.clone()),
            Standing::Gone => {
                created_first_in.into_iter().for_each(|id| lost_instances.entry(id).or_default().push(urn.clone()));
                moved.extend(Some(address.to_string()).filter(|it| it != urn.name()).map(|it| (urn.name(), it)));
                let written = address.clone().without_keys();
                let removals = graph.removals.iter().enumerate().filter(|(_, it)| it.from.contains(&written));
                match removals.max_by_key(|(_, it)| (it.from.resource.is_some(), it.from.modules.len(), !it.destroys)) {
                    Some((at, removal)) if removal.destroys => provisioners = Some(Provisioners::OfRemoval(at)),
                    Some(_) => cx.removed_urn(urn).forget().declare(),
                    None => {}
                }
            }
        }
        if let Some(hook) = provisioners.and_then(|it| BeforeDelete::of(reporter, it, address, entry)) {
            cx.removed_urn(urn).hook(hook).declare();
        }
    }
    lost_instances.into_iter().for_each(|(id, urns)| outlast_dependents(cx, graph, expander, id, urns));
    for (name, why) in &expander.deferred {
        cx.defer(name, std::mem::take(&mut held));
        if cx.is_preview() || cx.plan().is_none() {
            cx.log(Severity::Warning, None, &rendered(why));
        }
    }
    moved.into_iter().collect()
}

/// In Terraform a dependency is on a whole block, and so also on the instances that the block has `lost`.
fn outlast_dependents(cx: &Context, graph: &Graph, expander: &Expander, block: NodeId, lost: Vec<Urn>) {
    let is_downstream = graph.downstream_of(&HashSet::from([block]));
    let dependents = (0..graph.nodes.len()).filter(|id| *id != block && is_downstream[*id]);
    let instances = dependents.flat_map(|id| {
        expander.instances[graph.nodes[id].module].iter().flat_map(move |module| module.blocks(graph, id))
    });
    cx.outlast(lost, instances.filter_map(|instance| instance.handle()));
}

/// A move holds even for what the run leaves out, so that its block may be removed afterwards. One to another type needs the provider.
fn keep(cx: &Context, urn: &Urn, address: &Address) {
    let has_moved = urn.name().parse::<Address>().is_ok_and(|stored| stored != *address);
    if has_moved && address.resource.as_ref().is_some_and(|it| *it.type_name == *urn.type_name()) {
        if cx.is_preview() || cx.plan().is_none() {
            cx.log(Severity::Info, Some(urn), &format!("it moves to {address}, and is otherwise left as it is"));
        }
        cx.keep_stored_as(urn, address.to_string());
    } else {
        cx.keep_stored(urn);
    }
}

fn standing(evaluation: &Evaluation, address: &Address) -> Standing {
    let (graph, mut instance) = (&evaluation.graph, &evaluation.root);
    let missing = |absence: Option<&Absence>| absence.map_or(Standing::Gone, |absence| Standing::LeftOut(*absence));
    for step in &address.modules {
        let Some(&module) = graph.tree.modules[instance.module].children.get(&step.name) else { return Standing::Gone };
        let called = instance.instances_of(graph, module);
        match called.binary_search_by(|it| it.address.key().cmp(&step.key)) {
            Ok(at) => instance = &called[at],
            Err(_) => {
                return missing(graph.modules[module].call.and_then(|call| instance.cell(graph, call).absence.get()));
            }
        }
    }
    let Some(id) = graph.find_resource(address) else { return Standing::Gone };
    let cell = instance.cell(graph, id);
    match instance.block(graph, id, address.key()) {
        Some(block) if block.handle().is_some() => Standing::Declared,
        Some(_) => Standing::LeftOut(Absence::Skipped),
        None if cell.members.get().is_some() => Standing::Gone,
        None => Standing::LeftOut(cell.absence.get().copied().unwrap_or(Absence::Skipped)),
    }
}
