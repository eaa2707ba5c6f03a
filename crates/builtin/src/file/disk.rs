//! Reading a file, and writing one so that no crash leaves half of it. Everything here blocks.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::OFlags;
use sha2::{Digest, Sha256};
use stepwright::provider::{ProviderError, Result};
use stepwright::{Map, Urn, Value};
use tempfile::NamedTempFile;

use super::mode::Mode;
use crate::place::Place;

pub(super) const MAX_CONTENT_BYTES: u64 = 16 << 20;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// A whole file beside its place, which is removed unless it is published.
pub(super) struct Draft<'a> {
    place: &'a Place,
    file: NamedTempFile,
    mode: Mode,
}

impl<'a> Draft<'a> {
    pub(super) fn write(place: &'a Place, urn: &Urn, content: &[u8], mode: Mode) -> Result<Draft<'a>> {
        place.make_parents()?;
        Draft::discard(place, urn);
        let made = tempfile::Builder::new().prefix(&Draft::name(urn)).rand_bytes(0).tempfile_in(place.parent());
        let mut file = made.map_err(place.cannot("write"))?;
        file.write_all(content).map_err(place.cannot("write"))?;
        Ok(Draft { place, file, mode })
    }

    /// Removes the draft that a crash left, if one did.
    pub(super) fn discard(place: &Place, urn: &Urn) {
        _ = fs::remove_file(place.parent().join(Draft::name(urn)));
    }

    /// The same for each change to one resource, so that the next finds what the last left.
    fn name(urn: &Urn) -> String {
        format!(".stepwright-{}.tmp", hex::encode(&Sha256::digest(urn.as_str())[..8]))
    }

    /// Marks the draft as the work of `attempt`, in the digits of its modification time below a
    /// millisecond. The mark is published with the file in one step, and any later write wipes it.
    pub(super) fn stamp(&self, attempt: &str) -> Stamp {
        let digest = Sha256::digest(attempt);
        let mark = i64::from(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])) % NANOS_PER_MILLI;
        let file = self.file.as_file();
        let stamped = file.metadata().and_then(|written| {
            let nanos = written.mtime_nsec() - mark_of(&written) + mark;
            file.set_modified(UNIX_EPOCH + Duration::new(written.mtime().unsigned_abs(), nanos as u32))?;
            file.metadata()
        });
        let kept = stamped.is_ok_and(|stamped| mark_of(&stamped) == mark);
        Stamp(kept.then_some(mark))
    }

    /// Puts the draft in its place, unless something has got there first.
    pub(super) fn publish_new(self) -> Result<()> {
        self.set_mode_and_sync()?;
        match self.file.persist_noclobber(&self.place.real) {
            Ok(_) => self.place.sync_parent(),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(not_ours(self.place)),
            Err(failure) => Err(self.place.cannot("write")(failure.error)),
        }
    }

    /// Puts the draft in the place of `old`, whose owner it takes where this process may give files away.
    pub(super) fn publish_over(self, old: &Metadata) -> Result<()> {
        _ = fchown(&self.file, Some(old.uid()), Some(old.gid()));
        self.set_mode_and_sync()?;
        self.file.persist(&self.place.real).map_err(|failure| self.place.cannot("write")(failure.error))?;
        self.place.sync_parent()
    }

    fn set_mode_and_sync(&self) -> Result<()> {
        set_mode_and_sync(self.file.as_file(), self.mode).map_err(self.place.cannot("write"))
    }
}

/// How to know a file that an earlier call of the same attempt published. `None` on a file system
/// whose times are too coarse for a mark.
pub(super) struct Stamp(Option<i64>);

impl Stamp {
    pub(super) fn is_on(&self, place: &Place, found: &Metadata, content: &[u8]) -> bool {
        match self.0 {
            Some(mark) => mark_of(found) == mark,
            None => read(place).is_ok_and(|bytes| bytes == content),
        }
    }
}

fn mark_of(file: &Metadata) -> i64 {
    file.mtime_nsec() % NANOS_PER_MILLI
}

fn set_mode_and_sync(file: &File, mode: Mode) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode.bits()))?;
    file.sync_all()
}

pub(super) fn set_mode(place: &Place, mode: Mode) -> Result<()> {
    let changed = match open(place) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            fs::set_permissions(&place.real, Permissions::from_mode(mode.bits()))
        }
        opened => opened.and_then(|file| set_mode_and_sync(&file, mode)),
    };
    changed.map_err(place.cannot("change the mode of"))
}

/// The file's `mode`, `content` and `sha256`. The last two are null if it is too large, or may not be read.
pub(super) fn describe(place: &Place, found: &Metadata) -> Result<Map> {
    let bytes = match read(place) {
        Err(cause) if matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::FileTooLarge) => None,
        bytes => Some(bytes.map_err(place.cannot("read"))?),
    };
    Ok(Map::new()
        .with("mode", Mode::from_bits(found.mode()))
        .with("content", bytes.as_deref().map(content_of))
        .with("sha256", bytes.map(|bytes| hex::encode(Sha256::digest(bytes)))))
}

/// A string, or bytes if they are not UTF-8.
pub(super) fn content_of(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::from)
}

fn open(place: &Place) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(&place.real, flags, rustix::fs::Mode::empty())?.into())
}

fn read(place: &Place) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = open(place)?.take(MAX_CONTENT_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_CONTENT_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

pub(super) fn not_ours(place: &Place) -> ProviderError {
    ProviderError::failed(format_args!(
        "{place} exists, and this resource did not make it. If another resource has that path, give each its own. \
         Otherwise remove the file, or take it over with the option `import: {place}`"
    ))
}
