//! Taking in what a program says: a job for each declaration, and the duty to answer it.

use std::collections::HashMap;
use std::sync::Arc;

use stepwright_model::{Key, Op, Snapshot, Status, Urn};

use super::runner::{Job, Runner};
use crate::Step;
use crate::hook::DeleteHooks;
use crate::planner::{Admission, Declared, Refusal, RegistrationStatus, Registrations, Role, Serial, Weights};
use crate::program::{Answer, Completion, Declaration, Destination, Message, Output, Resource};
use crate::scheduler::{Id, Need};
use crate::selection::Selection;

pub(super) struct Declarations {
    pub registrations: Registrations,
    /// By serial number.
    handles: Vec<Handle>,
    pub exports: Vec<(Destination, Output)>,
    /// The new names of resources that are kept.
    pub renames: HashMap<Urn, String>,
    pub hooks: DeleteHooks,
    pub weights: Weights,
    /// The longest path from each stored entry, made if the program declares as it goes.
    stored_ranks: Option<HashMap<Key, u64>>,
}

struct Handle {
    resource: Resource,
    job: Id,
    /// Dropped once it is answered, since its inputs take most of a run's memory.
    open: Option<(Arc<Declaration>, Completion)>,
    has_started: bool,
}

impl Declarations {
    pub(super) fn new(base: Snapshot, selection: &Selection) -> Declarations {
        Declarations {
            weights: Weights::of(&base),
            registrations: Registrations::new(base, selection),
            handles: Vec::new(),
            exports: Vec::new(),
            renames: HashMap::new(),
            hooks: DeleteHooks::default(),
            stored_ranks: None,
        }
    }

    pub(super) fn job(&self, serial: Serial) -> Id {
        self.handles[serial].job
    }

    pub(super) fn resource(&self, serial: Serial) -> &Resource {
        &self.handles[serial].resource
    }

    /// The entry of the provider that an open declaration names, once that is registered.
    pub(super) fn provider_of(&self, serial: Serial) -> Option<Key> {
        self.handles[serial].open.as_ref()?.0.provider.as_ref()?.key()
    }

    /// Whether an open declaration [needs](crate::ResourceBuilder::needs_deletes) the eager deletes to succeed.
    pub(super) fn needs_deletes(&self, serial: Serial) -> bool {
        self.handles[serial].open.as_ref().is_some_and(|(declaration, _)| declaration.extras().needs_deletes)
    }

    pub(super) fn has_started(&self, serial: Serial) -> bool {
        self.handles[serial].has_started
    }

    /// The declaration, for a worker that is about to start on it.
    pub(super) fn start(&mut self, serial: Serial) -> Arc<Declaration> {
        let handle = &mut self.handles[serial];
        handle.has_started = true;
        handle.open.as_ref().expect("what is answered does not start").0.clone()
    }

    /// Takes in all that the program has said, before any of it starts. Unless `is_last`, it will say more.
    pub(super) fn admit(&mut self, runner: &mut Runner, batch: Vec<Message>, is_last: bool) {
        let first = self.handles.len();
        runner.reserve(batch.len());
        self.registrations.reserve(batch.len());
        self.handles.reserve(batch.len());
        for message in batch {
            match message {
                Message::Declare(declaration, completion) => self.declare(runner, declaration, completion),
                Message::Export(destination, output) => self.exports.push((destination, output)),
                Message::Protect(urn, protect) => _ = self.registrations.protections.insert(urn, protect),
                Message::Keep(urn, name) => {
                    self.renames.extend(name.map(|name| (urn.clone(), name)));
                    self.registrations.scope.kept.insert(urn);
                }
                // To stop at a failure would leave unmade all that has been deleted for its replacement.
                Message::DeleteEagerly => {
                    (self.registrations.deletes_eagerly, runner.continues_on_error) = (true, true)
                }
                Message::Outlast(stored, dependents) => self.registrations.add_lost_instances(&stored, dependents),
                Message::Defer(name) => runner.reporter().edit(|report| report.deferred.push(name)),
                Message::Removed(removal) => removal.add_to(&mut self.hooks, &mut self.registrations.forgets),
            }
        }
        // Until the whole graph is known, the preview's or the last run's says what lies ahead.
        let promises = runner.tools.held_to.clone();
        if !is_last && promises.is_none() && self.stored_ranks.is_none() {
            self.stored_ranks = Some(self.weights.ranks(self.registrations.base()));
        }
        let guessed_rank = |job: &Job| {
            let Job::Register(serial) = job else { return None };
            let registration = Some(self.registrations.get(*serial)).filter(|_| !is_last)?;
            let previewed = promises.as_ref().and_then(|it| Some(it.resources.get(&registration.urn)?.rank));
            previewed.or_else(|| self.stored_ranks.as_ref()?.get(&registration.old?).copied())
        };
        let jobs: Vec<Id> = self.handles[first..].iter().map(|handle| handle.job).collect();
        runner.graph().release_ranked(&jobs, |job| guessed_rank(job).unwrap_or(0));
    }

