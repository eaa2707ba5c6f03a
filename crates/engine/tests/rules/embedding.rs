//! The engine inside a service: events, locks, shared providers, and costs that stay flat.

use std::sync::Arc;

use stepwright::store::{Memory, Store};
use stepwright::{Activity, Engine, ErrorKind, Event};
use tokio::runtime::Handle;
use tokio::time::sleep;

use crate::support::{Fault, Rig, script, seconds};

#[tokio::test(start_paused = true)]
async fn a_slow_reader_misses_no_event_and_slows_nothing() {
    let rig = Rig::new();
    rig.world.fault("create r7-", 1, Fault::Fail);
    let program: String = (0..50).map(|place| format!("r{place}-;")).collect();
    let mut run = rig.stack.up(&script(&program)).start();
    let (mut started, mut finished, mut diagnostics) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(event) = run.next_event().await {
        match event {
            Event::StepStarted { op, urn, .. } => started.push((op, urn)),
            Event::StepFinished(step) => {
                assert!(step.urn().is_provider() || started.contains(&(step.op(), step.urn().clone())));
                finished.push(step.to_string());
            }
            Event::Diagnostic(diagnostic) => diagnostics.push(diagnostic),
            other => panic!("{other}"),
        }
        sleep(seconds(60)).await;
    }
    let error = run.await.unwrap_err();
    let report = error.report().unwrap();
    assert_eq!(finished, report.steps.iter().map(ToString::to_string).collect::<Vec<_>>());
    assert_eq!((finished.len(), &diagnostics, report.timing.elapsed), (51, &report.diagnostics, seconds(1)));
}

