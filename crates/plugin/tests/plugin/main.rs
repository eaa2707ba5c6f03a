//! Real children, started and ended in every way.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use stepwright_plugin::{Launch, Stream};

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
    let launch = launch.on_line(move |stream, line| send.send((stream, line.to_owned())).unwrap());
    let (process, first) = launch.handshake(PATIENCE).await.unwrap();
    assert_eq!((&*first, process.wait().await.code(), process.is_running()), ("ready", Some(3), false));
    let heard: Vec<_> = heard.try_iter().collect();
    let from = |wanted| heard.iter().filter(|(stream, _)| *stream == wanted).map(|it| &*it.1).collect::<Vec<_>>();
    assert_eq!((from(Stream::Stdout), from(Stream::Stderr)), (vec!["a", "\u{fffd}", "c"], vec!["b"]));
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
    assert!(Launch::new(Command::new("/no/such/program")).start().await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn only_a_child_that_outstays_its_grace_is_killed() {
    let (polite, _) =
        shell("trap 'exit 7' TERM; echo; while :; do sleep 0.05; done").handshake(PATIENCE).await.unwrap();
    polite.terminate();
    assert_eq!(polite.stop(PATIENCE).await.code(), Some(7));

    let (deaf, _) = shell("trap '' INT; echo; exec sleep 600").handshake(PATIENCE).await.unwrap();
    deaf.interrupt();
    let status = deaf.stop(Duration::from_millis(50)).await;
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(9));
}
