//! What the planner is told about one registration, and what it answers.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_model::{Entry, Key, Map, Op, Path, Status, Value, package_of};

use super::{Expected, Goal};
use crate::provider::Planned;
use crate::state::Change;
use crate::step::Detail;
use crate::{Code, Diagnostic, Registered, Step};

/// One registration that is to be decided.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub goal: &'a Goal,
    /// The entry that it names, as that is now.
    pub old: Option<&'a Arc<Entry>>,
    pub circumstances: &'a Circumstances,
    /// For a new entry, should it need one.
    pub fresh_key: Key,
    pub now: SystemTime,
}

/// What the run knows of a registration, beyond its goal and its entry.
#[derive(Clone, Default)]
pub(crate) struct Circumstances {
    pub replacement_is_asked_for: bool,
    /// A dependent must be replaced create-first, so this must be too unless it says otherwise.
    pub create_first: bool,
    /// The program [deletes eagerly](crate::Context::delete_eagerly).
    pub deletes_eagerly: bool,
    /// An object with a pending change may be using the old one.
    pub is_pinned: bool,
    pub resumed: Resumed,
    /// The twins whose server its provider's new settings seem to reach, each with what a person calls it.
    pub reached_twins: Box<[(Arc<Entry>, String)]>,
    /// It had an object when the run began, though the run may have deleted that since.
    pub had_an_object: bool,
    /// This run has just taken its object in, by this op.
    pub imported: Option<Op>,
    /// This run has deleted its old object ahead of the replacement, for this reason. No worker starts with
    /// this set until that delete has succeeded.
    pub delete_first_cause: Option<Arc<Cause>>,
}

/// Whether this run finished an earlier run's create of the object.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Resumed {
    #[default]
    No,
    Yes,
    /// It is a preview, so the object's outputs are only those that were planned.
    InPreview,
}

/// Why a resource is replaced.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    /// The changes that force it; `None` where the provider was not asked.
    pub forcing: Option<Vec<Path>>,
    /// What the diff does not show.
    pub reason: Option<&'static str>,
    /// It is replaced only if another resource really changes.
    pub follows_another: bool,
    /// The settings that the successor is made under may not work, so the old object must not go first.
    pub may_fail_to_create: bool,
}

impl Cause {
    pub(crate) fn because(reason: &'static str) -> Cause {
        Cause { reason: Some(reason), ..Cause::default() }
    }
}

pub(crate) struct Decision {
    /// What to report. They share the fate of the action.
    pub steps: Vec<Step>,
    /// What a preview promises, and a run is held to.
    pub expected: Option<Expected>,
    pub action: Action,
}

#[allow(clippy::large_enum_variant, reason = "one is made for each resource, and is used at once")]
pub(crate) enum Action {
    /// Store these changes, if there are any. Nothing real changes.
    Record {
        changes: Vec<Change>,
        registered: Registered,
    },
    /// Make the object of `entry`. What it replaces is a hollow entry with the same key, or a live one with another.
    Create {
        entry: Entry,
        planned: Planned,
        replaces: Option<Arc<Entry>>,
    },
    /// Change the object that `entry` holds.
    Update {
        entry: Entry,
        planned: Planned,
    },
    Refuse(Refusal),
    /// Leave it until a person has dealt with a pending change.
    HoldBack(Diagnostic),
}

#[derive(Clone)]
pub(crate) struct Refusal {
    pub diagnostic: Diagnostic,
    /// A run that knows more values may find nothing to refuse.
    pub rests_on_unknown: bool,
}

impl From<Diagnostic> for Refusal {
    fn from(diagnostic: Diagnostic) -> Refusal {
        Refusal { diagnostic, rests_on_unknown: false }
    }
}

impl Decision {
    pub(super) fn refused(steps: Vec<Step>, refusal: impl Into<Refusal>) -> Decision {
        Decision { steps, expected: None, action: Action::Refuse(refusal.into()) }
    }
}

impl Subject<'_> {
    pub(super) fn step(&self, op: Op) -> Step {
        Step::new(op, &self.goal.urn)
    }

    /// The detail that says that the step renames the old entry, if it does.
    pub(super) fn renaming(&self) -> Detail {
        let previous_urn = self.old.map(|old| &old.urn).filter(|urn| **urn != self.goal.urn).cloned();
        Detail { previous_urn, ..Detail::default() }
    }

    /// The key of an entry that takes the place of the old one. It takes over a hollow one's, and so the
    /// edges to it.
    pub(super) fn successor_key(&self) -> Key {
        self.old.filter(|old| old.status == Status::Hollow).map_or(self.fresh_key, |old| old.key)
    }

    pub(super) fn protection_refusal(&self) -> Option<Diagnostic> {
        let why = "it is protected, and this change would replace it; undo the change, or remove `protect` from it to allow that";
        self.goal.options.protect.then(|| Diagnostic::error(Code::Protected, why).about(&self.goal.urn))
    }

    /// Stores `entry` in place of the old one, unless they are equal.
    pub(super) fn record(&self, entry: Entry, registered: Registered) -> Action {
        let mut changes = Vec::new();
        if self.old.is_none_or(|old| **old != entry) {
            let retired = self.old.filter(|old| old.key != entry.key).map(|old| retire(old, &entry));
            changes.push(Change::Put(Arc::new(entry)));
            changes.extend(retired);
        }
        Action::Record { changes, registered }
    }
}

/// Marks `old` for deletion, in the same commit that adds its successor.
pub(crate) fn retire(old: &Entry, successor: &Entry) -> Change {
    // A cascade may have deleted it while its successor's create was pending.
    if old.status == Status::Hollow {
        return Change::Remove(old.key);
    }
    Change::edit(old, |doomed| {
        doomed.status = Status::Doomed;
        // Its own provider must be able to delete it, and knows only its own types.
        if package_of(old.urn.type_name()) == package_of(successor.urn.type_name()) {
            doomed.urn = successor.urn.clone();
        }
        if old.options.protect || (successor.options.retain_on_delete && !old.options.retain_on_delete) {
            let options = Arc::make_mut(&mut doomed.options);
            options.protect = false;
            options.retain_on_delete |= successor.options.retain_on_delete;
        }
    })
}

/// The two states that a step's diff is between.
pub(crate) fn sides(prior: Option<&Entry>, planned: &Planned) -> (Map, Map) {
    let after = if planned.diff_inputs { &planned.inputs } else { &planned.state };
    let (before, after) = match prior {
        None => (Map::new(), after.clone()),
        Some(prior) if planned.diff_inputs => (prior.inputs.clone(), after.clone()),
        Some(prior) if planned.complete => (prior.object.outputs.clone(), after.clone()),
        Some(prior) => {
            let computed = prior.object.outputs.filtered(|name, _| !prior.inputs.contains(name));
            (prior.inputs.merged(&prior.object.outputs), computed.map_values(|_, _| Value::Unknown).merged(after))
        }
    };
    match &planned.own_keys[..] {
        [] => (before, after),
        keys => (without_keys(&before, keys), without_keys(&after, keys)),
    }
}

/// `map` with none of these keys, at any depth.
fn without_keys(map: &Map, keys: &[String]) -> Map {
    fn inside(value: &Value, keys: &[String]) -> Value {
        match value {
            Value::Map(map) => without_keys(map, keys).into(),
            _ => value.map_children(|child| inside(child, keys)),
        }
    }
    map.filtered(|key, _| keys.iter().all(|own| own != key)).map_values(|_, value| inside(value, keys))
}
