//! Which provider serves a call, and declaring the default ones.

use std::collections::{BTreeMap, HashMap};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use stepwright::model::package_of;
use stepwright::{Context, Map, Output, Resource, ResourceBuilder, Value};

use super::registrations::{Registration, Registrations};
use crate::error::{Error, Result};
use crate::proto::given;
use crate::proto::monitor::{Parameterization, RegisterPackageRequest, RegisterPackageResponse};
use crate::runtime::Language;
use crate::{builtin, source};

/// A list of packages, or `*`, whose resources must name their provider.
const DISABLE_DEFAULTS: &str = "pulumi:disable-default-providers";

pub(super) struct Providers {
    cx: Context,
    config: Map,
    /// Those that the program has registered. It refers to each by its place.
    packages: Mutex<Vec<NamedPlugin>>,
    /// By package and name.
    defaults: Mutex<HashMap<(String, String), Resource>>,
}

/// The plugin that a call asks for.
#[derive(Clone, Default, PartialEq)]
pub(super) struct NamedPlugin {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) download_url: String,
    pub(super) checksums: BTreeMap<String, Vec<u8>>,
    /// The package that the plugin makes from a parameter, and serves in place of its own.
    pub(super) parameter: Option<Parameterization>,
}

impl NamedPlugin {
    /// The plugin of the package of a type or a function.
    pub(super) fn of(
        token: &str,
        version: &str,
        download_url: &str,
        checksums: &BTreeMap<String, Vec<u8>>,
    ) -> NamedPlugin {
        let (name, version, download_url) = (package_of(token).into(), version.into(), download_url.into());
        NamedPlugin { name, version, download_url, checksums: checksums.clone(), parameter: None }
    }

    /// The name and the version of the package that it serves.
    fn package(&self) -> (&str, &str) {
        self.parameter.as_ref().map_or((&self.name, &self.version), |it| (&it.name, &it.version))
    }

    /// The name that Pulumi gives its default provider.
    fn default_name(&self) -> String {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
        let segments = self.download_url.split('/').filter(|it| !it.is_empty());
        let url = segments.map(|it| it.replace(|it| !is_plain(it), "_")).collect::<Vec<_>>().join("/");
        let version = self.package().1;
        let (release, build) = version.split_once('+').unwrap_or((version, ""));
        let (numbers, prerelease) = release.split_once('-').unwrap_or((release, ""));
        let version = [numbers, prerelease, build].into_iter().flat_map(|part| part.split('.'));
        ["default"].into_iter().chain(version).chain([&*url]).filter_map(given).collect::<Vec<_>>().join("_")
    }

    /// They are its settings, as the program spelt them, and its version.
    pub(super) fn outputs_of_provider(&self, settings: Map) -> Map {
        given(self.package().1).into_iter().fold(settings, |outputs, version| outputs.with("version", version))
    }

    /// Makes `provider` one that this plugin serves. `variables` are those that it is to see under a second name.
    pub(super) fn serve<'a>(
        &self,
        mut provider: ResourceBuilder<'a>,
        variables: &BTreeMap<String, String>,
    ) -> ResourceBuilder<'a> {
        let mut internal = Map::new();
        if let Some(parameter) = &self.parameter {
            internal = Map::from([("name", &self.name), ("version", &self.version)]);
            internal = internal.with(source::PARAMETER, STANDARD.encode(&parameter.value));
        }
        if !variables.is_empty() {
            internal = internal.with(source::VARIABLES, Map::from_iter(variables.clone()));
        }
        if !self.checksums.is_empty() {
            let checksums = self.checksums.iter().map(|(platform, digest)| (platform.clone(), hex::encode(digest)));
            provider = provider.note(source::CHECKSUMS, Map::from_iter(checksums));
        }
        provider = given(&self.download_url).into_iter().fold(provider, |it, url| it.note(source::DOWNLOAD_URL, url));
        provider = given(self.package().1).into_iter().fold(provider, ResourceBuilder::version);
        let settings = source::with_internal(&Map::new(), internal);
        provider.source(source::of_settings(&settings)).set_all(&settings)
    }
}

impl Providers {
    pub(super) fn new(cx: Context, config: Map) -> Providers {
        Providers { cx, config, packages: Mutex::default(), defaults: Mutex::default() }
    }

