//! Depending on a group, or on a large component, is one edge that stands for an edge to each member.

use stepwright::Snapshot;
use stepwright::model::Kind;

use crate::support::{Rig, each, given, script, start};

const PAIR: &str = "a key=1; b; g:group a b; user +after=g";

fn groups_in(snapshot: &Snapshot) -> usize {
    snapshot.entries().filter(|entry| entry.kind == Kind::Group).count()
}

/// A component with more children than get direct edges, of which the first is slow, and a user of it.
fn large_component(children: usize) -> &'static str {
    let others = each(children - 1, |place| format!("k{place} +parent=c"));
    format!("c:component; slow takes=9 +parent=c; {others} user +after=c").leak()
}

cases! {
    a_user_comes_after_every_member_and_goes_before_it:
        given(PAIR).calls("create a, create b > create user").steps("create a, create b > create user")
        .destroy().calls("delete user1 > delete a1, delete b1").then(|seen| assert!(seen.after.is_empty()));

    an_unchanged_run_writes_no_entry:
        given(PAIR).up(PAIR).changes_nothing().then(|seen| assert_eq!(seen.entries_written, 0))
        .up("b; a key=1; g:group b a b; user +after=g").then(|seen| assert_eq!(seen.entries_written, 0));

    an_empty_group_holds_nothing_up:
        given("g:group; user +after=g").calls("create user").up("").then(|seen| assert!(seen.after.is_empty()));

    a_group_may_hold_groups:
        given("a; inner:group a; b; outer:group inner b; user +after=outer").calls("create a, create b > create user")
        .up("").calls("delete user1 > delete a1, delete b1").then(|seen| assert!(seen.after.is_empty()));

    a_member_that_fails_keeps_the_user_from_starting:
        start().up(PAIR).with(|run| run.continue_on_error()).failing("create a").state("b=b1");

    an_added_member_is_deleted_after_the_user:
        given(PAIR).up("a key=1; b; c; g:group a b c; user +after=g").calls("create c")
        .then(|seen| assert_eq!(groups_in(&seen.after), 1))
        .destroy().calls("delete user1 > delete a1, delete b1, delete c1");

    a_removed_member_is_deleted_and_leaves_no_old_group:
        given(PAIR).up("a key=1; g:group a; user +after=g").calls("delete b1")
        .then(|seen| assert_eq!(groups_in(&seen.after), 1));

    a_removed_member_stays_while_the_user_has_not_moved_on:
        given(PAIR).up("a key=1; g:group a; user v=1 +after=g").with(|run| run.continue_on_error())
        .failing("update user1").objects("a1, b1, user1");

    a_replaced_member_takes_the_place_of_its_old_object:
        given(PAIR).up("a key=2; b; g:group a b; user +after=g").calls("create a > delete a1")
        .then(|seen| assert_eq!(groups_in(&seen.after), 1))
        .destroy().calls("delete user1 > delete a2, delete b1");

    the_old_object_of_a_user_goes_before_that_of_a_member:
        given("a key=1; g:group a; user key=1 +after=g").up("a key=2; g:group a; user key=2 +after=g")
        .calls("create a > create user > delete user1 > delete a1");

    a_renamed_member_keeps_its_place:
        given(PAIR).up("z key=1 +alias=a; b; g:group z b; user +after=g").calls("")
        .destroy().calls("delete user1 > delete a1, delete b1");

    a_user_and_a_member_may_change_places:
        given("a; g:group a; b +after=g").up("b; g:group b; a +after=g").calls("")
        .destroy().calls("delete a1 > delete b1");

    a_cascade_leaves_a_user_that_only_comes_after_the_group:
        given("a unique=1; g:group a; user +after=g").up("a unique=2; g:group a; user +after=g")
        .calls("delete a1 > create a").destroy().calls("delete user1 > delete a2");

    a_cascade_takes_a_user_that_has_left:
        given("a unique=1; g:group a; user +after=g").up("a unique=2").calls("delete user1 > delete a1 > create a")
        .then(|seen| assert_eq!(groups_in(&seen.after), 0));

    a_cascade_takes_a_user_that_is_deleted_first_anyway:
        given("a unique=1; g:group a; user unique=1 +after=g").up("a unique=2; g:group a; user unique=2 +after=g")
        .calls("delete user1 > delete a1 > create a > create user");

    a_member_is_not_destroyed_from_under_an_untargeted_user:
        given(PAIR).destroy().with(|run| run.target("a")).refused("user … [not-targeted]").changes_nothing()
        .destroy().with(|run| run.target("a").target_dependents()).calls("delete user1 > delete a1").state("b=b1");

    excluding_a_user_keeps_every_member:
        given(PAIR).destroy().with(|run| run.exclude("user")).calls("").state("a=a1, b=b1, user=user1");

    targeting_dependents_reaches_through_a_group:
        given("a v=1; b v=1; g:group a b; user v=1 +after=g").up("a v=2; b v=2; g:group a b; user v=2 +after=g")
        .with(|run| run.target("a").target_dependents()).calls("update a1 > update user1");

    a_target_that_needs_a_member_which_is_never_made_is_refused:
        start().up(PAIR).with(|run| run.target("user").target("a")).refused("user: it needs b … [not-targeted]");

    a_targeted_replacement_of_a_member_keeps_the_order_for_later:
        given(PAIR).up("a key=2; b; g:group a b; user +after=g").with(|run| run.target("a"))
        .up("a key=2; b; g:group a b; user +after=g").objects("a2, b1, user1")
        .destroy().calls("delete user1 > delete a2, delete b1").then(|seen| assert!(seen.after.is_empty()));

    forgetting_the_user_and_a_member_leaves_the_rest_whole:
        given(PAIR).edit(|stack| stack.forget("user")).edit(|stack| stack.forget("a")).state("b=b1")
        .destroy().calls("delete b1").then(|seen| assert!(seen.after.is_empty()));

    a_member_that_is_gone_is_made_again:
        given(PAIR).vanish("a1").refresh().up(PAIR).calls("create a")
        .destroy().calls("delete user1 > delete a2, delete b1");

    a_group_is_no_parent:
        start().up("a; g:group a; b +parent=g").refused("[invalid-declaration]");

    a_large_component_orders_its_user_as_a_small_one_does:
        given(large_component(12)).orders("create slow", "create user")
        .up(large_component(12)).then(|seen| assert_eq!(seen.entries_written, 0))
        .destroy().orders("delete user1", "delete slow1").orders("delete user1", "delete k101")
        .then(|seen| assert!(seen.after.is_empty()));

    a_component_may_grow_and_shrink_past_the_size_that_needs_a_group:
        given(large_component(8)).up(large_component(9)).calls("create k7")
        .up(large_component(8)).calls("delete k71").then(|seen| assert_eq!(groups_in(&seen.after), 0));
}

