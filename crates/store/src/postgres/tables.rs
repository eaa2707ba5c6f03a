//! The tables, and reading them.

use std::pin::pin;

use futures::TryStreamExt;
use stepwright::store::{Contents, Row};
use tokio_postgres::Error;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::pool::{Connection, Fault, Outcome};
use crate::{fault, format};

/// Leases have a table of their own so that a long commit, which locks its stack's row, does not
/// hold up their renewal. A stack's name is bytes because not all text fits every database's encoding.
const SCHEMA: &str = r#"
    CREATE TABLE IF NOT EXISTS stepwright_format (version integer PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS stepwright_stacks (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        slug text NOT NULL UNIQUE,
        name bytea NOT NULL,
        epoch bigint NOT NULL DEFAULT 0,
        sequence bigint NOT NULL DEFAULT 0,
        tag bigint NOT NULL DEFAULT 0,
        row_count bigint NOT NULL DEFAULT 0);
    CREATE TABLE IF NOT EXISTS stepwright_leases (
        stack bigint PRIMARY KEY,
        epoch bigint NOT NULL,
        holder bytea NOT NULL,
        presence bigint NOT NULL,
        renewed timestamptz NOT NULL,
        length interval NOT NULL);
    CREATE TABLE IF NOT EXISTS stepwright_rows (
        stack bigint NOT NULL,
        name text COLLATE "C" NOT NULL,
        checksum bigint NOT NULL,
        bytes bytea NOT NULL,
        PRIMARY KEY (stack, name));"#;

/// The advisory lock that lets one of several first writers make the tables.
const CREATION: i64 = i64::from_be_bytes(*b"Stepwrit");

/// Whether the tables have been made. Fails if they are in another format.
async fn exist(connection: &Connection<'_>) -> Outcome<bool> {
    let any = "SELECT coalesce(to_regclass('stepwright_format'), to_regclass('stepwright_stacks'),
                               to_regclass('stepwright_rows')) IS NOT NULL";
    if !connection.query_typed_one(any, &[]).await?.try_get::<_, bool>(0)? {
        return refuse_if_in_another_schema(connection).await.map(|()| false);
    }
    check_version(connection).await.map(|()| true)
}

async fn check_version(connection: &Connection<'_>) -> Outcome<()> {
    let version = connection.query_typed_one("SELECT coalesce(max(version), 0) FROM stepwright_format", &[]).await?;
    Ok(format::check_version(connection.place(), version.try_get(0)?)?)
}

/// Whether a statement has failed as it would where the tables have not been made, or are in another format.
pub(super) fn is_missing_table_or_column(error: &Error) -> bool {
    error.code().is_some_and(|code| [SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN].contains(code))
}

/// Unless a role chooses its search path, that starts with a schema of its own name. It would then see an empty state,
/// and make a second one beside that of its team.
async fn refuse_if_in_another_schema(connection: &Connection<'_>) -> Outcome<()> {
    let elsewhere = "
        SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = 'stepwright_format' AND to_regclass('stepwright_format') IS NULL
            AND ((SELECT source FROM pg_settings WHERE name = 'search_path') NOT IN ('client', 'user', 'database user')
                OR nspname = ANY (regexp_split_to_array(current_setting('search_path'), '[\", ]+')))
            AND NOT nspname = ANY (current_schemas(false))
        ORDER BY 1 LIMIT 1";
    let Some(found) = connection.query_typed_opt(elsewhere, &[]).await? else { return Ok(()) };
    let (place, schema) = (connection.place(), found.try_get::<_, &str>(0)?);
    Err(fault::failed(format_args!(
        "{place} has state in the schema {schema}, which this role does not look in or may not use; \
         add ?options=-csearch_path%3D{schema} to the URL, or name another schema there to keep separate state in; \
         behind a pooler that takes no options, use ALTER ROLE … SET search_path"
    ))
    .into())
}

pub(super) async fn create_if_absent(connection: &Connection<'_>) -> Outcome<()> {
    if !exist(connection).await? {
        let version = format::VERSION;
        let create = format!(
            "SELECT pg_advisory_xact_lock({CREATION}); {SCHEMA}
             INSERT INTO stepwright_format VALUES ({version}) ON CONFLICT DO NOTHING"
        );
        connection.batch_execute(&create).await?;
    }
    Ok(())
}

pub(super) async fn stacks(connection: &Connection<'_>) -> Outcome<Vec<String>> {
    let mut names = Vec::new();
    if exist(connection).await? {
        for row in
            connection.query_typed("SELECT name FROM stepwright_stacks WHERE sequence > 0 ORDER BY name", &[]).await?
        {
            names.push(String::from_utf8(row.try_get(0)?).map_err(|error| fault::corrupt(connection.place(), error))?);
        }
    }
    Ok(names)
}

pub(super) async fn load(connection: &Connection<'_>, stack: &str, prefix: &str) -> Outcome<Contents> {
    match read(connection, stack, prefix).await {
        Err(Fault::Driver(error)) if is_missing_table_or_column(&error) => match exist(connection).await? {
            true => read(connection, stack, prefix).await,
            false => Ok(Contents::default()),
        },
        outcome => outcome,
    }
}

/// Takes one round trip: each statement is sent when it is first polled, and so in this order, without waiting for
/// an answer to the one before.
async fn read(connection: &Connection<'_>, stack: &str, prefix: &str) -> Outcome<Contents> {
    let (slug, place) = (format::slug(stack), format!("{} (stack {stack})", connection.place()));
    let head = "SELECT sequence, row_count, (SELECT count(*) FROM stepwright_rows WHERE stack = id)
                FROM stepwright_stacks WHERE slug = $1";
    let by_slug: [(&(dyn ToSql + Sync), Type); 1] = [(&slug, Type::TEXT)];
    let (begun, version, head, rows, ended) = futures::join!(
        connection.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
        check_version(connection),
        connection.query_typed_opt(head, &by_slug),
        read_rows(connection, &slug, prefix, &place),
        connection.batch_execute("COMMIT"),
    );
    let ((), (), head, rows, ()) = (begun?, version?, head?, rows?, ended?);
    let Some(head) = head else { return Ok(Contents::default()) };
    format::check_count(&place, head.try_get(2)?, head.try_get(1)?)?;
    Ok(Contents::new(head.try_get::<_, i64>(0)?.cast_unsigned(), rows))
}

async fn read_rows(connection: &Connection<'_>, slug: &str, prefix: &str, place: &str) -> Outcome<Vec<Row>> {
    let select = "SELECT name, bytes, checksum FROM stepwright_rows
                  WHERE stack = (SELECT id FROM stepwright_stacks WHERE slug = $1)
                      AND name >= $2 AND starts_with(name, $2) ORDER BY name";
    let parameters: [(&(dyn ToSql + Sync), Type); 2] = [(&slug, Type::TEXT), (&prefix, Type::TEXT)];
    let mut found = pin!(connection.query_typed_raw(select, parameters).await?);
    let mut rows = Vec::new();
    while let Some(stored) = found.try_next().await? {
        let row = Row { name: stored.try_get(0)?, bytes: stored.try_get(1)? };
        format::check_row(place, &row, stored.try_get(2)?)?;
        rows.push(row);
    }
    Ok(rows)
}
