use std::time::Duration;

use stepwright::Path;
use stepwright::model::Timeouts;

use super::{sample, whole};
use crate::plan::check::check;
use crate::plan::forcing::forcing;
use crate::plan::ignore::Ignored;
use crate::plan::proposed::proposed;
use crate::plan::timeouts::with_timeouts;

fn paths(texts: &str) -> Vec<Path> {
    texts.split_whitespace().map(|text| text.parse().unwrap()).collect()
}

#[test]
fn the_proposed_state_carries_computed_values_over() {
    for (prior, config, expected) in [
        (r#"{"id": "i", "name": "n", "size": 1}"#, r#"{"password": "p"}"#, r#"{"id": "i", "name": "n"}"#),
        (r#"{"name": "n"}"#, r#"{"name": "?", "rules": "?"}"#, r#"{"name": "?", "rules": "?"}"#),
        (
            r#"{"rules": [{"port": 1, "arn": "a"}]}"#,
            r#"{"rules": [{"port": 2, "once": "o"}, {"port": 1}]}"#,
            r#"{"rules": [{"port": 2, "arn": "a"}, {"port": 1}]}"#,
        ),
        (
            r#"{"members": [{"port": 1, "arn": "z"}, {"port": 2, "arn": "a"}]}"#,
            r#"{"members": [{"port": 1}, {"port": 3}]}"#,
            r#"{"members": [{"port": 1, "arn": "z"}, {"port": 3}]}"#,
        ),
        (
            r#"{"nested": {"a": {"port": 1, "arn": "a"}}}"#,
            r#"{"nested": {"a": {"port": 2}, "b": {"port": 1}}}"#,
            r#"{"nested": {"a": {"port": 2, "arn": "a"}, "b": {"port": 1}}}"#,
        ),
        (r#"{"nested": {"a": {"port": 1, "arn": "a"}}}"#, "{}", "{}"),
        (r#"{"nested": {"a": {"arn": "a"}}}"#, "{}", r#"{"nested": {"a": {"arn": "a"}}}"#),
    ] {
        assert_eq!(proposed(&sample(), &whole(prior), &whole(config)), whole(expected), "{config}");
    }
}

#[test]
fn ignored_values_are_taken_from_the_prior_state() {
    let prior = r#"{"id": "i", "size": 1, "tags": {"a": "old"}, "single": [{"port": 1, "arn": "a"}],
        "rules": [{"port": 1}], "any": {"x": {"y": 1}}}"#;
    for (ignored, config, expected) in [
        ("size on", r#"{"size": "?", "on": true}"#, r#"{"size": 1}"#),
        ("tags.a tags.b", r#"{"tags": {"b": "new", "c": "new"}}"#, r#"{"tags": {"a": "old", "c": "new"}}"#),
        ("tags.a", "{}", r#"{"tags": {"a": "old"}}"#),
        ("tags.b single[0].port", "{}", "{}"),
        ("tags.a", r#"{"tags": "?"}"#, r#"{"tags": "?"}"#),
        ("single.port", r#"{"single": [{"port": 2}]}"#, r#"{"single": [{"port": 1}]}"#),
        ("rules[*].port", r#"{"rules": [{"port": 2}, {"port": 3}]}"#, r#"{"rules": [{"port": 1}, {"port": 3}]}"#),
        ("any.x.y", r#"{"any": {"x": {"y": 2, "z": 2}}}"#, r#"{"any": {"x": {"y": 1, "z": 2}}}"#),
        ("*", r#"{"on": true}"#, &prior.replace(r#""id": "i","#, "").replace(r#", "arn": "a""#, "")),
    ] {
        let paths = Ignored::new(&sample(), &paths(ignored), |warning| panic!("{warning}"));
        assert_eq!(paths.in_config(&sample(), &whole(config), &whole(prior)), whole(expected), "{ignored}");
    }
}

#[test]
fn a_path_that_can_ignore_nothing_is_warned_of() {
    let mut warnings = Vec::new();
    Ignored::new(&sample(), &paths("single.prot rules.port members[0] size.x"), |warning| warnings.push(warning));
    let expected = [
        "ignoreChanges: single.prot names no property; did you mean `port`?",
        "ignoreChanges: rules.port names no property: a list needs an index, or [*]",
        "ignoreChanges: members[0] leads into a set, whose items have no place; ignore the whole set",
        "ignoreChanges: size.x names no property: there is no such part in a number",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn other_options_that_name_nothing_are_warned_of() {
    let (mut options, mut warnings) = (stepwright::model::Options::default(), Vec::new());
    options.replace_on_changes = paths(r##"sise single.port single[0].port members[*] members[0] * ["#initerror"]"##);
    options.additional_secret_outputs = vec!["size".into(), "id".into(), "pasword".into()];
    crate::plan::ignore::check_other_options(&sample(), &options, |warning| warnings.push(warning));
    let expected = [
        "replaceOnChanges: sise names no property; did you mean `size`?",
        "replaceOnChanges: single.port names no property; did you mean `single[0].port`?",
        "additionalSecretOutputs: pasword names no property; did you mean `password`?",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_plan_may_fill_in_only_what_is_computed() {
    let (prior, config) = (whole(r#"{"size": 1}"#), whole(r#"{"size": 2, "password": "p", "rules": [{"port": 1}]}"#));
    for (planned, breach) in [
        (r#"{"size": 2, "id": "?", "name": "n", "rules": [{"port": 1, "arn": "?"}]}"#, None),
        (r#"{"size": 1, "rules": [{"port": 1}]}"#, None),
        (r#"{"size": "?", "rules": [{"port": 1}]}"#, Some("size")),
        (r#"{"size": 2, "on": false, "rules": [{"port": 1}]}"#, Some("on")),
        (r#"{"size": 2, "rules": [{"port": 2}]}"#, Some("rules[0].port")),
        (r#"{"size": 2}"#, Some("rules")),
        (r#"{"size": 2, "rules": [{"port": 1}], "members": [{"port": 1}]}"#, None),
        (r#"{"size": 2, "rules": [{"port": 1}], "members": "?"}"#, Some("members")),
    ] {
        let found = check(&sample(), &prior, &config, &whole(planned)).err().map(|(path, _)| path.to_string());
        assert_eq!(found.as_deref(), breach, "{planned}");
    }
}

#[test]
fn only_a_path_that_changes_forces_a_replacement() {
    let prior = whole(r#"{"id": "i", "name": "n", "members": [{"port": 1}], "tags": {"a": "1"}}"#);
    let planned = whole(r#"{"id": "i", "name": "?", "members": [{"port": 2}], "tags": {}}"#);
    let force = |blamed| forcing(&sample(), &prior, &planned, paths(blamed).into_iter());
    assert_eq!(force("id name members[7].port tags.a size password").unwrap(), paths("members name password tags.a"));
    assert!(force("tags.b").is_err());
}

#[test]
fn timeouts_go_into_their_block_where_the_type_has_them() {
    let (limit, mut warnings) = (Duration::from_millis(5_400_250), Vec::new());
    let timeouts = Timeouts::default().create(limit).delete(limit);
    let config = with_timeouts(&sample(), whole("{}"), timeouts, |warning| warnings.push(warning));
    assert_eq!(config, whole(r#"{"timeouts": {"create": "1h30m250ms"}}"#));
    assert!(matches!(&warnings[..], [only] if only.contains("no delete timeout")), "{warnings:?}");
}
