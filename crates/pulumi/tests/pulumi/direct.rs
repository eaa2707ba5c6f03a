use stepwright::{Program, Value, program};
use stepwright_pulumi::checkpoint::{self, Secrets};

use crate::{World, assert_says, changes, recorded};

fn pets(length: i32) -> Program {
    program(move |cx| async move {
        let plain = cx.resource("random_pet", "plain").declare()?;
        let token = cx.resource("random:RandomPet", "token").version("4.16.0");
        token.set("length", length).set("prefix", plain.id()).declare()?;
        let bytes = cx.resource("random:RandomBytes", "bytes").set("length", 4).depends_on(&plain).declare()?;
        cx.export("hex", bytes.output("hex"));
        Ok(())
    })
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn both_kinds_of_type_work_side_by_side_and_tokens_create_first() {
    let world = World::new();
    assert!(world.deploy(&pets(1)).await.outputs["hex"].is_secret());
    assert!(changes(&world.stack.up(&pets(1)).refresh().await.unwrap()).iter().all(|it| it.starts_with("refresh")));
    let replaced = ["create-replacement token", "replace token", "delete-replaced token"];
    assert_eq!(changes(&world.deploy(&pets(2)).await), replaced);
    assert_eq!(changes(&world.stack.destroy().await.unwrap()).len(), 3);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_python_program_makes_certificates() {
    let world = World::new();
    let code = r#"
import pulumi_tls as tls
provider = tls.Provider("tls", proxy={"from_env": False})
key = tls.PrivateKey("key", algorithm="ED25519", opts=pulumi.ResourceOptions(provider=provider))
cert = tls.SelfSignedCert("cert", private_key_pem=key.private_key_pem, validity_period_hours=HOURS,
    allowed_uses=["server_auth"], subject={"common_name": NAME, "street_addresses": ["1 Main St"]},
    opts=pulumi.ResourceOptions(ignore_changes=["subject.commonName"]))
pulumi.export("street", cert.subject.street_addresses[0])
pulumi.export("name", tls.get_certificate_output(content=cert.cert_pem).certificates[0].subject)
pulumi.export("key", key.private_key_pem)
"#;
    let with = |name: &str, hours: &str| world.python(&code.replace("NAME", name).replace("HOURS", hours)).program();
    let outputs = world.deploy(&with("'a.test'", "1")).await.outputs;
    assert_eq!(outputs["street"], "1 Main St".into());
    assert_says(outputs["name"].as_str().unwrap(), "CN=a.test");
    assert!(outputs["key"].is_secret());
    assert_eq!(changes(&world.deploy(&with("'b.test'", "1")).await), [""; 0]);
    let plan = world.stack.preview(&with("'a.test'", "2")).await.unwrap();
    let forcing = plan.report().steps.iter().flat_map(|step| step.diff()).filter(|it| it.forces_replace);
    assert_eq!(forcing.map(|it| it.path.to_string()).collect::<Vec<_>>(), ["validityPeriodHours"]);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn objects_of_a_checkpoint_are_taken_up_unchanged() {
    assert_taken_up_unchanged(include_str!("../samples/random.json")).await;
}

#[tokio::test]
#[ignore = "needs outside data: run scripts/campaign outside-data"]
async fn outside_data_is_taken_up_unchanged() {
    for name in ["random-pet", "random-password"] {
        assert_taken_up_unchanged(&recorded(name)).await;
    }
}

/// Declares each object of a checkpoint with the inputs that it has there, and exports it again.
async fn assert_taken_up_unchanged(text: &str) {
    let world = World::new();
    let snapshot = checkpoint::import(text, None).unwrap().snapshot;
    let objects: Vec<_> = snapshot.entries().filter(|entry| entry.kind.is_real()).cloned().collect();
    assert!(!objects.is_empty());
    world.stack.restore_snapshot(snapshot).await.unwrap();
    let entries = objects.clone();
    let same = program(move |cx| {
        let declared = entries.iter().try_for_each(|entry| {
            let inputs = entry.inputs.iter().map(|(name, value)| (name.clone(), value));
            cx.resource(entry.urn.type_name(), entry.urn.name()).set_all(inputs).declare().map(drop)
        });
        async { Ok(declared?) }
    });
    assert_eq!(changes(&world.deploy(&same).await), [""; 0]);

    let exported = checkpoint::export(&world.stack.snapshot().await.unwrap(), "dev", "demo", Secrets::Shown).unwrap();
    let back = checkpoint::import(&exported.text, None).unwrap().snapshot;
    for old in objects {
        let new = &back.named(old.urn.name()).next().unwrap().object;
        assert_eq!(
            (&new.id, new.outputs.filtered(|_, it| *it != Value::Null)),
            (&old.object.id, old.object.outputs.clone())
        );
    }
}
