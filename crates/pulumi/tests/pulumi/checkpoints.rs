use serde_json::{Value as Json, json};
use stepwright::model::{Entry, Intent, Key, Kind, Pending, Status};
use stepwright::{Snapshot, Urn, Value};
use stepwright_pulumi::ErrorKind;
use stepwright_pulumi::checkpoint::{Secrets, export, import};

use crate::{World, assert_says, recorded, said};

/// Pulumi's own test vector, for the passphrase `password`.
pub(crate) const SALT: &str = "v1:fozI5u6B030=:v1:F+6ZduKKd8G0/V7L:PGMFeIzwobWRKmEAzUdaQHqC5mMRIQ==";
const PROVIDER: &str = "urn:pulumi:dev::demo::pulumi:providers:x::default";

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::demo::x:m:T::{name}")
}

fn resource(name: &str, more: Json) -> Json {
    let mut fields =
        json!({"urn": urn(name), "type": "x:m:T", "custom": true, "id": name, "provider": format!("{PROVIDER}::p")});
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}

fn file(resources: &[Json]) -> Json {
    let provider = json!({"urn": PROVIDER, "type": "pulumi:providers:x", "custom": true, "id": "p"});
    json!({"version": 3, "deployment": {
        "manifest": {"time": "2024-04-10T11:48:24+01:00", "magic": "", "version": ""},
        "secrets_providers": {"type": "passphrase", "state": {"salt": SALT}},
        "resources": ([&[provider], resources].concat()),
    }})
}

fn with_secret(form: &str, text: &str) -> String {
    let secret = json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", form: text});
    file(&[resource("a", json!({"outputs": {"key": secret}}))]).to_string()
}

#[test]
fn a_dynamic_resources_id_is_secret_if_its_output_of_that_name_is() {
    let secret =
        json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": "\"token-1\""});
    let (urn, type_name) =
        ("urn:pulumi:dev::shop::pulumi-python:dynamic:Resource::a", "pulumi-python:dynamic:Resource");
    let dynamic = resource("a", json!({"urn": urn, "type": type_name, "id": "token-1", "outputs": {"id": secret}}));
    let snapshot = read(&file(&[dynamic]));
    assert!(snapshot.entries().find(|it| it.urn.name() == "a").unwrap().object.id.is_secret());
}

#[test]
fn a_plugins_id_is_secret_if_it_repeats_a_secret_output_of_its_own_and_not_if_only_an_input() {
    let secret =
        json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": "\"tenant-7\""});
    let made = resource("made", json!({"id": "tenant-7", "outputs": {"result": secret}}));
    let given = json!({"id": "tenant-7-calm-owl", "inputs": {"prefix": secret}, "outputs": {"prefix": secret}});
    let snapshot = read(&file(&[made, resource("given", given)]));
    assert_eq!(["made", "given"].map(|name| snapshot.named(name).next().unwrap().object.id.is_secret()), [true, false]);
}

fn read(file: &Json) -> Snapshot {
    import(&file.to_string(), None).unwrap().snapshot
}

fn shown(snapshot: &Snapshot, stack: &str, project: &str) -> Json {
    serde_json::from_str(&export(snapshot, stack, project, Secrets::Shown).unwrap().text).unwrap()
}

fn refusal(text: &str, passphrase: Option<&str>) -> String {
    import(text, passphrase).unwrap_err().to_string()
}

#[test]
fn an_export_names_the_members_of_groups_and_tells_a_superseded_provider_apart() {
    let mut snapshot = read(&file(&["a", "b", "user"].map(|name| resource(name, json!({})))));
    let named = |name| Entry::clone(snapshot.named(name).next().unwrap());
    let (a, b, mut user, mut old) = (named("a"), named("b"), named("user"), named("default"));
    for (key, members) in [(101, vec![a.key]), (102, vec![b.key, Key(101)])] {
        let urn = Urn::new("dev", "demo", None, Entry::GROUP_TYPE, &key.to_string()).unwrap();
        let mut group = Entry::new(Key(key), urn, Kind::Group);
        group.edges.dependencies = members;
        snapshot.put(group);
    }
    let mut new = old.clone();
    (new.key, old.status) = (Key(103), Status::Doomed);
    (user.edges.provider, user.edges.dependencies) = (Some(new.key), vec![Key(102)]);
    [new, old, user].into_iter().for_each(|entry| snapshot.put(entry));

    let back = read(&shown(&snapshot, "dev", "demo"));
    assert_eq!(back.entries().len(), 5);
    let edges = |name| &back.named(name).next().unwrap().edges;
    let needs: Vec<_> = edges("user").dependencies.iter().map(|key| back.get(*key).unwrap().urn.name()).collect();
    assert_eq!(needs, ["a", "b"]);
    let provider_status = |name| back.get(edges(name).provider.unwrap()).unwrap().status;
    assert_eq!(["a", "user"].map(provider_status), [Status::Doomed, Status::Live]);
}

