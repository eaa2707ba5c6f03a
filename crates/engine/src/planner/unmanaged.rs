//! What happens to a registration that changes only the state: a component, a provider, a group, an
//! object that is only read, and whatever is not targeted.

use stepwright_model::{Entry, Key, Kind, Map, Object, Op, Status, Value, drift};

use super::managed::keep;
use super::provider_change::may_name_another_server;
use super::secrecy::{Concealer, earlier_secrets, joined, unnamed, without_secret_values};
use super::{Action, Decision, Expected, Role, Subject};
use crate::registered::Alteration;
use crate::step::Detail;
use crate::{Code, Diagnostic, Registered, Step};

/// Leaves a resource that the run may not change as it is, but for its name if `may_rename`.
pub(crate) fn leave(subject: &Subject<'_>, role: Role, may_rename: bool) -> Decision {
    let absent = Action::Record { changes: Vec::new(), registered: Registered::unknown() };
    if !role.is_resource() {
        return Decision { steps: Vec::new(), expected: None, action: absent };
    }
    let expected = Expected::new(Op::Same, subject, subject.old.map(|old| old.inputs.clone()).unwrap_or_default());
    let Some(old) = subject.old.filter(|old| old.status == Status::Live) else {
        let detail = Detail { reason: Some("it is not targeted, so it is not created".into()), ..Detail::default() };
        return Decision {
            steps: vec![subject.step(Op::Same).detailed(detail)],
            expected: Some(expected),
            action: absent,
        };
    };
    let mut entry = Entry::clone(old);
    if may_rename && old.urn.type_name() == subject.goal.urn.type_name() {
        entry.urn = subject.goal.urn.clone();
    }
    keep(subject, entry, Expected { estimate: old.object.outputs.clone(), ..expected })
}

/// `members` is what the resources in it answered. When any has another entry than before, the group gets
/// another too, so that what has not moved on yet still leads to the old members.
pub(crate) fn group<'a>(subject: &Subject<'_>, members: impl Iterator<Item = &'a Registered>) -> Decision {
    let entry = match subject.old.filter(|old| old.edges == subject.goal.edges) {
        Some(old) => Entry::clone(old),
        None => subject.goal.new_entry(subject.fresh_key, Kind::Group, None),
    };
    let mut registered = Registered::stored(&entry);
    for member in members {
        registered.changing |= member.changing;
        registered.alteration = registered.alteration.max(member.alteration);
    }
    Decision { steps: Vec::new(), expected: None, action: subject.record(entry, registered) }
}

/// With `is_imported`, the `import` operation names it.
pub(crate) fn component(subject: &Subject<'_>, is_imported: bool) -> Decision {
    let inputs = &subject.goal.inputs;
    let op = match subject.old {
        None if is_imported => Op::Import,
        None => Op::Create,
        Some(old) if old.kind != Kind::Component || subject.circumstances.replacement_is_asked_for => Op::Replace,
        Some(old) if subject.goal.has_another_trigger_than(old) => Op::Replace,
        Some(old) if old.inputs.equivalent(inputs) => Op::Same,
        Some(_) => Op::Update,
    };
    let entry = entry_after(op, subject, Kind::Component, inputs);
    // Its outputs come later, if at all.
    let registered = Registered { outputs: Map::new(), ..Registered::stored(&entry) };
    decision(op, subject, entry, registered)
}

/// What a provider's factory made of the program's settings.
pub(crate) struct ProviderFacts {
    /// Without the transient ones.
    pub settings: Map,
    /// Resources that were made under the old settings must be replaced.
    pub replaces: bool,
    /// For a new provider.
    pub fresh_id: Value,
}

