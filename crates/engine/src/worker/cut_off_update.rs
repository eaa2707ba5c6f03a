//! Learning what came of an update that was cut off: which object is the resource's now, and what it may have.

use std::sync::Arc;

use stepwright_model::{Entry, Map, Op, Value};

use super::caller::Caller;
use super::read::{Sight, look, read_guess};
use super::recover::{check_id, check_unowned, confirmed, keeping_unreadable, no_such_object, refusal, store_absent};
use super::search::own_keys;
use super::{Fault, Outcome, Resolution, Verdict, Worker};
use crate::planner::attempted::{not_seen, unreadable, with_null_outputs_for, with_values};
use crate::planner::new_id::{may_be_its_object, renamed, renamed_to};
use crate::planner::secrecy::with_found;
use crate::provider::Found;
use crate::state::Change;
use crate::{Code, Diagnostic, Remedy, Step};

/// Looks for the object under its old name, and under the one that the update was to give it. It never gives
/// [`Sight::Gone`]: an update deletes nothing, so a missing object more likely has a new id.
pub(super) async fn find(worker: &Worker<'_>, caller: &Caller<'_>, prior: &Entry) -> Result<Sight, Fault> {
    let old = match look(worker, caller, prior).await {
        Ok(Sight::Unreadable) => return Ok(Sight::Unreadable),
        Err(error) if error.may_pass() => return Err(error.into()),
        sight => sight.map(Sight::into_entry),
    };
    let new = match renamed(prior) {
        Some(renamed) => read_guess(worker, caller, &renamed).await?,
        None => None,
    };
    let fits = |found: &Entry| may_be_its_object(prior, &found.object);
    let found = match (old, new) {
        (Ok(Some(old)), Some(new)) if !old.object.id.equivalent(&new.object.id) => match (fits(&old), fits(&new)) {
            (true, false) => old,
            (false, true) => new,
            _ => return Err(ask(prior, format!("both {} and {} exist", old.object.id, new.object.id))),
        },
        (Ok(Some(old)), _) => old,
        (_, Some(new)) if fits(&new) => new,
        (Ok(None), _) => return Err(ask(prior, format!("there is no object with the id {}", prior.object.id))),
        (Err(error), _) => return Err(error.into()),
    };
    Ok(Sight::Found { entry: Box::new(noting_doubts(worker, caller, prior, found).await?), matches_inputs: false })
}

/// Takes a person's word on where the object is, once a read has borne it out.
pub(super) async fn resolve(worker: &mut Worker<'_>, resolution: &Resolution) -> Result<Outcome, Fault> {
    let Resolution { intent, verdict, snapshot, .. } = resolution;
    let caller = Caller::for_stored(worker.tools, intent).await?;
    let prior = caller.upgrade(intent).await?;
    match verdict {
        Verdict::Made(id) => {
            check_id(intent, id)?;
            let found = with_id(worker, &caller, &prior, id).await?.ok_or_else(|| no_such_object(intent, id))?;
            check_unowned(&found, id, snapshot)?;
            let entry = confirmed(&found);
            worker.steps.push(Step::new(Op::Import, worker.urn));
            worker.store(vec![Change::Put(Arc::new(entry))]).await?;
            Ok(Outcome::Done)
        }
        // A person may mean by "absent" only that the update did not happen.
        Verdict::Absent => match find(worker, &caller, &prior).await {
            Ok(_) => Err(needs_no_resolving(intent)),
            Err(Fault::HeldBack(_)) => match look(worker, &caller, &prior).await? {
                Sight::Gone => store_absent(worker, intent, snapshot).await,
                _ => Err(refusal(
                    intent,
                    Code::InvalidRequest,
                    "an object has its old id; resolve it with an id instead",
                )),
            },
            Err(fault) => Err(fault),
        },
        Verdict::Finished | Verdict::Found(_) => Err(has_no_pending_create(intent)),
    }
}

/// The entry with the object that has this id. A read comes first, since it keeps the values that an import cannot get.
async fn with_id(worker: &Worker<'_>, caller: &Caller<'_>, prior: &Entry, id: &Value) -> Result<Option<Entry>, Fault> {
    let unchanged = id.equivalent(&prior.object.id).then(|| prior.clone());
    for guess in unchanged.into_iter().chain([renamed_to(prior, id)]) {
        if let Some(found) = read_guess(worker, caller, &guess).await? {
            return noting_doubts(worker, caller, prior, found).await.map(Some);
        }
    }
    // A read may go by a property that the update has changed, where an import goes by the id alone.
    let Some(seen) = caller.import(id, &own_keys(prior)).await? else { return Ok(None) };
    let imported = with_found(prior, Found { inputs: None, ..seen.found });
    keeping_unreadable(worker, caller, prior, imported).await.map(Some)
}

fn needs_no_resolving(intent: &Entry) -> Fault {
    let why = "it has no pending create, and the next run reads its pending update by itself";
    refusal(intent, Code::InvalidRequest, why)
}

/// For an answer that only a create can take. No read has been tried, so the update may still need resolving.
fn has_no_pending_create(intent: &Entry) -> Fault {
    let why = "it has no pending create. The next run reads its pending update, and if that cannot find the object, it must \
               be resolved with its id or as absent";
    refusal(intent, Code::InvalidRequest, why)
}

/// `found`, with what the update attempted and the provider cannot read back. A second read tells which that is.
async fn noting_doubts(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    prior: &Entry,
    mut found: Entry,
) -> Result<Entry, Fault> {
    // What is unfinished is updated again in any case.
    let unseen = if found.init_errors.is_empty() { not_seen(prior, &found) } else { Map::new() };
    let mut doubts = Map::new();
    let mut to_try = vec![unseen];
    while let Some(values) = to_try.pop().filter(|values| !values.is_empty()) {
        match read_as_if_set(worker, caller, &found, &values).await? {
            Some(second) => {
                let repeated = unreadable(&values, &found, &second);
                found =
                    with_null_outputs_for(&found, &repeated.filtered(|name, _| second.object.outputs.contains(name)));
                doubts = doubts.merged(&repeated);
            }
            // One value that the provider refuses, or that leads it away from the object, must not hide the others.
            None if values.len() > 1 => {
                to_try.extend(values.iter().map(|(name, value)| Map::from([(name.clone(), value.clone())])));
            }
            None => {}
        }
    }
    found.set_attempted(doubts);
    Ok(found)
}

/// Reads the entry as if these `values` had been set. They are among the outputs too, unless the provider refuses that.
async fn read_as_if_set(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    entry: &Entry,
    values: &Map,
) -> Result<Option<Entry>, Fault> {
    let with_nulls = with_null_outputs_for(entry, values);
    match read_guess(worker, caller, &with_values(&with_nulls, values)).await? {
        None if with_nulls != *entry => read_guess(worker, caller, &with_values(entry, values)).await,
        read => Ok(read),
    }
}

/// Leaves the update pending, for a person to resolve.
fn ask(entry: &Entry, finding: String) -> Fault {
    let why = format!(
        "its update was cut off, and now {finding}. The update may have changed the id, so look for the object and \
         resolve the update: with the id that it has now, or as absent"
    );
    let name = entry.urn.to_string();
    let diagnostic = Diagnostic::warning(Code::ChangePending, why).about(&entry.urn);
    Fault::HeldBack(diagnostic.with(Remedy::Resolve { name: name.clone() }).with(Remedy::ResolveAbsent { name }))
}
