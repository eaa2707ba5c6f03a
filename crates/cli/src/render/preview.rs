//! A preview, for review: drift, then the changes by name, then outputs and a summary.

use std::collections::{HashMap, HashSet};

use stepwright::model::{Difference, diff};
use stepwright::{Drift, Op, Report, Stack, Step, StepStatus, Urn, Value};

use super::diff::{ADDED, ASIDE, KEPT, Page, UNKNOWN};
use super::{cut_off, headline, modules, sets, summary};
use crate::terminal::{BOLD, Paint, RED, YELLOW, harmless};

/// Properties stand this deep under their resource.
const DEPTH: usize = 2;
/// What tells a reader which object a delete means.
const IDENTIFYING: [&str; 4] = ["id", "name", "path", "filename"];

pub(crate) fn render(paint: Paint, stack: &Stack, report: &Report, held_back: &[Urn]) -> String {
    render_showing(paint, stack, report, held_back, false)
}

pub(crate) fn render_showing(paint: Paint, stack: &Stack, report: &Report, held_back: &[Urn], secrets: bool) -> String {
    let mut page = Page::new(paint);
    page.shows_secrets = secrets;
    drift(&mut page, &report.drift);
    let (mut changes, cut_off) = (changes(report), cut_off::if_many(report));
    changes.retain(|(step, _)| !cut_off.contains(step.urn()));
    if !changes.is_empty() {
        page.push(paint.with(BOLD, format_args!("Changes to {}:", harmless(&stack.to_string()))));
        for siblings in changes.chunk_by(|(a, _), (b, _)| modules::are_new_siblings(a, b)) {
            change(&mut page, siblings[0].0, siblings[0].1);
            modules::like_the_first(&mut page, siblings.iter().map(|(step, _)| *step));
        }
        page.push("");
    }
    if !report.deferred.is_empty() {
        page.push(paint.with(BOLD, "Left for a further round, since their instances are known only after this one:"));
        report.deferred.iter().for_each(|address| page.line(0, KEPT, address));
        page.push("");
    }
    let held_back_singly: Vec<&Urn> = held_back.iter().filter(|urn| !cut_off.contains(urn)).collect();
    if !held_back_singly.is_empty() {
        page.push(paint.with(BOLD, "Held back, as the warnings explain:"));
        held_back_singly.iter().for_each(|urn| page.push(format_args!(" {}", headline(paint, Op::Same, urn))));
        page.push("");
    }
    let outputs = diff(&report.previous_outputs, &report.outputs, &[]);
    // After an error, an output may be missing only because what it is made from failed.
    if !outputs.is_empty() && !summary::has_errors(report) {
        page.push(paint.with(BOLD, "Changes to outputs:"));
        page.differences(1, &outputs);
        page.push("");
    }
    modules::overview(&mut page, &changes.iter().map(|(step, _)| *step).collect::<Vec<_>>());
    page.push(summary::planned(paint, report, held_back.len()));
    page.text
}

pub(crate) fn drift(page: &mut Page, drift: &[Drift]) {
    if drift.is_empty() {
        return;
    }
    let mut drift: Vec<&Drift> = drift.iter().collect();
    drift.sort_by_cached_key(|it| modules::order(&it.urn));
    page.push(page.paint.with(BOLD, "Changed outside Stepwright:"));
    for it in drift {
        let what = if it.op == Op::Delete { "is gone" } else { "has changed" };
        page.push(format_args!(" {} {what}", headline(page.paint, it.op, &it.urn)));
        page.differences(DEPTH, &it.diff());
    }
    page.push("");
}

