//! Taking a stack's lock.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::StoredStack;
use crate::Error;
use crate::services::Settings;
use crate::store::{Lease, StoreError, StoreErrorKind};

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(200);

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
