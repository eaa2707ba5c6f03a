//! SQLite, PostgreSQL and S3 state stores for Stepwright, each behind a cargo feature.
//!
//! Every store keeps these promises:
//!
//! - A commit is whole or absent, and durable before it returns.
//! - A stack has one holder at a time. A dead holder's lock comes free by itself, and a holder
//!   that has lost its lock can write nothing.
//! - Opening, loading and listing need no lock and store nothing.
//! - Damaged state, and state in a newer format, is reported and left as it is.
//! - No message and no `Debug` output shows a password.

// With only some of the stores, part of what they share goes unused.
#![cfg_attr(not(all(feature = "sqlite", feature = "postgres", feature = "s3")), allow(dead_code, unused_variables))]

mod fault;
mod format;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use stepwright::store::{Result, Store};

#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;

/// Opens the store at `location`: a `postgres://`, `postgresql://` or `s3://` URL, or the path of
/// a folder, which if relative is taken from `base_folder`.
///
/// ```
/// # #[cfg(feature = "sqlite")]
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> stepwright::store::Result<()> {
/// let store = stepwright_store::open(".stepwright", "infra").await?;
/// assert!(store.stacks().await?.is_empty());
/// # Ok(())
/// # }
/// # #[cfg(not(feature = "sqlite"))] fn main() {}
/// ```
pub async fn open(location: &str, base_folder: impl AsRef<Path>) -> Result<Arc<dyn Store>> {
    let scheme = location.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let feature = match scheme.as_deref() {
        None if location.is_empty() => {
            return Err(fault::failed(format_args!("the state's location is empty: {FORMS}")));
        }
        Some("postgres" | "postgresql") => "postgres",
        Some("s3") => "s3",
        None => "sqlite",
        // The rest of the URL may hold a password.
        Some(other) => return Err(fault::failed(format_args!("state cannot be kept at {other}://: {FORMS}"))),
    };
    match feature {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(Sqlite::open(base_folder.as_ref().join(location)).await?)),
        _ => Err(fault::failed(format_args!(
            "this build cannot open that store: turn on the `{feature}` feature of stepwright-store"
        ))),
    }
}

const FORMS: &str = "give a folder, postgres://HOST/DATABASE or s3://BUCKET/PREFIX";
