//! The providers of one run: which settings each entry's provider has, and who to give back.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use stepwright_internal::inherit_secrecy;
use stepwright_model::{Entry, Key, Map, Options, Urn, Value, package_of};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::Session;
use super::survey::is_unrecorded;
use crate::pool::{Instance, Maker, Pool};
use crate::provider::{self, CheckedSettings, Package, Provider, SettingsRequest};
use crate::worker::Fault;
use crate::{Diagnostic, ErrorKind};

/// They may name a server that is gone.
const PATIENCE_WITH_OLD_SETTINGS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Bindings {
    /// Entries to use in place of the stored ones, with the program's current settings.
    stand_ins: Mutex<HashMap<Key, Arc<Entry>>>,
    current: Mutex<HashMap<Key, Arc<Binding>>>,
    all: Mutex<Vec<Arc<Binding>>>,
    makers: Mutex<Vec<Arc<Maker>>>,
}

struct Binding {
    entry: Arc<Entry>,
    instance: Arc<Instance>,
    /// Configuring is tried only once.
    provider: OnceCell<provider::Result<Arc<dyn Provider>>>,
    cancelled: AtomicBool,
}

impl Session {
    fn pool(&self) -> &Arc<Pool> {
        &self.request.stack.engine().0.pool
    }

    fn maker(&self, urn: &Urn, options: &Options) -> Arc<Maker> {
        let (name, folder) = (package_of(urn.type_name()).into(), self.request.stack.shared_folder());
        let maker = self.pool().maker(Package {
            name,
            source: options.source.clone(),
            version: options.version.clone(),
            folder,
        });
        let mut makers = self.bindings.makers.lock();
        if !makers.iter().any(|held| Arc::ptr_eq(held, &maker)) {
            makers.push(maker.clone());
        }
        maker
    }

    /// A provider's settings as its factory sees them, and the factory's version.
    pub(crate) async fn check_settings(
        &self,
        urn: &Urn,
        options: &Options,
        settings: &Map,
        prior: Option<&Map>,
    ) -> provider::Result<(CheckedSettings, Option<String>)> {
        let (maker, call) = (self.maker(urn, options), self.call(None, None));
        let seen: Vec<Value> = [settings].into_iter().chain(prior).cloned().map(Value::from).collect();
        let check = async {
            let factory = self.pool().factory(&maker).await?;
            let request = SettingsRequest { settings: settings.clone(), prior: prior.cloned() };
            Ok((factory.check(request, &call).await?, factory.version()))
        };
        let (mut checked, version) = self.watch((urn, "check"), &call, &seen, check).await?;
        checked.settings = inherit_secrecy(&checked.settings, settings, &[]);
        Ok((checked, version))
    }

    pub(super) fn stand_in(&self, entry: Entry) {
        self.bindings.stand_ins.lock().insert(entry.key, Arc::new(entry));
    }

    pub(crate) fn drop_stand_in(&self, key: Key) {
        self.bindings.stand_ins.lock().remove(&key);
    }

    /// The provider that the entry `key` describes; `None` while its settings are not known.
    pub(crate) async fn provider(&self, key: Key) -> Result<Option<Arc<dyn Provider>>, Fault> {
        let entry = self.provider_entry(key).ok_or_else(|| Fault::invalid("its provider is not in the state"))?;
        if entry.inputs.has_unknown() {
            return Ok(None);
        }
        self.configured(&entry).await.map(Some).map_err(|error| {
            self.fail(ErrorKind::Failed, Diagnostic::error(Some(&entry.urn), error));
            Fault::Reported
        })
    }

    /// The provider of the entry `key` with the settings that are stored for it, or else for `former`,
    /// if those still work.
    pub(crate) async fn provider_as_stored(&self, key: Key, former: Option<Key>) -> Option<Arc<dyn Provider>> {
        let now = self.ledger.get(key)?;
        let fits = |stored: &&Arc<Entry>| stored.urn.type_name() == now.urn.type_name() && !is_unrecorded(stored);
        let stored = [key].into_iter().chain(former).filter_map(|key| self.base().get(key)).find(fits)?;
        let mut entry = Entry::clone(&now);
        entry.inputs = stored.inputs.clone();
        timeout(PATIENCE_WITH_OLD_SETTINGS, self.configured(&Arc::new(entry))).await.ok()?.ok()
    }

    /// Refuses the provider of the entry `key` if its plugin is missing, without starting it.
    pub(crate) async fn require_plugin(&self, key: Key) -> Result<(), Fault> {
        if let Some(found) = self.memory.lock().has_plugin.get(&key) {
            return if *found { Ok(()) } else { Err(Fault::Reported) };
        }
        let Some(entry) = self.provider_entry(key) else { return Ok(()) };
        let (maker, call) = (self.maker(&entry.urn, &entry.options), self.call(None, None));
        let found = self.watch((&entry.urn, "find"), &call, &[], self.pool().factory(&maker)).await;
        self.memory.lock().has_plugin.insert(key, found.is_ok());
        Ok(found.map(drop)?)
    }

    fn provider_entry(&self, key: Key) -> Option<Arc<Entry>> {
        let stand_in = self.bindings.stand_ins.lock().get(&key).cloned();
        stand_in.or_else(|| self.ledger.get(key))
    }

    async fn configured(&self, entry: &Arc<Entry>) -> provider::Result<Arc<dyn Provider>> {
        let binding = self.bind(entry.clone());
        let configure = || async {
            let call = self.call(None, None);
            self.journal.conceal(&entry.inputs.clone().into());
            self.watch((&entry.urn, "configure"), &call, &[], self.pool().provider(&binding.instance, &call)).await
        };
        // Boxed, since it runs once and would otherwise make every worker as large as itself.
        match binding.provider.get() {
            Some(provider) => provider.clone(),
            None => Box::pin(binding.provider.get_or_init(configure)).await.clone(),
        }
    }

    fn bind(&self, entry: Arc<Entry>) -> Arc<Binding> {
        let mut current = self.bindings.current.lock();
        let fits = |bound: &&Arc<Binding>| {
            let same = Arc::ptr_eq(&bound.entry, &entry)
                || (bound.entry.inputs == entry.inputs && bound.entry.options == entry.options);
            same && bound.instance.is_alive()
        };
        if let Some(bound) = current.get(&entry.key).filter(fits) {
            return bound.clone();
        }
        let instance = self.pool().acquire(self.maker(&entry.urn, &entry.options), entry.inputs.clone());
        let binding = Arc::new(Binding { entry, instance, provider: OnceCell::new(), cancelled: false.into() });
        current.insert(binding.entry.key, binding.clone());
        self.bindings.all.lock().push(binding.clone());
        binding
    }

    pub(super) async fn cancel_providers(&self) {
        let all = self.bindings.all.lock().clone();
        let cancel = |binding: Arc<Binding>| async move {
            binding.cancelled.store(true, Ordering::Relaxed);
            self.pool().cancel(&binding.instance).await;
        };
        join_all(all.into_iter().map(cancel)).await;
    }

    pub(super) async fn release_providers(&self) {
        let all = std::mem::take(&mut *self.bindings.all.lock());
        join_all(all.iter().map(|it| self.pool().release(it.instance.clone(), it.cancelled.load(Ordering::Relaxed))))
            .await;
    }
}
