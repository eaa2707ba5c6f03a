//! Rules that hold whatever the program says.

use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::model::Kind;
use stepwright::{BoxError, Code, DeclaredResource, Error, ErrorKind, Fate, Plan, Policy, Step, async_trait};

use crate::support::{Fault, Rig, script};

/// Tags every object, and refuses whatever has `v=bad`, or is named for a moment at which to refuse.
#[derive(Default)]
struct Rules {
    seen: Mutex<Vec<String>>,
}

#[async_trait]
impl Policy for Rules {
    fn amend(&self, resource: &mut DeclaredResource<'_>) -> Result<(), BoxError> {
        match resource.name() {
            "undeclarable" => return Err("not here".into()),
            "vault" => resource.protect(),
            "tuned" => resource.set("v", 30),
            _ => {}
        }
        if resource.kind() == Kind::Managed {
            resource.insert("tags", "stack", resource.stack().to_owned());
        }
        Ok(())
    }

    async fn check_plan(&self, plan: &Plan) -> Result<(), BoxError> {
        for resource in plan.resources() {
            match (resource.urn.name(), resource.inputs["v"].as_str()) {
                (name, Some(value @ ("bad" | "bad-password"))) => return Err(format!("{name} is {value}").into()),
                ("later", _) => return Err(Error::unavailable("the rule book is offline").into()),
                (name, _) => assert_ne!(name, "panic"),
            }
        }
        let mut destroyed = plan.report().steps.iter().filter(|step| step.fate() == Some(Fate::Destroyed));
        if destroyed.any(|step| step.urn().name() == "data") { Err("data would be lost".into()) } else { Ok(()) }
    }

    async fn before_step(&self, step: &Step) -> Result<(), BoxError> {
        self.seen.lock().push(format!("before {} {}", step.op(), step.urn().name()));
        if step.urn().name() == "late" && !step.after()["v"].is_unknown() { Err("too late".into()) } else { Ok(()) }
    }

    async fn after_step(&self, step: &Step) {
        let (op, name, status) = (step.op(), step.urn().name(), step.status().name());
        self.seen.lock().push(format!("after {op} {name} {status} {}", step.id()));
    }
}

fn ruled() -> (Rig, Arc<Rules>) {
    let rules = Arc::new(Rules::default());
    (Rig::with(|engine| engine.policy(rules.clone())), rules)
}

