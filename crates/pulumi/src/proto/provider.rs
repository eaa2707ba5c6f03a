//! What a provider plugin is asked, and answers.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;
use prost_types::Any;

use super::monitor::{Alias, CustomTimeouts, Dependencies, Parameterization, ResourceHooksBinding};
use super::value::Struct;

pub(crate) const NO_CHANGES: i32 = 1;
pub(crate) const SOME_CHANGES: i32 = 2;

#[derive(Clone, Message)]
pub(crate) struct ProviderHandshakeRequest {
    #[prost(string, tag = "1")]
    pub(crate) engine_address: String,
    #[prost(string, optional, tag = "2")]
    pub(crate) root_directory: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub(crate) program_directory: Option<String>,
    #[prost(bool, tag = "7")]
    pub(crate) invoke_with_preview: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ProviderHandshakeResponse {
    #[prost(bool, tag = "1")]
    pub(crate) accept_secrets: bool,
    #[prost(bool, tag = "2")]
    pub(crate) accept_resources: bool,
    #[prost(bool, tag = "3")]
    pub(crate) accept_outputs: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ParameterizeRequest {
    #[prost(message, optional, tag = "2")]
    pub(crate) value: Option<Parameterization>,
}

#[derive(Clone, Message)]
pub(crate) struct ConfigureRequest {
    #[prost(btree_map = "string, string", tag = "1")]
    pub(crate) variables: BTreeMap<String, String>,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(bool, tag = "3")]
    pub(crate) accept_secrets: bool,
    #[prost(bool, tag = "4")]
    pub(crate) accept_resources: bool,
    #[prost(bool, tag = "5")]
    pub(crate) sends_old_inputs: bool,
    #[prost(bool, tag = "6")]
    pub(crate) sends_old_inputs_to_delete: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ConfigureResponse {
    #[prost(bool, tag = "1")]
    pub(crate) accept_secrets: bool,
    #[prost(bool, tag = "2")]
    pub(crate) supports_preview: bool,
    #[prost(bool, tag = "3")]
    pub(crate) accept_resources: bool,
    #[prost(bool, tag = "4")]
    pub(crate) accept_outputs: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ConfigureErrorMissingKeys {
    #[prost(message, repeated, tag = "1")]
    pub(crate) missing_keys: Vec<MissingKey>,
}

#[derive(Clone, Message)]
pub(crate) struct MissingKey {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) description: String,
}

#[derive(Clone, Message)]
pub(crate) struct GetSchemaResponse {
    #[prost(string, tag = "1")]
    pub(crate) schema: String,
}

#[derive(Clone, Message)]
pub(crate) struct CheckRequest {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "3")]
    pub(crate) news: Option<Struct>,
    #[prost(bytes = "vec", tag = "5")]
    pub(crate) random_seed: Vec<u8>,
    #[prost(string, tag = "6")]
    pub(crate) name: String,
    #[prost(string, tag = "7")]
    pub(crate) r#type: String,
}

#[derive(Clone, Message)]
pub(crate) struct CheckResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) inputs: Option<Struct>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) failures: Vec<CheckFailure>,
}

#[derive(Clone, Message)]
pub(crate) struct CheckFailure {
    #[prost(string, tag = "1")]
    pub(crate) property: String,
    #[prost(string, tag = "2")]
    pub(crate) reason: String,
}

#[derive(Clone, Message)]
pub(crate) struct DiffRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) news: Option<Struct>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(message, optional, tag = "6")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "7")]
    pub(crate) name: String,
    #[prost(string, tag = "8")]
    pub(crate) r#type: String,
}

#[derive(Clone, Message)]
pub(crate) struct DiffResponse {
    #[prost(string, repeated, tag = "1")]
    pub(crate) replaces: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) stables: Vec<String>,
    #[prost(bool, tag = "3")]
    pub(crate) delete_before_replace: bool,
    #[prost(int32, tag = "4")]
    pub(crate) changes: i32,
    #[prost(string, repeated, tag = "5")]
    pub(crate) diffs: Vec<String>,
    #[prost(btree_map = "string, message", tag = "6")]
    pub(crate) detailed_diff: BTreeMap<String, PropertyDiff>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PropertyDiff {
    #[prost(int32, tag = "1")]
    pub(crate) kind: i32,
}

