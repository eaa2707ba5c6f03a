//! A stack's head: a line with the format version and a checksum, then JSON.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use stepwright::store::Result;

use super::segment::Segment;
use crate::{fault, format};

const LABEL: &str = "stepwright-state";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) stack: String,
    /// Raised by every write, so that no two heads have the same ETag.
    pub(super) revision: u64,
    /// Raised whenever the lock is taken.
    pub(super) epoch: u64,
    pub(super) lock: Option<Lock>,
    pub(super) sequence: u64,
    /// The tag of the last commit.
    pub(super) tag: i64,
    /// Oldest first. The first is a checkpoint, and each later one overrides those before it.
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lock {
    pub(super) holder: String,
    /// Tells apart holders of the same name.
    pub(super) tag: i64,
    pub(super) lease_ms: u64,
}

impl Head {
    pub(super) fn encode(&self) -> Result<String> {
        let json = serde_json::to_string(self).map_err(fault::failed)?;
        Ok(format!("{LABEL} {} {:08x}\n{json}", format::VERSION, crc32fast::hash(json.as_bytes())))
    }

    pub(super) fn decode(place: impl Display, bytes: &[u8]) -> Result<Head> {
        let damaged = |why| fault::corrupt(&place, format_args!("its head {why}"));
        let mut lines = bytes.splitn(2, |byte| *byte == b'\n');
        let first = String::from_utf8_lossy(lines.next().unwrap_or_default());
        let mut words = first.strip_prefix(LABEL).unwrap_or_default().split_whitespace();
        let version = words.next().and_then(|word| word.parse().ok());
        format::check_version(&place, version.ok_or_else(|| damaged("does not start with a format version"))?)?;
        let json = lines.next().unwrap_or_default();
        if words.next().and_then(|word| u32::from_str_radix(word, 16).ok()) != Some(crc32fast::hash(json)) {
            return Err(damaged("does not match its checksum"));
        }
        serde_json::from_slice(json).map_err(|_| damaged("lacks a field"))
    }
}
