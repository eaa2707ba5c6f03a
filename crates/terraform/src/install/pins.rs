//! What the lock files ask of an installation, and what it adds to them. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use stepwright::provider::Package;

use super::InstallErrorKind::Invalid;
use super::{InstallError, Result};
use crate::address::Address;
use crate::constraint::Constraint;
use crate::lockfile::{FILE_NAME, LockFile, Locked};

/// One provider that one stack needs.
#[derive(Clone)]
pub(super) struct Wanted {
    folder: Arc<Path>,
    /// It has a host.
    pub(super) address: Address,
    /// Its source names no host, so another may be chosen unless it is locked.
    pub(super) takes_any_host: bool,
    pub(super) constraint: Constraint,
    pub(super) locked: Option<Locked>,
}

/// The distinct providers that `packages` ask for, in the order of first mention.
pub(super) fn wanted(packages: &[Package], registry: &str) -> Result<Vec<Wanted>> {
    let mut all: Vec<Wanted> = Vec::new();
    for package in packages {
        let lock = LockFile::read(&package.folder).map_err(|cause| Invalid.because(cause))?;
        let next = wanted_by(package, &lock, registry).map_err(|error| error.about(&package.name))?;
        match all.iter_mut().find(|known| known.folder == next.folder && known.address == next.address) {
            Some(known) => known.constraint.narrow(next.constraint),
            None => all.push(next),
        }
    }
    Ok(all)
}

fn wanted_by(package: &Package, lock: &LockFile, registry: &str) -> Result<Wanted> {
    let constraint = Constraint::of(package).map_err(|cause| Invalid.because(cause))?;
    let source = Address::of(package).map_err(|cause| Invalid.because(cause))?;
    let (address, locked) = match lock.find(&source, registry) {
        Some((address, locked)) => (address.clone(), Some(locked.clone())),
        None => (source.or_on(registry).map_err(|cause| Invalid.because(cause))?, None),
    };
    Ok(Wanted { folder: package.folder.clone(), address, takes_any_host: source.host().is_none(), constraint, locked })
}

/// Pins each provider. A lock file keeps its other entries, and is not touched if nothing in it changes.
pub(super) fn record(pins: impl Iterator<Item = (Wanted, Locked)>) -> Result<()> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for (wanted, locked) in pins {
        by_folder.entry(wanted.folder).or_default().push((wanted.address, locked));
    }
    for (folder, pins) in by_folder {
        // Read again, in turn with other installations, so that none loses another's entries.
        let turn = File::open(Path::new(".").join(&folder)).map_err(InstallError::writing(&folder))?;
        // Some network file systems cannot lock a folder. The write is atomic all the same.
        _ = turn.lock();
        let old = LockFile::read(&folder).map_err(|cause| Invalid.because(cause))?;
        let mut new = old.clone();
        new.providers.extend(pins);
        if new != old {
            let path = folder.join(FILE_NAME);
            write(&path, &new).map_err(InstallError::writing(&path))?;
        }
    }
    Ok(())
}

fn write(path: &Path, lock: &LockFile) -> io::Result<()> {
    // Stacks often share one lock file through a link.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |old| old.permissions());
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
    draft.write_all(lock.to_string().as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
