//! Program files, run by the real engine.

mod errors;
mod files;
mod limits;
mod running;
mod stack_files;

use std::sync::Arc;

use stepwright::provider::{
    Call, CreateRequest, DeleteRequest, Factory, InvokeRequest, PlanRequest, Planned, Provider, ProviderError, Result,
    SettingsRequest, UpdateRequest,
};
use stepwright::{Engine, Map, Object, Path, Report, Stack, Value, async_trait, store::Memory};
use stepwright_yaml::ProgramFile;

/// Gives back its inputs, refuses any named `wrong`, and fails with the text of `complaint`. The nameless types have no id.
struct Echo;

#[async_trait]
impl Factory for Echo {
    async fn configure(&self, _: SettingsRequest, _: &Call) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Echo))
    }
}

#[async_trait]
impl Provider for Echo {
    async fn plan(&self, request: PlanRequest, _: &Call) -> Result<Planned> {
        if let Some(complaint) = request.inputs["complaint"].as_str() {
            return Err(ProviderError::failed(complaint));
        }
        match request.inputs.contains("wrong") {
            true => Err(ProviderError::invalid("wrong[0].size".parse::<Path>().unwrap(), "expected a number")),
            false => Ok(request.by_inputs()),
        }
    }

    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        let has_id = !matches!(request.urn.type_name(), "echo_nameless" | "echo:Nameless");
        Ok(request.object(has_id.then(|| format!("{}-1", request.urn.name()))))
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        Ok(request.object())
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        Ok(())
    }

    async fn invoke(&self, request: InvokeRequest, _: &Call) -> Result<Map> {
        Ok(request.arguments)
    }
}

fn stack() -> Stack {
    Engine::builder().store(Memory::new()).factory("echo", Echo).build().unwrap().stack("demo", "dev").unwrap()
}

/// The program's name is line 1.
fn file(body: &str) -> ProgramFile {
    ProgramFile::parse(&format!("name: demo\n{body}"), "demo.yaml").unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(body: &str) -> String {
    ProgramFile::parse(&format!("name: demo\n{body}"), "demo.yaml").unwrap_err().to_string()
}

async fn up(stack: &Stack, body: &str, config: Map) -> Report {
    stack.up(&file(body).program(&config).unwrap()).await.unwrap()
}

fn json(text: &str) -> Map {
    Value::from_json(text).unwrap().as_map().unwrap().clone()
}
