//! Calling a provider about one resource, and checking what comes back.

use std::sync::Arc;
use std::time::Duration;

use stepwright_internal::{inherit_secrecy, is_too_deep, mirror_secrecy, restore_ignored};
use stepwright_model::{Entry, Key, Map, Object, Options, Status, Urn, Value};
use tokio::time::timeout;

use super::{Fault, Tools};
use crate::connections::PATIENCE_WITH_OLD_SETTINGS;
use crate::planner::secrecy::{Concealer, inherited, joined, unnamed, with_found, with_repeats_marked};
use crate::planner::{Expected, Goal};
use crate::provider::{
    self, Action, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError, ProviderErrorKind, ReadRequest,
    SearchRequest,
};
use crate::{Code, Diagnostic};

pub(super) struct Caller<'a> {
    tools: &'a Tools,
    urn: &'a Urn,
    /// `None` in a preview, while the provider's settings are not known.
    provider: Option<Arc<dyn Provider>>,
    /// The provider has the stored settings, in place of ones that are not known yet.
    has_stored_settings: bool,
    /// Secrets that an answer may repeat, though the resource's entry may not have them, such as the parts of inputs
    /// that are never stored.
    secrets: Arc<[Value]>,
    /// Likewise, but the provider may mark these itself.
    secret_settings: Arc<[Value]>,
    /// The parts of secret inputs, if the resource has exact secrets. A [`Concealer`] decides which of them to look for.
    exact_parts: Arc<[Value]>,
    /// The program's, for what it declares.
    hints: Map,
    /// Likewise.
    read_timeout: Option<Duration>,
}

/// An object that was read, and what its provider says is wrong with it.
pub(super) struct Seen {
    pub found: Found,
    pub init_errors: Vec<String>,
}

