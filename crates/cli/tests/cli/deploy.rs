//! `preview`, `up`, `refresh`, `destroy` and `output`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::place::{Place, TWO_FILES, exits};

#[test]
fn the_quickstart_deploys_stays_unchanged_and_goes_away() {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart/Stepwright.yaml");
    let place = Place::new(&std::fs::read_to_string(program).unwrap());
    place.exits(2, "preview --detailed-exitcode");
    assert!(!place.path("out").exists() && !place.path(".stepwright").exists());
    place.run("up --yes");
    assert_eq!(place.run("output bytes").out, format!("{}\n", place.read("out/index.html").len()));
    place.run("preview --refresh --detailed-exitcode");
    place.run("destroy --preview-only");
    assert!(place.path("out").exists());
    place.run("destroy --yes");
    assert!(!place.path("out").exists());
    assert_eq!(place.run("state list --json").json(), json!([]));
}

#[test]
fn wrong_usage_exits_with_64_and_changes_nothing() {
    let place = Place::new(TWO_FILES);
    for arguments in ["", "upp", "up --yes --parallel 0", "up --yes --config who", "state resolve note", "stress"] {
        place.exits(64, arguments);
    }
    place.exits(64, "up").says("--yes");
    assert!(!place.path("note.txt").exists());
    assert!(place.run("up --help").out.contains("Examples:"));
}

#[test]
fn json_has_steps_diffs_and_outputs() {
    let place = Place::deployed(TWO_FILES);
    place.program(&TWO_FILES.replace("note.txt", "moved.txt"));
    let printed = place.run("up --yes --json");
    assert_eq!(printed.steps(), ["create-replacement note", "delete-replaced note", "replace note", "same digest"]);
    let document = printed.json();
    let replace = document["steps"].as_array().unwrap().iter().find(|step| step["op"] == "replace").unwrap();
    let diff =
        json!([{"path": "path", "kind": "update", "before": "note.txt", "after": "moved.txt", "forcesReplace": true}]);
    let urn = "urn:pulumi:dev::demo::builtin:File::note";
    assert_eq!(
        *replace,
        json!({"op": "replace", "name": "note", "type": "builtin:File", "urn": urn, "status": "ok", "diff": diff})
    );
    assert_eq!(document["outputs"], json!({"greeting": "Hello, world"}));
}

