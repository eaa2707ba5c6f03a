//! One plugin process: calls to it, and what its failures mean.

use std::error::Error as _;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use stepwright::model::MAX_DEPTH;
use stepwright::provider::{Call, ProviderError, Result};
use stepwright::{Map, Object, Path, Value};
use stepwright_internal::{is_too_deep, mirror_secrecy_by_name};
use stepwright_plugin::{Launch, Process};
use tonic::{Code, Status};

use super::archives::Archives;
use super::logs::{Logs, Subject};
use crate::grpc::{Peer, Server};
use crate::marks::references_as_ids;
use crate::proto::provider as proto;
use crate::proto::value::Struct;
use crate::runtime::{START_LIMIT, bypass_proxies};
use crate::wire;

pub(super) struct Client {
    process: Process,
    peer: Peer,
    logs: Arc<Logs>,
    _engine: Server,
    archives: Archives,
    pub(super) accepts: Accepts,
}

/// What a plugin has said that it understands. Most say nothing until they are configured.
#[derive(Default)]
pub(super) struct Accepts {
    pub(super) secrets: bool,
    /// References to resources.
    pub(super) resources: bool,
    /// Values that name what they are made from.
    pub(super) outputs: bool,
    /// The flag that has a create or an update change nothing.
    pub(super) previews: bool,
}

impl Client {
    /// `folder` is where the plugin's own files are.
    pub(super) async fn start(
        mut command: Command,
        folder: Option<&std::path::Path>,
        settings: &Map,
        call: &Call,
    ) -> Result<Client> {
        let logs = Arc::new(Logs::default());
        logs.remember_secrets(settings);
        drop(logs.listen(None, call));
        let failed = |problem: String| ProviderError::failed(logs.redact(&problem));
        let engine = Server::start(&logs).map_err(ProviderError::failed)?;
        bypass_proxies(command.arg(&engine.address), call.environment());
        call.environment().apply_to(&mut command);
        let (program, listener) = (command.get_program().display().to_string(), logs.clone());
        let archives = Archives::new(command.get_current_dir().map(Into::into).unwrap_or_default());
        let launch = Launch::new(command).on_line(move |line| listener.printed(line));
        let (process, line) = launch.handshake(START_LIMIT).await.map_err(|error| failed(error.to_string()))?;
        let port: u16 =
            line.trim().parse().map_err(|_| failed(format!("{program} said {line:?} instead of its port")))?;
        let peer = Peer::connect(&format!("127.0.0.1:{port}")).await;
        let peer = peer.map_err(|cause| failed(format!("{program} cannot be reached: {cause}")))?;

        let folder = folder.map(|it| it.display().to_string());
        let handshake = proto::ProviderHandshakeRequest {
            engine_address: engine.address.clone(),
            root_directory: folder.clone(),
            program_directory: folder,
            invoke_with_preview: true,
        };
        let mut client = Client { process, peer, logs, _engine: engine, archives, accepts: Accepts::default() };
        let proto::ProviderHandshakeResponse { accept_secrets, accept_resources, accept_outputs } =
            client.ask("Handshake", handshake, None, call).await?.unwrap_or_default();
        client.accepts =
            Accepts { secrets: accept_secrets, resources: accept_resources, outputs: accept_outputs, previews: false };
        Ok(client)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.process.is_running()
    }

    pub(super) async fn stop(&self) {
        self.process.stop(Duration::ZERO).await;
    }

    /// Values, in the form that the plugin accepts.
    pub(super) fn encode(&self, values: &Map) -> Option<Struct> {
        let values = self.to_send(values);
        let values = if self.accepts.secrets { values } else { values.revealed() };
        wire::encode(&if self.accepts.resources { values } else { values.map_values(|_, it| references_as_ids(it)) })
    }

    /// Hides their secrets in what the plugin logs from now on.
    pub(super) fn remember_secrets(&self, values: &Map) {
        self.logs.remember_secrets(values);
    }

    /// Values with their secrets and references marked, whatever the plugin accepts.
    pub(super) fn encode_with_marks(&self, values: &Map) -> Option<Struct> {
        wire::encode(&self.to_send(values))
    }

