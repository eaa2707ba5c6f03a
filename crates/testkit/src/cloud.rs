//! A cloud in memory, which is slow, unreliable and strict on demand.
//!
//! It serves any type of the package `fake`, such as `fake:Thing`. An object's outputs are its
//! inputs and a `revision` that each update raises. These inputs have a meaning:
//!
//! | Input | Meaning | A change is |
//! |---|---|---|
//! | `uses` | An id, or a list of ids, that the object refers to | an update |
//! | `fixedUses` | The same | a replacement |
//! | `within` | The id of an object whose deletion takes this one with it | a replacement |
//! | `fixed` | Anything | a replacement |
//! | `uniqueName` | A name that one object of a region has at a time. A create overwrites the object with that name, and a delete takes whichever has it | a replacement |
//! | `deleteFirst` | `true` prefers deleting the old object before making its replacement | an update |
//! | any other | Anything | an update |
//!
//! As a [`Factory`](stepwright::provider::Factory) it takes the setting `region`. A provider sees
//! only the objects of its region, so changing that replaces them.
//!
//! The cloud [refuses](Refusal) what a real one would, and [records](Record) every call, so that a
//! test can judge the engine by what the cloud saw. Latency passes on tokio's clock.

mod fault;
mod log;
mod provider;
mod things;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepwright::{Map, Urn, Value};

pub use fault::Fault;
pub use log::{Method, Record};
pub use things::{Refusal, Thing};

use fault::Faults;
use log::Log;
use things::Things;

/// A fake cloud, and its provider. Clones share their objects.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepwright::Error> {
/// use stepwright::{Engine, program, store::Memory};
/// use stepwright_testkit::cloud::{Cloud, Fault, Method};
///
/// let cloud = Cloud::builder().build();
/// let engine = Engine::builder().factory("fake", cloud.clone()).store(Memory::new()).build()?;
/// let program = program(|cx| async move {
///     let network = cx.resource("fake:Thing", "network").declare()?;
///     cx.resource("fake:Thing", "server").set("fixedUses", network.id()).declare()?;
///     Ok(())
/// });
///
/// cloud.inject("server", Method::Create, Fault::Fail);
/// assert!(engine.stack("shop", "dev")?.up(&program).await.is_err());
/// assert_eq!(cloud.things().len(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Cloud {
    shared: Arc<Shared>,
    region: Value,
}

#[derive(Debug)]
struct Shared {
    settings: CloudBuilder,
    things: Mutex<Things>,
    faults: Mutex<Faults>,
    log: Log,
}

/// Describes a [`Cloud`]. By default it answers at once, keeps a log and honours idempotency keys.
#[derive(Clone, Debug)]
#[must_use]
pub struct CloudBuilder {
    seed: u64,
    latency: RangeInclusive<Duration>,
    look_latency: RangeInclusive<Duration>,
    keeps_log: bool,
    honours_keys: bool,
}

impl CloudBuilder {
    /// Draws latencies and random faults from this seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes this long for a create, update or delete. Each resource's time is drawn once, by its
    /// name. The change takes effect halfway through.
    pub fn latency(self, latency: RangeInclusive<Duration>) -> Self {
        Self { latency, ..self }
    }

    /// Takes this long for a plan, read or import.
    pub fn look_latency(self, look_latency: RangeInclusive<Duration>) -> Self {
        Self { look_latency, ..self }
    }

    /// Says whether to record calls.
    pub fn keeps_log(self, keeps_log: bool) -> Self {
        Self { keeps_log, ..self }
    }

    /// Says whether a create that is repeated with its idempotency key gives the first one's object.
    pub fn honours_keys(self, honours_keys: bool) -> Self {
        Self { honours_keys, ..self }
    }

    /// The cloud, with nothing in it.
    pub fn build(self) -> Cloud {
        let (faults, log) = (Mutex::new(Faults::new(self.seed)), Log::new(self.keeps_log));
        let shared = Shared { settings: self, things: Mutex::default(), faults, log };
        Cloud { shared: Arc::new(shared), region: Value::Null }
    }
}

impl Cloud {
    /// Starts to describe a cloud.
    pub fn builder() -> CloudBuilder {
        let none = Duration::ZERO..=Duration::ZERO;
        CloudBuilder { seed: 0, latency: none.clone(), look_latency: none, keeps_log: true, honours_keys: true }
    }

    /// Every object, oldest first.
    pub fn things(&self) -> Vec<Thing> {
        self.shared.things.lock().all().cloned().collect()
    }

    /// Makes an object with these inputs behind the engine's back, in no region, and gives its id.
    pub fn add(&self, urn: &Urn, inputs: &Map) -> Result<String, Refusal> {
        self.shared.things.lock().create(urn, &Value::Null, inputs, None).map(|(thing, _)| thing.id())
    }

    /// Changes an input of an object behind the engine's back. False if there is no such object.
    pub fn drift(&self, id: &str, input: &str, value: impl Into<Value>) -> bool {
        self.shared.things.lock().drift(id, input, value.into())
    }

    /// Deletes an object behind the engine's back, even one in use. False if there is none.
    pub fn vanish(&self, id: &str) -> bool {
        self.shared.things.lock().vanish(id)
    }

    /// Spoils one call of this method for the resource with this name. Faults for the same name and
    /// method are used in the order given.
    pub fn inject(&self, name: &str, method: Method, fault: Fault) {
        self.shared.faults.lock().scripted.push((name.into(), method, fault));
    }

    /// From now on spoils this share of changes, and a quarter as many other calls, with faults of
    /// every kind.
    pub fn set_fault_rate(&self, rate: f64) {
        self.shared.faults.lock().rate = rate;
    }

    /// Spoils no more calls: forgets the faults that are still to come, and the rate.
    pub fn calm(&self) {
        let mut faults = self.shared.faults.lock();
        (faults.scripted, faults.rate) = (Vec::new(), 0.0);
    }

    /// Takes the calls that have ended since the log was last taken, in the order of their ending.
    pub fn take_log(&self) -> Vec<Record> {
        self.shared.log.take()
    }

    /// The next number of the count that stamps [records](Record), to place other events among them.
    pub fn tick(&self) -> u64 {
        self.shared.log.tick()
    }

    /// How long this method takes for the resource with this name: whole milliseconds, as tokio's
    /// clock counts them.
    pub fn latency_of(&self, name: &str, method: Method) -> Duration {
        let settings = &self.shared.settings;
        let range = if method.is_change() { &settings.latency } else { &settings.look_latency };
        let (least, most) = (range.start().as_millis() as u64, range.end().as_millis() as u64);
        if most <= least {
            return Duration::from_millis(least);
        }
        Duration::from_millis(fastrand::Rng::with_seed(digest((settings.seed, name))).u64(least..=most))
    }
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
