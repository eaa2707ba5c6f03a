//! Calling functions.

use stepwright::model::package_of;
use stepwright::{InvokeBuilder, Map, Value};

use super::register::given;
use super::{Answered, Monitor, already_reported};
use crate::error::{Error, Result};
use crate::proto::monitor as proto;
use crate::wire;

/// What an SDK calls to turn a reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

impl Monitor {
    pub(super) async fn invoke(&self, request: proto::Invoke) -> Answered<proto::InvokeAnswer> {
        let proto::Invoke { token, arguments, provider, version } = request;
        let refuse = |error: Error| self.refuse(error.at(&token));
        let arguments = self.decode_values(arguments).await.map_err(refuse)?;
        let result = if token == GET_RESOURCE {
            Some(self.get_resource(&arguments["urn"]).map_err(refuse)?)
        } else {
            let provider = self.provider(&provider, package_of(&token)).map_err(refuse)?;
            let mut builder = self.cx.invoke(&token, token.rsplit(':').next().unwrap_or(&token));
            builder = provider.iter().fold(builder, InvokeBuilder::provider);
            builder = given(&version).into_iter().fold(builder, InvokeBuilder::version);
            builder = arguments.iter().fold(builder, |builder, (name, value)| builder.set(name.clone(), value));
            let result =
                self.cx.known(&builder.declare().map_err(already_reported)?).await.map_err(already_reported)?;
            result.and_then(|all| Some(all.as_map()?.map_values(|_, it| it.clone().secret_if(all.is_secret()))))
        };
        let unknown = result.is_none();
        let result = result.unwrap_or_default();
        self.note_secrets_and_unknowns(&result);
        Ok(proto::InvokeAnswer { result: wire::encode(&result), unknown })
    }

    fn get_resource(&self, urn: &Value) -> Result<Map> {
        let known = self.known.lock().get(urn.as_str().unwrap_or_default()).cloned();
        let known = known.ok_or_else(|| Error::invalid(format_args!("the program has not registered {urn}")))?;
        Ok(Map::from([("urn", urn.clone()), ("id", known.id.into()), ("state", known.outputs.into())]))
    }
}
