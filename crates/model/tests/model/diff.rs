use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use stepwright_model::DifferenceKind::{Add, Delete};
use stepwright_model::{Difference, Map, Segment, Value, diff, drift};

use crate::samples::{alter, any_path, dice, edited, map, path, plain_map, plain_value, seeded};

fn lines(differences: &[Difference]) -> Vec<String> {
    let side = |value: &Option<Value>| value.as_ref().map_or("-".into(), Value::to_string);
    differences
        .iter()
        .map(|it| format!("{} {} {} {}", it.kind.name(), it.path, side(&it.before), side(&it.after)))
        .collect()
}

fn shown(before: &str, after: &str, ignored: &[&str]) -> Vec<String> {
    lines(&diff(&map(before), &map(after), &ignored.iter().map(|text| path(text)).collect::<Vec<_>>()))
}

fn present(map: &Map) -> Value {
    map.filtered(|_, value| !value.is_null()).into()
}

/// What `changes`, whose paths have `depth` steps behind them, can make of `value`; nothing if they
/// misquote it. There may be several outcomes, since a change in a set does not name its predecessor.
fn apply(value: &Value, changes: &[&Difference], depth: usize) -> Vec<Value> {
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    for &change in changes {
        match change.path.segments().get(depth) {
            Some(step) => by_step.entry(step).or_default().push(change),
            None if change.before.as_ref() == Some(value) => return change.after.iter().cloned().collect(),
            None => return Vec::new(),
        }
    }
    match value {
        _ if changes.is_empty() => vec![value.clone()],
        Value::Map(map) => by_step
            .iter()
            .fold(vec![map.clone()], |outcomes, (step, changes)| {
                let Segment::Key(key) = step else { return Vec::new() };
                let values = match changes[..] {
                    [only] if only.path.segments().len() == depth + 1 && only.before.as_ref() == map.get(key) => {
                        vec![only.after.clone()]
                    }
                    _ => apply(&map[key], changes, depth + 1).into_iter().map(Some).collect(),
                };
                let put = |map: &Map, new: &Option<Value>| {
                    new.as_ref().map_or(map.without(key), |new| map.with(key.clone(), new))
                };
                outcomes.iter().flat_map(|map| values.iter().map(move |new| put(map, new))).collect()
            })
            .into_iter()
            .map(Value::Map)
            .collect(),
        Value::List(_) | Value::Set(_) => apply_to_items(value, by_step, depth),
        _ => Vec::new(),
    }
}

fn apply_to_items(value: &Value, by_step: BTreeMap<&Segment, Vec<&Difference>>, depth: usize) -> Vec<Value> {
    let is_set = matches!(value, Value::Set(_));
    let is = |kind, change: &Difference| change.kind == kind && change.path.segments().len() == depth + 1;
    let deleted = |place, item| {
        let changes = by_step.get(&Segment::Index(place));
        changes.is_some_and(|changes| changes.iter().any(|it| is(Delete, it) && it.before.as_ref() == Some(item)))
    };
    let kept = value.children().enumerate().filter(|&(place, item)| !deleted(place, item));
    let mut outcomes: Vec<Vec<(Value, bool)>> = vec![kept.map(|(_, item)| (item.clone(), false)).collect()];
    for (step, changes) in &by_step {
        let Segment::Index(place) = **step else { return Vec::new() };
        let changes: Vec<_> = changes.iter().copied().filter(|it| !is(Delete, it)).collect();
        let mut next = Vec::new();
        for mut items in outcomes {
            match changes[..] {
                [] => next.push(items),
                [_, ..] if !is_set && place > items.len() => {}
                [only] if is(Add, only) => {
                    items.insert(if is_set { 0 } else { place }, (only.after.clone().unwrap(), true));
                    next.push(items);
                }
                _ => {
                    for from in (0..items.len()).filter(|&from| !items[from].1 && (is_set || from == place)) {
                        for changed in apply(&items[from].0, &changes, depth + 1) {
                            next.push([&items[..from], &[(changed, true)], &items[from + 1..]].concat());
                        }
                    }
                }
            }
        }
        outcomes = next;
    }
    let outcomes = outcomes.into_iter().map(|items| items.into_iter().map(|(item, _)| item));
    outcomes.map(|items| if is_set { Value::set(items) } else { Value::list(items) }).collect()
}

