//! Registrations that change only the state: components, providers, and whatever is not targeted.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_internal::first_departure;
use stepwright_model::{Entry, Kind, Map, Op, Status, Urn, Value};

use super::apply::doom;
use super::managed::refuse_if_protected;
use super::{Cause, Fault, Goal, Outcome, Registration, Stage, Worker};
use crate::plan::Expected;
use crate::program::{Registered, Resource};
use crate::provider::ProviderErrorKind;
use crate::run::Command;
use crate::state::Change;
use crate::step::Detail;
use crate::{Diagnostic, ErrorKind, Step};

impl Worker<'_> {
    /// Leaves a resource that the run may not change as it is, but for its name.
    pub(super) async fn leave(&mut self, task: &Registration, old: Option<Arc<Entry>>) -> Result<Outcome, Fault> {
        let session = self.session;
        let absent = Outcome::Registered(Registered::unknown());
        if task.declaration.role.kind().is_none() {
            return Ok(absent);
        }
        if session.is_preview() {
            session
                .promises
                .lock()
                .resources
                .insert(self.urn.clone(), Expected::new(Op::Same, &task.declaration, task.old, Map::new()));
        }
        let Some(old) = old.filter(|old| old.status == Status::Live) else {
            let detail =
                Detail { reason: Some("it is not targeted, so it is not created".into()), ..Detail::default() };
            self.steps.push(Step::new(Op::Same, self.urn).detailed(detail));
            return Ok(absent);
        };
        let mut entry = Entry::clone(&old);
        // A pending create finds its predecessor by name, so neither name may move.
        let is_awaited = |it: &Arc<Entry>| it.status == Status::Creating && (it.urn == old.urn || it.urn == *self.urn);
        if old.urn != *self.urn
            && old.urn.type_name() == self.urn.type_name()
            && !session.base().entries().any(is_awaited)
        {
            entry.urn = self.urn.clone();
        }
        self.same(task, &old, entry).await
    }

    pub(super) async fn component(
        &mut self,
        task: &Registration,
        mut goal: Goal,
        old: Option<Arc<Entry>>,
    ) -> Result<Outcome, Fault> {
        let op = match &old {
            None if matches!(task.stage, Stage::Adopting(_)) => Op::Import,
            None => Op::Create,
            Some(old) if old.kind != Kind::Component || self.is_replacement_asked_for(old) => Op::Replace,
            Some(old) if old.inputs.equivalent(&goal.inputs) => Op::Same,
            Some(_) => Op::Update,
        };
        if let Stage::Adopting(parent) = task.stage {
            goal.edges.parent = goal.edges.parent.or(parent);
        }
        let entry = self.record(op, task, &goal, old.as_ref(), Kind::Component).await?;
        // Its outputs come later, if at all.
        Ok(Outcome::Registered(Registered {
            outputs: Map::new(),
            replaced: op == Op::Replace,
            ..Registered::stored(&entry)
        }))
    }

    pub(super) async fn component_outputs(&mut self, task: &Registration, goal: Goal) -> Result<Outcome, Fault> {
        let session = self.session;
        let component =
            task.declaration.parent.as_ref().and_then(Resource::key).and_then(|key| session.ledger.get(key));
        let Some(component) = component.filter(|_| session.is_preview() || !goal.inputs.has_unknown()) else {
            return Ok(Outcome::Done);
        };
        let saved = session
            .plan()
            .filter(|plan| plan.0.saved)
            .and_then(|plan| plan.promises().component_outputs.get(&component.urn));
        if let Some(path) = saved.and_then(|promised| first_departure(promised, &goal.inputs)) {
            return Err(Fault::beyond_plan(format_args!("its output {path} is not what the preview showed")));
        }
        if session.is_preview() {
            session.promises.lock().component_outputs.insert(component.urn.clone(), goal.inputs.clone());
        }
        if component.object.outputs != goal.inputs {
            self.store(vec![Change::edit(&component, |entry| entry.object.outputs = goal.inputs)]).await?;
        }
        Ok(Outcome::Done)
    }

    pub(super) async fn provider(
        &mut self,
        task: &Registration,
        mut goal: Goal,
        old: Option<Arc<Entry>>,
        implied_by: Option<&Urn>,
    ) -> Result<Outcome, Fault> {
        let (session, options) = (self.session, &task.declaration.options);
        // An import may be given no program, and must not wipe the settings that one gave.
        let is_import = matches!(session.request.command, Command::Import(_));
        if let Some(old) = old.as_ref().filter(|_| is_import && implied_by.is_some()) {
            return self.same(task, old, Entry::clone(old)).await;
        }
        let prior = old.as_ref().map(|old| &old.inputs);
        let (checked, version) = match session.check_settings(self.urn, options, &goal.inputs, prior).await {
            Err(missing) if missing.kind() == ProviderErrorKind::Unsupported => {
                session.fail(ErrorKind::Invalid, Diagnostic::error(implied_by.or(Some(self.urn)), missing));
                return Err(Fault::Reported);
            }
            checked => checked?,
        };
        let promised = session.plan().and_then(|plan| plan.promises().versions.get(self.urn));
        if let Some(promised) = promised.filter(|promised| Some(*promised) != version.as_ref()) {
            return Err(Fault::beyond_plan(format_args!("the plan was made with version {promised} of this provider")));
        }
        session.promises.lock().versions.extend(version.map(|version| (self.urn.clone(), version)));
        goal.inputs = checked.settings;
        let op = match &old {
            None => Op::Create,
            Some(old) if checked.replaces || self.is_replacement_asked_for(old) => Op::Replace,
            Some(old) if old.inputs.equivalent(&goal.inputs) && old.options.version == options.version => Op::Same,
            Some(_) => Op::Update,
        };
        // Its entry stays to the end either way; deleting first is about what it made.
        if let Some(old) = old.as_ref().filter(|_| op == Op::Replace) {
            let goes_first = options.delete_before_replace == Some(true);
            if goes_first && !session.is_preview() && matches!(task.stage, Stage::Fresh) {
                refuse_if_protected(task)?;
                self.promise(Expected::new(op, &task.declaration, task.old, goal.inputs))?;
                let planned = Registered { keys: [old.key].into(), ..Registered::unknown() };
                return Ok(Outcome::DeleteFirst(planned, Arc::default()));
            }
            if goes_first || self.is_caught_in_cascade(old, &Cause::default()) {
                session.memory.lock().deleted_first.insert(old.key);
            }
        }
        let entry = self.record(op, task, &goal, old.as_ref(), Kind::Provider).await?;
        session.drop_stand_in(entry.key);
        Ok(Outcome::Registered(Registered { replaced: op == Op::Replace, ..Registered::stored(&entry) }))
    }

    /// Stores the entry of a component or a provider.
    async fn record(
        &mut self,
        op: Op,
        task: &Registration,
        goal: &Goal,
        old: Option<&Arc<Entry>>,
        kind: Kind,
    ) -> Result<Entry, Fault> {
        let (session, declaration) = (self.session, &*task.declaration);
        let sides = if op == Op::Same {
            Default::default()
        } else {
            (old.map(|old| old.inputs.clone()).unwrap_or_default(), goal.inputs.clone())
        };
        self.steps.extend((op == Op::Replace).then(|| Step::new(Op::CreateReplacement, self.urn)));
        self.steps.push(
            Step::new(op, self.urn).showing(sides).detailed(old.map(|old| self.renaming(old)).unwrap_or_default()),
        );
        if op == Op::Replace && old.is_some_and(|old| old.exists()) {
            refuse_if_protected(task)?;
        }
        self.promise(Expected::new(op, declaration, task.old, goal.inputs.clone()))?;
        let mut entry = match old {
            Some(old) if op != Op::Replace => goal.over(old, declaration),
            _ => {
                let hollow = old.filter(|old| old.status == Status::Hollow).map(|old| old.key);
                let mut entry = goal.entry(hollow.unwrap_or_else(|| session.fresh_key()), kind, declaration, old);
                entry.created = Some(SystemTime::now());
                entry.modified = entry.created;
                entry
            }
        };
        entry.inputs = goal.inputs.clone();
        if kind == Kind::Provider {
            entry.object.outputs = entry.inputs.clone();
            if entry.object.id.is_null() {
                entry.object.id =
                    if session.is_preview() { Value::Unknown } else { session.unique_name(entry.key.0).into() };
            }
        }
        if old.is_none_or(|old| **old != entry) {
            let retired = old.filter(|old| old.key != entry.key).map(|old| doom(old, &entry));
            self.store([Change::Put(Arc::new(entry.clone()))].into_iter().chain(retired).collect()).await?;
        }
        Ok(entry)
    }
}
