//! A program's own code, run at each turn of a resource's life.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use stepwright_model::{Entry, Map, Op, Urn, Value};

use crate::provider::Call;
use crate::selection::{Pattern, Patterns};

/// Checks or acts on a resource as it changes. Conditions, provisioners and policies are hooks. Give one to
/// [`ResourceBuilder::hook`](crate::ResourceBuilder::hook), or to
/// [`RemovedBuilder::hook`](crate::RemovedBuilder::hook).
///
/// An error or a panic fails the resource's step. A hook runs in the resource's slot, so it must not wait
/// for a resource that this one does not depend on.
///
/// ```
/// use stepwright::provider::Call;
/// use stepwright::{Hook, HookError, HookRequest, async_trait};
///
/// struct NeverPublic;
///
/// #[async_trait]
/// impl Hook for NeverPublic {
///     async fn after_plan(&self, request: &HookRequest, _: &Call) -> Result<(), HookError> {
///         match request.after["acl"].as_str() {
///             Some("public-read") => Err(HookError::new("a bucket may not be public")),
///             _ => Ok(()),
///         }
///     }
/// }
/// ```
#[async_trait]
pub trait Hook: Send + Sync + 'static {
    /// The provider has planned the resource, and nothing of it has changed yet. This is called for an
    /// unchanged resource too, in previews too, and perhaps more than once, so it must change nothing.
    async fn after_plan(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// The provider is about to be asked to create or update the object, and an error prevents that. This is called again
    /// if the engine tries the change again by itself, and never in a preview.
    ///
    /// In a delete-first replacement, the old object is gone by now. To keep it, return the error from
    /// [`after_plan`](Self::after_plan) or [`before_delete`](Self::before_delete).
    async fn before_apply(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// A create, update or replacement is stored, and no dependent has started. If the process dies
    /// before this returns, no later run calls it again; but see [`sets_up`](Self::sets_up).
    async fn after_apply(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// Whether a new object is unfit for use until [`after_apply`](Self::after_apply) has succeeded, as with a provisioner.
    /// The object is stored as tainted until then. So after a failure or a crash the next run replaces it and calls the hook
    /// again, and only then deletes the old objects of what it depends on.
    fn sets_up(&self) -> bool {
        false
    }

    /// A preview has found that the object would be deleted after the program's end. An error fails the preview. It must change nothing.
    async fn after_plan_delete(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// The object is about to be deleted, for a replacement or for good. An error keeps it. This is
    /// called again if the engine tries the delete again by itself, and never for an object that is only forgotten.
    async fn before_delete(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// The object's delete is stored. If the process dies before this returns, no later run calls it again.
    async fn after_delete(&self, _request: &HookRequest, _call: &Call) -> Result<(), HookError> {
        Ok(())
    }

    /// The provider has failed to create, update or delete the object, and whatever that left is stored. The change is
    /// tried again at once if any of the resource's hooks says so, however often that is: see [`HookRequest::errors`].
    /// This is not called if the change's outcome is unknown, or the run is stopping.
    async fn after_failure(&self, _request: &HookRequest, _call: &Call) -> Result<Retry, HookError> {
        Ok(Retry::No)
    }
}

/// What [`Hook::after_failure`] decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// Try the change again.
    Yes,
    /// Let the step fail.
    No,
}

/// The change that a [`Hook`] is called about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HookRequest {
    /// The resource.
    pub urn: Urn,
    /// Same, create, update or replace; for a delete, delete or delete-replaced.
    pub op: Op,
    /// The object's id: unknown until a new object is made.
    pub id: Value,
    /// The outputs before the change. Empty for a create.
    pub before: Map,
    /// The outputs after it: as planned, with unknowns, until it is applied. Empty for a delete.
    pub after: Map,
    /// The inputs that the object was last given. Empty for a create.
    pub inputs_before: Map,
    /// The inputs that it is given now. Empty for a delete.
    pub inputs_after: Map,
    /// For [`Hook::after_failure`]: the provider's error from each try so far, the latest last.
    pub errors: Vec<String>,
}

/// Why a [`Hook`] fails a step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct HookError {
    message: String,
    pub(crate) taints: bool,
}

impl HookError {
    /// An error with this message. The run's secrets are taken out of it.
    pub fn new(message: impl fmt::Display) -> HookError {
        HookError { message: message.to_string(), taints: false }
    }

    /// From [`Hook::after_apply`]: also taints the object, so that the next run replaces it.
    #[must_use]
    pub fn tainting(self) -> HookError {
        HookError { taints: true, ..self }
    }
}

/// The hooks of one resource, in the order in which they are called.
#[derive(Clone, Default)]
pub(crate) struct Hooks(pub Vec<Arc<dyn Hook>>);

impl Hooks {
    /// Those that must succeed before a new object is fit for use, and those that come after them.
    pub(crate) fn split_after_set_up(&self) -> [&[Arc<dyn Hook>]; 2] {
        self.0.split_at(self.0.iter().rposition(|hook| hook.sets_up()).map_or(0, |last| last + 1)).into()
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hooks", self.0.len())
    }
}

/// Which hooks to call before which delete.
#[derive(Clone, Default)]
pub(crate) struct DeleteHooks {
    declared: HashMap<Urn, Hooks>,
    /// The hooks of each `removed` description, in the program's order.
    removed: Vec<Hooks>,
    /// Each description's place in `removed`.
    patterns: Patterns<usize>,
    /// The declared resources that have no hooks. A pattern of `removed` does not give them any.
    without_hooks: Vec<Urn>,
    /// The same, indexed only once a pattern matches, since few programs have one.
    index_without_hooks: OnceLock<HashSet<Urn>>,
}

// A `Plan` holds these, and is promised to be unwind safe. Nothing changes them once they are in a plan, and
// the engine catches a hook's panic itself.
impl RefUnwindSafe for DeleteHooks {}

impl DeleteHooks {
    /// `urns` are a declared resource's own and its aliases.
    pub(crate) fn add_declared<'a>(&mut self, urns: impl Iterator<Item = &'a Urn>, hooks: &Hooks) {
        if !hooks.0.is_empty() {
            self.declared.extend(urns.map(|urn| (urn.clone(), hooks.clone())));
        } else if let Some(index) = self.index_without_hooks.get_mut() {
            index.extend(urns.cloned());
        } else {
            self.without_hooks.extend(urns.cloned());
        }
    }

    pub(crate) fn add_removed(&mut self, pattern: &Pattern, hooks: Hooks) {
        if !hooks.0.is_empty() {
            self.patterns.add(pattern, self.removed.len());
            self.removed.push(hooks);
        }
    }

    /// The hooks to call before `entry` is deleted. `accounts` are of one program: what it has said so far
    /// in this run, and then what it said in a preview, which may have got further.
    pub(crate) fn of(accounts: &[&DeleteHooks], entry: &Entry) -> Option<Hooks> {
        let urn = &entry.urn;
        if let Some(own) = accounts.iter().find_map(|account| account.declared.get(urn)) {
            return Some(own.clone());
        }
        // The accounts repeat each other's descriptions, so only the fullest counts, or the first of equals.
        let described =
            accounts.iter().rev().map(|account| account.described(urn)).max_by_key(|hooks| hooks.0.len())?;
        let applies = !described.0.is_empty() && !accounts.iter().any(|account| account.declares_without_hooks(urn));
        applies.then_some(described)
    }

    /// The hooks of every `removed` description that matches.
    fn described(&self, urn: &Urn) -> Hooks {
        let mut places: Vec<usize> = self.patterns.find_all(urn).copied().collect();
        places.sort_unstable();
        Hooks(places.into_iter().flat_map(|place| &self.removed[place].0).cloned().collect())
    }

    fn declares_without_hooks(&self, urn: &Urn) -> bool {
        self.index_without_hooks.get_or_init(|| self.without_hooks.iter().cloned().collect()).contains(urn)
    }
}
