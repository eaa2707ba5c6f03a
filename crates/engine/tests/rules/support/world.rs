//! The real objects, and the provider of the package `t`, which logs every call.
//!
//! The objects made for a resource `a` have the ids `a1`, `a2` and so on. Their outputs are their
//! inputs and `out`, which each change makes anew. A change takes a second, or the input `takes`.
//! Changing `key` replaces an object, and changing `unique` replaces it delete-first. Inputs that
//! start with `bad` are refused. A `t:Safe` can be created again safely, a `t:Blind` cannot be
//! read, and reading a `t:Frank` gives its inputs too. Changing a provider's `region` replaces its
//! resources; its other settings do not. A `t:Discreet` claims to mark what it repeats of secret settings.
//!
//! A `t:File`, a `t:Lock` and a `t:Label` are known by their input `name`, or `meta.name`: a create
//! overwrites whatever has that name, and a delete takes whatever has it. Another name replaces a file
//! create-first and a lock delete-first, and updates a label.
//!
//! A provider with the setting `server` sees only the objects on that server, such as `one/a1`. The
//! input `wo` is write-only, and a read only repeats the `password` that it is given. A function gives its arguments back, with a new number as `fresh` if it has
//! that argument; only `certain` is known before it is called.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use stepwright::provider::{
    Call, CheckedSettings, CreateRequest, DeleteRequest, Factory, Found, ImportRequest, InvokeRequest, PlanRequest,
    Planned, Provider, ProviderError, ReadRequest, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{Map, Object, Path, Urn, Value, async_trait};
use tokio::time::{Instant, sleep};

use super::{Watched, seconds};

/// What goes wrong with a call. All but `Partial` and `Unconfirmed` leave the object as it was.
#[derive(Clone)]
pub(crate) enum Fault {
    Fail,
    Error(ProviderError),
    /// It is done, and then fails with the object.
    Partial,
    /// It is done, and the answer is lost.
    Unconfirmed,
    Panic,
    /// It never returns, even if cancelled.
    Hang,
    /// It waits to be cancelled, and then is `Partial`.
    Interrupted,
    /// It is done, and answers with this instead.
    Answer(fn(Object) -> Object),
    Plan(fn(Planned) -> Planned),
}

#[derive(Clone)]
pub(crate) struct Logged {
    /// Such as `create a`, `delete a1` or, from a provider with a region or a server, `delete a1@east`.
    pub text: String,
    pub began: Instant,
    pub ended: Option<Instant>,
    pub request: Arc<dyn Any + Send + Sync>,
    pub settings: Map,
    pub idempotency_key: String,
    pub timeout: Option<Duration>,
}

impl Logged {
    /// Whether it may change something real, as these two hooks may too.
    pub(crate) fn is_change(&self) -> bool {
        ["create ", "update ", "delete ", "after_apply ", "before_delete "]
            .iter()
            .any(|verb| self.text.starts_with(verb))
    }
}

pub(crate) struct World {
    facts: Mutex<Facts>,
    store: Watched,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub objects: BTreeMap<String, Map>,
    pub calls: Vec<Logged>,
    /// A call, how many more times it goes wrong, and how.
    pub faults: Vec<(String, usize, Fault)>,
    pub version: Option<String>,
    /// Every call of a provider with one of these as its `token` fails.
    pub revoked: Vec<String>,
    /// For each name that has been taken, the id of the object that took it last.
    holders: HashMap<String, String>,
    made: HashMap<String, usize>,
    by_idempotency_key: HashMap<String, String>,
    changes: usize,
    results: usize,
}

impl World {
    pub(super) fn beside(store: Watched) -> Arc<World> {
        Arc::new(World { facts: Mutex::default(), store })
    }

    pub(crate) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock()
    }

    pub(crate) fn fault(&self, call: &str, times: usize, fault: Fault) {
        self.facts().faults.push((call.into(), times, fault));
    }

    /// The calls so far whose text starts so.
    pub(crate) fn calls(&self, start: &str) -> Vec<Logged> {
        self.facts().calls.iter().filter(|call| call.text.starts_with(start)).cloned().collect()
    }

    /// Each object's id, or `NAME=ID` for one that is known by its name.
    pub(crate) fn ids(&self) -> Vec<String> {
        let facts = self.facts();
        let describe = |place: &String| facts.holders.get(place).map_or(place.clone(), |id| format!("{place}={id}"));
        facts.objects.keys().map(describe).collect()
    }
}

/// Both the factory and, once it has settings, the provider.
pub(crate) struct Things {
    world: Arc<World>,
    settings: Map,
}

impl Things {
    pub(crate) fn of(world: &Arc<World>) -> Things {
        Things { world: world.clone(), settings: Map::new() }
    }

