use proptest::prelude::*;
use stepwright_internal::restore_ignored;
use stepwright_model::diff;

use crate::samples::{any_path, edited, map, path, seeded};

/// `restored` is `None` where the new value stands and the path is reported.
#[track_caller]
fn check(ignored: &str, old: &str, new: &str, restored: Option<&str>) {
    let paths = [path(ignored)];
    let (found, failed) = restore_ignored(&map(new), &map(old), &paths);
    assert_eq!((found.revealed(), failed.is_empty()), (map(restored.unwrap_or(new)).revealed(), restored.is_some()));
    assert_eq!(found, map(restored.unwrap_or(new)), "the secret marks differ");
}

#[test]
fn an_ignored_path_takes_the_old_value_with_its_secret_mark() {
    check("a.b", r#"{"a": {"b": 1, "c": 1}}"#, r#"{"a": {"b": "?", "c": 2}}"#, Some(r#"{"a": {"b": 1, "c": 2}}"#));
    check("a[1]", r#"{"a": [1, 2]}"#, r#"{"a": [3, 4, 5]}"#, Some(r#"{"a": [3, 2, 5]}"#));
    check("a", r#"{"a": {"$secret": 1}}"#, "{}", Some(r#"{"a": {"$secret": 1}}"#));
    check("a.b", r#"{"a": {"$secret": {"b": 1}}}"#, r#"{"a": {"b": 2}}"#, Some(r#"{"a": {"$secret": {"b": 1}}}"#));
}

#[test]
fn an_ignored_key_that_was_absent_is_removed() {
    check("a.b", r#"{"a": {}}"#, r#"{"a": {"b": 1, "c": 2}}"#, Some(r#"{"a": {"c": 2}}"#));
}

#[test]
fn a_star_stands_for_every_key_or_index() {
    check("*", r#"{"a": 1}"#, r#"{"b": 2}"#, Some(r#"{"a": 1}"#));
    check(
        "a[*].b",
        r#"{"a": [{"b": 1}, {}]}"#,
        r#"{"a": [{"c": 2}, {"b": 3}]}"#,
        Some(r#"{"a": [{"b": 1, "c": 2}, {}]}"#),
    );
}

#[test]
fn a_star_holds_for_the_items_that_stay_when_a_list_grows_or_shrinks() {
    let old = r#"{"a": [{"w": 1, "n": 1}, {"w": {"$secret": 2}}]}"#;
    let grown = r#"{"a": [{"w": 1, "n": 5}, {"w": {"$secret": 2}}, {"w": 7}]}"#;
    check("a[*].w", old, r#"{"a": [{"w": 9, "n": 5}, {"w": 8}, {"w": 7}]}"#, Some(grown));
    check("a[*].w", old, r#"{"a": [{"w": 9, "n": 5}]}"#, Some(r#"{"a": [{"w": 1, "n": 5}]}"#));
    check("a[*].w", old, r#"{"a": []}"#, Some(r#"{"a": []}"#));
    check("a[*].w", r#"{"a": []}"#, old, Some(old));
}

#[test]
fn nested_stars_hold_when_lists_change_length_at_each_level() {
    check(
        "*[*].b[*].w",
        r#"{"a": [{"b": [{"w": 1}]}, {"b": [{"w": 2}, {"w": 3}]}]}"#,
        r#"{"a": [{"b": [{"w": 9}, {"w": 8}]}, {"b": [{"w": 7}]}, {"b": [{"w": 6}]}]}"#,
        Some(r#"{"a": [{"b": [{"w": 1}, {"w": 8}]}, {"b": [{"w": 2}]}, {"b": [{"w": 6}]}]}"#),
    );
}

#[test]
fn adding_or_removing_an_ignored_item_is_reported_and_the_others_keep_their_values() {
    let paths = [path("a[*]")];
    for (new, restored) in [(r#"{"a": [7, 8, 9]}"#, r#"{"a": [1, 2, 9]}"#), (r#"{"a": [7]}"#, r#"{"a": [1]}"#)] {
        assert_eq!(restore_ignored(&map(new), &map(r#"{"a": [1, 2]}"#), &paths), (map(restored), vec![&paths[0]]));
    }
}

#[test]
fn a_path_absent_on_both_sides_does_nothing() {
    for ignored in ["z", "z.y", "a.z", "a.z.*", "b[7]", "b[*].z"] {
        let new = r#"{"a": {"k": 2}, "b": [1, 2]}"#;
        check(ignored, r#"{"a": {"$secret": {"k": 1}}, "b": [1]}"#, new, Some(new));
    }
}

#[test]
fn a_path_that_cannot_be_restored_is_reported_and_the_new_value_stands() {
    check("a[1]", r#"{"a": [1]}"#, r#"{"a": [2, 3]}"#, None);
    for missing in ["{}", r#"{"a": null}"#, r#"{"a": 1}"#] {
        check("a.b", r#"{"a": {"b": 1}}"#, missing, None);
        check("a.b", missing, r#"{"a": {"b": 1}}"#, None);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn restoring_touches_only_ignored_paths_and_twice_is_once((old, new) in edited(), ignored in any_path()) {
        let ignored = [ignored];
        let (restored, _) = restore_ignored(&new, &old, &ignored);
        prop_assert_eq!(diff(&new, &restored, &ignored), []);
        prop_assert_eq!(restore_ignored(&restored, &old, &ignored).0, restored);
    }
}
