//! Whether an object that was looked up is one that the stack has already.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Value, drift};

use super::Worker;

/// The owned entries of each type and id.
#[derive(Default)]
pub(crate) struct Owners(Option<HashMap<Identity, Vec<Arc<Entry>>>>);

type Identity = (String, Value);

pub(super) enum Ownership {
    Of(Key),
    /// No entry has it for sure, but these may. An id need not tell objects apart: some types have
    /// none or always the same, and providers with other settings may or may not reach one server.
    Perhaps(Vec<Key>),
}

/// Its type and id.
pub(crate) fn identity(entry: &Entry) -> Identity {
    (entry.urn.type_name().to_owned(), entry.object.id.revealed())
}

impl Worker<'_> {
    /// Who has the object of `entry`, which was found by `id`. If no one surely does, `entry` has it from now on.
    pub(super) fn ownership(&self, entry: &Entry, id: &Value) -> Ownership {
        let session = self.session;
        let settings = |it: &Entry| session.ledger.get(it.edges.provider?).map(|provider| provider.inputs.revealed());
        let mut memory = session.memory.lock();
        let owners = memory.owners.0.get_or_insert_with(|| {
            let mut owners: HashMap<_, Vec<_>> = HashMap::new();
            for owned in session.base().entries().filter(|it| it.kind == Kind::Managed && it.exists()) {
                owners.entry(identity(owned)).or_default().push(owned.clone());
            }
            owners
        });
        let owners = owners.entry(identity(entry)).or_default();
        // An entry of this run may not be committed yet; an older one may have been deleted.
        let still_owns = |owner: &&Arc<Entry>| {
            session.base().get(owner.key).is_none()
                || session.ledger.get(owner.key).is_some_and(|it| it.exists() && identity(&it) == identity(entry))
        };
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
}
