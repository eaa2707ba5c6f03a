//! Resolving a create that was cut off, for types that their providers cannot import.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{sync::mpsc, thread};

use crate::project::Project;

/// A project whose `up` was killed while its provider was writing `note.txt`.
fn cut_off() -> Project {
    // More than a pipe holds, so that the write cannot end.
    let content = "x".repeat(2 << 20);
    let project = Project::new(
        "name: demo\nresources:\n  note: {type: local_file, properties: {filename: note.txt, content: {fn::readFile: content}}}",
    );
    project.write("content", &content);
    let note = project.path("note.txt");
    assert!(Command::new("mkfifo").arg(&note).status().unwrap().success());
    let mut up = project.stepwright("up --yes").stdout(Stdio::null()).spawn().unwrap();
    let (opened, opening) = mpsc::channel();
    thread::spawn(move || opened.send(File::open(note).unwrap()));
    let pipe = opening.recv_timeout(Duration::from_secs(180));
    up.kill().unwrap();
    up.wait().unwrap();
    pipe.expect("the provider never began to write");

    fs::remove_file(project.path("note.txt")).unwrap();
    project.write("note.txt", "half written");
    project.write("content", "whole");
    assert_eq!(project.resources()[0]["pending"], "create");
    project
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_object_is_recorded_by_its_id_and_the_next_up_replaces_it() {
    let project = cut_off();
    assert!(project.fails("up --yes").contains("state resolve"));
    project.ok("state resolve note --id by-hand");
    let note = &project.resources()[0];
    assert!(note["id"] == "by-hand" && note["pending"].is_null(), "{note}");

    assert_eq!(project.changes("up --yes"), ["replace note"]);
    assert_eq!(project.read("note.txt"), "whole");
    project.assert_up_to_date("");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_that_was_recorded_by_its_id_can_be_destroyed() {
    let project = cut_off();
    project.ok("state resolve note --id by-hand");
    assert_eq!(project.changes("destroy --yes"), ["delete note"]);
    assert!(!project.path("note.txt").exists());
}
