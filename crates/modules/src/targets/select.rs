//! Which stored resources a run takes in or replaces, and whether each address that the user gave names anything.

use std::collections::HashSet;

use stepwright::model::Kind as EntryKind;
use stepwright::{BoxError, SelectRequest, Selected, Urn};
use stepwright_internal::address::Address;
use stepwright_internal::wording::suggestion;

use super::{Targets, parse_all, reached, used_by};
use crate::graph::Graph;
use crate::stored::StoredResources;
use crate::tree::ROOT;

/// Chooses among the stored resources.
pub(crate) fn select(graph: &Graph, request: &SelectRequest) -> Result<Selected, BoxError> {
    let (stored, in_state) = (&request.stored, StoredResources::of(&graph.tree, &request.stored));
    let mut targets = Targets::new(graph, &request.targets, &request.excludes, request.target_dependents)?;
    targets.targets.iter().chain(&targets.excludes).try_for_each(|address| check_known(graph, &in_state, address))?;
    if request.is_destroy {
        // A destroy takes a target's users with it, and not what the target needs.
        targets.wanted.clear();
        targets.whole_modules.clear();
    }
    let mut selected = Selected::default();
    let objects = in_state.objects.iter().filter(|it| targets.includes(graph.find_resource(&it.address), &it.address));
    selected.included = objects.map(|object| object.entry.urn.clone()).collect();
    if request.is_destroy {
        // What is destroyed takes its users with it, and what is spared keeps all that it uses.
        let users = reached(stored, |urn| selected.included.contains(urn), |key| stored.users(key).collect());
        let excluded =
            in_state.objects.iter().filter(|it| targets.excludes.iter().any(|exclude| exclude.contains(&it.address)));
        let excluded: HashSet<&Urn> = excluded.map(|it| &it.entry.urn).collect();
        selected.included = &users - &used_by(stored, &excluded);
    } else if targets.targets.is_empty() {
        selected.included.extend(stored.entries().filter(|it| it.kind != EntryKind::Managed).map(|it| it.urn.clone()));
    } else {
        let unnamed =
            in_state.objects.iter().filter(|it| !targets.targets.iter().any(|target| target.contains(&it.address)));
        let needed = unnamed.map(|it| &it.entry.urn).filter(|urn| selected.included.contains(urn));
        selected.needed_by_targets = needed.cloned().collect();
    }
    for address in parse_all(&request.replaces)? {
        selected.replaced.extend(to_replace(graph, &in_state, &address)?);
    }
    Ok(selected)
}

/// A mistyped exclude would otherwise spare nothing.
fn check_known(graph: &Graph, in_state: &StoredResources, address: &Address) -> Result<(), BoxError> {
    if in_state.objects.iter().any(|object| address.contains(&object.address)) {
        return Ok(());
    }
    let is_declared = match &address.resource {
        Some(_) => graph.find_resource(address).is_some(),
        None => graph.tree.find(ROOT, &address.modules).is_some(),
    };
    if !is_declared {
        let known = (0..graph.nodes.len()).filter_map(|id| graph.address_of(id)).map(|it| it.to_string());
        let hint = suggestion(&address.clone().without_keys().to_string(), known);
        return Err(format!("neither the configuration nor the state has {address}{hint}").into());
    }
    match crate::moves::misfit_key(&graph.tree, address) {
        Some(why) => Err(format!("{address} names nothing: {why}").into()),
        None => Ok(()),
    }
}

/// `None` if it is not stored, and so will be made in any case.
fn to_replace(graph: &Graph, in_state: &StoredResources, address: &Address) -> Result<Option<Urn>, BoxError> {
    check_known(graph, in_state, address)?;
    if let Some(object) = in_state.at(address) {
        return Ok(Some(object.entry.urn.clone()));
    }
    match in_state.objects.iter().find(|object| address.contains(&object.address)) {
        Some(within) => Err(format!("only single instances can be replaced, such as {}", within.address).into()),
        None => Ok(None),
    }
}
