//! What a change was to do, and what of that is still in doubt after it was cut off.
//!
//! A read tells which changes were made, except to a property that the provider cannot read, such as a password. The
//! object may have either value of that, so the next update must set it whichever the program wants by then. Until
//! that update, a delete goes by the one that the program wants, or else by the one that was asked for last.

use std::borrow::Cow;
use std::sync::Arc;

use stepwright_model::{Entry, Intent, Map, Value};

use super::new_id::is_new_name;
use super::overriding::{overridden, overridden_where_present};
use super::sides;
use crate::provider::Planned;

/// Each property that `planned` changes. It has its new value if the program changed it, if it names the object, or if
/// its old value is blank, a boolean or a number, and so may be only a default. It is null otherwise.
pub(crate) fn changes_in(old: &Entry, planned: &Planned) -> Map {
    let (before, after) = sides(Some(old), planned);
    let changed = after.keys().chain(before.keys()).filter(|name| !before[*name].equivalent(&after[*name]));
    let with_value = |name: &Arc<str>| {
        let is_wanted = !old.inputs[name].equivalent(&planned.inputs[name])
            || is_new_name(old, name, &after[name])
            || may_be_a_default(&before[name]);
        (name.clone(), if is_wanted { with_unknowns_null(&after[name]) } else { Value::Null })
    };
    changed.map(with_value).collect()
}

/// The attempted inputs for which the read that gave `found` has the old value. Either they were not set, or the
/// provider only repeats what it was given.
pub(crate) fn not_seen(prior: &Entry, found: &Entry) -> Map {
    prior.attempted().filtered(|name, value| {
        let is_an_input = !value.is_null() || prior.inputs.contains(name);
        is_an_input && !is_new_name(prior, name, value) && value_of(prior, name).equivalent(value_of(found, name))
    })
}

/// Those of the `attempted` properties on which two reads disagree, as the second has them. The first was given the old
/// values, and the second the attempted ones.
pub(crate) fn unreadable(attempted: &Map, first: &Entry, second: &Entry) -> Map {
    let as_read = attempted.map_values(|name, _| value_of(second, name).clone());
    as_read.filtered(|name, value| !value.equivalent(value_of(first, name)))
}

/// The values of `meant` that the `imported` entry lacks, or for which it may have only the import's default.
pub(crate) fn not_imported(meant: &Entry, imported: &Entry) -> Map {
    meant.object.outputs.filtered(|name, value| {
        let Some(found) = imported.object.outputs.get(name) else { return false };
        may_be_a_default(found) && !value.is_null() && !value.equivalent(found) && !meant.attempted().contains(name)
    })
}

/// The `imported` entry with these values of `meant`, which no read can get. A delete then goes by them, such as
/// `final_snapshot_identifier`. The object may lack them all the same, so the next update sets them.
pub(crate) fn with_unreadable(mut imported: Entry, meant: &Entry, values: &Map) -> Entry {
    imported.set_attempted(Map::new());
    imported
        .set_superseded(meant.superseded().merged(&values.map_values(|name, _| imported.object.outputs[name].clone())));
    imported.inputs = imported.inputs.merged(&meant.inputs.filtered(|name, _| values.contains(name)));
    imported.object.outputs = overridden(&imported.object.outputs, values);
    imported
}

/// Each property in doubt, with a value that the object may have instead of the stored one.
pub(crate) fn doubts(entry: &Entry) -> Map {
    entry.superseded().merged(entry.attempted())
}

pub(crate) fn clear_doubts(entry: &mut Entry) {
    entry.set_attempted(Map::new());
    entry.set_superseded(Map::new());
}

/// Notes that an update of `entry` is about to make these `changes`. What an earlier one attempted stays in doubt.
pub(crate) fn note_attempt(entry: &mut Entry, changes: Map) {
    entry.set_superseded(doubts(entry));
    entry.set_attempted(changes);
}

/// The values that an update was to set when it was cut off, and that the read after it could not confirm.
pub(crate) fn unconfirmed(entry: &Entry) -> Option<&Map> {
    Some(entry.attempted()).filter(|values| !has_unread_update(entry) && !values.is_empty())
}

