//! Deleting what has left the program.

use stepwright::provider::DeleteRequest;

use crate::support::{given, seconds};

cases! {
    what_left_the_program_is_deleted_after_the_other_steps:
        given("a; b").up("a; c").steps("same a, create c > delete b").calls("create c > delete b1").state("a=a1, c=c1");

    a_delete_comes_after_everything_with_an_edge_to_it:
        given("a; b v=a.id; c +after=b; d +parent=c").destroy()
        .calls("delete d1 > delete c1 > delete b1 > delete a1").then(|seen| assert!(seen.after.is_empty()));

    an_edge_to_a_component_counts_towards_its_earlier_descendants:
        given("c:component; inner:component +parent=c; a +parent=inner; b +after=c").calls("create a > create b")
        .destroy().calls("delete b1 > delete a1");

    deletes_wait_for_their_own_users_and_for_no_level:
        given("slow takes=10; a; b +after=a").destroy()
        .then(|seen| assert!(seen.call("delete a1").ended < seen.call("delete slow1").ended));

    a_user_is_updated_before_what_it_used_is_deleted:
        given("a; b v=a.id").up("b v=own").failing("update b1").objects("a1, b1").edges("b1->a1")
        .up("b v=own").calls("update b1 > delete a1");

    protection_refuses_every_delete_and_names_each_protected_resource:
        given("a; b v=a.id +protect; c +protect; d").up("")
        .refused("error: b: … error: c: … Unprotect").changes_nothing()
        .steps("delete b failed, delete c failed > delete d skipped");

    protection_refuses_a_destroy:
        given("a +protect").destroy().refused("protect").changes_nothing();

    a_retained_object_is_forgotten_with_no_call:
        given("a key=1 +retain; b unique=1 +retain").up("a key=2 +retain; b unique=2 +retain")
        .calls("create a, create b")
        .up("").steps("delete a, delete b").calls("").state("").objects("a1, a2, b1, b2");

    a_component_is_dropped_with_no_call:
        given("c:component").up("").steps("delete c")
        .then(|seen| assert!(seen.calls.is_empty() && seen.after.is_empty()));

    what_is_deleted_with_another_needs_no_call:
        given("a; b +deleted-with=a").destroy().calls("delete a1").state("");

    what_is_deleted_with_a_survivor_is_deleted_itself:
        given("a; b +deleted-with=a").up("a").calls("delete b1");

    what_is_deleted_with_a_retained_object_is_deleted_itself:
        given("a +retain; b +deleted-with=a").destroy().calls("delete b1");

    what_is_deleted_with_a_protected_object_is_kept_with_it:
        given("a +protect; b +deleted-with=a").destroy().refused("protect").changes_nothing();

    what_is_deleted_with_another_is_kept_if_that_delete_fails:
        given("a; b +deleted-with=a").destroy().failing("delete a1").state("a=a1, b=b1");

    deleting_an_older_object_of_that_name_takes_nothing_with_it:
        given("a key=1").up("a key=2; b +deleted-with=a").failing("delete a1")
        .up("a key=2").calls("delete a1, delete b1");

    a_delete_is_given_the_object_its_inputs_and_its_timeout:
        given("p:provider region=east; a v=1 +provider=p +timeout=9").up("")
        .then(|seen| {
            let (old, request) = (seen.old("a"), seen.request::<DeleteRequest>("delete a1@east"));
            assert_eq!(
                (&request.object, &request.inputs, request.ahead_of_replacement),
                (&old.object, &old.inputs, false)
            );
            assert_eq!(seen.call("delete a1@east").timeout, Some(seconds(9)));
        });

    a_replacement_says_that_its_old_object_is_retained_though_the_option_is_lifted:
        given("a key=1 +retain; b unique=1 +retain").up("a key=2; b unique=2").objects("a1, a2, b1, b2")
        .then(|seen| {
            for name in ["a", "b"] {
                assert!(seen.step(stepwright::Op::Replace, name).reason().unwrap().contains("is retained"));
            }
        });
}