/// `value` with `change` applied at each place that `steps` lead to.
fn change_at(value: &Value, steps: &[Segment], change: &impl Fn(&Value) -> Value) -> Value {
    let Some((step, rest)) = steps.split_first() else { return change(value) };
    let inner = |own, child: &Value| {
        if [&own, &Segment::Any].contains(&step) { change_at(child, rest, change) } else { child.clone() }
    };
    match value {
        Value::Map(map) => map.map_values(|key, child| inner(Segment::Key(key.into()), child)).into(),
        Value::List(items) => {
            Value::list(items.iter().enumerate().map(|(place, child)| inner(Segment::Index(place), child)))
        }
        other => other.clone(),
    }
}

fn rule(port: usize, note: &str) -> Value {
    Map::new().with("port", port).with("name", format!("rule {port}")).with("note", note).with("kind", "tcp").into()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_change_has_a_diff_and_each_line_of_it_is_a_change((before, after) in edited()) {
        let found = diff(&before, &after, &[]);
        prop_assert_eq!(found.is_empty(), before.equivalent(&after));
        for it in found {
            prop_assert_ne!(&it.before, &it.after);
            prop_assert!(it.after.is_none() || it.after == Value::from(after.clone()).at(&it.path));
        }
    }

    #[test]
    fn no_change_has_no_diff_whatever_is_marked_secret(state in plain_map(), left in dice(), right in dice()) {
        let marked = |dice| alter(&state, dice, |value| Value::secret(value));
        prop_assert_eq!(diff(&marked(&left), &marked(&right), &[]), []);
    }

    #[test]
    fn applying_the_diff_to_the_prior_state_gives_the_planned_one((before, after) in edited(), dice in dice()) {
        for after in [alter(&after, &dice, |_| Value::Unknown), after] {
            let found = diff(&before, &after, &[]);
            let outcomes = apply(&present(&before), &found.iter().collect::<Vec<_>>(), 0);
            prop_assert!(outcomes.contains(&present(&after)), "{:#?}", lines(&found));
        }
    }

    #[test]
    fn ignored_paths_never_appear((before, after) in edited(), ignored in any_path()) {
        let after = change_at(&after.into(), ignored.segments(), &|_| "ignored".into());
        let found = diff(&before, after.as_map().unwrap(), std::slice::from_ref(&ignored));
        prop_assert!(found.iter().all(|it| !ignored.covers(&it.path)));
        prop_assert!(!lines(&found).concat().contains("ignored"), "{:#?}", lines(&found));
    }

    #[test]
    fn a_change_to_ignored_paths_alone_has_no_diff(
        before in plain_map(), ignored in any_path(), new in plain_value(), dice in dice(),
    ) {
        let after = change_at(&before.clone().into(), ignored.segments(), &|_| new.clone());
        let after = alter(after.as_map().unwrap(), &dice, |value| Value::secret(value));
        prop_assert_eq!(diff(&before, &after, &[ignored]), []);
    }

    #[test]
    fn reordering_a_set_is_nothing(
        (items, shuffled) in vec(plain_value(), 0..8).prop_flat_map(|items| (Just(items.clone()), Just(items).prop_shuffle())),
    ) {
        let state = |items| Map::new().with("a", Value::set(items));
        prop_assert_eq!(diff(&state(items), &state(shuffled), &[]), []);
    }

    #[test]
    fn one_changed_element_of_a_large_set_shows_alone(changed in 0..100_usize, note in "[a-z]{1,3}") {
        let state = |note: &str| Map::new().with("a", Value::set((0..100).map(|port| rule(port, if port == changed { note } else { "-" }))));
        let found = diff(&state("-"), &state(&note), &[]);
        prop_assert_eq!(found.len(), 1);
        prop_assert!(path("a.*.note").covers(&found[0].path));
    }

    #[test]
    fn changed_elements_pair_with_their_likeliest_predecessors_the_same_way_each_time(notes in vec("[a-c]", 2..12)) {
        // A first key that differs shuffles the sorted set.
        let ranked = |port: usize, rank: &str| rule(port, "").as_map().unwrap().with("a", rank);
        let before = Map::new().with("s", Value::set((0..notes.len()).map(|port| ranked(port, "z"))));
        let after = Map::new().with("s", Value::set(notes.iter().enumerate().map(|(port, rank)| ranked(port, rank))));
        let found = diff(&before, &after, &[]);
        prop_assert!(found.len() == notes.len() && found.iter().all(|it| path("s.*.a").covers(&it.path)));
        prop_assert_eq!(diff(&before, &after, &[]), found);
    }

    #[test]
    fn an_insertion_into_a_list_shows_as_one_insertion(
        items in vec(plain_value(), 0..12), new in plain_value(), place in 0..12_usize,
    ) {
        let mut longer = items.clone();
        longer.insert(place.min(items.len()), new.clone());
        let (short, long) = (Map::new().with("a", items), Map::new().with("a", longer));
        let summary = |found: Vec<Difference>| found.into_iter().map(|it| (it.kind, it.after.or(it.before))).collect::<Vec<_>>();
        prop_assert_eq!(summary(diff(&short, &long, &[])), [(Add, Some(new.clone()))]);
        prop_assert_eq!(summary(diff(&long, &short, &[])), [(Delete, Some(new))]);
    }

    #[test]
    fn null_for_empty_is_not_drift(state in plain_map(), dice in dice()) {
        let blanks = [Value::Null, "".into(), Value::list([0; 0]), Value::set([0; 0]), Map::new().into()];
        let [before, after] = [0, 1].map(|offset| {
            let mut blanks = blanks.iter().cycle().skip(offset);
            alter(&state, &dice, |_| blanks.next().unwrap().clone())
        });
        prop_assert_eq!(drift(&before, &after, &[]), []);
    }

    #[test]
    fn no_secret_shows_in_a_diff((before, after) in edited(), left in dice(), right in dice()) {
        let hide = |state, dice| alter(state, dice, |value| Value::secret(Map::new().with("hunter2", ["hunter2".into(), value.clone()])));
        let (before, after) = (hide(&before, &left), hide(&after, &right));
        let ignored = [path("a.*.b")];
        let text = format!("{before} {after:#?} {:?} {:?}", diff(&before, &after, &ignored), drift(&before, &after, &[]));
        prop_assert!(!text.contains("hunter2"), "{}", text);
    }
}

