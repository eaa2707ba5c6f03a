//! Taking on the plan that a run is held to, or saying why it no longer holds.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use stepwright_model::{Op, Snapshot, Urn};

use super::{Command, Request};
use crate::plan::{Contents, Seen};
use crate::planner::{Conflict, Rebase, rebase};
use crate::reporter::Reporter;
use crate::selection::Selection;
use crate::state::Basis;
use crate::wording::listed;
use crate::{Code, Diagnostic, Error, Fate, PastChange, PastRun, Plan, StepStatus, history};

/// Gives `request` the selection of its plan, and carries that plan over to the state as it is `now`.
pub(super) async fn adopt_plan(
    request: &mut Request,
    basis: &Basis,
    now: &Snapshot,
    reporter: &Reporter,
) -> Result<(), Error> {
    let Some(Plan(plan)) = request.plan.clone() else { return Ok(()) };
    require_same_request(request, &plan)?;
    request.selection = plan.selection.clone();
    if plan.basis == *basis {
        return Ok(());
    }
    let is_same_stack = plan.basis.lineage.is_empty() || plan.basis.lineage == basis.lineage;
    let Some(seen) = plan.seen.digests().filter(|_| is_same_stack) else {
        return Err(stale(match is_same_stack {
            true => "the state has changed since it was made",
            false => "the stack has been removed, or given another's state, since it was made",
        }));
    };
    let covers_all = request.needs_unchanged_state
        || match request.command {
            Command::Up | Command::Refresh | Command::Import(_) => false,
            Command::Destroy => plan.selection.is_everything(),
            Command::Resolve { .. } | Command::Search | Command::Edit(_) | Command::Rekey(_) | Command::Restore(_) => {
                true
            }
        };
    let runs = history::load_range(&request.stack, plan.basis.runs, basis.runs).await?;
    // The state may be as the plan saw it only because someone has undone the plan.
    let id = Some(plan.promises.id());
    if let Some(run) = runs.iter().find(|run| run.plan == id && run.ended.is_some() && run.error.is_none()) {
        return Err(stale(format_args!("it has been applied already, by {}", described(run))));
    }
    let rebased = rebase(&Rebase { promises: &plan.promises, report: &plan.report, seen: &seen, now, covers_all });
    let rebased = rebased.map_err(|conflict| explain(&conflict, &runs, plan.basis.runs))?;
    let resources = rebased.changed.iter().filter(|urn| !urn.is_provider()).map(|urn| urn.name().to_owned());
    let before = &plan.report.previous_outputs;
    let outputs = now.outputs.iter().filter(|(name, value)| !before[name].equivalent(value));
    let outputs = outputs.filter(|(name, _)| !rebased.promises.changed_outputs.contains(*name));
    let names: BTreeSet<String> = resources.chain(outputs.map(|(name, _)| format!("the output {name}"))).collect();
    if !names.is_empty() {
        let by = culprit(&runs, plan.basis.runs, |_| false);
        let note = format!("the plan leaves {} as changed since by {by}", listed(&names));
        reporter.say(Diagnostic::info(Code::Message, note));
    }
    request.selection = Selection { left_alone: Arc::new(rebased.left_alone), ..plan.selection.clone() };
    request.plan = Some(Plan(Arc::new(Contents {
        stack: plan.stack.clone(),
        command: plan.command.clone(),
        arguments: plan.arguments.clone(),
        basis: basis.clone(),
        seen: Seen::Whole(now.clone()),
        selection: request.selection.clone(),
        promises: Arc::new(rebased.promises),
        report: rebased.report,
        foresight: None,
    })));
    Ok(())
}

pub(super) fn require_same_request(request: &Request, plan: &Contents) -> Result<(), Error> {
    let Contents { stack, command, arguments, selection, .. } = plan;
    let (own_stack, own_command) = (request.stack.to_string(), request.command.name());
    if (stack, &**command) != (&own_stack, own_command) {
        let message = format!("the plan is for `{command}` on {stack}, not `{own_command}` on {own_stack}");
        return Err(Error::invalid(message));
    }
    if request.command.arguments().as_ref() != Some(arguments) {
        return Err(Error::invalid(format_args!("the plan is for `{command}` of something else")));
    }
    if request.selection.is_given() && request.selection != *selection {
        return Err(Error::invalid("the targets are not those of the plan; leave them out, or preview again"));
    }
    Ok(())
}

/// Refuses a plan that what it leaves alone would keep from a delete that it showed.
pub(super) fn require_same_deletes(plan: &Plan, rehearsal: &Plan) -> Result<(), Error> {
    fn destroyed(plan: &Plan) -> impl Iterator<Item = &Urn> {
        let deletes = plan.report().steps.iter().filter(|step| step.op == Op::Delete && step.status == StepStatus::Ok);
        deletes.filter(|step| step.fate() == Some(Fate::Destroyed)).map(|step| &step.urn)
    }
    if !plan.0.promises.is_rebased() {
        return Ok(());
    }
    let still: HashSet<&Urn> = destroyed(rehearsal).collect();
    let kept: Vec<&str> = destroyed(plan).filter(|urn| !still.contains(urn)).map(Urn::name).collect();
    match kept.is_empty() {
        true => Ok(()),
        false => Err(stale(format_args!("after what other runs have changed, it would not delete {}", listed(&kept)))),
    }
}

fn stale(why: impl std::fmt::Display) -> Error {
    Error::new(Code::StalePlan, format_args!("the plan is stale: {why}; preview again"))
}

fn explain(conflict: &Conflict, runs: &[PastRun], last_seen: u32) -> Error {
    let (urn, what) = match conflict {
        Conflict::Changed(urn) => (Some(urn), urn.name().to_owned()),
        Conflict::Dependency { changed, user } => {
            (Some(changed), format!("{}, which {} depends on,", changed.name(), user.name()))
        }
        Conflict::User { changed, used, verb } => {
            (Some(changed), format!("{}, which uses the {} that it would {verb},", changed.name(), used.name()))
        }
        Conflict::OutputSource { changed, output } => {
            (Some(changed), format!("{}, which the output {output} is made from,", changed.name()))
        }
        Conflict::Output(name) => (None, format!("the output {name}")),
    };
    let is_about =
        |change: &PastChange| urn.is_some_and(|it| change.urn == *it || change.previous_urn.as_ref() == Some(it));
    stale(format_args!("{what} has been changed since by {}", culprit(runs, last_seen, is_about)))
}

/// The run that made a change, as nearly as the history tells. `last_seen` is the number of the last run that had begun
/// when the plan was made.
fn culprit(runs: &[PastRun], last_seen: u32, is_about: impl Fn(&PastChange) -> bool) -> String {
    let later: Vec<&PastRun> = runs.iter().filter(|run| run.number > last_seen).collect();
    // The last run that the plan saw may have been at work still. A change of options alone is in no run's steps.
    let suspects: Vec<&PastRun> = match later.is_empty() {
        true => runs.iter().filter(|run| run.number == last_seen).collect(),
        false => later,
    };
    match (suspects.iter().rfind(|run| run.changes.iter().any(&is_about)), &suspects[..]) {
        (Some(run), _) | (None, [run]) => described(run),
        (None, [first, .., last]) => format!("one of the runs {} to {}", first.number, last.number),
        (None, []) => "a run that is no longer in the history".into(),
    }
}

fn described(run: &PastRun) -> String {
    let when = Timestamp::try_from(run.started).map(|time| format!(" at {time:.0}")).unwrap_or_default();
    format!("run {} (`{}` by {}{when})", run.number, run.command, run.actor)
}
