//! How often a provider is started, and how it ends.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use stepwright::Map;
use stepwright::provider::{CreateRequest, ProviderErrorKind};
use stepwright_terraform::Terraform;
use tempfile::TempDir;

use crate::support::{Bench, binary_of, eventually, install_script, map, urn};

/// A plugin folder whose `time` provider notes its process id and environment each time it starts.
fn watched() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let (starts, binary) = (root.path().join("starts"), binary_of("time"));
    let script = format!(
        "echo $$ $TF_LOG_SDK $TF_LOG_SDK_PROTO $TF_LOG_PROVIDER_TIME $GOGC >> {starts:?}; echo last words >&2; exec {binary:?}"
    );
    install_script(&root.path().join("h/hashicorp/time/1.0.0"), &script);
    root
}

fn starts(root: &Path) -> Vec<(String, String)> {
    let lines = fs::read_to_string(root.join("starts")).unwrap_or_default();
    lines.lines().filter_map(|line| line.split_once(' ')).map(|(pid, rest)| (pid.into(), rest.into())).collect()
}

async fn long_sleep(time: &Bench) -> CreateRequest {
    let inputs = map(r#"{"create_duration": "1h"}"#);
    CreateRequest::new(urn("time_sleep"), inputs.clone(), time.plan("time_sleep", &inputs, None).await.unwrap())
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_schema_is_cached_and_a_damaged_or_unwritable_cache_does_no_harm() {
    let root = watched();
    let (root, cache) = (root.path(), root.path().join("cache"));
    let plugins = |cache: &Path| Terraform::from_dir(root).schema_cache(cache).env("GOGC", "50");
    let launches_for_schema = async |cache: &Path| {
        let before = starts(root).len();
        let schema = plugins(cache).schema(&stepwright::provider::Package::new("time", root)).await.unwrap().unwrap();
        assert!(schema.resource("time_sleep").unwrap().property("id").unwrap().computed);
        starts(root).len() - before
    };
    Bench::with(&plugins(&cache), "time", Map::new()).await;
    assert!(matches!(&starts(root)[..], [(_, environment)] if environment == "off off off 50"), "{:?}", starts(root));
    assert_eq!(launches_for_schema(&cache).await, 0);
    Bench::with(&plugins(&cache), "time", Map::new()).await.create("time_static", &Map::new()).await.unwrap();

    let file = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    bytes[500] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert_eq!([launches_for_schema(&cache).await, launches_for_schema(&cache).await], [1, 0]);
    assert_eq!(launches_for_schema(&file.join("below-a-file")).await, 1);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_crash_during_an_apply_has_an_unknown_outcome_and_shows_the_last_output() {
    let root = watched();
    let time = Bench::with(&Terraform::from_dir(root.path()), "time", Map::new()).await;
    let request = long_sleep(&time).await;
    let kill = async { Command::new("kill").args(["-KILL", &starts(root.path())[0].0]).status().unwrap() };
    let (outcome, _) = tokio::join!(biased; time.provider.create(request.clone(), &time.call), kill);
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ProviderErrorKind::UnknownOutcome);
    assert!(error.to_string().contains("crashed (signal: 9") && error.to_string().contains("last words"), "{error}");
    assert!(!time.provider.is_alive());
    // This one was never sent, so its outcome is known.
    assert_eq!(time.provider.create(request, &time.call).await.unwrap_err().kind(), ProviderErrorKind::Failed);
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn cancelling_ends_an_apply_early_and_the_provider_goes_on() {
    let time = Bench::new("time").await;
    let request = long_sleep(&time).await;
    let keep_cancelling = async {
        loop {
            time.provider.cancel().await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        outcome = time.provider.create(request, &time.call) => assert_eq!(outcome.unwrap_err().kind(), ProviderErrorKind::Failed),
        () = keep_cancelling => {}
    }
    time.create("time_static", &Map::new()).await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn a_killed_host_leaves_no_provider_behind() {
    const HOST_OF: &str = "STEPWRIGHT_TEST_HOST_OF";
    if let Some(root) = std::env::var_os(HOST_OF) {
        let time = Bench::with(&Terraform::from_dir(&root), "time", Map::new()).await;
        fs::write(Path::new(&root).join("ready"), "").unwrap();
        panic!("{:?}", time.provider.create(long_sleep(&time).await, &time.call).await);
    }
    let root = watched();
    let mut host = Command::new(std::env::current_exe().unwrap());
    host.args(["--ignored", "--exact", "process::a_killed_host_leaves_no_provider_behind"]).stdout(Stdio::null());
    let mut host = host.env(HOST_OF, root.path()).env("TMPDIR", root.path()).spawn().unwrap();
    eventually(|| root.path().join("ready").exists()).await;
    let stat = format!("/proc/{}/stat", starts(root.path())[0].0);
    let is_running = || fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(is_running());
    host.kill().unwrap();
    host.wait().unwrap();
    eventually(|| !is_running()).await;
}