#[derive(Clone, Message)]
pub(crate) struct CreateRequest {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(double, tag = "3")]
    pub(crate) timeout: f64,
    #[prost(bool, tag = "4")]
    pub(crate) preview: bool,
    #[prost(string, tag = "5")]
    pub(crate) name: String,
    #[prost(string, tag = "6")]
    pub(crate) r#type: String,
}

#[derive(Clone, Message)]
pub(crate) struct CreateResponse {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct ReadRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) inputs: Option<Struct>,
    #[prost(string, tag = "5")]
    pub(crate) name: String,
    #[prost(string, tag = "6")]
    pub(crate) r#type: String,
    #[prost(double, tag = "10")]
    pub(crate) timeout: f64,
}

#[derive(Clone, Message)]
pub(crate) struct ReadResponse {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(message, optional, tag = "3")]
    pub(crate) inputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct UpdateRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) olds: Option<Struct>,
    #[prost(message, optional, tag = "4")]
    pub(crate) news: Option<Struct>,
    #[prost(double, tag = "5")]
    pub(crate) timeout: f64,
    #[prost(string, repeated, tag = "6")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(bool, tag = "7")]
    pub(crate) preview: bool,
    #[prost(message, optional, tag = "8")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "9")]
    pub(crate) name: String,
    #[prost(string, tag = "10")]
    pub(crate) r#type: String,
}

#[derive(Clone, Message)]
pub(crate) struct UpdateResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) properties: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct DeleteRequest {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(string, tag = "2")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) properties: Option<Struct>,
    #[prost(double, tag = "4")]
    pub(crate) timeout: f64,
    #[prost(message, optional, tag = "5")]
    pub(crate) old_inputs: Option<Struct>,
    #[prost(string, tag = "6")]
    pub(crate) name: String,
    #[prost(string, tag = "7")]
    pub(crate) r#type: String,
}

#[derive(Clone, Message)]
pub(crate) struct InvokeRequest {
    #[prost(string, tag = "1")]
    pub(crate) tok: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(bool, tag = "7")]
    pub(crate) preview: bool,
}

#[derive(Clone, Message)]
pub(crate) struct InvokeResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) r#return: Option<Struct>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) failures: Vec<CheckFailure>,
}

#[derive(Clone, Message)]
pub(crate) struct ConstructRequest {
    #[prost(string, tag = "1")]
    pub(crate) project: String,
    #[prost(string, tag = "2")]
    pub(crate) stack: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub(crate) config: BTreeMap<String, String>,
    #[prost(bool, tag = "4")]
    pub(crate) dry_run: bool,
    #[prost(int32, tag = "5")]
    pub(crate) parallel: i32,
    #[prost(string, tag = "6")]
    pub(crate) monitor_endpoint: String,
    #[prost(string, tag = "7")]
    pub(crate) r#type: String,
    #[prost(string, tag = "8")]
    pub(crate) name: String,
    #[prost(string, tag = "9")]
    pub(crate) parent: String,
    #[prost(message, optional, tag = "10")]
    pub(crate) inputs: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "11")]
    pub(crate) input_dependencies: Dependencies,
    #[prost(bool, optional, tag = "12")]
    pub(crate) protect: Option<bool>,
    #[prost(btree_map = "string, string", tag = "13")]
    pub(crate) providers: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "15")]
    pub(crate) dependencies: Vec<String>,
    #[prost(string, repeated, tag = "16")]
    pub(crate) config_secret_keys: Vec<String>,
    #[prost(string, tag = "17")]
    pub(crate) organization: String,
    #[prost(string, repeated, tag = "18")]
    pub(crate) additional_secret_outputs: Vec<String>,
    #[prost(message, optional, tag = "19")]
    pub(crate) custom_timeouts: Option<CustomTimeouts>,
    #[prost(string, tag = "20")]
    pub(crate) deleted_with: String,
    #[prost(bool, optional, tag = "21")]
    pub(crate) delete_before_replace: Option<bool>,
    #[prost(string, repeated, tag = "22")]
    pub(crate) ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = "23")]
    pub(crate) replace_on_changes: Vec<String>,
    #[prost(bool, optional, tag = "24")]
    pub(crate) retain_on_delete: Option<bool>,
    #[prost(bool, tag = "25")]
    pub(crate) accepts_output_values: bool,
    #[prost(message, optional, tag = "26")]
    pub(crate) resource_hooks: Option<ResourceHooksBinding>,
    #[prost(string, repeated, tag = "28")]
    pub(crate) replace_with: Vec<String>,
    #[prost(message, repeated, tag = "29")]
    pub(crate) aliases: Vec<Alias>,
    #[prost(bytes = "bytes", optional, tag = "30")]
    pub(crate) replacement_trigger: Option<Bytes>,
}

