//! Unpacking a module's archive. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::InstallErrorKind::{Invalid, Refused};
use super::Result;
use super::archive::{extract, stays_inside};

const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Zip,
    Tar,
    TarGz,
}

impl Format {
    /// By what `?archive=` states, or else by how the path ends. `None` if it is no archive.
    pub(super) fn of(stated: Option<&str>, path: &str) -> Result<Option<Format>> {
        const OTHERS: [&str; 8] = ["tar.bz2", "tbz2", "tar.xz", "txz", "tar.zst", "tzst", "bz2", "xz"];
        let is = |ending: &str| stated.map_or_else(|| path.ends_with(&format!(".{ending}")), |it| it == ending);
        Ok(match stated {
            _ if is("zip") => Some(Format::Zip),
            _ if is("tar") => Some(Format::Tar),
            _ if is("tar.gz") || is("tgz") => Some(Format::TarGz),
            None if !OTHERS.into_iter().any(is) => None,
            _ => {
                return Err(
                    Invalid.because("only zip, tar and tar.gz archives can be unpacked; `tofu init` installs others")
                );
            }
        })
    }
}

/// What an entry is.
enum Kind {
    Folder,
    File { is_executable: bool },
    Link(PathBuf),
}

struct Unpacker<'a> {
    folder: &'a Path,
    bytes_left: u64,
    entries: usize,
    /// Made last, so that nothing is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

pub(super) fn module(mut archive: File, format: Format, folder: &Path, max_bytes: u64) -> Result<()> {
    let mut unpacker = Unpacker { folder, bytes_left: max_bytes, entries: 0, links: Vec::new() };
    let unpacked = archive.rewind().and_then(|()| match format {
        Format::Zip => unpacker.zip(archive),
        Format::Tar => unpacker.tar(BufReader::new(archive)),
        Format::TarGz => unpacker.tar(MultiGzDecoder::new(archive)),
    });
    unpacked
        .and_then(|()| unpacker.link())
        .map_err(|cause| Refused.because(format_args!("its archive cannot be unpacked: {cause}")))
}

impl Unpacker<'_> {
    fn zip(&mut self, archive: File) -> io::Result<()> {
        let mut archive = ZipArchive::new(BufReader::new(archive))?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let path = entry.name()?.to_string();
            let kind = match entry.is_dir() {
                true => Kind::Folder,
                false if entry.is_symlink() => Kind::Link(io::read_to_string(entry.by_ref().take(4096))?.into()),
                false => Kind::File { is_executable: entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0) },
            };
            self.add(&path, kind, entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, archive: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(archive).entries()? {
            let entry = entry?;
            let path = entry.path()?.to_string_lossy().into_owned();
            let kind = match entry.header().entry_type() {
                tar::EntryType::XGlobalHeader => continue,
                tar::EntryType::Directory => Kind::Folder,
                tar::EntryType::Regular => Kind::File { is_executable: entry.header().mode()? & 0o111 != 0 },
                tar::EntryType::Symlink => Kind::Link(entry.link_name()?.unwrap_or_default().into_owned()),
                _ => return Err(io::Error::other(format!("{path:?} is not a file, a folder or a symbolic link"))),
            };
            self.add(&path, kind, entry)?;
        }
        Ok(())
    }

    fn add(&mut self, path: &str, kind: Kind, content: impl Read) -> io::Result<()> {
        let path = if path == "." { "" } else { path.trim_start_matches("./") };
        self.entries += 1;
        if !stays_inside(path) {
            return Err(io::Error::other(format!("the path {path:?} is not a plain one inside its folder")));
        } else if self.entries > MOST_ENTRIES {
            return Err(io::Error::other(format!("it has more than {MOST_ENTRIES} entries")));
        }
        let target = self.folder.join(path);
        match kind {
            Kind::Folder => fs::create_dir_all(target)?,
            Kind::Link(original) => self.links.push((target, original)),
            Kind::File { is_executable } => {
                let length = extract(content.take(self.bytes_left.saturating_add(1)), &target, is_executable)?;
                self.bytes_left = self
                    .bytes_left
                    .checked_sub(length)
                    .ok_or_else(|| io::Error::other("it is past the limit of size"))?;
            }
        }
        Ok(())
    }

    fn link(&self) -> io::Result<()> {
        // With every folder there first, a link that another link's path leads through cannot be made.
        self.links.iter().try_for_each(|(link, _)| fs::create_dir_all(link.with_file_name("")))?;
        self.links.iter().try_for_each(|(link, original)| std::os::unix::fs::symlink(original, link))?;
        let inside = self.folder.canonicalize()?;
        match self.links.iter().find(|(link, _)| !link.canonicalize().is_ok_and(|it| it.starts_with(&inside))) {
            Some((link, _)) => {
                let name = link.strip_prefix(self.folder).unwrap_or(link);
                Err(io::Error::other(format!("the symbolic link {name:?} leads to nothing inside its folder")))
            }
            None => Ok(()),
        }
    }
}
