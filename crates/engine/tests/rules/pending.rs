//! Changes that were begun and never confirmed.

use stepwright::provider::{Action, CreateRequest, DeleteRequest, Planned, ProviderError, UpdateRequest};
use stepwright::{ErrorKind, Map, Object, Op, ProviderSettings, StepStatus};

use crate::support::{Case, Fault, Rig, Seen, given, script, seconds};

const RESOLVE_A: &str = r#"Resolve { name: "a" }"#;

fn with_a_lost_create() -> Case {
    given("a v=1").losing("create a").state("a pending-create")
}

fn with_a_lost_rename() -> Case {
    given("a:Label name=x").up("a:Label name=y").losing("update a1").state("a=a1 pending-update")
}

/// The password stands for any value that cannot be read back and that a delete uses, such as `skip_final_snapshot`.
fn keeps_the_first_password(seen: &Seen) {
    let entry = seen.entry("a");
    assert_eq!([&entry.inputs["password"], &entry.object.outputs["password"]].map(ToString::to_string), ["1", "1"]);
}

fn deletes_with_password(password: i64) -> impl Fn(&Seen) {
    move |seen| {
        let request: &DeleteRequest = seen.request("delete a1");
        assert_eq!([&request.inputs["password"], &request.object.outputs["password"]], [&password.into(); 2]);
    }
}

fn deletes_with_password_only_among_the_inputs(seen: &Seen) {
    let request: &DeleteRequest = seen.request("delete a1");
    assert_eq!((&request.inputs["password"], request.object.outputs.get("password")), (&2.into(), None));
}

fn planning_password(mut plan: Planned, password: i64) -> Planned {
    plan.state = plan.state.with("password", password);
    plan
}

const WITHOUT_V: Fault = Fault::Answer(|object| Object::new(object.id, object.outputs.without("v")));

const PLANS_A_DEFAULT: Fault = Fault::Plan(|mut plan| {
    (plan.action, plan.state) = (Action::Update, plan.state.with("password", 2));
    plan
});

/// The object has a value that the program does not give, as after an import, and the provider has another default.
fn with_a_default_in_doubt() -> Case {
    let with_another_default = Fault::Answer(|mut object| {
        object.outputs = object.outputs.with("password", 1);
        object
    });
    let made = given("a").fault("create a", with_another_default);
    made.up("a").fault("plan a", PLANS_A_DEFAULT).losing("update a1")
}

