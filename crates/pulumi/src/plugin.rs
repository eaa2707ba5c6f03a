//! Pulumi's provider plugins: checking one's settings, and starting it.

mod archives;
mod client;
pub(crate) mod discovery;
mod host;
mod logs;
mod plan;
mod schema;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use stepwright::provider::{Call, CheckedSettings, Factory, Package, Provider, ProviderError, Result, SettingsRequest};
use stepwright::{Map, async_trait};

use crate::error::{self, Error, blocking};
use crate::manifest::Manifest;
use crate::proto::monitor::Parameterization;
use crate::proto::provider as proto;
use crate::{config, marks, source, wire};
use client::Client;
use discovery::Origin;
use host::Host;
use schema::Schema;

const VERSION: &str = "version";

pub(crate) struct Plugin {
    package: Package,
    origin: Origin,
    schema: Arc<Schema>,
    /// The process that checked some settings, with their [`source::INTERNAL`]. It serves the first configuration that fits.
    spare: Mutex<Option<(Map, Client)>>,
}

impl Plugin {
    pub(crate) fn new(package: &Package, origin: Origin, schema_cache: Option<PathBuf>) -> Plugin {
        let schema = match &origin {
            Origin::Binary { file, .. } if !source::is_from_sdk(package) => Schema::of_binary(file, schema_cache),
            Origin::Source(_) if !source::is_from_sdk(package) => Schema::uncached(),
            _ => Schema::not_needed(),
        };
        Plugin { package: package.clone(), origin, schema: Arc::new(schema), spare: Mutex::default() }
    }

    async fn client(&self, settings: &Map, call: &Call) -> Result<Client> {
        let internal = source::internal(settings);
        if let Some((_, client)) =
            self.spare.lock().take().filter(|(its, client)| *its == internal && client.is_alive())
        {
            return Ok(client);
        }
        let mut command = self.command(settings).await.map_err(ProviderError::failed)?;
        for (name, second_name) in internal[source::VARIABLES].as_map().into_iter().flat_map(Map::iter) {
            command.envs(second_name.as_str().zip(call.environment().get(&**name)));
        }
        let client = Client::start(command, self.origin.folder(), settings, call).await?;
        if let Some(parameter) = internal[source::PARAMETER].as_str() {
            let value = STANDARD.decode(parameter).map_err(|_| ProviderError::failed("its parameter is not base64"))?;
            let (name, version) = (self.package.name.clone(), self.package.version.clone().unwrap_or_default());
            let request = proto::ParameterizeRequest { value: Some(Parameterization { name, version, value }) };
            let done: Option<()> = client.ask("Parameterize", request, None, call).await?;
            done.ok_or_else(|| ProviderError::unsupported("a parameter"))?;
        }
        Ok(client)
    }

    async fn command(&self, settings: &Map) -> error::Result<Command> {
        let folder = self.package.folder.clone();
        let read = move || Manifest::read(&folder)?.map(|it| Ok((it.runtime()?, it))).transpose();
        let program =
            blocking(read).await.map(|found| found.and_then(|(runtime, manifest)| Some((runtime?, manifest))));
        let mut command = match &self.origin {
            Origin::Binary { file, .. } => Command::new(file),
            Origin::Source(runtime) => runtime.within(&self.package.environment).plugin().await?,
            Origin::Dynamic(language) => {
                let (runtime, manifest) = program?.ok_or_else(|| {
                    let folder = self.package.folder.display();
                    Error::invalid(format_args!(
                        "a dynamic provider needs its project, and {folder} has no such Pulumi.yaml"
                    ))
                })?;
                let mut command =
                    runtime.within(&self.package.environment).dynamic_providers(*language, manifest.name()?).await?;
                config::pass(settings, &mut command);
                return Ok(command);
            }
        };
        // Where the program runs, so that the paths of its assets lead to the same files.
        command.current_dir(program.ok().flatten().map_or_else(|| self.package.folder.to_path_buf(), |it| it.0.folder));
        Ok(command)
    }

