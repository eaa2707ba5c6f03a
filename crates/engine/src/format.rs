//! The stored formats. Each has types of its own and a version, and rows keep the fields that this
//! version does not know. `docs/formats.md` describes them.

mod archive;
mod digest;
mod entry;
mod envelope;
mod history;
mod options;
mod plan;
pub(crate) mod recovery;
mod shown;
mod value;

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stepwright_model::{Key, Op};

pub(crate) use archive::{Archive, Incoming};
pub(crate) use digest::{Digest, Digests, digests};
pub(crate) use entry::{EntryRow, OutputsRow};
pub(crate) use envelope::{open, seal};
pub(crate) use history::{HISTORY, RunRow, StepRow};
pub(crate) use plan::{decode_plan, encode_plan};
pub(crate) use value::Codec;

use crate::{Code, Error};

/// Each has a version of its own, so that raising one leaves the others readable by older releases.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    /// Rows, and their export.
    State,
    Plan,
    Secret,
    Recovery,
}

impl Format {
    pub(crate) const fn version(self) -> u32 {
        match self {
            Format::State | Format::Plan | Format::Recovery => 2,
            Format::Secret => 1,
        }
    }

    /// What a file of this format has in its field `stepwright`.
    const fn label(self) -> &'static str {
        match self {
            Format::State => "state",
            Format::Plan => "plan",
            Format::Secret => "secret",
            Format::Recovery => "recovery",
        }
    }

    /// Reads JSON of this format, looking at its version first: a newer one may have any shape.
    pub(crate) fn read<T: DeserializeOwned>(self, what: &str, bytes: &[u8]) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Heading {
            stepwright: Option<String>,
            format: u32,
        }
        let (bytes, version) = (bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), self.version());
        let Heading { stepwright, format } = serde_json::from_slice(bytes).map_err(|cause| {
            let message = format!("{what} is damaged, cut short or not Stepwright's: {cause}");
            Error::new(Code::Corrupt, message)
        })?;
        if let Some(label) = stepwright.filter(|label| label != self.label()) {
            return Err(Error::invalid(format_args!("this is a {label} file, and not {what}")));
        }
        if format > version {
            let message = format!(
                "{what} has format version {format}, and this Stepwright reads up to {version}; upgrade Stepwright"
            );
            return Err(Error::new(Code::TooNew, message));
        }
        serde_json::from_slice(bytes).map_err(|cause| damaged(what, cause))
    }
}

/// A stored value, or `None` for an empty one.
type Raw = Option<Box<serde_json::value::RawValue>>;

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
    /// The default limit on work at once, from the program of the last `up` that wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<NonZeroUsize>,
    #[serde(flatten)]
    pub rest: Rest,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WrappedKey {
    pub scheme: String,
    pub wrapped: Base64,
    #[serde(flatten)]
    pub rest: Rest,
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

pub(crate) fn damaged(what: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(Code::Corrupt, format_args!("{what} is damaged or cut short: {cause}"))
}

fn op(name: &str) -> Result<Op, String> {
    Op::from_name(name).ok_or_else(|| format!("{name:?} is not an op"))
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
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

fn parse_optional<T: std::str::FromStr<Err: fmt::Display>>(text: &Option<String>) -> Result<Option<T>, String> {
    text.as_deref().map(parse).transpose()
}

fn text(item: &Option<impl ToString>) -> Option<String> {
    item.as_ref().map(ToString::to_string)
}

fn texts<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}