#[test]
fn zero_and_false_are_not_empty() {
    let found = drift(&map(r#"{"a": null, "b": "", "c": []}"#), &map(r#"{"a": 0, "b": false, "c": [""]}"#), &[]);
    assert_eq!(found.len(), 3);
}

#[test]
fn an_unknown_differs_from_everything_and_is_never_a_delete() {
    let found = shown(r#"{"a": 1, "b": "?", "c": null}"#, r#"{"a": "?", "b": "?", "c": "?"}"#, &[]);
    assert_eq!(found, [r#"update a 1 "[unknown]""#, r#"update b "[unknown]" "[unknown]""#, r#"add c - "[unknown]""#]);
}

#[test]
fn a_value_that_becomes_secret_is_hidden_on_both_sides() {
    let found = shown(r#"{"a": {"k": "old"}}"#, r#"{"a": {"$secret": {"k": "new"}}}"#, &[]);
    assert_eq!(found, [r#"update a "[secret]" "[secret]""#]);
}

#[test]
fn an_insertion_beside_a_change_shows_as_those_two() {
    let state = |rules: &[Value]| Map::new().with("a", rules.to_vec());
    let found = diff(&state(&[rule(1, "old")]), &state(&[rule(2, "x"), rule(1, "new")]), &[]);
    assert_eq!(found.iter().map(|it| it.path.to_string()).collect::<Vec<_>>(), ["a[1].note", "a[0]"]);
}

#[test]
fn a_map_that_appears_only_to_hold_an_ignored_key_is_no_change() {
    assert!(shown("{}", r#"{"tags": {"owner": "x"}}"#, &["tags.owner"]).is_empty());
    assert_eq!(shown("{}", r#"{"tags": {"owner": "x", "k": 1}}"#, &["tags.owner"]), [r#"add tags - {"k":1}"#]);
    assert_eq!(shown(r#"{"a": []}"#, r#"{"a": [{"note": 1}]}"#, &["a[*].note"]), ["add a[0] - {}"]);
}

#[test]
fn ignored_values_that_trade_places_do_not_move_their_items() {
    let (before, after) = (r#"{"a": [{"n": 1}, {"n": 2}]}"#, r#"{"a": [{"n": 2}, {"n": 1}]}"#);
    assert!(shown(before, after, &["a[*].n"]).is_empty());
}
