//! Where state is kept.
//!
//! A store knows nothing of resources. For each stack it keeps named rows of opaque bytes and a
//! sequence number, and lets one holder at a time change them. Secrets are sealed before they
//! reach it.

mod memory;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

pub use memory::Memory;

use crate::keys::KeyService;

/// What a store's method returns.
pub type Result<T> = std::result::Result<T, StoreError>;

/// Keeps the rows of any number of stacks. A stack's name is any text, such as `shop/prod`.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The rows whose names start with `prefix`, as of one commit. Needs no lock, and writes
    /// nothing. A stack that was never written has no rows and sequence 0.
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents>;

    /// Makes `holder` the stack's only writer, or fails with [`StoreErrorKind::Locked`] naming the
    /// present one. The lock of a holder that has died must come free by itself.
    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>>;

    /// The names of the stacks that have been written, sorted.
    async fn stacks(&self) -> Result<Vec<String>>;

    /// Whether a stack has been written. Worth overriding where a load reads more than the rows that it gives.
    async fn exists(&self, stack: &str) -> Result<bool> {
        // No row's name starts with this.
        Ok(self.load(stack, "~").await?.sequence > 0)
    }

    /// What protects secrets when the engine is given no key service. A store that others can
    /// reach has none, and so cannot be written without one.
    fn fallback_keys(&self) -> Option<Arc<dyn KeyService>> {
        None
    }
}

/// The right to write one stack. Dropping it frees the lock too, though perhaps not at once.
#[async_trait]
pub trait Lease: Send + 'static {
    /// Applies the whole batch or none of it, raises the sequence by one, and returns once that is
    /// durable. Fails with [`StoreErrorKind::Fenced`] if the lease was lost or the sequence is not
    /// the expected one.
    ///
    /// After [`StoreErrorKind::Unavailable`] the engine sends the same batch again. If the first
    /// attempt did take effect, the second must succeed and change nothing.
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()>;

    /// Erases the stack, all or nothing, so that it loads as one that was never written. Fails with
    /// [`StoreErrorKind::Fenced`] if the lease was lost or the sequence is not the `expected` one. The lease is only
    /// released afterwards. Without this, the store's stacks cannot be [removed](crate::Stack::remove).
    async fn remove(&mut self, _expected: u64) -> Result<()> {
        Err(StoreError::new(StoreErrorKind::Failed, "this store cannot remove a stack"))
    }

    /// Frees the lock.
    async fn release(self: Box<Self>) -> Result<()>;
}

/// A name and its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Short ASCII text, unique in its stack.
    pub name: String,
    /// What is stored.
    pub bytes: Vec<u8>,
}

/// What [`Store::load`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// How many commits the stack has had.
    pub sequence: u64,
    /// The rows, sorted by name.
    pub rows: Vec<Row>,
}

impl Contents {
    /// These rows, as of this commit.
    pub fn new(sequence: u64, rows: Vec<Row>) -> Contents {
        Contents { sequence, rows }
    }
}

/// One transaction. No name comes twice in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The sequence that the stack must have before it.
    pub expected: u64,
    /// Rows to add or overwrite.
    pub puts: Vec<Row>,
    /// The names of rows to remove, which need not exist.
    pub deletes: Vec<String>,
}

impl Batch {
    /// A transaction on a stack at sequence `expected`.
    pub fn new(expected: u64, puts: Vec<Row>, deletes: Vec<String>) -> Batch {
        Batch { expected, puts, deletes }
    }
}

/// A store could not do as asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
}

/// What the engine should do about a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// Someone else holds the stack. Wait, or give up.
    Locked,
    /// This holder may write no more.
    Fenced,
    /// The fault may pass, as when a connection is lost or a disk is full. Try again.
    Unavailable,
    /// What is stored is damaged, and must not be overwritten.
    Corrupt,
    /// What is stored has a newer format than this version reads.
    TooNew,
    /// Trying again will not help, as when access is denied.
    Failed,
}

impl StoreError {
    /// An error whose message says what happened and where.
    pub fn new(kind: StoreErrorKind, message: impl fmt::Display) -> StoreError {
        StoreError { kind, message: message.to_string() }
    }

    /// The stack is held by `holder`.
    pub fn locked(stack: &str, holder: &str) -> StoreError {
        StoreError::new(StoreErrorKind::Locked, format_args!("the stack {stack} is locked by {holder}"))
    }

    /// What to do about it.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        S::load(self, stack, prefix).await
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        S::lock(self, stack, holder).await
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        S::stacks(self).await
    }

    async fn exists(&self, stack: &str) -> Result<bool> {
        S::exists(self, stack).await
    }

    fn fallback_keys(&self) -> Option<Arc<dyn KeyService>> {
        S::fallback_keys(self)
    }
}
