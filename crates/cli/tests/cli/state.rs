//! `state`, `import`, `config` and secrets.

use std::fs::File;

use serde_json::json;

use crate::place::{Place, TWO_FILES, exits};

const CANARY: &str = "canary-7f3a9";

const WITH_SECRET: &str = r#"
name: demo
config:
  token: {type: string, secret: true}
resources:
  key:
    type: builtin:File
    properties: {path: key.txt, content: "${token}"}
outputs:
  token: ${token}
"#;

#[test]
fn state_can_be_looked_at_and_edited() {
    let place = Place::deployed(&TWO_FILES.replace("  digest:\n", "  digest:\n    options: {protect: true}\n"));
    let urn = "urn:pulumi:dev::demo::builtin:File::note";
    let note = json!({"name": "note", "type": "builtin:File", "urn": urn, "id": "note.txt", "pending": null, "status": "live"});
    assert_eq!(place.run("state list --json").json()[1], note);
    assert!(place.run("state show note").out.contains("content: \"Hello, world\""));
    assert_eq!(place.run("state show digest --json").json()[0]["dependencies"], json!([urn]));
    place.exits(1, "state show nothing").says("state list");
    place.exits(1, "destroy --yes").says("protect");
    place.exits(1, "state remove note").says("needed by digest");
    for edit in ["unprotect digest", "remove digest", "rename note memo", "repair"] {
        place.run(&format!("state {edit}"));
    }
    assert!(place.path("digest.txt").exists());
    assert_eq!(place.run("state check").out, "The state of demo/dev is whole: 1 resource.\n");
    assert!(place.run("state history").out.contains("renamed note to memo"));
    assert_eq!(place.run("state history --json").json()[0]["changes"][1]["name"], "digest");
}

#[test]
fn an_export_moves_a_stack_to_another_store() {
    let place = Place::new(TWO_FILES);
    let run = |status, arguments| exits(status, place.command(arguments).env("STEPWRIGHT_PASSPHRASE", "open sesame"));
    run(0, "up --yes");
    let export = run(0, "state export").out;
    place.write("short.json", &export[..export.len() / 2]);
    run(1, "--state other state import short.json").says("cut short");
    run(1, "--state other state import Stepwright.yaml").says("not JSON");
    place.write("export.json", &format!("\u{feff}{export}"));
    run(0, "--state other state import export.json");
    run(0, "--state other preview --detailed-exitcode");
    run(1, "--state other state import export.json");
    run(0, "--state other state import export.json --force");
}

#[test]
fn a_terraform_state_comes_in_and_goes_out_only_with_consent() {
    let place = Place::new("name: demo");
    let file = json!({"version": 4, "resources": [{
        "mode": "managed", "type": "random_pet", "name": "pet",
        "provider": "provider[\"registry.opentofu.org/hashicorp/random\"]",
        "instances": [{"schema_version": 0, "attributes": {"id": "calm-otter", "prefix": CANARY}}],
    }]});
    place.write("old.tfstate", &file.to_string());
    place.run("state import old.tfstate");
    assert!(!place.run("state show pet").out.contains(CANARY));
    assert_eq!(place.exits(1, "state export --format terraform").says("--show-secrets").out, "");
    let exported = place.run("state export --format terraform --show-secrets").json();
    assert_eq!(exported["resources"][0]["instances"][0]["attributes"]["prefix"], CANARY);
}

#[test]
fn an_import_prints_the_program_that_matches() {
    let place = Place::new("name: demo");
    place.write("found.txt", "costs ${price}\nand more\n");
    place.program(&format!("name: demo\n{}", place.run("import builtin:File found found.txt").out));
    assert_eq!(place.run("preview --json").steps(), ["same found"]);
    place.exits(1, "import builtin:File lost lost.txt");
}