#[test]
fn numbers_stay_exact() {
    let place = Place::new("name: demo\noutputs: {big: 123456789012345678901234567890.125}");
    assert!(place.run("up --yes --json").out.contains(r#"{"big":123456789012345678901234567890.125}"#));
    assert_eq!(place.run("output --json").out, "{\"big\":123456789012345678901234567890.125}\n");
    place.exits(1, "output small").says("it has big");
}

#[test]
fn json_is_one_document_on_failure_too() {
    let place = Place::new("name: demo\noutputs:\n  a: ${nothing}\n");
    let first_error = |status, arguments| place.exits(status, arguments).json()["diagnostics"][0].clone();
    let error = first_error(1, "preview --json");
    assert_eq!((&error["severity"], &error["line"]), (&json!("error"), &json!(3)));
    assert_eq!(first_error(1, "-C nowhere up --yes --json")["severity"], "error");

    place.program("name: demo\nresources:\n  bad:\n    type: builtin:Command\n    properties: {create: exit 3}\n");
    assert_eq!(first_error(64, "up --json")["severity"], "error");
    let failed = place.exits(1, "up --yes --json");
    assert_eq!(failed.says("Stepwright.yaml:3").json()["steps"][0]["status"], "failed");
    assert_eq!(failed.json()["diagnostics"][0]["urn"], "urn:pulumi:dev::demo::builtin:Command::bad");
}

#[test]
fn a_refresh_reports_drift_and_stores_it_only_when_applied() {
    let place = Place::deployed(TWO_FILES);
    std::fs::remove_file(place.path("digest.txt")).unwrap();
    for arguments in ["refresh --preview-only --json", "refresh --yes --json"] {
        let drift = &place.run(arguments).json()["drift"];
        assert_eq!((&drift[0]["op"], &drift[0]["name"]), (&json!("delete"), &json!("digest")));
    }
    assert_eq!(place.run("up --yes --skip-preview --json").steps(), ["create digest", "same note"]);
}

#[test]
fn a_saved_plan_applies_once() {
    let place = Place::deployed(TWO_FILES);
    place.run("preview --config who=you --save-plan next.plan");
    place.exits(1, "up --plan next.plan --config who=them --yes");
    assert_eq!(place.read("note.txt"), "Hello, world");
    place.run("preview --config who=you --save-plan next.plan");
    assert!(place.run("up --plan next.plan --config who=you --yes").out.contains("Plan: 2 to update"));
    assert_eq!(place.read("note.txt"), "Hello, you");
    place.exits(1, "up --plan next.plan --config who=you --yes").says("stale");
}

#[test]
fn flags_select_resources() {
    let place = Place::new(TWO_FILES);
    place.run("up --yes --target note");
    assert!(place.path("note.txt").exists() && !place.path("digest.txt").exists());
    place.run("up --yes --target note --target-dependents --continue-on-error --parallel 1");
    assert!(place.run("preview --replace digest --json").steps().contains(&"replace digest".into()));
    place.run("destroy --yes --exclude note");
    assert!(place.path("note.txt").exists() && !place.path("digest.txt").exists());
}

#[test]
fn a_stack_can_be_destroyed_while_its_program_is_wrong() {
    let place = Place::deployed(TWO_FILES);
    place.program(&TWO_FILES.replace("${who}", "${nobody}"));
    assert!(place.run("state list").out.contains("digest"));
    place.exits(1, "destroy --yes").says("--provider-settings stored");
    place.run("destroy --yes --provider-settings stored").says("the program cannot be loaded");
    assert!(!place.path("note.txt").exists());
}

#[test]
fn a_destroy_with_the_stored_settings_runs_the_program_and_only_warns_if_that_fails() {
    let place = Place::deployed(TWO_FILES);
    std::fs::remove_file(place.path("Stepwright.yaml")).unwrap();
    // It loads, and has no code to run.
    place.write("Pulumi.yaml", "name: demo\nruntime: python\n");
    place.run("destroy --yes --provider-settings stored").says("the program failed");
    assert!(!place.path("note.txt").exists());
}

#[test]
fn a_destroy_with_the_stored_settings_needs_only_the_name_of_the_program() {
    let place = Place::deployed(TWO_FILES);
    place.program("name: demo\n");
    place.run("destroy --yes --provider-settings stored");
    assert!(!place.path("note.txt").exists());
}

#[test]
fn global_flags_work_on_either_side_and_paths_start_where_the_user_is() {
    let (place, elsewhere) = (Place::new(TWO_FILES), Place::new(""));
    let there = |status, arguments| exits(status, elsewhere.command(arguments).arg("-C").arg(place.path("")));
    there(0, "--stack prod up --yes --state kept --events events.jsonl");
    assert!(
        place.path("note.txt").exists() && elsewhere.path("kept").exists() && elsewhere.path("events.jsonl").exists()
    );
    assert_eq!(there(0, "--state kept output greeting --stack prod").out, "Hello, world\n");
    let stacks = exits(0, elsewhere.command("stacks --json").env("STEPWRIGHT_STATE", "kept"));
    assert_eq!(stacks.json(), json!([{"project": "demo", "name": "prod"}]));
    place.program("name: demo\nresources: {pet: {type: random_pet}}");
    let missing = there(1, "--plugin-dir first preview --plugin-dir second");
    missing.says("stepwright install").says("/first, ").says("/second, ").says("cache/stepwright/plugins");
}

#[test]
fn events_and_a_trace_record_the_run() {
    let place = Place::new(TWO_FILES);
    place.exits(1, "up --yes --trace nowhere/trace.json").says("cannot write nowhere/trace.json");
    assert!(!place.path("note.txt").exists());
    place.run("up --yes --events events.jsonl --trace trace.json");
    let events: Vec<Value> = place.read("events.jsonl").lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let applied = events.iter().filter(|it| it["phase"] == "apply").map(|it| json!([it["event"], it["name"]]));
    let expected = json!([["started", "note"], ["finished", "note"], ["started", "digest"], ["finished", "digest"]]);
    assert_eq!(applied.collect::<Value>(), expected);
    let trace: Value = serde_json::from_str(&place.read("trace.json")).unwrap();
    let categories = trace["traceEvents"].as_array().unwrap().iter().filter_map(|it| it["cat"].as_str());
    assert_eq!(categories.collect::<BTreeSet<_>>(), ["commit", "dependencies", "provider", "slot"].into());
}

#[test]
fn a_slow_run_accounts_for_its_time() {
    let resource = |name| format!("  {name}: {{type: builtin:Command, properties: {{create: sleep 1.1}}}}\n");
    let place = Place::new(&format!("name: demo\nresources:\n{}{}", resource("a"), resource("b")));
    place.run("up --yes --parallel 1").says("The critical path took").says("--parallel");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_sdk_program_is_told_the_parallel_limit() {
    let place = Place::new("");
    std::fs::remove_file(place.path("Stepwright.yaml")).unwrap();
    place.write("Pulumi.yaml", "name: demo\nruntime: python\n");
    place.write("__main__.py", "import pulumi\npulumi.export('limit', pulumi.runtime.settings.SETTINGS.parallel)\n");
    assert_eq!(place.run("preview --json --parallel 7").json()["outputs"]["limit"], 7);
    place.exits(1, "graph").says("once it has run");
}

#[test]
fn a_preview_of_a_refresh_or_a_destroy_has_a_detailed_exit_code() {
    let place = Place::deployed(TWO_FILES);
    place.run("refresh --preview-only --detailed-exitcode");
    place.write("note.txt", "changed");
    place.exits(2, "refresh --preview-only --detailed-exitcode");
    place.exits(2, "destroy --preview-only --detailed-exitcode");
    place.exits(64, "destroy --yes --detailed-exitcode");
    place.run("destroy --yes");
    assert_eq!(place.run("destroy --preview-only --detailed-exitcode").err, "");
}

#[test]
fn a_new_protection_is_shown_and_stored_and_is_no_pending_change() {
    let place = Place::deployed(TWO_FILES);
    place.program(&TWO_FILES.replace("  digest:\n", "  digest:\n    options: {protect: true}\n"));
    let preview = place.run("preview --detailed-exitcode").out;
    assert!(preview.contains("`protect` is set") && preview.contains("1 with new options, 1 unchanged"), "{preview}");
    assert_eq!(place.run("up --yes --json").steps(), ["same digest", "same note"]);
    assert!(place.run("state list").out.contains("protected"));
    assert_eq!(place.run("preview").out, "No changes: 2 unchanged\n");
}

#[test]
fn unknown_content_leaves_the_mode_unknown_unless_it_is_given() {
    let program = |path: &str, content: &str| {
        format!(
            "name: demo
resources:
  word: {{type: 'builtin:Command', properties: {{create: echo {path}}}}}
  file: {{type: 'builtin:File', properties: {{path: {path}, content: {content}}}}}"
        )
    };
    for (mode, path, is_shown) in [("", "a", true), ("", "b", true), (", mode: '0644'", "a", false)] {
        let place = Place::deployed(&program("a", "old"));
        place.program(&program(path, &format!("'${{word.stdout}}'{mode}")).replace("echo", "printf"));
        let printed = place.run("up --yes").out;
        assert!(printed.contains("sha256: ") && printed.contains("mode: ") == is_shown, "{printed}");
        assert_eq!(place.read(path), path);
    }
}

#[test]
fn a_retained_object_is_said_to_stay() {
    let kept = "kept: {type: builtin:Directory, properties: {path: kept}, options: {retainOnDelete: true}}";
    let place = Place::deployed(&format!("name: demo\nresources:\n  {kept}\n"));
    place.run("destroy --yes").says("deleted (it is retained, so the object stays)\n");
}
