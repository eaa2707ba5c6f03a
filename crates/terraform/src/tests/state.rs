use stepwright::model::{Entry, Intent, Key, Kind, Pending, Status};
use stepwright::{Map, Snapshot, Urn, Value};
use stepwright_internal::through_groups;

use super::map;
use crate::state::ErrorKind::{Invalid, Secrets, Unfit, Unsupported};
use crate::state::{export, import};

/// A state file of resources, each written as its module, `TYPE.NAME` and instances.
fn file(resources: &[(&str, &str, &str)]) -> String {
    let resources = resources.iter().map(|(module, address, instances)| {
        let (type_name, name) = address.split_once('.').unwrap();
        let provider = r#"provider["registry.opentofu.org/hashicorp/x"]"#;
        let fields =
            [("module", *module), ("mode", "managed"), ("type", type_name), ("name", name), ("provider", provider)];
        let instances = Value::from_json(&format!("[{instances}]")).unwrap();
        let whole =
            |it: &Value| Value::from(map(r#"{"schema_version": 0, "attributes": {}}"#).merged(it.as_map().unwrap()));
        Map::from(fields).with("instances", instances.map_children(whole))
    });
    let header = map(r#"{"version": 4, "terraform_version": "1.5.0", "serial": 7, "lineage": "l", "outputs": {}}"#);
    header.with("resources", Value::list(resources)).to_string()
}

fn imported(text: &str) -> Snapshot {
    let snapshot = import(text, "dev", "demo").unwrap().snapshot;
    assert_eq!(map(&export(&snapshot).unwrap().text), map(text));
    snapshot
}

fn managed(snapshot: &Snapshot) -> impl Iterator<Item = &Entry> {
    snapshot.entries().map(|entry| &**entry).filter(|entry| entry.kind == Kind::Managed)
}

#[test]
fn every_address_gets_a_readable_name_of_its_own() {
    let snapshot = imported(&file(&[
        ("", "x_a.web", r#"{"index_key": 0}, {"index_key": 1}"#),
        ("", "x_a.web-0", "{}"),
        ("", "x_a.main", "{}"),
        ("", "x_b.main", "{}"),
        (r#"module.site["e]\"u"].module.n[2]"#, "x_a.main", r#"{"index_key": "a.b"}, {"index_key": "a b"}"#),
    ]));
    let names: Vec<_> = managed(&snapshot).map(|entry| entry.urn.name()).collect();
    let nested = ["site-e___u-n-2-x_a-main-a_b", "site-e___u-n-2-x_a-main-a_b-2"];
    assert_eq!(names, [&["x_a-web-0", "web-1", "web-0", "x_a-main", "x_b-main"][..], &nested].concat());
}

#[test]
fn dependencies_stay_inside_their_module_instance_and_make_no_cycle() {
    let needs = |address| format!(r#"{{"dependencies": ["{address}", "var.nothing"]}}"#);
    let snapshot = imported(&file(&[
        ("module.m[0]", "x_a.a", &needs("module.m.x_a.b")),
        ("module.m[0]", "x_a.b", &needs("module.m.x_a.a")),
        ("module.m[1]", "x_a.b", "{}"),
        ("", "x_a.c", &needs("module.m.x_a.b")),
    ]));
    let edges: Vec<_> = managed(&snapshot).map(|entry| entry.edges.dependencies.clone()).collect();
    assert_eq!(edges, [vec![Key(3)], vec![], vec![], vec![Key(3), Key(4)]]);
}

/// `count` instances of a counted resource, which each depend on `dependency` if there is one.
fn counted(count: usize, dependency: Option<&str>) -> String {
    let needs = dependency.map(|it| format!(r#", "dependencies": ["{it}"]"#)).unwrap_or_default();
    Vec::from_iter((0..count).map(|key| format!(r#"{{"index_key": {key}{needs}}}"#))).join(",")
}

fn needs_of(snapshot: &Snapshot, name: &str) -> Vec<String> {
    let keys = snapshot.named(name).next().unwrap().edges.dependencies.iter().copied();
    through_groups(snapshot, keys).iter().map(|key| snapshot.get(*key).unwrap().urn.name().into()).collect()
}

#[test]
fn a_counted_resource_that_depends_on_another_costs_an_edge_for_each_instance() {
    let (disks, hosts) = (counted(2000, None), counted(2000, Some("x_a.disk")));
    let snapshot = imported(&file(&[("", "x_a.host", &hosts), ("", "x_a.disk", &disks)]));
    assert_eq!(snapshot.entries().map(|it| it.edges.dependencies.len()).sum::<usize>(), 4000);
    assert_eq!(needs_of(&snapshot, "host-1999").len(), 2000);
}

#[test]
fn each_module_instance_has_a_group_of_its_own() {
    let (disks, host) = (counted(10, None), counted(1, Some("module.m.x_a.disk")));
    let snapshot = imported(&file(&[
        ("module.m[0]", "x_a.disk", &disks),
        ("module.m[1]", "x_a.disk", &disks),
        ("module.m[1]", "x_a.host", &host),
        ("", "x_a.backup", &host),
    ]));
    assert_eq!(needs_of(&snapshot, "m-1-host-0"), Vec::from_iter((0..10).map(|key| format!("m-1-disk-{key}"))));
    assert_eq!(needs_of(&snapshot, "backup-0").len(), 20);
}

#[test]
fn a_cycle_through_a_group_costs_no_other_user_a_member() {
    let (a, b, c) = (counted(10, Some("x_a.b")), counted(10, Some("x_a.a")), counted(1, Some("x_a.a")));
    let snapshot = imported(&file(&[("", "x_a.a", &a), ("", "x_a.b", &b), ("", "x_a.c", &c)]));
    assert_eq!(["a-0", "b-0", "c-0"].map(|name| needs_of(&snapshot, name).len()), [10, 0, 10]);
}

#[test]
fn attributes_are_secret_and_an_id_shows_only_where_it_is_safe() {
    let marks = r#""sensitive_attributes": [[{"type": "get_attr", "value": "token"}]]"#;
    let instances = format!(
        r#"{{"index_key": 0, "attributes": {{"id": "open", "token": "hunter2"}}, {marks}}},
           {{"index_key": 1, "attributes": {{"id": "user:hunter2", "token": "hunter2"}}, {marks}}},
           {{"index_key": 2, "attributes": {{"id": "hunter2", "token": "hunter2"}}, "private": "AQI=",
             "identity": {{"n": 12345678901234567890.5}}, "identity_schema_version": 1, "future": true}}"#
    );
    let snapshot = imported(&file(&[("", "x_a.a", &instances)]));
    assert_eq!(managed(&snapshot).map(|it| it.object.id.is_secret()).collect::<Vec<_>>(), [false, true, true]);
    assert!(!format!("{snapshot:?}").contains("hunter2"));
}

#[test]
fn each_provider_configuration_gets_an_entry() {
    for (provider, name, source) in [
        ("provider.x", "default", None),
        (r#"provider["registry.terraform.io/-/x"].west"#, "west", None),
        (r#"module.provider.provider["registry.opentofu.org/acme/x"].by["eu"]"#, "provider-by-eu", Some("acme/x")),
        (r#"provider["example.com/hashicorp/x"]"#, "default", Some("example.com/hashicorp/x")),
    ] {
        let snapshot = imported(&file(&[("", "x_a.a", &Map::from([("provider", provider)]).to_string())]));
        let entry = snapshot.get(Key(1)).unwrap();
        assert_eq!(
            (entry.urn.type_name(), entry.urn.name(), entry.options.source.as_deref()),
            ("pulumi:providers:x", name, source)
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_cause() {
    let good = file(&[("", "x_a.a", "{}")]);
    assert_eq!(
        import(&format!("\u{feff}{}", good.replace(',', ",\r\n")), "dev", "demo").unwrap().snapshot,
        imported(&good)
    );
    for (text, cause) in [
        ("", "is empty"),
        (&good[..good.len() / 2], "is truncated"),
        ("{} x", "not valid JSON"),
        ("[]", "has no version"),
        (r#"{"version": 3, "modules": []}"#, "has version 3"),
        (r#"{"version": 5}"#, "has version 5"),
        (r#"{"encrypted_data": ""}"#, "is encrypted"),
        (&file(&[("", "x_a.a", "{}, {}")]), "lists x_a.a twice"),
        (&file(&[("m[", "x_a.a", "{}")]), "resources[0].module is not a module's address"),
        (&file(&[("", "x_a.a", r#"{"private": "!"}"#)]), "resources[0].instances[0].private is not base64"),
        (&file(&[("", "x_a.a", r#"{"attributes": null}"#)]), "attributes is missing"),
    ] {
        let error = import(text, "dev", "demo").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let kinds =
        ["{", r#"{"version": 5}"#, r#"{"encrypted_data": ""}"#].map(|it| import(it, "a", "b").unwrap_err().kind());
    assert_eq!(kinds, [Invalid, Unsupported, Secrets]);
}

#[test]
fn each_old_object_at_an_address_has_a_deposed_key_of_its_own_with_eight_characters() {
    let mut snapshot = imported(&file(&[("", "x_a.a", r#"{}, {"deposed": "00000007"}"#)]));
    for key in [0x1_0000_0007, 0x2_0000_0007] {
        let mut entry = Entry::clone(snapshot.get(Key(2)).unwrap());
        (entry.key, entry.status) = (Key(key), Status::Doomed);
        snapshot.put(entry);
    }
    let exported = map(&export(&snapshot).unwrap().text);
    let instances = exported["resources"].children().flat_map(|it| it.as_map().unwrap()["instances"].children());
    let keys = Vec::from_iter(instances.filter_map(|it| it.as_map().unwrap()["deposed"].as_str()));
    assert_eq!(keys, ["00000007", "00000008", "00000009"]);
}

#[test]
fn a_change_raises_the_serial_and_what_terraform_cannot_hold_is_refused_by_name() {
    let mut snapshot = imported(&file(&[("", "x_a.a", "{}")]));
    let mut entry = Entry::clone(snapshot.get(Key(2)).unwrap());
    entry.status = Status::Doomed;
    snapshot.put(entry.clone());
    let text = export(&snapshot).unwrap().text;
    assert!(text.contains(r#""serial":8"#) && text.contains(r#""deposed":"00000002""#), "{text}");

    (entry.status, entry.pending) = (Status::Creating, Some(Pending::new(Intent::Create, 1)));
    snapshot.put(entry);
    snapshot.put(Entry::new(Key(3), Urn::new("dev", "demo", None, "builtin:File", "note").unwrap(), Kind::Managed));
    assert_eq!(export(&snapshot).unwrap_err().kind(), Unfit);
    let error = export(&snapshot).unwrap_err().to_string();
    assert!(error.contains("a has a create that was cut off") && error.contains("note is a builtin:File"), "{error}");
}

#[test]
fn an_export_warns_of_values_that_a_cut_off_update_left_in_doubt() {
    for note in [Entry::set_attempted, Entry::set_superseded] {
        let mut snapshot = imported(&file(&[("", "x_a.a", "{}")]));
        assert!(export(&snapshot).unwrap().notices.is_empty());
        let mut entry = managed(&snapshot).next().unwrap().clone();
        note(&mut entry, Map::from([("skip_final_snapshot", true)]));
        snapshot.put(entry);
        let notices = export(&snapshot).unwrap().notices;
        assert!(matches!(&notices[..], [it] if it.contains("values that it may not have")), "{notices:?}");
    }
}
