//! Registering a resource that the stack owns: asking its provider, and carrying the decision out.

use std::sync::Arc;

use stepwright_model::{Entry, Op, Status};

use super::apply::Predecessor;
use super::caller::Caller;
use super::doubts::{Planning, plan_to_settle};
use super::evaluate::{causes, follows_a_change};
use super::hooks::Moment;
use super::register::{check_or_promise, prerequisite};
use super::retry::Retries;
use super::{Fault, NameWait, Outcome, Promise, Register, Worker, apply, hooks, import, policies, provider_change};
use crate::planner::managed::{self, Replacement, Upstream};
use crate::planner::provider_change::{Verdict, has_another_provider};
use crate::planner::secrecy::{earlier_secrets, ready_for_inputs};
use crate::planner::{Action, Cause, Decision, Prerequisite, Resumed, Subject, name_may_be_taken};
use crate::program::Resource;
use crate::provider::{PlanRequest, Planned, ProviderErrorKind};
use crate::registered::Alteration;
use crate::{Code, Diagnostic};

pub(super) async fn register(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
) -> Result<Outcome, Fault> {
    let goal = subject.goal;
    if goal.options.additional_secret_outputs.iter().any(|name| name == "id") {
        let why = "listing `id` as a secret output has no effect; list the output that it repeats";
        worker.say(Diagnostic::warning(Code::InvalidDeclaration, why));
    }
    let was_unchanged = |old: &&Arc<Entry>| {
        worker.tools.held_to.as_ref().is_some_and(|it| it.found_unchanged(worker.urn, &goal.inputs, old))
    };
    if let Some(old) = subject.old.filter(was_unchanged) {
        let decided = Decided { decision: managed::keep_as_previewed(subject, old), cause: None, request: None };
        return carry_out(worker, task, subject, None, decided).await;
    }
    let caller = Caller::for_goal(worker.tools, worker.urn, goal).await?;
    if let Some(id) = import::id_to_import(task, subject) {
        return Box::pin(import::import(worker, task, subject, &caller, id)).await;
    }
    let caller = caller.or_as_stored(goal.edges.provider, subject.old.map(|old| &**old)).await;
    let caller = match task.declaration.provider.as_ref().zip(goal.edges.provider) {
        Some((provider, key)) if !caller.is_configured() && subject.old.is_none() => {
            Box::pin(caller.or_with_unknown_settings(provider.urn(), key)).await
        }
        _ => caller,
    };
    let earlier = subject.old.filter(|_| !goal.options.exact_secrets).map(|old| earlier_secrets(old, &goal.inputs));
    let caller = caller.also_hiding(&earlier.unwrap_or_default());

    let followed = match subject.old.filter(|old| has_another_provider(subject, old)) {
        Some(old) => Box::pin(provider_change::follow(worker, task, subject, &caller, old)).await?,
        None => None,
    };
    let subject = &match &followed {
        Some(Verdict::Keep { old, .. }) => Subject { old: Some(old), ..*subject },
        _ => *subject,
    };
    let decided = decide(worker, task, subject, &caller, followed.as_ref()).await?;
    let outcome = carry_out(worker, task, subject, Some(&caller), decided).await?;
    if let (Outcome::Waits(..), Some(verdict)) = (&outcome, &followed) {
        Box::pin(provider_change::keep_what_was_found(worker, subject, verdict)).await?;
    }
    Ok(outcome)
}

struct Decided {
    decision: Decision,
    /// Of a replacement.
    cause: Option<Cause>,
    /// What the provider was asked, if it planned to change the object in place.
    request: Option<PlanRequest>,
}

/// Asks the provider what the planner needs to know. `followed` is set if the resource's provider has changed.
async fn decide(
    worker: &Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    followed: Option<&Verdict>,
) -> Result<Decided, Fault> {
    let goal = subject.goal;
    let may_reuse_answer = worker.tools.reuses_provider_plans && !follows_a_change(&task.declaration);
    let request_for =
        |prior: Option<&Entry>| PlanRequest { may_reuse_answer, ..caller.request(&goal.inputs, &goal.options, prior) };
    let Some(old) = subject.old else {
        let planned = caller.plan_goal(goal, &request_for(None)).await?;
        return Ok(Decided { decision: managed::create(subject, planned), cause: None, request: None });
    };
    let previewed =
        worker.tools.held_to.as_ref().and_then(|promises| promises.resources.get(worker.urn)).map(Box::as_ref);
    let prior = match (managed::cause_without_asking(subject, old, previewed).as_ref(), followed) {
        (Some(cause), _) | (_, Some(Verdict::Replace(cause))) => {
            return Box::pin(replace(task, subject, caller, old, cause.clone(), None)).await;
        }
        (_, Some(Verdict::Keep { found: Some(found), .. })) => found.clone(),
        _ => caller.upgrade(old).await?,
    };
    let prior = ready_for_inputs(prior, &goal.inputs);
    let request = request_for(Some(&prior));
    let planned = caller.plan_goal(goal, &request).await?;
    let first = Planning { assumed: prior.clone(), request, planned };
    let Planning { assumed, request, planned } =
        if prior.has_doubts() { Box::pin(plan_to_settle(caller, goal, first)).await? } else { first };
    match managed::cause_in_plan(subject, &assumed, &planned, upstream(worker, task, subject, old)) {
        Some(cause) => Box::pin(replace(task, subject, caller, &assumed, cause, Some(&planned))).await,
        None => Ok(Decided {
            decision: managed::change_in_place(subject, &prior, &assumed, planned),
            cause: None,
            request: Some(request),
        }),
    }
}

