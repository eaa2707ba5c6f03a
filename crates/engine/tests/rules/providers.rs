//! Providers as resources.

use stepwright::keys::RawKey;
use stepwright::provider::PlanRequest;
use stepwright::{Engine, ErrorKind, Map, ProviderSettings};

use crate::support::{Fault, KEY, Rig, given, script, start};

const MOVED: &str = "p:provider region=west; a +provider=p";

cases! {
    there_is_one_default_provider_for_each_version_until_it_is_unused:
        given("settings token=1; a; b; c +version=1.2.3")
        .then(|seen| {
            assert_eq!(seen.entry("b").edges.provider, Some(seen.entry("default").key));
            assert_eq!(seen.entry("c").edges.provider, Some(seen.entry("default_1_2_3").key));
            assert_eq!(
                (seen.entry("default").edges.parent, &seen.call("create a").settings),
                (None, &Map::from([("token", 1)]))
            );
        })
        .up("settings token=1; a").then(|seen| assert_eq!(seen.after.entries().len(), 2));

    each_new_provider_gets_a_fresh_id:
        given("p:provider region=east; a v=p.id").up("p:provider region=west; a v=p.id").calls("update a1")
        .then(|seen| {
            assert!(
                seen.entry("p").object.id.as_str().is_some()
                    && seen.entry("p").object.id != seen.old("p").object.id
            );
        });

    a_provider_that_only_old_entries_need_starts_from_its_stored_settings:
        given("p:provider region=east; a +provider=p").up("").steps("delete a > delete p").calls("delete a1@east");

    changed_settings_update_the_provider_and_replace_nothing:
        given("p:provider token=1; a v=1 +provider=p; b +provider=p")
        .up("p:provider token=2; a v=2 +provider=p; b +provider=p")
        .steps("update p > update a, same b")
        .then(|seen| assert_eq!(seen.call("update a1").settings["token"], 2.into()));

    a_replaced_provider_deletes_its_old_objects_and_goes_last:
        given("p:provider region=east; a +provider=p").up(MOVED)
        .steps("create-replacement p > replace p > create-replacement a > replace a \
            > delete-replaced a > delete-replaced p")
        .calls("create a@west > delete a1@east");

    a_replaced_provider_stays_while_its_old_objects_do:
        given("p:provider region=east; a +provider=p").up(MOVED).failing("delete a1")
        .state("a=a1 doomed, a=a2, p, p doomed")
        .up(MOVED).calls("delete a1@east").state("a=a2, p");

    moving_to_another_provider_replaces_only_if_that_provider_says_so:
        given("p:provider region=east token=1; a +provider=p")
        .up("q:provider region=east token=2; a +provider=q").calls("").edges("a1->q")
        .up(MOVED).calls("create a@west > delete a1@east");

    a_new_version_upgrades_the_state_and_replaces_nothing:
        given("a +version=1").up("a +version=2")
        .fault("upgrade a1", Fault::Answer(|object| object.with("schema", 2)))
        .steps("same a").calls("")
        .then(|seen| assert_eq!(seen.entry("a").object.outputs["schema"], 2.into()))
        .up("a v=1 +version=2").unplanned().fault("upgrade a1", Fault::Answer(|object| object.with("schema", 3)))
        .then(|seen| {
            assert_eq!(seen.request::<PlanRequest>("plan a").prior.as_ref().unwrap().outputs["schema"], 3.into());
        });

    settings_that_a_preview_does_not_know_leave_new_resources_unchecked:
        start().up("a; p:provider token=a.out; b bad=1 +provider=p")
        .previews("create a > create p > create b")
        .fails_as(ErrorKind::Invalid, "this is not allowed").state("a=a1, p");

    settings_that_a_preview_does_not_know_show_existing_resources_as_updates:
        given("a v=1; p:provider token=a.out; b +provider=p").up("a v=2; p:provider token=a.out; b +provider=p")
        .previews("update a > update p > update b").preview_says("warning: b: ").calls("update a1");

    under_unknown_settings_the_stored_ones_say_what_is_replaced_and_in_which_order:
        given("a v=1; p:provider token=a.out; b unique=1 +provider=p; c key=b.id +provider=p")
        .up("a v=2; p:provider token=a.out; b unique=2 +provider=p; c key=b.id +provider=p")
        .calls("update a1 > delete c1 > delete b1 > create b > create c");

    unknown_settings_replace_nothing_that_is_made_from_what_stays:
        given("a unique=1; p:provider token=a.out; b v=1 +provider=p; c unique=b.out +after=a")
        .up("a unique=2; p:provider token=a.out; b v=1 +provider=p; c unique=b.out +after=a +protect").planned()
        .previews("delete-replaced a > replace a > create-replacement a > update p > update b > same c")
        .calls("delete a1 > create a");

    unknown_settings_hide_no_invalid_input_where_there_are_stored_ones:
        given("a v=1; p:provider token=a.out; b +provider=p")
        .up("a v=2; p:provider token=a.out; b +provider=p; c bad=1 +provider=p").refused("this is not allowed");

    unknown_settings_keep_a_rename_from_deleting_its_own_object:
        given("a v=1; p:provider token=a.out; b unique=1 +provider=p")
        .up("a v=2; p:provider token=a.out; c unique=1 +provider=p").planned().calls("update a1 > delete b1 > create c");

    a_provider_that_cannot_be_configured_leaves_its_resources_untouched:
        given("p:provider token=1; a v=1 +provider=p").up("p:provider token=2; a v=2 +provider=p").failing("configure")
        .calls("").then(|seen| assert_eq!(seen.entry("a"), seen.old("a")));

    refresh_and_destroy_use_rotated_credentials:
        given("p:provider token=secret:stale; a +provider=p")
        .refresh().unplanned().with(|run| run.program(&script("p:provider token=secret:fresh; a +provider=p")))
        .then(|seen| assert_eq!(seen.call("read a1").settings["token"].as_str(), Some("fresh")))
        .destroy().with(|run| run.program(&script("p:provider token=secret:newest; a +provider=p")))
        .then(|seen| assert_eq!(seen.call("delete a1").settings["token"].as_str(), Some("newest")));

    an_up_reads_and_deletes_with_rotated_credentials:
        given("p:provider token=secret:stale; a +provider=p").up("p:provider token=secret:fresh")
        .with(|run| run.refresh())
        .calls("delete a1")
        .then(|seen| assert!(seen.calls.iter().all(|call| call.settings["token"].as_str() == Some("fresh"))));

    stored_settings_serve_a_provider_that_the_program_no_longer_declares:
        given("p:provider region=east; a +provider=p").destroy().with(|run| run.program(&script("b")))
        .calls("delete a1@east");

    settings_that_may_name_another_server_are_refused_until_one_is_chosen:
        given("p:provider region=east; a +provider=p")
        .refresh().with(|run| run.program(&script(MOVED))).refused("region … [UseCurrentSettings, UseStoredSettings]").changes_nothing()
        .destroy().with(|run| run.program(&script(MOVED))).refused("region … [UseCurrentSettings, UseStoredSettings]").changes_nothing()
        .refresh().unplanned().with(|run| run.program(&script(MOVED)).provider_settings(ProviderSettings::Current))
        .then(|seen| assert_eq!(seen.count("read a1@west"), 1))
        .destroy().with(|run| run.program(&script(MOVED)).provider_settings(ProviderSettings::Stored))
        .calls("delete a1@east");

    an_up_that_refreshes_reads_old_objects_where_they_were_made:
        given("p:provider region=east; a +provider=p").up(MOVED).unplanned().with(|run| run.refresh())
        .then(|seen| assert_eq!((seen.count("read a1@east"), seen.count("read a1@west")), (1, 0)));
}

