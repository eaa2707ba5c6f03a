//! The limit on how many providers are open at once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::metrics;

/// A place for each provider that may be open.
pub(super) struct Room {
    limit: usize,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    taken: usize,
    numbers: u64,
    /// The runs that use a provider or have a place, which they keep until they end.
    holders: HashSet<u64>,
    /// By ticket, each with its run.
    queue: BTreeMap<u64, u64>,
    /// The ticket that is next, worked out once for all that wait.
    first: Option<u64>,
}

/// One run's way to ask for places. Dropping it says that the run holds none any more.
pub(crate) struct Guest {
    room: Arc<Room>,
    number: u64,
}

/// Dropping it frees it.
pub(crate) struct Place(Arc<Room>);

/// A wait for a place. Dropping it gives up.
pub(super) struct Ticket<'a> {
    guest: &'a Guest,
    number: u64,
    changed: watch::Receiver<()>,
}

pub(super) enum Turn {
    Granted(Place),
    /// It is next, and there is no place.
    Full,
    Behind,
}

impl Room {
    pub(super) fn new(limit: usize) -> Arc<Room> {
        Arc::new(Room { limit, state: Mutex::default(), changed: watch::Sender::new(()) })
    }

    pub(super) fn guest(self: &Arc<Room>) -> Guest {
        Guest { room: self.clone(), number: self.state.lock().next_number() }
    }

    pub(super) fn is_full(&self) -> bool {
        self.state.lock().taken >= self.limit
    }

    fn grant(self: &Arc<Room>, state: &mut State, run: u64) -> Place {
        state.taken += 1;
        state.holders.insert(run);
        metrics::add_providers(1);
        Place(self.clone())
    }

    /// Has all that wait look again.
    pub(super) fn wake(&self) {
        let mut state = self.state.lock();
        state.first = state.first_ticket();
        self.changed.send_replace(());
    }
}

impl State {
    fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Holders come first, since only their end frees a place.
    fn first_ticket(&self) -> Option<u64> {
        let of_a_holder = self.queue.iter().find(|(_, run)| self.holders.contains(run));
        of_a_holder.or(self.queue.first_key_value()).map(|(ticket, _)| *ticket)
    }

    /// Whether every run that could free a place waits for one itself.
    fn is_stuck(&self) -> bool {
        let waiting: HashSet<u64> = self.queue.values().copied().collect();
        !self.holders.is_empty() && self.holders.is_subset(&waiting)
    }
}

impl Guest {
    pub(super) fn queue(&self) -> Ticket<'_> {
        let mut state = self.room.state.lock();
        let number = state.next_number();
        state.queue.insert(number, self.number);
        drop(state);
        self.room.wake();
        Ticket { guest: self, number, changed: self.room.changed.subscribe() }
    }

    /// It uses a provider, whose place is not free until it ends.
    pub(super) fn hold(&self) {
        self.room.state.lock().holders.insert(self.number);
    }

    /// A place at once, even above the limit.
    pub(super) fn take_place(&self) -> Place {
        self.room.grant(&mut self.room.state.lock(), self.number)
    }

    /// The run has given its providers back.
    pub(crate) fn leave(&self) {
        self.room.state.lock().holders.remove(&self.number);
        self.room.wake();
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Ticket<'_> {
    /// With `may_exceed`, it is granted a place above the limit if no other would ever come free.
    pub(super) fn turn(&self, may_exceed: bool) -> Turn {
        let room = &self.guest.room;
        let mut state = room.state.lock();
        if state.taken >= room.limit {
            if state.first != Some(self.number) {
                return Turn::Behind;
            }
            if !may_exceed || !state.is_stuck() {
                return Turn::Full;
            }
        } else if room.limit - state.taken < state.queue.len() && state.first != Some(self.number) {
            return Turn::Behind;
        }
        state.queue.remove(&self.number);
        Turn::Granted(room.grant(&mut state, self.guest.number))
    }

    pub(super) async fn changed(&mut self) {
        self.changed.changed().await.ok();
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.guest.room.state.lock().queue.remove(&self.number);
        self.guest.room.wake();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.state.lock().taken -= 1;
        metrics::add_providers(-1);
        self.0.wake();
    }
}
