//! Calling a provider about one resource, and checking what comes back.

use std::sync::Arc;

use stepwright_internal::{inherit_secrecy, mirror_secrecy, restore_ignored};
use stepwright_model::{Entry, Key, Map, Object, Options, Urn, Value};

use super::Fault;
use super::goal::is_too_deep;
use super::secrecy::{concealed, secrets_of, with_found};
use crate::provider::{
    self, Action, Found, ImportRequest, PlanRequest, Planned, Provider, ProviderError, ProviderErrorKind, ReadRequest,
};
use crate::run::Session;

pub(super) struct Caller<'a> {
    session: &'a Session,
    urn: &'a Urn,
    /// `None` in a preview, while the provider's settings are not known.
    provider: Option<Arc<dyn Provider>>,
    /// Its provider has the stored settings, in place of ones that are not known yet.
    is_stand_in: bool,
    /// Its plans will not be applied, and so may have unknown inputs.
    speculative: bool,
}

/// An object that was read, and what its provider says is wrong with it.
pub(super) struct Seen {
    pub found: Found,
    pub init_errors: Vec<String>,
}

impl<'a> Caller<'a> {
    pub(super) async fn new(session: &'a Session, urn: &'a Urn, provider: Option<Key>) -> Result<Caller<'a>, Fault> {
        let key = provider.ok_or_else(|| Fault::invalid("it has no provider"))?;
        Ok(Caller {
            session,
            urn,
            provider: session.provider(key).await?,
            is_stand_in: false,
            speculative: session.is_preview(),
        })
    }

    /// Where the settings of `provider` are not known, plans under its stored ones, or under those that
    /// `old` was made with. Knowing nothing would have everything made from the resource replaced.
    pub(super) async fn or_as_stored(self, provider: Option<Key>, old: Option<&Entry>) -> Self {
        let Some(provider) = provider.filter(|_| !self.is_configured()) else { return self };
        let stored = Box::pin(self.session.provider_as_stored(provider, old.and_then(|old| old.edges.provider))).await;
        Caller { is_stand_in: stored.is_some(), provider: stored, ..self }
    }

    /// Whether its plans hold under the settings that they will be applied with.
    pub(super) fn can_promise(&self) -> bool {
        !self.is_stand_in
    }

    pub(super) fn for_probing(self) -> Self {
        Caller { speculative: true, ..self }
    }

    pub(super) fn is_configured(&self) -> bool {
        self.provider.is_some()
    }

    pub(super) fn provider(&self) -> provider::Result<&dyn Provider> {
        self.provider.as_deref().ok_or_else(|| {
            ProviderError::failed("its provider's settings are not known yet; deploy what they come from first")
        })
    }

    /// Asks about `written`: against `prior`, or for a new object.
    pub(super) fn request(&self, written: &Map, options: &Arc<Options>, prior: Option<&Entry>) -> PlanRequest {
        let inputs = prior.filter(|_| !options.ignore_changes.is_empty()).map(|prior| {
            let (inputs, unrestored) = restore_ignored(written, &prior.inputs, &options.ignore_changes);
            // Another tool's state may have no inputs at all.
            for path in unrestored.into_iter().filter(|_| !prior.inputs.is_empty()) {
                let notice = format_args!("changes to {path} cannot be ignored, since what holds it has changed shape");
                self.session.journal.inform(Some(self.urn), notice);
            }
            inputs
        });
        PlanRequest {
            urn: self.urn.clone(),
            inputs: inputs.unwrap_or_else(|| written.clone()),
            written: written.clone(),
            prior: prior.map(|prior| prior.object.clone()),
            prior_inputs: prior.map(|prior| prior.inputs.clone()).unwrap_or_default(),
            unfinished: prior.is_some_and(|prior| !prior.init_errors.is_empty()),
            replacing: None,
            options: options.clone(),
            seed: self.session.seed_for(self.urn),
        }
    }

    pub(super) async fn plan(&self, request: &PlanRequest) -> provider::Result<Planned> {
        let Some(provider) = &self.provider else { return Ok(self.plan_blind(request)) };
        let mut call = self.session.call(None, None);
        call.preview = self.speculative;
        let seen = secrets_of(&[&request.written, &request.prior_inputs], request.prior.as_ref());
        let mut planned =
            self.session.watch((self.urn, "plan"), &call, &seen, provider.plan(request.clone(), &call)).await?;
        let maps = || [&planned.inputs, &planned.state].into_iter().flat_map(Map::values);
        if request.prior.is_some() && planned.action == Action::Create {
            return Err(ProviderError::failed("the provider planned to create an object that exists"));
        }
        if maps().any(is_too_deep) || (planned.inputs.has_unknown() && !self.speculative) {
            return Err(ProviderError::failed(
                "the provider's plan has inputs that are unknown, or values nested too deeply",
            ));
        }
        planned.inputs = inherit_secrecy(&planned.inputs, &request.inputs, &[]);
        let id = request.prior.as_ref().map(|prior| prior.id.clone());
        let state = Object::new(id, std::mem::take(&mut planned.state));
        planned.state = concealed(state, &[&request.written, &planned.inputs], &request.options).outputs;
        Ok(if self.is_stand_in { self.hedged(request, planned) } else { planned })
    }

    fn plan_blind(&self, request: &PlanRequest) -> Planned {
        self.session.promises.lock().incomplete = true;
        let why = "its provider's settings are not known yet, so its inputs are unchecked and hidden, and the preview is incomplete";
        self.session.journal.warn(Some(self.urn), why);
        let action = if request.prior.is_some() { Action::Update } else { Action::Create };
        // Only the provider can tell which of the new values are sensitive.
        let inputs = request.inputs.map_values(|name, input| match &request.prior_inputs[name] {
            prior if prior.equivalent(input) => mirror_secrecy(prior, input),
            _ => Value::secret(input),
        });
        Planned { diff_inputs: true, ..Planned::new(action, inputs, Map::new()) }
    }

    /// What is left of a plan under the stored settings. The new ones may update the object, and may
    /// give other values to whatever the provider computes afresh.
    fn hedged(&self, request: &PlanRequest, planned: Planned) -> Planned {
        let why = "its provider's settings are not known yet, so it is planned under the stored ones";
        self.session.journal.warn(Some(self.urn), why);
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
        let (call, seen) = (self.session.call(None, None), secrets_of(&[&entry.inputs], Some(&entry.object)));
        match self
            .session
            .watch((self.urn, "upgrade"), &call, &seen, provider.upgrade(self.about(entry), &call))
            .await?
        {
            Some(found) => Ok(Arc::new(with_found(entry, checked(found)?))),
            None => Ok(entry.clone()),
        }
    }

    pub(super) async fn read(&self, entry: &Entry) -> provider::Result<Option<Seen>> {
        let call = self.session.call(None, None);
        let seen = secrets_of(&[&entry.inputs, &entry.pending_secrets], Some(&entry.object));
        let answer = self.provider()?.read(self.about(entry), &call);
        interpret(self.session.watch((self.urn, "read"), &call, &seen, answer).await)
    }

    pub(super) async fn import(&self, id: &Value, hints: &Map) -> provider::Result<Option<Seen>> {
        let (call, seen) = (self.session.call(None, None), [id.clone(), hints.clone().into()]);
        let request = ImportRequest { urn: self.urn.clone(), id: id.clone(), hints: hints.clone() };
        let found = interpret(
            self.session.watch((self.urn, "import"), &call, &seen, self.provider()?.import(request, &call)).await,
        )?;
        // What was found by a secret id may repeat it anywhere.
        let by = Map::from([("id", id)]);
        Ok(found.map(|mut seen| {
            seen.found.object = concealed(seen.found.object, &[&by], &Options::default());
            seen.found.inputs = seen.found.inputs.map(|inputs| inherit_secrecy(&inputs, &by, &[]));
            seen
        }))
    }

    fn about(&self, entry: &Entry) -> ReadRequest {
        ReadRequest::new(self.urn.clone(), entry.object.clone(), entry.inputs.clone())
    }
}

