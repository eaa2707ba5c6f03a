//! The parts of Pulumi's gRPC messages that we use, under Pulumi's own names. A test holds the name, number and
//! kind of each field to the descriptors in Pulumi's SDK.

pub(crate) mod callback;
pub(crate) mod monitor;
pub(crate) mod provider;
pub(crate) mod value;

use prost::Message;
use stepwright::Severity;

/// Pulumi's own limit.
pub(crate) const MAX_MESSAGE_BYTES: usize = 400 << 20;

#[derive(Clone, Message)]
pub(crate) struct LogRequest {
    #[prost(int32, tag = "1")]
    pub(crate) severity: i32,
    #[prost(string, tag = "2")]
    pub(crate) message: String,
    #[prost(string, tag = "3")]
    pub(crate) urn: String,
    #[prost(bool, tag = "5")]
    pub(crate) ephemeral: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RequirePulumiVersionRequest {
    #[prost(string, tag = "1")]
    pub(crate) pulumi_version_range: String,
}

/// What a log message is.
pub(crate) enum Logged {
    Debugging,
    /// How far some work has got.
    Status,
    Diagnostic(Severity),
}

impl LogRequest {
    pub(crate) fn kind(&self) -> Logged {
        match self.severity {
            1 if self.ephemeral => Logged::Status,
            1 => Logged::Diagnostic(Severity::Info),
            2 => Logged::Diagnostic(Severity::Warning),
            3 => Logged::Diagnostic(Severity::Error),
            _ => Logged::Debugging,
        }
    }
}

/// Text, unless it is empty, which is how these messages leave it out.
pub(crate) fn given(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
