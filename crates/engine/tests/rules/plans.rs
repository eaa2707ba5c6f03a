//! A preview is an upper bound.

use stepwright::provider::{Action, PlanRequest};
use stepwright::{Error, ErrorKind, Map, Plan, Report, Value};

use crate::support::{Fault, Rig, given, said, script, start, steps_of};

cases! {
    a_replacement_may_shrink_once_its_inputs_are_known:
        given("a v=1; b key=a.out").up("a v=2; b key=a.out").planned()
        .fault("update a1", Fault::Answer(|object| object.with("out", "change-1")))
        .previews("update a > create-replacement b > replace b > delete-replaced b").steps("update a > same b");

    an_update_that_changes_more_than_it_planned_leaves_an_unchanged_dependent_for_the_next_run:
        given("a v=1 w=1; b v=a.w; c key=a.w; d:component v=a.w; e v=b.v; gone")
        .up("a v=2 w=1; b v=a.w; c key=a.w; d:component v=a.w; e v=b.v; new v=b.v").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .calls("update a1 > create new > delete gone1").says("b: v: this input has changed with a,")
        .up("a v=2 w=2; b v=a.w; c key=a.w; d:component v=a.w; e v=b.v; new v=b.v")
        .orders("update b1", "update e1").orders("create c", "delete c1");

    a_dependent_that_is_left_for_the_next_run_still_gets_its_new_name_and_options:
        given("a v=1 w=1; b v=a.w").up("a v=2 w=1; c v=a.w +alias=b +protect").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .calls("update a1").then(|seen| assert!(seen.entry("c").options.protect));

    so_is_one_that_gets_the_value_through_a_function_or_a_providers_settings:
        given("a v=1 w=1; f:function certain=a.w; b v=f.certain; p:provider tag=a.w; c +provider=p; gone")
        .up("a v=2 w=1; f:function certain=a.w; b v=f.certain; p:provider tag=a.w; c +provider=p").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .calls("update a1 > delete gone1").says("b: v: this input has changed with f").says("p: tag: this input");

    so_is_one_whose_input_is_also_made_from_a_replaced_resource:
        given("a v=1 w=x; c key=1 w=y; b v=join:a.w+c.w").up("a v=2 w=x; c key=2 w=y; b v=join:a.w+c.w").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", "z")))
        .calls("update a1, create c > delete c1").says("b: v: this input has changed with a,");

    an_update_or_a_provider_with_other_changes_keeps_that_input_as_it_is:
        given("a v=1 w=1; b v=a.w w=1; p:provider tag=a.w token=secret:one retries=1; c +provider=p; gone")
        .up("a v=2 w=1; b v=a.w w=2; p:provider tag=a.w token=secret:two retries=2; c +provider=p").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .calls("update a1 > update b1 > delete gone1").says("b: v: this input").says("p: tag: this input")
        .then(|seen| assert_eq!(seen.entry("b").inputs.to_string(), r#"{"v":1,"w":2}"#));

    so_does_an_import:
        given("a v=1 w=1; gone").outside("x1", r#"{"v": 1}"#).outside("y1", r#"{"v": 1, "w": 1}"#)
        .up("a v=2 w=1; b v=a.w +import=x1; c v=a.w w=2 +import=y1").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .orders("update y1", "delete gone1").says("b: v: this input").says("c: v: this input");

    an_update_is_not_given_a_new_value_that_the_preview_had_wrong:
        given("a v=1 w=1; b v=0").up("a v=2 w=1; b v=a.w").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .fails_as(ErrorKind::StalePlan, "the input v is not what the preview showed").calls("update a1");

    an_ignored_input_may_differ_from_the_previews:
        given("a v=1 w=1; b v=a.w w=1 +ignore=v; c v=a.w +ignore=v")
        .up("a v=2 w=1; b v=a.w w=2 +ignore=v; c v=a.w +ignore=v").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .calls("update a1 > update b1").never_says("held-back");

    but_not_in_a_replacement_which_uses_it:
        given("a v=1 w=1; b v=a.w key=1 +ignore=v").up("a v=2 w=1; b v=a.w key=2 +ignore=v").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .fails_as(ErrorKind::StalePlan, "the input v is not what the preview showed").calls("update a1");

    a_create_is_not_made_with_a_value_that_the_preview_had_wrong:
        given("a v=1 w=1").up("a v=2 w=1; b v=a.w").planned()
        .fault("update a1", Fault::Answer(|object| object.with("w", 2)))
        .fails_as(ErrorKind::StalePlan, "the input v is not what the preview showed").calls("update a1");

    an_old_object_stays_while_a_dependent_has_a_value_that_its_successor_lacks:
        given("a key=1 w=1; b v=a.w").up("a key=2 w=1; b v=a.w").planned()
        .fault("create a", Fault::Answer(|object| object.with("w", 2)))
        .fails_as(ErrorKind::StalePlan, "the preview showed `same`").deletes_nothing();

    a_resource_previewed_as_same_is_not_asked_about_again:
        given("a v=1").up("a v=1; b").planned()
        .then(|seen| assert_eq!((seen.count("plan a"), seen.count("plan b")), (0, 1)));

    an_incomplete_preview_admits_what_it_could_not_see:
        start().up("a; need a.out; b").planned().previews("create a").steps("create a > create b");

    an_incomplete_preview_takes_nothing_as_gone_until_the_program_ends:
        given("a v=1; need a.out; b unique=1 v=1").up("a v=2; c unique=2; need a.out; b unique=1 v=2").planned()
        .previews("update a, create c > delete b").calls("update a1, create c > update b1");
}

async fn saved(rig: &Rig, program: &str) -> Plan {
    let plan = rig.stack.preview(&script(program)).await.unwrap();
    rig.stack.load_plan(&rig.stack.save_plan(&plan).await.unwrap()).await.unwrap()
}

/// Applying a plan of `previewed` to the program `applied` is refused before anything changes.
async fn assert_refused(deployed: &str, previewed: &str, applied: &str, words: &str) {
    let rig = Rig::new();
    rig.up(deployed).await;
    let (before, plan) = (rig.stack.snapshot().await.unwrap(), saved(&rig, previewed).await);
    assert_stale(rig.stack.up(&script(applied)).plan(plan).await, words);
    assert_eq!(rig.stack.snapshot().await.unwrap(), before, "{applied}");
}

#[track_caller]
fn assert_stale(result: Result<Report, Error>, words: &str) {
    let error = result.expect_err(words);
    assert!(
        error.kind() == ErrorKind::StalePlan && said(error.report().unwrap()).contains(words),
        "{words}: {error:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_shows_and_does_what_the_preview_did() {
    let rig = Rig::new();
    rig.up("a key=1; b v=a.id; c; d unique=1; gone").await;
    rig.world.facts().objects.remove("gone1");
    let program = script("a key=2; b v=a.id; d unique=2; e v=secret:x; f:function x=1; export x=a.id y=f.x");
    let plan = rig.stack.preview(&program).refresh().await.unwrap();
    let loaded = rig.stack.load_plan(&rig.stack.save_plan(&plan).await.unwrap()).await.unwrap();
    let shown = |report: &Report| format!("{:?}", (&report.steps, &report.drift, &report.outputs, &report.diagnostics));
    assert_eq!((shown(loaded.report()), loaded.estimate()), (shown(plan.report()), plan.estimate()));
    rig.reopened(|engine| engine).up(&program).plan(loaded).await.unwrap();
    assert_eq!(rig.state().await, ["a=a2", "b=b1", "d=d2", "e=e1"]);
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_carries_what_its_imports_found() {
    let (rig, program) = (Rig::new(), "a v=1 +import=x1; b v=a.out");
    let put = |hash: &str| {
        rig.world.facts().objects.insert("x1".into(), Map::from([("v", Value::from(1)), ("out", hash.into())]))
    };
    put("first");
    let plan = saved(&rig, program).await;
    put("second");
    rig.stack.up(&script(program)).plan(plan).await.unwrap();
    assert_eq!(rig.world.facts().objects["b1"]["v"], "first".into());
}

#[tokio::test(start_paused = true)]
async fn a_saved_plan_goes_on_when_an_update_changes_more_than_it_planned() {
    let (rig, program) = (Rig::new(), "a v=2 w=1; b v=a.w; c:component; outputs c x=a.w; export x=a.w");
    rig.up(&format!("gone; {}", program.replace("v=2", "v=1"))).await;
    let plan = saved(&rig, program).await;
    rig.world.fault("update a1", 1, Fault::Answer(|object| object.with("w", 2)));
    let report = rig.stack.up(&script(program)).plan(plan).await.unwrap();
    assert!(said(&report).contains("left for the next run") && !rig.world.facts().objects.contains_key("gone1"));
    assert_refused("a v=1 w=1; b v=a.w", "a v=2 w=1; b v=a.w", "a v=2 w=1; b v=a.v", "`same`").await;
}

#[tokio::test(start_paused = true)]
async fn a_step_beyond_the_plan_is_refused() {
    assert_refused("a v=1 key=1", "x; a v=2 key=1", "x; a v=2 key=2", "`update`").await;
    assert_refused("a v=1", "x; a v=1", "x; a v=2", "`same`").await;
    assert_refused("a", "x; a", "x; a; b", "no step").await;
    assert_refused("a", "x; a", "x", "a: ").await;
}

#[tokio::test(start_paused = true)]
async fn inputs_must_be_those_of_the_plan() {
    for applied in ["a v=3 w=1", "a v=2", "a v=2 w=1 x=1"] {
        assert_refused("a v=1", "a v=2 w=1", applied, "is not what the preview showed").await;
    }
}

#[tokio::test(start_paused = true)]
async fn outputs_must_be_those_of_the_plan() {
    assert_refused("", "c:component; outputs c x=1", "c:component; outputs c x=2", "x").await;
    assert_refused("", "a; export x=1", "a; export x=2", "x").await;
}

#[tokio::test(start_paused = true)]
async fn options_and_edges_must_be_those_of_the_plan() {
    let options = [
        "protect",
        "delete-first",
        "timeout=1",
        "ignore=v",
        "secret=v",
        "alias=z",
        "after=b",
        "provider=p",
        "deleted-with=b",
    ];
    for option in options {
        assert_refused("", "p:provider; b; a", &format!("p:provider; b; a +{option}"), "not those of the preview")
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_and_an_import_must_be_those_of_the_plan() {
    assert_refused("", "b; c; a +parent=b", "b; c; a +parent=c", "not those of the preview").await;
    assert_refused("a", "a +import=a1", "a", "not those of the preview").await;
    assert_refused("x", "a", "a +import=x1", "did not show `import`").await;
}

#[tokio::test(start_paused = true)]
async fn planned_steps_that_never_come_fail_the_run() {
    assert_refused("", "a; b", "a", "steps for b").await;
    assert_refused("a", "x", "x; a", "steps for a").await;
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_bound_to_its_stack_command_targets_state_and_provider_versions() {
    let rig = Rig::new();
    let (program, plan) = (script("a"), saved(&rig, "a").await);
    for misuse in [rig.sibling("other").up(&program), rig.stack.destroy(), rig.stack.up(&program).target("a")] {
        assert_eq!(misuse.plan(plan.clone()).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    rig.up("b").await;
    assert_stale(rig.stack.up(&program).plan(plan).require_unchanged_state().await, "changed");

    rig.world.facts().version = Some("1.0.0".into());
    let plan = saved(&rig, "a").await;
    rig.world.facts().version = Some("2.0.0".into());
    assert_stale(rig.stack.up(&program).plan(plan).await, "version 1.0.0");
    assert_eq!(rig.state().await, ["b=b1"]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_may_not_go_beyond_what_it_planned_in_the_preview() {
    let faults = [
        Fault::Plan(|mut plan| {
            plan.action = if plan.action == Action::Update { Action::Replace } else { plan.action };
            plan
        }),
        Fault::Plan(|mut plan| {
            plan.state = plan.state.with("v", 3);
            plan
        }),
    ];
    for fault in faults {
        let (rig, program) = (Rig::new(), script("a v=2"));
        rig.up("a v=1").await;
        let plan = rig.stack.preview(&program).await.unwrap();
        rig.world.fault("plan a", usize::MAX, fault);
        assert_stale(rig.stack.up(&program).plan(plan).await, "preview");
        assert_eq!(rig.world.calls("").iter().filter(|call| call.is_change()).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn each_resource_is_planned_with_the_seed_of_its_preview() {
    let rig = Rig::new();
    let plan = saved(&rig, "a; b").await;
    rig.stack.up(&script("a; b")).plan(plan).await.unwrap();
    let seeds = |name| {
        let seed = |call: &dyn std::any::Any| call.downcast_ref::<PlanRequest>().unwrap().seed;
        rig.world.calls(name).iter().map(|call| seed(&*call.request)).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!([seeds("plan a").len(), seeds("plan b").len(), seeds("plan").len()], [1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_brings_its_targets_and_says_whether_it_is_complete() {
    let (rig, program) = (Rig::new(), script("a; b"));
    let plan = rig.stack.preview(&program).target("a").await.unwrap();
    assert!(plan.is_complete());
    assert_eq!(steps_of(&rig.stack.up(&program).plan(plan).await.unwrap()), ["same b", "create a"]);
    assert!(!saved(&rig, "b; need b.out").await.is_complete());
}

#[tokio::test(start_paused = true)]
async fn a_preview_takes_no_lock_and_gives_no_provider_an_unknown_id_or_setting() {
    let rig = Rig::new();
    let _held = stepwright::store::Store::lock(&rig.store, "shop/dev", "someone").await.unwrap();
    rig.stack
        .preview(&script("a; b +get=a.id; p:provider token=a.id; c +provider=p; f:function x=a.id"))
        .await
        .unwrap();
    let calls: Vec<_> = rig.world.calls("").into_iter().map(|call| call.text).collect();
    assert_eq!(calls, ["configure", "plan a", "plan_invoke"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_carries_what_an_upgrade_made_up() {
    let (rig, program) = (Rig::new(), "a v=1; b v=a.hash");
    rig.up("a v=1").await;
    rig.world.fault("upgrade a1", 1, Fault::Answer(|object| object.with("hash", "first")));
    let plan = saved(&rig, program).await;
    rig.world.fault("upgrade a1", 9, Fault::Answer(|object| object.with("hash", "second")));
    rig.stack.up(&script(program)).plan(plan).await.unwrap();
    assert_eq!(rig.world.facts().objects["b1"]["v"], "first".into());
}
