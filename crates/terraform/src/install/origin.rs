//! Where a provider may come from, and what registries, mirrors and folders have in common.

use std::collections::BTreeSet;
use std::path::PathBuf;

use reqwest::Url;
use semver::Version;
use stepwright::async_trait;
use tokio::sync::OnceCell;

use super::InstallErrorKind::{Invalid, NotFound};
use super::folder::Folder;
use super::http::Http;
use super::mirror::Mirror;
use super::pins::Wanted;
use super::registry::Registry;
use super::{InstallError, Installer, Result};
use crate::address::{Address, DEFAULT_HOST, HASHICORP_HOST};
use crate::cli_config::{Method, Place};
use crate::constraint::Constraint;
use crate::lockfile::FILE_NAME;

/// One place with one provider's packages.
#[async_trait]
pub(super) trait Origin: Send + Sync {
    /// The versions on offer, less any known to speak no protocol that the host does.
    async fn versions(&self) -> Result<Vec<Version>>;

    /// This machine's package of one version.
    async fn release(&self, version: &Version) -> Result<Release>;

    /// What it has said of the provider along with its versions.
    fn warnings(&self) -> &[String] {
        &[]
    }
}

/// A package, and what its origin says of it.
pub(super) struct Release {
    pub(super) package: Package,
    /// The package must match one of these, if there are any.
    pub(super) hashes: BTreeSet<String>,
    /// Hashes to lock, so that the lock file serves other machines too.
    pub(super) every_platform: Vec<String>,
    /// The fingerprint of the key that signed the hashes.
    pub(super) signer: Option<String>,
}

pub(super) enum Package {
    Remote(Box<(Http, Url)>),
    Zip(PathBuf),
    Unpacked(PathBuf),
}

/// The origins of one provider, in the order in which they are asked. None is reached before it is needed.
pub(super) struct Origins<'a> {
    address: &'a Address,
    installer: &'a Installer,
    all: Vec<(Method, OnceCell<Box<dyn Origin>>)>,
    /// How many of the first are folders that make the others needless if they have a version that will do.
    at_hand: usize,
}

/// Those that the caller or the machine's configuration has chosen.
fn methods(installer: &Installer) -> Vec<Method> {
    let of_mirror =
        |mirror: &String| match mirror.strip_prefix("file://").or((!mirror.contains("://")).then_some(mirror)) {
            Some(path) => Place::Folder(path.into()),
            None => Place::NetworkMirror(mirror.clone()),
        };
    let given = installer.mirror.as_ref().map(|mirror| vec![Method::of(of_mirror(mirror))]);
    given.or_else(|| installer.config.methods.clone()).unwrap_or_else(|| vec![Method::of(Place::Direct)])
}

/// A machine that is set up for Terraform has its mirror under the name of HashiCorp's registry. To ask for a provider
/// under OpenTofu's would pass that mirror by.
pub(super) fn choose_host(wanted: &mut Wanted, installer: &Installer) {
    let is_open = wanted.takes_any_host && wanted.locked.is_none() && installer.registry == DEFAULT_HOST;
    let is_mirrored = |address: &Address| {
        methods(installer).iter().filter(|it| it.serves(address)).any(|method| match &method.place {
            Place::Direct => false,
            Place::Folder(base) => base.join(address.folder()).is_dir(),
            _ => true,
        })
    };
    let other = format!("{HASHICORP_HOST}/{}/{}", wanted.address.namespace(), wanted.address.name()).parse();
    if let Some(other) = other.ok().filter(|other| is_open && !is_mirrored(&wanted.address) && is_mirrored(other)) {
        wanted.address = other;
    }
}

impl<'a> Origins<'a> {
    pub(super) fn of(address: &'a Address, installer: &'a Installer) -> Origins<'a> {
        let is_configured = installer.mirror.is_some() || installer.config.methods.is_some();
        let usual = installer.config.usual_folders.iter().filter(|_| !is_configured);
        let folders = installer.plugin_dirs.iter().chain(usual).filter(|base| base.join(address.folder()).is_dir());
        let mut all: Vec<Method> = folders.map(|base| Method::of(Place::Folder(base.clone()))).collect();
        let at_hand = all.len();
        all.extend(methods(installer).into_iter().filter(|method| method.serves(address)));
        Origins { address, installer, all: all.into_iter().map(|method| (method, OnceCell::new())).collect(), at_hand }
    }

    pub(super) async fn versions(&self, constraint: &Constraint) -> Result<Vec<Version>> {
        let (mut versions, mut absence) = (Vec::new(), None);
        for index in 0..self.all.len() {
            if index == self.at_hand && !self.installer.upgrade && versions.iter().any(|it| constraint.allows(it)) {
                break;
            }
            let origin = self.reach(index).await?;
            match origin.versions().await {
                Ok(more) => versions.extend(more),
                Err(error) if error.kind() == NotFound => absence = Some(error),
                Err(error) => return Err(error),
            }
            origin
                .warnings()
                .iter()
                .for_each(|it| (self.installer.warn)(&format!("{}: its registry says: {it}", self.address)));
        }
        if versions.is_empty() && (absence.is_some() || self.all.is_empty()) {
            Err(self.absent(absence))
        } else {
            Ok(versions)
        }
    }

    /// From the first that has it.
    pub(super) async fn release(&self, version: &Version) -> Result<Release> {
        let mut absence = None;
        for index in 0..self.all.len() {
            match self.reach(index).await?.release(version).await {
                Err(error) if error.kind() == NotFound => absence = Some(error),
                outcome => return outcome,
            }
        }
        Err(self.absent(absence))
    }

    fn absent(&self, last_answer: Option<InstallError>) -> InstallError {
        last_answer.unwrap_or_else(|| {
            NotFound.because("nothing under `provider_installation` in the CLI configuration includes it")
        })
    }

    async fn reach(&self, index: usize) -> Result<&dyn Origin> {
        let (Origins { address, installer, .. }, (method, origin)) = (self, &self.all[index]);
        let connect = async || -> Result<Box<dyn Origin>> {
            Ok(match &method.place {
                Place::Direct => {
                    if address.host() == Some(HASHICORP_HOST) {
                        (installer.warn)(&format!(
                            "{address} comes from HashiCorp's registry, whose terms cover use with Terraform only; to take it \
                             from OpenTofu's, remove its entry from {FILE_NAME} and any host from its source, and install again"
                        ));
                    }
                    Box::new(Registry::discover(address, method, installer).await?) as Box<dyn Origin>
                }
                Place::NetworkMirror(url) => Box::new(Mirror::new(url, address, method, installer).await?),
                Place::Folder(base) => Box::new(Folder::new(base, address)),
                Place::Other(kind) => {
                    return Err(Invalid.because(format_args!("`{kind}`, in the CLI configuration, is not supported")));
                }
            })
        };
        origin.get_or_try_init(connect).await.map(|it| &**it)
    }
}
