//! What each of a provider's methods is given.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use stepwright_model::{Map, Object, Options, Path, Urn, Value, restore_ignored};

use super::{Action, Planned, ProviderError, Result};

/// Asks what applying some inputs would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanRequest {
    /// The resource.
    pub urn: Urn,
    /// The inputs, with ignored paths restored from the prior inputs.
    pub inputs: Map,
    /// The inputs as the program wrote them.
    pub written: Map,
    /// The existing object; `None` to plan a new one.
    pub prior: Option<Object>,
    /// The inputs that the existing object was last given.
    pub prior_inputs: Map,
    /// The existing object's last change only partly worked, so it is updated even if the plan says same.
    pub unfinished: bool,
    /// When planning a replacement: the private data of the plan that called for it.
    pub replacing: Option<Map>,
    /// The resource's options. Ignored paths apply only where there is a prior object.
    pub options: Arc<Options>,
    /// For generating names. The same in a preview and in the run that applies it.
    pub seed: [u8; 32],
}

impl PlanRequest {
    /// Asks for a plan of a new object.
    pub fn new(urn: Urn, inputs: Map) -> PlanRequest {
        let (written, options) = (inputs.clone(), Arc::default());
        PlanRequest {
            urn,
            inputs,
            written,
            prior: None,
            prior_inputs: Map::new(),
            unfinished: false,
            replacing: None,
            options,
            seed: [0; 32],
        }
    }

    /// Refuses inputs that would not [read](Map::to_serde) as a `T`. Those that a preview does not
    /// know yet are checked when `up` plans again.
    ///
    /// ```
    /// # use stepwright::{Map, Value, provider::PlanRequest};
    /// #[derive(serde::Deserialize)]
    /// struct Record { name: String, ttl: u32 }
    ///
    /// # let urn: stepwright::Urn = "urn:pulumi:dev::shop::dns:Record::www".parse().unwrap();
    /// let check = |inputs| PlanRequest::new(urn.clone(), inputs).check::<Record>().map_err(|it| it.to_string());
    /// let early = Map::from([("name", Value::Unknown)]);
    /// assert_eq!(check(early.with("ttl", 300)), Ok(()));
    /// assert_eq!(check(early.with("ttl", -1)), Err("ttl: invalid value: integer `-1`, expected u32".into()));
    /// assert_eq!(check(Map::from([("name", "www")])), Err("ttl: it is missing".into()));
    /// ```
    pub fn check<T: DeserializeOwned>(&self) -> Result<()> {
        let Err(error) = known(&self.inputs).to_serde::<T>() else { return Ok(()) };
        match error.path().property() {
            Some(name) if self.inputs[name].has_unknown() => Ok(()),
            Some(_) => Err(ProviderError::invalid(error.path().clone(), error.reason())),
            // A type that is read as a whole cannot say which input it lacks.
            None if self.inputs.has_unknown() => Ok(()),
            None => Err(error.into()),
        }
    }

    /// Plans by comparing the inputs with the prior ones, and with the outputs of the same names so
    /// that drift is put right. Any change is an update, after which only the inputs are known.
    pub fn by_inputs(&self) -> Planned {
        self.by_inputs_replacing(&[])
    }

    /// Like [`by_inputs`](Self::by_inputs), but a change to one of these inputs is a replacement.
    pub fn by_inputs_replacing(&self, properties: &[&str]) -> Planned {
        let Some(prior) = &self.prior else {
            return Planned::new(Action::Create, self.inputs.clone(), self.inputs.clone());
        };
        let actual = self.prior_inputs.map_values(|name, given| prior.outputs.get(name).unwrap_or(given).clone());
        let (wanted, _) = restore_ignored(&self.inputs, &actual, &self.options.ignore_changes);
        if wanted.equivalent(&actual) && !self.unfinished {
            return Planned {
                complete: true,
                ..Planned::new(Action::Same, self.inputs.clone(), prior.outputs.clone())
            };
        }
        let changed = properties.iter().filter(|name| !wanted[name].equivalent(&actual[name]));
        let forcing: Vec<Path> = changed.map(|name| Path::key(*name)).collect();
        let action = if forcing.is_empty() { Action::Update } else { Action::Replace };
        Planned { forcing, ..Planned::new(action, self.inputs.clone(), wanted) }
    }
}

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

fn known(state: &Map) -> Map {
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
}

impl ReadRequest {
    /// Asks about `object`.
    pub fn new(urn: Urn, object: Object, inputs: Map) -> ReadRequest {
        ReadRequest { urn, object, inputs }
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
    /// gives only those that start with `__`, which are for the provider and describe no object.
    pub hints: Map,
}

impl ImportRequest {
    /// Asks for the object with this id.
    pub fn new(urn: Urn, id: impl Into<Value>) -> ImportRequest {
        ImportRequest { urn, id: id.into(), hints: Map::new() }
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
}

impl Found {
    /// An object, and the inputs that would make it so.
    pub fn with_inputs(object: Object, inputs: Map) -> Found {
        Found { object, inputs: Some(inputs) }
    }
}

impl From<Object> for Found {
    fn from(object: Object) -> Found {
        Found { object, inputs: None }
    }
}

/// Asks for a function to be called, or a data source read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InvokeRequest {
    /// Its name.
    pub function: String,
    /// Its arguments, wholly known.
    pub arguments: Map,
}

impl InvokeRequest {
    /// Asks for a call of `function`.
    pub fn new(function: impl Into<String>, arguments: Map) -> InvokeRequest {
        InvokeRequest { function: function.into(), arguments }
    }
}
