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

/// All of a store's connections. Where the server has begun to refuse logins, because it is full or a short-lived
/// password has expired, either kind does the other's work.
pub(super) struct Pools {
    /// For loads and commits.
    work: Pool,
    /// For renewing leases, which must not wait behind a commit. Its one connection stays open.
    renewal: Pool,
}

impl Pools {
    pub(super) fn start(server: Arc<Server>, size: usize) -> Arc<Pools> {
        let pools = Arc::new(Pools { work: Pool::new(server.clone(), size), renewal: Pool::new(server, 1) });
        let weak = Arc::downgrade(&pools);
        tokio::spawn(async move {
            loop {
                sleep(IDLE_LIMIT / 2).await;
                let Some(pools) = weak.upgrade() else { break };
                // One always stays, since the password may have expired by the time that it is needed.
                pools.work.close_unused(!pools.renewal.has_connections());
            }
        });
        pools
    }

    pub(super) fn server(&self) -> &Server {
        &self.work.server
    }

    pub(super) async fn for_work(&self) -> Result<Connection<'_>> {
        self.work.get_or_borrow(&self.renewal).await
    }

    pub(super) async fn for_renewing(&self) -> Result<Connection<'_>> {
        self.renewal.get_or_borrow(&self.work).await
    }

    pub(super) fn is_for_renewal(&self, connection: &Connection<'_>) -> bool {
        std::ptr::eq(connection.pool, &self.renewal)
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

    fn close_unused(&self, keeps_last: bool) {
        let mut idle = self.idle.lock();
        let last = idle.pop_if(|_| keeps_last);
        idle.retain(|(_, used)| used.elapsed() < IDLE_LIMIT);
        idle.extend(last);
    }

    fn has_connections(&self) -> bool {
        Arc::strong_count(&self.members) > 1
    }

    async fn get_or_borrow<'a>(&'a self, other: &'a Pool) -> Result<Connection<'a>> {
        let must_borrow = || self.server.refuses_logins() && !self.has_connections() && other.has_connections();
        if !must_borrow() {
            match self.get().await {
                Err(_) if must_borrow() => {}
                outcome => return outcome,
            }
        }
        other.get().await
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
