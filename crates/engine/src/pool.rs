//! The providers that an engine's runs share.

mod given;
mod room;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use stepwright_model::Map;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::given::{Given, WithSettings};
pub(crate) use self::room::{Guest, Place};
use self::room::{Room, Turn};
use crate::provider::{self, Call, Factory, Package, Plugins, Provider, ProviderError, SettingsRequest};
use crate::tasks;
use crate::wording::suggestion;

/// How long a provider may take to stop or close before it is dropped instead.
const PATIENCE_WHEN_STOPPING: Duration = Duration::from_secs(10);

/// Awaits a provider's `cancel` or `close`. No run depends on it, so a hang or a panic is let go.
async fn await_stopping(call: impl Future<Output = ()>) {
    tokio::time::timeout(PATIENCE_WHEN_STOPPING, AssertUnwindSafe(call).catch_unwind()).await.ok();
}

/// What the embedder gave for one package.
pub(crate) enum Source {
    Provider(Arc<dyn Provider>),
    Factory(Arc<dyn Factory>),
}

pub(crate) struct Pool {
    sources: HashMap<String, Source>,
    plugins: Vec<Arc<dyn Plugins>>,
    keep: Duration,
    /// Weak, so that a package is forgotten with its last provider.
    plugins_in_use: Mutex<HashMap<Package, Weak<Plugin>>>,
    instances: Mutex<HashMap<(Package, Map), Arc<Instance>>>,
    room: Arc<Room>,
    reapers: TaskTracker,
}

/// The code that serves one package. Its factory is looked for at most once.
pub(crate) struct Plugin {
    package: Package,
    factory: OnceCell<Arc<dyn Factory>>,
}

/// One configured provider.
pub(crate) struct Instance {
    plugin: Arc<Plugin>,
    settings: Map,
    provider: OnceCell<Arc<dyn Provider>>,
    users: Mutex<Users>,
    /// From before it is configured until it is closed.
    place: Mutex<Option<Place>>,
}

#[derive(Default)]
struct Users {
    active: usize,
    cancelled: usize,
    /// Since when it has had no user. Dropping the guard calls off the wait to close the provider.
    idle: Option<(Instant, DropGuard)>,
}

impl Pool {
    pub(crate) fn new(
        sources: HashMap<String, Source>,
        plugins: Vec<Arc<dyn Plugins>>,
        keep: Duration,
        limit: usize,
    ) -> Arc<Pool> {
        Arc::new(Pool {
            sources,
            plugins,
            keep,
            plugins_in_use: Mutex::default(),
            instances: Mutex::default(),
            room: Room::new(limit),
            reapers: TaskTracker::new(),
        })
    }

    pub(crate) fn guest(&self) -> Guest {
        self.room.guest()
    }

    fn is_given(&self, package: &Package) -> bool {
        matches!(self.sources.get(&package.name), Some(Source::Provider(_)))
    }

    pub(crate) fn plugin(&self, mut package: Package) -> Arc<Plugin> {
        if self.is_given(&package) {
            // The embedder's own provider is one object, whatever a stack asks for.
            package = Package::new(package.name, Path::new(""));
        }
        let mut plugins_in_use = self.plugins_in_use.lock();
        plugins_in_use.get(&package).and_then(Weak::upgrade).unwrap_or_else(|| {
            plugins_in_use.retain(|_, plugin| plugin.strong_count() > 0);
            let plugin = Arc::new(Plugin { package: package.clone(), factory: OnceCell::new() });
            plugins_in_use.insert(package, Arc::downgrade(&plugin));
            plugin
        })
    }

    pub(crate) async fn factory(&self, plugin: &Plugin) -> provider::Result<Arc<dyn Factory>> {
        plugin.factory.get_or_try_init(|| self.find(&plugin.package)).await.cloned()
    }

    async fn find(&self, package: &Package) -> provider::Result<Arc<dyn Factory>> {
        match self.sources.get(&package.name) {
            Some(Source::Provider(provider)) => return Ok(Arc::new(Given(provider.clone()))),
            Some(Source::Factory(factory)) => return Ok(factory.clone()),
            None => {}
        }
        for plugins in &self.plugins {
            if let Some(factory) = plugins.find(package).await? {
                return Ok(factory);
            }
        }
        let version = package.version.as_ref().map(|version| format!(" at version {version}")).unwrap_or_default();
        let mut advice = suggestion(&package.name, self.sources.keys());
        if advice.is_empty() {
            advice.extend(self.plugins.iter().filter_map(|plugins| Some(format!("; {}", plugins.advice(package)?))));
        }
        Err(ProviderError::unsupported_package(format_args!(
            "no provider was found for the package {}{version}{advice}",
            package.name
        )))
    }

    /// Counts a run as a user of the provider with these settings, until it is [released](Self::release).
    pub(crate) fn acquire(&self, plugin: Arc<Plugin>, settings: Map) -> Arc<Instance> {
        let settings = if self.is_given(&plugin.package) { Map::new() } else { settings };
        let mut instances = self.instances.lock();
        let identity = (plugin.package.clone(), settings.revealed());
        let (provider, users, place) = Default::default();
        let fresh = || Arc::new(Instance { plugin, settings, provider, users, place });
        let instance = instances.get(&identity).filter(|it| it.is_alive()).cloned().unwrap_or_else(fresh);
        let mut users = instance.users.lock();
        (users.active, users.idle) = (users.active + 1, None);
        drop(users);
        instances.insert(identity, instance.clone());
        instance
    }