#[test]
fn configuration_is_kept_per_stack() {
    let place = Place::new(TWO_FILES);
    place.write("Stepwright.dev.yaml", "\u{feff}# Ask first.\r\nconfig:\r\n  who: nobody # Or me.\r\n");
    place.run("config set who 0644");
    assert_eq!(place.read("Stepwright.dev.yaml"), "\u{feff}# Ask first.\r\nconfig:\r\n  who: \"0644\" # Or me.\r\n");
    assert_eq!(place.run("config list --json").json(), json!({"who": "0644"}));
    let greeting = |flags| place.run(&format!("preview --json {flags}")).json()["outputs"]["greeting"].clone();
    assert_eq!(["", "--config who=a=b", "--stack prod"].map(greeting), ["Hello, 0644", "Hello, a=b", "Hello, world"]);
    place.run("config remove who");
    place.exits(1, "config get who").says("has no key who");
    place.run("config set demo:who them");
    assert_eq!(["", "--config who=us"].map(greeting), ["Hello, them", "Hello, us"]);
}

#[test]
fn a_secret_is_shown_only_on_request_and_survives_a_rekey() {
    let place = Place::new(WITH_SECRET);
    let with = |passphrase, arguments| {
        let mut command = place.command(arguments);
        command.env("STEPWRIGHT_PASSPHRASE", passphrase);
        command
    };
    place.write("input", &format!("{CANARY}\n"));
    exits(0, with("old", "config set token").stdin(File::open(place.path("input")).unwrap()));
    let mut seen = place.read("Stepwright.dev.yaml");
    let commands = [
        "preview --save-plan plan",
        "up --yes --events events --trace trace",
        "destroy --preview-only --json",
        "state export",
    ];
    for printed in commands.map(|arguments| exits(0, &mut with("old", arguments))) {
        seen += &(printed.out + &printed.err);
    }
    // These need no passphrase.
    seen.extend(
        ["output", "output token", "state show key", "config list", "config get token"].map(|it| place.run(it).out),
    );
    seen.extend(["plan", "events", "trace"].map(|name| place.read(name)));
    assert!(seen.contains("[secret]") && !seen.contains(CANARY), "{seen}");
    assert_eq!(place.read("key.txt"), CANARY);

    exits(64, &mut with("old", "state rekey")).says("STEPWRIGHT_NEW_PASSPHRASE");
    exits(0, with("old", "state rekey").env("STEPWRIGHT_NEW_PASSPHRASE", "new"));
    for arguments in ["output token --show-secrets", "config get token --show-secrets"] {
        exits(1, &mut with("old", arguments)).says("passphrase is wrong");
        assert_eq!(exits(0, &mut with("new", arguments)).out, format!("{CANARY}\n"));
    }
}

#[test]
fn renaming_the_project_does_not_orphan_its_resources() {
    let place = Place::deployed(TWO_FILES);
    place.program(&TWO_FILES.replace("name: demo", "name: other"));
    place.exits(1, "up --yes").says("resources under the project demo");
    place.program(TWO_FILES);
    place.run("destroy --yes");
    place.program(&TWO_FILES.replace("name: demo", "name: other"));
    place.run("up --yes");
}

#[test]
fn history_tells_renames_and_what_a_refresh_found() {
    let place = Place::deployed(TWO_FILES);
    place.program(&TWO_FILES.replace("  digest:\n", "  sum:\n    options: {aliases: [digest]}\n"));
    place.run("up --yes");
    place.write("note.txt", "changed");
    std::fs::remove_file(place.path("digest.txt")).unwrap();
    place.run("refresh --yes");
    let history = place.run("state history").out;
    for words in ["sum (builtin:File) renamed from digest\n", "sum (builtin:File) found gone", "found changed: content"]
    {
        assert!(history.contains(words), "{history}");
    }
    let rename = &place.run("state history --json").json()[1]["changes"][0];
    assert_eq!([&rename["effect"], &rename["previousUrn"]], ["same", "urn:pulumi:dev::demo::builtin:File::digest"]);
}
