//! The limits on work at once, which all of an engine's runs share.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) struct Slots {
    limits: HashMap<String, usize>,
    total: usize,
    counters: Mutex<Counters>,
}

struct Counters {
    free: usize,
    lanes: Vec<LaneCounter>,
    by_package: HashMap<String, Lane>,
    /// Runs that want a slot, in turn, so that a large run cannot starve a small one.
    queue: VecDeque<Waiter>,
}

struct Waiter {
    wake: Arc<Notify>,
    /// The lanes that it has work for, best first.
    wanted: Vec<Lane>,
}

struct LaneCounter {
    used: usize,
    /// Halved when the provider is throttled, and raised again as calls succeed.
    limit: usize,
    ceiling: usize,
    successes: usize,
    /// Counts the halvings, so that a burst of refusals halves the limit once.
    narrowings: u64,
}

/// The slots of one package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane(usize);

/// One run's way to ask for slots.
pub(crate) struct Claimant {
    slots: Arc<Slots>,
    wake: Arc<Notify>,
}

/// The right to work on one resource. Dropping it frees it.
pub(crate) struct Slot {
    slots: Arc<Slots>,
    lane: Lane,
    narrowings: u64,
    throttled: bool,
}

impl Slots {
    pub(crate) fn new(total: usize, limits: HashMap<String, usize>) -> Arc<Slots> {
        let counters = Counters { free: total, lanes: Vec::new(), by_package: HashMap::new(), queue: VecDeque::new() };
        Arc::new(Slots { limits, total, counters: Mutex::new(counters) })
    }

    pub(crate) fn claimant(self: &Arc<Slots>) -> Claimant {
        Claimant { slots: self.clone(), wake: Arc::default() }
    }
}

impl Counters {
    /// Who gets the free slots: places in the queue, each with a lane. A run whose lanes are all
    /// full keeps its place, and holds up nobody.
    fn turns(&self) -> Vec<(usize, Lane)> {
        let mut turns: Vec<(usize, Lane)> = Vec::new();
        for (place, waiter) in self.queue.iter().enumerate() {
            if turns.len() == self.free {
                break;
            }
            let has_room = |lane: &&Lane| {
                let promised = turns.iter().filter(|(_, taken)| taken == *lane).count();
                self.lanes[lane.0].used + promised < self.lanes[lane.0].limit
            };
            let lane = waiter.wanted.iter().find(has_room);
            turns.extend(lane.map(|lane| (place, *lane)));
        }
        turns
    }

    fn wake_next(&self) {
        self.turns().into_iter().for_each(|(place, _)| self.queue[place].wake.notify_one());
    }
}

impl Claimant {
    pub(crate) fn lane(&self, package: &str) -> Lane {
        let mut counters = self.slots.counters.lock();
        if let Some(lane) = counters.by_package.get(package) {
            return *lane;
        }
        let (lane, ceiling) =
            (Lane(counters.lanes.len()), self.slots.limits.get(package).copied().unwrap_or(self.slots.total));
        counters.lanes.push(LaneCounter { used: 0, limit: ceiling, ceiling, successes: 0, narrowings: 0 });
        counters.by_package.insert(package.into(), lane);
        lane
    }

    /// Grants the engine's slot and a package's together, in the first of `wanted` that has room.
    /// If there is none, [`freed`](Self::freed) ends when it is worth asking again.
    pub(crate) fn take(&self, wanted: &[Lane]) -> Option<Slot> {
        let mut counters = self.slots.counters.lock();
        let place = counters.queue.iter().position(|waiter| Arc::ptr_eq(&waiter.wake, &self.wake));
        let place = place.unwrap_or_else(|| {
            counters.queue.push_back(Waiter { wake: self.wake.clone(), wanted: Vec::new() });
            counters.queue.len() - 1
        });
        wanted.clone_into(&mut counters.queue[place].wanted);
        let turn = counters.turns().into_iter().find(|(whose, _)| *whose == place);
        let slot = turn.map(|(_, lane)| {
            counters.free -= 1;
            counters.lanes[lane.0].used += 1;
            Slot { slots: self.slots.clone(), lane, narrowings: counters.lanes[lane.0].narrowings, throttled: false }
        });
        if slot.is_some() || wanted.is_empty() {
            counters.queue.remove(place);
        }
        counters.wake_next();
        slot
    }

    pub(crate) async fn freed(&self) {
        self.wake.notified().await;
    }
}

impl Drop for Claimant {
    fn drop(&mut self) {
        self.take(&[]);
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
        let lane = &mut counters.lanes[self.lane.0];
        if self.throttled && self.narrowings == lane.narrowings {
            (lane.limit, lane.successes) = ((lane.used.min(lane.limit) / 2).max(1), 0);
            lane.narrowings += 1;
        } else if !self.throttled && lane.limit < lane.ceiling {
            lane.successes += 1;
            if lane.successes >= lane.limit {
                (lane.limit, lane.successes) = (lane.limit + 1, 0);
            }
        }
        lane.used -= 1;
        counters.free += 1;
        counters.wake_next();
    }
}
