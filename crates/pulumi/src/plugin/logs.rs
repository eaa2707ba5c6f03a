//! What a plugin says beside its answers: passed on at once, to the run and the resource that it concerns.

use std::collections::HashMap;

use parking_lot::Mutex;
use stepwright::provider::{Call, Messenger};
use stepwright::{Map, Severity, Urn};
use stepwright_internal::SecretTexts;
use tonic::Status;

use crate::grpc::{Request, Response, Service, unary};
use crate::monitor::ECHO;
use crate::proto::{LogRequest, Logged, RequirePulumiVersionRequest};
use crate::version;

/// The engine, as one plugin process sees it. Several runs may share that process.
#[derive(Default)]
pub(super) struct Logs {
    /// Every secret that has passed either way, to keep them out of what the plugin says.
    secrets: Mutex<SecretTexts>,
    audience: Mutex<Audience>,
}

#[derive(Default)]
struct Audience {
    /// Each resource with a call under way, by the URN that the plugin knows it by.
    under_way: HashMap<String, (Urn, Messenger)>,
    /// The run that called last, which hears all the rest.
    latest: Messenger,
}

/// A resource, and the URN that a plugin knows it by.
pub(super) struct Subject {
    pub(super) urn: Urn,
    pub(super) spelt: Urn,
}

/// Lasts as long as a call.
pub(super) struct Listening<'a>(&'a Logs, Option<&'a Subject>);

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.1.map(|subject| self.0.audience.lock().under_way.remove(subject.spelt.as_str()));
    }
}

impl Logs {
    pub(super) fn listen<'a>(&'a self, subject: Option<&'a Subject>, call: &Call) -> Listening<'a> {
        let mut audience = self.audience.lock();
        audience.latest = call.messenger().clone();
        audience.under_way.extend(subject.map(|it| (it.spelt.to_string(), (it.urn.clone(), call.messenger().clone()))));
        Listening(self, subject)
    }

    pub(super) fn remember_secrets(&self, values: &Map) {
        values.values().filter(|value| value.has_secret()).for_each(|value| self.secrets.lock().add(value));
    }

    pub(super) fn redact(&self, message: &str) -> String {
        self.secrets.lock().redact(message.trim_end())
    }

    /// A line of the plugin's output, which says nothing of the resource that it concerns.
    pub(super) fn printed(&self, line: &str) {
        self.pass_on(Logged::Diagnostic(Severity::Info), "", line);
    }

    fn pass_on(&self, kind: Logged, urn: &str, message: &str) {
        if matches!(kind, Logged::Debugging) || message.trim().is_empty() || message.contains(ECHO) {
            return;
        }
        let (urn, messenger) = {
            let audience = self.audience.lock();
            let under_way = audience.under_way.get(urn).map(|(urn, messenger)| (Some(urn.clone()), messenger.clone()));
            under_way.unwrap_or_else(|| (urn.parse().ok(), audience.latest.clone()))
        };
        match (kind, urn) {
            (Logged::Status, Some(urn)) => messenger.progress(&urn, &self.redact(message)),
            // Only the answer to a call can fail it.
            (Logged::Diagnostic(Severity::Error), urn) => {
                messenger.log(Severity::Warning, urn.as_ref(), &self.redact(message));
            }
            (Logged::Diagnostic(severity), urn) => messenger.log(severity, urn.as_ref(), &self.redact(message)),
            _ => {}
        }
    }
}

impl Service for Logs {
    async fn serve(&self, method: &str, request: Request) -> Response {
        let log = |log: LogRequest| async move {
            self.pass_on(log.kind(), &log.urn, &log.message);
            Ok(())
        };
        let require = |it: RequirePulumiVersionRequest| async move {
            version::require(&it.pulumi_version_range).map_err(|error| Status::unknown(error.to_string()))
        };
        match method {
            "Log" => unary(request, log).await,
            "RequirePulumiVersion" => unary(request, require).await,
            _ => Status::unimplemented(method).into_http(),
        }
    }
}
