//! Entries, and changes to them, as stored. What has its default value is left out.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stepwright_internal::sharing;
use stepwright_model::{Entry, Intent, Key, Kind, Map, Pending, Status, Value};

use super::options::OptionsRow;
use super::value::{OwnedEncoded, Reader};
use super::{Codec, Raw, Rest, is_default, millis, parse, to_bytes};
use crate::state::Change;

/// Declares the stored twin of one of the model's enums.
macro_rules! stored_enum {
    ($stored:ident for $model:ident { $($variant:ident),+ }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        enum $stored {
            $($variant),+
        }

        impl From<$model> for $stored {
            fn from(value: $model) -> $stored {
                match value {
                    $($model::$variant => $stored::$variant,)+
                    other => unreachable!("{other:?} has no stored form"),
                }
            }
        }

        impl From<$stored> for $model {
            fn from(value: $stored) -> $model {
                match value {
                    $($stored::$variant => $model::$variant),+
                }
            }
        }
    };
}

stored_enum!(StoredKind for Kind { Managed, External, Component, Provider, Group });
stored_enum!(StoredStatus for Status { Live, Creating, Doomed, Hollow });
stored_enum!(StoredIntent for Intent { Create, Update, Delete });

#[derive(Serialize, Deserialize)]
struct PendingRow {
    intent: StoredIntent,
    attempt: u64,
}

/// `V` holds a value. By default that is its stored text, which a [`Reader`] decodes later.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EntryRow<V = Box<RawValue>> {
    key: u64,
    urn: String,
    kind: StoredKind,
    status: StoredStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<PendingRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending_secrets: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempted: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<V>,
    #[serde(skip_serializing_if = "Option::is_none")]
    private: Option<V>,
    #[serde(default, skip_serializing_if = "is_default")]
    tainted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    in_doubt: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    name_contested: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_parts: Option<V>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    transient_settings: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted_with: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    input_sources: Vec<(Arc<str>, u64)>,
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
    origin: Option<V>,
    #[serde(flatten)]
    rest: Rest,
}

/// Where an entry's unknown fields keep those of its options.
const OPTIONS_REST: &str = "options";

impl<V> EntryRow<V> {
    fn of(entry: &Entry, rest: Option<&Rest>, codec: &Codec, encode: impl Fn(Value) -> V) -> EntryRow<V> {
        let encode_map = |map: &Map| (!map.is_empty()).then(|| encode(map.clone().into()));
        let (object, edges) = (&entry.object, &entry.edges);
        let mut rest = rest.cloned().unwrap_or_default();
        let options_rest = rest.remove(OPTIONS_REST).and_then(|rest| rest.as_object().cloned());
        let has_options = !is_default(&*entry.options) || options_rest.is_some();
        let time = |time: Option<SystemTime>| Timestamp::try_from(time?).ok();
        EntryRow {
            key: entry.key.0,
            urn: entry.urn.as_str().into(),
            kind: entry.kind.into(),
            status: entry.status.into(),
            pending: entry
                .pending
                .map(|pending| PendingRow { intent: pending.intent.into(), attempt: pending.attempt }),
            pending_secrets: encode_map(&entry.pending_secrets),
            attempted: encode_map(entry.attempted()),
            superseded: encode_map(entry.superseded()),
            id: (object.id != Value::Null).then(|| encode(object.id.clone())),
            inputs: encode_map(&entry.inputs),
            outputs: encode_map(&object.outputs),
            private: (!object.private.is_empty())
                .then(|| encode(Value::Secret(Arc::new(object.private.clone().into())))),
            tainted: object.tainted,
            in_doubt: entry.in_doubt,
            name_contested: entry.name_contested,
            secret_parts: (!entry.secret_parts().is_empty())
                .then(|| encode(Value::secret(Value::List(entry.secret_parts().clone())))),
            transient_settings: entry.transient_settings().to_vec(),
            parent: edges.parent.map(|key| key.0),
            provider: edges.provider.map(|key| key.0),
            deleted_with: edges.deleted_with.map(|key| key.0),
            dependencies: edges.dependencies.iter().map(|key| key.0).collect(),
            input_sources: edges.input_sources.iter().map(|(name, key)| (name.clone(), key.0)).collect(),
            options: has_options
                .then(|| OptionsRow::encode(&entry.options, options_rest.unwrap_or_default(), codec).into()),
            init_errors: entry.init_errors.clone(),
            created: time(entry.created),
            modified: time(entry.modified),
            took_ms: entry.took.map(millis),
            origin: encode_map(&entry.origin),
            rest,
        }
    }
}

