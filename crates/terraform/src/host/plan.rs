//! Validating a configuration, and planning it.

use std::hash::BuildHasher;

use bytes::Bytes;
use stepwright::provider::{Action, PlanRequest, Planned, ProviderError, Result};
use stepwright::{Map, Value};

use super::exchange::{Exchange, path_of};
use super::{Host, Prior, decode, encode, provider_bug, refuse_deferral};
use crate::plan::check::{Breach, check};
use crate::plan::forcing::forcing;
use crate::plan::ignore::Ignored;
use crate::plan::proposed::proposed;
use crate::plan::timeouts::with_timeouts;
use crate::rpc::{self, proto};
use crate::schema::Definition;
use crate::{config, marks};

/// Bounds the memory of a provider that lives through very many runs.
const MAX_VALIDATED: usize = 1 << 20;

/// What passes from a plan to its apply, untouched, in [`Planned::private`].
pub(super) struct Carried {
    pub(super) config: Bytes,
    pub(super) planned: Bytes,
    pub(super) private: Bytes,
    pub(super) identity: Option<proto::Identity>,
    /// The configuration with its secret marks, write-only values included.
    pub(super) marked: Map,
}

impl Carried {
    fn pack(self) -> Map {
        let bytes = |bytes: &[u8]| Value::Bytes(bytes.into());
        let identity = self.identity.map(|it| bytes(&prost::Message::encode_to_vec(&it)));
        Map::from([
            ("config", bytes(&self.config)),
            ("identity", identity.into()),
            ("marked", self.marked.into()),
            ("planned", bytes(&self.planned)),
            ("private", bytes(&self.private)),
        ])
    }

    pub(super) fn unpack(packed: &Map) -> Result<Carried> {
        let bytes = |key| packed[key].as_bytes().map(Bytes::copy_from_slice);
        let carried = || {
            Some(Carried {
                config: bytes("config")?,
                planned: bytes("planned")?,
                private: bytes("private")?,
                identity: bytes("identity").map(prost::Message::decode).transpose().ok()?,
                marked: packed["marked"].as_map()?.clone(),
            })
        };
        carried().ok_or_else(|| ProviderError::failed("the plan was not made by this provider"))
    }
}

impl Host {
    pub(super) async fn plan_change(&self, request: &PlanRequest, exchange: Exchange<'_>) -> Result<Planned> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let (block, old) = (&definition.block, request.prior.as_ref().map(|prior| &prior.outputs));
        // The plan that called for a replacement has given the warnings already.
        let exchange = exchange.quiet_if(request.replacing.is_some());
        let written = config::convert(block, &request.written)?;
        let written = with_timeouts(block, written, request.options.timeouts, |warning| exchange.warn(warning));
        let ignored = Ignored::new(block, &request.options.ignore_changes, |warning| exchange.warn(warning));
        let marked = marks::by_schema(block, &written);
        let exchange = old.into_iter().fold(exchange.hiding(&marked), Exchange::hiding);

        let prior = Prior::of(definition, request.prior.as_ref())?;
        let types = &prior.saved.types;
        let as_written = encode(block, &written, types)?;
        self.validate(definition, &as_written, &exchange).await?;

        let effective = old.map_or_else(|| written.clone(), |old| ignored.in_config(block, &written, old));
        let (config, before) = (effective.revealed(), old.map(Map::revealed).unwrap_or_default());
        let plan = proto::Plan {
            type_name: definition.name.to_string(),
            prior: Some(prior.state),
            proposed: Some(encode(block, &proposed(block, &before, &config), types)?),
            config: Some(if effective == written { as_written.clone() } else { encode(block, &config, types)? }),
            private: match &request.replacing {
                Some(first) => Carried::unpack(first)?.private,
                None => prior.private,
            },
            meta: self.meta(),
            capabilities: proto::CAPABILITIES,
            identity: prior.identity,
        };
        let answer = exchange.ask(rpc::PLAN, &plan).await?;
        exchange.judge(answer.diagnostics)?;
        refuse_deferral(answer.deferred.as_ref())?;

        let breach =
            |(path, what): Breach| provider_bug(format_args!("planned {what}, at {}", exchange.outside_secrets(&path)));
        let sent = decode(block, answer.planned.as_ref())?.ok_or_else(|| provider_bug("planned no object"))?;
        if marks::null_write_only(block, &sent.values) != sent.values {
            return Err(provider_bug("planned to store a write-only value"));
        }
        // The old SDK's plans break the rules as a matter of course, and may undo what is ignored.
        let after = match (answer.legacy, old) {
            (true, Some(_)) => ignored.in_state(block, &sent.values, &before),
            (true, None) => sent.values.clone(),
            (false, _) => check(block, &before, &config, &sent.values).map(|()| sent.values.clone()).map_err(breach)?,
        };
        let blamed = answer.requires_replace.into_iter().filter(|_| old.is_some()).map(path_of);
        let forcing = forcing(block, &before, &after, blamed).map_err(breach)?;
        let action = match old {
            None => Action::Create,
            Some(_) if !forcing.is_empty() => Action::Replace,
            Some(_) if after.equivalent(&before) => Action::Same,
            Some(_) => Action::Update,
        };

        let untouched = answer.planned.filter(|it| !it.msgpack.is_empty() && after == sent.values);
        let planned_state = untouched.map_or_else(|| encode(block, &after, &sent.types), Ok)?;
        let (inputs, write_only) = marks::storable(block, &request.written);
        let mut planned = Planned::new(action, inputs, marks::restore(block, &after, &effective)).deleting_first();
        planned.complete = true;
        planned.forcing = forcing.iter().map(|path| exchange.outside_secrets(path)).collect();
        planned.write_only = write_only;
        if action != Action::Same {
            let (config, private, identity) = (as_written.msgpack, answer.private, answer.identity);
            planned.private = Carried { config, planned: planned_state.msgpack, private, identity, marked }.pack();
        }
        Ok(planned)
    }

    /// Asks once about each distinct configuration, unless the provider had something to say of it.
    async fn validate(&self, definition: &Definition, config: &proto::Encoded, exchange: &Exchange<'_>) -> Result<()> {
        let hash = self.hasher.hash_one((&definition.name, &config.msgpack));
        if self.validated.lock().contains(&hash) {
            return Ok(());
        }
        let (type_name, config) = (definition.name.to_string(), Some(config.clone()));
        let request = proto::Validate { type_name, config, capabilities: proto::CAPABILITIES };
        let diagnostics = exchange.ask(rpc::VALIDATE, &request).await?.diagnostics;
        let mut validated = self.validated.lock();
        if diagnostics.is_empty() && validated.len() < MAX_VALIDATED {
            validated.insert(hash);
        }
        drop(validated);
        exchange.judge(diagnostics)
    }
}
