//! A whole stack as one file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwright_model::Snapshot;

use super::{Codec, EntryRow, Format, HISTORY, Kept, Meta, OutputsRow, WrappedKey, damaged, to_bytes};
use crate::Error;
use crate::state::StoredStack;
use crate::store::Row;

/// State to take in.
pub(crate) enum Incoming {
    Export(String),
    Snapshot(Snapshot),
}

pub(crate) struct Archive {
    pub meta: Meta,
    pub snapshot: Snapshot,
    pub kept: Kept,
    pub history: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
struct File {
    stepwright: String,
    format: u32,
    stack: Meta,
    entries: Vec<EntryRow>,
    outputs: OutputsRow,
    history: BTreeMap<String, serde_json::Value>,
}

const WHAT: &str = "the exported state";

impl Archive {
    pub(crate) fn encode(self, key: Option<WrappedKey>, codec: &Codec) -> Result<String, Error> {
        let Archive { meta, snapshot, kept, history } = self;
        // Damaged state can be exported too, to be mended by hand; a cycle has no order.
        let sorted = Some(snapshot.sorted()).filter(|sorted| sorted.len() == snapshot.entries().len());
        let entries = sorted.unwrap_or_else(|| snapshot.entries().collect());
        let history = history.into_iter().map(|row| Ok((row.name, serde_json::from_slice(&row.bytes)?)));
        let file = File {
            stepwright: Format::State.label().into(),
            format: Format::State.version(),
            stack: Meta { format: Format::State.version(), key, ..meta },
            entries: entries
                .into_iter()
                .map(|entry| EntryRow::encode(entry, kept.entries.get(&entry.key), codec))
                .collect(),
            outputs: OutputsRow::encode(&snapshot.outputs, &snapshot.origin, &kept.outputs, codec),
            history: history
                .collect::<Result<_, serde_json::Error>>()
                .map_err(|cause| damaged("the history", cause))?,
        };
        Ok(serde_json::to_string_pretty(&file).expect("stored types always serialize"))
    }

    pub(crate) async fn decode(text: &str, stack: &StoredStack) -> Result<Archive, Error> {
        let file: File = Format::State.read(WHAT, text.as_bytes())?;
        let codec = match &file.stack.key {
            Some(key) => Codec::Sealed(stack.keyring.open(key, stack).await?),
            None => Codec::Plain,
        };
        let (mut reader, mut snapshot, mut kept) = (codec.reader(), Snapshot::default(), Kept::default());
        for row in file.entries {
            let (entry, rest) = row.decode(&mut reader).map_err(|cause| damaged(WHAT, cause))?;
            if snapshot.get(entry.key).is_some() {
                return Err(damaged(WHAT, format_args!("two entries have the key {}", entry.key.0)));
            }
            kept.entries.extend((!rest.is_empty()).then_some((entry.key, rest)));
            snapshot.put(entry);
        }
        (snapshot.outputs, snapshot.origin, kept.outputs) =
            file.outputs.decode(&mut reader).map_err(|cause| damaged(WHAT, cause))?;
        if let Some(stray) = file.history.keys().find(|name| !name.starts_with(HISTORY) || !name.is_ascii()) {
            return Err(damaged(WHAT, format_args!("{stray:?} is no part of a history")));
        }
        let history = file.history.into_iter().map(|(name, json)| Row { name, bytes: to_bytes(&json) }).collect();
        Ok(Archive { meta: file.stack, snapshot, kept, history })
    }
}
