//! The calls made for one request, and what the provider says in them, with secrets taken out.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use prost::Message;
use stepwright::model::Segment;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Path, Value};
use stepwright_internal::SecretTexts;

use crate::marks;
use crate::rpc::{Client, Failure, Method, proto};
use crate::schema::Block;

/// The call was never sent, so it is sure to have changed nothing.
pub(super) fn cancelled_before_asking() -> ProviderError {
    ProviderError::failed("cancelled before the provider was asked")
}

/// Private data is mostly bookkeeping such as `null` or `"1"`, which a message may hold by chance.
const SHORTEST_PRIVATE_TEXT: usize = 8;

#[derive(Clone)]
pub(crate) struct Exchange<'a> {
    client: &'a Client,
    call: &'a Call,
    /// Objects whose secret parts may be in no message.
    marked: Vec<Map>,
    /// The provider's own data, which may hold secrets that no schema marks.
    private: Vec<Bytes>,
    quiet: bool,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(client: &'a Client, call: &'a Call) -> Exchange<'a> {
        Exchange { client, call, marked: Vec::new(), private: Vec::new(), quiet: false }
    }

    /// This exchange, with the secrets of `marked` kept out of its messages too.
    pub(crate) fn hiding(mut self, marked: &Map) -> Exchange<'a> {
        self.marked.push(marked.clone());
        self
    }

    /// This exchange, with a provider's private data kept out of its messages too.
    pub(super) fn hiding_private(mut self, private: &Bytes) -> Exchange<'a> {
        self.private.extend((!private.is_empty()).then(|| private.clone()));
        self
    }

    /// This exchange with no warnings, if `quiet`.
    pub(super) fn without_warnings_if(self, quiet: bool) -> Exchange<'a> {
        Exchange { quiet: self.quiet || quiet, ..self }
    }

    /// Makes a call that changes nothing, and so can be dropped when the run is cancelled.
    pub(crate) async fn ask<A: Message + Default>(&self, method: Method<A>, request: &impl Message) -> Result<A> {
        tokio::select! {
            biased;
            answer = self.client.call(method, request) => match answer {
                Ok(answer) => Ok(answer),
                Err(failure) => Err(ProviderError::failed(self.explain(&failure).await)),
            },
            () = self.call.cancelled() => Err(ProviderError::failed("cancelled before the provider answered")),
        }
    }

    /// Makes a call that changes something. Once it is sent it is awaited, since its answer may hold
    /// the only record of an object.
    pub(super) async fn change<A: Message + Default>(&self, method: Method<A>, request: &impl Message) -> Result<A> {
        // A stop request interrupts only the calls that the provider has received. One sent after it would run to its
        // end.
        if self.call.is_cancelled() {
            return Err(cancelled_before_asking());
        }
        match self.client.call(method, request).await {
            Ok(answer) => Ok(answer),
            Err(failure @ Failure::NotSent(_)) => Err(ProviderError::failed(self.explain(&failure).await)),
            Err(failure) => Err(ProviderError::unknown_outcome(self.explain(&failure).await)),
        }
    }

    pub(crate) async fn explain(&self, failure: &Failure) -> String {
        self.secrets().redact(&Box::pin(self.client.explain(failure)).await)
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.call.is_cancelled()
    }

    pub(super) fn is_preview(&self) -> bool {
        self.call.is_preview()
    }

    pub(super) fn warn(&self, message: String) {
        if !self.quiet {
            self.call.warn(message);
        }
    }

    /// Reports the warnings among `diagnostics`, and fails with the errors.
    pub(crate) fn check_diagnostics(&self, diagnostics: Vec<proto::Diagnostic>) -> Result<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }
        let (secrets, mut errors) = (self.secrets(), Vec::new());
        for proto::Diagnostic { severity, summary, detail, attribute } in diagnostics {
            let said = match (summary.trim(), detail.trim()) {
                (text, "") | ("", text) => text.to_owned(),
                (summary, detail) => format!("{summary}: {detail}"),
            };
            let message = secrets.redact(&said);
            let path = attribute.map(|it| self.outside_secrets(&path_of(it))).filter(|it| it.property().is_some());
            match (severity == proto::WARNING, path) {
                (true, Some(path)) => self.warn(format!("{path}: {message}")),
                (true, None) => self.warn(message),
                (false, Some(path)) => errors.push(ProviderError::invalid(path, message)),
                (false, None) => errors.push(ProviderError::failed(message)),
            }
        }
        errors.into_iter().reduce(ProviderError::and).map_or(Ok(()), Err)
    }

    /// Like [`check_diagnostics`](Self::check_diagnostics), for diagnostics that came with an object, whose secrets they may quote.
    pub(super) fn check_diagnostics_with(
        &self,
        diagnostics: Vec<proto::Diagnostic>,
        block: &Block,
        object: Option<&proto::Encoded>,
    ) -> Result<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }
        let object = super::decode(block, object).ok().flatten().unwrap_or_default();
        self.clone().hiding(&marks::by_schema(block, &object.values)).check_diagnostics(diagnostics)
    }

    /// `path`, cut short at the first secret on its way, since the keys inside one are secret too.
    pub(super) fn outside_secrets(&self, path: &Path) -> Path {
        let is_secret = |part: &Path| {
            self.marked.iter().any(|marked| Value::from(marked.clone()).at(part).is_some_and(|it| it.is_secret()))
        };
        let mut parts = (1..path.segments().len()).map(|length| path.segments()[..length].iter().cloned().collect());
        parts.find(is_secret).unwrap_or_else(|| path.clone())
    }

    fn secrets(&self) -> SecretTexts {
        let mut secrets = SecretTexts::default();
        self.marked.iter().flat_map(Map::values).for_each(|value| secrets.add(value));
        self.private.iter().for_each(|private| add_private(&mut secrets, private));
        secrets
    }
}

/// Adds private data, whole and in parts. The SDKs make it JSON, whose strings may be more of it in base64.
fn add_private(secrets: &mut SecretTexts, data: &[u8]) {
    fn add_strings(secrets: &mut SecretTexts, value: &Value) {
        if let Some(text) = value.as_str() {
            add_private(secrets, text.as_bytes());
            add_private(secrets, &STANDARD.decode(text).unwrap_or_default());
        }
        value.children().for_each(|child| add_strings(secrets, child));
    }
    if data.len() >= SHORTEST_PRIVATE_TEXT {
        secrets.add(&Value::secret(Value::Bytes(data.into())));
        let parsed = str::from_utf8(data).ok().and_then(|text| Value::from_json(text).ok());
        add_strings(secrets, &parsed.unwrap_or_default());
    }
}

/// As much of a provider's path as can be read.
pub(super) fn path_of(path: proto::AttributePath) -> Path {
    let segments = path.steps.into_iter().map_while(|step| match step.attribute.or(step.key) {
        Some(name) => Some(Segment::Key(name.into())),
        None => step.index?.try_into().ok().map(Segment::Index),
    });
    segments.collect()
}
