//! One stack's SQLite file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use stepwright::store::{Batch, Contents, Result, Row, StoreError, StoreErrorKind};

use super::folder::{Folder, identity, if_present, io_fault};
use crate::{fault, format};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Stpw");

/// Rows lie in the order of their arrival and only the index is sorted, so a batch dirties few pages.
const SCHEMA: &str = "
    CREATE TABLE head (stack TEXT NOT NULL, sequence INTEGER NOT NULL, row_count INTEGER NOT NULL) STRICT;
    CREATE TABLE rows (name TEXT NOT NULL UNIQUE, checksum INTEGER NOT NULL, bytes BLOB NOT NULL) STRICT;";

/// The cache is small because SQLite walks all of it after each commit that splits a page.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cell_size_check = ON;
    PRAGMA cache_size = -2048;
    PRAGMA wal_autocheckpoint = 4096;";

pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
    identity: Option<u64>,
    /// When the file was last changed, if it is read without locks.
    frozen_at: Option<SystemTime>,
}

pub(super) struct Head {
    pub(super) stack: String,
    pub(super) sequence: u64,
    row_count: i64,
}

type Fault = fault::Fault<rusqlite::Error>;

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Driver(error)
    }
}

impl Database {
    /// The database at `path`, if there is one.
    pub(super) fn open(path: &Path) -> Result<Option<Database>> {
        let place = path.display();
        // The log is looked for both before and after, since another process may be making or removing both files.
        let log = path.with_extension("db-wal");
        let has_log = log.exists();
        match if_present(fs::metadata(path)).map_err(io_fault(path))? {
            None if has_log && log.exists() => {
                return Err(fault::corrupt(place, "the file is gone, though its log remains"));
            }
            None => return Ok(None),
            // SQLite would take this for a new database.
            Some(file) if file.len() < 512 => return Err(fault::corrupt(place, "the file is cut short")),
            Some(_) => {}
        }
        let database = match Database::connect(path) {
            // Its stack has just been removed.
            Err(_) if !path.exists() => return Ok(None),
            connected => connected?,
        };
        let database =
            if !log.exists() && database.cannot_make_its_log() { Database::connect_frozen(path)? } else { database };
        database.attempt(|connection| {
            let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
            if number("application_id")? != APPLICATION_ID {
                return Err(fault::corrupt(place, "it is another program's database").into());
            }
            format::check_version(place, number("user_version")?)?;
            Ok(connection.execute_batch(SETTINGS)?)
        })?;
        Ok(Some(database))
    }

