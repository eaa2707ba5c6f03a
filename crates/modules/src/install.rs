//! Installing the modules that a configuration calls into `.terraform/modules`, where OpenTofu finds them too.

mod git;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use stepwright::BoxError;
use stepwright_hcl::Errors;
use stepwright_terraform::install::Installer;
use stepwright_terraform::install::modules::{Fetched, fetch, find_in_registry, upgrades};
use tempfile::TempDir;

use crate::Inputs;
use crate::files::unreadable;
use crate::manifest::{Manifest, Record, modules_folder};
use crate::source::{ModuleSource, Package};
use crate::tree::{Tree, Wanted};

/// How often one source may point to another.
const MOST_HOPS: usize = 10;

/// A module that has just been installed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InstalledModule {
    /// The names of the calls that lead to it, joined by dots.
    pub key: String,
    /// For a module from a registry.
    pub version: Option<String>,
}

/// A package as it was fetched. Each call of it gets a copy, since a module may write in its own folder.
struct Download {
    files: TempDir,
    version: Option<String>,
    /// Where the package's top is among the files.
    top: PathBuf,
}

pub(crate) async fn install(
    root: &Path,
    inputs: &Inputs,
    installer: &Installer,
) -> Result<Vec<InstalledModule>, Errors> {
    let mut manifest = if upgrades(installer) { Manifest::default() } else { Manifest::read(root, inputs)? };
    let home = root.join(modules_folder(inputs));
    let (mut downloads, mut installed) = (HashMap::new(), Vec::new());
    // A module's own calls are known only once it is there.
    loop {
        let (tree, wanted) = Tree::load(root, inputs, &manifest)?;
        if wanted.is_empty() {
            return manifest
                .of_tree(&tree)
                .write(root, inputs)
                .map(|()| installed)
                .map_err(|cause| unreadable(&home, &cause));
        }
        for call in wanted {
            let failed = |cause: BoxError| call.place.error(format!("this module cannot be installed: {cause}"));
            let ModuleSource::Remote { package, subfolder } = &call.source else {
                unreachable!("a local module is never wanted")
            };
            let download = match downloads.entry((package.clone(), call.constraint.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(download(package, call.constraint.as_deref(), installer, &home).await.map_err(failed)?)
                }
            };
            let inner = folder_within(download.files.path(), &download.top.join(subfolder)).map_err(failed)?;
            // If the copy is cut short, the list must not vouch for the folder.
            manifest.remove(&call.key);
            manifest.write(root, inputs).map_err(|cause| failed(cause.into()))?;
            let record = put_in_place(root, inputs, &call, download, &inner).await.map_err(failed)?;
            installed.push(InstalledModule { key: record.key.clone(), version: record.version.clone() });
            manifest.modules.push(record);
        }
    }
}

/// `inner` is the module's folder within the download.
async fn put_in_place(
    root: &Path,
    inputs: &Inputs,
    call: &Wanted,
    download: &Download,
    inner: &Path,
) -> Result<Record, BoxError> {
    let (Download { files, version, .. }, own) = (download, modules_folder(inputs).join(&call.key));
    let (from, to) = (files.path().to_owned(), root.join(&own));
    tokio::task::spawn_blocking(move || replace_with_copy(&to, &from)).await??;
    let dir = own.join(inner).components().collect();
    Ok(Record { key: call.key.clone(), source: call.source.to_string(), version: version.clone(), dir })
}

async fn download(
    package: &Package,
    constraint: Option<&str>,
    installer: &Installer,
    home: &Path,
) -> Result<Download, BoxError> {
    fs::create_dir_all(home)?;
    let mut download = Download { files: TempDir::new_in(home)?, version: None, top: PathBuf::new() };
    let mut package = package.clone();
    for _ in 0..MOST_HOPS {
        let elsewhere = match &package {
            Package::Git(url) => return git::clone(url, download.files.path()).await.map(|()| download),
            Package::Http(url) => match fetch(installer, url, download.files.path()).await? {
                Fetched::Unpacked => return Ok(download),
                Fetched::Elsewhere(source) => source,
            },
            Package::Registry { host, path } => {
                let (version, source) = find_in_registry(installer, host.as_deref(), path, constraint).await?;
                download.version = Some(version);
                source
            }
            Package::Other(_) => {
                return Err("only registries, git and HTTP are fetched; `tofu init` installs the others".into());
            }
        };
        let ModuleSource::Remote { package: next, subfolder } = elsewhere.parse()? else {
            return Err("its server points to a local folder".into());
        };
        (package, download.top) = (next, subfolder.join(&download.top));
    }
    Err(format!("its servers point to one another more than {MOST_HOPS} times").into())
}

/// The path of a package's `subfolder`, in which `*` stands for the only folder there.
fn folder_within(package: &Path, subfolder: &Path) -> Result<PathBuf, BoxError> {
    let mut found = PathBuf::new();
    for part in subfolder {
        if part != "*" {
            found.push(part);
            continue;
        }
        let entries: Vec<_> = fs::read_dir(package.join(&found))?.collect::<io::Result<_>>()?;
        let [only] = &entries[..] else { return Err("`*` must stand for exactly one folder".into()) };
        found.push(only.file_name());
    }
    match package.join(&found).canonicalize().ok().filter(|it| it.is_dir()) {
        Some(real) if real.starts_with(package.canonicalize()?) => Ok(found),
        Some(_) => Err(format!("{} leads out of the package", found.display()).into()),
        None => Err(format!("its package has no folder {}", found.display()).into()),
    }
}

fn replace_with_copy(to: &Path, from: &Path) -> io::Result<()> {
    fs::remove_dir_all(to).or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })?;
    copy(from, to)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, from, to) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        match kind.is_dir() {
            true if entry.file_name() == ".git" => {}
            true => copy(&from, &to)?,
            false if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(from)?, to)?,
            false => _ = fs::copy(from, to)?,
        }
    }
    Ok(())
}
