//! Settling changes that were cut off: by a person's word, or by a search.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Entry, Intent, Key, Op, Snapshot, Status, Urn};

use super::Request;
use super::recover::predecessor;
use super::runner::{Runner, Stopped};
use super::settings::ask_program;
use crate::planner::found::{FoundObject, FoundObjects};
use crate::state::{SecretAccess, find};
use crate::worker::{Outcome, Resolution, Searched, Task, Verdict};
use crate::{Code, Diagnostic, Error, Finding, SearchResult};

/// Takes a person's word on the cut-off create or update of the resource with this name, or on all cut-off creates.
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
    if !matches!(verdict, Verdict::Absent) || intents.iter().any(|it| it.status != Status::Creating) {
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
    let with = |intent| entries.iter().copied().find(|entry| entry.pending.is_some_and(|it| it.intent == intent));
    with(Intent::Create).or_else(|| with(Intent::Update)).ok_or_else(|| {
        let message = format!("{name} has no pending create or update; the next run reads a pending delete by itself");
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
    let found = FoundObjects::new(searches.iter().filter_map(|(_, searched)| {
        let (entry, by) = searched.found.as_ref()?;
        Some(FoundObject { entry, by, is_match: matches!(searched.result, SearchResult::Match { .. }) })
    }));
    let mut owners = owners_in_other_stacks(request, &found).await.map_err(|it| runner.refuse(it.to_diagnostic()))?;
    owners.extend(found.owners_in_own_stack(&stored));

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

/// For each create whose object may be that of a resource in another stack of the project: that resource.
async fn owners_in_other_stacks(request: &Request, found: &FoundObjects<'_>) -> Result<HashMap<Key, Urn>, Error> {
    let (own, mut owners) = (&request.launcher.stack, HashMap::new());
    if found.is_empty() {
        return Ok(owners);
    }
    let stacks = own.engine().stacks().await?;
    for stack in stacks.iter().filter(|it| it.project() == own.project() && it.name() != own.name()) {
        let (mut theirs, mut secrets) = (stack.snapshot_without_secrets().await?, SecretAccess::Withheld);
        // Opening them may call a key service, and this run may not have the other stack's keys.
        if found.needs_secrets_of(&theirs)
            && let Ok(opened) = stack.snapshot().await
        {
            (theirs, secrets) = (opened, SecretAccess::Open);
        }
        owners.extend(found.owners_in_other_stack(&theirs, secrets));
    }
    Ok(owners)
}
