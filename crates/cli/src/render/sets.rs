//! Making an edit to a set readable, though its items have no names or places.

use std::collections::{HashMap, HashSet};

use stepwright::model::{Difference, Segment};
use stepwright::{Map, Path, Value};

/// When one item of a set changes, the old provider SDK plans all its items afresh, with null where it stored `""`.
/// That would show every item as changed, so such differences are left out wherever the set has another.
pub(super) fn without_noise(before: &Map, mut differences: Vec<Difference>) -> Vec<Difference> {
    let before = Value::from(before.clone());
    let enclosing_set = |difference: &Difference| outer_paths(&difference.path).find(|path| is_set(&before, path));
    let is_noise = |difference: &Difference| {
        let is_attribute = matches!(difference.path.segments().last(), Some(Segment::Key(_)));
        is_attribute && [&difference.before, &difference.after].iter().all(|it| it.as_ref().is_some_and(is_blank))
    };
    let changed_sets: HashSet<Path> = differences.iter().filter(|it| !is_noise(it)).filter_map(enclosing_set).collect();
    differences.retain(|it| !(is_noise(it) && enclosing_set(it).is_some_and(|set| changed_sets.contains(&set))));
    differences
}

/// For each changed item of a set, the unchanged texts and numbers in it, by which a reader can tell which item it is.
pub(super) fn kept_in_items(after: &Map, differences: &[Difference]) -> HashMap<Path, Map> {
    let after = Value::from(after.clone());
    let changed: HashSet<Path> =
        differences.iter().flat_map(|it| outer_paths(&it.path).chain([it.path.clone()])).collect();
    let kept_in = |path: &Path| {
        let set = outer_paths(path).last()?;
        let Value::Map(item) = after.at(path).filter(|_| is_set(&after, &set))? else { return None };
        let is_changed = |name: &str| {
            changed.contains(&path.segments().iter().cloned().chain([Segment::Key(name.into())]).collect())
        };
        let is_telling = |value: &Value| matches!(value, Value::String(_) | Value::Number(_)) && !is_blank(value);
        Some(item.filtered(|name, value| is_telling(value) && !is_changed(name))).filter(|kept| !kept.is_empty())
    };
    changed.iter().filter_map(|path| Some((path.clone(), kept_in(path)?))).collect()
}

/// The paths of the values that hold the one at `path`, outermost first.
fn outer_paths(path: &Path) -> impl Iterator<Item = Path> {
    (1..path.segments().len()).map(|length| path.segments()[..length].iter().cloned().collect())
}

fn is_set(state: &Value, path: &Path) -> bool {
    matches!(state.at(path), Some(Value::Set(_)))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("") || value.as_items().is_some_and(<[Value]>::is_empty)
}
