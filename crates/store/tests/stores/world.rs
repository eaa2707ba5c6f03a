//! A place for a store, and the few moves that every test makes on one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stepwright::store::{Batch, Contents, Lease, Result, Row, Store, StoreErrorKind};
use stepwright_store::Options;
use stepwright_testkit::servers::{MotoServer, PostgresServer};
use tempfile::TempDir;

/// How long anything may take on a heavily loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// A lease that no test outlasts.
pub(crate) const LONG: Duration = Duration::from_secs(3600);

pub(crate) enum World {
    Sqlite(TempDir),
    Postgres(PostgresServer),
    S3(MotoServer),
}

impl World {
    pub(crate) fn sqlite() -> World {
        World::Sqlite(TempDir::new().unwrap())
    }

    pub(crate) fn postgres() -> World {
        World::Postgres(PostgresServer::start())
    }

    pub(crate) fn s3() -> World {
        World::S3(MotoServer::start())
    }

    pub(crate) fn location(&self, lease: &str) -> String {
        match self {
            World::Sqlite(base) => base.path().join("state").display().to_string(),
            World::Postgres(server) => format!("{}?lease={lease}", server.url()),
            World::S3(server) => format!("{}/some/prefix?lease={lease}", server.url()),
        }
    }

    pub(crate) fn environment(&self) -> Vec<(&'static str, String)> {
        if let World::S3(server) = self { server.environment() } else { Vec::new() }
    }

    pub(crate) async fn open(&self, lease: &str) -> Arc<dyn Store> {
        stepwright_store::open_with(&self.location(lease), "", &Options::new().environment(self.environment()))
            .await
            .unwrap()
    }
}

pub(crate) fn row(name: &str, bytes: impl Into<Vec<u8>>) -> Row {
    Row { name: name.into(), bytes: bytes.into() }
}

pub(crate) fn put(expected: u64, name: &str, bytes: impl Into<Vec<u8>>) -> Arc<Batch> {
    Arc::new(Batch::new(expected, vec![row(name, bytes)], vec![]))
}

pub(crate) fn kind<T>(outcome: Result<T>) -> Option<StoreErrorKind> {
    outcome.err().map(|error| error.kind())
}

/// Tries again, as the engine does, for as long as the error is of this kind.
pub(crate) async fn despite<T>(passing: StoreErrorKind, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let since = Instant::now();
    loop {
        match attempt().await {
            Err(error) if error.kind() == passing && since.elapsed() < PATIENCE => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub(crate) async fn wait_for_lock(store: &dyn Store, stack: &str) -> Box<dyn Lease> {
    despite(StoreErrorKind::Locked, async || store.lock(stack, "the waiter").await).await.unwrap()
}

pub(crate) async fn commit_with_retries(lease: &mut Box<dyn Lease>, batch: Arc<Batch>) -> Result<()> {
    despite(StoreErrorKind::Unavailable, async || lease.commit(batch.clone()).await).await
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures/v1", name].iter().collect()
}

/// The stack in every fixture.
pub(crate) const GOLDEN: &str = "shop/prod";

/// Checks that a store made from a fixture holds what version 1 wrote, and takes a further commit.
pub(crate) async fn check_golden(store: &dyn Store) {
    let rows = vec![row("h/1", "history ".repeat(20)), row("s/e/01", "second"), row("s/e/03", [0, 255])];
    assert_eq!(store.stacks().await.unwrap(), [GOLDEN]);
    assert_eq!(store.load(GOLDEN, "").await.unwrap(), Contents::new(2, rows));
    let mut lease = store.lock(GOLDEN, "test").await.unwrap();
    lease.commit(put(2, "s/e/04", "new")).await.unwrap();
    lease.release().await.unwrap();
    assert_eq!(store.load(GOLDEN, "s/").await.unwrap().rows.len(), 3);
}
