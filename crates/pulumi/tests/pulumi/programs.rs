use std::time::Duration;

use stepwright::provider::Environment;
use stepwright::{Map, Value, program};
use stepwright_pulumi::Project;

use crate::checkpoints::SALT;
use crate::{World, assert_says, changes, said};

#[test]
fn only_sdk_projects_are_loaded() {
    let world = World::new();
    assert!(Project::load(world.path()).unwrap().is_none());
    world.write("Pulumi.yaml", "name: demo\nruntime: yaml\n");
    assert!(Project::load(world.path()).unwrap().is_none());
    world.write("Pulumi.yaml", "\u{feff}name: demo\r\nruntime:\r\n  name: nodejs\r\n");
    assert_eq!(Project::load(world.path()).unwrap().unwrap().name(), "demo");
    world.write("Pulumi.yaml", "name: demo\nruntime: dotnet\n");
    assert_says(&Project::load(world.path()).unwrap_err().to_string(), r#"the runtime "dotnet" is not supported"#);
}

#[test]
fn the_providers_to_install_come_from_the_requirements() {
    let world = World::new();
    let project = world.python("");
    let names = || project.packages().into_iter().map(|package| package.name).collect::<Vec<_>>();
    world.write("requirements.txt", "pulumi\r\nPulumi_Random>=4\r\npulumi-tls-self-signed-cert\r\n");
    assert_eq!(names(), ["random"]);
    world.write("package.json", r#"{"dependencies": {"@pulumi/tls": "^5"}}"#);
    assert_eq!(names(), ["random", "tls"]);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_program_gets_the_numbers_of_its_configuration_as_under_pulumi() {
    let world = World::new();
    world.python(
        r#"
config = pulumi.Config()
pulumi.export("version", config.require("version"))
pulumi.export("cpu", config.require_object("service")["cpu"] + config.require_object("limits")["cpu"])
"#,
    );
    world.write("Pulumi.yaml", "name: demo\nruntime: python\nconfig: {limits: {value: {cpu: 0.50}}}\n");
    world.write("Pulumi.dev.yaml", "config: {version: 2.0, service: {cpu: 1.0}}\n");
    let report = world.deploy(&Project::load(world.path()).unwrap().unwrap().program()).await;
    assert_eq!(report.outputs, Map::new().with("version", "2").with("cpu", 1.5));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn configuration_comes_in_layers_and_other_stacks_are_read() {
    let world = World::new();
    let base = program(|cx| async move {
        cx.export("token", Value::secret("hunter2"));
        Ok(())
    });
    world.stack.engine().stack("base", "prod").unwrap().up(&base).await.unwrap();
    world.python(
        r#"
config = pulumi.Config()
for key in "abc":
    pulumi.export(key, config.require(key))
pulumi.export("word", config.require_secret_object("deep")["word"])
pulumi.export("token", pulumi.StackReference("organization/base/prod").get_output("token"))
print("it is", config.require_object("deep")["word"] + ".")
pulumi.log.warn("take care")
"#,
    );
    world.write("Pulumi.yaml", "name: demo\nruntime: python\nconfig: {a: 1, b: {default: 1}, c: 1}\n");
    // The salt ends with the word "pulumi", encrypted.
    let secure = SALT.splitn(3, ':').last().unwrap();
    let config = format!("{{demo:b: 2, demo:c: 2, demo:deep: {{word: {{secure: '{secure}'}}}}}}");
    world.write("Pulumi.dev.yaml", &format!("encryptionsalt: {SALT}\nconfig: {config}\n"));
    let project = Project::load(world.path()).unwrap().unwrap().config("c", 3);
    assert_says(
        &world.failure(&project.clone().program()).await,
        "Pulumi.dev.yaml: demo:deep: its secrets need a passphrase",
    );

    let report = world.deploy(&project.passphrase("password").program()).await;
    let secrets = Map::from([("token", Value::secret("hunter2")), ("word", Value::secret("pulumi"))]);
    assert_eq!(report.outputs, Map::from([("a", "1"), ("b", "2"), ("c", "3")]).merged(&secrets));
    assert_says(&said(&report), "info: it is [secret].");
    assert_says(&said(&report), "warning: take care");
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn options_assets_and_resources_declared_in_apply() {
    let world = World::new();
    world.write("page.txt", "one");
    let code = r#"
import pulumi_random as random
pet = random.RandomPet("NAME", prefix=pulumi.Output.secret("hunter2"), opts=pulumi.ResourceOptions(
    aliases=[pulumi.Alias(name="old")], retain_on_delete=True, custom_timeouts=pulumi.CustomTimeouts(delete="1h30m")))
pet.id.apply(lambda _: random.RandomUuid("late"))
pulumi.export("id", pet.id)
pulumi.export("page", pulumi.FileAsset("page.txt"))
"#;
    let first = world.deploy(&world.python(&code.replace("NAME", "old")).program()).await;
    assert_eq!(changes(&first), ["create old", "create late"]);
    assert!(first.outputs["id"].is_secret());

    world.write("page.txt", "two");
    let second = world.deploy(&world.python(&code.replace("NAME", "new")).program()).await;
    assert_eq!(changes(&second), [""; 0]);
    assert_ne!(first.outputs["page"], second.outputs["page"]);
    let snapshot = world.stack.snapshot().await.unwrap();
    let options = &snapshot.named("new").next().unwrap().options;
    assert_eq!((options.retain_on_delete, options.timeouts.delete), (true, Some(Duration::from_secs(5400))));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn what_is_unsupported_or_unfinished_deletes_nothing() {
    let world = World::new();
    world.deploy(&world.python("pulumi.ComponentResource('a:b:C', 'kept')").program()).await;
    let cases = [
        ("pulumi.ComponentResource('a:b:C', 'far', remote=True)", "pulumi-resource-a is not installed"),
        ("pulumi.StackReference('nowhere')", "there is no stack nowhere"),
        ("import os; os._exit(0)", "exited before it had finished"),
        ("pulumi.log.error('no')", "error: no"),
    ];
    for (code, message) in cases {
        assert_says(&world.failure(&world.python(code).program()).await, message);
        assert_eq!(world.stack.snapshot().await.unwrap().named("kept").count(), 1, "{code}");
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_program_gets_its_runs_environment_and_no_other() {
    let world = World::new();
    let project =
        world.python("import os\npulumi.export('seen', [os.environ.get(it) for it in ['TENANT', 'CARGO_PKG_NAME']])");
    let environment = Environment::empty().inherit("PATH").with("TENANT", "acme");
    let report = world.stack.up(&project.program()).environment(environment).await.unwrap();
    assert_eq!(report.outputs["seen"].to_string(), r#"["acme",null]"#);
}
