//! From a file's dependencies, which name whole resources, to edges between instances.

use std::collections::HashMap;

use stepwright_internal::MOST_DIRECT_EDGES;

use super::names::{Instance, module_steps};

/// The instances in the file's order, and after them the groups. A node is known by its place.
pub(super) struct Graph {
    /// For each node, those that it comes after. A group has only instances.
    pub(super) edges: Vec<Vec<usize>>,
    instances: usize,
}

/// The name and the key of each module around an instance, the outermost first.
type Modules<'a> = Vec<(&'a str, Option<&'a str>)>;

impl Graph {
    /// From each instance and its dependencies. One that names nothing here makes no edge.
    pub(super) fn of(instances: &[(&Instance, Vec<&str>)]) -> Graph {
        let modules: Vec<Modules<'_>> =
            instances.iter().map(|(address, _)| module_steps(&address.module).unwrap_or_default()).collect();
        let mut declared: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, (address, _)) in instances.iter().enumerate() {
            declared.entry(address.declaration()).or_default().push(place);
        }
        let mut graph = Graph { edges: vec![Vec::new(); instances.len()], instances: instances.len() };
        // A resource's instances, by the instance of the modules that they share with a user.
        let mut indexes = HashMap::new();
        for (user, (address, dependencies)) in instances.iter().enumerate() {
            let own = address.declaration();
            for dependency in dependencies.iter().filter(|it| **it != own) {
                let Some(targets) = declared.get(*dependency) else { continue };
                // Nothing can see into another instance of a module that it lies in itself.
                let shared = modules[user].iter().zip(&modules[targets[0]]).take_while(|(a, b)| a.0 == b.0).count();
                let index = indexes.entry((*dependency, shared)).or_insert_with(|| {
                    let mut index: HashMap<_, Vec<usize>> = HashMap::new();
                    for target in targets {
                        index.entry(modules[*target].get(..shared).unwrap_or_default()).or_default().push(*target);
                    }
                    index
                });
                let Some(visible) = index.get_mut(&modules[user][..shared]) else { continue };
                if visible.len() > MOST_DIRECT_EDGES {
                    // Later users find the group in place of its members.
                    let group = graph.edges.len();
                    graph.edges.push(std::mem::replace(visible, vec![group]));
                }
                graph.edges[user].extend(visible.iter());
            }
        }
        graph
    }

    pub(super) fn is_group(&self, node: usize) -> bool {
        node >= self.instances
    }

    /// Drops each edge that closes a cycle, as a stale dependency can, and returns them. Only instances
    /// lose edges: a group that lost a member would lose it for users that are in no cycle.
    pub(super) fn break_cycles(&mut self) -> Vec<(usize, usize)> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Due,
            Open,
            Done,
        }
        let mut visits = vec![Visit::Due; self.edges.len()];
        // For each node, how many of its edges are known to lead to no cycle.
        let mut cleared = vec![0; self.edges.len()];
        let mut dropped = Vec::new();
        for start in 0..self.instances {
            let mut path = vec![start];
            while let Some(&node) = path.last() {
                visits[node] = Visit::Open;
                match self.edges[node].get(cleared[node]).map(|target| (*target, visits[*target])) {
                    None => {
                        visits[node] = Visit::Done;
                        path.pop();
                    }
                    Some((_, Visit::Done)) => cleared[node] += 1,
                    Some((target, Visit::Due)) => path.push(target),
                    Some((_, Visit::Open)) => {
                        if self.is_group(node) {
                            visits[node] = Visit::Due;
                            path.pop();
                        }
                        let user = *path.last().expect("a path starts at an instance");
                        dropped.push((user, self.edges[user].swap_remove(cleared[user])));
                    }
                }
            }
        }
        dropped
    }
}
