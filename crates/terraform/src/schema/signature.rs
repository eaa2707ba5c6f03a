//! What a provider's function takes and gives.

use bytes::Bytes;
use prost::Message;

use super::Type;
use super::decode::{Decoded, plain};
use crate::rpc::proto::schema as proto;

/// The parameters and the result of a function.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Those that must be given.
    pub required: Vec<Parameter>,
    /// One that takes any number of further arguments.
    pub variadic: Option<Parameter>,
    /// The result's type.
    pub returns: Type,
}

/// One parameter of a function.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name, for messages.
    pub name: String,
    /// Its type.
    pub value_type: Type,
    /// Whether it takes null.
    pub allows_null: bool,
}

impl Signature {
    pub(super) fn decode(bytes: Bytes) -> Decoded<Signature> {
        let function = proto::Function::decode(bytes)?;
        let parameter = |it: proto::Parameter| -> Decoded<Parameter> {
            Ok(Parameter { value_type: plain(&it.value_type)?, name: it.name, allows_null: it.allows_null })
        };
        Ok(Signature {
            required: function.parameters.into_iter().map(parameter).collect::<Decoded<_>>()?,
            variadic: function.variadic.map(parameter).transpose()?,
            returns: plain(&function.returns.unwrap_or_default().value_type)?,
        })
    }

    /// The parameter of each argument. It has no end if there is a variadic one.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.required.iter().chain(self.variadic.iter().cycle())
    }
}
