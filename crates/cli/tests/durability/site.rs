//! A project of its own, with one stack in a store.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use stepwright::store::Store;
use stepwright::{Engine, PastRun, Snapshot, Stack};
use stepwright_store::Options;
use tempfile::TempDir;

use crate::backend::{Backend, block_on};
use crate::process::{Ended, Running, run, text_of};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_stepwright");
pub(crate) const UP: &str = "up --yes --skip-preview";
/// The name that every program here must have.
const PROJECT: &str = "site";

pub(crate) struct Site {
    /// Holds the project, and the home and temporary folders of the commands.
    pub root: TempDir,
    pub stack: String,
    /// The whole environment of a command.
    pub variables: BTreeMap<&'static str, String>,
}

impl Site {
    pub(crate) fn new(backend: &Backend, program: &str) -> Site {
        static SITES: AtomicUsize = AtomicUsize::new(0);
        let root = TempDir::new().unwrap();
        let folder = |name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).display().to_string()
        };
        folder("project");
        let mut variables = BTreeMap::from([
            ("HOME", folder("home")),
            ("TMPDIR", folder("tmp")),
            ("STEPWRIGHT_STATE", backend.location()),
            ("STEPWRIGHT_PASSPHRASE", "correct horse".into()),
        ]);
        variables.extend(backend.environment());
        for inherited in ["PATH", "STEPWRIGHT_PLUGIN_DIR"] {
            variables.extend(std::env::var(inherited).map(|value| (inherited, value)));
        }
        let site = Site { root, stack: format!("s{}", SITES.fetch_add(1, Ordering::Relaxed)), variables };
        site.write("Stepwright.yaml", program);
        site
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.root.path().join("project")
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        fs::write(self.folder().join(file), text).unwrap();
    }

    pub(crate) fn read(&self, file: &str) -> String {
        text_of(&self.folder().join(file))
    }

    pub(crate) fn has(&self, file: impl AsRef<Path>) -> bool {
        self.folder().join(file).exists()
    }

    /// Any program, in the project's folder and environment.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder()).env_clear().envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// The binary, with the words of `line` as its arguments.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(["--stack", &self.stack]).args(line.split_whitespace());
        command
    }

    pub(crate) fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    pub(crate) fn run(&self, line: &str) -> Ended {
        run(&mut self.command(line))
    }

    pub(crate) async fn store(&self) -> Arc<dyn Store> {
        let options = Options::new().environment(self.variables.clone());
        stepwright_store::open_with(&self.variables["STEPWRIGHT_STATE"], self.folder(), &options).await.unwrap()
    }

    async fn open(&self) -> Stack {
        Engine::builder().store(self.store().await).build().unwrap().stack(PROJECT, &self.stack).unwrap()
    }

    /// The stored state, which must open and be whole.
    pub(crate) fn snapshot(&self) -> Snapshot {
        let snapshot = block_on(async { self.open().await.snapshot_without_secrets().await.unwrap() });
        snapshot.check().unwrap();
        snapshot
    }

    pub(crate) fn history(&self) -> Vec<PastRun> {
        block_on(async { self.open().await.history().await.unwrap() })
    }

    /// The names of the stored resources, sorted, each followed by `?` if it has a change pending.
    pub(crate) fn stored(&self) -> Vec<String> {
        let snapshot = self.snapshot();
        let resources = snapshot.entries().filter(|entry| !entry.urn.is_provider());
        let mut names: Vec<String> =
            resources.map(|entry| format!("{}{}", entry.urn.name(), entry.pending.map_or("", |_| "?"))).collect();
        names.sort();
        names
    }

    /// The command lines of the processes that work in the project's folder, as providers do.
    pub(crate) fn processes(&self) -> Vec<String> {
        let folder = self.folder().canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten().map(|item| item.path());
        let here = all.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|it| it == folder));
        here.map(|process| text_of(&process.join("cmdline"))).collect()
    }
}
