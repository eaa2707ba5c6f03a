//! What a change that has been decided must wait for, beyond the resources that it needs.

use stepwright_model::{Entry, Kind, Op, Status};

use super::promises::beyond_plan;
use super::{Action, Decision, DeletePlan, Name, NameIndex, Subject};
use crate::Diagnostic;

/// A worker's `Knowledge` of the rest of the program, borrowed for one decision.
#[derive(Clone, Copy)]
pub(crate) enum Outlook<'a> {
    /// Nothing yet. These are the names of all stored objects, any of which may turn out to depart.
    StateOnly(&'a NameIndex),
    /// What a preview found. A direct run may preview again, if that was made before it knew enough.
    Previewed { deletes: &'a DeletePlan, may_look_again: bool },
}

pub(crate) enum Prerequisite {
    /// A preview of the rest of the program, which tells what this change means for the others.
    LookAhead { wants_to_delete_first: bool },
    /// The delete of its own old object, and then of those that hold these names.
    DeleteFirst(Vec<Name>),
    /// The deletes of the objects that hold these names.
    FreeNames(Vec<Name>),
}

/// With `has_waited_for_names`, whatever still holds one of its names cannot go first.
pub(crate) fn prerequisite(
    subject: &Subject<'_>,
    decision: &Decision,
    outlook: Outlook<'_>,
    has_waited_for_names: bool,
) -> Result<Option<Prerequisite>, Diagnostic> {
    let (type_name, own) = (subject.goal.urn.type_name(), subject.old.map(|old| old.key));
    let (index, deletes, may_look) = match outlook {
        Outlook::StateOnly(index) => (index, None, true),
        Outlook::Previewed { deletes, may_look_again } => (&deletes.names, Some(deletes), may_look_again),
    };
    let names = match &decision.action {
        Action::Create { planned, .. } if !has_waited_for_names => index.taken_by(type_name, planned, own, None),
        Action::Update { entry, planned } if !has_waited_for_names => {
            index.taken_by(type_name, planned, own, Some(entry))
        }
        _ => Vec::new(),
    };
    if let Some((old, wants_to_delete_first)) = replaced_object(subject, decision) {
        match deletes.and_then(|deletes| deletes.order_of(old.key)) {
            Some(order) if order.delete_first => return Ok(Some(Prerequisite::DeleteFirst(names))),
            // The preview planned it create-first, and that holds.
            Some(order) if !order.is_unchecked => {}
            // There is no order to rely on, but create-first needs none.
            _ if !wants_to_delete_first => {}
            // A direct run previews the rest now, to learn the cascade.
            _ if may_look => return Ok(Some(Prerequisite::LookAhead { wants_to_delete_first })),
            _ => {
                let why = "it must be deleted before it is replaced, which the preview could not show";
                return Err(beyond_plan(why).about(&subject.goal.urn));
            }
        }
    }
    Ok(match deletes {
        _ if names.is_empty() => None,
        Some(_) => Some(Prerequisite::FreeNames(names)),
        None => Some(Prerequisite::LookAhead { wants_to_delete_first: false }),
    })
}

/// The old entry of a replacement that could go in either order, and whether it would rather go first.
fn replaced_object<'a>(subject: &Subject<'a>, decision: &Decision) -> Option<(&'a Entry, bool)> {
    let expected = decision.expected.as_ref().filter(|expected| expected.op == Op::Replace)?;
    let old =
        subject.old.filter(|old| old.status == Status::Live && subject.circumstances.delete_first_cause.is_none())?;
    let has_an_order = match old.kind {
        Kind::Managed => matches!(decision.action, Action::Create { .. }),
        kind => kind == Kind::Provider,
    };
    has_an_order.then_some((old, expected.delete_first))
}
