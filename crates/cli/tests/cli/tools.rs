//! `graph`, `schema`, `install`, `completions`, `stress` and the log.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::place::{Place, TWO_FILES, exits};

#[test]
fn a_graph_points_from_each_resource_to_what_it_needs() {
    let place = Place::deployed(TWO_FILES);
    insta::assert_snapshot!(place.run("graph").out + &place.run("graph --format mermaid").out);
}

#[test]
fn the_program_is_drawn_until_something_is_stored_or_on_request() {
    let place = Place::new(TWO_FILES);
    let before = place.run("graph --format mermaid");
    let expected =
        "flowchart RL\n  n0[\"note<br>builtin#58;File\"]\n  n1[\"digest<br>builtin#58;File\"]\n  n1 --> n0\n";
    assert_eq!(before.says("its program is drawn").out, expected);
    place.run("up --yes --target note");
    assert!(!place.run("graph").out.contains("digest"));
    assert_eq!(place.run("graph --format mermaid --program").out, expected);
}

#[test]
fn the_schema_of_a_built_in_type_names_the_properties_that_it_has() {
    let place = Place::deployed(
        r#"
name: demo
resources:
  Directory: {type: builtin:Directory, properties: {path: out}}
  File: {type: builtin:File, properties: {path: a, content: b, mode: "0600"}}
  Command:
    type: builtin:Command
    properties: {create: echo, update: echo, delete: echo, environment: {A: b}, triggers: 1}
"#,
    );
    for name in ["Command", "Directory", "File"] {
        let schema = place.run(&format!("schema builtin:{name}")).out;
        let described = schema.lines().skip(1).step_by(2).map(|line| line.trim().split(':').next().unwrap());
        let stored = place.run(&format!("state show {name} --json")).json();
        let stored = stored[0]["outputs"].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(stored));
    }
    place.program(&TWO_FILES.replace("path: note.txt", "path: note.txt, sha256: a"));
    place.exits(1, "preview").says("this is an output");
    place.exits(1, "schema builtin:Folder").says("builtin:Directory");
    place.exits(1, "schema aws:s3:Bucket").says("is a Pulumi type");
    place.exits(1, "schema random_pet").says("stepwright install");
    assert!(place.run("schema --program").json()["$schema"].is_string());
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_schema_of_a_terraform_type_comes_from_its_provider() {
    let (place, plugins) =
        (Place::new(""), std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers are installed"));
    let schema = |status, arguments| exits(status, place.command(arguments).env("STEPWRIGHT_PLUGIN_DIR", &plugins));
    assert!(schema(0, "schema random_password").out.contains("result: string, output, secret"));
    assert!(schema(0, "schema random").out.contains("random_pet"));
    schema(1, "schema random_pat").says("did you mean");
}

#[test]
fn install_leaves_built_in_types_out_and_names_what_it_cannot_get() {
    let place = Place::new(TWO_FILES);
    place.run("install").says("no provider");
    let mirror = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", mirror.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in mirror.incoming().flatten() {
            let lines = std::io::BufRead::lines(std::io::BufReader::new(&stream));
            lines.map_while(Result::ok).find(String::is_empty);
            std::io::Write::write_all(
                &mut stream,
                b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
            )
            .ok();
        }
    });
    place.program("name: demo\nresources: {pet: {type: random_pet}}");
    place.exits(1, &format!("install --mirror {url}")).says("hashicorp/random");
}

#[test]
fn completions_know_the_commands() {
    assert!(Place::new("").run("completions fish").out.contains("unprotect"));
}

#[test]
fn stress_runs_four_phases_and_keeps_off_real_stacks() {
    let place = Place::new(&TWO_FILES.replace("name: demo", "name: stress"));
    let mut stress = place.command("stress --resources 8 --latency-ms 10 --parallel 2 --json");
    let document = exits(0, stress.env("STEPWRIGHT_STATE", "real")).json();
    let phases = document["phases"].as_array().unwrap().iter();
    let phases: Value = phases.map(|it| json!([it["name"], it["steps"], it["lowerBoundSeconds"]])).collect();
    assert_eq!(phases, json!([["create", 8, 0.04], ["no-op", 8, 0.0], ["update", 8, 0.04], ["destroy", 8, 0.04]]));
    assert!(!place.path("real").exists() && !place.path(".stepwright").exists());
    place.run("up --yes --stack stress --state real");
    place.exits(1, "stress --resources 1 --state real").says("left as it is");
    assert!(place.run("stress --resources 3 --shape chain --state fresh").out.contains("no-op"));
}

#[test]
fn a_log_is_written_only_when_asked_for() {
    let place = Place::new(TWO_FILES);
    assert_eq!(place.run("preview").err, "");
    exits(0, place.command("preview").env("STEPWRIGHT_LOG", "trace")).says("run{");
    exits(1, place.command("preview").env("STEPWRIGHT_LOG", "a=b=c")).says("STEPWRIGHT_LOG");
}