    /// Logs a call, and gives its place in the log and its fault.
    fn log(&self, text: String, request: impl Any + Send + Sync, call: &Call) -> (usize, Option<Fault>) {
        let mut facts = self.world.facts();
        let planted = facts.faults.iter_mut().find(|(of, times, _)| *of == text && *times > 0);
        let fault = planted.map(|(_, times, fault)| {
            *times -= 1;
            fault.clone()
        });
        let is_revoked = facts.revoked.iter().any(|token| self.settings["token"].as_str() == Some(token));
        let fault = is_revoked.then(|| Fault::Error(ProviderError::failed("the token is revoked"))).or(fault);
        let site = self.settings["region"].as_str().or(self.settings["server"].as_str());
        facts.calls.push(Logged {
            text: site.map_or(text.clone(), |site| format!("{text}@{site}")),
            began: Instant::now(),
            ended: None,
            request: Arc::new(request),
            settings: self.settings.clone(),
            idempotency_key: call.idempotency_key().into(),
            timeout: call.timeout(),
        });
        (facts.calls.len() - 1, fault)
    }

    /// Logs a call and lets its time pass. Gives the fault, if it is one that comes afterwards.
    pub(super) async fn enter(
        &self,
        text: String,
        request: impl Any + Send + Sync,
        takes: u64,
        call: &Call,
    ) -> Result<Option<Fault>> {
        let (place, fault) = self.log(text, request, call);
        if takes > 0 {
            sleep(seconds(takes)).await;
        }
        match fault {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Interrupted) => call.cancelled().await,
            _ => {}
        }
        self.world.facts().calls[place].ended = Some(Instant::now());
        match fault {
            Some(Fault::Fail) => Err(ProviderError::failed("the cloud said no")),
            Some(Fault::Error(error)) => Err(error),
            // Unlike `panic!`, this prints nothing.
            Some(Fault::Panic) => std::panic::resume_unwind(Box::new("the provider broke")),
            fault => Ok(fault),
        }
    }

    async fn require_intent(&self, urn: &Urn) {
        let unannounced = |stored: stepwright::Snapshot| {
            let is_announced = stored.named(urn.as_str()).any(|entry| entry.pending.is_some());
            (!is_announced).then(|| format!("{urn} was changed with no stored intent"))
        };
        self.world.store.require(urn.stack(), unannounced).await;
    }

    /// Where an object is among [`Facts::objects`].
    fn place(&self, urn: &Urn, object: &Object) -> String {
        let name = name_of(urn, &object.outputs).unwrap_or_else(|| id_of(object));
        self.settings["server"].as_str().map_or(name.clone(), |server| format!("{server}/{name}"))
    }

    fn put(&self, urn: &Urn, object: Object) -> Object {
        let mut facts = self.world.facts();
        facts.changes += 1;
        let object = object.with("out", format!("change-{}", facts.changes));
        facts.objects.insert(self.place(urn, &object), object.outputs.revealed());
        if name_of(urn, &object.outputs).is_some() {
            facts.holders.insert(self.place(urn, &object), id_of(&object));
        }
        object
    }

    /// Ids are found in any case, so that a provider can respell one.
    fn find(&self, urn: &Urn, wanted: &Object, fault: Option<Fault>) -> Result<Option<Object>> {
        let id = id_of(wanted).to_lowercase();
        let place = self.place(urn, &Object::new(&id, wanted.outputs.clone()));
        let outputs = self.world.facts().objects.get(&place).cloned();
        outputs.map(|outputs| answer(Object::new(id, outputs), fault)).transpose()
    }
}

fn id_of(object: &Object) -> String {
    object.id.as_str().unwrap_or_default().into()
}

fn name_of(urn: &Urn, outputs: &Map) -> Option<String> {
    let properties = outputs["meta"].plain().as_map().unwrap_or(outputs);
    let is_named = matches!(urn.type_name(), "t:File" | "t:Lock" | "t:Label");
    properties["name"].as_str().filter(|_| is_named).map(String::from)
}

fn takes(inputs: &Map) -> u64 {
    inputs["takes"].to_serde().unwrap_or(1)
}

fn answer(object: Object, fault: Option<Fault>) -> Result<Object> {
    match fault {
        Some(Fault::Partial | Fault::Interrupted) => Err(ProviderError::failed("it never got ready").leaving(object)),
        Some(Fault::Unconfirmed) => Err(ProviderError::unknown_outcome("the connection was lost")),
        Some(Fault::Answer(alter)) => Ok(alter(object)),
        _ => Ok(object),
    }
}

