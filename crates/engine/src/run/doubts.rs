//! Choosing what a delete goes by, where a cut-off change has left an object with [either of two values](crate::planner::attempted).

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Key, Map, Snapshot, Status};

use super::runner::{Runner, Stopped};
use super::{Command, Request};
use crate::planner::Scope;
use crate::planner::attempted::choose_for_delete;
use crate::state::Change;
use crate::writer::Commit;

/// The entries that the run may delete, and that have values in doubt. Only the program can say which it wants.
pub(super) fn entries_to_ask_about(request: &Request, snapshot: &Snapshot) -> HashSet<Key> {
    // A plan has the answers already.
    if request.plan.is_some() || !matches!(request.command, Command::Up | Command::Destroy) {
        return HashSet::new();
    }
    let has_doubts = |entry: &&Arc<Entry>| entry.status == Status::Live && entry.has_doubts();
    let with_doubts = Vec::from_iter(snapshot.entries().filter(has_doubts));
    if with_doubts.is_empty() {
        return HashSet::new();
    }
    let scope = Scope::new(&request.selection, snapshot);
    with_doubts.into_iter().filter(|entry| scope.includes(entry)).map(|entry| entry.key).collect()
}

/// Stores, for each entry, that its delete is to go by the `wanted` values. Gives the state after that.
pub(super) async fn store_choices(
    runner: &Runner,
    snapshot: Snapshot,
    wanted: &BTreeMap<Key, Map>,
) -> Result<Snapshot, Stopped> {
    let chosen = wanted.iter().filter_map(|(key, values)| choose_for_delete(snapshot.get(*key)?, values));
    let changes: Vec<Change> = chosen.map(|entry| Change::Put(Arc::new(entry))).collect();
    if changes.is_empty() {
        return Ok(snapshot);
    }
    runner.tools.writer.commit(Commit { changes, history: Vec::new(), ends: None, is_of_refresh: false }).await?;
    Ok(runner.tools.writer.snapshot().await?)
}
