//! From a snapshot to a checkpoint.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde::Serialize;
use stepwright::model::{Entry, Status};
use stepwright::{Map, Snapshot, Value};
use stepwright_internal::wording::exported_in_doubt;

use super::flatten::flattened;
use super::origin::{FORMAT, Home, ORIGIN, restored};
use super::render::{OPERATION, Renderer, time};
use super::{Exported, FEATURES, Secrets, VERSION, VERSION_WITH_FEATURES, secrets};
use crate::error::{Error, Result};
use crate::token::ROOT_TYPE;

/// Writes the snapshot of a stack as `pulumi stack export` would.
pub fn export(snapshot: &Snapshot, stack: &str, project: &str, secrets: Secrets<'_>) -> Result<Exported> {
    snapshot.check().map_err(Error::unfit)?;
    let snapshot = &flattened(snapshot);
    let has_secret_id = |entry: &&Arc<Entry>| entry.object.id.is_secret() || entry.options.import_id.is_secret();
    if let (Secrets::Encrypted(_), Some(entry)) = (secrets, snapshot.entries().find(has_secret_id)) {
        let name = entry.urn.name();
        return Err(Error::secrets(format_args!("the id of {name} is secret, and Pulumi cannot encrypt one")));
    }
    let deployment = deployment(snapshot, Home { stack, project })?;
    let is_used = |field| deployment["resources"].children().any(|it| it.as_map().is_some_and(|it| it.contains(field)));
    let features: Vec<_> =
        FEATURES.into_iter().filter_map(|(feature, field)| is_used(field).then_some(feature)).collect();
    let version = if features.is_empty() { VERSION } else { VERSION_WITH_FEATURES };
    let mut notices = notices(snapshot);
    if matches!(secrets, Secrets::Shown) && secrets::lacks_a_provider(&deployment) {
        notices.push(
            "Pulumi cannot import this without a passphrase for its secrets; set PULUMI_CONFIG_PASSPHRASE".into(),
        );
    }
    let file = File { version, features, deployment: Json(&secrets::encoded(deployment, secrets)?) };
    Ok(Exported::new(serde_json::to_string_pretty(&file).map_err(Error::unfit)? + "\n", notices))
}

fn deployment(snapshot: &Snapshot, home: Home<'_>) -> Result<Map> {
    let kept = snapshot.origin[ORIGIN].as_map().cloned().unwrap_or_default();
    if kept.get("format").is_some_and(|format| *format != FORMAT.into()) {
        return Err(Error::unsupported("a newer Stepwright imported this state; upgrade to export it"));
    }
    let was = Home {
        stack: kept["stack"].as_str().unwrap_or_default(),
        project: kept["project"].as_str().unwrap_or_default(),
    };
    let renderer = Renderer { snapshot, home };
    let (mut resources, mut operations) = (Vec::new(), Vec::new());
    for entry in ordered(snapshot)? {
        let resource = restored(renderer.resource(entry), &was.moved(&entry.origin[ORIGIN], home));
        operations.extend(resource.get(OPERATION).cloned());
        resources.extend((entry.status != Status::Creating).then(|| resource.without(OPERATION)));
    }
    let is_parent = resources.iter().any(|resource| resource["parent"].as_str() == Some(&home.root()));
    if is_parent || !snapshot.outputs.is_empty() || !kept["root"].is_null() {
        let root = was.moved(&kept["root"], home).as_map().cloned().unwrap_or_default();
        let root = root.with("urn", home.root()).with("custom", false).with("type", ROOT_TYPE);
        resources
            .insert(0, if snapshot.outputs.is_empty() { root } else { root.with("outputs", snapshot.outputs.clone()) });
    }
    let changed = snapshot.entries().filter_map(|entry| entry.modified).max().unwrap_or(UNIX_EPOCH);
    let manifest = Map::from([("time", time(Some(changed))), ("magic", "".into()), ("version", "".into())]);
    let lists = Map::from([("resources", Value::list(resources)), ("pending_operations", Value::list(operations))]);
    let lists = lists.filtered(|_, list| list.children().next().is_some());
    Ok(Map::from([("manifest", manifest)])
        .merged(&kept["deployment"].as_map().cloned().unwrap_or_default())
        .merged(&lists))
}

/// Each entry after all that it needs, and one that awaits deletion after its successor, as Pulumi requires.
fn ordered(snapshot: &Snapshot) -> Result<Vec<&Arc<Entry>>> {
    let current = snapshot.entries().filter(|entry| entry.is_current());
    let current: HashMap<_, _> = current.map(|entry| (&entry.urn, entry.key)).collect();
    let mut tied = snapshot.clone();
    for doomed in snapshot.entries().filter(|entry| entry.status == Status::Doomed) {
        let mut doomed = Entry::clone(doomed);
        doomed.edges.dependencies.extend(current.get(&doomed.urn));
        tied.put(doomed);
    }
    tied.check()
        .map_err(|_| Error::unfit("a replacement needs the object that it replaces; finish the replacement first"))?;
    Ok(tied.sorted().into_iter().filter_map(|entry| snapshot.get(entry.key)).collect())
}

fn notices(snapshot: &Snapshot) -> Vec<String> {
    let is_foreign = |entry: &Entry| {
        let type_name = entry.urn.type_name();
        entry.kind.is_real() && (!type_name.contains(':') || type_name.starts_with("builtin:"))
    };
    let names: Vec<&str> = snapshot.entries().filter(|entry| is_foreign(entry)).map(|entry| entry.urn.name()).collect();
    let notice = || format!("Pulumi has no plugin for the types of these resources: {}", names.join(", "));
    // Pulumi's state has a place for what is pending, but none for what a read has left open.
    let is_unsettled = |entry: &&Arc<Entry>| entry.pending.is_none() && entry.has_doubts();
    let unsettled = snapshot.entries().filter(is_unsettled).map(|entry| exported_in_doubt(entry.urn.name()));
    (!names.is_empty()).then(notice).into_iter().chain(unsettled).collect()
}

#[derive(Serialize)]
struct File<'a> {
    version: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'static str>,
    deployment: Json<'a>,
}

/// Plain data, for indenting with its numbers kept exact.
struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        match self.0 {
            Value::Map(map) => out.collect_map(map.iter().map(|(key, value)| (key, Json(value)))),
            Value::List(_) | Value::Set(_) => out.collect_seq(self.0.children().map(Json)),
            leaf => serde_json::value::RawValue::from_string(leaf.to_string())
                .map_err(serde::ser::Error::custom)?
                .serialize(out),
        }
    }
}
