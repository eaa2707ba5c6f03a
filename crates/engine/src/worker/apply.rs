//! Changing a real object: the intent is durable before the call, and the result before anyone
//! hears of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use stepwright_model::{Entry, Intent, Map, Object, Op, Status, Value, package_of};
use tokio::time::Instant;

use super::caller::{Caller, messages, nonsense};
use super::decide::foresee;
use super::secrecy::{concealed, secrets_of};
use super::{Fault, Outcome, Worker};
use crate::program::Registered;
use crate::provider::{self, CreateRequest, PlanRequest, Planned, ProviderError, ProviderErrorKind, UpdateRequest};
use crate::state::Change;
use crate::writer::Commit;

/// A change whose intent is durable.
pub(super) struct Attempt {
    pub intent: Arc<Entry>,
    /// What puts the state back if nothing real changed.
    pub undo: Vec<Change>,
    pub began: Instant,
}

impl Worker<'_> {
    /// Records `intent` together with `also`.
    pub(super) async fn begin(
        &self,
        op: Op,
        intent: Entry,
        also: Vec<Change>,
        undo: Vec<Change>,
    ) -> Result<Attempt, Fault> {
        if self.session.is_halted() {
            return Err(Fault::Halted);
        }
        let intent = Arc::new(intent);
        let changes = [Change::Put(intent.clone())].into_iter().chain(also).collect();
        let stored = self.commit(Commit { changes, ..Commit::default() }).await;
        let attempt = Attempt { intent, undo, began: Instant::now() };
        // A commit that failed may still have landed, so it is undone too, by way of the recovery file.
        if stored.is_err() || self.session.is_halted() {
            self.undo(attempt).await.ok();
            return Err(Fault::Halted);
        }
        self.session.journal.started(op, self.urn);
        Ok(attempt)
    }

    async fn undo(&self, attempt: Attempt) -> Result<(), Fault> {
        self.commit(Commit { changes: attempt.undo, history: Vec::new(), settles: Some(attempt.intent) }).await
    }

    pub(super) async fn settle(&mut self, attempt: Attempt, changes: Vec<Change>) -> Result<(), Fault> {
        let took = attempt.began.elapsed();
        self.steps.iter_mut().for_each(|step| step.duration = Some(took));
        self.commit(Commit { changes, history: self.history(), settles: Some(attempt.intent) }).await
    }

    /// Ends an attempt that left no object to record.
    pub(super) async fn give_up(&self, attempt: Attempt, error: ProviderError) -> Fault {
        if error.kind() == ProviderErrorKind::UnknownOutcome {
            let intent = attempt.intent.pending.map_or("change", |pending| pending.intent.name());
            return error
                .reworded(|message| format!("{message}; the outcome is unknown, so the {intent} stays pending"))
                .into();
        }
        self.undo(attempt).await.ok();
        error.into()
    }

    /// Makes the object of `entry`. `old` is what it replaces: a hollow entry with the same key, or
    /// a live one with another.
    pub(super) async fn create(
        &mut self,
        caller: &Caller<'_>,
        mut entry: Entry,
        written: &Map,
        planned: Planned,
        old: Option<&Arc<Entry>>,
    ) -> Result<Outcome, Fault> {
        entry.inputs = planned.inputs.clone();
        let predecessor = old.filter(|old| old.key != entry.key);
        if self.session.is_preview() {
            let registered = foresee(if old.is_some() { Op::Replace } else { Op::Create }, entry.key, None, &planned);
            let retired = predecessor.map(|old| doom(old, &entry));
            return self.imagine(entry, registered, retired).await;
        }
        let mut intent = entry.clone();
        (intent.status, intent.pending) = (Status::Creating, Some(self.session.fresh_attempt(Intent::Create)));
        intent.object.outputs = planned.state.map_values(|_, value| nulled(value));
        // Recovery finds the predecessor by its name.
        let renamed = predecessor.filter(|old| old.urn != entry.urn && is_same_package(old, &entry));
        let also = renamed.map(|old| Change::edit(old, |old| old.urn = entry.urn.clone()));
        let cleared = (old.is_none() || predecessor.is_some()).then_some(Change::Remove(entry.key));
        let restored = renamed.or(old.filter(|old| old.key == entry.key)).cloned().map(Change::Put);
        let op = if old.is_some() { Op::CreateReplacement } else { Op::Create };
        let attempt =
            self.begin(op, intent, Vec::from_iter(also), cleared.into_iter().chain(restored).collect()).await?;
        let request = CreateRequest::new(self.urn.clone(), written.clone(), planned);
        let registered = self.finish_create(caller, attempt, entry, request, predecessor).await?;
        Ok(Outcome::Registered(Registered { replaced: old.is_some(), ..registered }))
    }

    pub(super) async fn finish_create(
        &mut self,
        caller: &Caller<'_>,
        attempt: Attempt,
        mut entry: Entry,
        request: CreateRequest,
        predecessor: Option<&Arc<Entry>>,
    ) -> Result<Registered, Fault> {
        let call = self.session.call(attempt.intent.pending, entry.options.timeouts.create);
        let (written, seen) =
            (request.inputs.clone(), secrets_of(&[&request.inputs, &entry.inputs, &request.planned.state], None));
        let answer =
            self.session.watch((self.urn, "create"), &call, &seen, caller.provider()?.create(request, &call)).await;
        let (object, failure) = match judge(answer) {
            Ok(made) => made,
            Err(error) => return Err(self.give_up(attempt, error).await),
        };
        entry.object = concealed(object, &[&written, &entry.inputs], &entry.options);
        entry.created = Some(SystemTime::now());
        let retired = predecessor.map(|old| doom(old, &entry));
        self.conclude(attempt, entry, retired, failure).await
    }

    /// Changes the object of the stored `old` into that of `entry`.
    pub(super) async fn update(
        &mut self,
        caller: &Caller<'_>,
        old: &Arc<Entry>,
        mut entry: Entry,
        request: PlanRequest,
        planned: Planned,
    ) -> Result<Outcome, Fault> {
        if self.session.is_preview() {
            let registered = foresee(Op::Update, entry.key, Some(&entry), &planned);
            entry.inputs = planned.inputs;
            return self.imagine(entry, registered, None).await;
        }
        // Until the change has clearly ended, the object may be using its old or its new dependencies.
        let mut unfinished = entry.clone();
        unfinished.edges = old.edges.widened(&entry.edges);
        let mut intent = unfinished.clone();
        intent.pending = Some(self.session.fresh_attempt(Intent::Update));
        intent.pending_secrets = planned.inputs.filtered(|_, value| value.has_secret());
        let attempt = self.begin(Op::Update, intent, Vec::new(), vec![Change::Put(old.clone())]).await?;

        let call = self.session.call(attempt.intent.pending, entry.options.timeouts.update);
        let (written, inputs) = (request.written.clone(), planned.inputs.clone());
        let seen = secrets_of(&[&written, &inputs, &entry.inputs, &planned.state], Some(&entry.object));
        let answer = caller.provider()?.update(UpdateRequest::new(request, planned), &call);
        let (mut object, failure) = match judge(self.session.watch((self.urn, "update"), &call, &seen, answer).await) {
            Ok(changed) => changed,
            Err(error) => return Err(self.give_up(attempt, error).await),
        };
        if object.id.is_null() {
            object.id = entry.object.id.clone();
        }
        object.id = object.id.secret_if(entry.object.id.is_secret());
        // After a partial failure the old inputs stay, so that the next run tries again.
        if failure.is_some() {
            entry = unfinished;
        } else {
            entry.inputs = inputs.clone();
        }
        entry.object = concealed(object, &[&written, &inputs, &entry.inputs], &entry.options);
        self.conclude(attempt, entry, None, failure).await.map(Outcome::Registered)
    }

    async fn conclude(
        &mut self,
        attempt: Attempt,
        mut entry: Entry,
        also: Option<Change>,
        failure: Option<ProviderError>,
    ) -> Result<Registered, Fault> {
        entry.modified =
            if attempt.intent.status == Status::Creating { entry.created } else { Some(SystemTime::now()) };
        entry.init_errors = failure.as_ref().map(messages).unwrap_or_default();
        entry.took = Some(Duration::from_millis(attempt.began.elapsed().as_millis() as u64));
        let registered = Registered { changing: true, ..Registered::stored(&entry) };
        let stored = self.settle(attempt, [Change::Put(Arc::new(entry))].into_iter().chain(also).collect()).await;
        failure.map_or(stored.map(|()| registered), |error| Err(error.into()))
    }

    /// In a preview: notes what the entry would be.
    pub(super) async fn imagine(
        &mut self,
        mut entry: Entry,
        registered: Registered,
        also: Option<Change>,
    ) -> Result<Outcome, Fault> {
        self.steps.iter_mut().for_each(|step| step.duration = entry.took);
        (entry.object.id, entry.object.outputs) = (registered.id.clone(), registered.outputs.clone());
        self.store([Change::Put(Arc::new(entry))].into_iter().chain(also).collect()).await?;
        Ok(Outcome::Registered(registered))
    }
}

