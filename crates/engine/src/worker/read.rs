//! Looking at a stored object again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use stepwright_model::{Entry, Intent, Kind, Map, Op, Status, drift};

use super::caller::Caller;
use super::{Fault, Outcome, Worker, cut_off_update};
use crate::planner::Purpose;
use crate::planner::reads::without_what_was_tried;
use crate::planner::secrecy::{with_found, with_secret_parts};
use crate::provider::{self, ProviderErrorKind};
use crate::state::Change;
use crate::step::Detail;
use crate::{Code, Diagnostic, Drift, Remedy, Severity, Step};

/// A new object may take a moment to show. Taking it for gone would orphan it.
const PAUSES_BEFORE_GONE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// Marks an object as unfinished, so that the next run updates it whatever the program says.
const UPDATE_CUT_OFF: &str = "an update was cut off";

pub(super) enum Sight {
    Found {
        entry: Box<Entry>,
        /// See [`Found::matches_inputs`](provider::Found::matches_inputs).
        matches_inputs: bool,
    },
    Gone,
    /// The provider cannot read objects of this type.
    Unreadable,
}

impl Sight {
    pub(super) fn into_entry(self) -> Option<Entry> {
        if let Sight::Found { entry, .. } = self { Some(*entry) } else { None }
    }
}

pub(super) async fn read(worker: &mut Worker<'_>, stored: &Arc<Entry>, purpose: Purpose) -> Result<Outcome, Fault> {
    let caller = Caller::for_stored(worker.tools, stored).await?;
    if let Purpose::Refresh = purpose {
        worker.reporter().started(Op::Refresh, worker.urn);
    }
    let prior = caller.upgrade(stored).await?;
    let entry = match purpose {
        Purpose::Refresh => refresh(worker, &caller, stored, &prior).await?,
        Purpose::Pending { has_users } => after_pending(worker, &caller, &prior, has_users).await?,
        Purpose::Unfinished => Some(after_partial_failure(worker, &caller, &prior).await),
        Purpose::Contested => Some(match look_patiently(worker, &caller, &prior).await? {
            Sight::Gone => hollow(stored),
            Sight::Found { .. } | Sight::Unreadable => Entry::clone(stored),
        }),
        Purpose::Verify { shares_an_id, is_last_check } => {
            let mut entry = verify(worker, &caller, stored, &prior, shares_an_id).await?;
            entry.name_contested &= !is_last_check;
            Some(entry)
        }
    };
    match entry {
        Some(entry) if entry == **stored => {}
        Some(entry) => worker.store(vec![Change::Put(Arc::new(entry))]).await?,
        None => worker.store(vec![Change::Remove(stored.key)]).await?,
    }
    Ok(Outcome::Done)
}

/// `prior` is the `stored` entry as its provider has upgraded it.
async fn refresh(
    worker: &mut Worker<'_>,
    caller: &Caller<'_>,
    stored: &Entry,
    prior: &Entry,
) -> Result<Option<Entry>, Fault> {
    let entry = match look(worker, caller, prior).await? {
        Sight::Found { entry, matches_inputs: true } if prior.kind == Kind::Managed => {
            worker.steps.push(Step { effect: Op::Same, ..Step::new(Op::Refresh, worker.urn) });
            return Ok(Some(*entry));
        }
        Sight::Found { entry, .. } => Some(*entry),
        Sight::Unreadable => Some(prior.clone()),
        Sight::Gone => None,
    };
    let (after, step) = (entry.as_ref().map(|entry| &entry.object.outputs), Step::new(Op::Refresh, worker.urn));
    // An output that only a newer provider has is filled in by this read, and nobody has changed it.
    let is_added = |name: &str, _: &_| !stored.object.outputs.contains(name) && prior.object.outputs.contains(name);
    let before =
        &after.iter().fold(prior.object.outputs.clone(), |before, after| before.merged(&after.filtered(is_added)));
    let ignored = prior.options.ignore_changes.clone();
    worker.steps.push(match after {
        None => Step { effect: Op::Delete, ..step },
        Some(after) if drift(before, after, &ignored).is_empty() => Step { effect: Op::Same, ..step },
        Some(after) => Step { effect: Op::Update, ..step }
            .showing((before.clone(), after.clone()))
            .detailed(Detail { ignored, ..Detail::default() }),
    });
    let has_drifted = after.is_none_or(|after| !drift(before, after, &[]).is_empty());
    if has_drifted && prior.kind == Kind::Managed && prior.status == Status::Live {
        let (op, after) = after.map_or((Op::Delete, Map::new()), |after| (Op::Update, after.clone()));
        let drift = Drift { op, urn: worker.urn.clone(), previous_urn: None, before: before.clone(), after };
        worker.reporter().edit(|report| report.drift.push(drift));
    }
    Ok(entry)
}

async fn after_pending(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    prior: &Entry,
    has_users: bool,
) -> Result<Option<Entry>, Fault> {
    let intent = prior.pending.map(|pending| pending.intent);
    let sight = match intent {
        Some(Intent::Update) => cut_off_update::find(worker, caller, prior).await?,
        _ => look(worker, caller, prior).await?,
    };
    let mut entry = match sight {
        Sight::Found { entry, .. } => *entry,
        // The entry keeps its users' edges for a successor.
        Sight::Gone if has_users && prior.status == Status::Live && prior.kind == Kind::Managed => hollow(prior),
        Sight::Gone => return Ok(None),
        // It must be assumed that the change is half done.
        Sight::Unreadable => {
            let mut entry = prior.clone();
            entry.set_attempted(Map::new());
            match intent {
                Some(Intent::Delete) => (entry.object.tainted, entry.in_doubt) = (true, true),
                _ => entry.init_errors = vec![UPDATE_CUT_OFF.into()],
            }
            entry
        }
    };
    entry.pending = None;
    entry.pending_secrets = Map::new();
    Ok(Some(entry))
}

