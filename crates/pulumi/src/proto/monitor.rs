//! What a program says to the resource monitor, and is told.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

use super::callback::Callback;
use super::value::Struct;

pub(crate) const SUCCEEDED: i32 = 0;
pub(crate) const FAILED: i32 = 1;

/// The URNs that each property is made from.
pub(crate) type Dependencies = BTreeMap<String, PropertyDependencies>;

#[derive(Clone, Message)]
pub(crate) struct DeploymentInfo {
    #[prost(string, tag = "1")]
    pub(crate) project: String,
    #[prost(string, tag = "2")]
    pub(crate) stack: String,
    #[prost(string, tag = "3")]
    pub(crate) organization: String,
    #[prost(btree_map = "string, string", tag = "4")]
    pub(crate) config: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) config_secret_keys: Vec<String>,
    #[prost(bool, tag = "6")]
    pub(crate) dry_run: bool,
    #[prost(int32, tag = "7")]
    pub(crate) parallel: i32,
    #[prost(int32, repeated, tag = "8")]
    pub(crate) supported_features: Vec<i32>,
}

#[derive(Clone, Message)]
pub(crate) struct SupportsFeatureRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
}

#[derive(Clone, Message)]
pub(crate) struct SupportsFeatureResponse {
    #[prost(bool, tag = "1")]
    pub(crate) has_support: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterResourceRequest {
    #[prost(string, tag = "1")]
    pub(crate) r#type: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(string, tag = "3")]
    pub(crate) parent: String,
    #[prost(bool, tag = "4")]
    pub(crate) custom: bool,
    #[prost(message, optional, tag = "5")]
    pub(crate) object: Option<Struct>,
    #[prost(bool, optional, tag = "6")]
    pub(crate) protect: Option<bool>,
    #[prost(string, repeated, tag = "7")]
    pub(crate) dependencies: Vec<String>,
    #[prost(string, tag = "8")]
    pub(crate) provider: String,
    #[prost(btree_map = "string, message", tag = "9")]
    pub(crate) property_dependencies: Dependencies,
    #[prost(bool, tag = "10")]
    pub(crate) delete_before_replace: bool,
    #[prost(string, tag = "11")]
    pub(crate) version: String,
    #[prost(string, repeated, tag = "12")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = "14")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(string, repeated, tag = "15")]
    pub(crate) alias_urns: Vec<String>,
    #[prost(string, tag = "16")]
    pub(crate) import_id: String,
    #[prost(message, optional, tag = "17")]
    pub(crate) custom_timeouts: Option<CustomTimeouts>,
    #[prost(bool, tag = "18")]
    pub(crate) delete_before_replace_defined: bool,
    #[prost(bool, tag = "20")]
    pub(crate) remote: bool,
    #[prost(btree_map = "string, string", tag = "22")]
    pub(crate) providers: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "23")]
    pub(crate) replace_on_changes: Vec<String>,
    #[prost(string, tag = "24")]
    pub(crate) plugin_download_url: String,
    #[prost(bool, optional, tag = "25")]
    pub(crate) retain_on_delete: Option<bool>,
    #[prost(message, repeated, tag = "26")]
    pub(crate) aliases: Vec<Alias>,
    #[prost(string, tag = "27")]
    pub(crate) deleted_with: String,
    #[prost(btree_map = "string, bytes", tag = "30")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = "31")]
    pub(crate) transforms: Vec<Callback>,
    #[prost(bool, tag = "32")]
    pub(crate) supports_result_reporting: bool,
    #[prost(bool, tag = "19")]
    pub(crate) supports_partial_values: bool,
    #[prost(string, tag = "33")]
    pub(crate) package_ref: String,
    #[prost(message, optional, tag = "34")]
    pub(crate) hooks: Option<ResourceHooksBinding>,
    #[prost(string, repeated, tag = "37")]
    pub(crate) hide_diffs: Vec<String>,
    #[prost(string, repeated, tag = "38")]
    pub(crate) replace_with: Vec<String>,
    #[prost(bytes = "bytes", optional, tag = "39")]
    pub(crate) replacement_trigger: Option<Bytes>,
    #[prost(btree_map = "string, string", tag = "41")]
    pub(crate) env_var_mappings: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "43")]
    pub(crate) state_migrations: Vec<Callback>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PropertyDependencies {
    #[prost(string, repeated, tag = "1")]
    pub(crate) urns: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct CustomTimeouts {
    #[prost(string, tag = "1")]
    pub(crate) create: String,
    #[prost(string, tag = "2")]
    pub(crate) update: String,
    #[prost(string, tag = "3")]
    pub(crate) delete: String,
    #[prost(string, tag = "4")]
    pub(crate) read: String,
}

/// The names of a resource's hooks.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct ResourceHooksBinding {
    #[prost(string, repeated, tag = "1")]
    pub(crate) before_create: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) after_create: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) before_update: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub(crate) after_update: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) before_delete: Vec<String>,
    #[prost(string, repeated, tag = "6")]
    pub(crate) after_delete: Vec<String>,
    #[prost(string, repeated, tag = "7")]
    pub(crate) on_error: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct Alias {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) spec: Option<Spec>,
}

