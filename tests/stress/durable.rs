//! When each thing became durable, in the cloud's ticks.

use std::collections::HashMap;

use parking_lot::Mutex;
use stepwright::model::{Intent, Key, Kind};
use stepwright::{Map, Urn, Value, async_trait, store};
use stepwright_testkit::cloud::{Cloud, Method, Record};
use stepwright_tests::{Committed, Watcher};

pub(crate) struct Durable {
    cloud: Cloud,
    ticks: Mutex<Ticks>,
}

#[derive(Default)]
struct Ticks {
    intents: HashMap<(Urn, Method), u64>,
    /// By id and revision.
    results: HashMap<(String, Value), u64>,
    deletions: HashMap<String, u64>,
    ids: HashMap<Key, String>,
}

impl Durable {
    pub(crate) fn new(cloud: Cloud) -> Durable {
        Durable { cloud, ticks: Mutex::default() }
    }

    /// Each intent serves one call.
    pub(crate) fn take_intent(&self, call: &Record) -> Option<u64> {
        self.ticks.lock().intents.remove(&(call.urn.clone(), call.method))
    }

    pub(crate) fn result(&self, id: &str, outputs: &Map) -> Option<u64> {
        self.ticks.lock().results.get(&(id.into(), outputs["revision"].clone())).copied()
    }

    pub(crate) fn deletion(&self, id: &str) -> Option<u64> {
        self.ticks.lock().deletions.get(id).copied()
    }
}

#[async_trait]
impl Watcher for Durable {
    async fn after_commit(&self, committed: Committed) -> store::Result<()> {
        let (now, mut ticks) = (self.cloud.tick(), self.ticks.lock());
        let mut gone = committed.removed;
        for entry in committed.put.iter().filter(|entry| entry.kind == Kind::Managed) {
            match (entry.pending, entry.object.id.as_str()) {
                (Some(pending), _) => {
                    let method = match pending.intent {
                        Intent::Create => Method::Create,
                        Intent::Update => Method::Update,
                        _ => Method::Delete,
                    };
                    ticks.intents.entry((entry.urn.clone(), method)).or_insert(now);
                }
                (None, Some(id)) if entry.exists() => {
                    ticks.results.entry((id.into(), entry.object.outputs["revision"].clone())).or_insert(now);
                    ticks.ids.insert(entry.key, id.into());
                }
                (None, _) => gone.push(entry.key),
            }
        }
        for key in gone {
            if let Some(id) = ticks.ids.remove(&key) {
                ticks.deletions.insert(id, now);
            }
        }
        Ok(())
    }
}
