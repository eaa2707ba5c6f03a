//! `SIGKILL` at random moments, with the real `local` provider.
//!
//! `STEPWRIGHT_TEST_KILLS` sets how many kills each store gets, and `STEPWRIGHT_TEST_SEED` the first seed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;
use stepwright::Snapshot;
use stepwright::model::{Entry, Intent, Status};

use crate::backend::{Backend, files_under};
use crate::process::{eventually, text_of};
use crate::site::{Site, UP};

/// Each version has files of its own. `b` goes before `a` does, and `c` only once its successor is made.
const PROGRAM: &str = "
name: site
resources:
  a:
    type: local_file
    properties: {filename: out/aVERSION, content: aVERSION}
  b:
    type: local_file
    properties: {filename: out/bVERSION, content: 'b after ${a.filename}'}
  c:
    type: local_file
    properties: {filename: out/cVERSION, content: cVERSION}
    options: {deleteBeforeReplace: false}
";

/// How many stacks are at work at once, so that their waits for a lease overlap.
const LANES: usize = 4;

struct Phase {
    name: &'static str,
    /// The version of the program to reach; none to destroy.
    version: Option<&'static str>,
    /// How many provider calls it takes.
    calls: usize,
}

const PHASES: [Phase; 3] = [
    Phase { name: "create", version: Some("1"), calls: 3 },
    Phase { name: "replace", version: Some("2"), calls: 6 },
    Phase { name: "destroy", version: None, calls: 3 },
];

#[derive(Debug, Default)]
struct Tally {
    kills: BTreeMap<&'static str, u64>,
    /// Runs that ended before the signal came. They are not kills.
    missed: u64,
    with_a_provider_running: u64,
    pending_deletes: u64,
    pending_creates_with_a_file: u64,
    pending_creates_without: u64,
}

impl Tally {
    fn is_enough(&self, kills: u64) -> bool {
        PHASES.iter().all(|phase| self.kills.get(phase.name).is_some_and(|count| *count >= kills.div_ceil(3)))
            && self.with_a_provider_running > 0
            && self.pending_creates_with_a_file + self.pending_creates_without > 0
    }
}

on_every_store!(
    #[ignore = "needs the peers: run scripts/test-peers"]
    nothing_is_lost
);
fn nothing_is_lost(backend: &Backend) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let (kills, first_seed) = (number("STEPWRIGHT_TEST_KILLS", 10), number("STEPWRIGHT_TEST_SEED", 0));
    let (tally, lives) = (Mutex::new(Tally::default()), AtomicU64::new(0));
    let lane = || {
        while !tally.lock().unwrap().is_enough(kills) {
            let life = lives.fetch_add(1, Ordering::Relaxed);
            assert!(life < 50 + 5 * kills, "too few kills land: {tally:?}");
            let seed = first_seed + life;
            let (site, mut rng) = (Site::new(backend, ""), Rng::with_seed(seed));
            for phase in &PHASES {
                println!("seed {seed}, stack {}: {}, after {:?}", site.stack, phase.name, tally.lock().unwrap());
                round(&site, phase, &mut rng, &tally);
            }
        }
    };
    thread::scope(|scope| (0..LANES).for_each(|_| drop(scope.spawn(lane))));
    println!("{:?}", tally.lock().unwrap());
}

fn round(site: &Site, phase: &Phase, rng: &mut Rng, tally: &Mutex<Tally>) {
    if let Some(version) = phase.version {
        site.write("Stepwright.yaml", &PROGRAM.replace("VERSION", version));
    }
    let line = if phase.version.is_some() { UP } else { "destroy --yes" };
    let events = kill(site, line, phase, rng, tally);
    eventually("no provider remains", || site.processes().is_empty());

    let snapshot = site.snapshot();
    assert_matches_disk(site, &snapshot);
    events.iter().for_each(|event| assert_stored(event, phase, &snapshot));
    for entry in snapshot.entries() {
        match entry.pending.map(|pending| pending.intent) {
            Some(Intent::Create) => resolve(site, entry, tally),
            Some(_) => tally.lock().unwrap().pending_deletes += 1,
            None => {}
        }
    }

    let line = if phase.version.is_some() { "up" } else { "destroy" };
    site.run(&format!("{line} --yes --lock-timeout 600")).succeeds();
    let wanted = phase.version.iter().flat_map(|it| {
        [("a", format!("a{it}")), ("b", format!("b after out/a{it}")), ("c", format!("c{it}"))]
            .map(|(name, content)| (format!("out/{name}{it}"), content))
    });
    assert_eq!(files(site), wanted.collect(), "{}", site.stack);
    let snapshot = site.snapshot();
    assert_matches_disk(site, &snapshot);
    let is_complete = |entry: &Entry| entry.status == Status::Live && entry.pending.is_none() && !entry.object.tainted;
    assert!(snapshot.entries().all(|entry| is_complete(entry)), "{snapshot:#?}");
}

