//! The package `pulumi`, which needs no plugin: references to other stacks, and stashes.

use std::sync::Arc;

use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, PlanRequest, Planned,
    Provider, ProviderError, ReadRequest, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, Value, async_trait};

use crate::runtime::ORGANIZATION;

pub(crate) const PACKAGE: &str = "pulumi";
pub(crate) const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
const READ_STACK_OUTPUTS: &str = "pulumi:pulumi:readStackOutputs";
/// Keeps the first `input` that it was given as its `output`.
const STASH: &str = "pulumi:index:Stash";

pub(crate) struct Builtin;

#[async_trait]
impl Factory for Builtin {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Builtin))
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn plan(&self, request: PlanRequest, _: &Call) -> Result<Planned> {
        if request.urn.type_name() != STASH {
            return Err(ProviderError::unsupported(format_args!("making a {}", request.urn.type_name())));
        } else if let Some(other) = request.inputs.keys().find(|name| &***name != "input") {
            return Err(ProviderError::invalid(stepwright::Path::key(other.clone()), "a stash takes only `input`"));
        }
        let input = &request.inputs["input"];
        let (action, output) = match &request.prior {
            None => (Action::Create, input),
            Some(prior) if request.prior_inputs["input"] == *input => (Action::Same, &prior.outputs["output"]),
            Some(prior) => (Action::Update, &prior.outputs["output"]),
        };
        let mut planned =
            Planned::new(action, request.inputs.clone(), Map::from([("input", input), ("output", output)]));
        planned.complete = true;
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        Ok(request.object(call.idempotency_key()))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Ok(request.object())
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        Ok(())
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        match request.urn.type_name() {
            STACK_REFERENCE => {
                let id = request.object.id;
                Ok(read_stack(request.inputs.get("name").unwrap_or(&id), call).await?.map(|it| reference(id, it)))
            }
            _ => Ok(Some(request.object.into())),
        }
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        if request.urn.type_name() != STACK_REFERENCE {
            return Err(ProviderError::unsupported(format_args!("importing a {}", request.urn.type_name())));
        }
        let fields = require_stack(request.hints.get("name").unwrap_or(&request.id), call).await?;
        Ok(Some(reference(request.id, fields)))
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        match &*request.function {
            READ_STACK_OUTPUTS => require_stack(&request.arguments["name"], call).await,
            other => Err(ProviderError::unsupported(other)),
        }
    }

    fn repeats_creates_safely(&self, _: &str) -> bool {
        true
    }
}

fn reference(id: Value, fields: Map) -> Found {
    let mut found = Found::from(Object::new(id, fields));
    found.marks_secrets = true;
    found
}

async fn require_stack(name: &Value, call: &Call) -> Result<Map> {
    let shown = name.as_str().filter(|_| !name.is_secret()).unwrap_or("of that name");
    let missing =
        || ProviderError::failed(format_args!("there is no stack {shown} in this store; deploy it there first"));
    read_stack(name, call).await?.ok_or_else(missing)
}

/// The fields of a reference. An output whose secret cannot be opened is among the `secretOutputNames`, and not among
/// the `outputs`.
async fn read_stack(name: &Value, call: &Call) -> Result<Option<Map>> {
    let mut found = None;
    for (project, stack) in stacks_named(name.as_str().unwrap_or_default()) {
        if found.is_none() {
            found = call.outputs_of(project, stack).await?;
        }
    }
    let Some(outputs) = found else { return Ok(None) };
    let secret_names = Value::list(outputs.filtered(|_, value| value.has_secret()).keys().cloned());
    let opened = outputs.filtered(|_, value| !value.has_unknown());
    if opened.len() < outputs.len() {
        call.inform(
            "this stack's passphrase does not open that stack's secrets, so only its plain outputs can be used",
        );
    }
    Ok(Some(Map::from([("name", name.clone()), ("outputs", opened.into()), ("secretOutputNames", secret_names)])))
}

/// The stacks that a name may mean, likeliest first, each with its project unless that is the run's own. A store has no
/// organizations, so the first of two parts is a project if there is such a stack.
fn stacks_named(name: &str) -> Vec<(Option<&str>, &str)> {
    match name.split('/').collect::<Vec<_>>()[..] {
        [ORGANIZATION, stack] => vec![(None, stack)],
        [first, stack] => vec![(Some(first), stack), (None, stack)],
        [_, project, stack] => vec![(Some(project), stack)],
        _ => vec![(None, name)],
    }
}
