//! The resource monitor: runs a program's process, and turns its calls into declarations.

mod callbacks;
mod component;
mod hooks;
mod invoke;
mod options;
mod providers;
mod read;
mod register;
mod registrations;
mod request;
mod transforms;
mod values;
mod verdict;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use stepwright::{Context, Map, Severity};
use stepwright_plugin::Launch;
use tokio::sync::Notify;
use tonic::Status;

use crate::error::{Error, Result};
use crate::grpc::{Request, Response, Server, Service, unary};
use crate::proto::{LogRequest, Logged, RequirePulumiVersionRequest, monitor as proto};
use crate::runtime::{Briefing, ORGANIZATION, Runtime, bypass_proxies};
use crate::{config, token, version};
use callbacks::Callbacks;
use hooks::Hooks;
pub(crate) use hooks::{HOOKS_NOTE, LiveHooks, has_error_hooks};
pub(crate) use options::REPLACE_WITH_NOTE;
use providers::Providers;
use registrations::Registrations;
use transforms::Transforms;
use values::Values;
pub(crate) use verdict::ECHO;
use verdict::Verdict;

/// Each by the name that older SDKs ask for, and by its number. The last is offered only so that a program which
/// uses it is refused by name, and is not told to update Pulumi.
const FEATURES: [(&str, i32); 15] = [
    ("secrets", 0),
    ("resourceReferences", 1),
    ("outputValues", 2),
    ("aliasSpecs", 3),
    ("replacementTrigger", 4),
    ("deletedWith", 5),
    ("replaceWith", 6),
    ("transforms", 7),
    ("invokeTransforms", 8),
    ("parameterization", 9),
    ("resourceHooks", 10),
    ("invokeDependsOn", 14),
    ("invokeParent", 15),
    ("errorHooks", 11),
    ("stateMigrations", 16),
];

type Answered<T> = std::result::Result<T, Status>;

/// What one run of a program needs.
pub(crate) struct Setup<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) config: Map,
    pub(crate) parallel: usize,
    pub(crate) live_hooks: LiveHooks,
}

/// What the handlers of the program's calls share.
struct Monitor {
    cx: Context,
    /// Tells it apart from every other monitor in this process.
    run: u64,
    config: Map,
    parallel: usize,
    /// Where it listens, for a plugin that registers resources too.
    address: OnceLock<String>,
    registrations: Registrations,
    providers: Providers,
    values: Values,
    transforms: Transforms,
    hooks: Arc<Hooks>,
    verdict: Verdict,
    /// Told when the program has said all that it has to, and only stays to serve its hooks.
    is_waiting: Notify,
}

/// Runs the program to its end. Dropping this kills it.
pub(crate) async fn run(setup: Setup<'_>, cx: Context) -> Result<()> {
    let monitor = Arc::new(Monitor::new(&setup, cx));
    let server = Server::start(&monitor)?;
    monitor.address.get_or_init(|| server.address.clone());
    let mut command = setup.runtime.within(monitor.cx.environment()).program(&monitor.briefing()).await?;
    config::pass(&monitor.config, &mut command);
    bypass_proxies(&mut command, monitor.cx.environment());
    monitor.cx.environment().apply_to(&mut command);
    let listener = Arc::downgrade(&monitor);
    let launch = Launch::new(command).on_line(move |line| {
        if let Some(monitor) = listener.upgrade() {
            monitor.verdict.log(Severity::Info, None, line);
        }
    });
    let process = launch.start().await.map_err(Error::invalid)?;
    tokio::select! {
        status = process.wait() => return monitor.verdict.after_exit(status),
        () = monitor.is_waiting.notified() => {}
    }
    let (verdict, cx) = (monitor.verdict.after_exit(Default::default()), monitor.cx.clone());
    cx.when_run_ends(async move {
        process.stop(Default::default()).await;
        drop((server, monitor));
        Ok(())
    });
    verdict
}

