//! The one diff, from a prior state to a planned one. It needs no schema.

use std::collections::BTreeSet;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::{Map, Path, Segment, Value};

/// Past this many candidate pairs, changed items are paired in order and not by likeness.
const MAX_PAIRS: usize = 250_000;

/// One change between two states.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Where. A deleted item has its old index, and any other its new one.
    pub path: Path,
    /// What happened there.
    pub kind: DifferenceKind,
    /// The old value, if there was one.
    pub before: Option<Value>,
    /// The new value, if there is one. It may be unknown.
    pub after: Option<Value>,
    /// Whether this change is a reason to replace the resource.
    pub forces_replace: bool,
}

/// What happened at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// There is a value where there was none, or null.
    Add,
    /// There is no value, or null, where there was one.
    Delete,
    /// One value gave way to another.
    Update,
}

impl DifferenceKind {
    /// `add`, `delete` or `update`.
    pub const fn name(self) -> &'static str {
        match self {
            DifferenceKind::Add => "add",
            DifferenceKind::Delete => "delete",
            DifferenceKind::Update => "update",
        }
    }
}

/// The changes from `before` to `after`, less those at or below an `ignored` path. A value that is
/// shown whole has its ignored parts left out.
///
/// Secret marks make no difference, and nothing inside a secret is told apart. An unknown differs
/// from everything. A null property is the same as an absent one.
pub fn diff(before: &Map, after: &Map, ignored: &[Path]) -> Vec<Difference> {
    let present = |map: &Map| map.filtered(|_, value| !value.is_null());
    if ignored.contains(&Path::default()) {
        return Vec::new();
    }
    let mut differ =
        Differ { here: Vec::new(), ignored: ignored.iter().map(Path::segments).collect(), found: Vec::new() };
    differ.maps(&present(before), &present(after));
    differ.found
}

/// Like [`diff`], but swapping null, `""`, `[]` and `{}` for one another is no change.
pub fn drift(before: &Map, after: &Map, ignored: &[Path]) -> Vec<Difference> {
    if before == after { Vec::new() } else { diff(&without_blanks(before), &without_blanks(after), ignored) }
}

/// `values`, as [`drift`] compares them: without the keys that hold null, `""`, `[]` or `{}`, and with null for such an item.
#[doc(hidden)]
pub fn without_blanks(values: &Map) -> Map {
    fn prune(value: &Value) -> Value {
        match value {
            _ if value.is_blank() => Value::Null,
            Value::Map(map) => Value::Map(without_blanks(map)),
            _ => value.map_children(prune),
        }
    }
    values.filtered(|_, value| !value.is_blank()).map_values(|_, value| prune(value))
}

/// `value` less whatever is at `path`. One item of a list becomes null, so that the rest keep their places.
fn without(value: &Value, path: &[Segment]) -> Value {
    let Some((segment, rest)) = path.split_first() else { return Value::Null };
    match (value, segment) {
        (Value::Secret(_), _) => value.map_children(|inner| without(inner, path)),
        (Value::Map(_), Segment::Any) if rest.is_empty() => Map::new().into(),
        (Value::List(_), Segment::Any) if rest.is_empty() => Value::List([].into()),
        (Value::Set(_), Segment::Any) if rest.is_empty() => Value::set::<Value>([]),
        (Value::Map(_) | Value::List(_) | Value::Set(_), Segment::Any) => value.map_children(|it| without(it, rest)),
        (Value::Map(map), Segment::Key(key)) if rest.is_empty() => map.without(key).into(),
        (Value::Map(map), Segment::Key(key)) if map.contains(key) => {
            map.with(key.clone(), without(&map[key], rest)).into()
        }
        (Value::List(items), Segment::Index(chosen)) => {
            let items = items.iter().enumerate();
            Value::list(items.map(|(place, item)| if place == *chosen { without(item, rest) } else { item.clone() }))
        }
        _ => value.clone(),
    }
}

struct Differ<'a> {
    here: Vec<Segment>,
    /// What is left of each ignored path that leads through here.
    ignored: Vec<&'a [Segment]>,
    found: Vec<Difference>,
}

