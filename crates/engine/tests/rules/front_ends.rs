//! What a program can ask for so as to follow the rules of another language.

use stepwright::{BoxError, ErrorKind, SelectRequest, Selected, Selector, Value, async_trait, program};

use crate::support::{Rig, given, script, start};

/// A target is the first letter of a name.
struct Initials;

#[async_trait]
impl Selector for Initials {
    async fn select(&self, request: &SelectRequest) -> Result<Selected, BoxError> {
        let is_named = |name: &str| request.targets.iter().any(|target| name.starts_with(target));
        let mut selected = Selected::default();
        selected.included.extend(request.stored.entries().map(|it| it.urn.clone()).filter(|it| is_named(it.name())));
        if selected.included.is_empty() { Err("no name starts so".into()) } else { Ok(selected) }
    }
}

fn too_deep() -> Value {
    (0..130).fold(Value::Null, |inner, _| Value::list([inner]))
}

cases! {
    what_is_deferred_stays_until_a_run_leaves_it_out:
        given("a; b; c").up("a; defer later b").calls("delete c1").state("a=a1, b=b1").up("a").calls("delete b1");

    what_is_kept_keeps_what_it_uses:
        given("a; b v=a.id").up("keep b").deletes_nothing().objects("a1, b1");

    what_is_kept_can_take_a_name_that_is_free:
        given("a").up("keep a as b").deletes_nothing().state("b=a1").up("b").calls("");

    what_is_kept_takes_no_name_from_another:
        given("a; b").up("b; keep a as b").deletes_nothing().state("a=a1, b=b1");

    a_stored_resource_can_be_protected_without_being_declared:
        given("a; b").up("guard a").refused("protect").deletes_nothing();

    a_check_that_fails_holds_the_final_deletes_back:
        given("a; old").up("a; check false").refused("the check fails").deletes_nothing()
        .up("a; check true").calls("delete old1");

    a_condition_replaces_for_as_long_as_it_holds:
        given("a").up("a +replace-if=false").calls("").up("a +replace-if=true").calls("create a > delete a1");

    a_condition_for_replacing_must_be_a_boolean:
        given("a").up("a +replace-if=yes").fails_as(ErrorKind::Invalid, "must be a boolean").calls("");

    a_resource_that_is_only_read_takes_no_replacement_trigger:
        given("a").up("a; b +get=a.id +replacement-trigger=1").fails_as(ErrorKind::Invalid, "never replaced");

    an_option_that_is_too_deep_to_read_back_is_not_stored:
        start().run(|stack| stack.up(&program(|cx| async move {
            Ok(cx.resource("t:Thing", "a").replacement_trigger(too_deep()).declare().map(drop)?)
        })))
        .fails_as(ErrorKind::Invalid, "nested").calls("")
        .run(|stack| stack.up(&program(|cx| async move {
            Ok(cx.resource("t:Thing", "a").note("n", too_deep()).declare().map(drop)?)
        })))
        .fails_as(ErrorKind::Invalid, "nested").calls("");

    a_kept_resource_cannot_be_given_an_empty_name:
        given("a").run(|stack| stack.up(&program(|cx| async move {
            cx.keep_stored_as(&cx.stored().named("a").next().unwrap().urn.clone(), "");
            Ok(())
        })))
        .fails_as(ErrorKind::Invalid, "cannot rename a").state("a=a1");

    a_name_that_is_in_use_is_freed_if_the_program_allows_it:
        given("a:Lock name=x; user v=a.id").up("eager; b:Lock name=x; user v=b.out")
        .calls("delete a1 > create b > update user1");

    what_has_left_goes_before_any_create_or_update:
        given("old; other v=1").up("eager; other v=2; new:Safe").calls("delete old1 > create new, update other1");

    a_destroy_follows_a_dependency_that_no_run_has_stored:
        given("a; b").destroy().with(|run| run.program(&script("eager; a; b +after=a")))
        .calls("delete b1 > delete a1").state("");

    a_new_dependency_orders_a_destroy_through_what_has_no_entry:
        given("a; b; c").destroy()
        .with(|run| run.program(&script("eager; a; b; g:group a b; new +after=g; f:function v=new.id; c v=f.v")))
        .calls("delete c1 > delete a1, delete b1").state("");

    a_failed_delete_holds_up_a_new_dependency_and_stores_no_edge_to_it:
        given("a; b").destroy().with(|run| run.program(&script("eager; a; new +after=a; b +after=new")))
        .failing("delete b1").state("a=a1, b=b1").edges("");

    a_dependency_that_is_reversed_leaves_the_stored_order_and_other_new_ones:
        given("a; b +after=a; x +after=b; y; z").destroy()
        .with(|run| run.program(&script("eager; b; z; new +after=b; a +after=new +after=z; x +after=b; y +after=x")))
        .calls("delete y1 > delete x1 > delete b1 > delete a1 > delete z1").state("");

    a_destroy_in_terraforms_way_goes_on_after_a_failure:
        given("a; base; user takes=5 +after=base").destroy()
        .with(|run| run.program(&script("eager; a; base; user takes=5 +after=base")))
        .failing("delete a1").state("a=a1");

    a_create_first_object_whose_name_is_wanted_outlasts_a_new_dependent:
        given("eager; db:File name=x +delete-first=false")
        .up("eager; db:File name=y +delete-first=false; url v=db.id; copy takes=5 v=url.id; other:File name=x")
        .calls("create db > create url > create copy > delete db1 > create other");

    a_create_first_object_whose_name_is_wanted_stays_if_a_new_dependent_fails:
        given("eager; db:File name=x +delete-first=false")
        .up("eager; db:File name=y +delete-first=false; copy v=db.id; other:File name=x")
        .failing("create copy").deletes_nothing()
        .up("eager; db:File name=y +delete-first=false; copy takes=5 v=db.id; other:File name=x")
        .calls("create copy > delete db1 > create other");

    a_removed_create_first_object_outlasts_a_dependent_that_is_replaced_delete_first:
        given("eager; old +delete-first=false; copy unique=old.id")
        .up("eager; new; copy unique=new.id").orders("create copy", "delete old1");

    a_removed_create_first_object_stays_if_a_former_dependent_fails:
        given("eager; old +delete-first=false; copy unique=old.id")
        .up("eager; new; copy unique=new.id +hook").failing("after_apply copy").objects("copy2, new1, old1");

    a_user_that_stays_holds_no_eager_delete_up:
        given("base; old on=base.id; user v=old.id").up("eager; new:Safe; user v=new.id")
        .calls("delete old1 > delete base1 > create new > update user1");

    the_users_of_a_group_go_before_its_members:
        given("a; b; all:group a b; user +after=all").up("eager; new:Safe")
        .calls("delete user1 > delete a1, delete b1 > create new");

    an_eager_delete_that_fails_holds_up_only_what_it_depended_on:
        given("db v=1; grant +after=db; other v=1").up("eager; db v=2; other v=2").failing("delete grant1")
        .calls("delete grant1 > update other1");

    a_replacement_deletes_before_what_it_depended_on_is_updated:
        given("db; grant unique=1 +after=db").up("eager; db v=2; grant unique=2 +after=db")
        .calls("delete grant1 > update db1 > create grant");

    a_failed_delete_holds_up_what_asks_for_that:
        given("old").up("eager; patient +needs-deletes; other").failing("delete old1").calls("delete old1 > create other");

    a_replacement_deletes_before_a_new_resource_is_made:
        given("lock unique=1").up("eager; new; lock unique=2 +after=new").calls("delete lock1 > create new > create lock");

    a_successor_waits_for_no_other_replacement:
        given("slow unique=1 takes=9; quick unique=1").up("eager; slow unique=2; quick unique=2")
        .orders("create quick", "create slow");

    what_was_deleted_first_is_made_again_though_another_step_fails:
        given("lock unique=1").up("eager; bad_luck; slow takes=9; lock unique=2 +after=slow").failing("create bad_luck")
        .objects("lock2, slow1");

    what_a_providers_settings_came_from_goes_first_too:
        given("admin; p:provider token=admin.id; gone +provider=p; kept +provider=p")
        .up("eager; p:provider token=secret:x; kept +provider=p; new").calls("delete gone1, delete admin1 > create new");

    a_replacement_that_rests_on_an_unknown_deletes_first_too:
        given("db; grant unique=1 +after=db").up("eager; db v=2; role takes=9; grant unique=role.id")
        .orders("delete grant1", "update db1");

    any_other_replacement_keeps_its_object_until_what_has_left_is_gone:
        given("old takes=9; lock unique=1").up("eager; lock unique=2").calls("delete old1 > delete lock1 > create lock");

    what_asked_to_be_created_first_outlasts_the_update_of_its_user:
        given("old +delete-first=false; user v=old.id").up("eager; new:Safe; user v=new.id")
        .calls("create new > update user1 > delete old1");

    but_not_a_user_that_does_not_change:
        given("old +delete-first=false; user +after=old").up("eager; new:Safe; user +after=new")
        .calls("delete old1 > create new");

    what_the_old_object_of_a_create_first_replacement_uses_goes_last:
        given("old; user key=old.id").up("eager; user key=2").calls("create user > delete user1 > delete old1");

    a_delete_waits_for_the_change_that_its_providers_settings_rest_on:
        given("old; admin name=root; p:provider token=admin.name; gone +provider=p")
        .up("eager; admin name=root v=2; p:provider token=admin.name; new")
        .calls("delete old1 > update admin1 > delete gone1 > create new");

    nothing_is_deleted_under_a_provider_whose_settings_rest_on_a_failed_step:
        given("admin name=root; p:provider token=admin.name; gone +provider=p")
        .up("eager; admin name=root v=2; p:provider token=admin.name").failing("update admin1").deletes_nothing()
        .up("eager; admin name=root v=2; p:provider token=admin.name; new").failing("update admin1").deletes_nothing();

    a_selector_reads_the_targets:
        given("apple; avocado; berry").run(|stack| stack.up(&script("").with_selector(Initials)).target("a"))
        .calls("delete apple1, delete avocado1")
        .run(|stack| stack.up(&script("").with_selector(Initials)).target("z")).refused("no name starts so");
}

#[tokio::test(start_paused = true)]
async fn notes_and_deferred_parts_outlast_a_saved_plan() {
    let (rig, program) = (Rig::new(), script("defer later a; remember x=1"));
    rig.up("a").await;
    let saved = rig.stack.save_plan(&rig.stack.preview(&program).await.unwrap()).await.unwrap();
    let plan = rig.stack.load_plan(&saved).await.unwrap();
    assert_eq!((&plan.notes()["x"], &plan.report().deferred[..]), (&1.into(), &["later".to_owned()][..]));
    rig.stack.up(&program).plan(plan).await.unwrap();
    assert_eq!(rig.stack.snapshot().await.unwrap().origin["x"], 1.into());
}