impl Service for Monitor {
    async fn serve(&self, method: &str, request: Request) -> Response {
        match method {
            "Log" => return unary(request, |it| self.log(it)).await,
            "SignalAndWaitForShutdown" => return unary(request, |()| self.wait_for_shutdown()).await,
            _ => {}
        }
        let unanswered = self.verdict.expect_answer();
        let response = match method {
            "RegisterResource" => unary(request, |it| register::register(self, it)).await,
            "RegisterResourceOutputs" => unary(request, |it| register::register_outputs(self, it)).await,
            "ReadResource" => unary(request, |it| read::read(self, it)).await,
            "Invoke" => unary(request, |it| invoke::invoke(self, it)).await,
            "Call" => unary(request, |it| component::call(self, it)).await,
            "RegisterPackage" => unary(request, |it| async { self.or_refuse(self.providers.add_package(it)) }).await,
            "RegisterStackTransform" => noting(request, |it| self.transforms.add_for_resources(it)).await,
            "RegisterStackInvokeTransform" => noting(request, |it| self.transforms.add_for_functions(it)).await,
            "RegisterResourceHook" => noting(request, |it| self.hooks.add(it)).await,
            "RegisterErrorHook" => noting(request, |it| self.hooks.add_for_errors(it)).await,
            "RequirePulumiVersion" => unary(request, |it| self.require_version(it)).await,
            "GetDeploymentInfo" => unary(request, |()| async { Ok(self.deployment_info()) }).await,
            "SupportsFeature" => unary(request, supports).await,
            // The SDKs carry on when these are unimplemented, so they do not fail the run.
            "GetRootResource" | "SetRootResource" => Status::unimplemented(method).into_http(),
            _ => self.verdict.refuse(format_args!("the program asks for {method}, which is not supported")).into_http(),
        };
        unanswered.answer();
        response
    }
}

/// Answers a call that only tells the monitor something.
async fn noting<Q: prost::Message + Default + 'static>(request: Request, note: impl Fn(Q) + Send + Sync) -> Response {
    let handle = |told| {
        note(told);
        std::future::ready(Ok(()))
    };
    unary(request, handle).await
}

async fn supports(feature: proto::SupportsFeatureRequest) -> Answered<proto::SupportsFeatureResponse> {
    Ok(proto::SupportsFeatureResponse { has_support: FEATURES.iter().any(|(name, _)| *name == feature.id) })
}

impl Monitor {
    fn new(setup: &Setup<'_>, cx: Context) -> Monitor {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let callbacks = Arc::new(Callbacks::default());
        Monitor {
            run: RUNS.fetch_add(1, Ordering::Relaxed),
            config: setup.config.clone(),
            parallel: setup.parallel,
            address: OnceLock::new(),
            registrations: Registrations::new(token::root_urn(cx.stack().name(), cx.stack().project())),
            providers: Providers::new(cx.clone(), setup.config.clone()),
            values: Values::new(cx.clone(), &setup.config, setup.runtime.folder.clone()),
            hooks: Hooks::start(&cx, callbacks.clone(), setup.live_hooks.clone()),
            transforms: Transforms::new(callbacks),
            verdict: Verdict::new(cx.clone()),
            is_waiting: Notify::new(),
            cx,
        }
    }

    fn briefing(&self) -> Briefing {
        Briefing {
            project: self.cx.stack().project().into(),
            stack: self.cx.stack().name().into(),
            is_preview: self.cx.is_preview(),
            parallel: self.parallel,
            address: self.address.get().cloned().unwrap_or_default(),
        }
    }

    fn deployment_info(&self) -> proto::DeploymentInfo {
        let Briefing { project, stack, is_preview, parallel, .. } = self.briefing();
        let (config, config_secret_keys) = config::revealed(&self.config);
        proto::DeploymentInfo {
            project,
            stack,
            organization: ORGANIZATION.into(),
            config,
            config_secret_keys,
            dry_run: is_preview,
            parallel: parallel.try_into().unwrap_or(i32::MAX),
            supported_features: FEATURES.map(|(_, number)| number).into(),
        }
    }

    async fn log(&self, log: LogRequest) -> Answered<()> {
        let urn = log.urn.parse().ok().filter(|_| log.urn != self.registrations.root);
        match (log.kind(), urn) {
            (Logged::Diagnostic(severity), urn) => self.verdict.log(severity, urn.as_ref(), &log.message),
            (Logged::Status, Some(urn)) => self.cx.messenger().progress(&urn, &log.message),
            _ => {}
        }
        Ok(())
    }

    async fn require_version(&self, request: RequirePulumiVersionRequest) -> Answered<()> {
        self.or_refuse(version::require(&request.pulumi_version_range))
    }

    /// The final deletes come after the program's end, so one that has hooks is never told to exit.
    async fn wait_for_shutdown(&self) -> Answered<()> {
        if self.hooks.is_empty() {
            return Ok(());
        }
        self.is_waiting.notify_one();
        std::future::pending().await
    }

    fn or_refuse<T>(&self, result: Result<T>) -> Answered<T> {
        result.map_err(|error| self.verdict.refuse(error))
    }
}