/// The object that a change left, if any, and what went wrong all the same.
fn judge(answer: provider::Result<Object>) -> provider::Result<(Object, Option<ProviderError>)> {
    let (mut object, mut failure) = match answer {
        Ok(object) => (object, None),
        Err(error) => (error.object().cloned().ok_or_else(|| error.clone())?, Some(error)),
    };
    if let Some(fault) = nonsense(&object) {
        let said = failure.iter().flat_map(messages).map(ProviderError::failed);
        return Err(said.fold(ProviderError::unknown_outcome(fault), ProviderError::and));
    }
    if object.outputs.has_unknown() {
        object.outputs = object.outputs.map_values(|_, value| nulled(value));
        failure.get_or_insert(ProviderError::failed("the provider left outputs unknown, so they are stored as null"));
    }
    Ok((object, failure))
}

fn nulled(value: &Value) -> Value {
    match value {
        _ if value.is_unknown() => Value::Null,
        _ if value.has_unknown() => value.map_children(nulled),
        _ => value.clone(),
    }
}

fn is_same_package(a: &Entry, b: &Entry) -> bool {
    package_of(a.urn.type_name()) == package_of(b.urn.type_name())
}

/// Retires `old`, in the same commit that adds its successor.
pub(super) fn doom(old: &Entry, successor: &Entry) -> Change {
    // A cascade may have deleted it while its successor's create was pending.
    if old.status == Status::Hollow {
        return Change::Remove(old.key);
    }
    Change::edit(old, |doomed| {
        doomed.status = Status::Doomed;
        if is_same_package(old, successor) {
            doomed.urn = successor.urn.clone();
        }
        if old.options.protect || (successor.options.retain_on_delete && !old.options.retain_on_delete) {
            let options = Arc::make_mut(&mut doomed.options);
            (options.protect, options.retain_on_delete) =
                (false, options.retain_on_delete || successor.options.retain_on_delete);
        }
    })
}
