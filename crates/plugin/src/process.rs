//! The handle to a running child.

use std::fmt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::output::Output;
use crate::supervisor::Group;

/// A child that was started. Dropping this kills the child's process group.
pub struct Process {
    pub(crate) group: Arc<Group>,
    pub(crate) output: Arc<Output>,
    pub(crate) exit: watch::Receiver<Option<ExitStatus>>,
}

impl Process {
    /// Whether the child has not ended yet.
    pub fn is_running(&self) -> bool {
        self.group.has_leader()
    }

    /// The last lines that the child wrote, to either stream. They may hold secrets.
    pub fn last_output(&self) -> String {
        self.output.last()
    }

    /// Waits until the child has ended, been reaped, and had its output read.
    pub async fn wait(&self) -> ExitStatus {
        let status = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.expect("a supervisor reports an exit before it ends")
    }

    /// Gives a child that was asked to end, in whatever way it understands, `grace` to do so. Then
    /// kills its group, and [waits](Self::wait).
    pub async fn stop(&self, grace: Duration) -> ExitStatus {
        if !grace.is_zero()
            && let Ok(status) = tokio::time::timeout(grace, self.wait()).await
        {
            return status;
        }
        self.group.kill();
        self.wait().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.kill();
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("running", &self.is_running()).finish_non_exhaustive()
    }
}
