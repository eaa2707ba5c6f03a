//! What is left behind, as `/proc` tells it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::{PATIENCE, shell};

const ALONE: &str = "STEPWRIGHT_TEST_ALONE";

/// A command that runs one test in a process of its own; `None` inside that process.
fn alone(test: &str) -> Option<Command> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", &format!("linux::{test}")]).env(ALONE, "1");
    env::var_os(ALONE).is_none().then_some(command)
}

fn assert_passes(test: &mut Command) {
    let output = test.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn dropping_kills_the_whole_group_and_reaps_the_child() {
    let (process, ids) = shell("sleep 600 & echo /proc/$$ $!; wait").handshake(PATIENCE).await.unwrap();
    let (child, grandchild) = ids.split_once(' ').unwrap();
    assert!(is_running(grandchild));
    drop(process);
    eventually("both are gone", || !is_running(grandchild) && !fs::exists(child).unwrap());
}

#[test]
fn a_child_outlives_the_thread_and_runtime_that_asked_for_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let process = thread::spawn(move || runtime().block_on(shell("sleep 0.2").start()).unwrap()).join().unwrap();
    assert!(runtime().block_on(process.wait()).success());
}

#[tokio::test]
async fn a_killed_host_leaves_no_orphan() {
    let Some(mut command) = alone("a_killed_host_leaves_no_orphan") else {
        let (process, id) = shell("echo $$; exec sleep 600").handshake(PATIENCE).await.unwrap();
        println!("\nchild {id}");
        process.wait().await;
        return;
    };
    let mut host = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map(Result::unwrap);
    let child = lines.find_map(|line| line.strip_prefix("child ").map(str::to_owned)).unwrap();
    assert!(is_running(&child));
    host.kill().unwrap();
    host.wait().unwrap();
    eventually("the child is gone", || !is_running(&child));
}

#[tokio::test]
async fn a_thousand_children_leak_no_threads_or_descriptors() {
    if let Some(mut command) = alone("a_thousand_children_leak_no_threads_or_descriptors") {
        return assert_passes(&mut command);
    }
    let held = || ["/proc/self/task", "/proc/self/fd"].map(|folder| fs::read_dir(folder).unwrap().count());
    let before = held();
    for round in 0..1000 {
        let process = shell("exec sleep 600").start().await.unwrap();
        if round % 2 == 0 {
            process.stop(Duration::ZERO).await;
        }
    }
    eventually("everything is released", || held() == before);
}

#[tokio::test]
async fn a_child_does_not_inherit_the_passphrase() {
    if let Some(mut command) = alone("a_child_does_not_inherit_the_passphrase") {
        return assert_passes(command.env("STEPWRIGHT_PASSPHRASE", "hunter2"));
    }
    let (_, line) = shell(&format!("echo ${ALONE} $STEPWRIGHT_PASSPHRASE")).handshake(PATIENCE).await.unwrap();
    assert_eq!(line, "1");
}
