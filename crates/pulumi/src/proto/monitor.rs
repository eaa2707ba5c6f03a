//! What a program says to the resource monitor, and is told.

use std::collections::HashMap;

use prost::Message;
use prost_types::{Struct, Value};

pub(crate) const SUCCEEDED: i32 = 0;
pub(crate) const FAILED: i32 = 1;

#[derive(Clone, Message)]
pub(crate) struct Feature {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
}

#[derive(Clone, Message)]
pub(crate) struct Support {
    #[prost(bool, tag = "1")]
    pub(crate) has_support: bool,
}

#[derive(Clone, Message)]
pub(crate) struct Register {
    #[prost(string, tag = "1")]
    pub(crate) type_name: String,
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
    #[prost(map = "string, message", tag = "9")]
    pub(crate) property_dependencies: HashMap<String, Urns>,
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
    pub(crate) timeouts: Option<Timeouts>,
    #[prost(bool, tag = "18")]
    pub(crate) delete_before_replace_defined: bool,
    #[prost(bool, tag = "20")]
    pub(crate) remote: bool,
    #[prost(string, repeated, tag = "23")]
    pub(crate) replace_on_changes: Vec<String>,
    #[prost(bool, optional, tag = "25")]
    pub(crate) retain_on_delete: Option<bool>,
    #[prost(message, repeated, tag = "26")]
    pub(crate) aliases: Vec<Alias>,
    #[prost(string, tag = "27")]
    pub(crate) deleted_with: String,
    #[prost(message, repeated, tag = "31")]
    pub(crate) transforms: Vec<()>,
    #[prost(bool, tag = "32")]
    pub(crate) supports_result_reporting: bool,
    #[prost(string, tag = "33")]
    pub(crate) package_ref: String,
    #[prost(string, repeated, tag = "38")]
    pub(crate) replace_with: Vec<String>,
    #[prost(message, optional, tag = "39")]
    pub(crate) replacement_trigger: Option<Value>,
    #[prost(map = "string, string", tag = "41")]
    pub(crate) env_var_mappings: HashMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Urns {
    #[prost(string, repeated, tag = "1")]
    pub(crate) urns: Vec<String>,
}

#[derive(Clone, Message)]
pub(crate) struct Timeouts {
    #[prost(string, tag = "1")]
    pub(crate) create: String,
    #[prost(string, tag = "2")]
    pub(crate) update: String,
    #[prost(string, tag = "3")]
    pub(crate) delete: String,
}

#[derive(Clone, Message)]
pub(crate) struct Alias {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) spec: Option<AliasSpec>,
}

#[derive(Clone, Message)]
pub(crate) struct AliasSpec {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) type_name: String,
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
pub(crate) struct Registered {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(string, tag = "2")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) object: Option<Struct>,
    #[prost(int32, tag = "7")]
    pub(crate) result: i32,
    #[prost(bool, tag = "8")]
    pub(crate) unknown: bool,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterOutputs {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct Read {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) type_name: String,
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
}

#[derive(Clone, Message)]
pub(crate) struct ReadAnswer {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct Invoke {
    #[prost(string, tag = "1")]
    pub(crate) token: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) arguments: Option<Struct>,
    #[prost(string, tag = "3")]
    pub(crate) provider: String,
    #[prost(string, tag = "4")]
    pub(crate) version: String,
}

#[derive(Clone, Message)]
pub(crate) struct InvokeAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) result: Option<Struct>,
    #[prost(bool, tag = "3")]
    pub(crate) unknown: bool,
}
