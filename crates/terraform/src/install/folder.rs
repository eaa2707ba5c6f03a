//! A folder of providers, each unpacked or in its zip, as `tofu providers mirror` writes them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use semver::Version;
use stepwright::async_trait;

use super::InstallErrorKind::NotFound;
use super::origin::{Origin, Package, Release};
use super::{Result, blocking};
use crate::address::{Address, platform};
use crate::discover::listing;

pub(super) struct Folder {
    /// The provider's own.
    path: PathBuf,
    name: String,
}

impl Folder {
    pub(super) fn new(base: &Path, address: &Address) -> Folder {
        Folder { path: base.join(address.folder()), name: address.name().into() }
    }

    async fn packages(&self) -> Result<Vec<(Version, Package)>> {
        let (start, end) = (format!("terraform-provider-{}_", self.name), format!("_{}.zip", platform()));
        let package = move |(name, path): (String, PathBuf)| match name.strip_prefix(&start) {
            Some(rest) => Some((rest.strip_suffix(&end)?.parse().ok()?, Package::Zip(path))),
            None => {
                Some((name.parse().ok()?, Package::Unpacked(Some(path.join(platform())).filter(|it| it.is_dir())?)))
            }
        };
        let path = self.path.clone();
        blocking(move || Ok(listing(&path).into_iter().filter_map(package).collect())).await
    }

    fn lacks(&self, what: impl std::fmt::Display) -> super::InstallError {
        NotFound.because(format_args!("{} has no {what} for {}", self.path.display(), platform()))
    }
}

#[async_trait]
impl Origin for Folder {
    async fn versions(&self) -> Result<Vec<Version>> {
        let versions: Vec<Version> = self.packages().await?.into_iter().map(|(version, _)| version).collect();
        if versions.is_empty() { Err(self.lacks("package")) } else { Ok(versions) }
    }

    async fn release(&self, version: &Version) -> Result<Release> {
        let found = self.packages().await?.into_iter().find(|(it, _)| it == version);
        let (_, package) = found.ok_or_else(|| self.lacks(format_args!("package of {version}")))?;
        Ok(Release { package, hashes: BTreeSet::new(), every_platform: Vec::new(), signer: None })
    }
}
