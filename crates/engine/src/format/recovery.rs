//! A recovery file.

use serde::{Deserialize, Serialize};
use stepwright_model::Key;

use super::entry::ChangeRow;
use super::{Base64, Format, damaged, parse, to_bytes};
use crate::Error;
use crate::cipher::Cipher;
use crate::state::Unsaved;

#[derive(Serialize, Deserialize)]
struct File {
    stepwright: String,
    format: u32,
    /// A list of [`ResultRow`], under the stack's data key.
    sealed: Base64,
}

#[derive(Serialize, Deserialize)]
struct ResultRow {
    urn: String,
    key: u64,
    attempt: u64,
    changes: Vec<ChangeRow>,
}

pub(crate) fn encode(results: &[Unsaved], cipher: &Cipher) -> Vec<u8> {
    let row = |it: &Unsaved| ResultRow {
        urn: it.urn.to_string(),
        key: it.key.0,
        attempt: it.attempt,
        changes: ChangeRow::encode_all(&it.changes),
    };
    let sealed = Base64(cipher.seal(&to_bytes(&results.iter().map(row).collect::<Vec<_>>())));
    to_bytes(&File { stepwright: Format::Recovery.label().into(), format: Format::Recovery.version(), sealed })
}

pub(crate) fn decode(what: &str, bytes: &[u8], cipher: &Cipher) -> Result<Vec<Unsaved>, Error> {
    let file: File = Format::Recovery.read(what, bytes)?;
    let bytes = cipher.open(&file.sealed.0).ok_or_else(|| damaged(what, "it does not open with the stack's key"))?;
    let rows: Vec<ResultRow> = serde_json::from_slice(&bytes).map_err(|cause| damaged(what, cause))?;
    let decode = |ResultRow { urn, key, attempt, changes }| {
        Ok(Unsaved { urn: parse(&urn)?, key: Key(key), attempt, changes: ChangeRow::decode_all(changes)? })
    };
    rows.into_iter().map(decode).collect::<Result<_, String>>().map_err(|cause| damaged(what, cause))
}
