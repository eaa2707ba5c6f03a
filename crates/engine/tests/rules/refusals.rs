//! What the state and the plan can tell is refused by the preview, and by a direct run before its first delete.

use crate::support::{given, start};

cases! {
    a_protected_resource_that_left_stops_the_delete_of_an_unrelated_replacement:
        given("a unique=1; kept +protect").up("a unique=2").refused("kept: … [protected]").changes_nothing();

    a_protected_resource_that_left_stops_a_delete_that_frees_a_name:
        given("a:Lock name=x; kept +protect").up("b:Lock name=x").refused("kept: … [protected]").changes_nothing();

    a_protected_resource_that_left_stops_the_delete_of_an_object_that_was_replaced:
        given("a key=1; kept +protect").up("a key=2").refused("kept: … [protected]").deletes_nothing();

    a_protected_replacement_stops_an_unrelated_delete_that_would_come_sooner:
        given("a unique=1; slow v=1 takes=9; kept key=1 +protect +after=slow")
        .up("a unique=2; slow v=2 takes=9; kept key=2 +protect +after=slow")
        .refused("kept: … [protected]").deletes_nothing();

    a_protected_replacement_stops_the_final_deletes_despite_continue_on_error:
        given("gone; kept key=1 +protect").up("kept key=2 +protect").with(|run| run.continue_on_error())
        .refused("kept: … [protected]").changes_nothing();

    a_protected_replacement_stops_early_deletes_despite_continue_on_error:
        given("kept key=1 +protect; a unique=1").up("kept key=2 +protect; a unique=2")
        .with(|run| run.continue_on_error()).refused("kept: … [protected]").changes_nothing();

    a_refusal_that_rested_on_an_unknown_value_stops_the_deletes_after_it:
        given("a unique=1; x key=1; kept key=x.id +protect; slow v=1; z unique=1 +after=slow")
        .up("a unique=2; x key=2 +after=a; kept key=x.id +protect; slow v=2 takes=9 +after=x; z unique=2 +after=slow")
        .with(|run| run.continue_on_error()).refused("kept: … [protected]")
        .then(|seen| assert_eq!(seen.count("delete z"), 0));

    a_protected_resource_that_left_stops_early_deletes_despite_continue_on_error:
        given("a unique=1; kept +protect").up("a unique=2").with(|run| run.continue_on_error())
        .refused("kept: … [protected]").changes_nothing();

    a_replacement_that_is_asked_for_is_refused_before_any_other:
        given("a unique=1; kept +protect").up("a unique=1; kept +protect").with(|run| run.replace("a").replace("kept"))
        .refused("kept: … [protected]").changes_nothing();

    a_protected_member_refuses_its_cascade:
        given("a unique=1; b key=a.id; kept key=b.id +protect").up("a unique=2; b key=a.id; kept key=b.id +protect")
        .refused("kept: … [protected]").changes_nothing();

    a_protected_member_of_one_cascade_stops_another:
        given("other unique=1; a unique=1; kept key=a.id +protect")
        .up("other unique=2; a unique=2; kept key=a.id +protect").refused("kept: … [protected]").changes_nothing();

    a_protected_member_of_one_cascade_stops_another_despite_continue_on_error:
        given("other unique=1; a unique=1; kept key=a.id +protect")
        .up("other unique=2; a unique=2; kept key=a.id +protect").with(|run| run.continue_on_error())
        .refused("kept: … [protected]").changes_nothing();

    protection_that_this_run_adds_counts:
        given("a unique=1; kept key=a.id").up("a unique=2; kept key=a.id +protect")
        .refused("kept: … [protected]").deletes_nothing();

    protection_that_this_run_lifts_does_not:
        given("a unique=1; b key=a.id +protect").up("a unique=2; b key=a.id")
        .calls("delete b1 > delete a1 > create a > create b");

    a_protected_member_that_is_declared_after_an_await_refuses_its_cascade:
        given("a unique=1; await a; kept key=a.id +protect").up("a unique=2; await a; kept key=a.id +protect")
        .refused("kept: … [protected]").changes_nothing();

    a_protected_replacement_that_is_declared_after_an_await_stops_an_earlier_delete:
        given("a unique=1; await a; kept key=1 +protect").up("a unique=2; await a; kept key=2 +protect")
        .refused("kept: … [protected]").changes_nothing();

    a_protected_resource_that_left_an_awaiting_program_stops_an_early_delete:
        given("a unique=1; await a; b; kept +protect").up("a unique=2; await a; b")
        .refused("kept: … [protected]").changes_nothing();

    a_protected_resource_that_an_awaiting_program_keeps_stops_nothing:
        given("a unique=1; await a; kept +protect").up("a unique=2; await a; kept +protect")
        .calls("delete a1 > create a");

    a_protected_resource_beyond_an_unknown_value_is_not_taken_to_have_left:
        given("a unique=1; need a.out; kept +protect").up("a unique=2; need a.out; kept +protect").unplanned()
        .calls("delete a1 > create a").state("a=a2, kept=kept1");

    a_protected_member_beyond_an_unknown_value_is_not_deleted:
        given("a unique=1; need a.out; kept key=a.id +protect").up("a unique=2; need a.out; kept key=a.id +protect")
        .refused("kept").changes_nothing();

    a_member_beyond_an_unknown_value_is_deleted_with_a_warning:
        given("a unique=1; b key=a.id").up("a unique=2; need a.out; b key=a.id").planned()
        .preview_says("warning: b: … [deleted-before-declared]").state("a=a2, b=b2")
        .up("a unique=3; need a.out; b key=a.id").unplanned().says("warning: b: … [deleted-before-declared]");

    a_user_beyond_an_unknown_value_that_keeps_its_object_needs_no_warning:
        given("a unique=1; b key=a.id +retain; c v=a.id").up("a unique=2; need a.out; b key=a.id +retain; c v=a.id")
        .unplanned().never_says("[deleted-before-declared]").objects("a2, b1, b2, c1");

    a_cascade_that_would_take_what_is_not_targeted_stops_an_unrelated_one:
        given("other unique=1; a unique=1; b +deleted-with=a").up("other unique=2; a unique=2; b +deleted-with=a")
        .with(|run| run.target("a").target("other")).refused("a: … [cannot-delete-first]").changes_nothing();

    a_cascade_that_cannot_happen_is_refused_in_an_awaiting_program:
        given("other unique=1; await other; a unique=1; b +deleted-with=a")
        .up("other unique=2; await other; a unique=2; b +deleted-with=a")
        .with(|run| run.exclude("b").continue_on_error()).refused("a: … [cannot-delete-first]").changes_nothing();

    a_member_whose_inputs_are_refused_stops_its_cascade:
        given("a unique=1; b key=a.id").up("a unique=2; b key=a.id bad=1")
        .refused("this is not allowed").deletes_nothing();

    a_destroy_with_one_protected_resource_deletes_none_despite_continue_on_error:
        given("a; b +after=a; kept +protect").destroy().with(|run| run.continue_on_error())
        .refused("kept: … [protected]").changes_nothing();

    a_protected_resource_that_is_not_targeted_stops_nothing:
        start().up("a unique=1; kept +protect").up("a unique=2").with(|run| run.target("a"))
        .calls("delete a1 > create a");
}
