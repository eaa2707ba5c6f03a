//! Reading an object, and a data source.

use stepwright::provider::{Call, InvokeRequest, Result};
use stepwright::{Map, Object, Value};

use super::exchange::Exchange;
use super::{Answer, Host, Prior, Sensitive, decode_identity, decode_known, encode, provider_bug, refuse_deferral};
use crate::builtin::remote_state;
use crate::hints::{Hints, with_types};
use crate::rpc::{self, proto};
use crate::schema::{Block, Definition};
use crate::{config, marks};

impl Host {
    pub(super) async fn read_object(
        &self,
        definition: &Definition,
        old: &Object,
        exchange: Exchange<'_>,
    ) -> Result<Option<Object>> {
        let Prior { saved, state, private, identity } = Prior::of(definition, Some(old))?;
        let (type_name, capabilities) = (definition.name.to_string(), proto::CAPABILITIES);
        let meta = self.meta(saved.meta.as_ref());
        let request = proto::Read { type_name, state: Some(state), private, meta, capabilities, identity };
        let exchange = exchange.hiding(&old.outputs).hiding_private(&request.private);
        let answer = exchange.ask(rpc::READ, &request).await?;
        let exchange = exchange.hiding_private(&answer.private);
        exchange.check_diagnostics_with(answer.diagnostics, &definition.block, answer.state.as_ref())?;
        refuse_deferral(answer.deferred.as_ref())?;
        // Only an explicit null means that the object is gone. Treating a missing answer so would drop a live object
        // from the state.
        let state = answer.state.filter(|state| !state.msgpack.is_empty() || !state.json.is_empty());
        let state = state.ok_or_else(|| provider_bug("answered a read with nothing"))?;
        let Some(state) = decode_known(&definition.block, Some(&state))? else { return Ok(None) };
        let identity = decode_identity(definition, answer.identity.as_ref())?.or(saved.identity);
        let answer = Answer { state, private: answer.private, identity, meta: saved.meta };
        let mut object = self.object(definition, answer, &old.outputs, Sensitive::Listed(&saved.sensitive));
        object.tainted = old.tainted;
        Ok(Some(object))
    }

    /// What a data source will return for certain: the attributes that it is given, in its schema's types.
    /// A provider may fill in whatever is left out, also inside a block, so those stay unknown. A Terraform configuration
    /// counts on more, as it does under OpenTofu.
    pub(super) fn plan_data(&self, request: &InvokeRequest) -> Result<Map> {
        let block = self.schema.data_source(&request.function)?;
        let marked = marks::by_schema(block, &config::convert(block, &request.arguments)?);
        if Hints::unpack(&request.hints).is_some() {
            return Ok(with_computed_unknown(block, &marked));
        }
        let is_attribute = |name: &str| block.property(name).is_some_and(|it| it.value_type.block().is_none());
        Ok(marked.filtered(|name, value| !value.is_null() && is_attribute(name)))
    }

    pub(super) async fn read_data(&self, request: &InvokeRequest, hints: Option<&Hints>, call: &Call) -> Result<Map> {
        let block = self.schema.data_source(&request.function)?;
        let marked = marks::by_schema(block, &config::convert(block, &request.arguments)?);
        if let Some(builtin) = self.client.builtin() {
            let result = remote_state::read(builtin, &marked, call).await?;
            return Ok(with_types(result.values, result.types, hints));
        }
        let types = hints.map(|hints| hints.types.clone()).unwrap_or_default();
        let (type_name, config) = (request.function.clone(), Some(encode(block, &marked, &types)?));
        let exchange = self.exchange(call).hiding(&marked);
        let validate = proto::Validate { type_name: type_name.clone(), config: config.clone(), capabilities: None };
        exchange.check_diagnostics(exchange.ask(rpc::VALIDATE_DATA, &validate).await?.diagnostics)?;
        let meta = self.meta(hints.and_then(|hints| hints.meta.as_ref()));
        let read = proto::ReadData { type_name, config, meta, capabilities: proto::CAPABILITIES };
        let answer = exchange.ask(rpc::READ_DATA, &read).await?;
        exchange.check_diagnostics_with(answer.diagnostics, block, answer.value.as_ref())?;
        let result = decode_known(block, answer.value.as_ref())?;
        let result = result.ok_or_else(|| provider_bug("gave no result for a data source"))?;
        Ok(with_types(marks::restore(block, &result.values, &marked), result.types, hints))
    }
}

fn with_computed_unknown(block: &Block, config: &Map) -> Map {
    block.rewrite(config, &|property, value| {
        Some(if property.computed && value.is_null() { Value::Unknown.secret_if(property.sensitive) } else { value })
    })
}
