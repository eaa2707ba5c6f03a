//! The deletes that come before the end of a walk, as jobs of the graph: those of a cascade, and those
//! that free a name. The planner says what to wait for and what to delete; this adds the jobs and the waits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key};

use super::declarations::Declarations;
use super::deletes::{DeleteAids, Deletes};
use super::runner::{Job, Runner};
use crate::Diagnostic;
use crate::plan::Foresight;
use crate::planner::{
    CascadeStep, Deletion, Freeing, Heirs, Name, Progress, Registrations, ReleaseStep, Serial, Until, Wait, WaveWait,
};
use crate::scheduler::{Id, Need};

/// Its jobs' waits, and the [`Deletes`] that they have led to.
#[derive(Default)]
pub(super) struct EarlyDeletes {
    pub deletes: Deletes,
    /// The objects that this run made before their names were free. An early delete spares an object that is one of them.
    pub heirs: Heirs,
    /// The job that gets each entry out of the way.
    freeing: HashMap<Key, (Id, Freeing)>,
    /// The job that gets the users of each group out of its members' way.
    clearing: HashMap<Key, (Id, Freeing)>,
    /// The job that waits for all the holders of each name. Takers wait for that, so that many takers and
    /// many holders do not cost takers times holders.
    names: HashMap<Name, NameGate>,
    /// The job that waits for all the deletes of each wave.
    waves: HashMap<WaveWait, Id>,
    /// Each job, and a registration that it has let go first.
    yielded: HashSet<(Id, Serial)>,
}

struct NameGate {
    id: Id,
    /// Once it has finished: whether every holder is out of the way.
    is_free: Option<bool>,
}

/// What [`EarlyDeletes`] works on.
pub(super) struct Scene<'a> {
    pub runner: &'a mut Runner,
    pub declarations: &'a Declarations,
    pub foresight: &'a Foresight,
}

impl Scene<'_> {
    /// Adds a job about the stored entry `key`.
    fn start(&mut self, job: Job, key: Key) -> (Id, Freeing) {
        let entry = self.declarations.registrations.base().get(key).expect("only a stored entry departs");
        let id = self.runner.graph().add(job, &entry.urn, false, 0);
        self.runner.graph().release(id);
        (id, Freeing::Unfinished)
    }
}

/// What has come of a job's asking for a delete.
pub(super) enum Asked {
    /// The entry has its delete.
    Scheduled,
    /// The job waits, and is to ask again when it next starts.
    Waiting,
    Refused(Diagnostic),
}

impl EarlyDeletes {
    /// The names of a new forecast have other holders.
    pub(super) fn forget_names(&mut self) {
        self.names.clear();
    }

    /// For the running job `asker`: has the object of `root` deleted ahead of its successor, with its cascade.
    pub(super) fn delete_first(&mut self, scene: &mut Scene<'_>, asker: Id, root: Key) -> Asked {
        if self.deletes.of(root).is_some() {
            return Asked::Scheduled;
        }
        let cascade = scene.foresight.deletes.cascade(root, &mut self.progress(scene, asker, None));
        match cascade {
            CascadeStep::Refused(diagnostic) => Asked::Refused(diagnostic),
            CascadeStep::After(waits) => {
                self.wait(scene, asker, waits);
                Asked::Waiting
            }
            CascadeStep::Delete(deletions) => {
                self.add_deletes(scene, asker, deletions);
                Asked::Scheduled
            }
        }
    }

    /// Has the running job `taker` start again once the holders of `names` are gone, or cannot go before it.
    pub(super) fn wait_for_names(&mut self, scene: &mut Scene<'_>, taker: Id, names: &[Name]) {
        let gates: Vec<Id> = names.iter().map(|name| self.gate_for(scene, taker, *name)).collect();
        scene.runner.graph().resume_after(taker, gates.into_iter().map(|gate| (gate, Need::SuccessUnlessCyclic)));
    }

    /// Has the running job `change` start again once the deletes of a wave have come that far, or cannot before it.
    pub(super) fn wait_for_wave(&mut self, scene: &mut Scene<'_>, change: Id, wait: WaveWait) {
        if !self.waves.contains_key(&wait) {
            let need = if wait.until == Until::Succeeded { Need::Success } else { Need::Order };
            let gate = self.add_gate(scene, change, scene.foresight.deletes.waves.awaited_in(wait), need);
            self.waves.insert(wait, gate);
        }
        let gate = (wait.until != Until::Started).then(|| (self.waves[&wait], Need::SuccessUnlessCyclic));
        scene.runner.graph().resume_after(change, gate);
    }

