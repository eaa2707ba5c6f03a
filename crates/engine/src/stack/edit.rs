//! The operations that change a stack's state by hand.

use std::sync::Arc;

use stepwright_model::Value;

use super::Stack;
use crate::keys::KeyService;
use crate::run::Command;
use crate::state::Edit;
use crate::worker::Verdict;
use crate::{Operation, Report};

impl Stack {
    /// Forgets the resource with this name or URN, and leaves its object as it is. If replaced
    /// objects of that name await deletion, it forgets those and keeps the current one.
    pub fn forget(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Forget { name: name.into(), despite_dependents: false }))
    }

    /// Like [`forget`](Self::forget), even if other resources depend on its object. They lose their edges to it.
    pub fn forget_despite_dependents(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Forget { name: name.into(), despite_dependents: true }))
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
    ///
    /// Also resolves an update that was cut off and gave its object this id.
    pub fn resolve(&self, name: &str, id: impl Into<Value>) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: Some(name.into()), verdict: Verdict::Made(id.into()) })
    }

    /// Resolves a create that was cut off and made nothing, or an update that was cut off and whose object is gone.
    pub fn resolve_absent(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: Some(name.into()), verdict: Verdict::Absent })
    }

    /// Resolves a create that was cut off but ran to its end, of a type with no object to look up, such as a command.
    /// The outputs that its plan did not know are null.
    pub fn resolve_finished(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: Some(name.into()), verdict: Verdict::Finished })
    }

    /// Resolves every create that was cut off as having made nothing.
    pub fn resolve_all_absent(&self) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: None, verdict: Verdict::Absent })
    }

    /// Looks for the object of every create that was cut off, by the id, identity or names that its plan knew, and takes
    /// those that match and have no other owner. Its [report](Report::findings) says what it found, and so does its preview's.
    pub fn find_cut_off(&self) -> Operation<Report> {
        Operation::new(self, Command::Search)
    }

    /// Seals every secret afresh, under a new data key that `keys` wraps. From then on, only an engine
    /// with those keys opens the stack.
    pub fn rekey(&self, keys: impl KeyService) -> Operation<Report> {
        Operation::new(self, Command::Rekey(Arc::new(keys)))
    }
}
