//! Guards against changes that are each right, and together destroy something.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Op, Snapshot, Status, Value};

use super::Scheduler;
use super::graph::{Id, Need};
use crate::worker::{Deletion, Purpose, Stage, Task, identity};

/// The deletions of `leaving`. An object that the stack goes on reading is given up, and not deleted.
pub(super) fn sparing_what_is_read(leaving: &[Arc<Entry>], snapshot: &Snapshot) -> Vec<Deletion> {
    let whereabouts = |entry: &Entry| {
        let settings =
            entry.edges.provider.and_then(|key| snapshot.get(key)).map(|provider| provider.inputs.revealed());
        (identity(entry), settings)
    };
    let keys: HashSet<Key> =
        leaving.iter().filter(|entry| entry.kind == Kind::External).map(|entry| entry.key).collect();
    let stays_read = |entry: &&Arc<Entry>| {
        entry.kind == Kind::External && entry.status == Status::Live && !keys.contains(&entry.key)
    };
    let read: HashSet<_> = snapshot
        .entries()
        .filter(stays_read)
        .filter(|entry| entry.object.id.as_str().is_some())
        .map(|entry| whereabouts(entry))
        .collect();
    let deletion = |entry: &Arc<Entry>| {
        let mut deletion = Deletion::of(entry);
        deletion.retain |= !read.is_empty() && read.contains(&whereabouts(entry));
        deletion
    };
    leaving.iter().map(deletion).collect()
}

impl Scheduler {
    /// A resource that is renamed without an alias may name the same real object as before, so that
    /// the final delete would take what the create has just made. For delete-first types, this adds
    /// the deletes ahead of the creates from `first` on. Returns the new nodes, held.
    pub(super) fn delete_twins_early(&mut self, first: usize) -> Vec<Id> {
        let session = self.session.clone();
        let promises = session.plan().map(|plan| plan.promises()).filter(|it| !it.incomplete && !it.deletes.is_empty());
        let Some(promises) =
            promises.filter(|_| self.declared.is_whole && !session.is_preview() && !session.journal.has_failed())
        else {
            return Vec::new();
        };
        let mut creates: BTreeMap<String, Vec<Id>> = BTreeMap::new();
        for &id in &self.declared.nodes[first..] {
            let urn = &self.graph[id].urn;
            let is_made =
                self.graph[id].registration().is_some_and(|it| it.declaration.role.kind() == Some(Kind::Managed));
            if is_made
                && promises
                    .resources
                    .get(urn)
                    .is_some_and(|it| it.delete_first && matches!(it.op, Op::Create | Op::Replace))
            {
                creates.entry(urn.type_name().into()).or_default().push(id);
            }
        }
        // What the program is about to read may be one of those that have left it.
        let reads = promises.resources.iter().filter(|(_, it)| matches!(it.op, Op::Read | Op::ReadReplacement));
        let read_types: HashSet<&str> = reads.map(|(urn, _)| urn.type_name()).collect();
        let base = session.base();
        let (mut free, mut chosen) = (HashSet::new(), HashSet::new());
        let sorted = if creates.is_empty() { Vec::new() } else { base.sorted() };
        for entry in sorted.iter().rev() {
            let rides = entry.edges.deleted_with.is_some_and(|host| promises.deletes.contains(&host));
            let is_unclaimed =
                !self.declared.claims.contains_key(&entry.key) && !self.deleting.contains_key(&entry.key);
            let has_left = promises.deletes.contains(&entry.key)
                && is_unclaimed
                && entry.status == Status::Live
                && entry.kind != Kind::Provider;
            if has_left
                && !rides
                && !read_types.contains(entry.urn.type_name())
                && base.users(entry.key).all(|user| free.contains(&user))
            {
                free.insert(entry.key);
            }
        }
        let mut deletions = Vec::new();
        for entry in sorted.into_iter().filter(|entry| free.contains(&entry.key)) {
            if creates.contains_key(entry.urn.type_name()) || entry.edges.targets().any(|key| chosen.contains(&key)) {
                chosen.insert(entry.key);
                deletions.push(Deletion::of(entry));
            }
        }
        let deletes = self.add_deletes(deletions, base);
        let mut gates: BTreeMap<&str, Id> = BTreeMap::new();
        for (entry, id) in deletes.iter().filter_map(|(key, id)| Some((base.get(*key)?, *id))) {
            self.prefer_current_provider((entry.key, id), |_| false);
            if let Some(waiting) = creates.get(entry.urn.type_name()) {
                let gate = *gates.entry(entry.urn.type_name()).or_insert_with(|| {
                    let gate = self.add_gate(&entry.urn);
                    waiting.iter().for_each(|create| self.graph.wait_for(*create, gate, Need::Success));
                    gate
                });
                self.graph.wait_for(gate, id, Need::Success);
            }
        }
        deletes.into_iter().map(|(_, id)| id).chain(gates.into_values()).collect()
    }

