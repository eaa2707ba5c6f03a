//! What a provider sends back.

use bytes::Bytes;
use prost::Message;

use super::{Encoded, Identity};

/// The severity of a diagnostic that does not fail its call.
pub(crate) const WARNING: i32 = 2;

#[derive(Clone, Message)]
pub(crate) struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub(crate) severity: i32,
    #[prost(string, tag = "2")]
    pub(crate) summary: String,
    #[prost(string, tag = "3")]
    pub(crate) detail: String,
    #[prost(message, optional, tag = "4")]
    pub(crate) attribute: Option<AttributePath>,
}

#[derive(Clone, Message)]
pub(crate) struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub(crate) steps: Vec<Step>,
}

/// One of the three is set.
#[derive(Clone, Message)]
pub(crate) struct Step {
    #[prost(string, optional, tag = "1")]
    pub(crate) attribute: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub(crate) key: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub(crate) index: Option<i64>,
}

/// An entry of a map, with its value left encoded.
#[derive(Clone, Message)]
pub(crate) struct Named {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) value: Bytes,
}

#[derive(Clone, Message)]
pub(crate) struct ServerCapabilities {
    #[prost(bool, tag = "1")]
    pub(crate) plan_destroy: bool,
    #[prost(bool, tag = "2")]
    pub(crate) schema_optional: bool,
    #[prost(bool, tag = "3")]
    pub(crate) move_state: bool,
}

#[derive(Clone, Message)]
pub(crate) struct SchemaAnswer {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) provider: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub(crate) resources: Vec<Named>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) data_sources: Vec<Named>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub(crate) meta: Option<Bytes>,
    #[prost(message, optional, tag = "6")]
    pub(crate) capabilities: Option<ServerCapabilities>,
    #[prost(message, repeated, tag = "7")]
    pub(crate) functions: Vec<Named>,
    #[prost(message, repeated, tag = "8")]
    pub(crate) ephemeral_resources: Vec<Named>,
}

#[derive(Clone, Message)]
pub(crate) struct IdentitiesAnswer {
    #[prost(message, repeated, tag = "1")]
    pub(crate) identities: Vec<Named>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// The answer to a validation, or to configuring.
#[derive(Clone, Message)]
pub(crate) struct Verdict {
    #[prost(message, repeated, tag = "1")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// An upgraded state, a data source's result, or prepared settings.
#[derive(Clone, Message)]
pub(crate) struct ValueAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) value: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub(crate) struct IdentityAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) identity: Option<Identity>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub(crate) struct PlanAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) planned: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) requires_replace: Vec<AttributePath>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = "5")]
    pub(crate) legacy: bool,
    #[prost(message, optional, tag = "6")]
    pub(crate) deferred: Option<Present>,
    #[prost(message, optional, tag = "7")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct ApplyAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) private: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = "4")]
    pub(crate) legacy: bool,
    #[prost(message, optional, tag = "5")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct ReadAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "4")]
    pub(crate) deferred: Option<Present>,
    #[prost(message, optional, tag = "5")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct ImportAnswer {
    #[prost(message, repeated, tag = "1")]
    pub(crate) objects: Vec<Imported>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = "3")]
    pub(crate) deferred: Option<Present>,
}

#[derive(Clone, Message)]
pub(crate) struct Imported {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "4")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct MoveAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "4")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct OpenAnswer {
    #[prost(message, repeated, tag = "1")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = "2")]
    pub(crate) renew_at: Option<Timestamp>,
    #[prost(message, optional, tag = "3")]
    pub(crate) result: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "4")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "5")]
    pub(crate) deferred: Option<Present>,
}

#[derive(Clone, Message)]
pub(crate) struct RenewAnswer {
    #[prost(message, repeated, tag = "1")]
    pub(crate) diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = "2")]
    pub(crate) renew_at: Option<Timestamp>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
}

/// Since 1970.
#[derive(Clone, Copy, Message)]
pub(crate) struct Timestamp {
    #[prost(int64, tag = "1")]
    pub(crate) seconds: i64,
    #[prost(int32, tag = "2")]
    pub(crate) nanos: i32,
}

#[derive(Clone, Message)]
pub(crate) struct FunctionAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) result: Option<Encoded>,
    #[prost(message, optional, tag = "2")]
    pub(crate) error: Option<FunctionError>,
}

#[derive(Clone, Message)]
pub(crate) struct FunctionError {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
}

/// A message that matters only by being there.
#[derive(Clone, Message)]
pub(crate) struct Present {}
