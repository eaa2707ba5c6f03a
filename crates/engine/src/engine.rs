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
use crate::provider::{Environment, Factory, Plugins, Provider};
use crate::running::Running;
use crate::services::{Services, Settings};
use crate::slots::Slots;
use crate::state::Keyring;
use crate::store::Store;
use crate::{Error, Policy, Stack};

/// Runs programs against stacks. Its stacks share its store, its limits and, where that is safe,
/// its providers. Cheap to clone.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Arc<dyn Store>,
    pub keyring: Arc<Keyring>,
    pub services: Arc<Services>,
    pub running: Running,
    pub shutdown: CancellationToken,
    pub abandon: CancellationToken,
}

impl Engine {
    /// Starts to describe an engine.
    pub fn builder() -> EngineBuilder {
        EngineBuilder {
            store: None,
            keys: None,
            opening_keys: Vec::new(),
            sources: HashMap::new(),
            plugins: Vec::new(),
            limits: HashMap::new(),
            keep_providers: Duration::from_secs(30),
            max_providers: usize::MAX,
            settings: Settings::default(),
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
    /// stored, however long that takes, and closes the providers. Later runs are cancelled at once.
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
    opening_keys: Vec<Arc<dyn KeyService>>,
    sources: HashMap<String, Source>,
    plugins: Vec<Arc<dyn Plugins>>,
    limits: HashMap<String, usize>,
    keep_providers: Duration,
    max_providers: usize,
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

    /// Opens secrets with these too, and seals none with them. They may be another stack's, or those from before a
    /// [rekey](crate::Stack::rekey).
    pub fn also_open_with(mut self, keys: impl KeyService) -> Self {
        self.opening_keys.push(Arc::new(keys));
        self
    }

    /// Serves the types of a package, such as `dns` for `dns:Record`, with one provider. It finds the
    /// program's settings, if there are any, in [each call](crate::provider::Call::settings).
    pub fn provider(mut self, package: &str, provider: impl Provider) -> Self {
        self.sources.insert(package.into(), Source::Provider(Arc::new(provider)));
        self
    }

    /// Serves the types of a package with a provider for each distinct set of settings.
    pub fn factory(mut self, package: &str, factory: impl Factory) -> Self {
        self.sources.insert(package.into(), Source::Factory(Arc::new(factory)));
        self
    }

    /// Looks here for other packages, after any plugins given earlier.
    pub fn plugins(mut self, plugins: impl Plugins) -> Self {
        self.plugins.push(Arc::new(plugins));
        self
    }

    /// Holds every run to this policy, after any given earlier.
    pub fn policy(mut self, policy: impl Policy) -> Self {
        self.settings.policies.add(policy);
        self
    }

    /// Gives providers, commands and programs this environment, unless an [operation](crate::Operation::environment) has
    /// its own. The default is that of this process.
    pub fn environment(mut self, environment: Environment) -> Self {
        self.settings.environment = environment;
        self
    }

    /// Works on at most this many resources at once, over all runs. The default is 64. A run may have a
    /// [lower limit](crate::Operation::parallel), as one of a Terraform module has unless its operation raises it.
    ///
    /// So that slow or hung calls hold up no other run, one that has less than its fair share, the limit divided by the
    /// number of runs, does not count work that has gone on for over a second.
    pub fn parallel(mut self, limit: usize) -> Self {
        self.settings.parallel = limit;
        self
    }

    /// Works on at most this many resources of one package at once, over all runs and however slow they are.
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

    /// Gives the calls of a run that is cancelled or dropped this long to return. It is then
    /// [abandoned](crate::CancelHandle::abandon), and gives up its slots and its lock. With `None` it waits for as long
    /// as they take. The default is 30 seconds.
    pub fn cancel_grace(mut self, period: impl Into<Option<Duration>>) -> Self {
        self.settings.cancel_grace = period.into();
        self
    }

    /// Keeps at most this many providers open, of those that plugins and factories make. For one more, the engine closes
    /// the one that has been idle longest, or else waits for a run to end. A run goes above the limit only if every run
    /// that has a provider waits for another, or for a provider or settings that its program no longer has. By default
    /// there is no limit.
    pub fn max_providers(mut self, limit: usize) -> Self {
        self.max_providers = limit;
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
        if self.max_providers == 0 {
            return Err(Error::invalid("the limit on providers must be at least 1"));
        }
        Ok(Engine(Arc::new(Shared {
            keyring: Arc::new(Keyring::new(self.keys, self.opening_keys, store.fallback_keys())),
            store,
            services: Arc::new(Services {
                pool: Pool::new(self.sources, self.plugins, self.keep_providers, self.max_providers),
                slots: Slots::new(self.settings.parallel, self.limits),
                settings: self.settings,
                tasks: TaskTracker::new(),
            }),
            running: Running::default(),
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
