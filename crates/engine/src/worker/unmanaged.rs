//! Registering what changes only the state: components, providers, groups, objects that are only read,
//! and whatever is not targeted.

use stepwright_model::{Map, Op, Value};

use super::caller::Caller;
use super::function::deferral;
use super::register::record;
use super::{Fault, Outcome, Promise, Register, Tools, Worker};
use crate::planner::secrecy::Concealer;
use crate::planner::unmanaged::{self, ProviderFacts, Reading, has_no_recorded_settings};
use crate::planner::{Goal, Subject};
use crate::program::Resource;
use crate::provider::{self, ProviderError, ProviderErrorKind};
use crate::state::Change;
use crate::{Code, Diagnostic};

pub(super) async fn leave(worker: &mut Worker<'_>, task: &Register, subject: &Subject<'_>) -> Result<Outcome, Fault> {
    record(worker, task, subject, unmanaged::leave(subject, task.declaration.role, task.may_rename)).await
}

pub(super) async fn group(worker: &mut Worker<'_>, task: &Register, subject: &Subject<'_>) -> Result<Outcome, Fault> {
    let decision = unmanaged::group(subject, task.declaration.depends_on.iter().filter_map(Resource::registered));
    record(worker, task, subject, decision).await
}

pub(super) async fn component(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
) -> Result<Outcome, Fault> {
    record(worker, task, subject, unmanaged::component(subject, task.own_adoption().is_some())).await
}

pub(super) async fn component_outputs(worker: &mut Worker<'_>, task: &Register, goal: &Goal) -> Result<Outcome, Fault> {
    let (component, outputs) = (worker.entry(task.declaration.parent.as_ref().and_then(Resource::key)), &goal.inputs);
    let Some(component) = component.filter(|_| worker.is_preview() || !outputs.has_unknown()) else {
        return Ok(Outcome::Done);
    };
    // As with a stack's outputs, only the rehearsal of a saved plan is held to these.
    if let Some(promises) = worker.tools.held_to.as_ref().filter(|_| worker.is_preview()) {
        promises.admit_component_outputs(&component.urn, outputs)?;
    }
    if worker.is_preview() {
        worker.promise = Some(Box::new(Promise::ComponentOutputs(component.urn.clone(), outputs.clone())));
    }
    if component.object.outputs != *outputs {
        worker.store(vec![Change::edit(&component, |entry| entry.object.outputs = outputs.clone())]).await?;
    }
    Ok(Outcome::Done)
}

/// What a provider's factory makes of the program's settings.
pub(crate) struct CheckedProvider {
    /// The settings to store.
    pub settings: Map,
    pub transient: Map,
    replaces: bool,
    version: Option<String>,
}

/// `prior` has the stored settings. The transient ones are taken to be as they were, since they are not stored.
pub(crate) async fn check_provider(
    tools: &Tools,
    goal: &Goal,
    prior: Option<&Map>,
) -> provider::Result<CheckedProvider> {
    let is_transient = |name: &str| goal.transient.contains(name);
    let prior = prior.map(|prior| prior.merged(&goal.inputs.filtered(|name, _| is_transient(name))));
    let (checked, version) =
        tools.connections.check_settings(&goal.urn, &goal.options, &goal.inputs, prior.as_ref()).await?;
    Ok(CheckedProvider {
        settings: checked.settings.filtered(|name, _| !is_transient(name)),
        transient: goal.transient.map_values(|name, _| checked.settings[name].clone()),
        replaces: checked.replaces,
        version,
    })
}

pub(super) async fn provider(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
) -> Result<Outcome, Fault> {
    let (tools, implied_by) = (worker.tools, task.declaration.extras().implied_by.as_ref());
    if let Some(old) = subject.old.filter(|_| task.adoption.is_some() && implied_by.is_some()) {
        return record(worker, task, subject, unmanaged::provider_as_stored(subject, old)).await;
    }
    let prior = subject.old.filter(|old| !has_no_recorded_settings(old)).map(|old| &old.inputs);
    let checked = match check_provider(tools, subject.goal, prior).await {
        Err(missing) if missing.kind() == ProviderErrorKind::Unsupported => {
            return Err(Diagnostic::error(Code::NoProvider, missing).about(implied_by.unwrap_or(worker.urn)).into());
        }
        checked => checked?,
    };
    if let Some(promises) = &tools.held_to {
        promises.admit_version(worker.urn, checked.version.as_ref())?;
    }
    for urn in [worker.urn].into_iter().chain(subject.old.map(|old| &old.urn)) {
        tools.connections.set_transient(urn, checked.transient.clone());
    }
    if worker.is_preview() && task.declaration.extras().plans_with_unknown_settings {
        tools.connections.allow_unknown_settings(worker.urn);
    }
    let fresh_id = if worker.is_preview() { Value::Unknown } else { tools.ids.unique_text(subject.fresh_key.0).into() };
    let decision = unmanaged::provider(
        subject,
        ProviderFacts { settings: checked.settings, replaces: checked.replaces, fresh_id },
    );
    let is_updated = decision.expected.as_ref().is_some_and(|expected| expected.op == Op::Update);
    let outcome = record(worker, task, subject, decision).await?;
    if let Some(Promise::Resource { version, .. }) = worker.promise.as_deref_mut() {
        *version = checked.version;
    }
    if let Outcome::Registered(registered) = &outcome {
        tools.connections.note_registered(registered.keys[0], subject.old.filter(|_| is_updated));
    }
    Ok(outcome)
}

pub(super) async fn external(
    worker: &mut Worker<'_>,
    task: &Register,
    subject: &Subject<'_>,
) -> Result<Outcome, Fault> {
    let (goal, declaration, urn) = (subject.goal, &*task.declaration, worker.urn);
    let refuse = |code, why: &str| Fault::from(Diagnostic::error(code, why).about(urn));
    let id = declaration.extras().read_id.as_ref().expect("what is read has an id to read");
    if id.is_transient() {
        return Err(refuse(Code::TransientValue, "the id to read is transient, and would be stored"));
    }
    let id = id.evaluate(&worker.reporter().secrets).map_err(|why| refuse(Code::InvalidValue, &why))?;
    if id.as_str().is_none_or(str::is_empty) && !(id.is_unknown() && worker.is_preview()) {
        return Err(refuse(Code::InvalidValue, "the id to read must be a string that is not empty"));
    }
    let caller = Caller::for_goal(worker.tools, urn, goal).await?;
    let mut failure = None;
    let reading =
        match deferral(worker, declaration, id.is_unknown() || goal.inputs.has_unknown() || !caller.is_configured()) {
            Some(why) => Reading::Deferred(why),
            None => {
                worker.reporter().started(Op::Read, urn);
                let missing =
                    || refuse(Code::NoSuchObject, &format!("there is no {} with the id {id} to read", urn.type_name()));
                let seen = caller.import(&id, &goal.inputs).await?.ok_or_else(missing)?;
                failure = seen.init_errors.iter().map(ProviderError::failed).reduce(ProviderError::and);
                let search = Concealer::new(&goal.urn, &goal.options).after(subject.old.map(|old| &**old));
                let object = search.conceal(seen.found.object, &[&goal.inputs]);
                Reading::Found { object, init_errors: seen.init_errors }
            }
        };
    let outcome = record(worker, task, subject, unmanaged::external(subject, &id, reading)).await?;
    failure.map_or(Ok(outcome), |error| Err(error.into()))
}
