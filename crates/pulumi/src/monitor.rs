//! The resource monitor: runs a program's process, and turns its calls into declarations.

mod invoke;
mod read;
mod register;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use prost_types::Struct;
use stepwright::{Context, Map, Resource, Severity, Urn, Value};
use stepwright_internal::SecretTexts;
use stepwright_plugin::Launch;
use tonic::Status;

use crate::error::{Error, Result};
use crate::project::runtime::Language;
use crate::project::{Project, config};
use crate::proto::{Log, monitor as proto};
use crate::server::{Request, Response, Server, Service, unary};
use crate::{assets, plugins, token, wire};

const FEATURES: [&str; 4] = ["secrets", "resourceReferences", "aliasSpecs", "deletedWith"];
/// Ends each error that a program is given, so that its own report of the error is not shown again.
const ECHO: &str = "(reported by Stepwright)";

type Answered<T> = std::result::Result<T, Status>;

struct Monitor {
    cx: Context,
    config: Map,
    folder: PathBuf,
    root: String,
    /// What the program has registered, by URN.
    known: Mutex<HashMap<String, Known>>,
    /// An id reaches the program without its secret mark, so the mark is put back on its way in.
    secret_ids: Mutex<SecretTexts>,
    unanswered: AtomicUsize,
    exported: AtomicBool,
    reported_error: AtomicBool,
    echoed_error: AtomicBool,
}

#[derive(Clone, Default)]
struct Known {
    /// `None` for the root and for references to stacks, which are not entries.
    resource: Option<Resource>,
    id: String,
    outputs: Map,
}

/// Runs the program to its end. Dropping this kills it.
pub(crate) async fn run(project: &Project, config: Map, cx: Context) -> Result<()> {
    let monitor = Arc::new(Monitor::new(project, config, cx));
    let server = Server::start(&monitor)?;
    let mut command = project.program_command(&monitor.cx, &server.address).await?;
    config::pass(&monitor.config, &mut command);
    let listener = Arc::downgrade(&monitor);
    let launch = Launch::new(command).on_line(move |line| {
        if let Some(monitor) = listener.upgrade() {
            monitor.log(Severity::Info, None, line);
        }
    });
    let process = launch.start().await.map_err(Error::invalid)?;
    monitor.check_exit(process.wait().await)
}

impl Service for Monitor {
    async fn serve(&self, method: &str, request: Request) -> Response {
        // If the program exits during a call, this future is dropped and the count stays up, which marks the program
        // as unfinished.
        let counts = usize::from(method != "Log");
        self.unanswered.fetch_add(counts, Relaxed);
        let response = match method {
            "RegisterResource" => unary(request, |it| self.register(it)).await,
            "RegisterResourceOutputs" => unary(request, |it| self.register_outputs(it)).await,
            "ReadResource" => unary(request, |it| self.read(it)).await,
            "Invoke" => unary(request, |it| self.invoke(it)).await,
            "Log" => unary(request, |it| self.receive_log(it)).await,
            "SupportsFeature" => unary(request, supports).await,
            // The SDKs carry on when these are unimplemented, so they do not fail the run.
            "GetDeploymentInfo" | "GetRootResource" | "SetRootResource" | "SignalAndWaitForShutdown" => {
                Status::unimplemented(method).into_http()
            }
            "Call" => self.refuse("methods of resources (Call) are not supported").into_http(),
            _ => self.refuse(format_args!("the program asks for {method}, which is not supported")).into_http(),
        };
        self.unanswered.fetch_sub(counts, Relaxed);
        response
    }
}

async fn supports(feature: proto::Feature) -> Answered<proto::Support> {
    Ok(proto::Support { has_support: FEATURES.contains(&&*feature.id) })
}

impl Monitor {
    fn new(project: &Project, config: Map, cx: Context) -> Monitor {
        for value in config.values().filter(|value| value.is_secret()) {
            cx.conceal(value);
            // A program may print one part of a structured secret.
            if let Ok(parts @ (Value::Map(_) | Value::List(_))) = Value::from_json(&wire::text(value)) {
                cx.conceal(&Value::secret(parts));
            }
        }
        let root = token::root_urn(cx.stack().name(), cx.stack().project());
        Monitor {
            cx,
            config,
            folder: project.folder.clone(),
            known: Mutex::new(HashMap::from([(root.clone(), Known::default())])),
            root,
            secret_ids: Mutex::default(),
            unanswered: 0.into(),
            exported: false.into(),
            reported_error: false.into(),
            echoed_error: false.into(),
        }
    }

