//! What a program's transforms and hooks are asked, and answer.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

use super::monitor::{Alias, CustomTimeouts, ResourceHooksBinding};
use super::value::Struct;

#[derive(Clone, Message)]
pub(crate) struct Callback {
    #[prost(string, tag = "1")]
    pub(crate) target: String,
    #[prost(string, tag = "2")]
    pub(crate) token: String,
}

#[derive(Clone, Message)]
pub(crate) struct CallbackInvokeRequest {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) request: Vec<u8>,
}

#[derive(Clone, Message)]
pub(crate) struct CallbackInvokeResponse {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) response: Vec<u8>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformRequest {
    #[prost(string, tag = "1")]
    pub(crate) r#type: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(bool, tag = "3")]
    pub(crate) custom: bool,
    #[prost(string, tag = "4")]
    pub(crate) parent: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "6")]
    pub(crate) options: Option<TransformResourceOptions>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "2")]
    pub(crate) options: Option<TransformResourceOptions>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformResourceOptions {
    #[prost(string, repeated, tag = "1")]
    pub(crate) depends_on: Vec<String>,
    #[prost(bool, optional, tag = "2")]
    pub(crate) protect: Option<bool>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub(crate) replace_on_changes: Vec<String>,
    #[prost(string, tag = "5")]
    pub(crate) version: String,
    #[prost(message, repeated, tag = "6")]
    pub(crate) aliases: Vec<Alias>,
    #[prost(string, tag = "7")]
    pub(crate) provider: String,
    #[prost(message, optional, tag = "8")]
    pub(crate) custom_timeouts: Option<CustomTimeouts>,
    #[prost(string, tag = "9")]
    pub(crate) plugin_download_url: String,
    #[prost(bool, optional, tag = "10")]
    pub(crate) retain_on_delete: Option<bool>,
    #[prost(string, tag = "11")]
    pub(crate) deleted_with: String,
    #[prost(bool, optional, tag = "12")]
    pub(crate) delete_before_replace: Option<bool>,
    #[prost(string, repeated, tag = "13")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(btree_map = "string, string", tag = "14")]
    pub(crate) providers: BTreeMap<String, String>,
    #[prost(btree_map = "string, bytes", tag = "15")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
    #[prost(message, optional, tag = "16")]
    pub(crate) hooks: Option<ResourceHooksBinding>,
    #[prost(string, tag = "17")]
    pub(crate) import: String,
    #[prost(string, repeated, tag = "18")]
    pub(crate) hide_diff: Vec<String>,
    #[prost(string, repeated, tag = "19")]
    pub(crate) replace_with: Vec<String>,
    #[prost(bytes = "bytes", optional, tag = "20")]
    pub(crate) replacement_trigger: Option<Bytes>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformInvokeRequest {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(message, optional, tag = "3")]
    pub(crate) options: Option<TransformInvokeOptions>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformInvokeResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) args: Option<Struct>,
    #[prost(message, optional, tag = "2")]
    pub(crate) options: Option<TransformInvokeOptions>,
}

#[derive(Clone, Message)]
pub(crate) struct TransformInvokeOptions {
    #[prost(string, tag = "1")]
    pub(crate) provider: String,
    #[prost(string, tag = "2")]
    pub(crate) plugin_download_url: String,
    #[prost(string, tag = "3")]
    pub(crate) version: String,
    #[prost(btree_map = "string, bytes", tag = "4")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceHookRequest {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(string, tag = "3")]
    pub(crate) name: String,
    #[prost(string, tag = "4")]
    pub(crate) r#type: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) new_inputs: Option<Struct>,
    #[prost(message, optional, tag = "6")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(message, optional, tag = "7")]
    pub(crate) new_outputs: Option<Struct>,
    #[prost(message, optional, tag = "8")]
    pub(crate) old_outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceHookResponse {
    #[prost(string, tag = "1")]
    pub(crate) error: String,
}

#[derive(Clone, Message)]
pub(crate) struct ErrorHookRequest {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(string, tag = "3")]
    pub(crate) name: String,
    #[prost(string, tag = "4")]
    pub(crate) r#type: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) new_inputs: Option<Struct>,
    #[prost(message, optional, tag = "6")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(message, optional, tag = "7")]
    pub(crate) old_outputs: Option<Struct>,
    #[prost(string, tag = "8")]
    pub(crate) failed_operation: String,
    /// The latest first.
    #[prost(string, repeated, tag = "9")]
    pub(crate) errors: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct ErrorHookResponse {
    #[prost(string, tag = "1")]
    pub(crate) error: String,
    #[prost(bool, tag = "2")]
    pub(crate) retry: bool,
}
