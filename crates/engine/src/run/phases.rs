//! What each command does, in order.

use std::path::PathBuf;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Op, Snapshot, Status};

use super::{Command, Session, survey};
use crate::format::{RunRow, StepRow};
use crate::history;
use crate::scheduler::Scheduler;
use crate::selection::first_unmatched;
use crate::state::{Change, Handles, Recovery, find, pending_advice};
use crate::wording::suggestion;
use crate::worker::{Purpose, Task};
use crate::writer::{Commit, NotStored};
use crate::{Diagnostic, Error, ErrorKind};

/// The run cannot go on, and the journal says why.
struct Stopped;

impl From<NotStored> for Stopped {
    fn from(_: NotStored) -> Stopped {
        Stopped
    }
}

pub(super) async fn run(session: &Arc<Session>, recovered: &[PathBuf]) {
    let mut phases = Phases { session, scheduler: Scheduler::new(session.clone()), cut_off: Vec::new() };
    phases.run(recovered).await.ok();
    phases.advise_on_pending().await;
    let outputs = session.ledger.outputs().await;
    phases.scheduler.account();
    session.journal.edit(|report| {
        report.outputs = outputs;
        report.drift.sort_by(|a, b| a.urn.cmp(&b.urn));
    });
}

struct Phases<'a> {
    session: &'a Session,
    scheduler: Scheduler,
    /// The creates that earlier runs left pending.
    cut_off: Vec<Key>,
}

