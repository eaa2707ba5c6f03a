//! Which runs an engine has under way.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// By their stacks and their numbers, each with a token that is cancelled when it has ended.
#[derive(Clone, Default)]
pub(crate) struct Running(Arc<Mutex<Runs>>);

#[derive(Default)]
struct Runs {
    begun: u64,
    under_way: BTreeMap<(String, u64), CancellationToken>,
}

/// Dropping it says that the run has ended.
pub(crate) struct UnderWay {
    running: Running,
    name: (String, u64),
    pub ended: CancellationToken,
}

impl Running {
    pub(crate) fn begin(&self, stack: String) -> UnderWay {
        let mut runs = self.0.lock();
        runs.begun += 1;
        let (name, ended) = ((stack, runs.begun), CancellationToken::new());
        runs.under_way.insert(name.clone(), ended.clone());
        UnderWay { running: self.clone(), name, ended }
    }

    pub(crate) fn on(&self, stack: &str) -> Vec<CancellationToken> {
        let of_stack = (stack.to_owned(), 0)..=(stack.to_owned(), u64::MAX);
        self.0.lock().under_way.range(of_stack).map(|(_, ended)| ended.clone()).collect()
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.running.0.lock().under_way.remove(&self.name);
        self.ended.cancel();
    }
}
