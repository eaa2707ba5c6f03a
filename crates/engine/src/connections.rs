//! The providers of one run: which settings each is called with, and which to give back to the pool.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use stepwright_internal::inherit_secrecy;
use stepwright_model::{Entry, Key, Kind, Map, Options, Snapshot, Status, Urn, Value, package_of};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::calls::Calls;
use crate::cleanups::Cleanups;
use crate::planner::unmanaged::{has_no_recorded_settings, is_same_provider};
use crate::pool::{Guest, Instance, Place, Plugin, Pool};
use crate::provider::{self, CheckedSettings, Package, Provider, SettingsRequest};
use crate::writer::Published;
use crate::{Code, Diagnostic, Remedy};

/// They may name a server that is gone.
pub(crate) const PATIENCE_WITH_OLD_SETTINGS: Duration = Duration::from_secs(30);

pub(crate) struct Connections {
    borrowed: Arc<Borrowed>,
    calls: Calls,
    published: Published,
    /// The user has asked for the stored settings, though those lack the transient ones.
    does_without_transients: bool,
    settings: Mutex<KnownSettings>,
}

/// What the run knows of providers' settings, beyond what the state says.
#[derive(Clone, Default)]
struct KnownSettings {
    /// Entries to use in place of the stored ones, with the program's current settings.
    overrides: HashMap<Key, Arc<Entry>>,
    /// The settings that are never stored.
    transient: HashMap<Urn, Map>,
    /// For each provider that this run has updated: its entry before that.
    before_update: HashMap<Key, Arc<Entry>>,
    /// For each entry with earlier settings of a provider: the entry with its present ones.
    successors: HashMap<Key, Key>,
    /// The providers that may plan while their settings are not known.
    may_be_unknown: HashSet<Urn>,
}

/// What the run has from the pool.
struct Borrowed {
    pool: Arc<Pool>,
    guest: Guest,
    /// For each provider that the run has made room for: its place among the open ones, until it is configured.
    reserved: Mutex<HashMap<Urn, Option<Place>>>,
    current: Mutex<HashMap<Key, Arc<Connection>>>,
    all: Mutex<Vec<Arc<Connection>>>,
    plugins: Mutex<Vec<Arc<Plugin>>>,
    /// For each provider that a preview's deletes need: whether its plugin plans them, or `None` if that is missing.
    plans_deletes: Mutex<HashMap<Key, Option<bool>>>,
}

struct Connection {
    settings: Map,
    options: Arc<Options>,
    instance: Arc<Instance>,
    /// Configuring is tried only once.
    provider: OnceCell<provider::Result<Arc<dyn Provider>>>,
    cancelled: AtomicBool,
}

impl Connections {
    pub(crate) fn new(
        pool: Arc<Pool>,
        calls: Calls,
        published: Published,
        does_without_transients: bool,
    ) -> Connections {
        let (reserved, current, all, plugins, plans_deletes) = Default::default();
        let borrowed = Arc::new(Borrowed { guest: pool.guest(), pool, reserved, current, all, plugins, plans_deletes });
        Connections { borrowed, calls, published, does_without_transients, settings: Mutex::default() }
    }

    /// For a preview within this run, which has a state of its own. This run gives its providers back too.
    pub(crate) fn fork(&self, calls: Calls, published: Published) -> Connections {
        let (borrowed, settings) = (self.borrowed.clone(), Mutex::new(self.settings.lock().clone()));
        Connections { borrowed, calls, published, does_without_transients: self.does_without_transients, settings }
    }

    pub(crate) fn cleanups(&self) -> &Cleanups {
        &self.calls.cleanups
    }

    pub(crate) fn note_stored(&self, snapshot: &Snapshot) {
        let providers = || snapshot.entries().filter(|entry| entry.kind == Kind::Provider);
        for old in providers().filter(|entry| entry.status == Status::Doomed) {
            let successor = providers().find(|it| it.status == Status::Live && is_same_provider(it, old));
            self.settings.lock().successors.extend(successor.map(|successor| (old.key, successor.key)));
        }
    }

