use stepwright::Value;

use super::{map, sample, whole};
use crate::config::convert;
use crate::marks;

#[test]
fn inputs_convert_to_the_schemas_shape() {
    let inputs = r#"{"name": 1.50, "on": "true", "size": "1e3", "tags": {"e\u0301": false}, "single": {"port": "80"},
        "ingress": [{"from": 2}, {"from": 1}, {"from": "1"}], "nested": {"a": {"port": "?"}}, "rules": "?"}"#;
    let expected = r#"{"name": "1.5", "on": true, "size": 1000, "tags": {"é": "false"}, "single": [{"port": 80}],
        "ingress": [{"from": 1}, {"from": 2}], "nested": {"a": {"port": "?"}}, "rules": "?"}"#;
    assert_eq!(convert(&sample(), &map(inputs)).unwrap(), whole(expected));
}

#[test]
fn a_string_is_a_boolean_where_it_is_one_for_opentofu() {
    let on = |text: &str| Some(convert(&sample(), &[("on", text)].into()).ok()?["on"].clone());
    assert_eq!(["1", "true", "0", "false"].map(on), [true, true, false, false].map(|flag| Some(flag.into())));
    assert_eq!(["True", "yes", "01", "2", ""].map(on), [const { None }; 5]);
}

#[test]
fn every_problem_is_reported_at_once_and_quotes_nothing() {
    let inputs = r#"{"Tags": 1, "id": "x", "on": [], "size": {"$": "hunter2"}, "rules": [{"prot": 1}, null],
        "single": [{"port": 1}, {"port": 2}], "tags": {"$": {"hunter2": []}}}"#;
    let error = convert(&sample(), &map(inputs)).unwrap_err();
    let problems: Vec<_> = error.problems().map(|(path, problem)| format!("{}: {problem}", path.unwrap())).collect();
    let expected = [
        "Tags: there is no such property; did you mean `tags`?",
        "id: the provider decides this property, so it cannot be set",
        "on: expected a boolean, found a list",
        "rules[0].prot: there is no such property; did you mean `port`?",
        "rules[0].port: this property is required",
        "rules[1]: expected a map, found null",
        "single: at most 1 may be given, and there are 2",
        "size: expected a number, found a string that is not one",
        "tags: expected a string, found a list",
    ];
    assert_eq!(problems, expected);
}

#[test]
fn stored_inputs_hide_the_sensitive_and_lack_the_write_only() {
    let inputs = map(r#"{"password": "p", "single": {"key": "k", "once": "o"}, "rules": [{"port": 1, "once": "o"}]}"#);
    let (stored, write_only) = marks::storable(&sample(), &inputs);
    assert_eq!(stored, map(r#"{"single": {"key": {"$": "k"}}, "rules": [{"port": 1}]}"#));
    assert_eq!(format!("{write_only:?}"), "[password, rules[0].once, single.once]");
}

#[test]
fn an_answer_is_marked_by_its_schema_and_its_configuration() {
    let answer =
        whole(r#"{"name": "n", "tags": {"a": "1", "b": "2"}, "members": [{"key": "k"}], "rules": [{"port": 1}]}"#);
    let marked = marks::restore(&sample(), &answer, &map(r#"{"tags": {"a": {"$": "1"}}}"#));
    assert_eq!((&marked["name"], &marked["rules"]), (&answer["name"], &answer["rules"]));
    assert_eq!(
        (marked["tags"].clone(), marked["members"].is_secret()),
        (map(r#"{"a": {"$": "1"}, "b": "2"}"#).into(), true)
    );

    let paths = marks::sensitive_paths(&sample(), &marked);
    let expected = r#"[[{"type": "get_attr", "value": "members"}],
        [{"type": "get_attr", "value": "rules"}, {"type": "index", "value": {"type": "number", "value": 0}},
         {"type": "get_attr", "value": "key"}],
        [{"type": "get_attr", "value": "tags"}, {"type": "index", "value": {"type": "string", "value": "a"}}]]"#;
    assert_eq!(Value::list(&paths), Value::from_json(expected).unwrap());
    assert_eq!(marks::at_sensitive_paths(&answer, &paths), marked);
}
