//! Large workloads for the real engine and a real store, on the [fake cloud](crate::cloud).

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use stepwright::store::Store;
use stepwright::{Context, Engine, EngineBuilder, Error, Map, Output, Program, Resource, program};
use tokio::time::Instant;

use crate::cloud::{Cloud, CloudBuilder, Method};

const LAYERS: usize = 10;

/// How a workload's resources refer to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// Not at all.
    Wide,
    /// Each to the one before.
    Chain,
    /// Ten layers, in which each resource refers to two of the layer before.
    Layered,
    /// Each to as many as three of all that come before.
    Random,
}

/// A graph of fake resources.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepwright::Error> {
/// use stepwright::store::Memory;
/// use stepwright_testkit::stress::{Shape, Workload};
///
/// let phases = Workload::new(Shape::Layered, 100).run(Memory::new(), 64).await?;
/// assert_eq!((phases[0].name, phases[0].steps), ("create", 100));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    shape: Shape,
    resources: usize,
    seed: u64,
    cloud: CloudBuilder,
}

/// How one phase of a workload went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Phase {
    /// `create`, `no-op`, `update` or `destroy`.
    pub name: &'static str,
    /// How long it took.
    pub elapsed: Duration,
    /// The larger of its critical path and its total latency divided by the parallel limit.
    pub lower_bound: Duration,
    /// How many steps it had, those of providers aside.
    pub steps: usize,
}

impl Workload {
    /// This many resources, with no latency.
    pub fn new(shape: Shape, resources: usize) -> Workload {
        Workload { shape, resources, seed: 0, cloud: Cloud::builder().keeps_log(false) }
    }

    /// Draws the references and latencies from this seed.
    pub fn seed(self, seed: u64) -> Workload {
        Workload { seed, cloud: self.cloud.seed(seed), ..self }
    }

    /// Makes each change take this long. A resource takes the same time in every phase.
    pub fn latency(self, latency: RangeInclusive<Duration>) -> Workload {
        Workload { cloud: self.cloud.latency(latency), ..self }
    }

    /// Declares the resources, each with these inputs beside its `fixedUses`.
    pub fn declare(&self, cx: &Context, inputs: &Map) -> Result<Vec<Resource>, Error> {
        let mut declared: Vec<Resource> = Vec::with_capacity(self.resources);
        let fixed_uses: Arc<str> = "fixedUses".into();
        for (index, dependencies) in self.graph().enumerate() {
            let references = match dependencies[..] {
                [] => None,
                [only] => Some(declared[only].id()),
                _ => Some(Output::list(dependencies.iter().map(|&it| declared[it].id()))),
            };
            let resource = cx
                .resource("fake:Thing", &name(index))
                .set_all(inputs.clone())
                .set_all(references.map(|references| (fixed_uses.clone(), references)));
            declared.push(resource.declare()?);
        }
        Ok(declared)
    }

    /// Creates the resources, runs again with no change, updates them all and destroys them, in the
    /// stack `stress/stress`. The cloud is new, so the store must not have resources in that stack.
    pub async fn run(&self, store: impl Store, parallel: usize) -> Result<Vec<Phase>, Error> {
        self.run_on(Engine::builder().store(store), parallel).await
    }

    /// Like [`run`](Self::run), on an engine that has a store and any other settings, such as the
    /// [key service](EngineBuilder::keys) that a shared store needs.
    pub async fn run_on(&self, engine: EngineBuilder, parallel: usize) -> Result<Vec<Phase>, Error> {
        let cloud = self.cloud.clone().build();
        let engine = engine.factory("fake", cloud.clone()).parallel(parallel).build()?;
        let stack = engine.stack("stress", "stress")?;
        let (first, second) = (self.program(1), self.program(2));
        let bound = self.lower_bound(&cloud, parallel);
        let operations = [
            ("create", stack.up(&first), bound),
            ("no-op", stack.up(&first), Duration::ZERO),
            ("update", stack.up(&second), bound),
            ("destroy", stack.destroy(), bound),
        ];
        let mut phases = Vec::new();
        for (name, operation, lower_bound) in operations {
            let began = Instant::now();
            let report = operation.await?;
            let elapsed = began.elapsed();
            let steps = report.steps.iter().filter(|step| !step.urn().is_provider()).count();
            phases.push(Phase { name, elapsed, lower_bound, steps });
        }
        engine.shutdown().await;
        Ok(phases)
    }

    fn program(&self, value: i64) -> Program {
        let (workload, inputs) = (self.clone(), Map::from([("value", value)]));
        program(move |cx| std::future::ready(workload.declare(&cx, &inputs).map(drop).map_err(Into::into)))
    }

    /// For each resource in turn, the earlier ones that it refers to.
    fn graph(&self) -> impl Iterator<Item = Vec<usize>> + use<> {
        let (shape, width) = (self.shape, self.resources.div_ceil(LAYERS));
        let mut random = fastrand::Rng::with_seed(self.seed);
        (0..self.resources).map(move |index| {
            let (count, among): (usize, Range<usize>) = match shape {
                Shape::Wide => (0, 0..0),
                Shape::Chain => (1, index.saturating_sub(1)..index),
                Shape::Layered => (2, (index / width).saturating_sub(1) * width..index / width * width),
                Shape::Random => (random.usize(..=3), 0..index),
            };
            let mut chosen = Vec::new();
            while chosen.len() < count.min(among.len()) {
                let drawn = random.usize(among.clone());
                chosen.extend((!chosen.contains(&drawn)).then_some(drawn));
            }
            chosen
        })
    }

    fn lower_bound(&self, cloud: &Cloud, parallel: usize) -> Duration {
        let (mut ends, mut total) = (Vec::<Duration>::with_capacity(self.resources), Duration::ZERO);
        for (index, dependencies) in self.graph().enumerate() {
            let latency = cloud.latency_of(&name(index), Method::Create);
            ends.push(dependencies.iter().map(|&it| ends[it]).max().unwrap_or_default() + latency);
            total += latency;
        }
        ends.into_iter().max().unwrap_or_default().max(total.div_f64(parallel as f64))
    }
}

fn name(index: usize) -> String {
    format!("r{index}")
}
