//! Finishing, or resolving by a person's word, a change that was cut off.

use std::sync::Arc;
use std::time::SystemTime;

use stepwright_model::{Entry, Map, Object, Op, Snapshot, Status, Value};

use super::apply::{Attempt, Predecessor, finish_create, imagine};
use super::caller::Caller;
use super::read::read_guess;
use super::search::own_keys;
use super::{Fault, Outcome, Resolution, Verdict, Worker, cut_off_update, policies};
use crate::planner::attempted::{not_imported, unreadable, with_unreadable, with_values};
use crate::planner::managed::expected_answer;
use crate::planner::overriding::overridden;
use crate::planner::secrecy::{Concealer, unnamed};
use crate::planner::{Owners, Ownership, retire, sides};
use crate::provider::{CreateRequest, ProviderErrorKind};
use crate::registered::Alteration;
use crate::state::Change;
use crate::step::Detail;
use crate::{Code, Diagnostic, Remedy, Step};

/// Repeats the create with its recorded inputs and idempotency key, where that is safe.
pub(super) async fn resume(
    worker: &mut Worker<'_>,
    intent: &Arc<Entry>,
    predecessor: Option<&Arc<Entry>>,
) -> Result<Outcome, Fault> {
    let caller = Caller::new(worker.tools, worker.urn, intent.edges.provider).await?;
    if !caller.provider()?.repeats_creates_safely(worker.urn.type_name()) {
        return Ok(Outcome::Done);
    }
    let planned = caller.plan(&caller.request(&intent.inputs, &intent.options, None)).await?;
    let op = if predecessor.is_some() { Op::CreateReplacement } else { Op::Create };
    let detail = Detail { reason: Some("its create was cut off, and is safe to repeat".into()), ..Detail::default() };
    worker.steps.extend(predecessor.map(|_| Step::new(op, worker.urn)));
    let step = Step::new(if predecessor.is_some() { Op::Replace } else { op }, worker.urn);
    worker.steps.push(step.showing(sides(predecessor.map(|old| &**old), &planned)).detailed(detail));

    let entry = confirmed(intent);
    if worker.is_preview() {
        imagine(worker, entry, expected_answer(intent.key, None, &planned, Alteration::None), predecessor).await?;
    } else {
        policies::before_steps(worker).await?;
        worker.reporter().started(op, worker.urn);
        let request =
            CreateRequest { repeated: true, ..CreateRequest::new(worker.urn.clone(), intent.inputs.clone(), planned) };
        let is_failed_try = |old: &Entry| !old.init_errors.is_empty() && old.inputs.equivalent(&intent.inputs);
        let earlier = predecessor
            .map(|old| if is_failed_try(old) { Predecessor::FailedTry(old) } else { Predecessor::Replaced(old) });
        finish_create(worker, &caller, Attempt::resumed(intent.clone()), entry, request, earlier).await?;
    }
    Ok(Outcome::Resumed)
}

pub(super) async fn resolve(worker: &mut Worker<'_>, resolution: &Resolution) -> Result<Outcome, Fault> {
    let Resolution { intent, predecessor, verdict, snapshot } = resolution;
    if intent.status != Status::Creating {
        return cut_off_update::resolve(worker, resolution).await;
    }
    let mut entry = match verdict {
        Verdict::Absent => return store_absent(worker, intent, snapshot).await,
        Verdict::Made(id) => made(worker, intent, id, snapshot).await?,
        Verdict::Finished => finished(worker, intent).await?,
        Verdict::Found(entry) => {
            let caller = Caller::new(worker.tools, worker.urn, intent.edges.provider).await?;
            keeping_unreadable(worker, &caller, intent, Entry::clone(entry)).await?
        }
    };
    entry.created = Some(SystemTime::now());
    entry.modified = entry.created;
    worker.steps.push(Step::new(Op::Import, worker.urn));
    let retired = predecessor.as_ref().map(|old| retire(old, &entry));
    worker.store([Change::Put(Arc::new(entry))].into_iter().chain(retired).collect()).await?;
    Ok(Outcome::Done)
}

pub(super) async fn store_absent(
    worker: &mut Worker<'_>,
    intent: &Entry,
    snapshot: &Snapshot,
) -> Result<Outcome, Fault> {
    let hollow = Change::edit(&confirmed(intent), |entry| entry.status = Status::Hollow);
    let has_users = snapshot.users(intent.key).next().is_some();
    worker.store(vec![if has_users { hollow } else { Change::Remove(intent.key) }]).await?;
    Ok(Outcome::Done)
}

