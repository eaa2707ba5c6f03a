//! Which changes a create-first object must outlast, for a program that [deletes eagerly](crate::Context::delete_eagerly).
//!
//! Terraform deletes such an object only after all that depends on its resource, or did, has changed. People rely on that
//! to copy data out of it. The stored edges are not enough to tell: the dependent may be new, or be deleted first itself.

use std::collections::{HashMap, HashSet};

use stepwright_model::{Entry, Key, Kind, Op, Status, Urn};

use super::edges::targets_of;
use super::{Forecast, Registrations, Role, Serial};

/// To follow more dependents for each object would cost objects times dependents. One with more stays to the end.
const MOST_DEPENDENTS: usize = 1000;

/// A resource as the state has it, or as the program does. The two may depend on different things.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Stored(Key),
    Declared(Serial),
    /// A block that has lost instances, by its place in `lost_instances`.
    Block(usize),
}

#[derive(Default)]
pub(crate) struct Outlasting {
    /// For each departing create-first object: its own node, and that of its resource or block if that is still declared.
    objects: HashMap<Key, Vec<Node>>,
    /// The direct dependents of each node, where they change or lead to a change.
    dependents: HashMap<Node, Vec<Node>>,
    changes: HashMap<Node, (Serial, Urn)>,
    /// The program may declare dependents that the preview did not see.
    is_incomplete: bool,
}

impl Outlasting {
    pub(super) fn of(leaving: &HashSet<Key>, forecast: &Forecast<'_>) -> Outlasting {
        let (base, registrations) = (forecast.base(), forecast.registrations());
        let is_create_first = |entry: &&Entry| {
            let is_replaced = entry.status == Status::Doomed || registrations.of(entry.key).is_some();
            entry.kind == Kind::Managed && (is_replaced || entry.options.delete_before_replace == Some(false))
        };
        let nodes_of = |entry: &Entry| {
            let successor = || registrations.serial_of(registrations.current_key(&entry.urn)?);
            let declared = registrations.serial_of(entry.key).or_else(successor).map(Node::Declared);
            (entry.key, declared.into_iter().chain([Node::Stored(entry.key)]).collect())
        };
        let objects = leaving.iter().filter_map(|key| Some(&**base.get(*key)?)).filter(is_create_first);
        let mut objects: HashMap<_, Vec<Node>> = objects.map(nodes_of).collect();
        if objects.is_empty() {
            return Outlasting::default();
        }
        let changes = changes_in(forecast);
        let (mut dependents, mut open) = (HashMap::<Node, Vec<Node>>::new(), Vec::from_iter(changes.keys().copied()));
        while let Some(node) = open.pop() {
            let needs = match node {
                Node::Stored(key) => Vec::from_iter(targets_of(base, key).into_iter().map(Node::Stored)),
                Node::Declared(serial) => registrations.get(serial).needs.iter().copied().map(Node::Declared).collect(),
                Node::Block(_) => Vec::new(),
            };
            for need in needs {
                open.extend((!dependents.contains_key(&need) && !changes.contains_key(&need)).then_some(need));
                dependents.entry(need).or_default().push(node);
            }
        }
        for (place, lost) in registrations.lost_instances.iter().enumerate() {
            let changing = lost.dependents.iter().copied().map(Node::Declared).filter(|it| changes.contains_key(it));
            changing.for_each(|change| dependents.entry(Node::Block(place)).or_default().push(change));
            lost.keys.iter().for_each(|key| _ = objects.entry(*key).and_modify(|own| own.push(Node::Block(place))));
        }
        Outlasting { objects, dependents, changes, is_incomplete: forecast.end.may_declare_more }
    }

    /// Whether the object of `key` must outlast a change that the preview has seen.
    pub(super) fn has_any(&self, key: Key) -> bool {
        self.objects.get(&key).into_iter().flatten().any(|node| self.dependents.contains_key(node))
    }

    /// The run's `registrations` that the object of `key` must outlast, in order; `None` if it cannot name them all yet.
    pub(super) fn changes_before(&self, key: Key, registrations: &Registrations) -> Option<Vec<Serial>> {
        let Some(own) = self.objects.get(&key) else { return Some(Vec::new()) };
        if self.is_incomplete {
            return None;
        }
        let (mut found, mut open) = (HashSet::new(), own.clone());
        while let Some(node) = open.pop() {
            for dependent in self.dependents.get(&node).into_iter().flatten() {
                open.extend(found.insert(dependent).then_some(dependent));
                if found.len() > MOST_DEPENDENTS {
                    return None;
                }
            }
        }
        // The run has run the program afresh, and may not have come as far, or by the same way.
        let as_in_the_run = |(serial, urn): &(Serial, Urn)| {
            (*serial < registrations.len() && registrations.get(*serial).urn == *urn).then_some(*serial)
        };
        let mut serials: Vec<Serial> =
            found.into_iter().filter_map(|node| self.changes.get(node)).map(as_in_the_run).collect::<Option<_>>()?;
        serials.sort_unstable();
        serials.dedup();
        Some(serials)
    }
}

/// Each resource whose object is made or changed, under both its nodes.
fn changes_in(forecast: &Forecast<'_>) -> HashMap<Node, (Serial, Urn)> {
    let mut changes = HashMap::new();
    for (serial, it) in forecast.registrations().iter().enumerate() {
        if it.role == Role::Managed && forecast.expected.get(&it.urn).is_some_and(|it| it.op != Op::Same) {
            let nodes = it.old.map(Node::Stored).into_iter().chain([Node::Declared(serial)]);
            changes.extend(nodes.map(|node| (node, (serial, it.urn.clone()))));
        }
    }
    changes
}
