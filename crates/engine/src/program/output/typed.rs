//! Outputs inside the user's own serde types.

use std::sync::Arc;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use stepwright_model::{Apart, Value, ValueError};

use super::Output;

/// Only for [`set_typed`](crate::ResourceBuilder::set_typed) and [`Output::from_serde`]. Anywhere else it is an error.
impl Serialize for Output {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Apart::write(self, out).unwrap_or_else(|_| Err(S::Error::custom("an output has no value yet")))
    }
}

impl Output {
    /// The value that `data` would have in JSON, with each [`Output`] and [`Value`] in it as it is.
    pub fn from_serde<T: Serialize + ?Sized>(data: &T) -> Result<Output, ValueError> {
        let (value, apart) = Apart::convert(data)?;
        Ok(assemble(&value, apart.as_ref()))
    }
}

/// The fields of a struct, or the entries of a Rust map. Each depends only on the outputs that it holds itself.
pub(in crate::program) fn fields_of<T: Serialize + ?Sized>(data: &T) -> Result<Vec<(Arc<str>, Output)>, String> {
    let (value, apart) = Apart::convert(data).map_err(|error| error.to_string())?;
    let is_one_part = apart.as_ref().is_some_and(|apart| apart.get(&value).is_some());
    match &value {
        _ if is_one_part => Err("expected a struct or a map, found a single output or secret".into()),
        Value::Map(map) => Ok(map.iter().map(|(name, it)| (name.clone(), assemble(it, apart.as_ref()))).collect()),
        Value::Null => Ok(Vec::new()),
        other => Err(format!("expected a struct or a map, found {}", other.describe())),
    }
}

fn assemble(value: &Value, apart: Option<&Apart>) -> Output {
    let Some(parts) = apart.filter(|apart| apart.count_in(value) > 0) else { return value.clone().into() };
    let part = parts.get(value).and_then(|part| {
        part.downcast_ref::<Output>().cloned().or_else(|| part.downcast_ref::<Value>().cloned().map(Output::from))
    });
    part.unwrap_or_else(|| match value.as_map() {
        Some(map) => Output::from_entries(map.iter().map(|(key, it)| (key.clone(), assemble(it, apart)))),
        None => Output::list(value.children().map(|item| assemble(item, apart))),
    })
}
