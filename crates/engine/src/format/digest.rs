//! Short stand-ins for entries, by which a plan tells later which of them have changed.
//!
//! Saved plans hold them, so what is hashed, and in which order, is part of the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use stepwright_model::{Edges, Entry, Key, Kind, Map, Snapshot, Urn, Value, without_blanks};

use super::options::OptionsRow;
use super::{Codec, Rest, parse, to_bytes};
use crate::planner::secrecy::without_secret_values;

/// Hashes of an entry. They leave out the values of a provider's secret settings, which may be rotated, and the
/// difference between a null and an empty output, which a refresh may change without finding drift.
#[derive(Clone)]
pub(crate) struct Digest {
    pub urn: Urn,
    /// It stands for a real object that the stack owns.
    pub is_owned: bool,
    /// The hash of what other resources can read from it: its id and outputs, or a provider's settings.
    pub given: u64,
    /// The hash of `given`, its inputs, its options and its edges.
    pub whole: u64,
    /// The hash of when it last changed. It is not in `whole`, since a refresh that finds no drift may move that time.
    pub modified: u64,
}

pub(crate) type Digests = BTreeMap<Key, Digest>;

pub(crate) fn digests(snapshot: &Snapshot) -> Digests {
    snapshot.entries().map(|entry| (entry.key, Digest::of(entry))).collect()
}

impl Digest {
    pub(crate) fn of(entry: &Entry) -> Digest {
        let (object, options, encode) = (&entry.object, &entry.options, |map: &Map| Codec::Plain.encode_map(map));
        let outputs = without_blanks(&object.outputs.revealed());
        let values = match entry.kind {
            Kind::Provider => Map::from([
                ("settings", Value::from(without_secret_values(&entry.inputs))),
                ("version", options.version.clone().into()),
                ("source", options.source.clone().into()),
            ]),
            kind if kind.is_real() => Map::from([("id", object.id.revealed()), ("outputs", outputs.clone().into())]),
            _ => Map::new(),
        };
        let life = (entry.is_current(), entry.exists(), entry.pending.map(|it| it.attempt), object.tainted);
        // A replacement may have the same id and outputs, and none of the data.
        let created = entry.created.filter(|_| entry.kind == Kind::Managed);
        let given = hash(&(entry.urn.as_str(), life, created, encode(&values)));

        let is_owned = entry.kind == Kind::Managed;
        let rest = (entry.kind != Kind::Provider)
            .then(|| (is_owned, [&entry.inputs, &outputs].map(encode), &entry.init_errors));
        let Edges { parent, provider, deleted_with, .. } = entry.edges;
        let single = [parent, provider, deleted_with].map(|edge| edge.map(|key| key.0));
        let edges = (single, entry.edges.targets().map(|key| key.0).collect::<Vec<_>>());
        let whole = hash(&(given, edges, OptionsRow::encode(options, Rest::new(), &Codec::Plain), rest));
        Digest { urn: entry.urn.clone(), is_owned, given, whole, modified: hash(&entry.modified) }
    }

    /// Whether the two say the same, whenever they were written; `None` is an entry that is not there.
    pub(crate) fn are_alike(a: Option<&Digest>, b: Option<&Digest>) -> bool {
        a.map(|it| it.whole) == b.map(|it| it.whole)
    }
}

fn hash(parts: &impl Serialize) -> u64 {
    let hash: [u8; 32] = Sha256::digest(to_bytes(parts)).into();
    u64::from_be_bytes(std::array::from_fn(|place| hash[place]))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DigestRow {
    key: u64,
    urn: String,
    owned: bool,
    given: u64,
    whole: u64,
    modified: u64,
}

impl DigestRow {
    pub(super) fn encode((key, digest): (&Key, &Digest)) -> DigestRow {
        let Digest { ref urn, is_owned, given, whole, modified } = *digest;
        DigestRow { key: key.0, urn: urn.to_string(), owned: is_owned, given, whole, modified }
    }

    pub(super) fn decode(self) -> Result<(Key, Digest), String> {
        let DigestRow { key, urn, owned, given, whole, modified } = self;
        Ok((Key(key), Digest { urn: parse(&urn)?, is_owned: owned, given, whole, modified }))
    }
}
