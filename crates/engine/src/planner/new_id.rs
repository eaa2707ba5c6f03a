//! Where an object may be after an update that was cut off. An update can change the id that the object is read by, as
//! renaming a user does.

use stepwright_internal::names_own_object;
use stepwright_model::{Entry, Map, Object, Value};

use super::overriding::overridden_where_present;

/// The entry as its pending update would have named it. The id is a guess: the old one with each name replaced.
pub(crate) fn renamed(entry: &Entry) -> Option<Entry> {
    let names = new_names(entry);
    let id = names.iter().fold(entry.object.id.clone(), |id, (name, new)| {
        match text(&id).zip(old_text(entry, name)).and_then(|(id, old)| split_around(id, old)) {
            Some((before, after)) => Value::from(format!("{before}{}{after}", text(new).unwrap_or_default()))
                .secret_if(id.is_secret() || new.is_secret()),
            None => id,
        }
    });
    (!names.is_empty()).then(|| renamed_to(entry, names.get("id").unwrap_or(&id)))
}

/// The entry with the names that its pending update would have given it, and this id.
pub(crate) fn renamed_to(entry: &Entry, id: &Value) -> Entry {
    let names = new_names(entry).with("id", id.clone());
    let mut renamed = entry.clone();
    renamed.object.id = id.clone();
    renamed.object.outputs = overridden_where_present(&entry.object.outputs, &names);
    renamed
}

/// Whether `found` has each text that the update was to keep, such as a serial number or an owner. Another object may
/// have had the new name all along, or have taken the old one since.
pub(crate) fn may_be_its_object(entry: &Entry, found: &Object) -> bool {
    let new_names = new_names(entry);
    let kept = entry.object.outputs.filtered(|name, _| !entry.attempted().contains(name));
    kept.iter().filter_map(|(name, stored)| Some((name, text(stored)?))).all(|(name, stored)| {
        let actual = text(&found.outputs[name]).unwrap_or_default();
        // Providers plan to keep an address that has the name in it, and then change it all the same.
        actual == stored || new_names.values().filter_map(text).any(|new| is_part_of(new, actual))
    })
}

/// Whether `value` would replace the object's name, or a part of its id, if it were given to this property.
pub(super) fn is_new_name(entry: &Entry, property: &str, value: &Value) -> bool {
    let Some(old) = old_text(entry, property).filter(|old| text(value).is_some_and(|new| new != *old)) else {
        return false;
    };
    // An id that had a secret in it would be secret too.
    let may_be_in_id = !value.is_secret() || entry.object.id.is_secret();
    may_be_in_id && (names_own_object(entry.urn.type_name(), property) || is_part_of(old, &rest_of_id(entry, property)))
}

/// The id without the parts that its names and its other inputs account for. A database `app` may have the owner `app`
/// too, which does not make the owner a part of its id.
fn rest_of_id(entry: &Entry, property: &str) -> String {
    let is_a_name = |name: &str, _: &Value| name != "id" && names_own_object(entry.urn.type_name(), name);
    let names = entry.object.outputs.filtered(is_a_name);
    let inputs = entry.inputs.filtered(|name, _| name != property && !names.contains(name));
    let id = text(&entry.object.id).unwrap_or_default().to_owned();
    names.values().chain(inputs.values()).filter_map(text).fold(id, |id, part| match split_around(&id, part) {
        Some((before, after)) => format!("{before}{after}"),
        None => id,
    })
}

fn new_names(entry: &Entry) -> Map {
    entry.attempted().filtered(|property, value| is_new_name(entry, property, value))
}

/// Whether `id` has `part` between separators. A short text may be inside a random id by chance.
fn is_part_of(part: &str, id: &str) -> bool {
    split_around(id, part).is_some()
}

/// What `id` has before and after the last place where `part` stands between separators.
fn split_around<'a>(id: &'a str, part: &str) -> Option<(&'a str, &'a str)> {
    id.rmatch_indices(part)
        .map(|(at, _)| (&id[..at], &id[at + part.len()..]))
        .find(|(before, after)| !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric))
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
        (entry.inputs, entry.object) = (map(outputs).without("id"), Object::new(id, map(outputs)));
        entry.set_attempted(map(planned));
        entry
    }

    #[test]
    fn the_new_id_is_the_old_one_with_the_new_names_in_it() {
        for (id, outputs, planned, guess) in [
            ("www", r#"{"name": "www"}"#, r#"{"name": "web"}"#, Some("web")),
            ("Z1_www_TXT", r#"{"type": "TXT"}"#, r#"{"type": "SPF"}"#, Some("Z1_www_SPF")),
            ("Z1_www_A_EAST", r#"{"type": "A"}"#, r#"{"type": "CNAME"}"#, Some("Z1_www_CNAME_EAST")),
            ("app_eu", r#"{"name": "app_eu", "owner": "app"}"#, r#"{"owner": "billing"}"#, None),
            ("app", r#"{"name": "app", "owner": "app"}"#, r#"{"name": "app_old", "owner": "bin"}"#, Some("app_old")),
            ("db.s", r#"{"name": "s", "database": "db", "owner": "db"}"#, r#"{"owner": "me"}"#, None),
            ("Z1_api_api", r#"{"name": "api", "set": "api"}"#, r#"{"set": "old"}"#, Some("Z1_api_old")),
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
    fn a_password_is_no_part_of_an_id_that_is_plain() {
        let entry = record("app-7", r#"{"password": "app"}"#, "{}");
        assert!(!is_new_name(&entry, "password", &Value::secret("hunter2")));
    }

    #[test]
    fn an_object_with_another_serial_number_is_another_object() {
        let outputs =
            |name: &str, serial: &str| format!(r#"{{"name": "{name}", "url": "/{name}", "serial": "{serial}"}}"#);
        let entry = record("www", &outputs("www", "1"), r#"{"name": "web"}"#);
        let is_same = |name, serial| may_be_its_object(&entry, &Object::new(name, map(&outputs(name, serial))));
        assert!(is_same("www", "1") && is_same("web", "1"));
        assert!(!is_same("www", "2") && !is_same("web", "2") && !is_same("web", "9web"));
    }
}
