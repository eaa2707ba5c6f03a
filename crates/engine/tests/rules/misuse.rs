//! Embedders, programs, providers and stores that do what they should not.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::provider::{ProviderError, ProviderErrorKind};
use stepwright::store::StoreErrorKind;
use stepwright::{Context, Engine, Error, ErrorKind, Map, Object, Operation, Output, Plan, Program, Report, Resource};
use stepwright::{Run, Stack, Value, program};
use tokio::time::{sleep, timeout};

use crate::outages::recovery_files;
use crate::support::{Fault, Rig, given, said, script, seconds};

cases! {
    an_option_that_a_command_would_ignore_is_refused:
        given("a; b").edit(|stack| stack.forget("a").target("b")).refused("takes no targets").changes_nothing()
        .edit(|stack| stack.destroy().overwrite()).refused("takes no overwrite").changes_nothing();

    defaults_that_come_too_late_fail_the_run:
        given("settings token=1; a").up("settings token=1; a; settings token=1").calls("")
        .up("a; settings token=1").refused("in use already").changes_nothing();

    a_value_that_excludes_leave_unknown_deletes_nothing:
        given("b").run(|stack| stack.up(&program(|cx| async move {
            let a = cx.resource("t:Thing", "a").declare()?;
            if cx.known(&a.id()).await?.is_some() {
                cx.resource("t:Thing", "b").declare()?;
            }
            Ok(())
        })).exclude("a")).preview_says("nothing is taken to have left").says("nothing is taken to have left").objects("b1");

    a_successor_with_the_id_of_what_it_replaces_is_warned_of_if_it_cannot_be_read:
        given("a:Blind key=1").up("a:Blind key=2")
        .fault("create a", Fault::Answer(|object| Object::new("a1", object.outputs))).says("see that it is still there");

    an_upgrade_that_drops_a_secret_mark_reveals_nothing:
        given("a v=1").fault("create a", Fault::Answer(|object| object.with("out", Value::secret("hunter2"))))
        .up("a v=1").fault_times("upgrade a1", 2, Fault::Answer(|object| Object::new("a1", object.outputs.revealed())))
        .then(|seen| assert!(seen.entry("a").object.outputs["out"].is_secret()));

    a_secret_that_a_program_waited_for_is_kept_out_of_its_error:
        given("a v=secret:hunter2").run(|stack| stack.up(&program(|cx| async move {
            let a = cx.resource("t:Thing", "a").set("v", Value::secret("hunter2")).declare()?;
            let value = cx.known(&a.output("v")).await?.unwrap_or_default();
            Err(format!("{} will not do", value.as_str().unwrap_or_default()).into())
        }))).refused("[secret] will not do");
}

#[test]
fn handles_can_cross_threads() {
    fn is_shared<T: Clone + Send + Sync + 'static>() {}
    fn is_sent<T: Send + 'static>() {}
    is_shared::<(Engine, Stack, Program, Context, Resource, Output, Plan, Report, Error)>();
    is_sent::<(Operation<Plan>, Run<Report>)>();
}

