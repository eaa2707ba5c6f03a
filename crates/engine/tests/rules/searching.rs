//! Looking for the objects of creates that were cut off. An object's id is here also its input `name`.

use serde_json::json;
use stepwright::{Code, Map, Object, Report, SearchResult};

use crate::support::{Fault, Rig, script};

/// Runs a program whose creates of these resources are made, and never answered.
async fn cut_off(rig: &Rig, program: &str, names: &[&str]) {
    names.iter().for_each(|name| rig.world.fault(&format!("create {name}"), 1, Fault::Unconfirmed));
    rig.stack.up(&script(program)).await.unwrap_err();
}

fn results(report: &Report) -> Vec<String> {
    let described = |result: &SearchResult| match result {
        SearchResult::Match { id, lacks, .. } => format!("{id} lacks {}", lacks.len()),
        SearchResult::Differs { id, at, .. } => format!("{id} differs in {}", at[0]),
        SearchResult::Owned { id, owner, .. } => format!("{id} is of {}/{}", owner.stack(), owner.name()),
        SearchResult::NotFound { ids, .. } => format!("no {}", ids[0]),
        SearchResult::Unknown { reason, .. } => format!("Unknown({reason})"),
        other => format!("{other:?}"),
    };
    report.findings.iter().map(|it| described(&it.result).replace('"', "")).collect()
}

fn change(rig: &Rig, id: &str, edit: impl FnOnce(&Map) -> Map) {
    let objects = &mut rig.world.facts().objects;
    objects.insert(id.into(), edit(&objects[id]));
}

#[tokio::test(start_paused = true)]
async fn only_what_agrees_with_its_create_is_taken_and_the_next_up_finishes_it() {
    let (rig, program) = (Rig::new(), "a name=a1 v=1; b name=b1 v=1; c name=c1 v=1; d name=d1; e v=1");
    cut_off(&rig, program, &["a", "b", "c", "d", "e"]).await;
    change(&rig, "b1", |it| it.without("v"));
    change(&rig, "c1", |it| it.with("v", 2));
    rig.world.facts().objects.retain(|id, _| id != "d1" && id != "e1");

    let (before, plan) = (rig.state().await, rig.stack.find_cut_off().preview().await.unwrap());
    let expected =
        ["a1 lacks 0", "b1 lacks 1", "c1 differs in v", "no d1", "Unknown(its plan knew no id or name for it)"];
    assert_eq!((results(plan.report()), rig.state().await), (expected.map(String::from).into(), before));
    let shown = serde_json::to_value(&plan).unwrap()["findings"].take();
    let urn = |place: usize| plan.report().findings[place].urn.as_str();
    assert_eq!(shown[1], json!({"urn": urn(1), "result": "match", "id": "b1", "lacks": ["v"]}));
    assert_eq!(shown[2], json!({"urn": urn(2), "result": "differs", "id": "c1", "at": ["v"]}));
    assert_eq!((&shown[3]["result"], &shown[4]["result"]), (&json!("not-found"), &json!("unknown")));
    rig.stack.find_cut_off().plan(plan).await.unwrap();
    assert_eq!(rig.state().await, ["a=a1", "b=b1", "c pending-create", "d pending-create", "e pending-create"]);

    rig.stack.resolve_all_absent().await.unwrap();
    rig.up(program).await;
    assert_eq!(rig.state().await, ["a=a1", "b=b1", "c=c2", "d=d2", "e=e2"]);
    assert_eq!(rig.world.facts().objects["b1"]["v"], 1.into());
}

#[tokio::test(start_paused = true)]
async fn an_object_is_not_taken_from_a_resource_a_read_another_stack_or_a_rival_create() {
    for (stored, is_elsewhere, owner) in
        [("x name=x1", false, "dev/x"), ("x name=x1", true, "other/x"), ("g +get=x1", false, "dev/g")]
    {
        let rig = Rig::new();
        rig.world.facts().objects.insert("x1".into(), Map::from([("name", "x1")]));
        let stack = if is_elsewhere { rig.sibling("other") } else { rig.stack.clone() };
        stack.up(&script(stored)).await.unwrap();
        cut_off(&rig, &format!("a name=x1; {}", if is_elsewhere { "z" } else { stored }), &["a"]).await;
        assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), [format!("x1 is of {owner}")]);
        assert!(rig.state().await.contains(&"a pending-create".into()));
    }
    let rig = Rig::new();
    cut_off(&rig, "a name=a1; b name=a1", &["a", "b"]).await;
    assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), ["a1 is of dev/b", "a1 is of dev/a"]);
}

