//! The store that forgets.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Batch, Contents, Lease, Result, Row, Store, StoreError, StoreErrorKind};
use crate::keys::{KeyService, RawKey};

/// Keeps state for as long as it or one of its clones lives.
#[derive(Clone)]
pub struct Memory {
    stacks: Arc<Mutex<BTreeMap<String, Shelf>>>,
    keys: Arc<RawKey>,
}

#[derive(Default)]
struct Shelf {
    sequence: u64,
    rows: BTreeMap<String, Vec<u8>>,
    holder: Option<String>,
}

impl Memory {
    /// An empty store.
    pub fn new() -> Memory {
        Memory { stacks: Arc::default(), keys: Arc::new(RawKey::random()) }
    }
}

impl Default for Memory {
    fn default() -> Memory {
        Memory::new()
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for Memory {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        let stacks = self.stacks.lock();
        let Some(shelf) = stacks.get(stack) else { return Ok(Contents::default()) };
        let rows = shelf.rows.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
        Ok(Contents::new(
            shelf.sequence,
            rows.map(|(name, bytes)| Row { name: name.clone(), bytes: bytes.clone() }).collect(),
        ))
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        let mut stacks = self.stacks.lock();
        let shelf = stacks.entry(stack.into()).or_default();
        if let Some(present) = &shelf.holder {
            return Err(StoreError::locked(stack, present));
        }
        shelf.holder = Some(holder.into());
        Ok(Box::new(Held { store: self.clone(), stack: stack.into() }))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        Ok(self.stacks.lock().iter().filter(|(_, shelf)| shelf.sequence > 0).map(|(name, _)| name.clone()).collect())
    }

    fn fallback_keys(&self) -> Option<Arc<dyn KeyService>> {
        Some(self.keys.clone())
    }
}

struct Held {
    store: Memory,
    stack: String,
}

impl Held {
    fn shelf_at<'a>(&self, expected: u64, stacks: &'a mut BTreeMap<String, Shelf>) -> Result<&'a mut Shelf> {
        let shelf = stacks.entry(self.stack.clone()).or_default();
        if shelf.sequence != expected {
            let message = format!("the stack {} is at commit {}, not {expected}", self.stack, shelf.sequence);
            return Err(StoreError::new(StoreErrorKind::Fenced, message));
        }
        Ok(shelf)
    }
}

#[async_trait]
impl Lease for Held {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        let mut stacks = self.store.stacks.lock();
        let shelf = self.shelf_at(batch.expected, &mut stacks)?;
        let batch = Arc::unwrap_or_clone(batch);
        for name in &batch.deletes {
            shelf.rows.remove(name);
        }
        shelf.rows.extend(batch.puts.into_iter().map(|row| (row.name, row.bytes)));
        shelf.sequence += 1;
        Ok(())
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        let mut stacks = self.store.stacks.lock();
        let shelf = self.shelf_at(expected, &mut stacks)?;
        (shelf.sequence, shelf.rows) = Default::default();
        Ok(())
    }

    async fn release(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut stacks = self.store.stacks.lock();
        match stacks.get_mut(&self.stack) {
            Some(shelf) if shelf.sequence > 0 => shelf.holder = None,
            _ => drop(stacks.remove(&self.stack)),
        }
    }
}
