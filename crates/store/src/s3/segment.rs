//! Segments: their bytes, and when and how they are merged.
//!
//! A segment is a series of records, each a name and then a value, and each of those a big-endian
//! 32-bit length and then its bytes. In place of a value, the greatest length marks a deletion.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use stepwright::store::{Batch, Result, Row};

use crate::fault;

/// This many segments of one tier are merged into one of the next.
pub(super) const FAN_IN: usize = 16;

/// To write a segment of this size again costs about as much as the request that would load it.
const SMALL_BYTES: usize = 1 << 20;

const DELETED: u32 = u32::MAX;

/// What the head records of a segment.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Segment {
    /// The writer's epoch, a hyphen, and a random tag.
    pub(super) name: String,
    pub(super) size: usize,
    pub(super) crc: u32,
    pub(super) tier: u8,
}

impl Segment {
    pub(super) fn is_of(&self, epoch: u64) -> bool {
        self.name.starts_with(&format!("{epoch}-"))
    }
}

/// How a commit's segment joins those before it.
#[derive(Clone, Copy)]
pub(super) struct Merge {
    /// The new segment takes in, and replaces, those from here on.
    pub(super) from: usize,
    pub(super) tier: u8,
}

impl Merge {
    /// A checkpoint is rewritten only once as many bytes have come after it, so that its cost is
    /// covered by theirs. Until then, tiers keep the number of segments logarithmic.
    pub(super) fn plan(segments: &[Segment], added: usize) -> Merge {
        let outweighed = |(checkpoint, later): (&Segment, &[Segment])| {
            added + later.iter().map(|segment| segment.size).sum::<usize>() >= checkpoint.size
        };
        if segments.split_first().is_none_or(outweighed) {
            return Merge { from: 0, tier: 0 };
        }
        let mut merge = Merge { from: segments.len(), tier: 0 };
        loop {
            let peers = segments[1..merge.from].iter().rev().take_while(|segment| segment.tier == merge.tier).count();
            if peers + 1 < FAN_IN {
                return merge;
            }
            merge = Merge { from: merge.from - peers, tier: merge.tier + 1 };
        }
    }

    /// Takes in the latest segments: those of this epoch, and earlier ones while they are small or no larger than what
    /// is gathered. So it costs about as much as the holder has written, and never takes the checkpoint.
    pub(super) fn of_latest(segments: &[Segment], epoch: u64) -> Merge {
        let (mut merge, mut gathered) = (Merge { from: segments.len(), tier: 0 }, 0);
        for segment in segments.iter().skip(1).rev() {
            if !segment.is_of(epoch) && segment.size > gathered.max(SMALL_BYTES) {
                break;
            }
            gathered += segment.size;
            merge = Merge { from: merge.from - 1, tier: merge.tier.max(segment.tier) };
        }
        merge
    }

    /// The bytes of the segment that is `batch` laid over `layers`.
    pub(super) fn encode(self, layers: &[Bytes], batch: &Batch) -> Result<Option<Bytes>> {
        // A checkpoint has nothing under it to delete.
        encode(layers, batch, self.from > 0)
    }
}

/// A head's tail, with `batch` laid over it.
pub(super) fn append(tail: &Bytes, batch: &Batch) -> Result<Option<Bytes>> {
    encode(std::slice::from_ref(tail), batch, true)
}

fn encode(layers: &[Bytes], batch: &Batch, keeps_deletions: bool) -> Result<Option<Bytes>> {
    let Some(mut merged) = overlay(layers, "") else { return Ok(None) };
    merged.extend(records(batch));
    let mut bytes = Vec::new();
    for (name, value) in merged.into_iter().filter(|(_, value)| value.is_some() || keeps_deletions) {
        for field in [Some(name.as_bytes()), value] {
            let length = field.map_or(Some(DELETED), |field| u32::try_from(field.len()).ok().filter(|n| *n != DELETED));
            let length =
                length.ok_or_else(|| fault::failed(format_args!("the row {name} is over the limit of 4 GiB")))?;
            bytes.extend_from_slice(&length.to_be_bytes());
            bytes.extend_from_slice(field.unwrap_or_default());
        }
    }
    Ok(Some(bytes.into()))
}

/// How many bytes a batch takes in a segment.
pub(super) fn size_of(batch: &Batch) -> usize {
    records(batch).map(|(name, value)| 8 + name.len() + value.map_or(0, <[u8]>::len)).sum()
}

/// The rows that `layers` leave, or nothing if one of them is malformed.
pub(super) fn rows(layers: &[Bytes], prefix: &str) -> Option<Vec<Row>> {
    let row = |(name, value): (&str, Option<&[u8]>)| Some(Row { name: name.into(), bytes: value?.into() });
    Some(overlay(layers, prefix)?.into_iter().filter_map(row).collect())
}

fn records(batch: &Batch) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
    let puts = batch.puts.iter().map(|row| (row.name.as_str(), Some(row.bytes.as_slice())));
    batch.deletes.iter().map(|name| (name.as_str(), None)).chain(puts)
}

fn overlay<'a>(layers: &'a [Bytes], prefix: &str) -> Option<BTreeMap<&'a str, Option<&'a [u8]>>> {
    let mut merged = BTreeMap::new();
    for layer in layers {
        let mut rest = &layer[..];
        while !rest.is_empty() {
            let name = str::from_utf8(take_field(&mut rest)??).ok()?;
            let value = take_field(&mut rest)?;
            if name.starts_with(prefix) {
                merged.insert(name, value);
            }
        }
    }
    Some(merged)
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?) {
        DELETED => Some(None),
        length => rest.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}
