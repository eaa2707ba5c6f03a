//! Resources from their first plan to their delete.

use std::fs;
use std::sync::Arc;

use stepwright::provider::{Action, ImportRequest, InvokeRequest, Note, PlanRequest, ProviderErrorKind, UpdateRequest};
use stepwright::{Map, Path, Value};

use crate::support::{Bench, map, urn};

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_file_is_made_read_and_deleted_in_the_stacks_folder() {
    let local = Bench::new("local").await;
    let inputs = map(r#"{"filename": "out/e\u0301.txt", "content": 12.50}"#);
    let file = local.create("local_file", &inputs).await.unwrap();
    let path = local.folder().join("out/\u{e9}.txt");
    assert_eq!(fs::read_to_string(&path).unwrap(), "12.5");
    assert_eq!(file.id, file.outputs["content_sha1"]);

    assert!(local.upgrade("local_file", &file).await.unwrap().is_none());
    assert_eq!(local.read("local_file", &file).await.as_ref(), Some(&file));
    let same = local.plan("local_file", &inputs, Some(&file)).await.unwrap();
    assert_eq!((same.action, same.state), (Action::Same, file.outputs.clone()));

    let request = InvokeRequest::new("local_file", inputs.without("content"));
    assert_eq!(local.provider.invoke(request, &local.call).await.unwrap()["content"], "12.5".into());

    local.delete("local_file", &file).await.unwrap();
    assert!(!path.exists() && local.read("local_file", &file).await.is_none());
    local.provider.close().await;
    assert!(!local.provider.is_alive());
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_replacement_is_planned_again_with_its_computed_values_unknown() {
    let random = Bench::new("random").await;
    let pet = random.create("random_pet", &map(r#"{"length": "2"}"#)).await.unwrap();
    let longer = map(r#"{"length": 3}"#);
    let first = random.plan("random_pet", &longer, Some(&pet)).await.unwrap();
    assert_eq!((first.action, &first.forcing[..]), (Action::Replace, &[Path::key("length")][..]));
    assert!(first.delete_first && first.complete);

    let mut request = PlanRequest::new(urn("random_pet"), longer);
    request.replacing = Some(first.private);
    let second = random.provider.plan(request, &random.call).await.unwrap();
    assert_eq!((&second.state["id"], &second.state["separator"]), (&Value::Unknown, &"-".into()));

    let unknown = random.plan("random_pet", &Map::from([("length", Value::Unknown)]), Some(&pet)).await.unwrap();
    assert_eq!(unknown.action, Action::Replace);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn an_update_applies_in_place() {
    let time = Bench::new("time").await;
    let inputs = map(r#"{"base_rfc3339": "2020-02-28T12:00:00Z", "offset_days": 1}"#);
    let offset = time.create("time_offset", &inputs).await.unwrap();
    let mut request = PlanRequest::new(urn("time_offset"), inputs.with("offset_days", 2));
    request.prior = Some(offset);
    let planned = time.provider.plan(request.clone(), &time.call).await.unwrap();
    assert_eq!(planned.action, Action::Update);
    let updated = time.provider.update(UpdateRequest::new(request, planned), &time.call).await.unwrap();
    assert_eq!(updated.outputs["rfc3339"], "2020-03-01T12:00:00Z".into());
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn ignored_changes_come_from_the_prior_state() {
    let null = Bench::new("null").await;
    let made = null.create("null_resource", &map(r#"{"triggers": {"a": "1", "b.c": "2"}}"#)).await.unwrap();
    for (paths, triggers, action) in [
        (&[r#"triggers["b.c"]"#, "triggers.d"][..], r#"{"a": 1, "d": "new"}"#, Action::Same),
        (&["*"], r#"{"a": "other"}"#, Action::Same),
        (&[r#"triggers["b.c"]"#, "trigers"], r#"{"a": "other"}"#, Action::Replace),
    ] {
        let mut request = PlanRequest::new(urn("null_resource"), Map::from([("triggers", map(triggers))]));
        request.prior = Some(made.clone());
        Arc::make_mut(&mut request.options).ignore_changes = paths.iter().map(|it| it.parse().unwrap()).collect();
        assert_eq!(null.provider.plan(request, &null.call).await.unwrap().action, action, "{paths:?}");
    }
    let warning = "ignoreChanges: trigers names no property; did you mean `triggers`?";
    assert_eq!(null.call.take_notes(), [Note::Warning(warning.into())]);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn secrecy_comes_from_the_schema_and_the_inputs() {
    let tls = Bench::new("tls").await;
    let key = tls.create("tls_private_key", &map(r#"{"algorithm": "ED25519"}"#)).await.unwrap();
    assert!(key.outputs["private_key_pem"].is_secret() && !key.outputs["public_key_pem"].is_secret());

    let subject = Map::from([("common_name", Value::secret("hidden.example"))]);
    let inputs =
        Map::from([("private_key_pem", key.outputs["private_key_pem"].revealed()), ("subject", subject.into())]);
    assert!(tls.plan("tls_cert_request", &inputs, None).await.unwrap().inputs["private_key_pem"].is_secret());
    let request = tls.create("tls_cert_request", &inputs).await.unwrap();
    let name = |outputs: &Map| Value::from(outputs.clone()).at(&"subject[0].common_name".parse().unwrap()).unwrap();
    assert_eq!(name(&tls.read("tls_cert_request", &request).await.unwrap().outputs), Value::secret("hidden.example"));

    let disclosed = tls.plan("tls_cert_request", &inputs.revealed(), Some(&request)).await.unwrap();
    assert_eq!((disclosed.action, name(&disclosed.state)), (Action::Same, "hidden.example".into()));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_providers_errors_have_their_place_and_no_secret() {
    let tls = Bench::new("tls").await;
    let inputs = Map::from([("algorithm", Value::secret("plum-orchard"))]);
    let error = tls.plan("tls_private_key", &inputs, None).await.unwrap_err().to_string();
    assert!(error.starts_with("algorithm: ") && error.contains("[secret]") && !error.contains("plum"), "{error}");
    let error = tls.plan("tls_privat_key", &inputs, None).await.unwrap_err().to_string();
    assert_eq!(error, r#"the provider has no resource type "tls_privat_key"; did you mean `tls_private_key`?"#);

    let error = tls.create("tls_cert_request", &map(r#"{"private_key_pem": "not a key"}"#)).await.unwrap_err();
    assert_eq!((error.kind(), error.object()), (ProviderErrorKind::Failed, None));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn an_import_gives_inputs_that_keep_the_object_as_it_is() {
    for (package, type_name, id, inputs) in [
        ("random", "random_integer", "9007199254740993,0,9007199254740999", r#"{"min": 0, "max": 9007199254740999}"#),
        ("random", "random_uuid", "6f1c2a9e-3b7d-4e05-9a41-0c8d5e7f2b13", "{}"),
        ("random", "random_password", "hunter2", r#"{"length": 7}"#),
        ("time", "time_static", "2020-02-29T12:00:00Z", r#"{"rfc3339": "2020-02-29T12:00:00Z", "triggers": {}}"#),
    ] {
        let bench = Bench::new(package).await;
        let found = bench.provider.import(ImportRequest::new(urn(type_name), id), &bench.call).await.unwrap().unwrap();
        assert_eq!(found.inputs, Some(map(inputs)));
        let planned = bench.plan(type_name, &map(inputs), Some(&found.object)).await.unwrap();
        assert_eq!(planned.action, Action::Same, "{type_name}");
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_type_with_no_import_says_so_and_can_be_deleted_from_its_plan_and_an_id() {
    for (package, type_name, inputs) in
        [("null", "null_resource", "{}"), ("local", "local_file", r#"{"filename": "a", "content": "b"}"#)]
    {
        let bench = Bench::new(package).await;
        let error = bench.provider.import(ImportRequest::new(urn(type_name), "7"), &bench.call).await.unwrap_err();
        assert_eq!(error.kind(), ProviderErrorKind::Unsupported, "{error}");

        let planned = bench.plan(type_name, &map(inputs), None).await.unwrap().state;
        let by_hand = stepwright::Object::new("7", planned.filtered(|_, value| !value.is_unknown()));
        let upgraded = bench.upgrade(type_name, &by_hand).await.unwrap().unwrap().object;
        assert_eq!(upgraded.outputs["id"], "7".into());
        bench.delete(type_name, &by_hand).await.unwrap();
    }
    let random = Bench::new("random").await;
    let error = random.provider.import(ImportRequest::new(urn("random_integer"), "x"), &random.call).await.unwrap_err();
    assert_eq!(error.kind(), ProviderErrorKind::Failed, "a wrong id is another matter");
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn one_connection_carries_many_calls_and_large_values() {
    let null = Arc::new(Bench::new("null").await);
    let mut creates = tokio::task::JoinSet::new();
    for number in 0..300 {
        // The first is past gRPC's usual limit of 4 MiB.
        let triggers = Map::from([("text", "x".repeat(if number == 0 { 5 << 20 } else { number }))]);
        let null = null.clone();
        creates.spawn(async move {
            let made = null.create("null_resource", &Map::from([("triggers", triggers.clone())])).await.unwrap();
            made.outputs["triggers"] == triggers.into()
        });
    }
    assert_eq!(creates.join_all().await, [true; 300]);
}