    /// Waits for a place for a provider, unless one with any of these `settings` is open. Closes idle providers, oldest
    /// first, to make one. A run waits here before its work has any slot, which a run that has a place may need in order to end.
    pub(crate) async fn reserve(&self, plugin: &Plugin, settings: &[&Map], guest: &Guest) -> Option<Place> {
        let identities: Vec<_> = settings.iter().map(|it| (plugin.package.clone(), it.revealed())).collect();
        let mut ticket = guest.queue();
        while !self.is_given(&plugin.package) && !identities.iter().any(|it| self.instances.lock().contains_key(it)) {
            let turn = match ticket.turn(false) {
                Turn::Full if self.close_longest_idle().await => continue,
                Turn::Full => ticket.turn(true),
                turn => turn,
            };
            match turn {
                Turn::Granted(place) => return Some(place),
                Turn::Full | Turn::Behind => ticket.changed().await,
            }
        }
        None
    }

    /// The provider, configured. `settings` are those that it was acquired with, and `reserved` a place that it may take.
    pub(crate) async fn provider(
        &self,
        instance: &Instance,
        settings: &Map,
        reserved: Option<Place>,
        guest: &Guest,
        call: &Call,
    ) -> provider::Result<Arc<dyn Provider>> {
        let is_given = self.is_given(&instance.plugin.package);
        if !is_given {
            if reserved.is_none() && instance.place.lock().is_none() && self.room.is_full() {
                self.close_longest_idle().await;
            }
            instance.place.lock().get_or_insert_with(|| reserved.unwrap_or_else(|| guest.take_place()));
            guest.hold();
        }
        let request = SettingsRequest::new(instance.settings.clone());
        let configure = || async { self.factory(&instance.plugin).await?.configure(request, call).await };
        let provider = instance.provider.get_or_try_init(configure).await?.clone();
        Ok(match is_given && !settings.is_empty() {
            true => Arc::new(WithSettings { provider, settings: settings.clone() }),
            false => provider,
        })
    }

    /// False if none is idle.
    async fn close_longest_idle(&self) -> bool {
        let longest_idle = {
            let instances = self.instances.lock();
            let idle = instances.values().filter_map(|it| Some((it.users.lock().idle.as_ref()?.0, it)));
            idle.min_by_key(|(since, _)| *since).map(|(_, instance)| instance.clone())
        };
        let Some(instance) = longest_idle else { return false };
        self.close_if_unused(&instance).await;
        true
    }

    /// One of the provider's users was cancelled.
    pub(crate) async fn cancel(&self, instance: &Arc<Instance>) {
        let unwanted =
            self.count(instance, |users| (users.active, users.cancelled) = (users.active - 1, users.cancelled + 1));
        if unwanted {
            instance.stop().await;
        }
    }

    pub(crate) async fn release(self: &Arc<Pool>, instance: Arc<Instance>, cancelled: bool) {
        let unwanted =
            self.count(&instance, |users| *(if cancelled { &mut users.cancelled } else { &mut users.active }) -= 1);
        if unwanted && !cancelled {
            instance.stop().await;
        }
        let called_off = CancellationToken::new();
        let is_kept = {
            let instances = self.instances.lock();
            let mut users = instance.users.lock();
            if users.active + users.cancelled > 0 {
                return;
            }
            users.idle = Some((Instant::now(), called_off.clone().drop_guard()));
            let is_listed = instances.get(&instance.identity()).is_some_and(|listed| Arc::ptr_eq(listed, &instance));
            is_listed && instance.is_alive() && !self.keep.is_zero() && !self.is_given(&instance.plugin.package)
        };
        if !is_kept {
            return self.close_if_unused(&instance).await;
        }
        self.room.wake();
        // Weak, so that dropping the engine drops the provider, which also ends this task.
        let (pool, instance, keep) = (Arc::downgrade(self), Arc::downgrade(&instance), self.keep);
        tasks::spawn(&self.reapers, "provider-reaper", async move {
            let expired = called_off.run_until_cancelled(tokio::time::sleep(keep)).await;
            if let (Some(()), Some(pool), Some(instance)) = (expired, pool.upgrade(), instance.upgrade()) {
                pool.close_if_unused(&instance).await;
            }
        });
    }

    /// Changes the count of users, and says whether only cancelled ones are left. Such a provider is
    /// about to be stopped, so no other run may come to use it.
    fn count(&self, instance: &Arc<Instance>, change: impl FnOnce(&mut Users)) -> bool {
        let mut instances = self.instances.lock();
        let mut users = instance.users.lock();
        change(&mut users);
        let unwanted = users.active == 0 && users.cancelled > 0;
        if unwanted {
            instances.retain(|_, listed| !Arc::ptr_eq(listed, instance));
        }
        unwanted
    }

    async fn close_if_unused(&self, instance: &Arc<Instance>) {
        {
            let mut instances = self.instances.lock();
            if instance.users.lock().idle.take().is_none() {
                return;
            }
            instances.retain(|_, listed| !Arc::ptr_eq(listed, instance));
        }
        if let Some(provider) = instance.provider.get().filter(|_| !self.is_given(&instance.plugin.package)) {
            await_stopping(provider.close()).await;
        }
        instance.place.lock().take();
    }

    /// Closes every provider that no run uses.
    pub(crate) async fn close(&self) {
        let instances: Vec<_> = self.instances.lock().values().cloned().collect();
        futures::future::join_all(instances.iter().map(|instance| self.close_if_unused(instance))).await;
        self.reapers.close();
        self.reapers.wait().await;
    }
}

impl Instance {
    fn identity(&self) -> (Package, Map) {
        (self.plugin.package.clone(), self.settings.revealed())
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.provider.get().is_none_or(|provider| provider.is_alive())
    }

    async fn stop(&self) {
        if let Some(provider) = self.provider.get() {
            await_stopping(provider.cancel()).await;
        }
    }
}