    /// The program's provider is stored under `key` from now on, in place of `updated` if that is given.
    pub(crate) fn note_registered(&self, key: Key, updated: Option<&Arc<Entry>>) {
        let mut settings = self.settings.lock();
        settings.overrides.remove(&key);
        let Some(old) = updated else { return };
        settings.before_update.insert(key, old.clone());
        if old.key != key {
            settings.successors.values_mut().filter(|it| **it == old.key).for_each(|it| *it = key);
            settings.successors.insert(old.key, key);
        }
    }

    /// Has the provider with the key of `entry` called with its settings, whatever the state says.
    pub(crate) fn override_with(&self, entry: Entry) {
        self.settings.lock().overrides.insert(entry.key, Arc::new(entry));
    }

    pub(crate) fn set_transient(&self, provider: &Urn, settings: Map) {
        if !settings.is_empty() {
            self.settings.lock().transient.insert(provider.clone(), settings);
        }
    }

    /// `stored` settings of this provider, with its transient ones if the program has given them.
    pub(crate) fn with_transient(&self, provider: &Urn, stored: &Map) -> Map {
        self.settings.lock().transient.get(provider).map_or_else(|| stored.clone(), |it| stored.merged(it))
    }

    /// If the entry `key` has earlier settings of a provider, the entry with its present ones.
    pub(crate) fn successor_of(&self, key: Key) -> Option<Key> {
        self.settings.lock().successors.get(&key).copied()
    }

    /// Waits until the providers that stored objects use may be opened, for a run that calls them with no program.
    pub(crate) async fn make_room_for_stored(&self, snapshot: &Snapshot) {
        let is_used = |entry: &&Arc<Entry>| entry.kind == Kind::Provider && snapshot.users(entry.key).next().is_some();
        for entry in snapshot.entries().filter(is_used) {
            self.make_room_for(&entry.urn, &entry.options, &[&entry.inputs]).await;
        }
    }

    /// It gives up once the run starts nothing new.
    async fn make_room_for(&self, provider: &Urn, options: &Options, settings: &[&Map]) {
        let Borrowed { pool, guest, reserved, .. } = &*self.borrowed;
        if !reserved.lock().contains_key(provider) {
            let plugin = self.plugin(provider, options);
            let place = self.calls.signals.halt.run_until_cancelled(pool.reserve(&plugin, settings, guest)).await;
            reserved.lock().insert(provider.clone(), place.flatten());
        }
    }

    /// A provider's settings as its factory sees them, and the factory's version.
    pub(crate) async fn check_settings(
        &self,
        urn: &Urn,
        options: &Options,
        settings: &Map,
        prior: Option<&Map>,
    ) -> provider::Result<(CheckedSettings, Option<String>)> {
        // A factory may start a process to check settings.
        self.make_room_for(urn, options, &Vec::from_iter(prior.into_iter().chain([settings]))).await;
        let (plugin, call) = (self.plugin(urn, options), self.calls.looking());
        let check = async {
            let factory = self.borrowed.pool.factory(&plugin).await?;
            let request = SettingsRequest { settings: settings.clone(), prior: prior.cloned() };
            Ok((factory.check(request, &call).await?, factory.version()))
        };
        let (mut checked, version) = self.calls.watch(urn, "check", &call, check).await?;
        checked.settings = inherit_secrecy(&checked.settings, settings, &[]);
        self.calls.reporter.secrets.add_map(&checked.settings);
        Ok((checked, version))
    }

    /// The provider that the entry `key` describes; `None` while its settings are not known.
    pub(crate) async fn provider(&self, key: Key) -> Result<Option<Arc<dyn Provider>>, Diagnostic> {
        let entry = self.entry(key).ok_or_else(|| Diagnostic::error(Code::Bug, "a provider is not in the state"))?;
        let settings = self.settings_of(&entry)?;
        if settings.has_unknown() {
            return Ok(None);
        }
        let configured = self.configured(&entry, settings).await;
        configured.map(Some).map_err(|error| Diagnostic::error(Code::ProviderFailed, error).about(&entry.urn))
    }

