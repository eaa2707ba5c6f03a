//! Runs every example, and checks what it says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use stepwright_testkit::servers::PostgresServer;

fn lines_of(binary: &str) -> Vec<String> {
    let output = Command::new(binary).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect()
}

#[test]
fn a_provider_of_ones_own_creates_replaces_and_destroys() {
    assert_eq!(
        lines_of(env!("CARGO_BIN_EXE_provider")),
        [
            r#"{Create: 2}: {"store": "www.example.com", "www": "192.0.2.1"}"#,
            r#"{Update: 1, Replace: 1}: {"shop": "192.0.2.1", "store": "shop.example.com"}"#,
            "destroyed: {}",
        ]
    );
    assert!(include_str!("../src/bin/provider.rs").lines().count() < 80);
}

#[test]
fn the_watcher_reports_drift_and_puts_it_right() {
    assert_eq!(
        lines_of(env!("CARGO_BIN_EXE_drift")),
        [
            "no drift",
            "limits was updated by someone else [content, sha256]",
            "motd was deleted by someone else []",
            "put right: {Create: 1, Update: 1}",
            "no drift",
        ]
    );
}

#[test]
fn only_the_tasks_after_a_changed_input_run_again() {
    assert_eq!(lines_of(env!("CARGO_BIN_EXE_tasks")), ["total 2080 after 63 tasks", "total 3080 after 6 tasks"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn terraform_providers_make_hundreds_of_resources() {
    let lines = lines_of(env!("CARGO_BIN_EXE_terraform"));
    assert!(lines[0].starts_with("{Create: 401} at ") && lines[0].ends_with(": 200 files"), "{lines:?}");
    assert_eq!(lines[1..], ["{Same: 401} on a second look", "{Delete: 401}: 0 files"]);
}

#[test]
fn one_module_serves_many_tenants() {
    assert_eq!(
        lines_of(env!("CARGO_BIN_EXE_tenants")),
        [
            "100 tenants, 300 resources",
            r#"t7 grows by {Create: 1}, to ["t7-a.example.com", "t7-b.example.com", "t7-c.example.com"]"#,
            "refused: true",
        ]
    );
}

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// HTTP/1.0, so that the answer comes unchunked and ends with the connection.
fn request(address: &str, method: &str, tenant: &str, pages: usize) -> BufReader<TcpStream> {
    let pages: Vec<String> = (0..pages).map(|page| format!(r#""page-{page}": "Hello, {tenant}""#)).collect();
    let body = format!(r#"{{"pages": {{{}}}}}"#, pages.join(","));
    let mut stream = TcpStream::connect(address).unwrap();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(stream, "{method} /tenants/{tenant} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
    BufReader::new(stream)
}

fn rest(mut reader: impl Read) -> String {
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    text
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn the_service_runs_tenants_at_once_and_stops_with_everything_stored() {
    let (postgres, root) = (PostgresServer::start(), tempfile::tempdir().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_service"));
    command.arg(root.path()).env("STEPWRIGHT_STATE", postgres.url()).env("STEPWRIGHT_PASSPHRASE", "example");
    let mut service = Service(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(service.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = said.next().unwrap().replace("listening on ", "");

    let streams: Vec<_> = (0..20).map(|tenant| request(&address, "PUT", &format!("t{tenant}"), 5)).collect();
    for answer in streams.into_iter().map(rest) {
        assert!(answer.contains("page-4 (builtin:File): create") && answer.contains("{Create: 6}"), "{answer}");
    }
    assert_eq!(std::fs::read_to_string(root.path().join("t7/page-0.html")).unwrap(), "Hello, t7");
    assert!(rest(request(&address, "DELETE", "t7", 0)).contains("{Delete: 6}"));
    assert!(rest(request(&address, "PUT", "a.b", 1)).contains("400 Bad Request"));

    let mut busy = request(&address, "PUT", "large", 20_000);
    assert!(busy.by_ref().lines().any(|line| line.unwrap().contains("(builtin:File): create started")));
    kill_process(Pid::from_child(&service.0), Signal::TERM).unwrap();
    assert!(rest(busy).contains("Cancelled"));
    assert_eq!(said.next().unwrap(), "stopped");
    assert!(service.0.wait().unwrap().success());

    let store = stepwright_store::Postgres::connect(&postgres.url()).await.unwrap();
    let stack = stepwright::Engine::builder().store(store).build().unwrap().stack("sites", "large").unwrap();
    let snapshot = stack.snapshot_without_secrets().await.unwrap();
    assert!(snapshot.entries().all(|entry| entry.pending.is_none()));
    let stored = snapshot.entries().filter(|entry| entry.urn.type_name() == "builtin:File").count();
    assert_eq!(stored, std::fs::read_dir(root.path().join("large")).unwrap().count());
}
