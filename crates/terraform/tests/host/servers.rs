//! Providers that talk to servers, which each test starts on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use parking_lot::Mutex;
use stepwright::provider::{Action, ImportRequest, InvokeRequest, PlanRequest, UpdateRequest};
use stepwright::{Map, Path, Value};
use stepwright_plugin::{Launch, Process};
use stepwright_terraform::Terraform;

use crate::support::{Bench, eventually, map, plugin_dir, urn};

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn protocol_6_serves_a_whole_life() {
    let stored = Arc::new(Mutex::new(String::new()));
    let document = stored.clone();
    let api = axum::Router::new().fallback(async move |method: Method, body: String| {
        let mut document = document.lock();
        if method != Method::GET {
            *document = if method == Method::DELETE { String::new() } else { body };
        }
        (
            if document.is_empty() && method == Method::GET { StatusCode::NOT_FOUND } else { StatusCode::OK },
            document.clone(),
        )
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = map(r#"{"write_returns_object": "true", "retries": {"max_retries": 1}}"#);
    let settings = settings.with("uri", format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, api).into_future());
    let rest = Bench::with(&Terraform::from_dir(plugin_dir()), "restapi", settings).await;

    let inputs = |size| Map::from([("path", "/teams".into()), ("data", format!(r#"{{"id":"core","size":{size}}}"#))]);
    let team = rest.create("restapi_object", &inputs(3)).await.unwrap();
    let team = rest.read("restapi_object", &team).await.unwrap();
    assert_eq!(rest.plan("restapi_object", &inputs(3), Some(&team)).await.unwrap().action, Action::Same);
    let mut request = PlanRequest::new(urn("restapi_object"), inputs(4));
    request.prior = Some(team);
    let planned = rest.provider.plan(request.clone(), &rest.call).await.unwrap();
    assert!(planned.action == Action::Update && planned.state["api_data"].is_unknown());
    let team = rest.provider.update(UpdateRequest::new(request, planned), &rest.call).await.unwrap();
    assert_eq!(*stored.lock(), r#"{"id":"core","size":4}"#);
    rest.delete("restapi_object", &team).await.unwrap();
    assert!(stored.lock().is_empty());
}

async fn aws_on_moto() -> (Bench, Process) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("moto_server");
    command.args(["-H", "127.0.0.1", "-p", &address.port().to_string()]);
    let moto = Launch::new(command).start().await.unwrap();
    eventually(|| TcpStream::connect(address).is_ok()).await;
    let plugins = Terraform::from_dir(plugin_dir())
        .env("AWS_ENDPOINT_URL", format!("http://{address}"))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_CONFIG_FILE", "/dev/null")
        .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
    let settings = r#"{"region": "us-east-1", "access_key": "test", "secret_key": "moto-only",
        "skip_credentials_validation": true, "skip_metadata_api_check": true, "skip_requesting_account_id": true}"#;
    (Bench::with(&plugins, "aws", map(settings)).await, moto)
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn the_old_sdk_works_on_aws() {
    if stepwright_testkit::servers::ran_without_network() {
        return;
    }
    let (aws, _moto) = aws_on_moto().await;
    a_hashed_attribute_is_hashed_once(&aws).await;
    a_write_only_value_arrives_and_is_never_kept(&aws).await;
    sets_timeouts_and_imports_leave_no_diff(&aws).await;
}

async fn a_hashed_attribute_is_hashed_once(aws: &Bench) {
    const TYPE: &str = "aws_launch_configuration";
    let inputs =
        map(r#"{"name": "web", "image_id": "ami-12c6146b", "instance_type": "t3.micro", "user_data": "echo 1"}"#);
    let made = aws.read(TYPE, &aws.create(TYPE, &inputs).await.unwrap()).await.unwrap();
    // The SHA-1 of "echo 1".
    assert_eq!(made.outputs["user_data"], "452b9ef6128065e9e0329ba8d32daf9715595fa4".into());
    assert_eq!(aws.plan(TYPE, &inputs, Some(&made)).await.unwrap().action, Action::Same);
    let changed = aws.plan(TYPE, &inputs.with("user_data", "echo 2"), Some(&made)).await.unwrap();
    assert_eq!(changed.forcing, [Path::key("user_data")]);
}

async fn a_write_only_value_arrives_and_is_never_kept(aws: &Bench) {
    const TYPE: &str = "aws_ssm_parameter";
    let inputs = map(r#"{"name": "/once", "type": "SecureString", "value_wo": "hunter2", "value_wo_version": 1}"#);
    let planned = aws.plan(TYPE, &inputs, None).await.unwrap();
    assert_eq!((planned.inputs, planned.write_only), (inputs.without("value_wo"), vec![Path::key("value_wo")]));
    let made = aws.create(TYPE, &inputs).await.unwrap();
    assert!(!format!("{} {}", made.outputs.revealed(), made.private.revealed()).contains("hunter2"));
    assert_eq!(aws.plan(TYPE, &inputs.with("value_wo", "other"), Some(&made)).await.unwrap().action, Action::Same);
    let lookup = InvokeRequest::new(TYPE, Map::from([("name", "/once")]));
    assert_eq!(aws.provider.invoke(lookup, &aws.call).await.unwrap()["value"], Value::secret("hunter2"));
}

async fn sets_timeouts_and_imports_leave_no_diff(aws: &Bench) {
    const TYPE: &str = "aws_security_group";
    let rule = |port| {
        map(r#"{"protocol": "tcp", "cidr_blocks": ["10.0.0.0/8"]}"#).with("from_port", port).with("to_port", port)
    };
    let inputs = |ports: [i32; 2]| Map::from([("name", "web".into()), ("ingress", Value::list(ports.map(rule)))]);
    let mut request = PlanRequest::new(urn(TYPE), inputs([22, 443]));
    let options = Arc::make_mut(&mut request.options);
    options.timeouts = options.timeouts.create(Duration::from_secs(90));
    let planned = aws.provider.plan(request, &aws.call).await.unwrap();
    assert_eq!(planned.state["timeouts"].as_map().unwrap()["create"], "1m30s".into());

    let group = aws.read(TYPE, &aws.create(TYPE, &inputs([22, 443])).await.unwrap()).await.unwrap();
    assert_eq!(aws.plan(TYPE, &inputs([443, 22]), Some(&group)).await.unwrap().action, Action::Same);
    let found = aws.provider.import(ImportRequest::new(urn(TYPE), &group.id), &aws.call).await.unwrap().unwrap();
    let planned = aws.plan(TYPE, found.inputs.as_ref().unwrap(), Some(&found.object)).await.unwrap();
    assert_eq!(planned.action, Action::Same);
    assert_eq!(found.inputs.unwrap()["name"], "web".into());

    aws.delete(TYPE, &group).await.unwrap();
    assert!(aws.provider.import(ImportRequest::new(urn(TYPE), &group.id), &aws.call).await.unwrap().is_none());
}
