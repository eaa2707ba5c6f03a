//! The result of a preview.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Report;
use crate::hook::DeleteHooks;
use crate::planner::{DeletePlan, Promises};
use crate::selection::Selection;
use crate::state::Basis;

/// The result of a preview: an upper bound on what applying it may do. Cheap to clone.
///
/// Give it to [`Operation::plan`](crate::Operation::plan), or [save](crate::Stack::save_plan) it.
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<Contents>);

pub(crate) struct Contents {
    pub stack: String,
    pub command: String,
    pub arguments: Vec<String>,
    pub basis: Basis,
    pub selection: Selection,
    pub promises: Arc<Promises>,
    pub report: Report,
    /// `None` in a plan that was read from a file. The preview that checks such a plan works it out again.
    pub foresight: Option<Foresight>,
}

/// What a preview of the whole program tells a run that has seen only part of it so far.
#[derive(Clone)]
pub(crate) struct Foresight {
    pub deletes: Arc<DeletePlan>,
    /// For a delete that comes before the program has declared the resource again.
    pub hooks: Arc<DeleteHooks>,
}

impl Plan {
    /// The steps, drift, outputs and diagnostics of the preview.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Whether it [changes a resource or an output](Report::has_changes). Apply it even if not, or new
    /// options such as `protect` are not stored.
    pub fn has_changes(&self) -> bool {
        self.report().has_changes()
    }

    /// False if the program may declare more once it knows values that the preview did not. Applying
    /// the plan then also admits creates and updates that it does not show.
    pub fn is_complete(&self) -> bool {
        !self.0.promises.incomplete
    }

    /// The least time that applying it should take, by the durations that earlier runs recorded.
    pub fn estimate(&self) -> Duration {
        self.0.promises.estimate
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("stack", &self.0.stack)
            .field("summary", &self.report().summary())
            .finish_non_exhaustive()
    }
}
