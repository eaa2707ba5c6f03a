//! Attaches to a stress run as tokio-console does. Needs `--cfg tokio_unstable`.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use console_api::field::{Name, Value};
use console_api::instrument::InstrumentRequest;
use console_api::instrument::instrument_client::InstrumentClient;
use console_api::tasks::{Stats, Task};

/// Enough that a server which falls behind never shows them all.
const RESOURCES: usize = 300;
const LARGE_FUTURE_BYTES: u64 = 1024;
const LONG_FIRST_POLL: Duration = Duration::from_secs(1);

fn stress(bind: &str, folder: &tempfile::TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stepwright"));
    command.args(["stress", "--shape=layered", "--latency-ms=200", &format!("--resources={RESOURCES}")]);
    command.env_clear().env("TMPDIR", folder.path()).env("TOKIO_CONSOLE_BIND", bind);
    command.env("TOKIO_CONSOLE_PUBLISH_INTERVAL", "250ms").stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[derive(Debug, Default)]
struct Seen {
    task: Task,
    stats: Stats,
    /// For how many updates in a row it has had no waker.
    without_waker: u32,
}

impl Seen {
    fn field(&self, name: &str) -> Option<&Value> {
        let field = self.task.fields.iter().find(|field| field.name == Some(Name::StrName(name.into())));
        field?.value.as_ref()
    }

    fn text(&self, name: &str) -> &str {
        match self.field(name) {
            Some(Value::DebugVal(text) | Value::StrVal(text)) => text,
            _ => "",
        }
    }

    /// What tokio-console would say of it now.
    fn warnings(&mut self) -> Vec<&'static str> {
        let (stats, polls) = (self.stats, self.stats.poll_stats.unwrap_or_default());
        let [started, ended, woken] = [polls.last_poll_started, polls.last_poll_ended, stats.last_wake]
            .map(|time| SystemTime::try_from(time?).ok());
        let is_idle = stats.dropped_at.is_none() && polls.polls > 0 && started <= ended && woken <= started;
        // An update's counters are not read at one instant, so a single sighting proves nothing.
        self.without_waker =
            if is_idle && stats.waker_clones <= stats.waker_drops { self.without_waker + 1 } else { 0 };
        let busy = polls.busy_time.and_then(|time| Duration::try_from(time).ok()).unwrap_or_default();
        let is_future = self.text("kind") == "task";
        let Some(&Value::U64Val(size)) = self.field("size.bytes") else { panic!("no size: {self:?}") };
        let checks = [
            ("lost its waker", is_future && self.without_waker > 2),
            ("never yielded", is_future && polls.polls == 1 && busy >= LONG_FIRST_POLL),
            ("mostly wakes itself", stats.self_wakes * 2 > stats.wakes),
            ("is large", size >= LARGE_FUTURE_BYTES),
            ("was boxed by the runtime", self.field("original_size.bytes").is_some()),
        ];
        checks.into_iter().filter_map(|(warning, applies)| applies.then_some(warning)).collect()
    }
}

#[tokio::test]
async fn every_actor_is_named_and_none_draws_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Running(stress("127.0.0.1:0", &folder).spawn().unwrap());
    let mut said = BufReader::new(run.0.stderr.take().unwrap()).lines();
    let first = said.next().unwrap().unwrap();
    let address = first.split_whitespace().find(|word| word.starts_with("http://")).expect(&first);
    let mut console = InstrumentClient::connect(address.to_owned()).await.unwrap();
    let mut updates = console.watch_updates(InstrumentRequest {}).await.unwrap().into_inner();

    let (mut tasks, mut warnings) = (HashMap::<u64, Seen>::new(), BTreeSet::new());
    while let Ok(Some(update)) = updates.message().await {
        let update = update.task_update.unwrap();
        assert_eq!(update.dropped_events, 0);
        tasks.extend(update.new_tasks.into_iter().map(|task| (task.id.unwrap().id, Seen { task, ..Seen::default() })));
        for (id, stats) in update.stats_update {
            tasks.entry(id).and_modify(|seen| seen.stats = stats);
        }
        for seen in tasks.values_mut() {
            let found = seen.warnings();
            let name = format!("{} {:?} {:?}", seen.text("kind"), seen.text("task.name"), seen.task.location);
            warnings.extend(found.into_iter().map(|warning| format!("{name} {warning}")));
        }
    }
    assert!(run.0.wait().unwrap().success());
    assert_eq!(warnings, BTreeSet::new());

    let futures = tasks.values().filter(|seen| seen.text("kind") == "task" && seen.stats.wakes > 0);
    let names: BTreeSet<&str> = futures.map(|seen| seen.text("task.name")).collect();
    let resources = (0..RESOURCES).map(|index| format!("r{index}"));
    for name in resources.chain(["scheduler".into(), "snapshot-writer".into()]) {
        assert!(names.contains(&*name), "{name} is not among {names:?}");
    }
    assert!(!names.contains(""), "a task has no name");
}

#[test]
fn the_address_must_be_a_free_one_on_loopback() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = taken.local_addr().unwrap();
    let everywhere = format!("0.0.0.0:{}", taken.port());
    for (bind, why) in [(&*everywhere, "loopback"), ("6669", "loopback"), (&taken.to_string(), "cannot serve")] {
        let output = stress(bind, &folder).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(why), "{bind}: {said}");
    }
}
