//! Resource hooks: a program's functions that are called before and after a change, and when one fails.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use stepwright::model::Options;
use stepwright::provider::Call;
use stepwright::{Context, Hook, HookError, HookRequest, Map, Op, ResourceBuilder, Retry, Value, async_trait};

use super::callbacks::Callbacks;
use crate::proto::callback::{
    Callback, ErrorHookRequest, ErrorHookResponse, ResourceHookRequest, ResourceHookResponse,
};
use crate::proto::monitor::{RegisterErrorHookRequest, RegisterResourceHookRequest, ResourceHooksBinding};
use crate::wire;

/// The note that has the names of a resource's hooks, as a checkpoint has them. It is how a resource that has left the
/// program still gets its delete hooks.
pub(crate) const HOOKS_NOTE: &str = "resourceHooks";

const BEFORE_CREATE: &str = "BeforeCreate";
const AFTER_CREATE: &str = "AfterCreate";
const BEFORE_UPDATE: &str = "BeforeUpdate";
const AFTER_UPDATE: &str = "AfterUpdate";
const BEFORE_DELETE: &str = "BeforeDelete";
const AFTER_DELETE: &str = "AfterDelete";
const ON_ERROR: &str = "OnError";

/// How often error hooks can have one change tried, as under Pulumi.
const MOST_TRIES: usize = 100;

/// The hooks that one process of a program has registered.
pub(super) struct Hooks {
    callbacks: Arc<Callbacks>,
    by_name: Mutex<HashMap<String, RegisterResourceHookRequest>>,
    for_errors: Mutex<HashMap<String, Callback>>,
    stack: String,
    live: LiveHooks,
}

/// For each stack, the hooks of the process that is applying changes to it. A plan holds hooks of its preview, whose
/// process has ended by the time that they are called.
#[derive(Clone, Default)]
pub(crate) struct LiveHooks(Arc<Mutex<HashMap<String, Weak<Hooks>>>>);

/// The hooks of one resource.
struct Binding {
    /// A list for each moment.
    names: Map,
    declared_by: Weak<Hooks>,
    stack: String,
    live: LiveHooks,
}

impl Hooks {
    pub(super) fn start(cx: &Context, callbacks: Arc<Callbacks>, live: LiveHooks) -> Arc<Hooks> {
        let (by_name, for_errors) = Default::default();
        let hooks = Arc::new(Hooks { callbacks, by_name, for_errors, stack: cx.stack().to_string(), live });
        if !cx.is_preview() {
            let mut live = hooks.live.0.lock();
            live.retain(|_, hooks| hooks.strong_count() > 0);
            live.insert(hooks.stack.clone(), Arc::downgrade(&hooks));
        }
        for entry in cx.stored().entries() {
            if let Some(names) = entry.options.notes[HOOKS_NOTE].as_map() {
                cx.removed_urn(&entry.urn).hook(hooks.binding(names.clone())).declare();
            }
        }
        hooks
    }

    pub(super) fn add(&self, hook: RegisterResourceHookRequest) {
        self.by_name.lock().insert(hook.name.clone(), hook);
    }

    pub(super) fn add_for_errors(&self, hook: RegisterErrorHookRequest) {
        self.for_errors.lock().insert(hook.name, hook.callback.unwrap_or_default());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.lock().is_empty() && self.for_errors.lock().is_empty()
    }

    pub(super) fn attach<'a>(self: &Arc<Self>, resource: ResourceBuilder<'a>, names: Map) -> ResourceBuilder<'a> {
        resource.note(HOOKS_NOTE, names.clone()).hook(self.binding(names))
    }

    fn binding(self: &Arc<Self>, names: Map) -> Binding {
        Binding { names, declared_by: Arc::downgrade(self), stack: self.stack.clone(), live: self.live.clone() }
    }
}

pub(crate) fn has_error_hooks(options: &Options) -> bool {
    options.notes[HOOKS_NOTE].as_map().is_some_and(|names| names.contains(ON_ERROR))
}

/// The names for each moment; `None` if there are none at all.
pub(super) fn names_in(binding: &ResourceHooksBinding) -> Option<Map> {
    let moments = [
        (BEFORE_CREATE, &binding.before_create),
        (AFTER_CREATE, &binding.after_create),
        (BEFORE_UPDATE, &binding.before_update),
        (AFTER_UPDATE, &binding.after_update),
        (BEFORE_DELETE, &binding.before_delete),
        (AFTER_DELETE, &binding.after_delete),
        (ON_ERROR, &binding.on_error),
    ];
    let used = moments.into_iter().filter(|(_, names)| !names.is_empty());
    Some(used.map(|(moment, names)| (moment, Value::list(names))).collect::<Map>()).filter(|it| !it.is_empty())
}

impl Binding {
    fn hooks(&self) -> Option<Arc<Hooks>> {
        self.declared_by.upgrade().or_else(|| self.live.0.lock().get(&self.stack)?.upgrade())
    }

    fn names(&self, moment: &str) -> impl Iterator<Item = &str> {
        self.names[moment].children().filter_map(Value::as_str)
    }

