//! A stack's whole state, and the one way to change it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::{Entry, Key, Map};

/// The state of a stack: its entries, the edges between them, and its outputs. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    entries: Arc<BTreeMap<Key, Arc<Entry>>>,
    /// Every edge, as (target, user).
    uses: Arc<BTreeSet<(Key, Key)>>,
    /// What the program exported.
    pub outputs: Map,
    /// What another tool's state said that has no place here, kept for exporting it again.
    pub origin: Map,
}

impl Snapshot {
    /// The entry with this key.
    pub fn get(&self, key: Key) -> Option<&Arc<Entry>> {
        self.entries.get(&key)
    }

    /// Every entry, oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<Entry>> + ExactSizeIterator {
        self.entries.values()
    }

    /// The entries with this name or URN.
    pub fn named<'a>(&'a self, name_or_urn: &'a str) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.entries().filter(move |entry| entry.urn.name() == name_or_urn || entry.urn.as_str() == name_or_urn)
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entries that have an edge to this one.
    pub fn users(&self, key: Key) -> impl Iterator<Item = Key> {
        self.uses.range((key, Key(0))..=(key, Key(u64::MAX))).map(|(_, user)| *user)
    }

    /// The entries, each after all that it needs. Any on or behind a cycle are left out.
    pub fn sorted(&self) -> Vec<&Arc<Entry>> {
        let mut unmet: HashMap<Key, usize> = HashMap::with_capacity(self.entries.len());
        for (_, user) in self.uses.iter().filter(|(target, _)| self.entries.contains_key(target)) {
            *unmet.entry(*user).or_default() += 1;
        }
        let mut ready: BTreeSet<Key> = self.entries.keys().filter(|key| !unmet.contains_key(key)).copied().collect();
        let mut sorted = Vec::with_capacity(self.entries.len());
        while let Some(key) = ready.pop_first() {
            sorted.extend(self.get(key));
            for user in self.users(key) {
                let count = unmet.entry(user).and_modify(|count| *count -= 1).or_default();
                if *count == 0 {
                    ready.insert(user);
                }
            }
        }
        sorted
    }

    /// Adds an entry, or replaces the one with its key.
    pub fn put(&mut self, entry: impl Into<Arc<Entry>>) {
        let entry = entry.into();
        let old = Arc::make_mut(&mut self.entries).insert(entry.key, entry.clone());
        if old.as_ref().is_some_and(|old| old.edges == entry.edges) {
            return;
        }
        if let Some(old) = old {
            self.unlink(&old);
        }
        Arc::make_mut(&mut self.uses).extend(entry.edges.targets().map(|target| (target, entry.key)));
    }

    /// Removes an entry and every edge to it; its children pass to its parent. Returns the keys of
    /// the other entries that this changed.
    pub fn remove(&mut self, key: Key) -> Vec<Key> {
        let Some(removed) = Arc::make_mut(&mut self.entries).remove(&key) else { return Vec::new() };
        self.unlink(&removed);
        let users: Vec<Key> = self.users(key).collect();
        for user in &users {
            let mut user = Entry::clone(&self.entries[user]);
            if user.edges.parent == Some(key) {
                user.edges.parent = removed.edges.parent;
            }
            user.edges.retain(|target| target != key);
            self.put(user);
        }
        users
    }

    fn unlink(&mut self, entry: &Entry) {
        for target in entry.edges.targets() {
            Arc::make_mut(&mut self.uses).remove(&(target, entry.key));
        }
    }
}

impl<E: Into<Arc<Entry>>> FromIterator<E> for Snapshot {
    fn from_iter<I: IntoIterator<Item = E>>(entries: I) -> Snapshot {
        let entries: BTreeMap<Key, Arc<Entry>> =
            entries.into_iter().map(Into::into).map(|entry| (entry.key, entry)).collect();
        let uses = entries.values().flat_map(|entry| entry.edges.targets().map(|target| (target, entry.key))).collect();
        Snapshot { entries: Arc::new(entries), uses: Arc::new(uses), ..Snapshot::default() }
    }
}
