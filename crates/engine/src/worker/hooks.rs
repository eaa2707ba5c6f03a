//! Calling a resource's hooks.

use futures::future::BoxFuture;
use stepwright_model::{Entry, Map, Op, Value};

use super::{Fault, Worker};
use crate::hook::Hooks;
use crate::planner::managed::expected_answer;
use crate::planner::{Action, Subject};
use crate::provider::Call;
use crate::registered::Alteration;
use crate::state::Change;
use crate::writer::Commit;
use crate::{Code, Diagnostic, Hook, HookError, HookRequest, Registered};

pub(super) async fn after_plan(
    worker: &Worker<'_>,
    hooks: &Hooks,
    subject: &Subject<'_>,
    action: &Action,
) -> Result<(), Fault> {
    let (op, after) = match action {
        Action::Record { registered, .. } => (Op::Same, registered.clone()),
        Action::Update { entry, planned } => {
            (Op::Update, expected_answer(entry.key, Some(entry), planned, Alteration::None))
        }
        Action::Create { entry, planned, replaces } => (
            if replaces.is_some() { Op::Replace } else { Op::Create },
            expected_answer(entry.key, None, planned, Alteration::None),
        ),
        Action::Refuse(_) | Action::HoldBack(_) => return Ok(()),
    };
    let request = request(subject, op, after);
    call_each(worker, hooks, "after_plan", &request, |hook, request, call| hook.after_plan(request, call))
        .await
        .map_err(|error| failure(worker, &error))
}

pub(super) async fn after_apply(
    worker: &Worker<'_>,
    hooks: &Hooks,
    subject: &Subject<'_>,
    op: Op,
    registered: &Registered,
) -> Result<(), Fault> {
    let request = request(subject, op, registered.clone());
    let Err(error) =
        call_each(worker, hooks, "after_apply", &request, |hook, request, call| hook.after_apply(request, call)).await
    else {
        return Ok(());
    };
    if let Some(entry) = worker.entry(registered.keys.first().copied()).filter(|_| error.taints) {
        let changes = vec![Change::edit(&entry, |entry| entry.object.tainted = true)];
        worker.commit(Commit { changes, ..Commit::default() }).await.ok();
    }
    Err(failure(worker, &error))
}

pub(super) async fn before_delete(worker: &Worker<'_>, hooks: &Hooks, op: Op, entry: &Entry) -> Result<(), Fault> {
    let (id, before) = (entry.object.id.clone(), entry.object.outputs.clone());
    let request = HookRequest { urn: entry.urn.clone(), op, id, before, after: Map::new() };
    let called =
        call_each(worker, hooks, "before_delete", &request, |hook, request, call| hook.before_delete(request, call));
    called.await.map_err(|error| {
        Diagnostic::error(Code::HookFailed, worker.reporter().secrets.redact(&error.to_string()))
            .about(&entry.urn)
            .into()
    })
}

fn request(subject: &Subject<'_>, op: Op, after: Registered) -> HookRequest {
    let before = subject.old.filter(|_| op != Op::Create).map(|old| old.object.outputs.clone()).unwrap_or_default();
    let id: Value = after.id;
    HookRequest { urn: subject.goal.urn.clone(), op, id, before, after: after.outputs }
}

type Method = for<'a> fn(&'a dyn Hook, &'a HookRequest, &'a Call) -> BoxFuture<'a, Result<(), HookError>>;

async fn call_each(
    worker: &Worker<'_>,
    hooks: &Hooks,
    name: &'static str,
    request: &HookRequest,
    method: Method,
) -> Result<(), HookError> {
    let calls = &worker.tools.calls;
    for hook in &hooks.0 {
        let call = calls.looking();
        let answer = async { Ok(method(&**hook, request, &call).await) };
        calls.watch(&request.urn, name, &call, answer).await.map_err(HookError::new)??;
    }
    Ok(())
}

fn failure(worker: &Worker<'_>, error: &HookError) -> Fault {
    Diagnostic::error(Code::HookFailed, worker.reporter().secrets.redact(&error.to_string())).about(worker.urn).into()
}
