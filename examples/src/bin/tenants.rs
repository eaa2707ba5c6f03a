//! One Terraform module, loaded once, and deployed as a stack for each of many tenants.

use futures::future::try_join_all;
use stepwright::store::Memory;
use stepwright::{BoxError, Engine, Op, Value};
use stepwright_modules::{Inputs, RootModule};
use stepwright_terraform::Terraform;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let module = RootModule::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tenant"))?;
    let providers = Terraform::default();
    let engine = Engine::builder().store(Memory::new()).plugins(providers.clone()).build()?;
    let stack_of = |tenant: &str| engine.stack("tenants", tenant).map(|stack| stack.in_folder(module.folder()));

    let deploy = async |tenant: String| {
        let program = module.program(&providers, &Inputs::new().var("name", &tenant))?;
        Ok::<_, BoxError>(stack_of(&tenant)?.up(&program).await?)
    };
    let reports = try_join_all((0..100).map(|number| deploy(format!("t{number}")))).await?;
    let made: usize = reports.iter().map(|report| report.summary()[&Op::Create]).sum();
    println!("{} tenants, {made} resources", reports.len());

    // A change for one tenant: look at the plan, then apply just that.
    let inputs = Inputs::new().var("name", "t7").value("zones", Value::list(["a", "b", "c"]));
    let (stack, program) = (stack_of("t7")?, module.program(&providers, &inputs)?);
    let plan = stack.preview(&program).await?;
    let mut changes = plan.report().summary();
    changes.remove(&Op::Same);
    let report = stack.up(&program).plan(plan).await?;
    let hosts: Vec<String> = report.outputs["hosts"].to_serde()?;
    println!("t7 grows by {changes:?}, to {hosts:?}");

    // The module's own validation guards the service.
    let refusal = deploy("Not-A-Name".into()).await.expect_err("the name is not valid");
    println!("refused: {}", refusal.to_string().contains("A name has only small letters and digits."));
    engine.shutdown().await;
    Ok(())
}
