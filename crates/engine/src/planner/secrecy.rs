//! Keeping secrets marked in whatever a provider gives back.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use stepwright_internal::{
    SecretTexts, exposed_secrets, inherit_secrecy, mirror_secrecy, mirror_secrecy_by_name, with_only_exact_secrets,
};
use stepwright_model::{Entry, Map, Object, Options, Urn, Value};

use crate::provider::Found;
use crate::{Drift, Step};

/// Secrets that belong to no input, in the form in which [`concealed`] takes inputs.
pub(crate) fn unnamed(secrets: &Arc<[Value]>) -> Map {
    if secrets.is_empty() { Map::new() } else { Map::from([("", Value::List(secrets.clone()))]) }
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
    let (mut new, parts) = (entry.clone(), unnamed(&entry.secret_parts));
    if let Some(inputs) = found.inputs {
        let known = [&entry.inputs, &entry.pending_secrets, &parts];
        new.inputs = known.into_iter().fold(inputs, |inputs, known| inherited(&inputs, known, &entry.options));
    }
    new.object = concealed(&entry.urn, found.object, &[&new.inputs, &entry.pending_secrets, &parts], &entry.options);
    new.object.tainted |= entry.object.tainted;
    if new.object.id.is_null() {
        new.object.id = entry.object.id.clone();
    }
    new
}

/// `entry`, with these secrets hidden in it from now on.
pub(crate) fn with_secret_parts(mut entry: Entry, parts: &[Value]) -> Entry {
    if !parts.is_empty() {
        entry.secret_parts = joined(&entry.secret_parts, parts);
        entry.object =
            concealed(&entry.urn, entry.object, &[&entry.inputs, &unnamed(&entry.secret_parts)], &entry.options);
    }
    entry
}

/// `drift`, with those of the run's secrets hidden that `found_in` finds in it. They may have been declared since it was read.
pub(crate) fn hide_in_drift(drift: &mut Drift, found_in: impl Fn(&Map) -> Vec<Value>) {
    hide_in([&mut drift.before, &mut drift.after], found_in);
}

/// `step`, with those of the run's secrets hidden that `found_in` finds in its diff.
pub(crate) fn hide_in_step(step: &mut Step, found_in: impl Fn(&Map) -> Vec<Value>) {
    hide_in([&mut step.before, &mut step.after], found_in);
}

fn hide_in(sides: [&mut Map; 2], found_in: impl Fn(&Map) -> Vec<Value>) {
    for side in sides {
        *side = inherit_secrecy(side, &unnamed(&found_in(side).into()), &[]);
    }
}

/// Marks in `entry` what was secret while `owner` had its object.
pub(crate) fn take_over_secrets(entry: &mut Entry, owner: &Entry) {
    let parts = unnamed(&owner.secret_parts);
    entry.inputs = [&owner.inputs, &parts]
        .into_iter()
        .fold(entry.inputs.clone(), |it, known| inherited(&it, known, &entry.options));
    keep_secrets(&mut entry.object, &owner.object);
    entry.object = concealed(&entry.urn, entry.object.clone(), &[&entry.inputs, &owner.inputs, &parts], &entry.options);
    entry.secret_parts = joined(&entry.secret_parts, &earlier_secrets(owner, &entry.inputs));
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
        return entry.secret_parts.clone();
    }
    let given: HashSet<&str> = inputs.values().filter_map(Value::as_str).collect();
    entry.secret_parts.iter().filter(|part| !part.as_str().is_some_and(|it| given.contains(it))).cloned().collect()
}

/// `entry`, ready for its first `inputs`, which from then on say what to hide in its id.
pub(crate) fn ready_for_inputs(entry: Arc<Entry>, inputs: &Map) -> Arc<Entry> {
    let parts = parts_beside(&entry, inputs);
    if parts.len() == entry.secret_parts.len() {
        return entry;
    }
    let is_hidden_by = |parts| SecretTexts::of(&unnamed(parts)).mark(&entry.object.id.revealed()).is_secret();
    let mut ready = Entry::clone(&entry);
    if is_hidden_by(&entry.secret_parts) && !is_hidden_by(&parts) {
        ready.object.id = ready.object.id.revealed();
    }
    ready.secret_parts = parts;
    Arc::new(ready)
}

