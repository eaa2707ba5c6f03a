//! Settings for the remote stores.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use stepwright::store::Result;

use crate::fault;

const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// Settings for the PostgreSQL and S3 stores.
///
/// ```
/// use std::time::Duration;
///
/// let options = stepwright_store::Options::new().lease(Duration::from_secs(5)).environment([("PGUSER", "deploy")]);
/// ```
#[derive(Clone, Default)]
pub struct Options {
    lease: Option<Duration>,
    environment: Option<BTreeMap<String, String>>,
}

impl Options {
    /// A lease of 15 seconds, and the process's environment.
    pub fn new() -> Options {
        Options::default()
    }

    /// How long a silent holder keeps its lock, from 100 ms to an hour. A URL's `lease` overrides it.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Options {
        self.lease = Some(lease);
        self
    }

    /// The variables to read in place of the process's environment.
    #[must_use]
    pub fn environment(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Options {
        self.environment = Some(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        self
    }

    /// The variables that are set and not empty.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.environment.clone().unwrap_or_else(|| {
            let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
                name.into_string().ok().zip(value.into_string().ok())
            };
            std::env::vars_os().filter_map(text).collect()
        });
        variables.retain(|_, value| !value.is_empty());
        variables
    }

    pub(crate) fn lease_given(&self, in_url: Option<&str>) -> Result<Duration> {
        let lease = match in_url {
            Some(text) => text.parse::<jiff::SignedDuration>().ok().and_then(|lease| lease.try_into().ok()),
            None => Some(self.lease.unwrap_or(DEFAULT_LEASE)),
        };
        lease
            .filter(|lease| (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(lease))
            .ok_or_else(|| fault::failed("the store's lease must be from 100ms to 1h, written like lease=15s"))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("lease", &self.lease).finish_non_exhaustive()
    }
}
