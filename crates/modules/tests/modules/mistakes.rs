//! What is wrong with a folder is said, at its place and with no secret.

use stepwright_modules::{Console, Inputs};

use crate::support::{Files, folder_of, open};

#[test]
fn a_folder_that_makes_no_sense_does_not_open() {
    let cases: &[(Files, &str)] = &[
        (&[("a.tf", "locals { a = 1 }"), ("b.tf", "locals { a = 2 }")], "b.tf:1:10: local.a is already declared, at "),
        (
            &[("override.tf", "variable \"a\" {}")],
            "override.tf:1:1: this overrides var.a, which no other file declares",
        ),
        (&[("a.tf", "resource \"module\" \"x\" {}")], "a.tf:1:1: no resource has the type module"),
        (
            &[("a.tf", "removed {\n from = a.b\n lifecycle { destroy = false }\n lifecycle { destroy = true }\n}")],
            "a.tf:4:2: there may be only one `lifecycle` block",
        ),
        (&[("a.tf", "varaible \"a\" {}")], "a.tf:1:1: \"varaible\" is not expected here"),
        (&[("a.tf", "variable \"a.b\" {}")], "a.tf:1:1: a name starts with"),
        (&[("a.tf", "variable \"count\" {}")], "a.tf:1:1: a variable cannot be named count"),
        (&[("a.tf", "variable \"a\" { defualt = 1 }")], "a.tf:1:16: \"defualt\" is not expected here"),
        (&[("a.tf", "variable \"a\" { description = [] }")], "a.tf:1:30: this must be a string"),
        (&[("a.tf", "variable \"a\" { deprecated = \" \" }")], "a.tf:1:29: this must say what to use"),
        (
            &[("a.tf", "variable \"a\" {\n validation {\n condition = true\n error_message = \"b\"\n}\n}")],
            "a.tf:3:14: this must refer to var.a",
        ),
        (
            &[("a.tf", "variable \"a\" {}"), ("override.tf", "variable \"a\" {\n validation {}\n}")],
            "override.tf:2:2: \"validation\" is not expected here",
        ),
        (&[("a.tf", "variable \"a\" { sensitive = 2 }")], "a.tf:1:28: this must be true or false"),
        (&[("a.tf", "variable \"a\" {\n default = null\n nullable = false\n}")], "a.tf:2:12: this is null"),
        (
            &[("a.tf", "variable \"a\" { type = bool }"), ("x.auto.tfvars", "a = 2")],
            "x.auto.tfvars:1:5: this does not fit",
        ),
        (
            &[("a.tf", "variable \"a\" {}"), ("terraform.tfvars", "a = var.b")],
            "tfvars:1:5: variables cannot be used here",
        ),
        (
            &[("a.tf", "locals {\n a = true ? 1 : local.b\n b = local.a\n}")],
            "a.tf:3:6: this closes a cycle: local.a → local.b → local.a",
        ),
    ];
    for (files, expected) in cases {
        let errors = open(files).unwrap_err().to_string();
        assert!(errors.contains(expected), "{errors}");
    }
}

#[test]
fn a_secret_is_not_shown_with_a_mistake_on_its_line() {
    let declared = ("a.tf", "variable \"v\" { sensitive = true }\nvariable \"n\" { type = object({}) }");
    let errors = open(&[declared, ("terraform.tfvars.json", r#"{"v": "hunter2", "n": 1}"#)]).unwrap_err();
    let console = open(&[declared, ("terraform.tfvars.json", r#"{"v": "hunter2", "n": {"x": 1}}"#)]).unwrap();
    for shown in [errors[0].render(false), console.warnings()[0].render(false)] {
        assert!(shown.contains("terraform.tfvars.json:1:23") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn locals_that_are_too_large_together_are_refused() {
    let copies: String = (0..6).map(|at| format!("copy{at} = local.large\n")).collect();
    let locals =
        format!("locals {{\ntext = format(\"%999999s\", \"\")\nlarge = [for _ in range(100) : local.text]\n{copies}}}");
    assert!(open(&[("a.tf", &locals)]).unwrap_err().to_string().contains("the limit of 512 MiB"));
}

#[test]
fn every_broken_file_is_reported() {
    assert_eq!(open(&[("a.tf", "locals { a = }"), ("b.tf.json", "{")]).unwrap_err().len(), 2);
}

#[test]
fn a_value_for_no_variable_or_a_missing_file_is_an_error() {
    let folder = folder_of(&[("a.tf", "variable \"region\" {}")]);
    let error = |inputs: Inputs| Console::open(folder.path(), &inputs).unwrap_err().to_string();
    assert!(error(Inputs::new().var("regoin", "x")).contains("did you mean"));
    assert!(error(Inputs::new().var_file("nowhere.tfvars")).starts_with("nowhere.tfvars:1:1: this cannot be read"));
}

#[test]
fn what_does_not_stop_the_console_is_a_warning() {
    let main = "variable \"a\" {\n  type = list(object({port = optional(number, 80)}))\n  validation {\n    \
                condition = length(var.a) > local.least\n    error_message = \"Give ${local.least + 1}.\"\n  }\n}\n\
                locals {\n  least = 1\n  broken = [][0]\n}";
    let console = open(&[("main.tf", main), ("terraform.tfvars", "a = [{prot = 1}]\nb = 1")]).unwrap();
    let expected = ["no variable named b", "no attribute \"prot\"", "main.tf:10:", "is not valid: Give 2."];
    assert_eq!(console.warnings().len(), expected.len(), "{console:?}");
    for (warning, words) in console.warnings().iter().zip(expected) {
        assert!(warning.to_string().contains(words), "{warning}");
    }
    assert_eq!(console.answer("local.broken").unwrap(), "(known after apply)");
}

#[test]
fn a_secret_is_in_no_message_and_no_excerpt() {
    let variable = |rest: &str| format!("variable \"a\" {{\n  sensitive = true\n  {rest}\n}}");
    let validated = variable("validation {\n condition = var.a == 1\n error_message = \"Not ${var.a}.\"\n}");
    for (main, values) in [
        (variable("type = number"), "a = \"hunter2\""),
        (variable("type = map(number)"), "a = {hunter2 = \"x\"}"),
        (variable("type = object({})"), "a = {hunter2 = 1}"),
        (variable("type = number\n  default = \"hunter2\""), ""),
        (variable(""), "a = \"hunter2"),
        (variable(""), "a = hunter2"),
        (variable(""), "b = \"hunter2\""),
        (validated, "a = \"hunter2\""),
    ] {
        let opened = open(&[("main.tf", &main), ("terraform.tfvars", values)]);
        let said = opened.map_or_else(|errors| errors.to_vec(), |console| console.warnings().to_vec());
        assert!(!said.is_empty() && said.iter().all(|it| !it.render(false).contains("hunter2")), "{said:?}");
    }
}
