//! Same, create and update; components; outputs; and what is ignored.

use std::time::SystemTime;

use stepwright::provider::{Action, CreateRequest, PlanRequest, UpdateRequest};
use stepwright::{Map, Op, Path, Value};

use crate::support::{Fault, given, seconds, start};

cases! {
    a_new_resource_is_created_after_what_it_refers_to:
        given("a; b v=a.out; c +after=b")
        .steps("create a > create b > create c").calls("create a > create b > create c")
        .state("a=a1, b=b1, c=c1").edges("b1->a1, c1->b1")
        .then(|seen| assert_eq!(seen.entry("b").inputs["v"], seen.entry("a").object.outputs["out"]));

    a_create_stores_the_providers_answer_and_the_time:
        given("a v=1").then(|seen| {
            let a = seen.entry("a");
            assert_eq!(a.object.outputs, Map::from([("v", 1)]).with("out", "change-1"));
            assert_eq!(a.created, a.modified);
            assert!(SystemTime::now().duration_since(a.created.unwrap()).unwrap() < seconds(3600));
            assert_eq!(a.took, Some(seconds(1)));
            assert_eq!(seen.diff(Op::Create, "a"), "add v");
        });

    an_unchanged_resource_costs_no_change_and_no_write:
        given("a v=1; b v=a.out").up("a v=1; b v=a.out")
        .steps("same a > same b").changes_nothing()
        .then(|seen| assert_eq!((seen.entries_written, seen.report.has_changes()), (0, false)));

    a_same_stores_new_edges_and_options_and_keeps_the_rest:
        given("a; b").up("a; b +after=a +protect")
        .steps("same a > same b").calls("").edges("b1->a1")
        .then(|seen| {
            let (old, new) = (seen.old("b"), seen.entry("b"));
            assert!(new.options.protect);
            assert_eq!((&old.object, old.created, old.modified), (&new.object, new.created, new.modified));
            assert_eq!(seen.entries_written, 1);
        });

    a_same_stores_new_inputs:
        given("a v=1").up("a v=2")
        .fault("plan a", Fault::Plan(|mut plan| { plan.action = Action::Same; plan }))
        .steps("same a").calls("")
        .then(|seen| assert_eq!(seen.entry("a").inputs["v"], 2.into()));

    an_update_is_given_the_old_and_the_new_and_keeps_its_id:
        given("a v=1 w=1").up("a v=2 w=2 +ignore=w +timeout=9")
        .steps("update a").calls("update a1").state("a=a1")
        .then(|seen| {
            let (old, new, request) = (seen.old("a"), seen.entry("a"), seen.request::<UpdateRequest>("update a1"));
            assert_eq!((&request.prior, &request.prior_inputs), (&old.object, &old.inputs));
            assert_eq!(request.inputs, Map::from([("v", 2), ("w", 1)]));
            assert_eq!(request.options.ignore_changes, [Path::key("w")]);
            assert_eq!(seen.call("update a1").timeout, Some(seconds(9)));
            assert!(new.created == old.created && new.modified > old.modified);
            assert_eq!(new.object.outputs["out"], "change-2".into());
        });

    an_update_reaches_the_dependents_that_use_what_changed:
        given("a v=1; b v=a.out; c v=a.id").up("a v=2; b v=a.out; c v=a.id")
        .steps("update a > update b, same c").calls("update a1 > update b1");

    a_plan_passes_to_its_apply_untouched:
        given("a v=1").fault("plan a", Fault::Plan(|mut plan| { plan.private = Map::from([("p", 1)]); plan }))
        .then(|seen| assert_eq!(seen.request::<CreateRequest>("create a").planned.private, Map::from([("p", 1)])));

    a_provider_that_reports_a_change_for_equal_inputs_is_believed:
        given("a v=1").up("a v=1")
        .fault("plan a", Fault::Plan(|mut plan| {
            (plan.action, plan.complete) = (Action::Update, false);
            plan.state = plan.inputs.clone();
            plan
        }))
        .calls("update a1");

    making_an_input_secret_changes_nothing_real:
        given("a v=text").up("a v=secret:text").steps("same a").calls("")
        .then(|seen| {
            assert!(seen.entry("a").inputs["v"].is_secret() && seen.entry("a").object.outputs["v"].is_secret());
        });

    every_input_that_fails_its_check_is_reported_and_nothing_is_tried:
        given("a v=1").up("a bad1=1 bad2=2")
        .refused("a: bad1: this is not allowed … a: bad2: this is not allowed").changes_nothing();

    a_summary_counts_what_succeeded_and_a_replacement_once:
        given("a key=1; b v=1; c; d").up("a key=2; b v=2; c; e")
        .then(|seen| {
            let summary = [Op::Same, Op::Create, Op::Update, Op::Delete, Op::Replace].map(|op| (op, 1));
            assert_eq!(seen.report.summary(), summary.into());
        })
        .up("a key=2; b v=3; c; e").failing("update b1")
        .then(|seen| assert!(!seen.report.summary().contains_key(&Op::Update)));

    a_component_calls_no_provider_and_its_update_keeps_its_time:
        given("c:component v=1").steps("create c").then(|seen| assert!(seen.calls.is_empty()))
        .up("c:component v=2").steps("update c")
        .then(|seen| assert!(seen.calls.is_empty() && seen.entry("c").modified == seen.old("c").modified));

    a_components_outputs_replace_its_old_ones_whole:
        given("c:component; a +parent=c; outputs c x=a.id y=1")
        .then(|seen| assert_eq!(seen.entry("c").object.outputs, Map::from([("x", "a1")]).with("y", 1)))
        .up("c:component; a +parent=c; outputs c z=2")
        .then(|seen| assert_eq!(seen.entry("c").object.outputs, Map::from([("z", 2)])))
        .up("c:component; a +parent=c; outputs c z=2")
        .then(|seen| assert_eq!(seen.entries_written, 0));

    a_components_outputs_are_registered_once:
        start().up("c:component; outputs c x=1; outputs c x=2").refused("registered twice");

    only_a_component_is_given_outputs:
        start().up("a; outputs a x=1").refused("only a component").changes_nothing();

    the_answer_to_a_component_carries_no_outputs:
        given("c:component; outputs c x=1").up("c:component; a v=c.x; outputs c x=1").refused("c has no output x");

    a_run_that_succeeds_replaces_the_stacks_outputs:
        given("export x=1 y=1").up("export y=2")
        .then(|seen| {
            assert_eq!(seen.after.outputs, Map::from([("y", 2)]));
            assert_eq!(
                (&seen.report.previous_outputs, &seen.report.outputs),
                (&seen.before.outputs, &seen.after.outputs)
            );
        })
        .destroy().then(|seen| assert!(seen.after.outputs.is_empty()));

    a_run_that_fails_lays_its_outputs_over_the_old_ones:
        given("export x=1 y=1 z=1").up("a; export y=2 z=a.out").failing("create a")
        .then(|seen| assert_eq!(seen.after.outputs, Map::from([("x", 1), ("y", 2), ("z", 1)])));

    an_ignored_path_takes_its_old_input_with_its_secret_mark:
        given(r#"a v=secret:old tags={"x":1}"#)
        .up(r#"a v=new tags={"x":2,"y":2} +ignore=v +ignore=tags.*"#)
        .steps("same a").calls("").then(|seen| assert_eq!(seen.entry("a").inputs, seen.old("a").inputs));

    an_ignored_wildcard_holds_for_the_old_items_of_a_list_that_grows_or_shrinks:
        given(r#"a rules=[{"w":1},{"w":2}]"#).up(r#"a rules=[{"w":9},{"w":8},{"w":7}] +ignore=rules[*].w"#)
        .then(|seen| assert_eq!(seen.entry("a").inputs["rules"].to_string(), r#"[{"w":1},{"w":2},{"w":7}]"#))
        .up(r#"a rules=[{"w":9}] +ignore=rules[*].w"#)
        .then(|seen| assert_eq!(seen.entry("a").inputs["rules"].to_string(), r#"[{"w":1}]"#));

    an_ignored_path_that_cannot_be_restored_keeps_its_new_value_with_a_notice:
        given("a list=[1]").up("a list=[1,2,3] +ignore=list[2]").says("list[2]").calls("update a1")
        .then(|seen| assert_eq!(seen.entry("a").inputs["list"], Value::from([1, 2, 3])));

    a_replacement_is_planned_afresh_from_the_programs_own_values:
        given("a key=1 v=1").up("a key=2 v=2 +ignore=v")
        .then(|seen| {
            let request = seen.request::<PlanRequest>("plan a");
            assert!(request.prior.is_none() && request.prior_inputs.is_empty() && request.replacing.is_some());
            assert_eq!(seen.entry("a").inputs["v"], 2.into());
        });

    reordering_a_set_is_nothing_and_one_changed_element_shows_alone:
        given("a s=set:[1,2,3,4,5,6,7,8]").up("a s=set:[8,7,6,5,4,3,2,1]").steps("same a")
        .up("a s=set:[9,7,6,5,4,3,2,1]").calls("update a1")
        .then(|seen| {
            let diff = seen.step(Op::Update, "a").diff();
            let of_set = diff.iter().filter(|it| it.path.property() == Some("s"));
            let values: Vec<_> = of_set.flat_map(|it| [it.before.clone(), it.after.clone()]).flatten().collect();
            assert_eq!(values, [8.into(), 9.into()]);
        });

    a_function_waits_for_a_change_that_is_pending_and_passes_its_edges_on:
        given("a v=1; f:function x=a.v; b v=f.x").edges("b1->a1")
        .up("a v=2; f:function x=a.v; b v=f.x").calls("update a1 > update b1")
        .then(|seen| assert!(seen.call("invoke").began >= seen.call("update a1").ended.unwrap()));
}
