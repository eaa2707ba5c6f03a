//! How many calls a provider with a pool of database connections is given at once.
//!
//! Such a provider may hold one connection while it waits for a second. `postgresql` does so to create a database, and
//! with as many calls as connections, each waits for the others for ever. Terraform's default of ten calls at once
//! hides that, so a program that works there would hang under a higher limit, or beside other runs.

use stepwright::Map;
use stepwright::provider::{Call, ProviderError, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::exchange::cancelled_before_asking;
use crate::for_modules::TERRAFORMS_PARALLELISM;
use crate::schema::Block;

const POOL_SIZE_SETTING: &str = "max_connections";
const CONNECTIONS_FOR_A_CALL: usize = 2;

/// Belongs to a provider's process, as its pool does, and so counts the calls of all the runs that share it.
pub(super) struct Turns(Option<Semaphore>);

impl Turns {
    pub(super) fn new(schema: &Block, settings: &Map) -> Turns {
        let has_pool = schema.property(POOL_SIZE_SETTING).is_some();
        Turns(has_pool.then(|| Semaphore::new(calls_at_once(settings))))
    }

    /// Waits until the provider has room for `call`. The turn lasts until the result is dropped.
    pub(super) async fn take(&self, call: &Call) -> Result<Option<SemaphorePermit<'_>>> {
        let Some(turns) = &self.0 else { return Ok(None) };
        tokio::select! {
            biased;
            turn = turns.acquire() => turn.map(Some).map_err(ProviderError::failed),
            () = call.cancelled() => Err(cancelled_before_asking()),
        }
    }
}

/// A size of zero or less leaves the pool unlimited. The server still has a limit, which is not known here.
fn calls_at_once(settings: &Map) -> usize {
    let size = settings.revealed()[POOL_SIZE_SETTING].as_number().and_then(|size| size.as_i64());
    let size = size.and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
    let most = TERRAFORMS_PARALLELISM.get();
    size.map_or(most, |size| (size / CONNECTIONS_FOR_A_CALL).clamp(1, most))
}

#[cfg(test)]
mod tests {
    use stepwright::Value;

    use super::*;

    #[test]
    fn each_call_has_two_connections_and_there_are_ten_calls_at_most() {
        let with_size = |size: Value| calls_at_once(&Map::new().with(POOL_SIZE_SETTING, size));
        assert_eq!([1, 2, 5, 20, 500, 0, -1].map(|size| with_size(size.into())), [1, 1, 2, 10, 10, 10, 10]);
        assert_eq!(with_size(Value::secret(6)), 3);
        assert_eq!(calls_at_once(&Map::new()), 10);
    }
}
