//! What is particular to the PostgreSQL store.

use std::time::Duration;

use futures::future::join_all;
use stepwright::store::{Contents, Result, Store, StoreErrorKind};
use stepwright_store::{Options, Postgres};
use stepwright_testkit::servers::PostgresServer;

use crate::relay::Relay;
use crate::world::{GOLDEN, LONG, check_golden, commit_with_retries, fixture, kind, put, row};

/// Connects by the server's variables, with what `url` says in their place.
async fn connect_to(server: &PostgresServer, url: &str) -> Result<Postgres> {
    Postgres::connect_with(url, &Options::new().environment(server.environment()).lease(LONG)).await
}

async fn connect(server: &PostgresServer) -> Postgres {
    connect_to(server, "postgres://").await.unwrap()
}

fn restore_golden(server: &PostgresServer) {
    let dump = std::fs::read_to_string(fixture("postgres.sql")).unwrap();
    server.sql(&format!("DROP SCHEMA public CASCADE; CREATE SCHEMA public; {dump}"));
}

// `psql` blocks this thread, and waits for the connection of a failed load to close on another.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn version_1_opens_and_damage_or_a_newer_version_is_reported() {
    let server = PostgresServer::start();
    let store = connect(&server).await;
    restore_golden(&server);
    check_golden(&store).await;

    let cases = [
        ("UPDATE stepwright_rows SET bytes = 'other' WHERE name = 's/e/01'", StoreErrorKind::Corrupt),
        ("DELETE FROM stepwright_rows WHERE name = 's/e/01'", StoreErrorKind::Corrupt),
        ("DROP TABLE stepwright_rows", StoreErrorKind::Corrupt),
        ("DROP TABLE stepwright_format", StoreErrorKind::Corrupt),
        ("UPDATE stepwright_format SET version = 2", StoreErrorKind::TooNew),
    ];
    for (harm, expected) in cases {
        restore_golden(&server);
        server.sql(harm);
        assert_eq!(kind(store.load(GOLDEN, "s/").await), Some(expected), "{harm}");
    }
    assert_eq!(kind(store.lock(GOLDEN, "test").await), Some(StoreErrorKind::TooNew));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn reading_makes_no_tables_and_five_hundred_stacks_share_nine_connections() {
    let server = PostgresServer::start();
    let store = connect(&server).await;
    store.load("a", "").await.unwrap();
    store.stacks().await.unwrap();
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");

    let leases = join_all((0..500).map(async |number| {
        let mut lease = store.lock(&number.to_string(), "test").await.unwrap();
        lease.commit(put(0, "a", "")).await.unwrap();
        lease
    }))
    .await;
    assert_eq!(server.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'stepwright'"), "9");
    assert_eq!(store.stacks().await.unwrap().len(), leases.len());
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn sslmode_means_what_it_does_to_libpq() {
    let (server, other) = (PostgresServer::start_with_tls(), PostgresServer::start_with_tls());
    let [ours, theirs] = [&server, &other].map(|server| format!("sslrootcert={}", server.certificate().display()));
    // The server takes only TLS, and its certificate names localhost.
    let cases = [
        ("127.0.0.1", "disable", "", false),
        ("127.0.0.1", "allow", "", true),
        ("127.0.0.1", "prefer", "", true),
        ("127.0.0.1", "require", "", true),
        ("127.0.0.1", "require", &theirs, false),
        ("127.0.0.1", "verify-ca", &ours, true),
        ("127.0.0.1", "verify-ca", &theirs, false),
        ("127.0.0.1", "verify-full", &ours, false),
        ("localhost", "verify-full", &ours, true),
        ("localhost", "verify-full", &theirs, false),
        ("localhost", "verify-full", "sslrootcert=system", false),
    ];
    for (host, mode, roots, connects) in cases {
        let url = format!("postgres://{host}?hostaddr=127.0.0.1&sslmode={mode}&{roots}");
        assert_eq!(kind(connect_to(&server, &url).await), (!connects).then_some(StoreErrorKind::Failed), "{url}");
    }
    connect(&server).await.lock("a", "test").await.unwrap().commit(put(0, "a", "")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn refusals_say_why_and_show_no_password() {
    let mut server = PostgresServer::start();
    let shown = format!("{:?}", connect_to(&server, &server.url()).await.unwrap());
    assert_eq!(shown, format!("Postgres(\"postgres://127.0.0.1:{}/postgres\")", server.port()));
    for (url, cause) in
        [("postgres://:hunter2@", "password"), ("postgres:///absent", "absent"), ("postgres://?sslmode=require", "TLS")]
    {
        let error = connect_to(&server, url).await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Failed, "{error}");
        assert!(error.to_string().contains(cause) && !error.to_string().contains("hunter2"), "{error}");
    }
    server.stop();
    assert_eq!(kind(connect_to(&server, "postgres://").await), Some(StoreErrorKind::Unavailable));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_restart_between_commits_keeps_the_lock() {
    let mut server = PostgresServer::start();
    let mut lease = connect(&server).await.lock("a", "first").await.unwrap();
    lease.commit(put(0, "a", "before")).await.unwrap();
    server.stop();
    assert_eq!(kind(lease.commit(put(1, "b", "after")).await), Some(StoreErrorKind::Unavailable));
    server.restart();

    let other = connect(&server).await;
    assert_eq!(kind(other.lock("a", "second").await), Some(StoreErrorKind::Locked));
    commit_with_retries(&mut lease, put(1, "b", "after")).await.unwrap();
    assert_eq!(other.load("a", "").await.unwrap(), Contents::new(2, vec![row("a", "before"), row("b", "after")]));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn restarts_during_commits_lose_and_repeat_nothing() {
    let mut server = PostgresServer::start();
    let store = connect(&server).await;
    let mut lease = store.lock("a", "test").await.unwrap();
    let restarts = std::thread::spawn(move || {
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(300));
            server.restart();
        }
        server
    });
    let mut commits = 0;
    while !restarts.is_finished() {
        commit_with_retries(&mut lease, put(commits, &commits.to_string(), "")).await.unwrap();
        commits += 1;
    }
    let server = restarts.join().unwrap();
    let contents = connect(&server).await.load("a", "").await.unwrap();
    assert_eq!((contents.sequence, contents.rows.len() as u64), (commits, commits));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_commit_whose_reply_was_lost_counts_once() {
    let server = PostgresServer::start();
    let relay = Relay::to(server.port()).await;
    let store = connect_to(&server, &format!("postgres://127.0.0.1:{}", relay.port)).await.unwrap();
    relay.check_lost_replies(&store, &["first value", "second value"]).await;
}
