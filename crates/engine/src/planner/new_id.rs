//! Where an object may be after an update that was cut off. An update can change the id that the object is read by, as
//! renaming a user does.

use stepwright_internal::names_own_object;
use stepwright_model::{Entry, Map, Object, Value};

use crate::provider::Planned;

/// The texts among the properties that `planned` gives the object, if it changes one that may name the object.
pub(crate) fn texts_after_rename(old: &Entry, planned: &Planned) -> Map {
    let texts = planned.state.merged(&planned.inputs).filtered(|_, value| text(value).is_some());
    if new_names(old, &texts).is_empty() { Map::new() } else { texts }
}

/// The entry as its pending update would have named it. The id is a guess: the old one with each name replaced.
pub(crate) fn renamed(entry: &Entry) -> Option<Entry> {
    let names = new_names(entry, &entry.pending_rename);
    let id = names.iter().fold(entry.object.id.clone(), |id, (name, new)| {
        match text(&id).zip(old_text(entry, name)).and_then(|(id, old)| id.rsplit_once(old)) {
            Some((before, after)) => Value::from(format!("{before}{}{after}", text(new).unwrap_or_default()))
                .secret_if(id.is_secret() || new.is_secret()),
            None => id,
        }
    });
    (!names.is_empty()).then(|| renamed_to(entry, names.get("id").unwrap_or(&id)))
}

/// The entry with the names that its pending update would have given it, and this id.
pub(crate) fn renamed_to(entry: &Entry, id: &Value) -> Entry {
    let names = new_names(entry, &entry.pending_rename).with("id", id.clone());
    let mut renamed = entry.clone();
    renamed.object.id = id.clone();
    renamed.object.outputs = entry.object.outputs.map_values(|name, old| names.get(name).unwrap_or(old).clone());
    renamed
}

/// Whether `found` has each text that the provider gave the object and planned to keep, such as a serial number. Another
/// object may have had the new name all along, or have taken the old one since.
pub(crate) fn is_same_object(entry: &Entry, found: &Object) -> bool {
    let (kept, changed): (Vec<_>, Vec<_>) =
        entry.pending_rename.iter().partition(|(name, planned)| text(planned) == old_text(entry, name));
    kept.into_iter().filter(|(name, _)| !entry.inputs.contains(name)).all(|(name, planned)| {
        let actual = text(&found.outputs[name]).unwrap_or_default();
        // Providers plan to keep an address that has the name in it, and then change it all the same.
        Some(actual) == text(planned) || changed.iter().filter_map(|(_, new)| text(new)).any(|it| actual.contains(it))
    })
}

/// Those of the new `texts` that replace the object's name, or a part of its id.
fn new_names(entry: &Entry, texts: &Map) -> Map {
    let id = text(&entry.object.id).unwrap_or_default();
    texts.filtered(|name, new| {
        let is_a_name = |old: &str| names_own_object(entry.urn.type_name(), name) || is_part_of(old, id);
        old_text(entry, name).is_some_and(|old| Some(old) != text(new) && is_a_name(old))
    })
}

/// Whether `id` has `part` between separators. A short text may be inside a random id by chance.
fn is_part_of(part: &str, id: &str) -> bool {
    id.match_indices(part).any(|(at, _)| {
        !id[..at].ends_with(char::is_alphanumeric) && !id[at + part.len()..].starts_with(char::is_alphanumeric)
    })
}

fn old_text<'a>(entry: &'a Entry, name: &str) -> Option<&'a str> {
    text(&entry.object.outputs[name]).or_else(|| text(&entry.inputs[name]))
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use stepwright_model::{Key, Kind};

    use super::*;

    fn map(json: &str) -> Map {
        Value::from_json(json).unwrap().as_map().unwrap().clone()
    }

    fn record(id: &str, outputs: &str, planned: &str) -> Entry {
        let mut entry = Entry::new(Key(1), "urn:pulumi:dev::shop::dns_record::it".parse().unwrap(), Kind::Managed);
        entry.object = Object::new(id, map(outputs));
        entry.pending_rename = map(planned);
        entry
    }

    #[test]
    fn the_new_id_is_the_old_one_with_the_new_names_in_it() {
        for (id, outputs, planned, guess) in [
            ("www", r#"{"name": "www"}"#, r#"{"name": "web"}"#, Some("web")),
            ("Z1_www_TXT", r#"{"type": "TXT"}"#, r#"{"type": "SPF"}"#, Some("Z1_www_SPF")),
            ("7", r#"{"name": "www"}"#, r#"{"name": "web"}"#, Some("7")),
            ("7", r#"{"id": "7"}"#, r#"{"id": "8"}"#, Some("8")),
            ("f3a9", r#"{"comment": "a"}"#, r#"{"comment": "b"}"#, None),
        ] {
            assert_eq!(renamed(&record(id, outputs, planned)).map(|it| it.object.id), guess.map(Value::from), "{id}");
        }
    }

    #[test]
    fn a_text_that_is_no_name_keeps_its_old_value_since_a_read_may_not_correct_it() {
        let entry = record("www", r#"{"name": "www", "password": "a"}"#, r#"{"name": "web", "password": "b"}"#);
        assert_eq!(renamed(&entry).unwrap().object.outputs, map(r#"{"name": "web", "password": "a"}"#));
    }

    #[test]
    fn an_object_with_another_serial_number_is_another_object() {
        let outputs =
            |name: &str, serial: &str| format!(r#"{{"name": "{name}", "url": "/{name}", "serial": "{serial}"}}"#);
        let entry = record("www", &outputs("www", "1"), r#"{"name": "web", "url": "/www", "serial": "1"}"#);
        let is_same = |name, serial| is_same_object(&entry, &Object::new(name, map(&outputs(name, serial))));
        assert!(is_same("www", "1") && is_same("web", "1"));
        assert!(!is_same("www", "2") && !is_same("web", "2"));
    }
}
