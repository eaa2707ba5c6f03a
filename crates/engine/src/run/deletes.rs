//! Deletes as jobs of the graph, and the final deletes of a run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Kind, Snapshot};

use super::runner::{Runner, Stopped};
use crate::StepStatus;
use crate::format::StepRow;
use crate::hook::DeleteHooks;
use crate::planner::{Deletion, DeletionGraph, Departures, Predecessor, Weights, unused_providers};
use crate::scheduler::{Id, Need};
use crate::state::Change;
use crate::worker::Task;
use crate::writer::Commit;

/// The jobs that take one entry away.
#[derive(Clone)]
pub(super) struct DeleteJobs {
    entry: Arc<Entry>,
    /// What the entry needs may go after this.
    pub own: Id,
    /// The object is gone after this. For one that is deleted with another, that is later.
    pub gone: Id,
    destroys: bool,
    /// The entry stays, and so may its users.
    pub only_orders: bool,
}

/// The entries that have been given a delete.
#[derive(Default)]
pub(super) struct Deletes(HashMap<Key, DeleteJobs>);

/// What it takes to make jobs of deletions.
#[derive(Clone, Copy)]
pub(super) struct DeleteAids<'a> {
    pub weights: &'a Weights,
    /// Searched in this order.
    pub hooks: &'a [&'a DeleteHooks],
}

impl Deletes {
    pub(super) fn of(&self, key: Key) -> Option<&DeleteJobs> {
        self.0.get(&key)
    }

    /// Adds a held job for each deletion, ordered by the edges that `snapshot` knows of.
    pub(super) fn add(
        &mut self,
        runner: &mut Runner,
        deletions: Vec<Deletion>,
        snapshot: &Snapshot,
        aids: DeleteAids<'_>,
    ) -> Vec<(Key, Id)> {
        let effects: Vec<_> = deletions.iter().map(|it| (it.destroys(), it.only_orders())).collect();
        let published = &runner.tools.writer.published;
        let DeletionGraph { mut nodes, waits } =
            DeletionGraph::new(deletions, snapshot, |key| self.of(key).and_then(|_| published.get(key)));
        runner.reserve(nodes.len());
        let mut ids = Vec::with_capacity(nodes.len());
        for node in &mut nodes {
            ids.push(match node.work.take() {
                None => runner.add_gate(&node.entry.urn),
                Some(deletion) => {
                    let hooks_of = |it: &Deletion| DeleteHooks::of(aids.hooks, &it.entry);
                    let hooks =
                        deletion.all().enumerate().filter_map(|(place, it)| Some((place, hooks_of(it)?))).collect();
                    runner.add(Task::Delete(deletion, hooks), aids.weights.get(&node.entry.urn, Some(&node.entry)))
                }
            });
        }
        for (place, predecessor) in waits {
            match predecessor {
                Predecessor::Place(first) => runner.graph().wait_for(ids[place], ids[first], Need::Success),
                Predecessor::Earlier(key) => {
                    let DeleteJobs { own, gone, .. } = self.0[&key];
                    [own, gone].into_iter().for_each(|first| runner.graph().wait_for(ids[place], first, Need::Success));
                }
            }
        }
        let added = nodes.iter().map(|node| node.entry.key).zip(ids.iter().copied()).collect();
        self.0.reserve(nodes.len());
        for (place, node) in nodes.into_iter().enumerate() {
            let (own, gone, (destroys, only_orders)) = (ids[place], ids[node.gone_after], effects[place]);
            self.0.insert(node.entry.key, DeleteJobs { entry: node.entry, own, gone, destroys, only_orders });
        }
        added
    }

    fn done(&self, runner: &Runner) -> impl Iterator<Item = &DeleteJobs> {
        self.0.values().filter(|jobs| runner.scheduler.graph.succeeded(jobs.gone) == Some(true))
    }

    /// The entries whose objects really went, oldest first.
    pub(super) fn destroyed(&self, runner: &Runner) -> Vec<Arc<Entry>> {
        oldest_first(self.done(runner).filter(|jobs| jobs.destroys))
    }

    /// The entries of objects whose deletes failed or were skipped.
    pub(super) fn tried_in_vain(&self, runner: &Runner) -> HashSet<Key> {
        let has_failed = |jobs: &&DeleteJobs| runner.scheduler.graph.succeeded(jobs.gone) != Some(true);
        self.0.values().filter(has_failed).map(|jobs| jobs.entry.key).collect()
    }
}

fn oldest_first<'a>(jobs: impl Iterator<Item = &'a DeleteJobs>) -> Vec<Arc<Entry>> {
    let mut entries: Vec<_> = jobs.map(|jobs| jobs.entry.clone()).collect();
    entries.sort_unstable_by_key(|entry| entry.key);
    entries
}

/// Carries out the final deletes, unless any is refused. `gone` has the entries of `snapshot` that a
/// preview knows to be deleted already. Returns the entries whose objects really went.
pub(super) async fn delete_departed(
    runner: &mut Runner,
    departures: Departures,
    snapshot: Snapshot,
    gone: &HashSet<Key>,
    aids: DeleteAids<'_>,
) -> Result<Vec<Arc<Entry>>, Stopped> {
    let Departures { deletions, refusals, protected, kept } = departures;
    if !refusals.is_empty() || runner.reporter().forbids_deletes() {
        refusals.into_iter().for_each(|refusal| _ = runner.refuse(refusal));
        runner.report_steps(protected.iter().flat_map(Deletion::steps).collect(), StepStatus::Failed);
        runner.report_steps(deletions.iter().flat_map(Deletion::steps).collect(), StepStatus::Skipped);
        return Ok(Vec::new());
    }
    if !runner.reporter().has_errors() {
        kept.into_iter().for_each(|warning| runner.reporter().say(warning));
    }
    let mut deletes = Deletes::default();
    let ids: Vec<Id> = deletes.add(runner, deletions, &snapshot, aids).into_iter().map(|(_, id)| id).collect();
    runner.graph().release_ranked(&ids, |_| 0);
    // Otherwise the writer would have to copy the state before it could change it.
    drop(snapshot);
    runner.run_to_end().await;
    let providers = oldest_first(deletes.done(runner).filter(|jobs| jobs.entry.kind == Kind::Provider));
    drop_providers(runner, providers, gone).await?;
    Ok(deletes.destroyed(runner))
}

/// Drops the providers whose turn has come, unless an entry that could not go still needs one.
async fn drop_providers(runner: &Runner, providers: Vec<Arc<Entry>>, gone: &HashSet<Key>) -> Result<(), Stopped> {
    if providers.is_empty() {
        return Ok(());
    }
    let unused = unused_providers(&runner.tools.writer.snapshot().await?, gone, providers);
    // To users, an entry with a provider's earlier settings is not a provider of its own.
    let is_shown = |entry: &&Arc<Entry>| runner.tools.connections.successor_of(entry.key).is_none();
    let steps: Vec<_> = unused.iter().filter(is_shown).flat_map(|entry| Deletion::of(entry).steps()).collect();
    let changes = unused.iter().map(|entry| Change::Remove(entry.key)).collect();
    runner
        .tools
        .writer
        .commit(Commit { changes, history: steps.iter().map(StepRow::of).collect(), ..Commit::default() })
        .await?;
    runner.report_steps(steps, StepStatus::Ok);
    Ok(())
}
