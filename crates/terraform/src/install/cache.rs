//! The shared cache: a plugin folder, with the installer's own files kept apart in `.install`.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use semver::Version;

use super::InstallErrorKind::Io;
use super::archive::{self, Hashes};
use super::job::Report;
use super::{InstallError, Result, Stage, blocking};
use crate::address::{Address, platform};

const LOCK: &str = "lock";
/// Says which archive the package came from. A receipt that cannot be understood only costs a download.
const RECEIPT: &str = "receipt-v1";
const STAGING: &str = "staging";

/// One package's place in the cache.
#[derive(Clone)]
pub(super) struct Slot {
    name: String,
    pub(super) folder: PathBuf,
    /// Holds the slot's lock, its receipt and whatever is half unpacked.
    work_dir: PathBuf,
}

impl Slot {
    pub(super) fn new(cache: &Path, address: &Address, version: &Version) -> Slot {
        let inside = address.folder().join(version.to_string()).join(platform());
        let work_dir = cache.join(".install").join(inside.to_string_lossy().replace('/', ","));
        Slot { name: address.name().into(), folder: cache.join(inside), work_dir }
    }

    /// The `h1:` hash of what the slot holds now, if that can be read.
    pub(super) async fn content_hash(&self) -> Result<Option<String>> {
        let folder = self.folder.clone();
        blocking(move || Ok(archive::content_hash(&folder).ok())).await
    }

    /// The hashes of the package that was put here, if it is still as it was.
    pub(super) async fn received(&self) -> Result<Option<Hashes>> {
        let receipt = tokio::fs::read_to_string(self.work_dir.join(RECEIPT)).await.unwrap_or_default();
        let Some((archive, content)) = receipt.split_once(' ') else { return Ok(None) };
        let intact = self.content_hash().await?.filter(|actual| actual == content);
        Ok(intact.map(|content| Hashes {
            archive: (!archive.is_empty()).then(|| archive.into()),
            content,
            entries: None,
        }))
    }

    /// Waits for the sole right to change the slot.
    pub(super) async fn claim(&self, report: Report<'_>) -> Result<Claim> {
        let work_dir = self.work_dir.clone();
        let open = move || {
            fs::create_dir_all(&work_dir)
                .and_then(|()| File::create(work_dir.join(LOCK)))
                .map_err(InstallError::writing(&work_dir))
        };
        let lock = blocking(open).await?;
        // A thread that blocked on the lock could not be cancelled.
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Claim { slot: self.clone(), _lock: lock }),
                Err(TryLockError::WouldBlock) => report(Stage::Waiting),
                Err(TryLockError::Error(cause)) => return Err(InstallError::writing(&self.work_dir)(cause)),
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// A package that is on this machine.
pub(super) enum AtHand {
    /// With its `zh:` hash.
    Zip(File, String),
    Unpacked(PathBuf),
}

/// The sole right to change a slot, among all processes. It ends with its holder.
pub(super) struct Claim {
    slot: Slot,
    _lock: File,
}

impl Claim {
    /// A file with no name, on the cache's disk.
    pub(super) async fn scratch(&self) -> Result<File> {
        let work_dir = self.slot.work_dir.clone();
        blocking(move || tempfile::tempfile_in(&work_dir).map_err(InstallError::writing(&work_dir))).await
    }

    /// Unpacks a package, and puts it in the slot if `accept` does. This blocks.
    pub(super) fn fill(
        self,
        package: AtHand,
        max_bytes: u64,
        accept: impl FnOnce(&Hashes) -> Result<()>,
    ) -> Result<Hashes> {
        let Slot { name, folder, work_dir } = &self.slot;
        // An installation that was killed may have left its staging folder behind.
        _ = fs::remove_dir_all(work_dir.join(STAGING));
        let staging = tempfile::Builder::new().prefix(STAGING).rand_bytes(0).tempdir_in(work_dir);
        let staging = staging.map_err(InstallError::writing(work_dir))?;
        let unpacked = staging.path().join("new");
        let zip = match package {
            AtHand::Zip(file, hash) => Some((hash, archive::unpack(file, name, &unpacked, max_bytes)?)),
            AtHand::Unpacked(from) => {
                let uncopied = |cause| Io.because(format_args!("cannot copy {} to the cache: {cause}", from.display()));
                archive::copy(&from, &unpacked).map(|()| None).map_err(uncopied)?
            }
        };
        let found = archive::hashes(&unpacked, zip).map_err(InstallError::writing(work_dir))?;
        accept(&found)?;
        self.publish(&unpacked, &found).map_err(InstallError::writing(folder))?;
        Ok(found)
    }

    fn publish(&self, unpacked: &Path, found: &Hashes) -> io::Result<()> {
        let Slot { folder, work_dir, .. } = &self.slot;
        // Someone may be running a package that is already right, so that one stays where it is.
        if archive::content_hash(folder).ok().as_ref() != Some(&found.content) {
            if fs::symlink_metadata(folder).is_ok() {
                fs::rename(folder, unpacked.with_file_name("old"))?;
            }
            fs::create_dir_all(folder.with_file_name(""))?;
            fs::rename(unpacked, folder)?;
        }
        fs::write(work_dir.join(RECEIPT), format!("{} {}", found.archive.as_deref().unwrap_or_default(), found.content))
    }
}
