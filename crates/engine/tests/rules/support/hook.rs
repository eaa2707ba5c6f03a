//! The hook of scripts. The world logs its calls, and gives them their faults, as it does a provider's.
//!
//! The calls are `after_plan a`, `after_apply a` and `before_delete a1`, followed by the hook's label if
//! it has one. The last two take a second. [`Fault::Partial`] makes an error that taints.
//!
//! A hook with the label `retry` is also called as `after_failure a retry`, and has a change tried three times in all.
//! One with the label `gate` is also called as `before_apply a gate`. One with the label `set-up` sets up new objects.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use stepwright::provider::Call;
use stepwright::{Hook, HookError, HookRequest, Retry, async_trait};

use super::{Fault, Things, World};

thread_local! {
    /// A script is written before there is a world, and each test has a thread of its own.
    static WORLD: RefCell<Weak<World>> = const { RefCell::new(Weak::new()) };
}

pub(super) fn log_to(world: &Arc<World>) {
    WORLD.set(Arc::downgrade(world));
}

pub(super) struct LoggingHook {
    log: Things,
    suffix: String,
}

impl LoggingHook {
    pub(super) fn new(label: Option<&str>) -> LoggingHook {
        let world = WORLD.with_borrow(Weak::upgrade).expect("this thread has no rig");
        LoggingHook { log: Things::of(&world), suffix: label.map(|label| format!(" {label}")).unwrap_or_default() }
    }

    async fn called(&self, text: String, takes: u64, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        match self.log.enter(text + &self.suffix, request.clone(), takes, call).await.map_err(HookError::new)? {
            Some(Fault::Partial) => Err(HookError::new("it is half set up").tainting()),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Hook for LoggingHook {
    async fn after_plan(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.called(format!("after_plan {}", request.urn.name()), 0, request, call).await
    }

    async fn before_apply(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        if self.suffix != " gate" {
            return Ok(());
        }
        self.called(format!("before_apply {}", request.urn.name()), 1, request, call).await
    }

    async fn after_apply(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.called(format!("after_apply {}", request.urn.name()), 1, request, call).await
    }

    fn sets_up(&self) -> bool {
        self.suffix == " set-up"
    }

    async fn before_delete(&self, request: &HookRequest, call: &Call) -> Result<(), HookError> {
        self.called(format!("before_delete {}", request.id.as_str().unwrap_or_default()), 1, request, call).await
    }

    async fn after_failure(&self, request: &HookRequest, call: &Call) -> Result<Retry, HookError> {
        if self.suffix != " retry" {
            return Ok(Retry::No);
        }
        self.called(format!("after_failure {}", request.urn.name()), 1, request, call).await?;
        Ok(if request.errors.len() < 3 { Retry::Yes } else { Retry::No })
    }
}
