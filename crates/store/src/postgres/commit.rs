//! A commit or a removal, as one fenced statement.

use stepwright::store::Batch;
use tokio_postgres::types::{ToSql, Type};

use super::claim::Claim;
use super::pool::{Connection, Outcome};
use crate::{fault, format};

/// A batch larger than this is first sent to a temporary table, a piece at a time.
const PIECE_BYTES: usize = 4 << 20;

/// Applies the rows of `change`, where no bytes means a delete, if the epoch and the sequence are
/// the expected ones. Deletes look up each name alone, as the planner might otherwise scan the stack.
const APPLY: &str = "
    held AS (SELECT id FROM stepwright_stacks WHERE id = $1 AND epoch = $2 AND sequence = $3 FOR UPDATE),
    removed AS (
        DELETE FROM stepwright_rows WHERE ctid = ANY (ARRAY(
            SELECT (SELECT old_row.ctid FROM stepwright_rows old_row WHERE stack = held.id AND name = change.name)
            FROM held, change WHERE bytes IS NULL))
        RETURNING 1),
    put AS (
        INSERT INTO stepwright_rows SELECT id, name, checksum, bytes FROM held, change WHERE bytes IS NOT NULL
        ON CONFLICT (stack, name) DO UPDATE SET checksum = excluded.checksum, bytes = excluded.bytes
        RETURNING xmax = 0 AS added)
    UPDATE stepwright_stacks
    SET sequence = sequence + 1, tag = $4,
        row_count = row_count + (SELECT count(*) FROM put WHERE added) - (SELECT count(*) FROM removed)
    WHERE id = (SELECT id FROM held)";

const REMOVE: &str = "
    WITH removed AS (DELETE FROM stepwright_stacks WHERE id = $1 AND epoch = $2 AND sequence = $3 RETURNING id),
    emptied AS (DELETE FROM stepwright_rows WHERE stack = (SELECT id FROM removed))
    SELECT FROM removed";

#[derive(Default)]
struct Piece<'a> {
    names: Vec<&'a str>,
    checksums: Vec<i64>,
    bytes: Vec<Option<&'a [u8]>>,
}

impl<'a> Piece<'a> {
    fn take(changes: &mut impl Iterator<Item = (&'a str, i64, Option<&'a [u8]>)>) -> Piece<'a> {
        let (mut piece, mut size) = (Piece::default(), 0);
        while size < PIECE_BYTES
            && let Some((name, checksum, bytes)) = changes.next()
        {
            size += name.len() + bytes.map_or(0, <[u8]>::len);
            piece.names.push(name);
            piece.checksums.push(checksum);
            piece.bytes.push(bytes);
        }
        piece
    }

    fn parameters(&self) -> [(&(dyn ToSql + Sync), Type); 3] {
        [(&self.names, Type::TEXT_ARRAY), (&self.checksums, Type::INT8_ARRAY), (&self.bytes, Type::BYTEA_ARRAY)]
    }
}

fn changes(batch: &Batch) -> impl Iterator<Item = (&str, i64, Option<&[u8]>)> + Send {
    let puts = batch.puts.iter().map(|row| (row.name.as_str(), format::checksum(row), Some(row.bytes.as_slice())));
    puts.chain(batch.deletes.iter().map(|name| (name.as_str(), 0, None)))
}

pub(super) async fn commit(
    connection: &Connection<'_>,
    stack: &str,
    claim: Claim,
    batch: &Batch,
    tag: i64,
) -> Outcome<()> {
    if apply(connection, claim, batch, tag).await? {
        return Ok(());
    }
    let head = "SELECT tag, epoch, sequence FROM stepwright_stacks WHERE id = $1";
    match connection.query_typed_opt(head, &[(&claim.stack, Type::INT8)]).await? {
        Some(head) if head.try_get::<_, i64>(0)? == tag => Ok(()),
        Some(head) if head.try_get::<_, i64>(1)? == claim.epoch => {
            Err(fault::out_of_sequence(stack, head.try_get::<_, i64>(2)?.cast_unsigned(), batch.expected).into())
        }
        _ => Err(fault::lock_lost(stack).into()),
    }
}

pub(super) async fn remove(connection: &Connection<'_>, stack: &str, claim: Claim, expected: u64) -> Outcome<()> {
    let expected = expected.cast_signed();
    let fence = [&claim.stack, &claim.epoch, &expected].map(|number| (number as &(dyn ToSql + Sync), Type::INT8));
    connection.query_typed_opt(REMOVE, &fence).await?.map(drop).ok_or_else(|| fault::lock_lost(stack).into())
}

/// Returns whether the fence let the batch through.
async fn apply(connection: &Connection<'_>, claim: Claim, batch: &Batch, tag: i64) -> Outcome<bool> {
    let expected = batch.expected.cast_signed();
    let fence = [&claim.stack, &claim.epoch, &expected, &tag].map(|number| (number as &(dyn ToSql + Sync), Type::INT8));
    let mut changes = changes(batch);
    let mut piece = Piece::take(&mut changes);
    if piece.names.len() == batch.puts.len() + batch.deletes.len() {
        let statement = format!("WITH change (name, checksum, bytes) AS (SELECT * FROM unnest($5, $6, $7)), {APPLY}");
        return Ok(connection.execute_typed(&statement, &[&fence[..], &piece.parameters()].concat()).await? > 0);
    }

    connection
        .batch_execute("CREATE TEMPORARY TABLE stepwright_change (name text, checksum bigint, bytes bytea)")
        .await?;
    while !piece.names.is_empty() {
        let stage = "INSERT INTO pg_temp.stepwright_change SELECT * FROM unnest($1, $2, $3)";
        connection.execute_typed(stage, &piece.parameters()).await?;
        piece = Piece::take(&mut changes);
    }
    let statement = format!("WITH change AS NOT MATERIALIZED (TABLE pg_temp.stepwright_change), {APPLY}");
    let applied = connection.execute_typed(&statement, &fence).await? > 0;
    connection.batch_execute("DROP TABLE pg_temp.stepwright_change").await?;
    Ok(applied)
}