/// Deploys the program twice and destroys it. Gives the number of stored edges.
async fn edges_stored_for(program: &str) -> usize {
    let rig = Rig::new();
    rig.store.stop_checking();
    rig.up(program).await;
    let snapshot = rig.stack.snapshot().await.unwrap();
    rig.stack.up(&script(program)).await.unwrap();
    assert!(rig.stack.snapshot().await.unwrap() == snapshot, "an unchanged run changed the state");
    rig.stack.destroy().await.unwrap();
    assert!(rig.stack.snapshot().await.unwrap().is_empty() && rig.world.ids().is_empty());
    snapshot.entries().map(|entry| entry.edges.dependencies.len()).sum()
}

#[tokio::test(start_paused = true)]
async fn many_users_of_many_members_cost_their_sum() {
    let (members, users) = (each(200, |it| format!("k{it} +parent=c")), each(200, |it| format!("u{it} +after=all")));
    let names = each(200, |it| format!("k{it}")).replace(';', "");
    assert_eq!(edges_stored_for(&format!("c:component; {members} all:group {names}; {users}")).await, 400);
    // Each user also has an edge to the component itself.
    let of_component = format!("c:component; {members} {}", users.replace("=all", "=c"));
    assert!(edges_stored_for(&of_component).await <= 600);
}

#[tokio::test(start_paused = true)]
async fn children_that_depend_on_their_own_ancestor_cost_a_few_edges_each() {
    let children = each(2000, |place| format!("k{place} +parent=inner +after=c"));
    assert!(edges_stored_for(&format!("c:component; inner:component +parent=c; {children}")).await < 2000 * 10);
}
