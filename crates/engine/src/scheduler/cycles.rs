//! Choosing which waits to give up, when work waits for itself.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::Id;

pub(super) struct Wait {
    pub first: Id,
    pub then: Id,
    pub is_optional: bool,
}

/// The places of enough optional `waits` to open every cycle that they can open, in time linear in their
/// number. A wait that is on no cycle is never given up, and a simple cycle loses just one.
pub(super) fn waits_to_give_up(waits: &[Wait]) -> Vec<usize> {
    let (mut graph, mut nodes) = (DiGraph::<(), usize>::new(), HashMap::new());
    for (place, wait) in waits.iter().enumerate() {
        let [first, then] = [wait.first, wait.then].map(|id| *nodes.entry(id).or_insert_with(|| graph.add_node(())));
        graph.add_edge(first, then, place);
    }
    let mut component_of = vec![0; graph.node_count()];
    for (component, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component_of[node.index()] = component);
    }
    let on_cycle = |edge: &petgraph::graph::EdgeReference<'_, usize>| {
        component_of[edge.source().index()] == component_of[edge.target().index()]
    };

    // Plays the work through. Whenever nothing can go on, a node with only optional waits left stops waiting.
    let (mut required, mut all) = (vec![0_usize; graph.node_count()], vec![0_usize; graph.node_count()]);
    for edge in graph.edge_references().filter(on_cycle) {
        required[edge.target().index()] += usize::from(!waits[*edge.weight()].is_optional);
        all[edge.target().index()] += 1;
    }
    let mut with_only_optional_waits: Vec<NodeIndex> =
        graph.node_indices().filter(|it| required[it.index()] == 0).collect();
    let (mut without_waits, mut is_done, mut given_up) = (Vec::new(), vec![false; graph.node_count()], Vec::new());
    while let Some(node) = without_waits.pop().or_else(|| with_only_optional_waits.pop()) {
        if std::mem::replace(&mut is_done[node.index()], true) {
            continue;
        }
        let unmet = graph.edges_directed(node, petgraph::Direction::Incoming).filter(on_cycle);
        given_up.extend(unmet.filter(|it| it.source() == node || !is_done[it.source().index()]).map(|it| *it.weight()));
        for edge in graph.edges(node).filter(on_cycle) {
            let then = edge.target();
            required[then.index()] -= usize::from(!waits[*edge.weight()].is_optional);
            all[then.index()] -= 1;
            match (all[then.index()], required[then.index()]) {
                (0, _) => without_waits.push(then),
                (_, 0) => with_only_optional_waits.push(then),
                _ => {}
            }
        }
    }
    given_up
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given_up(waits: impl IntoIterator<Item = (usize, usize, bool)>) -> Vec<usize> {
        let wait = |(first, then, is_optional)| Wait { first: Id::new(first), then: Id::new(then), is_optional };
        waits_to_give_up(&waits.into_iter().map(wait).collect::<Vec<_>>())
    }

    #[test]
    fn a_long_cycle_loses_one_wait() {
        assert_eq!(given_up((0..10_000).map(|node| (node, (node + 1) % 10_000, true))).len(), 1);
    }

    #[test]
    fn each_of_many_cycles_is_opened_at_once() {
        let pairs = (0..10_000).flat_map(|pair| [(2 * pair, 2 * pair + 1, false), (2 * pair + 1, 2 * pair, true)]);
        let mut places = given_up(pairs);
        places.sort_unstable();
        assert_eq!(places, (0..10_000).map(|pair| 2 * pair + 1).collect::<Vec<_>>());
    }

    #[test]
    fn a_wait_beside_a_cycle_is_kept_and_so_is_a_cycle_of_required_ones() {
        assert_eq!(given_up([(0, 1, false), (1, 0, true), (1, 2, true), (3, 0, true)]), [1]);
        assert_eq!(given_up([(0, 1, false), (1, 0, false), (1, 2, true)]), [0; 0]);
    }
}
