//! One stack's place in a store, and taking its lock.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Keyring;
use crate::Error;
use crate::services::Settings;
use crate::store::{Lease, Store, StoreError, StoreErrorKind};

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(200);

/// One stack's place in a store, and the keys that open it. Cheap to clone.
#[derive(Clone)]
pub(crate) struct StoredStack {
    pub store: Arc<dyn Store>,
    pub keyring: Arc<Keyring>,
    pub project: Arc<str>,
    pub name: Arc<str>,
}

impl fmt::Display for StoredStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.project, self.name)
    }
}

impl StoredStack {
    /// Takes the lock for `command`, and tells `waiting` each time that someone else has it.
    pub(crate) async fn lock(
        &self,
        settings: &Settings,
        command: &str,
        waiting: impl Fn(&StoreError),
    ) -> Result<Box<dyn Lease>, Error> {
        let (process, since, began) = (std::process::id(), Timestamp::now(), Instant::now());
        let holder = format!("{} (process {process}, running `{command}` since {since:.0})", settings.actor);
        loop {
            match self.store.lock(&self.to_string(), &holder).await {
                Err(error) if error.kind() == StoreErrorKind::Locked && began.elapsed() < settings.lock_timeout => {
                    waiting(&error);
                    tokio::time::sleep(PAUSE_BETWEEN_TRIES).await;
                }
                done => return Ok(done?),
            }
        }
    }
}
