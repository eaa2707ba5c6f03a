//! Walking a program: starting a worker for each declaration, and acting on how it ends.
//!
//! Most workers end with their resource's step committed, and the program is answered. One that must wait
//! says what for. The walk then arranges that, and starts it again.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use stepwright_model::{Entry, Key, Op, Snapshot, Status, Urn, Value};

use super::declarations::Declarations;
use super::deletes::Deletes;
use super::early::{Asked, EarlyDeletes, Scene};
use super::foresight::look_ahead;
use super::recover::Recovered;
use super::runner::{Ended, Job, Runner, Stopped};
use super::{Command, Request};
use crate::plan::Foresight;
use crate::planner::imports::{Owners, Ownership};
use crate::planner::{
    Cause, Circumstances, Name, Prerequisite, Promises, Resumed, Serial, pinned, refuse_doubtful_import,
};
use crate::program::{Answer, Message, Running};
use crate::scheduler::{Id, Need, Turn};
use crate::slots::Slot;
use crate::state::find;
use crate::worker::{Adoption, Finished, Knowledge, NameWait, Outcome, Promise, Register, Stage, Task};
use crate::{Code, Diagnostic, Error, Import, Registered, Remedy, StepStatus};

/// What a walk starts from.
#[derive(Default)]
pub(super) struct Start {
    pub base: Snapshot,
    /// What a preview has promised so far.
    pub promises: Promises,
    /// From the preview that the run is held to.
    pub foresight: Option<Foresight>,
    /// For a preview in the middle of a run: the answers that the run has given already.
    pub answers: HashMap<Urn, Answer>,
    pub owners: Owners,
}

impl Start {
    pub(super) fn of(recovered: Recovered, foresight: Option<Foresight>) -> Start {
        Start { base: recovered.base, promises: recovered.promises, foresight, ..Start::default() }
    }
}

