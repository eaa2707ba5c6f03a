//! Runs every example, and checks what it says.

mod service;

use std::process::Command;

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
    assert!(include_str!("../../src/bin/provider.rs").lines().count() < 80);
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