/// When plain settings change they may name another server. The provider then gets a new entry with the
/// same id, and the old entry stays until each of its resources has been found under the new one.
pub(crate) fn provider(subject: &Subject<'_>, facts: ProviderFacts) -> Decision {
    let (goal, settings) = (subject.goal, &facts.settings);
    let is_same_plugin =
        |old: &Entry| (&old.options.version, &old.options.source) == (&goal.options.version, &goal.options.source);
    let op = match subject.old {
        None => Op::Create,
        Some(_) if facts.replaces || subject.circumstances.replacement_is_asked_for => Op::Replace,
        Some(old) if goal.has_another_trigger_than(old) => Op::Replace,
        Some(old) if old.inputs.equivalent(settings) && is_same_plugin(old) => Op::Same,
        Some(_) => Op::Update,
    };
    let mut entry = entry_after(op, subject, Kind::Provider, settings);
    if op == Op::Update && subject.old.is_some_and(|old| may_name_another_server(old, settings)) {
        entry.key = subject.fresh_key;
    }
    entry.object.outputs = settings.clone();
    entry.set_secret_parts(goal.storable_secret_parts(&[], &Default::default()));
    entry.set_transient_settings(goal.transient.keys().cloned().collect());
    if entry.object.id.is_null() {
        entry.object.id = facts.fresh_id;
    }
    let registered = Registered::stored(&entry);
    let mut decision = decision(op, subject, entry, registered);
    // Its entry stays to the end either way; deleting first is about the resources that it made.
    if let Some(expected) = &mut decision.expected {
        expected.delete_first = op == Op::Replace && goal.options.delete_before_replace == Some(true);
        let is_as_before = |old: &Entry| without_secret_values(&old.inputs) == without_secret_values(settings);
        expected.certainty.only_rotates_secrets =
            op == Op::Update && subject.old.is_some_and(|old| is_same_plugin(old) && is_as_before(old));
        expected.certainty.may_not_replace =
            (settings.has_unknown() || goal.has_unknown_trigger()) && !subject.circumstances.replacement_is_asked_for;
    }
    decision
}

/// For the `import` operation, which may be given no program and must not wipe the settings that one gave.
pub(crate) fn provider_as_stored(subject: &Subject<'_>, old: &Entry) -> Decision {
    Decision { expected: None, ..keep(subject, old.clone(), Expected::new(Op::Same, subject, Map::new())) }
}

/// Whether a provider came from state that keeps no settings, as Terraform's does. Calling it with
/// none could reach another server, where its objects would seem to be gone.
pub(crate) fn has_no_recorded_settings(entry: &Entry) -> bool {
    entry.kind == Kind::Provider && entry.object.id.is_null()
}

/// Whether two entries are one provider, before and after a change of its plain settings.
pub(crate) fn is_same_provider(a: &Entry, b: &Entry) -> bool {
    a.kind == Kind::Provider
        && b.kind == Kind::Provider
        && !a.object.id.is_null()
        && a.object.id.equivalent(&b.object.id)
}

fn entry_after(op: Op, subject: &Subject<'_>, kind: Kind, inputs: &Map) -> Entry {
    let mut entry = match subject.old {
        Some(old) if op != Op::Replace => subject.goal.applied_to(old),
        old => {
            let mut entry = subject.goal.new_entry(subject.successor_key(), kind, old.map(|old| &**old));
            (entry.created, entry.modified) = (Some(subject.now), Some(subject.now));
            entry
        }
    };
    entry.inputs = inputs.clone();
    entry
}

fn decision(op: Op, subject: &Subject<'_>, entry: Entry, mut registered: Registered) -> Decision {
    let before = subject.old.map(|old| old.inputs.clone()).unwrap_or_default();
    // Settings that the state never had are no change: its objects were made under them all along.
    let has_no_diff = op == Op::Same || subject.old.is_some_and(|old| has_no_recorded_settings(old));
    let sides = if has_no_diff { Default::default() } else { (before, entry.inputs.clone()) };
    let mut steps = Vec::from_iter((op == Op::Replace).then(|| subject.step(Op::CreateReplacement)));
    steps.push(subject.step(op).showing(sides).detailed(subject.renaming()));
    let destroys = op == Op::Replace && subject.old.is_some_and(|old| old.exists());
    if let Some(refusal) = subject.protection_refusal().filter(|_| destroys) {
        return Decision::refused(steps, refusal);
    }
    registered.alteration = match op {
        Op::Replace => Alteration::Replaced,
        Op::Update => Alteration::Updated,
        _ => Alteration::None,
    };
    let expected = Some(Expected::new(op, subject, entry.inputs.clone()));
    Decision { steps, expected, action: subject.record(entry, registered) }
}

