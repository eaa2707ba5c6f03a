//! The engine as a plain parallel backend for dependent tasks.
//!
//! A task runs once those before it are done, longest path first. Its result is durable, so a later
//! run repeats only the tasks whose inputs changed.

use std::time::Duration;

use stepwright::provider::{Call, CreateRequest, DeleteRequest, Provider, Result, UpdateRequest};
use stepwright::{BoxError, Engine, Event, Map, Object, Op, Output, Program, async_trait, program, store::Memory};

struct Sums;

async fn sum(inputs: &Map) -> Result<i64> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(inputs["terms"].to_serde::<Vec<i64>>()?.iter().sum())
}

#[async_trait]
impl Provider for Sums {
    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        Ok(request.object(request.urn.name()).with("sum", sum(&request.inputs).await?))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Ok(request.object().with("sum", sum(&request.inputs).await?))
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        Ok(())
    }

    /// A sum leaves nothing behind, so one that a crash cut off is simply done again.
    fn repeats_creates_safely(&self, _: &str) -> bool {
        true
    }
}

/// Adds up 1 to 63 and `last`, two at a time.
fn tree(last: i64) -> Program {
    program(move |cx| async move {
        let mut level: Vec<Output> = (1..64).chain([last]).map(Output::from).collect();
        while level.len() > 1 {
            let add = |(place, pair): (usize, &[Output])| {
                let task = cx.resource("task:Sum", &format!("sum-{}-{place}", level.len()));
                task.set("terms", Output::list(pair)).declare().map(|task| task.output("sum"))
            };
            level = level.chunks(2).enumerate().map(add).collect::<std::result::Result<_, _>>()?;
        }
        cx.export("total", &level[0]);
        Ok(())
    })
}

#[tokio::main]
async fn main() -> std::result::Result<(), BoxError> {
    let stack =
        Engine::builder().store(Memory::new()).provider("task", Sums).parallel(8).build()?.stack("sums", "dev")?;
    for last in [64, 1064] {
        let (mut run, mut tasks) = (stack.up(&tree(last)).start(), 0);
        while let Some(event) = run.next_event().await {
            tasks += usize::from(matches!(event, Event::StepStarted { op: Op::Create | Op::Update, .. }));
        }
        println!("total {} after {tasks} tasks", run.await?.outputs["total"]);
    }
    Ok(())
}
