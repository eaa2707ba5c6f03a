//! Taking a stack, and giving it up.
//!
//! Each taking raises the stack's epoch, and a commit needs the present epoch. That alone makes
//! writes safe; the lease only says when the stack may be taken from its holder.

use std::sync::Arc;
use std::time::Duration;

use stepwright::store::Result;
use tokio_postgres::types::{ToSql, Type};

use super::pool::{Connection, Outcome, Pools};
use super::tables;
use crate::{fault, format};

/// Takes the stack `$1`, unless its holder is alive, another taker comes first, the tables are newer than `$5`, or
/// this is not the server's process `$6`. Gives what it found, and whether it took the stack.
///
/// A holder is alive while it renews in time, by the server's clock, and is connected. A restart
/// of the server ends every connection, so it gives each holder one more lease to come back.
const TAKE: &str = "
    WITH found AS MATERIALIZED (
        SELECT id, stacks.epoch, holder, CASE
            WHEN renewed < pg_postmaster_start_time() THEN clock_timestamp() < pg_postmaster_start_time() + length
            ELSE clock_timestamp() < renewed + length AND EXISTS (
                SELECT FROM pg_locks WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = presence)
            END IS TRUE AS is_held,
            (SELECT coalesce(max(version), 0) FROM stepwright_format) AS version, pg_backend_pid() AS backend
        FROM stepwright_stacks stacks LEFT JOIN stepwright_leases ON stack = id WHERE slug = $1),
    taken AS (
        UPDATE stepwright_stacks SET epoch = epoch + 1
        WHERE id = (
            SELECT id FROM stepwright_stacks stacks JOIN found USING (id, epoch)
            WHERE NOT is_held AND version BETWEEN 1 AND $5 AND backend = $6 FOR UPDATE OF stacks SKIP LOCKED)
        RETURNING id, epoch),
    leased AS (
        INSERT INTO stepwright_leases SELECT id, epoch, $2, $3, clock_timestamp(), make_interval(secs => $4) FROM taken
        ON CONFLICT (stack) DO UPDATE SET (epoch, holder, presence, renewed, length) =
            (excluded.epoch, excluded.holder, excluded.presence, excluded.renewed, excluded.length))
    SELECT *, EXISTS (SELECT FROM taken) AS is_taken FROM found";

/// The id of a stack, and the epoch at which we took it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) stack: i64,
    pub(super) epoch: i64,
}

pub(super) async fn take(pools: &Pools, length: Duration, stack: &str, holder: &str) -> Result<Claim> {
    // Other connections come and go, so it is the renewer's that shows other processes that we are alive. It must
    // be open from the start.
    let renewal = pools.for_renewing().await?;
    let renewer_backend = renewal.backend().filter(|_| pools.is_for_renewal(&renewal));
    renewal.finish(Ok(()))?;
    let connection = pools.for_work().await?;
    let renewer_backend = renewer_backend.filter(|_| !pools.is_for_renewal(&connection));
    let outcome = take_on(&connection, pools.server().presence, length, renewer_backend, stack, holder).await;
    connection.finish(outcome)
}

/// `renewer_backend` is the server's process behind the renewer's connection, if that is another connection than this.
/// Two connections that have one process are behind a pooler.
async fn take_on(
    connection: &Connection<'_>,
    presence: i64,
    length: Duration,
    renewer_backend: Option<i32>,
    stack: &str,
    holder: &str,
) -> Outcome<Claim> {
    // A lock is kept by a session, so a pooler must not share ours out or move it to another of the server's.
    let own_backend = connection.backend().filter(|backend| Some(*backend) != renewer_backend);
    let (slug, holder, seconds) = (format::slug(stack), holder.as_bytes(), length.as_secs_f64());
    let parameters: [(&(dyn ToSql + Sync), Type); 6] = [
        (&slug, Type::TEXT),
        (&holder, Type::BYTEA),
        (&presence, Type::INT8),
        (&seconds, Type::FLOAT8),
        (&format::VERSION, Type::INT4),
        (&own_backend, Type::INT4),
    ];
    let (mut has_tables, mut lost_a_race) = (false, false);
    loop {
        let found = match connection.query_typed_opt(TAKE, &parameters).await {
            Err(error) if tables::is_missing_table_or_column(&error) && !has_tables => None,
            found => found?,
        };
        let Some(found) = found else {
            tables::create_if_absent(connection).await?;
            has_tables = true;
            let add = "INSERT INTO stepwright_stacks (slug, name) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            connection.execute_typed(add, &[(&slug, Type::TEXT), (&stack.as_bytes(), Type::BYTEA)]).await?;
            continue;
        };
        format::check_version(connection.place(), found.try_get("version")?)?;
        if own_backend != Some(found.try_get("backend")?) {
            return Err(fault::failed(format_args!(
                    "{} is behind a pooler in transaction mode, where a lock would not hold; connect directly, or use session mode",
                    connection.place()
                ))
                .into());
        }
        if found.try_get("is_taken")? {
            return Ok(Claim { stack: found.try_get("id")?, epoch: found.try_get::<_, i64>("epoch")? + 1 });
        }
        if lost_a_race || found.try_get("is_held")? {
            let present = found.try_get::<_, Option<&[u8]>>("holder")?.map(String::from_utf8_lossy);
            return Err(fault::locked(stack, present.as_deref()).into());
        }
        // Another taker came first. A second try takes the lock, or names its holder.
        lost_a_race = true;
    }
}

pub(super) async fn free(pools: Arc<Pools>, claim: Claim) -> Result<()> {
    let connection = pools.for_renewing().await?;
    let delete = "DELETE FROM stepwright_leases WHERE stack = $1 AND epoch = $2";
    let outcome = connection.execute_typed(delete, &[(&claim.stack, Type::INT8), (&claim.epoch, Type::INT8)]).await;
    connection.finish(outcome.map(drop).map_err(Into::into))
}
