//! The parts of Pulumi's gRPC messages that we use.

pub(crate) mod monitor;
pub(crate) mod provider;

use prost::Message;
use stepwright::Severity;

/// Pulumi's own limit.
pub(crate) const MAX_MESSAGE_BYTES: usize = 400 << 20;

#[derive(Clone, Message)]
pub(crate) struct Log {
    #[prost(int32, tag = "1")]
    pub(crate) severity: i32,
    #[prost(string, tag = "2")]
    pub(crate) message: String,
    #[prost(string, tag = "3")]
    pub(crate) urn: String,
    #[prost(bool, tag = "5")]
    pub(crate) ephemeral: bool,
}

impl Log {
    /// `None` for debugging messages and passing status.
    pub(crate) fn severity(&self) -> Option<Severity> {
        match self.severity {
            1 if !self.ephemeral => Some(Severity::Info),
            2 => Some(Severity::Warning),
            3 => Some(Severity::Error),
            _ => None,
        }
    }
}
