//! Finding an object by its id.

use stepwright::Map;
use stepwright::provider::{Call, Found, ImportRequest, ProviderError, Result};
use stepwright_internal::SecretTexts;

use super::exchange::Exchange;
use super::inputs::Search;
use super::{Answer, Host, Sensitive, decode_identity, decode_known, encode, provider_bug, refuse_deferral};
use crate::hints::Hints;
use crate::rpc::{self, proto};

impl Host {
    pub(super) async fn import_object(&self, request: &ImportRequest, call: &Call) -> Result<Option<Found>> {
        let definition = self.schema.resource_definition(request.urn.type_name())?;
        let id = request.id.as_str().ok_or_else(|| ProviderError::failed("an id to import must be a string"))?;
        let marked = Map::from([("id", &request.id)]);
        let exchange = self.exchange(call).hiding(&marked);
        let hints = Hints::unpack(&request.hints);
        let identity = hints.as_ref().and_then(|hints| definition.identity.as_ref().zip(hints.identity.as_ref()));
        let identity = identity.map(|((_, block), identity)| encode(block, identity, &Map::new())).transpose()?;
        let import = proto::Import {
            type_name: definition.name.to_string(),
            id: if identity.is_some() { String::new() } else { id.into() },
            capabilities: proto::CAPABILITIES,
            identity: identity.map(|value| proto::Identity { value: Some(value) }),
        };
        let mut answer = exchange.ask(rpc::IMPORT, &import).await?;
        let exchange = answer.objects.iter().map(|it| &it.private).fold(exchange, Exchange::hiding_private);
        if answer.diagnostics.iter().any(says_there_is_no_import) {
            return Err(ProviderError::unsupported(format_args!("importing a {}", definition.name)));
        }
        exchange.check_diagnostics(answer.diagnostics)?;
        refuse_deferral(answer.deferred.as_ref())?;
        if answer.objects.len() > 1 {
            let count = answer.objects.len();
            return Err(ProviderError::failed(format_args!(
                "this id names {count} objects; import each by its own id"
            )));
        }
        let Some(imported) = answer.objects.pop() else { return Ok(None) };
        if !imported.type_name.is_empty() && *imported.type_name != *definition.name {
            return Err(provider_bug(format_args!("imported a {} instead", imported.type_name)));
        }
        let Some(state) = decode_known(&definition.block, imported.state.as_ref())? else { return Ok(None) };
        let identity = decode_identity(definition, imported.identity.as_ref())?;
        let answer =
            Answer { state, private: imported.private, identity, meta: hints.as_ref().and_then(|it| it.meta.clone()) };
        let stub = self.object(definition, answer, &marked, Sensitive::AsMarked);
        let Some(mut object) = self.read_object(definition, &stub, exchange.clone()).await? else { return Ok(None) };
        let secrets = SecretTexts::of(&marked);
        object.outputs = object.outputs.map_values(|_, value| secrets.mark(value));
        // A configuration has its own inputs, so there is no need to search for any.
        if hints.is_some() {
            return Ok(Some(Found::with_inputs(object, Map::new())));
        }
        let (urn, block, exchange) = (&request.urn, &definition.block, exchange.without_warnings_if(true));
        let inputs = Search { host: self, urn, block, object: &object, exchange }.inputs().await;
        Ok(Some(Found::with_inputs(object, inputs)))
    }
}

/// The protocol has no code for this, so these are the words of the plugin framework and of the old SDK.
fn says_there_is_no_import(diagnostic: &proto::Diagnostic) -> bool {
    let summary = diagnostic.summary.trim();
    diagnostic.severity != proto::WARNING
        && (summary == "Resource Import Not Implemented" || summary.ends_with(" doesn't support import"))
}
