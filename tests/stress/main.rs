//! Ten thousand fake resources of each shape through their whole life on SQLite, judged by the
//! cloud's log and by the moments at which commits became durable.

mod durable;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use stepwright::store::Memory;
use stepwright::{Answer, Engine, Map, Operation, Program, Report, Stack, program};
use stepwright_store::Sqlite;
use stepwright_testkit::cloud::{Cloud, Method, Record, Thing};
use stepwright_testkit::stress::{Shape, Workload};
use stepwright_tests::{Watched, most_at_once, overlapping};

use durable::Durable;

const RESOURCES: usize = 10_000;
const PARALLEL: usize = 64;
const LATENCY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
enum Order {
    CreateFirst,
    DeleteFirst,
}

struct Bench {
    shape: Shape,
    cloud: Cloud,
    durable: Arc<Durable>,
    stack: Stack,
}

impl Bench {
    /// A program that notes each answer as it comes.
    fn program(&self, inputs: &Map) -> Program {
        let (workload, inputs, durable) = (Workload::new(self.shape, RESOURCES), inputs.clone(), self.durable.clone());
        program(move |cx| {
            let (declared, durable) = (workload.declare(&cx, &inputs), durable.clone());
            async move {
                let declared = declared?;
                let answers = declared.iter().filter(|_| !cx.is_preview()).map(async |resource| {
                    let Answer::Done(answer) = cx.answer(resource).await else {
                        panic!("{resource:?} did not succeed")
                    };
                    let is_durable = durable.result(answer.id.as_str().unwrap(), &answer.outputs).is_some();
                    assert!(is_durable, "{resource:?} was answered before its commit");
                });
                join_all(answers).await;
                Ok(())
            }
        })
    }

    /// Runs one phase, in which the cloud must see exactly these changes to each resource, in order.
    async fn phase(&self, operation: Operation<Report>, changes: &[Method]) {
        let before = self.cloud.things();
        self.cloud.take_log();
        operation.await.unwrap();
        let log = self.cloud.take_log();

        assert_eq!(log.iter().find_map(|call| call.refusal.as_ref()), None);
        let overlap = overlapping(&log, |call| Some(&call.urn));
        assert!(overlap.is_none(), "two calls at once for one resource: {overlap:?}");
        let most = most_at_once(&log);
        assert!(most <= PARALLEL, "{most} calls at once");
        if self.shape != Shape::Chain && !changes.is_empty() {
            assert_eq!(most, PARALLEL, "the parallel limit was not reached");
        }

        let log: Vec<Record> = log.into_iter().filter(|call| call.method.is_change()).collect();
        let mut seen: HashMap<_, Vec<Method>> = HashMap::new();
        log.iter().for_each(|call| seen.entry(&call.urn).or_default().push(call.method));
        assert_eq!(seen.len(), if changes.is_empty() { 0 } else { RESOURCES });
        assert_eq!(seen.iter().find(|(_, seen)| *seen != changes), None, "expected {changes:?}");
        self.check_order(&log, &before, &self.cloud.things());
    }

    fn check_order(&self, changes: &[Record], before: &[Thing], after: &[Thing]) {
        let calls: HashMap<&str, &Record> = changes.iter().map(|call| (call.id.as_str().unwrap(), call)).collect();
        let began = |id: &str| calls.get(id).map(|call| call.began);
        let earlier = |first: Option<u64>, then: u64| first.is_some_and(|first| first < then);
        for call in changes {
            assert!(earlier(self.durable.take_intent(call), call.began), "no durable intent before {call:?}");
        }
        let outputs: HashMap<String, &Map> = after.iter().map(|thing| (thing.id(), &thing.outputs)).collect();
        for (user, began) in after.iter().filter_map(|thing| Some((thing, began(&thing.id())?))) {
            for used in user.references() {
                let durable = self.durable.result(used, outputs[used]);
                assert!(earlier(durable, began), "{} began before {used} was durable", user.urn);
            }
        }
        for user in before {
            for used in user.references().filter(|used| !outputs.contains_key(*used)) {
                let durable = self.durable.deletion(&user.id());
                assert!(earlier(durable, calls[used].began), "{used} was deleted ahead of {}", user.urn);
            }
        }
    }
}

