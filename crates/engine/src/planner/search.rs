//! Where to look for the object of a cut-off create, and whether what is there is that object.

use stepwright_internal::names_own_object;
use stepwright_model::{Difference, Entry, Map, Path, Value, drift};

use super::sides;
use crate::provider::{Action, Planned};

/// The ids that may import the object, the likeliest first.
pub(crate) fn ids_to_try(intent: &Entry) -> Vec<Value> {
    let known = intent.inputs.merged(&intent.object.outputs.filtered(|_, value| !value.is_null()));
    // Kubernetes keeps names apart from the rest, and Terraform writes such a block as a list of one.
    let metadata = known["metadata"].as_items().and_then(<[Value]>::first).unwrap_or(&known["metadata"]);
    let known = metadata.as_map().map_or(known.clone(), |metadata| known.merged(metadata));
    let is_text = |value: &&Value| value.as_str().is_some_and(|text| !text.is_empty());

    let own = known.iter().filter(|(name, _)| names_own_object(intent.urn.type_name(), name)).map(|(_, value)| value);
    let names: Vec<Value> = own.filter(is_text).cloned().collect();
    let mut ids = Vec::from_iter(Some(&known["id"]).filter(is_text).cloned());
    for place in [&known["path"], &known["namespace"]].into_iter().filter(is_text) {
        let inside =
            names.iter().cloned().chain(known.values().filter_map(id_in_document)).map(|name| joined(place, &name));
        ids.extend(inside);
    }
    ids.extend(names);
    let mut seen = std::collections::HashSet::new();
    ids.retain(|id| seen.insert(id.revealed()));
    ids
}

/// The `id` in a text that is a JSON object, such as the body of a request.
fn id_in_document(text: &Value) -> Option<Value> {
    let document = Value::from_json(text.as_str().filter(|it| it.trim_start().starts_with('{'))?).ok()?;
    let id = match document.as_map()?.get("id")? {
        Value::Number(number) => number.to_string(),
        other => other.as_str()?.into(),
    };
    Some(Value::from(id).secret_if(text.is_secret()))
}

fn joined(place: &Value, name: &Value) -> Value {
    let [outer, inner] = [place, name].map(|it| it.as_str().unwrap_or_default());
    Value::from(format!("{}/{inner}", outer.trim_end_matches('/'))).secret_if(place.is_secret() || name.is_secret())
}

/// How an object that was found compares with what a create was to make.
pub(crate) enum Likeness {
    /// It has nothing that the create would not have given it, but lacks these.
    Lacks(Vec<Path>),
    Differs(Vec<Path>),
}

/// `planned` is what it would take to give the `found` object the inputs of the create.
pub(crate) fn likeness(found: &Entry, planned: &Planned) -> Likeness {
    if planned.action == Action::Same {
        return Likeness::Lacks(Vec::new());
    }
    let (before, after) = sides(Some(found), planned);
    let mut changes = drift(&before, &after, &[]);
    changes.retain(|change| !change.after.as_ref().is_some_and(Value::has_unknown));
    let (lacking, other): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| change.before.as_ref().is_none_or(is_unset));
    let paths = |changes: Vec<Difference>| changes.into_iter().map(|change| change.path).collect();
    match planned.action {
        Action::Replace if other.is_empty() => Likeness::Differs(planned.forcing.clone()),
        _ if other.is_empty() => Likeness::Lacks(paths(lacking)),
        _ => Likeness::Differs(paths(other)),
    }
}

/// Many providers read what was never set as false or as zero.
fn is_unset(value: &Value) -> bool {
    value.is_null() || value.as_bool() == Some(false) || *value.plain() == Value::from(0)
}

/// Those of the `intended` values that force a replacement only because the provider cannot read them back.
pub(crate) fn unreadable(intended: &Map, found: &Map, planned: &Planned) -> Map {
    let forces = |name: &str| planned.forcing.iter().any(|path| path.property() == Some(name));
    intended.filtered(|name, value| forces(name) && found[name].is_null() && !value.is_null())
}

/// The planned values of those properties, among the ones that differ, that an import may have made up: switches, numbers,
/// and what the create leaves unset. A text that the create sets is never let off, since not every provider reads it again.
pub(crate) fn may_be_made_up(differing: &[Path], planned: &Planned) -> Option<Map> {
    let differs = |name: &str| differing.iter().any(|path| path.property() == Some(name));
    let is_a_setting = |value: &Value| value.is_null() || value.as_bool().is_some() || value.as_number().is_some();
    let values = planned.state.filtered(|name, value| differs(name) && is_a_setting(value));
    (planned.complete && !planned.diff_inputs && !values.is_empty()).then_some(values)
}
