//! What an engine lends to each of its runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use crate::pool::Pool;
use crate::slots::Slots;

pub(crate) struct Services {
    pub pool: Arc<Pool>,
    pub slots: Arc<Slots>,
    pub tasks: TaskTracker,
    pub settings: Settings,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub parallel: usize,
    pub actor: String,
    pub lock_timeout: Duration,
    pub store_patience: Duration,
    pub call_timeout: Option<Duration>,
    pub grace: Duration,
    pub recovery_folder: Option<PathBuf>,
}
