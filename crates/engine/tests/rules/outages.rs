//! A store that fails in the middle of a run.

use std::path::PathBuf;

use stepwright::store::StoreErrorKind;
use stepwright::{Error, ErrorKind};
use tokio::time::sleep;

use crate::support::{Rig, said, script, seconds};

/// Runs a program, with the store failing from half a second in until the run has ended.
pub(crate) async fn cut_off(rig: &Rig, program: &str, outage: StoreErrorKind) -> Error {
    // With a plan, so that a delete-first replacement starts at once, and does not first wait for a preview.
    let plan = rig.stack.preview(&script(program)).await.unwrap();
    let run = rig.stack.up(&script(program)).plan(plan).start();
    sleep(seconds(1) / 2).await;
    rig.store.set_outage(Some(outage));
    let error = run.await.unwrap_err();
    rig.store.set_outage(None);
    error
}

pub(crate) fn recovery_files(rig: &Rig) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|item| item.unwrap().path());
    inside(rig.folder.path().join(".stepwright")).flat_map(inside).collect()
}

#[tokio::test(start_paused = true)]
async fn a_brief_fault_is_retried() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a; b +after=a")).start();
    sleep(seconds(1) / 2).await;
    rig.store.set_outage(Some(StoreErrorKind::Unavailable));
    sleep(seconds(20)).await;
    assert_eq!(rig.world.ids(), ["a1"]);
    rig.store.set_outage(None);
    assert!(said(&run.await.unwrap()).contains("the disk is full"));
    assert_eq!(rig.state().await, ["a=a1", "b=b1"]);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_from_the_start_lets_nothing_change() {
    let rig = Rig::new();
    rig.store.set_outage(Some(StoreErrorKind::Failed));
    assert_eq!(rig.stack.up(&script("a")).await.unwrap_err().kind(), ErrorKind::Store);
    assert!(rig.world.ids().is_empty() && recovery_files(&rig).is_empty());
}

#[tokio::test(start_paused = true)]
async fn after_a_lasting_fault_nothing_starts_and_the_next_run_takes_up_the_results() {
    let outages = [(StoreErrorKind::Unavailable, ErrorKind::Unavailable), (StoreErrorKind::Fenced, ErrorKind::Locked)];
    for (outage, kind) in outages {
        let rig = Rig::new();
        rig.up("updated v=1; replaced key=1; recreated unique=1").await;
        let program = "updated v=2; replaced key=2; recreated unique=2; slow takes=500; later +after=updated";
        let error = cut_off(&rig, program, outage).await;
        assert!(
            error.kind() == kind && said(error.report().unwrap()).contains("finished results are kept in"),
            "{error:?}"
        );
        assert_eq!(rig.world.ids(), ["replaced1", "replaced2", "slow1", "updated1"]);
        assert_eq!(recovery_files(&rig).len(), 1);

        rig.world.facts().calls.clear();
        let (stack, program) = (rig.reopened(|engine| engine), script(program));
        let plan = stack.preview(&program).await.unwrap();
        assert_eq!(recovery_files(&rig).len(), 1);
        assert!(said(&stack.up(&program).plan(plan).await.unwrap()).contains("took up a result"));
        assert_eq!(rig.world.ids(), ["later1", "recreated2", "replaced2", "slow1", "updated1"]);
        assert!(rig.world.calls("read updated").is_empty() && rig.world.calls("update").is_empty());
        assert!(recovery_files(&rig).is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_recovery_file_outlives_a_run_that_cannot_store_it_either() {
    let rig = Rig::new();
    cut_off(&rig, "a", StoreErrorKind::Failed).await;
    rig.store.set_outage(Some(StoreErrorKind::Failed));
    rig.stack.up(&script("a")).await.unwrap_err();
    rig.store.set_outage(None);
    rig.up("a").await;
    assert_eq!(rig.state().await, ["a=a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_another_host_has_overtaken_is_reported_and_not_applied() {
    let rig = Rig::new();
    cut_off(&rig, "a", StoreErrorKind::Failed).await;
    let other_host = rig.reopened(|engine| engine.recovery_folder(rig.folder.path().join("elsewhere")));
    other_host.resolve_absent("a").await.unwrap();
    other_host.up(&script("a")).await.unwrap();
    let said = said(&rig.up("a").await);
    assert!(said.contains("warning: a: ") && said.contains("a1"), "{said}");
    assert_eq!(rig.state().await, ["a=a2"]);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_recovery_file_is_reported_and_left_and_its_changes_stay_pending() {
    let rig = Rig::new();
    cut_off(&rig, "a", StoreErrorKind::Failed).await;
    std::fs::write(&recovery_files(&rig)[0], "{").unwrap();
    assert!(said(&rig.stack.refresh().await.unwrap()).contains("is damaged"));
    assert_eq!((rig.state().await, recovery_files(&rig).len()), (vec!["a pending-create".to_owned()], 1));
}

#[tokio::test(start_paused = true)]
async fn a_new_key_does_not_strand_a_recovery_file() {
    let rig = Rig::new();
    cut_off(&rig, "a", StoreErrorKind::Failed).await;
    rig.stack.rekey(stepwright::keys::RawKey::new(&crate::support::KEY)).await.unwrap();
    assert_eq!(rig.state().await, ["a=a1"]);
}

#[tokio::test(start_paused = true)]
async fn abandoning_ends_a_run_whose_store_does_not_answer_and_keeps_its_results() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a")).start();
    sleep(seconds(1) / 2).await;
    rig.store.set_silent(true);
    sleep(seconds(10)).await;
    run.cancel_handle().abandon();
    assert_eq!(tokio::time::timeout(seconds(60), run).await.unwrap().unwrap_err().kind(), ErrorKind::Store);
    rig.store.set_silent(false);
    assert_eq!(recovery_files(&rig).len(), 1);
    rig.up("a").await;
    assert_eq!((rig.state().await, rig.world.ids().len()), (vec!["a=a1".to_owned()], 1));
}