#[tokio::test(start_paused = true)]
async fn only_its_place_tells_an_object_from_another_stacks_with_its_id() {
    for (theirs, is_cut_off, result) in [
        ("settings tag=other; x name=x1 path=p v=1", false, "x1 is of other/x"),
        ("x name=x1 path=p v=2", false, "x1 is of other/x"),
        ("x name=x1 path=p v=1", true, "x1 is of other/x"),
        ("x name=x1 path=q v=1", false, "x1 is of other/x"),
        ("x name=x1 path=p database=e v=1", false, "x1 lacks 0"),
    ] {
        let rig = Rig::new();
        if is_cut_off {
            rig.world.fault("create x", 1, Fault::Unconfirmed);
        }
        assert_eq!(rig.sibling("other").up(&script(theirs)).await.is_err(), is_cut_off);
        change(&rig, "x1", |outputs| outputs.with("v", 1).with("path", "p").with("database", "d"));
        cut_off(&rig, "a name=x1 path=p database=d v=1", &["a"]).await;
        assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), [result], "{theirs}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_arn_tells_objects_apart_only_by_their_account_and_shows_one_under_any_type() {
    let ours = "arn:aws:iam::1:user/x1";
    for (type_name, id, arn, is_updating, result) in [
        ("Thing", "x1", "arn:aws:iam::1:user/old/x1", false, "x1 is of other/x"),
        ("Thing", "x1", "arn:aws:iam::2:user/x1", false, "x1 lacks 0"),
        ("Safe", "x1", ours, false, "x1 is of other/x"),
        ("Thing", "y1", "arn:aws:iam::1:user/y1", true, "x1 is of other/x"),
    ] {
        let (rig, inputs) = (Rig::new(), Map::from([("name", id), ("arn", arn)]));
        let theirs = |v: i64| {
            let inputs = inputs.with("v", v);
            stepwright::program(move |cx| {
                let declared = cx.resource(&format!("t:{type_name}"), "x").set_all(inputs.clone()).declare();
                std::future::ready(declared.map(drop).map_err(Into::into))
            })
        };
        rig.world.fault("create x", 1, Fault::Answer(|made| Object::new(made.outputs["name"].clone(), made.outputs)));
        rig.sibling("other").up(&theirs(1)).await.unwrap();
        if is_updating {
            rig.world.facts().objects.insert(id.into(), inputs.clone());
            rig.world.fault("update y1", 1, Fault::Unconfirmed);
            rig.sibling("other").up(&theirs(2)).await.unwrap_err();
        }
        change(&rig, "x1", |_| Map::from([("name", "x1"), ("arn", ours)]));
        cut_off(&rig, &format!("a name=x1 arn=\"{ours}\""), &["a"]).await;
        assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), [result], "{arn}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_is_not_taken_from_a_stack_in_which_its_id_is_secret() {
    for has_other_keys in [false, true] {
        let rig = Rig::new();
        let locked = rig.reopened(|engine| engine.keys(stepwright::keys::RawKey::new(&[7; 32])));
        let other = if has_other_keys { locked.engine().stack("shop", "other").unwrap() } else { rig.sibling("other") };
        other.up(&script("x name=secret:x1")).await.unwrap();
        assert!(other.snapshot().await.unwrap().named("x").all(|it| it.object.id.is_secret()));
        cut_off(&rig, "a name=x1", &["a"]).await;
        assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), ["x1 is of other/x"]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_preview_did_not_show_is_not_taken_by_its_plan() {
    let rig = Rig::new();
    cut_off(&rig, "a name=a1", &["a"]).await;
    let object = rig.world.facts().objects.remove("a1").unwrap();
    let plan = rig.stack.find_cut_off().preview().await.unwrap();
    rig.world.facts().objects.insert("a1".into(), object);
    rig.stack.find_cut_off().plan(plan).await.unwrap();
    assert_eq!(rig.state().await, ["a pending-create"]);
}

#[tokio::test(start_paused = true)]
async fn a_successor_that_is_found_retires_the_object_that_it_replaces() {
    let rig = Rig::new();
    rig.up("a name=a1 key=1").await;
    cut_off(&rig, "a name=a2 key=2", &["a"]).await;
    rig.stack.find_cut_off().await.unwrap();
    rig.up("a name=a2 key=2").await;
    assert_eq!(rig.world.ids(), ["a2"]);
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_objects_have_ids_cannot_just_be_called_finished() {
    let rig = Rig::new();
    cut_off(&rig, "a", &["a"]).await;
    assert_eq!(rig.stack.resolve_finished("a").await.unwrap_err().code(), Code::InvalidRequest);
    assert_eq!(rig.state().await, ["a pending-create"]);
}

#[tokio::test(start_paused = true)]
async fn json_that_a_server_has_only_spaced_otherwise_is_the_same() {
    let rig = Rig::new();
    cut_off(&rig, "a name=a1 v=\"[1]\"; b name=b1 v=\"[1]\"", &["a", "b"]).await;
    change(&rig, "a1", |it| it.with("v", "[ 1 ]"));
    change(&rig, "b1", |it| it.with("v", "[ 2 ]"));
    assert_eq!(results(&rig.stack.find_cut_off().await.unwrap()), ["a1 lacks 0", "b1 differs in v"]);
}
