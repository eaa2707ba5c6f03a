//! Holders in processes of their own: this test binary, run again with a job to do.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use stepwright::store::{Batch, Store};

use crate::world::{World, commit_with_retries, kind, put, row, wait_for_lock};

/// Killed when dropped.
pub(crate) struct Worker {
    process: Child,
    /// Its standard error, since the test harness writes to its standard output.
    lines: Lines<BufReader<ChildStderr>>,
}

impl Worker {
    pub(crate) fn start(world: &World, lease: &str, job: &str) -> Worker {
        // With the signal ignored, a write past the limit on file size fails as on a full disk.
        let mut process = Command::new("/bin/sh")
            .args(["-c", r#"trap '' XFSZ; exec "$0" --exact shared::memory_conforms --nocapture"#])
            .arg(env::current_exe().unwrap())
            .env_clear()
            .envs(world.environment())
            .envs([("WORKER_STORE", world.location(lease)), ("WORKER_JOB", job.into())])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Worker { lines: BufReader::new(process.stderr.take().unwrap()).lines(), process }
    }

    pub(crate) fn next_line(&mut self) -> String {
        self.lines.next().expect("the worker has ended").unwrap()
    }

    /// Waits for it to succeed, and returns what else it said.
    pub(crate) fn finish(&mut self) -> Vec<String> {
        let said = self.lines.by_ref().map(Result::unwrap).collect();
        assert!(self.process.wait().unwrap().success(), "the worker failed: {said:#?}");
        said
    }

    pub(crate) fn stall(&self) {
        kill_process(Pid::from_child(&self.process), Signal::STOP).unwrap();
    }

    pub(crate) fn wake(&self) {
        kill_process(Pid::from_child(&self.process), Signal::CONT).unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In a worker, does the job and ends the process.
pub(crate) async fn act_if_worker() {
    let Ok(job) = env::var("WORKER_JOB") else { return };
    let store = stepwright_store::open(&env::var("WORKER_STORE").unwrap(), "").await.unwrap();
    match job.split_once(' ').unwrap_or((&job, "")) {
        ("take-turns", marker) => take_turns(&*store, marker).await,
        ("write", bytes) => write_until_refused(&*store, bytes.parse().unwrap()).await,
        ("fill-the-disk", _) => fill_the_disk(&*store).await,
        _ => panic!("no such job: {job}"),
    }
    std::process::exit(0);
}

/// The marker file exists while someone holds the stack, so a second holder fails to make it.
async fn take_turns(store: &dyn Store, marker: &str) {
    for _ in 0..5 {
        let mut lease = wait_for_lock(store, "a").await;
        fs::File::create_new(marker).expect("nobody else holds the stack");
        let sequence = store.load("a", "").await.unwrap().sequence;
        lease.commit(put(sequence, "count", (sequence + 1).to_string())).await.unwrap();
        eprintln!("{}", sequence + 1);
        fs::remove_file(marker).unwrap();
        lease.release().await.unwrap();
    }
}

async fn write_until_refused(store: &dyn Store, bytes: usize) {
    let mut lease = wait_for_lock(store, "a").await;
    for sequence in store.load("a", "count").await.unwrap().sequence.. {
        let mut rows = vec![row("count", (sequence + 1).to_string())];
        rows.extend((0..10).map(|number| row(&format!("filler {number}"), vec![0; bytes / 10])));
        match commit_with_retries(&mut lease, Arc::new(Batch::new(sequence, rows, vec![]))).await {
            Ok(()) => eprintln!("{}", sequence + 1),
            Err(error) => return eprintln!("{:?}", error.kind()),
        }
    }
}

async fn fill_the_disk(store: &dyn Store) {
    let mut lease = store.lock("a", "test").await.unwrap();
    lease.commit(put(0, "small", "")).await.unwrap();
    let (room, large) = (getrlimit(Resource::Fsize), put(1, "large", vec![1; 500_000]));
    for limit in [Rlimit { current: Some(100_000), ..room }, room] {
        setrlimit(Resource::Fsize, limit).unwrap();
        let outcome = kind(lease.commit(large.clone()).await);
        eprintln!("{outcome:?} at {}", store.load("a", "").await.unwrap().sequence);
    }
}
