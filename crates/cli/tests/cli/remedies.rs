//! What a refusal tells the user to type, and that typing it works.

use std::process::Command;

use serde_json::json;

use crate::place::{Place, TWO_FILES, exits};

const GUARDED: &str = r#"
name: demo
resources:
  "Ann's notes": {type: builtin:File, properties: {path: notes.txt, content: a}, options: {protect: true}}
  scrap: {type: builtin:File, properties: {path: scrap.txt, content: b}}
"#;

#[test]
fn a_remedy_is_a_command_that_a_shell_runs_on_the_right_stack() {
    let place = Place::new(GUARDED);
    place.run("--stack prod up --yes");
    let command = r"stepwright --stack prod state unprotect 'Ann'\''s notes'";
    let refused = place.exits(1, "--stack prod destroy --yes --json --events events.jsonl");
    // It is under the excerpt of the program file too.
    refused.says("Stepwright.yaml:4").says(&format!("help: to unprotect it, run `{command}`"));
    let diagnostic = refused.json()["diagnostics"][0].take();
    assert_eq!(diagnostic["code"], "protected");
    assert_eq!(diagnostic["remedies"], json!([{"kind": "unprotect", "name": "Ann's notes", "command": command}]));
    assert!(place.read("events.jsonl").contains(r#""remedies":[{"kind":"unprotect""#));

    let mut shell = Command::new("/bin/sh");
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_stepwright")).parent().unwrap();
    exits(0, shell.args(["-c", command]).env_clear().env("PATH", folder).current_dir(place.path(".")));
    place.run("--stack prod destroy --yes");
    assert!(!place.path("notes.txt").exists());
}

#[test]
fn a_run_that_a_protected_resource_stops_deletes_nothing_else() {
    let place = Place::deployed(GUARDED);
    place.program("name: demo");
    for run in ["destroy", "destroy --continue-on-error", "up", "up --skip-preview", "up --skip-preview --parallel 1"] {
        place.exits(1, &format!("{run} --yes")).says("state unprotect");
        assert_eq!([place.read("notes.txt"), place.read("scrap.txt")], ["a", "b"], "{run}");
    }
}

#[test]
fn a_remedy_may_be_a_flag() {
    let place = Place::deployed(TWO_FILES);
    let refused = place.exits(1, "destroy --yes --json --target note");
    let remedies = json!([{"kind": "target-dependents", "flags": "--target-dependents"}]);
    assert_eq!(refused.says("pass `--target-dependents`").json()["diagnostics"][0]["remedies"], remedies);
    place.run("destroy --yes --target note --target-dependents");
}

#[test]
fn importing_an_older_state_shows_what_it_would_forget() {
    let place = Place::deployed(TWO_FILES);
    place.write("older.json", &place.run("state export").out);
    let extra = "resources:\n  extra: {type: builtin:File, properties: {path: extra.txt, content: c}}";
    place.program(&TWO_FILES.replace("resources:", extra));
    place.run("up --yes");

    place.exits(1, "state import older.json").says("pass `--force`");
    let previewed = place.run("state import older.json --force --preview-only");
    previewed.says("forgets the objects of extra");
    assert!(
        previewed.out.contains("extra (builtin:File) discard") && !previewed.out.contains("digest"),
        "{}",
        previewed.out
    );
    assert!(place.run("state list").out.contains("extra"));

    place.run("state import older.json --force").says("forgets the objects of extra");
    assert!(!place.run("state list").out.contains("extra") && place.path("extra.txt").exists());
}

#[test]
fn the_alias_that_a_warning_suggests_keeps_the_object_in_every_stack() {
    let program = |options: &str| {
        format!(
            "name: demo
resources:
  site: {{type: 'demo:web:Site', component: true}}
  page: {{type: builtin:Command, properties: {{create: 'true'}}, options: {{{options}}}}}"
        )
    };
    let place = Place::deployed(&program(""));
    place.run("--stack prod up --yes");
    place.program(&program("parent: '${site}'"));
    let warning = place.run("preview --json").json()["diagnostics"][0].take();
    assert_eq!([&warning["code"], &warning["remedies"][0]["kind"]], ["possible-rename", "alias"]);
    place.program(&program(&format!("parent: '${{site}}', aliases: [{}]", warning["remedies"][0]["name"])));
    for stack in ["dev", "prod"] {
        assert_eq!(place.run(&format!("--stack {stack} up --yes --json")).steps(), ["same page", "same site"]);
    }
}
