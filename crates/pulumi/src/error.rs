//! How this crate fails.

pub(crate) use stepwright::model::foreign::Error;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Runs slow work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::invalid)?
}
