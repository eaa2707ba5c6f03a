//! One plugin process: calls to it, and what it says between them.

use std::error::Error as _;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use prost_types::Struct;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Object, Path, Severity};
use stepwright_internal::{SecretTexts, inherit_secrecy};
use stepwright_plugin::{Launch, Process};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

use crate::marks::references_as_ids;
use crate::project::runtime::START_LIMIT;
use crate::proto::{Log, MAX_MESSAGE_BYTES, provider as proto};
use crate::server::{Request, Response, Server, Service, unary};
use crate::wire;

/// Bounds what a plugin can say while nobody calls it.
const MAX_WAITING_LINES: usize = 1000;

pub(super) struct Client {
    process: Process,
    grpc: Grpc<Channel>,
    logs: Arc<PendingLogs>,
    _engine: Server,
    /// Every secret that has passed either way, to keep them out of what the plugin says.
    secrets: Mutex<SecretTexts>,
    /// Nothing, until the plugin is configured.
    pub(super) accepts: proto::Accepts,
}

/// A plugin's logs and output, kept until a call ends and can report them.
#[derive(Default)]
struct PendingLogs(Mutex<Vec<(Severity, String)>>);

impl PendingLogs {
    fn add(&self, severity: Severity, line: &str) {
        let mut lines = self.0.lock();
        if lines.len() < MAX_WAITING_LINES && !line.trim().is_empty() {
            lines.push((severity, line.trim_end().into()));
        }
    }
}

impl Service for PendingLogs {
    async fn serve(&self, method: &str, request: Request) -> Response {
        if method != "Log" {
            return Status::unimplemented(method).into_http();
        }
        let hear = |log: Log| async move {
            log.severity().inspect(|severity| self.add(*severity, &log.message));
            Ok(())
        };
        unary(request, hear).await
    }
}