    /// Whether the program said all that it had to say. Only then may what it left out be deleted.
    fn check_exit(&self, status: ExitStatus) -> Result<()> {
        let finished = self.exported.load(Relaxed) && self.unanswered.load(Relaxed) == 0;
        match status.code() {
            Some(_) if self.reported_error.load(Relaxed) => Err(Error::invalid("the program failed")),
            // The program stopped because a resource failed. The engine has reported that already, and needs no
            // second error.
            Some(_) if self.echoed_error.load(Relaxed) => Ok(()),
            Some(0) if finished => Ok(()),
            Some(0) => Err(Error::invalid("the program exited before it had finished registering its resources")),
            _ => Err(Error::invalid(format_args!("the program ended with {status}"))),
        }
    }

    async fn receive_log(&self, log: Log) -> Answered<()> {
        if let Some(severity) = log.severity() {
            let urn = log.urn.parse().ok().filter(|_| log.urn != self.root);
            self.log(severity, urn.as_ref(), &log.message);
        }
        Ok(())
    }

    fn log(&self, severity: Severity, urn: Option<&Urn>, message: &str) {
        if message.contains(ECHO) {
            self.echoed_error.store(true, Relaxed);
        } else if severity == Severity::Error || !message.trim().is_empty() {
            self.reported_error.fetch_or(severity == Severity::Error, Relaxed);
            self.cx.log(severity, urn, message.trim_end());
        }
    }

    /// Fails the run, whatever the program makes of the answer.
    fn refuse(&self, problem: impl fmt::Display) -> Status {
        self.log(Severity::Error, None, &problem.to_string());
        already_reported(problem)
    }

    /// The values in a request, with their secret marks and the hashes of their files.
    async fn decode_values(&self, message: Option<Struct>) -> Result<Map> {
        let values = wire::decode(message)?;
        let values = {
            let secret_ids = self.secret_ids.lock();
            values.map_values(|_, value| secret_ids.mark(value))
        };
        self.note_secrets_and_unknowns(&values);
        assets::hashed(values, &self.folder).await
    }

    /// Notes values that the program holds: it may print a secret, or declare more once it knows more.
    fn note_secrets_and_unknowns(&self, values: &Map) {
        values.values().filter(|value| value.has_secret()).for_each(|value| self.cx.conceal(value));
        if values.has_unknown() {
            self.cx.mark_incomplete();
        }
    }

    /// The resource with this URN; `None` for no URN, and for what is not an entry.
    fn resource(&self, urn: &str) -> Result<Option<Resource>> {
        match self.known.lock().get(urn) {
            Some(known) => Ok(known.resource.clone()),
            None if urn.is_empty() => Ok(None),
            None => Err(Error::invalid(format_args!("it refers to {urn}, which the program has not registered"))),
        }
    }

    fn resources(&self, urns: &[String]) -> Result<Vec<Resource>> {
        urns.iter().filter_map(|urn| self.resource(urn).transpose()).collect()
    }

    /// The provider that `URN::ID` names. Without one, the package's default is made ready.
    fn provider(&self, reference: &str, package: &str) -> Result<Option<Resource>> {
        let provider = self.resource(reference.rsplit_once("::").map_or(reference, |(urn, _)| urn))?;
        self.cx.require_source(package, plugins::SOURCE);
        let settings = match Language::of_package(package) {
            Some(_) => self.config.clone(),
            None => {
                let own = |key: &str| Some(key.strip_prefix(package)?.strip_prefix(':')?.to_owned());
                self.config.iter().filter_map(|(key, value)| Some((own(key)?, value))).collect()
            }
        };
        self.cx.default_settings(package, settings);
        Ok(provider)
    }
}

/// Tells the program of a failure that the run has reported already.
fn already_reported(problem: impl fmt::Display) -> Status {
    Status::failed_precondition(format!("{problem} {ECHO}"))
}
