//! What version 1 stored in objects' private data and in origins. The fixtures never change.

use std::sync::Arc;

use stepwright::model::Entry;
use stepwright::store::Memory;
use stepwright::{Engine, Snapshot};

use super::map;
use crate::saved::Saved;
use crate::state::{ErrorKind, export, import};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

async fn restored(text: String) -> Snapshot {
    let stack = Engine::builder().store(Memory::new()).build().unwrap().stack("demo", "dev").unwrap();
    stack.restore(text).await.unwrap();
    stack.snapshot().await.unwrap()
}

#[tokio::test]
async fn what_version_1_stored_is_read_and_written_alike() {
    for name in ["imported", "applied"] {
        let snapshot = restored(fixture(&format!("{name}.json"))).await;
        assert_eq!(map(&export(&snapshot).unwrap().text), map(&fixture(&format!("{name}.tfstate"))));
        for object in snapshot.entries().filter(|entry| entry.kind.is_real()).map(|entry| &entry.object) {
            assert_eq!(Saved::of(object).unwrap().into_object(object.outputs.clone()).private, object.private);
        }
    }
    let fresh = import(&fixture("imported.tfstate"), "dev", "demo").unwrap().snapshot;
    // Version 1 had no place for secret parts. An import gives all else as it did.
    let without_parts = |entry: &Arc<Entry>| {
        let mut entry = Entry::clone(entry);
        entry.set_secret_parts(Arc::default());
        entry
    };
    let mut comparable: Snapshot = fresh.entries().map(without_parts).collect();
    (comparable.outputs, comparable.origin) = (fresh.outputs, fresh.origin);
    assert_eq!(comparable, restored(fixture("imported.json")).await);
}

#[tokio::test]
async fn a_newer_version_is_refused() {
    let newer = async |key: &str| {
        let text = fixture("imported.json").replace(&format!("{key:?}: 1"), &format!("{key:?}: 2"));
        export(&restored(text).await).unwrap_err()
    };
    assert_eq!(newer("stepwright_format").await.kind(), ErrorKind::Unsupported);
    assert!(newer("terraform").await.to_string().contains("a newer Stepwright stored this object"));
}
