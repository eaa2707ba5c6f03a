//! The conformance suite for stores.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use stepwright::store::{Batch, Contents, Lease, Row, Store, StoreErrorKind};

/// How long a dropped lease may take to come free.
const PATIENCE: Duration = Duration::from_secs(120);

/// Checks that `store` keeps the promises of [`Store`] and [`Lease`]. The store must be empty, and
/// is left holding the stacks that the checks wrote.
///
/// What needs another process or a failing network, such as a killed holder or a lost reply, is
/// for the store's own tests.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// stepwright_testkit::check_store(&stepwright::store::Memory::new()).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first promise that the store breaks, naming it.
pub async fn check_store(store: &dyn Store) {
    unwritten_stacks_are_empty(store).await;
    any_text_names_a_stack(store).await;
    commits_put_overwrite_and_delete(store).await;
    a_prefix_is_plain_text(store).await;
    the_sequence_fences(store).await;
    a_lock_keeps_others_out(store).await;
    one_of_many_contenders_wins(store).await;
    a_dropped_lease_comes_free(store).await;
    loads_see_whole_commits(store).await;
    batches_may_be_big(store).await;
    fallback_keys_last(store).await;
}

/// Checks [`Lease::remove`], which a store need not have. It leaves the stack `remains` behind.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// stepwright_testkit::check_store_removal(&stepwright::store::Memory::new()).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first promise that the store breaks, naming it.
pub async fn check_store_removal(store: &dyn Store) {
    write_once(store, "remains", &[row("kept", "other")]).await;
    for life in ["first", "second"] {
        write_once(store, "removed", &[row(life, "x")]).await;
        assert_eq!(load(store, "removed", "").await, Contents::new(1, vec![row(life, "x")]), "a stack begins afresh");
        let mut lease = lock(store, "removed").await;
        let refusal = lease.remove(2).await.expect_err("a removal at another sequence is refused");
        assert_eq!(refusal.kind(), StoreErrorKind::Fenced, "a removal at another sequence is fenced");
        assert_eq!(load(store, "removed", "").await.sequence, 1, "a refused removal changes nothing");
        lease.remove(1).await.expect("the holder can remove the stack");
        release(lease).await;
        assert_eq!(load(store, "removed", "").await, Contents::default(), "a removed stack is as if never written");
        assert!(!stacks(store).await.contains(&"removed".into()), "a removed stack is not listed");
    }
    assert_eq!(load(store, "remains", "").await.rows, [row("kept", "other")], "a removal leaves other stacks alone");
}

