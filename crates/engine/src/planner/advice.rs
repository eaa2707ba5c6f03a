//! Telling the user of changes that are allowed, and may not be what was meant.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Map, Op, Snapshot, Status, Value};

use super::names::objects;
use super::owners::identity;
use crate::step::Detail;
use crate::wording::listed;
use crate::{Code, Diagnostic, Remedy, Step};

/// Warns of each `created` object that has the type of a `deleted` one and, as far as they are known,
/// its inputs.
pub(crate) fn possible_renames<'a>(
    created: impl Iterator<Item = &'a Arc<Entry>>,
    deleted: &[Arc<Entry>],
) -> Vec<Diagnostic> {
    // By type, and by the inputs that cannot be compared.
    let mut indexes = HashMap::new();
    let warning = |new: &'a Arc<Entry>| {
        let unknown = new.inputs.filtered(|_, input| input.has_unknown()).map_values(|_, _| Value::Unknown);
        let known = |entry: &Entry| entry.inputs.filtered(|name, _| !unknown.contains(name)).revealed();
        let by_inputs = indexes.entry((new.urn.type_name(), unknown.clone())).or_insert_with(|| {
            let is_alike = |old: &&Arc<Entry>| old.status == Status::Live && old.urn.type_name() == new.urn.type_name();
            deleted.iter().filter(is_alike).map(|old| (known(old), &old.urn)).collect::<HashMap<_, _>>()
        });
        let inputs = known(new);
        let old = *by_inputs.get(&inputs).filter(|_| unknown.is_empty() || !inputs.is_empty())?;
        // A name alone stands for a URN under the new parent.
        let name = old.name();
        let alias = if old.types() == new.urn.types() { name.into() } else { Value::from(old.as_str()).to_string() };
        let message = format!(
            "it is created with the same type and inputs as {name}, which is deleted; if this is a rename, add `aliases: [{alias}]` to keep the object"
        );
        Some(
            Diagnostic::warning(Code::PossibleRename, message)
                .about(&new.urn)
                .with(Remedy::Alias { previous: old.clone() }),
        )
    };
    created.filter_map(warning).collect()
}

/// For a create that has failed while its name was contested. Trying again would fail in the same way.
pub(crate) fn name_may_be_taken(op: Op) -> Diagnostic {
    let advice = match op {
        Op::Replace => "If that is its own old object, have it deleted before it is replaced",
        _ => "If this is a rename, give it `aliases`",
    };
    let why = format!(
        "an object that is leaving may still have its name, and could not be deleted first. {advice}; if not, remove \
         the old resource in a run of its own"
    );
    Diagnostic::warning(Code::PossibleRename, why)
}

/// What putting the `new` state in place of the `old` does to the objects that the stack owns: a step for
/// each that it forgets or comes to know otherwise, and a warning if it forgets any.
pub(crate) fn restore_steps(old: &Snapshot, new: &Snapshot) -> (Vec<Step>, Option<Diagnostic>) {
    // An id alone may not tell objects apart, and a name alone outlives a replacement.
    let object = |entry: &Entry| (entry.urn.clone(), identity(entry));
    let mut unmatched: HashMap<_, _> = objects(old).map(|entry| (object(entry), entry)).collect();
    let mut steps = Vec::new();
    for entry in objects(new) {
        let before = unmatched.remove(&object(entry)).map(|old| old.object.outputs.clone());
        if before.as_ref().is_none_or(|before| !before.equivalent(&entry.object.outputs)) {
            steps.push(
                Step::new(Op::Import, &entry.urn).showing((before.unwrap_or_default(), entry.object.outputs.clone())),
            );
        }
    }
    let forgotten: Vec<_> = objects(old).filter(|entry| unmatched.contains_key(&object(entry))).collect();
    for entry in &forgotten {
        let reason = Some("the state to import does not have it, so it is forgotten and its object stays".into());
        let step = Step::new(Op::Discard, &entry.urn).showing((entry.object.outputs.clone(), Map::new()));
        steps.push(step.detailed(Detail { reason, ..Detail::default() }));
    }
    let warning = (!forgotten.is_empty()).then(|| {
        let names = listed(forgotten.iter().map(|entry| entry.urn.name()));
        let message =
            format!("the stack forgets the objects of {names}; if they still exist, no run will change or delete them");
        Diagnostic::warning(Code::WouldForget, message)
    });
    (steps, warning)
}