#[test]
fn an_export_goes_round_a_deleted_object_whose_successor_has_no_id() {
    let child = "urn:pulumi:dev::demo::x:m:T$x:m:T::child";
    let snapshot = read(&file(&[
        resource("first", json!({})),
        resource("a", json!({"propertyDependencies": {"size": [urn("first")]}})),
        resource("user", json!({"propertyDependencies": {"size": [urn("a")]}, "deletedWith": urn("a")})),
        resource("child", json!({"urn": child, "parent": urn("a")})),
        resource("follower", json!({"replaceWith": [urn("a"), urn("first")]})),
    ]));
    for (status, pending) in [(Status::Creating, Some(Pending::new(Intent::Create, 1))), (Status::Hollow, None)] {
        let (mut snapshot, mut a) = (snapshot.clone(), Entry::clone(snapshot.named("a").next().unwrap()));
        (a.status, a.pending, a.object.id) = (status, pending, Value::Null);
        snapshot.put(a);

        let exported = shown(&snapshot, "dev", "demo");
        let resources = &exported["deployment"]["resources"];
        assert!(!resources.to_string().contains(&urn("a")), "{resources}");
        let with_id = |id: &str| resources.as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        for (id, field) in [("user", "dependencies"), ("child", "dependencies"), ("follower", "replaceWith")] {
            assert_eq!(with_id(id)[field], json!([urn("first")]), "{id}");
        }
        assert_eq!(with_id("user")["propertyDependencies"], Json::Null);
        let back = read(&exported);
        assert_eq!(back.named("child").count(), 1);
        assert_eq!(back.named("a").map(|it| it.status).next(), pending.map(|_| Status::Creating));
    }
}

#[test]
fn an_export_warns_of_values_that_a_cut_off_update_left_in_doubt() {
    let mut snapshot = read(&file(&[resource("a", json!({}))]));
    let warnings = |snapshot: &Snapshot| {
        let notices = export(snapshot, "dev", "demo", Secrets::Shown).unwrap().notices;
        notices.iter().filter(|it| it.starts_with("a is exported with values that it may not have")).count()
    };
    assert_eq!(warnings(&snapshot), 0);
    let mut entry = Entry::clone(snapshot.named("a").next().unwrap());
    entry.set_attempted(stepwright::Map::from([("skipFinalSnapshot", true)]));
    snapshot.put(entry);
    assert_eq!(warnings(&snapshot), 1);
}

#[tokio::test]
async fn sample_checkpoints_come_back_whole() {
    assert_comes_back_whole("components", include_str!("../samples/components.json"), 5).await;
    assert_comes_back_whole("random", include_str!("../samples/random.json"), 2).await;
}

#[tokio::test]
#[ignore = "needs outside data: run scripts/campaign outside-data"]
async fn outside_data_comes_back_whole() {
    let files = [
        ("random-pet", 1),
        ("random-password", 1),
        ("awsx-ts-ecr-repo", 3),
        ("awsx-nodejs", 12),
        ("awsx-ts-lb-attach-ec2", 24),
        ("awsx-custom-provider", 34),
    ];
    for (name, count) in files {
        assert_comes_back_whole(name, &recorded(name), count).await;
    }
}

/// `count` leaves out the providers and the stack's own resource.
async fn assert_comes_back_whole(name: &str, text: &str, count: usize) {
    let world = World::new();
    let snapshot = import(text, None).unwrap().snapshot;
    assert_eq!(snapshot.entries().filter(|entry| !entry.urn.is_provider()).count(), count, "{name}");
    let first = snapshot.entries().next().unwrap().urn.clone();
    let (stack, project) = (first.stack(), first.project());
    assert_eq!(shown(&snapshot, stack, project), text.parse::<Json>().unwrap(), "{name}");

    assert_says(&said(&world.stack.restore_snapshot(snapshot).await.unwrap()), "taken in as demo/dev");
    let exported = shown(&world.stack.snapshot().await.unwrap(), "dev", "demo");
    // Reading it again proves that every edge moved. A URN that is mere text in an output does not.
    assert!(read(&exported).entries().all(|entry| entry.urn.project() == "demo"), "{name}");
    let moved = |text: &str| -> Json {
        let text = text.replace(&format!("urn:pulumi:{stack}::{project}::"), "urn:pulumi:dev::demo::");
        text.replace(&format!("Stack::{project}-{stack}"), "Stack::demo-dev").parse().unwrap()
    };
    assert_eq!(moved(&exported.to_string()), moved(text), "{name}, through a store");
}

#[test]
fn unfinished_work_comes_back_as_it_was() {
    let mut written = file(&[
        resource("a", json!({"protect": true, "customTimeouts": {"create": 90}, "novel": [1]})),
        resource("a", json!({"id": "old", "delete": true})),
        resource("b", json!({"pendingReplacement": true, "dependencies": [urn("a")]})),
    ]);
    written["deployment"]["pending_operations"] = json!([
        {"type": "deleting", "resource": resource("a", json!({"id": "old", "delete": true}))},
        {"type": "creating", "resource": resource("b", json!({"id": "", "inputs": {"size": 2}}))},
    ]);
    let snapshot = read(&written);
    let entries: Vec<_> = snapshot.entries().skip(1).collect();
    let standing: Vec<_> = entries.iter().map(|it| (it.status, it.pending.map(|pending| pending.intent))).collect();
    let (doomed, creating) = ((Status::Doomed, Some(Intent::Delete)), (Status::Creating, Some(Intent::Create)));
    assert_eq!(standing, [(Status::Live, None), doomed, (Status::Hollow, None), creating]);
    assert_eq!(entries[2].edges.dependencies, [entries[0].key, entries[1].key]);
    assert_eq!(shown(&snapshot, "dev", "demo"), written);
}

