use stepwright::{Map, Op, Output, Program, Value, program};
use stepwright_testkit::{Mocked, Mocks};

fn site(zone: &'static str, size: i64) -> Program {
    program(move |cx| async move {
        let disk = cx.resource("cloud:disk:Disk", "disk").set("zone", zone).set("size", size).declare()?;
        let server = cx.resource("other_server", "web").set("disk", disk.id()).set("path", disk.output("path"));
        let server = server.set("size", disk.output("size")).declare()?;
        cx.export("server", Output::list([server.output("disk"), server.output("path"), server.output("size")]));
        Ok(())
    })
}

#[tokio::test]
async fn a_program_lives_its_whole_life_on_mocks() {
    let rounded =
        |it: &Mocked<'_>| Map::from([("path", format!("/{}", it.text("zone")).into()), ("size", Value::from(8))]);
    let stack = Mocks::new().resource("cloud:disk:Disk", rounded).replace_on("cloud:disk:Disk", "zone").stack();
    let rounds = [
        (site("a", 5), Op::Create, r#"["disk","/a",8]"#),
        (site("a", 5), Op::Same, r#"["disk","/a",8]"#),
        (site("a", 6), Op::Update, r#"["disk","/a",8]"#),
        (site("b", 6), Op::Replace, r#"["disk-2","/b",8]"#),
    ];
    for (program, op, server) in rounds {
        let report = stack.up(&program).plan(stack.preview(&program).refresh().await.unwrap()).await.unwrap();
        assert!(report.steps.iter().any(|step| step.urn().name() == "disk" && step.op() == op), "{report}");
        assert_eq!(report.outputs["server"].to_string(), server);
    }
    assert_eq!(stack.destroy().await.unwrap().summary()[&Op::Delete], 2);
}

#[tokio::test]
async fn a_failure_can_be_asked_for_and_a_function_with_no_mock_is_named() {
    let error = Mocks::new().fail("cloud:disk:Disk", "no capacity").stack().up(&site("a", 1)).await.unwrap_err();
    assert_eq!(error.to_string(), "disk: no capacity");
    let asks = program(|cx| async move { Ok(cx.invoke("cloud:getZones", "zones").declare().map(drop)?) });
    assert!(Mocks::new().stack().preview(&asks).await.unwrap_err().to_string().contains("cloud:getZones has no mock"));
}