/// Everything that the program declared is answered.
pub(super) struct Walked {
    pub declarations: Declarations,
    pub owners: Owners,
    /// In a preview: what it has promised so far.
    pub promises: Promises,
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
            Turn::Idle if walk.awaiting_look_ahead.is_empty() => break,
            Turn::Idle => walk.look_ahead().await?,
            turn => walk.take(turn),
        }
    }
    walk.declarations.registrations.is_whole &= !program.cx.met_failure();
    walk.promises.incomplete |= program.cx.met_unknown();
    Ok(Walked {
        declarations: walk.declarations,
        owners: walk.owners,
        promises: walk.promises,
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
    /// What is known of the registrations whose workers have ended without an answer.
    restarts: HashMap<Serial, Restart>,
    /// What a preview has promised so far. The plan that a run is held to is in the runner's tools.
    promises: Promises,
    owners: Owners,
    imported: HashSet<Key>,
    adoption: Option<Arc<Adoption>>,
    answers: HashMap<Urn, Answer>,
    /// What an object with a pending change may be using.
    pinned: HashSet<Key>,
    foresight: Option<Foresight>,
    /// The part of that which workers are given.
    knowledge: Knowledge,
    /// The registrations that wait for a preview, each with whether it wants to delete first.
    awaiting_look_ahead: Vec<(Serial, bool)>,
    early: EarlyDeletes,
}

#[derive(Default)]
struct Restart {
    stage: Stage,
    /// The entry that it was imported as, and by which op.
    imported: Option<(Key, Op)>,
    /// Its old object is to be deleted first, for this cause.
    delete_first_cause: Option<Arc<Cause>>,
    /// The names that it takes from departing objects.
    names: Vec<Name>,
    has_waited_for_names: bool,
}

impl<'a> Walk<'a> {
    fn new(request: &'a Request, runner: &'a mut Runner, start: Start) -> Walk<'a> {
        let Start { base, promises, foresight, answers, owners } = start;
        Walk {
            request,
            runner,
            pinned: pinned(&base),
            knowledge: match &foresight {
                Some(foresight) => Knowledge::Previewed(foresight.deletes.clone()),
                None => Knowledge::StateOnly(Arc::new((base.clone(), OnceLock::new()))),
            },
            declarations: Declarations::new(base, &request.selection),
            restarts: HashMap::new(),
            promises,
            owners,
            imported: HashSet::new(),
            adoption: None,
            answers,
            foresight,
            awaiting_look_ahead: Vec::new(),
            early: EarlyDeletes::default(),
        }
    }

    fn start_program(&mut self) -> Result<Running, Error> {
        let (launcher, reporter) = (&self.request.launcher, self.runner.reporter().clone());
        let Command::Import(import) = &self.request.command else {
            return Ok(launcher.start(self.runner.is_preview(), reporter));
        };
        let (urn, parent) = place_import(self.request, &self.declarations, import)?;
        self.declarations.registrations.scope.import = Some(urn.clone());
        let (id, properties) = (import.id.clone(), import.properties.clone());
        self.adoption =
            Some(Arc::new(Adoption { urn: urn.clone(), id, parent: parent.as_ref().map(|it| it.key), properties }));
        Ok(launcher.start_for_import(import.clone(), urn, parent.map(|parent| parent.urn.clone()), reporter))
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
            (&Job::Free(key), Turn::Start(..)) => {
                let foresight = self.foresight.as_ref().expect("a run frees names only once it has foresight");
                self.early.free(
                    &mut Scene { runner: self.runner, declarations: &self.declarations, foresight },
                    id,
                    key,
                );
            }
            (_, turn) => self.runner.take(turn),
        }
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
        if self.is_clear_to_start(id, serial) {
            self.spawn(id, serial, slot);
        }
    }

    fn spawn(&mut self, id: Id, serial: Serial, slot: Option<Slot>) {
        let task = self.task(serial);
        self.runner.spawn(id, slot, Task::Register(Box::new(task)));
    }

    /// Whether the deletes that come before a registration are done. If not, its job now waits or has failed.
    fn is_clear_to_start(&mut self, id: Id, serial: Serial) -> bool {
        let Some(foresight) = &self.foresight else { return true };
        let old = self.declarations.registrations.get(serial).old;
        let mut scene = Scene { runner: self.runner, declarations: &self.declarations, foresight };
        let restart = self.restarts.get_mut(&serial);

        if let Some(old) = old.filter(|_| restart.as_ref().is_some_and(|it| it.delete_first_cause.is_some())) {
            match self.early.delete_first(&mut scene, id, old) {
                Asked::Scheduled => {}
                Asked::Waiting => return false,
                Asked::Refused(diagnostic) => {
                    self.refuse_cascade(serial, diagnostic);
                    return false;
                }
            }
        }
        // Its old object's delete comes first, whether it was scheduled just now or by another cascade.
        let gone = old.and_then(|old| self.early.deletes.of(old)).map(|jobs| jobs.gone);
        if let Some(gone) = gone.filter(|gone| scene.runner.graph().succeeded(*gone) != Some(true)) {
            scene.runner.graph().resume_after(id, [(gone, Need::Success)]);
            return false;
        }
        if let Some(restart) = restart.filter(|it| !it.names.is_empty()) {
            if !std::mem::replace(&mut restart.has_waited_for_names, true) {
                self.early.wait_for_names(&mut scene, id, &restart.names);
                return false;
            }
            restart.stage.names =
                if self.early.are_free(&scene, &restart.names) { NameWait::Freed } else { NameWait::Contested };
        }
        true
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

    /// With foresight, any step may start a delete. Without, the next look-ahead halts in time.
    fn halt_if_deletes_are_forbidden(&self) {
        if self.foresight.is_some() && self.runner.reporter().forbids_deletes() {
            self.runner.halt();
        }
    }

    fn task(&mut self, serial: Serial) -> Register {
        let declaration = self.declarations.start(serial);
        let (registrations, restart) = (&self.declarations.registrations, self.restarts.get(&serial));
        let registration = registrations.get(serial);
        let stored = registration.old.and_then(|key| registrations.base().get(key));
        let imported = restart.and_then(|it| it.imported);
        let has_an_order =
            |old: &Entry| self.foresight.as_ref().is_some_and(|it| it.deletes.order_of(old.key).is_some());
        let circumstances = Circumstances {
            replacement_is_asked_for: stored.is_some_and(|old| {
                [&registration.urn, &old.urn].into_iter().any(|urn| registrations.scope.selection.replaces(urn))
            }),
            create_first: registration.create_first,
            is_pinned: stored.is_some_and(|old| self.pinned.contains(&old.key) && !has_an_order(old)),
            resumed: match stored.is_some_and(|old| self.promises.resumes.contains(&old.key)) {
                false => Resumed::No,
                true if self.runner.is_preview() => Resumed::InPreview,
                true => Resumed::Yes,
            },
            imported: imported.map(|(_, op)| op),
            delete_first_cause: restart.and_then(|it| it.delete_first_cause.clone()),
        };
        let selected = registration.standing.selected;
        Register {
            declaration,
            old: imported.map(|(key, _)| key).or(registration.old),
            selected,
            may_rename: !selected && stored.is_some_and(|old| registrations.may_rename(&old.urn, &registration.urn)),
            circumstances,
            stage: restart.map(|it| it.stage.clone()).unwrap_or_default(),
            knowledge: self.knowledge.clone(),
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
            Outcome::LookedUp(entry, by) => {
                let doubts_before = self.owners.maybe_imported.len();
                if !self.claim_object(serial, entry, &by) {
                    return;
                }
                let is_blind = self.foresight.is_none() && !self.declarations.registrations.is_whole;
                if self.owners.maybe_imported.len() > doubts_before && is_blind && !self.runner.is_preview() {
                    // Only the rest of the program can say whether the possible owner stays.
                    let looked_up = self.restarts.entry(serial).or_default().stage.looked_up.take();
                    looked_up.inspect(|(entry, _)| self.owners.withdraw(entry));
                    self.await_prerequisite(id, serial, Prerequisite::LookAhead { wants_to_delete_first: false }, None);
                } else {
                    // It goes on at once, so that nothing comes between claiming the object and storing it.
                    self.spawn(id, serial, slot);
                }
            }
            Outcome::Imported(key, op) => {
                self.imported.insert(key);
                self.restarts.entry(serial).or_default().imported = Some((key, op));
                self.runner.graph().resume_after(id, []);
            }
            outcome => {
                let mut registered = if let Outcome::Registered(it) = outcome { it } else { Registered::unknown() };
                if let Some(promise) = promise {
                    keep_promise(
                        &mut self.promises,
                        &self.declarations.registrations.get(serial).urn,
                        *promise,
                        &mut registered,
                    );
                }
                self.restarts.remove(&serial);
                self.declarations.answer(self.runner, serial, Answer::Done(registered), None);
            }
        }
    }

    /// A worker names its resource by URN, since it cannot know whether another has the same name.
    fn shorten_remedies(&self, serial: Serial, finished: &mut Finished) {
        let registrations = &self.declarations.registrations;
        if let Err(crate::worker::Fault::Refused(refusal)) = &mut finished.result
            && let Some(old) = registrations.get(serial).old.and_then(|key| registrations.base().get(key))
        {
            for remedy in &mut refusal.diagnostic.remedies {
                if let Remedy::Replace { name } = remedy {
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
        let restart = self.restarts.entry(serial).or_default();
        match prerequisite {
            Prerequisite::LookAhead { wants_to_delete_first } => {
                restart.stage.has_looked_ahead = true;
                self.awaiting_look_ahead.push((serial, wants_to_delete_first));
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
        let waiting = std::mem::take(&mut self.awaiting_look_ahead);
        if !self.runner.is_halted() {
            let registrations = &self.declarations.registrations;
            let deleting_first = waiting.iter().filter(|(_, wants_to_delete_first)| *wants_to_delete_first);
            let roots: Vec<Key> = deleting_first.filter_map(|(serial, _)| registrations.get(*serial).old).collect();
            let base = self.runner.tools.writer.snapshot().await?;
            let start =
                Start { base, answers: self.declarations.answers(), owners: self.owners.clone(), ..Start::default() };
            let foresight = Box::pin(look_ahead(self.request, self.runner, start, &roots)).await?;
            self.knowledge = Knowledge::Previewed(foresight.deletes.clone());
            self.foresight = Some(foresight);
            self.early.forget_names();
        }
        self.runner.scheduler.resume();
        waiting.into_iter().for_each(|(serial, _)| self.runner.graph().resume_after(self.declarations.job(serial), []));
        Ok(())
    }

    /// Whether an import may have the object that it has looked up. If not, it has failed.
    fn claim_object(&mut self, serial: Serial, entry: Box<Entry>, by: &Value) -> bool {
        let (registrations, published) = (&mut self.declarations.registrations, &self.runner.tools.writer.published);
        let (urn, old) = (registrations.get(serial).urn.clone(), registrations.get(serial).old);
        let owner = match self.owners.claim(&entry, by, registrations.base(), |key| published.get(key)) {
            Ownership::Of(owner) if Some(owner) == old => Ok(Some(owner)),
            Ownership::Of(owner) => {
                let is_hollow = old.and_then(|key| published.get(key)).is_some_and(|old| !old.exists());
                let is_free = !is_hollow && self.early.deletes.of(owner).is_none();
                registrations.take_over(serial, owner, is_free).map(|()| Some(owner))
            }
            Ownership::Perhaps(owners) => {
                match old.filter(|old| owners.contains(old)).and_then(|it| registrations.base().get(it)) {
                    Some(old) => {
                        let why = "the object to import may be the one that it has now, which would then be deleted; \
                               remove the `import` option, or forget the present object";
                        let forget = Remedy::Forget { name: registrations.display_name(old) };
                        Err(Diagnostic::error(Code::AlreadyOwned, why).about(&urn).with(forget))
                    }
                    None => {
                        self.owners.maybe_imported.extend(owners.iter().map(|key| (*key, urn.clone())));
                        refuse_doubtful_import(registrations, &owners, &urn).map_or(Ok(None), Err)
                    }
                }
            }
        };
        match owner {
            Ok(owner) => {
                self.restarts.entry(serial).or_default().stage.looked_up = Some((entry, owner));
                true
            }
            Err(diagnostic) => {
                self.runner.fail(diagnostic);
                self.give_up(serial, StepStatus::Failed);
                false
            }
        }
    }
}

/// Adds what a preview's worker has promised for the resource `urn` to the plan.
fn keep_promise(promises: &mut Promises, urn: &Urn, promise: Promise, registered: &mut Registered) {
    match promise {
        Promise::Resource { expected, version, is_blind } => {
            promises.incomplete |= is_blind;
            promises.versions.extend(version.map(|version| (urn.clone(), version)));
            promises.resources.insert(urn.clone(), expected);
        }
        // Two calls that nothing tells apart must have one result, since the run cannot tell whose is whose.
        Promise::Call(question, result) => {
            registered.outputs =
                promises.calls.entry(question).or_default().entry(urn.name().into()).or_insert(result).clone();
        }
        Promise::ComponentOutputs(component, outputs) => _ = promises.component_outputs.insert(component, outputs),
    }
}

/// The URN of what the `import` operation takes in, and its parent.
fn place_import(
    request: &Request,
    declarations: &Declarations,
    import: &Import,
) -> Result<(Urn, Option<Arc<Entry>>), Error> {
    let (registrations, stack) = (&declarations.registrations, &request.stack);
    let live = |name: &String| {
        let entry = find(registrations.base(), name)?.into_iter().find(|entry| entry.status == Status::Live).cloned();
        entry.ok_or_else(|| Error::invalid(format_args!("the parent {name} does not exist now")))
    };
    let parent = import.parent.as_ref().map(live).transpose()?;
    let parent_urn = parent.as_ref().map(|parent| &parent.urn);
    let urn =
        Urn::new(&stack.name, &stack.project, parent_urn, &import.type_name, &import.name).map_err(Error::invalid)?;
    if registrations.is_stored(&urn) {
        return Err(Error::invalid(format_args!("cannot import {}: the state already has {urn}", import.name)));
    }
    if urn.is_provider() || import.id.as_str() == Some("") {
        return Err(Error::invalid("an import needs a resource's type, and an id that is not empty"));
    }
    Ok((urn, parent))
}