    async fn run(&self, moment: &str, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        let hooks = self.hooks();
        for name in self.names(moment) {
            let found = hooks.as_ref().and_then(|hooks| Some((hooks, hooks.by_name.lock().get(name)?.clone())));
            let Some((hooks, hook)) = found else {
                // A preview may come to a delete before the program has registered its hooks.
                if call.is_preview() {
                    continue;
                }
                return Err(not_registered(moment, name));
            };
            if call.is_preview() && !hook.on_dry_run {
                continue;
            }
            let answer = hooks.callbacks.call(&hook.callback.unwrap_or_default(), message(moment, request)).await;
            let error = answer.map_or_else(|error| error.to_string(), |it: ResourceHookResponse| it.error);
            match format!("the {moment} hook {name} failed: {error}") {
                _ if error.is_empty() => {}
                failure if hook.ignore_errors => call.warn(failure),
                failure => return Err(HookError::new(failure)),
            }
        }
        Ok(())
    }

    /// Calls every error hook, and gives whether any asks for another try.
    async fn asks_to_retry(&self, message: ErrorHookRequest) -> Result<bool, HookError> {
        let (hooks, mut is_asked) = (self.hooks(), false);
        for name in self.names(ON_ERROR) {
            let found = hooks.as_ref().and_then(|hooks| Some((hooks, hooks.for_errors.lock().get(name)?.clone())));
            let (hooks, callback) = found.ok_or_else(|| not_registered(ON_ERROR, name))?;
            let answer = hooks.callbacks.call(&callback, message.clone()).await;
            let ErrorHookResponse { error, retry } =
                answer.unwrap_or_else(|error| ErrorHookResponse { error: error.to_string(), retry: false });
            if !error.is_empty() {
                return Err(HookError::new(format_args!("the {ON_ERROR} hook {name} failed: {error}")));
            }
            is_asked |= retry;
        }
        Ok(is_asked)
    }
}

fn not_registered(moment: &str, name: &str) -> HookError {
    HookError::new(format_args!(
        "it has the {moment} hook {name}, which the program has not registered; keep the hook in the program until \
         the resource is deleted"
    ))
}

fn message(moment: &str, request: &HookRequest) -> ResourceHookRequest {
    let given = |is_given: bool, values: &Map| wire::encode(values).filter(|_| is_given);
    let has_old = ![BEFORE_CREATE, AFTER_CREATE].contains(&moment);
    let has_new = ![BEFORE_DELETE, AFTER_DELETE].contains(&moment);
    ResourceHookRequest {
        urn: request.urn.to_string(),
        id: request.id.as_str().unwrap_or_default().into(),
        name: request.urn.name().into(),
        r#type: request.urn.type_name().into(),
        new_inputs: given(has_new, &request.inputs_after),
        old_inputs: given(has_old, &request.inputs_before),
        new_outputs: given([AFTER_CREATE, AFTER_UPDATE].contains(&moment), &request.after),
        old_outputs: given(has_old, &request.before),
    }
}

/// The moments before and after a change.
fn moments_of(request: &HookRequest) -> (&'static str, &'static str) {
    if request.op == Op::Update { (BEFORE_UPDATE, AFTER_UPDATE) } else { (BEFORE_CREATE, AFTER_CREATE) }
}

#[async_trait]
impl Hook for Binding {
    /// A preview applies nothing, so this is its only chance to call the hooks that ask to run in one.
    async fn after_plan(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        if call.is_preview() && request.op != Op::Same {
            self.before_apply(request, call).await?;
            self.after_apply(request, call).await?;
        }
        Ok(())
    }

    async fn before_apply(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.run(moments_of(request).0, request, call).await
    }

    async fn after_apply(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.run(moments_of(request).1, request, call).await
    }

    async fn after_plan_delete(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.before_delete(request, call).await?;
        self.after_delete(request, call).await
    }

    async fn before_delete(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.run(BEFORE_DELETE, request, call).await
    }

    async fn after_delete(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.run(AFTER_DELETE, request, call).await
    }

    async fn after_failure(&self, request: &HookRequest, call: &Call) -> Result<Retry, HookError> {
        let (operation, moment) = match request.op {
            Op::Update => ("update", BEFORE_UPDATE),
            Op::Delete | Op::DeleteReplaced => ("delete", BEFORE_DELETE),
            _ => ("create", BEFORE_CREATE),
        };
        let tries = request.errors.len();
        if tries >= MOST_TRIES {
            call.warn(format!("the {operation} is given up after {MOST_TRIES} tries"));
            return Ok(Retry::No);
        }
        let ResourceHookRequest { urn, id, name, r#type, new_inputs, old_inputs, old_outputs, .. } =
            message(moment, request);
        let (failed_operation, errors) = (operation.into(), request.errors.iter().rev().cloned().collect());
        let message =
            ErrorHookRequest { urn, id, name, r#type, new_inputs, old_inputs, old_outputs, failed_operation, errors };
        if !self.asks_to_retry(message).await? {
            return Ok(Retry::No);
        }
        call.warn(format!("retrying {operation} due to on-error hook request ({tries}/{MOST_TRIES})"));
        Ok(Retry::Yes)
    }
}