    fn to_send(&self, values: &Map) -> Map {
        self.logs.remember_secrets(values);
        self.archives.for_plugin(values)
    }

    /// An answer's values, with the secret marks that they would have kept from each of `sent`.
    pub(super) fn decode(&self, message: Option<Struct>, sent: &[&Map]) -> Result<Map> {
        let values = wire::decode(message).map_err(|error| ProviderError::failed(error.at("the plugin's answer")))?;
        let values = self.archives.as_given(&values);
        self.logs.remember_secrets(&values);
        Ok(sent.iter().fold(values, |values, sent| mirror_secrecy_by_name(&values, sent)))
    }

    /// The object that an answer describes. It is real even if an output cannot be stored, so then it is kept without
    /// that output, as a partial failure.
    pub(super) fn object(&self, id: Value, properties: Option<Struct>, sent: &[&Map]) -> Result<Object> {
        let (mut stored, mut faults) = (Struct::default(), Vec::new());
        if let Some(outputs) = self.decode(properties.clone(), sent).ok().filter(|it| it.values().all(is_storable)) {
            return Ok(Object::new(id, outputs));
        }
        for (name, value) in properties.unwrap_or_default().fields {
            match self.decode(Some(Struct { fields: [(name.clone(), value.clone())].into() }), &[]) {
                Ok(output) if is_storable(&output[&name]) => _ = stored.fields.insert(name, value),
                Ok(_) => faults.push(ProviderError::failed(format_args!(
                    "the plugin left the output {name} unknown, or nested it more than {MAX_DEPTH} levels deep"
                ))),
                Err(fault) => faults.push(fault),
            }
        }
        let object = Object::new(id, self.decode(Some(stored), sent)?);
        faults.into_iter().reduce(ProviderError::and).map_or(Ok(object.clone()), |fault| Err(fault.leaving(object)))
    }

    /// Fails if the plugin finds fault with what it was sent.
    pub(super) fn require_no(&self, failures: &[proto::CheckFailure]) -> Result<()> {
        let faults = failures.iter().map(|it| self.fault(&it.property, &it.reason));
        faults.reduce(ProviderError::and).map_or(Ok(()), Err)
    }

    /// `given`, as the plugin's `method` finds it. One that gives nothing back has nothing to change.
    pub(super) async fn check(
        &self,
        method: &str,
        request: proto::CheckRequest,
        given: &Map,
        subject: Option<&Subject>,
        call: &Call,
    ) -> Result<Map> {
        let answer: proto::CheckResponse = self.ask(method, request, subject, call).await?.unwrap_or_default();
        self.require_no(&answer.failures)?;
        answer.inputs.map_or_else(|| Ok(given.clone()), |inputs| self.decode(Some(inputs), &[given]))
    }

