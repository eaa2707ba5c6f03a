//! A resource's hooks: after its plan, after its apply, and before its delete.

use stepwright::{HookRequest, Op, Value};

use crate::support::{Fault, given, script, start};

const FAILED: &str = "a: … the cloud said no … [hook-failed]";

cases! {
    hooks_run_in_their_order_and_before_any_dependent_starts:
        given("a +hook=one +hook=two; b +after=a").orders("after_plan a two", "create a")
        .calls("create a > after_apply a one > after_apply a two > create b");

    a_create_is_described_as_planned_and_then_as_made:
        given("a v=1 +hook").then(|seen| {
            let [planned, made] = ["after_plan a", "after_apply a"].map(|call| seen.request::<HookRequest>(call));
            assert_eq!((planned.op, &planned.id, &planned.after["v"]), (Op::Create, &Value::Unknown, &1.into()));
            assert_eq!((made.op, &made.id, &made.after), (Op::Create, &"a1".into(), &seen.entry("a").object.outputs));
            assert!(made.before.is_empty());
        });

    an_update_is_described_with_both_sides:
        given("a v=1").up("a v=2 +hook").calls("update a1 > after_apply a").then(|seen| {
            let request = seen.request::<HookRequest>("after_apply a");
            assert_eq!((request.op, &request.before["v"], &request.after["v"]), (Op::Update, &1.into(), &2.into()));
        });

    an_unchanged_resource_is_checked_and_no_more:
        given("a +hook").up("a +hook").calls("")
        .then(|seen| assert_eq!(seen.request::<HookRequest>("after_plan a").op, Op::Same));

    a_resource_that_is_not_targeted_is_not_checked:
        given("a; b").up("a +hook; b").with(|run| run.target("b")).fault("after_plan a", Fault::Fail).calls("");

    a_create_first_replacement_calls_each_hook_for_its_own_object:
        given("a key=1").up("a key=2 +hook").calls("create a > after_apply a > before_delete a1 > delete a1")
        .then(|seen| {
            let ops = ["after_apply a", "before_delete a1"].map(|call| seen.request::<HookRequest>(call).op);
            assert_eq!(ops, [Op::Replace, Op::DeleteReplaced]);
        });

    a_delete_first_replacement_does_too:
        given("a unique=1").up("a unique=2 +hook").calls("before_delete a1 > delete a1 > create a > after_apply a");

    a_renamed_resource_has_its_hook_called_for_its_old_object:
        given("old unique=1").up("a unique=2 +hook +alias=old").orders("before_delete old1", "delete old1");

    a_member_of_a_cascade_has_its_hook_called_though_it_is_declared_after_an_await:
        given("a unique=1; b key=a.id").up("a unique=2; await a; b key=a.id +hook")
        .calls("before_delete b1 > delete b1 > delete a1 > create a > create b > after_apply b");

    a_member_that_is_declared_after_an_unknown_is_kept_by_a_hook_that_is_given_before_it:
        given("a unique=1; b key=a.id").up("removed b +hook; a unique=2; need a.out; b key=a.id")
        .failing("before_delete b1").objects("a1, b1");

    an_error_before_the_apply_of_a_delete_first_replacement_comes_after_the_delete:
        given("a unique=1").up("a unique=2 +hook=gate").failing("before_apply a gate").objects("");

    an_error_before_any_other_apply_leaves_the_object_as_it_is:
        given("a v=1 key=1").up("a v=2 key=1 +hook=gate").failing("before_apply a gate").changes_nothing()
        .up("a v=1 key=2 +hook=gate").failing("before_apply a gate").changes_nothing();

    an_error_after_the_plan_fails_the_preview_and_changes_nothing:
        given("a v=1").up("a v=2 +hook").fault("after_plan a", Fault::Fail).fails(FAILED).preview_says(FAILED)
        .changes_nothing();

    an_error_after_the_plan_keeps_the_old_object_of_a_delete_first_replacement:
        given("a unique=1").up("a unique=2 +hook").fault("after_plan a", Fault::Fail).fails(FAILED).changes_nothing();

    an_error_after_the_plan_of_a_member_keeps_its_whole_cascade:
        given("z unique=1; a key=z.id").up("z unique=2; a key=z.id +hook").failing("after_plan a").deletes_nothing()
        .says("[hook-failed]");

    an_error_stops_the_later_hooks:
        start().up("a +hook=one +hook=two").failing("after_apply a one").calls("create a > after_apply a one");

    an_error_after_the_apply_keeps_the_object_and_stops_its_dependents:
        start().up("a +hook; b +after=a").fault("after_apply a", Fault::Fail).fails(FAILED).state("a=a1")
        .up("a +hook; b +after=a").calls("create b");

    a_tainting_error_has_the_next_run_replace_the_object:
        start().up("a +hook").fault("after_apply a", Fault::Partial).fails("half set up")
        .then(|seen| assert!(seen.entry("a").object.tainted))
        .up("a +hook").calls("create a > after_apply a > before_delete a1 > delete a1");

    an_error_after_a_replacement_keeps_the_old_object:
        given("a key=1").up("a key=2 +hook").with(|run| run.continue_on_error()).failing("after_apply a")
        .objects("a1, a2");

    an_error_before_a_delete_keeps_the_object_until_the_hook_agrees:
        given("a unique=1").up("a unique=2 +hook").fault("before_delete a1", Fault::Fail).fails(FAILED).state("a=a1")
        .up("a unique=2 +hook").objects("a2");

    a_run_that_stops_during_a_hook_keeps_the_object_and_the_next_calls_the_hook_again:
        given("a takes=0; b").destroy().with(|run| run.program(&script("a takes=0; b +hook"))).failing("delete a1")
        .state("a=a1, b=b1").then(|seen| assert_eq!(seen.count("before_delete b1"), 1))
        .destroy().with(|run| run.program(&script("b +hook"))).state("")
        .then(|seen| assert_eq!(seen.count("before_delete b1"), 1));

    a_panic_at_any_point_is_a_failed_hook:
        start().up("a +hook").fault("after_plan a", Fault::Panic).fails("[hook-failed]").state("")
        .up("a +hook").fault("after_apply a", Fault::Panic).fails("[hook-failed]").state("a=a1")
        .up("a key=1 +hook").fault("before_delete a1", Fault::Panic).fails("[hook-failed]").objects("a1, a2");

    a_hook_that_hangs_can_be_abandoned_and_the_object_is_stored:
        start().up("a +hook").fault("after_apply a", Fault::Hang).abandoned_after(5).state("a=a1");

    a_set_up_that_is_cut_off_is_done_again_before_an_old_object_goes:
        given("db key=1").up("db key=2; copy v=db.id +hook=set-up")
        .fault("after_apply copy set-up", Fault::Hang).abandoned_after(5)
        .then(|seen| assert!(seen.entry("copy").object.tainted))
        .up("db key=2; copy v=db.id +hook=set-up").orders("after_apply copy set-up", "delete db1")
        .objects("copy2, db2").then(|seen| assert!(!seen.entry("copy").object.tainted));

    only_a_failure_before_a_new_object_is_set_up_leaves_it_tainted:
        start().up("a v=1 +hook=set-up +hook=later").failing("after_apply a later")
        .then(|seen| assert!(!seen.entry("a").object.tainted))
        .up("a v=2 +hook=set-up").failing("after_apply a set-up")
        .then(|seen| assert!(!seen.entry("a").object.tainted))
        .up("a v=2; b +hook=earlier +hook=set-up").failing("after_apply b earlier")
        .then(|seen| assert!(seen.entry("b").object.tainted));

    a_create_that_a_later_run_finishes_is_tainted_until_it_is_set_up:
        start().up("a:Safe +hook=set-up").losing("create a")
        .up("a:Safe +hook=set-up").fault("after_apply a set-up", Fault::Hang).abandoned_after(5)
        .then(|seen| assert!(seen.entry("a").object.tainted));

    a_failed_change_calls_no_hook_after_it:
        start().up("a +hook").failing("create a").calls("create a");

    a_create_that_a_later_run_finishes_calls_the_hook_then:
        start().up("a:Safe +hook").losing("create a").up("a:Safe +hook").calls("create a > after_apply a");

    a_destroy_calls_the_hooks_of_the_program_that_it_is_given:
        given("a; b +after=a").destroy().with(|run| run.program(&script("a +hook; b +hook +after=a")))
        .calls("before_delete b1 > delete b1 > before_delete a1 > delete a1");

    a_destroy_calls_them_under_the_stored_settings_too:
        given("a").destroy()
        .with(|run| run.program(&script("a +hook")).provider_settings(stepwright::ProviderSettings::Stored))
        .calls("before_delete a1 > delete a1");

    a_retained_object_gets_no_call_before_it_is_forgotten:
        given("a key=1 +retain").up("a key=2 +retain +hook").calls("create a > after_apply a");

    what_is_deleted_with_another_has_its_hook_called_before_that_goes:
        given("box; a +deleted-with=box").destroy().with(|run| run.program(&script("box; a +deleted-with=box +hook")))
        .fault("before_delete a1", Fault::Fail).fails(FAILED).objects("a1, box1")
        .destroy().with(|run| run.program(&script("box; a +deleted-with=box +hook")))
        .calls("before_delete a1 > delete box1");

    only_what_the_stack_owns_has_hooks:
        start().up("c:component +hook").refused("[invalid-declaration]");
}
