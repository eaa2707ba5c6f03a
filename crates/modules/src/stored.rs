//! The stored resources of a stack, by the addresses that they have in the configuration now.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright::model::{Entry, Kind};
use stepwright::{Snapshot, Urn};
use stepwright_internal::address::Address;
use stepwright_terraform::for_modules::addresses;

use crate::moves::Moves;
use crate::tree::Tree;

pub(crate) struct StoredResources {
    /// One for each URN.
    pub objects: Vec<Stored>,
    places: HashMap<Address, usize>,
    /// By their addresses.
    pub providers: HashMap<String, Arc<Entry>>,
    /// A warning for each move that is not made, since another object is in its way.
    pub blocked: Vec<String>,
}

pub(crate) struct Stored {
    /// The current one, if the URN has several.
    pub entry: Arc<Entry>,
    /// After any moves.
    pub address: Address,
    /// Before them.
    pub stored_address: Address,
}

impl StoredResources {
    pub(crate) fn of(tree: &Tree, snapshot: &Snapshot) -> StoredResources {
        let (named_otherwise, moves) = (addresses(snapshot), Moves::of(tree));
        let address_of = |urn: &Urn| named_otherwise.get(urn).map_or(urn.name(), String::as_str).to_owned();
        let mut entries: Vec<&Arc<Entry>> = snapshot.entries().collect();
        entries.sort_by_key(|entry| (&entry.urn, !entry.is_current()));
        entries.dedup_by_key(|entry| &entry.urn);

        let providers = entries.iter().filter(|it| it.kind == Kind::Provider && it.is_current());
        let providers = providers.map(|entry| (address_of(&entry.urn), Arc::clone(entry))).collect();
        let managed = entries.into_iter().filter(|entry| entry.kind == Kind::Managed);
        let with_address = managed.filter_map(|entry| Some((entry, address_of(&entry.urn).parse::<Address>().ok()?)));
        let mut moving: Vec<_> = with_address.map(|(entry, was)| (moves.follow(&was), entry, was)).collect();
        // An object that stays has the first claim to its address, and then one that has the least way to go.
        moving.sort_by_key(|((_, count), entry, _)| {
            (!entry.is_current(), *count, named_otherwise.contains_key(&entry.urn))
        });

        let mut in_state =
            StoredResources { objects: Vec::new(), places: HashMap::new(), providers, blocked: Vec::new() };
        for ((mut address, count), entry, was) in moving {
            if count > 0 && in_state.places.contains_key(&address) && entry.is_current() {
                in_state
                    .blocked
                    .push(format!("{was} is not moved to {address}, since the state has an object there already"));
                address = was.clone();
            }
            in_state.places.entry(address.clone()).or_insert(in_state.objects.len());
            in_state.objects.push(Stored { entry: entry.clone(), address, stored_address: was });
        }
        in_state
    }

    pub(crate) fn at(&self, address: &Address) -> Option<&Stored> {
        self.places.get(address).map(|place| &self.objects[*place])
    }
}
