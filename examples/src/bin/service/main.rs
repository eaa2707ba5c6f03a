//! A service on loopback that gives each tenant databases of its own, through Terraform's `postgresql` provider.
//!
//! ```text
//! export STEPWRIGHT_STATE=postgres://… STEPWRIGHT_PASSPHRASE=… STEPWRIGHT_PLUGIN_DIR=…
//! export TENANTS_PGHOST=… TENANTS_PGUSER=… TENANTS_PGPASSWORD=…
//! cargo run -p stepwright-examples --bin service -- 60    # seconds between reconciliations
//!
//! curl --json '{"shop": 10}' http://ADDRESS/tenants/acme/plans > plan.json
//! curl -N --json @plan.json http://ADDRESS/tenants/acme/approvals/ana
//! curl -X DELETE http://ADDRESS/tenants/acme
//! ```
//!
//! Any number of these may share the state, so a plan can be approved at another than the one that made it. On SIGTERM or
//! SIGINT the runs start nothing new, and the service stays until what was under way is stored.

mod tenant;

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use stepwright::provider::Environment;
use stepwright::{BoxError, Engine, Error, ErrorKind, Report, Run, Stack, keys::Passphrase};
use stepwright_store::Postgres;
use stepwright_terraform::Terraform;
use tokio::signal::unix::{SignalKind, signal};

use tenant::{Change, HouseRules};

const PROJECT: &str = "tenants";
const DEADLINE: Duration = Duration::from_secs(600);
const RUNS_KEPT: usize = 100;

struct Refusal(StatusCode, serde_json::Value);

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Locked | ErrorKind::StalePlan => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Refusal(status, json!(error))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

fn bad_request(why: impl ToString) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, json!({"message": why.to_string()}))
}

/// Names are joined with `_` into those of databases, so only plain ones are let in.
fn plain(name: &str) -> Result<&str, Refusal> {
    let is_plain = (1..=30).contains(&name.len()) && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    is_plain.then_some(name).ok_or_else(|| bad_request("a name is up to 30 small letters and digits"))
}

async fn plan(
    State(engine): State<Engine>,
    Path(tenant): Path<String>,
    Json(change): Json<Change>,
) -> Result<Response, Refusal> {
    change.keys().try_for_each(|name| plain(name).map(drop))?;
    let stack = engine.stack(PROJECT, plain(&tenant)?)?;
    let plan = stack.preview(&tenant::program(change)).deadline(DEADLINE).await?;
    Ok(Json(json!({"plan": plan, "saved": stack.save_plan(&plan).await?})).into_response())
}

#[derive(Deserialize)]
struct Approved {
    saved: String,
}

async fn approve(
    State(engine): State<Engine>,
    Path((tenant, approver)): Path<(String, String)>,
    Json(approved): Json<Approved>,
) -> Result<Response, Refusal> {
    let stack = engine.stack(PROJECT, plain(&tenant)?)?;
    let plan = stack.load_plan(&approved.saved).await?;
    let program = tenant::program(tenant::change_of(&plan).map_err(bad_request)?);
    Ok(follow(stack.up(&program).plan(plan).actor(approver).label("by", "approval").deadline(DEADLINE).start()))
}

/// A client that hangs up drops the run, which cancels it.
fn follow(mut run: Run<Report>) -> Response {
    let events = run.events().map(|event| Event::default().json_data(event));
    let ending = stream::once(async {
        match run.await {
            Ok(report) => Event::default().event("done").json_data(report),
            Err(error) => Event::default().event("failed").json_data(error),
        }
    });
    Sse::new(events.chain(ending)).into_response()
}

async fn remove(State(engine): State<Engine>, Path(tenant): Path<String>) -> Result<Response, Refusal> {
    let stack = engine.stack(PROJECT, plain(&tenant)?)?;
    // A provider may fail to delete what someone has deleted by hand, so look first.
    let report = stack.destroy().refresh().deadline(DEADLINE).await?;
    Ok(Json(json!({"destroyed": report, "removed": stack.remove().await?})).into_response())
}

/// Puts right what was changed by hand. If nothing was, it writes nothing.
async fn reconcile(stack: &Stack) -> Result<(), Error> {
    let program = tenant::program(Change::new());
    let plan = stack.preview(&program).refresh().deadline(DEADLINE).await?;
    // A tenant that has been destroyed since the stacks were listed has no outputs, and must not be made again.
    if plan.has_changes() && !plan.report().previous_outputs.is_empty() {
        let run = stack.up(&program).plan(plan).actor("reconciler").deadline(DEADLINE);
        println!("{stack}: put right {:?}", run.await?.summary());
        stack.prune_history(RUNS_KEPT).await?;
    }
    Ok(())
}

async fn reconcile_all(engine: Engine, pause: Duration) {
    loop {
        tokio::time::sleep(pause).await;
        let stacks = engine.stacks().await.inspect_err(|error| eprintln!("{error}")).unwrap_or_default();
        let reconciled = stacks.iter().filter(|stack| stack.project() == PROJECT).map(async |stack| {
            reconcile(stack).await.inspect_err(|error| eprintln!("{stack}: {error}")).ok();
        });
        futures::future::join_all(reconciled).await;
        println!("reconciled");
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let setting = |name: &str| std::env::var(name).map_err(|_| format!("set {name}"));
    let pause = std::env::args().nth(1).ok_or("give the seconds between reconciliations")?.parse()?;
    // The provider gets only these, and so cannot log in with the service's own `PGUSER`.
    let for_tenants =
        std::env::vars().filter_map(|(name, value)| Some((name.strip_prefix("TENANTS_")?.to_owned(), value)));
    let engine = Engine::builder()
        .store(Postgres::connect(&setting("STEPWRIGHT_STATE")?).await?)
        .keys(Passphrase::new(setting("STEPWRIGHT_PASSPHRASE")?))
        .plugins(Terraform::from_dir(setting("STEPWRIGHT_PLUGIN_DIR")?))
        .environment(for_tenants.fold(Environment::empty(), |all, (name, value)| all.with(name, value)))
        .policy(HouseRules)
        .lock_timeout(Duration::from_secs(30))
        .max_providers(16)
        .build()?;
    let routes = Router::new()
        .route("/tenants/{tenant}/plans", post(plan))
        .route("/tenants/{tenant}/approvals/{approver}", post(approve))
        .route("/tenants/{tenant}", delete(remove))
        .with_state(engine.clone());

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    let reconciling = reconcile_all(engine.clone(), Duration::try_from_secs_f64(pause)?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = reconciling => {}
        }
        engine.shutdown().await;
    };
    axum::serve(listener, routes).with_graceful_shutdown(stop).await?;
    println!("stopped");
    Ok(())
}
