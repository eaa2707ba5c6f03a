//! A scratch folder of Terraform files, and the two tools in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder {
    scratch: TempDir,
    /// Added to the environment of each command.
    pub(crate) environment: Vec<(String, OsString)>,
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) status: Option<i32>,
    pub(crate) output: String,
    pub(crate) errors: String,
}

impl Ended {
    pub(crate) fn of(mut command: Command) -> Ended {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended { status: output.status.code(), output: text(output.stdout), errors: text(output.stderr) }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.output, self.errors);
        self.output
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The standard error of a command that must have failed, and said this.
    #[track_caller]
    pub(crate) fn fails_with(self, words: &str) -> String {
        assert!(
            self.status == Some(1) && self.errors.contains(words),
            "expected {words:?}: {}{}",
            self.output,
            self.errors
        );
        self.errors
    }
}

/// A failed test leaves its folder to be looked at.
impl Drop for Folder {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.scratch.disable_cleanup(true);
            println!("kept {}", self.path("").display());
        }
    }
}

impl Folder {
    pub(crate) fn new(files: &[(&str, &str)]) -> Folder {
        let folder = Folder { scratch: tempfile::tempdir().unwrap(), environment: Vec::new() };
        fs::create_dir(folder.path("")).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// Lets both tools find the installed providers, which OpenTofu looks for under another host's name.
    pub(crate) fn with_providers(mut self) -> Folder {
        let installed = std::env::var_os("STEPWRIGHT_PLUGIN_DIR")
            .expect("STEPWRIGHT_PLUGIN_DIR is not set: run scripts/test-peers");
        let (host, mirror) = (Path::new(&installed).join("registry.terraform.io"), self.path("../mirror"));
        // OpenTofu follows no link above a platform's folder.
        let platforms =
            (0..4).fold(vec![host.clone()], |folders, _| folders.iter().flat_map(|it| entries(it)).collect());
        for platform in platforms {
            let link = mirror.join("registry.opentofu.org").join(platform.strip_prefix(&host).unwrap());
            fs::create_dir_all(link.with_file_name("")).unwrap();
            std::os::unix::fs::symlink(platform, link).unwrap();
        }
        self.write("../tofurc", &format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}\n"));
        self.environment.push(("TF_CLI_CONFIG_FILE".into(), self.path("../tofurc").into()));
        self.environment.push(("STEPWRIGHT_PLUGIN_DIR".into(), installed));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("work").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file at or below a path, with its text.
    pub(crate) fn files(&self, name: &str) -> BTreeMap<PathBuf, String> {
        let (mut open, mut files) = (vec![self.path(name)], BTreeMap::new());
        while let Some(path) = open.pop() {
            if path.is_dir() {
                open.extend(entries(&path));
            } else if let Ok(bytes) = fs::read(&path) {
                files.insert(path.strip_prefix(self.path("")).unwrap().into(), String::from_utf8_lossy(&bytes).into());
            }
        }
        files
    }

    pub(crate) fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path("../home"))
            .env("CHECKPOINT_DISABLE", "1");
        command.envs(self.environment.iter().cloned());
        command
    }

    pub(crate) fn stepwright(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_stepwright"), arguments)
    }

    pub(crate) fn ours(&self, arguments: &str) -> Ended {
        Ended::of(self.stepwright(arguments))
    }

    pub(crate) fn ours_with_input(&self, arguments: &str, input: &str) -> Ended {
        self.write("../input", input);
        let mut command = self.stepwright(arguments);
        command.stdin(fs::File::open(self.path("../input")).unwrap());
        Ended::of(command)
    }

    pub(crate) fn tofu(&self, arguments: &str) -> Ended {
        let mut command = self.command("tofu", arguments);
        command.env("TF_CLI_ARGS", "-no-color").env("TF_INPUT", "0");
        // These halve what a small run costs it.
        command.env("TF_DISABLE_PLUGIN_TLS", "1").env("GOGC", "800");
        Ended::of(command)
    }

    /// The names in the state.
    pub(crate) fn resources(&self) -> Vec<String> {
        let listed = self.ours("state list --json").json();
        listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}
