//! Running the binary.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

/// A command that has been started. Dropping it kills it.
pub(crate) struct Running {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Running { child, stdout, stderr }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for something that must happen while the command runs.
    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, happened: impl Fn(&Running) -> bool) {
        eventually(what, || {
            let ended = self.child.try_wait().unwrap().is_some();
            let happened = happened(self);
            assert!(happened || !ended, "the command ended before {what}:\n{}", self.said());
            happened
        });
    }

    #[track_caller]
    pub(crate) fn until_it_says(&mut self, words: &str) {
        self.until(words, |running| running.said().contains(words));
    }

    pub(crate) fn finish(mut self) -> Ended {
        let code = self.child.wait().unwrap().code();
        Ended { code, stdout: text_of(self.stdout.path()), stderr: self.said() }
    }

    fn said(&self) -> String {
        text_of(self.stderr.path())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn succeeds(self) -> Ended {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn fails(self, words: &str) -> Ended {
        assert_eq!(self.code, Some(1), "{}\n{}", self.stdout, self.stderr);
        self.says(words)
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Ended {
        assert!(self.stderr.contains(words), "it did not say {words:?}:\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

pub(crate) fn run(command: &mut Command) -> Ended {
    Running::start(command).finish()
}

/// The limit is there to end a hang, and is far beyond what a loaded machine needs.
#[track_caller]
pub(crate) fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(300), "gave up waiting: {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Empty if there is no such file.
pub(crate) fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}
