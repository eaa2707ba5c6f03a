//! The check of providers passes right ones and catches wrong ones.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::provider::{
    Action, Call, CreateRequest, DeleteRequest, Found, PlanRequest, Planned, Provider, ProviderError, ReadRequest,
    Result, UpdateRequest,
};
use stepwright::{Map, Object, Value, async_trait};
use stepwright_testkit::check_provider;

#[cfg(unix)]
#[tokio::test]
async fn the_built_in_types_pass() {
    let file = |path, content| Map::from([("path", path), ("content", content)]);
    let command = |create, triggers| Map::from([("create", create), ("triggers", triggers)]);
    let types = [
        ("builtin:File", vec![file("a", "1"), file("a", "2").with("mode", "0600"), file("b", "2")]),
        ("builtin:Directory", vec![Map::from([("path", "a")]), Map::from([("path", "b")])]),
        ("builtin:Command", vec![command("echo 1", "x"), command("echo 2", "x"), command("echo 2", "y")]),
    ];
    for (type_name, inputs) in types {
        let folder = tempfile::tempdir().unwrap();
        check_provider(stepwright_builtin::Builtin, &folder, type_name, inputs).await;
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{type_name}");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    ChangesInAPreview,
    NeedsKnownInputs,
    BreaksItsPlan,
    ForgetsToUpdate,
    NeverConverges,
    ForgetsToDelete,
    FailsToReadWhatIsGone,
}

/// Keeps one object.
struct Cell {
    flaw: Flaw,
    object: Mutex<Option<Object>>,
}

#[async_trait]
impl Provider for Cell {
    async fn plan(&self, request: PlanRequest, _: &Call) -> Result<Planned> {
        let mut planned = request.by_inputs();
        match (self.flaw, &mut *self.object.lock()) {
            (Flaw::ChangesInAPreview, Some(object)) => object.outputs = request.inputs,
            (Flaw::NeedsKnownInputs, _) => _ = request.inputs["size"].to_serde::<u8>()?,
            (Flaw::NeverConverges, Some(_)) => planned.action = Action::Update,
            _ => {}
        }
        Ok(planned)
    }

    async fn create(&self, request: CreateRequest, _: &Call) -> Result<Object> {
        let object = request.object("cell");
        let object = if self.flaw == Flaw::BreaksItsPlan { object.with("size", Value::Null) } else { object };
        Ok(self.object.lock().insert(object).clone())
    }

    async fn update(&self, request: UpdateRequest, _: &Call) -> Result<Object> {
        if self.flaw != Flaw::ForgetsToUpdate {
            *self.object.lock() = Some(request.object());
        }
        Ok(request.object())
    }

    async fn delete(&self, _: DeleteRequest, _: &Call) -> Result<()> {
        self.object.lock().take_if(|_| self.flaw != Flaw::ForgetsToDelete);
        Ok(())
    }

    async fn read(&self, _: ReadRequest, _: &Call) -> Result<Option<Found>> {
        match self.object.lock().clone() {
            None if self.flaw == Flaw::FailsToReadWhatIsGone => Err(ProviderError::failed("404")),
            object => Ok(object.map(Found::from)),
        }
    }
}

#[tokio::test]
async fn each_flaw_is_caught_and_named_and_the_object_is_still_destroyed() {
    let flaws = [
        (Flaw::None, None),
        (Flaw::ChangesInAPreview, Some("a preview changed the object: size was 1, and reads as 2")),
        (Flaw::NeedsKnownInputs, Some("use `PlanRequest::check::<T>()`")),
        (Flaw::BreaksItsPlan, Some("the plan did not come true: size was planned as 1, and is null")),
        (
            Flaw::ForgetsToUpdate,
            Some(r#"{"size":2}, the object does not read as it was applied: size was 2, and reads as 1"#),
        ),
        (Flaw::NeverConverges, Some("does not converge: the same inputs then plan update")),
        (Flaw::ForgetsToDelete, Some("can still be read")),
        (Flaw::FailsToReadWhatIsGone, Some("must give `None`")),
    ];
    for (flaw, words) in flaws {
        let cell = Arc::new(Cell { flaw, object: Mutex::default() });
        let check = check_provider(cell.clone(), ".", "test:Cell", [1, 2].map(|n| Map::from([("size", n)])));
        let complaint = tokio::spawn(check).await.err().map(|error| *error.into_panic().downcast::<String>().unwrap());
        assert_eq!(complaint.is_some(), words.is_some(), "{complaint:?}");
        assert!(complaint.as_ref().zip(words).is_none_or(|(said, words)| said.contains(words)), "{complaint:?}");
        assert_eq!(cell.object.lock().is_some(), flaw == Flaw::ForgetsToDelete);
    }
}
