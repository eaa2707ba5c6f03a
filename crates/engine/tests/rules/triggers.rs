//! Replacing a resource when another changes.

use crate::support::given;

cases! {
    making_the_trigger_or_leaving_it_replaces_nothing:
        given("b").up("a; b +trigger=a").calls("create a").up("a; b +trigger=a").changes_nothing();

    what_is_replaced_with_an_object_that_is_deleted_first_goes_before_it:
        given("a key=1; b +replace-with=a; c +replace-with=b").up("a key=2 +delete-first; b +replace-with=a; c +replace-with=b")
        .calls("delete c1 > delete b1 > delete a1 > create a > create b > create c");
    a_target_is_not_deleted_first_without_what_is_replaced_with_it:
        given("a key=1; b +replace-with=a").up("a key=2 +delete-first; b +replace-with=a").with(|run| run.target("a"))
        .refused("b is to be replaced with it").calls("");
    replace_with_follows_a_replacement_and_no_update:
        given("a key=1 v=1; b +replace-with=a").up("a key=1 v=2; b +replace-with=a").calls("update a1")
        .up("a key=2 v=2; b +replace-with=a").calls("create a > create b > delete b1 > delete a1");

    a_stored_trigger_replaces_only_when_it_goes_from_one_value_to_another:
        given("a").up("a +replacement-trigger=1").calls("").up("a +replacement-trigger=1").calls("")
        .up("a +replacement-trigger=2").calls("create a > delete a1").up("a").calls("");

    a_stored_trigger_that_a_preview_cannot_know_replaces_it:
        given("z key=1; a +replacement-trigger=z.id").up("z key=2; a +replacement-trigger=z.id").objects("a2, z2");

    an_update_replaces_it:
        given("a v=1; b +trigger=a").up("a v=2; b +trigger=a").calls("update a1 > create b > delete b1");

    a_replacement_replaces_it_and_so_on_down_a_chain:
        given("a key=1; b +trigger=a; c +trigger=b").up("a key=2; b +trigger=a; c +trigger=b")
        .calls("create a > create b > create c > delete c1 > delete b1 > delete a1");

    a_delete_first_replacement_replaces_it:
        given("a unique=1; b unique=1 +trigger=a").up("a unique=2; b unique=1 +trigger=a").objects("a2, b2");

    a_change_of_any_member_of_a_group_replaces_it:
        given("a; z v=1; g:group a z; b +trigger=g").up("a; z v=2; g:group a z; b +trigger=g")
        .calls("update z1 > create b > delete b1");

    a_trigger_that_was_awaited_counts:
        given("a v=1; b unique=1 +trigger=a").up("a v=2; await a; b unique=1 +trigger=a")
        .calls("update a1 > delete b1 > create b");

    a_trigger_that_turns_out_unchanged_replaces_nothing:
        given("z v=1; f:function v=1 w=z.out; a v=f.v; b +trigger=a")
        .up("z v=2; f:function v=1 w=z.out; a v=f.v; b +trigger=a")
        .previews("update z > update a > create-replacement b > replace b > delete-replaced b").calls("update z1");

    protection_refuses_it:
        given("a v=1; b +trigger=a +protect").up("a v=2; b +trigger=a +protect")
        .refused("b: … [protected]").deletes_nothing();

    a_resource_that_is_not_targeted_is_left:
        given("a v=1; b +trigger=a").up("a v=2; b +trigger=a").with(|run| run.target("a")).calls("update a1");

    only_the_run_that_changes_the_trigger_replaces_it:
        given("a v=1; b +trigger=a").up("a v=2; b +trigger=a").failing("create b")
        .up("a v=2; b +trigger=a").objects("a1, b1");
}
