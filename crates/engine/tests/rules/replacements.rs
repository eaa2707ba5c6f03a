//! Replacing, in either order.

use stepwright::provider::DeleteRequest;
use stepwright::{Op, Path};

use crate::support::{Case, Fault, given};

/// `a` is hollow: its delete-first replacement got no further than the delete.
fn hollowed() -> Case {
    given("a unique=1").up("a unique=2").failing("create a").state("a hollow").objects("")
}

cases! {
    creating_first_moves_the_dependents_before_the_old_object_goes:
        given("a key=1; b v=a.id").up("a key=2; b v=a.id")
        .steps("create-replacement a > replace a > update b > delete-replaced a")
        .calls("create a > update b1 > delete a1").state("a=a2, b=b1").edges("b1->a2");

    a_replacement_shows_what_forced_it_and_which_resource_caused_that:
        given("a key=1; b key=a.id").up("a key=2; b key=a.id")
        .calls("create a > create b > delete b1 > delete a1")
        .then(|seen| {
            let step = seen.step(Op::Replace, "b");
            let forcing: Vec<_> = step.diff().into_iter().filter(|it| it.forces_replace).map(|it| it.path).collect();
            assert_eq!((&forcing[..], step.causes()), (&[Path::key("key")][..], &[seen.entry("a").urn.clone()][..]));
        });

    the_provider_decides_the_order_unless_the_program_does:
        given("a unique=1").up("a unique=2")
        .steps("delete-replaced a > replace a > create-replacement a").calls("delete a1 > create a")
        .then(|seen| assert!(seen.request::<DeleteRequest>("delete a1").ahead_of_replacement))
        .up("a unique=3 +delete-first=false").calls("create a > delete a2")
        .up("a key=1 +delete-first").calls("delete a3 > create a");

    creating_first_passes_to_dependencies_that_do_not_say:
        given("a unique=1; b unique=a.id +delete-first=false").up("a unique=2; b unique=a.id +delete-first=false")
        .calls("create a > create b > delete b1 > delete a1");

    a_resource_can_be_replaced_on_request:
        given("a; b").up("a; b").with(|run| run.replace("a")).calls("create a > delete a1");

    a_listed_path_forces_replacement_only_when_it_changes:
        given(r#"a m={"x":1} v=1 +replace-on=m"#).up(r#"a m={"x":1} v=2 +replace-on=m"#).calls("update a1")
        .up(r#"a m={"x":2} v=2 +replace-on=m"#).calls("create a > delete a1")
        .up(r#"a m={"x":2} v=2 +replace-on=*"#).calls("");

    replacing_on_any_change_also_replaces_an_unfinished_resource:
        given("a +replace-on=*").fault("create a", Fault::Partial).fails("never got ready")
        .up("a +replace-on=*").calls("create a > delete a1").state("a=a2");

    replacing_on_init_errors_replaces_an_unfinished_resource:
        given("a").fault("create a", Fault::Partial).fails("never got ready")
        .up("a +replace-on=#initerror").calls("create a > delete a1").state("a=a2");

    a_tainted_object_is_replaced:
        given("a").fault("create a", Fault::Answer(|mut object| { object.tainted = true; object }))
        .up("a").calls("create a > delete a1").up("a").calls("");

    a_resource_that_becomes_a_component_is_replaced_and_so_is_the_reverse:
        given("a").up("a:thing-component")
        .steps("create-replacement a > replace a > delete-replaced a").calls("delete a1").state("a")
        .up("a").steps("create-replacement a > replace a > delete-replaced a").calls("create a").state("a=a2");

    a_resource_is_replaced_with_what_it_is_deleted_with:
        given("a key=1; b +deleted-with=a").up("a key=2; b +deleted-with=a")
        .calls("create a > create b > delete a1").state("a=a2, b=b2");

    a_successor_that_fails_outright_dooms_nothing:
        given("a key=1").up("a key=2").failing("create a").then(|seen| assert_eq!(seen.after, seen.before));

    a_successor_that_fails_partway_dooms_the_old_object_but_spares_it:
        given("a key=1").up("a key=2").with(|run| run.continue_on_error())
        .fault("create a", Fault::Partial).fails("never got ready")
        .calls("create a").state("a=a1 doomed, a=a2 unfinished")
        .up("a key=2").calls("update a2 > delete a1");

    protection_refuses_a_replacement_before_any_step:
        given("a key=1 +protect").up("a key=2 +protect").refused("protect").changes_nothing();

    dropping_protection_in_the_same_run_allows_a_replacement:
        given("a key=1 +protect; b unique=1 +protect").up("a key=2; b unique=2").state("a=a2, b=b2");

    protection_that_is_new_in_this_run_refuses_a_replacement:
        given("a key=1").up("a key=2 +protect").refused("protect").changes_nothing();

    a_preview_reports_a_refused_replacement_and_goes_on:
        given("a key=1 +protect; b key=1 +protect").up("a key=2 +protect; b key=2 +protect")
        .refused("protect").preview_says("error: a: … error: b: ");

    doomed_objects_of_earlier_runs_go_last_and_stay_doomed_if_that_fails:
        given("a key=1").up("a key=2").failing("delete a1").state("a=a1 doomed, a=a2")
        .up("a key=3; b").failing("create b").state("a=a1 doomed, a=a2 doomed, a=a3")
        .up("a key=3; b").calls("create b > delete a1, delete a2").state("a=a3, b=b1");

    a_dependent_left_on_the_old_object_is_moved_before_that_is_deleted:
        given("a key=1; b v=a.id").up("a key=2; b v=a.id").failing("update b1").edges("b1->a1")
        .up("a key=2; b v=a.id").steps("same a > update b > delete-replaced a").calls("update b1 > delete a1");

    deleting_first_takes_the_dependents_that_are_replaced_too:
        given("a unique=1; b key=a.id; c key=b.id").up("a unique=2; b key=a.id; c key=b.id")
        .steps("delete-replaced c > delete-replaced b > delete-replaced a > replace a > create-replacement a \
            > replace b > create-replacement b > replace c > create-replacement c")
        .calls("delete c1 > delete b1 > delete a1 > create a > create b > create c").edges("b2->a2, c2->b2");

    deleting_first_takes_a_dependent_that_lists_the_input_for_replacement:
        given("a unique=1; b v=a.id +replace-on=v").up("a unique=2; b v=a.id +replace-on=v")
        .calls("delete b1 > delete a1 > create a > create b");

    deleting_first_leaves_a_dependent_that_ignores_the_input:
        given("a unique=1; b key=a.id +ignore=key").up("a unique=2; b key=a.id +ignore=key")
        .calls("delete a1 > create a");

    deleting_first_leaves_a_dependent_of_a_value_that_stays_the_same:
        given("a unique=1 v=1; b key=a.v").up("a unique=2 v=1; b key=a.v").calls("delete a1 > create a");

    deleting_first_takes_what_is_deleted_with_it:
        given("a unique=1; b +deleted-with=a").up("a unique=2; b +deleted-with=a")
        .calls("delete a1 > create a > create b").state("a=a2, b=b2");

    deleting_a_provider_first_takes_its_resources:
        given("p:provider region=east +delete-first; a +provider=p")
        .up("p:provider region=west +delete-first; a +provider=p")
        .calls("delete a1@east > create a@west");

    deleting_first_takes_the_resources_of_a_provider_that_it_replaces:
        given("a unique=1; p:provider region=a.id; b +provider=p")
        .up("a unique=2; p:provider region=a.id; b +provider=p")
        .calls("delete b1@a1 > delete a1 > create a > create b@a2").state("a=a2, b=b2, p");

    a_protected_resource_refuses_its_providers_delete_first_replacement:
        given("p:provider region=east +delete-first; a +provider=p +protect")
        .up("p:provider region=west +delete-first; a +provider=p +protect").refused("protect").calls("");

    a_protected_dependent_that_left_the_program_refuses_the_cascade:
        given("a unique=1; b v=a.id +protect").up("a unique=2").refused("protect").changes_nothing();

    deleting_first_leaves_dependents_that_stay_and_all_behind_them:
        given("a unique=1; b +after=a; c +parent=a; d v=a.id; e key=d.id")
        .up("a unique=2; b +after=a; c +parent=a; d v=a.id; e key=d.id")
        .calls("delete a1 > create a > update d1").edges("b1->a2, c1->a2, d1->a2, e1->d1");

    a_dependent_that_is_itself_replaced_delete_first_goes_before_its_dependency:
        given("a unique=1; b unique=1 +after=a").up("a unique=2; b unique=2 +after=a")
        .calls("delete b1 > delete a1 > create a > create b");

    a_dependent_tied_only_by_ordering_is_left_if_it_is_updated_or_created_first:
        given("a unique=1; b unique=1 v=1 +after=a; c key=1 +after=a")
        .up("a unique=2; b unique=1 v=2 +after=a; c key=2 +after=a")
        .calls("delete a1 > create a > update b1, create c > delete c1");

    a_dependent_that_has_moved_away_in_this_run_is_left_out:
        given("a unique=1; b key=a.unique")
        .up("b key=1; a unique=2 +after=b").calls("delete a1 > create a").state("a=a2, b=b1");

    a_dependent_whose_step_is_under_way_is_awaited:
        given("a unique=1; b v=a.id takes=5").up("a unique=2; b v=own takes=5")
        .calls("update b1 > delete a1 > create a");

    two_cascades_delete_a_shared_dependent_once:
        given("a unique=1; b unique=1; c key=a.id unique=b.id").up("a unique=2; b unique=2; c key=a.id unique=b.id")
        .calls("delete c1 > delete a1, delete b1 > create a, create b > create c");

    a_protected_dependent_refuses_the_cascade_before_anything_goes:
        given("a unique=1; b key=a.id +protect; c key=a.id").up("a unique=2; b key=a.id +protect; c key=a.id")
        .refused("protect").changes_nothing();

    a_doomed_dependent_is_simply_deleted:
        given("a unique=1; b key=a.id").up("a unique=1; b key=own").failing("delete b1")
        .up("a unique=2; b key=own").calls("delete b1 > delete a1 > create a").state("a=a2, b=b2");

    a_dependent_that_left_the_program_goes_with_the_cascade:
        given("a unique=1; b v=a.id").up("a unique=2").calls("delete b1 > delete a1 > create a").state("a=a2");

    a_user_of_what_a_cascade_takes_is_updated_first:
        given("a unique=1; b v=a.id; c v=b.id").up("a unique=2; c v=own")
        .calls("update c1 > delete b1 > delete a1 > create a");

    a_user_that_cannot_be_updated_first_is_warned_of:
        given("a unique=1; b v=a.id; c v=b.id").up("a unique=2; c v=a.id")
        .preview_says("warning").calls("delete b1 > delete a1 > create a > update c1");

    a_first_delete_that_fails_leaves_the_entry_whole_for_the_next_run:
        given("a unique=1").up("a unique=2").failing("delete a1").calls("delete a1").state("a=a1")
        .up("a unique=2").calls("delete a1 > create a");

    a_hollow_entry_is_created_even_with_its_old_inputs:
        hollowed().up("a unique=1").steps("replace a > create-replacement a").calls("create a").state("a=a2");

    a_hollow_entry_is_not_deleted_again_when_the_order_changes:
        hollowed().up("a unique=2 +delete-first=false").calls("create a").state("a=a2");

    a_hollow_entry_that_left_the_program_is_dropped_with_no_call:
        hollowed().up("").steps("remove-pending-replace a").calls("").state("");

    a_hollow_entry_is_not_read:
        hollowed().refresh().state("a hollow").then(|seen| assert_eq!(seen.count("read"), 0));

    a_hollow_entry_is_created_though_it_is_now_protected:
        hollowed().up("a unique=2 +protect").calls("create a").state("a=a2");

    a_cascade_that_was_cut_off_is_finished:
        given("a unique=1; b key=a.id").up("a unique=2; b key=a.id").failing("delete a1").state("a=a1, b hollow")
        .up("a unique=2; b key=a.id").calls("delete a1 > create a > create b");
}