#[test]
fn an_edge_to_a_component_reaches_its_earlier_descendants() {
    let snapshot = read(&file(&[
        json!({"urn": urn("group"), "type": "x:m:T", "custom": false}),
        resource("early", json!({"parent": urn("group")})),
        resource("user", json!({"dependencies": [urn("group")]})),
        resource("late", json!({"parent": urn("group")})),
    ]));
    let edges = &snapshot.named("user").next().unwrap().edges;
    let names: Vec<_> = edges.dependencies.iter().map(|key| snapshot.get(*key).unwrap().urn.name()).collect();
    assert_eq!(names, ["group", "early"]);
}

#[test]
fn what_was_kept_gives_way_to_a_change_and_the_doomed_come_last() {
    let mut snapshot =
        read(&file(&[resource("a", json!({"protect": false, "delete": true})), resource("a", json!({}))]));
    let mut doomed = stepwright::model::Entry::clone(snapshot.named("a").next().unwrap());
    std::sync::Arc::make_mut(&mut doomed.options).protect = true;
    snapshot.put(doomed);
    let last = &shown(&snapshot, "dev", "demo")["deployment"]["resources"][2];
    assert_eq!([&last["delete"], &last["protect"]], [true, true]);
}

#[test]
fn secrets_are_encrypted_and_decrypted() {
    let snapshot = import(&with_secret("plaintext", r#""hunter2""#), None).unwrap().snapshot;
    assert_says(
        &export(&snapshot, "dev", "demo", Secrets::Encrypted(None)).unwrap_err().to_string(),
        "need a passphrase",
    );
    let text = export(&snapshot, "dev", "demo", Secrets::Encrypted(Some("password"))).unwrap().text;
    assert!(text.contains(SALT) && !text.contains("hunter2"));
    let again = import(&text, Some("password")).unwrap().snapshot;
    assert_eq!(again.named("a").next().unwrap().object.outputs["key"], Value::secret("hunter2"));
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let whole = with_secret("ciphertext", "v1:AAAA:AAAA");
    assert_says(&refusal(&whole[..whole.len() / 2], None), "truncated");
    assert_says(&refusal(&format!("\u{feff}{whole}"), None), "need a passphrase");
    assert_says(&refusal(&whole, Some("wrong")), "the passphrase is wrong");
    assert_says(&refusal(&whole.replace("passphrase", "service"), None), "--show-secrets");
    assert_says(&refusal(r#"{"version": 4, "features": ["taint", "novel"]}"#, None), "not supported: novel");
    let kinds = ["{", r#"{"version": 5}"#, &whole].map(|text| import(text, None).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::Invalid, ErrorKind::Unsupported, ErrorKind::Secrets]);
    let dangling = file(&[resource("a", json!({"dependencies": [urn("b")]}))]);
    assert_says(&refusal(&dangling.to_string(), None), "::b, does not come before it");
    assert_says(&refusal(&file(&[resource("a", json!({"protect": 1}))]).to_string(), None), "`protect` must be");
}

#[test]
fn version_4_is_read_and_is_written_only_while_a_feature_needs_it() {
    let hooks = json!({"BeforeDelete": ["backup"]});
    let mut checkpoint = file(&[resource("a", json!({"taint": true, "resourceHooks": hooks}))]);
    (checkpoint["version"], checkpoint["features"]) = (json!(4), json!(["hooks", "taint"]));
    let mut snapshot = read(&checkpoint);
    assert_eq!(shown(&snapshot, "dev", "demo"), checkpoint);

    let mut entry = Entry::clone(snapshot.named("a").next().unwrap());
    assert!(entry.object.tainted);
    (entry.object.tainted, entry.options) = Default::default();
    snapshot.put(entry);
    assert_eq!(shown(&snapshot, "dev", "demo")["version"], 3);
}

/// The fixtures never change.
#[tokio::test]
async fn what_version_1_kept_of_a_checkpoint_is_read_and_a_newer_version_refused() {
    let checkpoint: Json = include_str!("../fixtures/v1/checkpoint.json").parse().unwrap();
    let stack = World::new().stack;
    stack.restore(include_str!("../fixtures/v1/imported.json")).await.unwrap();
    let mut snapshot = stack.snapshot().await.unwrap();
    assert_eq!((shown(&snapshot, "dev", "demo"), &snapshot), (checkpoint.clone(), &read(&checkpoint)));

    snapshot.origin = snapshot.origin.with("pulumi", snapshot.origin["pulumi"].as_map().unwrap().with("format", 2));
    assert_eq!(export(&snapshot, "dev", "demo", Secrets::Shown).unwrap_err().kind(), ErrorKind::Unsupported);
}
