//! What a change that has been decided must wait for, beyond the resources that it needs.

use std::sync::{Arc, OnceLock};

use stepwright_model::{Entry, Kind, Op, Snapshot, Status};

use super::names::{Taker, objects};
use super::promises::beyond_plan;
use super::{Action, Decision, DeletePlan, Name, NameIndex, Subject, renames};
use crate::Diagnostic;
use crate::provider::Planned;

/// What a run knows of the rest of its program.
#[derive(Clone)]
pub(crate) enum Outlook {
    /// Nothing yet, so any stored object may turn out to depart.
    StateOnly(Arc<StoredNames>),
    Previewed(Arc<DeletePlan>),
}

impl Outlook {
    pub(crate) fn state_only(snapshot: Snapshot) -> Outlook {
        Outlook::StateOnly(Arc::new(StoredNames { snapshot, index: OnceLock::new() }))
    }
}

/// The names of all stored objects, indexed when a change first needs them.
pub(crate) struct StoredNames {
    snapshot: Snapshot,
    index: OnceLock<NameIndex>,
}

/// What a change may still wait for. It waits for each only once.
#[derive(Clone, Copy)]
pub(crate) struct MayWait {
    /// For a preview of the rest of the program. A run that is held to a plan makes none.
    pub for_a_look_ahead: bool,
    /// For the holders of its names to be deleted.
    pub for_names: bool,
}

pub(crate) enum Prerequisite {
    /// A preview of the rest of the program, which tells what this change means for the others.
    LookAhead { wants_to_delete_first: bool },
    /// The delete of its own old object, and then of those that hold these names.
    DeleteFirst(Vec<Name>),
    /// The deletes of the objects that hold these names.
    FreeNames(Vec<Name>),
}

pub(crate) fn prerequisite(
    subject: &Subject<'_>,
    decision: &Decision,
    outlook: &Outlook,
    may_wait: MayWait,
) -> Result<Option<Prerequisite>, Diagnostic> {
    let (index, deletes) = match outlook {
        Outlook::StateOnly(stored) => (stored.index.get_or_init(|| NameIndex::of_all(&stored.snapshot)), None),
        Outlook::Previewed(deletes) => (&deletes.names, Some(deletes)),
    };
    let taken = |planned: &Planned, updated| {
        let (urn, own) = (&subject.goal.urn, subject.old.map(|old| old.key));
        index.taken_by(&Taker { urn, inputs: &planned.inputs, state: &planned.state, own, updated })
    };
    let names = match &decision.action {
        Action::Create { planned, .. } if may_wait.for_names => taken(planned, None),
        Action::Update { entry, planned } if may_wait.for_names => taken(planned, Some(entry)),
        _ => Vec::new(),
    };
    if let (Outlook::StateOnly(stored), Some(old), Some(expected)) = (outlook, subject.old, &decision.expected)
        && may_wait.for_names
        && matches!(decision.action, Action::Update { .. })
        && renames::may_leave_behind(&stored.snapshot, old, expected)
    {
        return Ok(Some(Prerequisite::LookAhead { wants_to_delete_first: false }));
    }
    // Any stored object may turn out to have left, and so to go first.
    let must_learn_what_leaves = matches!(outlook, Outlook::StateOnly(stored) if subject.circumstances.deletes_eagerly
        && matches!(decision.action, Action::Create { .. } | Action::Update { .. })
        && objects(&stored.snapshot).next().is_some());
    if let Some((old, wants_to_delete_first)) = replaced_object(subject, decision) {
        match deletes.and_then(|deletes| deletes.order_of(old.key)) {
            Some(order) if order.delete_first => return Ok(Some(Prerequisite::DeleteFirst(names))),
            // The preview planned it create-first. That holds, unless it did not know the provider's settings.
            Some(order) if !order.is_unchecked => {}
            // There is no order to rely on, but create-first needs none.
            _ if !wants_to_delete_first => {}
            // A direct run previews the rest now, to learn the cascade.
            _ if deletes.is_none() || may_wait.for_a_look_ahead => {
                return Ok(Some(Prerequisite::LookAhead { wants_to_delete_first }));
            }
            _ => {
                let why = "it must be deleted before it is replaced, which the preview could not show";
                return Err(beyond_plan(why).about(&subject.goal.urn));
            }
        }
    }
    Ok(match deletes {
        _ if names.is_empty() && !must_learn_what_leaves => None,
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
