//! Reading what the stack does not own: resources by id, and functions.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_model::{Entry, Kind, Map, Object, Op, Status, Urn, Value, drift};

use super::apply::doom;
use super::caller::Caller;
use super::goal::is_too_deep;
use super::secrecy::{concealed, secrets_of};
use super::{Fault, Goal, Outcome, Registration, Worker};
use crate::Step;
use crate::plan::Expected;
use crate::program::{Actual, Declaration, Output, Registered};
use crate::provider::{InvokeRequest, ProviderError};
use crate::run::Session;
use crate::state::Change;
use crate::step::Detail;

impl Worker<'_> {
    /// Why a preview must leave a read to `up`: what it would see now may not be what `up` sees.
    fn deferral(&self, declaration: &Declaration, has_unknown: bool) -> Option<String> {
        let changing = declaration.dependencies().find(|it| it.registered().is_some_and(|it| it.changing));
        let why = changing.map(|it| format!("{} has a change pending", it.urn().name()));
        why.or(has_unknown.then(|| "what it is given is not known yet".into())).filter(|_| self.session.is_preview())
    }

    pub(super) async fn external(
        &mut self,
        task: &Registration,
        goal: &Goal,
        old: Option<Arc<Entry>>,
        id: &Output,
    ) -> Result<Outcome, Fault> {
        let (session, declaration) = (self.session, &*task.declaration);
        let id = id.evaluate(&Actual).map_err(Fault::invalid)?;
        if id.as_str().is_none_or(str::is_empty) && !(id.is_unknown() && session.is_preview()) {
            return Err(Fault::invalid("the id to read must be a string that is not empty"));
        }
        let caller = Caller::new(session, self.urn, goal.edges.provider).await?;
        let deferral =
            self.deferral(declaration, id.is_unknown() || goal.inputs.has_unknown() || !caller.is_configured());
        let (object, init_errors) = if deferral.is_some() {
            (Object::new(&id, Map::new()), Vec::new())
        } else {
            session.journal.started(Op::Read, self.urn);
            let missing = || Fault::invalid(format!("there is no {} with the id {id} to read", self.urn.type_name()));
            let seen = caller.import(&id, &goal.inputs).await?.ok_or_else(missing)?;
            (concealed(seen.found.object, &[&goal.inputs], &declaration.options), seen.init_errors)
        };

        let is_other = |old: &&Arc<Entry>| !old.object.id.equivalent(&id) && !old.object.id.equivalent(&object.id);
        let displaced =
            old.as_ref().filter(|old| old.status == Status::Live && old.kind != Kind::External).filter(is_other);
        let kept = old.as_ref().filter(|_| displaced.is_none());
        let mut entry =
            goal.entry(kept.map_or_else(|| session.fresh_key(), |old| old.key), Kind::External, declaration, kept);
        (entry.object, entry.init_errors) = (object, init_errors);
        let before = kept.map(|old| old.object.outputs.clone()).unwrap_or_default();
        let is_unchanged = kept.is_some_and(|old| old.kind == Kind::External)
            && deferral.is_none()
            && drift(&before, &entry.object.outputs, &[]).is_empty();
        if let Some(old) = kept {
            let is_same = old.inputs.equivalent(&entry.inputs) && before.equivalent(&entry.object.outputs);
            (entry.created, entry.modified) =
                (old.created, if is_same { old.modified } else { Some(SystemTime::now()) });
        }

        let op = if displaced.is_some() { Op::ReadReplacement } else { Op::Read };
        let sides = if deferral.is_some() || is_unchanged {
            Default::default()
        } else {
            (before, entry.object.outputs.clone())
        };
        let detail = Detail {
            reason: deferral.as_ref().map(|why| format!("it is read during `up`, because {why}")),
            ..kept.map(|old| self.renaming(old)).unwrap_or_default()
        };
        self.steps.push(
            Step { effect: if is_unchanged { Op::Same } else { op }, ..Step::new(op, self.urn) }
                .showing(sides)
                .detailed(detail),
        );
        if let Some(old) = displaced {
            self.steps.push(Step::new(Op::Replace, self.urn));
            if old.options.protect || declaration.options.protect {
                return Err(Fault::invalid(
                    "it is protected, and reading another object in its place would delete it; unprotect it first",
                ));
            }
        }
        self.promise(Expected::new(op, declaration, task.old, goal.inputs.clone()))?;

        let failure = entry.init_errors.iter().map(ProviderError::failed).reduce(ProviderError::and);
        let registered =
            Registered { complete: deferral.is_none(), changing: deferral.is_some(), ..Registered::stored(&entry) };
        if kept.is_none_or(|old| **old != entry) {
            let retired = displaced.map(|old| doom(old, &entry));
            self.store([Change::Put(Arc::new(entry))].into_iter().chain(retired).collect()).await?;
        }
        failure.map_or(Ok(Outcome::Registered(registered)), |error| Err(error.into()))
    }

    pub(super) async fn function(&mut self, task: &Registration, goal: &Goal) -> Result<Outcome, Fault> {
        let (session, declaration) = (self.session, &*task.declaration);
        let keys = goal.edges.dependencies.as_slice().into();
        let provider = declaration.provider.as_ref().map_or(self.urn, |provider| provider.urn());
        let question = (provider.clone(), self.urn.type_name().to_owned(), goal.inputs.clone());
        let deferral = self.deferral(declaration, goal.inputs.has_unknown());
        let waited = declaration.dependencies().any(|it| it.registered().is_some_and(|it| it.changing));
        let answer = match session.plan().and_then(|plan| plan.promises().calls.get(&question)) {
            _ if deferral.is_some() || goal.inputs.has_unknown() => None,
            Some(previewed) if !waited => Some(previewed.clone()),
            _ => call_function(session, self.urn, goal).await?,
        };
        let Some(outputs) = answer else {
            let why = deferral.unwrap_or_else(|| "its provider's settings are not known yet".into());
            session.journal.inform(Some(self.urn), format_args!("it is read during `up`, because {why}"));
            let outputs =
                goal.inputs.filtered(|_, value| value.plain().children().next().is_none() && !value.is_null());
            return Ok(Outcome::Registered(Registered { outputs, keys, ..Registered::unknown() }));
        };
        if session.is_preview() {
            session.promises.lock().calls.insert(question, outputs.clone());
        }
        Ok(Outcome::Registered(Registered {
            id: Value::Null,
            outputs,
            complete: true,
            keys,
            changing: waited,
            replaced: false,
        }))
    }
}

/// Calls the function that `urn` has as its type; `None` while its provider's settings are not known.
pub(crate) async fn call_function(session: &Session, urn: &Urn, goal: &Goal) -> Result<Option<Map>, Fault> {
    let caller = Caller::new(session, urn, goal.edges.provider).await?;
    let Ok(provider) = caller.provider() else { return Ok(None) };
    let (call, request) = (session.call(None, None), InvokeRequest::new(urn.type_name(), goal.inputs.clone()));
    let result = session
        .watch((urn, "invoke"), &call, &secrets_of(&[&goal.inputs], None), provider.invoke(request, &call))
        .await?;
    if result.values().any(|value| value.has_unknown() || is_too_deep(value)) {
        return Err(
            ProviderError::failed("the provider's result has values that are unknown, or nested too deeply").into()
        );
    }
    Ok(Some(stepwright_internal::inherit_secrecy(&result, &goal.inputs, &[])))
}
