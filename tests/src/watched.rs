//! A store that shows each commit to a test, and lets the test delay or fail it.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::keys::KeyService;
use stepwright::model::{Entry, Key};
use stepwright::store::{Batch, Contents, Lease, Result, Row, Store};
use stepwright::{Engine, Stack, async_trait};

/// How the name of an entry's row begins. Its key follows, in hexadecimal.
const ENTRY_ROW: &str = "s/e/";

/// What one commit did to the entries.
#[derive(Debug)]
pub struct Committed {
    /// Those that it added or changed, without their secrets.
    pub put: Vec<Arc<Entry>>,
    /// Those that it removed.
    pub removed: Vec<Key>,
}

/// Sees every commit of a [`Watched`] store. An error from either method is the commit's.
#[async_trait]
pub trait Watcher: Send + Sync + 'static {
    /// The store is about to be written.
    async fn before_commit(&self) -> Result<()> {
        Ok(())
    }

    /// The store has been written, and the engine does not know it yet.
    async fn after_commit(&self, committed: Committed) -> Result<()>;
}

/// A store with a [`Watcher`].
pub struct Watched<S> {
    store: S,
    watcher: Arc<dyn Watcher>,
    decoder: Decoder,
}

impl<S> Watched<S> {
    /// `store`, watched by `watcher`.
    pub fn new(store: S, watcher: Arc<impl Watcher>) -> Watched<S> {
        let tray = Arc::new(Tray::default());
        let engine = Engine::builder().store(tray.clone()).build().expect("it has a store");
        Watched { store, watcher, decoder: Decoder { tray, stack: engine.stack("any", "any").expect("a valid name") } }
    }
}

#[async_trait]
impl<S: Store> Store for Watched<S> {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        self.store.load(stack, prefix).await
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        let lease = self.store.lock(stack, holder).await?;
        Ok(Box::new(WatchedLease { lease, watcher: self.watcher.clone(), decoder: self.decoder.clone() }))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        self.store.stacks().await
    }

    fn fallback_keys(&self) -> Option<Arc<dyn KeyService>> {
        self.store.fallback_keys()
    }
}

struct WatchedLease {
    lease: Box<dyn Lease>,
    watcher: Arc<dyn Watcher>,
    decoder: Decoder,
}

#[async_trait]
impl Lease for WatchedLease {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        let committed = self.decoder.decode(&batch).await;
        self.watcher.before_commit().await?;
        self.lease.commit(batch).await?;
        self.watcher.after_commit(committed).await
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.lease.release().await
    }
}

/// Reads a batch as the next run would, by showing it to another engine as a whole stack.
#[derive(Clone)]
struct Decoder {
    tray: Arc<Tray>,
    stack: Stack,
}

impl Decoder {
    async fn decode(&self, batch: &Batch) -> Committed {
        *self.tray.0.lock() = batch.puts.iter().filter(|row| row.name.starts_with(ENTRY_ROW)).cloned().collect();
        let snapshot = self.stack.snapshot_without_secrets().await.expect("what is committed can be read");
        let keys = batch.deletes.iter().filter_map(|name| name.strip_prefix(ENTRY_ROW));
        Committed {
            put: snapshot.entries().cloned().collect(),
            removed: keys.map(|key| Key(u64::from_str_radix(key, 16).expect("a key in hexadecimal"))).collect(),
        }
    }
}

#[derive(Default)]
struct Tray(Mutex<Vec<Row>>);

#[async_trait]
impl Store for Tray {
    async fn load(&self, _: &str, _: &str) -> Result<Contents> {
        Ok(Contents::new(0, std::mem::take(&mut self.0.lock())))
    }

    async fn lock(&self, _: &str, _: &str) -> Result<Box<dyn Lease>> {
        unreachable!("a decoder only reads")
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
