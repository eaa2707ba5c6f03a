//! Finding a provider's binary in folders with Terraform's unpacked mirror layout. This blocks.

use std::cmp::Reverse;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use semver::Version;
use stepwright::provider::{Package, ProviderError, Result};

use crate::address::{Address, DEFAULT_HOST, HASHICORP_HOST, platform};
use crate::constraint::Constraint;
use crate::lockfile::{FILE_NAME, LockFile};

/// One version of a provider, on disk.
pub(crate) struct Installed {
    /// With its host.
    pub(crate) address: Address,
    pub(crate) version: Version,
    pub(crate) binary: PathBuf,
}

/// The version that the stack's lock file pins, or else the highest that the package allows. Among
/// equals, the locked host wins, and then the earlier folder.
pub(crate) fn discover(folders: &[PathBuf], package: &Package) -> Result<Option<Installed>> {
    let address = match Address::of(package) {
        Ok(address) => address,
        // Such a name may well be another kind of plugin's.
        Err(_) if package.source.is_none() => return Ok(None),
        Err(error) => return Err(ProviderError::failed(error)),
    };
    let installed: Vec<Installed> = folders.iter().flat_map(|folder| versions_in(folder, &address)).collect();
    if installed.is_empty() {
        return Ok(None);
    }
    let constraint = Constraint::of(package).map_err(ProviderError::failed)?;
    let lock = LockFile::read(&package.folder).map_err(ProviderError::failed)?;
    let pinned = lock.find(&address, DEFAULT_HOST);
    if let Some((_, locked)) = pinned.filter(|(_, it)| !constraint.is_any() && !constraint.allows(&it.version)) {
        return Err(ProviderError::failed(format_args!(
            "{FILE_NAME} pins {address} to {}, but the program asks for {constraint}; install the providers again, with an upgrade",
            locked.version
        )));
    }
    let allowed = installed.into_iter().filter(|it| match pinned {
        Some((_, locked)) => locked.version == it.version,
        None => constraint.allows(&it.version),
    });
    Ok(allowed.min_by_key(|it| (Reverse(it.version.clone()), pinned.is_some_and(|(locked, _)| *locked != it.address))))
}

/// The binary that a developer has put in place of every version of a package's provider, if there is such an override.
pub(crate) fn overridden(overrides: &[(Address, PathBuf)], package: &Package) -> Result<Option<Installed>> {
    let Some((address, folder)) = Address::of(package).ok().and_then(|it| override_of(overrides, &it)) else {
        return Ok(None);
    };
    let binary = path::absolute(folder).ok().and_then(|folder| binary_in(&folder, address));
    let missing = format!(
        "`dev_overrides` names {} for {address}, and no terraform-provider-{} is there",
        folder.display(),
        address.name()
    );
    let (binary, address) = (
        binary.ok_or_else(|| ProviderError::failed(missing))?,
        address.or_on(DEFAULT_HOST).map_err(ProviderError::failed)?,
    );
    Ok(Some(Installed { address, version: Version::new(0, 0, 0), binary }))
}

pub(crate) fn override_of<'a>(overrides: &'a [(Address, PathBuf)], wanted: &Address) -> Option<&'a (Address, PathBuf)> {
    let is_public = |it: &Address| it.host().is_none_or(|host| [DEFAULT_HOST, HASHICORP_HOST].contains(&host));
    let names_it = |address: &Address| {
        address == wanted
            || is_public(address) && is_public(wanted) && (address.admits(wanted) || wanted.admits(address))
    };
    overrides.iter().find(|(address, _)| names_it(address))
}

/// The names of the providers in these folders, whatever their sources.
pub(crate) fn installed_names(folders: &[PathBuf]) -> impl Iterator<Item = String> {
    let namespaces = folders.iter().flat_map(|folder| listing(folder)).flat_map(|(_, host)| listing(&host));
    namespaces.flat_map(|(_, namespace)| listing(&namespace)).map(|(name, _)| name)
}

pub(crate) fn versions_in(folder: &Path, wanted: &Address) -> Vec<Installed> {
    // The provider runs in another folder, where a relative path would lead elsewhere.
    let Ok(folder) = path::absolute(folder) else { return Vec::new() };
    let mut found = Vec::new();
    for (host, below) in listing(&folder) {
        let address = wanted.or_on(&host).ok().filter(|it| it.host() == Some(&host.to_ascii_lowercase()));
        let Some(address) = address else { continue };
        for (version, below) in listing(&below.join(wanted.namespace()).join(wanted.name())) {
            if let (Ok(version), Some(binary)) = (version.parse(), binary_in(&below.join(platform()), wanted)) {
                found.push(Installed { address: address.clone(), version, binary });
            }
        }
    }
    found
}

fn binary_in(folder: &Path, address: &Address) -> Option<PathBuf> {
    let prefix = format!("terraform-provider-{}", address.name());
    listing(folder)
        .into_iter()
        .find(|(name, file)| name.starts_with(&prefix) && is_executable(file))
        .map(|(_, file)| file)
}

/// The names and paths in a folder, in order; none if it cannot be read.
pub(crate) fn listing(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut listing: Vec<_> = entries.filter_map(|it| Some((it.file_name().into_string().ok()?, it.path()))).collect();
    listing.sort();
    listing
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
}