#[tokio::test(start_paused = true)]
async fn a_policy_adds_to_what_the_program_declares() {
    let (rig, _) = ruled();
    let program = r#"a; b tags={"own":1,"stack":"mine"}; c tags=secret:{"own":2}; vault"#;
    rig.up(program).await;
    let snapshot = rig.stack.snapshot().await.unwrap();
    let entry = |name| snapshot.named(name).next().unwrap();
    let tags = ["a", "b", "c"].map(|name| entry(name).inputs["tags"].revealed().to_string());
    assert_eq!(tags, [r#"{"stack":"dev"}"#, r#"{"own":1,"stack":"dev"}"#, r#"{"own":2,"stack":"dev"}"#]);
    assert!(entry("c").inputs["tags"].is_secret() && entry("vault").options.protect);
    assert!(!rig.stack.preview(&script(program)).await.unwrap().has_changes());

    let error = rig.stack.preview(&script("a tags=7")).await.unwrap_err();
    assert!(error.to_string().contains("a policy adds the key stack, and this is a number"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn what_a_policy_sets_reaches_an_object_whose_program_ignores_changes_to_it() {
    let (rig, program) = (Rig::new(), script("tuned v=1 +ignore=v"));
    rig.stack.up(&program).await.unwrap();
    rig.stack.up(&program).policy(Rules::default()).await.unwrap();
    assert_eq!(rig.world.facts().objects["tuned1"]["v"], 30.into());
}

#[tokio::test(start_paused = true)]
async fn a_refused_program_changes_nothing_however_it_is_run() {
    for program in ["a; z v=bad", "a; undeclarable", "a; panic"].map(script) {
        let (rig, _) = ruled();
        assert_eq!(rig.stack.preview(&program).await.unwrap_err().code(), Code::PolicyRefused);
        assert_eq!(rig.stack.up(&program).await.unwrap_err().code(), Code::PolicyRefused);
        assert!(rig.world.ids().is_empty() && !rig.stack.exists().await.unwrap());
    }
}

struct OnlyJudges(Rules);

#[async_trait]
impl Policy for OnlyJudges {
    async fn check_plan(&self, plan: &Plan) -> Result<(), BoxError> {
        self.0.check_plan(plan).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_judged_again_where_it_is_applied_with_unchanged_and_untargeted_inputs_too() {
    let (rig, program) = (Rig::new(), script("old v=secret:bad-password; a"));
    rig.up("old v=secret:bad-password").await;
    for preview in [rig.stack.preview(&program), rig.stack.preview(&program).target("a")] {
        let text = rig.stack.save_plan(&preview.await.unwrap()).await.unwrap();
        let plan = rig.stack.load_plan(&text).await.unwrap();
        let error = rig.stack.up(&program).plan(plan).policy(OnlyJudges(Rules::default())).await.unwrap_err();
        assert_eq!(error.to_string(), "a policy refuses the plan: old is [secret]");
    }
    assert_eq!(rig.world.ids(), ["old1"]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_cannot_judge_for_now_says_to_try_again() {
    assert_eq!(ruled().0.stack.up(&script("later")).await.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test(start_paused = true)]
async fn a_real_delete_is_told_from_one_that_keeps_the_object_or_has_none() {
    let cases = [
        ("data", "", false),
        ("data key=1", "data key=2", false),
        ("data unique=1", "data unique=2", false),
        ("box; data +deleted-with=box", "", false),
        ("data +retain", "", true),
        ("data key=1 +retain", "data key=2 +retain", true),
        ("data", "removed data +forget", true),
        ("data:component", "", true),
    ];
    for (stored, program, is_allowed) in cases {
        let (rig, _) = ruled();
        rig.up(stored).await;
        let outcome = rig.stack.up(&script(program)).await.map(drop).map_err(|error| error.code());
        assert_eq!(outcome, if is_allowed { Ok(()) } else { Err(Code::PolicyRefused) }, "{stored} to {program}");
    }
    let (rig, _) = ruled();
    rig.up("data").await;
    assert_eq!(rig.stack.destroy().await.unwrap_err().code(), Code::PolicyRefused);
}

#[tokio::test(start_paused = true)]
async fn each_step_that_changes_something_is_seen_before_and_after() {
    let (rig, rules) = ruled();
    rig.up("same; gone").await;
    rules.seen.lock().clear();
    rig.up("same; a; b v=a.out").await;
    rig.world.fault("update b1", 1, Fault::Fail);
    rig.stack.up(&script("same; a; b v=2")).await.unwrap_err();
    let expected = [
        "before create a",
        r#"after create a ok "a1""#,
        "before create b",
        r#"after create b ok "b1""#,
        "before delete gone",
        "after delete gone ok null",
        "before update b",
        "after update b failed null",
    ];
    assert_eq!(*rules.seen.lock(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_refused_step_calls_neither_its_hook_nor_its_provider() {
    let (rig, _) = ruled();
    let error = rig.stack.up(&script("a; late v=a.out +hook=gate")).await.unwrap_err();
    assert_eq!(
        (error.code(), &*error.to_string()),
        (Code::PolicyRefused, "late: a policy refuses its `create`: too late")
    );
    assert_eq!(rig.state().await, ["a=a1"]);
    assert!(rig.world.calls("before_apply").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_refused_replacement_keeps_the_objects_that_were_to_go_first() {
    let rig = Rig::new();
    rig.up("late unique=1; user key=late.id").await;
    let program = script("a; late unique=2 v=a.out; user key=late.id");
    let error = rig.stack.up(&program).policy(Rules::default()).await.unwrap_err();
    assert_eq!(error.code(), Code::PolicyRefused);
    assert_eq!(rig.world.ids(), ["a1", "late1", "user1"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_has_waited_is_judged_with_what_other_runs_have_made_since() {
    for (stored, meanwhile) in [("z", "z; b v=bad"), ("b v=1", "b v=bad")] {
        let (rig, program) = (Rig::new(), script(&format!("{stored}; a")));
        rig.up(stored).await;
        let plan = rig.stack.preview(&program).await.unwrap();
        rig.up(meanwhile).await;
        let error = rig.stack.up(&program).plan(plan).policy(OnlyJudges(Rules::default())).await.unwrap_err();
        assert_eq!(error.to_string(), "a policy refuses the plan: b is bad");
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_is_finished_after_a_crash_is_seen_too() {
    let (rig, rules) = ruled();
    rig.world.fault("create a", 1, Fault::Unconfirmed);
    rig.stack.up(&script("a:Safe")).await.unwrap_err();
    rules.seen.lock().clear();
    rig.up("a:Safe").await;
    assert_eq!(*rules.seen.lock(), ["before create a", "after create a ok null"]);
}

#[tokio::test(start_paused = true)]
async fn a_program_lifts_its_own_protection_and_not_a_policys() {
    let (rig, _) = ruled();
    rig.up("own +protect; vault").await;
    let lifting = |kept: &'static str| {
        stepwright::program(move |cx| async move {
            cx.stored().entries().for_each(|entry| cx.protect_stored(&entry.urn, false));
            script(kept).run(cx).await
        })
    };
    assert_eq!(rig.stack.up(&lifting("own +protect")).await.unwrap_err().code(), Code::Protected);
    rig.stack.up(&lifting("vault")).await.unwrap();
    assert_eq!(rig.stack.destroy().program(&lifting("vault")).await.unwrap_err().code(), Code::Protected);
    assert_eq!(rig.world.ids(), ["vault1"]);
}
