//! A name that passes from one object to another is freed before it is taken.

use stepwright::provider::ProviderError;
use stepwright::{ErrorKind, Map, Object};

use crate::support::{Case, Fault, Rig, each, given, script, seconds, start};

/// `user` can leave the old holder only once the new one is made, so the name cannot be freed in time.
const ENTANGLED: [&str; 2] = ["old:File name=x; user v=old.id", "new:File name=x; user v=new.id"];

/// The second program of [`ENTANGLED`] ends up whole, though one run may have to report a loss first.
fn converges(case: Case) -> Case {
    case.up(ENTANGLED[1]).fails("new: … [vanished]").up(ENTANGLED[1]).objects("user1, x=new2")
}

cases! {
    from_a_resource_that_has_left:
        given("old:File name=x").up("new:File name=x").calls("delete old1 > create new").objects("x=new1");

    from_a_resource_that_has_left_and_is_of_a_delete_first_type:
        given("old:Lock name=x").up("new:Lock name=x").calls("delete old1 > create new").objects("x=new1");

    an_input_that_is_not_the_id_is_no_name_where_another_is:
        given("old:Lock name=old1 v=shared").up("new:Lock name=y v=shared").calls("create new > delete old1");

    a_container_that_is_part_of_the_id_is_no_name:
        given("box/k:Lock key=box name=k1").up("new:Lock key=box name=k2").calls("create new > delete box/k1");

    an_input_that_is_the_id_is_a_name:
        given("old:Lock name=old1 v=1").up("new:Lock name=old1 v=2").calls("delete old1 > create new");

    the_loss_is_found_if_another_type_took_the_name:
        given("old:File name=x").up("new:Label name=x").fails("new: … [vanished]")
        .up("new:Label name=x").objects("x=new2");

    the_loss_is_found_if_another_type_took_the_name_in_an_earlier_run:
        given("old:File name=x").up("new:Label name=x").with(|run| run.target("new"))
        .up("new:Label name=x").fails("new: … [vanished]").up("new:Label name=x").objects("x=new2");

    the_loss_is_found_if_another_type_took_the_name_in_a_run_that_failed:
        given("old:File name=x").up("new:Label name=x; await new; fail").fails_as(ErrorKind::Invalid, "gave up")
        .up("new:Label name=x").fails("new: … [vanished]").up("new:Label name=x").objects("x=new2");

    the_loss_is_found_if_a_replacement_frees_a_name_that_another_type_has_taken:
        given("old:Lock name=x").up("old:Lock name=x; new:Label name=x")
        .up("old:Lock name=y; new:Label name=x").fails("new: … [vanished]");

    digits_are_not_taken_for_the_name_of_another_type:
        given(r#"old:File name=x mode="0600"; other mode="0600""#).vanish("other1").up(r#"other mode="0600""#)
        .calls("delete old1");

    a_text_that_many_objects_have_is_not_taken_for_a_name:
        given(format!("old:File name=x zone=east; {}", each(11, |it| format!("r{it} zone=east"))).leak())
        .up(each(11, |it| format!("r{it} zone=east")).leak()).then(|seen| assert_eq!(seen.count("read"), 0));

    from_a_resource_whose_type_has_changed:
        given("a:File name=x").up("a:Label name=x").calls("delete a1 > create a").objects("x=a2");

    from_a_resource_whose_type_has_changed_after_an_await:
        given("first; a:Label name=x; user v=a.id").up("first; await first; a:Lock name=x")
        .calls("delete user1 > delete a1 > create a").objects("first1, x=a2");

    a_changed_type_that_shares_no_text_is_not_waited_for:
        given("a:File name=x").up("a:Label name=y").calls("create a > delete a1");

    a_create_that_fails_under_a_contested_name_suggests_aliases:
        given(ENTANGLED[0]).up(ENTANGLED[1]).failing("create new").says("new: … give it `aliases`");

    from_a_delete_first_replacement:
        given("old:Lock name=x").up("new:Lock name=x; old:Lock name=y")
        .orders("delete old1", "create new").objects("x=new1, y=old2");

    from_a_create_first_replacement:
        given("old:File name=x").up("new:File name=x; old:File name=y")
        .calls("create old > delete old1 > create new").objects("x=new1, y=old2");

    from_a_replacement_that_insists_on_create_first:
        given("old:Lock name=x").up("new:Lock name=x; old:Lock name=y +delete-first=false")
        .calls("create old > delete old1 > create new").objects("x=new1, y=old2");

    from_an_object_that_an_earlier_run_failed_to_delete:
        given("old:File name=x").up("old:File name=y").failing("delete old1")
        .up("old:File name=y; new:File name=x").calls("delete old1 > create new").objects("x=new1, y=old2");

    back_to_the_resource_whose_old_object_still_has_it:
        given("a:File name=x").up("a:File name=y").failing("delete a1")
        .up("a:File name=x").orders("delete a1", "create a").objects("x=a3");

    after_the_users_of_the_holder_have_gone:
        given("old:File name=x; user v=old.id").up("new:File name=x").calls("delete user1 > delete old1 > create new");

    after_the_users_of_the_holder_have_moved_off:
        given("old:File name=x; user v=old.id").up("new:File name=x; user v=own")
        .calls("update user1 > delete old1 > create new");

    with_one_slot:
        given("old:File name=x").parallel(1).up("new:File name=x; old:File name=y").objects("x=new1, y=old2");

    // Nothing says that this input is a name, since it forces no replacement.
    the_loss_is_found_if_an_update_took_the_name:
        given("old:Label name=x key=1; a:Label name=y").up("a:Label name=x").fails("a: … [vanished]")
        .up("a:Label name=x").objects("x=a2");

    to_an_update_from_a_delete_first_type:
        given("old:Label name=x unique=1; a:Label name=y unique=2").up("a:Label name=x unique=2")
        .calls("delete old1 > update a1").objects("x=a1");

    a_nested_name:
        given(r#"old:File meta={"name":"x","by":"old"}"#).up(r#"new:File meta={"name":"x","by":"new"}"#)
        .calls("delete old1 > create new").objects("x=new1");

    a_secret_name:
        given("old:File name=secret:hunter2").up("new:File name=secret:hunter2")
        .calls("delete old1 > create new").objects("hunter2=new1").hides("hunter2");

    a_name_that_becomes_secret:
        given("old:File name=plum").up("new:File name=secret:plum").calls("delete old1 > create new");

    a_name_that_the_preview_does_not_know:
        given("old:File name=change-2").up("source; new:File name=source.out")
        .calls("create source > delete old1 > create new").objects("change-2=new1, source1");

    a_swap_of_delete_first_objects:
        given("a:Lock name=x; b:Lock name=y").up("a:Lock name=y; b:Lock name=x")
        .calls("delete a1, delete b1 > create a, create b").objects("x=b2, y=a2");

    a_rotation_of_delete_first_objects_with_one_slot:
        given("a:Lock name=x; b:Lock name=y; c:Lock name=z").parallel(1)
        .up("a:Lock name=y; b:Lock name=z; c:Lock name=x").objects("x=c2, y=a2, z=b2");

    to_a_resource_that_is_declared_after_an_await:
        given("first; old:File name=x").up("first; await first; new:File name=x").objects("first1, x=new1");

    from_a_delete_first_replacement_that_is_declared_after_the_taker_is_awaited:
        given("old:Lock name=x").up("new:Lock name=x; await new; old:Lock name=y").objects("x=new1, y=old2");

    from_a_resource_that_has_left_a_program_which_awaits_the_taker:
        given("old:File name=x").up("new:File name=x; await new; last").objects("last1, x=new1");

    from_a_replacement_that_was_awaited:
        given("old:File name=x").up("old:File name=y; await old; new:File name=x")
        .calls("create old > delete old1 > create new").objects("x=new1, y=old2");

    a_failed_delete_keeps_the_taker_waiting_for_the_next_run:
        given("old:File name=x").up("new:File name=x").failing("delete old1").objects("x=old1")
        .up("new:File name=x").objects("x=new1");

    a_retained_holder_is_not_waited_for:
        given("old:File name=x +retain").up("new:File name=x").calls("create new").objects("x=new1");

    a_name_of_another_type_is_not_waited_for:
        given("old name=x").up("new:File name=x").calls("create new > delete old1");

    a_name_that_cannot_be_freed_in_time_is_reported_and_made_again:
        converges(given(ENTANGLED[0]));

    the_loss_is_found_by_the_run_whose_delete_succeeds:
        converges(given(ENTANGLED[0]).up(ENTANGLED[1]).failing("delete old1"));

    the_loss_is_found_if_the_run_died_during_the_delete:
        converges(given(ENTANGLED[0]).up(ENTANGLED[1]).fault("delete old1", Fault::Hang).abandoned_after(20));

    the_loss_is_mended_if_the_delete_was_never_confirmed:
        given(ENTANGLED[0]).up(ENTANGLED[1]).losing("delete old1").up(ENTANGLED[1]).objects("user1, x=new2");

    the_loss_is_mended_if_the_run_died_before_it_had_looked:
        given(ENTANGLED[0]).up(ENTANGLED[1]).fault("read new1", Fault::Hang).abandoned_after(20)
        .up(ENTANGLED[1]).objects("user1, x=new2");

    the_loss_is_found_if_the_holder_was_not_targeted:
        given("old:File name=x").up("new:File name=x").with(|run| run.target("new")).calls("create new")
        .up("new:File name=x").fails_as(ErrorKind::Failed, "new: … [vanished]")
        .up("new:File name=x").objects("x=new2");

    the_loss_is_found_by_a_destroy_of_the_holder_alone:
        given("old:File name=x").up("new:File name=x").with(|run| run.target("new"))
        .destroy().with(|run| run.target("old")).fails("new: … [vanished]")
        .up("new:File name=x").objects("x=new2");

    the_loss_is_found_if_a_replacement_keeps_its_own_name:
        given("a:File name=x key=1").up("a:File name=x key=2").fails("a: … [vanished]")
        .up("a:File name=x key=2").objects("x=a3");

    along_a_chain_from_a_resource_that_has_left:
        given("a:File name=x; b:File name=y; c:File name=z").up("a:File name=y; b:File name=z")
        .objects("y=a2, z=b2");

    from_a_renamed_resource:
        given("a:File name=x").up("b:File name=y +alias=a; new:File name=x").objects("x=new1, y=b1");

    from_a_member_of_a_cascade:
        given("root unique=1; old:File name=x key=root.id").up("new:File name=x; root unique=2")
        .orders("delete old1", "create new").objects("root2, x=new1");

    from_a_member_of_a_group_whose_user_moves_on:
        given("old:File name=x; other; g:group old other; user +after=g")
        .up("new:File name=x; other; g:group other; user +after=g").objects("other1, user1, x=new1");

    from_a_child_of_a_component_that_has_left:
        given("c:component; a:File name=x +parent=c").up("a:File name=x").objects("x=a2");

    from_a_holder_under_a_provider_that_has_left:
        given("p:provider; old:File name=x +provider=p").up("new:File name=x").objects("x=new1").state("new=new1");

    a_tainted_delete_first_object_keeps_its_own_name:
        start().up("a:Lock name=x +hook").fault("after_apply a", Fault::Partial).fails("half set up")
        .up("a:Lock name=x").objects("x=a2");

    the_loss_is_found_if_the_holder_is_left_by_a_failed_run:
        given("old:File name=x").up("new:File name=x; await new; fail").fails_as(ErrorKind::Invalid, "gave up")
        .up("new:File name=x").fails("new: … [vanished]").up("new:File name=x").objects("x=new2");

    the_loss_is_found_if_the_taker_leaves_and_the_holder_comes_back:
        given("old:File name=x").up("new:File name=x").with(|run| run.target("new"))
        .up("old:File name=x").fails("old: … [vanished]").up("old:File name=x").objects("x=old2");

    the_loss_is_found_if_the_takers_create_only_partly_worked:
        given(ENTANGLED[0]).up(ENTANGLED[1]).fault("create new", Fault::Partial).fails("never got ready")
        .up(ENTANGLED[1]).fails("new: … [vanished]").up(ENTANGLED[1]).objects("user1, x=new2");

    a_delete_after_a_failed_rename_goes_to_the_name_that_the_object_has:
        given("a:Label name=y").up("a:Label name=z")
        .fault("update a1", Fault::Error(ProviderError::failed("no").leaving(Object::new("a1", Map::from([("name", "z")])))))
        .fails("a: no").destroy().objects("");

    an_unfinished_object_that_is_not_found_is_reported:
        given("a v=1").up("a v=2").fault("update a1", Fault::Partial).fails("never got ready")
        .vanish("a1").destroy().unplanned().says("a: its object is not found");

    a_failed_rename_is_undone_in_the_id_too:
        given("a name=a1").up("a name=z")
        .fault("update a1", Fault::Error(ProviderError::failed("no").leaving(Object::new("z", Map::from([("name", "z")])))))
        .fails("a: no").destroy().objects("");

    an_object_is_not_taken_for_gone_by_a_name_that_its_update_only_tried:
        given("old:Label name=x; user v=old.id; a:Label name=y unique=1").up("a:Label name=x unique=1; user v=a.id")
        .fault("update a1", Fault::Error(ProviderError::failed("no").leaving(Object::new("a1", Map::from([("name", "z")])))))
        .fails("a: no").then(|seen| assert!(seen.entry("a").name_contested))
        .up("a:Label name=y unique=1; user v=a.id").then(|seen| assert_eq!(seen.count("create"), 0));
}

/// Resources `r0`, `r1` and so on, each with the name that `name_at` gives its place.
fn named(type_name: &str, count: usize, name_at: impl Fn(usize) -> usize) -> String {
    each(count, |place| format!("r{place}:{type_name} name=n{}", name_at(place)))
}

async fn deployed(program: &str) -> Rig {
    let rig = Rig::with(|engine| engine.parallel(256));
    rig.store.stop_checking();
    rig.up(program).await;
    rig
}

async fn apply(rig: &Rig, program: &str, planned: bool) -> Result<stepwright::Report, stepwright::Error> {
    let (program, stack) = (script(program), &rig.stack);
    if planned { stack.up(&program).plan(stack.preview(&program).await?).await } else { stack.up(&program).await }
}

#[tokio::test(start_paused = true)]
async fn two_hundred_names_shift_by_one_in_either_direction_and_none_is_lost() {
    for (type_name, planned) in [("File", true), ("File", false), ("Lock", true), ("Lock", false)] {
        let rig = deployed(&named(type_name, 200, |place| place)).await;
        for (shift, generation) in [(1, 2), (0, 3)] {
            apply(&rig, &named(type_name, 200, |place| place + shift), planned).await.unwrap();
            let mut expected: Vec<_> = (0..200).map(|it| format!("n{}=r{it}{generation}", it + shift)).collect();
            let mut found = rig.world.ids();
            [&mut expected, &mut found].into_iter().for_each(|names| names.sort());
            assert_eq!(found, expected, "{type_name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rotation_of_create_first_objects_is_never_lost_in_silence() {
    for (count, planned) in [(2, true), (2, false), (3, true), (7, false)] {
        let rig = deployed(&named("File", count, |place| place)).await;
        let rotated = named("File", count, |place| (place + 1) % count);
        if let Err(error) = apply(&rig, &rotated, planned).await {
            assert_eq!(error.code(), stepwright::Code::Vanished, "{error}");
            apply(&rig, &rotated, planned).await.unwrap();
        }
        let holders: Vec<_> = rig.world.ids().iter().map(|it| it[..5].to_owned()).collect();
        assert_eq!(holders, Vec::from_iter((0..count).map(|name| format!("n{name}=r{}", (name + count - 1) % count))));
    }
}

#[tokio::test(start_paused = true)]
async fn replacements_that_share_no_name_overlap() {
    for (type_name, planned) in [("File", true), ("File", false), ("Lock", true), ("Lock", false)] {
        let slow = format!("slow:{type_name} takes=50 name=");
        let rig = deployed(&format!("{}{slow}x", named(type_name, 20, |place| place))).await;
        rig.world.facts().calls.clear();
        let began = tokio::time::Instant::now();
        apply(&rig, &format!("{}{slow}y", named(type_name, 20, |place| place + 100)), planned).await.unwrap();
        let creates = rig.world.calls("create r");
        assert!(creates.len() == 20 && creates.iter().all(|it| it.began <= began + seconds(1)), "{type_name}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_preview_says_which_delete_goes_first() {
    let rig = Rig::new();
    rig.up("old:File name=x; other:File name=y").await;
    let plan = rig.stack.up(&script("new:File name=x")).preview().await.unwrap();
    let reasons: Vec<_> = plan.report().steps.iter().filter_map(|it| Some((it.urn().name(), it.reason()?))).collect();
    assert_eq!(reasons, [("old", "new takes what may be its name, so it goes first if nothing still uses it")]);
}
