//! `SIGKILL` at random moments of a module's runs, which are given secrets. `STEPWRIGHT_TEST_KILLS` is how many.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;

use crate::folder::Folder;

const CANARY: &str = "canary-7f3a9c";
const SECRETS: &str = "--var key=canary-7f3a9c-key --var token=canary-7f3a9c-token";

const ROOT: &str = r#"
terraform {
  required_providers {
    lab = { source = "stepwright/lab" }
  }
}
variable "edition" {}
variable "key" { sensitive = true }
variable "token" { ephemeral = true }
provider "lab" { token = var.token }
module "site" {
  source  = "./site"
  count   = 3
  name    = "${count.index}-${var.edition}"
  key     = var.key
  token   = var.token
}
output "keys" {
  value     = module.site[*].key
  sensitive = true
}
"#;

/// Each edition has files of its own, in both orders of replacement.
const SITE: &str = r#"
terraform {
  required_providers {
    lab = { source = "stepwright/lab" }
  }
}
variable "name" {}
variable "key" {}
variable "token" { ephemeral = true }
resource "lab_note" "base" {
  path     = "out/base-${var.name}"
  text     = "key ${var.key}"
  password = var.token
}
resource "local_file" "user" {
  count    = 2
  filename = "out/user${count.index}-${var.name}"
  content  = lab_note.base.text
}
resource "local_file" "first" {
  filename = "out/first-${var.name}"
  content  = var.name
  lifecycle { create_before_destroy = true }
}
output "key" { value = lab_note.base.text }
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_killed_run_loses_no_file_and_shows_no_secret() {
    let kills: usize = std::env::var("STEPWRIGHT_TEST_KILLS").map_or(10, |it| it.parse().unwrap());
    let folder = Folder::new(&[("main.tf", ROOT), ("site/main.tf", SITE)]).with_providers();
    let (mut random, mut killed, mut cut_creates) = (Rng::with_seed(1), 0, 0);
    for edition in 0.. {
        let up = format!("up --yes --var edition={edition} {SECRETS} --events ../events --trace ../trace");
        killed += usize::from(run_and_kill(&folder, &up, &mut random));
        require_no_canary(&folder, "");
        folder.ours("state check").ok();
        let (listed, recorded) = (folder.ours("state list --json").json(), folder.ours("state export").ok());
        for file in made(&folder) {
            assert!(recorded.contains(&format!("\"{file}\"")), "edition {edition}: the state has lost {file}");
        }
        // What the state says was begun is made again over whatever is there.
        for entry in listed.as_array().unwrap().iter().filter(|it| it["status"] == "creating") {
            folder.ours(&format!("state resolve {} --absent", entry["name"].as_str().unwrap())).ok();
            cut_creates += 1;
        }
        let ended = folder.ours(&up);
        require_no_canary(&folder, &format!("{ended:?}{recorded}"));
        ended.ok();
        let names =
            (0..3).flat_map(|site| ["base", "first", "user0", "user1"].map(|it| format!("out/{it}-{site}-{edition}")));
        assert_eq!(made(&folder), names.collect(), "edition {edition}");
        if killed >= kills && cut_creates > 0 {
            break;
        }
    }
    assert!(folder.files("out").values().any(|text| text.contains(CANARY)), "the secret did reach the provider");
    folder.ours(&format!("preview --var edition=x {SECRETS} --save-plan ../plan")).ok();
    let shown =
        ["show ../plan", "show ../plan --json", "show ../plan --format terraform", "output", "state history", "graph"];
    require_no_canary(&folder, &shown.map(|command| folder.ours(command).ok()).concat());
    for command in ["state export --show-secrets", "show ../plan --format terraform --show-secrets"] {
        let revealed = folder.ours(command).ok();
        assert!(revealed.contains("canary-7f3a9c-key") && !revealed.contains("canary-7f3a9c-token"), "{command}");
    }
    println!("{killed} kills, which cut {cut_creates} creates off");
}

/// Says whether the signal came before the run's end.
fn run_and_kill(folder: &Folder, arguments: &str, random: &mut Rng) -> bool {
    let mut child = folder.stepwright(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.by_ref().take(random.usize(1..24)).for_each(|line| assert!(!line.contains(CANARY), "{line}"));
    std::thread::sleep(Duration::from_micros(random.u64(..3000)));
    child.kill().unwrap();
    child.wait().unwrap().signal().is_some()
}

fn made(folder: &Folder) -> BTreeSet<String> {
    folder.files("out").into_keys().map(|path| path.display().to_string()).collect()
}

fn require_no_canary(folder: &Folder, printed: &str) {
    assert!(!printed.contains(CANARY), "{printed}");
    for (path, text) in
        [".stepwright", "../events", "../trace", "../plan", "../home"].into_iter().flat_map(|it| folder.files(it))
    {
        assert!(!text.contains(CANARY), "{} has the secret", path.display());
    }
}
