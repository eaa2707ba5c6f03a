//! The circumstances of one call to a provider.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use stepwright_model::Map;
use tokio_util::sync::CancellationToken;

use super::{Environment, Messenger, ProviderError};
use crate::cleanups::Cleanups;
use crate::state::Neighbours;

/// The circumstances of one call to a provider, and its way to say something beside its result.
#[derive(Debug)]
pub struct Call {
    pub(crate) folder: Arc<Path>,
    pub(crate) cancellation: CancellationToken,
    pub(crate) timeout: Option<Duration>,
    pub(crate) idempotency_key: String,
    pub(crate) preview: bool,
    pub(crate) environment: Environment,
    /// Set on its way to a provider that no factory has given them to.
    pub(crate) settings: OnceLock<Map>,
    /// `None` outside a run.
    pub(crate) cleanups: Option<Cleanups>,
    /// `None` outside a run.
    pub(crate) neighbours: Option<Neighbours>,
    pub(crate) messenger: Messenger,
    notes: Mutex<Vec<Note>>,
}

/// Something that a provider said beside its result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// From [`Call::warn`].
    Warning(String),
    /// From [`Call::inform`].
    Information(String),
}

impl Call {
    /// A call outside any run, for testing a provider directly.
    pub fn new(folder: impl AsRef<Path>, idempotency_key: impl Into<String>) -> Call {
        Call::within(folder.as_ref().into(), CancellationToken::new(), idempotency_key.into())
    }

    /// Tells the call to return early, as cancelling its run would. For testing a provider directly.
    ///
    /// ```
    /// let call = stepwright::provider::Call::new(".", "");
    /// call.cancel();
    /// assert!(call.is_cancelled());
    /// ```
    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    pub(crate) fn within(folder: Arc<Path>, cancellation: CancellationToken, idempotency_key: String) -> Call {
        let (timeout, preview, environment, settings, cleanups, neighbours, messenger, notes) = Default::default();
        Call {
            folder,
            cancellation,
            timeout,
            idempotency_key,
            preview,
            environment,
            settings,
            cleanups,
            neighbours,
            messenger,
            notes,
        }
    }

    /// The stack's folder, where relative paths start.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The run's environment, for reading variables and for any process that the provider starts.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// For a provider that was given to [`EngineBuilder::provider`](crate::EngineBuilder::provider): the settings that
    /// the program has for this call. Empty for one that a [`Factory`](super::Factory) made with its settings.
    pub fn settings(&self) -> &Map {
        self.settings.get_or_init(Map::new)
    }

    /// Names this attempt at a change, and is the same when a create is repeated after a crash.
    /// Empty for calls that change nothing.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// How long the call may take. After that it is cancelled, and after a grace period abandoned.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Whether the call is part of a preview.
    pub fn is_preview(&self) -> bool {
        self.preview
    }

    /// Whether the call should return early, with whatever it has done.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Waits until the call should return early.
    pub async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }

    /// Reports a warning about the resource, once the call has ended.
    pub fn warn(&self, message: impl Into<String>) {
        self.notes.lock().push(Note::Warning(message.into()));
    }

    /// Reports something about the resource that is worth knowing, once the call has ended.
    pub fn inform(&self, message: impl Into<String>) {
        self.notes.lock().push(Note::Information(message.into()));
    }

    /// For what should not wait until the call has ended.
    pub fn messenger(&self) -> &Messenger {
        &self.messenger
    }

    /// The outputs of a stack in the run's store, of this project or else of the run's own; `None` if there is no such
    /// stack. Nothing else of it is loaded. An output with a secret that the engine's keys do not open is a secret
    /// unknown.
    #[doc(hidden)]
    pub async fn outputs_of(&self, project: Option<&str>, stack: &str) -> super::Result<Option<Map>> {
        let Some(neighbours) = &self.neighbours else { return Ok(None) };
        neighbours.outputs(project, stack).await.map_err(ProviderError::failed)
    }

    /// Has `cleanup` awaited when the run ends, however it ends, and before its providers are closed. It is for what
    /// must last as long as the run, such as a lease. An error is a warning. Outside a run it is only dropped.
    pub fn when_run_ends(&self, cleanup: impl Future<Output = super::Result<()>> + Send + 'static) {
        if let Some(cleanups) = &self.cleanups {
            cleanups.add(Box::pin(cleanup));
        }
    }

    /// Takes what the provider has reported so far.
    pub fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }
}
