//! The service, as two processes on one PostgreSQL, with the real provider.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};
use stepwright::Stack;
use stepwright_testkit::servers::PostgresServer;

struct Service {
    process: Child,
    said: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Service {
    fn start(postgres: &PostgresServer, seconds_between_reconciliations: &str) -> Service {
        let mut command = Command::new(env!("CARGO_BIN_EXE_service"));
        command.arg(seconds_between_reconciliations).stdout(Stdio::piped());
        command.env("STEPWRIGHT_STATE", postgres.url()).env("STEPWRIGHT_PASSPHRASE", "example");
        // A provider that saw the service's own variables would fail on this one.
        command.env("PGDATABASE", "missing").env("TENANTS_PGSSLMODE", "disable");
        let for_tenants = postgres.environment().into_iter().filter(|(name, _)| *name != "PGDATABASE");
        command.envs(for_tenants.map(|(name, value)| (format!("TENANTS_{name}"), value)));
        let mut process = command.spawn().unwrap();
        let mut said = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = said.next().unwrap().unwrap().replace("listening on ", "");
        Service { process, said, address }
    }

    /// HTTP/1.0, so that the answer comes unchunked and ends with the connection.
    fn send(&self, method: &str, path: &str, body: &Json) -> BufReader<TcpStream> {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "{method} /tenants/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        BufReader::new(stream)
    }

    fn plan(&self, tenant: &str, change: &Json) -> Json {
        last_json(self.send("POST", &format!("{tenant}/plans"), change))
    }

    fn approve(&self, tenant: &str, plan: &Json) -> Json {
        last_json(self.send("POST", &format!("{tenant}/approvals/ana"), plan))
    }

    fn wait_until_it_says(&mut self, start: &str) {
        assert!(self.said.by_ref().take(100).any(|line| line.unwrap().starts_with(start)), "{start}");
    }
}

/// The body of an answer, or the last event in it.
fn last_json(mut answer: impl Read) -> Json {
    let mut text = String::new();
    answer.read_to_string(&mut text).unwrap();
    let last = text.trim_end().lines().last().unwrap().trim_start_matches("data: ");
    last.parse().unwrap_or_else(|_| panic!("{text}"))
}

async fn stack_of(postgres: &PostgresServer, tenant: &str) -> Stack {
    let store = stepwright_store::Postgres::connect(&postgres.url()).await.unwrap();
    stepwright::Engine::builder().store(store).build().unwrap().stack("tenants", tenant).unwrap()
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_tenant_is_previewed_approved_elsewhere_held_to_the_rules_reconciled_and_removed() {
    let postgres = PostgresServer::start();
    let (mut one, other) = (Service::start(&postgres, "0.2"), Service::start(&postgres, "3600"));
    let databases = "SELECT string_agg(datname || '=' || datconnlimit, ' ' ORDER BY datname) FROM pg_database WHERE datname ~ '^acme'";
    let stack = stack_of(&postgres, "acme").await;

    let first = one.plan("acme", &json!({"shop": 10}));
    assert_eq!((&first["plan"]["summary"], stack.exists().await.unwrap()), (&json!({"create": 2}), false), "{first}");
    assert_eq!(other.approve("acme", &first)["summary"], json!({"create": 2}));
    assert_eq!(postgres.sql("SELECT rolconfig FROM pg_roles WHERE rolname = 'acme'"), "{statement_timeout=30000}");
    let refused = one.plan("acme", &json!({"wiki": 95}));
    assert_eq!(
        refused["message"],
        "a policy refuses the plan: 105 connections are more than the 100 that a tenant may have"
    );

    // Three plans wait through reconciliations that find nothing, and through one that puts drift right.
    let [blog, wiki, rival] =
        [json!({"blog": 5}), json!({"wiki": 6}), json!({"wiki": 7})].map(|it| one.plan("acme", &it));
    postgres.sql("ALTER DATABASE acme_shop CONNECTION LIMIT 99");
    one.wait_until_it_says("tenants/acme: put right");
    (0..3).for_each(|_| one.wait_until_it_says("reconciled"));
    for plan in [&wiki, &blog] {
        let report = other.approve("acme", plan);
        assert_eq!(report["summary"]["create"], 1, "{report}");
    }
    let stale = other.approve("acme", &rival);
    assert!(
        stale["message"].as_str().unwrap().contains("wiki has been changed since by run 3 (`up` by ana"),
        "{stale}"
    );
    assert_eq!(postgres.sql(databases), "acme_blog=5 acme_shop=10 acme_wiki=6");
    let actors: Vec<_> = stack.history().await.unwrap().into_iter().map(|run| run.actor).collect();
    assert_eq!(actors, ["ana", "reconciler", "ana", "ana"]);

    let removal = last_json(other.send("DELETE", "acme", &Json::Null));
    assert_eq!([&removal["destroyed"]["summary"], &removal["removed"]], [&json!({"delete": 4}), &json!(true)]);
    assert_eq!(other.approve("acme", &rival)["code"], "stale-plan");
    assert_eq!(postgres.sql(databases), "");
    let left = "SELECT (SELECT count(*) FROM pg_roles WHERE rolname = 'acme') + (SELECT count(*) FROM stepwright_rows)";
    assert_eq!((&*postgres.sql(left), stack.engine().stacks().await.unwrap().len()), ("0", 0));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn the_service_stops_with_everything_stored() {
    let postgres = PostgresServer::start();
    let mut service = Service::start(&postgres, "3600");
    assert_eq!(service.plan("a.b", &json!({}))["message"], "a name is up to 30 small letters and digits");
    let plan = service.plan("large", &(0..80).map(|number| (format!("d{number}"), 1)).collect());
    let mut busy = service.send("POST", "large/approvals/ana", &plan);
    let is_a_start = |line: &str| line.contains(r#""event":"started""#) && line.contains("postgresql_database");
    assert!(busy.by_ref().lines().any(|line| is_a_start(&line.unwrap())));
    kill_process(Pid::from_child(&service.process), Signal::TERM).unwrap();
    assert_eq!(last_json(busy)["code"], "cancelled");
    service.wait_until_it_says("stopped");
    assert!(service.process.wait().unwrap().success());

    let snapshot = stack_of(&postgres, "large").await.snapshot_without_secrets().await.unwrap();
    assert!(snapshot.entries().all(|entry| entry.pending.is_none()));
    let stored = snapshot.entries().filter(|entry| entry.urn.type_name() == "postgresql_database").count();
    assert_eq!(stored.to_string(), postgres.sql("SELECT count(*) FROM pg_database WHERE datname ~ '^large'"));
}
