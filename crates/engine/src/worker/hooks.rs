//! Calling a resource's hooks.

use std::sync::Arc;

use futures::future::BoxFuture;
use stepwright_model::{Entry, Key, Map, Op};

use super::{Fault, Worker, policies};
use crate::hook::Hooks;
use crate::planner::managed::expected_answer;
use crate::planner::{Action, Subject};
use crate::provider::Call;
use crate::registered::Alteration;
use crate::state::Change;
use crate::writer::Commit;
use crate::{Code, Diagnostic, Hook, HookError, HookRequest, Registered, Retry};

/// The change that `action` plans; `None` if it is refused.
pub(super) fn request_for(subject: &Subject<'_>, action: &Action) -> Option<Box<HookRequest>> {
    let (op, after, inputs) = match action {
        Action::Record { registered, .. } => (Op::Same, registered.clone(), &subject.goal.inputs),
        Action::Update { entry, planned } => {
            (Op::Update, expected_answer(entry.key, Some(entry), planned, Alteration::None), &planned.inputs)
        }
        Action::Create { entry, planned, replaces } => (
            if replaces.is_some() { Op::Replace } else { Op::Create },
            expected_answer(entry.key, None, planned, Alteration::None),
            &planned.inputs,
        ),
        Action::Refuse(_) | Action::HoldBack(_) => return None,
    };
    let old = subject.old.filter(|_| op != Op::Create);
    let (before, inputs_before) = old.map(|old| (old.object.outputs.clone(), old.inputs.clone())).unwrap_or_default();
    let (urn, inputs_after) = (subject.goal.urn.clone(), inputs.clone());
    let Registered { id, outputs: after, .. } = after;
    Some(Box::new(HookRequest { urn, op, id, before, after, inputs_before, inputs_after, errors: Vec::new() }))
}

/// The methods of a [`Hook`] whose error only fails the step.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    AfterPlan,
    BeforeApply,
    AfterPlanDelete,
    BeforeDelete,
    AfterDelete,
}

pub(super) async fn call(
    worker: &Worker<'_>,
    hooks: &Hooks,
    moment: Moment,
    request: &HookRequest,
) -> Result<(), Fault> {
    if matches!(moment, Moment::BeforeApply | Moment::BeforeDelete) {
        policies::before_steps(worker).await?;
    }
    let (name, method): (_, Method<()>) = match moment {
        Moment::AfterPlan => ("after_plan", |hook, request, call| hook.after_plan(request, call)),
        Moment::BeforeApply => ("before_apply", |hook, request, call| hook.before_apply(request, call)),
        Moment::AfterPlanDelete => ("after_plan_delete", |hook, request, call| hook.after_plan_delete(request, call)),
        Moment::BeforeDelete => ("before_delete", |hook, request, call| hook.before_delete(request, call)),
        Moment::AfterDelete => ("after_delete", |hook, request, call| hook.after_delete(request, call)),
    };
    call_each(worker, &hooks.0, name, request, method)
        .await
        .map(drop)
        .map_err(|it| failure(worker, request, &it).into())
}

pub(super) async fn after_apply(
    worker: &Worker<'_>,
    hooks: &Hooks,
    planned: HookRequest,
    op: Op,
    registered: &Registered,
) -> Result<(), Fault> {
    let before = if op == Op::Create { Map::new() } else { planned.before };
    let request = HookRequest { op, id: registered.id.clone(), before, after: registered.outputs.clone(), ..planned };
    let (key, [setting_up, others]) = (registered.keys.first().copied(), hooks.split_after_set_up());
    let call = async |hooks| {
        let method: Method<()> = |hook, request, call| hook.after_apply(request, call);
        let Err(error) = call_each(worker, hooks, "after_apply", &request, method).await else { return Ok(()) };
        if error.taints {
            set_tainted(worker, key, true).await.ok();
        }
        Err(Fault::from(failure(worker, &request, &error)))
    };
    if worker.awaits_set_up {
        // A create that this run finished for an earlier one was stored before its hooks were known.
        set_tainted(worker, key, true).await?;
    }
    call(setting_up).await?;
    if worker.awaits_set_up {
        set_tainted(worker, key, false).await?;
    }
    call(others).await
}

async fn set_tainted(worker: &Worker<'_>, key: Option<Key>, tainted: bool) -> Result<(), Fault> {
    let Some(entry) = worker.entry(key).filter(|entry| entry.object.tainted != tainted) else { return Ok(()) };
    let changes = vec![Change::edit(&entry, |entry| entry.object.tainted = tainted)];
    worker.commit(Commit { changes, ..Commit::default() }).await
}

/// Whether a hook asks for another try. A hook's own error is reported here, so that it does not hide the provider's.
pub(super) async fn after_failure(worker: &Worker<'_>, hooks: &Hooks, request: &HookRequest) -> bool {
    call_each(worker, &hooks.0, "after_failure", request, |hook, request, call| hook.after_failure(request, call))
        .await
        .inspect_err(|error| worker.say(failure(worker, request, error)))
        .is_ok_and(|answers| answers.contains(&Retry::Yes))
}

pub(super) fn request_to_delete(op: Op, entry: &Entry) -> HookRequest {
    let (urn, id, before) = (entry.urn.clone(), entry.object.id.clone(), entry.object.outputs.clone());
    let (after, inputs_after, errors) = Default::default();
    HookRequest { urn, op, id, before, after, inputs_before: entry.inputs.clone(), inputs_after, errors }
}

type Method<T> = for<'a> fn(&'a dyn Hook, &'a HookRequest, &'a Call) -> BoxFuture<'a, Result<T, HookError>>;

async fn call_each<T>(
    worker: &Worker<'_>,
    hooks: &[Arc<dyn Hook>],
    name: &'static str,
    request: &HookRequest,
    method: Method<T>,
) -> Result<Vec<T>, HookError> {
    let (calls, mut answers) = (&worker.tools.calls, Vec::new());
    for hook in hooks {
        let call = calls.looking();
        let answer = async { Ok(method(&**hook, request, &call).await) };
        answers.push(calls.watch(&request.urn, name, &call, answer).await.map_err(HookError::new)??);
    }
    Ok(answers)
}

fn failure(worker: &Worker<'_>, request: &HookRequest, error: &HookError) -> Diagnostic {
    Diagnostic::error(Code::HookFailed, worker.reporter().secrets.redact(&error.to_string())).about(&request.urn)
}
