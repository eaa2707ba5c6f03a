//! What happens to a resource that the stack owns: nothing, a create, an update or a replacement.
//!
//! A worker asks [`cause_without_asking`], then the provider, then [`cause_in_plan`], and with what it has
//! learnt calls one of [`create`], [`change_in_place`] and [`replace`].

use std::sync::Arc;

use stepwright_model::{Difference, Entry, Key, Kind, Op, Options, Path, Segment, Status, Urn, Value, diff};

use super::attempted::{clear_doubts, doubts};
use super::secrecy::{Concealer, joined, still_repeated, unnamed};
use super::{Action, Cause, Decision, Expected, Refusal, Resumed, Subject, sides};
use crate::provider::{self, Planned};
use crate::registered::{Accuracy, Alteration, Private};
use crate::step::Detail;
use crate::wording::listed;
use crate::{Code, Diagnostic, Registered, Step};

/// A cause for replacement that leaves nothing to ask the provider about the old object. `previewed` is
/// what the plan, if there is one, showed for it.
pub(crate) fn cause_without_asking(subject: &Subject<'_>, old: &Entry, previewed: Option<&Expected>) -> Option<Cause> {
    if let Some(cause) = &subject.circumstances.delete_first_cause {
        return Some(Cause::clone(cause));
    }
    if old.status == Status::Hollow {
        return Some(match previewed.and_then(|expected| expected.forcing.clone()) {
            Some(forcing) => Cause { forcing: Some(forcing), ..Cause::default() },
            None if old.options.retain_on_delete => Cause::because("it has no object any more"),
            None => Cause::because("its old object has been deleted"),
        });
    }
    match old.kind {
        Kind::Managed if old.object.tainted => Some(Cause::because("it is tainted")),
        Kind::Managed => None,
        Kind::External => Some(Cause::because("it was only read until now")),
        _ => Some(Cause::because("it was a component until now")),
    }
}

/// What other resources have done in this run, that replaces this one whatever its provider plans.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upstream {
    pub container_is_replaced: bool,
    pub trigger_has_changed: bool,
}

/// A cause for replacement, given the provider's plan against the `prior` object.
pub(crate) fn cause_in_plan(
    subject: &Subject<'_>,
    prior: &Entry,
    planned: &Planned,
    upstream: Upstream,
) -> Option<Cause> {
    let forcing = forcing_changes(prior, &subject.goal.options, planned);
    let circumstances = subject.circumstances;
    let is_asked_for = circumstances.replacement_is_asked_for && circumstances.imported.is_none();
    let reason = match upstream {
        _ if is_asked_for => Some("its replacement was asked for"),
        _ if subject.goal.has_another_trigger_than(prior) => Some("its replacement trigger has changed"),
        Upstream { container_is_replaced: true, .. } => Some("what it is deleted with is replaced"),
        Upstream { trigger_has_changed: true, .. } => Some("a resource that triggers its replacement has changed"),
        _ => None,
    };
    let is_surely_triggered = subject.goal.has_another_trigger_than(prior) && !subject.goal.has_unknown_trigger();
    let follows_another = forcing.is_none() && !is_asked_for && !is_surely_triggered;
    (forcing.is_some() || reason.is_some()).then(|| Cause {
        forcing: Some(forcing.unwrap_or_default()),
        reason,
        follows_another,
        may_fail_to_create: false,
    })
}

