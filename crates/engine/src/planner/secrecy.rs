//! Keeping secrets marked in whatever a provider gives back.

mod concealer;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stepwright_internal::{
    SecretTexts, inherit_secrecy, mirror_secrecy, mirror_secrecy_by_name, with_only_exact_secrets,
};
use stepwright_model::{Entry, Map, Object, Options, Value};

pub(crate) use self::concealer::Concealer;
use super::attempted::with_null_outputs_kept;
use crate::provider::Found;

/// Secrets that belong to no input, in the form in which [`Concealer::conceal`] takes inputs.
pub(crate) fn unnamed(secrets: &Arc<[Value]>) -> Map {
    if secrets.is_empty() { Map::new() } else { Map::from([("", Value::List(secrets.clone()))]) }
}

/// `values`, with an empty secret in place of each secret.
pub(crate) fn without_secret_values(values: &Map) -> Map {
    fn emptied(value: &Value) -> Value {
        match value {
            _ if value.is_secret() => Value::secret(""),
            _ if value.has_secret() => value.map_children(emptied),
            _ => value.clone(),
        }
    }
    values.map_values(|_, value| emptied(value))
}

/// The secrets of both lists.
pub(crate) fn joined(secrets: &Arc<[Value]>, others: &[Value]) -> Arc<[Value]> {
    if others.is_empty() {
        return secrets.clone();
    }
    secrets.iter().chain(others).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

/// `values`, with the secret marks that they get from `known` on a resource with these options.
pub(crate) fn inherited(values: &Map, known: &Map, options: &Options) -> Map {
    if options.exact_secrets { mirror_secrecy_by_name(values, known) } else { inherit_secrecy(values, known, &[]) }
}

/// `values`, with only those secrets whose texts are looked for on a resource with these options.
pub(crate) fn searchable(values: &Map, options: &Options) -> Map {
    if options.exact_secrets { with_only_exact_secrets(&[&values.without("id")]).remove(0) } else { values.clone() }
}

/// `entry`, with what a provider found. Its options stay, and so does a taint.
pub(crate) fn with_found(entry: &Entry, mut found: Found) -> Entry {
    if !found.marks_secrets {
        keep_secrets(&mut found.object, &entry.object);
    }
    if entry.has_doubts() {
        found.object.outputs = with_null_outputs_kept(&found.object.outputs, entry);
    }
    let (mut new, parts) = (entry.clone(), unnamed(entry.secret_parts()));
    if let Some(inputs) = found.inputs {
        let known = [&entry.inputs, &entry.pending_secrets, &parts];
        new.inputs = known.into_iter().fold(inputs, |inputs, known| inherited(&inputs, known, &entry.options));
    }
    new.object =
        Concealer::of(entry).after(entry).conceal(found.object, &[&new.inputs, &entry.pending_secrets, &parts]);
    new.object.tainted |= entry.object.tainted;
    if new.object.id.is_null() {
        new.object.id = entry.object.id.clone();
    }
    new
}

/// `entry`, with these secrets hidden in it from now on.
pub(crate) fn with_secret_parts(mut entry: Entry, parts: &[Value]) -> Entry {
    if !parts.is_empty() {
        entry.set_secret_parts(joined(entry.secret_parts(), parts));
        let known = [&entry.inputs, &unnamed(entry.secret_parts())];
        entry.object = Concealer::of(&entry).after(&entry).conceal(entry.object.clone(), &known);
    }
    entry
}

/// Hides in each of the `sides` of a diff those of the run's secrets that `found_in` finds there.
pub(crate) fn hide_in_diff<const N: usize>(sides: [&mut Map; N], found_in: impl Fn(&Map) -> Vec<Value>) {
    for side in sides {
        *side = inherit_secrecy(side, &unnamed(&found_in(side).into()), &[]);
    }
}

/// Marks in `entry` what was secret while `owner` had its object.
pub(crate) fn take_over_secrets(entry: &mut Entry, owner: &Entry) {
    let parts = unnamed(owner.secret_parts());
    entry.inputs = [&owner.inputs, &parts]
        .into_iter()
        .fold(entry.inputs.clone(), |it, known| inherited(&it, known, &entry.options));
    keep_secrets(&mut entry.object, &owner.object);
    entry.object =
        Concealer::of(entry).after(owner).conceal(entry.object.clone(), &[&entry.inputs, &owner.inputs, &parts]);
    entry.set_secret_parts(joined(entry.secret_parts(), &earlier_secrets(owner, &entry.inputs)));
}

/// Marks what was secret in `prior`, since a provider that looks again may not know that it was.
fn keep_secrets(object: &mut Object, prior: &Object) {
    object.id = object.id.clone().secret_if(prior.id.is_secret() && !object.id.is_null());
    if prior.outputs.has_secret() {
        object.outputs = object.outputs.map_values(|name, value| mirror_secrecy(value, &prior.outputs[name]));
    }
}

/// Whether it came from another tool's state, and no program has given it inputs since.
fn lacks_inputs(entry: &Entry) -> bool {
    entry.inputs.is_empty() && !entry.origin.is_empty()
}

/// Whether all its outputs are secret only because no provider has said yet which of them are.
pub(crate) fn awaits_its_schema(entry: &Entry) -> bool {
    lacks_inputs(entry) && entry.object.outputs.values().all(|it| it.is_secret() || it.is_null())
}

/// The secret parts that `entry` still needs once it has these `inputs`. While it lacks inputs, its parts stand in for the
/// secret ones.
fn parts_beside(entry: &Entry, inputs: &Map) -> Arc<[Value]> {
    if !lacks_inputs(entry) {
        return entry.secret_parts().clone();
    }
    let given: HashSet<&str> = inputs.values().filter_map(Value::as_str).collect();
    entry.secret_parts().iter().filter(|part| !part.as_str().is_some_and(|it| given.contains(it))).cloned().collect()
}

/// `entry`, ready for its first `inputs`, which from then on say what to hide in its id.
pub(crate) fn ready_for_inputs(entry: Arc<Entry>, inputs: &Map) -> Arc<Entry> {
    let parts = parts_beside(&entry, inputs);
    if parts.len() == entry.secret_parts().len() {
        return entry;
    }
    let is_hidden_by = |parts| SecretTexts::of(&unnamed(parts)).mark(&entry.object.id.revealed()).is_secret();
    let mut ready = Entry::clone(&entry);
    if is_hidden_by(entry.secret_parts()) && !is_hidden_by(&parts) {
        ready.object.id = ready.object.id.revealed();
    }
    ready.set_secret_parts(parts);
    Arc::new(ready)
}

/// The secrets that an object was given before it got these `inputs`, or that a cut-off change may have given it. One
/// that the program now gives as the same value in plain is a secret no more.
pub(crate) fn earlier_secrets(old: &Entry, inputs: &Map) -> Vec<Value> {
    let mut secrets = parts_beside(old, inputs).to_vec();
    for earlier in [&old.inputs, old.attempted(), old.superseded()].into_iter().filter(|it| it.has_secret()) {
        let given = searchable(earlier, &old.options);
        let changed =
            given.iter().filter(|(name, input)| input.has_secret() && !earlier[name].equivalent(&inputs[name]));
        changed.for_each(|(_, input)| collect_secret_texts(input, false, &mut secrets));
    }
    secrets
}

/// The [earlier secrets](earlier_secrets) of `old` that its new `outputs` still repeat unmarked, as a record of
/// the first request does, or an output that was made from an input whose change is ignored. Most objects have none, so
/// the outputs are worked out only if needed.
pub(crate) fn still_repeated(old: &Entry, inputs: &Map, outputs: impl FnOnce() -> Map) -> Vec<Value> {
    let mut secrets = earlier_secrets(old, inputs);
    if secrets.is_empty() {
        return secrets;
    }
    let outputs = Value::from(outputs());
    secrets.retain(|secret| SecretTexts::of(&Map::from([("", secret)])).mark(&outputs) != outputs);
    secrets
}

/// Collects each text in `value` that is secret, or is inside a secret.
pub(crate) fn collect_secret_texts(value: &Value, is_inside_secret: bool, found: &mut Vec<Value>) {
    match value {
        Value::String(_) if is_inside_secret => found.push(Value::secret(value)),
        _ => value.children().for_each(|it| collect_secret_texts(it, is_inside_secret || value.is_secret(), found)),
    }
}

/// `object`, with a mark on whatever repeats one of these `secrets`. It is still to be [concealed](Concealer::conceal).
pub(crate) fn with_repeats_marked(mut object: Object, secrets: &Map) -> Object {
    if secrets.has_secret() {
        object.outputs = inherit_secrecy(&object.outputs, secrets, &[]);
        object.id = SecretTexts::of(secrets).mark(&object.id);
    }
    object
}