#[test]
fn no_error_that_may_have_changed_something_passes_for_one_that_did_not() {
    let failed = || ProviderError::failed("no");
    let left = || failed().leaving(Object::new("a1", Map::new()));
    let lost = || ProviderError::unknown_outcome("lost");
    assert!([failed().and(left()), lost().and(left()), left().and(lost())].iter().all(|it| it.object().is_some()));
    assert_eq!(failed().and(lost()).kind(), ProviderErrorKind::UnknownOutcome);
    assert_eq!(ProviderError::from(Map::from_serde(&1).unwrap_err()).kind(), ProviderErrorKind::UnknownOutcome);
    assert_eq!(ProviderError::from(Map::new().to_serde::<u8>().unwrap_err()).kind(), ProviderErrorKind::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_of_one_command_with_its_arguments() {
    let rig = Rig::new();
    rig.up("a; b").await;
    let saved = rig.stack.save_plan(&rig.stack.forget("a").preview().await.unwrap()).await.unwrap();
    let plan = rig.stack.load_plan(&saved).await.unwrap();
    assert_eq!(rig.stack.forget("b").plan(plan.clone()).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert!(rig.stack.restore(saved).overwrite().await.unwrap_err().to_string().contains("this is a plan file"));
    rig.stack.forget("a").plan(plan).await.unwrap();
    assert_eq!(rig.state().await, ["b=b1"]);
}

#[tokio::test(start_paused = true)]
async fn a_context_that_is_kept_holds_up_no_events_and_declares_nothing() {
    let (rig, kept) = (Rig::new(), Arc::new(Mutex::new(None)));
    let keeper = kept.clone();
    let keeping = program(move |cx| {
        *keeper.lock() = Some(cx);
        async { Ok(()) }
    });
    let mut run = rig.stack.up(&keeping).start();
    timeout(seconds(60), async { while run.next_event().await.is_some() {} }).await.unwrap();
    run.await.unwrap();
    let late = kept.lock().take().unwrap().resource("t:Thing", "late").declare();
    assert!(late.unwrap_err().to_string().contains("the program has ended"));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_declares_after_its_program_has_ended_stops_the_deletes() {
    let rig = Rig::new();
    rig.up("b").await;
    let careless = program(|cx| async move {
        cx.resource("t:Thing", "a").set("takes", 5).declare()?;
        tokio::spawn(async move {
            sleep(seconds(1)).await;
            cx.resource("t:Thing", "b").declare().ok();
        });
        Ok(())
    });
    assert_eq!(rig.stack.up(&careless).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(rig.world.ids(), ["a1", "b1"]);
}

#[tokio::test(start_paused = true)]
async fn an_input_that_holds_its_context_is_let_go() {
    let (rig, witness) = (Rig::new(), Arc::new(()));
    let held = Arc::downgrade(&witness);
    let circular = program(move |cx| {
        let (own, held) = (cx.clone(), held.upgrade());
        let input = Output::from(1).map(move |_: u8| own.is_preview() && held.is_some());
        std::future::ready(cx.resource("t:Thing", "a").set("v", input).declare().map(drop).map_err(Into::into))
    });
    rig.stack.up(&circular).await.unwrap();
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_panics_fails_the_run_and_loses_no_result() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a")).start();
    sleep(seconds(1) / 2).await;
    rig.store.set_panicking(true);
    let error = run.await.unwrap_err();
    assert!(error.kind() == ErrorKind::Store && error.to_string().contains("the store panicked"), "{error:?}");
    rig.store.set_panicking(false);
    assert_eq!(recovery_files(&rig).len(), 1);
    assert!(said(&rig.up("a").await).contains("took up"));
    assert_eq!(rig.world.ids(), ["a1"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_does_not_hide_that_results_were_not_stored() {
    let rig = Rig::new();
    let run = rig.stack.up(&script("a; b takes=9")).cancel_on(sleep(seconds(5))).start();
    sleep(seconds(1) / 2).await;
    rig.store.set_outage(Some(StoreErrorKind::Failed));
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Store);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_that_a_provider_holds_up_can_be_abandoned() {
    let rig = Rig::new();
    rig.world.fault("create a", 1, Fault::Hang);
    let (_run, engine) = (rig.stack.up(&script("a")).start(), rig.stack.engine());
    sleep(seconds(1)).await;
    timeout(seconds(3600), engine.shutdown()).await.unwrap_err();
    engine.abandon();
    timeout(seconds(60), engine.shutdown()).await.unwrap();
    assert_eq!(rig.state().await, ["a pending-create"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_object_that_is_slow_to_show_is_not_taken_for_gone() {
    let rig = Rig::new();
    rig.up("a key=1").await;
    let run = rig.stack.up(&script("a key=2")).start();
    sleep(seconds(3) / 2).await;
    let hidden = rig.world.facts().objects.remove("a2").unwrap();
    sleep(seconds(3)).await;
    rig.world.facts().objects.insert("a2".into(), hidden);
    run.await.unwrap();
    assert!(rig.world.calls("read a2").len() > 1 && rig.state().await == ["a=a2"]);
}
