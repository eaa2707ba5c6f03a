//! The operations that change a stack's state by hand.

use std::sync::Arc;

use stepwright_model::Value;

use super::Stack;
use crate::keys::KeyService;
use crate::run::Command;
use crate::state::Edit;
use crate::{Operation, Report};

impl Stack {
    /// Forgets the resource with this name or URN, and leaves its object as it is. If replaced
    /// objects of that name await deletion, it forgets those and keeps the current one.
    pub fn forget(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Forget { name: name.into(), despite_users: false }))
    }

    /// Like [`forget`](Self::forget), even if other resources depend on its object. They lose their edges to it.
    pub fn forget_despite_users(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Forget { name: name.into(), despite_users: true }))
    }

    /// Gives a stored resource another name.
    pub fn rename(&self, name: &str, new_name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Rename(name.into(), new_name.into())))
    }

    /// Lifts a stored resource's protection.
    pub fn unprotect(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Unprotect(name.into())))
    }

    /// Drops the edges that lead nowhere, from state that fails its integrity check.
    pub fn repair(&self) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Repair))
    }

    /// Resolves a create that was cut off and made an object, which this id would import. If its provider
    /// cannot import, the object is recorded unseen, and the next `up` deletes it and makes it again.
    pub fn resolve(&self, name: &str, id: impl Into<Value>) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: name.into(), id: Some(id.into()) })
    }

    /// Resolves a create that was cut off and made nothing.
    pub fn resolve_absent(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: name.into(), id: None })
    }

    /// Seals every secret afresh, under a new data key that `keys` wraps. From then on, only an engine
    /// with those keys opens the stack.
    pub fn rekey(&self, keys: impl KeyService) -> Operation<Report> {
        Operation::new(self, Command::Rekey(Arc::new(keys)))
    }
}
