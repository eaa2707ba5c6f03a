//! The scheduler and the writer, through whole runs on the fake cloud. Each is timed over four
//! phases: create, no change, update and destroy.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use stepwright::store::{Memory, Store};
use stepwright_store::Sqlite;
use stepwright_testkit::stress::{Shape, Workload};
use tokio::runtime::Runtime;

const RESOURCES: usize = 1_000;

/// With a store in memory, the shape of the graph is what differs.
pub(crate) fn scheduler(criterion: &mut Criterion) {
    let runtime = Runtime::new().expect("a runtime");
    let mut group = criterion.benchmark_group("scheduler");
    group.throughput(Throughput::Elements(RESOURCES as u64)).sample_size(20);
    for shape in [Shape::Wide, Shape::Chain, Shape::Layered, Shape::Random] {
        let once = || runtime.block_on(cycle(shape, Memory::new(), 64));
        group.bench_function(format!("{shape:?}").to_lowercase(), |bencher| {
            bencher.iter_custom(|count| (0..count).map(|_| once()).sum());
        });
    }
}

/// With every commit synced, the parallel limit decides how many changes share one.
pub(crate) fn writer(criterion: &mut Criterion) {
    let runtime = Runtime::new().expect("a runtime");
    let mut group = criterion.benchmark_group("writer");
    group.throughput(Throughput::Elements(RESOURCES as u64)).sample_size(10);
    for parallel in [8, 64, 512] {
        let once = async || {
            // The system's temporary folder may be in memory, where a sync is free.
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
            cycle(Shape::Wide, Sqlite::open(folder.path()).await.expect("a store"), parallel).await
        };
        group.bench_function(BenchmarkId::new("sqlite", parallel), |bencher| {
            bencher.iter_custom(|count| (0..count).map(|_| runtime.block_on(once())).sum());
        });
    }
}

async fn cycle(shape: Shape, store: impl Store, parallel: usize) -> Duration {
    let phases = Workload::new(shape, RESOURCES).run(store, parallel).await.expect("every phase succeeds");
    assert!(phases.iter().all(|phase| phase.steps == RESOURCES));
    phases.iter().map(|phase| phase.elapsed).sum()
}
