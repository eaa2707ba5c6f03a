//! What the stored formats have in common. A change to any of it is a new format version.

use std::fmt::Display;

use sha2::{Digest, Sha256};
use stepwright::store::{Result, Row, StoreError, StoreErrorKind};

use crate::fault;

/// The format of the databases that this code writes, and the newest that it reads.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) const VERSION: i32 = 1;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) fn check_version(place: impl Display, found: i32) -> Result<()> {
    check_version_up_to(VERSION, place, found)
}

pub(crate) fn check_version_up_to(newest: i32, place: impl Display, found: i32) -> Result<()> {
    match found {
        ..1 => Err(fault::corrupt(place, "it has no format version")),
        _ if found <= newest => Ok(()),
        _ => Err(StoreError::new(
            StoreErrorKind::TooNew,
            format_args!("{place} has format {found}, and this version reads up to {newest}: upgrade Stepwright"),
        )),
    }
}

/// A name for a stack's files or objects: readable, and safe and distinct on any file system.
pub(crate) fn slug(stack: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let readable: String = stack.chars().take(48).map(plain).collect();
    format!("{readable}-{}", hex::encode(&Sha256::digest(stack)[..12]))
}

/// The checksum that a database keeps beside a row.
pub(crate) fn checksum(row: &Row) -> i64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(row.name.as_bytes());
    hasher.update(&[0]);
    hasher.update(&row.bytes);
    hasher.finalize().into()
}

pub(crate) fn check_row(place: impl Display, row: &Row, stored: i64) -> Result<()> {
    if checksum(row) != stored {
        return Err(fault::corrupt(place, format_args!("the row {:?} does not match its checksum", row.name)));
    }
    Ok(())
}

/// Checksums cannot tell that a row is gone, so each commit also records how many there are.
pub(crate) fn check_count(place: impl Display, found: i64, recorded: i64) -> Result<()> {
    if found != recorded {
        return Err(fault::corrupt(place, format_args!("it has {found} rows, and its last commit left {recorded}")));
    }
    Ok(())
}
