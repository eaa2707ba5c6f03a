//! The stores, tested against real files and servers.

use std::sync::Arc;

use stepwright::store::{Batch, Row};

#[tokio::test]
async fn a_commit_is_there_for_the_next_opening() {
    let base = tempfile::tempdir().unwrap();
    let store = stepwright_store::open("state", base.path()).await.unwrap();
    let rows = vec![Row { name: "s/a".into(), bytes: b"one".into() }];
    let mut lease = store.lock("shop/prod", "first").await.unwrap();
    lease.commit(Arc::new(Batch::new(0, rows.clone(), vec![]))).await.unwrap();
    lease.commit(Arc::new(Batch::new(1, rows.clone(), vec![]))).await.unwrap();
    lease.release().await.unwrap();
    assert_eq!(store.load("shop/prod", "s/").await.unwrap().rows, rows);
    let keys = store.fallback_keys().unwrap();
    assert_eq!(keys.unwrap(&keys.wrap(b"data key").await.unwrap()).await.unwrap(), b"data key");
}
