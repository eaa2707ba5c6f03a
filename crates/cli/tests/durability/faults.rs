//! A store that fails in the middle of a run, or is found damaged.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io, thread};

use stepwright_testkit::servers::PostgresServer;

use crate::backend::{Backend, files_under};
use crate::gate::{GATED, Gate, assert_nothing_lost};
use crate::process::{run, text_of};
use crate::site::{Site, UP};

const RETRYING: &str = "being retried";
const IMPATIENT_UP: &str = "up --yes --skip-preview --store-patience 0";

fn recovery_files(site: &Site) -> Vec<PathBuf> {
    let files = files_under(site.root.path()).into_iter();
    files.filter(|file| file.to_string_lossy().contains("stepwright-recovery-")).collect()
}

/// The run that lost its store began nothing more, and the next takes up its result.
fn assert_recovers(site: &Site) {
    assert_eq!(site.read("ran"), "first\ngated\n");
    assert_eq!(site.stored(), ["first", "gated?"]);
    site.run("preview").succeeds().says("took up a result");
    let [file] = &recovery_files(site)[..] else { panic!("a preview must leave the one recovery file") };
    assert!(!text_of(file).contains("passed"), "its results are not sealed");
    site.run(&format!("{UP} --lock-timeout 600")).succeeds().says("took up a result");
    assert_nothing_lost(site);
    assert!(recovery_files(site).is_empty());
}

fn site_on_postgres() -> (Site, PostgresServer) {
    let backend = Backend::postgres();
    let site = Site::new(&backend, GATED);
    let Backend::Postgres(server) = backend else { unreachable!() };
    (site, server)
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_run_outlasts_a_restart_of_postgres() {
    let (site, mut server) = site_on_postgres();
    let (gate, mut running) = Gate::hold(&site, &format!("{UP} --store-patience 600"));
    server.stop();
    gate.open();
    running.until_it_says(RETRYING);
    server.restart();
    running.finish().succeeds();
    assert_nothing_lost(&site);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_result_outlasts_an_outage_of_postgres() {
    let (site, mut server) = site_on_postgres();
    let (gate, running) = Gate::hold(&site, IMPATIENT_UP);
    server.stop();
    gate.open();
    running.finish().fails("the next run on this machine takes them up");
    server.restart();
    assert_recovers(&site);
}

/// Runs this test again in a mount namespace of its own, and there gives `check` a site whose
/// `.stepwright` is a small disk.
fn on_a_small_disk(check: impl FnOnce(&Site)) {
    const INSIDE: &str = "STEPWRIGHT_TEST_HAS_OWN_MOUNTS";
    if env::var_os(INSIDE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap()).env(INSIDE, "1");
        let ended = run(again.args(["--ignored", "--exact", thread::current().name().unwrap()])).succeeds();
        return assert!(ended.stdout.contains("1 passed"), "{ended:?}");
    }
    let site = Site::new(&Backend::Sqlite, GATED);
    fs::create_dir(site.folder().join(".stepwright")).unwrap();
    run(site.program("mount").args(["-t", "tmpfs", "-o", "size=2m", "tmpfs", ".stepwright"])).succeeds();
    check(&site);
    run(site.program("umount").arg(".stepwright")).succeeds();
}

/// Returns the file that takes up the room.
fn fill_disk(site: &Site) -> PathBuf {
    let ballast = site.folder().join(".stepwright/ballast");
    let error = fs::write(&ballast, vec![0; 4 << 20]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    ballast
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_run_outlasts_a_disk_that_is_full_for_a_while() {
    on_a_small_disk(|site| {
        let (gate, mut running) = Gate::hold(site, &format!("{UP} --store-patience 600"));
        let ballast = fill_disk(site);
        gate.open();
        running.until_it_says(RETRYING);
        fs::remove_file(ballast).unwrap();
        running.finish().succeeds();
        assert_nothing_lost(site);
    });
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_result_outlasts_a_disk_that_stays_full() {
    on_a_small_disk(|site| {
        let (gate, running) = Gate::hold(site, IMPATIENT_UP);
        let ballast = fill_disk(site);
        gate.open();
        running.finish().fails("the next run on this machine takes them up");
        // The end of the run freed a little.
        fill_disk(site);
        site.run(IMPATIENT_UP).fails("error");
        fs::remove_file(ballast).unwrap();
        assert_recovers(site);
    });
}

on_every_store!(damage_is_reported_and_never_overwritten);
fn damage_is_reported_and_never_overwritten(backend: &Backend) {
    let site = Site::new(backend, GATED);
    site.run(UP).succeeds();
    let export = site.run("state export").succeeds().stdout;
    site.write("export.json", &export);
    backend.damage(&site.folder());
    let damaged = backend.rows(&site.folder());
    for line in ["preview", UP, "destroy --yes", "state check", "state remove last", "state import export.json"] {
        site.run(line).fails("damaged");
    }
    assert!(backend.rows(&site.folder()) == damaged, "the damaged state was written to");
    assert_eq!(site.read("ran"), "first\ngated\nlast\n");
}
