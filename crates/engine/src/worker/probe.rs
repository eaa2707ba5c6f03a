//! Learning things from a provider by asking for plans that are never carried out.

use stepwright_model::{Kind, Map, Path, Value};

use super::caller::Caller;
use super::{Fault, Outcome, Tools};
use crate::planner::{Goal, Question, managed, sides};
use crate::provider::Planned;

/// The values that `goal` means for each of the `properties`. Only the provider knows its defaults, so if it cannot plan
/// a new object, those that the program does not give are left out.
pub(crate) async fn wanted_values(tools: &Tools, goal: &Goal, properties: &Map) -> Map {
    match plan_new_object(tools, goal).await {
        Some(planned) => {
            let values = planned.inputs.merged(&sides(None, &planned).1);
            properties.map_values(|name, _| values[name].clone())
        }
        None => goal.inputs.filtered(|name, _| properties.contains(name)),
    }
}

/// Not [`Caller::plan`], which outside a preview refuses inputs that are unknown.
async fn plan_new_object(tools: &Tools, goal: &Goal) -> Option<Planned> {
    let caller = Caller::for_goal(tools, &goal.urn, goal).await.ok()?;
    let (call, request) = (tools.calls.looking(), caller.request(&goal.inputs, &goal.options, None));
    tools.calls.watch(&goal.urn, "plan", &call, caller.provider().ok()?.plan(request, &call)).await.ok()
}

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
