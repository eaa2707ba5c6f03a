//! A store that checks the state after every commit, remembers all that was written, and fails on
//! request.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::store::{Batch, Contents, Lease, Memory, Result, Row, Store, StoreError, StoreErrorKind};
use stepwright::{Engine, Snapshot, async_trait};

#[derive(Clone)]
pub(crate) struct Watched {
    memory: Memory,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    batches: Vec<Arc<Batch>>,
    outage: Option<StoreErrorKind>,
    violations: Vec<String>,
    unchecked: bool,
    silent: bool,
    panicking: bool,
    delay: Option<Duration>,
    most_pending: usize,
}

impl Watched {
    pub(crate) fn new() -> Watched {
        Watched { memory: Memory::new(), notes: Arc::default() }
    }

    /// For large stacks, since each check reads the whole state.
    pub(crate) fn stop_checking(&self) {
        self.notes.lock().unchecked = true;
    }

    /// Makes every commit that starts from now on hang, or work again.
    pub(crate) fn set_silent(&self, silent: bool) {
        self.notes.lock().silent = silent;
    }

    /// Makes every commit fail in this way, or with `None`, work again.
    pub(crate) fn set_outage(&self, outage: Option<StoreErrorKind>) {
        self.notes.lock().outage = outage;
    }

    /// Makes every commit take this long.
    pub(crate) fn set_delay(&self, delay: Duration) {
        self.notes.lock().delay = Some(delay);
    }

    /// The most changes that were ever pending in the store at once.
    pub(crate) fn most_pending(&self) -> usize {
        self.notes.lock().most_pending
    }

    pub(crate) fn set_panicking(&self, panicking: bool) {
        self.notes.lock().panicking = panicking;
    }

    /// The commits since the last call.
    pub(crate) fn take_batches(&self) -> Vec<Arc<Batch>> {
        std::mem::take(&mut self.notes.lock().batches)
    }

    pub(crate) fn violations(&self) -> Vec<String> {
        self.notes.lock().violations.clone()
    }

    /// Notes a violation, unless `rule` holds of what is stored for `shop/NAME`.
    pub(super) async fn require(&self, name: &str, rule: impl FnOnce(Snapshot) -> Option<String>) {
        if self.notes.lock().unchecked {
            return;
        }
        let reader = Engine::builder().store(self.memory.clone()).build().unwrap();
        let stored = reader.stack("shop", name).unwrap().snapshot_without_secrets().await;
        let violation = stored.map_or_else(|error| Some(error.to_string()), rule);
        self.notes.lock().violations.extend(violation);
    }

    pub(crate) async fn rows(&self) -> Vec<Row> {
        self.memory.load("shop/dev", "").await.unwrap().rows
    }

    /// Writes behind the engine's back.
    pub(crate) async fn write(&self, puts: Vec<Row>, deletes: Vec<String>) {
        let sequence = self.memory.load("shop/dev", "").await.unwrap().sequence;
        let mut lease = self.memory.lock("shop/dev", "the test").await.unwrap();
        lease.commit(Arc::new(Batch::new(sequence, puts, deletes))).await.unwrap();
    }

    /// Replaces some text in the one row of the state that holds `marker`.
    pub(crate) async fn rewrite(&self, marker: &str, from: &str, to: &str) {
        let rows = self.rows().await.into_iter().map(|row| (row.name, String::from_utf8(row.bytes).unwrap()));
        let found: Vec<_> = rows.filter(|(name, text)| name.starts_with("s/") && text.contains(marker)).collect();
        let [(name, text)] = &found[..] else { panic!("{marker} is in {found:?}") };
        assert!(text.contains(from), "{from} is not in {text}");
        self.write(vec![Row { name: name.clone(), bytes: text.replacen(from, to, 1).into() }], Vec::new()).await;
    }
}

#[async_trait]
impl Store for Watched {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        self.memory.load(stack, prefix).await
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        let lease = self.memory.lock(stack, holder).await?;
        Ok(Box::new(Held { lease, store: self.clone(), name: stack.trim_start_matches("shop/").into() }))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        self.memory.stacks().await
    }
}

struct Held {
    lease: Box<dyn Lease>,
    store: Watched,
    name: String,
}

#[async_trait]
impl Lease for Held {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        // Lets whatever does not wait for the commit run ahead of it.
        tokio::task::yield_now().await;
        let delay = self.store.notes.lock().delay;
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        if self.store.notes.lock().silent {
            std::future::pending::<()>().await;
        }
        assert!(!self.store.notes.lock().panicking, "the driver broke");
        if let Some(kind) = self.store.notes.lock().outage {
            return Err(StoreError::new(kind, "the disk is full"));
        }
        self.lease.commit(batch.clone()).await?;
        self.store.notes.lock().batches.push(batch);
        let check = |stored: Snapshot| {
            let mut notes = self.store.notes.lock();
            notes.most_pending = notes.most_pending.max(stored.entries().filter(|it| it.pending.is_some()).count());
            stored.check().err().map(|fault| fault.to_string())
        };
        self.store.require(&self.name, check).await;
        Ok(())
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        self.lease.remove(expected).await
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.lease.release().await
    }
}
