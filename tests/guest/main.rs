//! The library as a guest in a service's process: a thousand runs, two stacks at a time, say nothing,
//! change nothing of the process's own, and leave nothing behind. Linux only, since `/proc` tells.

use std::alloc::System;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use stepwright::{Engine, EngineBuilder, ErrorKind, Stack, program};
use stepwright_builtin::Builtin;
use stepwright_store::Sqlite;
use stepwright_terraform::Terraform;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const IS_HOST: &str = "STEPWRIGHT_TEST_HOST";
/// Written to both streams before and after the library's work.
const FENCE: &str = "<fence>";
/// Each has five runs on each of two stacks.
const ROUNDS: usize = 100;
/// Far less than a run allocates, and more than the runtime's own tables vary by.
const MOST_KEPT_BYTES_A_RUN: usize = 64;

/// A type, an input whose change replaces it, and that input's value in each round.
#[derive(Clone, Copy)]
struct Subject {
    type_name: &'static str,
    input: &'static str,
    value: fn(usize) -> stepwright::Value,
}

#[test]
fn with_commands() {
    let value = |round| format!("echo {round}; echo noise >&2").into();
    let subject = Subject { type_name: "builtin:Command", input: "create", value };
    in_a_process_of_its_own("with_commands", Engine::builder().provider("builtin", Builtin), subject);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn with_a_terraform_provider() {
    let plugins = Terraform::from_dir(env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers are installed"));
    let subject = Subject { type_name: "random_pet", input: "prefix", value: |round| round.to_string().into() };
    in_a_process_of_its_own("with_a_terraform_provider", Engine::builder().plugins(plugins), subject);
}

fn in_a_process_of_its_own(test: &str, engine: EngineBuilder, subject: Subject) {
    if env::var_os(IS_HOST).is_some() {
        return host(engine, subject);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    // With no `PATH`, there is no command-line tool to lean on.
    command.args(["--exact", "--include-ignored", "--nocapture", test]).env(IS_HOST, "1").env("PATH", "");
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
    for stream in [stdout, stderr] {
        assert!(stream.contains(&FENCE.repeat(2)), "the library printed: {stream}");
    }
}

#[tokio::main(worker_threads = 2)]
async fn host(engine: EngineBuilder, subject: Subject) {
    let (folder, habits) = (tempfile::tempdir().unwrap(), Habits::now());
    fence();
    let store = Sqlite::open(folder.path().join("state")).await.unwrap();
    let engine = engine.store(store).keep_providers(Duration::from_millis(1)).build().unwrap();
    let [one, two] = ["one", "two"].map(|name| engine.stack("guest", name).unwrap().in_folder(&folder));
    let rounds = async |count| {
        for round in 0..count {
            tokio::join!(life(&one, subject, round), life(&two, subject, round));
        }
    };

    rounds(5).await;
    eventually("the first runs' tasks and processes end", || Holdings::now().is_idle()).await;
    let (held, heap) = (Holdings::now(), heap_in_use());
    rounds(ROUNDS).await;
    eventually("no more is held than before", || Holdings::now().is_within(&held)).await;
    let kept = heap_in_use().saturating_sub(heap);
    assert!(kept < MOST_KEPT_BYTES_A_RUN * ROUNDS * 10, "{kept} bytes were kept");

    engine.shutdown().await;
    fence();
    assert_eq!(Habits::now(), habits);
}

/// A preview, a create, a change, a failure and a destroy.
async fn life(stack: &Stack, Subject { type_name, input, value }: Subject, round: usize) {
    let with = |input: &'static str, round| {
        program(move |cx| async move {
            cx.resource(type_name, "subject").set(input, value(round)).declare()?;
            Ok(())
        })
    };
    let plan = stack.preview(&with(input, round)).await.unwrap();
    stack.up(&with(input, round)).plan(plan).await.unwrap();
    assert!(stack.up(&with(input, round + 1)).await.unwrap().has_changes());
    assert_eq!(stack.up(&with("nonsense", round)).await.unwrap_err().kind(), ErrorKind::Invalid);
    stack.destroy().await.unwrap();
}

fn fence() {
    print!("{FENCE}");
    eprint!("{FENCE}");
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    assert!(timeout(Duration::from_secs(60), wait).await.is_ok(), "not true that {what}: {:?}", Holdings::now());
}

fn heap_in_use() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// What belongs to the process, and not to its guests.
#[derive(Debug, PartialEq)]
struct Habits {
    folder: PathBuf,
    environment: BTreeMap<OsString, OsString>,
    signals: Vec<String>,
}

impl Habits {
    fn now() -> Habits {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let is_disposition = |line: &&str| line.starts_with("SigCgt") || line.starts_with("SigIgn");
        let signals = status.lines().filter(is_disposition).map(Into::into).collect();
        Habits { folder: env::current_dir().unwrap(), environment: env::vars_os().collect(), signals }
    }
}

#[derive(Debug)]
struct Holdings {
    tasks: usize,
    descriptors: usize,
    children: usize,
}

impl Holdings {
    fn now() -> Holdings {
        let listed = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let own = format!("PPid:\t{}\n", std::process::id());
        let is_child = |process: &PathBuf| fs::read_to_string(process.join("status")).is_ok_and(|it| it.contains(&own));
        Holdings {
            tasks: Handle::current().metrics().num_alive_tasks(),
            descriptors: listed("/proc/self/fd").count(),
            children: listed("/proc").filter(is_child).count(),
        }
    }

    fn is_idle(&self) -> bool {
        (self.tasks, self.children) == (0, 0)
    }

    fn is_within(&self, earlier: &Holdings) -> bool {
        self.is_idle() && self.descriptors <= earlier.descriptors
    }
}
