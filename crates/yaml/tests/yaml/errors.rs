use stepwright_yaml::ProgramFile;

use crate::refusal;

fn rendered(body: &str) -> String {
    let error = ProgramFile::parse(&format!("name: demo\n{body}"), "demo.yaml").unwrap_err();
    error.problems().iter().map(|problem| problem.render(false)).collect::<Vec<_>>().join("\n")
}

#[test]
fn all_problems_are_rendered_at_once() {
    insta::assert_snapshot!(rendered(
        r#"variables:
  é: "é ${pte.id}"
  a: ${b}
  b: ${a}
  j: {fn::jion: [a, b]}
  s: {fn::select: [2, ["${pet.id}"]]}
  script: |
    cd /
    echo é ${HOME}
resources:
  pet:
    type: echo_thing
    options: {protcet: true, dependsOn: [a], retainOnDelete: 3, customTimeouts: {create: 5}}
  j: {type: echo_thing, properties: {x: "a ${pet}", x: 2}}
"#
    ));
}

#[test]
fn usual_typos_are_named() {
    let cases = [
        ("outputs: {a: ${x}}", "2:14: inside `{...}`"),
        ("outputs:\n  a: [b, c-${x.y}]", "3:12: inside `{...}`"),
        ("outputs:\n\ta: b", "3:1: this line is indented with a tab"),
        ("outputs:\n  a: b\n\tc: d", "4:1: this line is indented with a tab"),
        ("---\nname: other", "2:1: a second document"),
        ("outputs: {[a]: b}", "a key cannot be a list"),
        ("outputs: {a: !Ref b}", "the tag on this value"),
        ("outputs: &a {b: *a}", "inside its own anchor"),
        ("variables: {a.b: 1, c: '${a.b}'}", "written `${[\"a.b\"]}`"),
        ("variables: {a: {size: 1}, c: '${a.sise}'}", "did you mean `size`?"),
        ("config: {domain: a}\noutputs: {b: '${config.domain}'}", "did you mean `${domain}`?"),
        ("resources: {a: {type: x_y, get: }}", "`get` needs an `id`"),
        ("resources: {a: {type: x_y, protect: true}}", "belongs under `options`"),
        ("resources: {a: {type: x_y}, b: {type: x_y, name: a}}", "duplicate name `a`"),
        ("resources: {a: {type: x_y, options: {parent: '${a}'}}}", "a cycle"),
        ("resources: {a: {type: x_y}, b: {type: x_y, options: {import: '${a.id}'}}}", "cannot come from a resource"),
        (
            "resources: {a: {type: 'pulumi:providers:z'}, b: {type: x_y, options: {provider: '${a}'}}}",
            "needs one of `x`",
        ),
        ("config: {a: {type: integer, default: 1.5}}", "expected an integer"),
    ];
    for (body, expected) in cases {
        assert!(refusal(body).contains(expected), "{body}: {}", refusal(body));
    }
}

#[test]
fn what_came_from_a_web_page_or_a_word_processor_is_named() {
    let cases = [
        ("outputs:\n\u{a0}\u{a0}a: b", "3:1: this is a no-break"),
        ("outputs:\n  a:\u{a0}b\n  c: d", "3:5: this is a no-break"),
        ("outputs:\n  a:\u{a0}b", "3:5: this is a no-break"),
        ("outputs:\u{a0}\n\n  # Note.\n  a: b", "2:9: this is a no-break"),
        ("outputs:\n  a: b\u{3000}", "3:7: this is a no-break"),
        ("\u{200b}outputs:", "2:1: this is a no-break"),
        ("outputs:\n  a: “b”", "3:6: this is a curly quote"),
        ("outputs:\n  a: ‘b: c’", "3:6: this is a curly quote"),
        ("outputs: {a: “${b}”}", "2:14: this is a curly quote"),
        ("outputs:\n  a: \"b”\n  c: d", "3:8: this is a curly quote"),
        ("outputs:\n  a:\n    – b", "4:5: a list's item starts with a hyphen"),
        ("```", "2:1: this is a Markdown fence"),
        ("<<<<<<< HEAD\noutputs:\n=======", "2:1: this line marks a merge conflict"),
        ("outputs:\n  a:b\n  c: d", "3:4: a key needs a space after its colon"),
        ("outputs:\n  a：b\n  c: d", "3:4: this is a full-width colon"),
        ("outputs:\n  a:b", "a key ends with `:` and a space"),
        ("outputs:\n  a: \"C:\\Users\"", "`\\` starts an escape"),
        ("outputs:\n  a: *.txt", "quote text that starts with `*`"),
        ("outputs:\n  a: @b", "needs quotes"),
        ("outputs:\n  a: \"say: “b”\"\n   c: d", "4:4: this is not valid YAML"),
    ];
    for (body, expected) in cases {
        assert!(refusal(body).contains(expected), "{body}: {}", refusal(body));
    }
    crate::file("outputs:\n  a: 5\u{a0}km is “far”\n  b: '“b”'\n  c: |\n    \u{a0}x\n    ```");
}

#[test]
fn no_problem_shows_a_secret_or_a_control_character() {
    let bodies = [
        "outputs: {a: {fn::secret: hunter2}, b: '${typo}'}",
        "outputs: {a: {fn::secert: hunter2}}",
        "outputs:\n  a:\n    fn::secret: |\n      x\n      ${hunter2}",
        "outputs:\n  a:\n    fn::secret:\n      hunter2: [}",
        "x-a: &a hunter2\nconfig: {a: {type: integer, secret: yes, default: *a}}",
        "config:\n  a:\n    secret: true\n    default: x\n    default: hunter2",
        "\"\\e[31m\": \u{1b}[31m\u{9b}",
    ];
    for body in bodies {
        let shown = rendered(body) + &refusal(body);
        assert!(
            shown.contains("demo.yaml:") && !shown.contains("hunter2") && !shown.contains(['\u{1b}', '\u{9b}']),
            "{shown}"
        );
    }
}

#[test]
fn two_files_are_refused_where_their_paths_are_sure_to_be_one() {
    let body = |a: &str, b: &str, options: &str| {
        format!(
            "config: {{given: {{type: string}}}}
resources:
  dir: {{type: 'builtin:Directory', properties: {{path: out}}}}
  a: {{type: 'builtin:File', properties: {{path: '{a}'}}}}
  b: {{type: 'builtin:File', properties: {{path: '{b}'}}, options: {{{options}}}}}"
        )
    };
    for (a, b) in [("x/y", "./x//y"), ("${dir.path}/y", "${dir.path}/y")] {
        assert!(refusal(&body(a, b, "")).contains("`b` has the same path as `a`"), "{a}");
    }
    crate::file(&body("x/y", "x/z/../y", ""));
    crate::file(&body("${dir.path}", "${dir.id}", ""));
    crate::file(&body("x", "x", "ignoreChanges: [path]"));
    let program = |given| crate::file(&body("x", "${given}", "")).program(&stepwright::Map::from([("given", given)]));
    assert!(program("x").is_err() && program("y").is_ok());
}
