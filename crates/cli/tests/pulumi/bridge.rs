//! A plugin on Pulumi's Terraform bridge, with a hashed attribute, computed values and sets.

use std::fs;

use serde_json::json;

use crate::site::{Site, replacement};

const MACHINES: &str = r#"
config = pulumi.Config()
ports, sources = config.get_object("ports") or [80, 443], config.get_object("sources") or ["a", "b"]
web = machine("web", script=config.get("script") or "echo hi", ports=ports, rules=[{"from": it} for it in sources])
machine("proxy", name="proxy", script=web.address)
pulumi.export("address", web.address)
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn only_a_real_change_shows_and_the_preview_is_what_happens() {
    let mut site = Site::python(MACHINES);
    site.says("up --yes", 0, "zone: \"north\"");
    assert!(!site.printed.contains("__defaults"), "{}", site.printed);
    let (named, outputs) = (site.listed("machines"), site.outputs());
    assert_eq!(site.changes(r#"preview --config ports=[443,80] --config sources=["b","a"]"#), [""; 0]);
    assert_eq!(site.json("refresh --yes")["drift"], json!([]));

    // The address is computed, and stays. Were it unknown, the proxy would seem to be replaced.
    let edit = r#"--config ports=[22] --config sources=["c","a"]"#;
    assert_eq!(site.changes(&format!("preview {edit}")), ["update web"]);
    assert_eq!(site.changes(&format!("up --yes {edit}")), ["update web"]);
    assert_eq!((site.listed("machines"), site.outputs()), (named.clone(), outputs));
    site.leave_and_come_back();
    assert_eq!(site.changes(&format!("preview {edit}")), [""; 0]);

    // The proxy has a name of its own, so the bridge has the old one deleted first.
    let mut both = [replacement("proxy"), replacement("web")].concat();
    both.sort();
    assert_eq!(site.changes("preview --config script=other"), both);
    assert_eq!(site.changes("up --yes --config script=other"), both);
    let renamed = site.listed("machines");
    assert!(renamed.len() == 2 && renamed[0] == "proxy" && renamed[1] != named[1], "{renamed:?}");
    site.run("destroy --yes", 0);
    assert_eq!(site.listed("machines"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_is_imported_read_and_found_to_drift() {
    let mut site = Site::python(
        "machine('own', Options(import_='old'), name='old', script='echo hi', ports=[1, 2])
pulumi.export('address', machine('other', Options(id='old')).address)",
    );
    let stored = r#"{"script": "echo hi", "zone": "north", "ports": [2, 1], "rule": []}"#;
    site.write("machines/old", stored);
    assert_eq!(site.changes("up --yes"), ["import own", "read other"]);
    assert_eq!(site.outputs(), json!({"address": "old.north"}));
    site.write("machines/old", &stored.replace("2, 1", "3"));
    site.run("refresh --yes", 0);
    assert!(site.changes("up --yes").contains(&"update own".into()));
    assert!(["[1,2]", "[2,1]"].iter().any(|ports| site.read("machines/old").contains(ports)));
}

/// Deploys `first`, and then leaves the update to `second` pending.
fn site_with_cut_off_update(first: &str, second: &str) -> Site {
    let mut site = Site::python(first);
    site.run("up --yes", 0);
    cut_off_update(&mut site, second);
    site
}

/// The plugin's answer is lost if the `program` has the label `lost`.
fn cut_off_update(site: &mut Site, program: &str) {
    site.program(program);
    site.fails("up --yes", "stays pending");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_cut_off_update_that_was_to_add_a_map_and_a_block_is_undone_or_has_the_delete_go_by_it() {
    const FIRST: &str = "machine('m')";
    const SECOND: &str = "machine('m', labels={'lost': 'yes'}, rules=[{'from': 'here'}])";
    let mut site = site_with_cut_off_update(FIRST, SECOND);

    site.program(FIRST);
    site.run("refresh --yes", 0);
    assert_eq!(site.changes("up --yes"), ["update m"]);
    assert_eq!(site.read("unread"), "map[], 30 days, 0 owners");
    site.run("preview --refresh --detailed-exitcode", 0);

    cut_off_update(&mut site, SECOND);
    site.write("unread", "");
    site.run("destroy --yes", 0);
    assert_eq!(site.read("unread"), "map[lost:yes], 30 days, 0 owners");
    assert!(!site.printed.contains("panic"), "{}", site.printed);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_program_goes_back_to_a_default_and_to_a_set_in_any_order_after_a_cut_off_update() {
    const CUT_OFF: &str = "machine('m', labels={'lost': 'yes'}, days=8, owners=['q'])";
    for first in ["machine('m', owners=['z', 'a'])", "machine('m', owners=['a', 'z'])"] {
        let mut site = Site::python(first);
        site.run("up --yes", 0);
        let cut_off_and_go_back = |site: &mut Site| {
            cut_off_update(site, CUT_OFF);
            site.program(first);
            site.run("refresh --yes", 0);
        };
        cut_off_and_go_back(&mut site);
        let shown = site.run("up --yes", 0);
        assert!(shown.contains("days: 8") && shown.contains("owners"), "{shown}");
        assert_eq!(site.read("unread"), "map[], 30 days, 2 owners");
        site.run("preview --refresh --detailed-exitcode", 0);

        cut_off_and_go_back(&mut site);
        site.run("destroy --yes", 0);
        assert_eq!(site.read("unread"), "map[], 30 days, 2 owners");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_program_goes_back_to_a_default_in_a_block_though_a_readable_property_has_changed_too() {
    const FIRST: &str = "machine('m', name='m', guards=[{'from': 'here'}], owners=['z', 'a'])";
    const SECOND: &str =
        "machine('m', name='m', labels={'lost': 'yes'}, guards=[{'from': 'here', 'action': 'deny'}], owners=['q'])";
    let mut site = site_with_cut_off_update(FIRST, SECOND);
    site.write("machines/m", &site.read("machines/m").replace(r#""ports":[]"#, r#""ports":[22]"#));
    assert!(site.read("machines/m").contains("22"));

    site.program(FIRST);
    assert_eq!(site.changes("up --yes"), ["update m"]);
    assert_eq!(site.read("unread"), "map[], 30 days, 2 owners, allow");
    assert!(!site.run("state show m", 0).contains("deny"));
    site.run("preview --refresh --detailed-exitcode", 0);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_tried_value_stays_in_doubt_when_going_back_to_a_respelt_one_fails() {
    const FIRST: &str = "machine('m', owners=['z', 'a'])";
    let mut site = site_with_cut_off_update(FIRST, "machine('m', labels={'lost': 'yes'}, owners=['q'])");

    site.program(FIRST);
    let unread = site.path("unread");
    fs::remove_file(&unread).and_then(|()| fs::create_dir(&unread)).unwrap();
    site.fails("up --yes", "is a directory");
    fs::remove_dir(&unread).unwrap();
    let shown = site.run("up --yes", 0);
    assert!(shown.contains(r#"owners[0]: "q""#), "{shown}");
    assert_eq!(site.read("unread"), "map[], 30 days, 2 owners");
}
