//! Previews as people read them.

use insta::assert_snapshot;

use crate::place::{Place, TWO_FILES, exits};

const BEFORE: &str = r#"
name: shop
resources:
  settings:
    type: builtin:File
    properties:
      path: settings.ini
      content: "[server]\nhost = a\nport = 80\nthreads = 4\nlog = info\nuser = web\ngroup = web\n"
  policy:
    type: builtin:File
    properties:
      path: policy.json
      content: '{"Version": "1", "Statement": [{"Action": ["get", "put"], "Effect": "Allow"}]}'
  token:
    type: builtin:Command
    properties: {create: echo one, triggers: [1]}
  named:
    type: builtin:File
    properties: {path: "${token.stdout}.txt", content: x}
  script:
    type: builtin:Command
    properties:
      create: "true"
      environment: {KEEP: a, GONE: b, SIZE: small}
  password:
    type: builtin:File
    properties: {path: password, content: {"fn::secret": hunter2}}
  old:
    type: builtin:Directory
    properties: {path: kept}
  leaving:
    type: builtin:Directory
    properties: {path: leaving}
outputs:
  token: ${token.stdout}
"#;

#[test]
fn creates() {
    assert_snapshot!(Place::new(BEFORE).run("preview").out);
}

#[test]
fn changes_of_every_kind() {
    let place = Place::deployed(BEFORE);
    assert_eq!(place.run("preview").out, "No changes: 8 unchanged\n");
    let edits = [
        ("port = 80", "port = 443"),
        (r#"["get", "put"]"#, r#"["get", "list", "put"]"#),
        ("triggers: [1]", "triggers: [2]"),
        ("GONE: b, SIZE: small", "NEW: c, SIZE: large"),
        ("hunter2", "hunter3"),
        ("  old:\n", "  new:\n    options: {aliases: [old]}\n"),
        ("  leaving:\n    type: builtin:Directory\n    properties: {path: leaving}\n", ""),
    ];
    place.program(&edits.iter().fold(BEFORE.to_owned(), |text, (old, new)| text.replace(old, new)));
    assert_snapshot!(place.run("preview").out);
}

#[test]
fn drift() {
    let place = Place::deployed(TWO_FILES);
    place.write("note.txt", "Edited by hand");
    std::fs::remove_file(place.path("digest.txt")).unwrap();
    assert_snapshot!(place.run("preview --refresh").out + &place.run("refresh --preview-only").out);
}

#[test]
fn a_resource_that_cannot_be_planned_hides_no_other() {
    let printed = Place::new(&TWO_FILES.replace("path: digest.txt", "path: digest.txt, mod: 1")).exits(1, "preview");
    assert_snapshot!(printed.err + &printed.out);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let place = Place::new(TWO_FILES);
    let forced = || {
        let mut command = place.command("preview");
        command.env("CLICOLOR_FORCE", "1");
        command
    };
    assert!(exits(0, &mut forced()).out.contains("\x1b[32m+ path"));
    assert!(!exits(0, forced().env("NO_COLOR", "1")).out.contains('\x1b'));
}

#[test]
fn text_stays_text() {
    let place = Place::new(
        r#"
name: demo
resources:
  "a\e[2J\u202e\"];<b>":
    type: builtin:Command
    properties: {create: "echo\n# \e]0;title\a\n# \u009b\u2066\r\n"}
  loud:
    type: builtin:Command
    properties: {create: "printf '\\033[2Jgone'; exit 1"}
outputs:
  "o\e[0m": "\u009b\u202e"
"#,
    );
    let failed = place.exits(1, "up --yes --continue-on-error");
    let others = ["state list", "state history", "graph", "graph --format mermaid"].map(|it| place.run(it).out);
    for text in [&failed.out, &failed.err].into_iter().chain(&others) {
        assert!(!text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\u{2066}']), "{text:?}");
    }
    assert_snapshot!(others[2..].concat());
}

#[test]
fn a_large_value_is_cut_short_and_hides_no_other() {
    let program = |content: &str, mode: &str| {
        let properties = format!("{{path: large, content: \"{content}\", mode: '{mode}'}}");
        format!("name: demo\nresources:\n  large: {{type: builtin:File, properties: {properties}}}\n")
    };
    let previews_briefly = |place: &Place, expected: &[&str]| {
        let out = place.run("preview").out;
        assert!(out.len() < 100_000 && out.contains("more bytes, which `--json` shows"), "{}", out.len());
        expected.iter().for_each(|text| assert!(out.contains(text), "{text}"));
    };
    for piece in ["é", "a line of é\\n"] {
        let old = piece.repeat(50_000);
        let place = Place::new(&program(&old, "0600"));
        previews_briefly(&place, &["é", "0600"]);
        assert!(place.run("up --yes --json").out.matches('é').count() >= 50_000);
        place.program(&program(&old.replace('é', "ü"), "0644"));
        previews_briefly(&place, &["é", "0644"]);
    }
}

#[test]
fn a_preview_that_finds_nothing_says_if_it_read_nothing() {
    let place = Place::deployed(TWO_FILES);
    place.run("preview").says("`--refresh` also reads the real objects");
    assert_eq!(place.run("preview --refresh").err, "");
}
