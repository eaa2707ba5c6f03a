//! Taking an existing object into the stack.

use std::sync::Arc;

use stepwright_model::{Entry, Kind, Map, Op, Value};

use super::edges::widened;
use super::managed::lifted_guard;
use super::secrecy::{inherited, take_over_secrets};
use super::{Action, Decision, Subject, retire};
use crate::Registered;
use crate::state::Change;
use crate::step::Detail;

/// The id to import by, unless there is none or the resource has that object already.
pub(crate) fn id_to_import<'a>(id: &'a Value, subject: &Subject<'_>) -> Option<&'a Value> {
    let has_it = |old: &Arc<Entry>| {
        // What an earlier run retained for a replacement that then failed can be taken back. What this run has deleted
        // ahead of its replacement is made again, as its preview showed.
        let holds_it = (old.exists() || subject.circumstances.had_an_object) && old.object.id.equivalent(id);
        old.kind == Kind::Managed && (old.options.import_id.equivalent(id) || holds_it)
    };
    (!id.is_null() && subject.circumstances.imported.is_none() && !subject.old.is_some_and(has_it)).then_some(id)
}

/// The entry that an object which was looked up will have, if it has no other.
pub(crate) fn new_entry(subject: &Subject<'_>) -> Entry {
    let mut entry = subject.goal.new_entry(subject.successor_key(), Kind::Managed, subject.old.map(|old| &**old));
    (entry.created, entry.modified) = (Some(subject.now), Some(subject.now));
    entry
}

/// Stores `entry`. With `owner`, it takes the place of the entry that had its object.
pub(crate) fn import(subject: &Subject<'_>, mut entry: Entry, owner: Option<&Entry>) -> Decision {
    if let Some(owner) = owner {
        // Until it is updated, the object goes on using what it used.
        entry.edges = widened(&entry.edges, &owner.edges);
        take_over_secrets(&mut entry, owner);
    }
    // The provider has made these inputs from the outputs.
    entry.inputs = inherited(&entry.inputs, &entry.object.outputs, &entry.options);
    let reason = owner.filter(|owner| owner.urn != entry.urn).map(|owner| {
        let lifted = lifted_guard(&owner.options, &entry.options).map(|guard| format!(", and `{guard}` is lifted"));
        format!("it takes the object over from {}{}", owner.urn.name(), lifted.unwrap_or_default())
    });
    let owner = owner.map(|owner| owner.key);
    entry.key = owner.unwrap_or(entry.key);
    let displaced = subject.old.filter(|old| Some(old.key) != owner);
    let op = if displaced.is_some() { Op::ImportReplacement } else { Op::Import };
    let step = subject.step(op).showing((Map::new(), entry.inputs.clone()));
    let mut steps = vec![step.detailed(Detail { reason, ..Detail::default() })];
    if let Some(old) = displaced {
        steps.push(subject.step(Op::Replace).showing((old.object.outputs.clone(), entry.object.outputs.clone())));
        if let Some(refusal) = subject.protection_refusal().filter(|_| old.kind == Kind::Managed && old.exists()) {
            return Decision::refused(steps, refusal);
        }
    }
    let registered = Registered::stored(&entry);
    let retired = displaced.filter(|old| old.key != entry.key).map(|old| retire(old, &entry));
    let changes = [Change::Put(Arc::new(entry))].into_iter().chain(retired).collect();
    Decision { steps, expected: None, action: Action::Record { changes, registered } }
}