#[derive(Clone, Message)]
pub(crate) struct ConstructResponse {
    #[prost(string, tag = "1")]
    pub(crate) urn: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) state: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub(crate) state_dependencies: Dependencies,
}

#[derive(Clone, Message)]
pub(crate) struct CallRequest {
    #[prost(string, tag = "1")]
    pub(crate) tok: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) args: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub(crate) arg_dependencies: Dependencies,
    #[prost(string, tag = "6")]
    pub(crate) project: String,
    #[prost(string, tag = "7")]
    pub(crate) stack: String,
    #[prost(btree_map = "string, string", tag = "8")]
    pub(crate) config: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "9")]
    pub(crate) config_secret_keys: Vec<String>,
    #[prost(bool, tag = "10")]
    pub(crate) dry_run: bool,
    #[prost(int32, tag = "11")]
    pub(crate) parallel: i32,
    #[prost(string, tag = "12")]
    pub(crate) monitor_endpoint: String,
    #[prost(string, tag = "14")]
    pub(crate) organization: String,
    #[prost(bool, tag = "17")]
    pub(crate) accepts_output_values: bool,
}

#[derive(Clone, Message)]
pub(crate) struct CallResponse {
    #[prost(message, optional, tag = "1")]
    pub(crate) r#return: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub(crate) return_dependencies: Dependencies,
    #[prost(message, repeated, tag = "3")]
    pub(crate) failures: Vec<CheckFailure>,
}

/// A `google.rpc.Status`, which carries the details of a failure.
#[derive(Clone, Message)]
pub(crate) struct Status {
    #[prost(message, repeated, tag = "3")]
    pub(crate) details: Vec<Any>,
}

#[derive(Clone, Message)]
pub(crate) struct ErrorResourceInitFailed {
    #[prost(string, tag = "1")]
    pub(crate) id: String,
    #[prost(message, optional, tag = "2")]
    pub(crate) properties: Option<Struct>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) reasons: Vec<String>,
    #[prost(message, optional, tag = "4")]
    pub(crate) inputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub(crate) struct InputPropertiesError {
    #[prost(message, repeated, tag = "1")]
    pub(crate) errors: Vec<PropertyError>,
}

#[derive(Clone, Message)]
pub(crate) struct PropertyError {
    #[prost(string, tag = "1")]
    pub(crate) property_path: String,
    #[prost(string, tag = "2")]
    pub(crate) reason: String,
}

impl DiffResponse {
    /// The paths whose change forces a replacement. Each kind of change is followed by its forcing twin.
    pub(crate) fn forcing(&self) -> impl Iterator<Item = &String> {
        let detailed = self.detailed_diff.iter().filter(|(_, change)| change.kind % 2 == 1);
        self.replaces.iter().chain(detailed.map(|(path, _)| path))
    }
}
