//! What the instances of one block come after, and what makes a data source wait for the apply.

use std::sync::Arc;

use stepwright::{BoxError, Output, Resource};
use stepwright_internal::address::{Address, Mode};

use super::edges::{Edges, Reach, distinct};
use super::report::after;
use crate::eval::Instance;
use crate::graph::{Body, Graph, Kind, NodeId, ResourceNode};

/// What all the instances of one block, in one instance of its module, depend on.
pub(super) struct Dependencies {
    pub all: Vec<Resource>,
    /// For each property that is written, what its value is made from.
    pub by_property: Vec<Vec<Output>>,
    /// For a data source: those whose pending changes defer it.
    pub deferring: Vec<Resource>,
}

pub(super) fn of(
    edges: &mut Edges<'_>,
    graph: &Graph,
    instance: &Arc<Instance>,
    id: NodeId,
    body: &Body,
    is_shared: bool,
) -> Result<Dependencies, BoxError> {
    let mut nearest = |needs: &mut dyn Iterator<Item = NodeId>| {
        let resources = edges.of_all(instance, needs, Reach::Nearest)?;
        if is_shared { edges.grouped_if_many(resources) } else { Ok(resources) }
    };
    let all = nearest(&mut graph.nodes[id].needs())?;
    let mut by_property = Vec::new();
    for part in &body.parts {
        let mut sources = nearest(&mut part.uses.iter().copied())?;
        // The engine would take whatever is made from one of these for transient.
        sources.retain(|source| {
            !source
                .urn()
                .name()
                .parse::<Address>()
                .is_ok_and(|it| it.resource.is_some_and(|it| it.mode == Mode::Ephemeral))
        });
        let may_be_ephemeral = part.uses_applying || part.uses.iter().any(|used| graph.nodes[*used].may_be_ephemeral);
        by_property
            .push([after(&sources)].into_iter().chain(may_be_ephemeral.then(|| after(&[]).transient())).collect());
    }
    let reader = graph.resource(id).filter(|it| it.address.mode != Mode::Managed);
    let deferring = reader.map(|reader| deferring(edges, graph, instance, id, reader)).transpose()?.unwrap_or_default();
    Ok(Dependencies { all, by_property, deferring })
}

/// A read waits for a managed resource that it names itself, and for all that is behind a `depends_on`. It does not
/// wait for one behind a local or a variable, unless it has conditions.
fn deferring(
    edges: &mut Edges<'_>,
    graph: &Graph,
    instance: &Arc<Instance>,
    id: NodeId,
    reader: &ResourceNode,
) -> Result<Vec<Resource>, BoxError> {
    let node = &graph.nodes[id];
    if !reader.preconditions.is_empty() || !reader.postconditions.is_empty() {
        return Ok(edges.of_all(instance, node.needs(), Reach::AllManaged)?);
    }
    let modules = std::iter::successors(Some(node.module), |module| graph.tree.modules[*module].parent);
    let of_calls =
        modules.filter_map(|module| graph.modules[module].call).flat_map(|call| match &graph.nodes[call].kind {
            Kind::Call { depends_on, .. } => &depends_on[..],
            _ => &[],
        });
    let (resources, others): (Vec<NodeId>, _) =
        reader.depends_on.iter().chain(of_calls).partition(|it| graph.resource(**it).is_some());
    let named = node.uses.iter().chain(reader.repeat.iter().flat_map(|repeat| &graph.nodes[*repeat].uses)).copied();
    let mut deferring = edges.of_all(instance, named.chain(resources), Reach::Own)?;
    for other in others {
        // It may be a module that an enclosing one calls.
        let caller = instance.enclosing(graph.nodes[other].module);
        deferring.extend(edges.of_all(&caller, [other], Reach::AllManaged)?);
    }
    Ok(edges.grouped_if_many(distinct(deferring))?)
}