    /// Where a delete came after a create of its type, reads the new objects to see that they are still there.
    pub(super) async fn verify_new_objects(&mut self, deleted: &[Arc<Entry>]) {
        let types: HashSet<&str> = deleted.iter().map(|entry| entry.urn.type_name()).collect();
        let made = self.registrations().filter_map(|(_, it)| {
            let registered =
                it.declaration.resource.registered().filter(|_| types.contains(it.declaration.urn().type_name()))?;
            let is_new =
                registered.replaced || (it.old.is_none() && it.selected) || matches!(it.stage, Stage::Imported(_));
            self.session
                .ledger
                .get(*registered.keys.first()?)
                .filter(|_| is_new && it.declaration.role.kind() == Some(Kind::Managed))
        });
        let mut gone = None;
        let read = |entry: Arc<Entry>| {
            let gone: &HashSet<_> = gone.get_or_insert_with(|| deleted.iter().map(|entry| identity(entry)).collect());
            let shares_an_id = !entry.object.id.is_null() && gone.contains(&identity(&entry));
            Task::Read(entry, Purpose::Verify { shares_an_id })
        };
        let reads: Vec<Task> = made.map(read).collect();
        self.run_all(reads).await;
    }

    /// After a preview: warns of a create and a delete with the same type and, as far as they are
    /// known, the same inputs.
    pub(super) fn warn_of_renames(&self, deleted: &[Arc<Entry>]) {
        let new = self.registrations().map(|(_, it)| it).filter(|it| !deleted.is_empty() && it.old.is_none());
        let new = new.filter(|it| it.declaration.role.kind() == Some(Kind::Managed));
        // By type, and by the inputs that cannot be compared.
        let mut left = HashMap::new();
        for new in new.filter_map(|it| self.session.ledger.get(it.declaration.resource.key()?)) {
            let unknown = new.inputs.filtered(|_, input| input.has_unknown()).map_values(|_, _| Value::Unknown);
            let known = |entry: &Entry| entry.inputs.filtered(|name, _| !unknown.contains(name)).revealed();
            let by_inputs = left.entry((new.urn.type_name().to_owned(), unknown.clone())).or_insert_with(|| {
                let is_alike =
                    |old: &&Arc<Entry>| old.status == Status::Live && old.urn.type_name() == new.urn.type_name();
                deleted.iter().filter(is_alike).map(|old| (known(old), &old.urn)).collect::<HashMap<_, _>>()
            });
            let inputs = known(&new);
            if let Some(old) = by_inputs.get(&inputs).filter(|_| unknown.is_empty() || !inputs.is_empty()) {
                // A name alone stands for a URN under the new parent.
                let (name, is_sibling) = (old.name(), old.types() == new.urn.types());
                let alias = if is_sibling { name.into() } else { Value::from(old.as_str()).to_string() };
                let advice = format!(
                    "it is created with the same type and inputs as {name}, which is deleted; if this is a rename, add `aliases: [{alias}]` to keep the object"
                );
                self.session.journal.warn(Some(&new.urn), advice);
            }
        }
    }

    /// After a preview: warns where a cascade must take an object from under a user that cannot be
    /// moved off it first.
    pub(super) fn warn_of_stranded_users(&self) {
        let (base, promises) = (self.session.base(), self.session.promises.lock());
        let deleted_first = self.session.memory.lock().deleted_first.clone();
        if deleted_first.is_empty() || promises.deletes.is_empty() {
            return;
        }
        let mut needs_cascade = vec![false; self.declared.nodes.len()];
        for (_, registration) in self.registrations() {
            let declaration = &registration.declaration;
            needs_cascade[declaration.resource.serial()] =
                registration.old.is_some_and(|key| deleted_first.contains(&key))
                    || declaration.needs().any(|need| needs_cascade[need.serial()]);
        }
        let mut taken: HashSet<Key> = deleted_first.clone();
        for entry in base
            .sorted()
            .into_iter()
            .filter(|entry| entry.kind == Kind::Managed && promises.deletes.contains(&entry.key))
        {
            if !entry.edges.targets().any(|key| taken.contains(&key)) {
                continue;
            }
            taken.insert(entry.key);
            let users = base.users(entry.key).filter(|user| !deleted_first.contains(user));
            let users = users.filter_map(|user| self.registration_of(user));
            for user in users.map(|it| &it.declaration).filter(|it| needs_cascade[it.resource.serial()]) {
                let why = format!(
                    "the old object of {} is deleted while this still uses it, because this cannot change until a delete-first replacement is done",
                    entry.urn.name()
                );
                self.session.journal.warn(Some(user.urn()), why);
            }
        }
    }
}
