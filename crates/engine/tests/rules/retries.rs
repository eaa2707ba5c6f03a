//! A hook that has a failed change tried again.

use stepwright::provider::ProviderError;
use stepwright::{HookRequest, Map, Object, Op, Value};

use crate::support::{Fault, given, script, start};

fn leaving(id: Value) -> Fault {
    Fault::Error(ProviderError::failed("half done").leaving(Object::new(id, Map::new())))
}

cases! {
    a_failed_create_is_tried_again_and_its_dependents_go_on:
        start().up("a +hook=retry; b v=a.id").fault_times("create a", 1, Fault::Fail)
        .calls("create a > create a > after_apply a retry > create b").state("a=a1, b=b1");

    the_hook_is_told_of_every_error_and_the_last_fails_the_step:
        start().up("a +hook=retry").fault_times("create a", 9, Fault::Fail).fails("the cloud said no").state("")
        .then(|seen| assert_eq!(seen.count("create a"), 3));

    one_hook_is_enough_to_ask:
        start().up("a +hook +hook=retry +hook=last").fault_times("create a", 1, Fault::Fail).state("a=a1");

    an_object_that_a_failed_try_left_is_replaced_by_the_next:
        start().up("a +hook=retry").unplanned().fault_times("create a", 2, Fault::Partial).state("a=a3").objects("a3");

    a_run_that_is_held_to_its_plan_leaves_that_delete_for_the_next:
        start().up("a +hook=retry").planned().fault_times("create a", 1, Fault::Partial).objects("a1, a2")
        .up("a +hook=retry").state("a=a2").objects("a2").then(|seen| assert_eq!(seen.report.summary()[&Op::Delete], 1));

    an_object_that_a_failed_try_left_is_kept_if_the_others_fail_too:
        start().up("a +hook=retry").fault_times("create a", 1, Fault::Partial).fault_times("create a", 2, Fault::Fail)
        .fails("the cloud said no").state("a=a1 unfinished");

    an_object_that_the_next_try_finishes_is_not_deleted:
        start().up("a +hook=retry").unplanned().fault_times("create a", 1, Fault::Partial)
        .fault_times("create a", 1, Fault::Answer(|made| Object::new("a1", made.outputs))).deletes_nothing().state("a=a1")
        .then(|seen| assert!(seen.entry("a").init_errors.is_empty()));

    a_create_first_replacement_deletes_the_old_object_once_a_try_works:
        given("a key=1; b v=a.id").up("a key=2 +hook=retry; b v=a.id").unplanned().fault_times("create a", 1, Fault::Partial)
        .state("a=a3, b=b1").objects("a3, b1");

    a_delete_first_replacement_is_tried_again_with_its_cascade_waiting:
        given("a unique=1; b key=a.id").up("a unique=2 +hook=retry; b key=a.id").unplanned()
        .fault_times("create a", 1, Fault::Partial).state("a=a3, b=b2").objects("a3, b2");

    an_update_is_tried_again_after_a_partial_failure:
        given("a v=1").up("a v=2 +hook=retry").fault_times("update a1", 1, Fault::Partial)
        .calls("update a1 > update a1 > after_apply a retry").then(|seen| {
            let told = seen.request::<HookRequest>("after_failure a retry");
            assert_eq!((told.op, told.errors.len()), (Op::Update, 1));
            assert_eq!((&seen.entry("a").inputs["v"], seen.entry("a").init_errors.len()), (&2.into(), 0));
        });

    what_a_partial_update_left_outlasts_the_tries_that_change_nothing:
        given("a v=1").up("a v=2 +hook=retry").fault_times("update a1", 1, Fault::Partial).fault_times("update a1", 2, Fault::Fail)
        .fails("the cloud said no").then(|seen| {
            let entry = seen.entry("a");
            assert_eq!((&entry.inputs["v"], &entry.object.outputs["v"]), (&1.into(), &2.into()));
            assert!(!entry.init_errors.is_empty());
        });

    a_throttled_try_after_a_partial_one_is_for_the_hook_to_repeat:
        start().up("a +hook=retry").unplanned().fault_times("create a", 1, Fault::Partial)
        .fault_times("create a", 1, Fault::Error(ProviderError::throttled("slow down"))).state("a=a2").objects("a2");

    a_protected_object_that_a_failed_try_left_is_not_replaced:
        start().up("a +hook=retry +protect").fault_times("create a", 1, Fault::Partial).fails("never got ready")
        .says("it is not tried again, because it is protected").state("a=a1 unfinished");

    nor_is_one_with_no_id:
        start().up("a +hook=retry").fault_times("create a", 1, leaving(Value::Null)).fails("half done")
        .says("it is not tried again").calls("create a");

    an_update_that_failed_under_a_new_id_is_not_sent_to_the_old_one:
        given("a v=1").up("a v=2 +hook=retry").fault_times("update a1", 1, leaving("renamed".into())).fails("half done")
        .says("it is not tried again").state("a=renamed unfinished");

    a_try_that_was_cut_off_and_is_repeated_does_not_delete_the_object_that_it_finishes:
        start().up("a:Safe +hook=retry").fault_times("create a", 1, Fault::Partial).losing("create a")
        .up("a:Safe +hook=retry").fault("create a", Fault::Answer(|made| Object::new("a1", made.outputs)))
        .previews("create-replacement a > replace a > delete-replaced a").deletes_nothing().state("a=a1");

    a_run_that_is_cancelled_while_the_hook_decides_reports_the_error:
        start().up("a takes=4 +hook=retry").fault_times("create a", 1, Fault::Partial)
        .fault("after_failure a retry", Fault::Interrupted).cancelled_after(9).says("never got ready").calls("create a");

    a_delete_is_tried_again:
        given("a").destroy().with(|run| run.program(&script("a +hook=retry"))).fault_times("delete a1", 1, Fault::Fail)
        .calls("before_delete a1 retry > delete a1 > delete a1").state("");

    a_change_whose_outcome_is_unknown_is_never_tried_again:
        start().up("a +hook=retry").losing("create a").calls("create a");

    a_hook_that_fails_does_not_hide_the_error_that_it_was_told_of:
        start().up("a +hook=retry").fault_times("create a", 1, Fault::Partial).fault("after_failure a retry", Fault::Panic)
        .fails("[hook-failed]").says("[provider-failed]").state("a=a1 unfinished");

    a_cancelled_run_tries_nothing_again:
        start().up("a +hook=retry").fault_times("create a", 1, Fault::Interrupted).cancelled_after(5).calls("create a")
        .state("a=a1 unfinished");
}
