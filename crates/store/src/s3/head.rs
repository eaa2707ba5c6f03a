//! A stack's head: a line with the format version and a checksum, then a line of JSON, then its tail.

use std::fmt::Display;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use stepwright::store::Result;

use super::segment::Segment;
use crate::{fault, format};

const LABEL: &str = "stepwright-state";

const WITHOUT_TAIL: i32 = 1;

/// The version of a head that has a tail. A release that reads only the first would miss those changes.
const WITH_TAIL: i32 = 2;

/// In bytes. Every write of the head carries its tail, and one this long takes hardly longer than none.
pub(super) const LONGEST_TAIL: usize = 32 << 10;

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
    /// Records as in a segment, which override all of those.
    #[serde(skip)]
    pub(super) tail: Bytes,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lock {
    pub(super) holder: String,
    /// Tells apart holders of the same name.
    pub(super) tag: i64,
    pub(super) lease_ms: u64,
}

impl Head {
    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(self).map_err(fault::failed)?;
        let (version, body) = match self.tail.is_empty() {
            true => (WITHOUT_TAIL, json),
            false => (WITH_TAIL, [&json[..], b"\n", &self.tail].concat()),
        };
        Ok([format!("{LABEL} {version} {:08x}\n", crc32fast::hash(&body)).into_bytes(), body].concat())
    }

    pub(super) fn decode(place: impl Display, bytes: &[u8]) -> Result<Head> {
        let damaged = |why| fault::corrupt(&place, format_args!("its head {why}"));
        let mut lines = bytes.splitn(2, |byte| *byte == b'\n');
        let first = String::from_utf8_lossy(lines.next().unwrap_or_default());
        let mut words = first.strip_prefix(LABEL).unwrap_or_default().split_whitespace();
        let version = words.next().and_then(|word| word.parse().ok());
        let version = version.ok_or_else(|| damaged("does not start with a format version"))?;
        format::check_version_up_to(WITH_TAIL, &place, version)?;
        let body = lines.next().unwrap_or_default();
        if words.next().and_then(|word| u32::from_str_radix(word, 16).ok()) != Some(crc32fast::hash(body)) {
            return Err(damaged("does not match its checksum"));
        }
        let mut parts = body.splitn(2, |byte| *byte == b'\n');
        let head = serde_json::from_slice(parts.next().unwrap_or_default()).map_err(|_| damaged("lacks a field"))?;
        Ok(Head { tail: Bytes::copy_from_slice(parts.next().unwrap_or_default()), ..head })
    }
}
