//! Type constraints, and what they make of values.

use stepwright_hcl::{Constraint, Context};

use crate::console::ask;
use crate::support::{World, constraint, evaluate, parse, squeezed};

const NESTED: &str = r#"object({a = optional(object({b = optional(string, "d")}), {})})"#;

/// A type, a value, and what the console prints for the variable.
const CASES: &[(&str, &str, &str)] = &[
    (NESTED, "{}", r#"{ "a" = { "b" = "d" } }"#),
    (NESTED, "{a = {b = null}}", r#"{ "a" = { "b" = "d" } }"#),
    (NESTED, "{a = null, extra = 1}", r#"{ "a" = { "b" = "d" } }"#),
    (r#"object({a = optional(object({b = optional(string, "d")}))})"#, "{}", r#"{ "a" = null /* object */ }"#),
    ("list(any)", r#"[1, "a", true]"#, r#"tolist([ "1", "a", "true", ])"#),
    ("list(any)", "[1, []]", "error"),
    (
        "map(object({n = optional(number, 80)}))",
        r#"{a = {}, b = {n = "1"}}"#,
        r#"tomap({ "a" = { "n" = 80 } "b" = { "n" = 1 } })"#,
    ),
    ("set(object({n = optional(number, 1)}))", "[{}, {n = 1}]", r#"toset([ { "n" = 1 }, ])"#),
    ("tuple([string, object({n = optional(bool, true)})])", "[1, {}]", r#"[ "1", { "n" = true }, ]"#),
    ("list(object({a = optional(any)}))", "[{a = 1}, {}]", r#"tolist([ { "a" = 1 }, { "a" = tonumber(null) }, ])"#),
    ("map(list(string))", "{a = [], b = null}", r#"tomap({ "a" = tolist([]) "b" = tolist(null) /* of string */ })"#),
    ("object({a = string})", "{}", "error"),
    ("tuple([string])", "[]", "error"),
    ("number", r#""1e3""#, "1000"),
    ("bool", r#""1""#, "true"),
    ("bool", "1", "error"),
];

#[test]
fn a_constraint_fills_in_defaults_and_converts() {
    for (ty, value, expected) in CASES {
        let fitted = constraint(ty).apply(&evaluate(value, &Context::new()).unwrap());
        assert_eq!(squeezed(&fitted.map_or("error".into(), |it| it.to_string())), *expected, "{ty} of {value}");
    }
}

#[test]
#[ignore = "needs OpenTofu"]
fn opentofu_makes_the_same_of_them() {
    let world = World::new();
    for (ty, value, expected) in CASES {
        world.write("case.tf", format!("variable \"x\" {{\n  type = {ty}\n  default = {value}\n}}\n"));
        let printed = ask(&world, ["var.x".to_owned()]);
        // A warning about an attribute that the type does not have comes first.
        let printed = printed.as_deref().map_or("error", |it| it.trim_end().rsplit("\n\n").next().unwrap());
        assert_eq!(squeezed(printed), *expected, "{ty} of {value}");
    }
}

#[test]
fn a_wrong_type_is_explained_at_its_place() {
    for (ty, expected) in [
        ("\"string\"", "test:1:1: a type is required here"),
        ("list(strng)", "test:1:6: there is no type"),
        ("map(list)", "test:1:5: `list` takes the type of its elements"),
        ("list(optional(string))", "test:1:6: `optional` can only wrap"),
        ("object({a = optional(number, \"x\")})", "test:1:30: this default does not fit"),
        ("object({a = bool, a = bool})", "test:1:19: this attribute is already"),
    ] {
        let error = Constraint::of(&parse(ty).unwrap()).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{ty}: {error}");
    }
}

#[test]
fn a_misfit_names_the_way_to_it() {
    let value = evaluate(r#"{web = {ports = [80, "http"]}}"#, &Context::new()).unwrap();
    let problem = constraint("map(object({ports = list(number)}))").apply(&value).unwrap_err().to_string();
    assert!(problem.contains("web") && problem.contains("ports[1]"), "{problem}");
}
