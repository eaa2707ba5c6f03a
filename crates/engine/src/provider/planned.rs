//! A provider's plan for one resource.

use std::fmt;

use stepwright_model::{Map, Path};

/// What applying the inputs to an existing object takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    Same,
    /// A new object, where there is no prior one.
    Create,
    /// A change in place.
    Update,
    /// A new object in place of the prior one. The engine then plans again, with no prior.
    Replace,
}

/// A provider's plan for one resource. It drives the preview, the diff and the apply.
#[derive(Clone)]
#[non_exhaustive]
pub struct Planned {
    /// What it takes.
    pub action: Action,
    /// The inputs to store: checked, with sensitive ones marked secret.
    pub inputs: Map,
    /// The outputs that the object will have, unknown where only applying can tell. What is known
    /// here is a promise that other resources are planned on.
    pub state: Map,
    /// `state` names every output. Otherwise one that it leaves out is unknown.
    pub complete: bool,
    /// `state` is only the provider's best guess. A preview builds on it, and a run is not held to it: an input that is
    /// made from it may turn out otherwise, with a warning, though no step may do more than the preview showed.
    pub is_estimate: bool,
    /// Show the change from the old inputs to `inputs`, and not from the old outputs to `state`.
    /// For providers whose outputs do not repeat their inputs.
    pub diff_inputs: bool,
    /// Keys that the provider adds to the inputs for its own use, at any depth. Diffs leave them out.
    #[doc(hidden)]
    pub own_keys: Vec<String>,
    /// The properties that change, if the provider says. One that is only written another way, as a set is in another
    /// order, is not among them.
    #[doc(hidden)]
    pub changed: Option<Vec<String>>,
    /// The changes that force a replacement.
    pub forcing: Vec<Path>,
    /// Unless the program says otherwise, delete the old object before making its replacement.
    pub delete_first: bool,
    /// Inputs that must never be stored. The provider leaves them out of `inputs`, `state` and its
    /// objects, and the engine out of saved plans. Only these may be [transient](crate::Output::transient).
    pub write_only: Vec<Path>,
    /// Whatever the provider wants back, untouched, when this plan is applied. Never stored.
    pub private: Map,
}

impl Planned {
    /// A plan whose `state` may leave outputs out.
    pub fn new(action: Action, inputs: Map, state: Map) -> Planned {
        Planned {
            action,
            inputs,
            state,
            complete: false,
            is_estimate: false,
            diff_inputs: false,
            own_keys: Vec::new(),
            changed: None,
            forcing: Vec::new(),
            delete_first: false,
            write_only: Vec::new(),
            private: Map::new(),
        }
    }

    /// This plan, with the old object deleted before a replacement is made. Right for objects with
    /// a name that two cannot share.
    #[must_use]
    pub fn deleting_first(self) -> Planned {
        Planned { delete_first: true, ..self }
    }
}

impl fmt::Debug for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Planned { action, inputs, state, forcing, .. } = self;
        f.debug_struct("Planned")
            .field("action", action)
            .field("inputs", inputs)
            .field("state", state)
            .field("forcing", forcing)
            .finish_non_exhaustive()
    }
}