/// The steps worth showing. A replacement's halves are folded into it, as the one that comes first.
fn changes(report: &Report) -> Vec<(&Step, Option<Op>)> {
    let is_half = |op| matches!(op, Op::CreateReplacement | Op::DeleteReplaced);
    let steps = || report.steps.iter().filter(|step| !step.urn().is_provider() || step.is_change());
    let mut first: HashMap<&Urn, Op> = HashMap::new();
    let mut replaced: HashMap<&Urn, Option<Op>> = HashMap::new();
    for step in steps() {
        if step.op() == Op::Replace {
            // The delete ahead of a replacement still has the name from before a rename.
            let ahead = step.previous_urn().filter(|old| first.get(old) == Some(&Op::DeleteReplaced));
            replaced.insert(step.urn(), first.get(ahead.unwrap_or(step.urn())).copied());
            replaced.extend(ahead.map(|old| (old, None)));
        } else if is_half(step.op()) {
            first.insert(step.urn(), step.op());
        }
    }
    // A replacement has one old object. Any other of its name is left from an earlier run.
    let mut folded = HashSet::new();
    let is_shown = |step: &&Step| match step.op() {
        _ if step.status() != StepStatus::Ok => true,
        Op::Refresh => false,
        Op::DeleteReplaced if !folded.insert(step.urn().clone()) => true,
        op if is_half(op) => !replaced.contains_key(step.urn()),
        _ => step.is_change() || summary::sets_option(step),
    };
    let order = |step: &Step| replaced.get(step.urn()).copied().flatten().filter(|_| step.op() == Op::Replace);
    let mut changes: Vec<_> = steps().filter(is_shown).map(|step| (step, order(step))).collect();
    changes.sort_by_cached_key(|(step, _)| modules::order(step.urn()));
    changes
}

fn change(page: &mut Page, step: &Step, first: Option<Op>) {
    let paint = page.paint;
    let what = match (step.status(), step.op(), first) {
        (StepStatus::Failed, ..) => paint.with(RED.bold(), "cannot be planned").to_string(),
        (StepStatus::Skipped, ..) => paint.with(YELLOW, "skipped").to_string(),
        (_, Op::Same, _) if step.previous_urn().is_some() => "rename".into(),
        (_, Op::Same, _) => "change its options".into(),
        (_, Op::Delete | Op::DeleteReplaced, _) if modules::forgets(step) => "forget".into(),
        (_, Op::DeleteReplaced, _) => "delete the object that was replaced".into(),
        (.., Some(Op::CreateReplacement)) => "replace, creating the new one first".into(),
        (.., Some(Op::DeleteReplaced)) => "replace, deleting the old one first".into(),
        (_, op, _) => op.name().into(),
    };
    page.push(format_args!(" {} {what}", headline(paint, step.op(), step.urn())));
    if let Some(old) = step.previous_urn() {
        let old = if old.name() == step.urn().name() { old.as_str() } else { old.name() };
        page.line(DEPTH, ASIDE, &format!("was named {old}"));
    }
    if !step.causes().is_empty() {
        let causes: Vec<&str> = step.causes().iter().map(Urn::name).collect();
        page.line(DEPTH, ASIDE, &format!("because of the change to {}", causes.join(", ")));
    }
    step.reason().into_iter().for_each(|reason| page.line(DEPTH, ASIDE, reason));
    if step.after().is_empty() && step.op() != Op::Update && step.op() != Op::Replace {
        let identifies = |name: &str, value: &Value| IDENTIFYING.contains(&name) && !value.is_null();
        page.properties(DEPTH, KEPT, &step.before().filtered(identifies));
    } else if step.before().is_empty() {
        new_object(page, step.diff());
    } else {
        let differences = sets::without_noise(step.before(), step.diff());
        page.differences_among(DEPTH, &differences, &sets::kept_in_items(step.after(), &differences));
    }
}

/// Most of a new object is unknown or empty, and would bury what the program says.
fn new_object(page: &mut Page, differences: Vec<Difference>) {
    let (unknown, mut known): (Vec<_>, Vec<_>) =
        differences.into_iter().partition(|it| !it.forces_replace && it.after.as_ref().is_some_and(Value::is_unknown));
    known.retain(
        |it| !matches!(&it.after, Some(value @ (Value::List(_) | Value::Set(_))) if value.children().next().is_none()),
    );
    page.differences(DEPTH, &known);
    if !unknown.is_empty() {
        let names: Vec<String> = unknown.iter().map(|it| it.path.to_string()).collect();
        page.line(DEPTH, ADDED, &format!("{}: {UNKNOWN}", names.join(", ")));
    }
}
