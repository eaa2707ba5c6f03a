//! Seeded scenarios of edits, faults and crashes against the fake cloud, in virtual time and on
//! real threads.
//!
//! `STEPWRIGHT_FIRST_SEED`, `STEPWRIGHT_SEEDS` and `STEPWRIGHT_THREADED_SEEDS` choose the seeds. See `docs/testing.md`.

mod blueprint;
mod disk;
mod found;
mod generate;
mod judge;
mod orders;
mod reasons;
mod scenario;
mod verdict;
mod waiting;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use parking_lot::Mutex;

use scenario::Scenario;

/// The search stops once this many seeds have failed.
const MOST_FAILURES: usize = 20;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn fault_of(scenario: &Scenario) -> Option<String> {
    let played = std::panic::catch_unwind(|| world::play(scenario, false).0);
    played.unwrap_or_else(|_| Err("the simulation panicked".into())).err()
}

/// A fault without its names and ids.
fn gist(fault: &str) -> String {
    fault.split_whitespace().filter(|word| !word.contains(|it: char| it.is_ascii_digit())).take(14).collect()
}

/// Leaves parts out for as long as the fault stays.
fn shrink(mut scenario: Scenario, fault: &str) -> Scenario {
    let fails_alike = |smaller: &Scenario| fault_of(smaller).is_some_and(|other| gist(&other) == gist(fault));
    while let Some(smaller) = generate::smaller(&scenario).into_iter().find(fails_alike) {
        scenario = smaller;
    }
    scenario
}

fn account(scenario: Scenario, fault: &str) -> String {
    let (seed, small) = (scenario.seed, shrink(scenario, fault));
    let (verdict, story) = world::play(&small, true);
    let Scenario { parallel, honours_keys, .. } = small;
    format!(
        "\nSTEPWRIGHT_FIRST_SEED={seed} STEPWRIGHT_SEEDS=1 replays: {fault}\n\
         Shrunk, with parallel {parallel} and honours_keys {honours_keys}:\n{story}{verdict:?}\n"
    )
}

/// Plays `count` seeds on this many threads. Prints each that fails, and gives one for each kind of fault.
fn search(count: u64, threads: usize, fault_of: impl Fn(u64) -> Option<String> + Sync) -> Vec<(u64, String)> {
    let first = setting("STEPWRIGHT_FIRST_SEED", 0);
    let (next, failures) = (AtomicU64::new(first), Mutex::new(BTreeMap::new()));
    let search = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| seed - first < count && failures.lock().len() < MOST_FAILURES) {
            if let Some(fault) = fault_of(seed) {
                println!("seed {seed} fails: {}", fault.lines().next().unwrap_or_default());
                failures.lock().insert(seed, fault);
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(search)));
    let mut seen = BTreeSet::new();
    failures.into_inner().into_iter().filter(|(_, fault)| seen.insert(gist(fault))).collect()
}

fn assert_no_seed_fails(count: u64, scenario_of: fn(u64) -> Scenario) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let failures = search(count, cores, |seed| fault_of(&scenario_of(seed)));
    let accounts: Vec<String> = failures.into_iter().map(|(seed, fault)| account(scenario_of(seed), &fault)).collect();
    assert!(accounts.is_empty(), "{}", accounts.concat());
}

#[test]
fn every_seed_keeps_every_promise() {
    assert_no_seed_fails(setting("STEPWRIGHT_SEEDS", 2_000), generate::scenario);
}

#[test]
fn a_plan_that_waits_does_no_more_than_it_showed_and_is_refused_only_for_what_it_touches() {
    let seeds = setting("STEPWRIGHT_SEEDS", 600);
    assert_no_seed_fails(seeds, generate::scenario_with_waiting_plans);
    let [accepted, refused] = [&waiting::ACCEPTED, &waiting::REFUSED].map(|count| count.load(Ordering::Relaxed));
    println!("of the plans that met a changed state, {accepted} changed it further and {refused} were refused");
    assert!(accepted.min(refused) >= seeds / 20, "too few of either kind to judge by");
}

/// These do not replay, so each keeps its story as it goes. Most of their time is spent asleep.
#[test]
fn every_seed_keeps_every_promise_on_real_threads() {
    let failures = search(setting("STEPWRIGHT_THREADED_SEEDS", 40), 40, |seed| {
        let (verdict, story) = world::play(&Scenario { is_threaded: true, ..generate::scenario(seed) }, true);
        verdict.err().map(|fault| format!("{fault}\n{story}"))
    });
    let accounts: Vec<String> = failures.into_iter().map(|(seed, fault)| format!("\nSeed {seed}: {fault}")).collect();
    assert!(accounts.is_empty(), "{}", accounts.concat());
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 1..40 {
        let scenario = generate::scenario(seed);
        assert_eq!(world::play(&scenario, true), world::play(&scenario, true), "seed {seed}");
    }
}
