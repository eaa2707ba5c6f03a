//! The certificates example, through its whole life.

use std::fs;
use std::process::Command;

use crate::project::{Project, repository};

fn assert_chain_is_valid(project: &Project) {
    let host = project.json("output")["host"].as_str().unwrap().to_owned();
    let openssl = |arguments: &str| {
        let output =
            Command::new("openssl").args(arguments.split(' ')).current_dir(project.path("out")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    openssl(&format!("verify -CAfile authority.pem -verify_hostname {host} server.pem"));
    assert_eq!(openssl("x509 -in server.pem -noout -pubkey"), openssl("pkey -in server.key -pubout"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn it_is_created_left_alone_replaced_with_its_dependents_and_destroyed() {
    let project =
        Project::new(&fs::read_to_string(repository().join("examples/certificates/Stepwright.yaml")).unwrap());
    let created = project.changes("up --yes");
    assert!(created.len() == 9 && created.iter().all(|change| change.starts_with("create ")), "{created:?}");
    assert_chain_is_valid(&project);
    project.assert_up_to_date("");

    let (authority, key) = (project.read("out/authority.pem"), project.read("out/server.key"));
    let replaced =
        ["certificate", "certificateFile", "keyFile", "request", "serverKey"].map(|it| format!("replace {it}"));
    assert_eq!(project.changes("preview --config curve=P384"), replaced);
    for command in ["preview --config curve=P384", "preview --config curve=P384 --json", "state export"] {
        assert!(!project.ok(command).contains(key.lines().nth(1).unwrap()), "`{command}` shows the key");
    }
    assert_eq!(project.read("out/server.key"), key);
    assert_eq!(project.changes("up --yes --config curve=P384"), replaced);
    assert_ne!(project.read("out/server.key"), key);
    assert_eq!(project.read("out/authority.pem"), authority);
    assert_chain_is_valid(&project);
    project.assert_up_to_date("--config curve=P384");

    assert_eq!(project.changes("destroy --yes").len(), 9);
    assert!(project.resources().is_empty());
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_readmes_program_deploys() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let project = Project::new(readme.split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap());
    let outputs = project.json("up --yes")["outputs"].take();
    assert_eq!(project.read("note.txt"), format!("Hello, {}", outputs["pet"].as_str().unwrap()));
}
