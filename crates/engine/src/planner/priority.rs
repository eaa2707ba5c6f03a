//! How long work is expected to take, so that the longest path can go first.

use std::collections::HashMap;
use std::time::Duration;

use stepwright_model::{Entry, Key, Op, Snapshot, Urn};

use super::{Promises, Registrations};

/// Recorded durations, in milliseconds.
pub(crate) struct Weights {
    /// The total and the count for each type.
    by_type: HashMap<String, (u64, u64)>,
}

fn recorded(entry: &Entry) -> Option<u64> {
    entry.took.map(|took| took.as_millis() as u64)
}

impl Weights {
    pub(crate) fn of(snapshot: &Snapshot) -> Weights {
        let mut by_type: HashMap<&str, (u64, u64)> = HashMap::new();
        for (entry, took) in snapshot.entries().filter_map(|entry| Some((entry, recorded(entry)?))) {
            let (total, count) = by_type.entry(entry.urn.type_name()).or_default();
            (*total, *count) = (total.saturating_add(took), *count + 1);
        }
        Weights { by_type: by_type.into_iter().map(|(name, sums)| (name.into(), sums)).collect() }
    }

    /// By the resource's own record, else its type's, else 1.
    pub(crate) fn get(&self, urn: &Urn, old: Option<&Entry>) -> u64 {
        let by_type = || self.by_type.get(urn.type_name()).map(|(total, count)| total / count);
        old.and_then(recorded).or_else(by_type).unwrap_or(1).max(1)
    }

    /// The longest path from each entry: the best guess at a graph that is not declared yet.
    pub(crate) fn ranks(&self, snapshot: &Snapshot) -> HashMap<Key, u64> {
        let mut ranks = HashMap::with_capacity(snapshot.entries().len());
        for entry in snapshot.sorted().into_iter().rev() {
            let onward = snapshot.users(entry.key).filter_map(|user| ranks.get(&user).copied()).max().unwrap_or(0_u64);
            ranks.insert(entry.key, onward.saturating_add(self.get(&entry.urn, Some(entry))));
        }
        ranks
    }
}

/// After a preview: notes each resource's longest path, for a program that declares as it goes, and the
/// least time that the whole plan takes with `parallel` slots.
pub(crate) fn note_ranks_and_estimate(
    promises: &mut Promises,
    registrations: &Registrations,
    weights: &Weights,
    parallel: usize,
) {
    let base = registrations.base();
    let (mut ranks, mut total) = (vec![0_u64; registrations.len()], 0_u64);
    for (serial, registration) in registrations.iter().enumerate().rev() {
        if let Some(expected) =
            promises.resources.get_mut(&registration.urn).filter(|_| registration.role.is_resource())
        {
            let old = registration.old.and_then(|key| base.get(key)).map(|old| &**old);
            let weight = if expected.op == Op::Same { 0 } else { weights.get(&registration.urn, old) };
            ranks[serial] = ranks[serial].saturating_add(weight);
            total = total.saturating_add(weight);
            expected.rank = ranks[serial];
        }
        registration.needs.iter().for_each(|&need| ranks[need] = ranks[need].max(ranks[serial]));
    }
    let deletes = || promises.deletes.iter().filter_map(|key| recorded(base.get(*key)?));
    let parallel = parallel as u64;
    let changing = ranks.into_iter().max().unwrap_or(0).max(total / parallel);
    let deleting = deletes().max().unwrap_or(0).max(deletes().fold(0, u64::saturating_add) / parallel);
    promises.estimate = Duration::from_millis(changing.saturating_add(deleting));
}
