//! Taking out of a snapshot what a checkpoint cannot say.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::sync::Arc;

use stepwright::model::{Edges, Entry, Key, Kind, Status};
use stepwright::{Snapshot, Urn, Value};
use stepwright_internal::{through_groups, through_left_out};

use crate::monitor::REPLACE_WITH_NOTE;
use crate::token::FULL_TOKEN;

/// The snapshot with [edges only to what a checkpoint lists](listed_edges), and with no two entries of a provider under
/// one id. Each type is spelt in full, as Pulumi has it.
pub(super) fn flattened(snapshot: &Snapshot) -> Snapshot {
    let current = snapshot.entries().filter(|it| it.kind == Kind::Provider && it.status != Status::Doomed);
    let mut providers: HashSet<_> = current.map(|it| (&it.urn, &it.object.id)).collect();
    let listed_urns = LazyCell::new(|| listed_urns(snapshot));
    // A cut-off create is exported as a pending operation.
    let entries =
        snapshot.entries().filter(|entry| is_listed(entry) || entry.status == Status::Creating).map(|stored| {
            let mut entry = Entry::clone(stored);
            entry.urn = spelt_in_full(stored, snapshot).unwrap_or(entry.urn);
            entry.edges = listed_edges(&stored.edges, snapshot);
            // Pulumi refuses a name here that it does not list.
            if let Some(followed) = stored.options.notes.get(REPLACE_WITH_NOTE) {
                let followed = followed.children().filter_map(|urn| listed_urns.get(urn.as_str()?)).map(Urn::as_str);
                Arc::make_mut(&mut entry.options).notes =
                    stored.options.notes.with(REPLACE_WITH_NOTE, Value::list(followed));
            }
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

/// The URN that the checkpoint gives each entry that it lists, by the stored one.
fn listed_urns(snapshot: &Snapshot) -> HashMap<&str, Urn> {
    let listed = snapshot.entries().filter(|entry| is_listed(entry));
    listed.map(|it| (it.urn.as_str(), spelt_in_full(it, snapshot).unwrap_or_else(|| it.urn.clone()))).collect()
}

/// Whether a checkpoint can have the entry among its resources. Pulumi needs an id even for one that awaits its
/// replacement, and the old id is gone once the create of that has begun.
fn is_listed(entry: &Entry) -> bool {
    match entry.status {
        Status::Creating => false,
        Status::Hollow if entry.kind.is_real() => !entry.object.id.is_null(),
        _ => entry.kind != Kind::Group,
    }
}

/// An edge to a group goes to its members. One to any other entry that is not listed goes to what that comes after, and
/// only keeps the order. The child of such an entry goes to its nearest ancestor that is listed.
fn listed_edges(stored: &Edges, snapshot: &Snapshot) -> Edges {
    let names_listed = |key: &Key| snapshot.get(*key).is_some_and(|entry| is_listed(entry));
    let sources = stored.input_sources.iter().flat_map(|(input, source)| {
        through_groups(snapshot, [*source]).into_iter().map(|member| (input.clone(), member))
    });
    let (sources, unlisted_sources): (Vec<_>, Vec<_>) = sources.partition(|(_, source)| names_listed(source));
    let unlisted_holders = [stored.parent, stored.deleted_with].into_iter().flatten().filter(|key| !names_listed(key));
    let unlisted = unlisted_sources.into_iter().map(|(_, source)| source).chain(unlisted_holders);
    let earlier = stored.dependencies.iter().copied().chain(unlisted);
    let mut edges = stored.clone();
    edges.dependencies = through_left_out(snapshot, earlier, |entry| !is_listed(entry));
    edges.input_sources = sources;
    edges.parent = successors(stored.parent, |parent| snapshot.get(*parent)?.edges.parent).find(names_listed);
    edges.deleted_with = stored.deleted_with.filter(names_listed);
    edges.sorted()
}

/// The URN of an entry whose type, or an ancestor's, a program has shortened; `None` for any other.
fn spelt_in_full(entry: &Entry, snapshot: &Snapshot) -> Option<Urn> {
    let parent = |child: &&Entry| snapshot.get(child.edges.parent?).map(|parent| &**parent);
    let mut types: Vec<&str> = entry.urn.types().split('$').collect();
    for (written, member) in types.iter_mut().rev().zip(successors(Some(entry), parent)) {
        let full = member.object.private[FULL_TOKEN].as_str().filter(|_| *written == member.urn.type_name());
        *written = full.unwrap_or(written);
    }
    let (urn, types) = (&entry.urn, Some(types.join("$")).filter(|types| types != entry.urn.types())?);
    format!("urn:pulumi:{}::{}::{types}::{}", urn.stack(), urn.project(), urn.name()).parse().ok()
}
