//! What each version of each format wrote is still read. These tests never write a fixture.

use std::collections::BTreeMap;
use std::path::Path;

use stepwright::keys::Passphrase;
use stepwright::model::Kind;
use stepwright::store::Row;
use stepwright::{Code, Map, Op, Snapshot, Stack, Value};

use crate::support::{Rig, script, seconds, state_of};

/// The program that the saved plan of version 1 is of.
const PROGRAM: &str = r#"p:provider token=secret:password +version=1; c:component;
    a key=2 n=0.5 s=set:[1,2] m={"$k":["$v"]} +parent=c +provider=p;
    b v=secret:hunter2 w=a.id +protect +retain +delete-first=false +ignore=x +replace-on=y +secret=out +timeout=9;
    x v=1 +import=x1 +deleted-with=b; y +get=y1; late; f:function v=1; new v=f.v; outputs c id=a.id; export v=b.v"#;

const STATE: [&str; 12] = [
    "a=a1 doomed",
    "a=a2",
    "b=b1",
    "c",
    "doubt=doubt1",
    "hollow hollow",
    "late pending-create",
    "p",
    "partial=partial1 unfinished",
    "shy=shy1 pending-update",
    "x=x1",
    "y=y1 external",
];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn unlocked(rig: &Rig) -> Stack {
    rig.reopened(|engine| engine.keys(Passphrase::new("fixture")))
}

/// Fills the store with the fixture's rows, at the fixture's sequence.
async fn load_rows(rig: &Rig, name: &str) {
    let (sequence, rows): (u64, BTreeMap<String, String>) = serde_json::from_str(&fixture(name)).unwrap();
    rig.store.write(rows.into_iter().map(|(name, text)| Row { name, bytes: text.into() }).collect(), Vec::new()).await;
    for _ in 1..sequence {
        rig.store.write(Vec::new(), Vec::new()).await;
    }
}

async fn assert_is_the_fixtures_stack(stack: &Stack) -> Snapshot {
    let snapshot = stack.snapshot().await.unwrap();
    let current = |name| snapshot.named(name).find(|entry| entry.is_current()).unwrap();
    let (a, b, x) = (current("a"), current("b"), current("x"));
    assert_eq!(state_of(&snapshot), STATE);
    assert_eq!(snapshot.outputs, Map::from([("v", Value::secret("hunter2"))]));
    assert_eq!(a.inputs.to_string(), r#"{"key":2,"m":{"$k":["$v"]},"n":0.5,"s":[1,2]}"#);
    assert_eq!((&a.inputs["s"], a.took), (&Value::set([1, 2]), Some(seconds(1))));
    assert_eq!([a.edges.parent, a.edges.provider], [Some(current("c").key), Some(current("p").key)]);
    assert_eq!(b.edges.input_sources, [("w".into(), a.key)]);
    assert_eq!(b.object.private, Map::from([("bytes", Value::Bytes([0, 255].into()))]));
    assert!(b.options.protect && b.options.retain_on_delete && b.options.delete_before_replace == Some(false));
    assert_eq!(format!("{:?}", [&b.options.ignore_changes, &b.options.replace_on_changes]), "[[x], [y]]");
    assert!(
        b.object.outputs["out"].is_secret() && b.options.timeouts.delete == Some(seconds(9)) && b.created < b.modified
    );
    assert_eq!((x.edges.deleted_with, &x.options.import_id), (Some(b.key), &"x1".into()));
    assert_eq!(current("p").options.version.as_deref(), Some("1"));
    assert!(current("doubt").in_doubt && current("doubt").object.tainted);
    assert_eq!(current("shy").pending_secrets, Map::from([("v", Value::secret("hunter3"))]));
    let history = stack.history().await.unwrap();
    assert!(history[1].changes.iter().any(|it| it.op == Op::Replace && it.properties.contains(&"key".into())));
    assert!(history[1].error.is_some() && history[3].ended.is_none());
    snapshot
}

#[tokio::test(start_paused = true)]
async fn version_1_rows_and_their_export_hold_the_same_stack() {
    let (stored, restored) = (Rig::new(), Rig::new());
    load_rows(&stored, "v1/rows.json").await;
    unlocked(&restored).restore(fixture("v1/export.json")).await.unwrap();
    let from_rows = assert_is_the_fixtures_stack(&unlocked(&stored)).await;
    assert_eq!(assert_is_the_fixtures_stack(&unlocked(&restored)).await, from_rows);
}

#[tokio::test(start_paused = true)]
async fn a_version_1_recovery_file_is_taken_up_and_a_version_1_plan_applied() {
    let rig = Rig::new();
    load_rows(&rig, "v1/rows.json").await;
    rig.world.facts().objects.extend(["a2", "y1", "late1"].map(|id| (id.into(), Map::new())));
    let lineage =
        serde_json::from_str::<serde_json::Value>(&fixture("v1/export.json")).unwrap()["stack"]["lineage"].take();
    let folder = rig.folder.path().join(format!(".stepwright/stepwright-recovery-{}", lineage.as_str().unwrap()));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("00000004.json"), fixture("v1/recovery.json")).unwrap();

    let stack = unlocked(&rig);
    let plan = stack.load_plan(&fixture("v1/plan.json")).await.unwrap();
    assert_eq!(plan.report().summary()[&Op::Create], 1);
    stack.up(&script(PROGRAM)).plan(plan).await.unwrap();
    let state = ["a=a2", "b=b1", "c", "late=late1", "new=new1", "p", "x=x1", "y=y1 external"];
    assert_eq!((state_of(&stack.snapshot().await.unwrap()), folder.exists()), (state.map(String::from).into(), false));
}

