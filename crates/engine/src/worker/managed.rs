//! Registering a resource that the stack owns: asking its provider, and carrying the decision out.

use std::sync::Arc;

use stepwright_model::{Entry, Op, Status, package_of};

use super::caller::Caller;
use super::evaluate::causes;
use super::register::{check_or_promise, prerequisite};
use super::{Fault, NameWait, Outcome, Promise, Register, Worker, apply, hooks, import};
use crate::planner::managed::{self, Replacement, Upstream};
use crate::planner::secrecy::with_found;
use crate::planner::unmanaged::{has_no_recorded_settings, is_same_provider};
use crate::planner::{Action, Cause, Decision, Resumed, Subject, changed_plain_settings};
use crate::program::Resource;
use crate::provider::{self, PlanRequest, Planned, ProviderErrorKind};
use crate::registered::Alteration;
use crate::state::Change;
use crate::wording::listed;
use crate::{Code, Diagnostic, Remedy};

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
        worker.tools.promises.as_ref().is_some_and(|it| it.found_unchanged(worker.urn, &goal.inputs, old))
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

    let moved = match subject.old.filter(|old| has_another_provider(subject, old)) {
        Some(old) => Some(Box::pin(follow_provider(worker, subject, &caller, old)).await?),
        None => None,
    };
    let subject = &Subject { old: moved.as_ref().map(|moved| &moved.old).or(subject.old), ..*subject };
    let decided = decide(worker, task, subject, &caller, moved.as_ref()).await?;
    carry_out(worker, task, subject, Some(&caller), decided).await
}

struct Decided {
    decision: Decision,
    /// Of a replacement.
    cause: Option<Cause>,
    /// What the provider was asked, if it planned to change the object in place.
    request: Option<PlanRequest>,
}

