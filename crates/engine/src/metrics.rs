//! Gauges and counters for the `metrics` crate. Without the feature of that name, they do nothing.
//!
//! No label names a stack or a resource, so the number of series does not grow with the number of tenants.

use stepwright_model::Op;

use crate::{Code, StepStatus};

#[cfg(feature = "metrics")]
fn add(gauge: &'static str, change: i8) {
    metrics::gauge!(gauge).increment(change);
}

#[cfg(feature = "metrics")]
fn count(counter: &'static str, labels: &[(&'static str, &'static str)]) {
    metrics::counter!(counter, labels.iter().map(metrics::Label::from).collect::<Vec<_>>()).increment(1);
}

#[cfg(not(feature = "metrics"))]
fn add(_: &'static str, _: i8) {}

#[cfg(not(feature = "metrics"))]
fn count(_: &'static str, _: &[(&'static str, &'static str)]) {}

pub(crate) fn add_slots(change: i8) {
    add("stepwright_slots_in_use", change);
}

pub(crate) fn add_providers(change: i8) {
    add("stepwright_providers_open", change);
}

pub(crate) fn count_step(op: Op, status: StepStatus) {
    count("stepwright_steps_total", &[("op", op.name()), ("status", status.name())]);
}

pub(crate) fn count_commit() {
    count("stepwright_commits_total", &[]);
}

/// Counts a run as active until it is dropped.
pub(crate) struct RunUnderWay(());

impl RunUnderWay {
    pub(crate) fn begin() -> RunUnderWay {
        add("stepwright_runs_active", 1);
        RunUnderWay(())
    }

    pub(crate) fn end(self, command: &'static str, is_preview: bool, error: Option<Code>) {
        let (preview, outcome) = (if is_preview { "true" } else { "false" }, error.map_or("ok", Code::name));
        count("stepwright_runs_total", &[("command", command), ("preview", preview), ("outcome", outcome)]);
    }
}

impl Drop for RunUnderWay {
    fn drop(&mut self) {
        add("stepwright_runs_active", -1);
    }
}
