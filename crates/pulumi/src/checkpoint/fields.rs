//! Reading the fields of a JSON object. An error names the field, and never quotes its value.

use stepwright::{Map, Value};

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a Map);

impl<'a> Fields<'a> {
    /// A field that may be null or left out.
    pub(super) fn get<T>(self, name: &str, wanted: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.0.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        read(value).map(Some).ok_or_else(|| Error::invalid(format_args!("`{name}` must be {wanted}")))
    }

    /// Empty text counts as none.
    pub(super) fn text(self, name: &str) -> Result<Option<&'a str>> {
        Ok(self.get(name, "a string", Value::as_str)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn flag(self, name: &str) -> Result<bool> {
        Ok(self.get(name, "true or false", Value::as_bool)?.unwrap_or_default())
    }

    pub(super) fn map(self, name: &str) -> Result<Map> {
        Ok(self.get(name, "a map", Value::as_map)?.cloned().unwrap_or_default())
    }

    pub(super) fn list<T>(self, name: &str, wanted: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<T>> {
        let items = self.get(name, &format!("a list of {wanted}"), |list| list.as_items()?.iter().map(&read).collect());
        Ok(items?.unwrap_or_default())
    }

    pub(super) fn texts(self, name: &str) -> Result<Vec<String>> {
        self.list(name, "strings", |item| item.as_str().map(Into::into))
    }
}
