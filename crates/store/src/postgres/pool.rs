//! Sharing a few connections among many stacks.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::store::{Result, StoreErrorKind};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};
use tokio_postgres::{Client, Error};

use super::server::{Server, Session};
use crate::fault;

/// How long an unused connection is kept. A server has few, and other runs may be waiting for one.
const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// How often a caller that cannot log in looks for a connection that has come back.
const WAIT_FOR_RETURN: Duration = Duration::from_millis(2);

pub(super) type Outcome<T> = std::result::Result<T, Fault>;
pub(super) type Fault = fault::Fault<Error>;

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Driver(error)
    }
}

pub(super) struct Pool {
    pub(super) server: Arc<Server>,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(Member, Instant)>>,
    permits: Semaphore,
    /// Each open connection holds a clone.
    members: Arc<()>,
}

struct Member {
    session: Session,
    _counted: Arc<()>,
}

impl Pool {
    pub(super) fn new(server: Arc<Server>, size: usize) -> Pool {
        Pool { server, idle: Mutex::default(), permits: Semaphore::new(size), members: Arc::default() }
    }

    /// This pool, closing the connections that go unused. It keeps the last, since a password may have expired by the
    /// time that it is needed again.
    pub(super) fn shrinking(self) -> Arc<Pool> {
        let pool = Arc::new(self);
        let weak = Arc::downgrade(&pool);
        tokio::spawn(async move {
            loop {
                sleep(IDLE_LIMIT / 2).await;
                let Some(pool) = weak.upgrade() else { break };
                let mut idle = pool.idle.lock();
                let last = idle.pop();
                idle.retain(|(_, used)| used.elapsed() < IDLE_LIMIT);
                idle.extend(last);
            }
        });
        pool
    }

    pub(super) fn has_connections(&self) -> bool {
        Arc::strong_count(&self.members) > 1
    }

    /// Where the server refuses a login, this makes do with the connections that it has.
    pub(super) async fn get(&self) -> Result<Connection<'_>> {
        let permit = self.permits.acquire().await.map_err(fault::failed)?;
        let must_share = || self.server.refuses_logins() && self.has_connections();
        loop {
            let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|(it, _)| !it.session.client.is_closed());
            let member = match idle {
                Some((member, _)) => member,
                None if must_share() => {
                    sleep(WAIT_FOR_RETURN).await;
                    continue;
                }
                None => match self.server.connect().await {
                    Err(_) if must_share() => continue,
                    session => Member { session: session?, _counted: self.members.clone() },
                },
            };
            return Ok(Connection { member, pool: self, _permit: permit });
        }
    }
}

/// Goes back to the pool only by [`finish`](Self::finish), so one that was left halfway is closed.
pub(super) struct Connection<'a> {
    member: Member,
    pool: &'a Pool,
    _permit: SemaphorePermit<'a>,
}

impl Connection<'_> {
    pub(super) fn place(&self) -> &str {
        &self.pool.server.place
    }

    pub(super) fn backend(&self) -> Option<i32> {
        self.member.session.backend
    }

    pub(super) fn finish<T>(self, outcome: Outcome<T>) -> Result<T> {
        let outcome = outcome.map_err(|fault| fault.into_store_error(|error| self.pool.server.classify(error)));
        if outcome.as_ref().err().is_none_or(|error| error.kind() == StoreErrorKind::Locked) {
            self.pool.idle.lock().push((self.member, Instant::now()));
        }
        outcome
    }
}

impl Deref for Connection<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.member.session.client
    }
}
