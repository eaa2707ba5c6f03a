//! What a plan hands to its apply. It is never stored.

use bytes::Bytes;
use stepwright::provider::{ProviderError, Result};
use stepwright::{Map, Value};

use crate::rpc::proto;

/// What passes from a plan to its apply, untouched, in a plan's `private`.
pub(super) struct ApplyData {
    pub(super) config: Bytes,
    pub(super) planned: Bytes,
    pub(super) private: Bytes,
    pub(super) identity: Option<proto::Identity>,
    /// The configuration with its secret marks, write-only values included.
    pub(super) marked: Map,
    /// The program's, still packed.
    pub(super) hints: Map,
    /// Only the sensitive paths change, which is nothing to the provider.
    pub(super) changes_only_marks: bool,
}

impl ApplyData {
    pub(super) fn pack(self) -> Map {
        let bytes = |bytes: &[u8]| Value::Bytes(bytes.into());
        let identity = self.identity.map(|it| bytes(&prost::Message::encode_to_vec(&it)));
        Map::from([
            ("config", bytes(&self.config)),
            ("hints", self.hints.into()),
            ("identity", identity.into()),
            ("marked", self.marked.into()),
            ("onlyMarks", self.changes_only_marks.into()),
            ("planned", bytes(&self.planned)),
            ("private", bytes(&self.private)),
        ])
    }

    pub(super) fn unpack(packed: &Map) -> Result<ApplyData> {
        let bytes = |key| packed[key].as_bytes().map(Bytes::copy_from_slice);
        let apply_data = || {
            Some(ApplyData {
                config: bytes("config")?,
                planned: bytes("planned")?,
                private: bytes("private")?,
                identity: bytes("identity").map(prost::Message::decode).transpose().ok()?,
                marked: packed["marked"].as_map()?.clone(),
                hints: packed["hints"].as_map()?.clone(),
                changes_only_marks: packed["onlyMarks"].as_bool()?,
            })
        };
        apply_data().ok_or_else(|| ProviderError::failed("the plan was not made by this provider"))
    }
}
