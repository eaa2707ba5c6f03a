//! The stored formats. Each has types of its own and a version, and rows keep the fields that this
//! version does not know. `docs/formats.md` describes them.

mod archive;
mod entry;
mod envelope;
mod plan;
mod value;

use std::collections::HashMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stepwright_model::Key;

pub(crate) use archive::{Archive, Source};
pub(crate) use entry::{ChangeRow, EntryRow, OutputsRow};
pub(crate) use envelope::{open, seal};
pub(crate) use plan::{decode_plan, encode_plan};
pub(crate) use value::Codec;

use crate::{Error, ErrorKind};

pub(crate) const VERSION: u32 = 1;

/// Fields that a later version wrote.
pub(crate) type Rest = serde_json::Map<String, serde_json::Value>;

/// The unknown fields of a stack's rows.
#[derive(Default)]
pub(crate) struct Kept {
    pub entries: HashMap<Key, Rest>,
    pub outputs: Rest,
}

/// The row that describes a stack as a whole.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Meta {
    pub format: u32,
    /// Random, and the same for the stack's whole life. Empty until it is first written.
    pub lineage: String,
    /// The number of the last run that wrote.
    pub runs: u32,
    pub key: Option<WrappedKey>,
    #[serde(flatten)]
    pub rest: Rest,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WrappedKey {
    pub scheme: String,
    pub wrapped: Base64,
}

#[derive(Clone)]
pub(crate) struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Base64, D::Error> {
        STANDARD.decode(String::deserialize(input)?).map(Base64).map_err(serde::de::Error::custom)
    }
}

pub(crate) fn to_bytes(stored: &impl Serialize) -> Vec<u8> {
    // Room for a usual row, which would otherwise be moved twice as it grows.
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, stored).expect("stored types always serialize");
    bytes
}

/// Reads JSON that has a `format` field, looking at that first: a newer version may have any shape.
pub(crate) fn from_versioned<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Versioned { format } = serde_json::from_slice(bytes).map_err(|cause| damaged(what, cause))?;
    if format > VERSION {
        let message = format!(
            "{what} has format version {format}, and this Stepwright reads up to {VERSION}; upgrade Stepwright"
        );
        return Err(Error::new(ErrorKind::TooNew, message));
    }
    serde_json::from_slice(bytes).map_err(|cause| damaged(what, cause))
}

pub(crate) fn damaged(what: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("{what} is damaged or cut short: {cause}"))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn parse_all<T: std::str::FromStr<Err: fmt::Display>>(texts: &[String]) -> Result<Vec<T>, String> {
    texts.iter().map(|text| parse(text)).collect()
}

fn parse<T: std::str::FromStr<Err: fmt::Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn texts<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}
