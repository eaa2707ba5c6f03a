//! Real children, started and ended in every way.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use stepwright_plugin::Launch;

#[cfg(target_os = "linux")]
mod linux;

const PATIENCE: Duration = Duration::from_secs(120);

fn shell(script: &str) -> Launch {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    Launch::new(command)
}

#[tokio::test]
async fn every_line_is_heard_before_the_exit() {
    let (send, heard) = mpsc::channel();
    let launch = shell(r"echo ready; printf 'a\r\n\377\n'; echo b >&2; printf c; exit 3");
    let launch = launch.on_line(move |line| send.send(line.to_owned()).unwrap());
    let (process, first) = launch.handshake(PATIENCE).await.unwrap();
    assert_eq!((&*first, process.wait().await.code(), process.is_running()), ("ready", Some(3), false));
    let (errors, output): (Vec<_>, Vec<_>) = heard.try_iter().partition(|line| line == "b");
    assert_eq!((errors.len(), output.join(" ")), (1, "a \u{fffd} c".into()));
}

#[tokio::test]
async fn a_flood_of_output_blocks_nothing_and_its_end_is_kept() {
    let process = shell("seq 100000 >&2").start().await.unwrap();
    assert!(process.wait().await.success());
    let output = process.last_output();
    assert!(output.starts_with("99901\n") && output.ends_with("\n100000"), "{output}");
}

#[tokio::test]
async fn a_failed_start_says_why() {
    let error = shell("echo no cookie >&2; exit 1").handshake(PATIENCE).await.unwrap_err();
    assert_eq!(error.to_string(), "sh ended before it was ready (exit status: 1); its last output was:\nno cookie");
    let error = shell("exec sleep 600").handshake(Duration::from_millis(20)).await.unwrap_err();
    assert_eq!(error.to_string(), "sh was not ready within 20ms");
    let error = Launch::new(Command::new("/no/such/program")).start().await.unwrap_err();
    assert!(error.to_string().starts_with("/no/such/program could not be started"), "{error}");
}

#[tokio::test]
async fn only_a_child_that_outstays_its_grace_is_killed() {
    let polite = shell("sleep 0.1; exit 7").start().await.unwrap();
    assert_eq!(polite.stop(PATIENCE).await.code(), Some(7));

    let deaf = shell("exec sleep 600").start().await.unwrap();
    let status = deaf.stop(Duration::from_millis(50)).await;
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(9));
}
