use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use stepwright::model::{Intent, Status};
use stepwright::{Map, Program, Value, program};

use crate::{World, assert_says, changes};

fn world() -> World {
    let (world, binary) = (World::new(), "plugins/resource-notes-v1.2.0/pulumi-resource-notes");
    world.write(binary, include_str!("plugin.py"));
    fs::set_permissions(world.path().join(binary), Permissions::from_mode(0o755)).unwrap();
    world
}

fn note(name: &'static str, inputs: Map) -> Program {
    program(move |cx| {
        cx.default_settings("notes", Map::from([("suffix", "!")]));
        let builder = cx.resource("notes:Note", name).version("1.1.0");
        let declared = builder.set_all(inputs.iter().map(|(name, value)| (name.clone(), value))).declare();
        async move {
            cx.export("text", declared?.output("text"));
            Ok(())
        }
    })
}

fn text(text: impl Into<Value>) -> Map {
    Map::from([("text", text)])
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_binary_serves_a_whole_life_and_a_preview_makes_nothing() {
    let world = world();
    let (file, first) = (world.path().join("a"), note("a", text("hello")));
    assert_eq!(world.stack.preview(&first).await.unwrap().report().outputs["text"], Value::Unknown);
    assert!(!file.exists());
    assert_eq!(world.deploy(&first).await.outputs["text"], "hello!".into());
    assert_eq!(changes(&world.deploy(&first).await), [""; 0]);

    let second = note("a", text(Value::secret("hunter2")));
    world.stack.preview(&second).await.unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "hello!");
    assert_eq!(world.deploy(&second).await.outputs["text"], Value::secret("hunter2!"));
    fs::write(&file, "edited").unwrap();
    assert_eq!(world.stack.refresh().await.unwrap().drift[0].after["text"], Value::secret("edited"));
    assert_says(&world.failure(&note("a", Map::new())).await, "a: text: is needed");
    world.stack.destroy().await.unwrap();
    assert!(!file.exists());
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_partial_failure_keeps_its_object_and_a_lost_answer_stays_pending() {
    let world = world();
    assert_says(&world.failure(&note("damaged", text("x"))).await, "it never got ready");
    world.failure(&note("fatal", text("x"))).await;
    let snapshot = world.stack.snapshot().await.unwrap();
    let [damaged, fatal] = ["damaged", "fatal"].map(|name| snapshot.named(name).next().unwrap());
    assert_eq!((&damaged.object.id, damaged.init_errors.len()), (&"damaged".into(), 1));
    assert_eq!(fatal.status, Status::Creating);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_change_that_fails_once_it_is_cancelled_stays_pending_unless_it_gives_a_new_id() {
    for (name, pending) in
        [("slow", Some(Intent::Create)), ("slow-to-update", Some(Intent::Update)), ("slow-to-rename", None)]
    {
        let world = world();
        if pending != Some(Intent::Create) {
            world.deploy(&note(name, text("old"))).await;
        }
        let file = world.path().join(name);
        let once_it_is_written = async move {
            while !fs::read_to_string(&file).is_ok_and(|text| text == "new!") {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        world.stack.up(&note(name, text("new"))).cancel_on(once_it_is_written).await.unwrap_err();
        let snapshot = world.stack.snapshot().await.unwrap();
        let entry = snapshot.named(name).next().unwrap();
        assert_eq!(entry.pending.map(|it| it.intent), pending);
        assert_eq!(entry.object.id == "renamed".into(), pending.is_none());
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_program_reads_and_invokes_with_the_configured_default_provider() {
    let world = world();
    world.write("there", "already");
    let code = r#"
note = pulumi.CustomResource("notes:index/note:Note", "n", {"text": None}, pulumi.ResourceOptions(id="there"))
pulumi.export("text", note.text)
pulumi.export("suffix", pulumi.runtime.invoke("notes:index/getSuffix:getSuffix", {}).value["suffix"])
"#;
    let report = world.deploy(&world.python(code).config("notes:suffix", "?").program()).await;
    assert_eq!(report.outputs, Map::from([("suffix", "?"), ("text", "already")]));
}
