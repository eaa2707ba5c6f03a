//! Entries, and changes to them, as stored. What has its default value is left out.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stepwright_model::{Entry, Intent, Key, Kind, Map, Options, Pending, Status, Value};

use super::value::Reader;
use super::{Codec, Rest, is_default, parse, parse_all, texts};
use crate::state::Change;

type Raw = Option<Box<RawValue>>;

const KINDS: [(Kind, &str); 4] = [
    (Kind::Managed, "managed"),
    (Kind::External, "external"),
    (Kind::Component, "component"),
    (Kind::Provider, "provider"),
];
const STATUSES: [(Status, &str); 4] =
    [(Status::Live, "live"), (Status::Creating, "creating"), (Status::Doomed, "doomed"), (Status::Hollow, "hollow")];
const INTENTS: [(Intent, &str); 3] =
    [(Intent::Create, "create"), (Intent::Update, "update"), (Intent::Delete, "delete")];

fn word<T: PartialEq>(table: &[(T, &'static str)], meaning: T) -> std::borrow::Cow<'static, str> {
    table.iter().find(|(it, _)| *it == meaning).expect("the table lists every variant").1.into()
}

fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Result<T, String> {
    table
        .iter()
        .find(|(_, it)| *it == word)
        .map(|(meaning, _)| *meaning)
        .ok_or_else(|| format!("{word:?} means nothing here"))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EntryRow {
    key: u64,
    urn: String,
    kind: std::borrow::Cow<'static, str>,
    status: std::borrow::Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<(std::borrow::Cow<'static, str>, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending_secrets: Raw,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Raw,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Raw,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Raw,
    #[serde(skip_serializing_if = "Option::is_none")]
    private: Raw,
    #[serde(default, skip_serializing_if = "is_default")]
    tainted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    in_doubt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted_with: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    properties: Vec<(Arc<str>, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    options: Option<Box<OptionsRow>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    init_errors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    modified: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    took_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Raw,
    #[serde(flatten)]
    rest: Rest,
}

/// Where an entry's unknown fields keep those of its options.
const OPTIONS_REST: &str = "options";

impl EntryRow {
    pub(crate) fn encode(entry: &Entry, rest: Option<&Rest>, codec: &Codec) -> EntryRow {
        let (object, edges) = (&entry.object, &entry.edges);
        let mut rest = rest.cloned().unwrap_or_default();
        let options_rest = rest.remove(OPTIONS_REST).and_then(|rest| rest.as_object().cloned());
        let has_options = !is_default(&*entry.options) || options_rest.is_some();
        let time = |time: Option<SystemTime>| Timestamp::try_from(time?).ok();
        EntryRow {
            key: entry.key.0,
            urn: entry.urn.as_str().into(),
            kind: word(&KINDS, entry.kind),
            status: word(&STATUSES, entry.status),
            pending: entry.pending.map(|pending| (word(&INTENTS, pending.intent), pending.attempt)),
            pending_secrets: codec.encode_map(&entry.pending_secrets),
            id: (object.id != Value::Null).then(|| codec.encode(&object.id)),
            inputs: codec.encode_map(&entry.inputs),
            outputs: codec.encode_map(&object.outputs),
            private: (!object.private.is_empty())
                .then(|| codec.encode(&Value::Secret(Arc::new(object.private.clone().into())))),
            tainted: object.tainted,
            in_doubt: entry.in_doubt,
            parent: edges.parent.map(|key| key.0),
            provider: edges.provider.map(|key| key.0),
            deleted_with: edges.deleted_with.map(|key| key.0),
            dependencies: edges.dependencies.iter().map(|key| key.0).collect(),
            properties: edges.properties.iter().map(|(name, key)| (name.clone(), key.0)).collect(),
            options: has_options.then(|| {
                OptionsRow { rest: options_rest.unwrap_or_default(), ..OptionsRow::encode(&entry.options, codec) }
                    .into()
            }),
            init_errors: entry.init_errors.clone(),
            created: time(entry.created),
            modified: time(entry.modified),
            took_ms: entry.took.map(millis),
            origin: codec.encode_map(&entry.origin),
            rest,
        }
    }

    pub(crate) fn decode(mut self, reader: &mut Reader) -> Result<(Entry, Rest), String> {
        let mut entry = Entry::new(Key(self.key), parse(&self.urn)?, meaning(&KINDS, &self.kind)?);
        entry.status = meaning(&STATUSES, &self.status)?;
        if let Some((intent, attempt)) = &self.pending {
            entry.pending = Some(Pending::new(meaning(&INTENTS, intent)?, *attempt));
        }
        entry.pending_secrets = reader.map(&self.pending_secrets)?;
        entry.inputs = reader.map(&self.inputs)?;
        entry.object.id = reader.optional(&self.id)?;
        entry.object.outputs = sharing(reader.map(&self.outputs)?, &entry.inputs);
        entry.object.private = reader.map(&self.private)?;
        entry.object.tainted = self.tainted;
        entry.in_doubt = self.in_doubt;
        entry.edges.parent = self.parent.map(Key);
        entry.edges.provider = self.provider.map(Key);
        entry.edges.deleted_with = self.deleted_with.map(Key);
        entry.edges.dependencies = self.dependencies.into_iter().map(Key).collect();
        entry.edges.properties = self.properties.iter().map(|(name, key)| (reader.name(name), Key(*key))).collect();
        entry.options =
            self.options.as_ref().map_or(Ok(reader.no_options.clone()), |options| options.decode(reader))?;
        entry.init_errors = self.init_errors;
        entry.created = self.created.and_then(|time| time.try_into().ok());
        entry.modified = self.modified.and_then(|time| time.try_into().ok());
        entry.took = self.took_ms.map(Duration::from_millis);
        entry.origin = reader.map(&self.origin)?;
        if let Some(options) = self.options.filter(|options| !options.rest.is_empty()) {
            self.rest.insert(OPTIONS_REST.into(), options.rest.into());
        }
        Ok((entry, self.rest))
    }
}

/// Outputs mostly repeat inputs, and need not take memory of their own for that.
fn sharing(outputs: Map, inputs: &Map) -> Map {
    outputs.map_values(|name, output| inputs.get(name).filter(|input| *input == output).unwrap_or(output).clone())
}

pub(super) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OptionsRow {
    #[serde(skip_serializing_if = "is_default")]
    protect: bool,
    #[serde(skip_serializing_if = "is_default")]
    retain_on_delete: bool,
    #[serde(skip_serializing_if = "is_default")]
    delete_before_replace: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    ignore_changes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    replace_on_changes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    additional_secret_outputs: Vec<String>,
    /// Create, update and delete.
    #[serde(skip_serializing_if = "is_default")]
    timeouts_ms: [Option<u64>; 3],
    #[serde(skip_serializing_if = "Option::is_none")]
    import_id: Raw,
    #[serde(skip_serializing_if = "is_default")]
    version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    source: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

impl OptionsRow {
    pub(super) fn encode(options: &Options, codec: &Codec) -> OptionsRow {
        let timeouts = options.timeouts;
        OptionsRow {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            delete_before_replace: options.delete_before_replace,
            ignore_changes: texts(&options.ignore_changes),
            replace_on_changes: texts(&options.replace_on_changes),
            additional_secret_outputs: options.additional_secret_outputs.clone(),
            timeouts_ms: [timeouts.create, timeouts.update, timeouts.delete].map(|limit| limit.map(millis)),
            import_id: (options.import_id != Value::Null).then(|| codec.encode(&options.import_id)),
            version: options.version.clone(),
            source: options.source.clone(),
            rest: Rest::new(),
        }
    }

    pub(super) fn decode(&self, reader: &mut Reader) -> Result<Arc<Options>, String> {
        let mut options = Options::default();
        options.protect = self.protect;
        options.retain_on_delete = self.retain_on_delete;
        options.delete_before_replace = self.delete_before_replace;
        options.ignore_changes = parse_all(&self.ignore_changes)?;
        options.replace_on_changes = parse_all(&self.replace_on_changes)?;
        options.additional_secret_outputs.clone_from(&self.additional_secret_outputs);
        [options.timeouts.create, options.timeouts.update, options.timeouts.delete] =
            self.timeouts_ms.map(|limit| limit.map(Duration::from_millis));
        options.import_id = reader.optional(&self.import_id)?;
        options.version.clone_from(&self.version);
        options.source.clone_from(&self.source);
        Ok(if is_default(&options) { reader.no_options.clone() } else { Arc::new(options) })
    }
}

/// What a stack has beside its entries.
#[derive(Serialize, Deserialize)]
pub(crate) struct OutputsRow {
    outputs: Raw,
    origin: Raw,
    #[serde(flatten)]
    rest: Rest,
}

impl OutputsRow {
    pub(crate) fn encode(outputs: &Map, origin: &Map, rest: &Rest, codec: &Codec) -> OutputsRow {
        OutputsRow { outputs: codec.encode_map(outputs), origin: codec.encode_map(origin), rest: rest.clone() }
    }

    pub(crate) fn decode(self, reader: &mut Reader) -> Result<(Map, Map, Rest), String> {
        Ok((reader.map(&self.outputs)?, reader.map(&self.origin)?, self.rest))
    }
}

/// A change that waits in a plan or a recovery file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ChangeRow {
    Put(Box<EntryRow>),
    Remove(u64),
    Outputs(Raw),
}

impl ChangeRow {
    pub(crate) fn encode_all(changes: &[Change]) -> Vec<ChangeRow> {
        let encode = |change: &Change| match change {
            Change::Put(entry) => ChangeRow::Put(Box::new(EntryRow::encode(entry, None, &Codec::Plain))),
            Change::Remove(key) => ChangeRow::Remove(key.0),
            Change::Outputs(outputs) => ChangeRow::Outputs(Codec::Plain.encode_map(outputs)),
        };
        changes.iter().map(encode).collect()
    }

    pub(crate) fn decode_all(rows: Vec<ChangeRow>) -> Result<Vec<Change>, String> {
        let mut reader = Codec::Plain.reader();
        let decode = |row| match row {
            ChangeRow::Put(entry) => Ok(Change::Put(Arc::new(entry.decode(&mut reader)?.0))),
            ChangeRow::Remove(key) => Ok(Change::Remove(Key(key))),
            ChangeRow::Outputs(outputs) => Ok(Change::Outputs(reader.map(&outputs)?)),
        };
        rows.into_iter().map(decode).collect()
    }
}
