//! Bringing the state up to date with the world, before anything is decided: reading what is asked for
//! and what was left pending, and finishing the creates that are safe to repeat.

use std::collections::HashSet;
use std::sync::Arc;

use stepwright_model::{Entry, Intent, Key, Op, Snapshot, Status, Urn};

use super::runner::{Runner, Stopped};
use super::settings::{ProgramFacts, ask_program};
use super::{Command, Request, doubts};
use crate::format::{RunRow, StepRow};
use crate::planner::reads::{self, RunKind};
use crate::planner::unmanaged::has_no_recorded_settings;
use crate::planner::{Promises, Scope, pass_on_dependencies};
use crate::state::{Change, DisplayNames, cut_off_create, left_pending};
use crate::worker::Task;
use crate::writer::Commit;
use crate::{Code, Diagnostic, Plan, Remedy, Severity, history};

pub(super) struct Recovered {
    /// The state that the program is compared with.
    pub base: Snapshot,
    /// What a preview has promised so far: its readings, and the cut-off creates that it finishes.
    pub promised: Promises,
    pub program: ProgramFacts,
}

impl Recovered {
    pub(super) async fn from(stored: Snapshot, request: &Request, runner: &mut Runner) -> Result<Recovered, Stopped> {
        let scope = Scope::new(&request.selection, &stored);
        if matches!(request.command, Command::Refresh | Command::Destroy) {
            let urns: Vec<_> = stored.entries().map(|entry| &entry.urn).collect();
            scope.refuse_unmatched(&urns, &urns, "the state has no").map_err(|refusal| runner.refuse(refusal))?;
        }
        runner.tools.connections.note_stored(&stored);
        let has_pending = stored.entries().any(|entry| entry.pending.is_some());
        if has_pending {
            announce_pending(request, runner, &stored).await;
        }
        let run_kind = RunKind {
            refreshes: request.refresh,
            is_up: matches!(request.command, Command::Up),
            is_destroy: matches!(request.command, Command::Destroy),
        };
        let reads = if request.plan.is_none() { reads::before_deciding(&stored, &scope, run_kind) } else { Vec::new() };

        let is_imported = stored.entries().any(|entry| has_no_recorded_settings(entry));
        let refreshes = request.refresh && request.plan.is_none();
        let calls_providers_early = has_pending || refreshes || !reads.is_empty() || is_imported;
        // A cascade may delete an object before the program has come to its provider, and only the program
        // has that provider's transient settings.
        let lacks_settings = stored.entries().any(|entry| !entry.transient_settings().is_empty());
        let has_doubts = !doubts::entries_to_ask_about(request, &stored).is_empty();
        let program = match calls_providers_early || lacks_settings || has_doubts || run_kind.is_destroy {
            true => {
                ask_program(request, &runner.tools, &stored).await.map_err(|it| runner.refuse(it.to_diagnostic()))?
            }
            false => ProgramFacts::default(),
        };

        if has_pending || !reads.is_empty() || run_kind.is_destroy {
            runner.tools.connections.make_room_for_stored(&stored).await;
        }
        let mut promised = Promises::default();
        let mut base = match &request.plan {
            Some(plan) => replay(runner, stored, plan).await?,
            None if reads.is_empty() && program.wanted.is_empty() => stored,
            None => {
                runner.run_all(reads.into_iter().map(|(entry, purpose)| Task::Read(entry, purpose))).await;
                runner.halt_if_failed();
                let mut read = keep_order_around_gone(runner, &stored).await?;
                if !runner.is_halted() {
                    read = doubts::store_choices(runner, read, &program.wanted).await?;
                }
                if runner.is_preview() {
                    promised.readings = changes_between(&stored, &read);
                }
                read
            }
        };
        if runner.is_halted() {
            return Err(Stopped);
        }
        if has_pending && matches!(request.command, Command::Up | Command::Destroy) {
            let resumes = creates_to_resume(request, runner, &base, &program);
            promised.resumes = runner.run_all(resumes).await.into_iter().map(|(key, _)| key).collect();
            base = runner.tools.writer.snapshot().await?;
        }
        Ok(Recovered { base, promised, program })
    }
}

