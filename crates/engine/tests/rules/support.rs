//! What every test uses: programs as text, a world of objects, a watched store, and the checker.

#[macro_use]
mod case;
mod hook;
mod script;
mod seen;
mod store;
mod world;

use std::sync::Arc;
use std::time::Duration;

use stepwright::keys::RawKey;
use stepwright::{Engine, EngineBuilder, Report, Stack};
use tempfile::TempDir;

pub(crate) use case::{Case, check, given, start};
pub(crate) use script::script;
pub(crate) use seen::{Seen, said, state_of, steps_of};
pub(crate) use store::Watched;
pub(crate) use world::{Fault, Things, World};

pub(crate) const KEY: [u8; 32] = [7; 32];

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// One statement for each number below `count`.
pub(crate) fn each(count: usize, statement: impl Fn(usize) -> String) -> String {
    (0..count).map(|place| statement(place) + "; ").collect()
}

/// The stack `shop/dev`, with all that is around it.
pub(crate) struct Rig {
    pub world: Arc<World>,
    pub store: Watched,
    pub stack: Stack,
    pub folder: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Rig {
        Rig::with(|engine| engine)
    }

    pub(crate) fn with(adjust: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Rig {
        let (store, folder) = (Watched::new(), TempDir::new().unwrap());
        let world = World::beside(store.clone());
        hook::log_to(&world);
        let stack = stack_on(adjust(builder(&world, &store)), &folder);
        Rig { world, store, stack, folder }
    }

    /// The same stack as another process would have it.
    pub(crate) fn reopened(&self, adjust: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Stack {
        stack_on(adjust(builder(&self.world, &self.store)), &self.folder)
    }

    /// Another stack of the same engine.
    pub(crate) fn sibling(&self, name: &str) -> Stack {
        self.stack.engine().stack("shop", name).unwrap().in_folder(&self.folder)
    }

    pub(crate) async fn up(&self, program: &str) -> Report {
        self.stack.up(&script(program)).await.unwrap()
    }

    pub(crate) async fn state(&self) -> Vec<String> {
        state_of(&self.stack.snapshot().await.unwrap())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.store.violations(), [""; 0]);
        }
    }
}

fn builder(world: &Arc<World>, store: &Watched) -> EngineBuilder {
    Engine::builder()
        .store(store.clone())
        .keys(RawKey::new(&KEY))
        .actor("tester")
        .factory("t", Things::of(world))
        .factory("t-beta", Things::of(world))
}

fn stack_on(engine: EngineBuilder, folder: &TempDir) -> Stack {
    engine.build().unwrap().stack("shop", "dev").unwrap().in_folder(folder)
}