    /// A database gets its name only once it is whole, so an empty file always means damage.
    pub(super) fn open_or_create(folder: &Folder, stack: &str) -> Result<Database> {
        let path = folder.database(stack);
        if let Some(database) = Database::open(&path)? {
            // A process that died while it removed the file may have left it without a log.
            if database.head_of(stack)?.sequence == 0 {
                database.attempt(|connection| Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?))?;
            }
            return Ok(database);
        }
        let draft = folder.draft(&[])?;
        Database::connect(draft.path())?.attempt(|connection| {
            connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
            connection.pragma_update(None, "application_id", APPLICATION_ID)?;
            connection.pragma_update(None, "user_version", format::VERSION)?;
            connection.execute_batch(SCHEMA)?;
            connection.execute("INSERT INTO head VALUES (?, 0, 0)", [stack])?;
            Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?)
        })?;
        folder.publish(draft, &path)?;
        Database::open(&path)?.ok_or_else(|| removed(&path))
    }

    fn connect(path: &Path) -> Result<Database> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(|error| classify(path, &error))?;
        connection.busy_timeout(Duration::from_secs(10)).map_err(|error| classify(path, &error))?;
        Ok(Database { connection, path: path.into(), identity: identity(path)?, frozen_at: None })
    }

    /// Even to read, SQLite makes a log beside the file, which it cannot in a folder that is read-only.
    fn cannot_make_its_log(&self) -> bool {
        let refusal = self.connection.pragma_query_value(None, "application_id", |_| Ok(())).err();
        matches!(refusal.and_then(|it| it.sqlite_error_code()), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly))
    }

    /// Reads the file as one that nobody writes to. With no log, it holds every commit.
    fn connect_frozen(path: &Path) -> Result<Database> {
        let frozen_at = Some(modified(path)?);
        let uri = format!("file:{}?immutable=1", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags).map_err(|error| classify(path, &error))?;
        Ok(Database { connection, path: path.into(), identity: identity(path)?, frozen_at })
    }

    pub(super) fn head(&self) -> Result<Head> {
        self.attempt(|connection| {
            let mut select = connection.prepare_cached("SELECT stack, sequence, row_count FROM head")?;
            Ok(select.query_one([], |row| {
                Ok(Head { stack: row.get(0)?, sequence: row.get::<_, i64>(1)?.cast_unsigned(), row_count: row.get(2)? })
            })?)
        })
    }

    fn head_of(&self, stack: &str) -> Result<Head> {
        match self.head()? {
            head if head.stack == stack => Ok(head),
            head => Err(fault::corrupt(self.path.display(), format_args!("it holds the stack {:?}", head.stack))),
        }
    }

    pub(super) fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        self.attempt(|connection| {
            let snapshot = Transaction::new_unchecked(connection, TransactionBehavior::Deferred)?;
            let head = self.head_of(stack)?;
            let count = snapshot.query_one("SELECT count(*) FROM rows", [], |row| row.get(0))?;
            format::check_count(self.path.display(), count, head.row_count)?;

            let mut select =
                snapshot.prepare("SELECT name, bytes, checksum FROM rows WHERE name >= ? ORDER BY name")?;
            let mut found = select.query([prefix])?;
            let mut rows = Vec::new();
            while let Some(stored) = found.next()? {
                let row = Row { name: stored.get(0)?, bytes: stored.get(1)? };
                // The row that ends the range is checked too, or a damaged name could end it early.
                format::check_row(self.path.display(), &row, stored.get(2)?)?;
                if !row.name.starts_with(prefix) {
                    break;
                }
                rows.push(row);
            }
            Ok(Contents::new(head.sequence, rows))
        })
    }

    /// Applies the batch. One that is `repeated` may be found applied already.
    pub(super) fn commit(&self, batch: &Batch, repeated: bool) -> Result<()> {
        if identity(&self.path)? != self.identity {
            return Err(removed(&self.path));
        }
        self.attempt(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let head = self.head()?;
            if repeated && head.sequence.checked_sub(1) == Some(batch.expected) {
                return Ok(());
            }
            if head.sequence != batch.expected {
                return Err(fault::out_of_sequence(&head.stack, head.sequence, batch.expected).into());
            }
            let row_count = head.row_count + write_rows(connection, batch)?;
            connection
                .prepare_cached("UPDATE head SET sequence = sequence + 1, row_count = ?")?
                .execute([row_count])?;
            Ok(transaction.commit()?)
        })
    }

    /// Makes it the database of a stack that was never written.
    pub(super) fn erase(&self, expected: u64) -> Result<()> {
        self.attempt(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let head = self.head()?;
            if head.sequence != expected {
                return Err(fault::out_of_sequence(&head.stack, head.sequence, expected).into());
            }
            connection.execute_batch("DELETE FROM rows; UPDATE head SET sequence = 0, row_count = 0")?;
            Ok(transaction.commit()?)
        })
    }

    /// Once it is erased. A log that outlived its file would mean damage, so the log goes first. SQLite allows that only
    /// while nobody else has the file open. Otherwise the file stays, and says that the stack was never written.
    pub(super) fn remove_file(&self) {
        let is_ours = || identity(&self.path).is_ok_and(|now| now == self.identity);
        if !self.head().is_ok_and(|head| head.sequence == 0 && head.row_count == 0) || !is_ours() {
            return;
        }
        let mode = self.attempt(|connection| {
            connection.busy_timeout(Duration::ZERO)?;
            Ok(connection.query_one("PRAGMA journal_mode = DELETE", [], |row| row.get::<_, String>(0))?)
        });
        if mode.is_ok_and(|mode| mode == "delete") {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Clears the log of the old rows that it still holds. If a reader is in the way, SQLite does
    /// the same when the last connection closes.
    pub(super) fn empty_log(&self) {
        let _ = self.attempt(|connection| {
            if !connection.db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)? {
                connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
            }
            Ok(())
        });
    }

    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> std::result::Result<T, Fault>) -> Result<T> {
        let outcome = work(&self.connection);
        if let Some(then) = self.frozen_at
            && modified(&self.path)? != then
        {
            return Err(fault::unavailable(format_args!(
                "{} changed while it was read; try again",
                self.path.display()
            )));
        }
        let error = match outcome {
            Ok(value) => return Ok(value),
            Err(fault) => fault.into_store_error(|error| classify(&self.path, error)),
        };
        if matches!(error.kind(), StoreErrorKind::Corrupt | StoreErrorKind::TooNew) {
            // Closing would otherwise copy the log into the file.
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        Err(error)
    }
}

/// Returns by how many rows the table grew.
fn write_rows(connection: &Connection, batch: &Batch) -> rusqlite::Result<i64> {
    let mut delete = connection.prepare_cached("DELETE FROM rows WHERE name = ?")?;
    let mut put = connection.prepare_cached(
        "INSERT INTO rows VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET checksum = ?2, bytes = ?3",
    )?;
    let mut deleted = 0;
    for name in &batch.deletes {
        deleted += i64::from(delete.execute([name])? > 0);
    }
    // In the index's order, a batch larger than the cache still visits each page once.
    let mut puts: Vec<_> = batch.puts.iter().collect();
    puts.sort_unstable_by_key(|row| &row.name);
    // Read after the deletes, which may have taken the last row.
    let last_before = last_rowid(connection)?;
    for row in puts {
        put.execute((&row.name, format::checksum(row), &row.bytes))?;
    }
    // SQLite numbers each new row one above the last, and a rewritten row keeps its number.
    Ok(last_rowid(connection)? - last_before - deleted)
}

fn last_rowid(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("SELECT coalesce(max(rowid), 0) FROM rows")?.query_one([], |row| row.get(0))
}

fn modified(path: &Path) -> Result<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).map_err(io_fault(path))
}

fn removed(path: &Path) -> StoreError {
    fault::failed(format_args!("{} was removed or replaced while this run was using it", path.display()))
}

fn classify(path: &Path, error: &rusqlite::Error) -> StoreError {
    use ErrorCode::*;
    let kind = match error.sqlite_error_code() {
        // Our statements are fixed, so a missing table or a value of the wrong type is the file's fault.
        None | Some(DatabaseCorrupt | NotADatabase | Unknown) => return fault::corrupt(path.display(), error),
        Some(DiskFull | SystemIoFailure | DatabaseBusy | FileLockingProtocolFailed | OutOfMemory) => {
            StoreErrorKind::Unavailable
        }
        Some(_) => StoreErrorKind::Failed,
    };
    StoreError::new(kind, format_args!("cannot use the state in {}: {error}", path.display()))
}
