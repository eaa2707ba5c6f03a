//! Taking an existing object into the stack, without ever owning one twice.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Map, Op, Snapshot, Urn, Value, drift};

use super::edges::widened;
use super::{Action, Decision, Subject, retire};
use crate::Registered;
use crate::state::Change;

/// The id to import by, unless there is none or `old` is that object already.
pub(crate) fn id_to_import<'a>(id: &'a Value, old: Option<&Entry>) -> Option<&'a Value> {
    let has_it = |old: &Entry| {
        // What was retained for a replacement that then failed can be taken back.
        let holds_it = old.exists() && old.object.id.equivalent(id);
        old.kind == Kind::Managed && (old.options.import_id.equivalent(id) || holds_it)
    };
    (!id.is_null() && !old.is_some_and(has_it)).then_some(id)
}

/// The entry that an object which was looked up will have, if it has no other.
pub(crate) fn new_entry(subject: &Subject<'_>) -> Entry {
    let mut entry = subject.goal.new_entry(subject.successor_key(), Kind::Managed, subject.old.map(|old| &**old));
    (entry.created, entry.modified) = (Some(subject.now), Some(subject.now));
    entry
}

/// Stores `entry`. With `owner`, it takes the place of the entry that had its object.
pub(crate) fn import(subject: &Subject<'_>, mut entry: Entry, owner: Option<&Entry>) -> Decision {
    // Until it is updated, the object goes on using what it used.
    owner.inspect(|owner| entry.edges = widened(&entry.edges, &owner.edges));
    let owner = owner.map(|owner| owner.key);
    entry.key = owner.unwrap_or(entry.key);
    let displaced = subject.old.filter(|old| Some(old.key) != owner);
    let op = if displaced.is_some() { Op::ImportReplacement } else { Op::Import };
    let mut steps = vec![subject.step(op).showing((Map::new(), entry.inputs.clone()))];
    if let Some(old) = displaced {
        steps.push(subject.step(Op::Replace).showing((old.object.outputs.clone(), entry.object.outputs.clone())));
        if let Some(refusal) = subject.protection_refusal().filter(|_| old.kind == Kind::Managed && old.exists()) {
            return Decision::refused(steps, refusal);
        }
    }
    let registered = Registered::stored(&entry);
    let retired = displaced.filter(|old| old.key != entry.key).map(|old| retire(old, &entry));
    let changes = [Change::Put(Arc::new(entry))].into_iter().chain(retired).collect();
    Decision { steps, expected: None, action: Action::Record { changes, registered } }
}

/// An object's type and id.
pub(super) type Identity = (String, Value);

pub(super) fn identity(entry: &Entry) -> Identity {
    (entry.urn.type_name().to_owned(), entry.object.id.revealed())
}

pub(crate) enum Ownership {
    Of(Key),
    /// No entry has it for sure, but these may. An id need not tell objects apart: some types have
    /// none or always the same, and providers with other settings may or may not reach one server.
    Perhaps(Vec<Key>),
}

/// Which entries own which objects.
#[derive(Clone, Default)]
pub(crate) struct Owners {
    /// Made when it is first needed, since few runs import.
    by_identity: Option<HashMap<Identity, Vec<Arc<Entry>>>>,
    /// The entries whose objects an import may have read, each with that import.
    pub maybe_imported: HashMap<Key, Urn>,
}

impl Owners {
    /// Who has the object of `entry`, which was found by `id`. If no one surely does, `entry` has it from
    /// now on. `base` is the state before the run, and `current` gives an entry as it is now.
    pub(crate) fn claim(
        &mut self,
        entry: &Entry,
        id: &Value,
        base: &Snapshot,
        current: impl Fn(Key) -> Option<Arc<Entry>>,
    ) -> Ownership {
        let by_identity = self.by_identity.get_or_insert_with(|| {
            let mut owners: HashMap<_, Vec<_>> = HashMap::new();
            for owned in base.entries().filter(|it| it.kind == Kind::Managed && it.exists()) {
                owners.entry(identity(owned)).or_default().push(owned.clone());
            }
            owners
        });
        let owners = by_identity.entry(identity(entry)).or_default();
        // An entry of this run may not be committed yet; an older one may have been deleted.
        let still_owns = |owner: &&Arc<Entry>| {
            let is_of_this_run = base.get(owner.key).is_none_or(|stored| !Arc::ptr_eq(stored, owner));
            is_of_this_run || current(owner.key).is_some_and(|it| it.exists() && identity(&it) == identity(entry))
        };
        let settings = |it: &Entry| current(it.edges.provider?).map(|provider| provider.inputs.revealed());
        let is_sure = |owner: &&Arc<Entry>| {
            let is_same_server = owner.edges.provider == entry.edges.provider || settings(owner) == settings(entry);
            let is_named = [&owner.object.id, &owner.options.import_id].iter().any(|name| name.equivalent(id));
            is_same_server && (is_named || drift(&owner.object.outputs, &entry.object.outputs, &[]).is_empty())
        };
        if let Some(owner) = owners.iter().filter(still_owns).find(is_sure) {
            return Ownership::Of(owner.key);
        }
        let perhaps = owners.iter().filter(still_owns).map(|owner| owner.key).collect();
        owners.push(Arc::new(entry.clone()));
        Ownership::Perhaps(perhaps)
    }

    /// Takes back the claim of an entry that is not going to be stored yet.
    pub(crate) fn withdraw(&mut self, entry: &Entry) {
        if let Some(owners) = self.by_identity.as_mut().and_then(|it| it.get_mut(&identity(entry))) {
            owners.retain(|owner| **owner != *entry);
        }
    }
}
