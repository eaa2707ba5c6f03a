//! The schema of one type.

use bytes::Bytes;
use prost::Message;

pub(crate) const SINGLE: i32 = 1;
pub(crate) const LIST: i32 = 2;
pub(crate) const SET: i32 = 3;
pub(crate) const MAP: i32 = 4;
pub(crate) const GROUP: i32 = 5;

#[derive(Clone, Message)]
pub(crate) struct Schema {
    #[prost(int64, tag = "1")]
    pub(crate) version: i64,
    #[prost(message, optional, tag = "2")]
    pub(crate) block: Option<Block>,
}

/// Each attribute is left encoded, since the protocols disagree on its later fields.
#[derive(Clone, Message)]
pub(crate) struct Block {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub(crate) attributes: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) blocks: Vec<NestedBlock>,
    #[prost(string, tag = "4")]
    pub(crate) description: String,
    #[prost(bool, tag = "6")]
    pub(crate) deprecated: bool,
}

#[derive(Clone, Message)]
pub(crate) struct NestedBlock {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub(crate) nesting: i32,
    #[prost(int64, tag = "4")]
    pub(crate) min_items: i64,
    #[prost(int64, tag = "5")]
    pub(crate) max_items: i64,
}

#[derive(Clone, Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) value_type: Bytes,
    #[prost(string, tag = "3")]
    pub(crate) description: String,
    #[prost(bool, tag = "4")]
    pub(crate) required: bool,
    #[prost(bool, tag = "5")]
    pub(crate) optional: bool,
    #[prost(bool, tag = "6")]
    pub(crate) computed: bool,
    #[prost(bool, tag = "7")]
    pub(crate) sensitive: bool,
    #[prost(bool, tag = "9")]
    pub(crate) deprecated: bool,
}

#[derive(Clone, Message)]
pub(crate) struct AttributeIn5 {
    #[prost(bool, tag = "10")]
    pub(crate) write_only: bool,
}

#[derive(Clone, Message)]
pub(crate) struct AttributeIn6 {
    #[prost(message, optional, tag = "10")]
    pub(crate) nested: Option<Object>,
    #[prost(bool, tag = "11")]
    pub(crate) write_only: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Object {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(crate) attributes: Vec<Bytes>,
    #[prost(int32, tag = "3")]
    pub(crate) nesting: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Identity {
    #[prost(int64, tag = "1")]
    pub(crate) version: i64,
    #[prost(message, repeated, tag = "2")]
    pub(crate) attributes: Vec<IdentityAttribute>,
}

#[derive(Clone, Message)]
pub(crate) struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) value_type: Bytes,
    #[prost(bool, tag = "3")]
    pub(crate) required_for_import: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Function {
    #[prost(message, repeated, tag = "1")]
    pub(crate) parameters: Vec<Parameter>,
    #[prost(message, optional, tag = "2")]
    pub(crate) variadic: Option<Parameter>,
    #[prost(message, optional, tag = "3")]
    pub(crate) returns: Option<Returns>,
}

#[derive(Clone, Message)]
pub(crate) struct Parameter {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) value_type: Bytes,
    #[prost(bool, tag = "3")]
    pub(crate) allows_null: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Returns {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) value_type: Bytes,
}
