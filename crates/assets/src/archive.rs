//! Reading the files in an archive, of whatever kind.

use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use stepwright_model::{Map, Tag, Value};

use crate::folder;
use crate::location::{Location, open_file};
use crate::tar_hash::{self, TarHash};

#[derive(Clone, Copy)]
enum Format {
    Tar,
    TarGz,
    Zip,
}

impl Format {
    fn of(location: &Location<'_>) -> Option<Format> {
        const ENDINGS: [(&str, Format); 5] = [
            (".tar", Format::Tar),
            (".tgz", Format::TarGz),
            (".tar.gz", Format::TarGz),
            (".zip", Format::Zip),
            (".jar", Format::Zip),
        ];
        ENDINGS.into_iter().find_map(|(ending, format)| location.name().ends_with(ending).then_some(format))
    }
}

/// That of its bytes, where it is one file. Otherwise that of a tar file of its members.
pub(crate) fn hash(fields: &Map, base: &Path) -> io::Result<String> {
    if let Some(packed) = Location::of(fields, base).filter(|it| Format::of(it).is_some()) {
        return tar_hash::of_content(&mut packed.open()?);
    }
    let mut hash = TarHash::default();
    add_members(&mut hash, "", fields, base)?;
    Ok(hash.finish())
}

/// The size and the content of an asset.
pub(crate) fn asset_content<'a>(fields: &'a Map, base: &Path) -> io::Result<(u64, Box<dyn Read + 'a>)> {
    let Some(location) = Location::of(fields, base) else {
        let text = fields["text"].as_str().unwrap_or_default();
        return Ok((text.len() as u64, Box::new(text.as_bytes())));
    };
    let file = location.open()?;
    Ok((file.metadata()?.len(), Box::new(file)))
}

/// Adds each file of an archive, with `root` before its name.
fn add_members(hash: &mut TarHash, root: &str, fields: &Map, base: &Path) -> io::Result<()> {
    let Some(location) = Location::of(fields, base) else {
        let mut members = fields["assets"].as_map().into_iter().flat_map(Map::iter);
        return members.try_for_each(|(name, member)| add_member(hash, root, name, member, base));
    };
    match (Format::of(&location), &location) {
        (Some(Format::Tar), _) => add_tar(hash, root, BufReader::new(location.open()?)),
        (Some(Format::TarGz), _) => add_tar(hash, root, MultiGzDecoder::new(location.open()?)),
        (Some(Format::Zip), _) => {
            let mut archive = zip::ZipArchive::new(BufReader::new(location.open()?))?;
            (0..archive.len()).try_for_each(|index| match archive.by_index(index)? {
                folder if folder.is_dir() => Ok(()),
                mut file => hash.add(&joined(root, &file.name()?), file.size(), &mut file),
            })
        }
        (None, Location::Local { path, .. }) if path.metadata()?.is_dir() => {
            folder::files(path)?.into_iter().try_for_each(|(name, path)| {
                let named = |cause: io::Error| io::Error::other(format!("{name}: {cause}"));
                let mut file = open_file(&path).map_err(named)?;
                hash.add(&joined(root, &name), file.metadata()?.len(), &mut file).map_err(named)
            })
        }
        _ => Err(io::Error::other("an archive is a folder, or a file that ends in .tar, .tgz, .tar.gz, .zip or .jar")),
    }
}

fn add_member(hash: &mut TarHash, root: &str, name: &str, member: &Value, base: &Path) -> io::Result<()> {
    match member.plain() {
        Value::Tagged(it) if it.tag == Tag::Archive => add_members(hash, &joined(root, name), &it.fields, base),
        Value::Tagged(it) if it.tag == Tag::Asset => {
            let (size, mut content) = asset_content(&it.fields, base)?;
            // Pulumi tidies only the names that it joins.
            hash.add(&if root.is_empty() { name.into() } else { joined(root, name) }, size, &mut content)
        }
        other => Err(io::Error::other(format!("{name} is {}, and not an asset or an archive", other.describe()))),
    }
}

fn add_tar(hash: &mut TarHash, root: &str, archive: impl Read) -> io::Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            hash.add(&joined(root, &entry.path()?.to_string_lossy()), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

/// The shortest path that means `name` below `root`.
fn joined(root: &str, name: &str) -> String {
    let mut parts = Vec::new();
    for part in root.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    let is_absolute = if root.is_empty() { name } else { root }.starts_with('/');
    match parts.join("/") {
        path if is_absolute => format!("/{path}"),
        path if path.is_empty() => ".".into(),
        path => path,
    }
}