/// Kills a run just after one of its events, and returns all that it reported.
fn kill(site: &Site, line: &str, phase: &Phase, rng: &mut Rng, tally: &Mutex<Tally>) -> Vec<Value> {
    // A call has an event at each end. The pause reaches the commits and calls between two events.
    let (moment, pause) = (rng.usize(0..=2 * phase.calls), Duration::from_micros(rng.u64(0..1 << 14) >> rng.u8(0..5)));
    let mut command = site.command(&format!("{line} --events /dev/stdout"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut stream = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()).filter(is_of_a_change);

    let mut events: Vec<Value> = stream.by_ref().take(moment.min(1)).collect();
    let had_provider = site.processes().iter().any(|process| process.contains("terraform-provider-local"));
    events.extend(stream.by_ref().take(moment.saturating_sub(1)));
    // With no event to go by, the pause must span the start: making the store and taking the lock.
    thread::sleep(if moment == 0 { pause * 20 } else { pause });
    child.kill().unwrap();
    let status = child.wait().unwrap();
    events.extend(stream);

    let mut tally = tally.lock().unwrap();
    if status.signal() == Some(Signal::KILL.as_raw()) {
        *tally.kills.entry(phase.name).or_default() += 1;
        tally.with_a_provider_running += u64::from(had_provider);
    } else {
        assert!(status.success(), "{}: {events:#?}", site.stack);
        tally.missed += 1;
    }
    events
}

/// Whether a provider's call of a create or delete has begun or ended.
fn is_of_a_change(event: &Value) -> bool {
    let ops = ["create", "create-replacement", "delete", "delete-replaced"];
    ops.iter().any(|op| event["op"] == *op) && event["phase"] == "apply"
}

/// A step that was reported as finished is in the store.
fn assert_stored(event: &Value, phase: &Phase, snapshot: &Snapshot) {
    if event["status"] != "ok" {
        return;
    }
    let name = event["name"].as_str().unwrap();
    let of_version = |version: &str| {
        let file = format!("out/{name}{version}");
        snapshot.named(name).find(|entry| entry.status != Status::Hollow && file_of(entry) == file)
    };
    let is_stored = match event["op"].as_str().unwrap() {
        "delete" => of_version("2").is_none(),
        "delete-replaced" => of_version("1").is_none(),
        _ => of_version(phase.version.unwrap()).is_some_and(|entry| entry.pending.is_none()),
    };
    assert!(is_stored, "{event} is not in {snapshot:#?}");
}

/// Every file is stored or pending, and every object that is not pending has its file.
fn assert_matches_disk(site: &Site, snapshot: &Snapshot) {
    let files = files(site);
    let claims = || snapshot.entries().filter(|entry| !entry.urn.is_provider() && entry.status != Status::Hollow);
    for file in files.keys() {
        assert!(claims().any(|entry| file_of(entry) == file), "{file} is lost from {snapshot:#?}");
    }
    for entry in claims().filter(|entry| entry.pending.is_none()) {
        assert!(files.contains_key(file_of(entry)), "there is no file for {entry:#?}");
    }
}

/// Looks for what a create made, as a person would.
fn resolve(site: &Site, entry: &Entry, tally: &Mutex<Tally>) {
    let verdict = if site.has(file_of(entry)) {
        tally.lock().unwrap().pending_creates_with_a_file += 1;
        format!("--id {}", file_of(entry))
    } else {
        tally.lock().unwrap().pending_creates_without += 1;
        "--absent".into()
    };
    site.run(&format!("state resolve {} {verdict} --lock-timeout 600", entry.urn.name())).succeeds();
}

fn file_of(entry: &Entry) -> &str {
    entry.inputs["filename"].as_str().unwrap()
}

fn files(site: &Site) -> BTreeMap<String, String> {
    let named = |file: &std::path::Path| file.strip_prefix(site.folder()).unwrap().display().to_string();
    files_under(&site.folder().join("out")).iter().map(|file| (named(file), text_of(file))).collect()
}