    /// Settings as Pulumi gives them to a plugin.
    fn as_sent(&self, settings: &Map) -> Map {
        let version = self.package.version.as_deref().filter(|_| !settings.contains(VERSION));
        version.into_iter().fold(settings.without(source::INTERNAL), |sent, version| sent.with(VERSION, version))
    }

    fn is_dynamic(&self) -> bool {
        matches!(self.origin, Origin::Dynamic(_))
    }
}

#[async_trait]
impl Factory for Plugin {
    async fn check(&self, request: SettingsRequest, call: &Call) -> Result<CheckedSettings> {
        if self.is_dynamic() {
            return Ok(CheckedSettings::new(request.settings));
        }
        if let (Some(found), (name, Some(wanted))) = (self.origin.version(), source::plugin_of(&self.package))
            && !self.origin.is_of_version(wanted)
        {
            call.warn(format!(
                "version {wanted} of the plugin {name} is not installed, so {found} serves in its place"
            ));
        }
        let (client, internal) = (self.client(&request.settings, call).await?, source::internal(&request.settings));
        let (name, r#type) = ("default".to_owned(), format!("pulumi:providers:{}", self.package.name));
        let urn = format!("urn:pulumi:stack::project::{}::{name}", r#type);
        let (prior, given) = (request.prior.map(|prior| self.as_sent(&prior)), self.as_sent(&request.settings));
        let (olds, news) = (client.encode(&prior.clone().unwrap_or_default()), client.encode(&given));
        let check = proto::CheckRequest { urn, olds, news, random_seed: Vec::new(), name, r#type };
        let settings = client.check("CheckConfig", check.clone(), &given, None, call).await?;
        let settings = settings
            .map_values(|_, it| if client.accepts.secrets { it.clone() } else { marks::with_whole_lists_secret(it) });
        let settings = settings.filtered(|name, _| name != VERSION || request.settings.contains(VERSION));
        let mut checked = CheckedSettings::new(source::with_internal(&settings, internal.clone()));
        let sent = self.as_sent(&settings);
        if prior.is_some_and(|prior| !prior.equivalent(&sent)) {
            let proto::CheckRequest { urn, olds, name, r#type, .. } = check;
            let (old_inputs, news) = (olds.clone(), client.encode(&sent));
            let diff = proto::DiffRequest { urn, olds, news, old_inputs, name, r#type, ..Default::default() };
            let verdict: proto::DiffResponse = client.ask("DiffConfig", diff, None, call).await?.unwrap_or_default();
            checked.replaces = verdict.changes != proto::NO_CHANGES && verdict.forcing().next().is_some();
        }
        *self.spare.lock() = Some((internal, client));
        Ok(checked)
    }

    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        let (mut client, settings) = (self.client(&request.settings, call).await?, self.as_sent(&request.settings));
        let variable =
            |(key, value): (&Arc<str>, _)| (format!("{}:config:{key}", self.package.name), wire::text(value));
        let configure = proto::ConfigureRequest {
            variables: settings.without(VERSION).iter().map(variable).collect(),
            // A plugin says only in its answer whether it takes secrets. One that does not reads the variables.
            args: client.encode_with_marks(&settings),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
        };
        let answer: proto::ConfigureResponse =
            client.ask("Configure", configure, None, call).await?.unwrap_or_default();
        client.accepts.secrets |= answer.accept_secrets;
        client.accepts.resources |= answer.accept_resources;
        client.accepts.outputs |= answer.accept_outputs;
        // A dynamic provider would really make the object.
        client.accepts.previews = answer.supports_preview && !self.is_dynamic();
        Ok(Arc::new(Host::new(client, self.schema.clone(), self.is_dynamic())))
    }

    fn version(&self) -> Option<String> {
        self.origin.version().map(ToString::to_string)
    }
}
