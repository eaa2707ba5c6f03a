//! Questions about the edges between stored entries.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Edges, Entry, Key, Kind, Path, Snapshot, Status, Urn};

use crate::state::Change;

/// Whether `entry` has any edge to `target`. One entry may have thousands, so this does not scan them.
pub(super) fn uses(entry: &Entry, target: Key) -> bool {
    let edges = &entry.edges;
    [edges.parent, edges.provider, edges.deleted_with].contains(&Some(target))
        || edges.dependencies.binary_search(&target).is_ok()
        || inputs_from(entry, target).next().is_some()
}

/// The inputs of `entry` that were made from `source`.
pub(super) fn inputs_from(entry: &Entry, source: Key) -> impl Iterator<Item = &Arc<str>> {
    let mut rest = &entry.edges.input_sources[..];
    let by_input = std::iter::from_fn(move || {
        let (input, _) = rest.first()?;
        rest.split_off(..rest.partition_point(|(name, _)| name == input))
    });
    by_input.filter(move |sources| sources.binary_search_by_key(&source, |(_, key)| *key).is_ok()).map(|it| &it[0].0)
}

/// Whether the object of `entry` cannot outlive that of `target`. `forcing` has the changes that force
/// its replacement; `None` means that any input may.
pub(super) fn is_tied(entry: &Entry, forcing: Option<&[Path]>, target: Key) -> bool {
    let forces = |input: &Arc<str>| {
        forcing.is_none_or(|paths| paths.iter().any(|path| path.property().is_none_or(|it| it == &**input)))
    };
    // Terraform's state has no inputs, and so does not say which of them came from which dependency.
    let may_feed_any_input = || {
        entry.inputs.is_empty() && !entry.origin.is_empty() && entry.edges.dependencies.binary_search(&target).is_ok()
    };
    [entry.edges.provider, entry.edges.deleted_with].contains(&Some(target))
        || inputs_from(entry, target).any(forces)
        || (forcing.is_none_or(|paths| !paths.is_empty()) && may_feed_any_input())
}

/// Adds to `found` everything that `next` leads to from `seeds`, however indirectly.
pub(super) fn reach(
    seeds: impl IntoIterator<Item = Key>,
    mut next: impl FnMut(Key) -> Vec<Key>,
    found: &mut HashSet<Key>,
) {
    let mut open: Vec<Key> = seeds.into_iter().flat_map(&mut next).collect();
    while let Some(key) = open.pop() {
        if found.insert(key) {
            open.extend(next(key));
        }
    }
}

pub(super) fn targets_of(snapshot: &Snapshot, key: Key) -> Vec<Key> {
    snapshot.get(key).map(|entry| entry.edges.targets().collect()).unwrap_or_default()
}

/// Everything that must stay until a person has dealt with what is pending: what an object with a pending
/// change may be using, and what the older objects of its resource use, which are kept until then.
pub(crate) fn pinned(snapshot: &Snapshot) -> HashSet<Key> {
    let pending: HashSet<&Urn> = snapshot.entries().filter(|it| it.pending.is_some()).map(|it| &it.urn).collect();
    let is_stuck =
        |it: &&Arc<Entry>| it.pending.is_some() || (it.status == Status::Doomed && pending.contains(&it.urn));
    let mut found = HashSet::new();
    reach(snapshot.entries().filter(is_stuck).map(|it| it.key), |key| targets_of(snapshot, key), &mut found);
    found
}

/// The `old` edges, and the `new` ones as dependencies: what an object may be using when a change from
/// one to the other did not clearly end.
pub(crate) fn widened(old: &Edges, new: &Edges) -> Edges {
    let own: BTreeSet<Key> = old.targets().collect();
    let mut widened = old.clone();
    widened.dependencies.extend(new.targets().filter(|key| !own.contains(key)));
    widened.input_sources.extend(new.input_sources.iter().cloned());
    widened.sorted()
}

/// Gives the users of each entry that has left between `before` and `after` what that entry depended on. Only direct
/// edges are stored, so otherwise a cluster could be deleted under what reached it through a file that is now gone.
pub(crate) fn pass_on_dependencies(before: &Snapshot, after: &Snapshot) -> Vec<Change> {
    if before.entries().len() == after.entries().len() {
        return Vec::new();
    }
    let is_worth_an_edge = |key: &Key| after.get(*key).is_some_and(|it| it.kind.is_real() || it.kind == Kind::Group);
    let (mut left_behind, mut changes) = (HashMap::<Key, BTreeSet<Key>>::new(), Vec::new());
    for entry in before.sorted() {
        let mut inherited: BTreeSet<Key> =
            entry.edges.targets().filter_map(|target| left_behind.get(&target)).flatten().copied().collect();
        let Some(survivor) = after.get(entry.key) else {
            inherited.extend(entry.edges.targets().filter(is_worth_an_edge));
            left_behind.insert(entry.key, inherited);
            continue;
        };
        inherited.retain(|key| !uses(survivor, *key));
        if !inherited.is_empty() {
            let mut edges = survivor.edges.clone();
            edges.dependencies.extend(inherited);
            changes.push(Change::edit(survivor, |entry| entry.edges = edges.sorted()));
        }
    }
    changes
}
