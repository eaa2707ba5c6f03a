//! What a provider says that its settings, resources and data sources look like.

pub(crate) mod cache;
mod decode;
pub(crate) mod signature;
mod types;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use stepwright::provider::{ProviderError, Result};
use stepwright_internal::wording::suggestion;

use crate::rpc::{Protocol, proto};
use signature::Signature;
pub use types::{Block, Form, Property, Type};

/// A provider's whole schema. A type is decoded when it is first asked for.
pub struct Schema {
    protocol: Protocol,
    pub(crate) capabilities: proto::ServerCapabilities,
    meta: Option<Block>,
    settings: Block,
    resources: BTreeMap<String, Slot>,
    data_sources: BTreeMap<String, Slot>,
    ephemeral_resources: BTreeMap<String, Slot>,
    functions: BTreeMap<String, Bytes>,
}

/// One resource type or data source.
#[derive(Debug, Default)]
pub(crate) struct Definition {
    pub(crate) name: Arc<str>,
    pub(crate) version: i64,
    pub(crate) block: Block,
    /// The version and shape of the type's identity, if it has one.
    pub(crate) identity: Option<(i64, Block)>,
}

#[derive(Default)]
struct Slot {
    schema: Bytes,
    identity: Option<Bytes>,
    decoded: OnceLock<Result<Definition>>,
}

impl Schema {
    pub(crate) fn new(raw: cache::RawSchema) -> Result<Schema> {
        let protocol = Protocol::numbered(raw.protocol).ok_or_else(|| malformed("its protocol", "unknown version"))?;
        let answer = raw.schemas.unwrap_or_default();
        let slots = |named: Vec<proto::Named>| -> BTreeMap<String, Slot> {
            named.into_iter().map(|it| (it.name, Slot { schema: it.value, ..Slot::default() })).collect()
        };
        let mut resources = slots(answer.resources);
        for identity in raw.identities {
            resources.entry(identity.name).and_modify(|slot| slot.identity = Some(identity.value));
        }
        let settings = decode::definition(protocol, "", answer.provider, None);
        let meta = answer.meta.map(|meta| decode::definition(protocol, "", meta, None)).transpose();
        Ok(Schema {
            protocol,
            capabilities: answer.capabilities.unwrap_or_default(),
            meta: meta.map_err(|problem| malformed("provider_meta", problem))?.map(|it| it.block),
            settings: settings.map_err(|problem| malformed("its settings", problem))?.block,
            resources,
            data_sources: slots(answer.data_sources),
            ephemeral_resources: slots(answer.ephemeral_resources),
            functions: answer.functions.into_iter().map(|it| (it.name, it.value)).collect(),
        })
    }

    /// The provider's own settings.
    pub fn settings(&self) -> &Block {
        &self.settings
    }

    /// The names of the resource types, in order.
    pub fn resource_types(&self) -> impl Iterator<Item = &str> {
        self.resources.keys().map(String::as_str)
    }

    /// The names of the data sources, in order.
    pub fn data_sources(&self) -> impl Iterator<Item = &str> {
        self.data_sources.keys().map(String::as_str)
    }

    /// The properties of a resource type. If there is no such type, the error suggests one.
    pub fn resource(&self, name: &str) -> Result<&Block> {
        Ok(&self.resource_definition(name)?.block)
    }

    /// The properties of a data source. If there is no such data source, the error suggests one.
    pub fn data_source(&self, name: &str) -> Result<&Block> {
        Ok(&self.definition(&self.data_sources, "data source", name)?.block)
    }

    /// The properties of an ephemeral resource type. If there is no such type, the error suggests one.
    pub fn ephemeral_resource(&self, name: &str) -> Result<&Block> {
        Ok(&self.definition(&self.ephemeral_resources, "ephemeral resource type", name)?.block)
    }

    /// What a module may say in a `provider_meta` block, if the provider takes one.
    pub fn provider_meta(&self) -> Option<&Block> {
        self.meta.as_ref()
    }

    /// What identifies an object of a resource type, if it has an identity.
    pub fn identity(&self, type_name: &str) -> Result<Option<&Block>> {
        Ok(self.resource_definition(type_name)?.identity.as_ref().map(|(_, block)| block))
    }

    #[doc(hidden)]
    pub fn function(&self, name: &str) -> Result<Signature> {
        let hint = || suggestion(name, self.functions.keys());
        let missing = || ProviderError::failed(format_args!("the provider has no function {name:?}{}", hint()));
        Signature::decode(self.functions.get(name).ok_or_else(missing)?.clone()).map_err(|it| malformed(name, it))
    }

    pub(crate) fn resource_definition(&self, name: &str) -> Result<&Definition> {
        self.definition(&self.resources, "resource type", name)
    }

    fn definition<'a>(&self, slots: &'a BTreeMap<String, Slot>, kind: &str, name: &str) -> Result<&'a Definition> {
        let Some(slot) = slots.get(name) else {
            let hint = suggestion(name, slots.keys());
            return Err(ProviderError::failed(format_args!("the provider has no {kind} {name:?}{hint}")));
        };
        let decode = || {
            decode::definition(self.protocol, name, slot.schema.clone(), slot.identity.clone())
                .map_err(|problem| malformed(name, problem))
        };
        slot.decoded.get_or_init(decode).as_ref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("resources", &self.resources.len())
            .field("data_sources", &self.data_sources.len())
            .finish_non_exhaustive()
    }
}

fn malformed(part: &str, problem: impl fmt::Display) -> ProviderError {
    ProviderError::failed(format_args!("the provider's schema for {part} cannot be read: {problem}"))
}
