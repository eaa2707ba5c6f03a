//! Unpacking a provider's zip, and hashing what comes out. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::InstallErrorKind::Refused;
use super::{InstallError, Result};

const MAX_ENTRIES: usize = 10_000;
const MAX_NAME_BYTES: usize = 1024;

/// The two ways to name a package.
pub(super) struct Hashes {
    /// `zh:`, of the zip.
    pub(super) archive: String,
    /// `h1:`, of the files in it.
    pub(super) content: String,
}

/// Unpacks the archive of the provider `name` into an empty folder, and syncs each file.
pub(super) fn unpack(archive: File, name: &str, folder: &Path, max_bytes: u64) -> Result<()> {
    let refuse =
        |problem: String| Refused.because(format_args!("its archive {problem}; tell the provider's publisher"));
    let damaged = |cause: zip::result::ZipError| refuse(format!("cannot be read ({cause})"));
    let mut archive = ZipArchive::new(BufReader::new(archive)).map_err(damaged)?;
    if archive.len() > MAX_ENTRIES {
        return Err(refuse(format!("has more than {MAX_ENTRIES} entries")));
    }
    let binary = format!("terraform-provider-{name}");
    let (mut room, mut has_binary) = (max_bytes, false);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let path = entry.name().map_err(damaged)?.trim_start_matches("./").to_owned();
        if !stays_inside(&path) {
            return Err(refuse(format!("has the path {path:?}, which is not a plain one inside its folder")));
        } else if entry.is_symlink() {
            return Err(refuse(format!("has the symbolic link {path:?}")));
        } else if entry.is_dir() {
            continue;
        }
        let is_binary = path.to_ascii_lowercase().starts_with(&binary) && !path.contains('/');
        has_binary |= is_binary;
        let executable = is_binary || entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
        // The size that an entry declares may be a lie, so count what comes out as well.
        let declared = entry.size();
        let too_large = || refuse(format!("unpacks past the limit of {max_bytes} bytes"));
        room = room.checked_sub(declared).ok_or_else(too_large)?;
        match extract(entry.by_ref().take(declared.saturating_add(1)), &folder.join(&path), executable) {
            Ok(length) if length == declared => {}
            Err(cause) if !is_fault_of_archive(&cause) => return Err(InstallError::writing(folder)(cause)),
            _ => return Err(refuse(format!("has a damaged or repeated entry, {path:?}"))),
        }
    }
    if has_binary { Ok(()) } else { Err(refuse(format!("has no file named {binary}"))) }
}

pub(super) fn stays_inside(path: &str) -> bool {
    path.len() <= MAX_NAME_BYTES
        && !path.contains(|c: char| c == '\\' || c.is_control())
        && Path::new(path).components().all(|component| matches!(component, Component::Normal(_)))
}

fn is_fault_of_archive(cause: &io::Error) -> bool {
    cause.raw_os_error().is_none() || matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory)
}

pub(super) fn extract(entry: impl Read, path: &Path, executable: bool) -> io::Result<u64> {
    fs::create_dir_all(path.with_file_name(""))?;
    let mut file =
        OpenOptions::new().write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 }).open(path)?;
    let length = io::copy(&mut BufReader::with_capacity(1 << 18, entry), &mut file)?;
    file.sync_all().map(|()| length)
}

/// The `h1:` hash of a folder: that of a listing of its files' hashes, sorted by path.
pub(super) fn content_hash(folder: &Path) -> io::Result<String> {
    let mut files = BTreeMap::new();
    list(folder, "", &mut files)?;
    let listing: String = files.iter().map(|(path, hash)| format!("{hash}  {path}\n")).collect();
    Ok(format!("h1:{}", STANDARD.encode(Sha256::digest(listing))))
}

fn list(folder: &Path, prefix: &str, files: &mut BTreeMap<String, String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{path}/"), files)?;
        } else {
            files.insert(path, file_hash(&entry.path())?);
        }
    }
    Ok(())
}

fn file_hash(path: &Path) -> io::Result<String> {
    let (mut file, mut digest) = (BufReader::with_capacity(1 << 18, File::open(path)?), Sha256::new());
    while let length @ 1.. = file.fill_buf()?.len() {
        digest.update(file.buffer());
        file.consume(length);
    }
    Ok(hex::encode(digest.finalize()))
}
