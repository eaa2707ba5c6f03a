//! A project in a folder of its own, and the binary run on it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value as Json;
use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "hunter2-is-secret";

/// What a generated SDK would give a program, for the plugins in `tests/pulumi-plugins`.
const PRELUDE: &str = r#"import pulumi
from pulumi import ResourceOptions as Options
def crate(name, opts=None, **inputs):
    return pulumi.CustomResource("depot:index/crate:Crate", name, {"address": None, "receipt": None, **inputs}, opts)
def shelf(name, opts=None, **inputs):
    return pulumi.ComponentResource("depot:index:Shelf", name, {"addresses": None, **inputs}, opts, remote=True)
def machine(name_, opts=None, **inputs):
    return pulumi.CustomResource("bridged:index/machine:Machine", name_, {"address": None, **inputs}, opts)
"#;

/// The folder is its `PULUMI_HOME` too.
pub(crate) struct Site {
    pub(crate) folder: TempDir,
    /// All that the binary has printed.
    pub(crate) printed: String,
    variables: Vec<(String, String)>,
}

impl Site {
    pub(crate) fn empty() -> Site {
        Site { folder: TempDir::new().unwrap(), printed: String::new(), variables: Vec::new() }
    }

    /// With Node's packages, and the plugins `depot` and `bridged`.
    pub(crate) fn with_plugins() -> Site {
        let site = Site::empty();
        symlink(peers().join("node/node_modules"), site.path("node_modules")).unwrap();
        fs::create_dir(site.path("plugins")).unwrap();
        for name in ["depot", "bridged"].map(|name| format!("resource-{name}-v1.0.0")) {
            symlink(peers().join("pulumi").join(&name), site.path("plugins").join(&name)).unwrap();
        }
        site
    }

    /// A copy of one of the programs beside this file.
    pub(crate) fn of(language: &str) -> Site {
        let site = Site::with_plugins();
        for file in listing(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pulumi").join(language)) {
            fs::copy(&file, site.folder.path().join(file.file_name().unwrap())).unwrap();
        }
        site.write("Pulumi.dev.yaml", &format!("config:\n  site:password: {PASSWORD}\n"));
        site
    }

    pub(crate) fn python(code: &str) -> Site {
        let mut site = Site::with_plugins();
        site.write("Pulumi.yaml", "name: site\nruntime: python\n");
        // Python would run the last program again if the next has its size and is written in the same second.
        site.set("PYTHONDONTWRITEBYTECODE", "1").program(code);
        site
    }

    pub(crate) fn program(&self, python: &str) {
        self.write("__main__.py", &format!("{PRELUDE}{python}\n"));
    }

    pub(crate) fn yaml(&self, sections: &str) {
        self.write("Pulumi.yaml", &format!("name: site\nruntime: yaml\n{sections}\n"));
    }

    /// Sets a variable of the environment, for all later commands.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> &mut Site {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub(crate) fn listed(&self, folder: &str) -> Vec<String> {
        let files = if self.path(folder).exists() { listing(&self.path(folder)) } else { Vec::new() };
        let mut names: Vec<String> = files.iter().map(|it| it.file_name().unwrap().to_str().unwrap().into()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stepwright"));
        command.args(line.split(' ')).current_dir(&self.folder).env("PULUMI_HOME", self.folder.path());
        command.env("XDG_CACHE_HOME", self.path("cache")).env("PULUMI_IGNORE_AMBIENT_PLUGINS", "true");
        for name in ["STEPWRIGHT_STATE", "STEPWRIGHT_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE", "GITHUB_TOKEN"] {
            command.env_remove(name);
        }
        command.envs(self.variables.clone());
        command
    }

    /// The standard output of a command, which must exit with `status`.
    #[track_caller]
    pub(crate) fn run(&mut self, line: &str, status: i32) -> String {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{stdout}\n{stderr}");
        self.printed.extend([&*stdout, &stderr]);
        stdout
    }

    /// Runs a command, which must exit with `status` and print `wanted`.
    #[track_caller]
    pub(crate) fn says(&mut self, line: &str, status: i32, wanted: &str) {
        let start = self.printed.len();
        self.run(line, status);
        assert!(self.printed[start..].contains(wanted), "{wanted:?} is not in:\n{}", &self.printed[start..]);
    }

    #[track_caller]
    pub(crate) fn fails(&mut self, line: &str, wanted: &str) {
        self.says(line, 1, wanted);
    }

    #[track_caller]
    pub(crate) fn json(&mut self, line: &str) -> Json {
        self.run(&format!("{line} --json"), 0).parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn outputs(&mut self) -> Json {
        self.json("output")
    }

    /// The stack, as a checkpoint.
    #[track_caller]
    pub(crate) fn checkpoint(&mut self) -> Json {
        self.run("state export --format pulumi --show-secrets", 0).parse().unwrap()
    }

    /// Starts the state afresh from its own checkpoint.
    #[track_caller]
    pub(crate) fn leave_and_come_back(&mut self) {
        let checkpoint = self.checkpoint();
        self.start_from(&checkpoint);
    }

    #[track_caller]
    pub(crate) fn start_from(&mut self, checkpoint: &Json) {
        self.write("stack.json", &checkpoint.to_string());
        fs::remove_dir_all(self.path(".stepwright")).unwrap();
        self.run("state import stack.json", 0);
    }

    /// The steps of a command that change something, sorted.
    #[track_caller]
    pub(crate) fn changes(&mut self, line: &str) -> Vec<String> {
        let report = self.json(line);
        let steps = report["steps"].as_array().unwrap().iter().filter(|step| step["op"] != "same");
        let mut steps: Vec<_> = steps.map(|step| format!("{} {}", step["op"], step["name"]).replace('"', "")).collect();
        steps.sort();
        steps
    }

    pub(crate) fn assert_hidden(&self, secret: &str) {
        assert!(!self.printed.contains(secret), "{}", self.printed);
        let (mut open, mut files) = (vec![self.path(".stepwright")], 0);
        while let Some(path) = open.pop() {
            if path.is_dir() {
                open.extend(listing(&path));
            } else {
                assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(secret), "{}", path.display());
                files += 1;
            }
        }
        assert!(files > 0);
    }
}

/// The folder of `scripts/install-peers`.
pub(crate) fn peers() -> PathBuf {
    PathBuf::from(env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers are installed")).join("../..")
}

pub(crate) fn go_source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/pulumi-plugins")
}

pub(crate) fn listing(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The three steps of a replacement, as [`Site::changes`] has them.
pub(crate) fn replacement(name: &str) -> [String; 3] {
    ["create-replacement", "delete-replaced", "replace"].map(|op| format!("{op} {name}"))
}
