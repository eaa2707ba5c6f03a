//! Which plugins a program and its state need.

use std::fmt;

use stepwright::model::{Entry, Kind, package_of};
use stepwright::provider::Package;
use stepwright::{Map, Snapshot};

use crate::runtime::Language;
use crate::{Error, Project, builtin, checkpoint, source};

/// A plugin that something needs.
#[derive(Clone, PartialEq, Eq)]
pub struct Wanted {
    pub(super) name: String,
    pub(super) version: Option<String>,
    /// Its `pluginDownloadURL`.
    pub(super) server: Option<String>,
    /// By platform, in hex.
    pub(super) checksums: Map,
}

impl Wanted {
    /// The plugin of a package from Pulumi's own server, at this version or else the latest.
    pub fn new(name: impl Into<String>, version: Option<String>) -> Wanted {
        Wanted { name: name.into(), version, server: None, checksums: Map::new() }
    }

    /// Its name, such as `aws`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Those that the packages which are installed for a program ask for.
    pub async fn by_program(project: &Project) -> Result<Vec<Wanted>, Error> {
        let text = |described: &Map, key| described[key].as_str().filter(|it| !it.is_empty()).map(String::from);
        let wanted = |it: &Map| {
            let version = text(it, "version").map(|version| version.trim_start_matches('v').into());
            Some(Wanted { server: text(it, "server"), ..Wanted::new(text(it, "name")?, version) })
        };
        let descriptions = project.runtime.descriptions_of_packages().await?;
        Ok(descriptions.iter().filter(|it| it["resource"].as_bool() == Some(true)).filter_map(wanted).collect())
    }

    /// Those of the providers in a state that serve Pulumi's types. A destroy needs them, even if the program has moved on.
    pub fn by_state(snapshot: &Snapshot) -> Vec<Wanted> {
        let providers = snapshot.entries().filter(|entry| entry.kind == Kind::Provider);
        providers.filter_map(|provider| Wanted::by_provider(provider, snapshot)).collect()
    }

    fn by_provider(provider: &Entry, snapshot: &Snapshot) -> Option<Wanted> {
        let mut package = Package::new(package_of(provider.urn.type_name()), "");
        (package.source, package.version) = (provider.options.source.clone(), provider.options.version.clone());
        let mut users = snapshot.users(provider.key).filter_map(|key| snapshot.get(key));
        let serves_tokens = package.source.is_none() && users.any(|user| user.urn.type_name().contains(':'));
        let needs_none = package.name == builtin::PACKAGE || Language::of_package(&package.name).is_some();
        let (name, version) = source::plugin_of(&package);
        // An older Pulumi wrote the server and the checksums among the settings, and an import has not noted those.
        let written = checkpoint::written_inputs(&provider.origin).filter(|it| !it.contains(source::INTERNAL));
        let notes = written.cloned().unwrap_or_default().merged(&provider.options.notes);
        ((source::is_from_sdk(&package) || serves_tokens) && !needs_none).then(|| Wanted {
            server: notes[source::DOWNLOAD_URL].as_str().map(String::from),
            checksums: notes[source::CHECKSUMS].as_map().cloned().unwrap_or_default(),
            ..Wanted::new(name, version.map(String::from))
        })
    }

    /// These, each plugin and version once. The newest comes first, so that it also serves where no version is asked for.
    /// Of two that are alike, the earlier has the say, and the later adds the server or the checksums that it lacks.
    #[doc(hidden)]
    pub fn merged(all: impl IntoIterator<Item = Wanted>) -> Vec<Wanted> {
        let mut all = Vec::from_iter(all);
        let version = |it: &Wanted| it.version.as_deref().and_then(|it| semver::Version::parse(it).ok());
        all.sort_by_cached_key(|it| (it.name.clone(), std::cmp::Reverse(version(it))));
        all.dedup_by(|later, kept| {
            let is_alike = (&later.name, &later.version) == (&kept.name, &kept.version);
            if is_alike {
                kept.server = kept.server.take().or(later.server.take());
                kept.checksums = later.checksums.merged(&kept.checksums);
            }
            is_alike
        });
        all
    }
}

impl fmt::Debug for Wanted {
    // Its server's address may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wanted").field("name", &self.name).field("version", &self.version).finish_non_exhaustive()
    }
}

#[test]
fn the_first_to_name_a_server_is_believed_and_no_checksum_is_dropped() {
    let from = |server: &str| Wanted { server: Some(server.into()), ..Wanted::new("demo", Some("1.0.0".into())) };
    let checksums = Map::from([("linux-amd64", "00")]);
    let merged = Wanted::merged([from("https://new"), Wanted { checksums: checksums.clone(), ..from("https://old") }]);
    let found: Vec<_> = merged.iter().map(|it| (it.server.as_deref(), &it.checksums)).collect();
    assert_eq!(found, [(Some("https://new"), &checksums)]);
}
