//! Changing a real object: the intent is durable before the call, and the result before anyone
//! hears of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use stepwright_model::{Entry, Intent, Map, Object, Op, Status, Value, package_of};
use tokio::time::Instant;

use super::caller::{Caller, messages, why_unstorable};
use super::{Fault, Worker, policies};
use crate::Registered;
use crate::planner::attempted::{changes_in, clear_doubts, note_attempt, with_doubts_kept, with_unknowns_null};
use crate::planner::managed::expected_answer;
use crate::planner::secrecy::{Concealer, joined, still_repeated, unnamed};
use crate::planner::{retire, widened};
use crate::provider::{
    self, Call, CreateRequest, PlanRequest, Planned, ProviderError, ProviderErrorKind, UpdateRequest,
};
use crate::registered::{Accuracy, Alteration};
use crate::state::Change;
use crate::writer::Commit;

/// A change whose intent is durable.
pub(super) struct Attempt {
    intent: Arc<Entry>,
    /// What puts the state back if nothing real changed.
    pub undo: Vec<Change>,
    began: Instant,
    /// How long it took to store the intent.
    commit_time: Duration,
}

impl Attempt {
    /// Commits `intent` together with `also`.
    pub(super) async fn begin(
        worker: &Worker<'_>,
        op: Op,
        intent: Entry,
        also: Vec<Change>,
        undo: Vec<Change>,
    ) -> Result<Attempt, Fault> {
        policies::before_steps(worker).await?;
        let halt = &worker.tools.calls.signals.halt;
        if halt.is_cancelled() {
            return Err(Fault::Halted);
        }
        let intent = Arc::new(intent);
        let changes = [Change::Put(intent.clone())].into_iter().chain(also).collect();
        let queued = Instant::now();
        let stored = worker.commit(Commit { changes, ..Commit::default() }).await;
        let began = Instant::now();
        let attempt = Attempt { intent, undo, began, commit_time: began - queued };
        // A commit that failed may still have landed, so it is undone too, by way of the recovery file.
        if stored.is_err() || halt.is_cancelled() {
            attempt.undo(worker).await;
            return Err(Fault::Halted);
        }
        worker.reporter().started(op, worker.urn);
        Ok(attempt)
    }

    /// Takes up an earlier run's attempt. There is nothing to undo: that this try fails says nothing of that one.
    pub(super) fn resumed(intent: Arc<Entry>) -> Attempt {
        Attempt { intent, undo: Vec::new(), began: Instant::now(), commit_time: Duration::ZERO }
    }

    pub(super) fn call(&self, worker: &Worker<'_>, timeout: Option<Duration>) -> Call {
        let key = self.intent.pending.map(|pending| worker.tools.ids.unique_text(pending.attempt));
        worker.tools.calls.changing(key.unwrap_or_default(), timeout)
    }

    /// Commits its result, which may be what a failed call has left.
    pub(super) async fn end(self, worker: &mut Worker<'_>, changes: Vec<Change>, succeeded: bool) -> Result<(), Fault> {
        let took = self.began.elapsed();
        worker.steps.iter_mut().for_each(|step| step.duration = Some(took));
        let commit = Commit { changes, history: worker.history(), ends: Some(self.intent), is_of_refresh: false };
        let stored = worker.tools.writer.commit(commit);
        // Where commits take longer than calls, free the slot now, so that the next change can share a commit with
        // this one. Its intent is queued behind this result, so no more changes are ever pending than there are slots.
        if succeeded && took < self.commit_time {
            worker.slot = None;
        }
        worker.await_stored(stored).await
    }

    /// Ends an attempt that left no object to record.
    pub(super) async fn fail(self, worker: &Worker<'_>, error: ProviderError) -> Fault {
        if error.kind() == ProviderErrorKind::UnknownOutcome {
            let intent = self.intent.pending.map_or("change", |pending| pending.intent.name());
            return error.reworded(|it| format!("{it}; the outcome is unknown, so the {intent} stays pending")).into();
        }
        self.undo(worker).await;
        error.into()
    }

    async fn undo(self, worker: &Worker<'_>) {
        worker
            .commit(Commit { changes: self.undo, history: Vec::new(), ends: Some(self.intent), is_of_refresh: false })
            .await
            .ok();
    }
}

/// What a new object takes the place of.
#[derive(Clone, Copy)]
pub(super) enum Predecessor<'a> {
    /// A hollow entry with the same key, or a live one with another.
    Replaced(&'a Arc<Entry>),
    /// The object that the last try of this very create has left, under another key.
    FailedTry(&'a Arc<Entry>),
}

impl<'a> Predecessor<'a> {
    fn entry(self) -> &'a Arc<Entry> {
        let (Predecessor::Replaced(entry) | Predecessor::FailedTry(entry)) = self;
        entry
    }
}

