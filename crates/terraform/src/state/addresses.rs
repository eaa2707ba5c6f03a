//! The Terraform address of each stored resource, however the stack came by it.

use std::collections::HashMap;

use stepwright::Snapshot;
use stepwright::Urn;
use stepwright::model::{Entry, Kind};
use stepwright_internal::address::Address;

use super::file::kept;
use super::names::{Instance, identifier};
use super::provider::{Configuration, DEFAULT_NAME, provider_name};

/// Each resource and provider whose name is not its address, with that address. It is the one that it was imported
/// from, or else the one that an export gives it.
pub fn addresses(snapshot: &Snapshot) -> HashMap<Urn, String> {
    let mut found = HashMap::new();
    for entry in snapshot.entries().filter(|it| it.kind == Kind::Managed && !it.urn.type_name().contains(':')) {
        let origin = |part| kept(&entry.origin, &[part]);
        if own_address(entry).is_none() {
            let mut address = Instance::of(&origin("resource"), &origin("instance"));
            address.type_name = entry.urn.type_name().into();
            if address.name.is_empty() {
                address.name = identifier(entry.urn.name());
            }
            found.insert(entry.urn.clone(), address.to_string());
        }
        let provider = entry.edges.provider.and_then(|key| snapshot.get(key));
        let Some(provider) = provider.filter(|it| Configuration::parse(it.urn.name()).is_none()) else { continue };
        found.entry(provider.urn.clone()).or_insert_with(|| {
            let written = ["instance", "resource"]
                .into_iter()
                .find_map(|it| Configuration::parse(origin(it)["provider"].as_str()?));
            written.map_or_else(|| address_of_named_provider(provider), |it| it.address_name())
        });
    }
    found
}

/// Its name, if that is the address of a resource.
pub(super) fn own_address(entry: &Entry) -> Option<Address> {
    let address = entry.urn.name().parse::<Address>().ok()?;
    address.resource.as_ref().is_some_and(|it| *it.type_name == *entry.urn.type_name()).then_some(address)
}

fn address_of_named_provider(provider: &Entry) -> String {
    let package = stepwright::model::package_of(provider.urn.type_name());
    let alias = Some(provider.urn.name()).filter(|name| *name != DEFAULT_NAME).map(identifier);
    provider_name("", provider.options.source.as_deref().unwrap_or(package), alias.as_deref())
}
