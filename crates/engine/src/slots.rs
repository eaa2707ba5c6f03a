//! The limits on work at once, which all of an engine's runs share.
//!
//! Runs take free slots in turn. A slot cannot be taken back from a call, so slow or hung calls could keep every other
//! run waiting. A run that has less than its fair share therefore does not count the slots that have been held for long.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::metrics;

/// Work that has had its slot for this long is slow.
const SLOW: Duration = Duration::from_secs(1);

pub(crate) struct Slots {
    limits: HashMap<String, usize>,
    counters: Mutex<Counters>,
}

#[derive(Default)]
struct Counters {
    total: usize,
    used: usize,
    /// When each slot that is not slow yet was taken, by its number.
    recent: BTreeMap<u64, Instant>,
    numbers: u64,
    packages: Vec<Package>,
    by_name: foldhash::HashMap<String, Lane>,
    runs: foldhash::HashMap<u64, Run>,
    /// Runs that want a slot, in turn, so that a large run cannot starve a small one.
    queue: VecDeque<Waiter>,
}

/// The slots of one package, over all runs.
struct Package {
    used: usize,
    limit: usize,
}

struct Run {
    used: usize,
    limit: usize,
    wake: Arc<Notify>,
    /// Its own, since another run's provider may have other credentials, and so another quota.
    paces: foldhash::HashMap<Lane, Pace>,
}

struct Waiter {
    run: u64,
    /// The lanes that it has work for, best first.
    wanted: Vec<Lane>,
}

/// How much one run asks of one package at once.
struct Pace {
    used: usize,
    /// Halved when the provider is throttled, and raised again as calls succeed.
    limit: usize,
    ceiling: usize,
    successes: usize,
    /// Counts the halvings, so that a burst of refusals halves the limit once.
    narrowings: u64,
}

/// The slots of one package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lane(u32);

impl Lane {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// One run's way to ask for slots.
pub(crate) struct Claimant {
    slots: Arc<Slots>,
    run: u64,
    wake: Arc<Notify>,
}

/// The right to work on one resource. Dropping it frees it.
pub(crate) struct Slot {
    slots: Arc<Slots>,
    number: u64,
    run: u64,
    lane: Lane,
    narrowings: u64,
    throttled: bool,
}

impl Slots {
    pub(crate) fn new(total: usize, limits: HashMap<String, usize>) -> Arc<Slots> {
        Arc::new(Slots { limits, counters: Mutex::new(Counters { total, ..Counters::default() }) })
    }

    /// For a run that may have `limit` slots at once.
    pub(crate) fn claimant(self: &Arc<Slots>, limit: usize) -> Claimant {
        let (mut counters, wake) = (self.counters.lock(), Arc::<Notify>::default());
        let (run, limit) = (counters.next_number(), limit.min(counters.total));
        counters.runs.insert(run, Run { used: 0, limit, wake: wake.clone(), paces: Default::default() });
        Claimant { slots: self.clone(), run, wake }
    }
}

impl Counters {
    fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Who gets a slot now: places in the queue, each with a lane. A run whose lanes are all
    /// full keeps its place, and holds up nobody.
    fn turns(&mut self) -> Vec<(usize, Lane)> {
        while self.recent.first_key_value().is_some_and(|(_, taken)| taken.elapsed() >= SLOW) {
            self.recent.pop_first();
        }
        let fair_share = (self.total / self.runs.len().max(1)).max(1);
        let mut turns: Vec<(usize, Lane)> = Vec::new();
        for (place, waiter) in self.queue.iter().enumerate() {
            if self.recent.len() + turns.len() >= self.total {
                break;
            }
            let run = &self.runs[&waiter.run];
            if run.used >= run.limit || (self.used + turns.len() >= self.total && run.used >= fair_share) {
                continue;
            }
            let has_room = |lane: &&Lane| {
                let (package, pace) = (&self.packages[lane.index()], &run.paces[lane]);
                let promised = turns.iter().filter(|(_, taken)| taken == *lane).count();
                pace.used < pace.limit && package.used + promised < package.limit
            };
            let lane = waiter.wanted.iter().find(has_room);
            turns.extend(lane.map(|lane| (place, *lane)));
        }
        turns
    }