#[async_trait]
impl Provider for Things {
    async fn plan(&self, mut request: PlanRequest, call: &Call) -> Result<Planned> {
        let fault = self.enter(format!("plan {}", request.urn.name()), request.clone(), 0, call).await?;
        let bad = request.inputs.keys().filter(|name| name.starts_with("bad"));
        let refusals = bad.map(|name| ProviderError::invalid(Path::key(name.clone()), "this is not allowed"));
        refusals.reduce(ProviderError::and).map_or(Ok(()), Err)?;
        let write_only = request.inputs.contains("wo").then(|| Path::key("wo"));
        request.inputs = request.inputs.without("wo");
        let mut planned = match request.urn.type_name() {
            "t:File" | "t:Lock" => request.by_inputs_replacing(&["key", "unique", "name", "meta"]),
            _ => request.by_inputs_replacing(&["key", "unique"]),
        };
        planned.delete_first = request.inputs.contains("unique") || request.urn.type_name() == "t:Lock";
        planned.write_only.extend(write_only);
        Ok(if let Some(Fault::Plan(alter)) = fault { alter(planned) } else { planned })
    }

    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        self.require_intent(&request.urn).await;
        let name = request.urn.name();
        let fault = self.enter(format!("create {name}"), request.clone(), takes(&request.inputs), call).await?;
        let id = {
            let Facts { made, by_idempotency_key, .. } = &mut *self.world.facts();
            let fresh = || format!("{name}{}", made.entry(name.into()).and_modify(|count| *count += 1).or_insert(1));
            by_idempotency_key.entry(call.idempotency_key().into()).or_insert_with(fresh).clone()
        };
        answer(self.put(&request.urn, request.object(id)), fault)
    }

    async fn update(&self, request: UpdateRequest, call: &Call) -> Result<Object> {
        self.require_intent(&request.urn).await;
        let text = format!("update {}", id_of(&request.prior));
        let fault = self.enter(text, request.clone(), takes(&request.inputs), call).await?;
        self.world.facts().objects.remove(&self.place(&request.urn, &request.prior));
        answer(self.put(&request.urn, request.object()), fault)
    }

    async fn delete(&self, request: DeleteRequest, call: &Call) -> Result<()> {
        self.require_intent(&request.urn).await;
        let id = id_of(&request.object);
        let fault = self.enter(format!("delete {id}"), request.clone(), takes(&request.inputs), call).await?;
        self.world.facts().objects.remove(&self.place(&request.urn, &request.object));
        answer(request.object, fault).map(drop)
    }

    async fn read(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        if request.urn.type_name() == "t:Blind" {
            return Err(ProviderError::unsupported("reading"));
        }
        let id = id_of(&request.object);
        let fault = self.enter(format!("read {id}"), request.clone(), takes(&request.inputs), call).await?;
        let unreadable = request.object.outputs.filtered(|name, _| name == "password");
        let mut found = self.find(&request.urn, &request.object, None)?;
        found.iter_mut().for_each(|object| object.outputs = object.outputs.without("password").merged(&unreadable));
        let found = found.map(|object| answer(object, fault)).transpose()?;
        Ok(found.map(|object| match request.urn.type_name() {
            "t:Frank" => Found::with_inputs(object.clone(), object.outputs.without("out")),
            _ => object.into(),
        }))
    }

    async fn import(&self, request: ImportRequest, call: &Call) -> Result<Option<Found>> {
        let id = request.id.as_str().unwrap_or_default().to_owned();
        let fault = self.enter(format!("import {id}"), request.clone(), 1, call).await?;
        Ok(self.find(&request.urn, &Object::new(id, Map::new()), fault)?.map(|object| {
            match object.outputs.without("out") {
                inputs if inputs.contains("opaque") => object.into(),
                inputs => Found::with_inputs(object, inputs),
            }
        }))
    }

    async fn upgrade(&self, request: ReadRequest, call: &Call) -> Result<Option<Found>> {
        let fault = self.enter(format!("upgrade {}", id_of(&request.object)), (), 0, call).await?;
        fault.map(|fault| answer(request.object, Some(fault)).map(Found::from)).transpose()
    }

    async fn invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.enter("invoke".into(), request.clone(), 1, call).await?;
        let mut facts = self.world.facts();
        facts.results += 1;
        let fresh = Value::from(format!("result-{}", facts.results));
        Ok(request.arguments.map_values(|name, value| match name {
            "fresh" => fresh.clone(),
            "document" => Value::secret(Map::from([("user", "operator"), ("password", "hunter2")]).to_string()),
            _ => value.clone(),
        }))
    }

    async fn plan_invoke(&self, request: InvokeRequest, call: &Call) -> Result<Map> {
        self.enter("plan_invoke".into(), (), 0, call).await?;
        Ok(request.arguments.filtered(|name, _| name == "certain"))
    }

    fn repeats_creates_safely(&self, type_name: &str) -> bool {
        type_name == "t:Safe"
    }

    fn marks_secret_settings(&self, type_name: &str) -> bool {
        type_name == "t:Discreet"
    }

    async fn cancel(&self) {
        self.enter("cancel".into(), (), 0, &Call::new("", "")).await.ok();
    }

    async fn close(&self) {
        self.enter("close".into(), (), 0, &Call::new("", "")).await.ok();
    }
}

#[async_trait]
impl Factory for Things {
    async fn check(&self, request: SettingsRequest, _: &Call) -> Result<CheckedSettings> {
        let mut checked = CheckedSettings::new(request.settings);
        checked.replaces = request.prior.is_some_and(|prior| !prior["region"].equivalent(&checked.settings["region"]));
        Ok(checked)
    }

    async fn configure(&self, request: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        let provider = Things { world: self.world.clone(), settings: request.settings };
        provider.enter("configure".into(), (), 0, call).await?;
        Ok(Arc::new(provider))
    }

    fn version(&self) -> Option<String> {
        self.world.facts().version.clone()
    }
}
