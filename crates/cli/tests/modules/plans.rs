//! What two plans in the format of `tofu show -json` must agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

const UNKNOWN: &str = "(unknown)";

/// The ids that each tool draws for itself: those of `terraform_data` and `null_resource`.
static DRAWN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9]{14,19}\b").unwrap());

pub(crate) fn without_drawn_ids(text: &str) -> String {
    DRAWN.replace_all(text, "(id)").into()
}

/// A line for each place where they differ. Ours may hide more than theirs, but not less.
pub(crate) fn differences(theirs: &Value, ours: &Value) -> Vec<String> {
    let [theirs, ours] = [theirs, ours].map(changes);
    let mut found = Vec::new();
    for address in theirs.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
        let [want, got] = [&theirs, &ours].map(|side| side.get(address).unwrap_or(&Value::Null));
        let [want_text, got_text] = [want, got].map(|it| without_drawn_ids(&essence(it).to_string()));
        if want_text != got_text {
            found.push(format!("{address}\n  OpenTofu:   {want_text}\n  Stepwright: {got_text}"));
        } else if !hides_as_much(&got["after_sensitive"], &want["after_sensitive"]) {
            found.push(format!("{address} should hide {}", want["after_sensitive"]));
        }
    }
    found
}

/// OpenTofu stores null for an output that a targeted run leaves unknown, so its next step starts from another value.
/// This gives each such step of `theirs` the start that it has in `ours`. Where the step leads stays as it is.
pub(crate) fn as_if_no_output_was_nulled(mut theirs: Value, ours: &Value) -> Value {
    for (name, change) in theirs["output_changes"].as_object_mut().into_iter().flatten() {
        if change["actions"] == json!(["update"]) && change["before"].is_null() {
            ["actions", "before"].into_iter().for_each(|key| change[key] = ours["output_changes"][name][key].clone());
        }
    }
    theirs
}

/// The address of each resource or output that changes.
pub(crate) fn changing(plan: &Value) -> Vec<String> {
    let is_idle = |change: &Value| change["actions"] == json!(["no-op"]) || change["actions"] == json!(["read"]);
    changes(plan).into_iter().filter(|(_, change)| !is_idle(change)).map(|(address, _)| address).collect()
}

fn changes(plan: &Value) -> BTreeMap<String, Value> {
    let resources = plan["resource_changes"].as_array().into_iter().flatten().map(|entry| {
        let mut change = entry["change"].clone();
        change["from"] = entry["previous_address"].clone();
        let deposed = if entry["deposed"].is_null() { "" } else { " (deposed)" };
        (format!("{}{deposed}", entry["address"].as_str().unwrap()), change)
    });
    let outputs = plan["output_changes"].as_object().into_iter().flatten();
    resources.chain(outputs.map(|(name, change)| (format!("output.{name}"), change.clone()))).collect()
}

fn essence(change: &Value) -> Value {
    let forcing: BTreeSet<String> =
        change["replace_paths"].as_array().into_iter().flatten().map(Value::to_string).collect();
    let after = with_unknowns(&change["after"], &change["after_unknown"]);
    json!([change["actions"], change["from"], !change["importing"].is_null(), forcing, after])
}

fn with_unknowns(value: &Value, unknown: &Value) -> Value {
    match value {
        _ if *unknown == true => UNKNOWN.into(),
        Value::Object(known) => {
            let keys = known.keys().chain(unknown.as_object().into_iter().flat_map(|it| it.keys()));
            keys.collect::<BTreeSet<_>>()
                .into_iter()
                .map(|key| (key, with_unknowns(&value[key], &unknown[key])))
                .collect()
        }
        Value::Array(items) => {
            let mut items: Vec<Value> =
                items.iter().enumerate().map(|(at, item)| with_unknowns(item, &unknown[at])).collect();
            // It may be a set, in which an unknown has no fixed place.
            if json!(items).to_string().contains(UNKNOWN) {
                items.sort_by_key(Value::to_string);
            }
            items.into()
        }
        _ => value.clone(),
    }
}

fn hides_as_much(ours: &Value, theirs: &Value) -> bool {
    match theirs {
        _ if *ours == true => true,
        Value::Object(parts) => parts.iter().all(|(key, part)| hides_as_much(&ours[key], part)),
        Value::Array(parts) => parts.iter().enumerate().all(|(at, part)| hides_as_much(&ours[at], part)),
        _ => *theirs != true,
    }
}

#[test]
fn another_action_value_or_mark_is_a_difference() {
    let plan = |action, text, is_secret| {
        let change = json!({"actions": [action], "after": {"text": text}, "after_sensitive": {"text": is_secret}});
        json!({"resource_changes": [{"address": "a.b", "change": change}]})
    };
    let theirs = plan("create", "x", true);
    assert_eq!(differences(&theirs, &theirs), [""; 0]);
    for ours in [plan("update", "x", true), plan("create", "y", true), plan("create", "x", false), json!({})] {
        assert_eq!(differences(&theirs, &ours).len(), 1, "{ours}");
    }
}