/// Gives the state after the reads, in which what needed an object that is gone still comes after what that needed.
async fn keep_order_around_gone(runner: &Runner, stored: &Snapshot) -> Result<Snapshot, Stopped> {
    let writer = &runner.tools.writer;
    let changes = pass_on_dependencies(stored, &writer.snapshot().await?);
    if !changes.is_empty() {
        writer.commit(Commit { changes, is_of_refresh: true, ..Commit::default() }).await?;
    }
    Ok(writer.snapshot().await?)
}

fn changes_between(before: &Snapshot, after: &Snapshot) -> Vec<Change> {
    let change = |old: &Arc<Entry>| match after.get(old.key) {
        None => Some(Change::Remove(old.key)),
        Some(new) => (!Arc::ptr_eq(old, new)).then(|| Change::Put(new.clone())),
    };
    before.entries().filter_map(change).collect()
}

async fn announce_pending(request: &Request, runner: &Runner, stored: &Snapshot) {
    let warn = |message: String| Diagnostic::warning(Code::ChangePending, message);
    // A preview takes no lock, so it cannot tell a run that died from one that is at work.
    if runner.is_preview()
        && let Some(RunRow { command, actor, started, ended: None, .. }) = history::last_run(&request.stack).await
    {
        let run = format!("the `{command}` that {actor} began at {started:.0}");
        runner
            .reporter()
            .say(warn(format!("{run} has not ended; if it is still at work, wait, and nothing is cut off")));
    }
    for entry in stored.entries().filter(|entry| entry.status != Status::Creating) {
        if let Some(pending) = entry.pending {
            runner
                .reporter()
                .say(warn(format!("an earlier run left its {} pending", pending.intent.name())).about(&entry.urn));
        }
    }
}

/// Takes what a preview read, instead of reading again.
async fn replay(runner: &Runner, stored: Snapshot, plan: &Plan) -> Result<Snapshot, Stopped> {
    let (reporter, changes) = (runner.reporter(), plan.0.promises.readings.clone());
    let refreshes = || plan.report().steps.iter().filter(|step| step.op == Op::Refresh);
    for change in &changes {
        if let Change::Put(entry) = change {
            reporter.secrets.add_entry(entry);
            entry
                .init_errors
                .iter()
                .for_each(|it| reporter.say(Diagnostic::new(Severity::Warning, Some(&entry.urn), it)));
        }
    }
    let read = if changes.is_empty() {
        stored
    } else {
        let history = refreshes().filter(|step| step.effect != Op::Same).map(StepRow::of).collect();
        let is_of_refresh = stored.entries().all(|entry| entry.pending.is_none());
        runner.tools.writer.commit(Commit { changes, history, ends: None, is_of_refresh }).await?;
        keep_order_around_gone(runner, &stored).await?
    };
    refreshes().for_each(|step| reporter.step(step.clone()));
    reporter.edit(|report| report.drift.clone_from(&plan.report().drift));
    Ok(read)
}

fn creates_to_resume(request: &Request, runner: &Runner, snapshot: &Snapshot, program: &ProgramFacts) -> Vec<Task> {
    let scope = Scope::new(&request.selection, snapshot);
    // Finishing a replacement dooms the old object, and only the program knows whether that is protected now.
    let objection = |old: &Entry| match &program.protected {
        _ if old.status != Status::Live || matches!(request.command, Command::Destroy) => None,
        Some(protected) => protected.contains(&old.key).then_some("it is protected now"),
        None => Some("the program was not run to say whether it is protected now"),
    };
    let resume = |intent: &Arc<Entry>| {
        let predecessor = predecessor(snapshot, intent);
        if let Some(why) = predecessor.as_deref().and_then(objection) {
            let message = format!("{why}, so the replacement that an earlier run began is not finished");
            runner.reporter().say(Diagnostic::warning(Code::HeldBack, message).about(&intent.urn));
            return None;
        }
        let is_promised = runner.tools.held_to.as_ref().is_none_or(|promises| promises.resumes.contains(&intent.key));
        is_promised.then(|| Task::Resume { intent: intent.clone(), predecessor })
    };
    snapshot
        .entries()
        .filter(|entry| entry.status == Status::Creating && scope.includes(entry))
        .filter_map(resume)
        .collect()
}