/// The entry of a create whose object, if it has one at all, cannot be looked up.
async fn finished(worker: &Worker<'_>, intent: &Entry) -> Result<Entry, Fault> {
    let id = Value::from(worker.tools.ids.unique_text(intent.pending.map_or(0, |pending| pending.attempt)));
    let caller = Caller::new(worker.tools, worker.urn, intent.edges.provider).await?;
    let mut object = match caller.import(&id, &own_keys(intent)).await {
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => Object::new(&id, Map::new()),
        // With nothing real behind a type, its provider finds an object under any id.
        Ok(Some(seen)) => seen.found.object,
        // The next refresh would find nothing under a made-up id, and lose the real object.
        Ok(None) | Err(_) => {
            let why = "its objects have ids of their own, so it must be resolved with that of the one that was made";
            let remedy = Remedy::Resolve { name: worker.urn.to_string() };
            return Err(Diagnostic::error(Code::InvalidRequest, why).about(worker.urn).with(remedy).into());
        }
    };
    let planned = &intent.object.outputs;
    let id_among_outputs =
        planned.filtered(|name, value| name == "id" && value.is_null()).map_values(|_, _| id.clone());
    object.outputs = overridden(&object.outputs, &planned.merged(&id_among_outputs));
    worker.say(Diagnostic::info(Code::Message, "any output that only its create could tell is null"));
    let mut entry = confirmed(intent);
    entry.object = object;
    Ok(entry)
}

async fn made(worker: &Worker<'_>, intent: &Entry, id: &Value, snapshot: &Snapshot) -> Result<Entry, Fault> {
    check_id(intent, id)?;
    let caller = Caller::new(worker.tools, worker.urn, intent.edges.provider).await?;
    let mut entry = confirmed(intent);
    let object = match caller.import(id, &intent.inputs).await {
        Ok(Some(seen)) => seen.found.object,
        Ok(None) => return Err(no_such_object(intent, id)),
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => {
            let why = "its provider cannot look it up, so it is recorded as tainted: the next run deletes it and makes it again";
            worker.say(Diagnostic::warning(Code::CannotImport, why));
            let mut object = Object::new(id, intent.object.outputs.clone());
            (object.tainted, entry.in_doubt) = (true, true);
            object
        }
        Err(error) => return Err(error.into()),
    };
    entry.object = Concealer::of(&entry).conceal(object, &[&entry.inputs, &unnamed(entry.secret_parts())]);
    check_unowned(&entry, id, snapshot)?;
    let mut entry = keeping_unreadable(worker, &caller, intent, entry).await?;
    if !entry.superseded().is_empty() {
        // What only a create can set is as this one set it, since a person says that it made the object.
        let in_doubt = with_values(&entry, entry.superseded());
        let planned = caller.plan(&caller.request(&intent.inputs, &intent.options, Some(&in_doubt))).await;
        let forcing = planned.map(|it| it.forcing).unwrap_or_default();
        entry.set_superseded(
            entry.superseded().filtered(|name, _| forcing.iter().all(|it| it.property() != Some(name))),
        );
    }
    Ok(entry)
}

/// The `imported` entry, with the values of `meant` that an import cannot get. A read tells which those are: it repeats
/// them as they are given to it, and corrects the others.
pub(super) async fn keeping_unreadable(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    meant: &Entry,
    imported: Entry,
) -> Result<Entry, Fault> {
    let missing = not_imported(meant, &imported);
    let read =
        if missing.is_empty() { None } else { read_guess(worker, caller, &with_values(&imported, &missing)).await? };
    let values = read.map_or_else(Map::new, |read| unreadable(&missing, &imported, &read));
    Ok(with_unreadable(imported, meant, &values))
}

pub(super) fn check_id(intent: &Entry, id: &Value) -> Result<(), Fault> {
    match id.as_str() {
        None | Some("") => Err(refusal(intent, Code::InvalidRequest, "the id must be a string that is not empty")),
        Some(_) => Ok(()),
    }
}

pub(super) fn check_unowned(entry: &Entry, id: &Value, snapshot: &Snapshot) -> Result<(), Fault> {
    if let Ownership::Of(owner) = Owners::default().owner_of(entry, id, snapshot, |key| snapshot.get(key).cloned())
        && let Some(owner) = snapshot.get(owner).filter(|owner| owner.key != entry.key)
    {
        let why = format!("the object with the id {id} already belongs to {}", owner.urn);
        return Err(refusal(entry, Code::AlreadyOwned, &why));
    }
    Ok(())
}

pub(super) fn no_such_object(intent: &Entry, id: &Value) -> Fault {
    refusal(intent, Code::NoSuchObject, &format!("there is no {} with the id {id}", intent.urn.type_name()))
}

pub(super) fn refusal(intent: &Entry, code: Code, why: &str) -> Fault {
    Diagnostic::error(code, why).about(&intent.urn).into()
}

pub(super) fn confirmed(intent: &Entry) -> Entry {
    let mut entry = intent.clone();
    (entry.status, entry.pending, entry.pending_secrets) = (Status::Live, None, Map::new());
    entry
}
