//! What a provider is asked to plan, and plans that need no more than that.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use stepwright_internal::restore_ignored;
use stepwright_model::{Map, Object, Options, Path, Urn};

use super::request::known;
use super::{Action, Planned, ProviderError, Result};

/// Asks what applying some inputs would do.
#[derive(Clone)]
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
    /// The inputs as they are stored, if `prior_inputs` are not. After a cut-off update, those may have stand-ins: values
    /// that the object possibly has. A provider that reuses old inputs as defaults must take them from here.
    #[doc(hidden)]
    pub confirmed_inputs: Option<Map>,
    /// The existing object's last change only partly worked, so it is updated even if the plan says same.
    pub unfinished: bool,
    /// The new object is to take the place of one that exists.
    pub is_replacement: bool,
    /// When planning a replacement: the private data of the plan that called for it.
    pub replacing: Option<Map>,
    /// The resource's options. Ignored paths apply only where there is a prior object.
    pub options: Arc<Options>,
    /// For generating names. The same in a preview and in the run that applies it. Put such a name
    /// in [`Planned::inputs`], which a create that is repeated after a crash is planned from.
    pub seed: [u8; 32],
    /// What the program [hints](crate::ResourceBuilder::hints) at.
    pub hints: Map,
    /// The run comes [straight after its preview](crate::Operation::reuse_provider_plans), and changes nothing that the
    /// resource depends on. So a provider may keep the answer that it gives in the preview, and give it again in the run
    /// if the request is the same.
    pub may_reuse_answer: bool,
}

impl fmt::Debug for PlanRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PlanRequest { urn, inputs, prior, .. } = self;
        f.debug_struct("PlanRequest")
            .field("urn", urn)
            .field("inputs", inputs)
            .field("prior", prior)
            .finish_non_exhaustive()
    }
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
            confirmed_inputs: None,
            unfinished: false,
            is_replacement: false,
            replacing: None,
            options,
            seed: [0; 32],
            hints: Map::new(),
            may_reuse_answer: false,
        }
    }

    /// Whether the prior input is a value that the object only may have, in place of the stored one.
    pub(crate) fn has_stand_in(&self, property: &str) -> bool {
        self.confirmed_inputs.as_ref().is_some_and(|it| !it[property].equivalent(&self.prior_inputs[property]))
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
