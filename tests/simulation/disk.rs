//! The store's side of a scenario: slow commits, failures and crashes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::async_trait;
use stepwright::store::{Result, StoreError, StoreErrorKind};
use stepwright_tests::{Committed, Watcher};
use tokio::sync::Notify;

use crate::judge::Judge;
use crate::scenario::Way;

pub(crate) struct Disk {
    judge: Arc<Judge>,
    /// For each half of a commit.
    latency: Duration,
    /// What is still to befall this run.
    pub ways: Mutex<Vec<Way>>,
    /// Whoever waits for this must then drop the runtime, and so every task of the run.
    pub crashed: Notify,
}

impl Disk {
    pub(crate) fn new(judge: Arc<Judge>, latency: Duration) -> Disk {
        Disk { judge, latency, ways: Mutex::default(), crashed: Notify::new() }
    }

    fn befalls(&self, way: Way) -> bool {
        self.ways.lock().extract_if(.., |waiting| *waiting == way).count() > 0
    }

    async fn pass(&self, crash: Way, failure: Way) -> Result<()> {
        if self.befalls(crash) {
            self.crashed.notify_one();
            return std::future::pending().await;
        }
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
        if self.befalls(failure) { Err(StoreError::new(StoreErrorKind::Failed, "the disk broke")) } else { Ok(()) }
    }
}

#[async_trait]
impl Watcher for Disk {
    async fn before_commit(&self) -> Result<()> {
        let number = self.judge.books().run.commits;
        if self.befalls(Way::StoreStutters(number)) {
            return Err(StoreError::new(StoreErrorKind::Unavailable, "the disk is busy"));
        }
        self.pass(Way::CrashBefore(number), Way::StoreFailsBefore(number)).await
    }

    async fn after_commit(&self, committed: Committed) -> Result<()> {
        let number = self.judge.books().run.commits;
        self.judge.books().commit(committed);
        self.pass(Way::CrashAfter(number), Way::StoreFailsAfter(number)).await
    }
}
