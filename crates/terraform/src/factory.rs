//! One provider binary: its schema, and a process for each configuration.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::async_trait;
use stepwright::provider::{
    Call, CheckedSettings, Environment, Factory, Provider, ProviderError, Result, SettingsRequest,
};
use tokio::sync::OnceCell;

use crate::builtin::{self, Builtin};
use crate::host::Host;
use crate::host::exchange::Exchange;
use crate::rpc::{self, Client, Failure, Launcher};
use crate::schema::Schema;
use crate::schema::cache::{CacheFile, RawSchema};
use crate::unconfigured::Unconfigured;
use crate::{config, marks};

/// What runs a provider.
pub(crate) enum Runner {
    Process(Launcher),
    Builtin(Builtin),
}

pub(crate) struct Binary {
    runner: Runner,
    address: Arc<str>,
    version: Arc<str>,
    cache_folder: Option<PathBuf>,
    schema: OnceCell<Arc<Schema>>,
    spare: Arc<Mutex<Option<Spare>>>,
}

/// The process that gave the schema. It serves the first configuration in its run, if that would start it in the same way.
struct Spare {
    folder: PathBuf,
    environment: Environment,
    client: Client,
}

impl Binary {
    pub(crate) fn new(runner: Runner, address: String, version: String, cache_folder: Option<PathBuf>) -> Binary {
        let (address, version) = (address.into(), version.into());
        Binary { runner, address, version, cache_folder, schema: OnceCell::new(), spare: Arc::default() }
    }

    pub(crate) async fn schema(&self, call: &Call) -> Result<&Arc<Schema>> {
        self.schema.get_or_try_init(|| async { Schema::new(self.raw_schema(call).await?).map(Arc::new) }).await
    }

    async fn raw_schema(&self, call: &Call) -> Result<RawSchema> {
        let Runner::Process(launcher) = &self.runner else { return Ok(builtin::raw_schema()) };
        let file = self.cache_folder.as_ref().and_then(|folder| CacheFile::of(folder, &launcher.binary).ok());
        if let Some(file) = file.clone()
            && let Some(raw) = blocking(move || file.read()).await?
        {
            return Ok(raw);
        }
        let client = launcher.start(call).await?;
        let raw = fetch_schema(&client, call).await?;
        *self.spare.lock() =
            Some(Spare { folder: call.folder().into(), environment: call.environment().clone(), client });
        let spare = self.spare.clone();
        call.when_run_ends(async move {
            spare.lock().take();
            Ok(())
        });
        if let Some((file, raw)) = file.map(|file| (file, raw.clone()))
            && let Err(cause) = blocking(move || file.write(&raw)).await?
        {
            tracing::debug!(provider = &*self.address, %cause, "the schema cannot be cached");
        }
        Ok(raw)
    }

    /// A fresh process, which has no settings yet.
    pub(crate) async fn start(&self, call: &Call) -> Result<Client> {
        let client = match &self.runner {
            Runner::Process(launcher) => launcher.start(call).await?,
            Runner::Builtin(builtin) => Client::of_builtin(builtin.clone()),
        };
        if !self.schema(call).await?.capabilities.schema_optional {
            fetch_schema(&client, call).await?;
        }
        Ok(client)
    }

    pub(crate) async fn unconfigured(&self, call: Call) -> Result<Unconfigured> {
        Ok(Unconfigured { client: self.start(&call).await?, schema: self.schema(&call).await?.clone(), call })
    }

    fn take_spare(&self, call: &Call) -> Option<Client> {
        let spare = self.spare.lock().take();
        let fits =
            |it: &Spare| it.folder == call.folder() && it.environment == *call.environment() && it.client.is_alive();
        spare.filter(fits).map(|spare| spare.client)
    }
}

async fn fetch_schema(client: &Client, call: &Call) -> Result<RawSchema> {
    let exchange = Exchange::new(client, call);
    let mut schemas = exchange.ask(rpc::SCHEMA, &()).await?;
    exchange.check_diagnostics(std::mem::take(&mut schemas.diagnostics))?;
    let identities = match client.call(rpc::IDENTITIES, &()).await {
        Ok(answer) => exchange.check_diagnostics(answer.diagnostics).map(|()| answer.identities)?,
        Err(Failure::Unimplemented(_)) => Vec::new(),
        Err(failure) => return Err(ProviderError::failed(exchange.explain(&failure).await)),
    };
    Ok(RawSchema { protocol: client.protocol as u32, schemas: Some(schemas), identities })
}

/// Runs work on the file system off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(ProviderError::failed)
}

#[async_trait]
impl Factory for Binary {
    async fn check(&self, request: SettingsRequest, call: &Call) -> Result<CheckedSettings> {
        let block = self.schema(call).await?.settings();
        let settings = config::convert_settings(block, &request.settings)?;
        // Only what is set is kept, so that a version with more settings changes nothing.
        let given = block.rewrite(&settings, &|property, value| (value != property.absent()).then_some(value));
        Ok(CheckedSettings::new(marks::by_schema(block, &given)))
    }

    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        let schema = self.schema(call).await?.clone();
        let client = match self.take_spare(call) {
            Some(client) => client,
            None => self.start(call).await?,
        };
        let identity = (self.address.clone(), self.version.clone());
        Ok(Arc::new(Host::configure(client, schema, identity, &request.settings, call).await?))
    }

    fn plans_deletes(&self) -> bool {
        self.schema.get().is_none_or(|schema| schema.capabilities.plan_destroy)
    }

    fn version(&self) -> Option<String> {
        Some(self.version.to_string())
    }
}
