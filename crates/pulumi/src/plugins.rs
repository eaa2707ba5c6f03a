//! The way in: finding the provider of a package, among Pulumi's plugins and Terraform's.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use stepwright::async_trait;
use stepwright::provider::{Factory, Package, Plugins, ProviderError, Result};
use stepwright_terraform::Terraform;

use crate::builtin::{self, Builtin};
use crate::error::blocking;
use crate::plugin::Plugin;
use crate::plugin::discovery::{Origin, Places, binary_name};
use crate::router::{Routes, Tokens};
use crate::runtime::Language;
use crate::source::{self, is_from_sdk};

/// The providers of both Pulumi's types and Terraform's, as the engine's plugins.
///
/// A Terraform type such as `random_pet` goes to the Terraform provider. A Pulumi type such as
/// `random:RandomPet` goes to the plugin `pulumi-resource-random`. Where that is not installed, and with the default
/// feature `terraform-names`, it goes to the same Terraform provider under Pulumi's names. Dynamic providers need no plugin.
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
    pub(crate) places: Places,
    schema_cache: Option<PathBuf>,
}

impl Pulumi {
    /// Dynamic providers, the plugins at the paths that a project's `Pulumi.yaml` gives, and these Terraform providers.
    pub fn new(terraform: Terraform) -> Pulumi {
        Pulumi { terraform, places: Places::default(), schema_cache: None }
    }

    /// Looks in one more folder of `resource-NAME-vVERSION/pulumi-resource-NAME`. It need not exist.
    #[must_use]
    pub fn dir(mut self, folder: impl Into<PathBuf>) -> Pulumi {
        self.places.folders.push(folder.into());
        self
    }

    /// Looks where Pulumi does: on `PATH`, unless `PULUMI_IGNORE_AMBIENT_PLUGINS` is true, and then in `plugins` in
    /// `PULUMI_HOME`, or else in `~/.pulumi`.
    #[must_use]
    pub fn usual_dir(mut self) -> Pulumi {
        if !env::var("PULUMI_IGNORE_AMBIENT_PLUGINS").is_ok_and(|it| it == "1" || it.eq_ignore_ascii_case("true")) {
            self.places.path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        }
        let home = env::var_os("PULUMI_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".pulumi")));
        self.places.folders.extend(home.map(|home| home.join("plugins")));
        self
    }

    /// Keeps here what a program in YAML or Rust needs of each plugin's schema, so that it is fetched only once.
    #[must_use]
    pub fn schema_cache(self, folder: impl Into<PathBuf>) -> Pulumi {
        Pulumi { schema_cache: Some(folder.into()), ..self }
    }

    async fn plugin(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        let origin = match Language::of_package(&package.name) {
            Some(language) => Some(Origin::Dynamic(language)),
            None if package.source.is_some() && !is_from_sdk(package) => None,
            None => {
                let (places, wanted) = (self.places.clone(), package.clone());
                let find = move || {
                    let (name, version) = source::plugin_of(&wanted);
                    places.find(name, version, &wanted.folder)
                };
                blocking(find).await.map_err(ProviderError::failed)?
            }
        };
        Ok(origin.map(|origin| Arc::new(Plugin::new(package, origin, self.schema_cache.clone())) as _))
    }

    /// The Terraform provider that can serve a package's Pulumi types under their own names.
    #[cfg(feature = "terraform-names")]
    async fn stand_in(&self, package: &Package, found: &Result<Arc<dyn Factory>>) -> Result<Option<Tokens>> {
        let (asked, from_sdk) = (for_terraform(package), is_from_sdk(package));
        let direct = |factory, package| {
            Tokens::Direct(
                factory,
                Box::new(crate::direct::Translator { terraform: self.terraform.clone(), package, from_sdk }),
            )
        };
        let is_exact = |version: &String| semver::Version::parse(version).is_ok();
        Ok(match found {
            _ if source::is_parameterized(package) => None,
            Ok(factory) => Some(direct(factory.clone(), asked)),
            // A program file may give the version of a Pulumi plugin, which says nothing of Terraform's.
            Err(_) if asked.source.is_none() && asked.version.as_ref().is_some_and(is_exact) => {
                self.terraform.find(&unversioned(package)).await?.map(|factory| direct(factory, unversioned(package)))
            }
            Err(_) => None,
        })
    }

    #[cfg(not(feature = "terraform-names"))]
    async fn stand_in(&self, package: &Package, found: &Result<Arc<dyn Factory>>) -> Result<Option<Tokens>> {
        Ok((found.is_ok() && !is_from_sdk(package)).then(|| Tokens::Missing(not_installed(package))))
    }

    fn not_found(&self, package: &Package) -> ProviderError {
        let version = package.version.as_ref().map(|version| format!(" at version {version}")).unwrap_or_default();
        let advice = self.terraform.advice(package).map(|advice| format!("; {advice}")).unwrap_or_default();
        ProviderError::failed(format_args!("no provider was found for the package {}{version}{advice}", package.name))
    }
}

/// The package as Terraform's plugins are asked for it.
fn for_terraform(package: &Package) -> Package {
    if is_from_sdk(package) { unversioned(package) } else { package.clone() }
}

/// The package at any version, from Terraform's usual source.
fn unversioned(package: &Package) -> Package {
    let mut any = package.clone();
    (any.source, any.version) = (None, None);
    any
}

fn not_installed(package: &Package) -> String {
    let (name, version) = source::plugin_of(package);
    format!(
        "the plugin {}{} is not installed",
        binary_name(name),
        version.map(|it| format!(" {it}")).unwrap_or_default()
    )
}

#[async_trait]
impl Plugins for Pulumi {
    async fn find(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>> {
        if package.name == builtin::PACKAGE && (package.source.is_none() || is_from_sdk(package)) {
            return Ok(Some(Arc::new(Builtin)));
        }
        let (asked, from_sdk) = (for_terraform(package), is_from_sdk(package));
        let terraform = self.terraform.find(&asked).await.and_then(|found| found.ok_or_else(|| self.not_found(&asked)));
        let tokens = match self.plugin(package).await? {
            Some(plugin) => Some(Tokens::Plugin(plugin)),
            None => self.stand_in(package, &terraform).await?,
        };
        match tokens {
            Some(tokens) => Ok(Some(Arc::new(Routes { terraform, tokens, from_sdk }))),
            None if from_sdk => Ok(None),
            None => self.terraform.find(&asked).await,
        }
    }

    fn advice(&self, package: &Package) -> Option<String> {
        let plugin = binary_name(&package.name);
        match &package.source {
            _ if is_from_sdk(package) => Some(not_installed(package)),
            Some(_) => self.terraform.advice(package),
            None => self.terraform.advice(package).map(|advice| {
                format!(
                    "for types such as {}:index:Name, install the plugin {plugin}; for others, {advice}",
                    package.name
                )
            }),
        }
    }
}
