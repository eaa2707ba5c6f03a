use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use stepwright::provider::{Action, Provider, ProviderErrorKind, UpdateRequest};
use stepwright::{Map, Value};
use stepwright_builtin::Builtin;

use crate::{Resource, assert_fails};

fn command() -> Resource {
    Resource::new("builtin:Command")
}

fn script(create: &str) -> Map {
    Map::new().with("create", create)
}

async fn stdout_of(inputs: Map) -> Value {
    command().create(&inputs, false).await.unwrap().outputs["stdout"].clone()
}

async fn until(holds: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never came about");
}

const WITH_GRANDCHILD: &str = "sleep 600 >/dev/null 2>&1 & echo $! > next; mv next pid";

async fn until_the_grandchild_ends(command: &Resource) {
    let pid = command.text("pid");
    until(|| match fs::read_to_string(format!("/proc/{}/stat", pid.trim())) {
        Ok(stat) => stat.contains(") Z "),
        Err(_) => !Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).output().unwrap().status.success(),
    })
    .await;
}

#[tokio::test]
async fn each_change_runs_the_script_that_it_should() {
    let mut command = command();
    let mut inputs = script("echo c$V >> log; echo made");
    for (name, value, action, ran) in [
        ("triggers", Value::from([1]), Action::Create, "c\n"),
        ("environment", Map::new().into(), Action::Same, ""),
        ("environment", Map::new().with("V", 1).into(), Action::Update, "c1\n"),
        ("update", "echo u$V-$STEPWRIGHT_STDOUT >> log; echo changed".into(), Action::Update, ""),
        ("delete", "echo d$V-$STEPWRIGHT_STDOUT >> log".into(), Action::Update, ""),
        ("create", "echo C$V >> log".into(), Action::Update, "u1-made\n"),
        ("triggers", Value::from([2]), Action::Replace, "d1-changed\nC1\n"),
    ] {
        fs::write(command.at("log"), "").unwrap();
        inputs = inputs.with(name, value);
        assert_eq!((command.up(&inputs).await.unwrap(), command.text("log")), (action, ran.into()), "{name}");
    }
    assert!(command.plan(&inputs).await.unwrap().delete_first);
    assert_eq!(command.refresh().await.unwrap_err().kind(), ProviderErrorKind::Unsupported);
}

#[tokio::test]
async fn an_update_that_was_cut_off_runs_again_though_the_inputs_are_as_before() {
    let (mut command, inputs) = (command(), script("echo made").with("update", "echo updated"));
    command.up(&inputs).await.unwrap();
    let mut request = command.request(&inputs);
    request.unfinished = true;
    let planned = Builtin.plan(request.clone(), &command.call).await.unwrap();
    let object = Builtin.update(UpdateRequest::new(request, planned), &command.call).await.unwrap();
    assert_eq!(object.outputs["stdout"], "updated".into());
}

#[tokio::test]
async fn stdout_is_exact_but_for_one_final_newline() {
    assert_eq!(stdout_of(script(r"cat; printf ' a\r\n\nb \n\n'; echo no >&2")).await, " a\r\n\nb \n".into());
    assert_eq!(stdout_of(script("echo a\r\necho b\r\n")).await, "a\nb".into());
}

#[tokio::test]
async fn a_value_in_the_environment_stays_text() {
    let text = "$(echo no) `x` \"; exit 1";
    let inputs = script("printf %s \"$V\"").with("environment", Map::new().with("V", text));
    assert_eq!(stdout_of(inputs).await, text.into());
}

#[tokio::test]
async fn a_flood_of_output_is_dropped_with_a_warning() {
    let mut command = command();
    command.up(&script("head -c 5000000 /dev/zero; head -c 5000000 /dev/zero >&2")).await.unwrap();
    assert!(command.outputs()["stdout"].is_null() && command.warned("more than 4 MiB"));
}

#[tokio::test]
async fn a_failure_shows_its_status_and_last_output() {
    let failing = script("echo out; echo err >&2; exit 3");
    assert_fails(command().up(&failing).await, "(exit status: 3); its last output was:\nout\nerr");
}

