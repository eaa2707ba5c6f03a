//! A stack's whole life: its history, its outputs for others, and its end.

use stepwright::keys::RawKey;
use stepwright::{Code, ErrorKind, Value};

use crate::support::{Fault, Rig, script};

#[tokio::test(start_paused = true)]
async fn only_an_empty_stack_is_removed_and_that_needs_no_key() {
    let rig = Rig::new();
    rig.up("a v=secret:x; export x=a.v").await;
    let keyless = rig.reopened(|engine| engine.keys(RawKey::new(&[1; 32])));
    let error = keyless.remove().await.unwrap_err();
    assert_eq!(error.code(), Code::NotEmpty);
    assert!(error.to_string().contains("still has a;"), "{error}");

    rig.stack.destroy().await.unwrap();
    assert_eq!([keyless.remove().await.unwrap(), keyless.remove().await.unwrap()], [true, false]);
    assert!(rig.stack.engine().stacks().await.unwrap().is_empty());
    rig.up("b").await;
    assert_eq!(rig.stack.history().await.unwrap().iter().map(|run| run.number).collect::<Vec<_>>(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_with_a_create_that_was_cut_off_is_not_empty() {
    let rig = Rig::new();
    rig.world.fault("create a", 1, Fault::Unconfirmed);
    rig.stack.up(&script("a")).await.unwrap_err();
    assert_eq!(rig.stack.remove().await.unwrap_err().code(), Code::NotEmpty);
}

#[tokio::test(start_paused = true)]
async fn no_destroy_refresh_or_failed_program_makes_a_stack_and_an_empty_up_does() {
    let rig = Rig::new();
    rig.stack.destroy().await.unwrap();
    rig.stack.refresh().await.unwrap();
    rig.stack.destroy().plan(rig.stack.destroy().preview().await.unwrap()).await.unwrap();
    rig.stack.up(&script("fail")).await.unwrap_err();
    assert_eq!(rig.stack.prune_history(0).await.unwrap(), 0);
    assert!(rig.stack.engine().stacks().await.unwrap().is_empty());
    rig.up("").await;
    assert!(rig.stack.exists().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn pruning_keeps_the_last_runs_whole_and_voids_no_plan() {
    let rig = Rig::new();
    for value in 1..=4 {
        rig.stack
            .up(&script(&format!("a v={value}")))
            .message(format!("to {value}"))
            .label("ticket", "T-7")
            .await
            .unwrap();
    }
    let plan = rig.stack.preview(&script("a v=5")).await.unwrap();
    assert_eq!([rig.stack.prune_history(2).await.unwrap(), rig.stack.prune_history(2).await.unwrap()], [2, 0]);
    let runs = rig.stack.history().await.unwrap();
    let kept =
        runs.iter().map(|it| (it.number, it.message.as_deref().unwrap(), &*it.labels["ticket"], it.changes.len()));
    assert_eq!(kept.collect::<Vec<_>>(), [(3, "to 3", "T-7", 1), (4, "to 4", "T-7", 1)]);

    assert_eq!(rig.stack.prune_history(0).await.unwrap(), 2);
    rig.stack.up(&script("a v=5")).plan(plan).await.unwrap();
    assert_eq!(rig.stack.history().await.unwrap()[0].number, 5);
}

#[tokio::test(start_paused = true)]
async fn outputs_are_read_without_the_entries_and_need_the_key_only_for_a_secret() {
    let rig = Rig::new();
    rig.up("a; export host=db token=secret:x").await;
    rig.store.rewrite("::a\"", "{", "").await;
    assert_eq!(rig.stack.snapshot().await.unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(rig.stack.outputs().await.unwrap()["token"], Value::secret("x"));

    let keyless = rig.reopened(|engine| engine.keys(RawKey::new(&[1; 32])));
    assert_eq!(keyless.output("host").await.unwrap(), Some("db".into()));
    assert_eq!(keyless.output("other").await.unwrap(), None);
    assert_eq!(keyless.output("token").await.unwrap_err().kind(), ErrorKind::Secrets);
    assert!(keyless.outputs_without_secrets().await.unwrap()["token"].is_secret());
}
