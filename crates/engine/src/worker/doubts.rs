//! Asking a provider about an object whose [values are in doubt](crate::planner::attempted): how to set them again, and
//! which of them the program wants.

use std::sync::Arc;

use stepwright_internal::ignores;
use stepwright_model::{Entry, Map, Value};

use super::caller::Caller;
use super::{Fault, Tools};
use crate::planner::attempted::{changes_in, doubts, value_of, with_values};
use crate::planner::{Goal, sides};
use crate::provider::{PlanRequest, Planned};

/// A plan, and what it was made from.
pub(super) struct Planning {
    /// The old entry as the provider was told it.
    pub assumed: Arc<Entry>,
    pub request: PlanRequest,
    pub planned: Planned,
}

/// Plans again, so that the provider sets each value in doubt that the `first` plan leaves as it is stored. For that, the
/// provider is told that the object has the other value, a *stand-in*. A stand-in must never be stored as the entry's
/// value, or a delete would go by it.
pub(super) async fn plan_to_settle(caller: &Caller<'_>, goal: &Goal, first: Planning) -> Result<Planning, Fault> {
    let stand_ins = stand_ins(goal, &first);
    if stand_ins.is_empty() {
        return Ok(first);
    }
    let second = plan_against(caller, goal, &first, &stand_ins).await?;
    // Where the program gives no value, a provider may keep whichever it is told that the object has.
    let (in_first, in_second) = (sides(None, &first.planned).1, sides(None, &second.planned).1);
    let would_be_kept = |name: &str, stand_in: &Value| {
        goal.inputs[name].is_null() && !in_first[name].equivalent(stand_in) && in_second[name].equivalent(stand_in)
    };
    let of_use = stand_ins.filtered(|name, stand_in| !would_be_kept(name, stand_in));
    match of_use.len() {
        0 => Ok(first),
        count if count == stand_ins.len() => Ok(second),
        _ => plan_against(caller, goal, &first, &of_use).await,
    }
}

/// The other value of each property in doubt that the plan leaves as it is stored.
fn stand_ins(goal: &Goal, Planning { assumed: stored, planned, .. }: &Planning) -> Map {
    let changes = changes_in(stored, planned);
    let is_left = |name: &str, other: &Value| !changes.contains(name) || means_stored(planned, name, other);
    // The plan would keep the stand-in for a property whose changes are ignored.
    doubts(stored).filtered(|name, other| is_left(name, other) && !ignores(&goal.options, name))
}

/// Whether the provider takes the planned input for the stored value, however it is written. Its list of changes may be
/// incomplete, so an input that is plainly the `other` value in doubt never counts.
fn means_stored(planned: &Planned, property: &str, other: &Value) -> bool {
    let is_unchanged = planned.changed.as_ref().is_some_and(|changed| changed.iter().all(|name| name != property));
    is_unchanged && !planned.inputs[property].equivalent(other)
}

async fn plan_against(caller: &Caller<'_>, goal: &Goal, first: &Planning, stand_ins: &Map) -> Result<Planning, Fault> {
    let assumed = Arc::new(with_values(&first.assumed, stand_ins));
    let request = PlanRequest {
        confirmed_inputs: Some(first.assumed.inputs.clone()),
        may_reuse_answer: first.request.may_reuse_answer,
        ..caller.request(&goal.inputs, &goal.options, Some(&assumed))
    };
    let planned = caller.plan_goal(goal, &request).await?;
    Ok(Planning { assumed, request, planned })
}

/// The values that `goal` means for the properties in doubt. Only the provider knows its defaults, so if it cannot plan a
/// new object, those that the program does not give are left out.
pub(crate) async fn wanted_values(tools: &Tools, goal: &Goal, entry: &Entry) -> Map {
    let doubts = doubts(entry);
    let as_written = || goal.inputs.filtered(|name, _| doubts.contains(name));
    let Ok(caller) = Caller::for_goal(tools, &goal.urn, goal).await else { return as_written() };
    let Some(new) = try_plan(tools, &caller, goal, None).await else { return as_written() };
    let values = new.inputs.merged(&sides(None, &new).1);
    // Inputs are as the program wrote them, so only the provider can tell whether one means the stored value.
    let change = if new.diff_inputs { try_plan(tools, &caller, goal, Some(entry)).await } else { None };
    doubts.map_values(|name, other| match &change {
        Some(change) if means_stored(change, name, other) => value_of(entry, name).clone(),
        _ => values[name].clone(),
    })
}

/// Not [`Caller::plan`], which outside a preview refuses inputs that are unknown.
async fn try_plan(tools: &Tools, caller: &Caller<'_>, goal: &Goal, prior: Option<&Entry>) -> Option<Planned> {
    let (call, request) = (tools.calls.looking(), caller.request(&goal.inputs, &goal.options, prior));
    tools.calls.watch(&goal.urn, "plan", &call, caller.provider().ok()?.plan(request, &call)).await.ok()
}
