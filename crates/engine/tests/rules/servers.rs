//! A provider's plain settings may name another server, so its resources are looked for there first.

use stepwright::{ErrorKind, Object, ProviderSettings, Value};

use crate::support::{Case, Fault, Rig, given, script, start};

const ON_ONE: &str = "p:provider server=one; a +provider=p";
const ON_ONE_WITH_A_TOKEN: &str = "p:provider server=one token=old; a +provider=p";
const ON_TWO: &str = "p:provider server=two; a +provider=p";
const NOT_FOUND: &str = "a: … [not-found-under-new-settings] … Replace … RefreshWithCurrentSettings";
const TAKEN: &str = "a: … the object of b … [not-found-under-new-settings] … Forget";

/// Two resources with one id, on two servers.
fn twins() -> Case {
    given(ON_ONE)
        .outside("two/a1", "{}")
        .up("p:provider server=one; a +provider=p; q:provider server=two; b +provider=q +import=a1")
}

/// Marked, as a provider does that carries the marks of the old state over.
fn repeat_the_first_secret(object: Object) -> Object {
    object.with("first", Value::secret("was hunter2"))
}

cases! {
    an_object_that_the_new_settings_find_is_kept:
        given(ON_ONE).outside("two/a1", r#"{"out":"copied"}"#).up(ON_TWO).calls("").state("a=a1, p")
        .then(|seen| assert_eq!(seen.entry("a").object.outputs["out"], "copied".into()))
        .destroy().calls("delete a1@two");

    what_is_found_there_is_what_the_change_is_planned_on:
        given("p:provider server=one; a v=1 +provider=p").outside("two/a1", r#"{"v":0}"#)
        .up("p:provider server=two; a v=1 +provider=p").calls("update a1@two");

    an_object_that_they_do_not_find_is_refused_every_time:
        given(ON_ONE).up(ON_TWO).refused(NOT_FOUND).calls("").up(ON_TWO).refused(NOT_FOUND).objects("one/a1");

    the_default_provider_is_no_different:
        given("settings server=one; a").up("settings server=two; a").refused(NOT_FOUND).calls("");

    nor_is_a_move_to_another_provider:
        given(ON_ONE).up("q:provider server=two; a +provider=q")
        .refused("a: … [not-found-under-new-settings] … Replace … Forget { name: \"a\" }").calls("");

    nor_is_a_server_that_the_preview_does_not_know:
        given("host v=1; p:provider server=host.out; a +provider=p")
        .up("host v=2; p:provider server=host.out; a +provider=p")
        .fails_as(ErrorKind::Invalid, NOT_FOUND).calls("update host1");

    going_back_to_the_old_settings_mends_it:
        given(ON_ONE).up(ON_TWO).refused(NOT_FOUND).up(ON_ONE).calls("").state("a=a1, p");

    a_replacement_mends_it_and_deletes_the_old_object_where_it_is:
        given(ON_ONE).up(ON_TWO).refused(NOT_FOUND)
        .up(ON_TWO).with(|run| run.replace("urn:pulumi:dev::shop::t:Thing::a"))
        .calls("create a@two > delete a1@one").objects("two/a2").state("a=a2, p");

    a_read_that_fails_under_the_new_settings_offers_a_replacement:
        given(ON_ONE).up(ON_TWO).fault_times("read a1", 9, Fault::Fail)
        .fails("a: … cannot be read under its provider's new settings (server) … Replace").calls("");

    a_replacement_gets_past_a_read_that_fails_under_the_new_settings:
        given(ON_ONE).up(ON_TWO).with(|run| run.replace("a")).fault_times("read a1", 9, Fault::Fail)
        .calls("create a@two > delete a1@one").objects("two/a2").state("a=a2, p");

    a_delete_first_replacement_deletes_the_old_object_where_it_is:
        given("p:provider server=one; a unique=1 +provider=p").up("p:provider server=two; a unique=1 +provider=p")
        .with(|run| run.replace("a")).calls("delete a1@one > create a@two").objects("two/a2");

    a_refresh_with_the_current_settings_mends_it_and_forgets_the_old_object:
        given(ON_ONE).up(ON_TWO).refused(NOT_FOUND)
        .refresh().with(|run| run.program(&script(ON_TWO)).provider_settings(ProviderSettings::Current))
        .up(ON_TWO).calls("create a@two").objects("one/a1, two/a2").state("a=a2, p");

    an_up_that_refreshes_does_not_call_it_unchanged:
        given(ON_ONE).up(ON_TWO).with(|run| run.refresh()).refused(NOT_FOUND)
        .destroy().calls("delete a1@one").objects("");

    an_object_that_is_gone_under_both_is_made_anew:
        given(ON_ONE).vanish("one/a1").up(ON_TWO).calls("create a@two").state("a=a2, p");

    an_object_is_not_taken_to_be_gone_because_the_old_server_does_not_answer:
        given("p:provider server=one token=secret:old; a +provider=p").revoke("old")
        .up("p:provider server=two token=secret:new; a +provider=p").refused(NOT_FOUND).calls("");

    a_resource_that_has_left_is_deleted_where_it_is:
        given(ON_ONE).up("p:provider server=two; b +provider=p")
        .calls("create b@two > delete a1@one").objects("two/b1").state("b=b1, p");

    a_resource_that_has_left_is_deleted_though_the_old_credentials_are_revoked:
        given("p:provider server=one token=old; a +provider=p").revoke("old")
        .up("p:provider server=one token=new").objects("").state("p");

    a_resource_that_has_left_is_not_forgotten_when_neither_settings_reach_it:
        given("p:provider server=one token=old; a +provider=p").revoke("old")
        .up("p:provider server=two token=new").fails("a: ").objects("one/a1")
        .then(|seen| assert!(seen.entry("a").exists()));

    a_replacement_needs_no_old_credentials:
        given("p:provider token=old; a unique=1 +provider=p; b key=1 +provider=p").revoke("old")
        .up("p:provider token=new; a unique=2 +provider=p; b key=2 +provider=p").objects("a2, b2");

    a_failure_half_way_leaves_each_object_with_the_settings_that_reach_it:
        given("p:provider server=one; a +provider=p; b +provider=p +after=a").outside("two/a1", "{}")
        .up("p:provider server=two; a +provider=p; b +provider=p +after=a").unplanned().failing("read b1")
        .destroy().calls("delete b1@one > delete a1@two").then(|seen| assert!(seen.after.is_empty()));

    a_run_that_dies_half_way_is_finished_by_the_next:
        given(ON_ONE).up(ON_TWO).with(|run| run.replace("a")).fault("delete a1", Fault::Hang).abandoned_after(20)
        .up(ON_TWO).calls("delete a1@one").objects("two/a2").state("a=a2, p");

    a_resource_that_is_not_targeted_stays_with_the_old_settings:
        given(ON_ONE).up("p:provider server=two; a +provider=p; b +provider=p").with(|run| run.target("b"))
        .destroy().calls("delete a1@one, delete b1@two");

    a_rotated_secret_reads_nothing:
        given("p:provider token=secret:old; a +provider=p").up("p:provider token=secret:new; a +provider=p").unplanned()
        .then(|seen| assert_eq!(seen.count("read"), 0));

    a_type_that_cannot_be_read_is_taken_to_be_there:
        given("p:provider debug=1; a:Blind +provider=p").up("p:provider debug=2; a:Blind +provider=p")
        .calls("").state("a=a1, p");

    an_early_delete_of_a_resource_that_has_left_goes_to_the_old_server:
        given("p:provider server=one; old:Lock name=x +provider=p").up("p:provider server=two; new:Lock name=x +provider=p")
        .objects("two/x=new1");

    a_member_of_a_cascade_is_not_deleted_on_the_wrong_server:
        given("z unique=1; p:provider server=one; a key=z.id +provider=p")
        .up("z unique=2; p:provider server=two; a key=z.id +provider=p").with(|run| run.replace("a"))
        .objects("two/a2, z2");

    an_object_that_is_not_found_is_refused_before_an_unrelated_delete:
        given("z unique=1; p:provider server=one; a +provider=p +after=z")
        .up("z unique=2; p:provider server=two; a +provider=p +after=z").refused(NOT_FOUND).deletes_nothing();

    a_third_server_does_not_hide_the_first:
        given(ON_ONE).up(ON_TWO).refused(NOT_FOUND).up("p:provider server=three").objects("").state("p");

    the_new_settings_do_not_delete_another_resources_object_with_the_same_id:
        given(ON_ONE_WITH_A_TOKEN).outside("two/a1", "{}")
        .up("p:provider server=one token=old; a +provider=p; q:provider server=two; b +provider=q +import=a1")
        .revoke("old").up("p:provider server=two; q:provider server=two; b +provider=q +import=a1")
        .fails("a: … revoked").objects("one/a1, two/a1");

    nor_do_they_if_the_old_settings_find_nothing:
        given(ON_ONE).outside("two/a1", "{}")
        .up("p:provider server=one; a +provider=p; q:provider server=two; b +provider=q +import=a1")
        .vanish("one/a1").up("p:provider server=two; q:provider server=two; b +provider=q +import=a1")
        .objects("two/a1").state("b=a1, p, q");

    a_replacement_under_settings_that_cannot_read_keeps_the_old_object_until_there_is_a_new_one:
        given("p:provider server=one; a unique=1 +provider=p").up("p:provider server=two; a unique=1 +provider=p")
        .with(|run| run.replace("a")).fault("read a1", Fault::Fail).failing("create a")
        .calls("create a@two").objects("one/a1");

    a_move_onto_the_object_of_a_resource_that_leaves_is_refused:
        twins().up("p:provider server=one; q:provider server=two; a +provider=q +protect")
        .refused(TAKEN).objects("one/a1, two/a1")
        .up("p:provider server=one; q:provider server=two; a +provider=q +protect").with(|run| run.continue_on_error())
        .refused(TAKEN).objects("one/a1, two/a1");

    so_is_a_move_onto_that_of_one_that_stays:
        twins().up("p:provider server=two debug=1; a +provider=p; q:provider server=two; b +provider=q +import=a1")
        .refused(TAKEN).calls("");

    so_is_a_replacement_there:
        twins().up("p:provider server=two; a +provider=p; q:provider server=two; b +provider=q +import=a1")
        .with(|run| run.replace("a")).refused(TAKEN).calls("");

    so_is_a_swap_of_servers:
        twins().up("p:provider server=two; a +provider=p; q:provider server=one").refused(TAKEN).calls("");

    so_is_a_move_of_both_to_a_third_server:
        twins().outside("three/a1", "{}")
        .up("p:provider server=three; a +provider=p; q:provider server=three; b +provider=q +import=a1 +after=a")
        .refused("b: … the object of a … [not-found-under-new-settings]").calls("");

    a_setting_that_only_the_other_has_does_not_hide_the_move:
        twins().up("p:provider server=one; a +provider=p; q:provider server=two debug=1; b +provider=q +import=a1")
        .up("p:provider server=two; a +provider=p; q:provider server=two debug=1; b +provider=q +import=a1")
        .refused(TAKEN).calls("");

    a_twin_is_not_deleted_in_the_run_that_may_have_moved_the_other_onto_it:
        twins().up("p:provider server=one debug=1; a +provider=p; q:provider server=two debug=2; b +provider=q +import=a1")
        .up("p:provider server=two debug=1; a +provider=p; q:provider server=two debug=2")
        .refused("b: … a has the same id … [already-owned]").objects("one/a1, two/a1")
        .up("p:provider server=two debug=1; a +provider=p; q:provider server=two debug=2")
        .refused("b: … a has the same id … [already-owned]").objects("one/a1, two/a1");

    an_object_that_still_looks_like_itself_is_not_taken_for_its_twin:
        twins().up("q:provider server=two; a +provider=q; b +provider=q +import=a1")
        .fault("read a1", Fault::Answer(|object| object.with("out", "change-1"))).calls("");

    twins_that_move_to_one_host_on_different_ports_stay_apart:
        twins().outside("three/a1", "{}")
        .up("p:provider server=three port=1; a +provider=p; q:provider server=three port=2; b +provider=q +import=a1")
        .calls("");

    an_object_that_is_now_read_through_another_provider_is_kept:
        given(ON_ONE).up("q:provider server=one debug=1; shared +provider=q +get=a1").calls("").objects("one/a1");

    forgetting_the_other_resource_lets_the_move_go_ahead:
        twins().edit(|stack| stack.forget("b")).up("q:provider server=two; a +provider=q").calls("").state("a=a1, q");

    a_setting_that_leaves_twins_apart_is_no_move_onto_the_other:
        twins().up("p:provider server=one debug=1; a +provider=p; q:provider server=two debug=1")
        .calls("delete a1@two").state("a=a1, p, q");

    an_object_that_is_now_read_under_new_settings_is_kept:
        given(ON_ONE).up("p:provider server=one debug=1; shared +provider=p +get=a1").calls("").objects("one/a1");

    an_object_is_kept_whose_read_was_stored_by_an_earlier_run:
        given(ON_ONE).up("p:provider server=one; q:provider server=one debug=1; shared +provider=q +get=a1")
        .with(|run| run.target("shared"))
        .up("q:provider server=one debug=1; shared +provider=q +get=a1").calls("").objects("one/a1");

    an_object_is_kept_that_is_now_read_by_another_of_its_names:
        given("a arn=long; b arn=other").outside("long", r#"{"arn":"long","name":"a1"}"#).up("a +get=long").calls("delete b1");

    an_object_that_is_read_is_not_deleted_for_its_replacement:
        given("a unique=1").up("a unique=2; old +get=a1").refused("a: … old reads an object with its id").deletes_nothing()
        .up("a unique=2 +retain; old +get=a1").objects("a1, a2");

    nor_is_one_whose_get_is_not_declared_and_stays:
        given("a unique=1").up("a unique=1; old +get=a1")
        .up("a unique=2").with(|run| run.target("a")).refused("a: … old stays in the state").deletes_nothing()
        .up("a unique=2").with(|run| run.exclude("old")).refused("a: … old stays in the state").deletes_nothing()
        .up("a unique=2; keep old").refused("a: … old stays in the state").deletes_nothing()
        .up("a unique=2").objects("a2");

    nor_is_one_that_a_get_which_waits_may_read_by_another_name:
        given("a unique=1 arn=long").outside("long", r#"{"arn":"long","name":"a1"}"#)
        .up("a unique=2; first; old +get=long +after=first").refused("a: … old").deletes_nothing();

    nor_is_one_that_a_get_which_waits_has_read_by_another_name:
        given("a unique=1 arn=long").outside("long", r#"{"arn":"long","name":"a1"}"#).up("a unique=1 arn=long; old +get=long")
        .up("a unique=2; first; old +get=long +after=first").refused("a: … old reads an object with its id").deletes_nothing();

    a_get_that_is_left_out_and_comes_after_a_replacement_does_not_stop_it:
        given("a unique=1; new +get=a.id").up("a unique=2").with(|run| run.target("a")).objects("a2");

    a_get_that_the_program_declares_once_it_knows_the_successor_does_not_stop_a_replacement:
        given("a unique=1; need a.out; it +get=a1").up("a unique=2; need a.out; it +get=a2").objects("a2");

    a_get_that_waits_to_read_another_object_again_does_not_stop_a_replacement:
        given("a unique=1").outside("x1", "{}").up("a unique=1; other +get=x1")
        .up("a unique=2; first; other +get=x1 +after=first").objects("a2, first1, x1");

    nor_does_one_whose_id_the_provider_spells_otherwise:
        given("a unique=1").outside("x1", "{}").up("a unique=1; other +get=x1")
        .fault("import x1", Fault::Answer(|object| Object::new("/x1", object.outputs)))
        .up("a unique=2; first; other +get=x1 +after=first").objects("a2, first1, x1");

    an_import_takes_an_object_over_by_another_of_its_names:
        given("a arn=long").outside("long", r#"{"arn":"long","name":"a1"}"#).up("b arn=long name=a1 +import=long")
        .calls("").state("b=long");

    an_import_by_another_name_is_refused_while_the_owner_stays:
        given("a arn=long").outside("long", r#"{"arn":"long","name":"a1"}"#)
        .up("a arn=long; b arn=long name=a1 +import=long").refused("[already-owned]");

    an_import_by_a_path_to_an_owned_object_is_refused:
        given("a path=users").outside("users/a1", r#"{"path":"users"}"#).up("a path=users; b path=users +import=users/a1")
        .fault("import users/a1", Fault::Answer(|object| Object::new("a1", object.outputs))).refused("[already-owned]");

    a_secret_that_an_output_still_repeats_stays_hidden_through_later_updates:
        given("a v=secret:hunter2").up("a v=secret:other-one").fault("update a1", Fault::Answer(repeat_the_first_secret))
        .up("a v=secret:other-one n=2").fault("update a1", Fault::Answer(repeat_the_first_secret))
        .up("a v=secret:other-one n=3").fault("update a1", Fault::Answer(|object| object.with("first", "was hunter2")))
        .hides("hunter2");

    an_import_hides_an_input_whose_output_is_secret:
        start().outside("x1", r#"{"v":"hunter2"}"#).up("b +import=x1 +ignore=v +secret=v").hides("hunter2");

    a_cascade_does_not_take_what_a_get_that_waits_may_read_by_another_name:
        given("owner unique=1; db v=owner.id arn=long").outside("long", r#"{"arn":"long","name":"db1"}"#)
        .up("owner unique=2; shared +get=long +after=owner").refused("may be what shared reads").calls("");

    an_object_is_not_deleted_for_its_replacement_while_a_new_lookup_is_left_out:
        given("a unique=1")
        .up("a unique=2; old +get=a1").with(|run| run.target("a")).refused("old may be taking its object over").calls("")
        .up("a unique=2; old +get=a1").with(|run| run.exclude("old")).refused("old may be taking its object over").calls("")
        .up("a unique=2; old +import=a1").with(|run| run.target("a")).refused("old may be taking its object over").calls("");

    a_read_that_comes_after_a_replacement_does_not_stop_it:
        given("a unique=1; copy +get=a.id").up("a unique=2; copy +get=a.id").calls("delete a1 > create a");

    a_target_is_not_deleted_from_under_a_get_that_is_not_targeted:
        given("a").up("b +get=a1").with(|run| run.target("a")).refused("a: … b may be taking its object over").calls("")
        .up("b +get=a1").with(|run| run.target("a").target("b")).objects("a1");

    a_target_is_not_deleted_from_under_an_import_that_is_not_targeted:
        given("a").up("b +import=a1").with(|run| run.target("a")).refused("a: … b may be taking its object over").calls("")
        .up("b +import=a1").with(|run| run.target("a").target("b")).objects("a1");

    nor_from_under_one_whose_id_ends_with_its_id:
        given("a").up("b +import=users/a1").with(|run| run.target("a")).refused("a: … b may be taking its object over").calls("");

    a_value_is_hidden_in_the_diff_of_the_run_that_makes_it_secret:
        given("a v=token-hunter2 n=1").up("a v=join:other-+secret:hunter2 n=2").then(|seen| {
            let shown = format!("{:?}", seen.report);
            assert!(shown.contains("Update") && !shown.contains("hunter2"), "{shown}");
        });

    an_object_whose_change_did_not_finish_is_not_deleted_while_it_cannot_be_read:
        given("a v=1").up("a v=2").fault("update a1", Fault::Partial).fails("never got ready")
        .destroy().fault("read a1", Fault::Fail).fails("a: it is not deleted, because it cannot be read").objects("a1")
        .destroy().objects("");

    a_target_is_deleted_beside_an_untargeted_import_of_another_object:
        given("a").outside("x1", "{}").up("b +import=x1").with(|run| run.target("a")).calls("delete a1");

    an_object_that_only_shares_a_value_with_what_is_read_is_deleted:
        given("a owner=root").outside("root", r#"{"owner":"root"}"#).up("a +get=root").calls("delete a1");

    a_cascade_does_not_take_what_a_get_with_an_unknown_id_may_read:
        given("owner unique=1; db v=owner.id").up("owner unique=2; shared +get=owner.id")
        .refused("db, which uses it and has left the program, may be what shared reads").calls("");

    a_cascade_does_not_take_an_old_object_that_a_get_with_an_unknown_id_may_read:
        given("owner unique=1; db key=owner.id").up("owner unique=1; db key=other").failing("delete db1")
        .up("owner unique=2; db key=other; shared +get=owner.id").refused("may be what shared reads").calls("");

    a_name_is_not_freed_from_an_old_object_that_a_get_with_an_unknown_id_may_read:
        given("a:File name=x key=k")
        .up("a:File name=y key=j; new:File name=z key=k; finder takes=50; old:File +get=finder.id")
        .orders("create finder", "delete a1");

    an_object_is_not_deleted_for_its_replacement_while_a_lookup_of_it_has_failed:
        given("a unique=1").up("a unique=2; old +import=a1").unplanned().with(|run| run.continue_on_error())
        .fails_as(ErrorKind::Invalid, "a: … old, which may mean its object, did not succeed").deletes_nothing();

    an_object_that_only_refers_to_what_is_read_is_deleted:
        given("a parent=root").outside("root", "{}").up("top +get=root").calls("delete a1");

    an_import_that_takes_an_object_over_keeps_its_secrets:
        given("a v=secret:hunter2").up("b +import=a1 +ignore=v").hides("hunter2").up("b +ignore=v").hides("hunter2")
        .then(|seen| assert!(seen.entry("b").object.outputs["v"].is_secret()));

    so_does_one_that_then_changes_them:
        given("a v=secret:hunter2").up("b v=plain +import=a1").hides("hunter2").calls("update a1");

    a_resource_that_is_now_read_keeps_its_secrets:
        given("a v=secret:hunter2").up("a +get=a1").hides("hunter2").up("a +get=a1").hides("hunter2")
        .then(|seen| assert!(seen.entry("a").object.outputs["v"].is_secret()));
}

#[tokio::test(start_paused = true)]
async fn a_preview_does_not_delete_first_what_an_unknown_id_may_mean() {
    let rig = Rig::new();
    rig.up("a unique=1").await;
    let error = rig.stack.up(&script("a unique=2; finder; old +get=finder.id")).preview().await.unwrap_err();
    assert!(error.to_string().contains("old may turn out to read its object"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_preview_says_when_an_object_changes_hands_and_which_guard_that_lifts() {
    for (before, after, reason) in [
        ("a", "b +import=a1", "it takes the object over from a"),
        ("a", "a +get=a1", "the stack stops owning the object that it had, and leaves it as it is"),
        ("a", "b +get=a1", "b reads an object with its id, so the object stays"),
        ("a +protect", "b +import=a1 +protect", "it takes the object over from a"),
        ("a +protect", "b +import=a1", "it takes the object over from a, and `protect` is lifted"),
        ("a +retain", "b +import=a1", "it takes the object over from a, and `retainOnDelete` is lifted"),
    ] {
        let rig = Rig::new();
        rig.up(before).await;
        let plan = rig.stack.preview(&script(after)).await.unwrap();
        assert_eq!(Vec::from_iter(plan.report().steps.iter().filter_map(|it| it.reason())), [reason]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_has_waited_does_not_replace_an_object_from_under_a_get_that_another_run_has_added() {
    let (rig, program) = (Rig::new(), script("a unique=2"));
    rig.up("a unique=1").await;
    let plan = rig.stack.preview(&program).await.unwrap();
    rig.up("a unique=1; old +get=a1").await;
    let error = rig.stack.up(&program).plan(plan).await.unwrap_err();
    assert!(error.to_string().contains("old stays in the state"), "{error}");
    assert_eq!(rig.world.ids(), ["a1"]);
}