/// The replacement in the `planned` order follows a preview's plan, and the other has none.
/// The cloud's latency passes in virtual time, so the load on the machine changes nothing.
async fn whole_life(shape: Shape, planned: Order, references: std::ops::RangeInclusive<usize>) {
    use Method::{Create, Delete, Update};

    let folder = tempfile::tempdir().unwrap();
    let cloud = Cloud::builder().latency(LATENCY..=LATENCY).build();
    let durable = Arc::new(Durable::new(cloud.clone()));
    let store = Watched::new(Sqlite::open(folder.path()).await.unwrap(), durable.clone());
    let engine = Engine::builder().factory("fake", cloud.clone()).store(store).parallel(PARALLEL).build().unwrap();
    let bench = Bench { shape, cloud, durable, stack: engine.stack("stress", "test").unwrap() };
    let stack = &bench.stack;

    let inputs = Map::from([("value", 1)]);
    bench.phase(stack.up(&bench.program(&inputs)), &[Create]).await;
    assert!(references.contains(&bench.cloud.things().iter().flat_map(Thing::references).count()));
    bench.phase(stack.up(&bench.program(&inputs)), &[]).await;
    let inputs = inputs.with("value", 2);
    bench.phase(stack.up(&bench.program(&inputs)), &[Update]).await;

    for (order, changes) in [(Order::CreateFirst, [Create, Delete]), (Order::DeleteFirst, [Delete, Create])] {
        let delete_first = order == Order::DeleteFirst;
        let program = bench.program(&inputs.with("deleteFirst", delete_first).with("fixed", delete_first));
        let mut up = stack.up(&program);
        if order == planned {
            up = up.plan(stack.preview(&program).await.unwrap());
        }
        bench.phase(up, &changes).await;
    }

    bench.phase(stack.destroy(), &[Delete]).await;
    assert!(bench.cloud.things().is_empty());
    assert!(stack.snapshot().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn wide() {
    whole_life(Shape::Wide, Order::CreateFirst, 0..=0).await;
}

#[tokio::test(start_paused = true)]
async fn chain() {
    whole_life(Shape::Chain, Order::DeleteFirst, RESOURCES - 1..=RESOURCES - 1).await;
}

#[tokio::test(start_paused = true)]
async fn layered() {
    let references = 2 * (RESOURCES - RESOURCES / 10);
    whole_life(Shape::Layered, Order::DeleteFirst, references..=references).await;
}

#[tokio::test(start_paused = true)]
async fn random() {
    whole_life(Shape::Random, Order::CreateFirst, RESOURCES..=2 * RESOURCES).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_workload_runs_on_many_threads() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path()).await.unwrap();
    let phases = Workload::new(Shape::Random, 1_000).run(store, PARALLEL).await.unwrap();
    let steps: Vec<_> = phases.iter().map(|phase| (phase.name, phase.steps)).collect();
    assert_eq!(steps, [("create", 1_000), ("no-op", 1_000), ("update", 1_000), ("destroy", 1_000)]);
}

#[tokio::test(start_paused = true)]
async fn the_lower_bound_is_the_critical_path_or_the_total_over_the_limit() {
    for (shape, rounds) in [(Shape::Chain, 100), (Shape::Wide, 25)] {
        let phases = Workload::new(shape, 100).latency(LATENCY..=LATENCY).run(Memory::new(), 4).await.unwrap();
        let times: Vec<_> = phases.iter().map(|phase| (phase.lower_bound, phase.elapsed)).collect();
        assert_eq!(times, [rounds, 0, rounds, rounds].map(|rounds| (LATENCY * rounds, LATENCY * rounds)));
    }
}

#[tokio::test(start_paused = true)]
async fn recorded_durations_keep_a_random_graph_near_its_lower_bound() {
    let workload = Workload::new(Shape::Random, 2_000).latency(LATENCY..=LATENCY * 100);
    for phase in &workload.run(Memory::new(), PARALLEL).await.unwrap()[2..] {
        assert!((phase.lower_bound..=phase.lower_bound.mul_f64(1.03)).contains(&phase.elapsed), "{phase:?}");
    }
}