fn interpret(answer: provider::Result<Option<Found>>) -> provider::Result<Option<Seen>> {
    let (found, init_errors) = match answer {
        Ok(found) => (found, Vec::new()),
        Err(error) if error.kind() == ProviderErrorKind::Partial => {
            (error.object().cloned().map(Found::from), messages(&error))
        }
        Err(error) => return Err(error),
    };
    let found = found.filter(|found| found.object.id.as_str() != Some(""));
    found.map(|found| Ok(Seen { found: checked(found)?, init_errors })).transpose()
}

pub(super) fn messages(error: &ProviderError) -> Vec<String> {
    error.problems().map(|(_, message)| message.into()).collect()
}

fn checked(found: Found) -> provider::Result<Found> {
    let maps = [found.inputs.as_ref(), Some(&found.object.outputs)];
    let is_unfit = maps.into_iter().flatten().flat_map(Map::values).any(|it| it.has_unknown() || is_too_deep(it));
    match nonsense(&found.object) {
        Some(fault) => Err(ProviderError::failed(fault)),
        None if is_unfit => {
            Err(ProviderError::failed("the provider read an object with values that are unknown, or nested too deeply"))
        }
        None => Ok(found),
    }
}

/// Why an object cannot be stored at all.
pub(super) fn nonsense(object: &Object) -> Option<&'static str> {
    if !object.id.is_null() && object.id.as_str().is_none_or(str::is_empty) {
        return Some("the provider returned an id that is empty, or not a string");
    }
    let too_deep = object.outputs.values().chain(object.private.values()).any(is_too_deep);
    (too_deep || object.private.has_unknown()).then_some("the provider returned an object that cannot be stored")
}
