//! Functions and data sources, between a preview and the run that applies it.

use crate::support::{Fault, Rig, given, script, start};

const TWINS: &str = "f:function fresh=1; g:function fresh=1; a v=f.fresh; b v=g.fresh";
const DEFERRED: &str = "z; f:function certain=1 other=2 late=z.out; a x=f.certain y=f.other";

cases! {
    twins_each_keep_the_result_that_the_preview_saw:
        given(TWINS).planned().then(|seen| {
            assert_ne!(seen.entry("a").inputs["v"], seen.entry("b").inputs["v"]);
            assert_eq!(seen.count("invoke"), 0);
        });

    a_deferred_call_promises_only_what_its_provider_is_certain_of:
        given(DEFERRED).planned().preview_says("f: … [read-deferred]").state("a=a1, z=z1");

    what_is_certain_keeps_a_user_from_being_replaced:
        given("z v=1; f:function certain=1 late=z.out; a key=f.certain")
        .up("z v=2; f:function certain=1 late=z.out; a key=f.certain").steps("update z > same a");

    a_provider_that_refuses_the_arguments_fails_the_preview:
        start().up(DEFERRED).fault("plan_invoke", Fault::Fail).fault("invoke", Fault::Fail)
        .preview_says("error: f: ").fails("the cloud said no");
}

#[tokio::test(start_paused = true)]
async fn a_preview_does_not_take_an_argument_for_the_result() {
    let program = script(&DEFERRED.replace("certain=1", "certain=secret:hunter2"));
    let plan = Rig::new().stack.preview(&program).await.unwrap();
    let after = plan.report().steps.iter().find(|step| step.urn().name() == "a").unwrap().after();
    assert!(after["x"].is_secret() && after["x"].as_str() == Some("hunter2") && after["y"].is_unknown(), "{after:?}");
}

#[tokio::test(start_paused = true)]
async fn twins_keep_their_results_through_a_saved_plan() {
    let (rig, program) = (Rig::new(), script(&format!("{TWINS}; export f=f.fresh g=g.fresh")));
    let plan = rig.stack.preview(&program).await.unwrap();
    let loaded = rig.stack.load_plan(&rig.stack.save_plan(&plan).await.unwrap()).await.unwrap();
    assert_eq!(rig.stack.up(&program).plan(loaded).await.unwrap().outputs, plan.report().outputs);
}

#[tokio::test(start_paused = true)]
async fn twins_with_one_label_do_not_make_their_own_plan_stale() {
    let (rig, program) = (Rig::new(), script("f:function fresh=1; a v=f.fresh; f:function fresh=1; b v=f.fresh"));
    let plan = rig.stack.preview(&program).await.unwrap();
    rig.stack.up(&program).plan(plan).await.unwrap();
    assert_eq!(rig.world.ids(), ["a1", "b1"]);
}
