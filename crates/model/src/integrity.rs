//! What makes a snapshot whole.

use std::collections::HashSet;

use crate::{Entry, Intent, Kind, Snapshot, Status, Urn};

/// The first entry found that breaks a snapshot's rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{urn} {problem}")]
pub struct IntegrityError {
    urn: Urn,
    problem: &'static str,
}

impl Snapshot {
    /// Checks that every edge has a target, that there is no cycle, that a URN names at most one
    /// current entry, and that each entry has what its kind needs.
    pub fn check(&self) -> Result<(), IntegrityError> {
        let broken = |entry: &Entry, problem| Err(IntegrityError { urn: entry.urn.clone(), problem });
        let mut names = HashSet::with_capacity(self.entries().len());
        for entry in self.entries() {
            if let Some(problem) = self.fault_of(entry) {
                return broken(entry, problem);
            }
            if entry.status != Status::Doomed && !names.insert((&entry.urn, entry.is_current())) {
                return broken(entry, "has two entries, and neither is awaiting deletion");
            }
        }
        let sorted = self.sorted();
        if sorted.len() == self.entries().len() {
            return Ok(());
        }
        let sorted: HashSet<_> = sorted.iter().map(|entry| entry.key).collect();
        let stuck = self.entries().find(|entry| !sorted.contains(&entry.key));
        stuck.map_or(Ok(()), |entry| broken(entry, "depends on a cycle"))
    }

    fn fault_of(&self, entry: &Entry) -> Option<&'static str> {
        let provider = entry.edges.provider.and_then(|key| self.get(key));
        let creating = entry.pending.is_some_and(|pending| pending.intent == Intent::Create);
        let maps = [&entry.inputs, &entry.object.outputs, &entry.object.private];
        let faults = [
            (entry.edges.targets().any(|key| self.get(key).is_none()), "depends on an entry that is not in the state"),
            (entry.kind.is_real() && provider.is_none(), "has no provider"),
            (provider.is_some_and(|it| it.kind != Kind::Provider), "names a provider that is not one"),
            ((entry.kind == Kind::Provider) != entry.urn.is_provider(), "has a type that does not fit its kind"),
            (
                (entry.kind == Kind::Group) && entry.urn.type_name() != Entry::GROUP_TYPE,
                "is a group, and has the type of a resource",
            ),
            (entry.kind == Kind::Component && !entry.object.id.is_null(), "is a component with an id"),
            (creating != (entry.status == Status::Creating), "has a pending operation that does not fit its status"),
            (
                maps.iter().any(|map| map.has_unknown()) || entry.object.id.has_unknown(),
                "holds a value that is not known",
            ),
        ];
        faults.into_iter().find_map(|(found, problem)| found.then_some(problem))
    }
}
