//! Keeping the runs of one engine apart.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Environment, Factory, Provider, Result, SettingsRequest, UpdateRequest,
};
use stepwright::{
    Code, EngineBuilder, ErrorKind, Object, Operation, Program, Stack, async_trait, program, program_with,
};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{Fault, Rig, each, script, seconds};

#[tokio::test(start_paused = true)]
async fn a_run_has_a_parallel_limit_of_its_own() {
    let (rig, program) = (Rig::new(), script(&each(6, |n| format!("r{n}"))));
    assert_eq!(rig.stack.up(&program).parallel(0).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(rig.stack.up(&program).parallel(2).await.unwrap().timing.elapsed, seconds(3));
}

/// Six resources, each call to which takes a second, for servers that can take `limit` calls at once.
fn six_with_default(limit: usize) -> Program {
    script(&each(6, |n| format!("r{n}"))).with_default_parallel(limit.try_into().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_programs_parallel_limit_holds_within_the_engines_unless_the_operation_has_one() {
    for (engines, programs, operations, took) in [(64, 2, None, 3), (64, 2, Some(6), 1), (1, 2, None, 6)] {
        let rig = Rig::with(|engine| engine.parallel(engines));
        let up = operations.into_iter().fold(rig.stack.up(&six_with_default(programs)), Operation::parallel);
        assert_eq!(up.await.unwrap().timing.elapsed, seconds(took));
    }
}

#[tokio::test(start_paused = true)]
async fn a_destroy_with_no_program_has_the_parallel_limit_of_the_last_ups_program() {
    let without_a_limit = script(&each(6, |n| format!("r{n}")));
    for (last, took) in [(six_with_default(2), 3), (without_a_limit, 1)] {
        let rig = Rig::new();
        rig.stack.up(&script("r0").with_default_parallel(NonZeroUsize::MIN)).await.unwrap();
        rig.stack.up(&last).parallel(6).await.unwrap();
        rig.stack.preview(&six_with_default(1)).await.unwrap();
        assert_eq!(rig.stack.destroy().await.unwrap().timing.elapsed, seconds(took));
    }
}

#[tokio::test(start_paused = true)]
async fn a_programs_parallel_limit_is_kept_by_an_up_that_fails_and_by_an_export() {
    let rig = Rig::new();
    rig.world.fault("create r5", 1, Fault::Fail);
    rig.stack.up(&six_with_default(2)).await.unwrap_err();
    let export = rig.stack.export().await.unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&export).unwrap()["stack"]["parallel"], 2);
    rig.stack.up(&six_with_default(6)).await.unwrap();
    rig.stack.restore(export).overwrite().await.unwrap();
    assert_eq!(rig.stack.destroy().await.unwrap().timing.elapsed, seconds(3));
}

#[tokio::test(start_paused = true)]
async fn calls_that_hang_in_every_slot_leave_another_run_its_fair_share() {
    let rig = Rig::with(|engine| engine.parallel(4));
    (0..8).for_each(|n| rig.world.fault(&format!("create h{n}"), 1, Fault::Hang));
    let hung = rig.sibling("hung").up(&script(&each(8, |n| format!("h{n}")))).start();
    sleep(seconds(60)).await;
    let program = script(&each(4, |n| format!("r{n}")));
    assert_eq!(rig.stack.preview(&program).await.unwrap().report().timing.elapsed, seconds(0));
    assert_eq!(rig.stack.up(&program).await.unwrap().timing.elapsed, seconds(2), "it has half of the slots");
    assert_eq!(rig.world.calls("create h").len(), 4);
    drop(hung);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_gives_up_its_lock_after_the_grace_period_though_another_shares_its_provider() {
    let rig = Rig::with(|engine| engine.cancel_grace(seconds(10)));
    rig.world.fault("create a", 1, Fault::Hang);
    let other = rig.sibling("other").up(&script("slow takes=100")).start();
    timeout(seconds(5), rig.stack.up(&script("a"))).await.unwrap_err();
    assert_eq!(rig.stack.resolve_absent("a").await.unwrap_err().kind(), ErrorKind::Locked);

    let dropped = Instant::now();
    rig.stack.runs_ended().await;
    assert_eq!(dropped.elapsed(), seconds(10));
    rig.stack.resolve_absent("a").await.unwrap();
    other.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn with_no_grace_period_and_in_a_shutdown_a_cancelled_run_waits_for_its_calls() {
    let (rig, program) = (Rig::new(), script("a takes=100"));
    let (patient, usual) =
        (rig.stack.up(&program).cancel_grace(None).start(), rig.sibling("other").up(&program).start());
    sleep(seconds(1)).await;
    let handle = patient.cancel_handle();
    drop(patient);
    usual.cancel();
    sleep(seconds(1)).await;
    rig.stack.engine().shutdown().await;
    handle.ended().await;
    assert_eq!(usual.await.unwrap_err().code(), Code::Cancelled);
    for stack in [rig.stack.clone(), rig.sibling("other")] {
        assert!(stack.snapshot().await.unwrap().named("a").all(|entry| entry.exists() && entry.pending.is_none()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cancels_the_run_and_says_so() {
    let rig = Rig::new();
    let error = rig.stack.up(&script("a takes=4; b v=a.out")).deadline(seconds(3)).await.unwrap_err();
    assert_eq!((error.code(), error.kind()), (Code::DeadlinePassed, ErrorKind::Cancelled));
    assert_eq!(rig.state().await, ["a=a1"]);
}

/// Counts the providers that are open. A create takes a second, and its id says who made it.
#[derive(Clone, Default)]
struct Counted {
    open: Arc<AtomicUsize>,
    most: Arc<AtomicUsize>,
    user: String,
}

#[async_trait]
impl Factory for Counted {
    async fn configure(&self, _: SettingsRequest, call: &Call) -> Result<Arc<dyn Provider>> {
        self.most.fetch_max(self.open.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
        let user = call.environment().get("CARGO_PKG_NAME").map_or("nobody".into(), |it| it.display().to_string());
        Ok(Arc::new(Counted { user, ..self.clone() }))
    }
}

#[async_trait]
impl Provider for Counted {
    async fn create(&self, request: CreateRequest, call: &Call) -> Result<Object> {
        sleep(seconds(1)).await;
        Ok(request.object(format!("{}{}", self.user, call.settings()["zone"].as_str().unwrap_or_default())))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Ok(request.object())
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        Ok(())
    }

    async fn close(&self) {
        self.open.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Makes an object through a provider for each of these zones, and gives the last one's id.
async fn make(stack: Stack, zones: Vec<String>, environment: Environment) -> String {
    let program = program(move |cx| {
        let zones = zones.clone();
        async move {
            for zone in zones {
                let provider = cx.provider("c", &zone).set("zone", &zone).declare()?;
                cx.export("id", cx.resource("c:Thing", &zone).provider(&provider).declare()?.id());
            }
            Ok(())
        }
    });
    stack.up(&program).environment(environment).await.unwrap().outputs["id"].as_str().unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn runs_share_a_provider_only_if_their_environments_are_equal() {
    let counted = Counted::default();
    let rig = Rig::with(|engine| engine.factory("c", counted.clone()));
    let acme = Environment::empty().with("CARGO_PKG_NAME", "acme");
    let environments = [Environment::inherited(), Environment::empty(), acme.clone(), acme];
    let runs = (0..).zip(environments).map(|(n, it)| make(rig.sibling(&format!("t{n}")), vec!["z".into()], it));
    assert_eq!(join_all(runs).await, ["stepwright", "nobody", "acme", "acme"]);
    assert_eq!(counted.most.load(Ordering::Relaxed), 3);
}

#[tokio::test(start_paused = true)]
async fn providers_have_a_limit_and_an_idle_time() {
    let counted = Counted::default();
    let rig = Rig::with(|engine| engine.factory("c", counted.clone()).max_providers(3).keep_providers(seconds(60)));
    let began = Instant::now();
    join_all((0..12).map(|n| make(rig.sibling(&format!("t{n}")), vec![format!("z{n}")], Environment::empty()))).await;
    assert_eq!((began.elapsed(), counted.most.load(Ordering::Relaxed)), (seconds(4), 3));
    sleep(seconds(61)).await;
    assert_eq!(counted.open.load(Ordering::Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn runs_that_each_need_more_providers_than_are_left_do_not_wait_for_one_another() {
    let counted = Counted::default();
    let rig = Rig::with(|engine| engine.factory("c", counted.clone()).max_providers(2));
    let zones = |n| (0..3).map(|zone| format!("z{n}-{zone}")).collect();
    let runs = join_all((0..5).map(|n| make(rig.sibling(&format!("t{n}")), zones(n), Environment::empty())));
    timeout(seconds(60), runs).await.unwrap();
    assert!(counted.most.load(Ordering::Relaxed) <= 4, "one other run may hold a place while a run has its three");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_for_a_provider_holds_no_slot_that_another_needs_in_order_to_end() {
    let counted = Counted::default();
    let limited = |engine: EngineBuilder| engine.max_providers(1).parallel_for("c", 1).keep_providers(seconds(0));
    let rig = Rig::with(|engine| limited(engine.factory("c", counted.clone())));
    let stacks = ["one", "two"].map(|name| rig.sibling(name));
    for stack in &stacks {
        stack.up(&three_things(stack.name())).await.unwrap();
    }
    let destroyed = timeout(seconds(60), join_all(stacks.iter().map(|stack| stack.destroy().into_future()))).await;
    assert!(destroyed.unwrap().iter().all(std::result::Result::is_ok));
    assert_eq!(counted.most.load(Ordering::Relaxed), 1);
}

fn three_things(zone: &str) -> Program {
    program_with(zone.to_owned(), |cx, zone| async move {
        cx.provider("c", "own").set("zone", &*zone).default_provider().declare()?;
        ["a", "b", "c"].iter().try_for_each(|name| cx.resource("c:Thing", name).declare().map(drop))?;
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn a_plain_provider_finds_each_programs_settings_in_its_calls() {
    let rig = Rig::with(|engine| engine.provider("c", Counted::default()));
    let runs = ["east", "west"].map(|zone| make(rig.sibling(zone), vec![zone.into()], Environment::empty()));
    assert_eq!(join_all(runs).await, ["east", "west"]);
}