/// The secrets that an object was given before it got these `inputs`. One that the program now gives as the same
/// value in plain is a secret no more.
pub(crate) fn earlier_secrets(old: &Entry, inputs: &Map) -> Vec<Value> {
    let mut secrets = parts_beside(old, inputs).to_vec();
    let given = searchable(&old.inputs, &old.options);
    let changed =
        given.iter().filter(|(name, input)| input.has_secret() && !old.inputs[name].equivalent(&inputs[name]));
    changed.for_each(|(_, input)| collect_secret_texts(input, false, &mut secrets));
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

/// `object`, with everything marked secret that its inputs and options make so.
pub(crate) fn concealed(urn: &Urn, mut object: Object, inputs: &[&Map], options: &Options) -> Object {
    // A plugin may make an id from the resource's name, which is as plain as any input.
    let name = options.exact_secrets.then(|| Map::from([("", urn.name())]));
    let inputs = &inputs.iter().copied().chain(&name).collect::<Vec<_>>();
    let searched = match options.exact_secrets {
        true => with_only_exact_secrets(inputs),
        false => inputs.iter().map(|it| without_exposed(it)).collect(),
    };
    object.outputs = marked(&object.outputs, inputs, &searched, options);
    // Outputs often repeat the id, or the one that the object was imported by.
    for id in [&object.id, &options.import_id].into_iter().filter(|id| id.is_secret()) {
        object.outputs = inherit_secrecy(&object.outputs, &Map::from([("id", id)]), &[]);
    }
    object.id = object.id.clone().secret_if(options.import_id.is_secret() && !object.id.is_null());
    let own = own_secrets(&object.outputs, inputs, options);
    let secret = searched.iter().chain([&own]).filter(|map| map.has_secret());
    object.id = secret.fold(object.id, |id, map| SecretTexts::of(map).mark(&id));
    object
}

/// `object`, with a mark on whatever repeats one of these `secrets`. It is still to be [`concealed`].
pub(crate) fn with_repeats_marked(mut object: Object, secrets: &Map) -> Object {
    if secrets.has_secret() {
        object.outputs = inherit_secrecy(&object.outputs, secrets, &[]);
        object.id = SecretTexts::of(secrets).mark(&object.id);
    }
    object
}

/// `inputs`, with no mark on the secrets that are [exposed](exposed_secrets).
fn without_exposed(inputs: &Map) -> Map {
    let exposed = exposed_secrets(inputs);
    if exposed.is_empty() {
        return inputs.clone();
    }
    inputs.map_values(
        |_, it| if it.as_str().is_some_and(|text| exposed.contains(text)) { it.revealed() } else { it.clone() },
    )
}

/// The outputs that hold secrets, and are more than a copy of a secret input.
fn own_secrets(outputs: &Map, inputs: &[&Map], options: &Options) -> Map {
    if !outputs.has_secret() {
        return Map::new();
    }
    let own = outputs.filtered(|name, output| output.has_secret() && inputs.iter().all(|it| it[name] != *output));
    if options.exact_secrets { with_only_exact_secrets(&[&[&own], inputs].concat()).remove(0) } else { own }
}

/// Marks `outputs` in the places where `inputs` have secrets, and wherever they repeat one of the `searched`.
fn marked(outputs: &Map, inputs: &[&Map], searched: &[Map], options: &Options) -> Map {
    let listed: Vec<String> = options.additional_secret_outputs.iter().filter(|name| *name != "id").cloned().collect();
    let outputs = inputs.iter().zip(searched).fold(outputs.clone(), |outputs, (inputs, searched)| {
        mirror_secrecy_by_name(&inherit_secrecy(&outputs, searched, &listed), inputs)
    });
    if !outputs.has_secret() {
        return outputs;
    }
    // An id often repeats a secret output, and any output may repeat one that the program listed.
    let is_searched_for = |name: &str| !options.exact_secrets && listed.iter().any(|it| it == name);
    let all = SecretTexts::of(&own_secrets(&outputs, inputs, options));
    let named = SecretTexts::of(&outputs.filtered(|name, _| is_searched_for(name)));
    outputs.map_values(|name, value| if name == "id" { all.mark(value) } else { named.mark(value) })
}
