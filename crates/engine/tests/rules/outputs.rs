//! An [`Output`] is worked out without recursion, and each of its parts once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use stepwright::{Output, Value, program};

use crate::support::Rig;

/// Runs `build` in a program on a small stack, and gives the write-only input that the provider is handed.
fn evaluated(build: impl Fn(Output) -> Output + Send + Sync + 'static) -> Value {
    let build = Arc::new(build);
    let program = program(move |cx| {
        let build = build.clone();
        async move {
            let source = cx.resource("t:Thing", "source").set("v", 1).declare()?;
            Ok(cx.resource("t:Thing", "a").set("wo", build(source.output("v"))).declare().map(drop)?)
        }
    });
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let rig = Rig::new();
            rig.stack.up(&program).await.unwrap();
            let request = rig.world.calls("create a").remove(0).request;
            request.downcast_ref::<stepwright::provider::CreateRequest>().unwrap().inputs["wo"].clone()
        })
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap()
}

fn chain(start: Output) -> Output {
    (0..100_000).fold(start, |link, _| link.map(|count: u64| count + 1))
}

#[test]
fn a_long_chain_is_worked_out_and_dropped_on_a_small_stack() {
    assert_eq!(evaluated(chain), 100_001.into());
}

#[test]
fn so_is_a_secret_or_a_transient_one() {
    assert_eq!(evaluated(|start| chain(start.secret())), Value::secret(100_001));
    assert_eq!(evaluated(|start| chain(start.transient())), Value::secret(100_001));
}

#[test]
fn a_ladder_of_diamonds_computes_each_part_once() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let diamond = |top: Output, _| {
        Output::list([&top, &top]).map(|(left, right): (u64, u64)| {
            CALLS.fetch_add(1, Ordering::Relaxed);
            left + right
        })
    };
    assert_eq!(evaluated(move |start| (0..60).fold(start.secret(), diamond)), Value::secret(1_i64 << 60));
    assert_eq!(CALLS.load(Ordering::Relaxed), 60);
}
