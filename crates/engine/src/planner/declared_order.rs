//! Ordering a destroy by what the program declares now, as Terraform does, as well as by the stored edges.
//!
//! When a destroy fails for want of a dependency, people add one and destroy again. No `up` has stored it, and one would
//! make again what is already deleted.

use std::collections::HashMap;
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use stepwright_model::{Entry, Key, Kind, Snapshot, Urn};

use super::edges::uses;
use super::{Deletion, Serial};

/// What one declaration of the program comes after.
pub(crate) struct DeclaredNeeds {
    pub serial: Serial,
    pub urn: Urn,
    /// The entry that it names.
    pub stored: Option<Key>,
    pub needs: Vec<Serial>,
}

/// What orders the deletes. None of it is stored.
pub(crate) struct DeclaredOrder {
    /// The state, with the declared edges added.
    pub snapshot: Snapshot,
    /// A stand-in for each declaration that has no entry, such as a data source, so that the order passes through it.
    pub stand_ins: Vec<Deletion>,
}

impl DeclaredOrder {
    /// Each of the `declared` comes after those that it needs.
    pub(crate) fn of(stored: &Snapshot, declared: &[DeclaredNeeds]) -> DeclaredOrder {
        let (mut snapshot, mut keys) = (stored.clone(), HashMap::with_capacity(declared.len()));
        let (mut stand_ins, mut widened) = (Vec::new(), Vec::new());
        for declaration in declared {
            let own = declaration.stored.and_then(|key| stored.get(key));
            let entry = own.cloned().unwrap_or_else(|| stand_in(declaration));
            let needs = declaration.needs.iter().filter_map(|need| keys.get(need).copied());
            let added = Vec::from_iter(needs.filter(|key| *key != entry.key && !uses(&entry, *key)));
            keys.insert(declaration.serial, entry.key);
            if own.is_none() {
                stand_ins.push(Deletion { ahead: true, ..Deletion::of(&entry) });
            } else if added.is_empty() {
                continue;
            }
            widened.extend(own);
            let mut entry = Arc::unwrap_or_clone(entry);
            entry.edges.dependencies.extend(added);
            entry.edges = entry.edges.sorted();
            snapshot.put(entry);
        }
        if !widened.is_empty() {
            // Where the two orders contradict each other the stored one holds, since the objects were made in that.
            let cycles = cycles_in(&snapshot);
            for original in widened {
                let Some((cycle, entry)) = cycles.get(&original.key).zip(snapshot.get(original.key)) else { continue };
                let mut entry = Entry::clone(entry);
                entry.edges.dependencies.retain(|key| uses(original, *key) || cycles.get(key) != Some(cycle));
                snapshot.put(entry);
            }
        }
        DeclaredOrder { snapshot, stand_ins }
    }
}

/// Gives each entry that is on a cycle a number, which it shares with those that it both needs and is needed by.
fn cycles_in(snapshot: &Snapshot) -> HashMap<Key, usize> {
    let keys = Vec::from_iter(snapshot.entries().map(|entry| entry.key));
    let places: HashMap<Key, usize> = keys.iter().copied().zip(0..).collect();
    let edges = snapshot.entries().flat_map(|user| user.edges.targets().map(|used| (user.key, used)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges.map(|(user, used)| (places[&user], places[&used])));
    let cycles = kosaraju_scc(&graph).into_iter().filter(|members| members.len() > 1);
    let numbered = cycles.enumerate().flat_map(|(number, members)| members.into_iter().map(move |it| (it, number)));
    numbered.map(|(place, number)| (keys[place.index()], number)).collect()
}

/// Real keys count up from zero, so these count down from the end.
fn stand_in(declaration: &DeclaredNeeds) -> Arc<Entry> {
    Arc::new(Entry::new(Key(u64::MAX - declaration.serial as u64), declaration.urn.clone(), Kind::Group))
}
