//! Files that are easy to parse wrongly. Each defines `local.x`.

use stepwright_hcl::{Body, Context, Schema, Source};

use crate::console::ask;
use crate::support::{World, evaluate};

/// What is in the `locals` block, and `x` as JSON.
const CASES: &[(&str, &str)] = &[
    ("x = {for k in [\"a\"] : k => true\n ? 1\n : 2}", r#"{"a":1}"#),
    ("x = {a = 1, a = 2}", r#"{"a":2}"#),
    ("x = {a = 1\n b: 2,\n\n (\"c\") = 3, null = 4, true = 5}", r#"{"a":1,"b":2,"c":3,"null":4,"true":5}"#),
    ("y = <<-E\n  E\nx = 1", "1"),
    ("x = <<-E\n  E", r#""""#),
    (r#"x = "%{if true}a\n\"b\"%{endif}%{for i in [1, 2]}\t%{endfor}""#, r#""a\n\"b\"\t\t""#),
    ("x = <<-E\n  %{ for i in [1, 2] }\n    ${i}\n  %{ endfor }\n  E", r#""\n  1\n\n  2\n\n""#),
    ("x = <<-E\n    a\n  \n\n      b\n  E", r#""a\n  \n\n  b\n""#),
    ("x = <<-E\r\n    a\r\n      b\r\n  E\r", r#""a\r\n  b\r\n""#),
    ("x = <<E\na\n\n\n${~ \"b\" ~}\n\n\nc\nE", r#""a\n\nb\n\nc\n""#),
    ("x = <<E\n\\n $${a} %%{b} $ % EE\nE", r#""\\n ${a} %{b} $ % EE\n""#),
    ("x = [{a = [1, 2]}, {a = [3, 4]}].*.a.0", "[1,3]"),
    ("x = [{a = [1, 2]}, {a = [3, 4]}].*.a[0]", "[1,2]"),
    ("x = [{a = [1, 2]}, {a = [3, 4]}][*].a[0]", "[1,3]"),
    ("x = [[1, 2]].0[1]", "2"),
    ("x = max([1, 2]...) /* a\n b */ + 1 # c", "3"),
    ("x = [\n 1, // a\n 2,\n]", "[1,2]"),
    ("x = {for s in [\"a\", \"a\"] : s => 1...}", r#"{"a":[1,1]}"#),
    ("x = [for größe in [1] : {名前 = größe, a-b = 2}]", r#"[{"a-b":2,"名前":1}]"#),
    ("x = \"${1}\"", "1"),
    ("x = 1 + 2 * 3 - -4 % 3 == 8 && !false", "true"),
    ("x = core::upper(\"\\U000000e9\")", r#""É""#),
];

/// Each case as it is, and with a byte order mark and CRLF where that does not change what is in a heredoc.
fn files() -> impl Iterator<Item = (String, &'static str)> {
    CASES.iter().flat_map(|(content, expected)| {
        let file = format!("locals {{\n{content}\n}}\n");
        let as_on_windows = if file.contains("<<") { file.clone() } else { file.replace('\n', "\r\n") };
        [(file, *expected), (format!("\u{feff}{as_on_windows}"), *expected)]
    })
}

#[test]
fn awkward_files_are_read_rightly() {
    for (file, expected) in files() {
        let body = Body::parse(&Source::new("main.tf", &file)).unwrap();
        let locals = body.content(&Schema::new().blocks("locals", 0)).unwrap().blocks[0].body.attributes().unwrap();
        let x = locals.iter().find(|it| &*it.name == "x").unwrap().expression.evaluate(&Context::new()).unwrap();
        let json = evaluate("jsonencode(x)", &Context::new().variable("x", x)).unwrap();
        assert_eq!(json.as_str(), Some(expected), "{file}");
    }
}

#[test]
#[ignore = "needs OpenTofu"]
fn opentofu_reads_them_alike() {
    let world = World::new();
    for (file, expected) in files() {
        world.write("case.tf", &file);
        let printed = ask(&world, ["jsonencode(local.x)".to_owned()]).unwrap();
        assert_eq!(printed.trim_end(), stepwright_hcl::Value::from(expected).to_string(), "{file}");
    }
}
