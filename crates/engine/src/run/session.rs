//! What the scheduler and the workers of one run share.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use stepwright_model::{Intent, Key, Pending, Snapshot, Status, Urn, Value};
use tokio::time::Instant;
use tracing::Instrument;

use super::providers::Bindings;
use super::{Request, Signals};
use crate::cipher::random_bytes;
use crate::engine::Settings;
use crate::journal::Journal;
use crate::plan::Promises;
use crate::provider::{self, Call, Note, ProviderError};
use crate::state::Handles;
use crate::wording::panic_message;
use crate::writer::Ledger;
use crate::{Activity, Diagnostic, ErrorKind, Plan};

pub(crate) struct Session {
    pub request: Request,
    pub ledger: Ledger,
    pub journal: Arc<Journal>,
    pub signals: Signals,
    /// What a preview has promised so far.
    pub promises: Mutex<Promises>,
    pub memory: Mutex<Memory>,
    pub skipped_by_preview: HashSet<Urn>,
    pub(super) bindings: Bindings,
    base: OnceLock<Snapshot>,
    pinned: OnceLock<HashSet<Key>>,
    handles: OnceLock<Handles>,
    lineage: String,
    seed: [u8; 32],
    next_key: AtomicU64,
    /// Starts at random, so that a stack restored from an old copy repeats no idempotency key.
    next_attempt: AtomicU64,
}

/// What workers need to know of one another.
#[derive(Default)]
pub(crate) struct Memory {
    /// In a preview: the entries that are to be deleted ahead of their replacements.
    pub deleted_first: HashSet<Key>,
    /// The entries whose cut-off creates this run has finished.
    pub resumed: HashSet<Key>,
    /// The entries that the program protects, if it has been run to its end to find the providers' settings.
    pub protected: Option<HashSet<Key>>,
    /// In a preview: whether the plugin of each provider that deletes need was found.
    pub has_plugin: HashMap<Key, bool>,
    /// The cut-off creates that a registration has been blocked by.
    pub advised: HashSet<Key>,
    pub owners: crate::worker::Owners,
    /// The entries whose objects an import may have read, each with that import.
    pub maybe_imported: HashMap<Key, Urn>,
}

impl Session {
    pub(super) fn new(
        request: Request,
        ledger: Ledger,
        journal: Arc<Journal>,
        signals: Signals,
        lineage: String,
        run: u32,
    ) -> Session {
        let seed = request.plan.as_ref().map_or_else(random_bytes, |plan| plan.promises().seed);
        Session {
            skipped_by_preview: request.plan.as_ref().map(Plan::skipped).unwrap_or_default(),
            request,
            ledger,
            journal,
            signals,
            promises: Mutex::new(Promises { seed, ..Promises::default() }),
            memory: Mutex::default(),
            bindings: Bindings::default(),
            base: OnceLock::new(),
            pinned: OnceLock::new(),
            handles: OnceLock::new(),
            lineage,
            seed,
            next_key: AtomicU64::new(u64::from(run) << 32),
            next_attempt: AtomicU64::new(u64::from_le_bytes(random_bytes()) >> 12),
        }
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.request.preview
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.signals.halt.is_cancelled()
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.request.plan.as_ref()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.request.stack.engine().0.settings
    }

    /// The state that the program is compared with: after reading and recovery, before any step.
    pub(crate) fn base(&self) -> &Snapshot {
        self.base.get_or_init(Snapshot::default)
    }

    pub(super) fn set_base(&self, snapshot: Snapshot) {
        self.base.set(snapshot).ok();
    }

    /// Whether an object that a cut-off create may have made needs this entry, however indirectly.
    pub(crate) fn is_pinned(&self, key: Key) -> bool {
        let pinned = self.pinned.get_or_init(|| {
            let creating = self.base().entries().filter(|entry| entry.status == Status::Creating);
            crate::scheduler::needed_by(self.base(), creating.map(|entry| entry.key))
        });
        pinned.contains(&key)
    }

    pub(crate) fn handles(&self) -> &Handles {
        self.handles.get_or_init(|| Handles::of(self.base()))
    }

