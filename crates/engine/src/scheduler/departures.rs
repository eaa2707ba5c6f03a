//! The final deletes: what has left the program, and what has been replaced.

use std::collections::HashSet;
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot, Status, Urn};

use super::Scheduler;
use super::graph::Id;
use super::hazards::sparing_what_is_read;
use super::targets::needed_by;
use crate::format::StepRow;
use crate::run::Command;
use crate::state::Change;
use crate::wording::{command, listed};
use crate::worker::Deletion;
use crate::writer::{Commit, NotStored};
use crate::{Diagnostic, ErrorKind, StepStatus};

impl Scheduler {
    /// Deletes what nothing needs any more. Returns the entries whose objects really went.
    pub(super) async fn delete_departed(&mut self) -> Result<Vec<Arc<Entry>>, NotStored> {
        let snapshot = self.session.ledger.snapshot().await?;
        let Some(leaving) = self.leaving(&snapshot) else { return Ok(Vec::new()) };
        if self.session.is_preview() {
            self.session.promises.lock().deletes = leaving.iter().map(|entry| entry.key).collect();
        }
        self.deleting.clear();
        let deletions = sparing_what_is_read(&leaving, &snapshot);
        let destroys: Vec<bool> = deletions.iter().map(Deletion::destroys).collect();
        let nodes = self.add_deletes(deletions, &snapshot);
        self.graph.release_ranked(&nodes.iter().map(|(_, id)| *id).collect::<Vec<_>>(), |_| 0);
        drop(snapshot);
        self.drive(None).await;
        let is_done = |place: &usize| self.graph.succeeded(nodes[*place].1) == Some(true);
        let done = || (0..leaving.len()).filter(is_done).map(|place| (leaving[place].clone(), destroys[place]));
        self.drop_providers(done().map(|(entry, _)| entry).filter(|entry| entry.kind == Kind::Provider).collect())
            .await?;
        Ok(done().filter_map(|(entry, destroys)| destroys.then_some(entry)).collect())
    }

