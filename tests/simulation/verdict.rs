//! What must hold once a run has ended.

use std::collections::{BTreeMap, BTreeSet};

use stepwright::model::{Kind, Status};
use stepwright::{Map, Op, Plan, Report, StepStatus, Value};
use stepwright_testkit::cloud::{Method, Thing};
use stepwright_tests::{most_at_once, overlapping};

use crate::blueprint::{Sort, Source, label_of};
use crate::judge::{Books, id_of};
use crate::scenario::Trait;

pub(crate) type Verdict = Result<(), String>;

pub(crate) fn ensure(holds: bool, message: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(message()) }
}

pub(crate) fn calls_kept_apart(books: &Books, parallel: usize) -> Verdict {
    let most = most_at_once(&books.run.calls);
    ensure(most <= parallel, || format!("{most} calls at once, with a limit of {parallel}"))?;
    let overlap = overlapping(&books.run.calls, |call| call.id.as_str().filter(|_| call.method.is_change()));
    ensure(overlap.is_none(), || format!("two changes at once to one object: {overlap:?}"))
}

pub(crate) fn changed_nothing(books: &Books) -> Verdict {
    let is_idle = books.run.commits == 0 && !books.run.calls.iter().any(|call| call.method.is_change());
    ensure(is_idle, || "a preview changed something".into())
}

pub(crate) fn answered_once(books: &Books, report: &Report) -> Verdict {
    ensure(books.run.unanswered == 0, || "a registration was never answered".into())?;
    let mut seen = BTreeSet::new();
    let answers = report.steps.iter().filter(|step| matches!(step.op(), Op::Same | Op::Update | Op::Read));
    let twice = answers.map(|step| step.urn()).find(|urn| !seen.insert(*urn));
    ensure(twice.is_none(), || format!("a registration was answered twice: {twice:?}"))
}

/// The cloud saw no change, to any label, beyond those that the preview showed.
pub(crate) fn kept_to(books: &Books, plan: &Plan) -> Verdict {
    let mut shown = BTreeMap::new();
    for step in plan.report().steps.iter().filter(|step| step.status() == StepStatus::Ok) {
        let method = match step.op() {
            Op::Create | Op::CreateReplacement => "Create",
            Op::Update | Op::Replace => "Update",
            Op::Delete | Op::DeleteReplaced => "Delete",
            _ => continue,
        };
        *shown.entry((label_of(step.urn()), method.to_owned())).or_insert(0) += 1;
    }
    for call in books.run.calls.iter().filter(|call| call.method.is_change() && call.took_effect) {
        let left = shown.entry((label_of(&call.urn), format!("{:?}", call.method))).or_insert(0);
        *left -= 1;
        ensure(*left >= 0, || format!("the preview showed no such {:?} of {}", call.method, call.urn.name()))?;
    }
    Ok(())
}

/// The run held back nothing that its preview showed. For a run in which nothing went wrong.
pub(crate) fn held_nothing_back(books: &Books, plan: &Plan, report: &Report, listens: bool) -> Verdict {
    let shown =
        || plan.report().steps.iter().filter(|step| step.status() == StepStatus::Ok && step.op() != Op::Refresh);
    for step in report.steps.iter().filter(|step| step.status() != StepStatus::Ok) {
        ensure(!shown().any(|it| it.urn() == step.urn()), || {
            format!("the preview showed a step that was held back: {step}")
        })?;
    }
    // A program that hears of a failure may have left resources out for it, so none is taken to have left.
    if listens && report.steps.iter().any(|step| step.status() != StepStatus::Ok) {
        return Ok(());
    }
    for step in shown().filter(|step| step.op() == Op::Delete && !step.urn().is_provider()) {
        let is_left = books.entries.values().any(|entry| entry.urn == *step.urn() && entry.status == Status::Live);
        ensure(!is_left, || format!("the preview showed a delete that was not made: {step}"))?;
    }
    Ok(())
}

/// The state and the cloud hold what the program says, and nothing else.
pub(crate) fn converged(books: &Books, things: &[Thing]) -> Verdict {
    let blueprint = &books.run.blueprint;
    for entry in books.entries.values() {
        let has_groups = blueprint.parts.iter().any(|part| part.node.has(Trait::ThroughGroup));
        let is_implied = entry.urn.name() == "default" || (entry.kind == Kind::Group && has_groups);
        let is_wanted = is_implied || blueprint.parts.iter().any(|part| part.urn == entry.urn);
        let is_sound = entry.status == Status::Live && entry.pending.is_none() && entry.init_errors.is_empty();
        ensure(is_wanted && is_sound, || format!("{} is left over, as {:?}", entry.urn.name(), entry.status))?;
    }
    let mut made: BTreeMap<_, Map> = BTreeMap::new();
    for part in &blueprint.parts {
        let name = part.urn.name();
        let entry = books
            .entries
            .values()
            .find(|it| it.urn == part.urn)
            .ok_or_else(|| format!("{name} is not in the state"))?;
        let is_right_kind = match &part.sort {
            Sort::Owned => id_of(entry).is_some(),
            Sort::Read(id) => entry.kind == Kind::External && entry.object.id.as_str() == Some(id),
            Sort::Component => entry.kind == Kind::Component,
            Sort::Provider => entry.kind == Kind::Provider,
        };
        ensure(is_right_kind, || format!("{name} is stored as {:?} {}", entry.kind, entry.object.id))?;
        if !entry.kind.is_real() {
            continue;
        }
        let thing = things.iter().find(|thing| entry.object.id.as_str() == Some(&thing.id()));
        // An object that is only read is read again by every run, so the next one reports its loss.
        if matches!(&part.sort, Sort::Read(id) if books.run.calls.iter().any(|it| it.also_destroyed.as_ref() == Some(id)))
        {
            return Ok(());
        }
        let thing = thing.ok_or_else(|| format!("{name} has no object"))?;
        made.insert(part.node.label, thing.outputs.with("id", thing.id()));
        let value = |source| match source {
            Source::Constant(value) => value,
            Source::Outputs(output, labels) => Value::list(labels.iter().map(|label| &made[label][output])),
        };
        let wanted: Map = part.inputs().into_iter().map(|(name, source)| (name, value(source))).collect();
        let ignored = if part.node.has(Trait::IgnoresValue) { "value" } else { "" };
        let is_right =
            thing.region == part.region && wanted.without(ignored).equivalent(&thing.inputs().without(ignored));
        ensure(part.sort != Sort::Owned || is_right, || format!("{name} should be {wanted}, and is {thing:?}"))?;
    }
    Ok(())
}

/// The ids of the objects whose creates returned in good order, and so must never need a person.
pub(crate) fn cleanly_created(books: &Books) -> Vec<Value> {
    let created = books.run.calls.iter().filter(|call| call.method == Method::Create && call.took_effect);
    created.filter(|call| call.fault.is_none()).map(|call| call.id.clone()).collect()
}
