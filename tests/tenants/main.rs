//! Two hundred tenants on one engine, in virtual time. A tenth of them hang, and a tenth hang and are dropped.

mod meter;

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use stepwright::provider::{Call, Factory, Provider, Result, SettingsRequest};
use stepwright::store::{Memory, Store};
use stepwright::{Code, Engine, Program, async_trait, program};
use stepwright_testkit::cloud::{Cloud, Fault, Method};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use meter::Meter;

const TENANTS: usize = 200;
const RESOURCES: usize = 10;
const SLOTS: usize = 64;
const PLAN: Duration = Duration::from_millis(10);
const CREATE: Duration = Duration::from_millis(200);
/// After this long, a call no longer counts against a run that has less than its share.
const SLOW: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(600);
const IDLE: Duration = Duration::from_secs(30);

/// Stands for a provider's process: each is a clone of the cloud that somebody still holds.
struct Processes {
    cloud: Cloud,
    started: Arc<Mutex<Vec<Weak<Cloud>>>>,
}

#[async_trait]
impl Factory for Processes {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        let process = Arc::new(self.cloud.clone());
        self.started.lock().push(Arc::downgrade(&process));
        Ok(process)
    }
}

/// Each five tenants in a row share a provider, so every one that hangs shares its own with sound ones.
fn program_of(tenant: usize) -> Program {
    program(move |cx| async move {
        cx.provider("fake", "own").set("account", (tenant / 5) as i64).default_provider().declare()?;
        for place in 0..RESOURCES {
            cx.resource("fake:Thing", &format!("t{tenant}-{place}")).declare()?;
        }
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn no_tenant_waits_for_those_that_hang_or_are_dropped_and_nothing_is_left() {
    let meter = Meter::default();
    let _recording = metrics::set_default_local_recorder(&meter);
    let (cloud, store) = (Cloud::builder().latency(CREATE..=CREATE).look_latency(PLAN..=PLAN).build(), Memory::new());
    let started = Arc::default();
    let processes = Processes { cloud: cloud.clone(), started: Arc::clone(&started) };
    let engine = Engine::builder().store(store.clone()).factory("fake", processes).parallel(SLOTS);
    let engine = engine.cancel_grace(GRACE).keep_providers(IDLE).build().unwrap();
    let stack = |tenant: usize| engine.stack("tenants", &format!("t{tenant}")).unwrap();
    let tenants = |wanted: fn(usize) -> bool| (0..TENANTS).filter(move |tenant| wanted(tenant % 10));
    let start_hanging = |tenant| {
        (0..RESOURCES).for_each(|place| cloud.inject(&format!("t{tenant}-{place}"), Method::Create, Fault::Hang));
        stack(tenant).up(&program_of(tenant)).deadline(DEADLINE).start()
    };

    // These come first, and so take every slot. In time each has a call that hangs.
    let hanging: Vec<_> = tenants(|digit| digit == 0).map(start_hanging).collect();
    let dropped: Vec<_> = tenants(|digit| digit == 5).map(start_hanging).collect();
    sleep(SLOW * 3).await;
    assert!(meter.level("stepwright_slots_in_use") >= SLOTS as f64);
    assert_eq!(meter.level("stepwright_runs_active"), 40.0);
    drop(dropped);
    let began = Instant::now();
    let sound = || tenants(|digit| digit % 5 != 0);
    let deploy = async {
        let plans =
            join_all(sound().map(async |tenant| stack(tenant).preview(&program_of(tenant)).await.unwrap())).await;
        let previews_took = began.elapsed();
        let apply = async |(tenant, plan)| stack(tenant).up(&program_of(tenant)).plan(plan).await.unwrap();
        join_all(sound().zip(plans).map(apply)).await;
        (previews_took, began.elapsed() - previews_took)
    };
    let wait_for_dropped = async {
        join_all(tenants(|digit| digit == 5).map(async |tenant| stack(tenant).runs_ended().await)).await;
        began.elapsed()
    };
    let ((previews_took, runs_took), dropped_ended) = tokio::join!(deploy, wait_for_dropped);

    // With an even share of the slots, each of a tenant's calls waits for one of every other tenant's.
    let with_fair_share = |call: Duration| call * (RESOURCES * TENANTS.div_ceil(SLOTS)) as u32;
    println!("the last preview took {previews_took:?}, and the last run {runs_took:?}");
    assert!(previews_took <= with_fair_share(PLAN), "{previews_took:?}");
    assert!(runs_took <= with_fair_share(PLAN + CREATE), "{runs_took:?}");
    assert_eq!(dropped_ended, GRACE);

    for ending in join_all(hanging).await {
        assert_eq!(ending.unwrap_err().code(), Code::DeadlinePassed);
    }
    sleep(IDLE + SLOW).await;
    for gauge in ["stepwright_slots_in_use", "stepwright_runs_active", "stepwright_providers_open"] {
        assert_eq!(meter.level(gauge), 0.0, "{gauge}");
    }
    assert_eq!(Handle::current().metrics().num_alive_tasks(), 0);
    assert!(started.lock().len() >= TENANTS / 5 && started.lock().iter().all(|it| it.strong_count() == 0));
    for tenant in 0..TENANTS {
        store.lock(&stack(tenant).to_string(), "the test").await.unwrap();
    }
    let outcomes =
        ["ok", "cancelled", "deadline-passed"].map(|it| meter.count(&format!("stepwright_runs_total up false {it}")));
    assert_eq!(outcomes, [160, 20, 20]);
    // Each tenant's provider has a step too.
    assert_eq!(meter.count("stepwright_steps_total create ok"), (160 * RESOURCES + TENANTS) as u64);
}
