//! The files that functions such as `file` and `fileset` see.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// A file system. The paths that it is given are absolute, and have no `.` or `..` in them.
pub trait Files: Send + Sync {
    /// The absolute path of the folder that relative paths start from.
    fn folder(&self) -> &Path;

    /// What `~` stands for.
    fn home(&self) -> Option<PathBuf>;

    /// What is at a path, following links.
    fn kind(&self, path: &Path) -> io::Result<FileKind>;

    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;

    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>>;
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A device, a pipe or a socket.
    Other,
}

/// This machine's file system, all of it.
#[derive(Clone, Debug)]
pub struct Disk {
    folder: PathBuf,
}

impl Disk {
    /// Relative paths start from `folder`.
    pub fn new(folder: impl AsRef<Path>) -> io::Result<Disk> {
        Ok(Disk { folder: fs::canonicalize(folder)? })
    }
}

impl Files for Disk {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn home(&self) -> Option<PathBuf> {
        env::home_dir()
    }

    fn kind(&self, path: &Path) -> io::Result<FileKind> {
        Ok(match fs::metadata(path)? {
            found if found.is_file() => FileKind::File,
            found if found.is_dir() => FileKind::Folder,
            _ => FileKind::Other,
        })
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(fs::File::open(path)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
    }
}
