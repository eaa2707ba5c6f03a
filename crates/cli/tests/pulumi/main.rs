//! Real Pulumi programs, through the real binary.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value as Json;
use tempfile::TempDir;

const PASSWORD: &str = "hunter2-is-secret";

/// A copy of one of the programs beside this file.
struct Site {
    folder: TempDir,
    /// All that the binary has printed.
    printed: String,
}

impl Site {
    fn new(language: &str) -> Site {
        let folder = TempDir::new().unwrap();
        for file in listing(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pulumi").join(language)) {
            fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        // The peers keep Node's packages beside the conda environment that holds the providers.
        let plugins = PathBuf::from(env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers are installed"));
        std::os::unix::fs::symlink(plugins.join("../../node/node_modules"), folder.path().join("node_modules"))
            .unwrap();
        fs::write(folder.path().join("Pulumi.dev.yaml"), format!("config:\n  site:password: {PASSWORD}\n")).unwrap();
        Site { folder, printed: String::new() }
    }

    /// The standard output of a command, which must exit with `status`.
    fn run(&mut self, line: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stepwright"));
        command.args(line.split(' ')).current_dir(&self.folder).env("PULUMI_HOME", self.folder.path());
        for name in ["STEPWRIGHT_STATE", "STEPWRIGHT_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE"] {
            command.env_remove(name);
        }
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{stdout}\n{stderr}");
        self.printed.extend([&*stdout, &stderr]);
        stdout
    }

    /// The steps of a command that change something, sorted.
    fn changes(&mut self, line: &str) -> Vec<String> {
        let report: Json = self.run(&format!("{line} --json"), 0).parse().unwrap();
        let steps = report["steps"].as_array().unwrap().iter().filter(|step| step["op"] != "same");
        let mut steps: Vec<_> = steps.map(|step| format!("{} {}", step["op"], step["name"]).replace('"', "")).collect();
        steps.sort();
        steps
    }

    /// The files that the dynamic provider has made, with their text.
    fn pages(&self) -> BTreeMap<PathBuf, String> {
        let pages = listing(self.folder.path()).into_iter().filter(|file| file.extension() == Some(OsStr::new("page")));
        pages.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
    }

    fn only_page(&self) -> (PathBuf, String) {
        let [page] = Vec::from_iter(self.pages()).try_into().unwrap();
        page
    }

    fn assert_hidden(&self, secret: &str) {
        assert!(!self.printed.contains(secret), "{}", self.printed);
        let (mut open, mut files) = (vec![self.folder.path().join(".stepwright")], 0);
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

fn listing(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn lives_a_whole_life(language: &str) {
    let mut site = Site::new(language);
    let created = ["create page", "create pet", "create site", "create token"];
    assert_eq!(site.changes("preview"), created);
    assert!(site.pages().is_empty());
    assert_eq!(site.changes("up --yes --skip-preview"), created);
    let (path, text) = site.only_page();
    let token = text.strip_prefix(&format!("hello {PASSWORD} ")).unwrap();
    assert_eq!(site.changes("up --yes --skip-preview"), [""; 0]);

    assert_eq!(site.changes("up --yes --config greeting=bye"), ["update page"]);
    assert_eq!(site.only_page(), (path.clone(), text.replace("hello", "bye")));

    let replaced =
        ["create-replacement", "delete-replaced", "replace"].map(|op| [format!("{op} page"), format!("{op} pet")]);
    assert_eq!(site.changes("up --yes --config words=2"), replaced.concat());
    assert_ne!(site.only_page().0, path);
    assert!(site.run("output --json", 0).contains("[secret]"));
    site.assert_hidden(PASSWORD);
    site.assert_hidden(token);

    assert_eq!(site.changes("destroy --yes --config words=2"), created.map(|step| step.replace("create", "delete")));
    assert!(site.pages().is_empty());
    site.assert_hidden(PASSWORD);
}

fn deletes_nothing_when_it_goes_wrong(language: &str) {
    let mut site = Site::new(language);
    site.run("up --yes --skip-preview", 0);
    let before = (site.only_page(), site.run("state list --json", 0));
    for (fault, message) in [("throw", "thrown on purpose"), ("kill", "SIGKILL"), ("fail", "no/such/folder")] {
        let report = site.run(&format!("up --yes --skip-preview --json --config fault={fault}"), 1);
        assert!(report.contains(message), "{report}");
        assert_eq!((site.only_page(), site.run("state list --json", 0)), before, "{fault}");
    }
    site.assert_hidden(PASSWORD);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn python_lives_a_whole_life() {
    lives_a_whole_life("python");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn typescript_lives_a_whole_life() {
    lives_a_whole_life("typescript");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn python_deletes_nothing_when_it_goes_wrong() {
    deletes_nothing_when_it_goes_wrong("python");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn typescript_deletes_nothing_when_it_goes_wrong() {
    deletes_nothing_when_it_goes_wrong("typescript");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_stack_leaves_as_a_checkpoint_and_comes_back() {
    let mut site = Site::new("python");
    site.run("up --yes --skip-preview", 0);
    site.run("state export --format pulumi", 1);
    let checkpoint = site.run("state export --format pulumi --show-secrets", 0);
    fs::remove_dir_all(site.folder.path().join(".stepwright")).unwrap();

    fs::write(site.folder.path().join("stack.json"), &checkpoint[..checkpoint.len() / 2]).unwrap();
    site.run("state import stack.json", 1);
    assert!(site.printed.contains("cut short"), "{}", site.printed);
    fs::write(site.folder.path().join("stack.json"), &checkpoint).unwrap();
    site.run("state import stack.json", 0);
    site.run("state check", 0);
    assert_eq!(site.changes("preview"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn create_first_holds_though_the_sdk_declares_it_late() {
    // The SDK declares a resource only once those that it is made from have been answered.
    let program = |source: &str| {
        format!(
            "import pulumi
base = pulumi.CustomResource('random_pet', 'base', {{'prefix': pulumi.Config().require('word')}})
middle = pulumi.CustomResource('random_pet', 'middle', {{'prefix': base.id}})
first = pulumi.ResourceOptions(delete_before_replace=False)
pulumi.CustomResource('random_pet', 'front', {{'prefix': {source}.id}}, first)
"
        )
    };
    for (source, way) in [("base", ""), ("middle", ""), ("base", " --skip-preview"), ("middle", " --skip-preview")] {
        let mut site = Site::new("python");
        fs::write(site.folder.path().join("__main__.py"), program(source)).unwrap();
        site.run("up --yes --config word=old", 0);
        let report: Json = site.run(&format!("up --yes --json --config word=new{way}"), 0).parse().unwrap();
        let steps = report["steps"].as_array().unwrap().iter().filter(|step| step["name"] == "front");
        let halves: Vec<_> = steps.map(|step| step["op"].as_str().unwrap()).filter(|op| *op != "replace").collect();
        assert_eq!(halves, ["create-replacement", "delete-replaced"], "{source}{way}");
    }
}
