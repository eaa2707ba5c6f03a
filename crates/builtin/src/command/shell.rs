//! Running a script in a process group that outlives neither the call nor this process.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

pub(super) const MAX_STDOUT_BYTES: usize = 4 << 20;
/// How long a script has between `SIGTERM` and `SIGKILL`.
pub(super) const GRACE: Duration = Duration::from_secs(5);

const SHOWN_BYTES: usize = 2048;
/// How long what a script left in the background may go on writing.
const LINGER: Duration = Duration::from_secs(2);

/// How a script ended.
pub(super) struct ScriptOutcome {
    pub(super) status: ExitStatus,
    /// It was cancelled, so even a status of success does not say that it did its work.
    pub(super) stopped: bool,
    stdout: Tail,
    stderr: Tail,
}

impl ScriptOutcome {
    /// What it printed, less one final newline; `None` if that was too much to keep.
    pub(super) fn stdout(self) -> Option<String> {
        let bytes = Vec::from(self.stdout.bytes);
        (!self.stdout.cut).then(|| String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into_owned())
    }

    /// The end of its standard output, then that of its standard error.
    pub(super) fn last_output(&self) -> String {
        let ends = [&self.stdout, &self.stderr].map(|Tail { bytes, .. }| {
            let end: Vec<u8> = bytes.range(bytes.len().saturating_sub(SHOWN_BYTES)..).copied().collect();
            String::from_utf8_lossy(&end).trim_end().to_owned()
        });
        ends.join("\n").trim_matches('\n').to_owned()
    }
}

pub(super) fn command(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", script]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Runs `command` to its end, or until `cancelled`. Dropping the future kills it.
pub(super) async fn run(
    mut command: Command,
    cancelled: impl Future<Output = ()>,
    grace: Duration,
) -> io::Result<ScriptOutcome> {
    let group = Group::start()?;
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(group.id.as_raw_nonzero().get());
    let mut child = command.kill_on_drop(true).spawn()?;
    let (out, err) = child.stdout.take().zip(child.stderr.take()).expect("both streams are piped");
    let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
    let ended = {
        let mut draining =
            pin!(async { tokio::join!(stdout.fill(out, MAX_STDOUT_BYTES), stderr.fill(err, SHOWN_BYTES)) });
        let mut ending = pin!(end(&mut child, &group, cancelled, grace));
        tokio::select! {
            _ = &mut draining => ending.await,
            ended = &mut ending => {
                _ = timeout(LINGER, draining).await;
                ended
            }
        }
    };
    group.kill_and_wait().await;
    ended.map(|(status, stopped)| ScriptOutcome { status, stopped, stdout, stderr })
}

/// The child's status, and whether it had to be stopped.
async fn end(
    child: &mut Child,
    group: &Group,
    cancelled: impl Future<Output = ()>,
    grace: Duration,
) -> io::Result<(ExitStatus, bool)> {
    tokio::select! {
        biased;
        status = child.wait() => return Ok((status?, false)),
        () = cancelled => group.signal(Signal::TERM),
    }
    if timeout(grace, child.wait()).await.is_err() {
        // By its own id, since it may have left the group. The rest die with the group.
        child.start_kill()?;
    }
    Ok((child.wait().await?, true))
}

/// A process group, led by a shell that kills it when a pipe from this process closes. The pipe
/// closes however this process ends, even by `SIGKILL`, and the unreaped leader keeps the id from reuse.
struct Group {
    leader: Child,
    id: Pid,
}

impl Group {
    fn start() -> io::Result<Group> {
        let mut leader = command("trap '' HUP INT TERM; read -r line; kill -s KILL 0");
        let leader = leader.env_clear().stdin(Stdio::piped()).process_group(0).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");
        Ok(Group { leader, id })
    }

    fn signal(&self, signal: Signal) {
        _ = kill_process_group(self.id, signal);
    }

    async fn kill_and_wait(mut self) {
        self.signal(Signal::KILL);
        _ = self.leader.wait().await;
    }
}

/// The end of a stream.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    cut: bool,
}

impl Tail {
    async fn fill(&mut self, mut pipe: impl AsyncRead + Unpin, limit: usize) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
            self.bytes.extend(&chunk[..length]);
            self.cut |= self.bytes.len() > limit;
            self.bytes.drain(..self.bytes.len().saturating_sub(limit));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    /// Cancels `script` once it has made the file `ready`.
    async fn cancel(script: &str, grace: Duration) -> ScriptOutcome {
        let folder = tempfile::tempdir().unwrap();
        let mut command = command(script);
        command.current_dir(&folder);
        let ready = async {
            while !folder.path().join("ready").exists() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        run(command, ready, grace).await.unwrap()
    }

    #[tokio::test]
    async fn a_cancelled_script_may_tidy_up_and_still_counts_as_stopped() {
        let script = "trap 'echo tidied; exit 0' TERM; : > ready; while :; do sleep 1; done";
        let ran = cancel(script, Duration::from_secs(600)).await;
        assert!(ran.stopped && ran.status.success());
        assert_eq!(ran.stdout().as_deref(), Some("tidied"));
    }

    #[tokio::test]
    async fn a_cancelled_script_that_will_not_end_is_killed() {
        let ran = cancel("trap '' TERM; : > ready; exec sleep 600", Duration::from_millis(10)).await;
        assert_eq!(ran.status.signal(), Some(9));
    }
}