/// What reading an object by its id gave.
pub(crate) enum Reading {
    Found {
        object: Object,
        init_errors: Vec<String>,
    },
    /// A preview leaves it to the run that applies it, for this reason.
    Deferred(String),
}

/// An object that the stack only reads. If the resource owned that very object, it gives it up.
pub(crate) fn external(subject: &Subject<'_>, id: &Value, reading: Reading) -> Decision {
    let (object, init_errors, deferral) = match reading {
        Reading::Found { object, init_errors } => (object, init_errors, None),
        Reading::Deferred(why) => (Object::new(id, Map::new()), Vec::new(), Some(why)),
    };
    let owns_another = |old: &&Entry| {
        let is_this_object = old.object.id.equivalent(id) || old.object.id.equivalent(&object.id);
        old.status == Status::Live && old.kind != Kind::External && !is_this_object
    };
    let old = subject.old.map(|old| &**old);
    let displaced = old.filter(owns_another);
    let kept = old.filter(|_| displaced.is_none());
    let key: Key = kept.map_or(subject.fresh_key, |old| old.key);
    let mut entry = subject.goal.new_entry(key, Kind::External, kept);
    entry.init_errors = init_errors;
    // What the resource was given while it owned an object is still in there.
    let secrets = old.map(|old| earlier_secrets(old, &Map::new())).unwrap_or_default();
    entry.set_secret_parts(subject.goal.storable_secret_parts(&[], &joined(entry.secret_parts(), &secrets)));
    entry.object = Concealer::of(&entry).after(old).conceal(object, &[&entry.inputs, &unnamed(entry.secret_parts())]);

    let before = kept.map(|old| old.object.outputs.clone()).unwrap_or_default();
    if let Some(old) = kept {
        let is_same = old.inputs.equivalent(&entry.inputs) && before.equivalent(&entry.object.outputs);
        entry.created = old.created;
        entry.modified = if is_same { old.modified } else { Some(subject.now) };
    }
    let is_deferred = deferral.is_some();
    // A Pulumi plugin keeps notes of its own under such names, and may make up new ones at each read.
    let without_notes = |outputs: &Map| outputs.filtered(|name, _| !name.starts_with("__"));
    let is_unchanged = kept.is_some_and(|old| old.kind == Kind::External)
        && !is_deferred
        && drift(&without_notes(&before), &without_notes(&entry.object.outputs), &[]).is_empty();

    let op = if displaced.is_some() { Op::ReadReplacement } else { Op::Read };
    let sides = if is_deferred || is_unchanged { Default::default() } else { (before, entry.object.outputs.clone()) };
    let is_given_up = kept.is_some_and(|old| old.kind == Kind::Managed && old.exists());
    let given_up = is_given_up.then(|| "the stack stops owning the object that it had, and leaves it as it is".into());
    let deferral = deferral.map(|why| format!("it is read during `up`, because {why}"));
    let reason = given_up.into_iter().chain(deferral).reduce(|first: String, second| format!("{first}; {second}"));
    let detail = Detail { reason, ..if kept.is_some() { subject.renaming() } else { Detail::default() } };
    let effect = if is_unchanged { Op::Same } else { op };
    let mut steps = vec![Step { effect, ..subject.step(op) }.showing(sides).detailed(detail)];
    if let Some(old) = displaced {
        steps.push(subject.step(Op::Replace));
        if old.options.protect || subject.goal.options.protect {
            let why = "it is protected, and reading another object in its place would delete it; unprotect it first";
            return Decision::refused(steps, Diagnostic::error(Code::Protected, why).about(&subject.goal.urn));
        }
    }
    let registered = Registered { complete: !is_deferred, changing: is_deferred, ..Registered::stored(&entry) };
    let expected = Some(Expected::new(op, subject, subject.goal.inputs.clone()));
    Decision { steps, expected, action: subject.record(entry, registered) }
}
