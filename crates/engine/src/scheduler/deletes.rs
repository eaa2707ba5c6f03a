//! Deletes as nodes of the graph: each waits only for those of its own users.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot};

use super::Scheduler;
use super::graph::{Id, Need};
use super::riders::carriers;
use crate::worker::{Deletion, Task};

/// The nodes that take one entry away.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// What the entry needs may go after this.
    pub order: Id,
    /// The object is gone after this. For one that is deleted with another, that is later.
    pub gone: Id,
}

impl Scheduler {
    /// Adds held nodes for `deletions`, ordered by the edges that `snapshot` knows of. A provider's
    /// node only orders others, since entries may need it until the very end.
    pub(super) fn add_deletes(&mut self, mut deletions: Vec<Deletion>, snapshot: &Snapshot) -> Vec<(Key, Id)> {
        let carriers = carriers(&deletions);
        for (rider, carrier) in carriers.iter().enumerate().filter_map(|(rider, carrier)| Some((rider, (*carrier)?))) {
            let rider = deletions[rider].clone();
            deletions[carrier].riders.push(rider);
        }
        let entries: Vec<Arc<Entry>> = deletions.iter().map(|deletion| deletion.entry.clone()).collect();
        self.reserve(deletions.len());
        let add = |(deletion, carrier): (Deletion, &Option<usize>)| {
            if carrier.is_some() || deletion.entry.kind == Kind::Provider {
                return self.add_gate(&deletion.entry.urn);
            }
            let weight = self.declared.weights.get(&deletion.entry.urn, Some(&deletion.entry));
            self.add(Task::Delete(deletion), weight)
        };
        let ids: Vec<Id> = deletions.into_iter().zip(&carriers).map(add).collect();
        let claim = |place: usize| {
            (entries[place].key, Claim { order: ids[place], gone: ids[carriers[place].unwrap_or(place)] })
        };
        let own: HashMap<Key, Claim> = (0..ids.len()).map(claim).collect();

        let mut after_carriers = Vec::new();
        for (entry, id) in entries.iter().zip(&ids) {
            let still_uses = |user: &Key| {
                self.session.ledger.get(*user).is_some_and(|it| it.edges.targets().any(|key| key == entry.key))
            };
            let users = snapshot
                .users(entry.key)
                .filter_map(|user| own.get(&user).or_else(|| self.deleting.get(&user).filter(|_| still_uses(&user))));
            for user in users.copied().collect::<Vec<Claim>>() {
                self.graph.wait_for(*id, user.order, Need::Success);
                after_carriers
                    .extend((user.gone != user.order && user.gone != own[&entry.key].gone).then_some((*id, user.gone)));
            }
        }
        // A rider's object lasts until its carrier's is gone, so what it uses should too.
        // For a real object that closes no cycle, so those come first.
        after_carriers.sort_by_key(|(id, _)| {
            !self.graph[*id].task.as_ref().is_some_and(|task| matches!(task, Task::Delete(it) if it.destroys()))
        });
        for (id, carrier) in after_carriers {
            if !self.graph.downstream(id).contains(&carrier) {
                self.graph.wait_for(id, carrier, Need::Success);
            }
        }
        self.deleting.extend(
            entries.iter().filter(|entry| entry.kind != Kind::Provider).map(|entry| (entry.key, own[&entry.key])),
        );
        entries.iter().map(|entry| entry.key).zip(ids).collect()
    }

    /// Has a delete that runs during the walk wait for its provider's registration, which may bring
    /// the only credentials that still work.
    pub(super) fn prefer_current_provider(&mut self, (key, id): (Key, Id), closes_cycle: impl Fn(Id) -> bool) {
        let provider = self.session.base().get(key).and_then(|entry| self.declared.claims.get(&entry.edges.provider?));
        if let Some(&provider) = provider.filter(|provider| !closes_cycle(**provider)) {
            self.graph.wait_for(id, provider, Need::Preference);
        }
    }
}