/// Asks the provider what the planner needs to know.
async fn decide(
    worker: &Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    moved: Option<&Moved>,
) -> Result<Decided, Fault> {
    let goal = subject.goal;
    let Some(old) = subject.old else {
        let planned = caller.plan_goal(goal, &caller.request(&goal.inputs, &goal.options, None)).await?;
        return Ok(Decided { decision: managed::create(subject, planned), cause: None, request: None });
    };
    let previewed = worker.tools.promises.as_ref().and_then(|promises| promises.resources.get(worker.urn));
    if let Some(cause) = managed::cause_without_asking(subject, old, previewed).or_else(|| moved?.cause.clone()) {
        return Box::pin(replace(task, subject, caller, old, cause, None)).await;
    }
    let prior = match moved.and_then(|moved| moved.found.clone()) {
        Some(found) => found,
        None => caller.upgrade(old).await?,
    };
    let request = caller.request(&goal.inputs, &goal.options, Some(&prior));
    let planned = caller.plan_goal(goal, &request).await?;
    match managed::cause_in_plan(subject, &prior, &planned, upstream(worker, task, old)) {
        Some(cause) => Box::pin(replace(task, subject, caller, &prior, cause, Some(&planned))).await,
        None => Ok(Decided {
            decision: managed::change_in_place(subject, &prior, planned),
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
    request.replacing = in_place.map(|it| it.private.clone());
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

fn upstream(worker: &Worker<'_>, task: &Register, old: &Entry) -> Upstream {
    let declaration = &task.declaration;
    let container = declaration.deleted_with.as_ref().and_then(Resource::registered);
    let is_replaced = |(old_container, container): (Arc<Entry>, &crate::Registered)| {
        // The successor of a delete-first replacement has the old key.
        let has_same_key = *container.keys == [old_container.key];
        old_container.status == Status::Doomed || (has_same_key && container.alteration == Alteration::Replaced)
    };
    let mut triggers = declaration.extras().replace_triggers.iter().filter_map(Resource::registered);
    Upstream {
        container_is_replaced: worker.entry(old.edges.deleted_with).zip(container).is_some_and(is_replaced),
        trigger_has_changed: triggers.any(|trigger| trigger.alteration != Alteration::None),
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
    if !hooks.0.is_empty() {
        Box::pin(hooks::after_plan(worker, hooks, subject, &decision.action)).await?;
    }
    if let Some(prerequisite) = prerequisite(worker, task, subject, &decision)? {
        return Ok(Outcome::Waits(prerequisite, cause.map(Arc::new)));
    }

    let is_contested = task.stage.names == NameWait::Contested;
    let (op, registered) = match (decision.action, caller, request) {
        (Action::Record { changes, registered }, ..) => {
            worker.store(changes).await?;
            (if subject.circumstances.resumed == Resumed::Yes { Op::Create } else { Op::Same }, registered)
        }
        (Action::Create { mut entry, planned, replaces }, Some(caller), _) => {
            entry.name_contested = is_contested;
            let op = if replaces.is_some() { Op::Replace } else { Op::Create };
            (op, apply::create(worker, caller, entry, &subject.goal.inputs, planned, replaces.as_ref()).await?)
        }
        (Action::Update { mut entry, planned }, Some(caller), Some(request)) => {
            entry.name_contested |= is_contested;
            let old = subject.old.expect("only what has an entry is updated");
            (Op::Update, Box::pin(apply::update(worker, caller, old, entry, request, planned)).await?)
        }
        _ => unreachable!("a refusal is not accepted, and a change is planned by a provider"),
    };
    if !hooks.0.is_empty() && op != Op::Same && !worker.is_preview() {
        Box::pin(hooks::after_apply(worker, hooks, subject, op, &registered)).await?;
    }
    Ok(Outcome::Registered(registered))
}

fn has_another_provider(subject: &Subject<'_>, old: &Entry) -> bool {
    old.edges.provider != subject.goal.edges.provider && managed::cause_without_asking(subject, old, None).is_none()
}

/// What has become of an object whose resource has another provider now, or one with other settings.
struct Moved {
    /// Its entry, as that is now.
    old: Arc<Entry>,
    /// The object as the new provider read it.
    found: Option<Arc<Entry>>,
    /// Why the new provider cannot take it over.
    cause: Option<Cause>,
}

/// Other plain settings may name another server. Before anything is decided, the object is looked for there.
async fn follow_provider(
    worker: &Worker<'_>,
    subject: &Subject<'_>,
    caller: &Caller<'_>,
    old: &Arc<Entry>,
) -> Result<Moved, Fault> {
    let as_it_is = Moved { old: old.clone(), found: None, cause: None };
    let (Some(from), Some(to)) = (worker.entry(old.edges.provider), worker.entry(subject.goal.edges.provider)) else {
        return Ok(as_it_is);
    };
    if !is_same_provider(&from, &to) && cannot_take_over(worker, old, &from, &to).await? {
        let cause =
            Cause { follows_another: to.inputs.has_unknown(), ..Cause::because("its provider has changed for good") };
        return Ok(Moved { cause: Some(cause), ..as_it_is });
    }
    let changed = changed_plain_settings(&from.inputs, &to.inputs);
    // A create that a preview only imagines finished has no object to look for.
    let is_imagined = subject.circumstances.resumed == Resumed::InPreview;
    if changed.is_empty() || is_imagined || has_no_recorded_settings(&from) || !caller.has_final_settings() {
        return Ok(as_it_is);
    }
    let is_asked_for = subject.circumstances.replacement_is_asked_for;
    let replaced =
        || Moved { old: old.clone(), found: None, cause: Some(Cause::because("its replacement was asked for")) };
    let found = match look_for(caller, old).await {
        Ok(found) => found,
        // The old object is then deleted under the old settings, so the new ones need not reach it.
        Err(_) if is_asked_for => return Ok(replaced()),
        Err(error) => {
            let why = format!(
                "its object cannot be read under its provider's new settings ({}): {error}. \
                 Try again; or go back to the old settings; or replace it, which deletes the old object under those",
                listed(changed)
            );
            let diagnostic = Diagnostic::error(Code::ProviderFailed, why).about(worker.urn);
            return Err(diagnostic.with(Remedy::Replace { name: old.urn.to_string() }).into());
        }
    };
    if found.is_some() && is_same_provider(&from, &to) {
        // From now on it is deleted under the new settings, even if it is about to be replaced.
        let old = edit(worker, old, |old| old.edges.provider = Some(to.key)).await?;
        return Ok(Moved { old, found, cause: None });
    }
    if found.is_some() {
        return Ok(Moved { found, ..as_it_is });
    }
    if matches!(Caller::read_under_old_settings(worker.tools, old).await, Some((_, None))) {
        return Ok(Moved { old: edit(worker, old, |old| old.status = Status::Hollow).await?, ..as_it_is });
    }
    if is_asked_for {
        return Ok(replaced());
    }
    let why = format!(
        "its object is not found under its provider's new settings ({}), and may still exist under the old ones. \
         Go back to those; or replace it, which deletes the old object; or forget the old object, so that it is made anew",
        listed(changed)
    );
    let diagnostic = Diagnostic::error(Code::NotFoundUnderNewSettings, why).about(worker.urn);
    Err(diagnostic.with(Remedy::Replace { name: old.urn.to_string() }).with(Remedy::RefreshWithCurrentSettings).into())
}

/// The entry of `old` as the caller's provider finds it. A type that cannot be read is taken to be there.
async fn look_for(caller: &Caller<'_>, old: &Arc<Entry>) -> provider::Result<Option<Arc<Entry>>> {
    let prior = caller.upgrade(old).await?;
    match caller.read(&prior).await {
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => Ok(Some(prior)),
        seen => Ok(seen?.map(|seen| Arc::new(with_found(&prior, seen.found)))),
    }
}

async fn cannot_take_over(worker: &Worker<'_>, old: &Entry, from: &Entry, to: &Entry) -> Result<bool, Fault> {
    let differ =
        |a: &stepwright_model::Urn, b: &stepwright_model::Urn| package_of(a.type_name()) != package_of(b.type_name());
    // Providers of two packages may well serve one type, as `google` and `google-beta` do.
    if differ(&from.urn, &to.urn) && differ(&old.urn, worker.urn) {
        return Ok(true);
    }
    let connections = &worker.tools.connections;
    let [prior, settings] = [from, to].map(|provider| connections.with_transient(&to.urn, &provider.inputs));
    Ok(connections.check_settings(&to.urn, &to.options, &settings, Some(&prior)).await?.0.replaces)
}

async fn edit(worker: &Worker<'_>, old: &Entry, edit: impl FnOnce(&mut Entry)) -> Result<Arc<Entry>, Fault> {
    let mut entry = old.clone();
    edit(&mut entry);
    let entry = Arc::new(entry);
    worker.store(vec![Change::Put(entry.clone())]).await?;
    Ok(entry)
}
