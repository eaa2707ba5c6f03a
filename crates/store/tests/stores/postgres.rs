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

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_run_goes_on_with_a_standby_once_that_is_promoted() {
    for wanted in ["", "?target_session_attrs=primary&keepalives=1&gssencmode=disable"] {
        let mut primary = PostgresServer::start();
        let standby = primary.start_standby();
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        primary.sql("SELECT pg_reload_conf()");
        let url = format!("postgres://127.0.0.1:{},127.0.0.1:{}{wanted}", standby.port(), primary.port());
        let store = connect_to(&primary, &url).await.unwrap();
        let mut lease = store.lock("a", "test").await.unwrap();
        lease.commit(put(0, "a", "before")).await.unwrap();

        primary.stop();
        for _ in 0..3 {
            assert_eq!(kind(lease.commit(put(1, "b", "after")).await), Some(StoreErrorKind::Unavailable), "{wanted}");
        }
        standby.sql("SELECT pg_promote()");
        commit_with_retries(&mut lease, put(1, "b", "after")).await.unwrap();
        assert_eq!(store.load("a", "").await.unwrap(), Contents::new(2, vec![row("a", "before"), row("b", "after")]));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_run_outlasts_its_password_whether_that_expires_before_or_after_the_lock() {
    for expires_first in [true, false] {
        let server = PostgresServer::start();
        server.sql("CREATE ROLE brief LOGIN SUPERUSER PASSWORD 'token'");
        let store = connect_to(&server, "postgres://brief:token@?lease=1s").await.unwrap();
        let expire = || server.sql("ALTER ROLE brief PASSWORD 'another'");
        expires_first.then(expire);
        let leases = join_all(["a", "b", "c"].map(async |name| store.lock(name, "test").await.unwrap())).await;
        expire();
        // Longer than a connection may be idle, and than the lease.
        tokio::time::sleep(Duration::from_secs(4)).await;
        assert_eq!(kind(connect(&server).await.lock("a", "other").await), Some(StoreErrorKind::Locked));
        join_all(leases.into_iter().map(async |mut lease| lease.commit(put(0, "a", "")).await.unwrap())).await;
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_certificate_of_version_1_encrypts_and_can_be_pinned() {
    let (mut server, other) = (PostgresServer::start_with_tls(), PostgresServer::start_with_tls());
    // OpenSSL 3.2 and later write only version 3, so this takes the version out of one that has no extensions.
    let script = "
import sys, datetime as d
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization as s
from cryptography.hazmat.primitives.asymmetric import ec
import ssl
key = s.load_pem_private_key(open(sys.argv[1].replace('.crt', '.key'), 'rb').read(), None)
name = x509.Name.from_rfc4514_string('CN=localhost')
made = x509.CertificateBuilder(name, name, key.public_key(), 1, d.datetime(2020, 1, 1), d.datetime(2049, 1, 1)).sign(key, hashes.SHA256())
def der(tag, body):
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes([tag]) + (size if len(body) < 128 else bytes([128 + len(size)]) + size) + body
fields = der(0x30, made.tbs_certificate_bytes.partition(bytes.fromhex('a003020102'))[2])
signature = der(3, bytes(1) + key.sign(fields, ec.ECDSA(hashes.SHA256())))
whole = der(0x30, fields + bytes.fromhex('300a06082a8648ce3d040302') + signature)
assert x509.load_der_x509_certificate(whole).version == x509.Version.v1
open(sys.argv[1], 'w').write(ssl.DER_cert_to_PEM_cert(whole))";
    assert!(
        std::process::Command::new("python3")
            .args(["-c", script])
            .arg(server.certificate())
            .status()
            .unwrap()
            .success()
    );
    for protocol in ["TLSv1.3", "TLSv1.2"] {
        server.sql(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{protocol}'"));
        server.restart();
        // The server takes only TLS.
        let pinned = format!("verify-ca&sslrootcert={}", server.certificate().display());
        for mode in ["prefer", "require", &pinned] {
            connect_to(&server, &format!("postgres://?sslmode={mode}")).await.unwrap();
        }
        let url = format!("postgres://?sslmode=verify-ca&sslrootcert={}", other.certificate().display());
        let error = connect_to(&server, &url).await.unwrap_err();
        assert!(error.to_string().contains("X.509 version 1"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_second_role_is_told_of_state_in_another_schema_and_can_use_it_with_the_manuals_grants() {
    let server = PostgresServer::start();
    server.sql("CREATE ROLE infra LOGIN PASSWORD 'p'; CREATE SCHEMA AUTHORIZATION infra");
    for role in ["deployer", "reviewer"] {
        server.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'p'; CREATE SCHEMA AUTHORIZATION {role}"));
    }
    let as_role =
        async |role: &str, more: &str| connect_to(&server, &format!("postgres://{role}:p@{more}")).await.unwrap();
    let mut lease = as_role("infra", "").await.lock("a", "test").await.unwrap();
    lease.commit(put(0, "a", "")).await.unwrap();
    lease.release().await.unwrap();

    let shared = "?options=-csearch_path%3Dinfra";
    for more in ["", shared] {
        let store = as_role("deployer", more).await;
        for error in [store.load("a", "").await.err(), store.lock("a", "test").await.err()] {
            assert!(error.is_some_and(|it| it.to_string().contains("state in the schema infra")), "{more}");
        }
    }
    assert!(as_role("deployer", "?options=-csearch_path%3Ddeployer").await.stacks().await.unwrap().is_empty());

    let manual = include_str!("../../../../docs/stores.md");
    server.sql(manual.split_once("```sql").unwrap().1.split_once("```").unwrap().0);
    assert_eq!(as_role("reviewer", shared).await.load("a", "").await.unwrap().sequence, 1);
    assert!(as_role("reviewer", shared).await.lock("a", "test").await.is_err());
    let deployer = as_role("deployer", shared).await;
    deployer.lock("a", "test").await.unwrap().commit(put(1, "b", "")).await.unwrap();
    deployer.lock("new", "test").await.unwrap().remove(0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_pooler_that_shares_one_session_out_is_refused_a_lock() {
    let server = PostgresServer::start();
    // What two clients of a pooler in transaction mode see: one process of the server behind both, or one that changes.
    server.sql(
        "CREATE SCHEMA same; CREATE FUNCTION same.pg_backend_pid() RETURNS integer AS 'SELECT 7' LANGUAGE sql;
         CREATE SCHEMA moving; CREATE SEQUENCE moving.turn;
         CREATE FUNCTION moving.pg_backend_pid() RETURNS integer AS $$SELECT nextval('moving.turn')::integer$$ LANGUAGE sql",
    );
    for schema in ["same", "moving"] {
        let store =
            connect_to(&server, &format!("postgres://?options=-csearch_path%3D{schema},pg_catalog")).await.unwrap();
        let error = store.lock("a", "test").await.err().unwrap();
        assert!(error.to_string().contains("a pooler in transaction mode"), "{error}");
    }
}