/// `in_place` is the plan against the `prior` object, if the provider was asked for one.
async fn replace(
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    prior: &Entry,
    cause: Cause,
    in_place: Option<&Planned>,
) -> Result<Decided, Fault> {
    let goal = subject.goal;
    let mut request = caller.request(&goal.inputs, &goal.options, None);
    (request.is_replacement, request.replacing) = (true, in_place.map(|it| it.private.clone()));
    let planned = caller.plan_goal(goal, &request).await?;
    let replacement = Replacement {
        old: subject.old.expect("only what has an entry is replaced"),
        prior,
        cause: &cause,
        caused_by: causes(&task.declaration, cause.forcing.as_deref().unwrap_or_default()),
        provider_deletes_first: in_place.unwrap_or(&planned).delete_first,
        planned,
    };
    Ok(Decided { decision: managed::replace(subject, replacement), cause: Some(cause), request: None })
}

fn upstream(worker: &Worker<'_>, task: &Register, subject: &Subject<'_>, old: &Entry) -> Upstream {
    let declaration = &task.declaration;
    let container = declaration.extras().deleted_with.as_ref().and_then(Resource::registered);
    let is_replaced = |(old_container, container): (Arc<Entry>, &crate::Registered)| {
        // The successor of a delete-first replacement has the old key.
        let has_same_key = *container.keys == [old_container.key];
        old_container.status == Status::Doomed || (has_same_key && container.alteration == Alteration::Replaced)
    };
    let mut triggers = declaration.extras().replaced_when_changed.iter().filter_map(Resource::registered);
    let mut followed = declaration.extras().replaced_with.iter().filter_map(Resource::registered);
    Upstream {
        container_is_replaced: worker.entry(old.edges.deleted_with).zip(container).is_some_and(is_replaced),
        trigger_has_changed: subject.goal.wants_replacing
            || triggers.any(|trigger| trigger.is_altered())
            || followed.any(|other| other.alteration == Alteration::Replaced),
    }
}

async fn carry_out(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: Option<&Caller<'_>>,
    Decided { mut decision, cause, request }: Decided,
) -> Result<Outcome, Fault> {
    if let (Some(expected), Some(caller)) = (&mut decision.expected, caller) {
        caller.qualify(expected);
    }
    check_or_promise(worker, task, subject, &mut decision)?;
    if let Some(Promise::Resource { is_blind, .. }) = worker.promise.as_deref_mut() {
        *is_blind = caller.is_some_and(|caller| !caller.is_configured());
    }
    let hooks = &task.declaration.extras().hooks;
    let hooked = (!hooks.0.is_empty()).then(|| hooks::request_for(subject, &decision.action)).flatten();
    if let Some(request) = &hooked {
        Box::pin(hooks::call(worker, hooks, Moment::AfterPlan, request)).await?;
    }
    if let Some(prerequisite) = prerequisite(worker, task, subject, &decision)? {
        if matches!(prerequisite, Prerequisite::DeleteFirst(_)) {
            // A refusal that came only after the delete would leave the resource with no object.
            Box::pin(policies::ask(worker)).await?;
        }
        return Ok(Outcome::Waits(prerequisite, cause.map(Arc::new)));
    }
    if let Some(request) = hooked.as_ref().filter(|it| it.op != Op::Same && !worker.is_preview()) {
        Box::pin(hooks::call(worker, hooks, Moment::BeforeApply, request)).await?;
    }

    let is_contested = task.stage.names == NameWait::Contested;
    let retries = hooked.as_deref().filter(|_| !worker.is_preview()).map(|it| Box::new(Retries::new(hooks, it)));
    let is_new = matches!(decision.action, Action::Create { .. }) || subject.circumstances.resumed == Resumed::Yes;
    worker.awaits_set_up = is_new && hooks.0.iter().any(|hook| hook.sets_up());
    let (op, registered) = match (decision.action, caller, request) {
        (Action::Record { changes, registered }, ..) => {
            worker.store(changes).await?;
            (if subject.circumstances.resumed == Resumed::Yes { Op::Create } else { Op::Same }, registered)
        }
        (Action::Create { mut entry, planned, replaces }, Some(caller), _) => {
            entry.name_contested = is_contested;
            let op = if replaces.is_some() { Op::Replace } else { Op::Create };
            let (written, replaced) = (&subject.goal.inputs, replaces.as_ref());
            let created = match retries {
                Some(retries) => Box::pin(retries.create(worker, caller, entry, written, planned, replaced)).await,
                None => {
                    apply::create(worker, caller, entry, written, planned, replaced.map(Predecessor::Replaced)).await
                }
            };
            if is_contested
                && matches!(created, Err(Fault::Provider(ref error)) if error.kind() == ProviderErrorKind::Failed)
            {
                worker.say(name_may_be_taken(op));
            }
            (op, created?)
        }
        (Action::Update { mut entry, planned }, Some(caller), Some(request)) => {
            entry.name_contested |= is_contested;
            let old = subject.old.expect("only what has an entry is updated");
            let updated = match retries {
                Some(retries) => Box::pin(retries.update(worker, caller, old, entry, request, planned)).await,
                None => Box::pin(apply::update(worker, caller, old, entry, request, planned)).await,
            };
            (Op::Update, updated?)
        }
        _ => unreachable!("a refusal is not accepted, and a change is planned by a provider"),
    };
    if let Some(planned) = hooked.filter(|_| op != Op::Same && !worker.is_preview()) {
        Box::pin(hooks::after_apply(worker, hooks, *planned, op, &registered)).await?;
    }
    Ok(Outcome::Registered(registered))
}
