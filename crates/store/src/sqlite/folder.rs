//! The files of a local store.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use stepwright::store::{Result, StoreError, StoreErrorKind};
use tempfile::NamedTempFile;

use crate::fault;
use crate::format::slug;

const DATABASE_SUFFIX: &str = ".stack.db";

#[derive(Clone, Debug)]
pub(super) struct Folder(PathBuf);

impl Folder {
    pub(super) fn at(path: &Path) -> Result<Folder> {
        let path = std::path::absolute(path).map_err(io_fault(path))?;
        if path.exists() && !path.is_dir() {
            return Err(fault::failed(format_args!("{} is a file: state is kept in a folder", path.display())));
        }
        Ok(Folder(path))
    }

    pub(super) fn database(&self, stack: &str) -> PathBuf {
        self.0.join(slug(stack) + DATABASE_SUFFIX)
    }

    pub(super) fn lock_file(&self, stack: &str) -> PathBuf {
        self.0.join(slug(stack) + ".lock")
    }

    pub(super) fn key_file(&self) -> PathBuf {
        self.0.join("secrets.key")
    }

    pub(super) fn databases(&self) -> Result<Vec<PathBuf>> {
        let list = || fs::read_dir(&self.0)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = if_present(list()).map_err(io_fault(&self.0))?.unwrap_or_default();
        paths.retain(|path| path.to_string_lossy().ends_with(DATABASE_SUFFIX));
        Ok(paths)
    }

    /// Makes the folder, private to the user and hidden from git.
    pub(super) fn create(&self) -> Result<()> {
        let create = || {
            let mut builder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            let missing = self.0.ancestors().take_while(|folder| !folder.exists()).count();
            builder.recursive(true).create(&self.0)?;
            self.0.ancestors().skip(1).take(missing).try_for_each(sync_folder)?;
            // A folder that already holds something may be the user's own, with files that git should see.
            if fs::read_dir(&self.0)?.next().is_none() {
                fs::write(self.0.join(".gitignore"), "*\n")?;
            }
            Ok(())
        };
        create().map_err(io_fault(&self.0))
    }

    /// A new private file in the folder, to be filled and then published.
    pub(super) fn draft(&self, bytes: &[u8]) -> Result<NamedTempFile> {
        let write = |mut draft: NamedTempFile| draft.write_all(bytes).map(|()| draft);
        NamedTempFile::new_in(&self.0).and_then(write).map_err(io_fault(&self.0))
    }

    /// Gives a draft its name, durably, unless a file has that name already.
    pub(super) fn publish(&self, draft: NamedTempFile, path: &Path) -> Result<()> {
        let publish = || {
            draft.as_file().sync_all()?;
            // Closing a file drops the process's locks on it, so it must be closed before SQLite can find it.
            match draft.into_temp_path().persist_noclobber(path) {
                Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => Err(refusal.error),
                _ => sync_folder(&self.0),
            }
        };
        publish().map_err(io_fault(path))
    }
}

fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

pub(super) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// What tells the file at `path` from another that takes its name later.
pub(super) fn identity(path: &Path) -> Result<Option<u64>> {
    let metadata = if_present(fs::metadata(path)).map_err(io_fault(path))?;
    #[cfg(unix)]
    return Ok(metadata.map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata)));
    #[cfg(not(unix))]
    return Ok(metadata.map(|_| 0));
}

pub(super) fn io_fault(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |error| {
        let kind = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => StoreErrorKind::Unavailable,
            _ => StoreErrorKind::Failed,
        };
        StoreError::new(kind, format_args!("cannot use {}: {error}", path.display()))
    }
}
