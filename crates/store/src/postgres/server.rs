//! Logging in to the server, and what its errors mean.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::store::{Result, StoreError, StoreErrorKind};
use tokio::time::{Instant, sleep};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};

use super::settings::Settings;
use super::tls::Tls;
use crate::fault;
use crate::remote::random_tag;

/// What the statements rely on, whatever the server's defaults are.
const SESSION_SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

const FULL_SERVER_PAUSE: Duration = Duration::from_millis(250);

/// How long a refused login is remembered. Many in a row can lock an account.
const REFUSAL_MEMORY: Duration = Duration::from_secs(60);

pub(super) struct Server {
    pub(super) place: String,
    /// An advisory lock that each of our connections shares. It is gone when the process is.
    pub(super) presence: i64,
    config: Config,
    wanted: &'static [TargetSessionAttrs],
    tls: Tls,
    last_refusal: Mutex<Option<Instant>>,
    /// Each open session holds a clone.
    sessions: Arc<()>,
}

pub(super) struct Session {
    pub(super) client: Client,
    /// The server's process that answered at the login.
    pub(super) backend: Option<i32>,
    _counted: Arc<()>,
}

impl Server {
    pub(super) fn new(settings: &Settings) -> Result<Server> {
        Ok(Server {
            place: settings.place(),
            presence: random_tag()?,
            config: settings.driver_config()?,
            wanted: settings.wanted_servers()?,
            tls: Tls::new(settings)?,
            last_refusal: Mutex::default(),
            sessions: Arc::default(),
        })
    }

    /// Whether it has lately refused a login, as it does once a short-lived password has expired, or when it is full.
    pub(super) fn refuses_logins(&self) -> bool {
        self.last_refusal.lock().is_some_and(|time| time.elapsed() < REFUSAL_MEMORY)
    }

    pub(super) async fn connect(&self) -> Result<Session> {
        // The driver's own limit is for each host, and ends with the TCP handshake.
        let hosts = u32::try_from(self.config.get_hosts().len() * self.wanted.len()).unwrap_or(u32::MAX);
        let limit = self.config.get_connect_timeout().map_or(Duration::MAX, |limit| limit.saturating_mul(hosts));
        let silent = |_| fault::unavailable(format_args!("{} did not answer within {limit:?}", self.place));
        let began = Instant::now();
        loop {
            let outcome = tokio::time::timeout(limit, self.find_host()).await.map_err(silent)?;
            let code = outcome.as_ref().err().and_then(Error::code);
            let is_full = code == Some(&SqlState::TOO_MANY_CONNECTIONS);
            // To wait for room while holding a connection might be to wait for others that do the same.
            let can_make_do = Arc::strong_count(&self.sessions) > 1;
            if is_full && !can_make_do && began.elapsed() < limit {
                sleep(FULL_SERVER_PAUSE).await;
                continue;
            }
            let is_refused = (is_full && can_make_do) || code.is_some_and(|it| it.code().starts_with("28"));
            *self.last_refusal.lock() = is_refused.then(Instant::now);
            return outcome.map_err(|error| self.classify(&error));
        }
    }

    async fn find_host(&self) -> std::result::Result<Session, Error> {
        match (self.negotiate(self.wanted[0]).await, self.wanted.get(1)) {
            (Err(error), Some(other)) if is_network_fault(&error) => self.negotiate(*other).await,
            (outcome, _) => outcome,
        }
    }

    async fn negotiate(&self, wanted: TargetSessionAttrs) -> std::result::Result<Session, Error> {
        let attempt = |mode| async move {
            self.config.clone().target_session_attrs(wanted).ssl_mode(mode).connect(self.tls.connector.clone()).await
        };
        let (client, connection) = match (attempt(self.tls.attempts[0]).await, self.tls.attempts.get(1)) {
            (Err(error), Some(other)) if may_be_about_tls(&error) => attempt(*other).await.map_err(|_| error)?,
            (outcome, _) => outcome?,
        };
        tokio::spawn(connection);
        let begin = format!("{SESSION_SETTINGS} SELECT pg_backend_pid(), pg_advisory_lock_shared({})", self.presence);
        let backend = client.simple_query(&begin).await?.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
            _ => None,
        });
        Ok(Session { client, backend, _counted: self.sessions.clone() })
    }

    pub(super) fn classify(&self, error: &Error) -> StoreError {
        // Only the server's main message is shown: its details may quote a row.
        let why = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        let passing = match error.code().map(SqlState::code) {
            // A missing table or column, or a damaged page.
            Some("42P01" | "42703" | "XX001" | "XX002") => return fault::corrupt(&self.place, why),
            // The connection, a server that is a standby for now, a rollback, a lack of resources, a lock's timeout, a
            // shutdown, the server's own I/O.
            Some(code) => ["08", "25006", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class)),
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
