//! Several people on one stack: plans that wait, a history that says who and why, and a stack's end.

use serde_json::json;

use crate::place::{Place, exits};

const NOTES: &str = r#"
name: demo
config: {x: old, y: old}
resources:
  a: {type: builtin:File, properties: {path: a.txt, content: "${x}"}}
  b: {type: builtin:File, properties: {path: b.txt, content: "${y}"}}
"#;

#[test]
fn a_saved_plan_outlives_runs_that_change_nothing_or_something_else() {
    let place = Place::deployed(NOTES);
    for (name, config) in [("a", "x=new"), ("b", "y=new"), ("rival", "x=other")] {
        place.run(&format!("preview --config {config} --save-plan {name}.plan"));
    }
    place.run("refresh --yes");
    place.run("up --yes");
    assert_eq!(place.run("state history --json").json().as_array().unwrap().len(), 1);

    exits(
        0,
        place.command("up --yes --config x=new --plan a.plan -m Why --label ticket=T-7").env("STEPWRIGHT_ACTOR", "ana"),
    );
    place.run("up --yes --config y=new --plan b.plan").says("the plan leaves a as changed since by run 2");
    place
        .exits(1, "up --yes --config x=other --plan rival.plan")
        .says("a has been changed since by run 2 (`up` by ana");
    assert_eq!([place.read("a.txt"), place.read("b.txt")], ["new", "new"]);
    let run = &place.run("state history --json").json()[1];
    assert_eq!([&run["message"], &run["labels"]], [&json!("Why"), &json!({"ticket": "T-7"})]);
}

#[test]
fn history_is_pruned_and_an_empty_stack_is_removed() {
    let place = Place::deployed(NOTES);
    place.run("up --yes --config x=new");
    place.run("state prune --keep 1").says("runs dropped from the history: 1");
    assert_eq!(place.run("state history --json").json()[0]["number"], 2);
    place.exits(1, "stacks remove dev").says("destroy it first");
    place.exits(1, "stacks remove deb").says("there is no stack demo/deb");

    place.run("destroy --yes");
    place.run("stacks remove demo/dev");
    assert_eq!(place.run("stacks --json").json(), json!([]));
    let files = std::fs::read_dir(place.path(".stepwright")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(files.filter(|name| name.to_string_lossy().contains(".db")).count(), 0);
    place.run("up --yes");
}

#[test]
fn a_deadline_cancels_the_command() {
    let place = Place::new("name: demo\nresources: {slow: {type: builtin:Command, properties: {create: sleep 600}}}");
    let report = place.exits(1, "up --yes --json --deadline 1s").json();
    assert!(report["diagnostics"].as_array().unwrap().iter().any(|it| it["code"] == "deadline-passed"), "{report}");
}
