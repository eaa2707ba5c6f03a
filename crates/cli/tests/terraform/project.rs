//! A program in a scratch folder, and the commands that a user would run there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Project {
    folder: TempDir,
    pub(crate) plugins: PathBuf,
    pub(crate) environment: Vec<(&'static str, String)>,
}

pub(crate) fn installed_plugins() -> PathBuf {
    std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("STEPWRIGHT_PLUGIN_DIR is not set: run scripts/test-peers").into()
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Project {
    pub(crate) fn new(program: &str) -> Project {
        let project =
            Project { folder: tempfile::tempdir().unwrap(), plugins: installed_plugins(), environment: Vec::new() };
        project.write("Stepwright.yaml", program);
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command.env("HOME", self.path("home")).env_remove("XDG_CACHE_HOME").env_remove("XDG_DATA_HOME");
        command
    }

    pub(crate) fn stepwright(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_stepwright"), arguments);
        command.env("STEPWRIGHT_PLUGIN_DIR", &self.plugins);
        command.env_remove("STEPWRIGHT_STATE").env_remove("STEPWRIGHT_PASSPHRASE").envs(self.environment.clone());
        command
    }

    /// The standard output of a command that must succeed.
    pub(crate) fn ok(&self, arguments: &str) -> String {
        String::from_utf8(finish(self.stepwright(arguments), 0).stdout).unwrap()
    }

    /// The standard error of a command that must fail.
    pub(crate) fn fails(&self, arguments: &str) -> String {
        String::from_utf8(finish(self.stepwright(arguments), 1).stderr).unwrap()
    }

    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// What a run does, as `OP NAME` in order of name. A replacement counts once.
    pub(crate) fn changes(&self, arguments: &str) -> Vec<String> {
        let document = self.json(arguments);
        let steps = document["steps"].as_array().unwrap().iter();
        let steps = steps.map(|step| (step["name"].as_str().unwrap(), step["op"].as_str().unwrap()));
        let changes: BTreeMap<_, _> = steps
            .filter(|(_, op)| !["same", "refresh", "create-replacement", "delete-replaced"].contains(op))
            .collect();
        changes.iter().map(|(name, op)| format!("{op} {name}")).collect()
    }

    /// Whether any file of the state holds this text.
    pub(crate) fn state_holds(&self, text: &str) -> bool {
        let files =
            fs::read_dir(self.path(".stepwright")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    pub(crate) fn resources(&self) -> Vec<Value> {
        serde_json::from_value(self.json("state list")).unwrap()
    }

    pub(crate) fn assert_up_to_date(&self, options: &str) {
        let preview = self.json(&format!("preview --refresh --detailed-exitcode {options}"));
        assert_eq!(preview["drift"], Value::Array(Vec::new()));
    }

    /// The standard output of an OpenTofu command that must succeed.
    pub(crate) fn tofu(&self, arguments: &str) -> String {
        let mut command = self.command("tofu", arguments);
        command.env("TF_CLI_ARGS", "-no-color").env("TF_CLI_CONFIG_FILE", "/dev/null");
        String::from_utf8(finish(command, 0).stdout).unwrap()
    }

    /// Gives OpenTofu a configuration, and the installed random, tls and local providers.
    pub(crate) fn tofu_init(&self, configuration: &str) {
        let required = ["random", "tls", "local"]
            .map(|name| format!("{name} = {{ source = \"registry.terraform.io/hashicorp/{name}\" }}\n"));
        self.write(
            "main.tf",
            &format!("terraform {{\nrequired_providers {{\n{}}}\n}}\n{configuration}", required.concat()),
        );
        std::os::unix::fs::symlink(installed_plugins(), self.path("mirror")).unwrap();
        self.tofu("init -plugin-dir=mirror");
    }
}

fn finish(mut command: Command, status: i32) -> Output {
    let output = command.output().unwrap();
    let printed = [&output.stdout[..], &output.stderr].concat();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{}", String::from_utf8_lossy(&printed));
    output
}
