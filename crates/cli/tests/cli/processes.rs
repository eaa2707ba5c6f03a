//! Signals, locks and closed pipes.

use std::fs::File;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;

use crate::place::{Place, TWO_FILES};

/// Starts `up` on a slow create that meets SIGTERM with `trap`, and gives the script's process.
fn slow_up(trap: &str, stdin: Stdio) -> (Place, Child, Pid) {
    let place = Place::new(&format!(
        r#"
name: demo
resources:
  ground:
    type: builtin:Directory
    properties: {{path: out}}
  slow:
    type: builtin:Command
    options: {{dependsOn: ["${{ground}}"]}}
    properties:
      create: trap '{trap}' TERM; echo $$ > new; mv new pid; until [ -e finish ]; do sleep 0.1; done
  later:
    type: builtin:File
    properties: {{path: later.txt, content: "${{slow.stdout}}"}}
"#
    ));
    let child =
        place.command("up --yes --json").stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the script starts", || place.path("pid").exists());
    let script = Pid::from_raw(place.read("pid").trim().parse().unwrap()).unwrap();
    (place, child, script)
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn document_of_interrupted(child: Child, script: Pid) -> Value {
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    // An orphan that has died may not be reaped at once.
    let is_zombie = || std::fs::read_to_string(format!("/proc/{script}/stat")).is_ok_and(|it| it.contains(") Z "));
    eventually("the script is gone", || test_kill_process(script).is_err() || is_zombie());
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn an_interrupt_stores_what_comes_back_and_frees_the_lock() {
    let (place, child, script) = slow_up("exit 1", Stdio::null());
    place.exits(1, "state unprotect slow").says("locked by").says("--lock-timeout");
    place.exits(1, "state unprotect slow --lock-timeout 1s").says("waiting");
    send(&child, Signal::INT);
    let steps = &document_of_interrupted(child, script)["steps"];
    assert_eq!([&steps[0]["status"], &steps[1]["status"]], ["ok", "failed"]);
    assert!(!place.path("later.txt").exists());
    // The failure is stored too: nothing is pending.
    place.write("finish", "");
    assert_eq!(place.run("up --yes --json").steps(), ["create later", "create slow", "same ground"]);
}

#[test]
fn a_second_signal_leaves_the_create_pending_until_it_is_resolved() {
    let (place, child, script) = slow_up(":", Stdio::null());
    // Two kinds, since two of one kind may arrive as one.
    send(&child, Signal::TERM);
    send(&child, Signal::INT);
    document_of_interrupted(child, script);
    assert_eq!(place.run("state list --json").json()[1]["pending"], "create");
    assert!(place.run("state list").out.contains("pending create"));
    place.run("state check").says("never confirmed");
    place.exits(1, "up --yes").says("state resolve slow");
    let destroy = place.exits(2, "destroy --preview-only --detailed-exitcode").out;
    assert!(["ground (", "slow (", "Plan: 2 held back"].iter().all(|words| destroy.contains(words)), "{destroy}");
    place.run("state resolve slow --absent");
    assert_eq!(place.run("state list --json").json().as_array().unwrap().len(), 1);
    assert!(place.run("state history").out.contains("the create of slow made nothing"));
}

#[test]
fn a_command_that_was_cut_off_runs_what_the_manual_says() {
    let program = |word: &str| {
        let script =
            |name| format!(r#"echo "{name}$STEPWRIGHT_STDOUT" >> log; until [ -e finish ]; do sleep 0.1; done"#);
        let [create, update, delete] = ["create", "update", "delete"].map(script);
        let properties =
            serde_json::json!({"create": create, "update": update, "delete": delete, "environment": {"A": word}});
        format!("name: demo\nresources:\n  job: {{type: 'builtin:Command', properties: {properties}}}")
    };
    let cut_off = |place: &Place| {
        place.write("log", "");
        let mut child = place.command("up --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the script starts", || !place.read("log").is_empty());
        child.kill().unwrap();
        child.wait().unwrap();
        place.write("finish", "");
    };
    for (verdict, ran) in [("--absent", "create\ncreate\n"), ("--id anything", "create\ndelete\ncreate\n")] {
        let place = Place::new(&program("one"));
        cut_off(&place);
        place.run(&format!("state resolve job {verdict} --lock-timeout 2m"));
        place.run("up --yes");
        assert_eq!(place.read("log"), ran);

        std::fs::remove_file(place.path("finish")).unwrap();
        place.program(&program("two"));
        cut_off(&place);
        place.run("up --yes --lock-timeout 2m");
        assert_eq!(place.read("log"), "update\nupdate\n");
    }
}

#[test]
fn a_terminal_that_hangs_up_interrupts_once_however_often_it_says_so() {
    // The near end of a new pseudo-terminal is a terminal too.
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let (place, child, script) = slow_up("touch heard", terminal.into());
    send(&child, Signal::HUP);
    eventually("the script is asked to stop", || place.path("heard").exists());
    send(&child, Signal::HUP);
    // The script takes no notice, so its grace runs out and that failure is stored.
    assert_eq!(document_of_interrupted(child, script)["steps"][1]["status"], "failed");
    assert_eq!(place.run("state list --json").json().as_array().unwrap().len(), 1);
}

#[test]
fn a_run_that_waited_for_the_lock_previews_again_without_an_error() {
    let (place, holder, _) = slow_up(":", Stdio::null());
    // Its preview leaves out the create that is under way.
    place.exits(1, "up --yes --exclude slow --exclude later").says("error").says("locked by");
    let mut waiter = place.command("up --yes --exclude slow --exclude later --lock-timeout 10m");
    let waiter = waiter.stdout(Stdio::null()).stderr(File::create(place.path("said")).unwrap()).spawn().unwrap();
    eventually("it waits", || place.read("said").contains("locked by"));
    place.write("finish", "");
    for run in [holder, waiter] {
        assert!(run.wait_with_output().unwrap().status.success(), "{}", place.read("said"));
    }
    let said = place.read("said");
    assert!(said.contains("previews again") && !said.contains("error"), "{said}");
}

#[test]
fn closed_pipes_cut_nothing_short() {
    let place = Place::new(TWO_FILES);
    for arguments in ["up --yes", "preview --json", "state list", "state export", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = place.command(arguments).stderr(writer.try_clone().unwrap()).stdout(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{arguments}");
    }
    assert!(place.path("digest.txt").exists());
}