/// The changes that force a replacement, by the provider's word or the program's; `None` if none is needed.
pub(crate) fn forcing_changes(prior: &Entry, options: &Options, planned: &Planned) -> Option<Vec<Path>> {
    let provider_replaces = planned.action == provider::Action::Replace;
    let mut forcing = if provider_replaces { planned.forcing.clone() } else { Vec::new() };
    if planned.action != provider::Action::Same && !options.replace_on_changes.is_empty() {
        let (before, after) = sides(Some(prior), planned);
        let is_listed = |it: &Difference| options.replace_on_changes.iter().any(|path| changes_at(it, path));
        forcing.extend(diff(&before, &after, &options.ignore_changes).into_iter().filter(is_listed).map(|it| it.path));
    }
    let covers_damage = |path: &Path| matches!(path.to_string().as_str(), "*" | r##"["#initerror"]"##);
    let is_too_damaged = !prior.init_errors.is_empty() && options.replace_on_changes.iter().any(covers_damage);
    (provider_replaces || is_too_damaged || !forcing.is_empty()).then_some(forcing)
}

/// Whether a difference changes anything at or below `path`.
fn changes_at(difference: &Difference, path: &Path) -> bool {
    if path.covers(&difference.path) || !difference.path.covers(path) {
        return path.covers(&difference.path);
    }
    // The difference holds the path within it, as when a whole map is added.
    let below: Path = path.segments()[difference.path.segments().len()..].iter().cloned().collect();
    let part = |side: &Option<Value>| side.as_ref().and_then(|value| value.at(&below)).unwrap_or_default();
    below.segments().contains(&Segment::Any) || !part(&difference.before).equivalent(&part(&difference.after))
}

pub(crate) fn create(subject: &Subject<'_>, planned: Planned) -> Decision {
    let detail = Detail { ignored: subject.goal.options.hide_diffs.clone(), ..Detail::default() };
    Decision {
        steps: vec![subject.step(Op::Create).showing(sides(None, &planned)).detailed(detail)],
        expected: Some(expected(Op::Create, subject, &planned)),
        action: Action::Create { entry: new_entry(subject, &planned), planned, replaces: None },
    }
}

/// Updates the object, or leaves it as it is. `prior` is the old entry as its provider sees it now, and
/// `assumed` is the same with any other values in doubt that it was planned against.
pub(crate) fn change_in_place(subject: &Subject<'_>, prior: &Entry, assumed: &Entry, planned: Planned) -> Decision {
    let goal = subject.goal;
    let (mut entry, doubts) = (goal.applied_to(prior), doubts(prior));
    if planned.action == provider::Action::Same && prior.init_errors.is_empty() {
        clear_doubts(&mut entry);
        // The provider, or the program, may have marked more of it secret.
        if planned.complete && planned.state.equivalent(&entry.object.outputs) {
            entry.object.outputs = planned.state.clone();
        }
        entry.set_secret_parts(goal.storable_secret_parts(&planned.write_only, prior.secret_parts()));
        entry.inputs = planned.inputs.clone();
        if prior.inputs != entry.inputs {
            let repeated =
                still_repeated(prior, &planned.inputs, || entry.object.outputs.map_values(|_, it| it.revealed()));
            entry.set_secret_parts(joined(entry.secret_parts(), &repeated));
        }
        let inputs = [&goal.inputs, &planned.inputs, &unnamed(entry.secret_parts())];
        entry.object = Concealer::new(&goal.urn, &goal.options).after(prior).conceal(entry.object, &inputs);

        let mut expected = expected_in_place(Op::Same, subject, prior, &planned);
        let is_as_stored = |old: &Arc<Entry>| {
            entry.inputs == old.inputs && entry.object == old.object && entry.secret_parts() == old.secret_parts()
        };
        let is_fresh = subject.circumstances.imported.is_none() && subject.circumstances.resumed == Resumed::No;
        // With doubts, the plan may have stand-in values that the stored object lacks, so the run must plan again too.
        expected.certainty.is_unchanged = is_fresh && doubts.is_empty() && subject.old.is_some_and(is_as_stored);
        return keep(subject, entry, expected);
    }
    let unfinished = (!prior.init_errors.is_empty())
        .then(|| format!("its last change did not finish: {}", prior.init_errors.join("; ")));
    let in_doubt = (!doubts.is_empty()).then(|| {
        let names = listed(doubts.keys().map(|name| &**name));
        format!("its last change was cut off, and its provider cannot read {names}")
    });
    let reason = unfinished.or(in_doubt);
    let ignored = [&goal.options.ignore_changes[..], &goal.options.hide_diffs].concat();
    let detail = Detail { ignored, reason, ..subject.renaming() };
    entry.set_secret_parts(goal.storable_secret_parts(&planned.write_only, &Arc::default()));
    Decision {
        steps: vec![subject.step(Op::Update).showing(goal.hiding(sides(Some(assumed), &planned))).detailed(detail)],
        expected: Some(expected_in_place(Op::Update, subject, prior, &planned)),
        action: Action::Update { entry, planned },
    }
}

/// For a resource that the preview found unchanged, and whose provider is not asked again.
pub(crate) fn keep_as_previewed(subject: &Subject<'_>, old: &Entry) -> Decision {
    let inputs = subject.goal.inputs.clone();
    let expected = Expected { state: old.object.outputs.clone(), ..Expected::new(Op::Same, subject, inputs) };
    keep(subject, subject.goal.applied_to(old), expected)
}

/// Changes nothing real, and stores `entry` if it differs from the old one.
pub(super) fn keep(subject: &Subject<'_>, entry: Entry, expected: Expected) -> Decision {
    let resumed = subject.circumstances.resumed;
    let has_a_step_already = resumed != Resumed::No || subject.circumstances.imported.is_some();
    let mut steps = Vec::new();
    if let Some(old) = subject.old.filter(|_| !has_a_step_already) {
        let lifted = lifted_guard(&old.options, &entry.options).map(|guard| format!("`{guard}` is lifted"));
        let effect = if lifted.is_some() { Op::Update } else { Op::Same };
        let set = lifted_guard(&entry.options, &old.options).filter(|_| lifted.is_none());
        let reason = lifted.or_else(|| set.map(|guard| format!("`{guard}` is set")));
        let detail = Detail { reason, sets_guard: set.is_some(), ..subject.renaming() };
        steps.push(Step { effect, ..subject.step(Op::Same) }.detailed(detail));
    }
    let (changing, complete) = (resumed != Resumed::No, resumed != Resumed::InPreview);
    let registered = Registered { changing, complete, ..Registered::stored(&entry) };
    Decision { steps, expected: Some(expected), action: subject.record(entry, registered) }
}

/// The option that kept the object from being deleted, and no longer does.
pub(super) fn lifted_guard(old: &Options, new: &Options) -> Option<&'static str> {
    let unprotected = (old.protect && !new.protect).then_some("protect");
    unprotected.or((old.retain_on_delete && !new.retain_on_delete).then_some("retainOnDelete"))
}

