//! Secrets stay sealed and hidden.

use std::fmt::Write as _;

use stepwright::keys::{Passphrase, RawKey};
use stepwright::provider::ProviderError;
use stepwright::store::StoreErrorKind;
use stepwright::{Engine, ErrorKind, Map, Object, Operation, Outcome, Value};

use crate::outages::{cut_off, recovery_files};
use crate::support::{Fault, Rig, given, script, start};

cases! {
    an_output_is_secret_if_it_is_listed_or_repeats_a_secret_input:
        given("a v=secret:hunter2 w=1 +secret=out; b v=a.out; export x=b.v")
        .fault("create a", Fault::Answer(|object| object.with("v", "hunter2").with("url", "db://me:hunter2@host")))
        .then(|seen| {
            let outputs = &seen.entry("a").object.outputs;
            assert_eq!(["v", "out", "url", "w"].map(|name| outputs[name].is_secret()), [true, true, true, false]);
            assert!(seen.entry("b").inputs["v"].is_secret() && seen.after.outputs["x"].is_secret());
        })
        .refresh()
        .then(|seen| assert!(["v", "out"].iter().all(|name| seen.entry("a").object.outputs[name].is_secret())));

    listing_an_output_later_seals_it_with_no_change:
        given("a").up("a +secret=out").steps("same a")
        .then(|seen| assert!(seen.entry("a").object.outputs["out"].is_secret()));

    an_id_that_repeats_a_secret_output_is_secret:
        given("a +secret=name").fault("create a", Fault::Answer(|object| object.with("name", "a1")))
        .then(|seen| assert!(seen.entry("a").object.id.is_secret()))
        .refresh().then(|seen| assert!(seen.entry("a").object.id.is_secret()));

    listing_the_id_only_warns:
        given("a +secret=id").says("warning: a: listing `id`").state("a=a1");

    a_secret_id_stays_secret_through_an_update_and_an_upgrade:
        start().outside("x1", "{}").up("b +import=secret:x1").up("b v=1 +import=secret:x1")
        .fault("upgrade x1", Fault::Answer(|object| Object::new("x1", object.outputs)))
        .fault("update x1", Fault::Answer(|object| Object::new("x1", object.outputs).with("url", "to/x1")))
        .then(|seen| {
            assert!(seen.entry("b").object.id.is_secret() && seen.entry("b").object.outputs["url"].is_secret());
        });

    an_id_to_import_that_turns_out_to_be_a_secret_is_stored_as_one:
        start().outside("hunter2", "{}").up("a +import=hunter2")
        .fault("import hunter2", Fault::Answer(|object| object.with("out", Value::secret("hunter2"))))
        .then(|seen| assert!(!format!("{:?}", seen.after).contains("hunter2")))
        .up("a +import=hunter2").calls("").changes_nothing()
        .up("a key=1 +import=hunter2").then(|seen| assert!(!format!("{:?}", seen.after).contains("hunter2")));

    a_secret_that_a_provider_marked_stays_secret_when_read_again:
        given("a").fault("create a", Fault::Answer(|object| object.with("out", Value::secret("change-1"))))
        .refresh().then(|seen| assert!(seen.entry("a").object.outputs["out"].is_secret()));

    the_new_secret_of_an_update_that_was_cut_off_is_sealed_when_it_is_read:
        given("a:Frank").up("a:Frank v=secret:hunter2").losing("update a1")
        .refresh().fault("read a1", Fault::Answer(|object| object.with("url", "db://me:hunter2@host")))
        .state("a=a1")
        .then(|seen| {
            assert!(!format!("{:?} {:?}", seen.after, seen.report).contains("hunter2"));
            assert!(seen.entry("a").pending_secrets.is_empty());
        });

    a_secret_that_drifts_is_hidden_on_both_sides:
        given("a v=secret:hunter2").outside("a1", r#"{"v":"hunter3"}"#).refresh()
        .then(|seen| assert!(seen.report.drift.len() == 1 && !format!("{:?}", seen.report).contains("hunter")));

    an_object_that_is_read_by_id_keeps_its_listed_outputs_secret:
        start().outside("x1", r#"{"v":"hunter2"}"#).up("a +get=x1 +secret=v").refresh()
        .then(|seen| assert!(seen.entry("a").object.outputs["v"].is_secret()));

    a_write_only_input_is_never_stored:
        given("a password=hunter2")
        .fault("plan a", Fault::Plan(|mut plan| {
            (plan.inputs, plan.state) = Default::default();
            plan.write_only = vec![stepwright::Path::key("password")];
            plan
        }))
        .then(|seen| assert!(!format!("{:?} {:?}", seen.after, seen.report).contains("hunter2")));
}

/// Runs an operation, and adds all that it shows to `shown`.
async fn watch<T: Outcome + std::fmt::Debug>(operation: Operation<T>, shown: &mut String) -> Option<T> {
    write!(shown, "{operation:?}").unwrap();
    let mut run = operation.timeline().start();
    while let Some(event) = run.next_event().await {
        write!(shown, "{event} {event:?}").unwrap();
        if let stepwright::Event::StepFinished(step) = event {
            write!(shown, "{:?}", step.diff()).unwrap();
        }
    }
    let result = run.await;
    write!(shown, "{result:?} {:?}", result.as_ref().map_err(|error| (error.to_string(), error.report()))).unwrap();
    result.ok()
}

#[tokio::test(start_paused = true)]
async fn a_canary_is_in_nothing_that_is_stored_or_shown() {
    let (rig, mut shown) = (Rig::new(), String::new());
    let stack = &rig.stack;
    rig.world.facts().objects.insert("canary-import".into(), Map::from([("v", 1)]));
    rig.world.facts().objects.insert("canary-get".into(), Map::from([("name", "canary-get")]));
    let with_secrets = |object: Object| {
        let mut object = Object::new("canary-id", object.outputs).with("name", Value::secret("canary-id"));
        object.private = Map::from([("p", "canary-private")]);
        object.with("token", Value::secret("canary-output"))
    };
    rig.world.fault("create a", usize::MAX, Fault::Answer(with_secrets));
    let text = "settings token=secret:canary-setting; a v=secret:canary-input; b v=a.token w=a.id; \
        c v=1 +import=secret:canary-import; d +get=secret:canary-get; f:function x=a.v; \
        g:component v=a.v; outputs g x=f.x; export x=a.token y=c.id z=f.x";
    let program = script(text);

    let plan = watch(stack.preview(&program), &mut shown).await.unwrap();
    shown += &stack.save_plan(&plan).await.unwrap();
    watch(stack.up(&program).plan(plan), &mut shown).await.unwrap();

    let leak = ProviderError::failed("refused canary-setting, canary-other and canary-output");
    let more = script(&format!("{text}; e v=secret:canary-other w=a.token"));
    let faults =
        [Fault::Error(leak.clone()), Fault::Error(leak.leaving(Object::new("e1", Map::from([("v", "canary-other")]))))];
    for fault in faults {
        rig.world.fault("create e", 1, fault);
        assert!(watch(stack.up(&more), &mut shown).await.is_none());
    }
    rig.world.fault("create lost", 1, Fault::Unconfirmed);
    let lost = script(&format!("{text}; lost v=secret:canary-pending"));
    for _ in 0..2 {
        assert!(watch(stack.up(&lost), &mut shown).await.is_none());
    }
    watch(stack.resolve_absent("lost"), &mut shown).await.unwrap();
    assert!(watch(stack.up(&script(&format!("{text}; h +import=secret:canary-missing"))), &mut shown).await.is_none());

    let error = cut_off(
        &rig,
        &format!("{text}; late v=secret:canary-late").replace("d +get=secret:canary-get;", ""),
        StoreErrorKind::Failed,
    )
    .await;
    shown += &format!("{:?} {}", error.report(), std::fs::read_to_string(&recovery_files(&rig)[0]).unwrap());
    watch(stack.refresh(), &mut shown).await.unwrap();
    shown += &format!("{:?} {:?} {:?}", stack.snapshot().await, stack.history().await, stack.engine());
    shown += &(stack.export().await.unwrap() + &stack.seal(&"canary-sealed".into()).await.unwrap());
    assert!(stack.export_with_secrets_shown().await.unwrap().contains("canary-late"));
    watch(stack.destroy(), &mut shown).await.unwrap();

    let batches = rig.store.take_batches();
    shown.extend(batches.iter().flat_map(|batch| &batch.puts).map(|row| String::from_utf8_lossy(&row.bytes)));
    let leaks: Vec<_> =
        shown.match_indices("canary").map(|(at, _)| shown.get(at.saturating_sub(80)..at + 20)).collect();
    assert_eq!(leaks, []);
    assert!(shown.contains("refused [secret], [secret] and [secret]"));
}

#[tokio::test(start_paused = true)]
async fn a_wrong_passphrase_fails_before_anything_changes() {
    let rig = Rig::new();
    let with = |passphrase| rig.reopened(|engine| engine.keys(Passphrase::new(passphrase)));
    with("right").up(&script("a")).await.unwrap();
    let rows = rig.store.rows().await;
    let error = with("wrong").up(&script("b v=secret:x")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Secrets && error.to_string().contains("the passphrase is wrong"), "{error:?}");
    assert_eq!((rig.store.rows().await, rig.world.ids()), (rows, vec!["a1".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_remote_store_is_not_written_without_a_key_service_but_can_be_listed() {
    let rig = Rig::new();
    let keyless = Engine::builder().store(rig.store.clone()).build().unwrap().stack("shop", "dev").unwrap();
    assert_eq!(keyless.up(&script("c:component")).await.unwrap_err().kind(), ErrorKind::Secrets);
    assert_eq!(rig.store.rows().await, []);
    rig.up("a v=secret:x").await;
    assert_eq!(keyless.snapshot().await.unwrap_err().kind(), ErrorKind::Secrets);
    let listed = keyless.snapshot_without_secrets().await.unwrap();
    assert_eq!(listed.named("a").next().unwrap().inputs["v"], Value::secret(""));
}

#[tokio::test(start_paused = true)]
async fn a_new_key_opens_everything_and_the_old_one_nothing() {
    let rig = Rig::new();
    rig.up("a v=secret:x; export x=a.v").await;
    let (before, old_rows) = (rig.stack.snapshot().await.unwrap(), rig.store.rows().await);
    rig.stack.rekey(RawKey::new(&[8; 32])).await.unwrap();
    let stack = rig.reopened(|engine| engine.keys(RawKey::new(&[8; 32])));
    assert_eq!(stack.snapshot().await.unwrap(), before);
    assert_eq!(rig.stack.snapshot().await.unwrap_err().kind(), ErrorKind::Secrets);
    // The data key is new too, so an old copy of it is of no use.
    rig.store.write(old_rows.into_iter().filter(|row| row.name == "s/meta").collect(), Vec::new()).await;
    assert_eq!(rig.stack.snapshot().await.unwrap_err().kind(), ErrorKind::Corrupt);
}

#[tokio::test(start_paused = true)]
async fn a_sealed_value_opens_only_with_its_key_and_only_as_what_it_is() {
    let rig = Rig::new();
    let text = rig.stack.seal(&[1, 2].into()).await.unwrap();
    assert_eq!(rig.stack.unseal(&text).await.unwrap(), Value::secret([1, 2]));
    assert_eq!(rig.stack.load_plan(&text).await.unwrap_err().kind(), ErrorKind::Invalid);
    let stranger = rig.reopened(|engine| engine.keys(RawKey::new(&[8; 32])));
    assert_eq!(stranger.unseal(&text).await.unwrap_err().kind(), ErrorKind::Secrets);
}
