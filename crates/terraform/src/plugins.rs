//! The way in: folders of provider binaries, as the engine's [`Plugins`].

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::provider::{Call, Factory, Package, Plugins, Result};
use stepwright::{BoxError, async_trait};
use stepwright_internal::wording::closest;

use crate::CliConfig;
use crate::address::Address;
use crate::backend::{Backend, Backends, Location};
use crate::builtin::{self, Builtin};
use crate::discover::{Installed, discover, installed_names, overridden};
use crate::factory::{Binary, Runner, blocking};
use crate::rpc::Launcher;
use crate::schema::Schema;
use crate::unconfigured::Unconfigured;

/// Terraform providers, found in folders laid out as
/// `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/terraform-provider-NAME*`.
///
/// What `tofu init` left in a stack's folder is found too, and `terraform_data` and `terraform_remote_state` are built in.
/// Nothing is downloaded. Clones share the schemas that they have read. The runtime must have its
/// I/O and time drivers enabled.
///
/// ```
/// use stepwright_terraform::Terraform;
///
/// let plugins = Terraform::from_dir("plugins")
///     .dir(".terraform/providers")
///     .schema_cache(".stepwright/schemas")
///     .env("AWS_PROFILE", "staging");
/// ```
#[derive(Clone, Default)]
pub struct Terraform {
    folders: Vec<PathBuf>,
    overrides: Arc<[(Address, PathBuf)]>,
    cache_folder: Option<PathBuf>,
    environment: Vec<(OsString, OsString)>,
    backends: Backends,
    binaries: Arc<Mutex<HashMap<PathBuf, Arc<Binary>>>>,
}

impl Terraform {
    /// The providers in one folder. It need not exist.
    pub fn from_dir(folder: impl Into<PathBuf>) -> Terraform {
        Terraform::default().dir(folder)
    }

    /// Looks in one more folder. The highest version wins, and among equals the earlier folder.
    #[must_use]
    pub fn dir(mut self, folder: impl Into<PathBuf>) -> Terraform {
        self.folders.push(folder.into());
        self
    }

    /// Runs the binaries that `dev_overrides` names, whatever version is asked for or locked.
    #[must_use]
    pub fn cli_config(self, config: &CliConfig) -> Terraform {
        Terraform { overrides: config.overrides.clone().into(), ..self }
    }

    /// Keeps each binary's schema in this folder, which spares a large provider a second or more at
    /// each start. Without one, nothing is written.
    #[must_use]
    pub fn schema_cache(self, folder: impl Into<PathBuf>) -> Terraform {
        Terraform { cache_folder: Some(folder.into()), binaries: Arc::default(), ..self }
    }

    /// Sets a variable for every provider, over the environment that they inherit. A run's own
    /// [environment](stepwright::Operation::environment) may set it otherwise, and does not clear it.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Terraform {
        self.environment.push((name.into(), value.into()));
        Terraform { binaries: Arc::default(), ..self }
    }

    /// Reads the state files of a kind of backend, such as `s3`, with this.
    #[must_use]
    pub fn backend(mut self, kind: impl Into<String>, backend: impl Backend) -> Terraform {
        self.backends.0.insert(kind.into(), Arc::new(backend));
        Terraform { binaries: Arc::default(), ..self }
    }

    /// The text of the state file in a backend, for [`state::import`](crate::state::import); `None` if there is none.
    pub async fn read_state(&self, location: &Location) -> std::result::Result<Option<String>, BoxError> {
        self.backends.read(location).await
    }

    /// Starts a package's provider with no settings; `None` if it is not here.
    #[doc(hidden)]
    pub async fn unconfigured(&self, package: &Package) -> Result<Option<Unconfigured>> {
        let Some(binary) = self.binary(package).await? else { return Ok(None) };
        binary.unconfigured(Call::new(&package.folder, "")).await.map(Some)
    }

    /// The schema of a package's provider, which is not configured for this; `None` if it is not here.
    ///
    /// ```no_run
    /// # async fn describe() -> stepwright::provider::Result<()> {
    /// use stepwright::provider::Package;
    /// use stepwright_terraform::Terraform;
    ///
    /// if let Some(schema) = Terraform::from_dir("plugins").schema(&Package::new("random", ".")).await? {
    ///     for property in schema.resource("random_pet")?.properties() {
    ///         println!("{}: {}", property.name, property.value_type);
    ///     }
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn schema(&self, package: &Package) -> Result<Option<Arc<Schema>>> {
        let Some(binary) = self.binary(package).await? else { return Ok(None) };
        Ok(Some(binary.schema(&Call::new(&package.folder, "")).await?.clone()))
    }

    async fn binary(&self, package: &Package) -> Result<Option<Arc<Binary>>> {
        if package.source.as_ref().map_or(package.name == builtin::NAME, |source| source == builtin::ADDRESS) {
            let runner = Runner::Builtin(Builtin { backends: self.backends.clone() });
            let binary = || Arc::new(Binary::new(runner, builtin::ADDRESS.into(), builtin::VERSION.into(), None));
            return Ok(Some(self.binaries.lock().entry(builtin::ADDRESS.into()).or_insert_with(binary).clone()));
        }
        let folders: Vec<_> =
            self.folders.iter().cloned().chain([package.folder.join(".terraform/providers")]).collect();
        let (package, overrides) = (package.clone(), self.overrides.clone());
        let find =
            move || overridden(&overrides, &package)?.map_or_else(|| discover(&folders, &package), |it| Ok(Some(it)));
        let found = blocking(find).await??;
        let Some(Installed { address, version, binary }) = found else { return Ok(None) };
        let mut binaries = self.binaries.lock();
        let binary = binaries.entry(binary.clone()).or_insert_with(|| {
            let launcher = Launcher { name: address.name().into(), binary, environment: self.environment.clone() };
            Arc::new(Binary::new(
                Runner::Process(launcher),
                address.to_string(),
                version.to_string(),
                self.cache_folder.clone(),
            ))
        });
        Ok(Some(binary.clone()))
    }
}

#[async_trait]
impl Plugins for Terraform {
    async fn find(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        Ok(self.binary(package).await?.map(|binary| binary as _))
    }

    fn advice(&self, package: &Package) -> Option<String> {
        let address = Address::of(package).ok()?;
        let version = package.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let folders: Vec<String> = self.folders.iter().map(|folder| folder.display().to_string()).collect();
        let searched = if folders.is_empty() { String::new() } else { format!(" (looked in {})", folders.join(", ")) };
        let meant = closest(address.name(), installed_names(&self.folders)).filter(|name| name != address.name());
        let doubt = meant.map(|name| format!("did you mean `{name}`? If not, ")).unwrap_or_default();
        Some(format!("{doubt}install the Terraform provider {address}{version}{searched}"))
    }
}

impl fmt::Debug for Terraform {
    // The environment may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terraform").field("folders", &self.folders).finish_non_exhaustive()
    }
}
