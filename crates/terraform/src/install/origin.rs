//! What a registry and a mirror have in common.

use std::collections::BTreeSet;

use reqwest::Url;
use semver::Version;
use stepwright::async_trait;

use super::Result;
use super::http::Http;
use super::mirror::Mirror;
use super::registry::Registry;
use crate::address::Address;

/// Where one provider's packages come from.
#[async_trait]
pub(super) trait Origin: Send + Sync {
    fn http(&self) -> &Http;

    /// The versions on offer, less any known to speak no protocol that the host does.
    async fn versions(&self) -> Result<Vec<Version>>;

    /// This machine's package of one version.
    async fn release(&self, version: &Version) -> Result<Release>;
}

/// A package, and what its origin says of it.
pub(super) struct Release {
    pub(super) url: Url,
    /// The package must match one of these, if there are any.
    pub(super) hashes: BTreeSet<String>,
    /// Hashes to lock, so that the lock file serves other machines too.
    pub(super) every_platform: Vec<String>,
    /// The fingerprint of the key that signed the hashes.
    pub(super) signer: Option<String>,
}

pub(super) async fn connect(address: &Address, installer: &super::Installer) -> Result<Box<dyn Origin>> {
    Ok(match &installer.mirror {
        Some(url) => Box::new(Mirror::new(url, address).await?),
        None => Box::new(Registry::discover(address, installer).await?),
    })
}
