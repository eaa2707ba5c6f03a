//! Looking through the groups in a snapshot, for readers and formats that know only resources.

use std::collections::HashSet;

use stepwright_model::{Key, Kind, Snapshot};

/// What edges to `keys` stand for: each group's members in its place, and each key once, in order.
pub fn through_groups(snapshot: &Snapshot, keys: impl IntoIterator<Item = Key>) -> Vec<Key> {
    // Groups may nest too deeply for recursion.
    let (mut due, mut seen, mut found) = (Vec::from_iter(keys), HashSet::new(), Vec::new());
    while let Some(key) = due.pop() {
        if !seen.insert(key) {
            continue;
        }
        match snapshot.get(key) {
            Some(group) if group.kind == Kind::Group => due.extend(&group.edges.dependencies),
            _ => found.push(key),
        }
    }
    found.sort();
    found
}
