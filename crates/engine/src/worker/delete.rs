//! Taking an entry out of the stack.

use std::sync::Arc;

use stepwright_model::{Entry, Intent};

use super::apply::Attempt;
use super::caller::{Caller, why_unstorable};
use super::hooks::Moment;
use super::retry::Retries;
use super::{Fault, Outcome, Worker, hooks};
use crate::hook::Hooks;
use crate::planner::Deletion;
use crate::planner::attempted::{as_its_delete_sees_it, with_doubts_kept};
use crate::planner::reads::is_unfinished;
use crate::planner::secrecy::with_found;
use crate::provider::{DeleteRequest, ProviderErrorKind};
use crate::state::Change;
use crate::{Code, Diagnostic, HookRequest, Remedy};

pub(super) async fn delete(
    worker: &mut Worker<'_>,
    deletion: &Deletion,
    hooks: &[(usize, Hooks)],
) -> Result<Outcome, Fault> {
    let (tools, entry) = (worker.tools, &deletion.entry);
    worker.steps = deletion.steps();
    if let Some(provider) = entry.edges.provider.filter(|_| worker.is_preview() && deletion.destroys()) {
        deletion.warning().into_iter().for_each(|warning| worker.say(warning));
        let plans = tools.connections.plans_deletes(provider).await;
        let plans = plans.map_err(|why| why.map_or(Fault::Reported, Fault::Provider))?;
        if plans && !deletion.ahead && tools.connections.successor_of(provider).is_none() {
            Box::pin(plan_delete(worker, entry)).await?;
        }
        for (hooks, request) in &requests_for(hooks, deletion, entry) {
            hooks::call(worker, hooks, Moment::AfterPlanDelete, request).await?;
        }
    }
    if !worker.is_preview() {
        // These are estimates so far, and a step that calls no provider gets no duration of its own.
        worker.steps.iter_mut().for_each(|step| step.duration = None);
    }
    if worker.is_preview() || !deletion.destroys() {
        return worker.store(deletion.results()).await.map(|()| Outcome::Done);
    }
    let caller = match deletion.has_a_twin {
        true => Caller::new(tools, worker.urn, entry.edges.provider).await?,
        false => Caller::for_stored(tools, entry).await?,
    };
    let mut current = caller.upgrade(entry).await?;
    if is_unfinished(entry) {
        require_readable(&caller, &current).await?;
    }
    let hooked = requests_for(hooks, deletion, &current);
    for (hooks, request) in &hooked {
        hooks::call(worker, hooks, Moment::BeforeDelete, request).await?;
    }

    let mut retries =
        hooked.iter().find(|(_, it)| it.urn == entry.urn).map(|(hooks, it)| Box::new(Retries::new(hooks, it)));
    let mut stored = entry.clone();
    while let Err(fault) = try_once(worker, &caller, deletion, &stored, &current).await {
        let Some(retries) = &mut retries else { return Err(fault) };
        Box::pin(retries.retry_or_fail(worker, fault, None)).await?;
        if let Some(left) = worker.entry(Some(entry.key)).filter(|it| *it != stored) {
            (stored, current) = (left.clone(), left);
        }
    }
    for (hooks, request) in &hooked {
        hooks::call(worker, hooks, Moment::AfterDelete, request).await?;
    }
    Ok(Outcome::Done)
}

/// `stored` is the deletion's own entry, and `current` is that as its provider has upgraded it.
async fn try_once(
    worker: &mut Worker<'_>,
    caller: &Caller<'_>,
    deletion: &Deletion,
    stored: &Arc<Entry>,
    current: &Entry,
) -> Result<(), Fault> {
    let tools = worker.tools;
    let pending = Some(tools.ids.fresh_attempt(Intent::Delete));
    let mut intent = Entry::clone(stored);
    intent.pending = pending;
    let contents = || deletion.contents.iter().map(|it| &it.entry);
    let also = contents().map(|it| Change::edit(it, |entry| entry.pending = pending)).collect();
    let undo = contents().chain([stored]).cloned().map(Change::Put).collect();
    let mut attempt = Attempt::begin(worker, deletion.op(), intent, also, undo).await?;

    let call = attempt.call(worker, stored.options.timeouts.delete);
    let mut request = request_for(worker, current);
    request.ahead_of_replacement = deletion.ahead;
    match tools.calls.watch(worker.urn, "delete", &call, caller.provider()?.delete(request, &call)).await {
        Ok(()) => attempt.end(worker, deletion.results(), true).await,
        Err(error) => {
            let left =
                error.object().filter(|object| why_unstorable(object).is_none() && !object.outputs.has_unknown());
            let left = left.cloned().map(|mut object| {
                object.outputs = with_doubts_kept(&object.outputs, current);
                with_found(current, caller.conceal(object).into())
            });
            attempt.undo.extend(left.map(|entry| Change::Put(Arc::new(entry))));
            Err(attempt.fail(worker, error).await)
        }
    }
}

/// The `hooks` of a deletion and of its contents, each with what it is told. `own` is the deletion's entry.
fn requests_for<'a>(
    hooks: &'a [(usize, Hooks)],
    deletion: &Deletion,
    own: &Arc<Entry>,
) -> Vec<(&'a Hooks, HookRequest)> {
    let with_request = |(place, hooks): &'a (usize, Hooks)| {
        let (op, entry) = deletion.contents.get(*place).map_or((deletion.op(), own), |it| (it.op(), &it.entry));
        (hooks, hooks::request_to_delete(op, entry))
    };
    hooks.iter().map(with_request).collect()
}

/// Settings that are not known yet, or do not work yet, may work by the time of the delete, which asks again.
async fn plan_delete(worker: &Worker<'_>, entry: &Arc<Entry>) -> Result<(), Fault> {
    let caller = Caller::new(worker.tools, worker.urn, entry.edges.provider).await;
    let Some(caller) = caller.ok().filter(|it| it.is_configured() && !entry.object.outputs.has_unknown()) else {
        return Ok(());
    };
    let (current, calls) = (caller.upgrade(entry).await?, &worker.tools.calls);
    let (call, request) = (calls.looking(), request_for(worker, &current));
    Ok(calls.watch(worker.urn, "plan_delete", &call, caller.provider()?.plan_delete(request, &call)).await?)
}

fn request_for(worker: &Worker<'_>, entry: &Entry) -> DeleteRequest {
    let entry = as_its_delete_sees_it(entry);
    DeleteRequest::new(worker.urn.clone(), entry.object.clone(), entry.inputs.clone())
}

/// After a change that partly failed, an entry may hold a name that was only tried. A delete by that name finds
/// nothing and succeeds, and the object is left behind.
async fn require_readable(caller: &Caller<'_>, entry: &Entry) -> Result<(), Fault> {
    if let Err(error) = caller.read(entry).await
        && error.kind() != ProviderErrorKind::Unsupported
    {
        let why = format!(
            "it is not deleted, because it cannot be read: {error}. Its last change did not finish, so the object may \
             have another name than the state says"
        );
        let forget = Remedy::Forget { name: entry.urn.to_string() };
        return Err(Diagnostic::error(Code::ProviderFailed, why).about(&entry.urn).with(forget).into());
    }
    Ok(())
}