/// All that is known of one replacement.
pub(crate) struct Replacement<'a> {
    pub old: &'a Arc<Entry>,
    /// The old entry as its provider sees it now.
    pub prior: &'a Entry,
    pub cause: &'a Cause,
    /// The changing resources that the forcing inputs are made from.
    pub caused_by: Vec<Urn>,
    /// The plan of the new object.
    pub planned: Planned,
    pub provider_deletes_first: bool,
}

/// While the old object is still there, this is a create-first replacement, and what is expected says
/// whether the resource would rather go first. That is weighed against its users in [`cascade`](super::cascade).
/// Once the old object has been deleted, the replacement is decided again.
pub(crate) fn replace(subject: &Subject<'_>, replacement: Replacement<'_>) -> Decision {
    let Replacement { old, prior, cause, caused_by, planned, provider_deletes_first } = replacement;
    let (goal, circumstances) = (subject.goal, subject.circumstances);
    let forcing = cause.forcing.clone().unwrap_or_default();
    let may_not_replace = rests_on_unknown(subject, cause);
    let destroys = old.status == Status::Live && old.kind == Kind::Managed;
    let is_retained = old.kind == Kind::Managed && (old.options.retain_on_delete || goal.options.retain_on_delete);
    let retention = is_retained.then_some("its old object is retained, so that is only forgotten");
    let reason = cause.reason.into_iter().chain(retention).map(String::from).reduce(|a, b| format!("{a}; {b}"));
    let detail =
        Detail { ignored: goal.options.hide_diffs.clone(), causes: caused_by, forcing, reason, ..subject.renaming() };
    let step = subject.step(Op::Replace).showing(subject.goal.hiding(sides(Some(prior), &planned))).detailed(detail);

    if let Some(diagnostic) = subject.protection_refusal().filter(|_| destroys) {
        return Decision::refused(vec![step], Refusal { diagnostic, rests_on_unknown: may_not_replace });
    }
    let by_default = provider_deletes_first && !circumstances.create_first && !cause.may_fail_to_create;
    let delete_first = destroys && (old.in_doubt || goal.options.delete_before_replace.unwrap_or(by_default));
    if delete_first && circumstances.is_pinned {
        let why = "it cannot be deleted for its replacement while an object with a pending change may be using it";
        let action = Action::HoldBack(Diagnostic::warning(Code::HeldBack, why).about(&goal.urn));
        return Decision { steps: vec![step], expected: None, action };
    }

    let mut expected =
        Expected { forcing: cause.forcing.clone(), delete_first, ..expected(Op::Replace, subject, &planned) };
    expected.certainty.may_not_replace = may_not_replace;
    let create = subject.step(Op::CreateReplacement);
    Decision {
        // Delete-first reads: delete, replace, create. Create-first reads: create, replace, delete.
        steps: if old.status == Status::Hollow { vec![step, create] } else { vec![create, step] },
        expected: Some(expected),
        action: Action::Create { entry: new_entry(subject, &planned), planned, replaces: Some(old.clone()) },
    }
}

