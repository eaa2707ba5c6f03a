//! Starting a child.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fmt, io};

use tokio::sync::oneshot;

use crate::output::{Listener, Output};
use crate::{Process, supervisor};

/// It opens every secret of every stack, and a child needs only those that it is sent.
const PASSPHRASE: &str = "STEPWRIGHT_PASSPHRASE";

/// A child that is yet to be started.
pub struct Launch {
    command: Command,
    listener: Option<Listener>,
}

/// A child could not be started, or did not say that it was ready.
#[derive(Debug, thiserror::Error)]
#[error("{} {problem}{}{output}", .program.display(), if .output.is_empty() { "" } else { "; its last output was:\n" })]
pub struct Error {
    program: PathBuf,
    problem: Problem,
    output: String,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("could not be started: {0}")]
    Spawn(io::Error),
    #[error("ended before it was ready ({0})")]
    Ended(ExitStatus),
    #[error("was not ready within {0:?}")]
    Silent(Duration),
}

impl Launch {
    /// A child with the program, arguments, environment and folder of `command`. Its standard input
    /// is empty, and its output is captured. It does not inherit the passphrase of the state.
    pub fn new(mut command: Command) -> Launch {
        if command.get_envs().all(|(name, _)| name != PASSPHRASE) {
            command.env_remove(PASSPHRASE);
        }
        Launch { command, listener: None }
    }

    /// Hands each line of both outputs, without its ending, to `listener`. It runs on the thread that
    /// drains the stream, so the child waits for it. A line over 64 KiB comes in pieces.
    #[must_use]
    pub fn on_line(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Launch {
        Launch { listener: Some(Box::new(listener)), ..self }
    }

    /// Starts the child.
    pub async fn start(self) -> Result<Process, Error> {
        self.spawn(None).await
    }

    /// Starts the child, and waits up to `limit` for the first line of its standard output. That
    /// line goes to no listener. A child that does not write it is killed.
    pub async fn handshake(self, limit: Duration) -> Result<(Process, String), Error> {
        let program = self.command.get_program().into();
        let (first_line, heard) = oneshot::channel();
        let process = self.spawn(Some(first_line)).await?;
        let line = async {
            match heard.await {
                Ok(line) => Ok(line),
                Err(_) => Err(Problem::Ended(process.wait().await)),
            }
        };
        match tokio::time::timeout(limit, line).await.unwrap_or(Err(Problem::Silent(limit))) {
            Ok(line) => Ok((process, line)),
            Err(problem) => {
                process.stop(Duration::ZERO).await;
                Err(Error { program, problem, output: process.last_output() })
            }
        }
    }

    async fn spawn(self, first_line: Option<oneshot::Sender<String>>) -> Result<Process, Error> {
        let program = self.command.get_program().into();
        let started = supervisor::start(self.command, Output::new(self.listener), first_line).await;
        started.map_err(|cause| Error { program, problem: Problem::Spawn(cause), output: String::new() })
    }
}

impl fmt::Debug for Launch {
    // Arguments and the environment may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("program", &self.command.get_program()).finish_non_exhaustive()
    }
}
