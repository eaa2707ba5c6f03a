//! SQLite, PostgreSQL and S3 state stores for Stepwright, and keys from AWS KMS, each behind a cargo feature.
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

#[cfg(any(feature = "kms", feature = "s3"))]
mod aws;
#[cfg(feature = "backends")]
mod backends;
mod fault;
mod format;
mod key_commands;
#[cfg(feature = "kms")]
mod kms;
mod options;
#[cfg(feature = "postgres")]
mod postgres;
mod remote;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use stepwright::store::{Result, Store};

#[cfg(feature = "backends")]
pub use backends::Backends;
pub use key_commands::KeyCommands;
#[cfg(feature = "kms")]
pub use kms::Kms;
pub use options::Options;
#[cfg(feature = "postgres")]
pub use postgres::Postgres;
#[cfg(feature = "s3")]
pub use s3::S3;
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
    open_with(location, base_folder, &Options::new()).await
}

/// Like [`open`], with settings for the remote stores.
pub async fn open_with(location: &str, base_folder: impl AsRef<Path>, options: &Options) -> Result<Arc<dyn Store>> {
    match feature_for(location)? {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(Sqlite::open(base_folder.as_ref().join(location)).await?)),
        #[cfg(feature = "postgres")]
        "postgres" => Ok(Arc::new(Postgres::connect_with(location, options).await?)),
        #[cfg(feature = "s3")]
        "s3" => Ok(Arc::new(S3::open_with(location, options).await?)),
        feature => Err(fault::failed(format_args!(
            "this build cannot open that store: turn on the `{feature}` feature of stepwright-store"
        ))),
    }
}

fn feature_for(location: &str) -> Result<&'static str> {
    let refuse = |why: &str| {
        Err(fault::failed(format_args!("{why}: give a folder, postgres://HOST/DATABASE or s3://BUCKET/PREFIX")))
    };
    let scheme = location.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        // A mistyped URL also lands here, or it would quietly become a folder with an empty state.
        Some("postgres" | "postgresql") => Ok("postgres"),
        Some("s3") => Ok("s3"),
        // The rest of the URL may hold a password.
        Some(scheme) if location.contains("://") => refuse(&format!("no store has the URL scheme {scheme:?}")),
        _ if location.is_empty() => refuse("the state's location is empty"),
        _ => Ok("sqlite"),
    }
}

/// Runs file access or heavy computing where it cannot delay the renewal of a lease.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(fault::failed)?
}
