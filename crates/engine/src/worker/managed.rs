//! A registration of a resource that the stack owns.

use std::sync::Arc;

use stepwright_model::{Entry, Kind, Op, Status, package_of};

use super::caller::Caller;
use super::decide::{Decision, decide, foresee, goes_first, lifted_guard, sides, upstream, without_write_only};
use super::secrecy::concealed;
use super::{Cause, Fault, Goal, Outcome, Registration, Stage, Worker, is_tied};
use crate::Step;
use crate::plan::Expected;
use crate::program::{Registered, Resource};
use crate::provider::Planned;
use crate::state::Change;
use crate::step::Detail;

impl Worker<'_> {
    pub(super) async fn managed(
        &mut self,
        task: &Registration,
        goal: &Goal,
        old: Option<Arc<Entry>>,
    ) -> Result<Outcome, Fault> {
        let (session, options) = (self.session, &task.declaration.options);
        if options.additional_secret_outputs.iter().any(|name| name == "id") {
            session
                .journal
                .warn(Some(self.urn), "listing `id` as a secret output has no effect; list the output that it repeats");
        }
        if let Some(old) = old.as_ref().filter(|old| self.is_settled(goal, old)) {
            self.promise(Expected {
                state: old.object.outputs.clone(),
                ..Expected::new(Op::Same, &task.declaration, task.old, goal.inputs.clone())
            })?;
            return self.same(task, old, goal.over(old, &task.declaration)).await;
        }
        let caller = Caller::new(session, self.urn, goal.edges.provider).await?;
        if let Some(id) = self.import_id(task, old.as_deref()) {
            return Box::pin(self.import(task, goal, &caller, old, id)).await;
        }
        let caller = caller.or_as_stored(goal.edges.provider, old.as_deref()).await;
        let Some(old) = old else {
            let planned = caller.plan(&caller.request(&goal.inputs, options, None)).await?;
            self.steps.push(Step::new(Op::Create, self.urn).showing(sides(None, &planned)));
            let delete_first = options.delete_before_replace.unwrap_or(planned.delete_first);
            self.promise(Expected { delete_first, ..self.expected(Op::Create, task, goal, &caller, &planned) })?;
            let entry = goal.entry(session.fresh_key(), Kind::Managed, &task.declaration, None);
            return self.create(&caller, entry, &goal.inputs, planned, None).await;
        };
        if let Some(cause) = self.foregone(task, goal, &old).await? {
            return Box::pin(self.replace(task, goal, &caller, (&old, &old), cause, None)).await;
        }
        let prior = caller.upgrade(&old).await?;
        let request = caller.request(&goal.inputs, options, Some(&prior));
        let planned = caller.plan(&request).await?;
        match (decide(&prior, options, &planned), self.compulsion(task, &old)) {
            (Decision::Same, None) => {
                let mut entry = goal.over(&prior, &task.declaration);
                // The provider may have marked other outputs secret.
                if planned.complete && planned.state.equivalent(&entry.object.outputs) {
                    entry.object.outputs = planned.state.clone();
                }
                entry.object = concealed(entry.object, &[&goal.inputs, &planned.inputs], options);
                entry.inputs = planned.inputs.clone();
                let settled =
                    (&entry.inputs, &entry.object) == (&old.inputs, &old.object) && matches!(task.stage, Stage::Fresh);
                let expected = self.expected(Op::Same, task, goal, &caller, &planned);
                self.promise(Expected { settled: settled && !self.is_resumed(task), ..expected })?;
                self.same(task, &old, entry).await
            }
            (Decision::Update, None) => {
                let reason = request
                    .unfinished
                    .then(|| format!("its last change did not finish: {}", prior.init_errors.join("; ")));
                let detail = Detail { ignored: options.ignore_changes.clone(), reason, ..self.renaming(&old) };
                self.steps
                    .push(Step::new(Op::Update, self.urn).showing(sides(Some(&prior), &planned)).detailed(detail));
                self.promise(self.expected(Op::Update, task, goal, &caller, &planned))?;
                Box::pin(self.update(&caller, &old, goal.over(&prior, &task.declaration), request, planned)).await
            }
            (decision, reason) => {
                let forcing = if let Decision::Replace(forcing) = decision { forcing } else { Vec::new() };
                Box::pin(self.replace(
                    task,
                    goal,
                    &caller,
                    (&old, &prior),
                    Cause { forcing: Some(forcing), reason },
                    Some(&planned),
                ))
                .await
            }
        }
    }

    /// Whether the preview has asked the provider this very question, and found nothing to do.
    fn is_settled(&self, goal: &Goal, old: &Entry) -> bool {
        let expected =
            self.session.plan().filter(|plan| !plan.0.saved).and_then(|plan| plan.promises().resources.get(self.urn));
        expected.is_some_and(|it| {
            it.settled && it.old == Some(old.key) && old.status == Status::Live && it.inputs == goal.inputs
        })
    }

    fn is_resumed(&self, task: &Registration) -> bool {
        task.old.is_some_and(|key| self.session.memory.lock().resumed.contains(&key))
    }

    /// A cause for replacement that leaves nothing to ask the provider about the old object.
    async fn foregone(&self, task: &Registration, goal: &Goal, old: &Entry) -> Result<Option<Cause>, Fault> {
        let reason = match &task.stage {
            Stage::Cleared(cause) => return Ok(Some(Cause::clone(cause))),
            _ if old.status == Status::Hollow => {
                let expected = self.session.plan().and_then(|plan| plan.promises().resources.get(self.urn));
                let forcing = expected.and_then(|expected| expected.forcing.clone());
                return Ok(Some(Cause {
                    reason: forcing.is_none().then_some("its old object has been deleted"),
                    forcing,
                }));
            }
            _ if old.kind == Kind::External => "it was only read until now",
            _ if old.kind != Kind::Managed => "it was a component until now",
            _ if old.object.tainted => "it is tainted",
            _ if Box::pin(self.has_moved(goal, old)).await? => "its provider has changed for good",
            _ => return Ok(None),
        };
        Ok(Some(Cause { forcing: None, reason: Some(reason) }))
    }

    /// Whether the new provider says that it cannot take over what the old one made.
    async fn has_moved(&self, goal: &Goal, old: &Entry) -> Result<bool, Fault> {
        let entry = |key: Option<_>| key.and_then(|key| self.session.ledger.get(key));
        if old.edges.provider == goal.edges.provider {
            return Ok(false);
        }
        let (Some(from), Some(to)) = (entry(old.edges.provider), entry(goal.edges.provider)) else { return Ok(false) };
        if package_of(from.urn.type_name()) != package_of(to.urn.type_name()) {
            return Ok(true);
        }
        Ok(self.session.check_settings(&to.urn, &to.options, &to.inputs, Some(&from.inputs)).await?.0.replaces)
    }

    /// A reason to replace it, whatever its provider plans.
    fn compulsion(&self, task: &Registration, old: &Entry) -> Option<&'static str> {
        let host = task.declaration.deleted_with.as_ref().and_then(Resource::registered);
        let old_host = old.edges.deleted_with.filter(|_| host.is_some()).and_then(|key| self.session.ledger.get(key));
        let goes_with_host = old_host.is_some_and(|it| {
            it.status == Status::Doomed || host.is_some_and(|host| host.replaced && *host.keys == [it.key])
        });
        let is_asked_for = self.is_replacement_asked_for(old) && !matches!(task.stage, Stage::Imported(_));
        (is_asked_for.then_some("its replacement was asked for"))
            .or(goes_with_host.then_some("what it is deleted with is replaced"))
    }

    pub(super) fn is_replacement_asked_for(&self, old: &Entry) -> bool {
        let selection = &self.session.request.selection;
        selection.replaces(self.urn) || selection.replaces(&old.urn)
    }

    pub(super) fn renaming(&self, old: &Entry) -> Detail {
        Detail { previous_urn: (old.urn != *self.urn).then(|| old.urn.clone()), ..Detail::default() }
    }

    fn expected(&self, op: Op, task: &Registration, goal: &Goal, caller: &Caller<'_>, planned: &Planned) -> Expected {
        let mut expected =
            Expected::new(op, &task.declaration, task.old, without_write_only(&goal.inputs, &planned.write_only));
        expected.import = if let Stage::Imported(op) = task.stage { Some(op) } else { None };
        // A preview only imagines the object of a resumed create, so a plan on it promises nothing.
        if caller.can_promise() && !(self.session.is_preview() && self.is_resumed(task)) {
            (expected.state, expected.complete) = (planned.state.clone(), planned.complete);
        }
        expected
    }

    /// Stores `entry` only if it differs from `old`.
    pub(super) async fn same(&mut self, task: &Registration, old: &Entry, entry: Entry) -> Result<Outcome, Fault> {
        let is_resumed = self.is_resumed(task);
        if !is_resumed && !matches!(task.stage, Stage::Imported(_)) {
            let reason = lifted_guard(&old.options, &entry.options).map(|guard| format!("`{guard}` is lifted"));
            let step =
                Step { effect: if reason.is_some() { Op::Update } else { Op::Same }, ..Step::new(Op::Same, self.urn) };
            let added = || lifted_guard(&entry.options, &old.options).map(|guard| format!("`{guard}` is set"));
            self.steps.push(step.detailed(Detail { reason: reason.or_else(added), ..self.renaming(old) }));
        }
        let is_imagined = is_resumed && self.session.is_preview();
        let registered = Registered { changing: is_resumed, complete: !is_imagined, ..Registered::stored(&entry) };
        if entry != *old {
            self.store(vec![Change::Put(Arc::new(entry))]).await?;
        }
        Ok(Outcome::Registered(registered))
    }

    /// `first` is the plan against the `prior` object, which is the stored `old` after upgrading.
    async fn replace(
        &mut self,
        task: &Registration,
        goal: &Goal,
        caller: &Caller<'_>,
        (old, prior): (&Arc<Entry>, &Entry),
        cause: Cause,
        first: Option<&Planned>,
    ) -> Result<Outcome, Fault> {
        let (session, declaration) = (self.session, &*task.declaration);
        let mut request = caller.request(&goal.inputs, &declaration.options, None);
        request.replacing = first.map(|first| first.private.clone());
        let planned = caller.plan(&request).await?;
        let (is_hollow, destroys) =
            (old.status == Status::Hollow, old.status == Status::Live && old.kind == Kind::Managed);
        let promised = session.plan().and_then(|plan| plan.promises().resources.get(self.urn));
        let wants_first = goes_first(old, &declaration.options, first.unwrap_or(&planned), task.create_first)
            || self.is_caught_in_cascade(old, &cause);
        let delete_first = destroys && promised.map_or(wants_first, |it| it.delete_first);

        let forcing = cause.forcing.clone().unwrap_or_default();
        let detail = Detail {
            causes: upstream(declaration, &forcing),
            forcing,
            reason: cause.reason.map(Into::into),
            ..self.renaming(old)
        };
        self.steps.push(Step::new(Op::Replace, self.urn).showing(sides(Some(prior), &planned)).detailed(detail));
        if destroys {
            refuse_if_protected(task)?;
        }
        if delete_first && session.is_pinned(old.key) {
            return Err(Fault::Blocked(
                "it cannot be deleted for its replacement while a pending create may be using it".into(),
            ));
        }
        // What is already deleted only needs making, which an incomplete preview admits unforeseen.
        let op = if is_hollow && session.plan().is_some() && promised.is_none() { Op::Create } else { Op::Replace };
        self.promise(Expected {
            forcing: cause.forcing.clone(),
            delete_first,
            ..self.expected(op, task, goal, caller, &planned)
        })?;
        let was_unchecked = session.plan().zip(promised).is_some_and(|(plan, it)| plan.was_unchecked(it));
        if destroys && !delete_first && was_unchecked && wants_first {
            return Err(Fault::beyond_plan(
                "it must be deleted before it is replaced, which the preview could not show",
            ));
        }
        if delete_first && !session.is_preview() {
            self.steps.clear();
            return Ok(Outcome::DeleteFirst(foresee(Op::Replace, old.key, None, &planned), Arc::new(cause)));
        }

        let takes_place = delete_first || is_hollow;
        self.steps.insert(usize::from(takes_place), Step::new(Op::CreateReplacement, self.urn));
        if delete_first {
            session.memory.lock().deleted_first.insert(old.key);
            self.steps.insert(0, Step::new(Op::DeleteReplaced, &old.urn));
        }
        let key = if takes_place { old.key } else { session.fresh_key() };
        self.create(caller, goal.entry(key, Kind::Managed, declaration, Some(old)), &goal.inputs, planned, Some(old))
            .await
    }

    /// In a preview: whether something that it cannot outlive is deleted ahead of its replacement.
    pub(super) fn is_caught_in_cascade(&self, old: &Entry, cause: &Cause) -> bool {
        let memory = self.session.memory.lock();
        old.edges
            .targets()
            .any(|key| memory.deleted_first.contains(&key) && is_tied(old, cause.forcing.as_deref(), key))
    }
}

pub(super) fn refuse_if_protected(task: &Registration) -> Result<(), Fault> {
    let why =
        "it is protected, and this change would replace it; undo the change, or remove `protect` from it to allow that";
    if task.declaration.options.protect { Err(Fault::invalid(why)) } else { Ok(()) }
}