    fn wake_next(&mut self) {
        self.turns().into_iter().for_each(|(place, _)| self.runs[&self.queue[place].run].wake.notify_one());
    }
}

impl Pace {
    fn note_end(&mut self, slot: &Slot) {
        if slot.throttled && slot.narrowings == self.narrowings {
            (self.limit, self.successes) = ((self.used.min(self.limit) / 2).max(1), 0);
            self.narrowings += 1;
        } else if !slot.throttled && self.limit < self.ceiling {
            self.successes += 1;
            if self.successes >= self.limit {
                (self.limit, self.successes) = (self.limit + 1, 0);
            }
        }
        self.used -= 1;
    }
}

impl Claimant {
    pub(crate) fn lane(&self, package: &str) -> Lane {
        let counters = &mut *self.slots.counters.lock();
        let lane = counters.by_name.get(package).copied().unwrap_or_else(|| {
            let (lane, limit) = (Lane(counters.packages.len() as u32), self.slots.limits.get(package).copied());
            counters.packages.push(Package { used: 0, limit: limit.unwrap_or(usize::MAX) });
            counters.by_name.insert(package.into(), lane);
            lane
        });
        if let Some(run) = counters.runs.get_mut(&self.run) {
            let ceiling = run.limit.min(counters.packages[lane.index()].limit);
            run.paces.entry(lane).or_insert(Pace { used: 0, limit: ceiling, ceiling, successes: 0, narrowings: 0 });
        }
        lane
    }

    /// Grants the engine's slot and a package's together, in the first of `wanted` that has room.
    /// If there is none, [`freed`](Self::freed) ends when it is worth asking again.
    pub(crate) fn take(&self, wanted: &[Lane]) -> Option<Slot> {
        let mut counters = self.slots.counters.lock();
        let place = counters.queue.iter().position(|waiter| waiter.run == self.run).unwrap_or_else(|| {
            counters.queue.push_back(Waiter { run: self.run, wanted: Vec::new() });
            counters.queue.len() - 1
        });
        wanted.clone_into(&mut counters.queue[place].wanted);
        let turn = counters.turns().into_iter().find(|(whose, _)| *whose == place);
        let slot = turn.and_then(|(_, lane)| self.grant(&mut counters, lane));
        if slot.is_some() || wanted.is_empty() {
            counters.queue.remove(place);
        }
        counters.wake_next();
        slot
    }

    fn grant(&self, counters: &mut Counters, lane: Lane) -> Option<Slot> {
        let number = counters.next_number();
        let run = counters.runs.get_mut(&self.run)?;
        let pace = run.paces.get_mut(&lane)?;
        for used in [&mut pace.used, &mut run.used, &mut counters.packages[lane.index()].used, &mut counters.used] {
            *used += 1;
        }
        counters.recent.insert(number, Instant::now());
        metrics::add_slots(1);
        let (slots, narrowings) = (self.slots.clone(), pace.narrowings);
        Some(Slot { slots, number, run: self.run, lane, narrowings, throttled: false })
    }

    pub(crate) async fn freed(&self) {
        // Nobody says when another run's slot turns slow.
        let turns_slow = {
            let counters = self.slots.counters.lock();
            let oldest = counters.recent.first_key_value().map_or_else(Instant::now, |(_, taken)| *taken);
            (counters.runs.len() > 1).then_some(oldest + SLOW)
        };
        match turns_slow {
            Some(time) => drop(tokio::time::timeout_at(time, self.wake.notified()).await),
            None => self.wake.notified().await,
        }
    }
}

impl Drop for Claimant {
    fn drop(&mut self) {
        let mut counters = self.slots.counters.lock();
        counters.queue.retain(|waiter| waiter.run != self.run);
        counters.runs.remove(&self.run);
        counters.wake_next();
    }
}

impl Slot {
    pub(crate) fn lane(&self) -> Lane {
        self.lane
    }

    /// The provider said that there are too many calls.
    pub(crate) fn mark_throttled(&mut self) {
        self.throttled = true;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut counters = self.slots.counters.lock();
        if let Some(run) = counters.runs.get_mut(&self.run) {
            run.used -= 1;
            run.paces.entry(self.lane).and_modify(|pace| pace.note_end(self));
        }
        counters.packages[self.lane.index()].used -= 1;
        counters.used -= 1;
        counters.recent.remove(&self.number);
        metrics::add_slots(-1);
        counters.wake_next();
    }
}
