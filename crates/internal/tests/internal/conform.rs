use proptest::prelude::*;
use stepwright_internal::first_departure;
use stepwright_model::Value;

use crate::samples::{alter, dice, edited, map, plain_map, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_state_keeps_any_plan_that_only_hid_parts_of_it(actual in plain_map(), unknown in dice(), secret in dice()) {
        let planned = alter(&actual, &unknown, |_| Value::Unknown);
        prop_assert_eq!(first_departure(&planned, &alter(&actual, &secret, |value| Value::secret(value))), None);
    }

    #[test]
    fn a_departure_is_a_place_where_the_two_differ((planned, actual) in edited()) {
        if let Some(path) = first_departure(&planned, &actual) {
            prop_assert_ne!(Value::from(planned).at(&path), Value::from(actual).at(&path));
        }
    }
}

#[test]
fn the_first_broken_promise_is_named_but_never_inside_a_secret() {
    for (planned, actual, departure) in [
        (r#"{"a": "?", "b": null}"#, "{}", None),
        (r#"{"a": 1}"#, r#"{"a": "?"}"#, Some("a")),
        ("{}", r#"{"a": 1}"#, Some("a")),
        (r#"{"a": [{"b": "?"}, {"b": 1}], "c": 1}"#, r#"{"a": [{"b": 5}, {"b": 2}], "c": 2}"#, Some("a[1].b")),
        (r#"{"a": ["?"]}"#, r#"{"a": [1, 2]}"#, Some("a")),
        (r#"{"a": {"$secret": {"k": 1}}}"#, r#"{"a": {"k": 2}}"#, Some("a")),
        (r#"{"a": {"$set": [1, "?"]}}"#, r#"{"a": {"$set": [1]}}"#, None),
        (r#"{"a": {"$set": [1, "?"]}}"#, r#"{"a": {"$set": [2, 3]}}"#, Some("a")),
        (r#"{"a": {"$set": [1, "?"]}}"#, r#"{"a": {"$set": [1, 2, 3]}}"#, Some("a")),
    ] {
        let found = first_departure(&map(planned), &map(actual)).map(|path| path.to_string());
        assert_eq!(found.as_deref(), departure, "{planned} {actual}");
    }
}
