//! Starting named tasks.

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

/// Spawns a task that tokio-console lists under `name`.
#[track_caller]
pub(crate) fn spawn<T: Send + 'static>(
    tracker: &TaskTracker,
    name: &str,
    task: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    // Boxed, so that the runtime moves a pointer and not a large state machine.
    let task = tracker.track_future(task.boxed());
    #[cfg(all(tokio_unstable, feature = "console"))]
    return tokio::task::Builder::new().name(name).spawn(task).expect("a runtime accepts every task");
    #[cfg(not(all(tokio_unstable, feature = "console")))]
    {
        let _ = name;
        tokio::spawn(task)
    }
}