    pub(super) fn add_package(&self, request: RegisterPackageRequest) -> Result<RegisterPackageResponse> {
        let RegisterPackageRequest { name, version, download_url, checksums, parameterization, extension } = request;
        if let Some(extension) = extension {
            let problem = format!("packages that extend another (here, {name}) are not supported");
            return Err(Error::unsupported(problem).at(extension.name));
        }
        let plugin = NamedPlugin { name, version, download_url, checksums, parameter: parameterization };
        let mut packages = self.packages.lock();
        let place = packages.iter().position(|known| *known == plugin).unwrap_or_else(|| {
            packages.push(plugin);
            packages.len() - 1
        });
        Ok(RegisterPackageResponse { r#ref: format!("package-{place}") })
    }

    /// The plugin of a package that the program has registered, or without a `reference`, the `other`.
    pub(super) fn plugin(&self, reference: &str, other: NamedPlugin) -> Result<NamedPlugin> {
        let Some(reference) = given(reference) else { return Ok(other) };
        let place = reference.strip_prefix("package-").and_then(|place| place.parse::<usize>().ok());
        let plugin = place.and_then(|place| self.packages.lock().get(place).cloned());
        plugin.ok_or_else(|| Error::invalid(format_args!("the program has not registered the package {reference}")))
    }

    /// The provider that `URN::ID` names, or without one, the plugin's default.
    pub(super) fn resolve(
        &self,
        reference: &str,
        plugin: &NamedPlugin,
        registrations: &Registrations,
    ) -> Result<Resource> {
        match reference.rsplit_once("::") {
            Some((urn, _)) => registrations.resource(urn)?.ok_or_else(|| Error::invalid("its provider is the stack")),
            None => self.default(plugin, registrations),
        }
    }

    fn default(&self, plugin: &NamedPlugin, registrations: &Registrations) -> Result<Resource> {
        let (package, name, mut defaults) = (plugin.package().0, plugin.default_name(), self.defaults.lock());
        if let Some(known) = defaults.get(&(package.into(), name.clone())) {
            return Ok(known.clone());
        }
        self.require_default_allowed(package)?;
        let settings = self.settings_of(package);
        let described =
            self.cx.provider(package, &name).set_all(settings.iter().map(|(key, it)| (key.clone(), Output::from(it))));
        let provider =
            plugin.serve(described, &BTreeMap::new()).default_provider().declare().map_err(Error::invalid)?;
        let outputs = plugin.outputs_of_provider(settings);
        let registration = Registration { resource: Some(provider.clone()), outputs, ..Default::default() };
        registrations.add(provider.urn().to_string(), registration);
        Ok(defaults.entry((package.into(), name)).or_insert(provider).clone())
    }

    fn require_default_allowed(&self, package: &str) -> Result<()> {
        let Some(text) = self.config[DISABLE_DEFAULTS].as_str().filter(|_| package != builtin::PACKAGE) else {
            return Ok(());
        };
        let Ok(Value::List(disabled)) = Value::from_json(text) else {
            return Err(Error::invalid(format_args!("{DISABLE_DEFAULTS} must be a list of packages")));
        };
        match disabled.iter().any(|it| [Some(package), Some("*")].contains(&it.as_str())) {
            true => Err(Error::invalid(format_args!("it needs a provider, since {DISABLE_DEFAULTS} covers {package}"))),
            false => Ok(()),
        }
    }

    fn settings_of(&self, package: &str) -> Map {
        let own = |key: &str| Some(key.strip_prefix(package)?.strip_prefix(':')?.to_owned());
        match Language::of_package(package) {
            Some(_) => self.config.clone(),
            None if package == builtin::PACKAGE => Map::new(),
            None => self.config.iter().filter_map(|(key, value)| Some((own(key)?, value))).collect(),
        }
    }
}

/// The provider, as `URN::ID`, that `parent` passes down for a package: its own, or one that it was given for its
/// descendants. Empty if there is none.
pub(super) fn inherited(parent: &str, package: &str, registrations: &Registrations) -> String {
    let is_of_package = |reference: &&String| {
        let urn = reference.rsplit_once("::").and_then(|(urn, _)| urn.parse::<stepwright::Urn>().ok());
        urn.is_some_and(|urn| package_of(urn.type_name()) == package)
    };
    let of_parent = |it: &Registration| Some(&it.provider).filter(is_of_package).or(it.providers.get(package)).cloned();
    registrations.read(parent, of_parent).flatten().unwrap_or_default()
}

/// `URN::ID`. Only the URN is ever read back.
pub(super) fn reference_to(provider: &Resource) -> String {
    let id = match provider.answer() {
        Some(stepwright::Answer::Done(done)) => done.id.as_str(),
        _ => None,
    };
    format!("{}::{}", provider.urn(), id.unwrap_or(crate::marks::UNKNOWN))
}

#[test]
fn a_default_provider_has_the_name_that_pulumi_gives_it() {
    let name = |version, url| NamedPlugin::of("a:b:C", version, url, &BTreeMap::new()).default_name();
    assert_eq!(name("", ""), "default");
    assert_eq!(name("1.2.3-alpha.1-x+dev", ""), "default_1_2_3_alpha_1-x_dev");
    assert_eq!(name("1.0.0", "github://api.github.com/acme"), "default_1_0_0_github_/api.github.com/acme");
}
