//! The faults that the simulation has found, each shrunk to a scenario of its own.

use crate::scenario::Trait::*;
use crate::scenario::Way::*;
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

#[test]
fn a_planned_replacement_that_is_not_declared_yet_has_not_left_the_program() {
    let before = round(&[], &[('a', &[]), ('b', &[Follows('a')]), ('c', &[FixedUses('a')])]);
    for successor in [Fixed(1), Imports, GetsForeign, Component] {
        let nodes = [('a', &[PrefersDeleteFirst, Fixed(1)][..]), ('b', &[successor]), ('c', &[successor])];
        check(&[before.clone(), round(&[Planned, OneByOne], &nodes)]);
    }
}

#[test]
fn a_cascade_spares_an_object_that_is_being_given_up() {
    let after = round(&[], &[('a', &[PrefersDeleteFirst, Fixed(1)]), ('b', &[GetsOwn, DependsOn('a')])]);
    check(&[round(&[], &[('a', &[]), ('b', &[FixedFollows('a')])]), after]);
}
