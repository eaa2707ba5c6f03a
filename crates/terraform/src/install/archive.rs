//! Unpacking a provider's zip, and hashing what comes out. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::InstallErrorKind::Refused;
use super::{InstallError, Result};

const MAX_ENTRIES: usize = 10_000;
const MAX_NAME_BYTES: usize = 1024;

/// The ways to name a package.
pub(super) struct Hashes {
    /// `zh:`, of the zip, if it came in one.
    pub(super) archive: Option<String>,
    /// `h1:`, of the files in it.
    pub(super) content: String,
    /// `h1:`, of the zip's entries. That is what a mirror lists, and differs if some of them are folders.
    pub(super) entries: Option<String>,
}

impl Hashes {
    pub(super) fn any_is_in(&self, list: &BTreeSet<String>) -> bool {
        self.archive.iter().chain([&self.content]).chain(&self.entries).any(|hash| list.contains(hash))
    }
}

/// Whether a server's text is fit for the lock file.
pub(super) fn is_hash(text: &str) -> bool {
    let digest = text.strip_prefix("h1:").and_then(|it| STANDARD.decode(it).ok());
    digest.or_else(|| hex::decode(text.strip_prefix("zh:")?).ok()).is_some_and(|it| it.len() == 32)
}

/// Unpacks the archive of the provider `name` into an empty folder, and syncs each file. Gives the names of its entries.
pub(super) fn unpack(archive: File, name: &str, folder: &Path, max_bytes: u64) -> Result<Vec<String>> {
    let refuse =
        |problem: String| Refused.because(format_args!("its archive {problem}; tell the provider's publisher"));
    let damaged = |cause: zip::result::ZipError| refuse(format!("cannot be read ({cause})"));
    let mut archive = ZipArchive::new(BufReader::new(archive)).map_err(damaged)?;
    if archive.len() > MAX_ENTRIES {
        return Err(refuse(format!("has more than {MAX_ENTRIES} entries")));
    }
    let binary = format!("terraform-provider-{name}");
    let (mut room, mut has_binary) = (max_bytes, false);
    let mut names = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        names.push(entry.name().map_err(damaged)?.to_string());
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
    if has_binary { Ok(names) } else { Err(refuse(format!("has no file named {binary}"))) }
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

/// Copies an unpacked package, with what its links lead to.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        match entry.file_type()?.is_dir() {
            true => copy(&from, &to)?,
            false => _ = extract(File::open(&from)?, &to, from.metadata()?.permissions().mode() & 0o111 != 0)?,
        }
    }
    Ok(())
}

/// The `h1:` hash of a folder.
pub(super) fn content_hash(folder: &Path) -> io::Result<String> {
    hashes(folder, None).map(|it| it.content)
}

/// Of a folder, and of the zip that it came from, given that one's own hash and the names of its entries.
pub(super) fn hashes(folder: &Path, zip: Option<(String, Vec<String>)>) -> io::Result<Hashes> {
    let mut files = BTreeMap::new();
    list(folder, "", &mut files)?;
    let (archive, names) = zip.unzip();
    let with_hash = |name: String| {
        let hash = files.get(name.trim_start_matches("./")).cloned().unwrap_or_else(|| hex::encode(Sha256::digest([])));
        (name, hash)
    };
    let entries = names.map(|names| hash_of_listing(&names.into_iter().map(with_hash).collect()));
    Ok(Hashes { archive, content: hash_of_listing(&files), entries })
}

fn hash_of_listing(files: &BTreeMap<String, String>) -> String {
    let listing: String = files.iter().map(|(path, hash)| format!("{hash}  {path}\n")).collect();
    format!("h1:{}", STANDARD.encode(Sha256::digest(listing)))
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

pub(super) fn file_hash(path: &Path) -> io::Result<String> {
    let (mut file, mut digest) = (BufReader::with_capacity(1 << 18, File::open(path)?), Sha256::new());
    while let length @ 1.. = file.fill_buf()?.len() {
        digest.update(file.buffer());
        file.consume(length);
    }
    Ok(hex::encode(digest.finalize()))
}