    /// A call that changes nothing; `None` if the plugin does not implement it.
    pub(super) async fn ask<Q, A>(
        &self,
        method: &str,
        request: Q,
        subject: Option<&Subject>,
        call: &Call,
    ) -> Result<Option<A>>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        match self.send(method, request, subject, call).await {
            Ok(answer) => Ok(Some(answer)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.failure(&status)),
        }
    }

    /// What a read finds, and why that is not ready, if the plugin says so by a partial failure.
    pub(super) async fn read(
        &self,
        request: proto::ReadRequest,
        subject: &Subject,
        call: &Call,
    ) -> Result<(proto::ReadResponse, Vec<String>)> {
        let asked_for = request.id.clone();
        let status = match self.send("Read", request, Some(subject), call).await {
            Ok(answer) => return Ok((answer, Vec::new())),
            Err(status) if status.code() == Code::Unimplemented => {
                return Err(ProviderError::unsupported("reading a resource"));
            }
            Err(status) => status,
        };
        let proto::ErrorResourceInitFailed { id, properties, inputs, .. } =
            init_failure(&status).ok_or_else(|| self.failure(&status))?;
        let id = if id.is_empty() { asked_for } else { id };
        Ok((proto::ReadResponse { id, properties, inputs }, vec![self.failure(&status).to_string()]))
    }

    /// A call that changes something real.
    pub(super) async fn change<Q, A>(&self, method: &str, request: Q, of: Change<'_>, call: &Call) -> Result<A>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        if !self.is_alive() {
            return Err(ProviderError::failed("the plugin has ended"));
        }
        self.send(method, request, Some(of.subject), call).await.map_err(|status| {
            // A plugin that is asked to stop gives up on a request that its server may carry out all the same. What it
            // then says of an object with the old id may be only what it had planned.
            let is_a_guess = |left: &Object| call.is_cancelled() && left.id.equivalent(of.id);
            match self.partial_failure(&status, of.id, of.sent) {
                Some(error) if error.object().is_some_and(|left| !is_a_guess(left)) => error,
                Some(error) => ProviderError::unknown_outcome(error),
                None if self.is_lost(&status) || call.is_cancelled() => {
                    ProviderError::unknown_outcome(self.failure(&status))
                }
                None => self.failure(&status),
            }
        })
    }

    /// The error of a status that says the object exists but is not ready. It leaves that object, if that has an id.
    fn partial_failure(&self, status: &Status, old_id: &Value, sent: &Map) -> Option<ProviderError> {
        let proto::ErrorResourceInitFailed { id, properties, .. } = init_failure(status)?;
        let id = if id.is_empty() { old_id.clone() } else { Value::from(id).secret_if(old_id.is_secret()) };
        let error = self.failure(status);
        Some(match self.object(id, properties, &[sent]) {
            Ok(object) if object.id.is_null() => error,
            Ok(object) => error.leaving(object),
            Err(fault) if fault.object().is_some_and(|it| it.id.is_null()) => error,
            Err(fault) => error.and(fault),
        })
    }

    async fn send<Q, A>(
        &self,
        method: &str,
        request: Q,
        subject: Option<&Subject>,
        call: &Call,
    ) -> std::result::Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let _listening = self.logs.listen(subject, call);
        self.peer.call("ResourceProvider", method, request).await
    }

    /// An error is ignored: if the plugin has died, the calls under way fail and report that.
    pub(super) async fn cancel(&self) {
        _ = self.peer.call::<(), ()>("ResourceProvider", "Cancel", ()).await;
    }

    /// All that a status says is wrong.
    fn failure(&self, status: &Status) -> ProviderError {
        let init_failure = init_failure(status).unwrap_or_default();
        let reasons = init_failure.reasons.iter().map(|reason| self.fault("", reason)).reduce(ProviderError::and);
        let lost = if status.source().is_some() { "the connection to the plugin broke: " } else { "" };
        let error = reasons.unwrap_or_else(|| self.fault("", &format!("{lost}{}", status.message())));
        let missing =
            detail::<proto::ConfigureErrorMissingKeys>(status, "ConfigureErrorMissingKeys").unwrap_or_default();
        let wrong = detail::<proto::InputPropertiesError>(status, "InputPropertiesError").unwrap_or_default();
        let missing = missing.missing_keys.iter().map(|key| self.fault(&key.name, &key.description));
        let wrong = wrong.errors.iter().map(|it| self.fault(&it.property_path, &it.reason));
        missing.chain(wrong).fold(error, ProviderError::and)
    }

    fn fault(&self, property: &str, reason: &str) -> ProviderError {
        match property {
            "" => ProviderError::failed(self.logs.redact(reason)),
            _ => ProviderError::invalid(path(property), self.logs.redact(reason)),
        }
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
}

/// The object that a call changes.
pub(super) struct Change<'a> {
    pub(super) subject: &'a Subject,
    /// Null for a create.
    pub(super) id: &'a Value,
    /// It has the secrets that a damaged object may repeat.
    pub(super) sent: &'a Map,
}

fn is_storable(output: &Value) -> bool {
    !output.has_unknown() && !is_too_deep(output)
}

/// A plugin's name for a property, which need not be a well-formed path.
pub(super) fn path(text: &str) -> Path {
    text.parse().unwrap_or_else(|_| Path::key(text))
}

fn init_failure(status: &Status) -> Option<proto::ErrorResourceInitFailed> {
    detail(status, "ErrorResourceInitFailed")
}

fn detail<D: Message + Default>(status: &Status, name: &str) -> Option<D> {
    let details = proto::Status::decode(status.details()).ok()?.details;
    D::decode(&details.iter().find(|detail| detail.type_url.ends_with(name))?.value[..]).ok()
}
