//! Changing the state by hand. An edit keeps the snapshot whole, or is refused with the reason.

use std::sync::Arc;

use stepwright_model::{Entry, Kind, Snapshot, Status};

use super::{Change, DisplayNames, StoredStack, cut_off_create, find, users_through_groups};
use crate::wording::listed;
use crate::{Code, Error, Remedy};

/// An edit that needs no provider.
#[derive(Clone)]
pub(crate) enum Edit {
    Forget { name: String, despite_dependents: bool },
    Rename(String, String),
    Unprotect(String),
    Repair,
}

impl Edit {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Edit::Forget { .. } => "state remove",
            Edit::Rename(..) => "state rename",
            Edit::Unprotect(_) => "state unprotect",
            Edit::Repair => "state repair",
        }
    }

    /// The changes, and a sentence that says what they do.
    pub(crate) fn changes(&self, stack: &StoredStack, snapshot: &Snapshot) -> Result<(Vec<Change>, String), Error> {
        match self {
            Edit::Forget { name, despite_dependents } => forget(stack, snapshot, name, *despite_dependents),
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

fn forget(
    stack: &StoredStack,
    snapshot: &Snapshot,
    name: &str,
    despite_dependents: bool,
) -> Result<(Vec<Change>, String), Error> {
    let refusal = |code, why: &str| Error::new(code, format_args!("cannot remove {name}: {why}"));
    let mut entries = find(snapshot, name)?;
    if let Some(creating) = entries.iter().find(|entry| entry.status == Status::Creating) {
        let advice = cut_off_create(&DisplayNames::of(snapshot), creating);
        return Err(advice.remedies.into_iter().fold(refusal(Code::InvalidRequest, &advice.message), Error::with));
    }
    let has_doomed = entries.iter().any(|entry| entry.status == Status::Doomed);
    entries.retain(|entry| !has_doomed || entry.status == Status::Doomed);
    if !has_doomed && entries[0].options.protect {
        let unprotect = Remedy::Unprotect { name: DisplayNames::of(snapshot).get(entries[0]) };
        return Err(refusal(Code::Protected, "it is protected; lift that first").with(unprotect));
    }
    let users = entries.iter().flat_map(|entry| users_through_groups(snapshot, entry.key));
    let users: Vec<&str> = users.filter(|user| user.urn != entries[0].urn).map(|user| user.urn.name()).collect();
    let may_leave_users = despite_dependents && entries[0].kind == Kind::Managed;
    if !users.is_empty() && !may_leave_users {
        return Err(refusal(Code::InvalidRequest, &format!("it is needed by {}", listed(&users))));
    }
    let what = if has_doomed { format!("the replaced objects of {name}") } else { name.into() };
    Ok((
        entries.iter().map(|entry| Change::Remove(entry.key)).collect(),
        format!("forgot {what} in {stack}; nothing real was deleted"),
    ))
}