impl EntryRow {
    pub(crate) fn encode(entry: &Entry, rest: Option<&Rest>, codec: &Codec) -> EntryRow {
        EntryRow::of(entry, rest, codec, |value| codec.encode(&value))
    }

    /// The bytes of what [`encode`](Self::encode) gives, written in one pass.
    pub(crate) fn bytes(entry: &Entry, rest: Option<&Rest>, codec: &Codec) -> Vec<u8> {
        to_bytes(&EntryRow::of(entry, rest, codec, |value| OwnedEncoded(value, codec)))
    }

    pub(crate) fn decode(mut self, reader: &mut Reader) -> Result<(Entry, Rest), String> {
        let mut entry = Entry::new(Key(self.key), parse(&self.urn)?, self.kind.into());
        entry.status = self.status.into();
        entry.pending = self.pending.map(|pending| Pending::new(pending.intent.into(), pending.attempt));
        entry.pending_secrets = reader.map(&self.pending_secrets)?;
        entry.set_attempted(reader.map(&self.attempted)?);
        entry.set_superseded(reader.map(&self.superseded)?);
        entry.inputs = reader.map(&self.inputs)?;
        entry.object.id = reader.optional(&self.id)?;
        entry.object.outputs = sharing(reader.map(&self.outputs)?, &entry.inputs);
        entry.object.private = reader.map(&self.private)?;
        entry.object.tainted = self.tainted;
        entry.in_doubt = self.in_doubt;
        entry.name_contested = self.name_contested;
        if let Some(parts) = reader.optional(&self.secret_parts)?.as_items() {
            entry.set_secret_parts(parts.iter().map(Value::secret).collect());
        }
        if !self.transient_settings.is_empty() {
            entry.set_transient_settings(self.transient_settings.into());
        }
        entry.edges.parent = self.parent.map(Key);
        entry.edges.provider = self.provider.map(Key);
        entry.edges.deleted_with = self.deleted_with.map(Key);
        entry.edges.dependencies = self.dependencies.into_iter().map(Key).collect();
        entry.edges.input_sources =
            self.input_sources.iter().map(|(name, key)| (reader.shared(name), Key(*key))).collect();
        // An export may have been mended by hand, and edges are looked up by binary search.
        entry.edges = std::mem::take(&mut entry.edges).sorted();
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
pub(super) enum ChangeRow {
    Put(Box<EntryRow>),
    Remove(u64),
    Outputs(Raw),
    Origin(Raw),
}

impl ChangeRow {
    pub(super) fn encode_all(changes: &[Change]) -> Vec<ChangeRow> {
        let encode = |change: &Change| match change {
            Change::Put(entry) => ChangeRow::Put(Box::new(EntryRow::encode(entry, None, &Codec::Plain))),
            Change::Remove(key) => ChangeRow::Remove(key.0),
            Change::Outputs(outputs) => ChangeRow::Outputs(Codec::Plain.encode_map(outputs)),
            Change::Origin(origin) => ChangeRow::Origin(Codec::Plain.encode_map(origin)),
        };
        changes.iter().map(encode).collect()
    }

    pub(super) fn decode_all(rows: Vec<ChangeRow>) -> Result<Vec<Change>, String> {
        let mut reader = Codec::Plain.reader();
        let decode = |row| match row {
            ChangeRow::Put(entry) => Ok(Change::Put(Arc::new(entry.decode(&mut reader)?.0))),
            ChangeRow::Remove(key) => Ok(Change::Remove(Key(key))),
            ChangeRow::Outputs(outputs) => Ok(Change::Outputs(reader.map(&outputs)?)),
            ChangeRow::Origin(origin) => Ok(Change::Origin(reader.map(&origin)?)),
        };
        rows.into_iter().map(decode).collect()
    }
}
