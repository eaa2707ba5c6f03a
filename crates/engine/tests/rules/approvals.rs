//! A plan that waits for approval, while other runs change the stack.

use stepwright::{Code, Error, Object, Plan, Report, Value};

use crate::support::{Fault, Rig, script};

/// A plan of `program`, by way of its file.
async fn waiting(rig: &Rig, program: &str) -> Plan {
    let plan = rig.stack.preview(&script(program)).await.unwrap();
    rig.stack.load_plan(&rig.stack.save_plan(&plan).await.unwrap()).await.unwrap()
}

async fn apply(rig: &Rig, program: &str, plan: &Plan) -> Result<Report, Error> {
    rig.reopened(|engine| engine).up(&script(program)).plan(plan.clone()).await
}

fn changes(rig: &Rig) -> Vec<String> {
    rig.world.calls("").into_iter().filter(|call| call.is_change()).map(|call| call.text).collect()
}

#[tokio::test(start_paused = true)]
async fn plans_for_unrelated_parts_both_apply_in_either_order_and_together_give_both_changes() {
    // What is stored, two people's programs, and the program with both changes.
    let cases = [
        ["a v=1; b v=1", "a v=2; b v=1", "a v=1; b v=2", "a v=2; b v=2"],
        ["", "a", "b", "a; b"],
        ["a; b", "a", "b", ""],
        ["a", "", "a; b", "b"],
        ["a key=1; x v=a.out; b", "a key=2; x v=a.out; b", "a key=1; x v=a.out; b v=2", "a key=2; x v=a.out; b v=2"],
        ["a; x v=a.out; b", "z +alias=a; x v=z.out; b", "a; x v=a.out; b v=2", "z; x v=z.out; b v=2"],
        ["a; b", "a +protect; b", "a; b v=2", "a +protect; b v=2"],
        ["", "c:component; a +parent=c", "c:component; b +parent=c", "c:component; a +parent=c; b +parent=c"],
        ["", "a; export x=a.out", "b; export y=b.out", "a; b; export x=a.out; export y=b.out"],
    ];
    for ([stored, one, other, both], is_reversed) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let rig = Rig::new();
        if !stored.is_empty() {
            rig.up(stored).await;
        }
        let mut plans = [(one, waiting(&rig, one).await), (other, rig.stack.preview(&script(other)).await.unwrap())];
        if is_reversed {
            plans.reverse();
        }
        for (program, plan) in plans {
            apply(&rig, program, &plan).await.unwrap_or_else(|error| panic!("{program} on {stored}: {error}"));
        }
        let left = rig.stack.preview(&script(both)).await.unwrap();
        let sets_a_guard = left.report().steps.iter().any(|step| step.sets_guard());
        assert!(!left.has_changes() && !sets_a_guard, "{both}: {left}");
    }
}

