//! Resource hooks: a program's functions that are called before and after a change.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use stepwright::provider::Call;
use stepwright::{Context, Hook, HookError, HookRequest, Map, Op, ResourceBuilder, Value, async_trait};

use super::callbacks::Callbacks;
use crate::proto::callback::{ResourceHookRequest, ResourceHookResponse};
use crate::proto::monitor::{RegisterResourceHookRequest, ResourceHooksBinding};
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

/// The hooks that one process of a program has registered.
pub(super) struct Hooks {
    callbacks: Arc<Callbacks>,
    by_name: Mutex<HashMap<String, RegisterResourceHookRequest>>,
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
        let hooks = Arc::new(Hooks { callbacks, by_name: Mutex::default(), stack: cx.stack().to_string(), live });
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

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.lock().is_empty()
    }

    pub(super) fn attach<'a>(self: &Arc<Self>, resource: ResourceBuilder<'a>, names: Map) -> ResourceBuilder<'a> {
        resource.note(HOOKS_NOTE, names.clone()).hook(self.binding(names))
    }

    fn binding(self: &Arc<Self>, names: Map) -> Binding {
        Binding { names, declared_by: Arc::downgrade(self), stack: self.stack.clone(), live: self.live.clone() }
    }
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
    ];
    let used = moments.into_iter().filter(|(_, names)| !names.is_empty());
    Some(used.map(|(moment, names)| (moment, Value::list(names))).collect::<Map>()).filter(|it| !it.is_empty())
}

impl Binding {
    async fn run(&self, moment: &str, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        let hooks = self.declared_by.upgrade().or_else(|| self.live.0.lock().get(&self.stack)?.upgrade());
        for name in self.names[moment].children().filter_map(Value::as_str) {
            let found = hooks.as_ref().and_then(|hooks| Some((hooks, hooks.by_name.lock().get(name)?.clone())));
            let Some((hooks, hook)) = found else {
                // A preview may come to a delete before the program has registered its hooks.
                if call.is_preview() {
                    continue;
                }
                return Err(HookError::new(format_args!(
                    "it has the {moment} hook {name}, which the program has not registered; keep the hook in the \
                     program until the resource is deleted"
                )));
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
}
