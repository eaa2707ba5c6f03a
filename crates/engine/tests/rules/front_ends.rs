//! What a program can ask for so as to follow the rules of another language.

use stepwright::{BoxError, SelectRequest, Selected, Selector, async_trait};

use crate::support::{Rig, given, script};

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

cases! {
    what_is_deferred_stays_until_a_run_leaves_it_out:
        given("a; b; c").up("a; defer later b").calls("delete c1").state("a=a1, b=b1").up("a").calls("delete b1");

    what_is_kept_keeps_what_it_uses:
        given("a; b v=a.id").up("keep b").deletes_nothing().objects("a1, b1");

    a_stored_resource_can_be_protected_without_being_declared:
        given("a; b").up("guard a").refused("protect").deletes_nothing();

    a_check_that_fails_holds_the_final_deletes_back:
        given("a; old").up("a; check false").refused("the check fails").deletes_nothing()
        .up("a; check true").calls("delete old1");

    a_condition_replaces_for_as_long_as_it_holds:
        given("a").up("a +replace-if=false").calls("").up("a +replace-if=true").calls("create a > delete a1");

    a_name_that_is_in_use_is_freed_if_the_program_allows_it:
        given("a:Lock name=x; user v=a.id").up("eager; b:Lock name=x; user v=b.out")
        .calls("delete a1 > create b > update user1");

    an_eager_delete_comes_before_a_create_of_another_type_with_a_text_in_common:
        given("wall; rule v=wall.id").up("eager; wall; rule2:Safe other=wall.id").calls("delete rule1 > create rule2");

    an_eager_delete_comes_before_the_update_of_what_it_belongs_to:
        given("db name=shop; grant on=db.name").up("eager; db name=shop v=2").calls("delete grant1 > update db1");

    so_does_the_delete_of_a_delete_first_replacement:
        given("db name=shop; grant on=db.name unique=1").up("eager; db name=shop v=2; grant on=db.name unique=2")
        .calls("delete grant1 > update db1 > create grant");

    a_user_that_only_comes_after_it_holds_no_eager_delete_up:
        given("old on=wall; user v=1 +after=old").up("eager; new:Safe in=wall; user v=2 +after=new")
        .calls("delete old1 > create new > update user1");

    a_user_that_can_moves_off_first_though_it_is_related:
        given("old on=wall; user v=old.id on=wall").up("eager; new:Safe in=wall; user v=1 on=wall")
        .calls("update user1 > delete old1 > create new");

    a_user_that_needs_the_related_change_holds_no_eager_delete_up:
        given("base on=wall; old on=base.on; user v=old.id").up("eager; new:Safe in=wall; user v=new.id")
        .calls("delete old1 > delete base1 > create new > update user1");

    a_replacement_that_rests_on_an_unknown_goes_before_a_related_update:
        given("db name=shop; grant on=shop unique=1").up("eager; db name=shop v=2; role takes=9; grant on=shop unique=role.id")
        .orders("delete grant1", "update db1");

    a_replacement_goes_before_a_related_create_of_another_type:
        given("slow v=1; old on=wall unique=1").up("eager; slow:Safe takes=9; old on=roof unique=2 +after=slow; new:Safe in=wall")
        .orders("delete old1", "create new");

    an_object_goes_before_a_create_of_its_type:
        given("old").up("eager; new").calls("delete old1 > create new");

    the_users_of_a_group_go_before_its_members:
        given("a on=wall; b on=wall; all:group a b; user +after=all").up("eager; new:Safe in=wall")
        .calls("delete user1 > delete a1, delete b1 > create new");

    what_asked_to_be_created_first_is_not_deleted_eagerly:
        given("old on=wall +delete-first=false").up("eager; new:Safe in=wall").calls("create new > delete old1");

    a_change_with_nothing_in_common_waits_for_no_delete:
        given("old on=wall").up("eager; new:Safe in=roof").calls("create new > delete old1");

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
