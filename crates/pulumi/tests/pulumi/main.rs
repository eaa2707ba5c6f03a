//! Pulumi's programs, plugins and checkpoints, through the public API.

mod checkpoints;
mod descriptors;
mod direct;
mod plugins;
mod programs;

use std::path::Path;
use std::{env, fs};

use stepwright::store::Memory;
use stepwright::{Engine, Op, Program, Report, Stack};
use stepwright_pulumi::{Project, Pulumi};
use stepwright_terraform::Terraform;
use tempfile::TempDir;

/// The stack `demo/dev`, in a folder and a store of its own.
struct World {
    folder: TempDir,
    stack: Stack,
}

impl World {
    fn new() -> World {
        let folder = TempDir::new().unwrap();
        let terraform = Terraform::from_dir(env::var_os("STEPWRIGHT_PLUGIN_DIR").unwrap_or_default());
        let plugins = Pulumi::new(terraform).dir(folder.path().join("plugins"));
        let engine = Engine::builder().store(Memory::new()).plugins(plugins).build().unwrap();
        World { stack: engine.stack("demo", "dev").unwrap().in_folder(&folder), folder }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(&self, name: &str, text: &str) {
        let file = self.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn python(&self, code: &str) -> Project {
        self.write("Pulumi.yaml", "name: demo\nruntime: python\n");
        self.write("__main__.py", &format!("import pulumi\n{code}"));
        // Python would run the last program again if this one has its size and is written in the same second.
        _ = fs::remove_dir_all(self.path().join("__pycache__"));
        Project::load(self.path()).unwrap().unwrap()
    }

    /// Previews, and applies that plan.
    async fn deploy(&self, program: &Program) -> Report {
        let plan = self.stack.preview(program).await.unwrap();
        self.stack.up(program).plan(plan).await.unwrap()
    }

    /// Every diagnostic of an `up` that fails.
    async fn failure(&self, program: &Program) -> String {
        said(self.stack.up(program).await.unwrap_err().report().unwrap())
    }
}

fn said(report: &Report) -> String {
    report.diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

/// `OP NAME` for each step that changes a resource, in order.
fn changes(report: &Report) -> Vec<String> {
    let steps = report.steps.iter().filter(|step| step.op() != Op::Same && !step.urn().is_provider());
    steps.map(|step| format!("{} {}", step.op(), step.urn().name())).collect()
}

/// One of the checkpoints that Pulumi itself wrote, which are not part of the project.
fn recorded(name: &str) -> String {
    let data =
        env::var_os("STEPWRIGHT_OUTSIDE_DATA").expect("STEPWRIGHT_OUTSIDE_DATA is not set: see scripts/campaign");
    let file = Path::new(&data).join(format!("pulumi-checkpoints/{name}.json"));
    fs::read_to_string(&file).unwrap_or_else(|cause| panic!("{}: {cause}", file.display()))
}

#[track_caller]
fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
