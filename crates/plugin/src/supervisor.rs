//! The thread that starts one child, outlives it, and reaps it.
//!
//! Linux signals a child when the *thread* that started it ends, so no pooled thread will do.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use tokio::sync::{oneshot, watch};

use crate::output::Output;
use crate::{Process, terminal};

/// How long an exit waits for the pipes to close. A daemon that left the group can hold them open.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Stands in for the status of a child that something else in the host reaped: exit code 255.
const LOST_STATUS: i32 = 255 << 8;

/// A child's process group. Its id is forgotten before the child is reaped, so no signal can reach
/// a later process that has the same id.
pub(crate) struct Group(Mutex<Option<Pid>>);

impl Group {
    pub(crate) fn has_leader(&self) -> bool {
        self.0.lock().is_some()
    }

    pub(crate) fn kill(&self) {
        if let Some(leader) = *self.0.lock() {
            // The group is gone only if its leader moved to another.
            _ = kill_process_group(leader, Signal::KILL).or_else(|_| kill_process(leader, Signal::KILL));
        }
    }

    fn kill_and_forget(&self) {
        self.kill();
        self.0.lock().take();
    }
}

pub(crate) async fn start(
    command: Command,
    output: Output,
    first_line: Option<oneshot::Sender<String>>,
) -> io::Result<Process> {
    let (report, started) = oneshot::channel();
    thread::Builder::new().name("plugin".into()).spawn(move || match spawn(command) {
        Ok(child) => supervise(child, Arc::new(output), first_line, report),
        Err(cause) => drop(report.send(Err(cause))),
    })?;
    started.await.map_err(io::Error::other)?
}

fn spawn(mut command: Command) -> io::Result<Child> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    #[cfg(target_os = "linux")]
    die_with_this_thread(&mut command);
    command.spawn()
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only the child itself can ask for the signal")]
fn die_with_this_thread(command: &mut Command) {
    use rustix::process::{getpid, getppid, set_parent_process_death_signal};

    let host = getpid();
    let ask = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The host may have died before the request took effect.
        if getppid() == Some(host) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: between fork and exec, `ask` makes two system calls and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}

fn supervise(
    mut child: Child,
    output: Arc<Output>,
    first_line: Option<oneshot::Sender<String>>,
    report: oneshot::Sender<io::Result<Process>>,
) {
    let pid = Pid::from_child(&child);
    let group = Arc::new(Group(Mutex::new(Some(pid))));
    let (exited, exit) = watch::channel(None);
    let process = Process { group: group.clone(), output: output.clone(), exit };

    let (draining, drained) = mpsc::channel::<()>();
    let drain = |pipe: Box<dyn Read + Send>, first_line| {
        let (output, draining) = (output.clone(), draining.clone());
        thread::Builder::new().name("plugin-output".into()).spawn(move || {
            output.drain(pipe, first_line);
            drop(draining);
        })
    };
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both streams are piped");
    let drains = drain(Box::new(stdout), first_line).and(drain(Box::new(stderr), None));
    drop(draining);
    // A process that nobody takes is dropped here, which kills it.
    drop(report.send(drains.map(|_| process)));

    wait_for_exit(pid);
    group.kill_and_forget();
    let status = child.wait().unwrap_or(ExitStatus::from_raw(LOST_STATUS));
    _ = drained.recv_timeout(DRAIN_LIMIT);
    exited.send_replace(Some(status));
}

/// Leaves the child to be reaped.
fn wait_for_exit(pid: Pid) {
    let wait = |options| rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok().flatten();
    let exit_or_stop = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
    while let Some(signal) = wait(exit_or_stop).and_then(|status| status.stopping_signal()) {
        if !terminal::is_wanted_by(signal) || terminal::lend_to(pid).is_err() {
            // So that this stop is not reported again.
            wait(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        }
    }
}
