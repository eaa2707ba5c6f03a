//! Reading a state file's JSON, with the place of each fault.

use stepwright::{Map, Value};

use super::Error;

/// One object of the file. Fields that we do not know stay in it.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) fields: Map,
    place: String,
}

impl Record {
    /// The whole file, if it is a state of version 4.
    pub(super) fn parse(text: &str) -> Result<Record, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let parsed = Value::from_json(text).map_err(|cause| match serde_json::from_str::<serde_json::Value>(text) {
            _ if text.trim().is_empty() => Error::invalid("the state file is empty"),
            Err(cause) if cause.is_eof() => Error::invalid(format_args!(
                "the state file is truncated: it ends at line {}, in the middle of its JSON; fetch it again",
                cause.line()
            )),
            _ => Error::invalid(format_args!("the state file is not valid JSON: {cause}")),
        })?;
        let fields = parsed.as_map().cloned().unwrap_or_default();
        check_version(&fields)?;
        Ok(Record { fields, place: String::new() })
    }

    pub(super) fn fault(&self, field: &str, problem: &str) -> Error {
        Error::invalid(format_args!("the state file is damaged: {}{field} {problem}", self.place))
    }

    /// A field that may be absent or null, and is otherwise `kind`.
    pub(super) fn optional<'a, T>(
        &'a self,
        field: &str,
        kind: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let value = Some(&self.fields[field]).filter(|value| !value.is_null());
        value.map(|value| read(value).ok_or_else(|| self.fault(field, &format!("is not {kind}")))).transpose()
    }

    pub(super) fn optional_text(&self, field: &str) -> Result<Option<&str>, Error> {
        Ok(self.optional(field, "a string", Value::as_str)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn text(&self, field: &str) -> Result<&str, Error> {
        self.optional_text(field)?.ok_or_else(|| self.fault(field, "is missing"))
    }

    pub(super) fn count(&self, field: &str) -> Result<i64, Error> {
        let count = self.optional(field, "a whole number", |it| it.as_i64().filter(|count| *count >= 0));
        Ok(count?.unwrap_or_default())
    }

    pub(super) fn flag(&self, field: &str) -> Result<bool, Error> {
        Ok(self.optional(field, "true or false", Value::as_bool)?.unwrap_or_default())
    }

    pub(super) fn map(&self, field: &str) -> Result<Option<&Map>, Error> {
        self.optional(field, "an object", Value::as_map)
    }

    pub(super) fn items(&self, field: &str) -> Result<&[Value], Error> {
        Ok(self.optional(field, "a list", Value::as_items)?.unwrap_or_default())
    }

    /// The objects in a list.
    pub(super) fn records(&self, field: &str) -> Result<Vec<Record>, Error> {
        let items = self.items(field)?.iter().enumerate();
        items.map(|(place, item)| self.inner(&format!("{field}[{place}]"), item)).collect()
    }

    pub(super) fn inner(&self, step: &str, value: &Value) -> Result<Record, Error> {
        let fields = value.as_map().ok_or_else(|| self.fault(step, "is not an object"))?;
        Ok(Record { fields: fields.clone(), place: format!("{}{step}.", self.place) })
    }
}

fn check_version(file: &Map) -> Result<(), Error> {
    let unsupported = |version, advice| {
        Error::unsupported(format_args!("the state file has version {version}, and only 4 is supported; {advice}"))
    };
    Err(match file["version"].as_i64() {
        _ if file.contains("encrypted_data") => {
            Error::secrets("the state file is encrypted; decrypt it with `tofu state pull`")
        }
        _ if file.contains("deployment") || file.contains("checkpoint") => {
            Error::invalid("the state file is Pulumi's, not Terraform's")
        }
        _ if file.contains("format_version") => {
            Error::invalid("the state file is the output of `show -json`; use `state pull` instead")
        }
        Some(4) => return Ok(()),
        Some(old @ ..4) => unsupported(old, "Terraform 0.12 upgrades it"),
        Some(new) => unsupported(new, "a newer Stepwright may read it"),
        None => Error::invalid("the state file has no version, so it is not a Terraform state"),
    })
}

/// The part of an `origin` at these keys; empty if there is none.
pub(super) fn kept(origin: &Map, keys: &[&str]) -> Map {
    let keys = [super::ORIGIN].into_iter().chain(keys.iter().copied());
    keys.fold(origin.clone(), |map, key| map[key].as_map().cloned().unwrap_or_default())
}
