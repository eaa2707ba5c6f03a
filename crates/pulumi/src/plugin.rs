//! Pulumi's provider plugins: finding one, checking its settings, and starting it.

mod client;
mod host;
mod plan;

use std::cmp::Reverse;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use semver::Version;
use stepwright::provider::{
    Call, CheckedSettings, CreateRequest, DeleteRequest, Factory, Package, Provider, ProviderError, Result,
    SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, async_trait};

use crate::error::{self, Error, blocking};
use crate::project::runtime::Language;
use crate::project::{Project, config};
use crate::proto::provider as proto;
use crate::wire;
use client::Client;
use host::Host;

/// What a plugin is started from.
pub(crate) enum Origin {
    Binary(PathBuf, Version),
    /// The SDK of the project in the stack's folder. Its settings are the stack's whole configuration.
    Dynamic(Language),
}

/// The very version that a package asks for, or else the highest that is compatible. This blocks.
pub(crate) fn discover(folders: &[PathBuf], package: &Package) -> Option<Origin> {
    let wanted = package.version.as_ref().map(|text| Version::parse(text.trim_start_matches('v'))).transpose().ok()?;
    let prefix = format!("resource-{}-v", package.name);
    let listings = folders.iter().filter_map(|folder| fs::read_dir(path::absolute(folder).ok()?).ok());
    let installed = listings.flatten().flatten().filter_map(|entry| {
        let version = Version::parse(entry.file_name().to_str()?.strip_prefix(&prefix)?).ok()?;
        let binary = entry.path().join(format!("pulumi-resource-{}", package.name));
        let is_whole = binary.is_file() && !entry.path().with_added_extension("partial").exists();
        let fits = wanted.as_ref().is_none_or(|wanted| version.major == wanted.major && version >= *wanted);
        (is_whole && fits).then_some((binary, version))
    });
    let best = installed.min_by_key(|(_, version)| (Some(version) != wanted.as_ref(), Reverse(version.clone())));
    best.map(|(binary, version)| Origin::Binary(binary, version))
}

pub(crate) struct Plugin {
    package: String,
    folder: Arc<Path>,
    origin: Origin,
    /// The process that checked the settings. It serves the first configuration.
    spare: Mutex<Option<Client>>,
}

impl Plugin {
    pub(crate) fn new(package: &Package, origin: Origin) -> Plugin {
        Plugin { package: package.name.clone(), folder: package.folder.clone(), origin, spare: Mutex::default() }
    }

    async fn client(&self, settings: &Map) -> Result<Client> {
        let spare = self.spare.lock().take().filter(Client::is_alive);
        match spare {
            Some(client) => Ok(client),
            None => Client::start(self.command(settings).await.map_err(ProviderError::failed)?, settings).await,
        }
    }

    async fn command(&self, settings: &Map) -> error::Result<Command> {
        let folder = self.folder.clone();
        let project = blocking(move || Project::load(folder)).await;
        match &self.origin {
            Origin::Binary(binary, _) => {
                let mut command = Command::new(binary);
                // Where the program runs, so that the paths of its assets lead to the same files.
                command.current_dir(project.ok().flatten().map_or_else(|| self.folder.to_path_buf(), |it| it.folder));
                Ok(command)
            }
            Origin::Dynamic(language) => {
                let project = project?.ok_or_else(|| {
                    let folder = self.folder.display();
                    Error::invalid(format_args!(
                        "a dynamic provider needs its project, and {folder} has no such Pulumi.yaml"
                    ))
                })?;
                let mut command = project.dynamic_command(*language).await?;
                config::pass(settings, &mut command);
                Ok(command)
            }
        }
    }
}

#[async_trait]
impl Factory for Plugin {
    async fn check(&self, request: SettingsRequest, call: &Call) -> Result<CheckedSettings> {
        if matches!(self.origin, Origin::Dynamic(_)) {
            return Ok(CheckedSettings::new(request.settings));
        }
        let client = self.client(&request.settings).await?;
        let (name, type_name) = ("default".to_owned(), format!("pulumi:providers:{}", self.package));
        let urn = format!("urn:pulumi:stack::project::{type_name}::{name}");
        let olds = client.encode(&request.prior.clone().unwrap_or_default());
        let news = client.encode(&request.settings);
        let check = proto::Check { urn, olds, news, seed: Vec::new(), name, type_name };
        let mut checked = CheckedSettings::new(client.check("CheckConfig", &check, &request.settings, call).await?);
        if request.prior.is_some_and(|prior| !prior.equivalent(&checked.settings)) {
            let proto::Check { urn, olds, name, type_name, .. } = check;
            let (old_inputs, news) = (olds.clone(), client.encode(&checked.settings));
            let diff = proto::Diff { urn, olds, news, old_inputs, name, type_name, ..Default::default() };
            let verdict: proto::Verdict = client.ask("DiffConfig", &diff, call).await?.unwrap_or_default();
            checked.replaces = verdict.changes != proto::NO_CHANGES && verdict.forcing().next().is_some();
        }
        *self.spare.lock() = Some(client);
        Ok(checked)
    }

    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        let mut client = self.client(&request.settings).await?;
        let variable = |key: &str| format!("{}:config:{key}", self.package);
        let configure = proto::Configure {
            variables: request.settings.iter().map(|(key, value)| (variable(key), wire::text(value))).collect(),
            args: client.encode(&request.settings),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
        };
        client.accepts = client.ask("Configure", &configure, call).await?.unwrap_or_default();
        Ok(Arc::new(Host::new(client, matches!(self.origin, Origin::Dynamic(_)))))
    }

    fn version(&self) -> Option<String> {
        match &self.origin {
            Origin::Binary(_, version) => Some(version.to_string()),
            Origin::Dynamic(_) => None,
        }
    }
}

/// Stands in for Pulumi's own provider, whose entries a checkpoint may bring. They are references
/// to stacks and the like, with nothing real behind them.
pub(crate) struct NoOpProvider;

#[async_trait]
impl Factory for NoOpProvider {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(NoOpProvider))
    }
}

#[async_trait]
impl Provider for NoOpProvider {
    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        Err(ProviderError::unsupported(request.urn.type_name()))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Err(ProviderError::unsupported(request.urn.type_name()))
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        Ok(())
    }
}
