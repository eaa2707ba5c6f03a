//! Who ran what, when, and what it changed. It holds names and messages, and no secret.

use std::collections::BTreeMap;
use std::time::SystemTime;

use stepwright_model::{Op, Urn};

use crate::Error;
use crate::format::{HISTORY, RunRow, StepRow, damaged};
use crate::state::StoredStack;
use crate::store::Row;

/// One run that changed a stack.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PastRun {
    /// Its number, counting from 1.
    pub number: u32,
    /// What it was, such as `up` or `state rename`.
    pub command: String,
    /// Who ran it.
    pub actor: String,
    /// What its [operation](crate::Operation::message) said of it.
    pub message: Option<String>,
    /// Its operation's [labels](crate::Operation::label).
    pub labels: BTreeMap<String, String>,
    /// When it took the lock.
    pub started: SystemTime,
    /// When it ended; `None` if it is under way, or was killed.
    pub ended: Option<SystemTime>,
    /// Why it failed, if it did.
    pub error: Option<String>,
    /// What it did, where that is not a step.
    pub note: Option<String>,
    /// The steps that changed something, in the order in which they were stored.
    pub changes: Vec<PastChange>,
    /// The id of the plan that it was held to.
    pub(crate) plan: Option<String>,
}

/// One stored step of a [`PastRun`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PastChange {
    /// What was done.
    pub op: Op,
    /// What it [counted as](crate::Step::effect).
    pub effect: Op,
    /// To which resource.
    pub urn: Urn,
    /// What that was called until then, if the step renamed it.
    pub previous_urn: Option<Urn>,
    /// The properties that an update or a replacement changed.
    pub properties: Vec<String>,
}

pub(crate) async fn rows(stack: &StoredStack) -> Result<Vec<Row>, Error> {
    Ok(stack.store.load(&stack.to_string(), HISTORY).await?.rows)
}

/// `None` if there is none, or it cannot be read.
pub(crate) async fn last_run(stack: &StoredStack) -> Option<RunRow> {
    let name = RunRow::name(crate::state::meta(stack).await.ok()??.runs);
    let rows = stack.store.load(&stack.to_string(), &name).await.ok()?.rows;
    serde_json::from_slice(&rows.iter().find(|row| row.name == name)?.bytes).ok()
}

/// The names of the `rows` of all but the last `keep` runs, and how many runs those are.
pub(crate) fn rows_to_prune(rows: Vec<Row>, keep: usize) -> (Vec<String>, usize) {
    let starts: Vec<usize> = (0..rows.len()).filter(|place| !holds_steps(&rows[*place])).collect();
    let pruned = starts.len().saturating_sub(keep);
    let first_kept = starts.get(pruned).copied().unwrap_or(rows.len());
    (rows.into_iter().take(first_kept).map(|row| row.name).collect(), pruned)
}

fn holds_steps(row: &Row) -> bool {
    row.name[HISTORY.len()..].contains('/')
}

pub(crate) async fn load(stack: &StoredStack) -> Result<Vec<PastRun>, Error> {
    // Refuses a stack that a newer version wrote.
    crate::state::meta(stack).await?;
    decode(stack, &rows(stack).await?)
}

/// The runs from `first` to `last`, and perhaps some others.
pub(crate) async fn load_range(stack: &StoredStack, first: u32, last: u32) -> Result<Vec<PastRun>, Error> {
    let (first, last) = (RunRow::name(first), RunRow::name(last));
    let prefix: String = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    decode(stack, &stack.store.load(&stack.to_string(), &prefix).await?.rows)
}

fn decode(stack: &StoredStack, rows: &[Row]) -> Result<Vec<PastRun>, Error> {
    let mut runs = Vec::new();
    for row in rows {
        add(&mut runs, row).map_err(|cause| {
            damaged(format_args!("the history of {stack}"), format_args!("in the row {}: {cause}", row.name))
        })?;
    }
    Ok(runs)
}

fn add(runs: &mut Vec<PastRun>, row: &Row) -> Result<(), crate::BoxError> {
    if holds_steps(row) {
        let run = runs.last_mut().ok_or("it belongs to no run")?;
        for step in serde_json::from_slice::<Vec<StepRow>>(&row.bytes)? {
            run.changes.push(step.decode()?);
        }
    } else {
        let RunRow { number, command, actor, started, ended, error, note, message, labels, plan } =
            serde_json::from_slice(&row.bytes)?;
        let (started, ended) = (started.try_into()?, ended.map(TryInto::try_into).transpose()?);
        runs.push(PastRun {
            number,
            command,
            actor,
            message,
            labels,
            started,
            ended,
            error,
            note,
            plan,
            changes: Vec::new(),
        });
    }
    Ok(())
}
