//! What is written follows what changed, and not the size of the stack.

use std::sync::{Arc, Mutex};

use stepwright::keys::RawKey;
use stepwright::store::{Batch, Contents, Lease, Result, Store};
use stepwright::{Engine, Program, async_trait, program};
use stepwright_testkit::cloud::Cloud;

use crate::backend::{Backend, block_on, database};
use crate::site::Site;

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    rows: u64,
    bytes: u64,
    /// What the database itself wrote ahead.
    logged: u64,
}

/// Counts what passes to a store or a lease.
struct Metered<T> {
    inner: T,
    cost: Arc<Mutex<Cost>>,
    log_length: Arc<dyn Fn() -> u64 + Send + Sync>,
}

#[async_trait]
impl Store for Metered<Arc<dyn Store>> {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        self.inner.load(stack, prefix).await
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        let inner = self.inner.lock(stack, holder).await?;
        Ok(Box::new(Metered { inner, cost: self.cost.clone(), log_length: self.log_length.clone() }))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        self.inner.stacks().await
    }
}

#[async_trait]
impl Lease for Metered<Box<dyn Lease>> {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        let before = (self.log_length)();
        self.inner.commit(batch.clone()).await?;
        let mut cost = self.cost.lock().unwrap();
        cost.logged += (self.log_length)() - before;
        cost.rows += (batch.puts.len() + batch.deletes.len()) as u64;
        cost.bytes += batch.puts.iter().map(|row| row.bytes.len() as u64).sum::<u64>();
        Ok(())
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.inner.release().await
    }
}

/// The first, middle and last resources have `value`.
fn things(count: usize, value: i64) -> Program {
    program(move |cx| async move {
        for index in 0..count {
            let value = if [0, count / 2, count - 1].contains(&index) { value } else { 0 };
            cx.resource("fake:Thing", &format!("thing-{index:05}")).set("value", value).declare()?;
        }
        Ok(())
    })
}

fn cost_of_three_changes(site: &Site, count: usize, log_length: impl Fn() -> u64 + Send + Sync + 'static) -> Cost {
    let (cloud, cost) = (Cloud::builder().keeps_log(false).build(), Arc::default());
    let engine = || Engine::builder().factory("fake", cloud.clone()).keys(RawKey::new(&[7; 32]));
    block_on(async {
        let plain = engine().store(site.store().await).parallel(1000).build().unwrap();
        plain.stack("cost", &site.stack).unwrap().up(&things(count, 1)).await.unwrap();
        let metered = Metered { inner: site.store().await, cost: Arc::clone(&cost), log_length: Arc::new(log_length) };
        // One at a time, so that how the commits fall into batches is not left to chance.
        let metered = engine().store(metered).parallel(1).build().unwrap();
        metered.stack("cost", &site.stack).unwrap().up(&things(count, 2)).await.unwrap();
    });
    *cost.lock().unwrap()
}

fn assert_alike(cost_among: impl Fn(usize) -> Cost) {
    let (small, large) = (cost_among(100), cost_among(10_000));
    println!("among 100: {small:?}\namong 10,000: {large:?}");
    assert!(small.rows >= 3 && small.logged >= small.bytes / 2, "the changes were not measured");
    assert!(large.rows <= 2 * small.rows && large.bytes <= 2 * small.bytes && large.logged <= 2 * small.logged);
}

#[test]
fn three_changes_cost_the_same_in_a_large_stack_on_sqlite() {
    assert_alike(|count| {
        let site = Site::new(&Backend::Sqlite, "");
        let folder = site.folder();
        let log_length = move || database(&folder).with_extension("db-wal").metadata().map_or(0, |log| log.len());
        cost_of_three_changes(&site, count, log_length)
    });
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn three_changes_cost_the_same_in_a_large_stack_on_postgres() {
    let backend = Arc::new(Backend::postgres());
    let sql = |backend: &Backend, sql| match backend {
        Backend::Postgres(server) => server.sql(sql),
        _ => unreachable!(),
    };
    // It would write to the same log.
    sql(&backend, "ALTER SYSTEM SET autovacuum = off");
    sql(&backend, "SELECT pg_reload_conf()");
    assert_alike(|count| {
        let (site, backend) = (Site::new(&backend, ""), backend.clone());
        let log_length = move || sql(&backend, "SELECT pg_current_wal_insert_lsn() - '0/0'").parse().unwrap();
        cost_of_three_changes(&site, count, log_length)
    });
}
