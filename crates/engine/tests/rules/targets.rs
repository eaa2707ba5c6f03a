//! Runs that may change only some resources.

use crate::support::{given, start};

cases! {
    what_is_not_targeted_keeps_its_whole_entry_and_is_not_asked_about:
        given("a v=1; b v=1").up("a v=2; b v=2 +after=a +protect").with(|run| run.target("a"))
        .steps("update a > same b")
        .then(|seen| assert_eq!((seen.entry("b"), seen.count("plan b")), (seen.old("b"), 0)));

    providers_are_always_targeted:
        start().up("p:provider; a +provider=p").with(|run| run.target("a")).state("a=a1, p");

    one_star_matches_within_a_part_of_a_urn_and_two_across_parts:
        start().up("ab; ac:Safe; d").with(|run| run.target("urn:pulumi:dev::*")).calls("")
        .up("ab; ac:Safe; d").with(|run| run.target("urn:pulumi:dev::shop::t:Thing::a*")).calls("create ab")
        .up("ab; ac:Safe; d").with(|run| run.target("**::t:Safe::*")).calls("create ac");

    a_new_resource_that_is_not_targeted_shows_as_same_and_is_not_stored:
        start().up("a; b; c v=b.out; export x=b.out").with(|run| run.target("a"))
        .steps("same b > same c > create a").state("a=a1").then(|seen| assert!(seen.after.outputs.is_empty()));

    a_target_may_not_need_a_new_resource_that_is_not_targeted:
        start().up("first; second v=first.id").with(|run| run.target("second")).refused("second … first").calls("");

    an_external_entry_that_is_not_targeted_is_not_created:
        start().outside("x1", "{}").up("a +get=x1; b").up("a; b").with(|run| run.target("b")).changes_nothing();

    dependents_and_children_are_targeted_on_request:
        given("a v=1; b v=a.out; c v=1 +parent=b; d v=1").up("a v=2; b v=a.out; c v=2 +parent=b; d v=2")
        .with(|run| run.target("a").target_dependents()).calls("update a1 > update b1 > update c1");

    a_targeted_delete_lists_the_dependents_that_are_not_targeted:
        given("a; user v=a.id; child +parent=a; d").destroy().with(|run| run.target("a").target("d"))
        .refused("user … child").changes_nothing()
        .destroy().with(|run| run.target("a").target_dependents()).calls("delete user1, delete child1 > delete a1")
        .state("d=d1");

    a_targeted_up_deletes_nothing_that_an_untargeted_resource_still_uses:
        given("a; user v=a.id").up("user v=own").with(|run| run.target("a")).refused("user").changes_nothing();

    what_left_the_program_stays_unless_it_is_targeted:
        given("a; b v=a.id; c").up("b v=own; c v=1").with(|run| run.target("c")).calls("update c1").edges("b1->a1");

    a_rename_without_an_alias_dangles_nothing_under_an_unrelated_target:
        given("a; b v=a.id; c").up("renamed; b v=renamed.id; c v=1").with(|run| run.target("c"))
        .state("a=a1, b=b1, c=c1").edges("b1->a1");

    what_is_excluded_is_not_changed_and_keeps_what_it_needs:
        given("a; b v=a.id; c v=1; d").up("c v=2").with(|run| run.exclude("b").exclude("c"))
        .calls("delete d1").state("a=a1, b=b1, c=c1");

    a_target_that_names_nothing_fails_the_run:
        given("a").up("a v=1").with(|run| run.target("a").target("typo")).refused("typo").changes_nothing();

    a_request_to_replace_what_is_not_in_the_state_fails_the_run:
        given("a").up("a; b").with(|run| run.replace("b")).refused("b").changes_nothing();

    a_replaced_object_is_kept_for_a_user_that_is_not_targeted:
        given("a key=1; b v=a.id").up("a key=2; b v=a.id").with(|run| run.target("a"))
        .calls("create a").state("a=a1 doomed, a=a2, b=b1")
        .up("a key=2; b v=a.id").calls("update b1 > delete a1");

    deleting_first_leaves_a_dependent_that_is_not_targeted:
        given("a unique=1; b key=a.id").up("a unique=2; b key=a.id").with(|run| run.target("a"))
        .calls("delete a1 > create a").state("a=a2, b=b1")
        .up("a unique=2; b key=a.id").calls("create b > delete b1");

    new_edges_that_would_close_a_cycle_with_old_ones_are_refused:
        given("a; b v=a.id").up("b v=own; a v=b.id").with(|run| run.target("a"))
        .refused("b, which is not targeted and still depends on it").changes_nothing();
}
