//! Changing the state by hand. An edit keeps the snapshot whole, or is refused with the reason.

use std::sync::Arc;

use stepwright_model::{Entry, Snapshot, Status, Value};

use super::Stack;
use crate::keys::KeyService;
use crate::run::Command;
use crate::state::{Change, Handles, find, pending_advice};
use crate::wording::{command, listed};
use crate::{Error, Operation, Report};

/// An edit that needs no provider.
#[derive(Clone)]
pub(crate) enum Edit {
    Forget(String),
    Rename(String, String),
    Unprotect(String),
    Repair,
}

impl Stack {
    /// Forgets the resource with this name or URN, and leaves its object as it is. If replaced
    /// objects of that name await deletion, it forgets those and keeps the current one.
    pub fn forget(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Edit(Edit::Forget(name.into())))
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

    /// Settles a create that was cut off and made an object, which this id would import. If its provider
    /// cannot import, the object is recorded unseen, and the next `up` deletes it and makes it again.
    pub fn resolve(&self, name: &str, id: impl Into<Value>) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: name.into(), id: Some(id.into()) })
    }

    /// Settles a create that was cut off and made nothing.
    pub fn resolve_absent(&self, name: &str) -> Operation<Report> {
        Operation::new(self, Command::Resolve { name: name.into(), id: None })
    }

    /// Seals every secret afresh, under a new data key that `keys` wraps. From then on, only an engine
    /// with those keys opens the stack.
    pub fn rekey(&self, keys: impl KeyService) -> Operation<Report> {
        Operation::new(self, Command::Rekey(Arc::new(keys)))
    }
}

impl Edit {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Edit::Forget(_) => "state remove",
            Edit::Rename(..) => "state rename",
            Edit::Unprotect(_) => "state unprotect",
            Edit::Repair => "state repair",
        }
    }

    /// The changes, and a sentence that says what they do.
    pub(crate) fn changes(&self, stack: &Stack, snapshot: &Snapshot) -> Result<(Vec<Change>, String), Error> {
        match self {
            Edit::Forget(name) => forget(stack, snapshot, name),
            Edit::Rename(name, new_name) => {
                let entries = find(snapshot, name)?;
                let urn = entries[0].urn.renamed(new_name).map_err(Error::invalid)?;
                if snapshot.entries().any(|entry| entry.urn == urn) {
                    return Err(Error::invalid(format_args!("cannot rename {name}: the state already has {urn}")));
                }
                let renamed = entries.iter().map(|entry| Change::edit(entry, |entry| entry.urn = urn.clone()));
                Ok((renamed.collect(), format!("renamed {name} to {new_name}; rename it in the program too")))
            }
            Edit::Unprotect(name) => {
                let lift = |entry: &mut Entry| Arc::make_mut(&mut entry.options).protect = false;
                let lifted = find(snapshot, name)?.into_iter().map(|entry| Change::edit(entry, lift));
                Ok((lifted.collect(), format!("{name} is no longer protected in {stack}")))
            }
            Edit::Repair => {
                let exists = |key| snapshot.get(key).is_some();
                let dangling = snapshot.entries().filter(|entry| !entry.edges.targets().all(exists));
                let changes: Vec<_> =
                    dangling.map(|entry| Change::edit(entry, |entry| entry.edges.retain(exists))).collect();
                let sentence = format!("entries mended: {}", changes.len());
                Ok((changes, sentence))
            }
        }
    }
}

fn forget(stack: &Stack, snapshot: &Snapshot, name: &str) -> Result<(Vec<Change>, String), Error> {
    let refuse = |why: String| Err(Error::invalid(format_args!("cannot remove {name}: {why}")));
    let mut entries = find(snapshot, name)?;
    if let Some(creating) = entries.iter().find(|entry| entry.status == Status::Creating) {
        return refuse(pending_advice(stack, &Handles::of(snapshot), creating));
    }
    let has_doomed = entries.iter().any(|entry| entry.status == Status::Doomed);
    entries.retain(|entry| !has_doomed || entry.status == Status::Doomed);
    if !has_doomed && entries[0].options.protect {
        let unprotect = command(stack, format_args!("state unprotect {}", Handles::of(snapshot).get(entries[0])));
        return refuse(format!("it is protected; lift that first, with {unprotect}"));
    }
    let users = entries.iter().flat_map(|entry| snapshot.users(entry.key)).filter_map(|key| snapshot.get(key));
    let users: Vec<&str> = users.filter(|user| user.urn != entries[0].urn).map(|user| user.urn.name()).collect();
    if !users.is_empty() {
        return refuse(format!("it is needed by {}", listed(&users)));
    }
    let what = if has_doomed { format!("the replaced objects of {name}") } else { name.into() };
    Ok((
        entries.iter().map(|entry| Change::Remove(entry.key)).collect(),
        format!("forgot {what} in {stack}; nothing real was deleted"),
    ))
}