impl Differ<'_> {
    fn at(&mut self, segment: Segment, look: impl FnOnce(&mut Self)) {
        let steps = self.ignored.iter().filter_map(|path| path.split_first());
        let below: Vec<_> =
            steps.filter(|(step, _)| [&segment, &Segment::Any].contains(step)).map(|(_, rest)| rest).collect();
        if below.iter().any(|rest| rest.is_empty()) {
            return;
        }
        let above = std::mem::replace(&mut self.ignored, below);
        self.here.push(segment);
        look(self);
        self.here.pop();
        self.ignored = above;
    }

    /// The value that is here, less its ignored parts.
    fn without_ignored(&self, value: &Value) -> Value {
        self.ignored.iter().fold(value.clone(), |value, path| without(&value, path))
    }

    /// Whether the value that is here is only containers for ignored parts.
    fn is_wholly_ignored(&self, value: &Value) -> bool {
        fn is_bare(value: &Value) -> bool {
            value.as_map().map_or(value.as_items().is_some_and(<[Value]>::is_empty), |map| map.values().all(is_bare))
        }
        !is_bare(value) && is_bare(&self.without_ignored(value))
    }

    fn note(&mut self, kind: DifferenceKind, before: Option<&Value>, after: Option<&Value>) {
        // If either the old or the new value has a secret, both are hidden: the plain one may be much the same text.
        let secret = before.into_iter().chain(after).any(Value::has_secret) && before.and(after).is_some();
        let shown = |value: &Value| self.without_ignored(value).secret_if(secret && !value.is_null());
        let path = self.here.iter().cloned().collect();
        self.found.push(Difference {
            path,
            kind,
            before: before.map(shown),
            after: after.map(shown),
            forces_replace: false,
        });
    }

    fn maps(&mut self, before: &Map, after: &Map) {
        for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            self.at(Segment::Key(key.clone()), |differ| match (before.get(key), after.get(key)) {
                (Some(old), Some(new)) if old.is_null() == new.is_null() => differ.values(old, new),
                (old, new) if old.into_iter().chain(new).any(|it| differ.is_wholly_ignored(it)) => {}
                (old, Some(new)) if old.is_none_or(Value::is_null) => differ.note(DifferenceKind::Add, old, Some(new)),
                (old, new) => differ.note(DifferenceKind::Delete, old, new),
            });
        }
    }

    fn values(&mut self, before: &Value, after: &Value) {
        match (before, after) {
            _ if self.without_ignored(before).equivalent(&self.without_ignored(after)) => {}
            (Value::Map(old), Value::Map(new)) => self.maps(old, new),
            (Value::List(old), Value::List(new)) => self.lists(old, new),
            (Value::Set(old), Value::Set(new)) => self.sets(old, new),
            _ => self.note(DifferenceKind::Update, Some(before), Some(after)),
        }
    }

    fn lists(&mut self, before: &[Value], after: &[Value]) {
        let plain = |items: &[Value]| items.iter().map(Value::revealed).collect::<Vec<_>>();
        for op in capture_diff_slices(Algorithm::Myers, &plain(before), &plain(after)) {
            let (tag, old, new) = op.as_tag_tuple();
            let (old, new): (Vec<_>, Vec<_>) = (old.collect(), new.collect());
            let pairs = if tag == DiffTag::Equal || old.len() == new.len() {
                old.iter().copied().zip(new.iter().copied()).collect()
            } else {
                likeliest_pairs((before, &old), (after, &new), true)
            };
            self.items((before, &old), (after, &new), &pairs);
        }
    }

    fn sets(&mut self, before: &[Value], after: &[Value]) {
        let only_in = |own: &[Value], other: &[Value]| -> Vec<usize> {
            (0..own.len())
                .filter(|&place| own[place].has_unknown() || other.binary_search(&own[place]).is_err())
                .collect()
        };
        let (old, new) = (only_in(before, after), only_in(after, before));
        let pairs = likeliest_pairs((before, &old), (after, &new), false);
        self.items((before, &old), (after, &new), &pairs);
    }

    fn items(&mut self, (before, old): Side<'_>, (after, new): Side<'_>, pairs: &[(usize, usize)]) {
        let (kept, changed): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().copied().unzip();
        for &place in old.iter().filter(|place| !kept.contains(place)) {
            self.at(Segment::Index(place), |differ| differ.note(DifferenceKind::Delete, Some(&before[place]), None));
        }
        for &(from, to) in pairs {
            self.at(Segment::Index(to), |differ| differ.values(&before[from], &after[to]));
        }
        for &place in new.iter().filter(|place| !changed.contains(place)) {
            self.at(Segment::Index(place), |differ| differ.note(DifferenceKind::Add, None, Some(&after[place])));
        }
    }
}

/// A collection, and the places in it that have no equal on the other side.
type Side<'a> = (&'a [Value], &'a [usize]);

/// Pairs changed items with their likeliest predecessors, most alike first.
fn likeliest_pairs((before, old): Side<'_>, (after, new): Side<'_>, keep_order: bool) -> Vec<(usize, usize)> {
    if (old.len(), new.len()) == (1, 1) || old.len().saturating_mul(new.len()) > MAX_PAIRS {
        return old.iter().copied().zip(new.iter().copied()).collect();
    }
    let mut candidates: Vec<_> = old
        .iter()
        .flat_map(|&from| new.iter().map(move |&to| (std::cmp::Reverse(likeness(&before[from], &after[to])), from, to)))
        .filter(|(likeness, ..)| likeness.0 > 0)
        .collect();
    candidates.sort_unstable();
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (_, from, to) in candidates {
        if pairs.iter().all(|&(a, b)| a != from && b != to && (!keep_order || (a < from) == (b < to))) {
            pairs.push((from, to));
        }
    }
    pairs.sort_unstable_by_key(|&(_, to)| to);
    pairs
}

/// How many telling parts two items share.
fn likeness(before: &Value, after: &Value) -> usize {
    match (before, after) {
        (Value::Map(old), Value::Map(new)) => old.iter().map(|(key, value)| likeness(value, &new[key])).sum(),
        (Value::List(old), Value::List(new)) => old.iter().zip(new.iter()).map(|(a, b)| likeness(a, b)).sum(),
        (Value::Set(old), Value::Set(new)) => old.iter().filter(|item| new.binary_search(item).is_ok()).count(),
        _ => usize::from(!before.is_blank() && before.equivalent(after)),
    }
}
