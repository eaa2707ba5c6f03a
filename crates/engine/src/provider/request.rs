//! What each of a provider's methods is given, planning aside.

use std::sync::Arc;

use stepwright_model::{Map, Object, Options, Urn, Value};

use super::{PlanRequest, Planned};

/// Asks for a planned object to be made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CreateRequest {
    /// The resource.
    pub urn: Urn,
    /// The inputs as the program wrote them, wholly known.
    pub inputs: Map,
    /// The provider's own plan, untouched.
    pub planned: Planned,
    /// An earlier call with this idempotency key may have made the object already.
    pub repeated: bool,
}

impl CreateRequest {
    /// Asks for what `planned` describes.
    pub fn new(urn: Urn, inputs: Map, planned: Planned) -> CreateRequest {
        CreateRequest { urn, inputs, planned, repeated: false }
    }

    /// An object with this id and what the plan knew. Add computed outputs with [`Object::with`].
    pub fn object(&self, id: impl Into<Value>) -> Object {
        Object::new(id, known(&self.planned.state))
    }
}

/// Asks for an object to be changed as planned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UpdateRequest {
    /// The resource.
    pub urn: Urn,
    /// The inputs, wholly known, with ignored paths restored from the prior inputs.
    pub inputs: Map,
    /// The inputs as the program wrote them.
    pub written: Map,
    /// The object as it was.
    pub prior: Object,
    /// The inputs that it was last given.
    pub prior_inputs: Map,
    /// The resource's options.
    pub options: Arc<Options>,
    /// The provider's own plan, untouched.
    pub planned: Planned,
}

impl UpdateRequest {
    /// Asks for `planned`, the answer to `request`, to be applied to its prior object.
    pub fn new(request: PlanRequest, planned: Planned) -> UpdateRequest {
        let PlanRequest { urn, inputs, written, prior, prior_inputs, options, .. } = request;
        UpdateRequest { urn, inputs, written, prior: prior.unwrap_or_default(), prior_inputs, options, planned }
    }

    /// The prior object with what the plan knew in place of its old inputs. Change computed outputs
    /// with [`Object::with`].
    pub fn object(&self) -> Object {
        let mut object = self.prior.clone();
        let computed = object.outputs.filtered(|name, _| !self.prior_inputs.contains(name));
        object.outputs = computed.merged(&known(&self.planned.state));
        object
    }
}

pub(super) fn known(state: &Map) -> Map {
    state.filtered(|_, value| !value.has_unknown())
}

/// Asks for an object to be deleted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeleteRequest {
    /// The resource.
    pub urn: Urn,
    /// The object.
    pub object: Object,
    /// The inputs that it was last given.
    pub inputs: Map,
    /// It is deleted ahead of a replacement, so users that are updated in place still refer to it.
    pub ahead_of_replacement: bool,
}

impl DeleteRequest {
    /// Asks for a plain delete.
    pub fn new(urn: Urn, object: Object, inputs: Map) -> DeleteRequest {
        DeleteRequest { urn, object, inputs, ahead_of_replacement: false }
    }
}

/// Asks about a stored object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadRequest {
    /// The resource.
    pub urn: Urn,
    /// The object as it was last seen.
    pub object: Object,
    /// The inputs that it was last given.
    pub inputs: Map,
    /// The options that it was last given.
    pub options: Arc<Options>,
}

impl ReadRequest {
    /// Asks about `object`.
    pub fn new(urn: Urn, object: Object, inputs: Map) -> ReadRequest {
        ReadRequest { urn, object, inputs, options: Arc::default() }
    }
}

/// Asks for an object by its id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportRequest {
    /// The resource.
    pub urn: Urn,
    /// The id: a string, which may be secret.
    pub id: Value,
    /// The inputs that the program gives, which may help to find the object. The `import` option
    /// gives only those that start with `__`, which are for the provider and describe no object. The program's
    /// [hints](crate::ResourceBuilder::hints) are here too.
    pub hints: Map,
}

impl ImportRequest {
    /// Asks for the object with this id.
    pub fn new(urn: Urn, id: impl Into<Value>) -> ImportRequest {
        ImportRequest { urn, id: id.into(), hints: Map::new() }
    }
}

/// Asks for the object that a create may have made before it was cut off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchRequest {
    /// The resource.
    pub urn: Urn,
    /// The inputs of the create.
    pub inputs: Map,
    /// The outputs that its plan knew, with null for the others.
    pub planned: Map,
}

impl SearchRequest {
    /// Asks for the object of a create with these inputs and planned outputs.
    pub fn new(urn: Urn, inputs: Map, planned: Map) -> SearchRequest {
        SearchRequest { urn, inputs, planned }
    }
}

/// An object that a provider looked at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// The object as it is.
    pub object: Object,
    /// The inputs that would make it so. An import needs them; otherwise `None` keeps the old ones.
    pub inputs: Option<Map>,
    /// The provider has marked every secret itself. Otherwise an output that was secret stays so.
    pub marks_secrets: bool,
    /// Why the object is not ready, as after a [partial failure](super::ProviderError::leaving).
    pub problems: Vec<String>,
    /// The object is still as its inputs ask, so a change in its outputs, as in a status, is stored but is no drift.
    pub matches_inputs: bool,
    /// The provider may not see what an update that was cut off has changed, so the next run updates the object again.
    #[doc(hidden)]
    pub may_miss_changes: bool,
}

impl Found {
    /// An object, and the inputs that would make it so.
    pub fn with_inputs(object: Object, inputs: Map) -> Found {
        Found { inputs: Some(inputs), ..object.into() }
    }
}

impl From<Object> for Found {
    fn from(object: Object) -> Found {
        Found {
            object,
            inputs: None,
            marks_secrets: false,
            problems: Vec::new(),
            matches_inputs: false,
            may_miss_changes: false,
        }
    }
}

/// Asks for a function to be called, or a data source read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InvokeRequest {
    /// Its name.
    pub function: String,
    /// Its arguments: wholly known, except in [`plan_invoke`](super::Provider::plan_invoke).
    pub arguments: Map,
    /// What the program [hints](crate::InvokeBuilder::hints) at.
    pub hints: Map,
}

impl InvokeRequest {
    /// Asks for a call of `function`.
    pub fn new(function: impl Into<String>, arguments: Map) -> InvokeRequest {
        InvokeRequest { function: function.into(), arguments, hints: Map::new() }
    }
}
