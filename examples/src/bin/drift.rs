//! A drift watcher: it looks without taking the lock, and puts right only what it has seen.

use std::time::Duration;

use stepwright::{BoxError, Engine, ErrorKind, Program, Stack, program, store::Memory};
use stepwright_builtin::Builtin;

async fn look(stack: &Stack, program: &Program) -> Result<(), BoxError> {
    let plan = stack.preview(program).refresh().await?;
    if plan.report().drift.is_empty() {
        println!("no drift");
        return Ok(());
    }
    for drift in &plan.report().drift {
        let paths: Vec<_> = drift.diff().into_iter().map(|difference| difference.path).collect();
        println!("{} was {} by someone else {paths:?}", drift.urn.name(), drift.op.past_tense());
    }
    match stack.up(program).plan(plan).await {
        Ok(report) => println!("put right: {:?}", report.summary()),
        Err(error) if matches!(error.kind(), ErrorKind::Locked | ErrorKind::StalePlan) => println!("later: {error}"),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::builder().store(Memory::new()).provider("builtin", Builtin).build()?;
    let stack = engine.stack("host", "prod")?.in_folder(&folder);
    let settings = program(|cx| async move {
        for (name, content) in [("motd", "Welcome"), ("limits", "files = 1024")] {
            cx.resource("builtin:File", name).set("path", name).set("content", content).declare()?;
        }
        Ok(())
    });
    stack.up(&settings).await?;

    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    for round in 0..3 {
        ticks.tick().await;
        if round == 1 {
            std::fs::write(folder.path().join("limits"), "files = 1")?;
            std::fs::remove_file(folder.path().join("motd"))?;
        }
        look(&stack, &settings).await?;
    }
    Ok(())
}
