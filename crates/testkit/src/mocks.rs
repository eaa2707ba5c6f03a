//! Standing in for any provider, in the tests of a program.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::provider::Action::{Same, Update};
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, Package, PlanRequest, Planned,
    Plugins, Provider, ProviderError, Result, SettingsRequest, UpdateRequest,
};
use stepwright::store::Memory;
use stepwright::{Engine, Map, Object, Stack, Urn, Value, async_trait};

/// Serves every package, with no real provider. A resource of any type gets its inputs back as outputs, and its name as
/// its id, with `-2` after a replacement. Add what a type computes, and what a function gives. Cheap to clone.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepwright::Error> {
/// use stepwright::{Map, program};
/// use stepwright_testkit::Mocks;
///
/// let program = program(|cx| async move {
///     let region = cx.invoke("aws_region", "here").declare()?;
///     let logs = cx.resource("aws_s3_bucket", "logs").set("region", region.at("name".parse()?)).declare()?;
///     cx.export("arn", logs.output("arn"));
///     Ok(())
/// });
/// let stack = Mocks::new()
///     .function("aws_region", |_| Map::from([("name", "eu-west-1")]))
///     .resource("aws_s3_bucket", |it| Map::from([("arn", format!("arn:{}:{}", it.text("region"), it.name))]))
///     .stack();
///
/// assert!(stack.preview(&program).await?.report().outputs["arn"].is_unknown());
/// assert_eq!(stack.up(&program).await?.outputs["arn"].as_str(), Some("arn:eu-west-1:logs"));
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Mocks {
    resources: HashMap<String, Arc<Compute>>,
    functions: HashMap<String, Arc<Compute>>,
    replacing: HashMap<String, Vec<String>>,
    failures: HashMap<String, String>,
    /// How many objects each resource has had.
    made: Arc<Mutex<HashMap<Urn, u32>>>,
}

type Compute = dyn Fn(&Mocked<'_>) -> Map + Send + Sync;

/// What a mock is asked about.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mocked<'a> {
    /// The resource's name, or the function's.
    pub name: &'a str,
    /// Its inputs or arguments, all known.
    pub inputs: &'a Map,
}

impl Mocked<'_> {
    /// An input that is a text; empty for any other.
    pub fn text(&self, input: &str) -> &str {
        self.inputs[input].as_str().unwrap_or_default()
    }
}

impl Mocks {
    /// No functions, and no type that computes anything.
    pub fn new() -> Mocks {
        Mocks::default()
    }

    /// Gives each resource of this type these outputs beside its inputs, whenever it is created, updated or looked up.
    /// Until then a preview has them as unknown; it calls `outputs` only to learn their names. One that is named `id`
    /// becomes the id of a new object.
    pub fn resource(mut self, type_name: &str, outputs: impl Fn(&Mocked<'_>) -> Map + Send + Sync + 'static) -> Mocks {
        self.resources.insert(type_name.into(), Arc::new(outputs));
        self
    }

    /// Gives a function or a data source this result. To call one that has no mock is an error.
    pub fn function(mut self, name: &str, result: impl Fn(&Mocked<'_>) -> Map + Send + Sync + 'static) -> Mocks {
        self.functions.insert(name.into(), Arc::new(result));
        self
    }

    /// Replaces a resource of this type when this input changes. Any other change is an update.
    pub fn replace_on(mut self, type_name: &str, input: &str) -> Mocks {
        self.replacing.entry(type_name.into()).or_default().push(input.into());
        self
    }

    /// Fails each create, update and delete of the resources with this name or type.
    pub fn fail(mut self, name_or_type: &str, message: &str) -> Mocks {
        self.failures.insert(name_or_type.into(), message.into());
        self
    }

    /// A new stack `test/test` in memory, on these mocks. For an engine of your own, give them as its plugins.
    pub fn stack(self) -> Stack {
        let engine = Engine::builder().store(Memory::new()).plugins(self).build();
        engine.and_then(|engine| engine.stack("test", "test")).expect("the store is given, and the names are valid")
    }

    fn object(&self, urn: &Urn, id: Value, inputs: &Map) -> Object {
        let compute = self.resources.get(urn.type_name());
        let computed = compute.map(|compute| compute(&Mocked { name: urn.name(), inputs })).unwrap_or_default();
        let id = computed.get("id").cloned().unwrap_or(id);
        Object::new(id.clone(), Map::from([("id", id)]).merged(inputs).merged(&computed))
    }

    fn fail_if_asked(&self, urn: &Urn) -> Result<()> {
        let message = self.failures.get(urn.name()).or_else(|| self.failures.get(urn.type_name()));
        message.map_or(Ok(()), |message| Err(ProviderError::failed(message)))
    }
}

#[async_trait]
impl Plugins for Mocks {
    async fn find(&self, _: &Package) -> Result<Option<Arc<dyn Factory>>> {
        Ok(Some(Arc::new(self.clone())))
    }
}

#[async_trait]
impl Factory for Mocks {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Provider for Mocks {
    async fn plan(&self, mut request: PlanRequest, _: &Call) -> Result<Planned> {
        // A mock may compute an output with the name of an input, which is no drift.
        let prior = request.prior.clone();
        request.prior.iter_mut().for_each(|prior| prior.outputs = request.prior_inputs.clone());
        let replacing = self.replacing.get(request.urn.type_name()).into_iter().flatten();
        let mut planned = request.by_inputs_replacing(&replacing.map(String::as_str).collect::<Vec<_>>());
        if let Some(compute) = self.resources.get(request.urn.type_name()).filter(|_| planned.action != Same) {
            let mocked = Mocked { name: request.urn.name(), inputs: &planned.inputs };
            let computed = if planned.inputs.has_unknown() { planned.state.clone() } else { compute(&mocked) };
            planned.state = planned.state.filtered(|name, _| !computed.contains(name));
        }
        planned.diff_inputs = true;
        match (planned.action, prior) {
            (Same, Some(prior)) => planned.state = prior.outputs,
            (Update, Some(prior)) => planned.state = Map::from([("id", prior.id)]).merged(&planned.state),
            _ => {}
        }
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        self.fail_if_asked(&request.urn)?;
        // A successor with the id of the object that it replaces would seem to be that object.
        let id = match *self.made.lock().entry(request.urn.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => request.urn.name().to_owned(),
            count => format!("{}-{count}", request.urn.name()),
        };
        Ok(self.object(&request.urn, id.into(), &request.planned.inputs))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        self.fail_if_asked(&request.urn)?;
        let (id, mut object) = (&request.prior.id, self.object(&request.urn, Value::Null, &request.planned.inputs));
        (object.id, object.outputs) = (id.clone(), object.outputs.with("id", id));
        Ok(object)
    }

    async fn delete(&self, request: DeleteRequest, _: &Call) -> Result<()> {
        self.fail_if_asked(&request.urn)
    }

    async fn import(&self, request: ImportRequest, _: &Call) -> Result<Option<Found>> {
        Ok(Some(Found::with_inputs(self.object(&request.urn, request.id, &request.hints), request.hints)))
    }

    async fn invoke(&self, request: InvokeRequest, _: &Call) -> Result<Map> {
        let name = &*request.function;
        let missing = || ProviderError::failed(format_args!("{name} has no mock; give it one with `Mocks::function`"));
        Ok(self.functions.get(name).ok_or_else(missing)?(&Mocked { name, inputs: &request.arguments }))
    }
}

impl fmt::Debug for Mocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resources, functions) = (self.resources.keys(), self.functions.keys());
        f.debug_struct("Mocks").field("resources", &resources).field("functions", &functions).finish_non_exhaustive()
    }
}
