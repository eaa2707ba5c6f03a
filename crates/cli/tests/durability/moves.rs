//! Moving a stack between stores, and the passphrase that goes with it.

use serde_json::Value;

use stepwright_testkit::servers::ran_without_network;

use crate::backend::Backend;
use crate::gate::{GATED, Gate};
use crate::process::run;
use crate::site::{Site, UP};

/// All that a stack holds, with its secrets open.
fn contents(site: &Site) -> Value {
    serde_json::from_str(&site.run("state export --show-secrets").succeeds().stdout).unwrap()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_goes_round_the_stores_whole() {
    if ran_without_network() {
        return;
    }
    let program = GATED.replace("echo first >> ran}", "echo $WORD, environment: {WORD: {fn::secret: hush}}}");
    let mut from = Site::new(&Backend::Sqlite, &program);
    drop(Gate::hold(&from, UP));
    let (original, mut runs) = (contents(&from), 1);
    assert!(original["entries"].to_string().contains("hush"));

    let backends = [Backend::postgres(), Backend::s3(), Backend::Sqlite];
    for backend in &backends {
        let to = Site { stack: from.stack.clone(), ..Site::new(backend, &program) };
        to.write("export.json", &from.run("state export").succeeds().stdout);
        to.run("state import export.json").succeeds();
        to.run("state import export.json").fails("already has resources");
        runs += 1;
        assert_eq!(contents(&to)["entries"], original["entries"]);
        assert_eq!(to.stored(), ["first", "gated?"]);
        assert_eq!((to.history().len(), to.history()[0].changes.len()), (runs, from.history()[0].changes.len()));
        from = to;
    }
    from.run("state resolve gated --absent").succeeds();
    from.run(UP).succeeds();
    assert_eq!(from.stored(), ["first", "gated", "last"]);
}

on_every_store!(a_wrong_or_missing_passphrase_changes_nothing);
fn a_wrong_or_missing_passphrase_changes_nothing(backend: &Backend) {
    let site = Site::new(backend, GATED);
    site.run(UP).succeeds();
    site.write("Stepwright.yaml", &GATED.replace("echo last", "echo again"));
    let before = backend.rows(&site.folder());
    for line in [UP, "up --yes", "refresh --yes", "destroy --yes", "state remove last"] {
        run(site.command(line).env("STEPWRIGHT_PASSPHRASE", "wrong horse")).fails("the passphrase is wrong");
    }
    run(site.command(UP).env_remove("STEPWRIGHT_PASSPHRASE")).fails("STEPWRIGHT_PASSPHRASE");
    assert!(backend.rows(&site.folder()) == before, "the state was written to");
    assert_eq!(site.read("ran"), "first\ngated\nlast\n");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_remote_store_refuses_to_start_without_a_passphrase() {
    if ran_without_network() {
        return;
    }
    for backend in [Backend::postgres(), Backend::s3()] {
        let site = Site::new(&backend, GATED);
        run(site.command("up --yes").env_remove("STEPWRIGHT_PASSPHRASE")).fails("STEPWRIGHT_PASSPHRASE");
        assert!(!site.has("ran") && backend.rows(&site.folder()).is_empty());
    }
}
