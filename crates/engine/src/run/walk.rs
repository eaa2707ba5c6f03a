//! Walking a program: starting a worker for each declaration, and acting on how it ends.
//!
//! Most workers end with their resource's step committed, and the program is answered. One that must wait
//! says what for. The walk then arranges that, and starts it again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Snapshot, Urn, Value};

use super::declarations::Declarations;
use super::deletes::Deletes;
use super::early::{EarlyDeletes, Scene};
use super::foresight::look_ahead;
use super::import::place;
use super::recover::Recovered;
use super::restarts::{Readiness, Restarts};
use super::runner::{Ended, Job, Runner, Stopped};
use super::{Command, Request};
use crate::plan::Foresight;
use crate::planner::{
    Cause, Circumstances, Claim, Outlook, Owners, Prerequisite, Promises, Resumed, Role, Ruling, Serial, pinned,
};
use crate::program::{Answer, Briefing, Message, Running};
use crate::registered::Alteration;
use crate::scheduler::{Id, Turn};
use crate::slots::Slot;
use crate::worker::{Adoption, Fault, Finished, NameWait, Outcome, Register, Task};
use crate::{Code, Diagnostic, Error, Registered, Remedy, StepStatus};

/// What a walk starts from.
#[derive(Default)]
pub(super) struct Start {
    pub base: Snapshot,
    /// What a preview has promised so far.
    pub promised: Promises,
    /// From the preview that the run is held to.
    pub foresight: Option<Foresight>,
    /// For a preview in the middle of a run: the answers that the run has given already.
    pub answers: HashMap<Urn, Answer>,
    pub owners: Owners,
}

impl Start {
    pub(super) fn of(recovered: Recovered, foresight: Option<Foresight>) -> Start {
        Start { base: recovered.base, promised: recovered.promised, foresight, ..Start::default() }
    }
}

/// Everything that the program declared is answered.
pub(super) struct Walked {
    pub declarations: Declarations,
    pub owners: Owners,
    /// In a preview: what it has promised so far.
    pub promised: Promises,
    pub early_deletes: Deletes,
    /// The entries that it imported.
    pub imported: HashSet<Key>,
    pub has_program_succeeded: bool,
    /// The program looked at a value that was not known.
    pub met_unknown: bool,
    /// The program waited for nothing.
    pub declared_at_once: bool,
}

pub(super) async fn walk(request: &Request, runner: &mut Runner, start: Start) -> Result<Walked, Stopped> {
    let mut walk = Walk::new(request, runner, start);
    let mut program = walk.start_program().map_err(|error| walk.runner.refuse(error.to_diagnostic()))?;
    let mut declared_at_once = None;
    walk.runner.graph().begin_phase();
    loop {
        let is_running = program.outcome().is_none();
        match walk.runner.scheduler.next(is_running.then(|| program.next_batch())).await {
            Turn::Heard(batch) => {
                declared_at_once.get_or_insert(program.outcome().is_some());
                walk.hear(batch, &program);
            }
            Turn::Idle if walk.paused.registrations.is_empty() => break,
            Turn::Idle => walk.look_ahead().await?,
            turn => walk.take(turn),
        }
    }
    walk.declarations.registrations.is_whole &= !program.cx.met_failure();
    walk.promised.incomplete |= program.cx.met_unknown();
    Ok(Walked {
        declarations: walk.declarations,
        owners: walk.owners,
        promised: walk.promised,
        early_deletes: walk.early.deletes,
        imported: walk.imported,
        has_program_succeeded: program.outcome() == Some(true),
        met_unknown: program.cx.met_unknown(),
        declared_at_once: declared_at_once == Some(true),
    })
}

struct Walk<'a> {
    request: &'a Request,
    runner: &'a mut Runner,
    declarations: Declarations,
    restarts: Restarts,
    /// In a preview: what it has promised so far.
    promised: Promises,
    owners: Owners,
    imported: HashSet<Key>,
    adoption: Option<Arc<Adoption>>,
    answers: HashMap<Urn, Answer>,
    /// What an object with a pending change may be using.
    pinned: HashSet<Key>,
    foresight: Option<Foresight>,
    /// What workers are given until there is foresight.
    without_foresight: Outlook,
    paused: Paused,
    early: EarlyDeletes,
}

