//! Which objects need no delete of their own, because they go with another: `deleted_with`.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use stepwright_model::Key;

use crate::worker::Deletion;

/// For each deletion, the one whose provider call takes its object too, if there is one.
///
/// A rider lasts until its carrier is gone. One that uses an object which must go before the carrier
/// does not ride, and is deleted by itself.
pub(super) fn carriers(deletions: &[Deletion]) -> Vec<Option<usize>> {
    if deletions.iter().all(|deletion| deletion.entry.edges.deleted_with.is_none()) {
        return vec![None; deletions.len()];
    }
    let places: HashMap<Key, usize> = deletions.iter().map(|it| it.entry.key).zip(0..).collect();
    let needs = |place: usize| deletions[place].entry.edges.targets().filter_map(|key| places.get(&key).copied());
    let uses: Vec<(usize, usize)> =
        (0..deletions.len()).flat_map(|user| needs(user).map(move |used| (user, used))).collect();
    let mut unseated = HashSet::new();
    loop {
        let host = |place: &usize| {
            let host = *places.get(&deletions[*place].entry.edges.deleted_with?)?;
            (deletions[*place].destroys() && deletions[host].destroys() && !unseated.contains(place)).then_some(host)
        };
        let carriers: Vec<_> =
            (0..deletions.len()).map(|place| std::iter::successors(host(&place), host).last()).collect();
        let goes_by = |place: usize| carriers[place].unwrap_or(place);
        let is_held_up = |(user, used): &&(usize, usize)| {
            carriers[*user].is_some() && deletions[*used].destroys() && goes_by(*user) != goes_by(*used)
        };
        let held_up = || uses.iter().filter(is_held_up);
        let order = uses.iter().copied().chain(held_up().map(|(rider, used)| (goes_by(*rider), *used)));
        let knots = kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(order));
        let knot: HashMap<usize, usize> = knots
            .iter()
            .enumerate()
            .flat_map(|(knot, members)| members.iter().map(move |it| (it.index(), knot)))
            .collect();
        let stuck: Vec<usize> =
            held_up().filter(|(rider, used)| knot[&goes_by(*rider)] == knot[used]).map(|it| it.0).collect();
        if stuck.is_empty() {
            return carriers;
        }
        unseated.extend(stuck);
    }
}
