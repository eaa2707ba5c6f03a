//! Who gets a slot, and when.

use std::time::Duration;

use stepwright::provider::ProviderError;
use tokio::time::{Instant, sleep};

use crate::support::{Fault, Rig, Things, World, script, seconds};

fn wide(count: usize) -> String {
    (0..count).map(|place| format!("w{place}-;")).collect()
}

fn chain(length: usize) -> String {
    (1..length).fold("c0-;".into(), |text, place| format!("{text} c{place}- +after=c{}-;", place - 1))
}

/// How many creates were under way as each one began.
fn crowding(world: &World) -> Vec<usize> {
    let calls = world.calls("create");
    let at = |time: Instant| calls.iter().filter(|call| call.began <= time && Some(time) < call.ended).count();
    calls.iter().map(|call| at(call.began)).collect()
}

#[tokio::test(start_paused = true)]
async fn the_longest_path_goes_first_in_any_order_of_declaration() {
    for program in [chain(10) + &wide(30), wide(30) + &chain(10)] {
        for previewed in [false, true] {
            let (rig, program) = (Rig::with(|engine| engine.parallel(4)), script(&program));
            let mut up = rig.stack.up(&program);
            if previewed {
                up = up.plan(rig.stack.preview(&program).await.unwrap());
            }
            let timing = up.await.unwrap().timing;
            assert_eq!((timing.elapsed, crowding(&rig.world).into_iter().max()), (seconds(10), Some(4)));
            assert_eq!(timing.critical_path.iter().map(|(_, took)| *took).sum::<Duration>(), seconds(10));
            assert_eq!(rig.stack.destroy().await.unwrap().timing.elapsed, seconds(10));
        }
    }
}

/// A rig with two slots, whose commits take ten times as long as its calls.
fn with_a_slow_store() -> Rig {
    let rig = Rig::with(|engine| engine.parallel(2));
    rig.store.set_delay(seconds(10));
    rig
}

#[tokio::test(start_paused = true)]
async fn on_a_slow_store_the_next_change_starts_while_a_result_is_stored_and_no_more_are_pending() {
    let rig = with_a_slow_store();
    rig.up(&wide(9)).await;
    assert_eq!(Some(rig.world.calls("plan w2-")[0].began), rig.world.calls("create w0-")[0].ended);
    assert_eq!((crowding(&rig.world).into_iter().max(), rig.store.most_pending()), (Some(2), 2));
}

#[tokio::test(start_paused = true)]
async fn on_a_slow_store_a_chain_keeps_its_slot() {
    let rig = with_a_slow_store();
    rig.up(&(chain(6) + &wide(3).replace(';', " takes=1000;"))).await;
    let began = |call: &str| rig.world.calls(call)[0].began;
    assert!(began("create c5-") < began("create c0-") + seconds(1000));
}

#[tokio::test(start_paused = true)]
async fn on_a_slow_store_nothing_starts_after_a_partial_failure() {
    let rig = Rig::with(|engine| engine.parallel(1));
    rig.store.set_delay(seconds(10));
    rig.world.fault("create w0-", 1, Fault::Partial);
    rig.stack.up(&script(&wide(2))).await.unwrap_err();
    assert!(rig.world.calls("plan w1-").is_empty());
}

#[tokio::test(start_paused = true)]
async fn recorded_durations_put_slow_work_first_and_give_an_estimate() {
    let rig = Rig::with(|engine| engine.parallel(2));
    let program =
        |v: u32| (0..8).map(|place| format!("w{place} v={v};")).collect::<String>() + &format!("slow takes=8 v={v}");
    rig.up(&program(1)).await;
    assert_eq!(rig.stack.preview(&script(&program(2))).await.unwrap().estimate(), seconds(8));
    assert_eq!(rig.up(&program(2)).await.timing.elapsed, seconds(8));
}

#[tokio::test(start_paused = true)]
async fn a_packages_own_limit_holds_back_no_other_package() {
    let other = Rig::new();
    other.store.stop_checking();
    let rig = Rig::with(|engine| engine.parallel_for("t", 2).provider("u", Things::of(&other.world)));
    let program = stepwright::program(|cx| async move {
        for (type_name, place) in ["t:Thing", "u:Thing"].into_iter().flat_map(|it| (0..6).map(move |place| (it, place)))
        {
            cx.resource(type_name, &format!("r{place}-")).declare()?;
        }
        Ok(())
    });
    rig.stack.up(&program).await.unwrap();
    assert_eq!((crowding(&rig.world), crowding(&other.world)), (vec![2; 6], vec![6; 6]));
}

#[tokio::test(start_paused = true)]
async fn one_slot_is_enough_for_any_run() {
    let rig = Rig::with(|engine| engine.parallel(1));
    rig.up("a unique=1; b key=a.id; c key=b.id; d v=c.id").await;
    rig.stack.up(&script("a unique=2; b key=a.id; c key=b.id")).refresh().await.unwrap();
    assert_eq!(rig.world.ids(), ["a2", "b2", "c2"]);
}

#[tokio::test(start_paused = true)]
async fn stacks_share_the_engines_limit_and_a_large_one_starves_no_small_one() {
    for rig in [Rig::with(|engine| engine.parallel(4)), Rig::with(|engine| engine.parallel_for("t", 4))] {
        let large = rig.stack.up(&script(&wide(80))).start();
        sleep(seconds(2)).await;
        let small = rig.sibling("small").up(&script("a; b; c; d")).await.unwrap();
        assert!(small.timing.elapsed <= seconds(5), "{:?}", small.timing.elapsed);
        large.await.unwrap();
        assert_eq!(crowding(&rig.world).into_iter().max(), Some(4));
    }
}

#[tokio::test(start_paused = true)]
async fn no_slot_is_held_while_waiting_to_retry() {
    let rig = Rig::with(|engine| engine.parallel(1));
    rig.world.fault("create a", 1, Fault::Error(ProviderError::retryable("busy")));
    rig.up("a; b +after=a; other").await;
    let (first, other) = (&rig.world.calls("create a")[0], &rig.world.calls("create other")[0]);
    assert_eq!(Some(other.began), first.ended);
}

#[tokio::test(start_paused = true)]
async fn throttling_narrows_a_providers_concurrency_until_calls_succeed_again() {
    let rig = Rig::with(|engine| engine.parallel(8));
    for place in 0..8 {
        rig.world.fault(&format!("create w{place}-"), 1, Fault::Error(ProviderError::throttled("slow down")));
    }
    rig.up(&wide(80)).await;
    let crowding = crowding(&rig.world);
    assert_eq!(crowding[..12], [8, 8, 8, 8, 8, 8, 8, 8, 4, 4, 4, 4]);
    assert!(crowding[12..].contains(&8), "{crowding:?}");
}