    /// What may go; `None` if the run must delete nothing.
    fn leaving(&self, snapshot: &Snapshot) -> Option<Vec<Arc<Entry>>> {
        let session = &self.session;
        let unsound: HashSet<&Urn> = self
            .registrations()
            .filter(|(id, _)| self.graph.succeeded(*id) != Some(true))
            .map(|(_, it)| it.declaration.urn())
            .collect();
        let mut wanted: Vec<&Arc<Entry>> =
            snapshot.entries().filter(|entry| self.has_departed(entry, &unsound)).collect();
        wanted.retain(|entry| !self.refuse_protected(entry));
        let is_unforeseen = |entry: &Entry| {
            let is_object = entry.kind == Kind::Managed && entry.exists();
            is_object && session.plan().is_some_and(|plan| !plan.promises().deletes.contains(&entry.key))
        };
        // A run that does less than its preview may free what the preview had to keep. That stays kept.
        let (wanted, kept): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|entry| {
            !is_unforeseen(entry) || (entry.status == Status::Live && self.previewed(entry.key).is_some())
        });
        if wanted.is_empty() && kept.is_empty() {
            return Some(Vec::new());
        }
        let keys: HashSet<Key> = wanted.iter().map(|entry| entry.key).collect();
        let staying = || snapshot.entries().filter(|entry| !keys.contains(&entry.key));
        if !self.check_untargeted_users(snapshot, &wanted, &keys) {
            return None;
        }
        let needed = needed_by(snapshot, staying().map(|entry| entry.key));
        let (spared, leaving): (Vec<_>, Vec<_>) =
            wanted.into_iter().cloned().partition(|entry| needed.contains(&entry.key));
        let spared = spared.iter().chain(kept.into_iter().filter(|entry| needed.contains(&entry.key)));
        for entry in spared.filter(|entry| entry.kind == Kind::Managed && session.journal.failure().is_none()) {
            self.warn_of_kept(entry, snapshot, |user| needed.contains(user) || !keys.contains(user));
        }
        let unforeseen: Vec<_> = leaving.iter().filter(|entry| is_unforeseen(entry)).collect();
        for entry in &unforeseen {
            let why = "refused, because the preview did not show that it would be deleted; preview again";
            session.refuse(ErrorKind::StalePlan, Diagnostic::error(Some(&entry.urn), why));
        }
        (unforeseen.is_empty() && self.check_none_is_imported(&leaving)).then_some(leaving)
    }

    fn warn_of_kept(&self, entry: &Entry, snapshot: &Snapshot, stays: impl Fn(&Key) -> bool) {
        let users = snapshot.users(entry.key).filter(stays).filter_map(|key| snapshot.get(key));
        let users = listed(users.map(|user| user.urn.name()));
        let why = format_args!("an object of it is kept for a later run, since {users} may still use it");
        self.session.journal.warn(Some(&entry.urn), why);
    }

    /// Refuses to delete what may be the very object that this run imports.
    fn check_none_is_imported(&self, leaving: &[Arc<Entry>]) -> bool {
        let imports = std::mem::take(&mut self.session.memory.lock().maybe_imported);
        let doubtful = leaving.iter().filter(|entry| Deletion::of(entry).destroys());
        let doubtful: Vec<_> = doubtful.filter_map(|entry| Some((entry, imports.get(&entry.key)?))).collect();
        for (entry, import) in &doubtful {
            let why = format!(
                "it is not deleted, because it may be the object that {} imports. If it is, give that an alias or run \
                 {}; if not, delete it in a run of its own",
                import.name(),
                self.command_on("state remove", entry)
            );
            self.session.refuse(ErrorKind::Invalid, Diagnostic::error(Some(&entry.urn), why));
        }
        doubtful.is_empty()
    }

    fn command_on(&self, words: &str, entry: &Entry) -> String {
        command(&self.session.request.stack, format_args!("{words} {}", self.session.handles().get(entry)))
    }

    fn has_departed(&self, entry: &Entry, unsound: &HashSet<&Urn>) -> bool {
        let is_unclaimed =
            || !self.declared.claims.contains_key(&entry.key) && self.session.base().get(entry.key).is_some();
        let has_departed = match entry.status {
            // The predecessor of a replacement that went wrong may be the only one that works.
            Status::Doomed => !unsound.contains(&entry.urn),
            Status::Live | Status::Hollow => self.declared.is_whole && is_unclaimed(),
            _ => false,
        };
        let was_tried =
            || self.deleting.get(&entry.key).is_some_and(|claim| self.graph.succeeded(claim.gone) != Some(true));
        let is_unused_provider = || {
            entry.kind == Kind::Provider
                && matches!(self.session.request.command, Command::Up)
                && !self.session.request.selection.excludes(&entry.urn)
        };
        has_departed && entry.pending.is_none() && !was_tried() && (self.may_change(entry) || is_unused_provider())
    }

    /// Fails the step of a protected entry. The other deletes go on, so that all such errors show at once.
    fn refuse_protected(&self, entry: &Arc<Entry>) -> bool {
        let is_protected = entry.options.protect && entry.status == Status::Live && self.may_change(entry);
        if is_protected {
            let why = format!(
                "it is protected, so it cannot be deleted; set `protect: false` on it and run `up`, or run {}",
                self.command_on("state unprotect", entry)
            );
            self.session.journal.fail(ErrorKind::Invalid, Diagnostic::error(Some(&entry.urn), why));
            Deletion::of(entry)
                .steps()
                .into_iter()
                .for_each(|step| self.session.journal.step(step.ended(StepStatus::Failed)));
        }
        is_protected || (entry.options.protect && entry.status == Status::Live)
    }

    /// Refuses to delete a target that something untargeted needs.
    fn check_untargeted_users(&self, snapshot: &Snapshot, wanted: &[&Arc<Entry>], keys: &HashSet<Key>) -> bool {
        let selection = &self.session.request.selection;
        let mut is_sound = true;
        for entry in wanted
            .iter()
            .filter(|entry| !selection.targets.is_empty() && entry.status == Status::Live && self.may_change(entry))
        {
            let users = snapshot.users(entry.key).filter(|key| !keys.contains(key)).filter_map(|key| snapshot.get(key));
            let untargeted = users.filter(|user| !self.may_change(user) && !selection.excludes(&user.urn));
            let names: Vec<&str> = untargeted.map(|user| user.urn.name()).collect();
            if !names.is_empty() {
                let why = format!(
                    "it cannot be deleted while it is needed by {}; target those too, or pass --target-dependents",
                    listed(&names)
                );
                self.session.refuse(ErrorKind::Invalid, Diagnostic::error(Some(&entry.urn), why));
                is_sound = false;
            }
        }
        is_sound
    }

    /// Drops the providers whose turn has come, unless an entry that could not go still needs one.
    async fn drop_providers(&self, providers: Vec<Arc<Entry>>) -> Result<(), NotStored> {
        if providers.is_empty() {
            return Ok(());
        }
        let snapshot = self.session.ledger.snapshot().await?;
        let keys: HashSet<Key> = providers.iter().map(|entry| entry.key).collect();
        let needed = needed_by(&snapshot, snapshot.entries().map(|entry| entry.key).filter(|key| !keys.contains(key)));
        let unused: Vec<_> = providers.iter().filter(|entry| !needed.contains(&entry.key)).collect();
        let steps: Vec<_> = unused.iter().flat_map(|entry| Deletion::of(entry).steps()).collect();
        let changes = unused.iter().map(|entry| Change::Remove(entry.key)).collect();
        self.session
            .ledger
            .commit(Commit { changes, history: steps.iter().map(StepRow::of).collect(), settles: None })
            .await?;
        steps.into_iter().for_each(|step| self.session.journal.step(step));
        Ok(())
    }

    /// Whether a stored entry is known to be on its way out, while the walk is still under way.
    pub(super) fn is_known_to_leave(&self, entry: &Entry, claim: Option<Id>) -> bool {
        let is_doomed = entry.status == Status::Doomed;
        match self.session.plan().map(|plan| plan.promises()) {
            // The plan also deletes what it replaces create-first, which the program may not have declared yet.
            _ if !is_doomed && (claim.is_some() || self.previewed(entry.key).is_some()) => false,
            Some(promises) => {
                promises.deletes.contains(&entry.key) && (is_doomed || !promises.incomplete || self.declared.is_whole)
            }
            None => {
                let may_be_imported = self.declared.imported_types.contains(entry.urn.type_name());
                let mut users = self.session.base().users(entry.key).filter_map(|key| self.session.base().get(key));
                (is_doomed || (self.declared.is_whole && !may_be_imported))
                    && self.may_change(entry)
                    && users.all(|user| self.may_change(user))
            }
        }
    }
}