impl<'a> Caller<'a> {
    pub(super) async fn new(tools: &'a Tools, urn: &'a Urn, provider: Option<Key>) -> Result<Caller<'a>, Fault> {
        let key = provider.ok_or_else(|| Diagnostic::error(Code::Bug, "it has no provider").about(urn))?;
        let provider = tools.connections.provider(key).await?;
        let secret_settings = tools.connections.secrets_of(key);
        // A transient setting must never be stored, so no provider is trusted with one.
        let has_transient = !secret_settings.is_empty() && tools.connections.has_transient_settings(key);
        let secrets = if has_transient { secret_settings.clone() } else { Arc::default() };
        let (exact_parts, hints, read_timeout) = Default::default();
        Ok(Caller {
            tools,
            urn,
            provider,
            has_stored_settings: false,
            secrets,
            secret_settings,
            exact_parts,
            hints,
            read_timeout,
        })
    }

    /// The caller for what the program declares.
    pub(super) async fn for_goal(tools: &'a Tools, urn: &'a Urn, goal: &Goal) -> Result<Caller<'a>, Fault> {
        let caller = Caller::new(tools, urn, goal.edges.provider).await?;
        let (mut exact, mut others) = (Vec::new(), Vec::new());
        for (name, part) in &goal.secret_parts {
            let is_exact = goal.options.exact_secrets && !goal.transient.contains(name);
            if is_exact { &mut exact } else { &mut others }.push(part.clone());
        }
        let (hints, read_timeout) = (goal.hints.clone(), goal.options.timeouts.read);
        Ok(Caller { exact_parts: exact.into(), hints, read_timeout, ..caller.also_hiding(&others) })
    }

    /// The same caller, hiding these too in what the provider says.
    pub(super) fn also_hiding(self, secrets: &[Value]) -> Caller<'a> {
        Caller { secrets: joined(&self.secrets, secrets), ..self }
    }

    /// The caller for reading or deleting a stored object. If its provider's plain settings have changed
    /// since, that has the old ones for as long as they find the object: they may name another server, but
    /// they may also hold credentials that no longer work.
    pub(super) async fn for_stored(tools: &'a Tools, entry: &'a Arc<Entry>) -> Result<Caller<'a>, Fault> {
        // What the new settings find of a replaced object may be its successor.
        let successor = entry.edges.provider.filter(|_| entry.status == Status::Live);
        if let Some(successor) = successor.and_then(|key| tools.connections.successor_of(key))
            && let Some(caller) = Box::pin(Caller::old_or_new(tools, entry, successor)).await?
        {
            return Ok(caller);
        }
        Caller::new(tools, &entry.urn, entry.edges.provider).await
    }

    async fn old_or_new(tools: &'a Tools, entry: &'a Arc<Entry>, successor: Key) -> Result<Option<Caller<'a>>, Fault> {
        if let Some((old, Some(_))) = Caller::read_under_old_settings(tools, entry).await {
            return Ok(Some(old));
        }
        let new = Caller::new(tools, &entry.urn, Some(successor)).await?;
        match new.read(&*new.upgrade(entry).await?).await {
            Err(error) if error.kind() == ProviderErrorKind::Unsupported => Ok(Some(new)),
            seen => Ok(seen?.map(|_| new)),
        }
    }

    /// What the provider that the entry names finds of its object; `None` if those settings do not work.
    pub(super) async fn read_under_old_settings(
        tools: &'a Tools,
        entry: &'a Arc<Entry>,
    ) -> Option<(Caller<'a>, Option<Seen>)> {
        let read = async {
            let caller = Caller::new(tools, &entry.urn, entry.edges.provider).await.ok()?;
            let seen = caller.read(&*caller.upgrade(entry).await.ok()?).await.ok()?;
            Some((caller, seen))
        };
        timeout(PATIENCE_WITH_OLD_SETTINGS, read).await.ok()?
    }

    /// Where the settings of `provider` are not known, plans under its stored ones, or under those that
    /// `old` was made with. Knowing nothing would have everything made from the resource replaced.
    pub(super) async fn or_as_stored(self, provider: Option<Key>, old: Option<&Entry>) -> Self {
        let Some(provider) = provider.filter(|_| !self.is_configured()) else { return self };
        let former = old.and_then(|old| old.edges.provider);
        let stored = Box::pin(self.tools.connections.provider_as_stored(provider, former)).await;
        Caller { has_stored_settings: stored.is_some(), provider: stored, ..self }
    }

    /// For a new object, if the program lets its provider plan with settings that are not known.
    pub(super) async fn or_with_unknown_settings(self, provider: &Urn, key: Key) -> Self {
        Caller { provider: self.tools.connections.provider_with_unknown_settings(provider, key).await, ..self }
    }

    pub(super) fn is_configured(&self) -> bool {
        self.provider.is_some()
    }

    /// Whether its plans hold under the settings that they will be applied with.
    pub(super) fn has_final_settings(&self) -> bool {
        self.is_configured() && !self.has_stored_settings
    }

    /// Takes out of a promise what the provider's real settings may overturn.
    pub(super) fn qualify(&self, expected: &mut Expected) {
        if !self.has_final_settings() {
            expected.certainty.is_unchecked = true;
            (expected.state, expected.estimate) = Default::default();
            expected.complete = false;
        }
    }

    pub(super) fn provider(&self) -> provider::Result<&dyn Provider> {
        self.provider.as_deref().ok_or_else(|| ProviderError::failed(SETTINGS_UNKNOWN))
    }

    /// Asks about `written`: against `prior`, or for a new object.
    pub(super) fn request(&self, written: &Map, options: &Arc<Options>, prior: Option<&Entry>) -> PlanRequest {
        let inputs = prior.filter(|_| !options.ignore_changes.is_empty()).map(|prior| {
            let (inputs, unrestored) = restore_ignored(written, &prior.inputs, &options.ignore_changes);
            // Another tool's state may have no inputs at all, and a provider that is given hints restores them itself.
            for path in unrestored.into_iter().filter(|_| !prior.inputs.is_empty() && self.hints.is_empty()) {
                let notice = format_args!("changes to {path} cannot be ignored, since what holds it has changed shape");
                self.say(Diagnostic::info(Code::Message, notice));
            }
            inputs
        });
        PlanRequest {
            urn: self.urn.clone(),
            inputs: inputs.unwrap_or_else(|| written.clone()),
            written: written.clone(),
            prior: prior.map(|prior| prior.object.clone()),
            prior_inputs: prior.map(|prior| prior.inputs.clone()).unwrap_or_default(),
            confirmed_inputs: None,
            unfinished: prior.is_some_and(|prior| !prior.init_errors.is_empty()),
            is_replacement: false,
            replacing: None,
            options: options.clone(),
            hints: self.hints.clone(),
            may_reuse_answer: false,
            seed: self.tools.ids.seed_for(self.urn),
        }
    }

    /// Plans what the program declares, as well as the provider's settings allow.
    pub(super) async fn plan_goal(&self, goal: &Goal, request: &PlanRequest) -> Result<Planned, Fault> {
        if !self.is_configured() {
            return Ok(self.plan_blind(goal, request));
        }
        let planned = self.plan(request).await?;
        goal.refuse_stored_transients(&planned.write_only)?;
        Ok(if self.has_stored_settings { self.allowing_for_new_settings(request, planned) } else { planned })
    }

    pub(super) async fn plan(&self, request: &PlanRequest) -> provider::Result<Planned> {
        let calls = &self.tools.calls;
        let call = calls.looking();
        let mut planned = calls.watch(self.urn, "plan", &call, self.provider()?.plan(request.clone(), &call)).await?;
        let values = || [&planned.inputs, &planned.state].into_iter().flat_map(Map::values);
        if request.prior.is_some() && planned.action == Action::Create {
            return Err(ProviderError::failed("the provider planned to create an object that exists"));
        }
        if values().any(is_too_deep) || (planned.inputs.has_unknown() && !calls.is_preview) {
            return Err(ProviderError::failed(
                "the provider's plan has inputs that are unknown, or values nested too deeply",
            ));
        }
        values().for_each(|value| calls.reporter.secrets.add(value));
        planned.inputs = self.conceal_values(inherited(&planned.inputs, &request.inputs, &request.options));
        calls.reporter.secrets.add_inputs(&planned.inputs);
        let id = request.prior.as_ref().map(|prior| prior.id.clone());
        let state = Object::new(id, self.conceal_values(std::mem::take(&mut planned.state)));
        let search =
            Concealer::new(&request.urn, &request.options).after_object(&request.prior_inputs, request.prior.as_ref());
        planned.state =
            search.conceal(state, &[&request.written, &planned.inputs, &unnamed(&self.exact_parts)]).outputs;
        Ok(planned)
    }

    fn plan_blind(&self, goal: &Goal, request: &PlanRequest) -> Planned {
        let why = "its provider's settings are not known yet, so its inputs are unchecked and hidden, and the preview is incomplete";
        self.say(Diagnostic::warning(Code::SettingsUnknown, why));
        let action = if request.prior.is_some() { Action::Update } else { Action::Create };
        // Only the provider can tell which of the new values are sensitive.
        let inputs = request.inputs.map_values(|name, input| match &request.prior_inputs[name] {
            _ if goal.transient.contains(name) => Value::secret(Value::Unknown),
            prior if prior.equivalent(input) => mirror_secrecy(prior, input),
            _ => Value::secret(input),
        });
        Planned { diff_inputs: true, ..Planned::new(action, inputs, Map::new()) }
    }

    /// What is left of a plan under the stored settings. The new ones may update the object, and may
    /// give other values to whatever the provider computes afresh.
    fn allowing_for_new_settings(&self, request: &PlanRequest, planned: Planned) -> Planned {
        let why = "its provider's settings are not known yet, so it is planned under the stored ones";
        self.say(Diagnostic::warning(Code::SettingsUnknown, why));
        let is_kept = |name: &str, value: &Value| request.prior.as_ref().is_some_and(|it| it.outputs[name] == *value);
        let state = planned.state.map_values(|name, value| {
            let holds = value.is_null() || request.inputs.contains(name) || is_kept(name, value);
            if holds { value.clone() } else { Value::Unknown.secret_if(value.has_secret()) }
        });
        let action = if planned.action == Action::Same { Action::Update } else { planned.action };
        Planned { action, state, ..planned }
    }

    /// The entry as this version of the provider would have stored it.
    pub(super) async fn upgrade(&self, entry: &Arc<Entry>) -> provider::Result<Arc<Entry>> {
        let Some(provider) = &self.provider else { return Ok(entry.clone()) };
        let call = self.tools.calls.looking();
        match self.tools.calls.watch(self.urn, "upgrade", &call, provider.upgrade(self.about(entry), &call)).await? {
            Some(found) => {
                let mut found = self.checked(found)?;
                if let Some(promises) = self.tools.held_to.as_ref().filter(|it| it.planned_on(self.urn, entry)) {
                    found.object.outputs = promises.as_previewed(self.urn, found.object.outputs);
                }
                Ok(Arc::new(with_found(entry, found)))
            }
            None => Ok(entry.clone()),
        }
    }

    pub(super) async fn read(&self, entry: &Entry) -> provider::Result<Option<Seen>> {
        let call = self.tools.calls.reading(entry.options.timeouts.read);
        let answer = self.provider()?.read(self.about(entry), &call);
        self.interpret(self.tools.calls.watch(self.urn, "read", &call, answer).await)
    }

    pub(super) async fn import(&self, id: &Value, hints: &Map) -> provider::Result<Option<Seen>> {
        let call = self.tools.calls.reading(self.read_timeout);
        self.tools.calls.reporter.secrets.add(id);
        let request = ImportRequest { urn: self.urn.clone(), id: id.clone(), hints: hints.merged(&self.hints) };
        let answer = self.tools.calls.watch(self.urn, "import", &call, self.provider()?.import(request, &call)).await;
        // What was found by a secret id may repeat it anywhere.
        let by = Map::from([("id", id)]);
        Ok(self.interpret(answer)?.map(|mut seen| {
            seen.found.object = with_repeats_marked(seen.found.object, &by);
            seen.found.inputs = seen.found.inputs.map(|inputs| inherit_secrecy(&inputs, &by, &[]));
            seen
        }))
    }

    pub(super) async fn search(&self, intent: &Entry) -> provider::Result<Option<Seen>> {
        let call = self.tools.calls.reading(intent.options.timeouts.read);
        let request = SearchRequest::new(self.urn.clone(), intent.inputs.clone(), intent.object.outputs.clone());
        self.interpret(self.tools.calls.watch(self.urn, "search", &call, self.provider()?.search(request, &call)).await)
    }

    /// `object`, with a mark on whatever repeats one of the secrets that this caller knows of.
    pub(super) fn conceal(&self, object: Object) -> Object {
        with_repeats_marked(object, &self.to_conceal())
    }

    /// As [`conceal`](Self::conceal), for an answer that is not an object.
    pub(super) fn conceal_values(&self, values: Map) -> Map {
        inherit_secrecy(&values, &self.to_conceal(), &[])
    }

    /// The provider is asked after it has answered, since it may start only with its first call.
    fn to_conceal(&self) -> Map {
        let is_marked = self.provider.as_ref().is_some_and(|it| it.marks_secret_settings(self.urn.type_name()));
        unnamed(&if is_marked { self.secrets.clone() } else { joined(&self.secret_settings, &self.secrets) })
    }

    fn about(&self, entry: &Entry) -> ReadRequest {
        let request = ReadRequest::new(self.urn.clone(), entry.object.clone(), entry.inputs.clone());
        ReadRequest { options: entry.options.clone(), ..request }
    }

    fn say(&self, diagnostic: Diagnostic) {
        self.tools.calls.reporter.say(diagnostic.about(self.urn));
    }

    fn interpret(&self, answer: provider::Result<Option<Found>>) -> provider::Result<Option<Seen>> {
        let (found, init_errors) = match answer {
            Ok(found) => {
                let problems = found.iter().flat_map(|found| &found.problems);
                let problems = problems.map(|it| self.tools.calls.reporter.secrets.redact(it)).collect();
                (found, problems)
            }
            Err(error) if error.kind() == ProviderErrorKind::Partial => {
                (error.object().cloned().map(Found::from), messages(&error))
            }
            Err(error) => return Err(error),
        };
        let found = found.filter(|found| found.object.id.as_str() != Some(""));
        found.map(|found| Ok(Seen { found: self.checked(found)?, init_errors })).transpose()
    }

    fn checked(&self, mut found: Found) -> provider::Result<Found> {
        if let Some(fault) = why_unstorable(&found.object) {
            return Err(ProviderError::failed(fault));
        }
        for value in found.inputs.iter().chain([&found.object.outputs]).flat_map(Map::values) {
            if value.has_unknown() || is_too_deep(value) {
                return Err(ProviderError::failed(
                    "the provider read an object with values that are unknown, or nested too deeply",
                ));
            }
            self.tools.calls.reporter.secrets.add(value);
        }
        found.object = self.conceal(found.object);
        found.inputs = found.inputs.map(|inputs| self.conceal_values(inputs));
        Ok(found)
    }
}

pub(super) const SETTINGS_UNKNOWN: &str = "its provider's settings are not known yet; deploy what they come from first";

pub(super) fn messages(error: &ProviderError) -> Vec<String> {
    error.problems().map(|(_, message)| message.into()).collect()
}

pub(super) fn why_unstorable(object: &Object) -> Option<&'static str> {
    if !object.id.is_null() && object.id.as_str().is_none_or(str::is_empty) {
        return Some("the provider returned an id that is empty, or not a string");
    }
    let too_deep = object.outputs.values().chain(object.private.values()).any(is_too_deep);
    (too_deep || object.private.has_unknown()).then_some("the provider returned an object that cannot be stored")
}