/// The stack of `program` as if imported from Terraform's state, which keeps no settings and no inputs.
async fn imported(program: &str) -> Rig {
    let rig = Rig::new();
    rig.up(program).await;
    let unrecorded = |entry: &std::sync::Arc<stepwright::model::Entry>| {
        let mut entry = (**entry).clone();
        if entry.urn.is_provider() {
            entry.object = Default::default();
        }
        let sources = std::mem::take(&mut entry.edges.input_sources);
        entry.edges.dependencies.extend(sources.into_iter().map(|(_, key)| key));
        (entry.edges, entry.inputs, entry.origin) = (entry.edges.sorted(), Map::new(), Map::from([("tool", "other")]));
        entry
    };
    let snapshot = rig.stack.snapshot().await.unwrap().entries().map(unrecorded).collect();
    rig.stack.restore_snapshot(snapshot).overwrite().await.unwrap();
    rig
}

async fn imported_without_settings() -> Rig {
    imported("a; b").await
}

#[tokio::test(start_paused = true)]
async fn an_imported_provider_with_a_server_of_its_own_never_borrows_anothers_settings() {
    for (before, after) in [
        ("a; west:provider server=two; b +provider=west", "p:provider server=one; a +provider=p"),
        ("a; west:provider server=two; b +provider=west", "p:provider server=two; b +provider=p"),
        ("west:provider server=two; b +provider=west", "p:provider server=one"),
        ("west:provider server=two; b +provider=west", ""),
        ("a; b", "p:provider server=one; q:provider server=two; b +provider=q"),
    ] {
        let rig = imported(before).await;
        let program = script(after);
        let errors =
            [rig.stack.up(&program).await, rig.stack.destroy().program(&program).await].map(Result::unwrap_err);
        for error in errors {
            assert!(error.to_string().contains("declare a provider named"), "{after}: {error}");
        }
        assert!(rig.world.calls("delete").is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_imported_alias_is_not_destroyed_without_a_program() {
    let rig = imported("west:provider server=two; b +provider=west").await;
    assert!(rig.stack.destroy().await.unwrap_err().to_string().contains("declare a provider named west"));
}

#[tokio::test(start_paused = true)]
async fn an_imported_provider_that_is_declared_or_has_nothing_to_delete_is_not_refused() {
    for (after, left) in [("a; west:provider server=two", &["a1"][..]), ("a; removed b +forget", &["a1", "two/b1"])] {
        let rig = imported("a; west:provider server=two; b +provider=west").await;
        rig.up(after).await;
        assert_eq!(rig.world.ids(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn an_imported_object_is_deleted_on_its_own_server_though_a_sibling_is_given_to_another() {
    let rig = imported("settings server=one; old; logs; west:provider server=two; live +provider=west").await;
    rig.up("east:provider server=one; west:provider server=two; logs +provider=west; live +provider=west").await;
    assert_eq!(rig.world.ids(), ["one/logs1", "two/live1"]);
}

#[tokio::test(start_paused = true)]
async fn an_imported_resource_is_not_given_its_twins_object() {
    let rig = imported("settings server=one; a; west:provider server=two; b +provider=west").await;
    let with_one_id = |entry: &std::sync::Arc<stepwright::model::Entry>| {
        let mut entry = (**entry).clone();
        if entry.urn.name() == "a" {
            entry.object.id = "b1".into();
        }
        entry
    };
    let snapshot = rig.stack.snapshot().await.unwrap().entries().map(with_one_id).collect();
    rig.stack.restore_snapshot(snapshot).overwrite().await.unwrap();
    let error = rig.stack.up(&script("west:provider server=two; a +provider=west")).await.unwrap_err();
    assert!(error.to_string().contains("the object of b"), "{error}");
    assert!(rig.world.calls("delete").is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_imported_object_that_is_now_read_is_kept() {
    let rig = imported("settings server=one; a").await;
    rig.up("p:provider server=one; shared +provider=p +get=a1").await;
    assert_eq!(rig.world.ids(), ["one/a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_after_a_targeted_one_deletes_an_imported_object_with_the_same_settings() {
    let (rig, program) = (imported("settings server=one; a; b").await, "p:provider server=one; a +provider=p");
    rig.stack.up(&script(program)).target("a").await.unwrap();
    rig.up(program).await;
    assert_eq!(rig.world.ids(), ["one/a1"]);
}

#[tokio::test(start_paused = true)]
async fn an_imported_dependent_that_is_replaced_goes_before_what_it_used() {
    let rig = imported("a unique=1; b key=a.id; c v=a.id").await;
    rig.up("a unique=2; b key=a.id; c v=a.id").await;
    let deletes: Vec<String> = rig.world.calls("delete").into_iter().map(|call| call.text).collect();
    assert_eq!(deletes, ["delete b1", "delete a1"]);
}

#[tokio::test(start_paused = true)]
async fn imported_objects_are_read_and_deleted_with_the_programs_settings() {
    let rig = imported_without_settings().await;
    let program = script("p:provider account=prod; a +provider=p");
    rig.stack.refresh().program(&program).await.unwrap();
    rig.stack.up(&program).await.unwrap();
    let calls = [rig.world.calls("read"), rig.world.calls("delete")].concat();
    assert_eq!(calls.len(), 3);
    assert!(calls.iter().all(|call| call.settings == Map::from([("account", "prod")])));
}

#[tokio::test(start_paused = true)]
async fn settings_that_were_never_recorded_are_not_taken_to_have_changed() {
    for program in ["settings region=east; a; b", "p:provider region=east; a +provider=p; b +provider=p"] {
        let rig = imported_without_settings().await;
        rig.up(program).await;
        assert_eq!(rig.world.ids(), ["a1", "b1"], "{program}");
    }
}

#[tokio::test(start_paused = true)]
async fn imported_objects_are_left_alone_if_the_programs_settings_are_ambiguous() {
    let rig = imported_without_settings().await;
    let program = script("p:provider account=prod; q:provider account=test; a +provider=p; b +provider=q");
    let error = rig.stack.destroy().program(&program).await.unwrap_err();
    assert!(error.to_string().contains("has no settings for the provider"), "{error}");
    assert_eq!(rig.world.ids(), ["a1", "b1"]);
}

#[tokio::test(start_paused = true)]
async fn other_settings_and_lifted_guards_are_changes_but_rotated_secrets_are_not() {
    let rig = Rig::new();
    rig.up("p:provider host=a token=secret:one; a +provider=p +protect").await;
    for (program, expected) in [
        ("p:provider host=b token=secret:one; a +provider=p +protect", true),
        ("p:provider host=a token=secret:one; a +provider=p", true),
        ("p:provider host=a token=secret:two; a +provider=p +protect", false),
    ] {
        assert_eq!(rig.stack.preview(&script(program)).await.unwrap().report().has_changes(), expected, "{program}");
    }
}

#[tokio::test(start_paused = true)]
async fn inputs_that_no_provider_has_looked_at_are_hidden() {
    let program = script("server; p:provider host=server.out; a password=plum +provider=p");
    let plan = Rig::new().stack.preview(&program).await.unwrap();
    let step = plan.report().steps.iter().find(|step| step.urn().name() == "a").unwrap();
    assert!(step.after()["password"].is_secret());
}

#[tokio::test(start_paused = true)]
async fn a_preview_of_a_delete_needs_the_plugin_that_the_delete_will() {
    let rig = Rig::new();
    rig.up("a").await;
    let engine = Engine::builder().store(rig.store.clone()).keys(RawKey::new(&KEY)).build().unwrap();
    let error = engine.stack("shop", "dev").unwrap().preview(&script("")).await.unwrap_err();
    assert_eq!(error.to_string(), "a: no provider was found for the package t");
}

#[tokio::test(start_paused = true)]
async fn an_order_that_the_preview_could_not_find_out_is_not_guessed() {
    let (rig, program) = (Rig::new(), |v| format!("a v={v}; p:provider token=a.out; b unique=1 +provider=p"));
    rig.up(&program(1)).await;
    let (stack, changed) = (rig.reopened(|engine| engine), script(&program(2)));
    // The default provider is configured first, and then the stored settings of `p` no longer work.
    stack.preview(&script("a v=1")).await.unwrap();
    rig.world.fault("configure", 1, Fault::Fail);
    let plan = stack.preview(&changed).replace("b").await.unwrap();
    assert!(!plan.is_complete());
    let error = stack.up(&changed).plan(plan).await.unwrap_err();
    assert!(error.kind() == ErrorKind::StalePlan && error.to_string().contains("must be deleted before"), "{error:?}");
    assert_eq!(rig.world.ids(), ["a1", "b1"]);
}