/// The entry that a pending create was to replace.
pub(super) fn predecessor(snapshot: &Snapshot, creating: &Entry) -> Option<Arc<Entry>> {
    snapshot.entries().find(|entry| entry.urn == creating.urn && entry.is_current()).cloned()
}

pub(super) fn cut_off_creates(stored: &Snapshot) -> Vec<Key> {
    stored.entries().filter(|entry| entry.status == Status::Creating).map(|entry| entry.key).collect()
}

/// Names each of the `cut_off` creates that the run could not finish, unless it has named it already.
pub(super) async fn remind_of(cut_off: &[Key], runner: &Runner) {
    if cut_off.is_empty() {
        return;
    }
    let Ok(now) = runner.tools.writer.snapshot().await else { return };
    let named: HashSet<_> = runner.reporter().edit(|report| {
        report.diagnostics.iter().filter(|it| it.code == Code::CreateCutOff).map(|it| it.remedies.clone()).collect()
    });
    let names = DisplayNames::of(&now);
    let unfinished = cut_off.iter().filter_map(|key| now.get(*key)).filter(|entry| entry.status == Status::Creating);
    let reminders = unfinished.map(|entry| cut_off_create(&names, entry)).filter(|it| !named.contains(&it.remedies));
    reminders.for_each(|reminder| runner.reporter().say(reminder));
}

pub(super) fn cut_off_deletes(stored: &Snapshot) -> Vec<Key> {
    let is_cut_off = |entry: &&Arc<Entry>| entry.pending.is_some_and(|pending| pending.intent == Intent::Delete);
    stored.entries().filter(is_cut_off).map(|entry| entry.key).collect()
}

/// Names each object that the run keeps, though its delete was cut off. Only a read says that it is still there, and a
/// read that merely repeats the state looks like any other. Making it again unasked could destroy a sound object.
pub(super) async fn warn_of_kept(cut_off_deletes: &[Key], request: &Request, runner: &Runner) {
    if cut_off_deletes.is_empty() || matches!(request.command, Command::Destroy) {
        return;
    }
    let Ok(now) = runner.tools.writer.snapshot().await else { return };
    // A successor may take over the key of the entry that it replaces, so the state alone cannot tell.
    let not_kept: HashSet<Urn> = runner.reporter().edit(|report| {
        let others = report.steps.iter().filter(|step| !matches!(step.op, Op::Same | Op::Update | Op::Refresh));
        others.map(|step| step.urn.clone()).collect()
    });
    let was_found =
        |entry: &&Arc<Entry>| entry.status == Status::Live && entry.pending.is_none() && !entry.object.tainted;
    let found = cut_off_deletes.iter().filter_map(|key| now.get(*key)).filter(was_found);
    let names = DisplayNames::of(&now);
    for entry in found.filter(|entry| !not_kept.contains(&entry.urn)) {
        let why = "its delete was cut off, and its provider still finds the object. Check that it is there: a delete can \
                   take time, and some providers only repeat the state. If it is gone, forget it, and the next `up` \
                   creates it";
        // Not a replacement: its delete of the old object could take a new one of the same name.
        let forget = Remedy::Forget { name: names.get(entry) };
        runner.reporter().say(Diagnostic::warning(Code::ChangePending, why).about(&entry.urn).with(forget));
    }
}

/// Fails a run that has no other error, if it leaves an update or a delete of a resource in its scope pending. A run that
/// is held to a plan reads nothing itself, so no read of its own has failed it.
pub(super) async fn refuse_to_leave_pending(request: &Request, runner: &Runner) {
    if runner.is_preview() || runner.reporter().has_errors() {
        return;
    }
    let Ok(now) = runner.tools.writer.snapshot().await else { return };
    let scope = Scope::new(&request.selection, &now);
    let pending = now.entries().filter(|entry| entry.pending.is_some() && entry.status != Status::Creating);
    for entry in pending.filter(|entry| scope.includes(entry)) {
        runner.hold_back(left_pending(&entry.urn));
    }
}