#[derive(Clone, Message)]
pub(crate) struct Spec {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) r#type: String,
    #[prost(string, tag = "3")]
    pub(crate) stack: String,
    #[prost(string, tag = "4")]
    pub(crate) project: String,
    #[prost(string, tag = "5")]
    pub(crate) parent_urn: String,
    #[prost(bool, tag = "6")]
    pub(crate) no_parent: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterResourceResponse {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) object: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "6")]
    pub(crate) property_dependencies: Dependencies,
    #[prost(int32, tag = "7")]
    pub(crate) result: i32,
    #[prost(bool, tag = "8")]
    pub(crate) unknown: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterResourceOutputsRequest {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct ReadResourceRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) r#type: String,
    #[prost(string, tag = "3")]
    pub(crate) name: String,
    #[prost(string, tag = "4")]
    pub(crate) parent: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) properties: Option<Struct>,
    #[prost(string, repeated, tag = "6")]
    pub(crate) dependencies: Vec<String>,
    #[prost(string, tag = "7")]
    pub(crate) provider: String,
    #[prost(string, tag = "8")]
    pub(crate) version: String,
    #[prost(string, repeated, tag = "10")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(string, tag = "13")]
    pub(crate) plugin_download_url: String,
    #[prost(btree_map = "string, bytes", tag = "15")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
    #[prost(string, tag = "16")]
    pub(crate) package_ref: String,
}

#[derive(Clone, Message)]
pub(crate) struct ReadResourceResponse {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceInvokeRequest {
    #[prost(string, tag = "1")]
    pub(crate) tok: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(string, tag = "3")]
    pub(crate) provider: String,
    #[prost(string, tag = "4")]
    pub(crate) version: String,
    #[prost(string, tag = "6")]
    pub(crate) plugin_download_url: String,
    #[prost(btree_map = "string, bytes", tag = "8")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
    #[prost(string, tag = "9")]
    pub(crate) package_ref: String,
    #[prost(string, repeated, tag = "13")]
    pub(crate) depends_on: Vec<String>,
    #[prost(string, tag = "15")]
    pub(crate) parent: String,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceInvokeResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) r#return: Option<Struct>,
    #[prost(bool, tag = "3")]
    pub(crate) unknown: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ResourceCallRequest {
    #[prost(string, tag = "1")]
    pub(crate) tok: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub(crate) arg_dependencies: Dependencies,
    #[prost(string, tag = "4")]
    pub(crate) provider: String,
    #[prost(string, tag = "5")]
    pub(crate) version: String,
    #[prost(string, tag = "13")]
    pub(crate) plugin_download_url: String,
    #[prost(btree_map = "string, bytes", tag = "16")]
    pub(crate) plugin_checksums: BTreeMap<String, Vec<u8>>,
    #[prost(string, tag = "17")]
    pub(crate) package_ref: String,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterPackageRequest {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) version: String,
    #[prost(string, tag = "3")]
    pub(crate) download_url: String,
    #[prost(btree_map = "string, bytes", tag = "4")]
    pub(crate) checksums: BTreeMap<String, Vec<u8>>,
    #[prost(message, optional, tag = "5")]
    pub(crate) parameterization: Option<Parameterization>,
    #[prost(message, optional, tag = "6")]
    pub(crate) extension: Option<Parameterization>,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterPackageResponse {
    #[prost(string, tag = "1")]
    pub(crate) r#ref: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Parameterization {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) version: String,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) value: Vec<u8>,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterResourceHookRequest {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) callback: Option<Callback>,
    #[prost(bool, tag = "3")]
    pub(crate) on_dry_run: bool,
    #[prost(bool, tag = "4")]
    pub(crate) ignore_errors: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterErrorHookRequest {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) callback: Option<Callback>,
}
