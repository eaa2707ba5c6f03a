//! Programs in the user's own types, with the user's own errors.

use std::collections::BTreeMap;

use serde::Serialize;
use stepwright::provider::ProviderError;
use stepwright::{BoxError, Code, Error, ErrorKind, Map, Output, Value, program, program_with};

use crate::support::Rig;

#[derive(Serialize)]
struct Inputs {
    plain: u32,
    key: Output,
    password: Value,
    nested: BTreeMap<&'static str, Vec<Output>>,
}

#[tokio::test(start_paused = true)]
async fn typed_inputs_hold_outputs_and_secrets_and_each_has_only_its_own_edges() {
    let rig = Rig::new();
    let program = program_with("hunter2", |cx, password| async move {
        let (a, b) = (cx.resource("t:Thing", "a").declare()?, cx.resource("t:Thing", "b").declare()?);
        let nested = BTreeMap::from([("ids", vec![b.id(), "fixed".into()])]);
        let inputs = Inputs { plain: 7, key: a.id(), password: Value::secret(*password), nested };
        cx.resource("t:Thing", "c").set_typed(&inputs).declare()?;
        Ok(())
    });
    let plan = rig.stack.preview(&program).await.unwrap();
    let planned = plan.resources().find(|it| it.urn.name() == "c").unwrap().inputs.to_json().to_string();
    assert_eq!(
        planned,
        r#"{"key":"[unknown]","nested":{"ids":["[unknown]","fixed"]},"password":"[secret]","plain":7}"#
    );

    rig.stack.up(&program).await.unwrap();
    let snapshot = rig.stack.snapshot().await.unwrap();
    let entry = snapshot.named("c").next().unwrap();
    assert_eq!([&entry.inputs["key"], &entry.inputs["password"]], [&"a1".into(), &Value::secret("hunter2")]);
    let sources =
        entry.edges.input_sources.iter().map(|(input, key)| (&**input, snapshot.get(*key).unwrap().urn.name()));
    assert_eq!(sources.collect::<Vec<_>>(), [("key", "a"), ("nested", "b")]);
}

#[derive(Serialize)]
struct Flattened {
    team: &'static str,
    #[serde(flatten)]
    more: Value,
}

/// Writes what it holds as a text of JSON, as a policy document is written.
struct AsText(Value);

impl Serialize for AsText {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::to_string(&self.0).unwrap())
    }
}

#[test]
fn a_secret_or_an_output_that_cannot_be_carried_through_is_an_error_and_never_a_placeholder() {
    let map = Map::from([("token", Value::secret("x")), ("later", Value::Unknown), ("list", Value::from([1, 2]))]);
    assert_eq!(Map::from_serde(&map), Ok(map));
    assert!(Value::from_serde(&[AsText(Value::secret("x"))]).unwrap_err().to_string().contains("written into a text"));
    let flattened = Flattened { team: "web", more: Value::secret(Map::from([("a", 1)])) };
    assert!(Value::from_serde(&[flattened]).unwrap_err().to_string().contains("not flattened"));
    assert_eq!(Value::from_serde(&AsText(Value::from([1, 2]))), Ok("[1,2]".into()));
    assert!(Value::from_serde(&[Output::from(1)]).unwrap_err().to_string().contains("set_typed"));
    assert!(serde_json::to_string(&Output::from(1)).is_err());
}

#[derive(Debug, thiserror::Error)]
#[error("cannot load the tenant")]
struct Wrapped(#[source] Error);

#[tokio::test(start_paused = true)]
async fn a_programs_error_that_may_pass_is_not_called_invalid() {
    let errors: [(fn() -> BoxError, _); 4] = [
        (|| Error::unavailable("no database").into(), ErrorKind::Unavailable),
        (|| Wrapped(Error::unavailable("no database")).into(), ErrorKind::Unavailable),
        (|| ProviderError::retryable("busy").into(), ErrorKind::Unavailable),
        (|| "a typo".into(), ErrorKind::Invalid),
    ];
    for (make, kind) in errors {
        let rig = Rig::new();
        rig.up("a").await;
        let error = rig.stack.up(&program(move |_| async move { Err(make()) })).await.unwrap_err();
        assert_eq!((error.kind(), error.code() == Code::ProgramFailed), (kind, kind == ErrorKind::Invalid));
        assert!(error.program_error().is_some() && rig.world.ids() == ["a1"]);
    }
}
