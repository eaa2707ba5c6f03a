//! The store in an S3 bucket.
//!
//! A stack is a *head*, and *segments* that never change. The head names the holder, lists the segments and
//! holds the latest changes, its *tail*. It is only ever replaced on condition that it is still the one last seen.
//! A commit replaces the head, after moving the tail to a new segment if that has grown too long. Taking the lock
//! replaces it too. So a holder that lost its lock cannot commit, whatever has been deleted since, and a missing
//! segment always shows.

mod bucket;
mod head;
mod lease;
mod lock;
mod refusal;
mod segment;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use stepwright::async_trait;
use stepwright::store::{Contents, Lease, Result, Store};

use crate::{Options, blocking, fault};
use bucket::{Bucket, Folder, REQUESTS};
use lease::Held;
#[cfg(feature = "backends")]
pub(crate) use settings::open_bucket;

/// How often a load starts over because a writer merged the segments that it was reading.
const LOAD_ATTEMPTS: usize = 100;

/// Keeps state in an S3 bucket, for any number of stacks and hosts.
#[derive(Clone)]
pub struct S3 {
    bucket: Bucket,
    lease: Duration,
    longest_tail: usize,
}

impl S3 {
    /// The store at `s3://BUCKET/PREFIX?PARAMETERS`, with credentials, region and endpoint from where
    /// AWS's own tools find them. The bucket must exist.
    ///
    /// ```no_run
    /// # async fn example() -> stepwright::store::Result<()> {
    /// let store = stepwright_store::S3::open("s3://infra/state?region=eu-west-1").await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn open(url: &str) -> Result<S3> {
        S3::open_with(url, &Options::new()).await
    }

    /// Like [`open`](Self::open), with settings.
    pub async fn open_with(url: &str, options: &Options) -> Result<S3> {
        settings::configure(url, options).await
    }
}

#[async_trait]
impl Store for S3 {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        let folder = self.bucket.folder(stack);
        let mut fetched = HashMap::new();
        let mut missing = Vec::new();
        for _ in 0..LOAD_ATTEMPTS {
            let Some(seen) = folder.head().await? else { return Ok(Contents::default()) };
            let segments = seen.head.segments;
            // A writer deletes only what the head has stopped listing.
            if let Some(lost) = segments.iter().find(|segment| missing.contains(*segment)) {
                return Err(folder.lacks(lost));
            }
            let wanted: Vec<_> = segments.iter().filter(|segment| !fetched.contains_key(*segment)).cloned().collect();
            for (segment, bytes) in wanted.iter().zip(folder.read_segments(&wanted).await?) {
                match bytes {
                    Some(bytes) => drop(fetched.insert(segment.clone(), bytes)),
                    None => missing.push(segment.clone()),
                }
            }
            let layers = segments.iter().map(|segment| fetched.get(segment).cloned()).chain([Some(seen.head.tail)]);
            if let Some(layers) = layers.collect::<Option<Vec<_>>>() {
                let prefix = prefix.to_owned();
                let rows = blocking(move || segment::rows(&layers, &prefix).ok_or_else(|| folder.unreadable())).await?;
                return Ok(Contents::new(seen.head.sequence, rows));
            }
        }
        Err(fault::unavailable(format_args!("the state in {folder} is changing faster than it can be read")))
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        let folder = self.bucket.folder(stack);
        let seen = lock::take(&folder, stack, holder, self.lease).await?;
        Ok(Box::new(Held::new(folder, seen, self.lease, self.longest_tail)))
    }

    async fn exists(&self, stack: &str) -> Result<bool> {
        Ok(self.bucket.folder(stack).head().await?.is_some_and(|seen| seen.head.sequence > 0))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        let read = |folder: Folder| async move { folder.head().await };
        let heads: Vec<_> =
            stream::iter(self.bucket.folders().await?).map(read).buffered(REQUESTS).try_collect().await?;
        let written = heads.into_iter().flatten().filter(|seen| seen.head.sequence > 0);
        let mut names: Vec<_> = written.map(|seen| seen.head.stack).collect();
        names.sort();
        Ok(names)
    }
}

impl fmt::Debug for S3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3").field("bucket", &self.bucket.name).field("prefix", &self.bucket.root.as_ref()).finish()
    }
}