/// The entry that a delete goes by, as if its [`unconfirmed`] values had been set.
pub(crate) fn as_its_delete_sees_it(entry: &Entry) -> Cow<'_, Entry> {
    unconfirmed(entry).map_or(Cow::Borrowed(entry), |values| Cow::Owned(with_values(entry, values)))
}

/// The entry, changed so that its delete goes by each `wanted` value that the object may have. `None` if it does so
/// already. The value that it went by before stays in doubt.
pub(crate) fn choose_for_delete(entry: &Entry, wanted: &Map) -> Option<Entry> {
    if has_unread_update(entry) {
        return None;
    }
    let is_wanted = |name: &str, value: &Value| {
        wanted.get(name).is_some_and(|it| it.equivalent(value) || (it.is_null() && may_mean_unset(value)))
    };
    let wants_stored = |name: &str| is_wanted(name, value_of(entry, name));
    let wanted_again = entry.superseded().filtered(|name, value| is_wanted(name, value) && !wants_stored(name));
    let attempted = entry.attempted().filtered(|name, _| !wants_stored(name)).merged(&wanted_again);
    (attempted != *entry.attempted()).then(|| {
        let mut changed = entry.clone();
        note_attempt(&mut changed, attempted);
        changed
    })
}

/// The `outputs` that a failed change of `old` has left, with the stored value of each property that is still in doubt.
pub(crate) fn with_doubts_kept(outputs: &Map, old: &Entry) -> Map {
    let stored = &old.object.outputs;
    let among_outputs = doubts(old).filtered(|name, _| outputs.contains(name) || stored.contains(name));
    overridden(outputs, &among_outputs.map_values(|name, _| stored[name].clone()))
}

/// The entry as it would be stored if these `values` had been set. It gets no new output.
pub(crate) fn with_values(entry: &Entry, values: &Map) -> Entry {
    let mut changed = entry.clone();
    changed.inputs = entry.inputs.merged(values);
    changed.object.outputs = overridden_where_present(&entry.object.outputs, values);
    changed
}

/// The entry with a null output for each property that these `values` add, if it has none. A provider may leave out the
/// output of a property that is not set, and [`with_values`] fills only the outputs that are there.
pub(crate) fn with_null_outputs_for(entry: &Entry, values: &Map) -> Entry {
    let added = values.filtered(|name, value| entry.inputs[name].is_null() && !value.is_null());
    let mut changed = entry.clone();
    changed.object.outputs = with_nulls_for(&entry.object.outputs, &added);
    changed
}

/// The `outputs` that a read of `entry` has given, with the [null outputs](with_null_outputs_for) that it had for values in doubt.
pub(crate) fn with_null_outputs_kept(outputs: &Map, entry: &Entry) -> Map {
    with_nulls_for(
        outputs,
        &doubts(entry).filtered(|name, _| entry.object.outputs.get(name).is_some_and(Value::is_null)),
    )
}

fn with_nulls_for(outputs: &Map, properties: &Map) -> Map {
    overridden(outputs, &properties.filtered(|name, _| !outputs.contains(name)).map_values(|_, _| Value::Null))
}

pub(crate) fn with_unknowns_null(value: &Value) -> Value {
    match value {
        _ if value.is_unknown() => Value::Null,
        _ if value.has_unknown() => value.map_children(with_unknowns_null),
        _ => value.clone(),
    }
}

fn has_unread_update(entry: &Entry) -> bool {
    entry.pending.is_some_and(|pending| pending.intent == Intent::Update)
}

/// For a property that is not set, a provider may store the empty value of its type.
fn may_mean_unset(value: &Value) -> bool {
    value.is_blank() || value.as_bool() == Some(false) || value.as_i64() == Some(0)
}

fn may_be_a_default(value: &Value) -> bool {
    value.is_blank() || value.as_bool().is_some() || value.as_number().is_some()
}

/// Not every provider repeats its inputs among its outputs.
pub(crate) fn value_of<'a>(entry: &'a Entry, name: &str) -> &'a Value {
    entry.object.outputs.get(name).unwrap_or(&entry.inputs[name])
}
