//! Generated configurations and edits, under both tools. `STEPWRIGHT_SEQUENCES` is how many, or a range such as `7..8`.

use std::ops::Range;
use std::path::PathBuf;

use serde_json::Value;

use crate::generator::Configuration;
use crate::twins::Twins;

const EDITS: usize = 3;

fn seeds() -> Range<u64> {
    let text = std::env::var("STEPWRIGHT_SEQUENCES").unwrap_or_else(|_| "12".into());
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn plans_and_files_agree_with_opentofu() {
    let (mut compared, mut lost, mut ended_early) = (0, 0, 0);
    for seed in seeds() {
        let (mut configuration, twins) = (Configuration::new(seed), Twins::new());
        for edit in 0..=EDITS {
            configuration.files().for_each(|(name, text)| twins.write(&name, &text));
            let mut flags = configuration.flags();
            // OpenTofu refuses targets that leave a move out, where Stepwright leaves the move for a later run.
            let tried = twins.try_their_plan(&flags);
            if tried.errors.contains("Moved resource instances excluded by targeting") {
                flags.clear();
                twins.try_their_plan(&flags).ok();
            } else {
                tried.ok();
            }
            println!("seed {seed}, edit {edit} {flags}");
            twins.match_their_plan(&flags);
            compared += 1;
            let [ours, theirs] = twins.apply(&flags);
            theirs.ok();
            let missing = restore_what_opentofu_lost(&twins);
            lost += missing.len();
            // An object that must be created first may take the name of one that is deleted afterwards. Stepwright says so.
            if ours.errors.contains("has vanished") {
                let [own, expected] = twins.made();
                let is_fair = |name: &PathBuf| own.contains_key(name) || missing.contains(name);
                assert!(
                    expected.keys().all(is_fair) && !missing.is_empty(),
                    "OpenTofu lost only {missing:?}: {}",
                    ours.errors
                );
                ended_early += 1;
                break;
            }
            ours.ok();
            twins.require_same_files();
            configuration.edit();
        }
    }
    println!("{compared} plans agreed; OpenTofu lost {lost} files; {ended_early} sequences ended where both lost one");
}

/// OpenTofu may delete an old file after it has made a new one of the same name. Its own state says what it should have.
fn restore_what_opentofu_lost(twins: &Twins) -> Vec<PathBuf> {
    let Ok(text) = std::fs::read_to_string(twins.theirs.path("terraform.tfstate")) else { return Vec::new() };
    let state: Value = serde_json::from_str(&text).unwrap();
    let files = state["resources"].as_array().unwrap().iter().filter(|it| it["type"] == "local_file");
    let files = files.flat_map(|it| it["instances"].as_array().unwrap()).map(|it| &it["attributes"]);
    let expected = files.map(|it| (it["filename"].as_str().unwrap(), it["content"].as_str().unwrap()));
    let present = twins.theirs.files("out");
    let lost: Vec<_> = expected.filter(|(name, _)| !present.contains_key(&PathBuf::from(name))).collect();
    lost.iter().for_each(|(name, content)| twins.theirs.write(name, content));
    lost.iter().map(|(name, _)| name.into()).collect()
}
