//! The layout's costs and safety, on an object store in memory, where thousands of commits are quick.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use object_store::memory::InMemory;
use object_store::path::Path;
use stepwright::store::{Batch, Row};

use super::segment::FAN_IN;
use super::*;

/// With a short tail, so that small commits reach every tier.
fn store() -> S3 {
    let client = Arc::new(InMemory::new());
    let bucket = Bucket { writer: client.clone(), client, name: "memory".into(), root: Path::default() };
    S3 { bucket, lease: Duration::from_secs(3600), longest_tail: 100 }
}

async fn objects(store: &S3) -> Vec<object_store::ObjectMeta> {
    store.bucket.client.list(None).try_collect().await.unwrap()
}

fn rows(numbers: impl Iterator<Item = u64>) -> Vec<Row> {
    numbers.map(|number| Row { name: format!("s/e/{number:016x}"), bytes: vec![b'x'; 200] }).collect()
}

/// The objects and bytes written by a commit that changes 3 rows, averaged from one checkpoint to the next.
async fn cost_of_three_changes(size: u64) -> [f64; 2] {
    let store = store();
    let checkpoint = async || store.bucket.folder("a").head().await.unwrap().unwrap().head.segments.len() == 1;
    let mut lease = store.lock("a", "test").await.unwrap();
    lease.commit(Arc::new(Batch::new(0, rows(0..size), vec![]))).await.unwrap();
    let mut known: HashSet<_> = objects(&store).await.into_iter().map(|object| object.e_tag).collect();
    let (mut commits, mut count, mut bytes) = (0, 0, 0);
    while commits == 0 || !checkpoint().await {
        commits += 1;
        let changed = rows((0..3).map(|row| (commits * 3 + row) % size));
        lease.commit(Arc::new(Batch::new(commits, changed, vec![]))).await.unwrap();
        let present = objects(&store).await;
        assert!(present.len() <= 3 * FAN_IN, "a load would read {} objects", present.len());
        for object in present.into_iter().filter(|object| known.insert(object.e_tag.clone())) {
            (count, bytes) = (count + 1, bytes + object.size);
        }
    }
    [count, bytes].map(|total| total as f64 / commits as f64)
}

#[tokio::test]
async fn the_cost_of_a_commit_follows_the_change_and_not_the_stack() {
    let (small, large) = (cost_of_three_changes(100).await, cost_of_three_changes(10_000).await);
    println!("objects and bytes for each commit: {small:?} of 100 rows, {large:?} of 10,000");
    assert!(large[0] <= 2.0 * small[0] && large[1] <= 2.0 * small[1]);
}

#[tokio::test]
async fn merges_at_every_tier_keep_puts_and_deletes() {
    let (store, mut random) = (store(), fastrand::Rng::with_seed(1));
    let mut model: BTreeMap<_, _> = rows(0..200).into_iter().map(|row| (row.name.clone(), row)).collect();
    let names: Vec<_> = model.keys().cloned().collect();
    let mut lease = store.lock("a", "test").await.unwrap();
    lease.commit(Arc::new(Batch::new(0, model.values().cloned().collect(), vec![]))).await.unwrap();
    for sequence in 1..600 {
        let put = Row { name: names[random.usize(..200)].clone(), bytes: vec![random.u8(..); random.usize(..40)] };
        let deletes: Vec<_> = random.choice(&names).filter(|name| **name != put.name).cloned().into_iter().collect();
        model.retain(|name, _| !deletes.contains(name));
        model.insert(put.name.clone(), put.clone());
        lease.commit(Arc::new(Batch::new(sequence, vec![put], deletes))).await.unwrap();
        assert!(store.load("a", "").await.unwrap().rows.iter().eq(model.values()), "after commit {sequence}");
    }
}

#[tokio::test]
async fn small_commits_write_only_the_head_and_a_release_leaves_few_segments() {
    let store = S3 { longest_tail: head::LONGEST_TAIL, ..store() };
    let mut lease = store.lock("a", "test").await.unwrap();
    lease.commit(Arc::new(Batch::new(0, rows(0..2000), vec![]))).await.unwrap();
    for sequence in 1..=600 {
        let deleted = rows(sequence..=sequence).remove(0).name;
        let batch = Batch::new(sequence, rows(1999 + sequence..2000 + sequence), vec![deleted]);
        lease.commit(Arc::new(batch)).await.unwrap();
        assert!(sequence > 100 || objects(&store).await.len() == 2);
    }
    assert!(objects(&store).await.len() > 4);
    let expected = Contents::new(601, rows([0].into_iter().chain(601..2600)));
    assert_eq!(store.load("a", "").await.unwrap(), expected);
    lease.release().await.unwrap();
    assert_eq!(objects(&store).await.len(), 3);
    assert_eq!(store.load("a", "").await.unwrap(), expected);
}

#[tokio::test]
async fn a_sweep_takes_leftovers_and_spares_later_holders() {
    let store = store();
    let folder = store.bucket.folder("a");
    let mut lease = store.lock("a", "first").await.unwrap();
    folder.create_segment(1, 0, "left by a failed commit".into()).await.unwrap();
    lease.commit(Arc::new(Batch::new(0, rows(0..9), vec![]))).await.unwrap();
    lease.release().await.unwrap();
    assert_eq!(objects(&store).await.len(), 2);

    let stale = folder.head().await.unwrap().unwrap().head;
    let mut lease = store.lock("a", "second").await.unwrap();
    lease.commit(Arc::new(Batch::new(1, rows(9..10), vec![]))).await.unwrap();
    folder.sweep(&stale).await;
    assert_eq!(store.load("a", "").await.unwrap().rows, rows(0..10));
}