/// Makes the object of `entry` from the inputs as they were `written`.
pub(super) async fn create(
    worker: &mut Worker<'_>,
    caller: &Caller<'_>,
    entry: Entry,
    written: &Map,
    planned: Planned,
    earlier: Option<Predecessor<'_>>,
) -> Result<Registered, Fault> {
    let hollow = earlier.map(Predecessor::entry).filter(|old| old.key == entry.key);
    let predecessor = earlier.filter(|_| hollow.is_none());
    let (op, alteration) = match earlier {
        Some(Predecessor::Replaced(_)) => (Op::CreateReplacement, Alteration::Replaced),
        Some(Predecessor::FailedTry(_)) | None => (Op::Create, Alteration::None),
    };
    if worker.is_preview() {
        let registered = expected_answer(entry.key, None, &planned, alteration);
        return imagine(worker, entry, registered, predecessor.map(Predecessor::entry)).await;
    }
    let mut intent = entry.clone();
    intent.status = Status::Creating;
    intent.pending = Some(worker.tools.ids.fresh_attempt(Intent::Create));
    intent.object.outputs = planned.state.map_values(|_, value| with_unknowns_null(value));
    // Recovery finds the predecessor by its name.
    let is_renamed = |old: &&Arc<Entry>| {
        old.urn != entry.urn && package_of(old.urn.type_name()) == package_of(entry.urn.type_name())
    };
    let renamed = predecessor.map(Predecessor::entry).filter(is_renamed);
    let also = renamed.map(|old| Change::edit(old, |old| old.urn = entry.urn.clone()));
    let undo =
        [Some(hollow.cloned().map_or(Change::Remove(entry.key), Change::Put)), renamed.cloned().map(Change::Put)];
    let attempt =
        Attempt::begin(worker, op, intent, Vec::from_iter(also), undo.into_iter().flatten().collect()).await?;
    let accuracy = Accuracy::of(&planned);
    let request = CreateRequest::new(worker.urn.clone(), written.clone(), planned);
    let created = finish_create(worker, caller, attempt, entry, request, predecessor).await?;
    Ok(Registered { alteration, accuracy, ..created })
}

pub(super) async fn finish_create(
    worker: &mut Worker<'_>,
    caller: &Caller<'_>,
    attempt: Attempt,
    mut entry: Entry,
    request: CreateRequest,
    predecessor: Option<Predecessor<'_>>,
) -> Result<Registered, Fault> {
    let (call, written) = (attempt.call(worker, entry.options.timeouts.create), request.inputs.clone());
    let answer = worker.tools.calls.watch(worker.urn, "create", &call, caller.provider()?.create(request, &call)).await;
    let (object, failure) = match object_left(answer) {
        Ok(left) => left,
        Err(error) => return Err(attempt.fail(worker, error).await),
    };
    let object = caller.conceal(object);
    let concealer = Concealer::of(&entry).after(predecessor.map(|it| &**it.entry()));
    entry.object = concealer.conceal(object, &[&written, &entry.inputs, &unnamed(entry.secret_parts())]);
    if failure.is_none() {
        // A taint that the provider has given is not the hooks' to lift.
        worker.awaits_set_up &= !entry.object.tainted;
        entry.object.tainted |= worker.awaits_set_up;
    }
    entry.created = Some(SystemTime::now());
    entry.modified = entry.created;
    let has_one_id = predecessor.map(Predecessor::entry).is_some_and(|old| {
        old.exists() && old.kind == entry.kind && !old.object.id.is_null() && old.object.id.equivalent(&entry.object.id)
    });
    let also = predecessor.map(|predecessor| match predecessor {
        // The provider has finished the object that it had begun, which so keeps its entry.
        Predecessor::FailedTry(left) if has_one_id => Change::Remove(std::mem::replace(&mut entry.key, left.key)),
        Predecessor::FailedTry(old) | Predecessor::Replaced(old) => {
            // If the two have one id, deleting the old object may well delete the new one.
            entry.name_contested |= has_one_id;
            retire(old, &entry)
        }
    });
    commit_result(worker, attempt, entry, also, failure).await
}

