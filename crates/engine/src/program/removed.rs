//! Saying how to treat resources that have left the program.

use std::sync::Arc;

use super::{Context, Message};
use crate::Hook;
use crate::hook::{DeleteHooks, Hooks};
use crate::selection::{Pattern, Patterns};

/// Describes what becomes of stored resources that the program no longer declares. It has no effect on
/// one that the program does declare.
///
/// ```
/// let program = stepwright::program(|cx| async move {
///     // Another team owns these from now on.
///     cx.removed("legacy-*").forget().declare();
///     Ok(())
/// });
/// ```
#[derive(Debug)]
#[must_use = "it has no effect until it is declared"]
pub struct RemovedBuilder<'a> {
    pub(super) cx: &'a Context,
    pub(super) removal: Removal,
}

#[derive(Debug)]
pub(crate) struct Removal {
    pub pattern: Pattern,
    pub forget: bool,
    pub hooks: Hooks,
}

impl Removal {
    pub(crate) fn add_to(self, hooks: &mut DeleteHooks, forgets: &mut Patterns<()>) {
        hooks.add_removed(&self.pattern, self.hooks);
        if self.forget {
            forgets.add(&self.pattern, ());
        }
    }
}

impl RemovedBuilder<'_> {
    /// Drops them from the state, and leaves their objects as they are. Protection still refuses that.
    pub fn forget(mut self) -> Self {
        self.removal.forget = true;
        self
    }

    /// Calls this hook [before each is deleted](Hook::before_delete).
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.removal.hooks.0.push(Arc::new(hook));
        self
    }

    /// Hands the description to the engine.
    pub fn declare(self) {
        self.cx.send(Message::Removed(Box::new(self.removal)));
    }
}
