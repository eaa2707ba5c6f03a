//! Stopping a run, at either level.

use stepwright::keys::{KeyContext, KeyError, KeyService};
use stepwright::provider::ProviderError;
use stepwright::{ErrorKind, async_trait};
use tokio::time::{sleep, timeout};

use crate::support::{Fault, Rig, given, script, seconds};

cases! {
    cancelling_starts_nothing_new_and_stores_what_comes_back:
        given("old").up("a; slow takes=9; later +after=slow").fault("create a", Fault::Interrupted).cancelled_after(3)
        .calls("create a, create slow").state("a=a1 unfinished, old=old1, slow=slow1")
        .then(|seen| assert_eq!(seen.count("cancel"), 1))
        .up("a; slow takes=9; later +after=slow").state("a=a1, later=later1, slow=slow1");

    a_provider_that_panics_when_told_to_stop_or_close_spoils_nothing:
        given("a takes=9").fault("cancel", Fault::Panic).fault("close", Fault::Panic).cancelled_after(3)
        .steps("create a").state("a=a1").then(|seen| assert_eq!([seen.count("cancel"), seen.count("close")], [1, 1]));

    a_provider_that_hangs_when_told_to_stop_or_close_holds_nothing_up:
        given("a takes=9").fault("cancel", Fault::Hang).fault("close", Fault::Hang).cancelled_after(3).state("a=a1");

    abandoning_leaves_the_calls_under_way_pending:
        given("a; b v=1").up("a; b v=2; c; done").fault("update b1", Fault::Hang).fault("create c", Fault::Hang)
        .abandoned_after(3)
        .state("a=a1, b=b1 pending-update, c pending-create, done=done1")
        .then(|seen| assert!(seen.report.timing.elapsed < seconds(4)));

    cancelling_between_a_delete_and_its_create_leaves_the_entry_hollow:
        given("a unique=1").up("a unique=2").cancelled_after(0).calls("delete a1").state("a hollow");

    cancelling_ends_the_wait_for_a_retry:
        given("a").fault("create a", Fault::Error(ProviderError::retryable("busy"))).cancelled_after(0)
        .calls("create a").state("");

    cancelling_a_destroy_keeps_what_is_left:
        given("a; b +after=a").destroy().cancelled_after(0).calls("delete b1").state("a=a1");

    a_run_that_is_cancelled_from_the_start_changes_nothing:
        given("a").up("b").unplanned().with(|run| run.cancel_on(async {})).fails_as(ErrorKind::Cancelled, "")
        .changes_nothing();
}

#[tokio::test(start_paused = true)]
async fn dropping_a_run_cancels_it_and_still_stores_what_comes_back() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a takes=9; b +after=a")).start();
    sleep(seconds(1)).await;
    drop(run);
    sleep(seconds(60)).await;
    assert_eq!(rig.state().await, ["a=a1"]);
    assert_eq!(rig.up("a takes=9").await.summary().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn shutting_down_waits_for_results_closes_providers_and_refuses_later_runs() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a takes=9; b +after=a")).start();
    sleep(seconds(1)).await;
    rig.stack.engine().shutdown().await;
    assert_eq!((rig.state().await, rig.world.calls("close").len()), (vec!["a=a1".to_owned()], 1));
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(rig.stack.up(&script("c")).await.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_program_that_never_ends_can_be_cancelled() {
    let rig = Rig::new();
    let endless = stepwright::program(|_| std::future::pending());
    let error = rig.stack.up(&endless).cancel_on(sleep(seconds(5))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

struct Unreachable;

#[async_trait]
impl KeyService for Unreachable {
    fn scheme(&self) -> &str {
        "unreachable"
    }

    async fn wrap_key(&self, _: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        std::future::pending().await
    }

    async fn unwrap_key(&self, _: &[u8], _: &KeyContext) -> Result<Vec<u8>, KeyError> {
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_for_its_key_can_be_cancelled_and_frees_the_lock() {
    let rig = Rig::new();
    let up = rig.reopened(|engine| engine.keys(Unreachable)).up(&script("a")).cancel_on(sleep(seconds(5)));
    assert_eq!(timeout(seconds(60), up).await.unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    rig.up("a").await;
}