    fn declare(&mut self, runner: &mut Runner, declaration: Arc<Declaration>, completion: Completion) {
        let (serial, urn, role) = (self.handles.len(), declaration.urn(), declaration.role);
        let mut needs: Vec<Serial> = declaration.needs().map(Resource::serial).collect();
        needs.sort_unstable();
        needs.dedup();
        let (aliases, options) = (&declaration.extras().aliases, &declaration.options);
        let parent = declaration.parent.as_ref().map(Resource::serial);
        let is_read_without_target = declaration.extras().is_read_without_target;
        let admission = self.registrations.add(&Declared {
            urn,
            aliases,
            role,
            needs: &needs,
            replaced_with: &Vec::from_iter(declaration.extras().replaced_with.iter().map(Resource::serial)),
            parent,
            options,
            is_read_without_target,
        });
        self.hooks.add_declared(declaration.urns(), &declaration.extras().hooks);

        let registration = self.registrations.get(serial);
        if let Some(warning) = registration.standing.warning() {
            runner.reporter().say(warning.about(urn));
        }
        let previewed = runner.tools.held_to.as_ref().and_then(|promises| promises.resources.get(urn));
        let weight = match runner.is_preview() || previewed.is_some_and(|expected| expected.op == Op::Same) {
            true => 1,
            false => self
                .weights
                .get(urn, registration.old.and_then(|key| self.registrations.base().get(key)).map(|it| &**it)),
        };
        let needs_slot = registration.standing.selected && role.needs_provider();
        let job = runner.graph().add(Job::Register(serial), urn, needs_slot, weight);
        needs.iter().for_each(|need| runner.graph().wait_for(job, self.handles[*need].job, Need::Success));
        if !matches!(admission, Admission::Admitted) {
            runner.graph().skip(job);
        }
        match admission {
            Admission::Admitted => {}
            Admission::Refused(diagnostic) => _ = runner.refuse(diagnostic),
            Admission::HeldBack(diagnostic) => runner.hold_back(diagnostic),
        }
        let resource = declaration.resource.clone();
        self.handles.push(Handle { resource, job, open: Some((declaration, completion)), has_started: false });
    }

    /// Ends a registration. This is the completion callback: the worker has committed, so the program may hear.
    pub(super) fn answer(&mut self, runner: &mut Runner, serial: Serial, answer: Answer, why: Option<Refusal>) {
        let succeeded = matches!(answer, Answer::Done(_));
        let handle = &mut self.handles[serial];
        if let Some((_, completion)) = handle.open.take() {
            completion.complete(answer);
        }
        let status =
            if succeeded { RegistrationStatus::Succeeded } else { RegistrationStatus::Failed(why.map(Box::new)) };
        self.registrations.finish(serial, status);
        runner.graph().finish(handle.job, succeeded);
    }

    /// The answer of each resource that has one.
    pub(super) fn answers(&self) -> HashMap<Urn, Answer> {
        let with_entries =
            self.handles.iter().zip(self.registrations.iter()).filter(|(_, it)| it.role.kind().is_some());
        with_entries.filter_map(|(it, _)| Some((it.resource.urn().clone(), it.resource.answer()?.clone()))).collect()
    }

    /// The steps to report for a registration that ends before it has decided on any.
    pub(super) fn presumed_steps(&self, runner: &Runner, serial: Serial) -> Vec<Step> {
        let (registration, scope) = (self.registrations.get(serial), &self.registrations.scope);
        let previewed = runner.tools.held_to.as_ref().and_then(|promises| promises.resources.get(&registration.urn));
        let is_import = scope.import.as_ref() == Some(&registration.urn) || !registration.options.import_id.is_null();
        let op = match (registration.old.and_then(|key| runner.tools.writer.published.get(key)), previewed) {
            _ if !registration.role.is_resource() => return Vec::new(),
            _ if !registration.standing.selected => Op::Same,
            (_, Some(expected)) => expected.op,
            _ if registration.role == Role::External => Op::Read,
            (Some(old), _) if old.status == Status::Hollow || scope.selection.replaces(&old.urn) => Op::Replace,
            (Some(_), _) => Op::Same,
            _ if is_import => Op::Import,
            _ => Op::Create,
        };
        vec![Step::new(op, &registration.urn)]
    }
}
