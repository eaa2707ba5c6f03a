//! Generated configurations and edits, under both tools. `STEPWRIGHT_SEQUENCES` is how many, or a range such as `7..8`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::folder::Ended;
use crate::generator::Configuration;
use crate::plans::changing;
use crate::twins::Twins;

const EDITS: usize = 3;

fn seeds() -> Range<u64> {
    let text = std::env::var("STEPWRIGHT_SEQUENCES").unwrap_or_else(|_| "12".into());
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    start.parse().unwrap()..end.parse().unwrap()
}

/// How a sequence of edits ends.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Agreed,
    /// Some mixes of the two orders of replacement give OpenTofu's steps a cycle.
    OpenTofuCouldNotOrder,
    Differed,
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn plans_and_files_agree_with_opentofu() {
    let mut ends = BTreeMap::<End, Vec<u64>>::new();
    seeds().for_each(|seed| ends.entry(catch_unwind(|| follow(seed)).unwrap_or(End::Differed)).or_default().push(seed));
    ends.iter().for_each(|(end, seeds)| println!("{end:?}: {}", seeds.len()));
    assert_eq!(ends.get(&End::Differed), None);
    assert!(
        ends.get(&End::Agreed).map_or(0, Vec::len) >= seeds().count() * 2 / 3,
        "too few were compared to their end: {ends:?}"
    );
}

fn follow(seed: u64) -> End {
    let (mut configuration, twins) = (Configuration::new(seed), Twins::new());
    for edit in 0..=EDITS {
        configuration.files().for_each(|(name, text)| twins.write(&name, &text));
        let (flags, planned) = plan_with_opentofu(&twins, configuration.flags());
        println!("seed {seed}, edit {edit} {flags}");
        if planned.errors.contains("Error: Cycle: ") && planned.errors.contains("(destroy") {
            twins.ours.ours(&format!("preview {flags}")).ok();
            return End::OpenTofuCouldNotOrder;
        }
        planned.ok();
        let plan = twins.match_their_plan(&flags);
        let [ours, theirs] = twins.apply(&flags);
        theirs.ok();
        // Of a targeted plan, OpenTofu applies only what leads to a target that changes, which no delete of an old object
        // does. The rest must be named.
        let has_left_some = || {
            twins.theirs.read("terraform.tfstate").contains("\"deposed\"")
                || twins.theirs.tofu(&format!("plan -detailed-exitcode -refresh=false {flags}")).status == Some(2)
        };
        if flags.starts_with("--target") && has_left_some() {
            let resources =
                changing(&plan).into_iter().filter(|it| !it.starts_with("output.") && !it.ends_with("(deposed)"));
            let targets: String = resources.map(|address| format!(" --target={address}")).collect();
            twins.theirs.tofu(&format!("apply -auto-approve -refresh=false {flags}{targets}")).ok();
        }
        restore_what_opentofu_lost(&twins);
        ours.ok();
        twins.require_same_files();
        configuration.edit();
    }
    End::Agreed
}

/// Drops `flags` where the two tools are meant to differ on them.
fn plan_with_opentofu(twins: &Twins, flags: String) -> (String, Ended) {
    // Only Stepwright spares an object that an excluded resource still uses, or another instance of a target's block.
    let spares = (flags.starts_with("--exclude") || (flags.starts_with("--target") && flags.ends_with(']')))
        && twins.ours.ours(&format!("preview {flags}")).errors.contains("kept for a later run");
    // Only OpenTofu refuses targets that leave a move out.
    let planned = (!spares).then(|| twins.try_their_plan(&flags));
    let planned = planned.filter(|it| !it.errors.contains("Moved resource instances excluded by targeting"));
    let differs = || {
        flags.strip_prefix("--target=").is_some_and(|target| {
            let plan = twins.theirs.tofu("show -json ../plan").json();
            changes_another_instance(&plan, target) || keeps_an_old_object(twins, &plan, target)
        })
    };
    match planned.filter(|it| it.status != Some(0) || !differs()) {
        Some(planned) => (flags, planned),
        None => (String::new(), twins.try_their_plan("")),
    }
}

/// Whether Stepwright's preview keeps the old object of a resource that the target only needs, and that OpenTofu
/// replaces create-first. OpenTofu keeps it too, but its plan shows a delete.
fn keeps_an_old_object(twins: &Twins, plan: &Value, target: &str) -> bool {
    let changes = plan["resource_changes"].as_array().into_iter().flatten();
    let with_old_objects =
        changes.filter(|it| it["change"]["actions"] == json!(["create", "delete"]) || it["deposed"].is_string());
    let addresses = with_old_objects.filter_map(|it| it["address"].as_str());
    let needed = Vec::from_iter(addresses.filter(|address| !is_within(address, target)));
    !needed.is_empty() && {
        let warnings = twins.ours.ours(&format!("preview --target={target}")).errors;
        needed.iter().any(|address| warnings.contains(&format!("{address}: an object of it is kept for a later run")))
    }
}

/// Whether the target is one instance of a module, and OpenTofu's plan changes another. Stepwright never does.
fn changes_another_instance(plan: &Value, target: &str) -> bool {
    let Some((call, _)) = target.split_once('[').filter(|_| target.starts_with("module.")) else { return false };
    changing(plan).iter().any(|address| is_within(address, call) && !is_within(address, target))
}

/// Whether `address` is `outer`, an instance of it, or inside it.
fn is_within(address: &str, outer: &str) -> bool {
    address.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.']))
}

/// OpenTofu may delete an old file after it has made a new one of the same name. Its own state says what it should have.
fn restore_what_opentofu_lost(twins: &Twins) {
    let Ok(text) = std::fs::read_to_string(twins.theirs.path("terraform.tfstate")) else { return };
    let state: Value = serde_json::from_str(&text).unwrap();
    let files = state["resources"].as_array().unwrap().iter().filter(|it| it["type"] == "local_file");
    let files = files.flat_map(|it| it["instances"].as_array().unwrap()).map(|it| &it["attributes"]);
    let expected = files.map(|it| (it["filename"].as_str().unwrap(), it["content"].as_str().unwrap()));
    let present = twins.theirs.files("out");
    let lost = expected.filter(|(name, _)| !present.contains_key(&PathBuf::from(name)));
    lost.for_each(|(name, content)| twins.theirs.write(name, content));
}