    /// The provider of the entry `key` with the settings that were stored for it, or else for `former`,
    /// if those still work.
    pub(crate) async fn provider_as_stored(&self, key: Key, former: Option<Key>) -> Option<Arc<dyn Provider>> {
        let now = self.published.get(key)?;
        let as_stored = |key| self.settings.lock().before_update.get(&key).cloned().or_else(|| self.published.get(key));
        let fits = |stored: &Arc<Entry>| {
            stored.urn.type_name() == now.urn.type_name()
                && !has_no_recorded_settings(stored)
                && !stored.inputs.has_unknown()
        };
        let stored = [key].into_iter().chain(former).filter_map(as_stored).find(fits)?;
        let settings = Some(self.with_transient(&now.urn, &stored.inputs)).filter(|it| !it.has_unknown())?;
        timeout(PATIENCE_WITH_OLD_SETTINGS, self.configured(&now, settings)).await.ok()?.ok()
    }

    /// The provider's answer to a program's own message; `None` while it has neither known settings nor stored ones.
    pub(crate) async fn relay(
        &self,
        urn: &Urn,
        key: Key,
        method: &str,
        message: Vec<u8>,
    ) -> provider::Result<Option<Vec<u8>>> {
        let provider = match self.provider(key).await.map_err(|it| provider::ProviderError::failed(it.message))? {
            None => self.provider_as_stored(key, None).await,
            configured => configured,
        };
        let Some(provider) = provider else { return Ok(None) };
        // It lasts as long as all that it has the program declare, and each of those has a timeout of its own.
        let mut call = self.calls.looking();
        call.timeout = None;
        self.calls.watch(urn, "relay", &call, provider.relay(method, message, &call)).await.map(Some)
    }

    pub(crate) fn allow_unknown_settings(&self, provider: &Urn) {
        self.settings.lock().may_be_unknown.insert(provider.clone());
    }

    /// The provider of the entry `key`, configured with what is known of its settings, if that is allowed and works.
    pub(crate) async fn provider_with_unknown_settings(&self, urn: &Urn, key: Key) -> Option<Arc<dyn Provider>> {
        let entry = self.entry(key).filter(|_| self.settings.lock().may_be_unknown.contains(urn))?;
        timeout(PATIENCE_WITH_OLD_SETTINGS, self.configured(&entry, self.settings_of(&entry).ok()?)).await.ok()?.ok()
    }

    /// Whether the plugin of the provider `key` plans its deletes. It is not started. Only the first to ask is told why
    /// it is missing.
    pub(crate) async fn plans_deletes(&self, key: Key) -> Result<bool, Option<provider::ProviderError>> {
        if let Some(found) = self.borrowed.plans_deletes.lock().get(&key) {
            return found.ok_or(None);
        }
        let Some(entry) = self.entry(key) else { return Ok(false) };
        let (plugin, call) = (self.plugin(&entry.urn, &entry.options), self.calls.looking());
        let found = self.calls.watch(&entry.urn, "find", &call, self.borrowed.pool.factory(&plugin)).await;
        let found = found.map(|factory| factory.plans_deletes());
        self.borrowed.plans_deletes.lock().insert(key, found.as_ref().ok().copied());
        found.map_err(Some)
    }

    /// The secret settings of the provider `key`, and the secrets that those were made from.
    pub(crate) fn secrets_of(&self, key: Key) -> Arc<[Value]> {
        let Some(entry) = self.entry(key) else { return Arc::default() };
        let Some(settings) = self.settings_of(&entry).ok().filter(Map::has_secret) else {
            return entry.secret_parts().clone();
        };
        settings.values().filter(|setting| setting.has_secret()).chain(&**entry.secret_parts()).cloned().collect()
    }

    pub(crate) fn has_transient_settings(&self, key: Key) -> bool {
        self.entry(key).is_some_and(|entry| !entry.transient_settings().is_empty())
    }

