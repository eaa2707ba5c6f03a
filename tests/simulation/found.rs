//! The faults that the simulation has found, each shrunk to a scenario of its own.

use stepwright_testkit::cloud::Fault::*;
use stepwright_testkit::cloud::Method::{Create, Delete, Update};

use crate::scenario::Trait::*;
use crate::scenario::Way::*;
use crate::scenario::{Round, Scenario, round};
use crate::world::play;

/// Plays the rounds with many latencies, with and without idempotency keys.
fn check(rounds: &[Round]) {
    for seed in 0..4 {
        let scenario =
            Scenario { seed, parallel: 64, honours_keys: seed < 2, is_threaded: false, rounds: rounds.to_vec() };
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

#[test]
fn a_cascade_waits_for_a_user_that_the_preview_could_not_check() {
    let [provider, user] = [('p', &[Provider, Follows('a')][..]), ('b', &[ProvidedBy('p'), FixedUses('a')])];
    let replaced = ('a', &[PrefersDeleteFirst, Fixed(1)][..]);
    let before = round(&[], &[('a', &[]), provider, user]);
    check(&[before.clone(), round(&[Planned], &[replaced, provider, user])]);
    check(&[before, round(&[Planned, Replace('b')], &[replaced, provider, user])]);
}

#[test]
fn a_cascade_waits_for_a_replaced_object_that_must_be_kept() {
    check(&[
        round(&[], &[('a', &[]), ('b', &[FixedUses('a')])]),
        round(&[Spoil('b', Delete, Fail)], &[('a', &[]), ('b', &[Fixed(1)])]),
        round(&[Spoil('b', Create, LostAfter)], &[('a', &[]), ('b', &[Fixed(2)])]),
        round(&[Planned], &[('a', &[PrefersDeleteFirst, Fixed(1)]), ('b', &[Fixed(2)])]),
    ]);
}

#[test]
fn an_import_that_takes_over_an_entry_closes_no_cycle() {
    check(&[
        round(&[], &[('a', &[Imports]), ('b', &[Uses('a')])]),
        round(&[Exclude('b')], &[('b', &[]), ('a', &[Imports, Named(1), Uses('b')])]),
    ]);
}

#[test]
fn a_cascade_never_takes_a_container_whose_contents_the_preview_keeps() {
    let after = round(&[Planned], &[('a', &[PrefersDeleteFirst, Fixed(1)]), ('b', &[GetsOwn, DependsOn('a')])]);
    check(&[round(&[], &[('a', &[]), ('b', &[Within('a')])]), after]);
}

#[test]
fn a_replaced_object_that_the_program_reads_is_not_deleted() {
    check(&[
        round(&[], &[('a', &[])]),
        round(&[Spoil('a', Create, LostAfter)], &[('a', &[Fixed(1)])]),
        round(&[], &[('a', &[GetsOwn])]),
    ]);
}

#[test]
fn the_update_that_finishes_a_partial_create_promises_no_old_outputs() {
    let nodes = [('a', &[][..]), ('b', &[Follows('a')])];
    check(&[round(&[Spoil('a', Create, Partial)], &nodes), round(&[Planned], &nodes)]);
}

#[test]
fn going_back_after_a_partial_update_restores_the_old_inputs() {
    let before = round(&[], &[('a', &[Value(2)])]);
    check(&[before.clone(), round(&[Spoil('a', Update, Partial)], &[('a', &[])]), before]);
}

#[test]
fn an_abandoned_run_still_retries_a_store_that_stutters() {
    for moment in (0..100).step_by(10) {
        check(&[round(&[StoreStutters(2), AbandonAt(moment)], &[('a', &[])]), round(&[Resolve], &[])]);
    }
}

#[test]
fn an_object_deleted_while_its_successor_was_pending_is_not_deleted_again() {
    check(&[
        round(&[], &[('b', &[]), ('c', &[FixedUses('b')])]),
        round(&[Spoil('c', Create, LostAfter)], &[('c', &[])]),
        round(&[OneByOne], &[('a', &[]), ('b', &[PrefersDeleteFirst, FixedUses('a')]), ('c', &[])]),
    ]);
}

#[test]
fn what_the_preview_had_to_skip_is_left_alone() {
    let (user, child) = (('b', &[FixedFollows('a')][..]), ('e', &[Parent('b')][..]));
    check(&[
        round(&[Spoil('f', Create, LostBefore)], &[('a', &[]), user, child, ('f', &[Follows('e')])]),
        round(&[Planned], &[('a', &[Named(1)]), ('b', &[PrefersDeleteFirst, FixedFollows('a')])]),
    ]);
}

#[test]
fn a_target_cannot_build_on_what_is_still_only_a_component() {
    let after = round(&[Planned, Awaiting, Target('b')], &[('a', &[]), ('b', &[Follows('a')])]);
    check(&[round(&[], &[('a', &[Component])]), after]);
}

#[test]
fn a_read_that_is_left_to_up_may_find_nothing() {
    let after = round(&[Planned, Vanish('a')], &[('d', &[]), ('a', &[DependsOn('d'), GetsOwn])]);
    check(&[round(&[], &[('a', &[])]), after]);
}

#[test]
fn what_the_preview_had_to_keep_stays_when_a_replacement_shrinks() {
    let follower = ('d', &[FixedFollows('b')][..]);
    check(&[
        round(&[], &[('a', &[]), ('b', &[FixedFollows('a')]), follower, ('g', &[Uses('d')])]),
        round(&[Planned, Exclude('g')], &[('b', &[]), follower]),
    ]);
}

#[test]
fn a_later_run_notices_that_deleting_an_old_object_took_its_successor() {
    let before = round(&[], &[('a', &[Holds(1)]), ('b', &[FixedUses('a')])]);
    let replaced = round(&[Target('a')], &[('a', &[Holds(1), Fixed(2)])]);
    check(&[before.clone(), replaced.clone(), round(&[], &[('a', &[Holds(1), Fixed(2)])])]);
    check(&[before, replaced, round(&[], &[('a', &[Holds(1), Fixed(2), Named(1), Aliased])])]);
}

#[test]
fn a_cascade_waits_for_a_create_that_the_run_failed_to_finish() {
    check(&[
        round(&[], &[('a', &[PrefersDeleteFirst])]),
        round(&[CrashAfter(0)], &[('a', &[PrefersDeleteFirst]), ('b', &[Uses('a')])]),
        round(&[Planned, Spoil('b', Create, LostBefore)], &[('a', &[PrefersDeleteFirst, Fixed(1)]), ('b', &[])]),
    ]);
}

#[test]
fn freeing_a_name_spares_a_user_that_is_declared_after_an_await() {
    check(&[
        round(&[], &[('b', &[Value(2), Named(1)]), ('d', &[Follows('b'), Component])]),
        round(&[Planned, Awaiting], &[('b', &[Value(2)]), ('c', &[PrefersDeleteFirst]), ('d', &[Follows('b')])]),
    ]);
}

#[test]
fn a_cascade_that_is_held_back_reports_the_failure_behind_that() {
    let (b, c) = ([PrefersDeleteFirst, FixedFollows('a')], [Protect, FixedFollows('b')]);
    check(&[
        round(&[], &[('b', &[]), ('c', &[]), ('d', &[Parent('c'), FixedUses('b')])]),
        round(&[], &[('a', &[]), ('b', &b), ('c', &c), ('d', &[Parent('c')])]),
    ]);
}

#[test]
fn a_replacement_that_drops_its_name_is_certain_though_another_input_is_unknown() {
    check(&[
        round(&[], &[('a', &[]), ('b', &[PrefersDeleteFirst, Holds(2), FixedFollows('a')])]),
        round(&[], &[('a', &[Holds(2)]), ('b', &[PrefersDeleteFirst, FixedFollows('a')])]),
    ]);
}

#[test]
fn an_import_that_takes_over_an_entry_keeps_what_its_object_still_uses() {
    check(&[
        round(&[], &[('a', &[Value(0)]), ('c', &[Imports, Uses('a')])]),
        round(&[], &[('c', &[Imports, Named(1), PrefersDeleteFirst, Value(0)])]),
    ]);
}

#[test]
fn a_cascade_stops_at_a_user_that_is_kept_for_one_that_could_not_be_planned() {
    let renamed = [FixedUses('c'), Named(1)];
    check(&[
        round(&[], &[('c', &[]), ('d', &[FixedUses('c')]), ('e', &[FixedUses('d')])]),
        round(&[], &[('c', &[PrefersDeleteFirst, Fixed(1)]), ('d', &renamed), ('e', &[Protect, FixedUses('d')])]),
    ]);
}

#[test]
fn a_preview_does_not_look_for_an_object_whose_create_it_only_imagines_finished() {
    let before = [('a', &[][..]), ('b', &[Provider, Follows('a')]), ('c', &[Fixed(1), ProvidedBy('b')])];
    check(&[
        round(&[Spoil('c', Create, LostAfter)], &before),
        round(&[Planned], &[('b', &[Provider]), ('c', &[ProvidedBy('b')])]),
    ]);
}

#[test]
fn an_import_that_may_name_a_departing_object_is_refused_before_it_is_stored() {
    for ways in [&[][..], &[Awaiting]] {
        check(&[
            round(&[], &[('a', &[Provider, Value(1)]), ('b', &[Imports, ProvidedBy('a')])]),
            round(ways, &[('a', &[]), ('b', &[Imports, Parent('a')]), ('c', &[FixedUses('b')])]),
        ]);
    }
}

#[test]
fn a_target_that_needs_something_excluded_is_refused_before_a_cascade() {
    let after = [('a', &[PrefersDeleteFirst, Fixed(1)][..]), ('b', &[]), ('c', &[FixedUses('a'), Uses('b')])];
    check(&[
        round(&[], &[('a', &[PrefersDeleteFirst]), ('c', &[FixedUses('a')])]),
        round(&[OneByOne, Exclude('b')], &after),
    ]);
}

#[test]
fn two_creates_that_a_preview_only_imagines_finished_do_not_share_an_id() {
    let replaced = [('b', &[Imports, PrefersDeleteFirst][..]), ('a', &[Fixed(0), PrefersDeleteFirst])];
    check(&[
        round(&[], &[('b', &[Imports, Fixed(81)]), ('a', &[]), ('d', &[FixedFollows('a'), FixedUses('b')])]),
        round(&[CrashAfter(4)], &replaced),
        round(&[Planned], &[('b', &[])]),
    ]);
}

#[test]
fn a_name_is_not_freed_under_the_users_of_a_group_that_a_cascade_passed_through() {
    let b = [PrefersDeleteFirst, FixedUses('a')];
    check(&[
        round(&[Awaiting], &[('a', &[Fixed(0)]), ('b', &[]), ('c', &[Uses('a'), Uses('b'), ThroughGroup])]),
        round(&[], &[('a', &[Fixed(0), Named(123)]), ('b', &b), ('c', &[Uses('b')])]),
    ]);
}

#[test]
fn a_delete_first_replacement_is_held_back_by_a_get_that_has_no_answer() {
    check(&[
        round(&[CrashBefore(2)], &[('c', &[])]),
        round(&[], &[('e', &[]), ('b', &[FixedUses('e')])]),
        round(&[], &[('b', &[PrefersDeleteFirst]), ('c', &[GetsForeign])]),
    ]);
}

#[test]
fn a_new_get_that_waits_refuses_a_delete_first_replacement_of_what_it_may_read() {
    let replaced = [PrefersDeleteFirst, Fixed(1)];
    check(&[
        round(&[], &[('c', &[]), ('f', &[])]),
        round(&[], &[('c', &replaced), ('f', &replaced), ('g', &[DependsOn('f'), GetsForeign])]),
    ]);
    check(&[
        round(&[], &[('a', &[]), ('b', &[FixedFollows('a')])]),
        round(&[], &[('a', &replaced), ('d', &[DependsOn('a'), GetsOwn])]),
    ]);
    check(&[
        round(&[], &[('a', &[]), ('d', &[FixedUses('a')])]),
        round(&[], &[('a', &replaced), ('b', &[DependsOn('a'), GetsOwn]), ('d', &[])]),
    ]);
}

#[test]
fn a_cascade_waits_for_a_departed_user_that_a_cut_off_replacement_keeps() {
    let edited = [('a', &[PrefersDeleteFirst, Holds(4)][..]), ('d', &[Fixed(3)])];
    check(&[
        round(&[], &[('a', &[]), ('c', &[FixedUses('a')]), ('d', &[Follows('c')])]),
        round(&[Spoil('d', Create, LostAfter)], &edited),
        round(&[], &edited),
    ]);
}

#[test]
fn an_eager_delete_waits_for_what_would_go_with_it() {
    check(&[
        round(&[], &[('a', &[Fixed(0)]), ('b', &[Within('a')])]),
        round(&[Eager], &[('a', &[Fixed(0), Named(1)]), ('b', &[])]),
    ]);
}

#[test]
fn an_eager_run_does_not_try_to_free_what_it_has_just_imported() {
    check(&[round(&[], &[('e', &[])]), round(&[Replace('e'), Eager], &[('e', &[PrefersDeleteFirst, Imports])])]);
}

#[test]
fn an_import_that_another_plan_has_deleted_keeps_nothing_else() {
    check(&[
        round(&[], &[('e', &[]), ('c', &[Imports])]),
        round(&[Planned, Waits], &[('e', &[])]),
        round(&[Planned, Waits], &[('c', &[Imports])]),
    ]);
}

#[test]
fn a_group_that_a_plan_makes_and_drops_is_not_taken_for_what_another_run_has_made() {
    let user = ('e', &[Uses('d'), ThroughGroup][..]);
    check(&[
        round(&[], &[('d', &[])]),
        round(&[Awaiting, Target('d'), Planned, Waits], &[('d', &[]), user]),
        round(&[], &[('d', &[Holds(3)]), user]),
    ]);
}

#[test]
fn a_get_that_another_run_has_dropped_with_its_provider_is_read_again() {
    check(&[
        round(&[], &[('e', &[Component]), ('d', &[GetsForeign])]),
        round(&[Planned, Waits], &[('d', &[GetsForeign])]),
        round(&[], &[('e', &[Component])]),
    ]);
}

#[test]
fn a_get_that_another_run_has_dropped_with_its_parent_holds_back_no_delete() {
    let (parent, get) = (('c', &[][..]), ('d', &[GetsForeign, Parent('c')][..]));
    for departing in [('e', &[Component][..]), ('e', &[])] {
        check(&[
            round(&[], &[departing, parent, get]),
            round(&[Planned, Waits], &[parent, get]),
            round(&[], &[departing]),
        ]);
    }
}

#[test]
fn a_get_that_another_run_has_dropped_is_not_read_under_other_settings() {
    check(&[
        round(&[], &[('a', &[Provider]), ('d', &[GetsForeign])]),
        round(&[Planned, Waits], &[('a', &[Provider]), ('d', &[GetsForeign, ProvidedBy('a')])]),
        round(&[], &[('a', &[Provider, Fixed(1)])]),
    ]);
}

#[test]
fn an_object_that_is_missing_after_a_cut_off_update_can_be_resolved_as_absent() {
    let edited = [('a', &[Value(1)][..])];
    check(&[
        round(&[], &[('a', &[])]),
        round(&[Spoil('a', Update, LostAfter)], &edited),
        round(&[Vanish('a'), Planned], &edited),
    ]);
}

#[test]
fn a_plan_does_not_build_through_a_group_on_what_another_run_may_have_deleted() {
    check(&[
        round(&[], &[('b', &[])]),
        round(&[Awaiting, Planned, Waits], &[('b', &[]), ('d', &[ThroughGroup, Uses('b')])]),
        round(&[Spoil('b', Delete, LostAfter)], &[]),
    ]);
}

#[test]
fn a_create_that_a_preview_only_imagines_finished_is_no_twin_under_new_settings() {
    let user = ('d', &[ProvidedBy('b')][..]);
    check(&[
        round(
            &[Spoil('c', Create, LostBefore), Spoil('d', Create, LostBefore), ContinueOnError],
            &[('b', &[Provider]), ('c', &[]), user],
        ),
        round(&[Planned], &[('b', &[Provider, Value(1)]), user]),
    ]);
}

#[test]
fn an_eager_delete_spares_a_departed_user_that_goes_with_its_container() {
    check(&[
        round(&[], &[('a', &[Holds(0)]), ('b', &[]), ('f', &[Within('b'), FixedUses('a')])]),
        round(&[Awaiting, Eager], &[('b', &[Holds(0)]), ('g', &[FixedFollows('b')])]),
    ]);
}
