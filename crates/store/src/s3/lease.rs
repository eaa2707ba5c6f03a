//! Holding a stack: commits, renewals and the release, each a conditional write of the head.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use stepwright::async_trait;
use stepwright::store::{Batch, Lease, Result};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::bucket::{Folder, Seen};
use super::head::{Head, Lock};
use super::segment::{self, Merge, Segment};
use crate::remote::{Attempts, RENEWALS_PER_LEASE};
use crate::{blocking, fault};

/// How often one write of the head may find that an earlier one, thought failed, went through.
const WRITE_ATTEMPTS: usize = 5;

enum Merged {
    /// What a head then lists.
    Segments(Vec<Segment>),
    /// One that was to be merged is not there.
    Missing(Segment),
}

/// What a holder shares with the task that renews its lease.
struct LeaseState {
    folder: Folder,
    lock: Option<Lock>,
    longest_tail: usize,
    /// The newest head that we know of. The mutex puts our own writes in order.
    seen: Mutex<Seen>,
}

impl LeaseState {
    /// Replaces the head with what `change` makes of it, unless that is nothing. Returns the result.
    async fn update(&self, change: impl Fn(&Head) -> Result<Option<Head>>) -> Result<Head> {
        let mut seen = self.seen.lock().await;
        for _ in 0..WRITE_ATTEMPTS {
            let Some(next) = change(&seen.head)? else { return Ok(seen.head.clone()) };
            if let Some(written) = self.folder.put_head(next, Some(&seen.version)).await? {
                *seen = written;
                return Ok(seen.head.clone());
            }
            *seen = self.reread().await?;
        }
        Err(fault::unavailable(format_args!("{} keeps refusing a conditional write", self.folder)))
    }

    async fn reread(&self) -> Result<Seen> {
        self.folder
            .head()
            .await?
            .ok_or_else(|| fault::failed(format_args!("{} was removed while this run was using it", self.folder)))
    }

    fn holds(&self, head: &Head) -> bool {
        head.lock == self.lock
    }

    /// Whether the batch has yet to be applied to `head`. Fails if it may not be.
    fn is_due(&self, head: &Head, batch: &Batch, tag: i64) -> Result<bool> {
        if head.tag == tag {
            Ok(false)
        } else if !self.holds(head) {
            Err(fault::lock_lost(&head.stack))
        } else if head.sequence != batch.expected {
            Err(fault::out_of_sequence(&head.stack, head.sequence, batch.expected))
        } else {
            Ok(true)
        }
    }

    async fn commit(&self, batch: &Arc<Batch>, tag: i64) -> Result<()> {
        let before = self.seen.lock().await.head.clone();
        if !self.is_due(&before, batch, tag)? {
            return Ok(());
        }
        let added = before.tail.len() + segment::size_of(batch);
        // The first commit always makes a segment, so that segments with no head show that the head was lost.
        let (segments, tail) = if added <= self.longest_tail && !before.segments.is_empty() {
            let tail = segment::append(&before.tail, batch)?;
            (before.segments.clone(), tail.ok_or_else(|| self.folder.unreadable())?)
        } else {
            match self.write_merged(&before, Merge::plan(&before.segments, added), batch).await? {
                Merged::Segments(segments) => (segments, Bytes::new()),
                // That is harmless if a later lock holder, or an earlier attempt at this batch, merged it away.
                // Otherwise the store is damaged.
                Merged::Missing(missing) => {
                    let due = self.is_due(&self.reread().await?.head, batch, tag)?;
                    return if due { Err(self.folder.lacks(&missing)) } else { Ok(()) };
                }
            }
        };
        let applied = |head: &Head| {
            let (segments, tail) = (segments.clone(), tail.clone());
            Head { sequence: head.sequence + 1, tag, segments, tail, ..head.clone() }
        };
        self.update(|head| Ok(self.is_due(head, batch, tag)?.then(|| applied(head)))).await?;
        let replaced: Vec<_> = before.segments.into_iter().filter(|it| !segments.contains(it)).collect();
        self.folder.discard(&replaced).await;
        Ok(())
    }

