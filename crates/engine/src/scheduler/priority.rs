//! How long work is expected to take, so that the longest path can go first.

use std::collections::HashMap;
use std::time::Duration;

use stepwright_model::{Entry, Key, Op, Snapshot, Urn};

use super::Scheduler;

/// Recorded durations, in milliseconds.
#[derive(Default)]
pub(super) struct Weights {
    /// The total and the count for each type.
    by_type: HashMap<String, (u64, u64)>,
}

fn recorded(entry: &Entry) -> Option<u64> {
    entry.took.map(|took| took.as_millis() as u64)
}

impl Weights {
    pub(super) fn of(snapshot: &Snapshot) -> Weights {
        let mut by_type: HashMap<&str, (u64, u64)> = HashMap::new();
        for (entry, took) in snapshot.entries().filter_map(|entry| Some((entry, recorded(entry)?))) {
            let (total, count) = by_type.entry(entry.urn.type_name()).or_default();
            (*total, *count) = (total.saturating_add(took), *count + 1);
        }
        Weights { by_type: by_type.into_iter().map(|(name, sums)| (name.into(), sums)).collect() }
    }

    /// By the resource's own record, else its type's, else 1.
    pub(super) fn get(&self, urn: &Urn, old: Option<&Entry>) -> u64 {
        let by_type = || self.by_type.get(urn.type_name()).map(|(total, count)| total / count);
        old.and_then(recorded).or_else(by_type).unwrap_or(1).max(1)
    }

    /// The longest path from each entry: the best guess at a graph that is not declared yet.
    pub(super) fn ranks(&self, snapshot: &Snapshot) -> HashMap<Key, u64> {
        let mut ranks = HashMap::with_capacity(snapshot.entries().len());
        for entry in snapshot.sorted().into_iter().rev() {
            let onward = snapshot.users(entry.key).filter_map(|user| ranks.get(&user).copied()).max().unwrap_or(0_u64);
            ranks.insert(entry.key, onward.saturating_add(self.get(&entry.urn, Some(entry))));
        }
        ranks
    }
}

impl Scheduler {
    /// After a preview: notes each resource's longest path, for a program that declares as it goes.
    pub(super) fn promise_ranks(&self) {
        let (base, declared) = (self.session.base(), &self.declared);
        let mut promises = self.session.promises.lock();
        let (mut ranks, mut total) = (vec![0_u64; declared.nodes.len()], 0_u64);
        for registration in self.registrations().rev().map(|(_, registration)| registration) {
            let (declaration, serial) = (&registration.declaration, registration.declaration.resource.serial());
            if let Some(expected) =
                promises.resources.get_mut(declaration.urn()).filter(|_| declaration.role.kind().is_some())
            {
                let old = registration.old.and_then(|key| base.get(key));
                let weight = if expected.op == Op::Same {
                    0
                } else {
                    declared.weights.get(declaration.urn(), old.map(|old| &**old))
                };
                (ranks[serial], total) = (ranks[serial].saturating_add(weight), total.saturating_add(weight));
                expected.rank = ranks[serial];
            }
            declaration.needs().for_each(|need| ranks[need.serial()] = ranks[need.serial()].max(ranks[serial]));
        }
        let deletes = promises.deletes.iter().filter_map(|key| recorded(base.get(*key)?));
        let (slowest, all) =
            deletes.fold((0, 0_u64), |(slowest, all), took| (took.max(slowest), all.saturating_add(took)));
        let parallel = self.session.settings().parallel as u64;
        let changes = ranks.into_iter().max().unwrap_or(0).max(total / parallel);
        promises.estimate = Duration::from_millis(changes.saturating_add(slowest.max(all / parallel)));
    }
}
