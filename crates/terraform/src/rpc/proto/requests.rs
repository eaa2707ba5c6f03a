//! What we send.

use bytes::Bytes;
use prost::Message;

use super::{Encoded, Identity, RawState};

/// What this host can do. It takes no deferred answers.
pub(crate) const CAPABILITIES: Option<ClientCapabilities> = Some(ClientCapabilities { write_only: true });

#[derive(Clone, Message)]
pub(crate) struct ClientCapabilities {
    #[prost(bool, tag = "2")]
    pub(crate) write_only: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ValidateSettings {
    #[prost(message, optional, tag = "1")]
    pub(crate) config: Option<Encoded>,
}

#[derive(Clone, Message)]
pub(crate) struct Configure {
    #[prost(string, tag = "1")]
    pub(crate) terraform_version: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub(crate) capabilities: Option<ClientCapabilities>,
}

/// For a resource or, with no capabilities, a data source or an ephemeral resource. It also opens one of those.
#[derive(Clone, Message)]
pub(crate) struct Validate {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub(crate) capabilities: Option<ClientCapabilities>,
}

#[derive(Clone, Message)]
pub(crate) struct Plan {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) prior: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub(crate) proposed: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub(crate) config: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "5")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "6")]
    pub(crate) meta: Option<Encoded>,
    #[prost(message, optional, tag = "7")]
    pub(crate) capabilities: Option<ClientCapabilities>,
    #[prost(message, optional, tag = "8")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct Apply {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) prior: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub(crate) planned: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub(crate) config: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "5")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "6")]
    pub(crate) meta: Option<Encoded>,
    #[prost(message, optional, tag = "7")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct Read {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "4")]
    pub(crate) meta: Option<Encoded>,
    #[prost(message, optional, tag = "5")]
    pub(crate) capabilities: Option<ClientCapabilities>,
    #[prost(message, optional, tag = "6")]
    pub(crate) identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(crate) struct Import {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) capabilities: Option<ClientCapabilities>,
    #[prost(message, optional, tag = "4")]
    pub(crate) identity: Option<Identity>,
}

/// To renew or close an ephemeral resource.
#[derive(Clone, Message)]
pub(crate) struct Lease {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub(crate) private: Bytes,
}

#[derive(Clone, Message)]
pub(crate) struct CallFunction {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(message, repeated, tag = "2")]
    pub(crate) arguments: Vec<Encoded>,
}

/// For a state or an identity.
#[derive(Clone, Message)]
pub(crate) struct Upgrade {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(int64, tag = "2")]
    pub(crate) version: i64,
    #[prost(message, optional, tag = "3")]
    pub(crate) raw: Option<RawState>,
}

#[derive(Clone, Message)]
pub(crate) struct Move {
    #[prost(string, tag = "1")]
    pub(crate) source_provider: String,
    #[prost(string, tag = "2")]
    pub(crate) source_type: String,
    #[prost(int64, tag = "3")]
    pub(crate) source_version: i64,
    #[prost(message, optional, tag = "4")]
    pub(crate) source: Option<RawState>,
    #[prost(string, tag = "5")]
    pub(crate) target_type: String,
    #[prost(bytes = "bytes", tag = "6")]
    pub(crate) private: Bytes,
    #[prost(message, optional, tag = "7")]
    pub(crate) identity: Option<RawState>,
    #[prost(int64, tag = "8")]
    pub(crate) identity_version: i64,
}

#[derive(Clone, Message)]
pub(crate) struct ReadData {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub(crate) meta: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub(crate) capabilities: Option<ClientCapabilities>,
}