    pub(crate) fn fresh_key(&self) -> Key {
        Key(self.next_key.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn fresh_attempt(&self, intent: Intent) -> Pending {
        Pending::new(intent, self.next_attempt.fetch_add(1, Ordering::Relaxed))
    }

    /// Text that no other stack or number gives.
    pub(crate) fn unique_name(&self, number: u64) -> String {
        format!("{}-{number:x}", self.lineage)
    }

    pub(crate) fn seed_for(&self, urn: &Urn) -> [u8; 32] {
        Sha256::new().chain_update(self.seed).chain_update(urn.as_str()).finalize().into()
    }

    /// Fails the run, and starts nothing new unless it was asked to go on. A preview always does.
    pub(crate) fn fail(&self, kind: ErrorKind, diagnostic: Diagnostic) {
        self.journal.fail(kind, diagnostic);
        if !self.request.continue_on_error {
            self.halt();
        }
    }

    /// Fails the run for a fault in what was asked, after which it is not safe to go on.
    pub(crate) fn refuse(&self, kind: ErrorKind, diagnostic: Diagnostic) {
        self.journal.fail(kind, diagnostic);
        self.halt();
    }

    pub(crate) fn halt(&self) {
        if !self.is_preview() {
            self.signals.halt.cancel();
        }
    }

    /// Reports work that must wait for a person. It stops nothing else, and a preview still gives a
    /// plan for the rest.
    pub(crate) fn block(&self, urn: &Urn, message: impl std::fmt::Display) {
        if self.is_preview() {
            self.journal.warn(Some(urn), message);
        } else {
            self.journal.fail_later(ErrorKind::Unresolved, Diagnostic::error(Some(urn), message));
        }
    }

    /// The circumstances of a call; with `attempt`, of one that changes something.
    pub(crate) fn call(&self, attempt: Option<Pending>, timeout: Option<Duration>) -> Call {
        let timeout = timeout.or(self.settings().call_timeout);
        let cancellation = self.signals.cancel.child_token();
        let key = attempt.map(|pending| self.unique_name(pending.attempt)).unwrap_or_default();
        let mut call = Call::within(self.request.stack.shared_folder(), cancellation, key);
        (call.timeout, call.preview) = (timeout, self.is_preview());
        call
    }

    /// Awaits a provider's answer. A panic, a hang or an abandoned run gives an unknown outcome, and
    /// nothing that the provider says keeps the text of a secret in `seen`.
    pub(crate) async fn watch<T>(
        &self,
        (urn, method): (&Urn, &'static str),
        call: &Call,
        seen: &[Value],
        answer: impl Future<Output = provider::Result<T>>,
    ) -> provider::Result<T> {
        let began = Instant::now();
        let overdue = async {
            let Some(limit) = call.timeout else { return std::future::pending().await };
            tokio::time::sleep(limit).await;
            call.cancel();
            tokio::time::sleep(self.settings().grace).await;
            limit
        };
        let answer = AssertUnwindSafe(answer).catch_unwind().instrument(tracing::info_span!("provider_call", method));
        let lost = |why: String| Err(ProviderError::unknown_outcome(why));
        let result = tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|panic| lost(format!("the provider panicked in `{method}`: {}", panic_message(&*panic)))),
            limit = overdue => lost(format!("the provider did not answer `{method}` within its timeout of {limit:?}")),
            () = self.signals.abandon.cancelled() => lost(format!("the call of `{method}` was abandoned")),
        };
        self.journal.spent(urn, Activity::Provider(method), began);
        for note in call.take_notes() {
            match note {
                Note::Warning(message) => self.journal.warn(Some(urn), self.journal.redact(&message, seen)),
                Note::Information(message) => self.journal.inform(Some(urn), self.journal.redact(&message, seen)),
            }
        }
        result.map_err(|error| {
            let left = error.object().map(|object| Value::from(object.outputs.clone()));
            let seen: Vec<Value> = seen.iter().cloned().chain(left).collect();
            error.reworded(|message| self.journal.redact(message, &seen))
        })
    }
}