    /// Creates the segment that `merge` makes with the head's tail and the batch.
    async fn write_merged(&self, head: &Head, merge: Merge, batch: &Arc<Batch>) -> Result<Merged> {
        let (kept, replaced) = head.segments.split_at(merge.from);
        let layers = self.folder.read_segments(replaced).await?;
        if let Some(lost) = layers.iter().position(Option::is_none) {
            return Ok(Merged::Missing(replaced[lost].clone()));
        }
        let layers: Vec<_> = layers.into_iter().flatten().chain([head.tail.clone()]).collect();
        let batch = batch.clone();
        let bytes = blocking(move || merge.encode(&layers, &batch)).await?.ok_or_else(|| self.folder.unreadable())?;
        Ok(Merged::Segments([kept, &[self.folder.create_segment(head.epoch, merge.tier, bytes).await?]].concat()))
    }

    /// Joins the latest segments, if this holder has added any, since each costs every later load a request.
    async fn compact(&self) -> Result<()> {
        let before = self.seen.lock().await.head.clone();
        let merge = Merge::of_latest(&before.segments, before.epoch);
        if !self.holds(&before) || !has_own_segment(&before) || before.segments.len() - merge.from < 2 {
            return Ok(());
        }
        let no_change = Arc::new(Batch::new(before.sequence, Vec::new(), Vec::new()));
        let segments = match self.write_merged(&before, merge, &no_change).await? {
            Merged::Segments(segments) => segments,
            Merged::Missing(missing) => return Err(self.folder.lacks(&missing)),
        };
        // A commit that was thought to have failed may have landed since.
        let is_unchanged = |head: &Head| self.holds(head) && head.sequence == before.sequence;
        let compacted = |head: &Head| Head { segments: segments.clone(), tail: Bytes::new(), ..head.clone() };
        self.update(|head| Ok(is_unchanged(head).then(|| compacted(head)))).await.map(drop)
    }

    /// The head stays, as that of a stack that was never written. A delete of it could not be fenced, and if it were
    /// delayed it might take the head of a later stack with this name.
    async fn remove(&self, expected: u64) -> Result<()> {
        let emptied = |head: &Head| match head.sequence {
            _ if !self.holds(head) => Err(fault::lock_lost(&head.stack)),
            0 => Ok(None),
            sequence if sequence != expected => Err(fault::out_of_sequence(&head.stack, sequence, expected)),
            _ => Ok(Some(Head { sequence: 0, tag: 0, segments: Vec::new(), tail: Bytes::new(), ..head.clone() })),
        };
        self.folder.sweep(&self.update(emptied).await?).await;
        Ok(())
    }

    async fn renew(self: Arc<Self>, lease: Duration) {
        loop {
            tokio::time::sleep(lease / RENEWALS_PER_LEASE).await;
            // After a fault the next round tries again.
            let renewed = self.update(|head| Ok(self.holds(head).then(|| head.clone()))).await;
            if renewed.is_ok_and(|head| !self.holds(&head)) {
                break;
            }
        }
    }

    async fn release(self: Arc<Self>) -> Result<()> {
        let head = self.update(|head| Ok(self.holds(head).then(|| Head { lock: None, ..head.clone() }))).await?;
        if head.lock.is_none() && has_own_segment(&head) {
            self.folder.sweep(&head).await;
        }
        Ok(())
    }
}

/// Whether the head lists a segment that its latest holder wrote. Only such a holder tidies up: one that found damage
/// must leave all as it is.
fn has_own_segment(head: &Head) -> bool {
    head.segments.iter().any(|segment| segment.is_of(head.epoch))
}

pub(super) struct Held {
    state: Arc<LeaseState>,
    attempts: Attempts,
    /// Present until the lease is released.
    renewal: Option<AbortOnDropHandle<()>>,
}

impl Held {
    pub(super) fn new(folder: Folder, seen: Seen, lease: Duration, longest_tail: usize) -> Held {
        let state = Arc::new(LeaseState { folder, lock: seen.head.lock.clone(), longest_tail, seen: Mutex::new(seen) });
        let renewal = AbortOnDropHandle::new(tokio::spawn(state.clone().renew(lease)));
        Held { state, attempts: Attempts::default(), renewal: Some(renewal) }
    }
}

#[async_trait]
impl Lease for Held {
    async fn commit(&mut self, batch: Arc<Batch>) -> Result<()> {
        let tag = self.attempts.tag(&batch)?;
        self.state.commit(&batch, tag).await.inspect(|()| self.attempts.succeeded())
    }

    async fn remove(&mut self, expected: u64) -> Result<()> {
        self.state.remove(expected).await
    }

    async fn release(mut self: Box<Self>) -> Result<()> {
        // This only speeds up later loads, which will report any damage that it has met.
        let _ = self.state.compact().await;
        self.renewal = None;
        self.state.clone().release().await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.renewal.take().is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.state.clone().release());
        }
    }
}
