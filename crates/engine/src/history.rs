//! Who ran what, when, and what it changed. It holds names only, never values.

use std::collections::BTreeSet;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stepwright_model::{Op, Urn};

use crate::format::{damaged, to_bytes};
use crate::store::Row;
use crate::{Error, Stack, Step};

pub(crate) const PREFIX: &str = "h/";

/// One run that wrote a stack.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PastRun {
    /// Its number, counting from 1.
    pub number: u32,
    /// What it was, such as `up` or `state rename`.
    pub command: String,
    /// Who ran it.
    pub actor: String,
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
}

/// One stored step of a [`PastRun`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PastChange {
    /// What was done.
    pub op: Op,
    /// To which resource.
    pub urn: Urn,
    /// The properties that an update or a replacement changed.
    pub properties: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunRow {
    pub number: u32,
    pub command: String,
    pub actor: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub error: Option<String>,
    pub note: Option<String>,
}

impl RunRow {
    pub(crate) fn row(&self) -> Row {
        Row { name: run_name(self.number), bytes: to_bytes(self) }
    }

    /// The row for the steps of one commit, which sorts after the run's own.
    pub(crate) fn steps_row(&self, sequence: u64, steps: &[StepRow]) -> Row {
        Row { name: format!("{}/{sequence:016x}", run_name(self.number)), bytes: to_bytes(&steps) }
    }
}

/// An op, a URN and the properties that changed.
#[derive(Serialize, Deserialize)]
pub(crate) struct StepRow(std::borrow::Cow<'static, str>, String, BTreeSet<String>);

impl StepRow {
    pub(crate) fn of(step: &Step) -> StepRow {
        let diff = if step.before.is_empty() || step.after.is_empty() { Vec::new() } else { step.diff() };
        let properties = diff.iter().filter_map(|difference| difference.path.property()).map(Into::into).collect();
        StepRow(step.op.name().into(), step.urn.to_string(), properties)
    }
}

pub(crate) async fn rows(stack: &Stack) -> Result<Vec<Row>, Error> {
    Ok(stack.engine().0.store.load(&stack.to_string(), PREFIX).await?.rows)
}

/// `None` if there is none, or it cannot be read.
pub(crate) async fn last_run(stack: &Stack) -> Option<RunRow> {
    let name = run_name(crate::state::meta(stack).await.ok()??.runs);
    let rows = stack.engine().0.store.load(&stack.to_string(), &name).await.ok()?.rows;
    serde_json::from_slice(&rows.iter().find(|row| row.name == name)?.bytes).ok()
}

fn run_name(number: u32) -> String {
    format!("{PREFIX}{number:08x}")
}

pub(crate) async fn load(stack: &Stack) -> Result<Vec<PastRun>, Error> {
    // Refuses a stack that a newer version wrote.
    crate::state::meta(stack).await?;
    let mut runs = Vec::new();
    for row in rows(stack).await? {
        add(&mut runs, &row).map_err(|cause| {
            damaged(format_args!("the history of {stack}"), format_args!("in the row {}: {cause}", row.name))
        })?;
    }
    Ok(runs)
}

fn add(runs: &mut Vec<PastRun>, row: &Row) -> Result<(), crate::BoxError> {
    if row.name[PREFIX.len()..].contains('/') {
        let run = runs.last_mut().ok_or("it belongs to no run")?;
        for StepRow(op, urn, properties) in serde_json::from_slice::<Vec<StepRow>>(&row.bytes)? {
            let op = Op::from_name(&op).ok_or("it names no op")?;
            run.changes.push(PastChange { op, urn: urn.parse()?, properties: properties.into_iter().collect() });
        }
    } else {
        let RunRow { number, command, actor, started, ended, error, note } = serde_json::from_slice(&row.bytes)?;
        let (started, ended) = (started.try_into()?, ended.map(TryInto::try_into).transpose()?);
        runs.push(PastRun { number, command, actor, started, ended, error, note, changes: Vec::new() });
    }
    Ok(())
}
