//! Providers that fail, in every way.

use stepwright::provider::{Action, ProviderError, UpdateRequest};
use stepwright::{Object, Op, Path, StepStatus, Value};

use crate::support::{Fault, given, seconds};

cases! {
    what_a_failed_update_claims_to_have_done_is_read_before_it_is_believed:
        given("a v=1").up("a v=2").fault("update a1", Fault::Partial).fails("never got ready")
        .outside("a1", r#"{"v":1}"#).up("a v=2").calls("update a1").state("a=a1")
        .then(|seen| assert_eq!(seen.step(stepwright::Op::Update, "a").before()["v"], 1.into()));

    what_a_failed_update_claims_to_have_done_is_read_before_a_destroy_too:
        given("a v=1").up("a v=2").fault("update a1", Fault::Partial).fails("never got ready")
        .outside("a1", r#"{"v":1}"#).destroy()
        .then(|seen| {
            let request: &stepwright::provider::DeleteRequest = seen.request("delete a1");
            assert_eq!(request.object.outputs["v"], 1.into());
        });

    an_unfinished_object_that_cannot_be_found_or_read_is_not_forgotten:
        given("a v=1").up("a v=2").fault("update a1", Fault::Partial).fails("never got ready")
        .up("a v=2").fault_times("read a1", 2, Fault::Fail).failing("update a1").state("a=a1 unfinished")
        .vanish("a1").up("a v=2").calls("update a1");

    a_change_that_fails_outright_leaves_the_state_as_it_was:
        given("a v=1").up("a v=1; b").failing("create b").then(|seen| assert_eq!(seen.after, seen.before))
        .up("a v=2").failing("update a1").steps("update a failed").then(|seen| assert_eq!(seen.after, seen.before))
        .up("").failing("delete a1").steps("delete a failed").then(|seen| assert_eq!(seen.after, seen.before));

    a_create_that_fails_partway_is_stored_and_finished_by_an_update:
        given("a v=1; b v=a.id").fault("create a", Fault::Partial).fails("a: it never got ready")
        .state("a=a1 unfinished")
        .then(|seen| assert_eq!(seen.entry("a").object.outputs["v"], 1.into()))
        .up("a v=1 +ignore=w").steps("update a").state("a=a1")
        .then(|seen| assert_eq!(seen.request::<UpdateRequest>("update a1").options.ignore_changes, [Path::key("w")]));

    an_update_that_fails_partway_keeps_its_old_inputs_and_both_sets_of_edges:
        given("x; y; a v=x.id").up("x; y; a v=y.id").fault("update a1", Fault::Partial).fails("never got ready")
        .state("a=a1 unfinished, x=x1, y=y1").edges("a1->x1, a1->y1")
        .then(|seen| {
            assert_eq!(
                (&seen.entry("a").inputs["v"], &seen.entry("a").object.outputs["v"]),
                (&"x1".into(), &"y1".into())
            );
        })
        .up("x; y; a v=y.id").calls("update a1").edges("a1->y1");

    after_a_failure_running_steps_are_stored_and_nothing_else_starts:
        given("old").up("a; slow takes=5; later +after=slow").failing("create a")
        .calls("create a, create slow").state("old=old1, slow=slow1");

    going_on_skips_only_what_needs_the_failure:
        given("a v=1; b v=a.out; c v=1 +parent=b; old")
        .up("a v=2; b v=a.out; c v=2 +parent=b; slow takes=5; later +after=slow")
        .with(|run| run.continue_on_error()).failing("update a1")
        .calls("update a1, create slow > create later > delete old1")
        .then(|seen| {
            let skipped = seen.report.steps.iter().filter(|step| step.status() == StepStatus::Skipped);
            assert_eq!(skipped.map(|step| step.urn().name()).collect::<Vec<_>>(), ["b", "c"]);
            assert_eq!((seen.entry("b"), seen.entry("c")), (seen.old("b"), seen.old("c")));
        });

    going_on_skips_the_resources_of_a_provider_that_is_skipped:
        given("a; p:provider token=a.id; b +provider=p").with(|run| run.continue_on_error()).failing("create a")
        .calls("create a").state("");

    going_on_spares_what_a_failed_or_skipped_entry_used:
        given("x; y; a v=x.id; b v=y.id").up("a v=own; b v=a.out").with(|run| run.continue_on_error())
        .failing("update a1")
        .calls("update a1").state("a=a1, b=b1, x=x1, y=y1");

    going_on_after_a_failed_delete_spares_only_what_it_needs:
        given("a; b v=a.id; c; d takes=5 +after=c").destroy().with(|run| run.continue_on_error()).failing("delete b1")
        .state("a=a1, b=b1");

    a_retryable_error_is_retried_with_growing_pauses:
        given("a").fault_times("create a", 5, Fault::Error(ProviderError::retryable("busy"))).steps("create a")
        .state("a=a1")
        .then(|seen| {
            let tries: Vec<_> = seen.calls.iter().filter(|call| call.is_change()).collect();
            let pauses: Vec<_> = tries.windows(2).map(|pair| pair[1].began - pair[0].ended.unwrap()).collect();
            assert!(pauses.len() == 5 && !pauses[0].is_zero() && pauses[4] > pauses[0] * 4, "{pauses:?}");
        });

    every_kind_of_call_is_retried:
        given("a v=1; b").outside("x1", "{}").up("a v=2; c +get=x1; f:function").with(|run| run.refresh()).unplanned()
        .fault_times("read a1", 1, busy()).fault_times("plan a", 1, busy()).fault_times("update a1", 1, busy())
        .fault_times("import x1", 1, busy()).fault_times("invoke", 1, busy()).fault_times("delete b1", 1, busy())
        .steps("refresh a, refresh b > update a, read c > delete b");

    a_replacement_that_is_retried_deletes_once:
        given("a unique=1; b key=1").up("a unique=2; b key=1").fault_times("create a", 1, busy())
        .steps("same b > delete-replaced a > replace a > create-replacement a").calls("delete a1 > create a > create a")
        .up("a unique=2; b key=2").fault_times("create b", 1, busy()).calls("create b > create b > delete b1");

    retries_end:
        given("a").fault("create a", busy()).fails("busy").state("").then(|seen| assert_eq!(seen.count("create"), 8))
        .up("a").fault("create a", Fault::Error(ProviderError::throttled("slow down"))).fails("slow down")
        .then(|seen| assert_eq!(seen.count("create"), 12));

    an_unknown_outcome_is_not_retried_and_stays_pending:
        given("a:Safe").losing("create a").calls("create a").state("a pending-create");

    a_panic_in_a_change_fails_its_own_step_and_stays_pending:
        given("a; b takes=5").fault("create a", Fault::Panic).fails("a: … the provider broke")
        .state("a pending-create, b=b1");

    a_panic_in_a_plan_leaves_nothing_pending:
        given("a").fault("plan a", Fault::Panic).fails("a: … the provider broke").state("");

    a_panic_in_configuring_fails_the_run:
        given("a").fault("configure", Fault::Panic).fails("the provider broke").state("");

    a_call_that_hangs_past_its_timeout_is_abandoned_and_stays_pending:
        given("a +timeout=60").fault("create a", Fault::Hang).fails("a: ").state("a pending-create")
        .then(|seen| assert_eq!(seen.report.timing.elapsed, seconds(60 + 30)));

    a_call_that_heeds_its_timeout_has_its_answer_stored:
        given("a +timeout=60").fault("create a", Fault::Interrupted).fails("a: ").state("a=a1 unfinished")
        .then(|seen| assert_eq!(seen.report.timing.elapsed, seconds(60)));

    a_create_that_gives_an_empty_id_is_an_error_and_is_not_forgotten:
        given("a").fault("create a", Fault::Answer(|object| Object::new("", object.outputs))).fails("a: … id")
        .state("a pending-create");

    an_object_needs_no_id:
        given("a").fault("create a", Fault::Answer(|object| Object::new(Value::Null, object.outputs))).state("a")
        .up("a").steps("same a").destroy().state("").then(|seen| assert_eq!(seen.count("delete"), 1));

    an_unknown_value_in_an_answer_is_not_stored_but_the_object_is:
        given("a").fault("create a", Fault::Answer(|object| object.with("x", Value::Unknown))).fails("a: ")
        .state("a=a1 unfinished");

    an_answer_too_deep_to_read_back_does_not_damage_the_state:
        given("a")
        .fault("create a", Fault::Answer(|object| object.with("x", (0..200).fold(Value::Null, |it, _| [it].into()))))
        .fails("a: ").state("a pending-create");

    an_unknown_value_in_a_read_is_not_stored:
        given("a").refresh().fault("read a1", Fault::Answer(|object| object.with("x", Value::Unknown))).fails("a: ")
        .then(|seen| assert_eq!(seen.entry("a").object.id, "a1".into()));

    a_new_resource_is_created_whatever_action_is_planned:
        given("a").fault("plan a", Fault::Plan(|mut plan| { plan.action = Action::Same; plan })).state("a=a1");

    a_plan_that_creates_over_an_existing_object_loses_nothing:
        given("a").up("a").fault("plan a", Fault::Plan(|mut plan| { plan.action = Action::Create; plan }))
        .fails("a: ").changes_nothing();

    unknown_inputs_in_a_real_runs_plan_are_not_stored:
        given("a")
        .fault("plan a", Fault::Plan(|mut plan| { plan.inputs = plan.inputs.with("x", Value::Unknown); plan }))
        .fails("a: ").calls("").state("");

    one_resource_that_fails_to_plan_hides_no_other_from_a_preview:
        given("a bad=1; b; c +after=b").refused("this is not allowed")
        .previews("create a failed, create b, create c")
        .then(|seen| assert_eq!(seen.step(Op::Create, "a").status(), StepStatus::Failed));
}

fn busy() -> Fault {
    Fault::Error(ProviderError::retryable("busy"))
}