    /// Refuses a provider whose transient settings no program has given.
    pub(crate) fn require_settings(&self, key: Key) -> Result<(), Diagnostic> {
        self.entry(key).map_or(Ok(()), |entry| self.settings_of(&entry).map(drop))
    }

    fn entry(&self, key: Key) -> Option<Arc<Entry>> {
        let overriding = self.settings.lock().overrides.get(&key).cloned();
        overriding.or_else(|| self.published.get(key))
    }

    fn settings_of(&self, entry: &Entry) -> Result<Map, Diagnostic> {
        if entry.transient_settings().is_empty() {
            return Ok(entry.inputs.clone());
        }
        let settings = self.with_transient(&entry.urn, &entry.inputs);
        match entry.transient_settings().iter().find(|name| !settings.contains(name)) {
            // Without it the provider may reach another server, where the objects would seem to be gone.
            Some(name) if !self.does_without_transients => {
                let why = format!(
                    "its setting {name} is transient, and no program has given it; give one, or do without the setting"
                );
                Err(Diagnostic::error(Code::SettingsUnclear, why).about(&entry.urn).with(Remedy::UseStoredSettings))
            }
            _ => Ok(settings),
        }
    }

    fn plugin(&self, urn: &Urn, options: &Options) -> Arc<Plugin> {
        let plugin = self.borrowed.pool.plugin(Package {
            name: package_of(urn.type_name()).into(),
            source: options.source.clone(),
            version: options.version.clone(),
            folder: self.calls.run.folder.clone(),
            environment: self.calls.run.environment.clone(),
        });
        let mut plugins = self.borrowed.plugins.lock();
        if !plugins.iter().any(|held| Arc::ptr_eq(held, &plugin)) {
            plugins.push(plugin.clone());
        }
        plugin
    }

    async fn configured(&self, entry: &Entry, settings: Map) -> provider::Result<Arc<dyn Provider>> {
        let connection = self.connect(entry, settings);
        let configure = || async {
            let (call, Borrowed { pool, guest, reserved, .. }) = (self.calls.looking(), &*self.borrowed);
            let place = reserved.lock().get_mut(&entry.urn).and_then(Option::take);
            let provider = pool.provider(&connection.instance, &connection.settings, place, guest, &call);
            self.calls.watch(&entry.urn, "configure", &call, provider).await
        };
        // Boxed, since it runs once and would otherwise make every worker as large as itself.
        match connection.provider.get() {
            Some(provider) => provider.clone(),
            None => Box::pin(connection.provider.get_or_init(configure)).await.clone(),
        }
    }

    fn connect(&self, entry: &Entry, settings: Map) -> Arc<Connection> {
        let mut current = self.borrowed.current.lock();
        let fits =
            |it: &&Arc<Connection>| it.settings == settings && it.options == entry.options && it.instance.is_alive();
        if let Some(connection) = current.get(&entry.key).filter(fits) {
            return connection.clone();
        }
        let instance = self.borrowed.pool.acquire(self.plugin(&entry.urn, &entry.options), settings.clone());
        let (options, provider) = (entry.options.clone(), OnceCell::new());
        let connection = Arc::new(Connection { settings, options, instance, provider, cancelled: false.into() });
        current.insert(entry.key, connection.clone());
        self.borrowed.all.lock().push(connection.clone());
        connection
    }

    pub(crate) async fn cancel(&self) {
        let all = self.borrowed.all.lock().clone();
        let cancel = |connection: Arc<Connection>| async move {
            connection.cancelled.store(true, Ordering::Relaxed);
            self.borrowed.pool.cancel(&connection.instance).await;
        };
        join_all(all.into_iter().map(cancel)).await;
    }

    pub(crate) async fn release(&self) {
        let (all, pool) = (std::mem::take(&mut *self.borrowed.all.lock()), &self.borrowed.pool);
        join_all(all.iter().map(|it| pool.release(it.instance.clone(), it.cancelled.load(Ordering::Relaxed)))).await;
        self.borrowed.reserved.lock().clear();
        self.borrowed.guest.leave();
    }
}