#[tokio::test]
async fn a_secret_input_hides_all_output() {
    let environment = Map::new().with("V", Value::secret("hunter2"));
    assert_eq!(stdout_of(script("echo $V").with("environment", environment.clone())).await, Value::secret("hunter2"));
    let error = command().up(&script("echo $V; exit 1").with("environment", environment)).await.unwrap_err();
    assert!(error.to_string().contains("withheld") && !error.to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_variable_that_cannot_be_set_is_refused_by_the_plan() {
    let inputs = script("true").with("environment", Map::new().with("A=B", 1).with("C", [1]).with("D", Value::Unknown));
    assert_fails(command().plan(&inputs).await, "contain `=`; \"C\": expected a string, found a list");
}

#[tokio::test]
async fn nothing_outlives_a_command_that_ends() {
    let mut command = command();
    command.up(&script(WITH_GRANDCHILD)).await.unwrap();
    until_the_grandchild_ends(&command).await;
}

#[tokio::test]
async fn a_cancelled_script_that_reports_success_may_have_finished() {
    for (status, kind) in [(0, ProviderErrorKind::UnknownOutcome), (1, ProviderErrorKind::Failed)] {
        let (command, inputs) = (command(), script(&format!("trap 'exit {status}' TERM; {WITH_GRANDCHILD}; wait")));
        let cancel = async {
            until(|| command.at("pid").exists()).await;
            command.call.cancel();
        };
        let (ended, ()) = tokio::join!(command.create(&inputs, false), cancel);
        assert_eq!(ended.unwrap_err().kind(), kind);
    }
}

#[tokio::test]
async fn a_cancelled_update_may_have_changed_something() {
    let (mut command, inputs) = (command(), script("true").with("update", format!("{WITH_GRANDCHILD}; wait")));
    command.up(&inputs).await.unwrap();
    let changed = inputs.with("create", ":");
    let request = UpdateRequest::new(command.request(&changed), command.plan(&changed).await.unwrap());
    let cancel = async {
        until(|| command.at("pid").exists()).await;
        command.call.cancel();
    };
    let (ended, ()) = tokio::join!(Builtin.update(request, &command.call), cancel);
    assert_eq!(ended.unwrap_err().kind(), ProviderErrorKind::UnknownOutcome);
}

#[tokio::test]
async fn nothing_outlives_a_call_that_is_dropped() {
    let (command, inputs) = (command(), script(&format!("{WITH_GRANDCHILD}; wait")));
    tokio::select! {
        ended = command.create(&inputs, false) => panic!("{ended:?}"),
        () = until(|| command.at("pid").exists()) => {}
    }
    until_the_grandchild_ends(&command).await;
}

#[tokio::test]
async fn nothing_outlives_a_host_that_is_killed() {
    let command = command();
    if std::env::var_os("HOST_FOLDER").is_some() {
        let inputs = script(&format!("cd \"$HOST_FOLDER\"; rmdir \"$OLDPWD\"; {WITH_GRANDCHILD}; wait"));
        panic!("the host was not killed: {:?}", command.create(&inputs, false).await);
    }
    let mut host = Command::new(std::env::current_exe().unwrap());
    host.arg("nothing_outlives_a_host_that_is_killed").env("HOST_FOLDER", command.folder.path());
    let mut host = host.stdout(Stdio::null()).spawn().unwrap();
    until(|| command.at("pid").exists()).await;
    host.kill().unwrap();
    host.wait().unwrap();
    until_the_grandchild_ends(&command).await;
}

#[tokio::test]
async fn a_command_gets_its_runs_environment_beneath_its_own() {
    use stepwright::provider::Environment;

    let engine =
        stepwright::Engine::builder().provider("builtin", crate::Builtin).store(stepwright::store::Memory::new());
    let program = stepwright::program(|cx| async move {
        let command = cx.resource("builtin:Command", "c").set("create", "echo $TENANT $OWN ${CARGO_PKG_NAME:-unset}");
        cx.export("said", command.set("environment", Map::from([("OWN", "own")])).declare()?.output("stdout"));
        Ok(())
    });
    let environment = Environment::empty().with("TENANT", "acme").with("OWN", "run");
    let report = engine.build().unwrap().stack("a", "b").unwrap().up(&program).environment(environment).await.unwrap();
    assert_eq!(report.outputs["said"].as_str(), Some("acme own unset"));
}
