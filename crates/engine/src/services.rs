//! What an engine lends to each of its runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use crate::policy::Policies;
use crate::pool::Pool;
use crate::provider::Environment;
use crate::slots::Slots;

pub(crate) struct Services {
    pub pool: Arc<Pool>,
    pub slots: Arc<Slots>,
    pub tasks: TaskTracker,
    pub settings: Settings,
}

/// Each run has a copy, which its operation may change.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// Over all runs, so no operation changes it.
    pub parallel: usize,
    pub actor: String,
    pub message: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub lock_timeout: Duration,
    pub store_patience: Duration,
    pub call_timeout: Option<Duration>,
    pub grace: Duration,
    pub deadline: Option<Duration>,
    pub cancel_grace: Option<Duration>,
    pub environment: Environment,
    pub policies: Policies,
    pub recovery_folder: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Settings {
        let (user, host) = (whoami::username(), whoami::hostname());
        Settings {
            parallel: 64,
            actor: format!("{}@{}", user.unwrap_or_default(), host.unwrap_or_default()),
            message: None,
            labels: BTreeMap::new(),
            lock_timeout: Duration::ZERO,
            store_patience: Duration::from_secs(60),
            call_timeout: None,
            grace: Duration::from_secs(30),
            deadline: None,
            cancel_grace: Some(Duration::from_secs(30)),
            environment: Environment::inherited(),
            policies: Policies::default(),
            recovery_folder: None,
        }
    }
}
