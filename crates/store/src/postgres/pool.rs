//! Connections: making them, sharing a few among many stacks, and what their errors mean.

use std::error::Error as _;
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::store::{Result, StoreError, StoreErrorKind};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error};

use super::settings::Settings;
use super::tls::Tls;
use crate::fault;
use crate::remote::random_tag;

/// What the statements rely on, whatever the server's defaults are.
const SESSION_SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

/// How long an unused connection is kept. A server has few, and other runs may be waiting for one.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const FULL_SERVER_PAUSE: Duration = Duration::from_millis(250);

pub(super) type Outcome<T> = std::result::Result<T, Fault>;
pub(super) type Fault = fault::Fault<Error>;

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Driver(error)
    }
}

pub(super) struct Server {
    pub(super) place: String,
    /// An advisory lock that each of our connections shares. It is gone when the process is.
    pub(super) presence: i64,
    config: Config,
    tls: Tls,
}

impl Server {
    pub(super) fn new(settings: &Settings) -> Result<Server> {
        let mut config = settings.driver_config()?;
        // A connection whose peer has vanished must fail well within the time that the engine retries for.
        config
            .keepalives_idle(Duration::from_secs(10))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3);
        config.tcp_user_timeout(Duration::from_secs(25));
        Ok(Server { place: settings.place(), presence: random_tag()?, config, tls: Tls::new(settings)? })
    }

    async fn connect(&self) -> Result<Client> {
        // The driver's own limit is for each host, and ends with the TCP handshake.
        let hosts = u32::try_from(self.config.get_hosts().len()).unwrap_or(u32::MAX);
        let limit = self.config.get_connect_timeout().map_or(Duration::MAX, |limit| limit.saturating_mul(hosts));
        let silent = |_| fault::unavailable(format_args!("{} did not answer within {limit:?}", self.place));
        let began = Instant::now();
        loop {
            match tokio::time::timeout(limit, self.negotiate()).await.map_err(silent)? {
                Err(error) if error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS) && began.elapsed() < limit => {
                    sleep(FULL_SERVER_PAUSE).await;
                }
                done => return done.map_err(|error| self.classify(&error)),
            }
        }
    }

    async fn negotiate(&self) -> std::result::Result<Client, Error> {
        let attempt =
            |mode| async move { self.config.clone().ssl_mode(mode).connect(self.tls.connector.clone()).await };
        let (client, connection) = match (attempt(self.tls.attempts[0]).await, self.tls.attempts.get(1)) {
            (Err(error), Some(other)) if may_be_about_tls(&error) => attempt(*other).await.map_err(|_| error)?,
            (outcome, _) => outcome?,
        };
        tokio::spawn(connection);
        client.batch_execute(&format!("{SESSION_SETTINGS} SELECT pg_advisory_lock_shared({})", self.presence)).await?;
        Ok(client)
    }

    fn classify(&self, error: &Error) -> StoreError {
        // Only the server's main message is shown: its details may quote a row.
        let why = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        let passing = match error.code().map(SqlState::code) {
            // A missing table or column, or a damaged page.
            Some("42P01" | "42703" | "XX001" | "XX002") => return fault::corrupt(&self.place, why),
            // The connection, a rollback, a lack of resources, a lock's timeout, a shutdown, the server's own I/O.
            Some(code) => ["08", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class)),
            None => is_network_fault(error),
        };
        let kind = if passing { StoreErrorKind::Unavailable } else { StoreErrorKind::Failed };
        StoreError::new(kind, format_args!("cannot use the state in {}: {why}", self.place))
    }
}

fn is_network_fault(error: &Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    // A refused certificate comes as invalid data.
    error.is_closed()
        || cause.is_some_and(|cause| !matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput))
}

fn may_be_about_tls(error: &Error) -> bool {
    error.code().map_or(!is_network_fault(error), |code| *code == SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

pub(super) struct Pool {
    pub(super) server: Arc<Server>,
    /// Each with the time of its last use.
    idle: Mutex<Vec<(Client, Instant)>>,
    permits: Semaphore,
}

impl Pool {
    pub(super) fn new(server: Arc<Server>, size: usize) -> Pool {
        Pool { server, idle: Mutex::default(), permits: Semaphore::new(size) }
    }

    /// This pool, closing the connections that go unused.
    pub(super) fn shrinking(self) -> Arc<Pool> {
        let pool = Arc::new(self);
        let weak = Arc::downgrade(&pool);
        tokio::spawn(async move {
            loop {
                sleep(IDLE_LIMIT / 2).await;
                let Some(pool) = weak.upgrade() else { break };
                pool.idle.lock().retain(|(_, used)| used.elapsed() < IDLE_LIMIT);
            }
        });
        pool
    }

    pub(super) async fn get(&self) -> Result<Connection<'_>> {
        let permit = self.permits.acquire().await.map_err(fault::failed)?;
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|(client, _)| !client.is_closed());
        let client = match idle {
            Some((client, _)) => client,
            None => self.server.connect().await?,
        };
        Ok(Connection { client, pool: self, _permit: permit })
    }
}

/// Goes back to the pool only by [`finish`](Self::finish), so one that was left halfway is closed.
pub(super) struct Connection<'a> {
    client: Client,
    pool: &'a Pool,
    _permit: SemaphorePermit<'a>,
}

impl Connection<'_> {
    pub(super) fn place(&self) -> &str {
        &self.pool.server.place
    }

    pub(super) fn finish<T>(self, outcome: Outcome<T>) -> Result<T> {
        let outcome = outcome.map_err(|fault| fault.into_store_error(|error| self.pool.server.classify(error)));
        if outcome.as_ref().err().is_none_or(|error| error.kind() == StoreErrorKind::Locked) {
            self.pool.idle.lock().push((self.client, Instant::now()));
        }
        outcome
    }
}

impl Deref for Connection<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