#[tokio::test(start_paused = true)]
async fn plans_of_one_program_with_other_targets_both_apply() {
    let (rig, program) = (Rig::new(), script("a v=2; b v=2"));
    rig.up("a v=1; b v=1").await;
    let for_a = rig.stack.preview(&program).target("a").await.unwrap();
    let for_b = rig.stack.preview(&program).target("b").await.unwrap();
    rig.stack.up(&program).plan(for_b).await.unwrap();
    rig.stack.up(&program).plan(for_a).await.unwrap();
    assert_eq!(changes(&rig)[2..], ["update b1", "update a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_conflict_names_the_resource_and_the_run_and_changes_nothing() {
    // What is stored, the plan's program, the program of the run that comes first, and what is said to have changed.
    let cases = [
        ["a v=1", "a v=2", "a v=3", "a has"],
        ["a v=1", "a v=2", "a v=2", "a has"],
        ["z", "z; a", "z; a", "a has"],
        ["z; a", "z; a v=2", "z", "a has"],
        ["z; a", "z", "z; a v=2", "a has"],
        ["a v=1", "a v=1; b v=a.v", "a v=2", "a, which b depends on, has"],
        ["z; a", "z", "z; a; b v=a.out", "b, which uses the a that it would delete, has"],
        ["a key=1", "a key=2", "a key=1; b v=a.out", "b, which uses the a that it would delete, has"],
        ["a v=1", "a v=2", "a v=1; b v=a.v", "b, which uses the a that it would update, has"],
        ["settings tag=x; a", "settings tag=x; a; b", "settings tag=y; a", "default, which b depends on, has"],
    ];
    for [stored, planned, first, changed] in cases {
        let rig = Rig::new();
        rig.up(stored).await;
        let plan = waiting(&rig, planned).await;
        rig.stack.up(&script(first)).actor("ana").await.unwrap();
        rig.up(&format!("{first}; unrelated")).await;
        let before = (changes(&rig), rig.stack.history().await.unwrap().len());
        let error = apply(&rig, planned, &plan).await.unwrap_err();
        assert_eq!(error.code(), Code::StalePlan);
        assert!(
            error.to_string().contains(&format!("{changed} been changed since by run 2 (`up` by ana at ")),
            "{error}"
        );
        assert_eq!((changes(&rig), rig.stack.history().await.unwrap().len()), before);
    }
}

#[tokio::test(start_paused = true)]
async fn an_output_that_two_plans_change_is_a_conflict() {
    let rig = Rig::new();
    rig.up("export x=1").await;
    let plan = waiting(&rig, "export x=2").await;
    rig.up("export x=3").await;
    let error = apply(&rig, "export x=2", &plan).await.unwrap_err();
    assert!(error.to_string().contains("the output x has been changed since by run 2"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_output_that_a_plan_leaves_unknown_needs_what_it_is_made_from() {
    for other in ["z", "z; a v=2"] {
        let (rig, program) = (Rig::new(), "z; a v=1; b; export x=join:a.out+b.out");
        rig.up("z; a v=1").await;
        let plan = waiting(&rig, program).await;
        rig.up(other).await;
        let error = apply(&rig, program, &plan).await.unwrap_err().to_string();
        assert!(error.contains("a, which the output x is made from, has been changed since by run 2"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_get_that_another_run_has_dropped_is_read_again_only_where_the_plan_read_it() {
    let stored = "z; p:provider tag=one; g +get=x1 +provider=p";
    for user in ["f v=join:g.v+m.out", "export o=join:g.v+m.out", "export o=g.v"] {
        for (other, holds) in [("z", true), ("z; p:provider tag=two; c +provider=p", false)] {
            let (rig, program) = (Rig::new(), format!("{stored}; m; {user}"));
            rig.world.facts().objects.insert("x1".into(), stepwright::Map::from([("v", "found")]));
            rig.up(stored).await;
            let plan = waiting(&rig, &program).await;
            rig.up(other).await;
            match apply(&rig, &program, &plan).await {
                Ok(report) => assert!(holds && (user.starts_with('f') || report.outputs.contains("o")), "{user}"),
                Err(error) => assert!(!holds && error.to_string().contains("p, which"), "{user}: {error}"),
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_to_destroy_everything_is_stale_once_there_is_more() {
    let rig = Rig::new();
    rig.up("a").await;
    let plan = rig.stack.destroy().preview().await.unwrap();
    rig.up("a; p:provider; b +provider=p").await;
    assert_eq!(rig.stack.destroy().plan(plan).await.unwrap_err().code(), Code::StalePlan);
    assert_eq!(rig.world.ids(), ["a1", "b1"]);
}

#[tokio::test(start_paused = true)]
async fn a_rotated_secret_setting_voids_no_plan_whether_or_not_another_run_has_stored_it() {
    for is_stored in [false, true] {
        let rig = Rig::new();
        rig.up("settings token=secret:old; a v=1").await;
        let plan = waiting(&rig, "settings token=secret:old; a v=2").await;
        if is_stored {
            rig.up("settings token=secret:new; a v=1").await;
        }
        rig.world.facts().revoked.push("old".into());
        apply(&rig, "settings token=secret:new; a v=2", &plan).await.unwrap();
        assert_eq!(rig.world.calls("update a1")[0].settings["token"].as_str(), Some("new"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_setting_that_differs_from_the_plans_is_refused() {
    let rig = Rig::new();
    rig.up("settings token=secret:old tag=x; a v=1").await;
    let plan = waiting(&rig, "settings token=secret:old tag=x; a v=2").await;
    let error = apply(&rig, "settings token=secret:new tag=y; a v=2", &plan).await.unwrap_err();
    assert_eq!((error.code(), changes(&rig).len()), (Code::StalePlan, 1));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_changes_nothing_writes_nothing() {
    let (rig, program) = (Rig::new(), script("a v=secret:x; c:component; outputs c x=1; export x=a.out"));
    rig.stack.up(&program).await.unwrap();
    let stored = rig.stack.export_with_secrets_shown().await.unwrap();
    rig.stack.up(&program).await.unwrap();
    rig.stack.up(&program).refresh().await.unwrap();
    rig.stack.refresh().await.unwrap();
    rig.stack.up(&script("fail")).await.unwrap_err();
    assert_eq!(rig.stack.export_with_secrets_shown().await.unwrap(), stored);
    assert_eq!(rig.stack.history().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_plan_holds_after_a_refresh_has_stored_the_drift_that_it_found_too_or_drift_elsewhere() {
    let (rig, program) = (Rig::new(), script("a v=1; b v=1"));
    rig.stack.up(&program).await.unwrap();
    let drift = |id: &str, value: i64| {
        rig.world.facts().objects.entry(id.into()).and_modify(|outputs| *outputs = outputs.with("v", value));
    };
    drift("a1", 5);
    let plan = rig.stack.preview(&program).refresh().await.unwrap();
    drift("b1", 6);
    rig.stack.refresh().await.unwrap();
    rig.stack.up(&program).plan(plan).await.unwrap();
    assert_eq!(changes(&rig)[2..], ["update a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_only_finds_empty_for_null_voids_no_plan_and_is_not_in_the_history() {
    let rig = Rig::new();
    rig.up("a v=1; z").await;
    let plan = waiting(&rig, "a v=2; z; b v=z.out").await;
    for outputs in rig.world.facts().objects.values_mut() {
        *outputs = outputs.with("roles", Value::List([].into()));
    }
    assert!(rig.stack.refresh().await.unwrap().drift.is_empty());
    assert!(rig.stack.snapshot().await.unwrap().named("z").all(|entry| entry.object.outputs.contains("roles")));
    assert_eq!(rig.stack.history().await.unwrap().len(), 1);
    apply(&rig, "a v=2; z; b v=z.out", &plan).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_outlive_its_stack() {
    let rig = Rig::new();
    rig.up("a").await;
    let plan = waiting(&rig, "a; b").await;
    rig.stack.destroy().await.unwrap();
    rig.stack.remove().await.unwrap();
    assert!(apply(&rig, "a; b", &plan).await.unwrap_err().to_string().contains("has been removed"));
    assert!(!rig.stack.exists().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_was_applied_and_undone_is_not_applied_again_but_one_that_failed_is() {
    let rig = Rig::new();
    rig.up("a v=1").await;
    let plan = waiting(&rig, "a v=2").await;
    rig.world.fault("update a1", 1, Fault::Fail);
    assert_eq!(apply(&rig, "a v=2", &plan).await.unwrap_err().code(), Code::ProviderFailed);
    apply(&rig, "a v=2", &plan).await.unwrap();
    rig.up("a v=1").await;
    let error = apply(&rig, "a v=2", &plan).await.unwrap_err();
    assert!(error.to_string().contains("it has been applied already, by run 3"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_delete_what_a_provider_has_come_to_take_its_secret_from() {
    let rig = Rig::new();
    rig.up("x v=secret:new; p:provider token=secret:old; a +provider=p").await;
    let program = "p:provider token=secret:old; a +provider=p";
    let plan = waiting(&rig, program).await;
    rig.up("x v=secret:new; p:provider token=x.v; a +provider=p").await;
    let error = apply(&rig, program, &plan).await.unwrap_err();
    assert!(error.to_string().contains("p, which uses the x that it would delete"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_delete_the_successor_of_the_object_that_it_showed() {
    let (rig, program) = (Rig::new(), script("z; a:Blind unique=1"));
    rig.world.fault("create a", 2, Fault::Answer(|object| Object::new("a1", object.outputs.without("out"))));
    rig.stack.up(&program).await.unwrap();
    let plan = waiting(&rig, "z").await;
    rig.stack.up(&program).replace("a").await.unwrap();
    assert!(apply(&rig, "z", &plan).await.unwrap_err().to_string().contains("a has been changed since by run 2"));
}

#[tokio::test(start_paused = true)]
async fn a_plan_makes_its_deletes_though_its_program_looks_at_what_another_run_has_deleted() {
    let (rig, program) = (Rig::new(), "a; c; need c.out");
    rig.up("a; b; c").await;
    let plan = waiting(&rig, program).await;
    rig.up("a; b").await;
    apply(&rig, program, &plan).await.unwrap();
    assert_eq!(rig.world.ids(), ["a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_does_not_bring_back_drift_that_another_run_has_put_right() {
    for (program, is_stale) in [("a v=2; b v=30", false), ("a v=1; b v=50", true), ("a v=1; b v=30; c v=b.v", true)] {
        let rig = Rig::new();
        rig.up("a v=1; b v=5").await;
        let out = rig.world.facts().objects["b1"]["out"].clone();
        rig.world.facts().objects.entry("b1".into()).and_modify(|outputs| *outputs = outputs.with("v", 30));
        let plan = rig.stack.preview(&script(program)).refresh().await.unwrap();
        rig.world.fault("update b1", 1, Fault::Answer(|object| object.with("out", "change-2")));
        rig.stack.up(&script("a v=1; b v=5")).refresh().await.unwrap();
        assert_eq!(apply(&rig, program, &plan).await.is_err(), is_stale, "{program}");
        let stored = rig.stack.snapshot().await.unwrap().named("b").next().unwrap().object.outputs.clone();
        assert_eq!([&stored["v"], &stored["out"]], [&5.into(), &out]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_stale_once_another_run_has_given_its_resource_another_provider_or_dependency() {
    let others = "z; old:provider; new:provider; x +provider=old; y +provider=new";
    for (planned, first) in
        ["", "d v=2 +provider=old"].map(|it| [(it, "+provider=new"), (it, "+provider=old +after=z")]).concat()
    {
        let (rig, program) = (Rig::new(), format!("{others}; {planned}"));
        rig.up(&format!("{others}; d v=1 +provider=old")).await;
        let plan = waiting(&rig, &program).await;
        rig.up(&format!("{others}; d v=1 {first}")).await;
        assert!(apply(&rig, &program, &plan).await.unwrap_err().to_string().contains("d has been changed since"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_stale_once_what_it_read_through_a_function_has_changed() {
    let (rig, program) = (Rig::new(), "a v=1 w=1; f:function w=a.w; b v=f.w");
    rig.up("a v=1 w=1").await;
    let plan = waiting(&rig, program).await;
    rig.up("a v=2 w=1").await;
    assert!(apply(&rig, program, &plan).await.unwrap_err().to_string().contains("a, which b depends on, has been"));
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_has_gone_and_come_back_voids_a_plan_only_if_its_settings_differ() {
    for (settings, holds) in [("v=1", true), ("v=2", false)] {
        let rig = Rig::new();
        rig.up("z; p:provider v=1; a +provider=p").await;
        let program = "z; p:provider v=1; a +provider=p; b +provider=p";
        let plan = waiting(&rig, program).await;
        rig.up("z").await;
        rig.up(&format!("z; p:provider {settings}; c +provider=p")).await;
        let outcome = apply(&rig, program, &plan).await;
        assert_eq!(outcome.err().map(|it| it.code()), (!holds).then_some(Code::StalePlan), "{settings}");
        assert_eq!(rig.world.ids(), if holds { &["b1", "c1", "z1"][..] } else { &["c1", "z1"] });
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_reads_only_through_a_provider_as_it_saw_it() {
    // The call is made in the preview, or left to the run.
    for call in ["f:function v=1 +provider=p", "m; f:function v=m.out +provider=p"] {
        for (other, holds) in [("z", true), ("z; p:provider v=2; c +provider=p", false)] {
            let rig = Rig::new();
            rig.up("z; p:provider v=1; a +provider=p").await;
            let program = format!("z; p:provider v=1; a +provider=p; {call}; b v=f.v");
            let plan = waiting(&rig, &program).await;
            rig.up("z").await;
            rig.up(other).await;
            let outcome = apply(&rig, &program, &plan).await;
            assert_eq!(outcome.err().map(|it| it.code()), (!holds).then_some(Code::StalePlan), "{call} after {other}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_saved_refresh_orders_the_users_of_a_vanished_object_by_the_state_that_it_meets() {
    let chain = "a; b +after=a; c +after=b";
    for (meanwhile, c_needs_a) in [(format!("{chain}; other"), true), ("b; c +after=b; a +after=c".into(), false)] {
        let rig = Rig::new();
        rig.up(chain).await;
        rig.world.facts().objects.remove("b1");
        let plan = rig.stack.refresh().preview().await.unwrap();
        rig.up(&meanwhile).await;
        rig.stack.refresh().plan(plan).await.unwrap();
        let state = rig.stack.snapshot().await.unwrap();
        let [a, c] = ["a", "c"].map(|name| state.named(name).next().unwrap());
        assert_eq!((state.check().is_ok(), c.edges.dependencies.contains(&a.key)), (true, c_needs_a));
    }
}
