//! Keeping a dependency on a component to a few edges, however many descendants it has.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use stepwright_internal::MOST_DIRECT_EDGES;

use super::Resource;

/// For each component, by its serial number: resources that together stand for its descendants so far.
#[derive(Default)]
pub(super) struct Descendants(HashMap<usize, Vec<Resource>>);

impl Descendants {
    pub(super) fn add(&mut self, component: &Resource, descendant: &Resource) {
        self.0.entry(component.serial()).or_default().push(descendant.clone());
    }

    /// Takes the component's list if it has grown long. The caller makes a group of it, and adds that.
    pub(super) fn take_if_long(&mut self, component: &Resource) -> Option<Vec<Resource>> {
        self.0.get_mut(&component.serial()).filter(|list| list.len() > MOST_DIRECT_EDGES).map(std::mem::take)
    }

    pub(super) fn of(&self, component: &Resource) -> &[Resource] {
        self.0.get(&component.serial()).map_or(&[], Vec::as_slice)
    }
}

/// A group is named after its members, so a stored one never comes to mean others than it did when an
/// edge to it was made.
pub(super) fn name_for(members: &[Resource]) -> String {
    let mut urns: Vec<&str> = members.iter().map(|member| member.urn().as_str()).collect();
    urns.sort_unstable();
    let digest = urns
        .iter()
        .fold(Sha256::new(), |digest, urn| digest.chain_update((urn.len() as u64).to_le_bytes()).chain_update(urn));
    format!("group-{}", hex::encode(&digest.finalize()[..12]))
}
