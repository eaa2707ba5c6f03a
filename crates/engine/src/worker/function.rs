//! Calling a provider's function, or reading a data source.

use stepwright_internal::{inherit_secrecy, is_too_deep, secret_fields};
use stepwright_model::{Map, Urn, Value};

use super::caller::Caller;
use super::evaluate::{is_changing, is_group, links_of};
use super::{Fault, Outcome, Promise, Register, Tools, Worker};
use crate::planner::{Goal, Links};
use crate::program::Declaration;
use crate::provider::{InvokeRequest, ProviderError};
use crate::{Code, Diagnostic, Registered};

/// Why a preview must leave a read to the run that applies it: what it would see now may not be what that sees.
pub(super) fn deferral(worker: &Worker<'_>, declaration: &Declaration, has_unknown: bool) -> Option<String> {
    let changing = declaration.deferring().find(|it| is_changing(it));
    let name = changing.map(|it| if is_group(it) { "something that it depends on" } else { it.urn().name() });
    let why = name.map(|name| format!("{name} has a change pending"));
    why.or(has_unknown.then(|| "what it is given is not known yet".into())).filter(|_| worker.is_preview())
}

pub(super) async fn register(worker: &mut Worker<'_>, task: &Register, goal: &Goal) -> Result<Outcome, Fault> {
    let declaration = &*task.declaration;
    let keys = goal.edges.dependencies.as_slice().into();
    let provider = declaration.provider.as_ref().map_or(worker.urn, |provider| provider.urn());
    let question = (provider.clone(), worker.urn.type_name().to_owned(), goal.inputs.clone());
    let deferral = deferral(worker, declaration, goal.inputs.has_unknown());
    let (has_waited, is_transient) = (declaration.deferring().any(is_changing), declaration.resource.is_transient());
    let is_advisory = declaration.extras().is_advisory;
    let previewed = worker.tools.held_to.as_ref().and_then(|it| it.result_of(&question, worker.urn.name()));
    let result = match previewed {
        _ if deferral.is_some() || goal.inputs.has_unknown() => None,
        Some(previewed) if !has_waited && !is_transient && !is_advisory => Some(previewed.clone()),
        _ => match call_function(worker.tools, goal, is_transient).await {
            Err(Fault::Provider(error)) if is_advisory => {
                worker.say(Diagnostic::warning(Code::ProviderFailed, error));
                let outputs = certain_part(worker.tools, goal).await.unwrap_or_default();
                return Ok(Outcome::Registered(Registered { outputs, keys, ..Registered::unknown() }));
            }
            result => result?,
        },
    };
    let Some(outputs) = result else {
        let why = deferral.unwrap_or_else(|| "its provider's settings are not known yet".into());
        worker.say(Diagnostic::info(Code::ReadDeferred, format_args!("it is read during `up`, because {why}")));
        promise(worker, declaration, None);
        let outputs = if is_transient { Map::new() } else { certain_part(worker.tools, goal).await? };
        return Ok(Outcome::Registered(Registered { outputs, keys, ..Registered::unknown() }));
    };
    worker.reporter().secrets.add_map(&outputs);
    // A document that is secret only for a secret that was put into it, such as a policy, has ordinary fields.
    if !goal.inputs.has_secret() {
        worker.reporter().secrets.add(&secret_fields(&outputs.clone().into()));
    }
    promise(worker, declaration, (!is_transient && !is_advisory).then(|| (question, outputs.clone())));
    Ok(Outcome::Registered(Registered { keys, changing: has_waited, ..Registered::known(Value::Null, outputs) }))
}

fn promise(worker: &mut Worker<'_>, declaration: &Declaration, answer: Option<((Urn, String, Map), Map)>) {
    if worker.is_preview() {
        let Links { dependencies, provider, .. } = links_of(declaration);
        worker.promise =
            Some(Box::new(Promise::Call { answer, sources: dependencies.into_iter().chain(provider).collect() }));
    }
}

/// Calls the function that the goal has as its type; `None` while its provider's settings are not known.
pub(crate) async fn call_function(tools: &Tools, goal: &Goal, is_transient: bool) -> Result<Option<Map>, Fault> {
    let caller = Caller::for_goal(tools, &goal.urn, goal).await?;
    let Ok(provider) = caller.provider() else { return Ok(None) };
    let (call, request) = (tools.calls.looking(), request_of(goal));
    let result = tools.calls.watch(&goal.urn, "invoke", &call, provider.invoke(request, &call)).await?;
    if result.values().any(|value| value.has_unknown() || is_too_deep(value)) {
        return Err(
            ProviderError::failed("the provider's result has values that are unknown, or nested too deeply").into()
        );
    }
    Ok(Some(with_secrets_of(&caller, goal, &result).map_values(|_, value| value.clone().secret_if(is_transient))))
}

/// What the provider can tell of a result, without calling the function.
async fn certain_part(tools: &Tools, goal: &Goal) -> Result<Map, Fault> {
    let caller = Caller::for_goal(tools, &goal.urn, goal).await?;
    let Ok(provider) = caller.provider() else { return Ok(Map::new()) };
    let (call, request) = (tools.calls.looking(), request_of(goal));
    let result = tools.calls.watch(&goal.urn, "plan_invoke", &call, provider.plan_invoke(request, &call)).await?;
    Ok(with_secrets_of(&caller, goal, &result.filtered(|_, value| !is_too_deep(value))))
}

fn request_of(goal: &Goal) -> InvokeRequest {
    InvokeRequest { hints: goal.hints.clone(), ..InvokeRequest::new(goal.urn.type_name(), goal.inputs.clone()) }
}

fn with_secrets_of(caller: &Caller<'_>, goal: &Goal, result: &Map) -> Map {
    caller.conceal_values(inherit_secrecy(result, &goal.inputs, &[]))
}
