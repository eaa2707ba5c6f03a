//! The faults that the simulation has found, each shrunk to a scenario of its own.

use crate::scenario::Trait::*;
use crate::scenario::{Round, Scenario, round};
use crate::world::play;

/// Plays the rounds with many latencies, with and without idempotency keys.
fn check(rounds: &[Round]) {
    for seed in 0..8 {
        let scenario = Scenario { seed, parallel: 64, honours_keys: seed % 4 < 2, rounds: rounds.to_vec() };
        let (verdict, story) = play(&scenario, true);
        assert_eq!(verdict, Ok(()), "{story}");
    }
}

#[test]
fn what_is_deleted_with_another_goes_by_itself_if_it_uses_something_in_between() {
    check(&[round(&[], &[('a', &[]), ('b', &[Uses('a')]), ('c', &[Within('a'), Uses('b')])]), round(&[], &[])]);
}