    /// Adds a job that has these objects freed for `asker`, and waits for that.
    fn add_gate(&mut self, scene: &mut Scene<'_>, asker: Id, keys: Vec<Key>, need: Need) -> Id {
        let urn = scene.runner.graph().urn(asker).clone();
        let (id, base) = (scene.runner.add_gate(&urn), scene.declarations.registrations.base());
        // A preview in the middle of a run also knows the entries that the run has imported by then.
        for key in keys.into_iter().filter(|key| base.get(*key).is_some()) {
            let freeing = self.job_to_free(scene, key);
            scene.runner.graph().wait_for(id, freeing, need);
        }
        scene.runner.graph().release(id);
        id
    }

    fn gate_for(&mut self, scene: &mut Scene<'_>, taker: Id, name: Name) -> Id {
        if let Some(gate) = self.names.get(&name) {
            return gate.id;
        }
        let plan = &scene.foresight.deletes;
        let holders = plan.names.holders(name).filter(|holder| plan.may_free(*holder)).collect();
        let id = self.add_gate(scene, taker, holders, Need::Success);
        self.names.insert(name, NameGate { id, is_free: None });
        id
    }

    /// Whether no departing object can still have one of `names`.
    pub(super) fn are_free(&mut self, scene: &Scene<'_>, names: &[Name]) -> bool {
        let is_out_of_the_way = |holder| self.freeing.get(&holder).is_some_and(|(_, it)| *it == Freeing::Freed);
        names.iter().all(|name| match self.names.get_mut(name) {
            Some(NameGate { id, is_free }) if scene.runner.scheduler.graph.succeeded(*id).is_some() => {
                *is_free.get_or_insert_with(|| scene.foresight.deletes.names.holders(*name).all(is_out_of_the_way))
            }
            _ => false,
        })
    }

    fn job_to_free(&mut self, scene: &mut Scene<'_>, key: Key) -> Id {
        self.freeing.entry(key).or_insert_with(|| scene.start(Job::Free(key), key)).0
    }

    /// Takes the next step of the job `id`, which gets the users of `group` out of its members' way.
    pub(super) fn clear(&mut self, scene: &mut Scene<'_>, id: Id, group: Key) {
        let step = scene.foresight.deletes.clear(group, &mut self.progress(scene, id, Some(HashSet::new())));
        let result = match step {
            ReleaseStep::After(waits) => return self.wait(scene, id, waits),
            ReleaseStep::Failed => return scene.runner.graph().finish(id, false),
            ReleaseStep::Done => Freeing::Freed,
            _ => Freeing::GivenUp,
        };
        self.clearing.insert(group, (id, result));
        scene.runner.graph().finish(id, true);
    }

    /// Takes the next step of the job `id`, which gets the entry `key` out of the way.
    pub(super) fn free(&mut self, scene: &mut Scene<'_>, id: Id, key: Key) {
        if self.deletes.of(key).is_none_or(|jobs| jobs.only_orders) {
            // Searching here for what waits for this job would be done for each holder of each name.
            let release = scene.foresight.deletes.release(key, &mut self.progress(scene, id, Some(HashSet::new())));
            match release {
                ReleaseStep::After(waits) => return self.wait(scene, id, waits),
                ReleaseStep::Done => return self.end_freeing(scene, key, Freeing::Freed),
                ReleaseStep::GivenUp => return self.end_freeing(scene, key, Freeing::GivenUp),
                ReleaseStep::Failed => return scene.runner.graph().finish(id, false),
                ReleaseStep::Delete(deletion) => self.add_deletes(scene, id, vec![deletion]),
                ReleaseStep::ByCascade => match self.delete_first(scene, id, key) {
                    Asked::Scheduled => {}
                    Asked::Waiting => return,
                    Asked::Refused(diagnostic) => {
                        let urn = diagnostic.urn.clone().unwrap_or_else(|| scene.runner.graph().urn(id).clone());
                        scene.runner.hold_back(diagnostic.about(&urn));
                        return scene.runner.graph().finish(id, false);
                    }
                },
            }
        }
        match self.deletes.of(key).map(|jobs| jobs.gone) {
            Some(gone) if scene.runner.graph().succeeded(gone) != Some(true) => {
                scene.runner.graph().resume_after(id, [(gone, Need::Success)]);
            }
            _ => self.end_freeing(scene, key, Freeing::Freed),
        }
    }