impl Phases<'_> {
    async fn run(&mut self, recovered: &[PathBuf]) -> Result<(), Stopped> {
        let (session, request) = (self.session, &self.session.request);
        let stored = session.ledger.snapshot().await?;
        session.journal.edit(|report| report.previous_outputs = stored.outputs.clone());
        if !recovered.is_empty() && !request.preview {
            session.ledger.commit(Commit::default()).await?;
            Recovery::discard(recovered);
        }
        match &request.command {
            Command::Edit(_) | Command::Rekey(_) | Command::Restore(_) => return Ok(()),
            Command::Resolve { name, id } => return self.resolve(stored, name, id.clone()).await,
            Command::Refresh | Command::Destroy => self.check_targets(&stored)?,
            Command::Up | Command::Import(_) => {}
        }
        let base = self.catch_up(stored).await?;
        session.set_base(base);
        match &request.command {
            Command::Refresh => {}
            Command::Destroy => self.scheduler.destroy().await?,
            _ => self.scheduler.walk().await?,
        }
        Ok(())
    }

    fn stop(&self, error: Error) -> Stopped {
        self.session.journal.fail_with(&error);
        Stopped
    }

    fn check_targets(&self, stored: &Snapshot) -> Result<(), Stopped> {
        let selection = &self.session.request.selection;
        let urns: Vec<_> = stored.entries().map(|entry| &entry.urn).collect();
        let stray = [&selection.targets, &selection.excludes]
            .into_iter()
            .find_map(|patterns| first_unmatched(patterns, urns.iter().copied()));
        stray.map_or(Ok(()), |name| {
            let hint = suggestion(name, urns.iter().map(|urn| urn.name()));
            Err(self.stop(Error::invalid(format_args!("the state has no resource named {name}{hint}"))))
        })
    }

    /// Brings the state up to date with the world: reads what is asked for and what was left pending,
    /// and finishes the creates that can be repeated.
    async fn catch_up(&mut self, stored: Snapshot) -> Result<Snapshot, Stopped> {
        let (session, request) = (self.session, &self.session.request);
        let is_pending = stored.entries().any(|entry| entry.pending.is_some());
        if is_pending {
            self.announce_pending(&stored).await;
        }
        let reads = request.plan.is_none() && (request.refresh || stored.entries().any(|it| self.needs_recheck(it)));
        let is_imported = stored.entries().any(|entry| survey::is_unrecorded(entry));
        if is_pending || reads || is_imported || matches!(request.command, Command::Destroy) {
            survey::choose_settings(session, &stored).await.map_err(|error| self.stop(error))?;
        }
        let read = match session.plan() {
            Some(plan) => self.replay(stored, plan).await?,
            None if is_pending || reads => self.read(stored).await?,
            None => stored,
        };
        if session.is_halted() {
            return Err(Stopped);
        }
        if is_pending { self.resume(read).await } else { Ok(read) }
    }

    fn needs_recheck(&self, entry: &Entry) -> bool {
        let is_to_be_updated = entry.kind == Kind::Managed && entry.status == Status::Live && !entry.object.tainted;
        is_to_be_updated && !entry.init_errors.is_empty() && matches!(self.session.request.command, Command::Up)
    }

    async fn announce_pending(&mut self, stored: &Snapshot) {
        self.cut_off = stored.entries().filter(|entry| entry.status == Status::Creating).map(|it| it.key).collect();
        let (journal, stack) = (&self.session.journal, &self.session.request.stack);
        // A preview takes no lock, so it cannot tell a run that died from one that is at work.
        if self.session.is_preview()
            && let Some(RunRow { command, actor, started, ended: None, .. }) = history::last_run(stack).await
        {
            let run = format!("the `{command}` that {actor} began at {started:.0}");
            journal
                .warn(None, format_args!("{run} has not ended; if it is still at work, wait, and nothing is cut off"));
        }
        for entry in stored.entries().filter(|entry| entry.status != Status::Creating) {
            if let Some(pending) = entry.pending {
                let intent = pending.intent.name();
                journal.warn(Some(&entry.urn), format_args!("an earlier run left its {intent} pending"));
            }
        }
    }

    /// Names each cut-off create that the run found and could not finish, unless it has failed over it already.
    async fn advise_on_pending(&self) {
        if self.cut_off.is_empty() {
            return;
        }
        let session = self.session;
        let Ok(now) = session.ledger.snapshot().await else { return };
        let advised = std::mem::take(&mut session.memory.lock().advised);
        let unsettled = self.cut_off.iter().filter(|key| !advised.contains(key)).filter_map(|key| now.get(*key));
        let handles = Handles::of(&now);
        for entry in unsettled.filter(|entry| entry.status == Status::Creating) {
            session.journal.warn(Some(&entry.urn), pending_advice(&session.request.stack, &handles, entry));
        }
    }

    async fn read(&mut self, stored: Snapshot) -> Result<Snapshot, Stopped> {
        let session = self.session;
        let chosen = self.scheduler.selection_in(&stored);
        let read = |entry: &Arc<Entry>| {
            let purpose = match entry.pending {
                Some(_) => Purpose::Settle { has_users: stored.users(entry.key).next().is_some() },
                None if session.request.refresh && chosen(entry) => Purpose::Refresh,
                None if self.needs_recheck(entry) && chosen(entry) => Purpose::Recheck,
                None => return None,
            };
            Some(Task::Read(entry.clone(), purpose))
        };
        let reads: Vec<_> = stored.entries().filter(|it| it.kind.is_real() && it.exists()).filter_map(read).collect();
        self.scheduler.run_all(reads).await;
        let read = session.ledger.snapshot().await?;
        if session.is_preview() {
            let change = |old: &Arc<Entry>| match read.get(old.key) {
                None => Some(Change::Remove(old.key)),
                Some(new) => (!Arc::ptr_eq(old, new)).then(|| Change::Put(new.clone())),
            };
            session.promises.lock().readings = stored.entries().filter_map(change).collect();
        }
        if session.journal.has_failed() && !session.request.continue_on_error {
            session.halt();
        }
        Ok(read)
    }

    /// Takes what a preview read, instead of reading again.
    async fn replay(&mut self, stored: Snapshot, plan: &crate::Plan) -> Result<Snapshot, Stopped> {
        let (session, changes) = (self.session, plan.promises().readings.clone());
        let refreshes = || plan.report().steps.iter().filter(|step| step.op == Op::Refresh);
        for change in &changes {
            if let Change::Put(entry) = change {
                entry.init_errors.iter().for_each(|problem| session.journal.warn(Some(&entry.urn), problem));
            }
        }
        let read = if changes.is_empty() {
            stored
        } else {
            let history = refreshes().filter(|step| step.effect != Op::Same).map(StepRow::of).collect();
            session.ledger.commit(Commit { changes, history, settles: None }).await?;
            session.ledger.snapshot().await?
        };
        refreshes().for_each(|step| session.journal.step(step.clone()));
        session.journal.edit(|report| report.drift.clone_from(&plan.report().drift));
        Ok(read)
    }

    async fn resume(&mut self, read: Snapshot) -> Result<Snapshot, Stopped> {
        let session = self.session;
        if !matches!(session.request.command, Command::Up | Command::Destroy) {
            return Ok(read);
        }
        let chosen = self.scheduler.selection_in(&read);
        let is_promised =
            |entry: &Entry| session.plan().is_none_or(|plan| plan.promises().resumes.contains(&entry.key));
        let creating = read.entries().filter(|entry| entry.status == Status::Creating && chosen(entry));
        let protected = session.memory.lock().protected.take();
        // Finishing a replacement dooms the old object, and only the program knows whether that is protected now.
        let objection = |old: &Entry| match &protected {
            _ if old.status != Status::Live || matches!(session.request.command, Command::Destroy) => None,
            Some(protected) => protected.contains(&old.key).then_some("it is protected now"),
            None => Some("the program was not run to say whether it is protected now"),
        };
        let resume = |entry: &Arc<Entry>| match predecessor(&read, entry) {
            Some(old) if let Some(why) = objection(&old) => {
                let message = format!("{why}, so the replacement that an earlier run began is not finished");
                session.journal.warn(Some(&entry.urn), message);
                None
            }
            old => is_promised(entry).then(|| Task::Resume(entry.clone(), old)),
        };
        self.scheduler.run_all(creating.filter_map(resume)).await;
        Ok(session.ledger.snapshot().await?)
    }

    async fn resolve(
        &mut self,
        stored: Snapshot,
        name: &str,
        id: Option<stepwright_model::Value>,
    ) -> Result<(), Stopped> {
        let entries = find(&stored, name).map_err(|error| self.stop(error))?;
        let Some(entry) = entries.into_iter().find(|entry| entry.status == Status::Creating) else {
            let message =
                format!("{name} has no pending create; a pending update or delete is settled by the next run");
            self.session.journal.fail(ErrorKind::Invalid, Diagnostic::error(None, message));
            return Err(Stopped);
        };
        if id.is_some() {
            survey::choose_settings(self.session, &stored).await.map_err(|error| self.stop(error))?;
        }
        let task = Task::Resolve(entry.clone(), predecessor(&stored, entry), id);
        self.session.set_base(stored);
        self.scheduler.run_all([task]).await;
        Ok(())
    }
}

/// The entry that a pending create was to replace.
fn predecessor(snapshot: &Snapshot, creating: &Entry) -> Option<Arc<Entry>> {
    snapshot.entries().find(|entry| entry.urn == creating.urn && entry.is_current()).cloned()
}
