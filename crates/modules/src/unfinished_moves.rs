//! Finishing, for an export, the moves that a run has begun.
//!
//! A run stores each instance's move with that instance's step, so one that fails or is killed may leave part of a module
//! at its old address. OpenTofu moves nothing into a module or a block that its state has already, and destroys what is
//! left behind.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright::model::Entry;
use stepwright::{Snapshot, Urn};

use crate::moves::{Container, Moves};
use crate::stored::{Stored, StoredResources};
use crate::tree::Tree;

/// Makes every move of the `tree`, if any of them is partly made. Gives a notice for each resource that has one.
pub(crate) fn finish(tree: &Tree, snapshot: &mut Snapshot) -> Vec<String> {
    let (stored, moves) = (StoredResources::of(tree, snapshot).objects, Moves::of(tree));
    let moving = Vec::from_iter(stored.iter().filter(|it| it.address != it.stored_address));
    let occupied: HashSet<Container> = stored.iter().flat_map(|it| Container::all_around(&it.stored_address)).collect();
    if !moving.iter().flat_map(|it| moves.destinations(&it.stored_address)).any(|to| occupied.contains(&to)) {
        return Vec::new();
    }
    let (mut new_urns, mut notices) = (HashMap::new(), Vec::new());
    for moved @ Stored { entry, address: to, stored_address: from } in moving {
        notices.push(match new_urn(moved) {
            Some(urn) => {
                new_urns.insert(&entry.urn, urn);
                format!("{from} is exported as {to}, to finish the moves that a run began")
            }
            None => format!("{from} has not moved to {to} yet, so OpenTofu may destroy it; finish an `up` first"),
        });
    }
    let renamed = |entry: &Arc<Entry>| {
        let urn = new_urns.get(&entry.urn)?;
        let mut renamed = Entry::clone(entry);
        renamed.urn = urn.clone();
        Some(renamed)
    };
    Vec::from_iter(snapshot.entries().filter_map(renamed)).into_iter().for_each(|entry| snapshot.put(entry));
    notices
}

/// `None` for a move to another type, which only the provider can make.
fn new_urn(Stored { entry, address, .. }: &Stored) -> Option<Urn> {
    let keeps_type = *address.resource.as_ref()?.type_name == *entry.urn.type_name();
    entry.urn.renamed(&address.to_string()).ok().filter(|_| keeps_type)
}
