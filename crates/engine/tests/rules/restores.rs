//! The preview of a restore shows what the stack would forget.

use stepwright::Code;

use crate::support::{Rig, steps_of};

#[tokio::test(start_paused = true)]
async fn objects_that_were_made_since_the_export_are_shown_as_forgotten() {
    let rig = Rig::new();
    rig.up("same; replaced key=1").await;
    let export = rig.stack.export().await.unwrap();
    rig.up("same; replaced key=2; new").await;
    let plan = rig.stack.restore(&export).overwrite().preview().await.unwrap();
    let mut steps = steps_of(plan.report());
    steps.sort();
    assert_eq!(steps, ["discard new", "discard replaced", "import replaced"]);
    assert!(plan.has_changes() && plan.report().diagnostics.iter().any(|it| it.code == Code::WouldForget));
    assert_eq!(rig.state().await, ["new=new1", "replaced=replaced2", "same=same1"]);

    let report = rig.stack.restore(export).overwrite().plan(plan.clone()).await.unwrap();
    assert_eq!(steps_of(&report), steps_of(plan.report()));
}

#[tokio::test(start_paused = true)]
async fn restoring_the_present_state_changes_nothing() {
    let rig = Rig::new();
    rig.up("a v=secret:x; export x=a.v").await;
    let plan = rig.stack.restore(rig.stack.export().await.unwrap()).overwrite().preview().await.unwrap();
    assert!(!plan.has_changes() && plan.report().diagnostics.iter().all(|it| it.code != Code::WouldForget));
}