#[tokio::test]
async fn a_version_1_secret_opens() {
    assert_eq!(unlocked(&Rig::new()).unseal(&fixture("v1/secret.json")).await.unwrap(), Value::secret("hunter2"));
}

/// The program that the saved plan of version 2 is of. Its stack has all that version 1 could not hold.
const PROGRAM_2: &str = "p:provider token=transient:now +source=acme/t; a v=join:Bearer-+secret:hunter2 +provider=p; \
    new:File name=x; g:group a new; user +after=g; f:function fresh=1; late v=f.fresh +after=g; later:function v=late.id; \
    removed old +forget";

#[tokio::test(start_paused = true)]
async fn version_2_rows_and_their_export_hold_the_same_stack() {
    let (stored, restored) = (Rig::new(), Rig::new());
    load_rows(&stored, "v2/rows.json").await;
    unlocked(&restored).restore(fixture("v2/export.json")).await.unwrap();
    let snapshot = unlocked(&stored).snapshot().await.unwrap();
    assert_eq!(unlocked(&restored).snapshot().await.unwrap(), snapshot);

    let entry = |name| snapshot.named(name).next().unwrap();
    let group = snapshot.entries().find(|entry| entry.kind == Kind::Group).unwrap();
    assert_eq!(group.edges.dependencies.len(), 2);
    assert_eq!(entry("user").edges.dependencies, [group.key]);
    assert_eq!(**entry("a").secret_parts(), [Value::secret("hunter2")]);
    assert_eq!(**entry("p").transient_settings(), [std::sync::Arc::<str>::from("token")]);
    assert!(entry("new").name_contested && entry("p").options.source.as_deref() == Some("acme/t"));
}

#[tokio::test(start_paused = true)]
async fn a_version_2_plan_is_applied() {
    let rig = Rig::new();
    load_rows(&rig, "v2/rows.json").await;
    // Once the sequence has moved on, the plan must know each entry again by its digests.
    rig.store.write(Vec::new(), Vec::new()).await;
    rig.world.facts().objects.insert("x".into(), Map::from([("name", "x")]));
    let stack = unlocked(&rig);
    let plan = stack.load_plan(&fixture("v2/plan.json")).await.unwrap();
    assert!(plan.report().diagnostics.iter().any(|it| it.code == Code::ReadDeferred));
    stack.up(&script(PROGRAM_2)).plan(plan).await.unwrap();
    assert_eq!(state_of(&stack.snapshot().await.unwrap()), ["a=a1", "late=late1", "new=new1", "p", "user=user1"]);
    assert_eq!(rig.world.ids(), ["late1", "x"]);
}

#[tokio::test(start_paused = true)]
async fn version_2_keeps_what_cut_off_updates_left_in_doubt() {
    let stack = unlocked(&Rig::new());
    stack.restore(fixture("v2/doubts.json")).await.unwrap();
    let snapshot = stack.snapshot().await.unwrap();
    let entry = snapshot.named("a").next().unwrap();
    let passwords = [&entry.inputs, entry.attempted(), entry.superseded()].map(|it| it["password"].clone());
    assert_eq!(passwords, [1, 3, 2].map(Value::from));
}
