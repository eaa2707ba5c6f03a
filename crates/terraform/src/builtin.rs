//! The provider that Terraform has built in. It speaks the protocol within this process, so that its objects are planned,
//! stored and exported as any provider's are.

mod data_resource;
pub(crate) mod remote_state;

use bytes::Bytes;
use prost::Message;

use crate::backend::Backends;
use crate::rpc::proto::{self, schema};
use crate::rpc::{Failure, Protocol};
use crate::schema::Type;
use crate::schema::cache::RawSchema;

pub(crate) const ADDRESS: &str = "terraform.io/builtin/terraform";
pub(crate) const NAME: &str = "terraform";
/// It changes only if the form of its objects does, since they are then upgraded.
pub(crate) const VERSION: &str = "1.0.0";

#[derive(Clone)]
pub(crate) struct Builtin {
    pub backends: Backends,
}

/// How a program may use an attribute.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Required,
    Optional,
    Computed,
}

pub(crate) fn raw_schema() -> RawSchema {
    let named =
        |name: &str, attributes: &[(&str, Type, Usage)]| proto::Named { name: name.into(), value: encoded(attributes) };
    let schemas = proto::SchemaAnswer {
        resources: vec![named(data_resource::TYPE, &data_resource::ATTRIBUTES)],
        data_sources: vec![named(remote_state::TYPE, &remote_state::ATTRIBUTES)],
        capabilities: Some(proto::ServerCapabilities { plan_destroy: false, schema_optional: true, move_state: true }),
        ..proto::SchemaAnswer::default()
    };
    RawSchema { protocol: Protocol::Six as u32, schemas: Some(schemas), identities: Vec::new() }
}

fn encoded(attributes: &[(&str, Type, Usage)]) -> Bytes {
    let attribute = |(name, value_type, usage): &(&str, Type, Usage)| schema::Attribute {
        name: (*name).into(),
        value_type: value_type.to_json().to_string().into(),
        required: *usage == Usage::Required,
        optional: *usage == Usage::Optional,
        computed: *usage == Usage::Computed,
        ..schema::Attribute::default()
    };
    let attributes = attributes.iter().map(|it| attribute(it).encode_to_vec().into()).collect();
    schema::Schema { version: 0, block: Some(schema::Block { attributes, ..schema::Block::default() }) }
        .encode_to_vec()
        .into()
}

/// The encoded answer to a call of the method at `path`.
pub(crate) fn answer(path: &'static str, request: &[u8]) -> Result<Vec<u8>, Failure> {
    fn serve<Q: Message + Default, A: Message>(
        request: &[u8],
        work: fn(Q) -> Result<A, String>,
    ) -> Result<Vec<u8>, Failure> {
        let request = Q::decode(request).map_err(|cause| Failure::Undecodable(cause.into()))?;
        work(request).map(|answer| answer.encode_to_vec()).map_err(Failure::Refused)
    }
    match path.rsplit('/').next().unwrap_or(path) {
        "PlanResourceChange" => serve(request, data_resource::plan),
        "ApplyResourceChange" => serve(request, data_resource::apply),
        "ReadResource" => serve(request, data_resource::read),
        "ImportResourceState" => serve(request, data_resource::import),
        "UpgradeResourceState" => serve(request, data_resource::upgrade),
        "MoveResourceState" => serve(request, data_resource::move_from_null_resource),
        // The host has checked all that there is to check against the schema.
        "ValidateProviderConfig"
        | "ConfigureProvider"
        | "ValidateResourceConfig"
        | "ValidateDataResourceConfig"
        | "StopProvider" => Ok(Vec::new()),
        _ => Err(Failure::Unimplemented(path)),
    }
}
