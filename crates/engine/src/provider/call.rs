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
    run: Arc<CallingRun>,
    /// Cancels this call alone.
    cancellation: CancellationToken,
    pub(crate) timeout: Option<Duration>,
    idempotency_key: String,
    /// Set on its way to a provider that no factory has given them to.
    pub(crate) settings: OnceLock<Map>,
    notes: Mutex<Vec<Note>>,
}

/// What all the calls of one run share.
#[derive(Clone, Debug)]
pub(crate) struct CallingRun {
    pub folder: Arc<Path>,
    pub cancellation: CancellationToken,
    pub is_preview: bool,
    pub environment: Environment,
    /// `None` outside a run.
    pub cleanups: Option<Cleanups>,
    /// `None` outside a run.
    pub neighbours: Option<Neighbours>,
    pub messenger: Messenger,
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
        let (cancellation, is_preview, environment, cleanups, neighbours, messenger) = Default::default();
        let folder = folder.as_ref().into();
        let run = CallingRun { folder, cancellation, is_preview, environment, cleanups, neighbours, messenger };
        Call::within(Arc::new(run), idempotency_key.into(), None)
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

    pub(crate) fn within(run: Arc<CallingRun>, idempotency_key: String, timeout: Option<Duration>) -> Call {
        let (cancellation, settings, notes) = Default::default();
        Call { run, cancellation, timeout, idempotency_key, settings, notes }
    }

    /// The stack's folder, where relative paths start.
    pub fn folder(&self) -> &Path {
        &self.run.folder
    }

    /// The run's environment, for reading variables and for any process that the provider starts.
    pub fn environment(&self) -> &Environment {
        &self.run.environment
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
        self.run.is_preview
    }

    /// Whether the call should return early, with whatever it has done.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled() || self.run.cancellation.is_cancelled()
    }

    /// Waits until the call should return early.
    pub async fn cancelled(&self) {
        self.run.cancellation.run_until_cancelled(self.cancellation.cancelled()).await;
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
        &self.run.messenger
    }

    /// The outputs of a stack in the run's store, of this project or else of the run's own; `None` if there is no such
    /// stack. Nothing else of it is loaded. An output with a secret that the engine's keys do not open is a secret
    /// unknown.
    #[doc(hidden)]
    pub async fn outputs_of(&self, project: Option<&str>, stack: &str) -> super::Result<Option<Map>> {
        let Some(neighbours) = &self.run.neighbours else { return Ok(None) };
        neighbours.outputs(project, stack).await.map_err(ProviderError::failed)
    }

    /// Has `cleanup` awaited when the run ends, however it ends, and before its providers are closed. It is for what
    /// must last as long as the run, such as a lease. An error is a warning. Outside a run it is only dropped.
    pub fn when_run_ends(&self, cleanup: impl Future<Output = super::Result<()>> + Send + 'static) {
        if let Some(cleanups) = &self.run.cleanups {
            cleanups.add(Box::pin(cleanup));
        }
    }

    /// Takes what the provider has reported so far.
    pub fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }
}
