//! What is stored: every value comes back, other versions are respected, and damage is reported.

use stepwright::model::{MAX_DEPTH, Tag};
use stepwright::{ErrorKind, Map, Value, program};

use crate::support::{Rig, script};

fn nested(depth: usize, wrap: fn(Value) -> Value) -> Value {
    (0..depth).fold(Value::from(1), |inner, _| wrap(inner))
}

fn values_of_every_kind() -> Map {
    let json = r#"{
        "null": null, "flag": true, "text": "é\n\"\u0000😀", "empty": [[], {}, ""],
        "numbers": [0, -9223372036854775808, 18446744073709551615, 1e400, 0.1, -1.000000000000000000001],
        "keys": {"$number": "1", "$sealed": "x", "$$": 1, "$": 2, "$tag": "asset",
            "$unknown": true, "$secret": 1, "": 3},
        "lists": [["$set", 1], ["$$set"], ["$"], [1, "$set"]],
        "$bytes": "{\"$sealed\":"
    }"#;
    let plain = Value::from_json(json).unwrap().as_map().cloned().unwrap();
    let plain = plain
        .with("bytes", Value::Bytes([0, 255].into()))
        .with("sets", [Value::set(["$set", "$a"]), Value::set([0; 0])])
        .with("infinite", f64::NEG_INFINITY)
        .with(
            "tagged",
            [Tag::Asset, Tag::Archive, Tag::Resource].map(|tag| Value::tagged(tag, Map::from([("$tag", 1)]))),
        );
    plain
        .with("secret", Value::secret(plain.clone()))
        .with("first is secret", [Value::secret("$set"), Value::secret(Value::Null)])
        .with("deep list", nested(MAX_DEPTH - 1, |it| [it].into()))
        .with("deep set", nested(MAX_DEPTH - 1, |it| Value::set([it])))
        .with("deep map", Value::secret(nested(MAX_DEPTH - 1, |it| Map::from([("k", it)]).into())))
}

fn program_of(values: Map) -> stepwright::Program {
    program(move |cx| {
        let values = values.clone();
        async move {
            // A component, whose inputs are stored just as they are given.
            cx.component("my:Group", "a")
                .set_all(values.iter().map(|(name, value)| (name.clone(), value)))
                .declare()?;
            values.iter().for_each(|(name, value)| cx.export(&**name, value));
            Ok(())
        }
    })
}

#[tokio::test(start_paused = true)]
async fn values_of_every_kind_come_back_from_rows_plans_and_exports() {
    let (rig, values) = (Rig::new(), values_of_every_kind());
    let program = program_of(values.clone());
    let saved = rig.stack.save_plan(&rig.stack.preview(&program).await.unwrap()).await.unwrap();
    let plan = rig.stack.load_plan(&saved).await.unwrap();
    assert_eq!(plan.report().outputs, values);
    rig.stack.up(&program).plan(plan).await.unwrap();
    let snapshot = rig.stack.snapshot().await.unwrap();
    assert_eq!((&snapshot.named("a").next().unwrap().inputs, &snapshot.outputs), (&values, &values));
    for export in [rig.stack.export().await, rig.stack.export_with_secrets_shown().await] {
        let other = Rig::new();
        other.stack.restore(export.unwrap()).await.unwrap();
        assert_eq!(other.stack.snapshot().await.unwrap(), snapshot);
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_too_deep_to_read_back_is_refused_before_it_is_stored() {
    let rig = Rig::new();
    let program = program_of(Map::from([("deep", nested(200, |it| [it].into()))]));
    assert_eq!(rig.stack.up(&program).continue_on_error().await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(rig.stack.snapshot().await.unwrap(), Default::default());
}

#[tokio::test(start_paused = true)]
async fn fields_that_a_later_version_wrote_are_kept() {
    let rig = Rig::new();
    rig.up("a v=1 +retain; export x=1").await;
    rig.store.rewrite("::a\"", "{", r#"{"laterEntry":[1],"#).await;
    rig.store.rewrite("::a\"", r#""options":{"#, r#""options":{"laterOption":2,"#).await;
    rig.store.rewrite("lineage", "{", r#"{"laterMeta":3,"#).await;
    rig.store.rewrite(r#"{"x":1}"#, "{", r#"{"laterOutputs":4,"#).await;
    rig.up("a v=2; export x=2").await;
    let other = Rig::new();
    other.stack.restore(rig.stack.export().await.unwrap()).await.unwrap();
    for store in [&rig.store, &other.store] {
        let text: String = store.rows().await.iter().map(|row| String::from_utf8_lossy(&row.bytes)).collect();
        for field in [r#""laterEntry":[1]"#, r#""laterOption":2"#, r#""laterMeta":3"#, r#""laterOutputs":4"#] {
            assert!(text.contains(field), "{field} is not in {text}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_version_of_anything_is_refused() {
    let (rig, newer) = (Rig::new(), r#"{"format": 3, "of": "any shape"}"#);
    assert_eq!(rig.stack.load_plan(newer).await.unwrap_err().kind(), ErrorKind::TooNew);
    assert_eq!(rig.stack.unseal(newer).await.unwrap_err().kind(), ErrorKind::TooNew);
    assert_eq!(rig.stack.restore(newer).await.unwrap_err().kind(), ErrorKind::TooNew);
    rig.up("a").await;
    rig.store.rewrite("lineage", r#""format":2"#, r#""format":3"#).await;
    assert_untouchable(&rig, ErrorKind::TooNew, "upgrade").await;
    assert_eq!(rig.stack.history().await.unwrap_err().kind(), ErrorKind::TooNew);
}

async fn assert_untouchable(rig: &Rig, kind: ErrorKind, words: &str) {
    let rows = rig.store.rows().await;
    let stack = &rig.stack;
    for operation in [
        stack.up(&script("b")),
        stack.destroy(),
        stack.repair(),
        stack.restore_snapshot(Default::default()).overwrite(),
    ] {
        let error = operation.await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
    assert_eq!(rig.store.rows().await, rows);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_row_is_reported_and_never_overwritten() {
    let damages = [
        ("{", ""),
        (r#""live""#, r#""asleep""#),
        ("urn:pulumi", "urn"),
        (r#""$sealed":""#, r#""$sealed":"AAAA"#),
        (r#""out":"#, r#""$out":"#),
        (r#""key":"#, r#""key":1"#),
    ];
    for (from, to) in damages {
        let rig = Rig::new();
        rig.up("a v=secret:x").await;
        rig.store.rewrite("::a\"", from, to).await;
        assert_untouchable(&rig, ErrorKind::Corrupt, "in the row s/e/").await;
    }
    let rig = Rig::new();
    rig.up("a").await;
    rig.store.write(Vec::new(), vec!["s/meta".into()]).await;
    assert_untouchable(&rig, ErrorKind::Corrupt, "is missing").await;
}
