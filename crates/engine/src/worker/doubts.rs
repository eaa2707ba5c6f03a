//! Asking a provider about an object whose [values are in doubt](crate::planner::attempted): how to set them again, and
//! which of them the program wants.

use std::sync::Arc;

use stepwright_internal::ignores;
use stepwright_model::{Entry, Map};

use super::caller::Caller;
use super::{Fault, Tools};
use crate::planner::attempted::{changes_in, doubts, value_of, with_values};
use crate::planner::{Goal, sides};
use crate::provider::{Action, PlanRequest, Planned};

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
    let stand_ins = stand_ins(caller, goal, &first).await;
    if stand_ins.is_empty() {
        return Ok(first);
    }
    let second = plan_against(caller, goal, &first, &stand_ins).await?;
    // Where the program gives no value, a provider may keep whichever it is told that the object has.
    let (before, after) = (sides(None, &first.planned).1, sides(None, &second.planned).1);
    let is_kept = |name: &str| goal.inputs[name].is_null() && !before[name].equivalent(&stand_ins[name]);
    let of_use = stand_ins.filtered(|name, stand_in| !(is_kept(name) && after[name].equivalent(stand_in)));
    match of_use.len() {
        0 => Ok(first),
        count if count == stand_ins.len() => Ok(second),
        _ => plan_against(caller, goal, &first, &of_use).await,
    }
}

/// The other value of each property in doubt that the plan leaves as it is stored.
async fn stand_ins(caller: &Caller<'_>, goal: &Goal, first: &Planning) -> Map {
    let Planning { assumed: stored, planned, .. } = first;
    // The plan would keep the stand-in for a property whose changes are ignored.
    let doubts = doubts(stored).filtered(|name, _| !ignores(&goal.options, name));
    let changes = changes_in(stored, planned).filtered(|name, _| doubts.contains(name));
    let respelt = only_respelt(caller, goal, stored, planned, &changes).await;
    doubts.filtered(|name, _| !changes.contains(name) || respelt.contains(name))
}

async fn plan_against(caller: &Caller<'_>, goal: &Goal, first: &Planning, stand_ins: &Map) -> Result<Planning, Fault> {
    let assumed = Arc::new(with_values(&first.assumed, stand_ins));
    // A Pulumi plugin takes an input's old value for its default, so the true default is given outright.
    let is_default = |name: &str| stand_ins.contains(name) && goal.inputs[name].is_null();
    let defaults = first.planned.inputs.filtered(|name, value| is_default(name) && !value.is_null());
    let request = caller.request(&goal.inputs.merged(&defaults), &goal.options, Some(&assumed));
    let request = PlanRequest { may_reuse_answer: first.request.may_reuse_answer, ..request };
    let planned = caller.plan_goal(goal, &request).await?;
    Ok(Planning { assumed, request, planned })
}

/// The values that `goal` means for the properties in doubt. Only the provider knows its defaults, so if it cannot plan a
/// new object, those that the program does not give are left out.
pub(crate) async fn wanted_values(tools: &Tools, goal: &Goal, entry: &Entry) -> Map {
    let doubts = doubts(entry);
    let caller = Caller::for_goal(tools, &goal.urn, goal).await.ok();
    let planned = match &caller {
        Some(caller) => plan_new_object(tools, caller, goal).await,
        None => None,
    };
    let Some((caller, planned)) = caller.zip(planned) else {
        return goal.inputs.filtered(|name, _| doubts.contains(name));
    };
    let values = planned.inputs.merged(&sides(None, &planned).1);
    let respelt = only_respelt(&caller, goal, entry, &planned, &doubts).await;
    doubts.map_values(|name, _| if respelt.contains(name) { value_of(entry, name) } else { &values[name] }.clone())
}

/// Not [`Caller::plan`], which outside a preview refuses inputs that are unknown.
async fn plan_new_object(tools: &Tools, caller: &Caller<'_>, goal: &Goal) -> Option<Planned> {
    let (call, request) = (tools.calls.looking(), caller.request(&goal.inputs, &goal.options, None));
    tools.calls.watch(&goal.urn, "plan", &call, caller.provider().ok()?.plan(request, &call)).await.ok()
}

/// Those of the `properties` whose planned input is the stored value to the provider, though it may be written another
/// way, as a set is in another order. A plan that shows only inputs does not tell, so each is planned alone.
async fn only_respelt(caller: &Caller<'_>, goal: &Goal, stored: &Entry, planned: &Planned, properties: &Map) -> Map {
    let mut respelt = Map::new();
    for name in properties.keys().filter(|name| planned.diff_inputs && !planned.inputs[*name].has_unknown()) {
        let value = &planned.inputs[name];
        let request = caller.request(&stored.inputs.with(name.clone(), value), &goal.options, Some(stored));
        if caller.plan(&request).await.is_ok_and(|alone| alone.action == Action::Same) {
            respelt = respelt.with(name.clone(), value);
        }
    }
    respelt
}
