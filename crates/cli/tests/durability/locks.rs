//! One holder at a time.

use rustix::process::Signal;

use crate::backend::Backend;
use crate::gate::{GATED, Gate, assert_nothing_lost};
use crate::process::eventually;
use crate::site::{Site, UP};

/// Notes when each run's change begins and ends, and leaves time for another to come between.
const TURNS: &str = "
name: site
config:
  racer: {type: string}
resources:
  turn:
    type: builtin:Command
    properties:
      create: echo $RACER >> turns; sleep 0.2; echo $RACER >> turns
      environment: {RACER: '${racer}'}
";

on_every_store!(eight_racers_take_turns);
fn eight_racers_take_turns(backend: &Backend) {
    let site = with_long_lease(Site::new(backend, TURNS));
    let start = |racer| site.start(&format!("{UP} --lock-timeout 600 --config racer=r{racer}"));
    for racer in Vec::from_iter((0..8).map(start)) {
        racer.finish().succeeds();
    }
    let turns = site.read("turns");
    let turns: Vec<&str> = turns.lines().collect();
    assert!(turns.len() == 16 && turns.chunks(2).all(|turn| turn[0] == turn[1]), "{turns:?}");
    let history = site.history();
    assert_eq!(history.len(), 8);
    assert!(history.windows(2).all(|runs| runs[0].ended.unwrap() <= runs[1].ended.unwrap()), "{history:?}");
    let snapshot = site.snapshot();
    let environment = &snapshot.named("turn").next().unwrap().inputs["environment"];
    assert_eq!(environment.as_map().unwrap()["RACER"].as_str(), Some(turns[15]));
}

/// On a loaded machine, a holder could stall for a short lease and rightly lose it.
fn with_long_lease(mut site: Site) -> Site {
    site.variables.entry("STEPWRIGHT_STATE").and_modify(|url| *url = url.replace("lease=1s", "lease=15s"));
    site
}

on_every_store!(a_holder_is_named_and_waited_for_but_keeps_no_reader_out);
fn a_holder_is_named_and_waited_for_but_keeps_no_reader_out(backend: &Backend) {
    let site = with_long_lease(Site::new(backend, GATED));
    let (gate, holder) = Gate::hold(&site, UP);
    let named = format!("process {}, running `up`", holder.child.id());
    site.run(UP).fails(&named);
    site.run(&format!("{UP} --lock-timeout 1")).fails(&named);
    site.run("preview").succeeds();
    site.run("state list").succeeds();

    // One that previews first must not be left with a plan from before its wait.
    let mut waiters = [UP, "up --yes"].map(|up| site.start(&format!("{up} --lock-timeout 600")));
    waiters.iter_mut().for_each(|waiter| waiter.until_it_says(&named));
    gate.open();
    for run in waiters.into_iter().chain([holder]) {
        run.finish().succeeds();
    }
    assert_nothing_lost(&site);
}

on_every_store!(a_stalled_holder_never_shares_the_stack);
fn a_stalled_holder_never_shares_the_stack(backend: &Backend) {
    let site = Site::new(backend, GATED);
    let (gate, holder) = Gate::hold(&site, UP);
    holder.signal(Signal::STOP);
    if let Backend::Sqlite = backend {
        site.run(&format!("{UP} --lock-timeout 2")).fails("locked by");
        gate.open();
        holder.signal(Signal::CONT);
        holder.finish().succeeds();
        return assert_nothing_lost(&site);
    }
    site.run("state resolve gated --absent --lock-timeout 600").succeeds();
    let before = backend.rows(&site.folder());
    gate.open();
    holder.signal(Signal::CONT);
    holder.finish().fails("the state cannot be stored");
    assert!(backend.rows(&site.folder()) == before, "it wrote after losing its lease");
    assert_eq!(site.read("ran"), "first\ngated\n");
    assert_eq!(site.stored(), ["first"]);
    // What it made is neither forgotten in silence nor written over the later decision.
    site.run(UP).succeeds().says("the state has moved on");
}

on_every_store!(a_killed_holder_leaves_its_create_pending_and_its_lock_free);
fn a_killed_holder_leaves_its_create_pending_and_its_lock_free(backend: &Backend) {
    let site = Site::new(backend, GATED);
    let (gate, holder) = Gate::hold(&site, UP);
    drop(holder);
    eventually("its script was ended", || site.processes().is_empty());
    gate.open();
    assert_eq!(site.stored(), ["first", "gated?"]);
    site.run(&format!("{UP} --lock-timeout 600")).fails("state resolve");
    assert_eq!(site.read("ran"), "first\ngated\n");
    site.run("state resolve gated --absent").succeeds();
    site.run(UP).succeeds();
    assert_eq!(site.stored(), ["first", "gated", "last"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn fifty_stacks_are_held_at_once_on_one_postgres() {
    let backend = Backend::postgres();
    let Backend::Postgres(server) = &backend else { unreachable!() };
    // An ordinary user, who shares the server's hundred connections with others.
    server.sql("CREATE USER team PASSWORD 'team' CONNECTION LIMIT 55; GRANT ALL ON SCHEMA public TO team");
    let url = format!("postgres://team:team@127.0.0.1:{}/postgres?connect_timeout=300", server.port());
    let mut sites = Vec::from_iter((0..50).map(|_| Site::new(&backend, GATED)));
    sites.iter_mut().for_each(|site| drop(site.variables.insert("STEPWRIGHT_STATE", url.clone())));
    let gates = Vec::from_iter(sites.iter().map(Gate::close));
    let mut runs = Vec::from_iter(sites.iter().map(|site| site.start(UP)));
    sites.iter().zip(&mut runs).for_each(|(site, run)| Gate::await_arrival(site, run));
    gates.into_iter().for_each(Gate::open);
    runs.into_iter().for_each(|run| drop(run.finish().succeeds()));
    sites.iter().for_each(assert_nothing_lost);
}
