//! A service on loopback that runs many tenants' stacks at once on PostgreSQL.
//!
//! ```text
//! STEPWRIGHT_STATE=postgres://… STEPWRIGHT_PASSPHRASE=… cargo run -p stepwright-examples --bin service -- FOLDER
//! curl -N -X PUT --json '{"pages": {"home": "Hello"}}' http://ADDRESS/tenants/acme
//! ```
//!
//! A request streams its run's events. On SIGTERM or SIGINT the runs start nothing new, and the
//! service stays until what was under way is stored.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::{Json, Router, routing::put};
use futures::Stream;
use serde::Deserialize;
use stepwright::{BoxError, Engine, Program, Report, Run, Stack, keys::Passphrase, program};
use stepwright_builtin::Builtin;
use stepwright_store::Postgres;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Clone)]
struct Service {
    engine: Engine,
    root: PathBuf,
}

#[derive(Deserialize)]
struct Site {
    pages: BTreeMap<String, String>,
}

type Refusal = (StatusCode, &'static str);

/// Names become paths, so only plain ones are let in.
fn plain(name: &str) -> Result<(), Refusal> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_plain.then_some(()).ok_or((StatusCode::BAD_REQUEST, "a name may hold only letters, digits and `-`"))
}

impl Service {
    fn stack(&self, tenant: &str) -> Result<Stack, Refusal> {
        plain(tenant)?;
        let stack = self.engine.stack("sites", tenant).map_err(|_| (StatusCode::BAD_REQUEST, "not a stack's name"))?;
        Ok(stack.in_folder(&self.root))
    }
}

fn site_program(site: Site) -> Program {
    let site = Arc::new(site);
    program(move |cx| {
        let site = site.clone();
        async move {
            let folder = cx.resource("builtin:Directory", "site").set("path", cx.stack().name()).declare()?;
            for (name, text) in &site.pages {
                let file = format!("{name}.html");
                let path = folder.output("path").map(move |folder: String| format!("{folder}/{file}"));
                cx.resource("builtin:File", name).set("path", path).set("content", text).declare()?;
            }
            Ok(())
        }
    })
}

/// A client that hangs up drops the run, which cancels it.
fn follow(run: Run<Report>) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    Sse::new(futures::stream::unfold(Some(run), |run| async {
        let mut run = run?;
        if let Some(event) = run.next_event().await {
            return Some((Ok(Event::default().data(event.to_string())), Some(run)));
        }
        let last = match run.await {
            Ok(report) => Event::default().event("done").data(format!("{:?}", report.summary())),
            Err(error) => Event::default().event("failed").data(format!("{error:?}")),
        };
        Some((Ok(last), None))
    }))
}

async fn deploy(
    State(service): State<Service>,
    Path(tenant): Path<String>,
    Json(site): Json<Site>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Refusal> {
    site.pages.keys().try_for_each(|name| plain(name))?;
    Ok(follow(service.stack(&tenant)?.up(&site_program(site)).start()))
}

async fn remove(
    State(service): State<Service>,
    Path(tenant): Path<String>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Refusal> {
    Ok(follow(service.stack(&tenant)?.destroy().start()))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let setting = |name: &str| std::env::var(name).map_err(|_| format!("set {name}"));
    let root = std::env::args_os().nth(1).ok_or("give the folder for the sites")?.into();
    let engine = Engine::builder()
        .store(Postgres::connect(&setting("STEPWRIGHT_STATE")?).await?)
        .keys(Passphrase::new(setting("STEPWRIGHT_PASSPHRASE")?))
        .provider("builtin", Builtin)
        .parallel(32)
        .build()?;
    let service = Service { engine: engine.clone(), root };
    let routes = Router::new().route("/tenants/{tenant}", put(deploy).delete(remove)).with_state(service);

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        engine.shutdown().await;
    };
    axum::serve(listener, routes).with_graceful_shutdown(stop).await?;
    println!("stopped");
    Ok(())
}