    fn end_freeing(&mut self, scene: &mut Scene<'_>, key: Key, result: Freeing) {
        let (id, freeing) = self.freeing.get_mut(&key).expect("it has the job that ends");
        *freeing = result;
        scene.runner.graph().finish(*id, true);
    }

    fn wait(&mut self, scene: &mut Scene<'_>, id: Id, waits: Vec<Wait>) {
        let edge = |wait| match wait {
            Wait::For(serial) => (scene.declarations.job(serial), Need::Order),
            Wait::UnlessCyclic(serial) => (scene.declarations.job(serial), Need::OrderUnlessCyclic),
            Wait::Freeing(key) => (self.job_to_free(scene, key), Need::Success),
            Wait::Clearing(key) => {
                (self.clearing.entry(key).or_insert_with(|| scene.start(Job::FreeUsersOf(key), key)).0, Need::Success)
            }
        };
        let edges: Vec<_> = waits.into_iter().map(edge).collect();
        scene.runner.graph().resume_after(id, edges);
    }

    fn add_deletes(&mut self, scene: &mut Scene<'_>, asker: Id, mut deletions: Vec<Deletion>) {
        for deletion in &mut deletions {
            [&self.heirs, &scene.foresight.deletes.heirs].iter().for_each(|heirs| heirs.spare(deletion));
        }
        let (declarations, registrations) = (scene.declarations, &scene.declarations.registrations);
        let aids = DeleteAids { weights: &declarations.weights, hooks: &[&declarations.hooks, &scene.foresight.hooks] };
        let added = self.deletes.add(scene.runner, deletions, registrations.base(), aids);
        let (graph, mut waiting_for_asker) = (scene.runner.graph(), None);
        for &(key, id) in &added {
            // Its provider's registration may bring the only credentials that still work.
            let provider =
                registrations.base().get(key).and_then(|entry| registrations.serial_of(entry.edges.provider?));
            if let Some(provider) =
                provider.map(|it| declarations.job(it)).filter(|it| graph.succeeded(*it) != Some(true))
                && !waiting_for_asker.get_or_insert_with(|| graph.downstream(asker)).contains(&provider)
            {
                let need =
                    if registrations.deletes_eagerly { Need::SuccessUnlessCyclic } else { Need::OrderUnlessCyclic };
                graph.wait_for(id, provider, need);
            }
            // A job that is to free its name need now wait only for this delete.
            if let Some((freeing, _)) = self.freeing.get(&key).filter(|(freeing, _)| *freeing != asker) {
                graph.stop_waiting(*freeing);
            }
        }
        graph.release_ranked(&added.into_iter().map(|(_, id)| id).collect::<Vec<_>>(), |_| 0);
    }

    fn progress<'a>(
        &'a mut self,
        scene: &'a Scene<'_>,
        asker: Id,
        waiting_for_asker: Option<HashSet<Id>>,
    ) -> impl Progress {
        ProgressNow { early: self, runner: scene.runner, declarations: scene.declarations, asker, waiting_for_asker }
    }
}

struct ProgressNow<'a> {
    early: &'a mut EarlyDeletes,
    runner: &'a Runner,
    declarations: &'a Declarations,
    asker: Id,
    /// Searched for when it is first needed.
    waiting_for_asker: Option<HashSet<Id>>,
}

impl Progress for ProgressNow<'_> {
    fn registrations(&self) -> &Registrations {
        &self.declarations.registrations
    }

    fn entry(&self, key: Key) -> Option<Arc<Entry>> {
        self.runner.tools.writer.published.get(key)
    }

    fn is_being_deleted(&self, key: Key) -> bool {
        self.early.deletes.of(key).is_some()
    }

    fn is_under_way(&self, serial: Serial) -> bool {
        self.declarations.has_started(serial) || !self.runner.scheduler.graph.is_waiting(self.declarations.job(serial))
    }

    fn try_yield_to(&mut self, serial: Serial) -> bool {
        let waiting = self.waiting_for_asker.get_or_insert_with(|| self.runner.scheduler.graph.downstream(self.asker));
        !waiting.contains(&self.declarations.job(serial)) && self.early.yielded.insert((self.asker, serial))
    }

    fn freeing(&self, key: Key) -> Freeing {
        self.early.freeing.get(&key).map_or(Freeing::Unfinished, |(_, freeing)| *freeing)
    }

    fn clearing(&self, group: Key) -> Freeing {
        self.early.clearing.get(&group).map_or(Freeing::Unfinished, |(_, clearing)| *clearing)
    }
}