/// What waits for a preview of the rest of the program.
#[derive(Default)]
struct Paused {
    registrations: Vec<Serial>,
    /// The old entries of those that want to delete first.
    deleting_first: Vec<Key>,
}

impl<'a> Walk<'a> {
    fn new(request: &'a Request, runner: &'a mut Runner, start: Start) -> Walk<'a> {
        let Start { base, promised, foresight, answers, owners } = start;
        Walk {
            request,
            runner,
            pinned: pinned(&base),
            without_foresight: Outlook::state_only(base.clone()),
            declarations: Declarations::new(base, &request.selection),
            restarts: Restarts::default(),
            promised,
            owners,
            imported: HashSet::new(),
            adoption: None,
            answers,
            foresight,
            paused: Paused::default(),
            early: EarlyDeletes::default(),
        }
    }

    fn start_program(&mut self) -> Result<Running, Error> {
        let (launcher, reporter) = (&self.request.launcher, self.runner.reporter().clone());
        let briefing = Briefing {
            is_preview: self.runner.is_preview(),
            is_look_ahead: self.runner.is_preview() && !self.request.preview,
            ..self.request.briefing(&self.runner.tools, self.declarations.registrations.base())
        };
        let Command::Import(import) = &self.request.command else { return Ok(launcher.start(briefing, reporter)) };
        let registrations = &mut self.declarations.registrations;
        let (urn, parent) = place(import, &self.request.stack, registrations)?;
        registrations.scope.import = Some(urn.clone());
        let (id, properties) = (import.id.clone(), import.properties.clone());
        self.adoption =
            Some(Arc::new(Adoption { urn: urn.clone(), id, parent: parent.as_ref().map(|it| it.key), properties }));
        Ok(launcher.start_for_import(briefing, import.clone(), urn, parent.map(|parent| parent.urn.clone()), reporter))
    }

    fn hear(&mut self, batch: Vec<Message>, program: &Running) {
        self.declarations.admit(self.runner, batch, program.outcome().is_some());
        self.runner.halt_if_failed();
        if program.outcome() == Some(false) || program.cx.was_refused() {
            self.runner.halt();
        }
        if program.outcome() == Some(true) {
            let registrations = &mut self.declarations.registrations;
            let was_misled = program.cx.met_unknown() && registrations.excludes_something_new();
            if was_misled {
                let why = "the program may have needed something that is excluded, so nothing is taken to have left it";
                self.runner.reporter().say(Diagnostic::warning(Code::Kept, why));
            }
            registrations.is_whole = !program.cx.met_failure() && !was_misled;
            registrations.refuse_unmatched().map_err(|refusal| self.runner.refuse(refusal)).ok();
        }
    }

    fn take(&mut self, turn: Turn<Finished, Vec<Message>>) {
        let (Turn::Start(id, _) | Turn::Skip(id) | Turn::Ended(id, ..)) = turn else { return self.runner.take(turn) };
        match (&self.runner.scheduler.graph[id], turn) {
            (&Job::Register(serial), Turn::Start(_, slot)) => self.start(id, serial, slot),
            (&Job::Register(serial), Turn::Skip(_)) => self.give_up(serial, StepStatus::Skipped),
            (&Job::Register(serial), Turn::Ended(_, result, slot)) => self.end(id, serial, result, slot),
            (&Job::Free(key), Turn::Start(..)) => self.with_scene(|early, scene| early.free(scene, id, key)),
            (&Job::FreeUsersOf(group), Turn::Start(..)) => {
                self.with_scene(|early, scene| early.clear(scene, id, group))
            }
            (_, turn) => self.runner.take(turn),
        }
    }

    fn with_scene(&mut self, work: impl FnOnce(&mut EarlyDeletes, &mut Scene<'_>)) {
        let foresight = self.foresight.as_ref().expect("a run frees names only once it has foresight");
        work(&mut self.early, &mut Scene { runner: self.runner, declarations: &self.declarations, foresight });
    }

    fn start(&mut self, id: Id, serial: Serial, slot: Option<Slot>) {
        let registration = self.declarations.registrations.get(serial);
        // A look-ahead repeats what the real run has answered already.
        if let Some(answer) = self.answers.get(&registration.urn).filter(|_| registration.role.kind().is_some()) {
            let answer = match answer.clone() {
                Answer::Done(registered) => Answer::Done(Registered { changing: false, ..registered }),
                other => other,
            };
            return self.declarations.answer(self.runner, serial, answer, None);
        }
        let has_doubts = self.owners.doubt_earlier_import(serial, &self.declarations.registrations);
        if self.may_look_ahead() && (has_doubts || self.moves_beside_a_twin(serial)) {
            self.await_prerequisite(id, serial, Prerequisite::LookAhead { wants_to_delete_first: false }, None);
        } else if self.is_clear_to_start(id, serial) {
            self.spawn(id, serial, slot);
        }
    }

    /// The entry of a resource whose provider is another now, or has other settings, and that provider's entry.
    fn moved(&self, serial: Serial) -> Option<(Arc<Entry>, Arc<Entry>)> {
        let registrations = &self.declarations.registrations;
        let registration = Some(registrations.get(serial)).filter(|it| it.standing.selected)?;
        let (old, provider) = (registrations.base().get(registration.old?)?, self.declarations.provider_of(serial)?);
        (old.edges.provider != Some(provider))
            .then(|| Some((old.clone(), self.runner.tools.writer.published.get(provider)?)))?
    }

    /// If the twin leaves, the run is refused. That must be found first: once the move is stored, nothing tells of it.
    fn moves_beside_a_twin(&mut self, serial: Serial) -> bool {
        let base = self.declarations.registrations.base();
        self.moved(serial).is_some_and(|(old, _)| !self.owners.twins_of(&old, base).is_empty())
    }

    /// Whether this is a direct run that has not previewed the rest of its program yet.
    fn may_look_ahead(&self) -> bool {
        self.foresight.is_none() && !self.runner.is_preview()
    }

    fn spawn(&mut self, id: Id, serial: Serial, slot: Option<Slot>) {
        let task = self.task(serial);
        self.runner.spawn(id, slot, Arc::new(Task::Register(Box::new(task))));
    }

    /// Whether the deletes that come before a registration are done. If not, its job now waits or has failed.
    fn is_clear_to_start(&mut self, id: Id, serial: Serial) -> bool {
        let Some(foresight) = &self.foresight else { return true };
        let mut scene = Scene { runner: self.runner, declarations: &self.declarations, foresight };
        match self.restarts.wait_for_deletes(&mut self.early, &mut scene, id, serial) {
            Readiness::Ready => return true,
            Readiness::Waiting => {}
            Readiness::Refused(diagnostic) => self.refuse_cascade(serial, diagnostic),
        }
        false
    }

    fn refuse_cascade(&mut self, serial: Serial, mut diagnostic: Diagnostic) {
        diagnostic.urn.get_or_insert_with(|| self.declarations.registrations.get(serial).urn.clone());
        if diagnostic.code == Code::HeldBack {
            self.runner.hold_back(diagnostic);
            self.give_up(serial, StepStatus::Skipped);
        } else {
            self.runner.fail(diagnostic);
            self.halt_if_deletes_are_forbidden();
            self.give_up(serial, StepStatus::Failed);
        }
    }

    /// Halts even a run that continues on errors, since a later job could start an early delete. Without
    /// foresight none can, and [`look_ahead`](Self::look_ahead) makes this check first.
    fn halt_if_deletes_are_forbidden(&self) {
        if self.foresight.is_some() && self.runner.reporter().forbids_deletes() {
            self.runner.halt();
        }
    }

    fn task(&mut self, serial: Serial) -> Register {
        let (moved, declaration) = (self.moved(serial), self.declarations.start(serial));
        let (registrations, restart) = (&self.declarations.registrations, self.restarts.get(serial));
        let registration = registrations.get(serial);
        let stored = registration.old.and_then(|key| registrations.base().get(key));
        let imported = restart.and_then(|it| it.imported);
        let has_an_order =
            |old: &Entry| self.foresight.as_ref().is_some_and(|it| it.deletes.order_of(old.key).is_some());
        let reached_twins =
            moved.map(|(old, provider)| self.owners.twins_reached_by(&old, provider, registrations.base()));
        let named = |twin: Arc<Entry>| (twin.clone(), registrations.display_name(&twin));
        let circumstances = Circumstances {
            reached_twins: reached_twins.into_iter().flatten().map(named).collect(),
            replacement_is_asked_for: stored.is_some_and(|old| {
                [&registration.urn, &old.urn].into_iter().any(|urn| registrations.scope.selection.replaces(urn))
            }),
            create_first: registration.create_first,
            deletes_eagerly: registrations.deletes_eagerly,
            is_pinned: stored.is_some_and(|old| self.pinned.contains(&old.key) && !has_an_order(old)),
            resumed: match stored.is_some_and(|old| self.promised.resumes.contains(&old.key)) {
                false => Resumed::No,
                true if self.runner.is_preview() => Resumed::InPreview,
                true => Resumed::Yes,
            },
            had_an_object: stored.is_some_and(|old| old.exists()),
            imported: imported.map(|(_, op)| op),
            delete_first_cause: restart.and_then(|it| it.delete_first_cause.clone()),
        };
        let selected = registration.standing.selected;
        Register {
            declaration,
            old: imported.map(|(key, _)| key).or(registration.old),
            selected,
            may_rename: !selected
                && stored.is_some_and(|old| {
                    !registrations.scope.selection.left_alone.contains(&old.urn)
                        && registrations.may_rename(&old.urn, &registration.urn)
                }),
            circumstances,
            stage: restart.map(|it| it.stage.clone()).unwrap_or_default(),
            outlook: match &self.foresight {
                Some(foresight) => Outlook::Previewed(foresight.deletes.clone()),
                None => self.without_foresight.clone(),
            },
            adoption: self.adoption.clone(),
        }
    }

    fn end(&mut self, id: Id, serial: Serial, mut result: Result<Finished, String>, mut slot: Option<Slot>) {
        if let Ok(finished) = &mut result {
            self.shorten_remedies(serial, finished);
        }
        let ended = self.runner.end(id, result, &mut slot, |runner| self.declarations.presumed_steps(runner, serial));
        let (outcome, promise) = match ended {
            Ended::Returned(outcome, promise) => (outcome, promise),
            Ended::Retrying => return,
            Ended::Failed(why) => {
                self.halt_if_deletes_are_forbidden();
                return self.declarations.answer(self.runner, serial, Answer::Failed, why);
            }
            Ended::Skipped => return self.declarations.answer(self.runner, serial, Answer::Skipped, None),
        };
        match outcome {
            Outcome::Waits(prerequisite, cause) => self.await_prerequisite(id, serial, prerequisite, cause),
            Outcome::LookedUp(entry, found_by) => self.claim(id, serial, entry, &found_by, slot),
            Outcome::Imported(key, op) => {
                self.imported.insert(key);
                self.restarts.edit(serial).imported = Some((key, op));
                self.runner.graph().resume_after(id, []);
            }
            outcome => {
                let mut registered = if let Outcome::Registered(it) = outcome { it } else { Registered::unknown() };
                if let Some(promise) = promise {
                    promise.add_to(
                        &mut self.promised,
                        &self.declarations.registrations.get(serial).urn,
                        &mut registered,
                    );
                }
                if let Some(key) = self.created_by(serial, &registered) {
                    self.owners.note_created(key);
                    self.note_if_heir(serial, key);
                }
                self.restarts.remove(serial);
                self.declarations.answer(self.runner, serial, Answer::Done(registered), None);
            }
        }
    }

    /// An object that was made before its name was free may be the very one that an early delete is still to take.
    fn note_if_heir(&mut self, serial: Serial, key: Key) {
        let was_contested = self.restarts.get(serial).is_some_and(|it| it.stage.names == NameWait::Contested);
        if was_contested && self.declarations.registrations.deletes_eagerly {
            self.runner.tools.writer.published.get(key).inspect(|entry| self.early.heirs.add(entry));
        }
    }

    /// The entry of the real object that a registration has made, if it has made one.
    fn created_by(&self, serial: Serial, registered: &Registered) -> Option<Key> {
        let registration = self.declarations.registrations.get(serial);
        let is_new = registration.old.is_none() || registered.alteration == Alteration::Replaced;
        let is_real = registration.role == Role::Managed && !self.runner.is_preview();
        registered.keys.first().copied().filter(|_| is_new && is_real && registered.changing)
    }

    /// A worker names its resource by URN, since it cannot know whether another has the same name.
    fn shorten_remedies(&self, serial: Serial, finished: &mut Finished) {
        let registrations = &self.declarations.registrations;
        if let Err(Fault::Refused(refusal)) = &mut finished.result
            && let Some(old) = registrations.get(serial).old.and_then(|key| registrations.base().get(key))
        {
            for remedy in &mut refusal.diagnostic.remedies {
                if let Remedy::Replace { name } | Remedy::Forget { name } = remedy
                    && name == old.urn.as_str()
                {
                    *name = registrations.display_name(old);
                }
            }
        }
    }

    /// Ends a registration that no worker has reported on.
    fn give_up(&mut self, serial: Serial, status: StepStatus) {
        self.runner.report_steps(self.declarations.presumed_steps(self.runner, serial), status);
        let answer = if status == StepStatus::Failed { Answer::Failed } else { Answer::Skipped };
        self.declarations.answer(self.runner, serial, answer, None);
    }

    fn await_prerequisite(&mut self, id: Id, serial: Serial, prerequisite: Prerequisite, cause: Option<Arc<Cause>>) {
        let restart = self.restarts.edit(serial);
        match prerequisite {
            Prerequisite::LookAhead { wants_to_delete_first } => {
                restart.stage.has_looked_ahead = true;
                let old = self.declarations.registrations.get(serial).old;
                self.paused.registrations.push(serial);
                self.paused.deleting_first.extend(old.filter(|_| wants_to_delete_first));
                // A preview must see a state in which nothing is under way.
                return self.runner.scheduler.pause();
            }
            Prerequisite::DeleteFirst(names) => {
                restart.delete_first_cause = Some(cause.unwrap_or_default());
                restart.names = names;
            }
            Prerequisite::FreeNames(names) => restart.names = names,
        }
        self.runner.graph().resume_after(id, []);
    }

    /// Previews the rest of the program, and starts again what waited for that.
    async fn look_ahead(&mut self) -> Result<(), Stopped> {
        let Paused { registrations: waiting, deleting_first } = std::mem::take(&mut self.paused);
        if self.runner.reporter().forbids_deletes() {
            self.runner.halt();
        }
        if !self.runner.is_halted() {
            let base = self.runner.tools.writer.snapshot().await?;
            let start =
                Start { base, answers: self.declarations.answers(), owners: self.owners.clone(), ..Start::default() };
            let foresight = Box::pin(look_ahead(self.request, self.runner, start, &deleting_first)).await?;
            self.foresight = Some(foresight);
            self.early.forget_names();
        }
        self.runner.scheduler.resume();
        waiting.into_iter().for_each(|serial| self.runner.graph().resume_after(self.declarations.job(serial), []));
        Ok(())
    }

    /// Goes on with an import that has found the object of `entry` by `found_by`, if it may have that.
    fn claim(&mut self, id: Id, serial: Serial, entry: Box<Entry>, found_by: &Value, slot: Option<Slot>) {
        let claim = Claim {
            importer: serial,
            entry: &entry,
            id: found_by,
            current: &|key| self.runner.tools.writer.published.get(key),
            is_being_deleted: &|key| self.early.deletes.of(key).is_some(),
            may_look_ahead: self.may_look_ahead(),
        };
        match self.owners.rule_on(&claim, &mut self.declarations.registrations) {
            Ruling::Granted(owner) => {
                self.restarts.edit(serial).stage.looked_up = Some((entry, owner));
                // It goes on at once, so that nothing comes between claiming the object and storing it.
                self.spawn(id, serial, slot);
            }
            Ruling::LookAheadFirst => {
                self.await_prerequisite(id, serial, Prerequisite::LookAhead { wants_to_delete_first: false }, None);
            }
            Ruling::Refused(diagnostic) => {
                self.runner.fail(diagnostic);
                self.give_up(serial, StepStatus::Failed);
            }
        }
    }
}