impl Client {
    pub(super) async fn start(mut command: Command, settings: &Map) -> Result<Client> {
        let (logs, secrets) = (Arc::new(PendingLogs::default()), SecretTexts::of(settings));
        let failed = |problem: String| ProviderError::failed(secrets.redact(&problem));
        let engine = Server::start(&logs).map_err(ProviderError::failed)?;
        command.arg(&engine.address);
        let (program, listener) = (command.get_program().display().to_string(), logs.clone());
        let launch = Launch::new(command).on_line(move |line| listener.add(Severity::Info, line));
        let (process, line) = launch.handshake(START_LIMIT).await.map_err(|error| failed(error.to_string()))?;
        let port: u16 =
            line.trim().parse().map_err(|_| failed(format!("{program} said {line:?} instead of its port")))?;
        let channel = async { Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?.connect().await };
        let channel = channel.await.map_err(|cause| failed(format!("{program} cannot be reached: {cause}")))?;
        let grpc = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Client { process, grpc, logs, _engine: engine, secrets: Mutex::new(secrets), accepts: Default::default() })
    }

    pub(super) fn is_alive(&self) -> bool {
        self.process.is_running()
    }

    pub(super) async fn stop(&self) {
        self.process.stop(Duration::ZERO).await;
    }

    /// Values, in the form that the plugin accepts.
    pub(super) fn encode(&self, values: &Map) -> Option<Struct> {
        self.remember(values);
        let values = if self.accepts.secrets { values.clone() } else { values.revealed() };
        wire::encode(&if self.accepts.resources { values } else { values.map_values(|_, it| references_as_ids(it)) })
    }

    /// An answer's values, with the secret marks that they would have kept from each of `sent`.
    pub(super) fn decode(&self, message: Option<Struct>, sent: &[&Map]) -> Result<Map> {
        let values = wire::decode(message).map_err(|error| ProviderError::failed(error.at("the plugin's answer")))?;
        self.remember(&values);
        Ok(sent.iter().fold(values, |values, sent| inherit_secrecy(&values, sent, &[])))
    }

    fn remember(&self, values: &Map) {
        values.values().filter(|value| value.has_secret()).for_each(|value| self.secrets.lock().add(value));
    }

    fn redact(&self, message: &str) -> String {
        self.secrets.lock().redact(message.trim_end())
    }

    /// The values in an answer, unless it finds fault with what was sent.
    pub(super) fn checked(&self, answer: proto::Checked) -> Result<Map> {
        let faults = answer.failures.iter().map(|failure| self.fault(failure)).reduce(ProviderError::and);
        faults.map_or_else(|| self.decode(answer.values, &[]), Err)
    }

    /// `given`, as the plugin's `method` finds it. One that gives nothing back has nothing to change.
    pub(super) async fn check(&self, method: &str, check: &proto::Check, given: &Map, call: &Call) -> Result<Map> {
        match self.ask::<_, proto::Checked>(method, check, call).await? {
            Some(answer) if answer.values.is_some() || !answer.failures.is_empty() => {
                Ok(inherit_secrecy(&self.checked(answer)?, given, &[]))
            }
            _ => Ok(given.clone()),
        }
    }

    fn fault(&self, proto::Failure { property, reason }: &proto::Failure) -> ProviderError {
        match &**property {
            "" => ProviderError::failed(self.redact(reason)),
            _ => ProviderError::invalid(path(property), self.redact(reason)),
        }
    }

    /// A call that changes nothing; `None` if the plugin does not implement it.
    pub(super) async fn ask<Q, A>(&self, method: &str, request: &Q, call: &Call) -> Result<Option<A>>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let answer = self.send(method, request.clone()).await;
        self.report(call);
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => {
                let missing = detail::<proto::MissingKeys>(&status, "ConfigureErrorMissingKeys").unwrap_or_default();
                let error = ProviderError::failed(self.explain(&status));
                Err(missing.keys.iter().map(|key| self.fault(key)).fold(error, ProviderError::and))
            }
        }
    }

    /// A call that changes something real. `sent` has the secrets that a damaged object may repeat.
    pub(super) async fn change<Q, A>(&self, method: &str, request: Q, sent: &Map, call: &Call) -> Result<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        if !self.is_alive() {
            return Err(ProviderError::failed("the plugin has ended"));
        }
        let answer = self.send(method, request).await;
        self.report(call);
        answer.map_err(|status| match detail::<proto::InitFailed>(&status, "ErrorResourceInitFailed") {
            Some(proto::InitFailed { id, properties, reasons }) => {
                let reasons = reasons.iter().map(|reason| ProviderError::failed(self.redact(reason)));
                let error =
                    reasons.reduce(ProviderError::and).unwrap_or_else(|| ProviderError::failed(self.explain(&status)));
                match self.decode(properties, &[sent]) {
                    Ok(outputs) if !id.is_empty() && !outputs.has_unknown() => error.leaving(Object::new(id, outputs)),
                    _ => ProviderError::unknown_outcome(error),
                }
            }
            None if self.is_lost(&status) => ProviderError::unknown_outcome(self.explain(&status)),
            None => ProviderError::failed(self.explain(&status)),
        })
    }

    pub(super) async fn send<Q, A>(&self, method: &str, request: Q) -> std::result::Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut grpc = self.grpc.clone();
        grpc.ready().await.map_err(|cause| Status::from_error(cause.into()))?;
        let path = format!("/pulumirpc.ResourceProvider/{method}").try_into().expect("methods have plain names");
        Ok(grpc.unary(tonic::Request::new(request), path, ProstCodec::default()).await?.into_inner())
    }

    /// Whether a status may come from the connection, or from decoding, and not from the plugin's own judgement.
    fn is_lost(&self, status: &Status) -> bool {
        use Code::{Cancelled, DataLoss, DeadlineExceeded, Internal, OutOfRange, ResourceExhausted, Unavailable};
        matches!(
            status.code(),
            Cancelled | DataLoss | DeadlineExceeded | Internal | OutOfRange | ResourceExhausted | Unavailable
        ) || status.source().is_some()
            || !self.is_alive()
    }

    fn explain(&self, status: &Status) -> String {
        let lost = if status.source().is_some() { "the connection to the plugin broke: " } else { "" };
        format!("{lost}{}", self.redact(status.message()))
    }

    fn report(&self, call: &Call) {
        let lines = std::mem::take(&mut *self.logs.0.lock());
        for (severity, line) in lines {
            if severity == Severity::Info { call.inform(self.redact(&line)) } else { call.warn(self.redact(&line)) }
        }
    }
}

/// A plugin's name for a property, which need not be a well-formed path.
pub(super) fn path(text: &str) -> Path {
    text.parse().unwrap_or_else(|_| Path::key(text))
}

fn detail<D: Message + Default>(status: &Status, name: &str) -> Option<D> {
    let details = proto::Details::decode(status.details()).ok()?.details;
    D::decode(&details.iter().find(|detail| detail.type_url.ends_with(name))?.value[..]).ok()
}
