//! Finding and starting provider binaries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Project, installed_plugins};

const RANDOM: &str = "registry.terraform.io/hashicorp/random";
const PETS: &str = r#"
name: demo
config:
  words: {type: integer, default: 2}
resources:
  pet: {type: random_pet, properties: {length: "${words}"}}
  tag: {type: random_id, properties: {byte_length: 4, keepers: {pet: "${pet.id}"}}}
"#;

pub(crate) fn first_in(folder: &Path) -> PathBuf {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

/// Installs the random provider as `version`, behind a script that logs each start in `starts.log`.
fn install_logged(project: &mut Project, version: &str) {
    let platform = first_in(&first_in(&installed_plugins().join(RANDOM)));
    project.plugins = project.path("plugins");
    let folder = project.plugins.join(RANDOM).join(version).join(platform.file_name().unwrap());
    fs::create_dir_all(&folder).unwrap();
    let (log, real) = (project.path("starts.log"), first_in(&platform));
    project.write("script", &format!("#!/bin/sh\necho {version} >> {log:?}\nexec {real:?}\n"));
    // Copied by another process: a file that this one has had open for writing may be too busy to run.
    let mut install = Command::new("install");
    assert!(
        install.arg(project.path("script")).arg(folder.join("terraform-provider-random")).status().unwrap().success()
    );
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_provider_starts_once_for_each_command() {
    let mut project = Project::new(PETS);
    install_logged(&mut project, "1.0.0");
    for command in ["up --yes", "up --yes", "up --yes --refresh --config words=3", "refresh --yes", "destroy --yes"] {
        project.write("starts.log", "");
        project.ok(command);
        assert_eq!(project.read("starts.log"), "1.0.0\n", "{command}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn another_version_of_a_provider_replaces_nothing() {
    let pinned = |version: &str| format!("{PETS}plugins:\n  random: {{version: \"{version}\"}}\n");
    let mut project = Project::new(&pinned("1.0.0"));
    install_logged(&mut project, "1.0.0");
    install_logged(&mut project, "2.0.0");
    project.ok("up --yes");
    let before = project.resources();

    project.write("Stepwright.yaml", &pinned("2.0.0"));
    project.write("starts.log", "");
    assert_eq!(project.changes("up --yes"), [""; 0]);
    assert_eq!(project.read("starts.log"), "2.0.0\n");
    assert_eq!(project.resources(), before);

    fs::remove_dir_all(project.plugins.join(RANDOM).join("1.0.0")).unwrap();
    project.assert_up_to_date("");
    assert_eq!(project.changes("destroy --yes"), ["delete pet", "delete tag"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_missing_provider_says_how_to_install_it_and_a_folder_from_tofu_init_will_do() {
    let mut project = Project::new(PETS);
    project.plugins = project.path("nothing");
    let error = project.fails("up --yes");
    assert!(error.contains("stepwright install") && error.contains("hashicorp/random"), "{error}");
    assert!(project.resources().is_empty());

    project.tofu_init("");
    assert_eq!(project.changes("--plugin-dir .terraform/providers up --yes"), ["create pet", "create tag"]);
}
