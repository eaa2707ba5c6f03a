//! Carrying ignored values over from an earlier state.

use std::collections::BTreeSet;

use stepwright_model::{Map, Options, Path, Segment, Value};

/// Whether changes to all of this top-level property are ignored.
pub fn ignores(options: &Options, property: &str) -> bool {
    options.ignore_changes.iter().any(|path| path.covers(&Path::key(property)))
}

/// `new`, with the value at each of `paths` taken from `old`; a key that `old` lacks is removed.
///
/// Items of lists are paired by index. Under `[*]`, an item that `old` lacks stays as it is in `new`,
/// and one that `new` lacks is gone.
///
/// Also returns the paths that could not be wholly restored, because a container is missing, or an
/// item that is itself ignored was added or removed. There the new value stands.
pub fn restore_ignored<'a>(new: &Map, old: &Map, paths: &'a [Path]) -> (Map, Vec<&'a Path>) {
    let (mut restored, mut failed) = (new.clone(), Vec::new());
    for path in paths {
        let mut whole = true;
        if let Some((first, rest)) = path.segments().split_first() {
            restored = in_map(&restored, old, first, rest, &mut whole);
        }
        if !whole {
            failed.push(path);
        }
    }
    (restored, failed)
}

fn in_map(new: &Map, old: &Map, segment: &Segment, rest: &[Segment], whole: &mut bool) -> Map {
    let keys: BTreeSet<_> = new.keys().chain(old.keys()).collect();
    let restored = keys.into_iter().filter_map(|key| {
        let chosen = matches!(segment, Segment::Key(name) if name == key) || *segment == Segment::Any;
        let value = if chosen { restore(new.get(key), old.get(key), rest, whole) } else { new.get(key).cloned() };
        Some((key.clone(), value?))
    });
    restored.collect()
}

fn restore(new: Option<&Value>, old: Option<&Value>, path: &[Segment], whole: &mut bool) -> Option<Value> {
    let Some((segment, rest)) = path.split_first() else { return old.cloned() };
    let (Some(new), Some(old)) = (new.filter(|it| !it.is_null()), old.filter(|it| !it.is_null())) else {
        *whole &= !new.into_iter().chain(old).any(|present| reaches(present, path));
        return new.cloned();
    };
    let restored = match (new.plain(), old.plain(), segment) {
        (Value::Map(new), Value::Map(old), _) => Value::Map(in_map(new, old, segment, rest, whole)),
        (Value::List(new), Value::List(old), Segment::Index(place)) if *place < new.len().min(old.len()) => {
            in_list(new, old, |index| index == *place, rest, whole)
        }
        (Value::List(new), Value::List(old), Segment::Any) => {
            *whole &= new.len() == old.len() || !rest.is_empty();
            in_list(new, old, |_| true, rest, whole)
        }
        _ => {
            *whole &= !reaches(new, path) && !reaches(old, path);
            return Some(new.clone());
        }
    };
    Some(restored.secret_if(new.is_secret() || (old.is_secret() && reaches(old, path))))
}

fn in_list(new: &[Value], old: &[Value], chosen: impl Fn(usize) -> bool, rest: &[Segment], whole: &mut bool) -> Value {
    Value::list(new.iter().enumerate().map(|(place, item)| match old.get(place) {
        Some(old) if chosen(place) => restore(Some(item), Some(old), rest, whole).unwrap_or_default(),
        _ => item.clone(),
    }))
}

fn reaches(value: &Value, path: &[Segment]) -> bool {
    let Some((segment, rest)) = path.split_first() else { return true };
    match segment {
        Segment::Any => value.plain().children().any(|child| reaches(child, rest)),
        Segment::Key(key) => value.as_map().and_then(|map| map.get(key)).is_some_and(|child| reaches(child, rest)),
        Segment::Index(place) => {
            value.as_items().and_then(|items| items.get(*place)).is_some_and(|it| reaches(it, rest))
        }
    }
}
