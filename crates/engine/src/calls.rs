//! Calling code that is not the engine's: providers and hooks.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use stepwright_model::Urn;
use tokio::time::Instant;
use tracing::Instrument;

use crate::cleanups::Cleanups;
use crate::provider::{self, Call, CallingRun, Messenger, Note, ProviderError};
use crate::reporter::Reporter;
use crate::signals::Signals;
use crate::wording::panic_message;
use crate::{Activity, Diagnostic, Severity};

#[derive(Clone)]
pub(crate) struct Calls {
    pub reporter: Arc<Reporter>,
    pub signals: Signals,
    pub is_preview: bool,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub cleanups: Cleanups,
    pub run: Arc<CallingRun>,
}

impl Calls {
    /// The circumstances of a call that changes nothing.
    pub(crate) fn looking(&self) -> Call {
        self.reading(None)
    }

    /// The circumstances of a read, which may have a timeout of its own.
    pub(crate) fn reading(&self, timeout: Option<Duration>) -> Call {
        self.changing(String::new(), timeout)
    }

    /// The circumstances of one attempt at a change, which may have a timeout of its own.
    pub(crate) fn changing(&self, idempotency_key: String, timeout: Option<Duration>) -> Call {
        Call::within(self.run.clone(), idempotency_key, timeout.or(self.timeout))
    }

    /// The same, for a preview that the user does not follow.
    pub(crate) fn for_a_quiet_preview(&self) -> Calls {
        let reporter = self.reporter.quiet();
        let run = CallingRun { is_preview: true, messenger: Messenger::to(&reporter), ..CallingRun::clone(&self.run) };
        Calls { reporter, is_preview: true, run: Arc::new(run), ..self.clone() }
    }

    /// Does what providers have left for the end of the run, unless that is abandoned.
    pub(crate) async fn clean_up(&self) {
        for error in self.signals.abandon.run_until_cancelled(self.cleanups.run()).await.unwrap_or_default() {
            self.reporter.say(Diagnostic::new(
                Severity::Warning,
                None,
                self.reporter.secrets.redact(&error.to_string()),
            ));
        }
    }

    /// Awaits the answer to a call. A panic, a hang or an abandoned run gives an unknown outcome, and
    /// nothing that the callee says keeps the text of a secret.
    pub(crate) async fn watch<T>(
        &self,
        urn: &Urn,
        method: &'static str,
        call: &Call,
        answer: impl Future<Output = provider::Result<T>>,
    ) -> provider::Result<T> {
        let began = Instant::now();
        let overdue = async {
            let Some(limit) = call.timeout else { return std::future::pending().await };
            tokio::time::sleep(limit).await;
            call.cancel();
            tokio::time::sleep(self.grace).await;
            limit
        };
        let answer = AssertUnwindSafe(answer).catch_unwind().instrument(tracing::info_span!("provider_call", method));
        let lost = |why: String| Err(ProviderError::unknown_outcome(why));
        let result = tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|panic| lost(format!("`{method}` panicked: {}", panic_message(&*panic)))),
            limit = overdue => lost(format!("`{method}` gave no answer within its timeout of {limit:?}")),
            () = self.signals.abandon.cancelled() => lost(format!("the call of `{method}` was abandoned")),
        };
        self.reporter.spent(urn, Activity::Provider(method), began);
        let secrets = &self.reporter.secrets;
        if let Some(left) = result.as_ref().err().and_then(ProviderError::object) {
            secrets.add_map(&left.outputs);
        }
        for note in call.take_notes() {
            let (severity, message) = match note {
                Note::Warning(message) => (Severity::Warning, message),
                Note::Information(message) => (Severity::Info, message),
            };
            self.reporter.say(Diagnostic::new(severity, Some(urn), secrets.redact(&message)));
        }
        result.map_err(|error| error.reworded(|message| secrets.redact(message)))
    }
}
