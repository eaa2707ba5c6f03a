//! The way in: finding the provider of a package, among Pulumi's plugins and Terraform's.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use stepwright::async_trait;
use stepwright::provider::{Factory, Package, Plugins, ProviderError, Result};
use stepwright_terraform::Terraform;

use crate::direct::Translator;
use crate::error::blocking;
use crate::plugin::{self, Origin, Plugin};
use crate::project::runtime::Language;
use crate::router::{Routes, Tokens};

/// The source of a package that an SDK or a checkpoint names. Its version is Pulumi's, whatever serves it.
pub(crate) const SOURCE: &str = "pulumi";

/// The providers of both Pulumi's types and Terraform's, as the engine's plugins.
///
/// A Terraform type such as `random_pet` goes to the Terraform provider. A Pulumi type such as
/// `random:RandomPet` goes to the plugin `pulumi-resource-random`, or, where that is not installed,
/// to the same Terraform provider under Pulumi's names. Dynamic providers need no plugin.
///
/// ```
/// use stepwright_pulumi::Pulumi;
/// use stepwright_terraform::Terraform;
///
/// let plugins = Pulumi::new(Terraform::from_dir("plugins")).usual_dir();
/// ```
#[derive(Clone, Debug)]
pub struct Pulumi {
    terraform: Terraform,
    folders: Vec<PathBuf>,
}

impl Pulumi {
    /// Dynamic providers, and these Terraform providers.
    pub fn new(terraform: Terraform) -> Pulumi {
        Pulumi { terraform, folders: Vec::new() }
    }

    /// Looks in one more folder of `resource-NAME-vVERSION/pulumi-resource-NAME`. It need not exist.
    #[must_use]
    pub fn dir(mut self, folder: impl Into<PathBuf>) -> Pulumi {
        self.folders.push(folder.into());
        self
    }

    /// Looks where Pulumi installs plugins: `plugins` in `PULUMI_HOME`, or else in `~/.pulumi`.
    #[must_use]
    pub fn usual_dir(mut self) -> Pulumi {
        let home = env::var_os("PULUMI_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        self.folders.extend(home.or_else(|| Some(env::home_dir()?.join(".pulumi"))).map(|home| home.join("plugins")));
        self
    }

    async fn plugin(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        if package.source.is_some() && !is_from_sdk(package) {
            return Ok(None);
        }
        let (folders, wanted) = (self.folders.clone(), package.clone());
        let found = blocking(move || Ok(plugin::discover(&folders, &wanted))).await.map_err(ProviderError::failed)?;
        Ok(found.map(|origin| Arc::new(Plugin::new(package, origin)) as _))
    }

    fn not_found(&self, package: &Package) -> ProviderError {
        let version = package.version.as_ref().map(|version| format!(" at version {version}")).unwrap_or_default();
        let advice = self.terraform.advice(package).map(|advice| format!("; {advice}")).unwrap_or_default();
        ProviderError::failed(format_args!("no provider was found for the package {}{version}{advice}", package.name))
    }
}

fn is_from_sdk(package: &Package) -> bool {
    package.source.as_deref() == Some(SOURCE)
}

/// The package at any version, from Terraform's usual source.
fn unversioned(package: &Package) -> Package {
    Package::new(&package.name, &package.folder)
}

#[async_trait]
impl Plugins for Pulumi {
    async fn find(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        if let Some(language) = Language::of_package(&package.name) {
            return Ok(Some(Arc::new(Plugin::new(package, Origin::Dynamic(language)))));
        }
        if package.name == "pulumi" && is_from_sdk(package) {
            return Ok(Some(Arc::new(plugin::NoOpProvider)));
        }
        let from_sdk = is_from_sdk(package);
        let asked = if from_sdk { unversioned(package) } else { package.clone() };
        let terraform = self.terraform.find(&asked).await.and_then(|found| found.ok_or_else(|| self.not_found(&asked)));
        let translator = |package| Translator { terraform: self.terraform.clone(), package, from_sdk };
        let is_exact = |version: &String| semver::Version::parse(version).is_ok();
        let tokens = match (self.plugin(package).await?, &terraform) {
            (Some(plugin), _) => Tokens::Plugin(plugin),
            (None, Ok(factory)) => Tokens::Direct(factory.clone(), translator(asked)),
            // A program file may give the version of a Pulumi plugin, which says nothing of Terraform's.
            (None, Err(_))
                if asked.source.is_none()
                    && asked.version.as_ref().is_some_and(is_exact)
                    && let Some(factory) = self.terraform.find(&unversioned(package)).await? =>
            {
                Tokens::Direct(factory, translator(unversioned(package)))
            }
            (None, Err(_)) => return self.terraform.find(&asked).await,
        };
        Ok(Some(Arc::new(Routes { terraform, tokens, from_sdk })))
    }

    fn advice(&self, package: &Package) -> Option<String> {
        if !is_from_sdk(package) {
            return self.terraform.advice(package);
        }
        let version = package.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let otherwise = self.terraform.advice(&unversioned(package)).map(|advice| format!(", or {advice}"));
        Some(format!("run `pulumi plugin install resource {}{version}`{}", package.name, otherwise.unwrap_or_default()))
    }
}