cases! {
    a_pending_create_blocks_only_itself_and_its_dependents:
        with_a_lost_create().up("a v=1; b v=a.id; c")
        .preview_says("warning: a: ")
        .fails_as(ErrorKind::Unresolved, r#"{"v":1} … Resolve { name: "a" }, ResolveAbsent { name: "a" }"#)
        .calls("create c").state("a pending-create, c=c1");

    a_pending_create_keeps_what_it_may_use:
        given("x unique=1; a v=x.id").losing("create a").up("").says("kept").objects("a1, x1")
        .up("x unique=2").fails_as(ErrorKind::Unresolved, "x: ").calls("");

    a_pending_create_is_reported_once:
        with_a_lost_create().up("a v=1").fails_as(ErrorKind::Unresolved, "cut off")
        .then(|seen| assert_eq!(seen.report.diagnostics.len(), 1));

    a_pending_create_is_named_even_by_a_run_that_stops_early:
        given("b").up("a; b").losing("create a").refresh().fault("read b1", Fault::Fail).fails(RESOLVE_A);

    a_pending_create_follows_an_alias:
        with_a_lost_create().up("b v=1 +alias=a").fails_as(ErrorKind::Unresolved, RESOLVE_A).calls("");

    a_pending_create_cannot_be_given_an_object_that_is_owned:
        given("b").up("a; b").losing("create a").edit(|stack| stack.resolve("a", "b1"))
        .refused("already belongs");

    a_pending_create_survives_every_run:
        with_a_lost_create().refresh().says(RESOLVE_A).state("a pending-create")
        .up("").says("warning: a: ").says(RESOLVE_A).state("a pending-create")
        .destroy().fails_as(ErrorKind::Unresolved, RESOLVE_A).state("a pending-create")
        .edit(|stack| stack.forget("a")).refused(RESOLVE_A);

    a_pending_create_is_settled_by_giving_its_id:
        with_a_lost_create().edit(|stack| stack.resolve("a", "typo")).refused("typo").state("a pending-create")
        .edit(|stack| stack.resolve("a", "a1")).state("a=a1")
        .up("a v=1").steps("same a");

    a_pending_create_is_settled_by_saying_that_nothing_was_made:
        with_a_lost_create().vanish("a1").edit(|stack| stack.resolve_absent("a")).state("")
        .up("a v=1").state("a=a2");

    only_a_pending_create_can_be_settled:
        given("a").edit(|stack| stack.resolve_absent("a")).refused("a").changes_nothing();

    settling_a_successor_dooms_the_old_object:
        given("a key=1; b v=a.id").up("a key=2; b v=a.id").losing("create a").state("a pending-create, a=a1, b=b1")
        .edit(|stack| stack.resolve("a", "a2")).state("a=a1 doomed, a=a2, b=b1")
        .up("a key=2; b v=a.id").calls("update b1 > delete a1");

    settling_the_successor_of_a_deleted_object_keeps_the_edges_to_it:
        given("a unique=1; b v=a.id").up("a unique=2; b v=a.id").losing("create a")
        .edit(|stack| stack.resolve("a", "a2")).state("a=a2, b=b1").edges("b1->a2");

    a_deleted_object_whose_successor_was_never_made_is_created:
        given("a unique=1; b v=a.id").up("a unique=2; b v=a.id").losing("create a").vanish("a2")
        .edit(|stack| stack.resolve_absent("a")).up("a unique=1; b v=a.id").calls("create a > update b1");

    a_create_that_can_be_repeated_is_finished_with_its_recorded_inputs:
        given("a:Safe v=1").losing("create a").up("a:Safe v=2").calls("create a > update a1").objects("a1")
        .then(|seen| {
            let request = seen.request::<CreateRequest>("create a");
            assert!(request.repeated && request.inputs == Map::from([("v", 1)]));
        });

    a_replacement_that_was_cut_off_is_not_finished_once_the_resource_is_protected:
        given("a:Safe key=1").up("a:Safe key=2").losing("create a")
        .up("a:Safe key=1 +protect").fails_as(ErrorKind::Unresolved, "it is protected now").calls("")
        .up("a:Safe key=1 +protect").with(|run| run.provider_settings(ProviderSettings::Stored))
        .fails_as(ErrorKind::Unresolved, "whether it is protected").calls("")
        .up("a:Safe key=2").calls("create a > delete a1");

    an_object_that_cannot_be_looked_up_goes_before_its_successor_takes_its_name:
        given("a key=1").up("a key=2 +delete-first=false").losing("create a")
        .edit(|stack| stack.resolve("a", "a2"))
        .fault("import a2", Fault::Error(ProviderError::unsupported("importing"))).says("tainted")
        .refresh().up("a key=2 +delete-first=false").calls("delete a2 > create a, delete a1").objects("a3");

    a_repeated_create_that_fails_stays_pending:
        given("a:Safe").losing("create a").up("a:Safe").fault("create a", Fault::Fail)
        .fails_as(ErrorKind::Unresolved, "the cloud said no")
        .then(|seen| assert_eq!(seen.step(Op::Create, "a").status(), StepStatus::Failed)).state("a pending-create");

    a_destroy_finishes_a_create_so_as_to_delete_it:
        given("a:Safe").losing("create a").destroy().calls("create a > delete a1").objects("");

    a_pending_update_that_happened_is_settled_by_reading:
        given("a v=1").up("a v=2").losing("update a1").state("a=a1 pending-update")
        .up("a v=2").says("a: ").calls("").state("a=a1");

    a_pending_update_that_did_not_happen_is_made_again:
        given("a v=1").up("a v=2").fault("update a1", Fault::Panic).fails("broke")
        .up("a v=2").calls("update a1").state("a=a1");

    a_pending_update_is_undone_if_the_program_goes_back:
        given("a v=1").up("a v=2").losing("update a1").up("a v=1").calls("update a1");

    a_pending_update_that_renamed_the_object_finds_it_under_its_new_name:
        with_a_lost_rename().up("a:Label name=y").calls("").state("a=a1").objects("y=a1")
        .up("a:Label name=z").losing("update a1").destroy().calls("delete a1").objects("");

    a_pending_update_that_did_not_rename_the_object_leaves_whatever_has_the_new_name:
        given("a:Label name=x").outside("y", r#"{"name": "y"}"#)
        .up("a:Label name=y").fault("update a1", Fault::Panic).fails("broke").destroy().objects("y");

    a_pending_update_whose_object_is_not_found_is_kept_until_a_person_says_that_it_is_gone:
        given("a v=1; b v=a.id").up("a v=2; b v=a.id").losing("update a1").vanish("a1")
        .up("a v=2; b v=a.id; c").preview_says("warning: a: … may have changed the id … ResolveAbsent").fails_as(ErrorKind::Unresolved, "a: ").calls("create c")
        .refresh().unplanned().fails_as(ErrorKind::Unresolved, "may have changed the id").destroy().fails_as(ErrorKind::Unresolved, "a: ")
        .edit(|stack| stack.resolve_all_absent()).state("a=a1 pending-update")
        .edit(|stack| stack.resolve_absent("a")).up("a v=2").calls("create a");

    a_pending_update_is_settled_by_giving_the_id_that_the_object_has_now:
        given("a v=1; b").up("a v=2; b").losing("update a1").vanish("a1").outside("moved", r#"{"v": 2}"#)
        .edit(|stack| stack.resolve("a", "typo")).refused("typo")
        .edit(|stack| stack.resolve("a", "b1")).refused("already belongs")
        .edit(|stack| stack.resolve("a", "moved")).state("a=moved, b=b1").up("a v=2; b").calls("");

    a_pending_update_is_settled_by_an_import_if_no_read_finds_the_given_id:
        given("a v=1").up("a v=2").losing("update a1").vanish("a1").outside("moved", r#"{"v": 2}"#)
        .edit(|stack| stack.resolve("a", "moved")).fault("read moved", Fault::Fail).state("a=moved")
        .up("a v=2").calls("");

    a_pending_update_that_renamed_the_object_cannot_be_called_absent:
        with_a_lost_rename().edit(|stack| stack.resolve_absent("a")).refused("by itself").objects("y=a1");

    a_pending_update_that_cannot_be_settled_fails_the_run_though_its_resource_has_left:
        given("a v=1").up("a v=2").losing("update a1").vanish("a1")
        .up("").fails_as(ErrorKind::Unresolved, "a: ").refresh().fails_as(ErrorKind::Unresolved, "a: ");

    a_pending_update_of_what_cannot_be_read_back_is_undone_if_the_program_goes_back:
        given("a password=1").up("a password=2").losing("update a1")
        .refresh().state("a=a1").up("a password=1").calls("update a1").up("a password=1").calls("");

    a_pending_update_of_what_cannot_be_read_back_is_made_again:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=2").calls("update a1").up("a password=2").calls("");

    a_value_that_the_program_gave_up_is_not_stored_when_its_undoing_is_cut_off_too:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=1").losing("update a1").then(keeps_the_first_password)
        .refresh().then(keeps_the_first_password)
        .up("a password=1").calls("update a1").up("a password=1").calls("");

    a_value_that_the_program_gave_up_is_not_stored_when_its_undoing_partly_fails:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=1").fault("update a1", Fault::Partial).fails("never got ready").then(keeps_the_first_password)
        .up("a password=1").calls("update a1").up("a password=1").calls("");

    a_value_that_the_program_gave_up_is_not_stored_when_changes_to_it_are_ignored:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=1 +ignore=password").calls("").then(keeps_the_first_password);

    a_value_that_the_program_gave_up_is_not_stored_by_an_update_that_ignores_it:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=1 v=1 +ignore=password").calls("update a1").then(keeps_the_first_password);

    a_value_that_a_cut_off_update_was_to_add_is_among_the_outputs_that_its_undoing_is_planned_against:
        given("a v=1").up("a v=1 password=2").losing("update a1").up("a v=1").calls("update a1")
        .then(|seen| assert_eq!(seen.request::<UpdateRequest>("update a1").prior.outputs["password"], 2.into()));

    a_value_that_a_cut_off_update_was_to_add_is_not_stored_when_its_delete_partly_fails:
        given("a v=1").up("a v=1 password=2").losing("update a1")
        .destroy().fault("delete a1", Fault::Partial).fails("never got ready")
        .then(|seen| assert!(seen.entry("a").object.outputs["password"].is_null()));

    a_delete_goes_by_an_added_value_though_another_input_has_no_output_and_a_read_leaves_out_nulls:
        given("a v=1 key=1").fault("create a", WITHOUT_V).up("a v=1 key=1 password=2").losing("update a1")
        .refresh().unplanned().fault("read a1", WITHOUT_V)
        .refresh().unplanned().fault("read a1", Fault::Answer(|object| Object::new(object.id, Map::from([("key", 1)]))))
        .destroy().then(deletes_with_password(2));

    a_value_stays_in_doubt_though_the_provider_refuses_to_read_all_that_the_update_tried:
        given("a v=1 password=1").up("a v=2 password=2").fault("update a1", Fault::Panic).fails("broke")
        .refresh().unplanned()
        .fault_times("read a1", 1, Fault::Answer(|object| object)).fault_times("read a1", 2, Fault::Fail)
        .destroy().then(deletes_with_password(2));

    a_value_that_the_program_gave_up_is_not_stored_by_a_provider_that_keeps_what_the_program_leaves_out:
        given("a v=1").fault("create a", Fault::Answer(|object| object.with("password", 1)))
        .up("a v=1 password=2").losing("update a1").refresh().up("a v=2").unplanned()
        .fault_times("plan a", 2, Fault::Plan(|plan| planning_password(plan, 1)))
        .fault_times("plan a", 1, Fault::Plan(|plan| planning_password(plan, 2)))
        .calls("update a1").then(|seen| assert_eq!(seen.entry("a").object.outputs["password"], 1.into()));

    a_program_that_sets_no_value_has_gone_back_to_false:
        given("a v=1").fault("create a", Fault::Answer(|object| object.with("password", false)))
        .up("a v=1 password=true").losing("update a1").destroy().with(|run| run.program(&script("a v=1")))
        .then(|seen| assert_eq!(seen.request::<DeleteRequest>("delete a1").object.outputs["password"], false.into()));

    a_program_that_sets_no_value_has_gone_back_to_an_empty_one:
        given("a v=1").fault("create a", Fault::Answer(|object| object.with("password", "")))
        .up("a v=1 password=2").losing("update a1").destroy().with(|run| run.program(&script("a v=1")))
        .then(|seen| assert_eq!(seen.request::<DeleteRequest>("delete a1").object.outputs["password"], "".into()));

    a_program_goes_back_to_an_input_that_has_no_output_though_a_read_would_repeat_one:
        given("a password=1").fault("create a", Fault::Answer(|object| Object::new(object.id, Map::new())))
        .up("a password=2").losing("update a1").destroy().with(|run| run.program(&script("a password=1")))
        .then(|seen| assert_eq!(seen.request::<DeleteRequest>("delete a1").inputs["password"], 1.into()));

    an_added_value_stays_out_of_the_outputs_of_a_provider_that_does_not_repeat_it:
        given("a v=1").up("a v=1 password=2").losing("update a1")
        .refresh().unplanned().fault("read a1", Fault::Answer(|object| Object::new(object.id, Map::from([("v", 1)]))))
        .destroy().then(deletes_with_password_only_among_the_inputs);

    an_added_value_stays_in_doubt_and_out_of_the_outputs_of_a_provider_that_refuses_it_there:
        given("a v=1").up("a v=1 password=2").losing("update a1")
        .refresh().unplanned()
        .fault_times("read a1", 1, Fault::Answer(|object| object)).fault_times("read a1", 1, Fault::Fail)
        .destroy().then(deletes_with_password_only_among_the_inputs);

    a_secret_that_a_cut_off_update_was_to_add_stays_hidden_if_its_undoing_repeats_it:
        given("a v=1").up("a v=1 password=secret:hunter2").losing("update a1").refresh()
        .up("a v=1").fault("update a1", Fault::Answer(|object| object.with("password", "hunter2")))
        .calls("update a1").hides("hunter2");

    a_delete_goes_by_a_value_that_a_cut_off_update_was_to_add:
        given("a v=1").up("a v=1 password=2").losing("update a1").destroy().then(deletes_with_password(2));

    a_delete_goes_by_what_a_cut_off_update_was_to_set:
        given("a password=1").up("a password=2").losing("update a1").destroy().planned()
        .preview_says("its delete goes by what that tried to set for password").then(deletes_with_password(2));

    a_delete_first_replacement_warns_of_what_its_delete_goes_by:
        given("a unique=1 password=1").up("a unique=1 password=2").losing("update a1").up("a unique=2 password=2").planned()
        .preview_says("its delete goes by what that tried to set for password").then(deletes_with_password(2));

    a_destroy_goes_by_the_stored_value_if_the_program_has_gone_back_to_it:
        given("a password=1").up("a password=2").losing("update a1")
        .destroy().with(|run| run.program(&script("a password=1"))).then(deletes_with_password(1));

    a_destroy_goes_by_what_a_cut_off_update_was_to_set_if_the_program_still_has_that:
        given("a password=1").up("a password=2").losing("update a1")
        .destroy().with(|run| run.program(&script("a password=2"))).then(deletes_with_password(2));

    a_delete_first_replacement_goes_by_the_stored_value_if_the_program_has_gone_back_to_it:
        given("a unique=1 password=1").up("a unique=1 password=2").losing("update a1")
        .up("a unique=2 password=1").then(deletes_with_password(1));

    a_replacement_after_a_refresh_goes_by_the_stored_value_if_the_program_has_gone_back_to_it:
        given("a password=1").up("a password=2").losing("update a1").refresh()
        .up("a password=1").with(|run| run.replace("a")).then(deletes_with_password(1));

    a_program_is_seen_to_go_back_though_another_input_is_not_known_yet:
        given("a key=1 password=1").up("a key=1 password=2").losing("update a1")
        .up("new; a key=new.id password=1").unplanned().then(deletes_with_password(1));

    a_program_is_seen_to_go_back_to_what_a_function_gives:
        given("a password=1").up("a password=2").losing("update a1")
        .destroy().with(|run| run.program(&script("f:function v=1; a password=f.v"))).then(deletes_with_password(1));

    a_program_is_seen_to_go_back_though_its_provider_cannot_plan:
        given("a password=1").up("a password=2").losing("update a1")
        .destroy().with(|run| run.program(&script("a password=1"))).fault("plan a", Fault::Fail)
        .then(deletes_with_password(1));

    a_destroy_goes_by_a_value_that_the_program_gave_up_and_wants_again:
        given("a password=1").up("a password=2").losing("update a1").up("a password=1").losing("update a1")
        .destroy().planned().with(|run| run.program(&script("a password=2")))
        .preview_says("its delete goes by what that tried to set for password").then(deletes_with_password(2));

    a_value_that_the_program_gave_up_stays_in_doubt_after_a_failed_destroy:
        given("a password=1").up("a password=2").losing("update a1")
        .destroy().with(|run| run.program(&script("a password=1"))).fault("delete a1", Fault::Fail).fails("said no")
        .up("a password=1").calls("update a1").up("a password=1").calls("");

    a_delete_goes_by_a_default_that_a_cut_off_update_was_to_set:
        with_a_default_in_doubt().destroy().then(deletes_with_password(2));

    a_program_that_leaves_a_value_to_its_default_has_not_gone_back_to_the_stored_one:
        with_a_default_in_doubt().destroy().with(|run| run.program(&script("a"))).fault("plan a", PLANS_A_DEFAULT)
        .then(deletes_with_password(2));

    a_program_goes_back_to_a_stored_value_that_it_never_gave_before:
        with_a_default_in_doubt().destroy().with(|run| run.program(&script("a password=1")))
        .then(|seen| assert_eq!(seen.request::<DeleteRequest>("delete a1").object.outputs["password"], 1.into()));

    a_default_that_a_cut_off_update_was_to_set_is_set_again:
        with_a_default_in_doubt().up("a").fault("plan a", PLANS_A_DEFAULT).calls("update a1")
        .then(|seen| assert_eq!(seen.request::<UpdateRequest>("update a1").prior.outputs["password"], 1.into()));

    a_replacement_deletes_by_what_a_cut_off_update_was_to_set:
        given("a password=1").up("a password=2").losing("update a1").refresh()
        .up("a password=2").with(|run| run.replace("a")).then(deletes_with_password(2));

    a_delete_goes_by_what_two_cut_off_updates_were_to_set:
        given("a password=1").up("a password=2").losing("update a1").up("a password=2").losing("update a1")
        .destroy().then(deletes_with_password(2));

    a_delete_goes_by_what_a_failed_second_try_was_to_set:
        given("a password=1").up("a password=2").losing("update a1")
        .up("a password=2").fault("update a1", Fault::Partial).fails("never got ready")
        .destroy().then(deletes_with_password(2));

    a_delete_does_not_go_by_a_cut_off_update_that_was_being_undone:
        given("a password=1").up("a password=2").losing("update a1").up("a password=1").losing("update a1")
        .destroy().then(deletes_with_password(1));

    a_plan_holds_if_the_provider_sees_no_change_between_two_values_in_doubt:
        given("a password=1").up("a password=2").losing("update a1").refresh()
        .up("a password=1").fault("plan a", Fault::Plan(|mut plan| {
            (plan.action, plan.state) = (Action::Same, plan.state.with("password", 2));
            plan
        }))
        .calls("").then(keeps_the_first_password);

    a_pending_update_that_did_not_happen_needs_no_undoing:
        given("a v=1").up("a v=2").fault("update a1", Fault::Panic).fails("broke").up("a v=1").calls("");

    a_pending_update_whose_object_is_there_cannot_be_called_absent:
        given("a v=1").up("a v=2").losing("update a1")
        .edit(|stack| stack.resolve_absent("a")).refused("by itself").state("a=a1 pending-update");

    a_pending_update_cannot_be_called_finished:
        given("a v=1").up("a v=2").losing("update a1").vanish("a1")
        .edit(|stack| stack.resolve_finished("a")).refused("with its id or as absent").state("a=a1 pending-update");

    a_pending_delete_that_happened_is_settled_by_reading:
        given("a").up("").losing("delete a1").state("a=a1 pending-delete").up("a").calls("create a").state("a=a2");

    a_pending_delete_that_did_not_happen_is_settled_by_a_refresh:
        given("a").up("").fault("delete a1", Fault::Panic).fails("broke").refresh().state("a=a1");

    an_object_that_is_kept_after_a_cut_off_delete_is_to_be_checked:
        given("a").up("").fault("delete a1", Fault::Panic).fails("broke")
        .up("a").preview_says(r#"warning: a: … Check that it is there … Forget { name: "a" }"#)
        .says("Check that it is there").calls("");

    the_successor_of_an_object_whose_delete_was_cut_off_is_not_to_be_checked:
        given("a unique=1; b v=a.id").up("a unique=2; b v=a.id").fault("delete a1", Fault::Panic).fails("broke")
        .up("a unique=2; b v=a.id").never_says("Check that").state("a=a2, b=b1")
        .up("a unique=3; b v=a.id").losing("delete a2")
        .up("a unique=2; b v=a.id").never_says("Check that").state("a=a3, b=b1");

    an_object_whose_cut_off_delete_fails_when_tried_again_is_not_to_be_checked:
        given("a").up("").fault("delete a1", Fault::Panic).fails("broke")
        .up("").failing("delete a1").never_says("Check that").state("a=a1");

    an_object_that_is_deleted_after_a_cut_off_delete_is_not_to_be_checked:
        given("a").up("").fault("delete a1", Fault::Panic).fails("broke").up("").never_says("Check that").objects("");

    a_pending_change_that_cannot_be_read_now_stays_pending_and_stops_nothing_else:
        given("a v=1").up("a v=2").losing("update a1").up("a v=2; b").fault("read a1", Fault::Fail)
        .fails_as(ErrorKind::Unresolved, "a: ").state("a=a1 pending-update, b=b1");

    without_reading_a_pending_update_is_made_again_and_a_pending_delete_replaces:
        given("a:Blind v=1").up("a:Blind v=2").losing("update a1").up("a:Blind v=1").calls("update a1")
        .up("").losing("delete a1").up("a:Blind v=1").calls("delete a1 > create a").state("a=a2").objects("a2");
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_is_the_same_only_for_a_create_that_is_repeated() {
    let rig = Rig::new();
    rig.world.fault("create a", 1, Fault::Unconfirmed);
    rig.stack.up(&script("a:Safe")).await.unwrap_err();
    rig.reopened(|engine| engine).up(&script("a:Safe")).await.unwrap();
    rig.stack.destroy().await.unwrap();
    rig.up("a:Safe").await;
    rig.sibling("other").up(&script("a:Safe")).await.unwrap();
    let keys: Vec<_> = rig.world.calls("create a").into_iter().map(|call| call.idempotency_key).collect();
    assert!(keys[0] == keys[1] && keys[1] != keys[2] && !keys[..3].contains(&keys[3]), "{keys:?}");
}

#[tokio::test(start_paused = true)]
async fn a_preview_beside_a_run_says_that_what_is_pending_may_be_that_runs_work() {
    let (rig, program) = (Rig::new(), script("a takes=9"));
    let run = rig.stack.up(&program).start();
    tokio::time::sleep(seconds(1)).await;
    let shown = rig.stack.preview(&program).await.unwrap().to_string();
    assert!(shown.contains("warning: the `up` that tester began at") && shown.contains("has not ended"), "{shown}");
    run.await.unwrap();
    assert_eq!(rig.stack.preview(&program).await.unwrap().to_string(), "");
}
