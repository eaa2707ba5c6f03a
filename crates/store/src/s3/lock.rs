//! Taking a stack's lock.
//!
//! A living holder rewrites the head several times within its lease. So whoever finds the stack
//! held watches the head: a change shows life, and a whole lease without one frees the lock. Only
//! the watcher's own timer is read, and no two clocks are compared.

use std::time::Duration;

use object_store::UpdateVersion;
use stepwright::store::Result;
use tokio::time::{Instant, sleep};

use super::bucket::{Folder, Seen};
use super::head::{Head, Lock};
use crate::fault;
use crate::remote::{RENEWALS_PER_LEASE, random_tag};

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn take(folder: &Folder, stack: &str, holder: &str, lease: Duration) -> Result<Seen> {
    let mine =
        Lock { holder: holder.into(), tag: random_tag()?, lease_ms: lease.as_millis().try_into().unwrap_or(u64::MAX) };
    let found = match folder.head().await? {
        Some(seen) => Some(wait_until_free(folder, seen).await?),
        None => None,
    };
    let head = found.as_ref().map_or_else(|| Head { stack: stack.into(), ..Head::default() }, |seen| seen.head.clone());
    let head = Head { epoch: head.epoch + 1, lock: Some(mine.clone()), ..head };
    let taken = match folder.put_head(head, found.as_ref().map(|seen| &seen.version)).await? {
        Some(taken) => taken,
        None => match folder.head().await? {
            Some(seen) if seen.head.lock.as_ref() == Some(&mine) => seen,
            seen => {
                return Err(fault::locked(
                    stack,
                    seen.and_then(|seen| seen.head.lock).map(|lock| lock.holder).as_deref(),
                ));
            }
        },
    };
    if taken.head.sequence == 0 {
        check_conditions_hold(folder, &taken.head).await?;
    }
    Ok(taken)
}

async fn wait_until_free(folder: &Folder, first: Seen) -> Result<Seen> {
    let Some(lock) = &first.head.lock else { return Ok(first) };
    let lease = Duration::from_millis(lock.lease_ms);
    let since = Instant::now();
    while since.elapsed() < lease {
        sleep(LONGEST_PAUSE.min(lease / RENEWALS_PER_LEASE / 2)).await;
        let Some(seen) = folder.head().await?.filter(|seen| seen.head.revision != first.head.revision) else {
            continue;
        };
        return match &seen.head.lock {
            Some(lock) => Err(fault::locked(&seen.head.stack, Some(&lock.holder))),
            None => Ok(seen),
        };
    }
    Ok(first)
}

/// Some servers that speak S3's protocol ignore conditions, and there nothing would be locked.
async fn check_conditions_hold(folder: &Folder, head: &Head) -> Result<()> {
    let never = UpdateVersion { e_tag: Some(format!("\"{:032}\"", 0)), version: None };
    match folder.put_head(head.clone(), Some(&never)).await? {
        Some(_) => {
            Err(fault::failed(format_args!("{folder} cannot keep state safely: the server ignores If-Match on writes")))
        }
        None => Ok(()),
    }
}
