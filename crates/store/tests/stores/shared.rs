//! What every durable store must do, run on each.

use futures::future::join_all;
use stepwright::store::{Contents, Memory, StoreErrorKind};
use stepwright_testkit::{check_store, check_store_removal};

use crate::processes::{Worker, act_if_worker};
use crate::world::{World, kind, put, row, wait_for_lock};

macro_rules! on_each {
    ($check:ident: $($store:ident $(#[$attribute:meta])?),+) => {
        mod $check {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                $(#[$attribute])?
                async fn $store() {
                    if stringify!($store) != "s3" || !stepwright_testkit::servers::ran_without_network() {
                        super::$check(super::World::$store()).await;
                    }
                }
            )+
        }
    };
    (@remote $($check:ident),+) => {$(
        on_each!($check:
            postgres #[ignore = "needs the peers: run scripts/test-peers"],
            s3 #[ignore = "needs the peers: run scripts/test-peers"]);
    )+};
    ($($check:ident),+) => {$(
        on_each!($check:
            sqlite,
            postgres #[ignore = "needs the peers: run scripts/test-peers"],
            s3 #[ignore = "needs the peers: run scripts/test-peers"]);
    )+};
}

on_each!(
    conforms,
    fifty_stacks_run_at_once,
    eight_processes_take_turns,
    a_killed_holder_loses_nothing_and_frees_the_lock
);
on_each!(@remote a_stalled_holder_writes_nothing_when_it_wakes, an_idle_holder_outlives_its_lease);

/// Also where worker processes enter this binary.
#[tokio::test]
async fn memory_conforms() {
    act_if_worker().await;
    check_store(&Memory::new()).await;
    check_store_removal(&Memory::new()).await;
}

async fn conforms(world: World) {
    let store = world.open("15s").await;
    check_store(&*store).await;
    check_store_removal(&*store).await;
}

async fn fifty_stacks_run_at_once(world: World) {
    let store = world.open("1h").await;
    let names: Vec<_> = (10..60).map(|number| format!("stack {number}")).collect();
    let leases = join_all(names.iter().map(|name| store.lock(name, "test"))).await;
    join_all(names.iter().zip(leases).map(async |(name, lease)| {
        let mut lease = lease.unwrap();
        for sequence in 0..3 {
            lease.commit(put(sequence, "name", name.as_str())).await.unwrap();
        }
        lease.release().await.unwrap();
        assert_eq!(store.load(name, "").await.unwrap(), Contents::new(3, vec![row("name", name.as_str())]));
    }))
    .await;
    assert_eq!(store.stacks().await.unwrap(), names);
}

/// They also race to make the folder, the tables or the head.
async fn eight_processes_take_turns(world: World) {
    let scratch = tempfile::tempdir().unwrap();
    let job = format!("take-turns {}", scratch.path().join("holding").display());
    let mut workers: Vec<_> = (0..8).map(|_| Worker::start(&world, "30s", &job)).collect();
    let mut turns: Vec<u64> = workers.iter_mut().flat_map(Worker::finish).map(|turn| turn.parse().unwrap()).collect();
    turns.sort_unstable();
    assert_eq!(turns, Vec::from_iter(1..=40));
    assert_eq!(world.open("30s").await.load("a", "").await.unwrap().rows, [row("count", "40")]);
}

async fn a_killed_holder_loses_nothing_and_frees_the_lock(world: World) {
    // Only S3 has to wait for the lease.
    let store = world.open("1h").await;
    for commits in [1, 7, 20] {
        let mut holder = Worker::start(&world, if matches!(world, World::S3(_)) { "2s" } else { "1h" }, "write 100");
        let reported: u64 = (0..commits).map(|_| holder.next_line()).last().unwrap().parse().unwrap();
        drop(holder);
        let mut lease = wait_for_lock(&*store, "a").await;
        let contents = store.load("a", "count").await.unwrap();
        assert!(contents.sequence >= reported);
        assert_eq!(contents.rows, [row("count", contents.sequence.to_string())]);
        lease.commit(put(contents.sequence, "after", "")).await.unwrap();
        lease.release().await.unwrap();
    }
}

async fn a_stalled_holder_writes_nothing_when_it_wakes(world: World) {
    let store = world.open("1h").await;
    // The large batches are sent in several pieces, so the stop comes in the middle of one.
    for (batch_bytes, later_commits) in [(100, 0), (100, 20), (9_000_000, 1)] {
        let mut holder = Worker::start(&world, "1s", &format!("write {batch_bytes}"));
        holder.next_line();
        tokio::time::sleep(std::time::Duration::from_millis(60)).await;
        holder.stall();
        let mut lease = wait_for_lock(&*store, "a").await;
        let taken_at = store.load("a", "count").await.unwrap().sequence;
        for sequence in taken_at..taken_at + later_commits {
            lease.commit(put(sequence, "count", "the successor's ".repeat(50))).await.unwrap();
        }
        lease.release().await.unwrap();
        let before = store.load("a", "").await.unwrap();

        holder.wake();
        let mut said = holder.finish();
        assert_eq!(said.pop().unwrap(), "Fenced");
        assert!(said.iter().all(|reported| reported.parse::<u64>().unwrap() <= taken_at), "{said:?} after {taken_at}");
        assert!(store.load("a", "").await.unwrap() == before);
    }
}

async fn an_idle_holder_outlives_its_lease(world: World) {
    let (first, second) = (world.open("4s").await, world.open("100ms").await);
    let mut lease = first.lock("a", "first").await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert_eq!(kind(second.lock("a", "second").await), Some(StoreErrorKind::Locked));
    lease.commit(put(0, "a", "")).await.unwrap();
}
