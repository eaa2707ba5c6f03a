//! What a run did.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use stepwright_model::{Difference, Map, Op, Urn, drift};

use crate::{Diagnostic, Step, StepStatus};

/// What a run did, or what a preview says it would.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Every step, in the order in which they finished. Providers have steps too.
    pub steps: Vec<Step>,
    /// What a refresh found changed outside the engine.
    pub drift: Vec<Drift>,
    /// The stack's outputs afterwards.
    pub outputs: Map,
    /// The stack's outputs beforehand.
    pub previous_outputs: Map,
    /// Everything that the user should be told.
    pub diagnostics: Vec<Diagnostic>,
    /// The parts of the program that it [left for a later run](crate::Context::defer). Preview again once this one is applied.
    pub deferred: Vec<String>,
    /// What a [search](crate::Stack::find_cut_off) has found for each cut-off create, in order of name.
    pub findings: Vec<crate::Finding>,
    /// Where the time went.
    pub timing: Timing,
}

impl Report {
    /// How many resources each op succeeded on. A replacement counts once, and providers not at all. An object that
    /// an earlier run replaced counts as a delete, unless it is only forgotten.
    /// Refreshes count by their [effect](Step::effect), where [there is nothing else](Self::only_refreshes).
    pub fn summary(&self) -> BTreeMap<Op, usize> {
        let (only_refreshes, mut summary) = (self.only_refreshes(), BTreeMap::new());
        for step in self.counted().filter(|step| only_refreshes || step.op.is_logical()) {
            *summary.entry(step.effect).or_default() += 1;
        }
        self.deletes_left_by_earlier_runs().for_each(|_| *summary.entry(Op::Delete).or_default() += 1);
        summary
    }

    fn deletes_left_by_earlier_runs(&self) -> impl Iterator<Item = &Step> {
        let is_replacement = |it: &&Step| matches!(it.op, Op::Replace | Op::ImportReplacement | Op::ReadReplacement);
        let replacements = self.steps.iter().filter(is_replacement);
        let replaced: HashSet<&Urn> =
            replacements.flat_map(|it| it.previous_urn().into_iter().chain([&it.urn])).collect();
        self.counted().filter(move |it| it.op == Op::DeleteReplaced && !it.retains() && !replaced.contains(&it.urn))
    }

    fn counted(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.status == StepStatus::Ok && !step.urn.is_provider())
    }

    /// Whether every step of a resource is a refresh, so that the [summary](Self::summary) counts what changed outside.
    #[doc(hidden)]
    pub fn only_refreshes(&self) -> bool {
        self.steps.iter().all(|step| step.op == Op::Refresh || step.urn.is_provider())
    }

    /// Whether any step [is a change](Step::is_change), an output changes, or something is deferred. Options that are only stored, such
    /// as a new `protect`, do not count, so apply a plan even if this is false.
    pub fn has_changes(&self) -> bool {
        // What a refresh finds is a change only in a run that does nothing else. A provider's step shows that it does.
        let is_a_refresh = self.steps.iter().all(|step| step.op == Op::Refresh);
        let mut steps = self.steps.iter().filter(|step| is_a_refresh || step.op != Op::Refresh);
        steps.any(Step::is_change) || !self.deferred.is_empty() || !self.outputs.equivalent(&self.previous_outputs)
    }
}

impl fmt::Display for Report {
    /// A line for each step that is a change or did not succeed, then one for each diagnostic.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notable = self.steps.iter().filter(|step| step.is_change() || step.status != StepStatus::Ok);
        notable.try_for_each(|step| writeln!(f, "{step}"))?;
        self.diagnostics.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}

/// A change that was made to an owned resource outside the engine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Drift {
    /// [`Op::Update`] or [`Op::Delete`].
    pub op: Op,
    /// The resource.
    pub urn: Urn,
    /// What it was called, if this run renames it.
    pub previous_urn: Option<Urn>,
    /// Its outputs as stored.
    pub before: Map,
    /// Its outputs as found. Empty if it is gone.
    pub after: Map,
}

impl Drift {
    /// What changed. Swapping null for empty is no change, and a deletion has no diff.
    pub fn diff(&self) -> Vec<Difference> {
        if self.op == Op::Delete { Vec::new() } else { drift(&self.before, &self.after, &[]) }
    }
}

/// Where a run's time went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timing {
    /// From start to end.
    pub elapsed: Duration,
    /// The longest chain of work in which each link had to wait for the last. No degree of
    /// parallelism makes the run shorter than this.
    pub critical_path: Vec<(Urn, Duration)>,
    /// For how long some work was ready and had no slot.
    pub short_of_slots: Duration,
    /// Every interval, if [asked for](crate::Operation::timeline).
    pub timeline: Vec<Interval>,
}

/// A stretch of one resource's time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Interval {
    /// The resource.
    pub urn: Urn,
    /// What it was doing.
    pub activity: Activity,
    /// When it began, from the start of the run.
    pub start: Duration,
    /// When it ended, from the start of the run.
    pub end: Duration,
}

/// What a resource spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Waiting for other resources.
    Dependencies,
    /// Ready, and waiting for a slot.
    Slot,
    /// In this method of its provider.
    Provider(&'static str),
    /// Waiting for the store.
    Commit,
}
