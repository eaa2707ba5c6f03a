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
        let inside = names
            .iter()
            .cloned()
            .chain(known.values().filter_map(id_in_document))
            .map(|name| joined(place, '/', &name));
        ids.extend(inside);
    }
    ids.extend(
        Some(&known["database"])
            .filter(is_text)
            .into_iter()
            .flat_map(|it| names.iter().map(|name| joined(it, '.', name))),
    );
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

fn joined(place: &Value, separator: char, name: &Value) -> Value {
    let [outer, inner] = [place, name].map(|it| it.as_str().unwrap_or_default());
    Value::from(format!("{}{separator}{inner}", outer.trim_end_matches(separator)))
        .secret_if(place.is_secret() || name.is_secret())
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
    changes.retain(|change| !change.after.as_ref().is_some_and(Value::has_unknown) && !is_same_document(change));
    let (lacking, other): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| change.before.as_ref().is_none_or(is_unset));
    let paths = |changes: Vec<Difference>| changes.into_iter().map(|change| change.path).collect();
    match planned.action {
        Action::Replace if other.is_empty() => Likeness::Differs(planned.forcing.clone()),
        _ if other.is_empty() => Likeness::Lacks(paths(lacking)),
        _ => Likeness::Differs(paths(other)),
    }
}

/// A server may space the JSON that it was sent in its own way.
fn is_same_document(change: &Difference) -> bool {
    let document = |text: &Option<Value>| Value::from_json(text.as_ref()?.as_str()?).ok();
    let is_document = |it: &Value| it.as_map().is_some() || it.as_items().is_some();
    document(&change.before).filter(is_document).is_some_and(|before| Some(before) == document(&change.after))
}

/// The `found` inputs, with each `intended` one that they lack and the object's `outputs` show. Some providers give
/// back only a few of the inputs on an import, and so would neither confirm the others nor see them differ.
pub(crate) fn completed_from_outputs(found: &Map, outputs: &Map, intended: &Map) -> Map {
    fn completed(found: &Map, outputs: &Map, intended: &Map, is_top: bool) -> Map {
        let shown = intended.filtered(|name, _| !outputs[name].is_null());
        found.merged(&shown.map_values(|name, wanted| match (&found[name], &outputs[name]) {
            (Value::Null, output) if fulfils(output, wanted) && !(is_top && has_other_entries(output, wanted)) => {
                wanted.clone()
            }
            (Value::Null, output) => output.clone(),
            (given, output) => match [given, output, wanted].map(Value::as_map) {
                [Some(given_map), Some(output), Some(wanted)] => {
                    Value::from(completed(given_map, output, wanted, false)).secret_if(given.is_secret())
                }
                _ => given.clone(),
            },
        }))
    }
    completed(found, outputs, intended, true)
}

/// Whether `output` is `wanted`, but for the fields that a server adds.
fn fulfils(output: &Value, wanted: &Value) -> bool {
    match (output.plain(), wanted.plain()) {
        (Value::Map(output), Value::Map(wanted)) => wanted.iter().all(|(name, it)| fulfils(&output[name], it)),
        (Value::List(output), Value::List(wanted)) => {
            output.len() == wanted.len() && output.iter().zip(&**wanted).all(|(output, it)| fulfils(output, it))
        }
        _ => output.equivalent(wanted) || output.is_null() && (is_unset(wanted) || wanted.is_blank()),
    }
}

/// A map of texts alone is a user's own data, to which no server adds.
fn has_other_entries(output: &Value, wanted: &Value) -> bool {
    let Some((output, wanted)) = output.as_map().zip(wanted.as_map()) else { return false };
    output.values().all(|it| it.as_str().is_some()) && output.keys().any(|name| !wanted.contains(name))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn map(json: &str) -> Map {
        Value::from_json(json).unwrap().as_map().unwrap().clone()
    }

    #[test]
    fn outputs_stand_in_for_the_inputs_that_an_import_leaves_out() {
        let found = map(r#"{"metadata": {"name": "a"}}"#);
        for (intended, outputs, is_confirmed) in [
            (r#"{"data": {"a": "1"}}"#, r#"{"data": {"a": "1"}}"#, true),
            (r#"{"data": {"a": "1"}}"#, r#"{"data": {"a": "2"}}"#, false),
            (r#"{"data": {"a": "1"}}"#, r#"{"data": {"a": "1", "b": "2"}}"#, false),
            (
                r#"{"spec": {"ports": [{"port": 80}]}}"#,
                r#"{"spec": {"ports": [{"port": 80, "kind": "TCP"}], "ip": "x"}}"#,
                true,
            ),
            (r#"{"spec": {"ports": [{"port": 80}]}}"#, r#"{"spec": {"ports": [{"port": 80}, {"port": 81}]}}"#, false),
            (r#"{"rules": [{"verbs": ["get"]}]}"#, r#"{"rules": [{"verbs": ["delete"]}]}"#, false),
        ] {
            let (intended, outputs) = (map(intended), map(outputs));
            let expected = found.merged(if is_confirmed { &intended } else { &outputs });
            assert_eq!(completed_from_outputs(&found, &outputs, &intended), expected);
        }
        let labelled = |app| map(&format!(r#"{{"metadata": {{"name": "a", "labels": {{"app": "{app}"}}}}}}"#));
        assert_eq!(completed_from_outputs(&found, &labelled("theirs"), &labelled("ours")), labelled("theirs"));
        assert_eq!(completed_from_outputs(&found, &Map::new(), &labelled("ours")), found);
    }
}
