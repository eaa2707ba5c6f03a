//! Values as providers exchange them: msgpack, or JSON, shaped by a schema.
//!
//! Secret marks never cross the wire. Decoding takes any bytes: it bounds its depth, and allocates
//! only for what it has read.

mod decode;
pub(crate) mod dynamic;
mod encode;
mod json;
mod token;

use std::borrow::Cow;
use std::fmt;

use stepwright::{Map, Path};
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use decode::decode;
pub(crate) use decode::decode_value;
pub use encode::encode;
pub(crate) use encode::encode_value;
pub(crate) use json::{from_json, value_from_json, with_types};

use crate::location::Location;

/// Null, of any type.
pub(crate) const NIL: &[u8] = &[0xc0];

/// An object that a provider sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Typed {
    /// Its properties.
    pub values: Map,
    /// The type of each dynamic value in it, as JSON, by path. A value does not tell a list from a
    /// tuple, or a map from an object.
    pub types: Map,
}

/// A value does not have the shape that its schema gives. This never quotes the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    path: Path,
    problem: Cow<'static, str>,
}

impl Mismatch {
    fn at(location: &Location<'_>, problem: impl Into<Cow<'static, str>>) -> Mismatch {
        Mismatch { path: location.path(), problem: problem.into() }
    }

    fn expected(location: &Location<'_>, kind: &str) -> Mismatch {
        Mismatch::at(location, format!("expected {kind}"))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The keys further in may be parts of a secret.
        match self.path.property() {
            Some(property) => write!(f, "{} in {property}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

/// Text in Unicode's composed form, which is how providers compare it.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
}
