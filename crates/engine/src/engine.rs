//! The engine, and what its stacks share.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stepwright_model::Urn;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::keys::KeyService;
use crate::pool::{Pool, Source};
use crate::provider::{Factory, Plugins, Provider};
use crate::services::{Services, Settings};
use crate::slots::Slots;
use crate::state::Keyring;
use crate::store::Store;
use crate::{Error, Stack};

/// Runs programs against stacks. Its stacks share its store, its limits and, where that is safe,
/// its providers. Cheap to clone.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub keyring: Arc<Keyring>,
    pub services: Arc<Services>,
    pub shutdown: CancellationToken,
    pub abandon: CancellationToken,
}

impl Engine {
    /// Starts to describe an engine.
    pub fn builder() -> EngineBuilder {
        let (user, host) = (whoami::username(), whoami::hostname());
        EngineBuilder {
            store: None,
            keys: None,
            sources: HashMap::new(),
            plugins: Vec::new(),
            limits: HashMap::new(),
            keep_providers: Duration::from_secs(30),
            settings: Settings {
                parallel: 64,
                actor: format!("{}@{}", user.unwrap_or_default(), host.unwrap_or_default()),
                lock_timeout: Duration::ZERO,
                store_patience: Duration::from_secs(60),
                call_timeout: None,
                grace: Duration::from_secs(30),
                recovery_folder: None,
            },
        }
    }

    /// A stack of a project, such as `("shop", "prod")`. It comes to exist when it is first written.
    pub fn stack(&self, project: &str, name: &str) -> Result<Stack, Error> {
        Urn::new(name, project, None, "type", "name").map_err(Error::invalid)?;
        if name.contains('/') {
            return Err(Error::invalid(format_args!("the stack {name:?} may not contain `/`")));
        }
        Ok(Stack::new(self.clone(), project, name))
    }

    /// Every stack in the store. The store does not know their [folders](Stack::in_folder), so give one
    /// its own again before running anything on it.
    pub async fn stacks(&self) -> Result<Vec<Stack>, Error> {
        let names = self.0.store.stacks().await?;
        let parts = names.iter().filter_map(|name| name.rsplit_once('/'));
        Ok(parts.map(|(project, name)| Stack::new(self.clone(), project, name)).collect())
    }

    /// Cancels every run as [`Run::cancel`](crate::Run::cancel) does, waits until their results are
    /// stored, and closes the providers. Later runs are cancelled at once.
    pub async fn shutdown(&self) {
        self.0.shutdown.cancel();
        self.0.services.tasks.close();
        self.0.services.tasks.wait().await;
        self.0.services.pool.close().await;
    }

    /// [Abandons](crate::CancelHandle::abandon) every run, so that a provider that hangs cannot hold
    /// up a [shutdown](Self::shutdown). The changes under way stay pending.
    pub fn abandon(&self) {
        self.0.shutdown.cancel();
        self.0.abandon.cancel();
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.0.services.settings).finish()
    }
}

/// Describes an [`Engine`]. Only the store must be given.
#[must_use]
pub struct EngineBuilder {
    store: Option<Arc<dyn Store>>,
    keys: Option<Arc<dyn KeyService>>,
    sources: HashMap<String, Source>,
    plugins: Vec<Arc<dyn Plugins>>,
    limits: HashMap<String, usize>,
    keep_providers: Duration,
    settings: Settings,
}

impl EngineBuilder {
    /// Keeps state here. An `Arc<dyn Store>` will do too.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// Protects secrets with this, such as a [`Passphrase`](crate::keys::Passphrase). Without one,
    /// a local store uses a key of its own and a remote store cannot be written.
    pub fn keys(mut self, keys: impl KeyService) -> Self {
        self.keys = Some(Arc::new(keys));
        self
    }

    /// Serves the types of a package, such as `dns` for `dns:Record`, with a provider that takes no
    /// settings.
    pub fn provider(mut self, package: &str, provider: impl Provider) -> Self {
        self.sources.insert(package.into(), Source::Provider(Arc::new(provider)));
        self
    }

    /// Serves the types of a package with providers that take settings.
    pub fn factory(mut self, package: &str, factory: impl Factory) -> Self {
        self.sources.insert(package.into(), Source::Factory(Arc::new(factory)));
        self
    }

    /// Looks here for other packages, after any plugins given earlier.
    pub fn plugins(mut self, plugins: impl Plugins) -> Self {
        self.plugins.push(Arc::new(plugins));
        self
    }

    /// Works on at most this many resources at once, over all runs. The default is 64.
    pub fn parallel(mut self, limit: usize) -> Self {
        self.settings.parallel = limit;
        self
    }

    /// Works on at most this many resources of one package at once.
    pub fn parallel_for(mut self, package: &str, limit: usize) -> Self {
        self.limits.insert(package.into(), limit);
        self
    }

    /// Names who runs things, in locks and history. The default is `USER@HOST`.
    pub fn actor(mut self, name: impl Into<String>) -> Self {
        self.settings.actor = name.into();
        self
    }

    /// Waits this long for a stack that someone else holds. The default is not at all.
    pub fn lock_timeout(mut self, limit: Duration) -> Self {
        self.settings.lock_timeout = limit;
        self
    }

    /// Retries a failing commit for this long, before saving results to a recovery file. The default
    /// is a minute.
    pub fn store_patience(mut self, limit: Duration) -> Self {
        self.settings.store_patience = limit;
        self
    }

    /// Keeps recovery files in this folder. The default is `.stepwright` in the stack's folder. If it
    /// cannot be written, they go to the system's temporary folder.
    pub fn recovery_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.recovery_folder = Some(folder.into());
        self
    }

    /// Cancels a provider's call after this long, unless the resource has a timeout of its own. The
    /// default is never.
    pub fn call_timeout(mut self, limit: Duration) -> Self {
        self.settings.call_timeout = Some(limit);
        self
    }

    /// Gives a call that has timed out this long to return, before its outcome is taken as unknown.
    /// The default is 30 seconds.
    pub fn grace(mut self, period: Duration) -> Self {
        self.settings.grace = period;
        self
    }

    /// Keeps a configured provider this long after its last run, for the next one. The default is
    /// 30 seconds.
    pub fn keep_providers(mut self, period: Duration) -> Self {
        self.keep_providers = period;
        self
    }

    /// The engine.
    pub fn build(self) -> Result<Engine, Error> {
        let store = self.store.ok_or_else(|| Error::invalid("an engine needs a store; `store::Memory` forgets"))?;
        if self.settings.parallel == 0 || self.limits.values().any(|limit| *limit == 0) {
            return Err(Error::invalid("the parallel limit must be at least 1"));
        }
        Ok(Engine(Arc::new(Shared {
            keyring: Arc::new(Keyring::new(self.keys, store.fallback_keys())),
            store,
            services: Arc::new(Services {
                pool: Pool::new(self.sources, self.plugins, self.keep_providers),
                slots: Slots::new(self.settings.parallel, self.limits),
                settings: self.settings,
                tasks: TaskTracker::new(),
            }),
            shutdown: CancellationToken::new(),
            abandon: CancellationToken::new(),
        })))
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EngineBuilder").field(&self.settings).finish()
    }
}
