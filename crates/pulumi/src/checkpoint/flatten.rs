//! Taking out of a snapshot what a checkpoint cannot say.

use std::collections::HashSet;

use stepwright::model::{Entry, Kind, Status};
use stepwright::{Snapshot, Value};
use stepwright_internal::through_groups;

/// The snapshot with edges to each group's members in place of the group, and with no two entries of a
/// provider under one id.
pub(super) fn flattened(snapshot: &Snapshot) -> Snapshot {
    let current = snapshot.entries().filter(|it| it.kind == Kind::Provider && it.status != Status::Doomed);
    let mut providers: HashSet<_> = current.map(|it| (&it.urn, &it.object.id)).collect();
    let entries = snapshot.entries().filter(|entry| entry.kind != Kind::Group).map(|stored| {
        let mut entry = Entry::clone(stored);
        entry.edges.dependencies = through_groups(snapshot, stored.edges.dependencies.iter().copied());
        let sources = stored.edges.input_sources.iter().flat_map(|(input, source)| {
            through_groups(snapshot, [*source]).into_iter().map(|member| (input.clone(), member))
        });
        entry.edges.input_sources = sources.collect();
        entry.edges = entry.edges.sorted();
        // A provider whose settings have changed keeps its id. Pulumi would take the two entries for one, and
        // reach the resources that have not moved yet with the new settings. Without an id, it gets a new one.
        let is_superseded = entry.kind == Kind::Provider && entry.status == Status::Doomed;
        if is_superseded && !providers.insert((&stored.urn, &stored.object.id)) {
            entry.object.id = Value::Null;
        }
        entry
    });
    let mut flat = Snapshot::from_iter(entries);
    (flat.outputs, flat.origin) = (snapshot.outputs.clone(), snapshot.origin.clone());
    flat
}
