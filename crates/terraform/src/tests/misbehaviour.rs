//! Failures that come with state, answers that break the rules, and objects from older providers.

use bytes::Bytes;
use stepwright::provider::{
    CreateRequest, DeleteRequest, ImportRequest, PlanRequest, ProviderErrorKind, ReadRequest, Result, UpdateRequest,
};
use stepwright::{Map, Object, Urn};

use super::fake::Fake;
use super::{map, string};
use crate::rpc::proto;
use crate::saved::{Saved, Source};
use crate::schema::Block;
use crate::wire;

fn urn() -> Urn {
    Urn::new("dev", "demo", None, "fake_thing", "it").unwrap()
}

fn thing(json: &str) -> Option<proto::Encoded> {
    let block = Block::new(["id", "size", "token"].map(|name| string(name, "")));
    Some(Bytes::from(wire::encode(&block, &map(json), &Map::new()).unwrap()).into())
}

fn json(text: &'static str) -> Option<proto::Encoded> {
    Some(proto::Encoded { json: text.into(), ..Default::default() })
}

fn error(summary: &str) -> Vec<proto::Diagnostic> {
    vec![proto::Diagnostic { severity: 1, summary: summary.into(), ..Default::default() }]
}

async fn create(fake: &Fake, answer: proto::ApplyAnswer) -> Result<Object> {
    let planned = thing(r#"{"id": "?", "size": "1", "token": "?"}"#);
    fake.answer("PlanResourceChange", proto::PlanAnswer { planned, private: "planned".into(), ..Default::default() });
    fake.answer("ApplyResourceChange", answer);
    let planned = fake.provider.plan(PlanRequest::new(urn(), map(r#"{"size": 1}"#)), &fake.call).await?;
    fake.provider.create(CreateRequest::new(urn(), planned.inputs.clone(), planned), &fake.call).await
}

#[tokio::test]
async fn whatever_a_failed_create_leaves_is_kept_and_tainted() {
    use ProviderErrorKind::{Failed, Partial, UnknownOutcome};
    let fake = Fake::start().await;
    let made = r#"{"id": "i", "size": "1", "token": "hunter2"}"#;
    for (state, diagnostics, kind, message) in [
        (thing(made), error("hunter2 was refused"), Partial, "[secret] was refused"),
        (thing(r#"{"id": "i", "size": "1", "token": "?"}"#), vec![], Partial, "left a value unknown"),
        (json(r#"{"id": "i", "size": "2", "token": null}"#), vec![], Partial, "as it had planned, at size"),
        (None, error("no room"), Failed, "no room"),
        (None, vec![], Failed, "reported success, but no object"),
        (json(r#"{"id": []}"#), error("no room"), UnknownOutcome, "expected a string in id"),
    ] {
        let failure = create(&fake, proto::ApplyAnswer { state, diagnostics, ..Default::default() }).await.unwrap_err();
        assert!(failure.kind() == kind && failure.to_string().contains(message), "{failure:?}");
        let left = failure.object().map(|it| (it.id.as_str(), it.tainted, it.outputs.has_unknown()));
        assert_eq!(left, (kind == Partial).then_some((Some("i"), true, false)));
    }
    let legacy = proto::ApplyAnswer { state: thing(r#"{"id": "", "size": "2"}"#), legacy: true, ..Default::default() };
    assert!(create(&fake, legacy).await.is_ok_and(|it| it.id.is_null() && !it.tainted));
}

/// Makes a change, and cancels its call once the provider has received it.
async fn cancelled_midway<T>(fake: &Fake, change: impl Future<Output = T>) -> T {
    fake.asked::<proto::Apply>("ApplyResourceChange");
    let cancel = async {
        while fake.asked::<proto::Apply>("ApplyResourceChange").is_none() {
            tokio::task::yield_now().await;
        }
        fake.call.cancel();
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = cancel => never,
        outcome = change => outcome,
    }
}

#[tokio::test]
async fn a_change_that_fails_once_it_is_cancelled_may_have_been_made() {
    let made = || thing(r#"{"id": "i", "size": "1"}"#);
    let given_up = |state| proto::ApplyAnswer { state, diagnostics: error("context canceled"), ..Default::default() };
    for (state, kind) in [(None, ProviderErrorKind::UnknownOutcome), (made(), ProviderErrorKind::Partial)] {
        let fake = Fake::start().await;
        let failure = cancelled_midway(&fake, create(&fake, given_up(state))).await.unwrap_err();
        assert_eq!((failure.kind(), failure.to_string()), (kind, "context canceled".into()));
    }

    let fake = Fake::start().await;
    let finished = proto::ApplyAnswer { state: made(), ..Default::default() };
    let object = cancelled_midway(&fake, create(&fake, finished)).await.unwrap();
    let delete = DeleteRequest::new(urn(), object, Map::new());
    let never_sent = fake.provider.delete(delete.clone(), &fake.call).await;
    assert_eq!(never_sent.unwrap_err().kind(), ProviderErrorKind::Failed);

    let fake = Fake::start().await;
    fake.answer("ApplyResourceChange", given_up(made()));
    let failure = cancelled_midway(&fake, fake.provider.delete(delete, &fake.call)).await;
    assert_eq!(failure.unwrap_err().kind(), ProviderErrorKind::UnknownOutcome);
}

#[tokio::test]
async fn what_a_cancelled_update_returns_is_believed_only_if_it_has_a_new_id() {
    for (id, kind) in [("i", ProviderErrorKind::UnknownOutcome), ("j", ProviderErrorKind::Partial)] {
        let fake = Fake::start().await;
        let made = proto::ApplyAnswer { state: thing(r#"{"id": "i", "size": "1"}"#), ..Default::default() };
        let mut request = PlanRequest::new(urn(), map(r#"{"size": 2}"#));
        request.prior = Some(create(&fake, made).await.unwrap());
        let planned = thing(r#"{"id": "?", "size": "2"}"#);
        fake.answer("PlanResourceChange", proto::PlanAnswer { planned, ..Default::default() });
        let planned = fake.provider.plan(request.clone(), &fake.call).await.unwrap();

        let (state, diagnostics) = (thing(&format!(r#"{{"id": "{id}", "size": "2"}}"#)), error("context canceled"));
        fake.answer("ApplyResourceChange", proto::ApplyAnswer { state, diagnostics, ..Default::default() });
        let update = fake.provider.update(UpdateRequest::new(request, planned), &fake.call);
        assert_eq!(cancelled_midway(&fake, update).await.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn private_data_and_identity_come_back_to_the_provider() {
    let (fake, state) = (Fake::start().await, thing(r#"{"id": "i", "size": "1"}"#));
    let identity = Some(proto::Identity { value: json(r#"{"id": "i"}"#) });
    let answer = proto::ApplyAnswer { state, private: "saved".into(), identity, ..Default::default() };
    let object = create(&fake, answer.clone()).await.unwrap();
    assert_eq!(fake.asked::<proto::Apply>("ApplyResourceChange").unwrap().private, "planned");

    // The object is still there, just as it was.
    let failure = fake.provider.delete(DeleteRequest::new(urn(), object.clone(), Map::new()), &fake.call).await;
    assert_eq!(failure.unwrap_err().kind(), ProviderErrorKind::Failed);
    let delete: proto::Apply = fake.asked("ApplyResourceChange").unwrap();
    assert_eq!((&delete.private[..], &delete.planned.unwrap().msgpack[..]), (&b"saved"[..], wire::NIL));
    assert_eq!(delete.identity.unwrap().value.unwrap().msgpack, b"\x81\xa2id\xa1i"[..]);

    let empty_answer = fake.provider.read(ReadRequest::new(urn(), object, Map::new()), &fake.call).await;
    assert!(empty_answer.is_err(), "only a null may say that an object is gone");
}

#[tokio::test]
async fn a_configuration_is_validated_once_unless_the_provider_objects() {
    let fake = Fake::start().await;
    let validates = async |size: i32| {
        _ = fake.provider.plan(PlanRequest::new(urn(), Map::from([("size", size)])), &fake.call).await;
        fake.asked::<proto::Validate>("ValidateResourceConfig").is_some()
    };
    assert_eq!([validates(1).await, validates(1).await, validates(2).await], [true, false, true]);
    fake.answer("ValidateResourceConfig", proto::Verdict { diagnostics: error("too big") });
    assert_eq!([validates(3).await, validates(3).await], [true, true]);
}

#[tokio::test]
async fn an_older_object_is_upgraded_or_moved_and_a_newer_one_refused() {
    let fake = Fake::start().await;
    let upgrade = async |type_name: &str, schema_version| {
        let (source, identity) = (Source::Provider("0.9.0".into()), Some((0, map(r#"{"name": "i"}"#))));
        let saved = Saved { type_name: Some(type_name.into()), schema_version, source, identity, ..Saved::default() };
        let object = saved.into_object(map(r#"{"id": "i", "size": {"$": "1"}, "lost": true}"#));
        fake.provider
            .upgrade(ReadRequest::new(urn(), object, Map::new()), &fake.call)
            .await
            .map(|it| it.unwrap().object)
    };
    let state = thing(r#"{"id": "i", "size": "1"}"#);
    let identity = Some(proto::Identity { value: json(r#"{"id": "i"}"#) });
    fake.answer("UpgradeResourceState", proto::ValueAnswer { value: state.clone(), diagnostics: vec![] });
    fake.answer("UpgradeResourceIdentity", proto::IdentityAnswer { identity, diagnostics: vec![] });
    fake.answer("MoveResourceState", proto::MoveAnswer { state, ..Default::default() });

    for (version, sent) in [(1, r#"{"id":"i","lost":true,"size":"1"}"#), (2, r#"{"id":"i","size":"1"}"#)] {
        let object = upgrade("fake_thing", version).await.unwrap();
        assert_eq!(fake.asked::<proto::Upgrade>("UpgradeResourceState").unwrap().raw.unwrap().json, sent);
        assert_eq!(object.outputs, map(r#"{"id": "i", "size": {"$": "1"}, "token": null}"#));
        assert_eq!(Saved::of(&object).unwrap().identity, Some((1, map(r#"{"id": "i"}"#))));
    }
    assert!(upgrade("fake_thing", 3).await.unwrap_err().to_string().contains("use a newer provider"));
    let moved = upgrade("fake_ancestor", 7).await.unwrap();
    assert_eq!(fake.asked::<proto::Move>("MoveResourceState").unwrap().source_type, "fake_ancestor");
    assert_eq!(Saved::of(&moved).unwrap().type_name.as_deref(), Some("fake_thing"));
}

#[tokio::test]
async fn what_the_old_sdk_cannot_import_is_deleted_by_the_id_that_was_given_by_hand() {
    let fake = Fake::start().await;
    let diagnostics = error("resource fake_thing doesn't support import");
    fake.answer("ImportResourceState", proto::ImportAnswer { diagnostics, ..Default::default() });
    let refusal = fake.provider.import(ImportRequest::new(urn(), "i"), &fake.call).await.unwrap_err();
    assert_eq!(refusal.kind(), ProviderErrorKind::Unsupported);

    let by_hand = Object::new("i", map(r#"{"id": null, "size": "1"}"#));
    fake.provider.delete(DeleteRequest::new(urn(), by_hand, Map::new()), &fake.call).await.unwrap();
    let asked: proto::Apply = fake.asked("ApplyResourceChange").unwrap();
    assert_eq!(asked.prior.unwrap().msgpack, thing(r#"{"id": "i", "size": "1"}"#).unwrap().msgpack);
}

#[tokio::test]
async fn private_data_is_in_no_message() {
    let (fake, state) = (Fake::start().await, thing(r#"{"id": "i", "size": "1"}"#));
    // As the plugin framework writes `{"token":"swordfish"}`.
    let private = r#"{"lease":"eyJ0b2tlbiI6InN3b3JkZmlzaCJ9","schema_version":"1"}"#;
    let made = proto::ApplyAnswer { state, private: private.into(), ..Default::default() };
    let diagnostics = error(&format!("swordfish expired 1 day ago: {private}"));
    let object = create(&fake, made.clone()).await.unwrap();
    let creating = create(&fake, proto::ApplyAnswer { diagnostics: diagnostics.clone(), ..made }).await;

    fake.answer("PlanResourceChange", proto::PlanAnswer { diagnostics: diagnostics.clone(), ..Default::default() });
    fake.answer("ApplyResourceChange", proto::ApplyAnswer { diagnostics: diagnostics.clone(), ..Default::default() });
    fake.answer("ReadResource", proto::ReadAnswer { diagnostics, ..Default::default() });
    let mut plan = PlanRequest::new(urn(), Map::new());
    plan.prior = Some(object.clone());
    let (provider, call) = (&fake.provider, &fake.call);
    for failure in [
        creating.unwrap_err(),
        provider.plan(plan, call).await.unwrap_err(),
        provider.read(ReadRequest::new(urn(), object.clone(), Map::new()), call).await.unwrap_err(),
        provider.delete(DeleteRequest::new(urn(), object, Map::new()), call).await.unwrap_err(),
    ] {
        assert_eq!(failure.to_string(), "[secret] expired 1 day ago: [secret]");
    }
}

#[tokio::test]
async fn a_secret_that_first_comes_with_a_message_is_not_in_it() {
    let (fake, state) = (Fake::start().await, thing(r#"{"id": "i", "token": "hunter2"}"#));
    let diagnostics = error("hunter2 is weak");
    let plan = proto::PlanAnswer { planned: state.clone(), diagnostics: diagnostics.clone(), ..Default::default() };
    fake.answer("PlanResourceChange", plan);
    fake.answer("ReadResource", proto::ReadAnswer { state, diagnostics, ..Default::default() });
    let planning = fake.provider.plan(PlanRequest::new(urn(), Map::new()), &fake.call).await;
    let reading =
        fake.provider.read(ReadRequest::new(urn(), Object::new("i", Map::new()), Map::new()), &fake.call).await;
    assert_eq!([planning.unwrap_err(), reading.unwrap_err()].map(|it| it.to_string()), ["[secret] is weak"; 2]);
}

#[tokio::test]
async fn a_run_reuses_a_previewed_plan_only_if_asked_to_and_only_before_anything_that_it_needs_has_changed() {
    let program = stepwright::program(|cx| async move {
        let first = cx.resource("fake_thing", "first").set("size", 1).declare()?;
        let between = cx.component("my:Part", "between").depends_on(&first).declare()?;
        cx.resource("fake_thing", "second").set("size", 1).depends_on(&between).declare()?;
        Ok(())
    });
    for (reuses, made) in [(true, &["first"][..]), (false, &[])] {
        let fake = Fake::start().await;
        let engine = stepwright::Engine::builder().store(stepwright::store::Memory::new());
        let stack = engine.provider("fake", fake.provider.clone()).build().unwrap().stack("demo", "dev").unwrap();
        let up = || if reuses { stack.up(&program).reuse_provider_plans() } else { stack.up(&program) };
        let (planned, state) =
            (thing(r#"{"id": "?", "size": "1", "token": "?"}"#), thing(r#"{"id": "i", "size": "1"}"#));
        fake.answer("PlanResourceChange", proto::PlanAnswer { planned, ..Default::default() });
        fake.answer("ApplyResourceChange", proto::ApplyAnswer { state, ..Default::default() });
        let plan = up().preview().await.unwrap();

        fake.answer(
            "PlanResourceChange",
            proto::PlanAnswer { diagnostics: error("asked again"), ..Default::default() },
        );
        assert!(up().plan(plan).await.unwrap_err().to_string().contains("asked again"));
        let snapshot = stack.snapshot().await.unwrap();
        let things = snapshot.entries().filter(|it| it.urn.type_name() == "fake_thing");
        assert_eq!(Vec::from_iter(things.map(|it| it.urn.name())), made);
    }
}
