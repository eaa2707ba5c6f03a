//! What is particular to the local store.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::LazyLock;

use futures::future::join_all;
use stepwright::keys::KeyContext;
use stepwright::store::{Batch, Store, StoreErrorKind};
use stepwright_store::Sqlite;
use tempfile::{TempDir, tempdir};

use crate::processes::Worker;
use crate::world::{GOLDEN, World, check_golden, fixture, kind, put};

static CONTEXT: LazyLock<KeyContext> = LazyLock::new(|| KeyContext::new("shop", "dev"));

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn file_ending(folder: &Path, end: &str) -> PathBuf {
    files(folder).into_iter().find(|path| path.to_str().unwrap().ends_with(end)).unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

async fn empty() -> (TempDir, Sqlite) {
    let folder = tempdir().unwrap();
    let store = Sqlite::open(&folder).await.unwrap();
    (folder, store)
}

async fn golden() -> (TempDir, Sqlite) {
    let (folder, store) = empty().await;
    for file in files(&fixture("sqlite")) {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    (folder, store)
}

#[tokio::test]
async fn version_1_opens() {
    let (_folder, store) = golden().await;
    check_golden(&store).await;
    let wrapped = fs::read(fixture("wrapped-key")).unwrap();
    assert_eq!(store.fallback_keys().unwrap().unwrap_key(&wrapped, &CONTEXT).await.unwrap(), b"data key");
}

#[tokio::test]
async fn only_a_lock_makes_the_folder_and_it_is_private() {
    let base = tempdir().unwrap();
    let store = stepwright_store::open("deep/state", &base).await.unwrap();
    store.load("a", "").await.unwrap();
    store.stacks().await.unwrap();
    assert!(files(base.path()).is_empty());

    store.lock("a", "test").await.unwrap().release().await.unwrap();
    let folder = base.path().join("deep/state");
    assert_eq!((mode(&folder), mode(&file_ending(&folder, ".db"))), (0o700, 0o600));
    assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");
    let before = files(&folder);
    store.load("a", "").await.unwrap();
    assert_eq!(files(&folder), before);
}

#[tokio::test]
async fn a_folder_of_the_users_is_not_hidden_from_git() {
    let (folder, store) = empty().await;
    fs::write(folder.path().join("notes"), "").unwrap();
    store.lock("a", "test").await.unwrap().release().await.unwrap();
    assert!(!folder.path().join(".gitignore").exists());
}

#[tokio::test]
async fn damage_and_newer_formats_are_reported_and_left_alone() {
    use StoreErrorKind::{Corrupt, TooNew};
    type Harm = fn(&mut Vec<u8>);
    let cases: [(&str, Harm, StoreErrorKind); 7] = [
        ("emptied", Vec::clear, Corrupt),
        ("cut in half", |file| file.truncate(file.len() / 2), Corrupt),
        ("garbage", |file| file.fill(b'x'), Corrupt),
        ("a changed value", |file| *find(file, "second").map(|at| &mut file[at]).unwrap() ^= 1, Corrupt),
        // The index is the last page, and this is its count of entries.
        ("a lost row", |file| *file.iter_mut().nth_back(4096 - 5).unwrap() -= 1, Corrupt),
        ("another program's", |file| file[68] = 0, Corrupt),
        ("version 2", |file| file[63] = 2, TooNew),
    ];
    for (case, harm, expected) in cases {
        let (folder, store) = golden().await;
        let path = file_ending(folder.path(), ".db");
        let mut bytes = fs::read(&path).unwrap();
        harm(&mut bytes);
        fs::write(&path, &bytes).unwrap();

        let lease = store.lock(GOLDEN, "test").await;
        assert_eq!(kind(store.load(GOLDEN, "s/").await), Some(expected), "{case}");
        match lease {
            Ok(lease) => lease.release().await.unwrap(),
            Err(error) => assert_eq!(error.kind(), expected, "{case}"),
        }
        assert!(fs::read(&path).unwrap() == bytes, "{case}");
    }
}

#[tokio::test]
async fn old_rows_are_in_no_file_after_release() {
    let (folder, store) = empty().await;
    let lingers = || files(folder.path()).iter().any(|file| find(&fs::read(file).unwrap(), "canary").is_some());
    let mut lease = store.lock("a", "test").await.unwrap();
    // While another connection is open, closing ours does not remove the log.
    let reader = rusqlite::Connection::open(file_ending(folder.path(), ".db")).unwrap();
    reader.execute_batch("SELECT 1 FROM head").unwrap();
    lease.commit(put(0, "overwritten", "canary".repeat(2000))).await.unwrap();
    lease.commit(put(1, "deleted", "canary")).await.unwrap();
    lease.commit(put(2, "overwritten", "")).await.unwrap();
    lease.commit(Arc::new(Batch::new(3, vec![], vec!["deleted".into()]))).await.unwrap();
    assert!(lingers());
    lease.release().await.unwrap();
    assert!(!lingers());
}

#[tokio::test]
async fn a_child_process_does_not_have_the_lock_file() {
    let (_folder, store) = empty().await;
    let lease = store.lock("a", "test").await.unwrap();
    let open_files = Command::new("ls").args(["-l", "/dev/fd/"]).stdin(Stdio::null()).output().unwrap().stdout;
    assert!(!open_files.is_empty() && find(&open_files, ".lock").is_none());
    lease.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_whose_files_were_removed_stops_writing() {
    for (end, expected) in [(".lock", StoreErrorKind::Fenced), (".db", StoreErrorKind::Failed)] {
        let (folder, store) = empty().await;
        let mut lease = store.lock("a", "test").await.unwrap();
        fs::remove_file(file_ending(folder.path(), end)).unwrap();
        assert_eq!(kind(lease.commit(put(0, "a", "")).await), Some(expected));
    }
}

#[test]
fn a_full_disk_is_unavailable_until_there_is_room() {
    let world = World::sqlite();
    assert_eq!(Worker::start(&world, "", "fill-the-disk").finish(), ["Some(Unavailable) at 1", "None at 2"]);
}

#[tokio::test]
async fn the_key_file_is_made_once_and_missed_clearly() {
    let (folder, store) = empty().await;
    let (keys, path) = (store.fallback_keys().unwrap(), folder.path().join("secrets.key"));
    let wrapped = join_all((0..8).map(|_| keys.wrap_key(b"data key", &CONTEXT))).await;
    assert_eq!((keys.scheme(), mode(&path)), ("key file", 0o600));
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"))).unwrap();
    for wrapped in &wrapped {
        assert_eq!(keys.unwrap_key(wrapped.as_ref().unwrap(), &CONTEXT).await.unwrap(), b"data key");
    }

    for (text, cause) in [("", "damaged"), ("stepwright-key 1 00", "damaged"), ("stepwright-key 2 ?", "upgrade")] {
        fs::write(&path, text).unwrap();
        assert!(keys.wrap_key(b"data key", &CONTEXT).await.unwrap_err().to_string().contains(cause), "{text}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::remove_file(&path).unwrap();
    assert!(keys.unwrap_key(b"wrapped", &CONTEXT).await.unwrap_err().to_string().contains("secrets.key is missing"));
    assert!(!path.exists());
}
