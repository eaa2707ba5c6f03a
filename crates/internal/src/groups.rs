//! Groups: entries that stand for many resources, so that depending on them all takes one edge.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Kind, Snapshot};

/// A dependency on more resources than this goes through a group, so that N resources which depend on M cost N + M
/// edges. Up to this many, direct edges cost less than the group's own entry and commit.
pub const MOST_DIRECT_EDGES: usize = 8;

/// What edges to `keys` stand for: each group's members in its place, and each key once, in order. This is for readers
/// and formats that know only resources.
pub fn through_groups(snapshot: &Snapshot, keys: impl IntoIterator<Item = Key>) -> Vec<Key> {
    through_left_out(snapshot, keys, |entry| entry.kind == Kind::Group)
}

/// Like [`through_groups`], for any entries that are left out: what such an entry comes after takes its place.
pub fn through_left_out(
    snapshot: &Snapshot,
    keys: impl IntoIterator<Item = Key>,
    is_left_out: impl Fn(&Entry) -> bool,
) -> Vec<Key> {
    // They may nest too deeply for recursion.
    let (mut due, mut seen, mut found) = (Vec::from_iter(keys), HashSet::new(), Vec::new());
    while let Some(key) = due.pop() {
        if !seen.insert(key) {
            continue;
        }
        match snapshot.get(key) {
            Some(entry) if is_left_out(entry) => {
                due.extend(entry.edges.targets().filter(|target| Some(*target) != entry.edges.provider));
            }
            _ => found.push(key),
        }
    }
    found.sort();
    found
}
