//! Learning things from a provider by asking for plans that are never carried out.

use stepwright_model::{Kind, Path, Value};

use super::caller::Caller;
use super::{Fault, Outcome, Tools};
use crate::planner::{Question, managed};

/// Finds which inputs of a stored object force a replacement, by planning with them unknown. A provider that cannot tell
/// gives no answer, and the planner then assumes the worst.
pub(super) async fn probe(tools: &Tools, question: &Question) -> Result<Outcome, Fault> {
    Ok(forcing(tools, question).await.map_or(Outcome::Done, Outcome::Forcing))
}

async fn forcing(tools: &Tools, Question { entry, inputs: asked }: &Question) -> Option<Vec<Path>> {
    let inputs = entry.inputs.merged(&asked.iter().map(|name| (name.clone(), Value::Unknown)).collect());
    let any_of_them = || asked.iter().cloned().map(Path::key).collect();
    if entry.kind == Kind::Provider {
        let checked = tools.connections.check_settings(&entry.urn, &entry.options, &inputs, Some(&entry.inputs));
        return Some(if checked.await.ok()?.0.replaces { any_of_them() } else { Vec::new() });
    }
    let caller = Caller::new(tools, &entry.urn, entry.edges.provider).await.ok()?;
    let caller = caller.or_as_stored(entry.edges.provider, None).await;
    let prior = caller.upgrade(entry).await.ok()?;
    let planned = caller.plan(&caller.request(&inputs, &entry.options, Some(&prior))).await.ok()?;
    Some(match managed::forcing_changes(&prior, &entry.options, &planned) {
        Some(paths) if paths.is_empty() => any_of_them(),
        paths => paths.unwrap_or_default(),
    })
}
