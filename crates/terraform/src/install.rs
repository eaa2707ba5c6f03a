//! Installing providers from a registry, a network mirror or a folder into a shared cache.
//!
//! - Nothing enters the cache until its origin and the stack's lock file have vouched for it.
//! - A package enters whole, by one rename, and any number of processes may share a cache.
//! - A provider that the lock file pins and the cache holds costs no request.
//!
//! ```no_run
//! use stepwright::provider::Package;
//! use stepwright_terraform::install::{InstallError, Installer};
//!
//! # async fn example() -> Result<(), InstallError> {
//! let mut random = Package::new("random", "my-stack");
//! random.version = Some("~> 3.6".into());
//! for installed in Installer::new("plugins").install(&[random]).await? {
//!     println!("{} {}", installed.source, installed.version);
//! }
//! # Ok(())
//! # }
//! ```

mod archive;
mod cache;
#[doc(hidden)]
pub mod downloads;
mod error;
mod folder;
mod http;
mod job;
mod mirror;
#[doc(hidden)]
pub mod modules;
mod origin;
mod pins;
mod registry;
mod report;
mod signature;
mod tokens;
mod unpack;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use futures::future::join_all;
use stepwright::provider::Package;
use tokio::sync::Semaphore;

use self::error::Result;
pub use self::error::{InstallError, InstallErrorKind};
pub use self::report::{Installed, Progress, Stage, Trust};
use crate::CliConfig;
use crate::address::DEFAULT_HOST;
use crate::discover::override_of;

const MAX_BYTES: u64 = 4 << 30;
const PARALLEL: usize = 8;

/// Installs providers into a cache, which then serves as a plugin folder.
pub struct Installer {
    cache: PathBuf,
    registry: String,
    mirror: Option<String>,
    /// By the host of their registry or mirror.
    tokens: HashMap<String, String>,
    config: CliConfig,
    plugin_dirs: Vec<PathBuf>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    upgrade: bool,
    max_bytes: u64,
    listener: Box<dyn Fn(Progress<'_>) + Send + Sync>,
}

impl Installer {
    /// An installer that fills the folder `cache`, making it if need be.
    pub fn new(cache: impl Into<PathBuf>) -> Installer {
        Installer {
            cache: cache.into(),
            registry: DEFAULT_HOST.into(),
            mirror: None,
            tokens: HashMap::new(),
            config: CliConfig::default(),
            plugin_dirs: Vec::new(),
            warn: Box::new(|_| {}),
            upgrade: false,
            max_bytes: MAX_BYTES,
            listener: Box::new(|_| {}),
        }
    }

    /// The registry, as `HOST` or `HOST:PORT`, of sources that name none and are not locked to
    /// one. The default is OpenTofu's.
    #[must_use]
    pub fn registry(self, host: impl Into<String>) -> Installer {
        Installer { registry: host.into().to_ascii_lowercase(), ..self }
    }

    /// What the private registry or the mirror on this host is shown. No other host gets it.
    #[must_use]
    pub fn token(mut self, host: &str, token: impl Into<String>) -> Installer {
        self.tokens.insert(host.to_ascii_lowercase(), token.into());
        self
    }

    /// Takes every provider from the network mirror at this URL, or from the folder with this path, and asks no registry.
    #[must_use]
    pub fn mirror(self, url: impl Into<String>) -> Installer {
        Installer { mirror: Some(url.into()), ..self }
    }

    /// Follows the tokens, mirrors and overrides of a machine's own configuration. A [`token`](Self::token) or a
    /// [`mirror`](Self::mirror) comes before it.
    #[must_use]
    pub fn cli_config(self, config: CliConfig) -> Installer {
        Installer { config, ..self }
    }

    /// A folder in which runs also look. A provider that is there is not downloaded, and one that is there as a zip
    /// is unpacked from that.
    #[must_use]
    pub fn plugin_dir(mut self, folder: impl Into<PathBuf>) -> Installer {
        self.plugin_dirs.push(folder.into());
        self
    }

    /// Tells `listener` what a person should know, such as a registry's warning that a provider is no longer kept up.
    #[must_use]
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Installer {
        Installer { warn: Box::new(listener), ..self }
    }

    /// Whether to choose the newest version that a package allows, in place of the locked one.
    #[must_use]
    pub fn upgrade(self, upgrade: bool) -> Installer {
        Installer { upgrade, ..self }
    }

    /// The most that one provider may take, packed or unpacked. The default is 4 GiB.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Installer {
        Installer { max_bytes, ..self }
    }

    /// Tells `listener` how each provider is getting on. It is called often, and must not block.
    #[must_use]
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Installer {
        Installer { listener: Box::new(listener), ..self }
    }

    /// Installs the providers, several at once, and pins each in the lock file of its package's
    /// folder. Packages of one folder and source get one version, which suits them all.
    ///
    /// If any provider fails, the error names each that did, and no lock file changes. Dropping the
    /// future is safe.
    pub async fn install(&self, packages: &[Package]) -> Result<Vec<Installed>> {
        let (packages, registry) = (packages.to_vec(), self.registry.clone());
        let mut wanted = blocking(move || pins::wanted(&packages, &registry)).await?;
        wanted.retain(|it| override_of(&self.config.overrides, &it.address).is_none());
        wanted.iter_mut().for_each(|it| origin::choose_host(it, self));
        let slots = Semaphore::new(PARALLEL);
        let jobs = wanted.iter().map(|wanted| async {
            let _slot = slots.acquire().await;
            job::run(self, wanted).await.map_err(|error| error.about(&wanted.address))
        });
        let (installed, pinned): (_, Vec<Option<_>>) = InstallError::gather(join_all(jobs).await)?.into_iter().unzip();
        blocking(move || pins::record(wanted.into_iter().zip(pinned).filter_map(|(it, pin)| Some((it, pin?))))).await?;
        Ok(installed)
    }
}

impl fmt::Debug for Installer {
    // A mirror's URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Installer")
            .field("cache", &self.cache)
            .field("registry", &self.registry)
            .finish_non_exhaustive()
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| InstallErrorKind::Io.because(cause))?
}
