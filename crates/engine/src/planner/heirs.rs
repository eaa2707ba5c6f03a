//! Sparing a departing object that another resource has made again.
//!
//! When the items of a list shift, a create-first resource makes the object that its neighbour is about to give up. If the
//! provider cannot tell the two apart, they are one object, and the neighbour's delete would take it.

use std::collections::{HashMap, HashSet};

use stepwright_model::{Entry, Key, Map, Snapshot, Status, Urn, Value};

use super::Deletion;
use super::deletion::Spared;
use super::names::objects;

/// Resources whose objects may also be a departing entry's.
#[derive(Default)]
pub(crate) struct Heirs(HashMap<Fingerprint, Urn>);

/// All that a delete knows of an object.
#[derive(PartialEq, Eq, Hash)]
struct Fingerprint {
    provider: Option<Key>,
    type_name: String,
    id: Value,
    outputs: Map,
    private: Map,
}

impl Fingerprint {
    fn of(Entry { urn, edges, object, .. }: &Entry) -> Fingerprint {
        Fingerprint {
            provider: edges.provider,
            type_name: urn.type_name().into(),
            id: object.id.revealed(),
            outputs: object.outputs.revealed(),
            private: object.private.revealed(),
        }
    }
}

impl Heirs {
    /// Of the objects that are not `departing`: those that this run has `made`, and all of a type in which a name is contested.
    pub(crate) fn among(snapshot: &Snapshot, departing: &HashSet<Key>, made: &HashSet<Key>) -> Heirs {
        let contested: HashSet<&str> =
            objects(snapshot).filter(|it| it.name_contested).map(|it| it.urn.type_name()).collect();
        let stays = |it: &Entry| it.status == Status::Live && it.pending.is_none() && !departing.contains(&it.key);
        let heirs = objects(snapshot)
            .filter(|it| (made.contains(&it.key) || contested.contains(it.urn.type_name())) && stays(it));
        Heirs(heirs.map(|heir| (Fingerprint::of(heir), heir.urn.clone())).collect())
    }

    pub(crate) fn add(&mut self, heir: &Entry) {
        self.0.insert(Fingerprint::of(heir), heir.urn.clone());
    }

    /// Has `deletion` only forget its object, if that is an heir's too.
    pub(crate) fn spare(&self, deletion: &mut Deletion) {
        let may_be_spared = !self.0.is_empty() && deletion.destroys() && deletion.contents.is_empty();
        if may_be_spared && let Some(heir) = self.0.get(&Fingerprint::of(&deletion.entry)) {
            (deletion.retain, deletion.spared_for) = (true, Some(Spared::Heir(heir.clone())));
        }
    }
}