fn row(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Row {
    Row { name: name.into(), bytes: bytes.into() }
}

async fn lock(store: &dyn Store, stack: &str) -> Box<dyn Lease> {
    store.lock(stack, "the checker").await.expect("a free stack can be locked")
}

async fn release(lease: Box<dyn Lease>) {
    lease.release().await.expect("a lease can be released");
}

async fn commit(lease: &mut Box<dyn Lease>, expected: u64, puts: &[Row], deletes: &[&str]) {
    let batch = Batch::new(expected, puts.to_vec(), deletes.iter().map(|name| (*name).to_owned()).collect());
    lease.commit(Arc::new(batch)).await.expect("the holder can commit at the present sequence");
}

async fn write_once(store: &dyn Store, stack: &str, rows: &[Row]) {
    let mut lease = lock(store, stack).await;
    commit(&mut lease, 0, rows, &[]).await;
    release(lease).await;
}

async fn load(store: &dyn Store, stack: &str, prefix: &str) -> Contents {
    store.load(stack, prefix).await.expect("a stack can be loaded at any time")
}

async fn stacks(store: &dyn Store) -> Vec<String> {
    store.stacks().await.expect("the stacks can be listed")
}

async fn unwritten_stacks_are_empty(store: &dyn Store) {
    assert_eq!(load(store, "unwritten", "").await, Contents::default(), "an unknown stack is empty");
    release(lock(store, "unwritten").await).await;
    assert_eq!(load(store, "unwritten", "").await, Contents::default(), "locking is not a commit");
    assert_eq!(stacks(store).await, [""; 0], "only stacks that were written are listed");
}

async fn any_text_names_a_stack(store: &dyn Store) {
    let (long, longer) = ("long/".repeat(1000), "long/".repeat(1001));
    let mut names = [
        "shop",
        "Shop",
        "shop/prod",
        "shop/prod/",
        "shop%2Fprod",
        "shop_prod",
        "shop prod",
        "shop\\prod",
        "/shop",
        "",
        ".",
        "..",
        "../shop",
        "it's \"so\"; --",
        "a\nb",
        "a\0b",
        "con",
        "*?#",
        "caf\u{e9}",
        "cafe\u{301}",
        "店/本番",
        &long,
        &longer,
    ];
    for name in names {
        write_once(store, name, &[row("name", name)]).await;
    }
    for name in names {
        assert_eq!(load(store, name, "").await.rows, [row("name", name)], "the stack {name:?} has its own rows");
    }
    names.sort_unstable();
    assert_eq!(stacks(store).await, names, "stacks are listed by their exact names, sorted");
}

async fn commits_put_overwrite_and_delete(store: &dyn Store) {
    let (binary, empty) = (row("binary", Vec::from_iter(0..=255)), row("empty", ""));
    write_once(store, "rows", &[row("kept", "old"), row("gone", "x"), empty.clone(), binary.clone()]).await;
    let mut lease = lock(store, "rows").await;
    commit(&mut lease, 1, &[row("kept", "new")], &["gone", "never there"]).await;
    let rows = vec![binary, empty, row("kept", "new")];
    assert_eq!(load(store, "rows", "").await, Contents::new(2, rows.clone()), "a commit is applied exactly");
    commit(&mut lease, 2, &[], &[]).await;
    assert_eq!(load(store, "rows", "").await, Contents::new(3, rows), "an empty commit only raises the sequence");
    commit(&mut lease, 3, &[row("gone", "back")], &["binary", "empty", "kept"]).await;
    assert_eq!(load(store, "rows", "").await.rows, [row("gone", "back")], "a deleted name can be used again");
    commit(&mut lease, 4, &[], &["gone"]).await;
    release(lease).await;
    assert_eq!(load(store, "rows", "").await, Contents::new(5, vec![]), "an emptied stack keeps its sequence");
    assert!(stacks(store).await.contains(&"rows".into()), "an emptied stack is still listed");
}

async fn a_prefix_is_plain_text(store: &dyn Store) {
    let mut rows = ["s/e/b", "s/e/B", "s/e/a", "s/", "s", "S/e", "s0", "s/~", "s%", "s_", "s\\", "s'", "h/1"]
        .map(|name| row(name, name));
    write_once(store, "prefixes", &rows).await;
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    for prefix in ["", "s", "s/", "s/e/b", "S", "s%", "s_", "s\\", "s'", "s*", "zz"] {
        let wanted = rows.iter().filter(|row| row.name.starts_with(prefix)).cloned().collect();
        assert_eq!(
            load(store, "prefixes", prefix).await,
            Contents::new(1, wanted),
            "{prefix:?} selects rows, sorted by bytes"
        );
    }
}

async fn the_sequence_fences(store: &dyn Store) {
    let mut lease = lock(store, "fenced").await;
    commit(&mut lease, 0, &[row("a", "1")], &[]).await;
    for expected in [0, 2, u64::MAX] {
        let outcome = lease.commit(Arc::new(Batch::new(expected, vec![row("b", "2")], vec!["a".into()]))).await;
        assert_eq!(outcome.map_err(|error| error.kind()), Err(StoreErrorKind::Fenced), "sequence {expected} is not 1");
    }
    assert_eq!(
        load(store, "fenced", "").await,
        Contents::new(1, vec![row("a", "1")]),
        "a refused batch changes nothing"
    );
    release(lease).await;
}

async fn a_lock_keeps_others_out(store: &dyn Store) {
    let holder = "zoë's \"run\" on host-1";
    let lease = store.lock("locked", holder).await.expect("a free stack can be locked");
    for contender in ["another", holder] {
        let error = store.lock("locked", contender).await.err().expect("a held stack cannot be locked, under any name");
        assert_eq!(error.kind(), StoreErrorKind::Locked, "{error}");
        assert!(error.to_string().contains(holder), "the refusal names the holder: {error}");
    }
    write_once(store, "beside the locked", &[]).await;
    release(lease).await;
    write_once(store, "locked", &[]).await;
}

async fn one_of_many_contenders_wins(store: &dyn Store) {
    let mut winners = Vec::new();
    for outcome in join_all((0..8).map(|_| store.lock("contended", "a contender"))).await {
        match outcome {
            Ok(lease) => winners.push(lease),
            Err(error) => assert_eq!(error.kind(), StoreErrorKind::Locked, "{error}"),
        }
    }
    assert_eq!(winners.len(), 1, "exactly one contender gets the lock");
    release(winners.remove(0)).await;
}

async fn a_dropped_lease_comes_free(store: &dyn Store) {
    drop(lock(store, "dropped").await);
    let since = Instant::now();
    loop {
        match store.lock("dropped", "the next").await {
            Ok(lease) => return release(lease).await,
            Err(error) => assert_eq!(error.kind(), StoreErrorKind::Locked, "{error}"),
        }
        assert!(since.elapsed() < PATIENCE, "a dropped lease comes free");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn loads_see_whole_commits(store: &dyn Store) {
    // Each commit rewrites ten rows and moves an eleventh. One row dwarfs them, as old state dwarfs a change.
    let rows_at = |sequence: u64| -> Vec<Row> {
        let fixed = (0..10).map(|number| row(format!("s/{number}"), sequence.to_string()));
        fixed.chain([row(format!("s/at {sequence}"), "")]).collect()
    };
    write_once(store, "busy", &[rows_at(1), vec![row("ballast", [0; 8000])]].concat()).await;
    let done = AtomicBool::new(false);
    let write = async {
        let mut lease = lock(store, "busy").await;
        for sequence in 1..70 {
            commit(&mut lease, sequence, &rows_at(sequence + 1), &[&format!("s/at {sequence}")]).await;
            tokio::task::yield_now().await;
        }
        release(lease).await;
        done.store(true, Ordering::Relaxed);
    };
    let read = async {
        let mut last = 0;
        while !done.load(Ordering::Relaxed) {
            let contents = load(store, "busy", "s/").await;
            assert_eq!(contents.rows, rows_at(contents.sequence), "a load sees exactly one commit");
            assert!(contents.sequence >= last, "loads never go back in time");
            last = contents.sequence;
            tokio::task::yield_now().await;
        }
    };
    join(write, read).await;
}

async fn batches_may_be_big(store: &dyn Store) {
    let mut rows: Vec<_> = (0..20_000).map(|number| row(format!("s/{number:05}"), format!("{number:>250}"))).collect();
    rows.push(row("wide", b"0123456".repeat(750_000)));
    let mut lease = lock(store, "big").await;
    commit(&mut lease, 0, &rows, &[]).await;
    assert!(load(store, "big", "").await.rows == rows, "a big batch is stored whole");
    let (gone, kept) = rows.split_at(10_000);
    commit(&mut lease, 1, kept, &gone.iter().map(|row| row.name.as_str()).collect::<Vec<_>>()).await;
    release(lease).await;
    assert!(load(store, "big", "").await.rows == kept, "a big batch of deletes and overwrites is applied whole");
}

async fn fallback_keys_last(store: &dyn Store) {
    let Some((first, second)) = store.fallback_keys().zip(store.fallback_keys()) else { return };
    let (key, context) = ([7; 32], stepwright::keys::KeyContext::new("check", "keys"));
    let wrapped = first.wrap_key(&key, &context).await.expect("the fallback keys can wrap");
    assert!(!wrapped.windows(key.len()).any(|window| window == key), "a wrapped key is hidden");
    assert_eq!(
        second.unwrap_key(&wrapped, &context).await.expect("the fallback keys can unwrap"),
        key,
        "a wrapped key comes back"
    );
}
