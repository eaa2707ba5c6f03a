//! `google.protobuf.Struct` and its parts.
//!
//! Each holds what is nested in it as bytes, and so is decoded one level at a time. Decoded whole, a value could be only
//! about 30 levels deep.

use std::collections::BTreeMap;

use prost::bytes::Bytes;
use prost::{Message, Oneof};

#[derive(Clone, Message)]
pub(crate) struct Struct {
    /// Each is a [`Value`].
    #[prost(btree_map = "string, bytes", tag = "1")]
    pub(crate) fields: BTreeMap<String, Bytes>,
}

#[derive(Clone, Message)]
pub(crate) struct ListValue {
    /// Each is a [`Value`].
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(crate) values: Vec<Bytes>,
}

#[derive(Clone, Message)]
pub(crate) struct Value {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    pub(crate) kind: Option<Kind>,
}

#[derive(Clone, Oneof)]
pub(crate) enum Kind {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(double, tag = "2")]
    Number(f64),
    #[prost(string, tag = "3")]
    String(String),
    #[prost(bool, tag = "4")]
    Bool(bool),
    #[prost(message, tag = "5")]
    Struct(Struct),
    #[prost(message, tag = "6")]
    List(ListValue),
}
