//! The built-in types, called as the engine calls them, on a real folder.

mod command;
mod directory;
mod file;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use stepwright::model::Options;
use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, ImportRequest, Note, PlanRequest, Planned, Provider, ReadRequest,
    Result, UpdateRequest,
};
use stepwright::{Map, Object, Urn};
use stepwright_builtin::Builtin;
use stepwright_internal::{first_departure, restore_ignored};
use tempfile::TempDir;

/// One resource, and the folder of its stack.
struct Resource {
    folder: Arc<TempDir>,
    call: Call,
    urn: Urn,
    options: Options,
    inputs: Map,
    object: Option<Object>,
}

impl Resource {
    fn new(type_name: &str) -> Resource {
        Resource::within(Arc::new(tempfile::Builder::new().prefix("a stack é").tempdir().unwrap()), type_name, "one")
    }

    fn within(folder: Arc<TempDir>, type_name: &str, name: &str) -> Resource {
        let (call, urn) = (Call::new(folder.path(), name), Urn::new("dev", "test", None, type_name, name).unwrap());
        Resource { folder, call, urn, options: Options::default(), inputs: Map::new(), object: None }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn outputs(&self) -> &Map {
        &self.object.as_ref().unwrap().outputs
    }

    fn warned(&self, words: &str) -> bool {
        self.call.take_notes().iter().any(|note| matches!(note, Note::Warning(text) if text.contains(words)))
    }

    fn request(&self, inputs: &Map) -> PlanRequest {
        let mut request = PlanRequest::new(self.urn.clone(), inputs.clone());
        request.options = Arc::new(self.options.clone());
        if self.object.is_some() {
            request.inputs = restore_ignored(inputs, &self.inputs, &self.options.ignore_changes).0;
            (request.prior, request.prior_inputs) = (self.object.clone(), self.inputs.clone());
        }
        request
    }

    async fn plan(&self, inputs: &Map) -> Result<Planned> {
        Builtin.plan(self.request(inputs), &self.call).await
    }

    async fn create(&self, inputs: &Map, repeated: bool) -> Result<Object> {
        let planned = Builtin.plan(PlanRequest::new(self.urn.clone(), inputs.clone()), &self.call).await?;
        let mut request = CreateRequest::new(self.urn.clone(), inputs.clone(), planned);
        request.repeated = repeated;
        Builtin.create(request, &self.call).await
    }

    /// Plans and applies, and holds the result to the plan.
    async fn up(&mut self, inputs: &Map) -> Result<Action> {
        let planned = self.plan(inputs).await?;
        let object = match planned.action {
            Action::Same => self.object.clone().unwrap(),
            Action::Update => {
                Builtin.update(UpdateRequest::new(self.request(inputs), planned.clone()), &self.call).await?
            }
            _ => {
                self.destroy().await?;
                self.create(inputs, false).await?
            }
        };
        assert!(planned.complete && !object.outputs.has_unknown());
        assert_eq!(first_departure(&planned.state, &object.outputs), None);
        (self.object, self.inputs) = (Some(object), planned.inputs);
        Ok(planned.action)
    }

    async fn refresh(&mut self) -> Result<()> {
        let request = ReadRequest::new(self.urn.clone(), self.object.clone().unwrap(), self.inputs.clone());
        self.object = Builtin.read(request, &self.call).await?.map(|found| found.object);
        Ok(())
    }

    async fn import(&mut self, id: &str) -> Result<bool> {
        let Some(found) = Builtin.import(ImportRequest::new(self.urn.clone(), id), &self.call).await? else {
            return Ok(false);
        };
        (self.object, self.inputs) = (Some(found.object), found.inputs.unwrap());
        Ok(true)
    }

    async fn destroy(&mut self) -> Result<()> {
        let Some(object) = self.object.take() else { return Ok(()) };
        Builtin.delete(DeleteRequest::new(self.urn.clone(), object, self.inputs.clone()), &self.call).await
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[tokio::test]
async fn an_unknown_type_gets_a_suggestion() {
    assert_fails(Resource::new("builtin:file").plan(&Map::new()).await, "did you mean `builtin:File`?");
}

#[tokio::test]
async fn every_wrong_input_is_reported_at_once() {
    let inputs = Map::new().with("contnet", "x").with("path", ["a"]).with("mode", "rwx").with("zebra", 1);
    let error = Resource::new("builtin:File").plan(&inputs).await.unwrap_err();
    let paths: Vec<_> = error.problems().map(|(path, _)| path.unwrap().to_string()).collect();
    assert_eq!(paths, ["contnet", "zebra", "path", "content", "mode"]);
    assert!(error.to_string().contains("did you mean `content`?"));
}
