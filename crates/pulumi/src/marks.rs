//! How Pulumi spells secrets, unknowns, assets and references in plain data, on the wire and in files.

use std::collections::BTreeSet;

use stepwright::model::Tag;
use stepwright::{Map, Value};

use crate::error::{Error, Result};

/// The key whose value says what a map stands for.
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
/// A value with the URNs that it is made from, and perhaps not known yet.
const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
const TAGS: [(Tag, &str); 3] = [
    (Tag::Asset, "c44067f5952c0a294b673a41bacd8c17"),
    (Tag::Archive, "0def7320c3a5731c473e5ecbe6d01bc7"),
    (Tag::Resource, "5cf8f73096256a8f31e491e813e4eb8e"),
];
pub(crate) const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// The first stands for any value. Plugins may use the others, one for each type.
const UNKNOWNS: [&str; 7] = [
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// The value that plain data spells. `open` gives the data inside a secret, from the secret's fields.
pub(crate) fn decode(data: &Value, open: &impl Fn(&Map) -> Result<Value>) -> Result<Value> {
    let fields = match data {
        Value::String(text) if UNKNOWNS.contains(&&**text) => return Ok(Value::Unknown),
        Value::Map(fields) if fields.contains(SIGNATURE) => fields,
        _ => return data.try_map_children(|child| decode(child, open)),
    };
    let signature = fields[SIGNATURE].as_str();
    if signature == Some(SECRET) {
        return Ok(Value::secret(decode(&open(fields)?, open)?));
    } else if signature == Some(OUTPUT) {
        let value = fields.get("value").map_or(Ok(Value::Unknown), |value| decode(value, open))?;
        return Ok(value.secret_if(fields["secret"].as_bool() == Some(true)));
    }
    let Some((tag, _)) = TAGS.iter().find(|(_, known)| Some(*known) == signature) else {
        return Err(Error::unsupported(format_args!(
            "values with the signature {} are not supported",
            fields[SIGNATURE]
        )));
    };
    // Node adds a flag of its own to assets and archives.
    let fields = without_unused_sources(&fields.filtered(|name, _| name != SIGNATURE && !name.starts_with("__pulumi")));
    Value::tagged(*tag, fields).try_map_children(|child| decode(child, open))
}

/// An asset or an archive has its content from one field. Some plugins give the others too, as empty.
fn without_unused_sources(fields: &Map) -> Map {
    let is_empty = |name: &str| fields[name].is_null() || fields[name].as_str() == Some("");
    let is_elsewhere = !is_empty("path") || !is_empty("uri");
    fields.filtered(|name, value| match name {
        "path" | "uri" => !is_empty(name),
        "text" | "assets" => !is_elsewhere && !value.is_null(),
        _ => true,
    })
}

/// Adds the URNs that the outputs in plain data are made from.
pub(crate) fn add_dependencies(data: &Value, found: &mut Vec<String>) {
    if let Some(output) = data.as_map().filter(|it| it[SIGNATURE].as_str() == Some(OUTPUT)) {
        found.extend(output["dependencies"].children().filter_map(Value::as_str).map(String::from));
    }
    data.children().for_each(|child| add_dependencies(child, found));
}

/// Plain data with each secret and each unknown spelt as an output, and the whole as one if it has `dependencies`.
pub(crate) fn as_outputs(data: &Value, dependencies: &[String]) -> Value {
    let output = Map::from([(SIGNATURE, OUTPUT)]);
    let data: Value = match data {
        Value::String(text) if UNKNOWNS.contains(&&**text) => output.clone().into(),
        Value::Map(secret) if secret[SIGNATURE].as_str() == Some(SECRET) => {
            output.with("secret", true).with("value", as_outputs(&secret["value"], &[])).into()
        }
        _ => data.map_children(|child| as_outputs(child, &[])),
    };
    let mut named = Vec::new();
    add_dependencies(&data, &mut named);
    if dependencies.iter().all(|urn| named.contains(urn)) {
        return data;
    }
    let whole = data.as_map().filter(|it| it[SIGNATURE] == output[SIGNATURE]).cloned();
    let all = Value::list(BTreeSet::from_iter(named.iter().chain(dependencies)));
    whole.unwrap_or_else(|| output.with("value", &data)).with("dependencies", all).into()
}

/// A value as plain data. `close` gives a secret's fields, from the data inside it.
pub(crate) fn encode(value: &Value, close: &impl Fn(Value) -> Result<Map>) -> Result<Value> {
    Ok(match value.try_map_children(|child| encode(child, close))? {
        Value::Unknown => UNKNOWN.into(),
        Value::Secret(inner) => close(Value::clone(&inner))?.with(SIGNATURE, SECRET).into(),
        Value::Tagged(tagged) => {
            let signature = TAGS.iter().find(|(tag, _)| *tag == tagged.tag).map(|(_, signature)| *signature);
            tagged.fields.with(SIGNATURE, signature).into()
        }
        data => data,
    })
}

/// `value` with each list that holds a secret marked as a whole, as Pulumi marks a setting that a plugin has
/// checked in plain.
pub(crate) fn with_whole_lists_secret(value: &Value) -> Value {
    match value {
        Value::List(_) => value.clone().secret_if(value.has_secret()),
        _ => value.map_children(with_whole_lists_secret),
    }
}

/// `value`, with the secret marks of `earlier` in each part that has not changed since.
pub(crate) fn with_marks_of(value: &Value, earlier: &Value) -> Value {
    match (value.plain(), earlier.plain()) {
        _ if !value.has_secret() && !earlier.has_secret() => value.clone(),
        _ if value.equivalent(earlier) => earlier.clone(),
        (Value::Map(now), Value::Map(then)) => {
            Value::from(now.map_values(|name, part| with_marks_of(part, &then[name]))).secret_if(earlier.is_secret())
        }
        (Value::List(now), Value::List(then)) => {
            let earlier_items = then.iter().chain(std::iter::repeat(&Value::Null));
            let items = now.iter().zip(earlier_items).map(|(item, earlier)| with_marks_of(item, earlier));
            Value::list(items).secret_if(earlier.is_secret())
        }
        _ => value.clone(),
    }
}

/// `value` with each reference to a resource replaced by its id, or a component's by its URN.
pub(crate) fn references_as_ids(value: &Value) -> Value {
    match value {
        Value::Tagged(tagged) if tagged.tag == Tag::Resource => {
            tagged.fields.get("id").unwrap_or(&tagged.fields["urn"]).clone()
        }
        _ => value.map_children(references_as_ids),
    }
}

/// Like [`Map::map_values`], for a change that can fail. The error names the key.
pub(crate) fn try_map_values(map: &Map, mut change: impl FnMut(&Value) -> Result<Value>) -> Result<Map> {
    map.iter().map(|(key, value)| Ok((key.clone(), change(value).map_err(|error| error.at(key))?))).collect()
}

#[test]
fn an_asset_is_the_same_with_its_unused_fields_empty() {
    let asset = Map::from([(SIGNATURE, TAGS[0].1), ("text", "")]);
    let decoded = |fields: Map| decode(&fields.into(), &|_| Ok(Value::Null)).unwrap();
    let only = |name: &str, value: &str| Value::tagged(Tag::Asset, Map::from([(name, value)]));
    assert_eq!(decoded(asset.with("path", "").with("uri", Value::Null)), only("text", ""));
    assert_eq!(decoded(asset.with("path", "a.txt").with("uri", "")), only("path", "a.txt"));
}

#[test]
fn only_the_parts_that_have_not_changed_take_their_earlier_marks() {
    let secret = Value::secret;
    let of = |items: [Value; 3]| Value::from(Map::from([("items", Value::list(items))]));
    let earlier = of(["a".into(), secret("b"), "c".into()]);
    let now = of([secret("a"), "b".into(), secret("new")]);
    assert_eq!(with_marks_of(&now, &earlier), of(["a".into(), secret("b"), secret("new")]));
    assert_eq!(with_marks_of(&Value::secret(&now), &Value::Null), Value::secret(&now));
}
