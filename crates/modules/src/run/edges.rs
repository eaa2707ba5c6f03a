//! The declared resources that stand for a node, so that depending on it costs few edges.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright::{Context, Error, Resource};
use stepwright_internal::MOST_DIRECT_EDGES;
use stepwright_internal::address::Mode;

use crate::eval::{Instance, with_stack};
use crate::graph::{Graph, Kind, NodeId};

/// How far to follow what a node needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    /// To the first resources on each way. They come after the rest themselves.
    Nearest,
    /// Only to the instances of the node itself, if it is a managed resource.
    Own,
    /// To every managed resource, however far.
    AllManaged,
}

pub(super) struct Edges<'a> {
    cx: &'a Context,
    graph: &'a Graph,
    /// An instance is known by where it lies in memory, and outlives this.
    found: HashMap<(usize, NodeId, Reach), Arc<[Resource]>>,
}

impl<'a> Edges<'a> {
    pub(super) fn new(cx: &'a Context, graph: &'a Graph) -> Edges<'a> {
        Edges { cx, graph, found: HashMap::new() }
    }

    /// What stands for all of `needs`, as a node of this instance sees them.
    pub(super) fn of_all(
        &mut self,
        instance: &Arc<Instance>,
        needs: impl IntoIterator<Item = NodeId>,
        reach: Reach,
    ) -> Result<Vec<Resource>, Error> {
        let mut all = Vec::new();
        for need in needs {
            for holder in instance.holders_of(self.graph, need) {
                all.extend_from_slice(&with_stack(|| self.of(&holder, need, reach))?);
            }
        }
        Ok(distinct(all))
    }

    /// The same resources, or a group of them if they are many.
    pub(super) fn grouped_if_many(&self, resources: Vec<Resource>) -> Result<Vec<Resource>, Error> {
        if resources.len() > MOST_DIRECT_EDGES { Ok(vec![self.cx.group(resources)?]) } else { Ok(resources) }
    }

    fn of(&mut self, instance: &Arc<Instance>, id: NodeId, reach: Reach) -> Result<Arc<[Resource]>, Error> {
        let (graph, key) = (self.graph, (Arc::as_ptr(instance) as usize, id, reach));
        if let Some(found) = self.found.get(&key) {
            return Ok(found.clone());
        }
        let has_own = graph.resource(id).is_some_and(|it| reach == Reach::Nearest || it.address.mode == Mode::Managed);
        let own = instance.blocks(graph, id).iter().filter(|_| has_own).filter_map(|block| block.handle().cloned());
        let mut resources: Vec<Resource> = own.collect();
        // A resource with no instances passes on what it would have come after. A provider has an edge of its own.
        let goes_on = match reach {
            Reach::Nearest => resources.is_empty() && !matches!(graph.nodes[id].kind, Kind::Provider(_)),
            Reach::Own => false,
            Reach::AllManaged => true,
        };
        if goes_on {
            resources.extend(self.of_all(instance, graph.nodes[id].needs(), reach)?);
        }
        let found: Arc<[Resource]> = self.grouped_if_many(resources)?.into();
        self.found.insert(key, found.clone());
        Ok(found)
    }
}

pub(super) fn distinct(mut resources: Vec<Resource>) -> Vec<Resource> {
    let mut seen = HashSet::new();
    resources.retain(|resource| seen.insert(resource.urn().clone()));
    resources
}
