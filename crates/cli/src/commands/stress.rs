//! `stress`: fake resources through the real engine and a real store.

use serde_json::json;
use stepwright::{Engine, EngineBuilder};
use stepwright_testkit::stress::{Phase, Workload};

use crate::args::Stress;
use crate::failure::{Context, Failure, Result};
use crate::render::{table, time};
use crate::session::Session;
use crate::storage::passphrase;
use crate::terminal::{self, Paint};

/// The project, and the stack, that a workload runs in.
const NAME: &str = "stress";

pub(super) async fn run(session: &Session, arguments: Stress) -> Result {
    let Stress { resources, shape, latency_ms, parallel, seed, json } = arguments;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    // Only the flag counts: STEPWRIGHT_STATE is set for real stacks.
    let store = match session.globals.state {
        Some(_) => session.store().await?,
        None => stepwright_store::open("state", scratch.path()).await.context("cannot open the state")?,
    };
    let stack = Engine::builder().store(store.clone()).build()?.stack(NAME, NAME)?;
    if !stack.snapshot_without_secrets().await?.is_empty() {
        let failure = Failure::new(format_args!("the store's stack {stack} has resources, and is left as it is"));
        return Err(failure.advise("give another `--state`, or none for a temporary one"));
    }
    let workload = Workload::new(shape, resources).seed(seed).latency(latency_ms);
    // Deriving a key from a passphrase is slow on purpose, so a store's own keys come first.
    let keys = passphrase()?.filter(|_| store.fallback_keys().is_none());
    let engine = keys.into_iter().fold(Engine::builder().store(store), EngineBuilder::keys);
    let phases = workload.run_on(engine, parallel.get()).await?;
    if json {
        let described = |phase: &Phase| {
            let (seconds, bound) = (phase.elapsed.as_secs_f64(), phase.lower_bound.as_secs_f64());
            json!({"name": phase.name, "seconds": seconds, "lowerBoundSeconds": bound, "steps": phase.steps})
        };
        return crate::json::print(
            &json!({"resources": resources, "phases": Vec::from_iter(phases.iter().map(described))}),
        );
    }
    let rows = phases.iter().map(|Phase { name, elapsed, lower_bound, steps, .. }| {
        let rate = *steps as f64 / elapsed.as_secs_f64();
        [name.to_string(), steps.to_string(), time(*elapsed), time(*lower_bound), format!("{rate:.0}")]
    });
    terminal::print(&table(Paint::stdout(), ["PHASE", "STEPS", "TIME", "LOWER BOUND", "STEPS/S"], None, rows))
}