/// Changes the object of the stored `old` into that of `entry`.
pub(super) async fn update(
    worker: &mut Worker<'_>,
    caller: &Caller<'_>,
    old: &Arc<Entry>,
    mut entry: Entry,
    request: PlanRequest,
    planned: Planned,
) -> Result<Registered, Fault> {
    if worker.is_preview() {
        let registered = expected_answer(entry.key, Some(&entry), &planned, Alteration::Updated);
        entry.inputs = planned.inputs;
        clear_doubts(&mut entry);
        return imagine(worker, entry, registered, None).await;
    }
    // Until the change has clearly ended, the object may be using its old or its new dependencies and secrets.
    let mut unfinished = entry.clone();
    unfinished.edges = widened(&old.edges, &entry.edges);
    unfinished.set_secret_parts(joined(entry.secret_parts(), old.secret_parts()));
    let mut intent = unfinished.clone();
    intent.pending = Some(worker.tools.ids.fresh_attempt(Intent::Update));
    intent.pending_secrets = planned.inputs.filtered(|_, value| value.has_secret());
    // A property with a stand-in goes back to its stored value. Noting another spelling of that would hide the one in doubt.
    note_attempt(&mut intent, changes_in(&entry, &planned).filtered(|name, _| !request.has_stand_in(name)));
    let still_in_doubt = intent.attempted().filtered(|name, _| intent.superseded().contains(name));
    note_attempt(&mut unfinished, still_in_doubt);
    let attempt = Attempt::begin(worker, Op::Update, intent, Vec::new(), vec![Change::Put(old.clone())]).await?;

    let call = attempt.call(worker, entry.options.timeouts.update);
    let (written, inputs) = (request.written.clone(), planned.inputs.clone());
    let promised = expected_answer(entry.key, Some(&entry), &planned, Alteration::Updated);
    let answer = caller.provider()?.update(UpdateRequest::new(request, planned), &call);
    let (mut object, failure) = match object_left(worker.tools.calls.watch(worker.urn, "update", &call, answer).await) {
        Ok(left) => left,
        Err(error) => return Err(attempt.fail(worker, error).await),
    };
    // An equal id is replaced too, so that one copy of it is kept.
    if object.id.is_null() || object.id == entry.object.id {
        object.id = entry.object.id.clone();
    }
    object.id = object.id.secret_if(entry.object.id.is_secret());
    if failure.is_some() {
        // The old inputs stay, so that the next run tries again.
        entry = unfinished;
        object.outputs = with_doubts_kept(&object.outputs, &entry);
    } else {
        clear_doubts(&mut entry);
        entry.inputs = inputs.clone();
        // What the new inputs mark in any case need not be kept. The provider's marks may only repeat the old ones.
        let unmarked = || {
            let revealed = Object::new(Value::Null, object.outputs.revealed());
            Concealer::of(&entry).conceal(revealed, &[&written, &inputs]).outputs
        };
        entry.set_secret_parts(joined(entry.secret_parts(), &still_repeated(old, &inputs, unmarked)));
    }
    let object = caller.conceal(object);
    entry.object = Concealer::of(&entry)
        .after(&**old)
        .conceal(object, &[&written, &inputs, &entry.inputs, entry.superseded(), &unnamed(entry.secret_parts())]);
    entry.modified = Some(SystemTime::now());
    let updated = commit_result(worker, attempt, entry, None, failure).await?;
    let accuracy = match promised.accuracy {
        Accuracy::AsPlanned if updated.departs_from(&promised) => Accuracy::Misplanned,
        as_promised => as_promised,
    };
    Ok(Registered { alteration: Alteration::Updated, accuracy, ..updated })
}

async fn commit_result(
    worker: &mut Worker<'_>,
    attempt: Attempt,
    mut entry: Entry,
    also: Option<Change>,
    failure: Option<ProviderError>,
) -> Result<Registered, Fault> {
    entry.init_errors = failure.as_ref().map(messages).unwrap_or_default();
    entry.took = Some(Duration::from_millis(attempt.began.elapsed().as_millis() as u64));
    worker.reporter().secrets.add_entry(&entry);
    let registered = Registered { changing: true, ..Registered::stored(&entry) };
    let stored =
        attempt.end(worker, [Change::Put(Arc::new(entry))].into_iter().chain(also).collect(), failure.is_none()).await;
    failure.map_or(stored.map(|()| registered), |error| Err(error.into()))
}

/// In a preview: notes what the entry would be.
pub(super) async fn imagine(
    worker: &mut Worker<'_>,
    mut entry: Entry,
    registered: Registered,
    predecessor: Option<&Arc<Entry>>,
) -> Result<Registered, Fault> {
    worker.steps.iter_mut().for_each(|step| step.duration = entry.took);
    entry.object.id = registered.id.clone();
    entry.object.outputs = registered.outputs.clone();
    let retired = predecessor.map(|old| retire(old, &entry));
    worker.store([Change::Put(Arc::new(entry))].into_iter().chain(retired).collect()).await?;
    Ok(registered)
}

/// The object that a change left, if any, and what went wrong all the same.
fn object_left(answer: provider::Result<Object>) -> provider::Result<(Object, Option<ProviderError>)> {
    let (mut object, mut failure) = match answer {
        Ok(object) => (object, None),
        Err(error) => (error.object().cloned().ok_or_else(|| error.clone())?, Some(error)),
    };
    if let Some(fault) = why_unstorable(&object) {
        let said = failure.iter().flat_map(messages).map(ProviderError::failed);
        return Err(said.fold(ProviderError::unknown_outcome(fault), ProviderError::and));
    }
    if object.outputs.has_unknown() {
        object.outputs = object.outputs.map_values(|_, value| with_unknowns_null(value));
        failure.get_or_insert(ProviderError::failed("the provider left outputs unknown, so they are stored as null"));
    }
    Ok((object, failure))
}
