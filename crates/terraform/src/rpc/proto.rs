//! The fields that we use of the provider protocol's messages, which versions 5 and 6 share.
//!
//! The derived `Debug` of these shows values and private data: never log one.

mod answers;
mod requests;
pub(crate) mod schema;

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

pub(crate) use answers::*;
pub(crate) use requests::*;

/// A value, in one of two encodings.
#[derive(Clone, Message)]
pub(crate) struct Encoded {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) msgpack: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) json: Bytes,
}

#[derive(Clone, Message)]
pub(crate) struct Identity {
    #[prost(message, optional, tag = "1")]
    pub(crate) value: Option<Encoded>,
}

/// An object as it was stored, perhaps under an older schema.
#[derive(Clone, Message)]
pub(crate) struct RawState {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) json: Bytes,
    #[prost(btree_map = "string, string", tag = "2")]
    pub(crate) flat: BTreeMap<String, String>,
}

impl From<Bytes> for Encoded {
    fn from(msgpack: Bytes) -> Encoded {
        Encoded { msgpack, json: Bytes::new() }
    }
}
