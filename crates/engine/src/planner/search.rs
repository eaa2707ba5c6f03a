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
            .map(|name| qualified_id(place, '/', &name));
        ids.extend(inside);
    }
    ids.extend(
        Some(&known["database"])
            .filter(is_text)
            .into_iter()
            .flat_map(|it| names.iter().map(|name| qualified_id(it, '.', name))),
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

fn qualified_id(place: &Value, separator: char, name: &Value) -> Value {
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

/// The `found` inputs, with the object's output in place of each `intended` one that they lack. Some providers leave
/// inputs out on an import, and so would neither confirm those nor see them differ.
pub(crate) fn completed_from_outputs(found: &Map, outputs: &Map, intended: &Map) -> Map {
    found.merged(&outputs.filtered(|name, _| intended.contains(name) && found[name].is_null()))
}

/// Whether one of the `found` inputs is only a part of the output of the same name, as Kubernetes' `metadata` is. What
/// the import has left out may have been added by the server or set by someone else, and nothing tells which.
pub(crate) fn is_imported_in_part(found: &Map, outputs: &Map) -> bool {
    let mut nested = found.iter().filter_map(|(name, input)| input.as_map().zip(outputs[name].as_map()));
    nested.any(|(input, output)| {
        output.iter().any(|(name, value)| !input.contains(name) && !is_unset(value) && !value.is_blank())
    })
}

/// Whether Kubernetes' plugin has ended the name with random letters, so that no other object has it.
pub(crate) fn has_random_name(resource: &str, inputs: &Map) -> bool {
    let annotations = inputs["metadata"].as_map().and_then(|metadata| metadata["annotations"].as_map());
    let name = inputs["metadata"].as_map().and_then(|metadata| metadata["name"].as_str());
    // A manifest that was copied from a cluster has the annotation too, with a name that is taken.
    let ending = name.and_then(|name| name.strip_prefix(resource)?.strip_prefix('-'));
    annotations.is_some_and(|it| it["pulumi.com/autonamed"].as_str() == Some("true"))
        && ending.is_some_and(|it| it.len() == 8 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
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
pub(crate) fn values_an_import_may_invent(differing: &[Path], planned: &Planned) -> Option<Map> {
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
        let (found, intended) = (map(r#"{"name": "a"}"#), map(r#"{"name": "b", "size": 1, "password": "x"}"#));
        let outputs = map(r#"{"name": "c", "size": 2, "arn": "d"}"#);
        assert_eq!(completed_from_outputs(&found, &outputs, &intended), map(r#"{"name": "a", "size": 2}"#));
    }

    #[test]
    fn a_name_is_random_only_if_the_plugin_has_made_it_for_this_resource() {
        for (name, annotation, is_random) in [
            ("web-0a1b2c3d", "true", true),
            ("web-0a1b2c3d", "", false),
            ("old-0a1b2c3d", "true", false),
            ("web", "true", false),
        ] {
            let metadata =
                format!(r#"{{"name": "{name}", "annotations": {{"pulumi.com/autonamed": "{annotation}"}}}}"#);
            assert_eq!(has_random_name("web", &map(&format!(r#"{{"metadata": {metadata}}}"#))), is_random, "{name}");
        }
    }

    #[test]
    fn an_import_is_partial_if_an_input_lacks_some_of_its_output() {
        let found = map(r#"{"metadata": {"name": "a"}}"#);
        assert!(is_imported_in_part(&found, &map(r#"{"metadata": {"name": "a", "uid": "1"}}"#)));
        assert!(!is_imported_in_part(&found, &map(r#"{"metadata": {"name": "a", "on": false, "l": []}, "arn": "b"}"#)));
    }
}
