//! Taking a stack, keeping it, and giving it up.
//!
//! Each taking raises the stack's epoch, and a commit needs the present epoch. That alone makes
//! writes safe; the lease only says when the stack may be taken from its holder.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::async_trait;
use stepwright::store::{Batch, Lease, Result};
use tokio_postgres::types::Type;

use super::pool::{Connection, Outcome, Pool};
use super::{Postgres, commit, tables};
use crate::remote::{Attempts, RENEWALS_PER_LEASE};
use crate::{fault, format};

/// A holder is alive while it renews in time, by the server's clock, and is connected. A restart
/// of the server ends every connection, so it gives each holder one more lease to come back.
const INSPECT: &str = "
    SELECT id, stacks.epoch, holder, CASE
        WHEN renewed < pg_postmaster_start_time() THEN clock_timestamp() < pg_postmaster_start_time() + length
        ELSE clock_timestamp() < renewed + length AND EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = presence)
        END IS TRUE, pg_backend_pid()
    FROM stepwright_stacks stacks LEFT JOIN stepwright_leases ON stack = id WHERE slug = $1";

const TAKE: &str = "
    WITH taken AS (
        UPDATE stepwright_stacks SET epoch = epoch + 1
        WHERE id = (SELECT id FROM stepwright_stacks WHERE id = $1 AND epoch = $2 FOR UPDATE SKIP LOCKED)
        RETURNING id, epoch)
    INSERT INTO stepwright_leases SELECT id, epoch, $3, $4, clock_timestamp(), make_interval(secs => $5) FROM taken
    ON CONFLICT (stack) DO UPDATE SET (epoch, holder, presence, renewed, length) =
        (excluded.epoch, excluded.holder, excluded.presence, excluded.renewed, excluded.length)";

const RENEW: &str = "
    UPDATE stepwright_leases SET renewed = clock_timestamp() WHERE (stack, epoch) IN (SELECT * FROM unnest($1, $2))";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) stack: i64,
    pub(super) epoch: i64,
}

/// Renews all of a store's leases at once, on a connection that never waits behind a commit.
pub(super) struct Renewer {
    line: Pool,
    /// For when the line cannot log in.
    shared: Arc<Pool>,
    length: Duration,
    claims: Mutex<HashSet<Claim>>,
}

impl Renewer {
    pub(super) fn start(shared: Arc<Pool>, length: Duration) -> Arc<Renewer> {
        let renewer =
            Arc::new(Renewer { line: Pool::new(shared.server.clone(), 1), shared, length, claims: Mutex::default() });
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

    async fn connection(&self) -> Result<Connection<'_>> {
        let is_shut_out = || self.line.server.refuses_logins() && !self.line.has_connections();
        if !is_shut_out() {
            match self.line.get().await {
                Err(_) if is_shut_out() => {}
                outcome => return outcome,
            }
        }
        self.shared.get().await
    }

    async fn renew(&self) -> Result<()> {
        let (stacks, epochs): (Vec<_>, Vec<_>) =
            self.claims.lock().iter().map(|claim| (claim.stack, claim.epoch)).unzip();
        if stacks.is_empty() {
            return Ok(());
        }
        let connection = self.connection().await?;
        let outcome =
            connection.execute_typed(RENEW, &[(&stacks, Type::INT8_ARRAY), (&epochs, Type::INT8_ARRAY)]).await;
        connection.finish(outcome.map(drop).map_err(Into::into))
    }

    /// `line` is the server's process behind the renewer's own connection, if it has one.
    async fn claim(&self, connection: &Connection<'_>, line: Option<i32>, stack: &str, holder: &str) -> Outcome<Claim> {
        tables::create_if_absent(connection).await?;
        let slug = format::slug(stack);
        let mut outrun = false;
        loop {
            let Some(found) = connection.query_typed_opt(INSPECT, &[(&slug, Type::TEXT)]).await? else {
                let add = "INSERT INTO stepwright_stacks (slug, name) VALUES ($1, $2) ON CONFLICT DO NOTHING";
                connection.execute_typed(add, &[(&slug, Type::TEXT), (&stack.as_bytes(), Type::BYTEA)]).await?;
                continue;
            };
            // A lock is kept by a session, so a pooler must not share ours out or move it to another of the server's.
            let backend = Some(found.try_get(4)?);
            if backend != connection.backend() || backend == line {
                return Err(fault::failed(format_args!(
                    "{} is behind a pooler in transaction mode, where a lock would not hold; connect directly, or use session mode",
                    connection.place()
                ))
                .into());
            }
            if outrun || found.try_get(3)? {
                let present = found.try_get::<_, Option<&[u8]>>(2)?.map(String::from_utf8_lossy);
                return Err(fault::locked(stack, present.as_deref()).into());
            }
            let (id, epoch): (i64, i64) = (found.try_get(0)?, found.try_get(1)?);
            let (holder, presence, seconds) = (holder.as_bytes(), self.line.server.presence, self.length.as_secs_f64());
            let taken = connection
                .execute_typed(
                    TAKE,
                    &[
                        (&id, Type::INT8),
                        (&epoch, Type::INT8),
                        (&holder, Type::BYTEA),
                        (&presence, Type::INT8),
                        (&seconds, Type::FLOAT8),
                    ],
                )
                .await?;
            if taken > 0 {
                return Ok(Claim { stack: id, epoch: epoch + 1 });
            }
            outrun = true;
        }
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
        // The pool's connections come and go, so it is the renewer's that shows other processes that we are alive. It
        // must be open from the start.
        let line = store.renewer.connection().await?;
        let backend = line.backend().filter(|_| store.renewer.line.has_connections());
        line.finish(Ok(()))?;
        let connection = store.pool.get().await?;
        let outcome = store.renewer.claim(&connection, backend, stack, holder).await;
        let claim = connection.finish(outcome)?;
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
        let connection = self.store.pool.get().await?;
        let outcome = commit::commit(&connection, &self.stack, self.claim, &batch, tag).await;
        connection.finish(outcome).inspect(|()| self.attempts.succeeded())
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        let connection = self.store.pool.get().await?;
        let outcome = commit::remove(&connection, &self.stack, self.claim, expected).await;
        connection.finish(outcome)
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.stop_renewing();
        free(self.store.pool.clone(), self.claim).await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.stop_renewing()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(free(self.store.pool.clone(), self.claim));
        }
    }
}

async fn free(pool: Arc<Pool>, claim: Claim) -> Result<()> {
    let connection = pool.get().await?;
    let delete = "DELETE FROM stepwright_leases WHERE stack = $1 AND epoch = $2";
    let outcome = connection.execute_typed(delete, &[(&claim.stack, Type::INT8), (&claim.epoch, Type::INT8)]).await;
    connection.finish(outcome.map(drop).map_err(Into::into))
}