#[tokio::test(start_paused = true)]
async fn a_step_is_stored_before_its_event() {
    let rig = Rig::new();
    let mut run = rig.stack.up(&script("a; b +after=a; c")).start();
    while let Some(event) = run.next_event().await {
        if let Event::StepFinished(step) = event {
            assert!(rig.stack.snapshot().await.unwrap().named(step.urn().as_str()).any(|entry| entry.exists()));
        }
    }
    assert_eq!(run.await.unwrap().steps.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_timeline_shows_waiting_and_working() {
    let rig = Rig::with(|engine| engine.parallel(1));
    let timing = rig.stack.up(&script("a; b +after=a; c")).timeline().await.unwrap().timing;
    let has = |name, activity| {
        timing.timeline.iter().any(|it| it.urn.name() == name && it.activity == activity && it.end > it.start)
    };
    assert!(has("a", Activity::Provider("create")) && has("b", Activity::Dependencies) && has("c", Activity::Slot));
    assert_eq!(timing.short_of_slots, seconds(2));
}

#[tokio::test(start_paused = true)]
async fn a_held_stack_names_its_holder_and_can_be_waited_for() {
    let rig = Rig::new();
    let first = rig.stack.up(&script("a takes=9")).start();
    sleep(seconds(1)).await;
    let error = rig.stack.destroy().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Locked && error.to_string().contains("tester"), "{error:?}");
    let error = rig.reopened(|engine| engine.lock_timeout(seconds(2))).destroy().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Locked);
    rig.reopened(|engine| engine.lock_timeout(seconds(60))).destroy().await.unwrap();
    first.await.unwrap();
    assert_eq!(rig.world.ids(), [""; 0]);
    assert!(rig.store.lock("shop/dev", "next").await.is_ok());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_stacks_run_at_once_on_several_threads() {
    let (rig, program) = (Rig::new(), script("a takes=0; b takes=0 v=a.id; export id=b.id"));
    let (one, two) = tokio::try_join!(rig.stack.up(&program), rig.sibling("two").up(&program)).unwrap();
    assert_ne!(one.outputs["id"], two.outputs["id"]);
    let stacks = rig.stack.engine().stacks().await.unwrap();
    assert_eq!(stacks.iter().map(ToString::to_string).collect::<Vec<_>>(), ["shop/dev", "shop/two"]);
}

#[test]
fn an_engine_that_could_not_work_is_refused() {
    let kind = |built: Result<Engine, stepwright::Error>| built.unwrap_err().kind();
    assert_eq!(kind(Engine::builder().build()), ErrorKind::Invalid);
    assert_eq!(kind(Engine::builder().store(Memory::new()).parallel(0).build()), ErrorKind::Invalid);
}

#[tokio::test(start_paused = true)]
async fn a_preview_and_its_up_configure_a_provider_once_and_it_is_closed_when_idle() {
    let (rig, program) = (Rig::new(), script("settings token=1; a; b"));
    let plan = rig.stack.preview(&program).await.unwrap();
    rig.stack.up(&program).plan(plan).await.unwrap();
    assert_eq!((rig.world.calls("configure").len(), rig.world.calls("close").len()), (1, 0));
    sleep(seconds(60)).await;
    assert_eq!(rig.world.calls("close").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn runs_share_a_provider_only_for_the_same_settings_version_and_folder() {
    let rig = Rig::new();
    let runs = [
        (rig.sibling("one"), "settings token=1; a", 1),
        (rig.sibling("two"), "settings token=1; a", 1),
        (rig.sibling("three"), "settings token=2; a", 2),
        (rig.sibling("four"), "settings token=1; a +version=2", 3),
        (rig.sibling("five").in_folder(rig.folder.path().join("elsewhere")), "settings token=1; a", 4),
    ];
    for (stack, program, configured) in runs {
        stack.up(&script(program)).await.unwrap();
        assert_eq!(rig.world.calls("configure").len(), configured, "{stack}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_is_not_told_to_stop_while_another_run_uses_it() {
    let rig = Rig::new();
    rig.world.fault("create a", 1, Fault::Interrupted);
    let cancelled = rig.stack.up(&script("a")).cancel_on(sleep(seconds(2)));
    let (cancelled, other) = tokio::join!(cancelled, rig.sibling("other").up(&script("b takes=9")));
    assert_eq!((cancelled.unwrap_err().kind(), other.is_ok()), (ErrorKind::Cancelled, true));
    assert_eq!((rig.world.calls("configure").len(), rig.world.calls("cancel").len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_engines_timeout_ends_any_call_that_hangs() {
    for call in ["configure", "plan a", "create a"] {
        let rig = Rig::with(|engine| engine.call_timeout(seconds(60)).grace(seconds(5)));
        rig.world.fault(call, 1, Fault::Hang);
        let error = rig.stack.up(&script("a")).await.unwrap_err();
        assert!(error.to_string().contains("within its timeout"), "{error}");
        assert_eq!(error.report().unwrap().timing.elapsed, seconds(65));
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_runs_leave_no_task_and_no_provider_behind() {
    let rig = Rig::new();
    rig.store.stop_checking();
    let holders = Arc::strong_count(&rig.world);
    for round in 0..1000 {
        let up = rig.stack.up(&script(&format!("settings token={}; a key={round}", round / 10)));
        let _ = match round % 4 {
            0 => up.cancel_on(sleep(seconds(1) / 2)).await.map(drop),
            1 => up.preview().await.map(drop),
            _ => up.await.map(drop),
        };
    }
    sleep(seconds(60)).await;
    assert_eq!((rig.world.ids().len(), Handle::current().metrics().num_alive_tasks()), (1, 0));
    assert_eq!(rig.world.calls("configure").len(), rig.world.calls("close").len());
    assert_eq!(Arc::strong_count(&rig.world), holders);
}

#[tokio::test(start_paused = true)]
async fn what_is_written_follows_what_changed_and_not_the_size_of_the_stack() {
    let cost = async |size: usize| {
        let rig = Rig::new();
        rig.store.stop_checking();
        let program = |changed| (0..size).map(|place| format!("r{place}- v={};", place < changed)).collect::<String>();
        rig.up(&program(0)).await;
        rig.store.take_batches();
        rig.up(&program(3)).await;
        let batches = rig.store.take_batches();
        let rows = batches.iter().flat_map(|batch| &batch.puts);
        [batches.len(), rows.clone().count(), rows.map(|row| row.bytes.len()).sum()]
    };
    let (small, large) = (cost(100).await, cost(2000).await);
    assert!(small.iter().zip(large).all(|(small, large)| large <= small * 2), "{small:?} and {large:?}");
    assert!((6..20).contains(&large[1]), "{large:?}");
}
