//! Settling creates that were cut off: by a person's word, or by a search.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Intent, Key, Kind, Op, Snapshot, Status, Urn, Value};

use super::Request;
use super::recover::predecessor;
use super::runner::{Runner, Stopped};
use super::settings::ask_program;
use crate::planner::search::{are_surely_distinct, ids_to_try};
use crate::planner::{Owners, Ownership};
use crate::state::find;
use crate::worker::{Outcome, Resolution, Searched, Task, Verdict};
use crate::{Code, Diagnostic, Error, Finding, SearchResult};

/// Takes a person's word on the cut-off create of the resource with this name, or on all of them.
pub(super) async fn resolve(
    request: &Request,
    runner: &mut Runner,
    stored: Snapshot,
    name: Option<&str>,
    verdict: &Verdict,
) -> Result<(), Stopped> {
    let intents = match name {
        None => cut_off(&stored).collect(),
        Some(name) => vec![intent_of(&stored, name).map_err(|refusal| runner.refuse(refusal))?],
    };
    if !matches!(verdict, Verdict::Absent) {
        ask_program(request, &runner.tools, &stored).await.map_err(|error| runner.refuse(error.to_diagnostic()))?;
    }
    runner.run_all(intents.into_iter().map(|intent| resolution(&stored, intent, verdict.clone()))).await;
    Ok(())
}

fn cut_off(stored: &Snapshot) -> impl Iterator<Item = &Arc<Entry>> {
    stored.entries().filter(|entry| entry.status == Status::Creating)
}

fn intent_of<'a>(stored: &'a Snapshot, name: &'a str) -> Result<&'a Arc<Entry>, Diagnostic> {
    let entries = find(stored, name).map_err(|error| error.to_diagnostic())?;
    entries.into_iter().find(|entry| entry.status == Status::Creating).ok_or_else(|| {
        let message = format!("{name} has no pending create; the next run reads a pending update or delete by itself");
        Diagnostic::error(Code::InvalidRequest, message)
    })
}

fn resolution(stored: &Snapshot, intent: &Arc<Entry>, verdict: Verdict) -> Task {
    let predecessor = predecessor(stored, intent);
    Task::Resolve(Box::new(Resolution { intent: intent.clone(), predecessor, verdict, snapshot: stored.clone() }))
}

/// Looks for the object of each cut-off create, and takes those that match and have no owner.
pub(super) async fn search(request: &Request, runner: &mut Runner, stored: Snapshot) -> Result<(), Stopped> {
    if cut_off(&stored).next().is_none() {
        return Ok(());
    }
    ask_program(request, &runner.tools, &stored).await.map_err(|error| runner.refuse(error.to_diagnostic()))?;
    runner.tools.connections.make_room_for_stored(&stored).await;
    let outcomes = runner.run_all(cut_off(&stored).cloned().map(Task::Search)).await;
    if runner.is_halted() {
        return Err(Stopped);
    }
    let searched = |(key, outcome)| if let Outcome::Searched(it) = outcome { Some((key, *it)) } else { None };
    let searches: Vec<(Key, Searched)> = outcomes.into_iter().filter_map(searched).collect();
    let found: Vec<&(Entry, Value)> = searches.iter().filter_map(|(_, it)| it.found.as_ref()).collect();
    let mut owners = owners_in_other_stacks(request, &found).await.map_err(|it| runner.refuse(it.to_diagnostic()))?;
    owners.extend(owners_in_this_stack(&stored, &searches));

    let is_shown = |urn: &Urn| {
        request
            .plan
            .as_ref()
            .is_none_or(|plan| plan.report().steps.iter().any(|it| it.op == Op::Import && it.urn == *urn))
    };
    let (mut findings, mut taken) = (Vec::new(), Vec::new());
    for (key, Searched { result, found }) in searches {
        let intent = stored.get(key).expect("only stored creates are searched for");
        let result = match (found, owners.remove(&key)) {
            (Some((entry, _)), Some(owner)) => SearchResult::Owned { id: entry.object.id, owner },
            (Some((entry, _)), None) if matches!(result, SearchResult::Match { .. }) && is_shown(&intent.urn) => {
                taken.push(resolution(&stored, intent, Verdict::Found(Arc::new(entry))));
                result
            }
            _ if matches!(result, SearchResult::Match { .. }) => {
                SearchResult::Unknown { reason: "it has appeared since the preview; search again".into() }
            }
            _ => result,
        };
        findings.push(Finding { urn: intent.urn.clone(), result });
    }
    findings.sort_by(|a, b| (a.urn.name(), &a.urn).cmp(&(b.urn.name(), &b.urn)));
    runner.reporter().edit(|report| report.findings = findings);
    runner.run_all(taken).await;
    Ok(())
}

