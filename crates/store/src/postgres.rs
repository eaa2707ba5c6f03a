//! The store in a PostgreSQL database.
//!
//! Every write is a single statement, so the server never holds a lock while it waits for a
//! client: a process that stalls at any point stands in nobody's way.

mod claim;
mod commit;
mod lease;
mod pool;
mod server;
mod settings;
mod tables;
mod tls;

use std::fmt;
use std::sync::Arc;

use stepwright::async_trait;
use stepwright::store::{Contents, Lease, Result, Store};

use crate::Options;
use lease::{Held, Renewer};
use pool::Pools;
use server::Server;
use settings::Settings;

/// How many connections carry loads and commits, however many stacks are in use.
const CONNECTIONS: usize = 8;

/// Keeps state in PostgreSQL, for any number of stacks and hosts. Clones share their connections.
#[derive(Clone)]
pub struct Postgres {
    pools: Arc<Pools>,
    renewer: Arc<Renewer>,
}

impl Postgres {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE?PARAMETERS`. What the URL leaves
    /// out comes from the `PG*` variables. The tables are made when a stack is first locked.
    ///
    /// ```no_run
    /// # async fn example() -> stepwright::store::Result<()> {
    /// let store = stepwright_store::Postgres::connect("postgres://db.example.com/infra?sslrootcert=system").await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn connect(url: &str) -> Result<Postgres> {
        Postgres::connect_with(url, &Options::new()).await
    }

    /// Like [`connect`](Self::connect), with settings.
    pub async fn connect_with(url: &str, options: &Options) -> Result<Postgres> {
        let settings = Settings::gather(url, options)?;
        let lease = options.lease_given(settings.get("lease"))?;
        let server = Arc::new(crate::blocking(move || Server::new(&settings)).await?);
        let pools = Pools::start(server, CONNECTIONS);
        pools.for_work().await?.finish(Ok(()))?;
        Ok(Postgres { renewer: Renewer::start(pools.clone(), lease), pools })
    }
}

/// The text that a query of another tool's table finds, if it finds a row.
#[cfg(feature = "backends")]
pub(crate) async fn query_text(url: &str, options: &Options, query: &str, parameter: &str) -> Result<Option<String>> {
    let settings = Settings::gather(url, options)?;
    let pool = pool::Pool::new(Arc::new(crate::blocking(move || Server::new(&settings)).await?), 1);
    let row = pool.get().await?.query_opt(query, &[&parameter]).await;
    let text = row.and_then(|row| row.map(|row| row.try_get::<_, Option<String>>(0)).transpose());
    let why =
        |error: tokio_postgres::Error| error.as_db_error().map_or_else(|| error.to_string(), |it| it.message().into());
    Ok(text
        .map_err(|error| crate::fault::failed(format_args!("cannot read {}: {}", pool.server.place, why(error))))?
        .flatten())
}

#[async_trait]
impl Store for Postgres {
    async fn load(&self, stack: &str, prefix: &str) -> Result<Contents> {
        let connection = self.pools.for_work().await?;
        let outcome = tables::load(&connection, stack, prefix).await;
        connection.finish(outcome)
    }

    async fn lock(&self, stack: &str, holder: &str) -> Result<Box<dyn Lease>> {
        Ok(Box::new(Held::take(self.clone(), stack, holder).await?))
    }

    async fn stacks(&self) -> Result<Vec<String>> {
        let connection = self.pools.for_work().await?;
        let outcome = tables::stacks(&connection).await;
        connection.finish(outcome)
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.pools.server().place).finish()
    }
}
