//! Taking out of a snapshot what a checkpoint cannot say.

use std::collections::HashSet;

use stepwright::model::{Entry, Kind, Status};
use stepwright::{Snapshot, Urn, Value};
use stepwright_internal::through_groups;

use crate::token::FULL_TOKEN;

/// The snapshot with edges to each group's members in place of the group, and with no two entries of a
/// provider under one id. Each type is spelt in full, as Pulumi has it.
pub(super) fn flattened(snapshot: &Snapshot) -> Snapshot {
    let current = snapshot.entries().filter(|it| it.kind == Kind::Provider && it.status != Status::Doomed);
    let mut providers: HashSet<_> = current.map(|it| (&it.urn, &it.object.id)).collect();
    let entries = snapshot.entries().filter(|entry| entry.kind != Kind::Group).map(|stored| {
        let mut entry = Entry::clone(stored);
        entry.urn = spelt_in_full(stored, snapshot).unwrap_or(entry.urn);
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

/// The URN of an entry whose type, or an ancestor's, a program has shortened; `None` for any other.
fn spelt_in_full(entry: &Entry, snapshot: &Snapshot) -> Option<Urn> {
    let parent = |child: &&Entry| snapshot.get(child.edges.parent?).map(|parent| &**parent);
    let mut types: Vec<&str> = entry.urn.types().split('$').collect();
    for (written, member) in types.iter_mut().rev().zip(std::iter::successors(Some(entry), parent)) {
        let full = member.object.private[FULL_TOKEN].as_str().filter(|_| *written == member.urn.type_name());
        *written = full.unwrap_or(written);
    }
    let (urn, types) = (&entry.urn, Some(types.join("$")).filter(|types| types != entry.urn.types())?);
    format!("urn:pulumi:{}::{}::{types}::{}", urn.stack(), urn.project(), urn.name()).parse().ok()
}
