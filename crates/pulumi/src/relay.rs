//! The messages that a program passes to a plugin, for components and methods.
//!
//! A plugin runs those on an SDK, which keeps what a monitor has told it in global variables. So, as under Pulumi, each
//! run of a program has a process of its own for them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;
use stepwright::provider::{Call, Factory, Provider, ProviderError, Result, SettingsRequest};
use tokio::sync::OnceCell;

pub(crate) const CONSTRUCT: &str = "Construct";
pub(crate) const CALL: &str = "Call";

/// What is [relayed](Provider::relay).
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Envelope {
    /// Tells apart the runs of programs in this process.
    #[prost(uint64, tag = "1")]
    pub(crate) run: u64,
    /// The protocol's own request.
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) request: Vec<u8>,
}

type Started = Arc<OnceCell<Arc<dyn Provider>>>;

/// The processes of one plugin, with one configuration, by the run that each serves.
pub(crate) struct Relays {
    plugin: Arc<dyn Factory>,
    settings: SettingsRequest,
    by_run: Arc<Mutex<HashMap<u64, Started>>>,
}

impl Relays {
    pub(crate) fn new(plugin: Arc<dyn Factory>, settings: SettingsRequest) -> Relays {
        Relays { plugin, settings, by_run: Arc::default() }
    }

    pub(crate) async fn deliver(&self, method: &str, envelope: &[u8], call: &Call) -> Result<Vec<u8>> {
        let Envelope { run, request } = Envelope::decode(envelope).map_err(ProviderError::failed)?;
        let started = self.by_run.lock().entry(run).or_insert_with(|| self.until_the_end_of(run, call)).clone();
        let provider = started.get_or_try_init(|| self.plugin.configure(self.settings.clone(), call)).await?;
        provider.relay(method, request, call).await
    }

    pub(crate) fn started(&self) -> Vec<Arc<dyn Provider>> {
        self.by_run.lock().values().filter_map(|started| started.get().cloned()).collect()
    }

    /// A place for a process. It outlasts the program, since the final deletes may call its hooks.
    fn until_the_end_of(&self, run: u64, call: &Call) -> Started {
        let by_run = self.by_run.clone();
        call.when_run_ends(async move {
            let started = by_run.lock().remove(&run);
            if let Some(provider) = started.as_deref().and_then(OnceCell::get) {
                provider.close().await;
            }
            Ok(())
        });
        Started::default()
    }
}
