//! One entry, as the fields of a resource in a checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use stepwright::model::{Entry, Intent, Key, Kind, Status};
use stepwright::{Map, Path, Snapshot, Value};

use super::origin::Home;
use crate::meta::with_meta;
use crate::monitor::{HOOKS_NOTE, REPLACE_WITH_NOTE};
use crate::runtime::Language;
use crate::source;

/// The field that holds a resource's pending operation, until an export lists it apart.
pub(super) const OPERATION: &str = "$operation";

pub(super) struct Renderer<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) home: Home<'a>,
}

impl Renderer<'_> {
    pub(super) fn resource(&self, entry: &Entry) -> Map {
        let Entry { edges, options, .. } = entry;
        let is_provider = entry.kind == Kind::Provider;
        let is_default = is_provider && entry.urn.name().split('_').next() == Some("default");
        let inputs = if is_provider { settings(entry) } else { entry.inputs.clone() };
        let paths = |paths: &[Path]| Value::list(paths.iter().map(Path::to_string));
        let limits = [
            ("create", options.timeouts.create),
            ("update", options.timeouts.update),
            ("delete", options.timeouts.delete),
            ("read", options.timeouts.read),
        ];
        let timeouts: Map = limits.into_iter().filter_map(|(name, limit)| Some((name, limit?.as_secs_f64()))).collect();
        let mut properties = BTreeMap::<_, Vec<Key>>::new();
        edges.input_sources.iter().for_each(|(name, key)| properties.entry(name.clone()).or_default().push(*key));
        let sources = edges.dependencies.iter().copied().chain(properties.values().flatten().copied());
        let provider = edges.provider.and_then(|key| self.snapshot.get(key));
        let fields: [(_, Value); 27] = [
            ("additionalSecretOutputs", Value::list(&options.additional_secret_outputs)),
            ("created", time(entry.created)),
            ("customTimeouts", timeouts.into()),
            ("delete", (entry.status == Status::Doomed).into()),
            ("deletedWith", self.urn(edges.deleted_with).into()),
            ("dependencies", self.urns(sources)),
            ("external", (entry.kind == Kind::External).into()),
            ("hideDiff", paths(&options.hide_diffs)),
            ("id", if is_provider { provider_id(entry).into() } else { entry.object.id.revealed() }),
            ("ignoreChanges", paths(&options.ignore_changes)),
            ("importID", options.import_id.revealed()),
            ("initErrors", Value::list(&entry.init_errors)),
            ("modified", time(entry.modified)),
            ("outputs", if is_provider { inputs.without(source::INTERNAL) } else { with_meta(&entry.object) }.into()),
            ("inputs", inputs.into()),
            ("parent", self.urn(edges.parent).or_else(|| (!is_default).then(|| self.home.root())).into()),
            ("pendingReplacement", (entry.status == Status::Hollow).into()),
            (
                "propertyDependencies",
                Map::from_iter(properties.iter().map(|(name, keys)| (name.clone(), self.urns(keys.iter().copied()))))
                    .into(),
            ),
            ("protect", options.protect.into()),
            ("provider", provider.map(|it| format!("{}::{}", it.urn, provider_id(it))).into()),
            ("replaceOnChanges", paths(&options.replace_on_changes)),
            ("replaceWith", options.notes[REPLACE_WITH_NOTE].clone()),
            ("resourceHooks", options.notes[HOOKS_NOTE].clone()),
            ("taint", entry.object.tainted.into()),
            ("retainOnDelete", options.retain_on_delete.into()),
            ("type", entry.urn.type_name().into()),
            ("urn", entry.urn.as_str().into()),
        ];
        let resource =
            Map::from(fields).filtered(|_, value| !is_empty(value)).with("custom", entry.kind != Kind::Component);
        // False and an empty list are triggers like any other.
        let trigger = Some(&options.replacement_trigger).filter(|trigger| !trigger.is_null());
        let resource = trigger.into_iter().fold(resource, |it, trigger| it.with("replacementTrigger", trigger));
        let Some(pending) = entry.pending else { return resource };
        let doing = match pending.intent {
            Intent::Create => "creating",
            Intent::Delete => "deleting",
            _ => "updating",
        };
        resource.with(OPERATION, Map::from([("resource", Value::from(resource.clone())), ("type", doing.into())]))
    }

    fn urn(&self, key: Option<Key>) -> Option<String> {
        Some(self.snapshot.get(key?)?.urn.to_string())
    }

    fn urns(&self, keys: impl Iterator<Item = Key>) -> Value {
        Value::list(keys.filter_map(|key| self.urn(Some(key))).collect::<BTreeSet<_>>())
    }
}

fn settings(provider: &Entry) -> Map {
    // Pulumi gives dynamic providers the stack's configuration afresh, and does not store it.
    let is_dynamic = provider.urn.type_name().rsplit(':').next().and_then(Language::of_package).is_some();
    let noted = provider.options.notes.filtered(|name, _| [source::DOWNLOAD_URL, source::CHECKSUMS].contains(&name));
    let settings = provider.inputs.filtered(|_, _| !is_dynamic);
    let settings = source::with_internal(&settings, source::internal(&settings).merged(&noted));
    match provider.options.version.as_ref().filter(|version| semver::Version::parse(version).is_ok()) {
        Some(version) => settings.with("version", version),
        None => settings,
    }
}

/// Pulumi tells the providers of one URN apart by an id, so one that has none gets one from its key.
fn provider_id(provider: &Entry) -> String {
    provider.object.id.as_str().map(Into::into).unwrap_or_else(|| {
        let digits = hex::encode(Sha256::digest(format!("{} {}", provider.key.0, provider.urn)));
        [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
    })
}

pub(super) fn time(moment: Option<SystemTime>) -> Value {
    moment.and_then(|moment| Timestamp::try_from(moment).ok()).map(|moment| moment.to_string()).into()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::List(_) | Value::Map(_) => value.children().next().is_none(),
        _ => false,
    }
}
