//! Holding a stack: renewing its lease until it is released.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::async_trait;
use stepwright::store::{Batch, Lease, Result};
use tokio_postgres::types::Type;

use super::claim::{self, Claim};
use super::pool::Pools;
use super::{Postgres, commit};
use crate::remote::{Attempts, RENEWALS_PER_LEASE};

const RENEW: &str = "
    UPDATE stepwright_leases SET renewed = clock_timestamp() WHERE (stack, epoch) IN (SELECT * FROM unnest($1, $2))";

/// Renews all of a store's leases at once, on a connection that never waits behind a commit.
pub(super) struct Renewer {
    pools: Arc<Pools>,
    length: Duration,
    claims: Mutex<HashSet<Claim>>,
}

impl Renewer {
    pub(super) fn start(pools: Arc<Pools>, length: Duration) -> Arc<Renewer> {
        let renewer = Arc::new(Renewer { pools, length, claims: Mutex::default() });
        let weak = Arc::downgrade(&renewer);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(length / RENEWALS_PER_LEASE).await;
                let Some(renewer) = weak.upgrade() else { break };
                // The next round tries again, and a commit finds out if the lock was lost meanwhile.
                let _ = renewer.renew().await;
            }
        });
        renewer
    }

    async fn renew(&self) -> Result<()> {
        let (stacks, epochs): (Vec<_>, Vec<_>) =
            self.claims.lock().iter().map(|claim| (claim.stack, claim.epoch)).unzip();
        if stacks.is_empty() {
            return Ok(());
        }
        let connection = self.pools.for_renewing().await?;
        let outcome =
            connection.execute_typed(RENEW, &[(&stacks, Type::INT8_ARRAY), (&epochs, Type::INT8_ARRAY)]).await;
        connection.finish(outcome.map(drop).map_err(Into::into))
    }
}

pub(super) struct Held {
    store: Postgres,
    stack: String,
    claim: Claim,
    attempts: Attempts,
}

impl Held {
    pub(super) async fn take(store: Postgres, stack: &str, holder: &str) -> Result<Held> {
        let claim = claim::take(&store.pools, store.renewer.length, stack, holder).await?;
        store.renewer.claims.lock().insert(claim);
        Ok(Held { store, stack: stack.into(), claim, attempts: Attempts::default() })
    }

    /// Returns whether the lease was still being renewed.
    fn stop_renewing(&self) -> bool {
        self.store.renewer.claims.lock().remove(&self.claim)
    }
}

#[async_trait]
impl Lease for Held {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        let tag = self.attempts.tag(&batch)?;
        let connection = self.store.pools.for_work().await?;
        let outcome = commit::commit(&connection, &self.stack, self.claim, &batch, tag).await;
        connection.finish(outcome).inspect(|()| self.attempts.succeeded())
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        let connection = self.store.pools.for_work().await?;
        let outcome = commit::remove(&connection, &self.stack, self.claim, expected).await;
        connection.finish(outcome)
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.stop_renewing();
        claim::free(self.store.pools.clone(), self.claim).await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.stop_renewing()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(claim::free(self.store.pools.clone(), self.claim));
        }
    }
}
