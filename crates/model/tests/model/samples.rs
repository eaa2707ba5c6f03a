//! Values written as JSON, and generated ones. The tests of `stepwright-internal` use this file too.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use stepwright_model::{Map, Path, Segment, Value};

/// Generated maps use few keys and leaves, so that two of them overlap.
const KEYS: &[&str] = &["a", "b", "odd key"];

/// `PROPTEST_CASES` runs more.
pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// JSON, in which `"?"` is unknown, `{"$set": [..]}` is a set and `{"$secret": ..}` is a secret.
pub(crate) fn value(json: &str) -> Value {
    fn read(value: &Value) -> Value {
        match value {
            _ if value.as_str() == Some("?") => Value::Unknown,
            Value::Map(map) if map.contains("$set") => Value::set(map["$set"].children().map(read)),
            Value::Map(map) if map.contains("$secret") => Value::secret(read(&map["$secret"])),
            _ => value.map_children(read),
        }
    }
    read(&Value::from_json(json).unwrap())
}

pub(crate) fn map(json: &str) -> Map {
    value(json).as_map().unwrap().clone()
}

pub(crate) fn path(text: &str) -> Path {
    text.parse().unwrap()
}

/// A value with no secret or unknown in it.
pub(crate) fn plain_value() -> BoxedStrategy<Value> {
    let leaves = select(vec![Value::Null, true.into(), 0.into(), 1.into(), 1.5.into(), "".into(), "x".into()]);
    let nested = leaves.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::list),
            vec(inner.clone(), 0..4).prop_map(Value::set),
            btree_map(select(KEYS), inner, 0..4).prop_map(|entries| Value::Map(entries.into_iter().collect())),
        ]
    });
    nested.boxed()
}

pub(crate) fn plain_map() -> impl Strategy<Value = Map> {
    btree_map(select(KEYS), plain_value(), 1..4).prop_map(Map::from_iter)
}

pub(crate) fn any_path() -> impl Strategy<Value = Path> {
    let key = || select(KEYS).prop_map(|key| Segment::Key(key.into()));
    let step = prop_oneof![key(), (0..3_usize).prop_map(Segment::Index), Just(Segment::Any)];
    (key(), vec(step, 0..3)).prop_map(|(first, rest)| [first].into_iter().chain(rest).collect())
}

/// Rolls that say which parts of a map to alter.
pub(crate) fn dice() -> impl Strategy<Value = Vec<u8>> {
    vec(0..6_u8, 1..24)
}

/// `map`, with `change` applied to the parts that `dice` choose.
pub(crate) fn alter(map: &Map, dice: &[u8], mut change: impl FnMut(&Value) -> Value) -> Map {
    fn walk(value: &Value, rolls: &mut dyn Iterator<Item = &u8>, change: &mut dyn FnMut(&Value) -> Value) -> Value {
        if rolls.next() == Some(&0) { change(value) } else { value.map_children(|child| walk(child, rolls, change)) }
    }
    let mut rolls = dice.iter().cycle();
    map.map_values(|_, value| walk(value, &mut rolls, &mut change))
}

/// A state, and one that a few edits lead to: parts swapped, and items or entries put in and taken out.
pub(crate) fn edited() -> impl Strategy<Value = (Map, Map)> {
    (plain_map(), dice(), vec((plain_value(), 0..12_usize), 1..4)).prop_map(|(before, dice, edits)| {
        let mut edits = edits.into_iter().cycle();
        let after = alter(&before, &dice, |old| {
            let (new, roll) = edits.next().unwrap();
            let mut items: Vec<Value> = old.children().cloned().collect();
            match (roll / 4, items.len()) {
                (0, length) => items.insert(roll.min(length), new.clone()),
                (1, length @ 1..) => drop(items.remove(roll % length)),
                _ => return new,
            }
            match old {
                Value::List(_) => Value::list(items),
                Value::Set(_) => Value::set(items),
                Value::Map(map) if roll < 4 => map.with(KEYS[roll % KEYS.len()], new).into(),
                Value::Map(map) => map.without(KEYS[roll % KEYS.len()]).into(),
                _ => new,
            }
        });
        (before, after)
    })
}