/// It stays unfinished whatever is found. If nothing is, that proves nothing: a provider that failed to
/// rename an object may have stored the new name as its id, while the object still has the old one.
async fn after_partial_failure(worker: &Worker<'_>, caller: &Caller<'_>, prior: &Entry) -> Entry {
    let is_found = |sight: &provider::Result<Sight>, wanted: &Entry| match sight {
        Ok(Sight::Found { entry, .. }) => entry.object.id.equivalent(&wanted.object.id),
        _ => false,
    };
    let mut sight = look(worker, caller, prior).await;
    // A rename may have failed because the new name is another object's, which is then the one that is found.
    if let Some(untried) = without_what_was_tried(prior).filter(|_| !is_found(&sight, prior)) {
        sight = Some(look(worker, caller, &untried).await).filter(|it| is_found(it, &untried)).unwrap_or(sight);
    }
    match sight {
        Ok(Sight::Found { mut entry, .. }) => {
            entry.init_errors.clone_from(&prior.init_errors);
            return *entry;
        }
        Ok(Sight::Gone) => {
            let why = "its object is not found, and its last change did not finish, so the object may have another name \
                       than the state says. If it is gone, have the stack refreshed or forget it";
            worker.say(Diagnostic::warning(Code::Vanished, why).with(Remedy::Forget { name: prior.urn.to_string() }));
        }
        Ok(Sight::Unreadable) | Err(_) => {}
    }
    prior.clone()
}

async fn verify(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    stored: &Entry,
    prior: &Entry,
    shares_an_id: bool,
) -> Result<Entry, Fault> {
    match look_patiently(worker, caller, prior).await? {
        Sight::Gone => {
            let why = format!(
                "its object {} has vanished, perhaps because one that this run deleted had its name or held it; the \
                 next run makes it again. To avoid this, give a renamed resource `aliases`, and let one that keeps \
                 its real name be deleted before it is replaced",
                prior.object.id
            );
            worker.say(Diagnostic::error(Code::Vanished, why).with(Remedy::UpAgain));
            return Ok(hollow(stored));
        }
        Sight::Unreadable if shares_an_id => {
            let why = "an object with its id was deleted in this run, and its provider cannot read it; see that it is still there";
            worker.say(Diagnostic::warning(Code::Vanished, why));
        }
        Sight::Found { .. } | Sight::Unreadable => {}
    }
    Ok(stored.clone())
}

pub(super) async fn look(worker: &Worker<'_>, caller: &Caller<'_>, prior: &Entry) -> provider::Result<Sight> {
    let seen = match caller.read(prior).await {
        Err(error) if error.kind() == ProviderErrorKind::Unsupported => return Ok(Sight::Unreadable),
        seen => seen?,
    };
    let Some(seen) = seen else { return Ok(Sight::Gone) };
    seen.init_errors.iter().for_each(|problem| worker.say(Diagnostic::new(Severity::Warning, None, problem)));
    let provider::Found { matches_inputs, may_miss_changes, .. } = seen.found;
    let mut entry = with_found(prior, seen.found);
    entry.init_errors = seen.init_errors;
    let was_cut_off =
        prior.pending.is_some_and(|pending| pending.intent == Intent::Update) || prior.init_errors == [UPDATE_CUT_OFF];
    if was_cut_off && may_miss_changes && entry.init_errors.is_empty() {
        entry.init_errors.push(UPDATE_CUT_OFF.into());
    }
    if !prior.object.outputs.equivalent(&entry.object.outputs) || !prior.inputs.equivalent(&entry.inputs) {
        entry.modified = Some(SystemTime::now());
        // An object may come to repeat another resource's secret, as a role does the policy that is put in it.
        let secrets = &worker.reporter().secrets;
        let mut repeated = secrets.newly_in(&prior.object.outputs, &entry.object.outputs);
        repeated.retain(|secret| !prior.options.exact_secrets || secrets.stands_alone(secret));
        entry = with_secret_parts(entry, &repeated);
    }
    Ok(Sight::Found { entry: Box::new(entry), matches_inputs })
}

/// Reads an entry that is only a guess, and which the provider may therefore refuse.
pub(super) async fn read_guess(
    worker: &Worker<'_>,
    caller: &Caller<'_>,
    guess: &Entry,
) -> Result<Option<Entry>, Fault> {
    match look(worker, caller, guess).await {
        Err(error) if error.may_pass() => Err(error.into()),
        sight => Ok(sight.ok().and_then(Sight::into_entry)),
    }
}

async fn look_patiently(worker: &Worker<'_>, caller: &Caller<'_>, prior: &Entry) -> Result<Sight, Fault> {
    for pause in PAUSES_BEFORE_GONE {
        match look(worker, caller, prior).await? {
            Sight::Gone => worker
                .tools
                .calls
                .signals
                .cancel
                .run_until_cancelled(tokio::time::sleep(pause))
                .await
                .ok_or(Fault::Halted)?,
            sight => return Ok(sight),
        }
    }
    Ok(look(worker, caller, prior).await?)
}

fn hollow(entry: &Entry) -> Entry {
    let mut entry = entry.clone();
    entry.status = Status::Hollow;
    entry
}
