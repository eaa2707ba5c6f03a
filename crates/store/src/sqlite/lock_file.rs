//! A stack's lock, which the operating system frees when its holder dies.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;

use stepwright::store::Result;

use super::folder::{identity, io_fault};
use crate::fault;

/// The file names the holder. It is closed on exec, so no provider or command inherits the lock,
/// and never removed, since two processes could then lock two files of one name.
pub(super) struct LockFile {
    file: File,
    path: PathBuf,
    identity: Option<u64>,
}

impl LockFile {
    pub(super) fn take(path: PathBuf, stack: &str, holder: &str) -> Result<LockFile> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).open(&path).map_err(io_fault(&path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(io_fault(&path)(error)),
            Err(TryLockError::WouldBlock) => {
                return Err(fault::locked(stack, fs::read_to_string(&path).ok().as_deref()));
            }
        }
        let mut lock = LockFile { file, identity: identity(&path)?, path };
        lock.file.set_len(0).and_then(|()| lock.file.write_all(holder.as_bytes())).map_err(io_fault(&lock.path))?;
        Ok(lock)
    }

    /// False once someone has removed the file, after which the lock keeps nobody out.
    pub(super) fn is_held(&self) -> Result<bool> {
        Ok(identity(&self.path)? == self.identity)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
        // Closing is not enough: a child between fork and exec shares the open file.
        let _ = self.file.unlock();
    }
}
