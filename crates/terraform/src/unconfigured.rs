//! What a provider does with no settings: it calls its functions, and validates configurations.

use std::sync::Arc;

use bytes::Bytes;
use stepwright::provider::{Call, Note, ProviderError, Result};
use stepwright::{Map, Value};
use stepwright_internal::address::Mode;

use crate::host::exchange::Exchange;
use crate::rpc::{self, Client, proto};
use crate::schema::Schema;
use crate::{config, marks, wire};

/// A provider's process that is never configured. It ends when this is dropped.
pub struct Unconfigured {
    pub(crate) client: Client,
    pub(crate) schema: Arc<Schema>,
    pub(crate) call: Call,
}

impl Unconfigured {
    /// Checks the `inputs` of a resource, which may hold unknowns. Gives the provider's warnings.
    pub async fn validate(&self, mode: Mode, type_name: &str, inputs: &Map, types: &Map) -> Result<Vec<Note>> {
        let (block, method, capabilities) = match mode {
            Mode::Managed => (self.schema.resource(type_name)?, rpc::VALIDATE, proto::CAPABILITIES),
            Mode::Data => (self.schema.data_source(type_name)?, rpc::VALIDATE_DATA, None),
            Mode::Ephemeral => (self.schema.ephemeral_resource(type_name)?, rpc::VALIDATE_EPHEMERAL, None),
        };
        let marked = marks::by_schema(block, &config::convert(block, inputs)?);
        let config = Bytes::from(wire::encode(block, &marked, types).map_err(ProviderError::failed)?);
        let request = proto::Validate { type_name: type_name.into(), config: Some(config.into()), capabilities };
        let exchange = Exchange::new(&self.client, &self.call).hiding(&marked);
        exchange.check_diagnostics(exchange.ask(method, &request).await?.diagnostics)?;
        Ok(self.call.take_notes())
    }

    /// Each argument, like the result, comes with the types of its dynamic values by their paths. There must be as many as
    /// the function's signature takes.
    pub async fn call(&self, name: &str, arguments: &[(Value, Map)]) -> Result<(Value, Map)> {
        let signature = self.schema.function(name)?;
        let encoded = signature.parameters().zip(arguments).map(|(parameter, (value, types))| {
            let bytes = wire::encode_value(&parameter.value_type, value, types).map_err(ProviderError::failed)?;
            Ok(Bytes::from(bytes).into())
        });
        let request = proto::CallFunction { name: name.into(), arguments: encoded.collect::<Result<_>>()? };
        let answer = Exchange::new(&self.client, &self.call).ask(rpc::CALL_FUNCTION, &request).await?;
        if let Some(error) = answer.error {
            return Err(ProviderError::failed(error.text));
        }
        wire::decode_value(&signature.returns, &answer.result.unwrap_or_default().msgpack)
            .map_err(|cause| ProviderError::failed(format_args!("its result does not fit its own signature: {cause}")))
    }
}
