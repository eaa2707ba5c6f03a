//! Finding where an update may rename an object under a dependent that is on its way out.
//!
//! A dependent often finds its own object by the name of what it belongs to, as an access key does by its user's.
//! Its delete would go to the old name and find nothing, so it must come before the update. Providers do not say which
//! values are names, so any text that the update gives up may be one.

use std::collections::HashSet;

use stepwright_model::{Entry, Key, Kind, Op, Snapshot, Value};

use super::edges::reach;
use super::names::inputs_or_outputs;
use super::{Expected, Forecast};

/// Each object whose update may rename it, with each of the `departing` entries that knows it by its old name.
pub(super) fn left_behind(forecast: &Forecast<'_>, departing: &HashSet<Key>) -> Vec<(Key, Key)> {
    let (base, mut mentioned, mut pairs) = (forecast.base(), HashSet::new(), Vec::new());
    let may_go_first = |entry: &Entry| {
        let insists_on_going_last = entry.options.delete_before_replace == Some(false);
        entry.kind == Kind::Managed && departing.contains(&entry.key) && !insists_on_going_last
    };
    let entries = departing.iter().filter_map(|key| base.get(*key));
    entries.filter(|entry| may_go_first(entry)).for_each(|entry| mentioned.extend(mentions(entry)));
    for expected in forecast.expected.values().filter(|_| !mentioned.is_empty()) {
        let Some(old) = expected.old.and_then(|key| base.get(key)) else { continue };
        let texts = given_up(old, expected);
        if texts.iter().any(|text| mentioned.contains(text)) {
            let dependents = dependents(base, old.key).filter(|it| may_go_first(it) && mentions_any(it, &texts));
            pairs.extend(dependents.map(|dependent| (old.key, dependent.key)));
        }
    }
    pairs
}

/// For a run that does not know yet which entries depart.
pub(super) fn may_leave_behind(stored: &Snapshot, old: &Entry, expected: &Expected) -> bool {
    let texts = given_up(old, expected);
    let mut users = stored.users(old.key).filter_map(|key| stored.get(key));
    !texts.is_empty() && users.any(|user| stored.users(user.key).next().is_some() || mentions_any(user, &texts))
}

/// The outputs that are text, and that an update changes or may.
fn given_up<'a>(old: &'a Entry, expected: &Expected) -> HashSet<&'a str> {
    // Where a provider prefers create-first, old dependents are meant to last until their successors are there. The
    // resource's own option hides what its provider prefers, and says nothing of its dependents.
    let may_prefer_delete_first = expected.delete_first || expected.options.delete_before_replace.is_some();
    if expected.op != Op::Update || !may_prefer_delete_first {
        return HashSet::new();
    }
    // A plan may have no outputs, as when the provider's settings are not known yet.
    let planned = |name: &str| expected.state.get(name).or_else(|| expected.inputs.get(name));
    let changes = |name: &str, value: &Value| planned(name).is_some_and(|new| !new.equivalent(value));
    let changed = old.object.outputs.iter().filter(|(name, value)| changes(name, value));
    changed.filter_map(|(_, value)| value.as_str()).filter(|text| !text.is_empty()).collect()
}

/// The entries that use this one, directly or through others.
fn dependents(base: &Snapshot, key: Key) -> impl Iterator<Item = &Entry> {
    let mut reached = HashSet::new();
    reach([key], |from| base.users(from).collect(), &mut reached);
    reached.into_iter().filter(move |it| *it != key).filter_map(|it| Some(&**base.get(it)?))
}

fn mentions_any(entry: &Entry, texts: &HashSet<&str>) -> bool {
    mentions(entry).iter().any(|text| texts.contains(text))
}

/// The texts in its inputs, and the last part of each, as `alice` is of the ARN `…:user/alice`.
fn mentions(entry: &Entry) -> Vec<&str> {
    let (mut texts, mut open) = (Vec::new(), Vec::from_iter(inputs_or_outputs(entry).values()));
    while let Some(value) = open.pop() {
        match value.as_str() {
            Some(text) => texts.extend([text].into_iter().chain(text.rsplit(['/', ':']).next())),
            None => open.extend(value.children()),
        }
    }
    texts
}
