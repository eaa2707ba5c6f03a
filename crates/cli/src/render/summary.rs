//! What a preview or a run comes to.

use std::collections::HashSet;

use stepwright::{Op, Report, Step, StepStatus};

use super::diff::{KEPT, Page};
use super::{modules, time};
use crate::terminal::{BOLD, DIM, Paint, RED, YELLOW, style_of};

pub(crate) fn planned(paint: Paint, report: &Report, held_back: usize) -> String {
    let mut counts = counts(paint, report, |op| format!("to {op}"));
    counts.extend((held_back > 0).then(|| paint.with(YELLOW, format!("{held_back} held back")).to_string()));
    let deferred = report.deferred.len();
    counts.extend((deferred > 0).then(|| paint.with(YELLOW, format!("{deferred} deferred")).to_string()));
    if counts.is_empty() {
        counts.push("nothing to do".into());
    }
    let is_idle = !report.has_changes() && held_back == 0 && !report.steps.iter().any(sets_option);
    let title = if !is_idle || has_errors(report) { "Plan:" } else { "No changes:" };
    format!("{} {}", paint.with(BOLD, title), counts.join(", "))
}

pub(crate) fn applied(page: &mut Page, report: &Report, succeeded: bool) {
    let paint = page.paint;
    if succeeded && !report.outputs.is_empty() {
        page.push(paint.with(BOLD, "Outputs:"));
        page.properties(0, KEPT, &report.outputs);
        page.push("");
    }
    let counts = counts(paint, report, |op| op.past_tense().into());
    let counts = if counts.is_empty() { "nothing changed".into() } else { counts.join(", ") };
    let title = if succeeded { "Done in" } else { "Stopped after" };
    page.push(format_args!("{} {counts}", paint.with(BOLD, format!("{title} {}:", time(report.timing.elapsed)))));
}

/// Whether all that it does is store an option that guards the object, such as `protect`.
pub(super) fn sets_option(step: &Step) -> bool {
    step.sets_guard() && !step.is_change()
}

pub(super) fn has_errors(report: &Report) -> bool {
    report.diagnostics.iter().any(|it| it.severity == stepwright::Severity::Error)
}

fn counts(paint: Paint, report: &Report, verb: fn(Op) -> String) -> Vec<String> {
    let mut summary = report.summary();
    let unchanged = summary.remove(&Op::Same).unwrap_or_default();
    let steps = |keep: &dyn Fn(&Step) -> bool| {
        let kept = report.steps.iter().filter(|it| keep(it) && !it.urn().is_provider());
        kept.map(Step::urn).collect::<HashSet<_>>().len()
    };
    let renamed =
        steps(&|step| step.op() == Op::Same && step.status() == StepStatus::Ok && step.previous_urn().is_some());
    let guarded = steps(&|step| sets_option(step) && step.status() == StepStatus::Ok);
    let forgotten = steps(&|step| step.op() == Op::Delete && step.status() == StepStatus::Ok && modules::forgets(step));
    summary.entry(Op::Delete).and_modify(|count| *count = count.saturating_sub(forgotten));
    // A refresh changes only the state, so "to delete" would frighten for nothing.
    let words = |op| match op {
        Op::Update if report.only_refreshes() => "changed outside".into(),
        Op::Delete if report.only_refreshes() => "gone".into(),
        op => verb(op),
    };
    let changes = summary.into_iter().map(|(op, count)| (count, words(op), style_of(op.tone())));
    let others = [
        (forgotten, "forgotten".into(), YELLOW),
        (renamed, "renamed".into(), YELLOW),
        (guarded, "with new options".into(), YELLOW),
        (steps(&|step| step.status() == StepStatus::Failed), "failed".into(), RED.bold()),
        (steps(&|step| step.status() == StepStatus::Skipped), "skipped".into(), YELLOW),
        (unchanged.saturating_sub(renamed + guarded), "unchanged".into(), DIM),
    ];
    let all = changes.chain(others).filter(|(count, ..)| *count > 0);
    all.map(|(count, words, style)| paint.with(style, format!("{count} {words}")).to_string()).collect()
}
