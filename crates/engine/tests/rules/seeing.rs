//! Events, plans and reports as other tools get them.

use futures::StreamExt;
use serde_json::{Value as Json, json};
use stepwright::Event;

use crate::support::{Rig, script, seconds};

fn json_of(data: &impl serde::Serialize) -> Json {
    serde_json::to_value(data).unwrap()
}

#[tokio::test(start_paused = true)]
async fn events_are_a_stream_with_times_and_a_finished_step_has_its_real_outputs() {
    let rig = Rig::new();
    let mut run = rig.stack.up(&script("a takes=3 v=secret:hunter2")).start();
    let events = tokio::spawn(run.events().collect::<Vec<_>>());
    run.await.unwrap();
    let events = events.await.unwrap();
    let [.., started, finished] = &events[..] else { panic!("{events:?}") };
    assert!(matches!(started.event, Event::StepStarted { .. }) && started.time <= finished.time);
    assert_eq!([started.elapsed, finished.elapsed], [seconds(0), seconds(3)]);

    let finished = json_of(finished);
    let outputs = json!({"out": "change-1", "takes": 3, "v": "[secret]"});
    let fields = ["event", "op", "name", "status", "id", "outputs", "seconds"].map(|name| finished[name].clone());
    assert_eq!(json!(fields), json!(["finished", "create", "a", "ok", "a1", outputs, 3.0]));
    assert!(finished["time"].as_str().unwrap().ends_with('Z') && !json_of(&events).to_string().contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn plans_reports_errors_and_history_serialize_with_no_secret() {
    let rig = Rig::new();
    rig.up("a v=1; same v=secret:hunter2; kept +retain; guarded +protect").await;
    let program = script("a v=2; same v=secret:hunter2; guarded +protect; export token=same.v");
    let plan = rig.stack.preview(&program).await.unwrap();
    let shown = json_of(&plan);
    let named = |list: &str, name: &str| shown[list].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(shown["summary"], json!({"delete": 1, "same": 2, "update": 1}));
    assert!(
        named("steps", "a")["diff"]
            .as_array()
            .unwrap()
            .contains(&json!({"path": "v", "kind": "update", "before": 1, "after": 2}))
    );
    assert_eq!(named("steps", "kept")["fate"], "retained");
    assert_eq!(named("resources", "same")["inputs"], json!({"v": "[secret]"}));

    let report = json_of(&rig.stack.up(&program).plan(plan).await.unwrap());
    assert_eq!(report["outputs"], json!({"token": "[secret]"}));
    let error = json_of(&rig.stack.destroy().await.unwrap_err());
    assert_eq!(
        [&error["code"], &error["remedies"][0]],
        [&json!("protected"), &json!({"kind": "unprotect", "name": "guarded"})]
    );
    let history = json_of(&rig.stack.history().await.unwrap());
    assert_eq!([&history[1]["actor"], &history[1]["changes"][0]["name"]], ["tester", "a"]);
    assert!(!json!([shown, report, error, history]).to_string().contains("hunter2"));
}