/// For each create whose object is, or may be, that of a stored resource or of another create: that one.
fn owners_in_this_stack(stored: &Snapshot, searches: &[(Key, Searched)]) -> HashMap<Key, Urn> {
    let is_match = |it: &&Searched| matches!(it.result, SearchResult::Match { .. });
    let matches = searches.iter().map(|(_, it)| it).filter(is_match).filter_map(|it| Some(&it.found.as_ref()?.0));
    let others = by_id(matches.chain(stored.entries().map(|it| &**it).filter(|it| it.kind == Kind::External)));
    let mut index = Owners::default();
    let owner_of = |(entry, by): &(Entry, Value)| {
        let stored_owners = match index.owner_of(entry, by, stored, |key| stored.get(key).cloned()) {
            Ownership::Of(owner) => return Some((entry.key, stored.get(owner)?.urn.clone())),
            Ownership::Perhaps(owners) => owners.into_iter().filter_map(|key| stored.get(key).map(|it| &**it)),
        };
        let mut candidates = stored_owners.chain(others.get(&id_of(entry)).into_iter().flatten().copied());
        let owner = candidates.find(|other| other.key != entry.key && !are_surely_distinct(entry, other))?;
        Some((entry.key, owner.urn.clone()))
    };
    searches.iter().filter_map(|(_, it)| it.found.as_ref()).filter_map(owner_of).collect()
}

/// Other settings prove nothing: another login or host name may reach the same server. So an object may be another
/// stack's whenever that has, or was creating, one with its id.
async fn owners_in_other_stacks(request: &Request, found: &[&(Entry, Value)]) -> Result<HashMap<Key, Urn>, Error> {
    let (own, mut owners) = (&request.launcher.stack, HashMap::new());
    if found.is_empty() {
        return Ok(owners);
    }
    let mut of_type = HashMap::<_, Vec<_>>::new();
    found.iter().for_each(|(entry, _)| of_type.entry(entry.urn.type_name()).or_default().push(entry));
    let mut of_id = by_id(found.iter().map(|(entry, _)| entry));
    found.iter().for_each(|(entry, by)| of_id.entry((entry.urn.type_name(), by.revealed())).or_default().push(entry));
    // Two types may be names for one, as `aws_lb` and `aws_alb` are.
    let of_arn: HashMap<&str, &Entry> = found.iter().filter_map(|(entry, _)| Some((arn_of(entry)?, entry))).collect();
    let ids_of = |it: &Entry| match it.status {
        _ if it.kind != Kind::Managed || !of_type.contains_key(it.urn.type_name()) => Vec::new(),
        Status::Creating => ids_to_try(it),
        _ if it.exists() && it.object.id.is_null() => ids_to_try(it),
        _ => Vec::from_iter(it.exists().then(|| it.object.id.clone())),
    };
    let may_have_secret_id = |it: &Entry| {
        let is_secret = it.object.id.is_secret() || (it.status == Status::Creating && it.inputs.has_secret());
        is_secret && it.kind == Kind::Managed && of_type.contains_key(it.urn.type_name())
    };
    for stack in
        own.engine().stacks().await?.iter().filter(|it| it.project() == own.project() && it.name() != own.name())
    {
        let (mut theirs, mut knows_secrets) = (stack.snapshot_without_secrets().await?, true);
        if theirs.entries().any(|it| may_have_secret_id(it)) {
            match stack.snapshot().await {
                Ok(opened) => theirs = opened,
                Err(_) => knows_secrets = false,
            }
        }
        for other in theirs.entries() {
            let type_name = other.urn.type_name();
            // An id that cannot be opened may be that of any object of its type. So may one that an update was changing.
            let may_be_renamed = other.pending.is_some_and(|it| it.intent == Intent::Update);
            let candidates: Vec<&Entry> = match may_be_renamed || (may_have_secret_id(other) && !knows_secrets) {
                true => of_type.get(type_name).cloned().unwrap_or_default(),
                false => ids_of(other)
                    .iter()
                    .flat_map(|id| of_id.get(&(type_name, id.revealed())))
                    .flatten()
                    .copied()
                    .collect(),
            };
            let shared = candidates.into_iter().filter(|it| !are_surely_distinct(it, other));
            let with_its_arn = arn_of(other).filter(|_| other.kind == Kind::Managed).and_then(|arn| of_arn.get(arn));
            owners.extend(shared.chain(with_its_arn.copied()).map(|it| (it.key, other.urn.clone())));
        }
    }
    Ok(owners)
}

fn arn_of(entry: &Entry) -> Option<&str> {
    entry.object.outputs["arn"].as_str().filter(|arn| !arn.is_empty())
}

fn id_of(entry: &Entry) -> (&str, Value) {
    (entry.urn.type_name(), entry.object.id.revealed())
}

fn by_id<'a>(entries: impl Iterator<Item = &'a Entry>) -> HashMap<(&'a str, Value), Vec<&'a Entry>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    entries.for_each(|entry| index.entry(id_of(entry)).or_default().push(entry));
    index
}
