//! Finding providers, and giving them their settings.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use stepwright_model::Map;

use super::{Call, Environment, Provider, Result};

/// A place to find the providers of many packages, such as a folder of binaries.
#[async_trait]
pub trait Plugins: Send + Sync + 'static {
    /// The factory of a package; `None` if it is not here. The engine keeps the answer for each
    /// distinct [`Package`] while any of its providers is in use.
    async fn find(&self, package: &Package) -> Result<Option<Arc<dyn Factory>>>;

    /// What to tell someone whose package was found nowhere.
    fn advice(&self, _package: &Package) -> Option<String> {
        None
    }
}

/// Which provider a program asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Package {
    /// Its name, such as `aws`.
    pub name: String,
    /// Where it comes from, such as `hashicorp/aws`.
    pub source: Option<String>,
    /// A version or a range of versions, in the plugin's own notation.
    pub version: Option<String>,
    /// The stack's folder.
    pub folder: Arc<Path>,
    /// The run's environment.
    pub environment: Environment,
}

impl Package {
    /// Any version of a package, from its usual source.
    pub fn new(name: impl Into<String>, folder: impl AsRef<Path>) -> Package {
        let (source, version, environment) = Default::default();
        Package { name: name.into(), source, version, folder: folder.as_ref().into(), environment }
    }
}

/// Makes the providers of one package, one for each distinct configuration.
///
/// ```
/// # use std::sync::Arc;
/// # use stepwright::provider::*;
/// # struct Dns { zone: String }
/// # #[stepwright::async_trait]
/// # impl Provider for Dns {
/// #     async fn create(&self, request: CreateRequest, _: &Call) -> Result<stepwright::Object> { Ok(request.object(&self.zone)) }
/// #     async fn update(&self, request: UpdateRequest, _: &Call) -> Result<stepwright::Object> { Ok(request.object()) }
/// #     async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> { Ok(()) }
/// # }
/// struct Zones;
///
/// #[stepwright::async_trait]
/// impl Factory for Zones {
///     async fn configure(&self, request: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
///         Ok(Arc::new(Dns { zone: request.settings["zone"].to_serde()? }))
///     }
/// }
/// ```
#[async_trait]
pub trait Factory: Send + Sync + 'static {
    /// Checks settings, which may hold unknowns, without putting them to use.
    async fn check(&self, request: SettingsRequest, _call: &Call) -> Result<CheckedSettings> {
        Ok(CheckedSettings::new(request.settings))
    }

    /// A provider with these settings. Runs of one engine share it while their package, folder, environment and settings are equal.
    /// They are wholly known, unless the program [allows otherwise](crate::ResourceBuilder::plan_with_unknown_settings).
    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>>;

    /// Whether a preview should start its providers in order to [ask about deletes](Provider::plan_delete).
    fn plans_deletes(&self) -> bool {
        false
    }

    /// The exact version, which a saved plan is bound to.
    fn version(&self) -> Option<String> {
        None
    }
}

/// A provider's settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SettingsRequest {
    /// The settings that the program gives.
    pub settings: Map,
    /// When checking: the settings that existing resources were made with.
    pub prior: Option<Map>,
}

impl SettingsRequest {
    /// Settings with no earlier ones.
    pub fn new(settings: Map) -> SettingsRequest {
        SettingsRequest { settings, prior: None }
    }
}

/// What [`Factory::check`] makes of some settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckedSettings {
    /// The settings to store and configure with, sensitive ones marked secret.
    pub settings: Map,
    /// Resources made under the prior settings must be replaced.
    pub replaces: bool,
}

impl CheckedSettings {
    /// Settings that replace nothing.
    pub fn new(settings: Map) -> CheckedSettings {
        CheckedSettings { settings, replaces: false }
    }
}
