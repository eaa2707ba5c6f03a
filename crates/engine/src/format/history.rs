//! The rows of a stack's history.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{is_default, op, parse, parse_optional, text, to_bytes};
use crate::store::Row;
use crate::{PastChange, Step};

/// How the name of each of them starts.
pub(crate) const HISTORY: &str = "h/";

#[derive(Serialize, Deserialize)]
pub(crate) struct RunRow {
    pub number: u32,
    pub command: String,
    pub actor: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub error: Option<String>,
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// The id of the plan that it was held to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<String>,
}

impl RunRow {
    pub(crate) fn name(number: u32) -> String {
        format!("{HISTORY}{number:08x}")
    }

    pub(crate) fn row(&self) -> Row {
        Row { name: RunRow::name(self.number), bytes: to_bytes(self) }
    }

    /// The row for the steps of one commit, which sorts after the run's own.
    pub(crate) fn steps_row(&self, sequence: u64, steps: &[StepRow]) -> Row {
        Row { name: format!("{}/{sequence:016x}", RunRow::name(self.number)), bytes: to_bytes(&steps) }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StepRow {
    op: Cow<'static, str>,
    /// Where it is not the op.
    #[serde(skip_serializing_if = "is_default")]
    effect: Option<String>,
    urn: String,
    #[serde(skip_serializing_if = "is_default")]
    previous_urn: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    properties: BTreeSet<String>,
}

impl StepRow {
    pub(crate) fn of(step: &Step) -> StepRow {
        let diff = if step.before.is_empty() || step.after.is_empty() { Vec::new() } else { step.diff() };
        StepRow {
            op: step.op.name().into(),
            effect: (step.effect != step.op).then(|| step.effect.name().into()),
            urn: step.urn.as_str().into(),
            previous_urn: text(&step.previous_urn()),
            properties: diff.iter().filter_map(|difference| difference.path.property()).map(Into::into).collect(),
        }
    }

    pub(crate) fn decode(self) -> Result<PastChange, String> {
        Ok(PastChange {
            op: op(&self.op)?,
            effect: op(self.effect.as_deref().unwrap_or(&self.op))?,
            urn: parse(&self.urn)?,
            previous_urn: parse_optional(&self.previous_urn)?,
            properties: self.properties.into_iter().collect(),
        })
    }
}
