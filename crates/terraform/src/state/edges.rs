//! From a file's dependencies, which name whole resources, to edges between instances.

use std::collections::HashMap;

use super::names::Instance;

/// For each instance, the places of those that it comes after. A dependency that names nothing here
/// makes no edge.
pub(super) fn resolve(instances: &[(&Instance, Vec<&str>)]) -> Vec<Vec<usize>> {
    let mut declared: HashMap<String, Vec<usize>> = HashMap::new();
    for (place, (address, _)) in instances.iter().enumerate() {
        declared.entry(address.declaration()).or_default().push(place);
    }
    let edges = instances.iter().map(|(user, dependencies)| {
        let own = user.declaration();
        let named = dependencies.iter().filter(|it| **it != own).filter_map(|it| declared.get(*it)).flatten();
        named.copied().filter(|target| !user.is_apart_from(instances[*target].0)).collect()
    });
    edges.collect()
}

/// Drops each edge that closes a cycle, as a stale dependency can, and returns them.
pub(super) fn break_cycles(edges: &mut [Vec<usize>]) -> Vec<(usize, usize)> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        Open,
        Done,
    }
    let (mut visits, mut dropped) = (vec![Visit::Due; edges.len()], Vec::new());
    for start in 0..edges.len() {
        let mut stack = Vec::from_iter((visits[start] == Visit::Due).then_some((start, 0)));
        while let Some((user, next)) = stack.pop() {
            visits[user] = Visit::Open;
            match edges[user].get(next).map(|target| (*target, visits[*target])) {
                None => visits[user] = Visit::Done,
                Some((_, Visit::Done)) => stack.push((user, next + 1)),
                Some((target, Visit::Due)) => stack.extend([(user, next + 1), (target, 0)]),
                Some((_, Visit::Open)) => {
                    dropped.push((user, edges[user].swap_remove(next)));
                    stack.push((user, next));
                }
            }
        }
    }
    dropped
}
