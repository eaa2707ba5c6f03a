//! How a provider's entry says which of Pulumi's plugins serves it.
//!
//! | What | Where in the entry |
//! |---|---|
//! | That Pulumi's conventions hold | Its source is `pulumi`, or `pulumi:PLUGIN@VERSION` for a package that a plugin of another name makes from a parameter |
//! | That parameter, and the variables to rename for the plugin | Its setting `__internal`, as under Pulumi |
//! | Where to download the plugin, and its checksums | Its notes, since they say nothing of the server that it reaches |

use stepwright::provider::Package;
use stepwright::{Map, Value};

const PULUMI: &str = "pulumi";

/// The setting that is for the host, and not for the plugin.
pub(crate) const INTERNAL: &str = "__internal";
/// In [`INTERNAL`]: the parameter, in base64. `name` and `version` beside it are the plugin's.
pub(crate) const PARAMETER: &str = "parameterization";
/// In [`INTERNAL`]: for each variable of the environment, the name under which the plugin sees it too.
pub(crate) const VARIABLES: &str = "envVarMappings";
pub(crate) const DOWNLOAD_URL: &str = "pluginDownloadURL";
/// In hex, by `OS-ARCH`.
pub(crate) const CHECKSUMS: &str = "pluginChecksums";

/// The source of a provider with these settings.
pub(crate) fn of_settings(settings: &Map) -> String {
    let internal = internal(settings);
    match (internal["name"].as_str(), internal["version"].as_str()) {
        (Some(name), Some(version)) if internal.contains(PARAMETER) => format!("{PULUMI}:{name}@{version}"),
        _ => PULUMI.into(),
    }
}

pub(crate) fn internal(settings: &Map) -> Map {
    settings.get(INTERNAL).and_then(Value::as_map).cloned().unwrap_or_default()
}

/// `settings` with this as their [`INTERNAL`], unless it is empty.
pub(crate) fn with_internal(settings: &Map, internal: Map) -> Map {
    if internal.is_empty() { settings.without(INTERNAL) } else { settings.with(INTERNAL, internal) }
}

/// Whether an SDK or a checkpoint names the package. Its version and its settings are then Pulumi's, whatever serves it.
pub(crate) fn is_from_sdk(package: &Package) -> bool {
    package.source.as_deref() == Some(PULUMI) || is_parameterized(package)
}

pub(crate) fn is_parameterized(package: &Package) -> bool {
    parameterized_plugin(package).is_some()
}

/// The name and the version of the plugin that serves a package.
pub(crate) fn plugin_of(package: &Package) -> (&str, Option<&str>) {
    let own = (&*package.name, package.version.as_deref());
    parameterized_plugin(package).map_or(own, |(name, version)| (name, Some(version)))
}

fn parameterized_plugin(package: &Package) -> Option<(&str, &str)> {
    package.source.as_deref()?.strip_prefix(PULUMI)?.strip_prefix(':')?.rsplit_once('@')
}
