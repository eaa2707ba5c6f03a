//! What a folder's variables and locals come to, here and under OpenTofu.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use stepwright_modules::{Console, Inputs};

use crate::support::{Files, folder_of, open, squeezed};

#[derive(Clone, Copy)]
struct Case {
    files: Files<'static>,
    environment: &'static [(&'static str, &'static str)],
    /// Each is `NAME=VALUE`, or the name of a file of values.
    flags: &'static [&'static str],
    expression: &'static str,
    expected: &'static str,
}

const fn case(files: Files<'static>, expression: &'static str, expected: &'static str) -> Case {
    Case { files, environment: &[], flags: &[], expression, expected }
}

const TYPED: Files = &[(
    "main.tf",
    "variable \"plain\" {}\nvariable \"text\" { type = string }\nvariable \"number\" { type = number }\n\
     variable \"any\" { type = any }\nvariable \"list\" { type = list }\n",
)];

const LAYERS: Files = &[
    (
        "main.tf",
        "variable \"a\" { default = 0 }\nvariable \"b\" {}\nvariable \"c\" {}\nvariable \"d\" {}\nvariable \"e\" {}\n\
         variable \"f\" {}\nvariable \"g\" {}\nvariable \"h\" {}\n",
    ),
    ("terraform.tfvars", "c = 2\nd = 2\ne = 2"),
    ("terraform.tfvars.json", r#"{"d": 3, "e": 3}"#),
    ("a.auto.tfvars.json", r#"{"e": "${4}", "f": 4}"#),
    ("b.auto.tfvars", "\u{feff}f = 5 # five\r\ng = 5\r\n"),
    ("named.tfvars", "g = 7\nh = 7"),
];

const CASES: &[Case] = &[
    case(
        &[],
        "[path.module, path.root, terraform.workspace, tofu.workspace]",
        r#"[ ".", ".", "default", "default", ]"#,
    ),
    case(
        &[("a.tf", "locals {\n a = local.b + 1\n}"), ("b.tf.json", r#"{"locals": {"b": "${1 + 1}"}}"#)],
        "local.a",
        "3",
    ),
    case(
        &[("a.tf", "\u{feff}locals {\r\n größe = file(\"n.txt\") # ü\r\n}\r\n"), ("n.txt", "x")],
        "local.größe",
        r#""x""#,
    ),
    case(
        &[("a.tf", "locals { a = 1 }"), ("a.tofu", "locals { a = 2 }"), (".b.tf", "?"), ("c.tf~", "?")],
        "local.a",
        "2",
    ),
    case(
        &[
            ("z.tf", "locals { a = 1 }\nvariable \"v\" { default = 1 }"),
            ("override.tf", "locals { a = 3 }"),
            ("a_override.tf", "locals { a = 2 }\nvariable \"v\" { type = string }"),
        ],
        "[local.a, var.v]",
        r#"[ 3, "1", ]"#,
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = set(string)\ndefault = [\"b\", \"a\", \"b\"]\n}"),
            ("override.tf", "variable \"v\" {\ntype = list(string)\n}"),
        ],
        "jsonencode(var.v)",
        "\"[\\\"a\\\",\\\"b\\\"]\"",
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = number\ndefault = \"01\"\n}"),
            ("override.tf", "variable \"v\" {\ntype = string\n}"),
        ],
        "jsonencode(var.v)",
        "\"\\\"1\\\"\"",
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = object({a = optional(string, \"x\")})\ndefault = {}\n}"),
            ("override.tf", "variable \"v\" {\ntype = object({a = optional(string, \"y\")})\n}"),
        ],
        "jsonencode(var.v)",
        "\"{\\\"a\\\":\\\"x\\\"}\"",
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = object({a = optional(string, \"x\")})\n}"),
            ("override.tf", "variable \"v\" {\ntype = object({a = optional(string, \"y\")})\ndefault = {}\n}"),
        ],
        "jsonencode(var.v)",
        "\"{\\\"a\\\":\\\"y\\\"}\"",
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = object({a = optional(string, \"x\")})\n}"),
            ("override.tf", "variable \"v\" {\ndefault = {}\n}"),
        ],
        "jsonencode(var.v)",
        "\"{\\\"a\\\":\\\"x\\\"}\"",
    ),
    case(
        &[
            ("a.tf", "variable \"v\" {\ntype = object({a = optional(string, \"x\")})\n}"),
            ("override.tf", "variable \"v\" {\ntype = object({a = optional(string, \"y\")})\n}"),
            ("terraform.tfvars", "v = {}"),
        ],
        "jsonencode(var.v)",
        "\"{\\\"a\\\":\\\"x\\\"}\"",
    ),
    case(TYPED, "[var.text, var.plain.a]", "[ (known after apply), (known after apply), ]"),
    case(TYPED, "type(var.list)", "list(dynamic)"),
    Case {
        flags: &["plain=[1]", "text=a=\"b\"", "number=1e2", "any=[1]", "list=[1, \"a\"]"],
        ..case(
            TYPED,
            "[var.plain, var.text, var.number, var.any, var.list]",
            r#"[ "[1]", "a=\"b\"", 100, [ 1, ], tolist([ "1", "a", ]), ]"#,
        )
    },
    Case {
        environment: &[("TF_VAR_b", "1"), ("TF_VAR_c", "1"), ("TF_VAR_nobody", "1")],
        flags: &["g=6", "named.tfvars", "h=8"],
        ..case(
            LAYERS,
            "[var.a, var.b, var.c, var.d, var.e, var.f, var.g, var.h]",
            r#"[ 0, "1", 2, 3, "${4}", 5, 7, "8", ]"#,
        )
    },
    case(
        &[
            ("main.tf", "variable \"a\" { default = 1 }\nvariable \"b\" {\n default = 1\n nullable = false\n}"),
            ("terraform.tfvars", "a = null\nb = null"),
        ],
        "[var.a, var.b]",
        "[ null, 1, ]",
    ),
    case(
        &[("main.tf", "variable \"a\" {\n default = 1\n sensitive = true\n}\nlocals { b = [var.a, 2] }")],
        "local.b",
        "[ (sensitive value), 2, ]",
    ),
    case(
        &[("main.tf", "resource \"terraform_data\" \"r\" {}\nlocals { id = terraform_data.r.id }")],
        "[local.id, resource.terraform_data.r.id]",
        "[ (known after apply), (known after apply), ]",
    ),
    case(&[], "try(local.nope, 1)", "error"),
    case(TYPED, "true ? 1 : var.nope", "error"),
    case(TYPED, "var", "error"),
    case(&[], "count.index", "error"),
    case(&[], "[type(1)]", "error"),
];

fn ours(case: &Case, folder: &Path) -> Option<String> {
    let environment = case.environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    let inputs = case.flags.iter().fold(Inputs::new().vars_from_environment(environment), |inputs, flag| {
        match flag.split_once('=') {
            Some((name, value)) => inputs.var(name, value),
            None => inputs.var_file(folder.join(flag)),
        }
    });
    Console::open(folder, &inputs).unwrap().answer(case.expression).ok()
}

fn theirs(case: &Case, folder: &Path) -> Option<String> {
    let flags = case.flags.iter().map(|flag| format!("-var{}={flag}", if flag.contains('=') { "" } else { "-file" }));
    let mut command = Command::new("tofu");
    command.args(["console", "-no-color"]).args(flags).envs(case.environment.iter().copied()).current_dir(folder);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{}", case.expression).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn check_each(answer: fn(&Case, &Path) -> Option<String>) {
    for case in CASES {
        let answer = answer(case, folder_of(case.files).path());
        assert_eq!(squeezed(answer.as_deref().unwrap_or("error")), case.expected, "{}", case.expression);
    }
}

#[test]
fn each_folder_gives_its_answer() {
    check_each(ours);
}

#[test]
#[ignore = "needs OpenTofu"]
fn opentofu_gives_those_answers() {
    check_each(theirs);
}

#[test]
fn a_long_chain_of_locals_needs_no_deep_stack() {
    let chain: String = (0..20_000).map(|at| format!("n{at} = local.n{} + 1\n", at + 1)).collect();
    let console = open(&[("main.tf", &format!("locals {{\n{chain}n20000 = 0\n}}"))]).unwrap();
    assert_eq!(console.answer("local.n0").unwrap(), "20000");
}