fn rests_on_unknown(subject: &Subject<'_>, cause: &Cause) -> bool {
    let inputs = &subject.goal.inputs;
    let was_set = |name| subject.old.is_some_and(|old| !old.inputs[name].is_null());
    match cause.forcing.as_deref() {
        _ if cause.follows_another => true,
        _ if cause.reason.is_some() => false,
        None | Some([]) => inputs.has_unknown(),
        // A provider may blame an output that is made from the input, and not the input itself.
        Some(forcing) => forcing.iter().all(|path| match path.property().and_then(|name| inputs.get(name)) {
            Some(input) => input.has_unknown(),
            None => !path.property().is_some_and(was_set) && inputs.has_unknown(),
        }),
    }
}

fn new_entry(subject: &Subject<'_>, planned: &Planned) -> Entry {
    let mut entry = subject.goal.new_entry(subject.successor_key(), Kind::Managed, subject.old.map(|old| &**old));
    entry.inputs = planned.inputs.clone();
    entry.set_secret_parts(subject.goal.storable_secret_parts(&planned.write_only, entry.secret_parts()));
    entry
}

fn expected(op: Op, subject: &Subject<'_>, planned: &Planned) -> Expected {
    let mut expected = Expected::new(op, subject, subject.goal.storable_inputs(&planned.write_only));
    expected.import = subject.circumstances.imported;
    expected.delete_first = subject.goal.options.delete_before_replace.unwrap_or(planned.delete_first);
    if planned.is_estimate {
        expected.estimate = planned.state.clone();
    } else if subject.circumstances.resumed != Resumed::InPreview {
        // A preview only imagines the object of a resumed create, so a plan on that promises nothing.
        expected.state = planned.state.clone();
        expected.complete = planned.complete;
    }
    if let Some(imported) = subject.old.filter(|_| expected.import.is_some()) {
        expected.found = imported.object.outputs.filtered(|name, _| !subject.goal.inputs.contains(name));
    }
    expected
}

fn expected_in_place(op: Op, subject: &Subject<'_>, prior: &Entry, planned: &Planned) -> Expected {
    let mut expected = expected(op, subject, planned);
    if let Some(stored) = subject.old.filter(|old| expected.import.is_none() && !std::ptr::eq(&***old, prior)) {
        let is_new = |name: &str, found: &Value| !found.equivalent(&stored.object.outputs[name]);
        expected.found =
            prior.object.outputs.filtered(|name, it| is_new(name, it) && !subject.goal.inputs.contains(name));
    }
    expected
}

/// What dependents see of a change that a preview has planned. An update keeps the id of its `prior` object.
pub(crate) fn expected_answer(
    key: Key,
    prior: Option<&Entry>,
    planned: &Planned,
    alteration: Alteration,
) -> Registered {
    Registered {
        id: planned.state.get("id").or(prior.map(|prior| &prior.object.id)).cloned().unwrap_or(Value::Unknown),
        outputs: planned.state.clone(),
        complete: planned.complete,
        private: Private(prior.map(|prior| prior.object.private.clone()).unwrap_or_default()),
        keys: [key].into(),
        changing: true,
        follows_a_change: false,
        alteration,
        accuracy: Accuracy::of(planned),
    }
}
