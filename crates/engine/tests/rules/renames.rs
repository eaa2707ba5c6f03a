//! An update that may rename an object waits for the departing dependents that know it by its old name.

use crate::support::{Rig, given, script};

/// `unique` makes a type delete-first, as Terraform's are.
const BEFORE: &str = "user unique=1 v=alice; key unique=user.v";

cases! {
    a_dependent_that_has_left_goes_first:
        given(BEFORE).up("user unique=1 v=bob").calls("delete key1 > update user1");

    a_dependent_that_is_replaced_delete_first_goes_first:
        given(BEFORE).up("user unique=1 v=bob; key unique=user.v").calls("delete key1 > update user1 > create key");

    its_own_dependents_go_before_it:
        given("user unique=1 v=alice; key unique=user.v; copy unique=key.id")
        .up("user unique=1 v=bob; key unique=user.v; copy unique=key.id")
        .calls("delete copy1 > delete key1 > update user1 > create key > create copy");

    a_dependent_that_is_declared_after_an_await_goes_first:
        given(BEFORE).up("user unique=1 v=bob; await user; key unique=user.v")
        .calls("delete key1 > update user1 > create key");

    the_name_may_be_written_out_or_end_a_longer_one:
        given(r#"user unique=1 v=alice; a v=["alice"] +after=user; b v="arn:user/alice" +after=user"#)
        .up("user unique=1 v=bob").orders("delete a1", "update user1").orders("delete b1", "update user1");

    the_dependency_may_go_through_a_group:
        given("user unique=1 v=alice; all:group user; key v=alice +after=all")
        .up("user unique=1 v=bob; all:group user").calls("delete key1 > update user1");

    the_update_is_left_for_the_next_run_if_the_delete_fails:
        given(BEFORE).up("user unique=1 v=bob").failing("delete key1").calls("delete key1")
        .up("user unique=1 v=bob").calls("delete key1 > update user1");

    a_dependent_that_stays_is_updated_afterwards:
        given("user unique=1 v=alice; key v=user.v").up("user unique=1 v=bob; key v=user.v")
        .calls("update user1 > update key1");

    a_change_to_another_value_waits_for_nothing:
        given("user unique=1 v=alice note=a; key unique=user.v").up("user unique=1 v=alice note=b")
        .calls("update user1 > delete key1");

    a_stranger_with_the_same_text_is_not_waited_for:
        given("user unique=1 v=alice; key unique=alice").up("user unique=1 v=bob").calls("update user1 > delete key1");

    a_create_first_type_keeps_its_order:
        given("user v=alice; key v=user.v").up("user v=bob").calls("update user1 > delete key1");

    a_dependent_that_asks_to_be_created_first_keeps_its_order:
        given("user unique=1 v=alice; key unique=user.v +delete-first=false").up("user unique=1 v=bob")
        .calls("update user1 > delete key1");

    a_protected_dependent_is_not_deleted_early:
        given("user unique=1 v=alice; key unique=user.v +protect").up("user unique=1 v=bob")
        .refused("protected").calls("");

    a_dependent_that_is_not_targeted_is_not_deleted:
        given(BEFORE).up("user unique=1 v=bob").with(|run| run.target("user")).calls("update user1");

    the_name_may_come_through_a_resource_that_is_updated:
        given("user unique=1 v=alice; note v=user.v; key unique=note.v")
        .up("user unique=1 v=bob; note v=user.v; key unique=note.v")
        .calls("delete key1 > update user1 > update note1 > create key");

    the_renamed_resource_may_ask_to_be_created_first:
        given(BEFORE).up("user unique=1 v=bob +delete-first=false; key unique=user.v")
        .calls("delete key1 > update user1 > create key");

    the_providers_settings_may_be_unknown:
        given("t key=1; p:provider token=secret:1 made=t.id; user unique=1 v=alice +provider=p; key unique=user.v")
        .up("t key=2; p:provider token=secret:1 made=t.id; user unique=1 v=bob +provider=p; key unique=user.v")
        .orders("delete key1", "update user1");

    an_update_that_waits_is_still_planned_on_what_new_settings_found:
        given("p:provider; user unique=1 v=alice +provider=p; key unique=user.v")
        .outside("user1", r#"{"unique":1,"v":"alice","more":"found"}"#)
        .up("p:provider debug=1; user unique=1 v=bob +provider=p").calls("delete key1 > update user1")
        .then(|seen| {
            let request: &stepwright::provider::UpdateRequest = seen.request("update user1");
            assert_eq!(request.prior.outputs["more"], "found".into());
        });
}

#[tokio::test(start_paused = true)]
async fn the_preview_says_why_a_delete_comes_first() {
    let rig = Rig::new();
    rig.up(BEFORE).await;
    let plan = rig.stack.up(&script("user unique=1 v=bob")).preview().await.unwrap();
    let reasons: Vec<_> = plan.report().steps.iter().filter_map(|it| Some((it.urn().name(), it.reason()?))).collect();
    assert_eq!(
        reasons,
        [("key", "user changes a value that this refers to, so it goes first if nothing still uses it")]
    );
}
