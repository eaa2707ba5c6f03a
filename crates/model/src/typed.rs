//! Values as the user's own serde types.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Apart, Map, Path, Segment, Value};

/// A value could not be read from JSON, or turned into or made from a Rust type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    path: Path,
    reason: String,
    is_of_reading: bool,
}

impl ValueError {
    pub(crate) fn new(reason: impl ToString) -> ValueError {
        ValueError { path: Path::default(), reason: reason.to_string(), is_of_reading: false }
    }

    fn reading(path: Path, reason: &str) -> ValueError {
        ValueError { path, reason: reason.into(), is_of_reading: true }
    }

    /// Whether a value did not fit a Rust type, rather than that none could be made.
    #[doc(hidden)]
    pub fn is_of_reading(&self) -> bool {
        self.is_of_reading
    }

    /// The part that is wrong or missing; empty for the value as a whole. It never leads inside a secret.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong there.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.segments() {
            [] => f.write_str(&self.reason),
            _ => write!(f, "{}: {}", self.path, self.reason),
        }
    }
}

impl std::error::Error for ValueError {}

impl Value {
    /// The value that `data` would have in JSON. A [`Value`] inside it stays as it is, secret or not.
    pub fn from_serde<T: Serialize + ?Sized>(data: &T) -> Result<Value, ValueError> {
        match Apart::convert(data)? {
            (value, Some(apart)) => apart.restore(&value),
            (value, None) => Ok(value),
        }
    }

    /// Reads the value, secrets included, as a Rust type.
    ///
    /// ```
    /// # use stepwright_model::Value;
    /// assert_eq!(Value::from([80, 443]).to_serde::<Vec<u16>>(), Ok(vec![80, 443]));
    /// assert_eq!(Value::from([80, -1]).to_serde::<Vec<u16>>().unwrap_err().path().to_string(), "[1]");
    /// ```
    pub fn to_serde<T: DeserializeOwned>(&self) -> Result<T, ValueError> {
        if self.has_unknown() {
            let names = self.as_map().filter(|_| !self.is_secret()).into_iter().flat_map(Map::iter);
            let path = names.filter(|(_, value)| value.has_unknown()).map(|(name, _)| Segment::Key(name.clone()));
            return Err(ValueError::reading(path.take(1).collect(), "the value is not known yet"));
        }
        let json = self.revealed().to_string();
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)).map_err(|it| self.misfit(&it))
    }

    fn misfit(&self, error: &serde_path_to_error::Error<serde_json::Error>) -> ValueError {
        use serde_path_to_error::Segment::{Map as InMap, Seq as InList};
        let (mut segments, mut part) = (Vec::new(), self.clone());
        for segment in error.path() {
            let segment = match segment {
                InMap { key } if !part.is_secret() => Segment::Key(key.as_str().into()),
                InList { index } if !part.is_secret() => Segment::Index(*index),
                _ => break,
            };
            let Some(inner) = part.at(&Path::from_iter([segment.clone()])) else { break };
            segments.push(segment);
            part = inner;
        }
        // Serde's line and column refer to JSON that was made here, which the caller never saw.
        let message = error.inner().to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let reason = match message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
            Some(field) if segments.len() == error.path().iter().len() && !part.is_secret() => {
                segments.push(Segment::Key(field.into()));
                "it is missing"
            }
            // Serde quotes what it refuses, escaped in ways that redaction would miss.
            None if part.has_secret() => "a value that holds a secret does not fit here",
            _ => message,
        };
        ValueError::reading(segments.into_iter().collect(), reason)
    }
}

impl Map {
    /// The map that a struct, or a Rust map, would be in JSON.
    pub fn from_serde<T: Serialize + ?Sized>(data: &T) -> Result<Map, ValueError> {
        match Value::from_serde(data)? {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            other => Err(ValueError::new(format!("expected a map, found {}", other.describe()))),
        }
    }

    /// Reads the map, secrets included, as a Rust type.
    pub fn to_serde<T: DeserializeOwned>(&self) -> Result<T, ValueError> {
        Value::Map(self.clone()).to_serde()
    }
}
