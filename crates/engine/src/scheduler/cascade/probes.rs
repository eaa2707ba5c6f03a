//! Asking providers which users a cascade takes, where no preview has said.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Status};

use super::{Cascade, Fate, Verdict};
use crate::program::Registered;
use crate::scheduler::Scheduler;
use crate::scheduler::graph::{Id, Need};
use crate::worker::{Probe, Task};

/// What all of a run's cascades have learnt.
#[derive(Default)]
pub(crate) struct Probes {
    /// By the user, and those of its sources that go.
    asked: HashMap<(Key, Vec<Key>), Id>,
    replaced: HashMap<Id, Registered>,
    /// What each replaced entry is planned to become.
    pub(super) planned: HashMap<Key, Registered>,
}

impl Probes {
    pub(crate) fn found_replaced(&mut self, probe: Id, planned: Registered) {
        self.replaced.insert(probe, planned);
    }
}

impl Scheduler {
    pub(super) fn probe(&mut self, cascade: &mut Cascade, entry: &Arc<Entry>, member: Key) -> Verdict {
        let id = match cascade.probed.get(&(entry.key, member)) {
            Some(id) => *id,
            // An earlier pass reached it by another member, and this one will too.
            None if cascade.caught.contains(&entry.key) => return Verdict::Stays,
            None => self.start_probe(cascade, entry),
        };
        cascade.probed.insert((entry.key, member), id);
        match (self.graph.succeeded(id), self.probes.replaced.get(&id)) {
            (Some(true), None) => Verdict::Stays,
            (Some(true), Some(planned)) => {
                self.probes.planned.insert(entry.key, planned.clone());
                cascade.caught.insert(entry.key);
                Verdict::Joins(Fate::Replaced)
            }
            _ => Verdict::After(id, Need::Success),
        }
    }

    fn start_probe(&mut self, cascade: &Cascade, entry: &Arc<Entry>) -> Id {
        let goes = |key: &Key| cascade.members.contains_key(key);
        let (affected, sources): (Vec<_>, Vec<_>) =
            entry.edges.input_sources.iter().filter(|(_, source)| goes(source)).cloned().unzip();
        if let Some(id) = self.probes.asked.get(&(entry.key, sources.clone())) {
            return *id;
        }
        let registration = self.registration_of(entry.key);
        let (declaration, create_first) =
            (registration.map(|it| it.declaration.clone()), registration.is_some_and(|it| it.create_first));
        let expect = |serial: usize| {
            let old = self.graph[self.declared.nodes[serial]].registration()?.old?;
            let stored = || {
                self.session.ledger.get(old).filter(|it| it.status == Status::Live).map(|it| Registered::stored(&it))
            };
            Some((serial, if goes(&old) { self.probes.planned.get(&old).cloned()? } else { stored()? }))
        };
        let expected =
            declaration.iter().flat_map(|it| it.dependencies()).filter_map(|source| expect(source.serial())).collect();
        let id = self.add(
            Task::Probe(Arc::new(Probe { entry: entry.clone(), affected, declaration, expected, create_first })),
            u64::MAX,
        );
        self.graph.release(id);
        self.probes.asked.insert((entry.key, sources), id);
        id
    }
}
