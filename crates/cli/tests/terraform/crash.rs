//! Recovery after the host is killed with changes in flight. The server is the judge.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use stepwright_testkit::servers::{MotoServer, PostgresServer};

use crate::in_flight::Relay;
use crate::network::without_network;
use crate::project::Project;

fn terraform(configuration: &str) -> Project {
    let project = Project::new("name: demo\nruntime: hcl");
    project.write("main.tf", configuration);
    project
}

/// Gives what the search printed.
fn kill_and_recover(project: &Project, relay: &Relay) -> String {
    kill_during_up(project, relay, 64);
    let preview = project.stepwright("preview").output().unwrap();
    let printed = String::from_utf8([preview.stdout, preview.stderr].concat()).unwrap();
    assert!(printed.contains("64 creates were cut off") && printed.lines().count() < 20, "{printed}");

    let found = project.ok("state resolve --all --find --yes");
    project.ok("state resolve --all --absent --yes");
    let changes = project.changes("up --yes");
    assert!(changes.iter().all(|it| it.starts_with("create ") || it.starts_with("update ")), "{changes:?}");
    project.ok("preview --detailed-exitcode");
    found
}

/// Each object as it was sent, and how often it has been created.
type Objects = Arc<Mutex<BTreeMap<String, (Value, usize)>>>;

fn serve(objects: Objects) -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let create = async |State(objects): State<Objects>, Json(body): Json<Value>| {
        objects.lock().unwrap().entry(body["id"].as_str().unwrap().into()).or_insert((body.clone(), 0)).1 += 1;
        Json(body)
    };
    let read = async |State(objects): State<Objects>, Path(id): Path<String>| {
        objects.lock().unwrap().get(&id).map(|(body, _)| Json(body.clone())).ok_or(StatusCode::NOT_FOUND)
    };
    let update = async |State(objects): State<Objects>, Path(id): Path<String>, Json(body): Json<Value>| {
        objects.lock().unwrap().get_mut(&id).unwrap().0 = body.clone();
        Json(body)
    };
    let router = Router::new().route("/objects", post(create)).route("/objects/{id}", get(read).put(update));
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router.with_state(objects)).await };
        tokio::runtime::Runtime::new()?.block_on(serve)
    });
    port
}

fn rest_objects(relay: &Relay) -> Project {
    terraform(&format!(
        r#"
        terraform {{
          required_providers {{ restapi = {{ source = "hashicorp/restapi" }} }}
        }}
        provider "restapi" {{
          uri                  = "{}"
          write_returns_object = true
        }}
        resource "restapi_object" "named" {{
          count     = 32
          path      = "/objects"
          object_id = "named-${{count.index}}"
          data      = jsonencode({{ id = "named-${{count.index}}", size = 1 }})
        }}
        resource "restapi_object" "plain" {{
          count = 32
          path  = "/objects"
          data  = jsonencode({{ id = "plain-${{count.index}}", size = 1 }})
        }}"#,
        relay.url
    ))
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn rest_objects_with_known_ids_are_each_made_once() {
    let objects = Objects::default();
    let relay = Relay::to(serve(objects.clone()));
    let found = kill_and_recover(&rest_objects(&relay), &relay);
    assert!(found.contains("matches") && !found.contains("differs"), "{found}");
    let ids = ["named", "plain"].into_iter().flat_map(|kind| (0..32).map(move |index| format!("{kind}-{index}")));
    let expected: BTreeMap<_, _> = ids.map(|id| (id.clone(), (json!({"id": id, "size": 1}), 1))).collect();
    assert_eq!(*objects.lock().unwrap(), expected);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_that_differs_is_shown_and_not_taken_and_nothing_is_taken_unasked() {
    let objects = Objects::default();
    let relay = Relay::to(serve(objects.clone()));
    let project = rest_objects(&relay);
    kill_during_up(&project, &relay, 64);
    objects.lock().unwrap().insert("plain-0".into(), (json!({"id": "plain-0", "size": 99}), 1));
    let pending = || {
        Vec::from_iter(
            project.resources().into_iter().filter(|it| it["pending"] == "create").map(|it| it["name"].clone()),
        )
    };

    for arguments in ["state resolve --all --find", "state resolve --all --absent"] {
        assert_eq!((project.stepwright(arguments).output().unwrap().status.code(), pending().len()), (Some(64), 64));
    }
    let found = project.ok("state resolve --all --find --yes");
    assert!(
        found.lines().any(|line| line.starts_with("restapi_object.plain[0] ") && line.contains("differs")),
        "{found}"
    );
    assert!(pending().contains(&json!("restapi_object.plain[0]")));
    assert_eq!(pending().len(), 64 - objects.lock().unwrap().len() + 1);
}

const AWS: &str = r#"
    provider "aws" {
      s3_use_path_style = true
      max_retries       = 1
    }
    locals { names = toset([for index in range(8) : "ours-${index}"]) }
    resource "aws_iam_role" "it" {
      for_each           = local.names
      name               = each.key
      assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }] })
    }
    resource "aws_s3_bucket" "it" {
      for_each      = local.names
      bucket        = each.key
      force_destroy = true
    }
    resource "aws_cloudwatch_log_group" "it" {
      for_each          = local.names
      name              = each.key
      retention_in_days = 7
    }
    resource "aws_ssm_parameter" "it" {
      for_each = local.names
      name     = each.key
      type     = "SecureString"
      value    = "hunter2-${each.key}"
    }
    resource "aws_sns_topic" "it" {
      for_each     = local.names
      name         = each.key
      display_name = "Ours"
    }
    resource "aws_secretsmanager_secret" "it" {
      for_each = local.names
      name     = each.key
    }
    resource "aws_security_group" "it" {
      for_each = local.names
      name     = each.key
    }
    resource "aws_ecr_repository" "it" {
      for_each = local.names
      name     = each.key
    }"#;

/// Prints, for each type, the names of the objects that are as the program wants them, and `wrong` for any other.
const JUDGE: &str = "
import boto3, json
c = boto3.client
kinds = [
    [it['RoleName'] for it in c('iam').list_roles()['Roles']],
    [it['Name'] for it in c('s3').list_buckets()['Buckets'] if 'ours' in it['Name']],
    [it['logGroupName'] if it.get('retentionInDays') == 7 else 'wrong' for it in c('logs').describe_log_groups()['logGroups']],
    [it['Name'] for it in c('ssm').describe_parameters()['Parameters']],
    [it['TopicArn'].split(':')[-1] for it in c('sns').list_topics()['Topics']],
    [it['Name'] for it in c('secretsmanager').list_secrets()['SecretList']],
    [it['GroupName'] for it in c('ec2').describe_security_groups()['SecurityGroups'] if it['GroupName'] != 'default'],
    [it['repositoryName'] for it in c('ecr').describe_repositories()['repositories']],
]
print(json.dumps([sorted(names) for names in kinds]))";

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn named_aws_resources_are_each_made_once() {
    without_network(|| {
        let (moto, mut project) = (MotoServer::start(), terraform(AWS));
        let relay = Relay::to(moto.port());
        project.environment = moto.environment();
        project.environment.extend(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"].map(|name| (name, relay.url.clone())));
        // The provider puts the account's number before this host's name, so only a proxy can lead it to moto.
        project.environment.extend([
            ("AWS_ENDPOINT_URL_S3_CONTROL", "http://s3-control.us-east-1.amazonaws.com".into()),
            ("HTTP_PROXY", relay.url.clone()),
        ]);
        let found = kill_and_recover(&project, &relay);
        assert!(!found.contains("differs") && !found.contains("hunter2") && !project.state_holds("hunter2"), "{found}");

        let judged = Command::new("python3").args(["-c", JUDGE]).envs(moto.environment()).output().unwrap();
        assert!(judged.status.success(), "{}", String::from_utf8_lossy(&judged.stderr));
        let names = Vec::from_iter((0..8).map(|index| format!("ours-{index}")));
        assert_eq!(serde_json::from_slice::<Value>(&judged.stdout).unwrap(), json!(vec![names; 8]));
    });
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn users_that_were_being_renamed_are_found_under_whichever_name_they_have() {
    without_network(|| {
        let users = |prefix: &str| {
            format!("resource \"aws_iam_user\" \"it\" {{\n count = 3\n name = \"{prefix}-${{count.index}}\"\n}}")
        };
        let (moto, mut project) = (MotoServer::start(), terraform(&users("old")));
        let relay = Relay::holding(&["Action=UpdateUser"], moto.port());
        project.environment = moto.environment();
        project.environment.push(("AWS_ENDPOINT_URL", relay.url.clone()));
        let on_server = || {
            let list =
                "import boto3; print(*sorted(it['UserName'] for it in boto3.client('iam').list_users()['Users']))";
            let listed = Command::new("python3").args(["-c", list]).envs(moto.environment()).output().unwrap();
            assert!(listed.status.success(), "{}", String::from_utf8_lossy(&listed.stderr));
            String::from_utf8(listed.stdout).unwrap().trim().to_owned()
        };
        project.ok("up --yes");
        project.write("main.tf", &users("new"));
        kill_during_up(&project, &relay, 3);
        assert_eq!(on_server().matches("new-").count(), 2);

        let changes = project.changes("up --yes");
        assert!(matches!(&changes[..], [only] if only.starts_with("update ")), "{changes:?}");
        assert_eq!(on_server(), "new-0 new-1 new-2");
        project.ok("destroy --yes");
        assert_eq!(on_server(), "");
    });
}

/// A project with one role, behind a relay that holds the statements with one of the `marks`.
fn role_behind_a_relay(marks: &'static [&'static str]) -> (Project, PostgresServer, Relay) {
    let server = PostgresServer::start();
    let relay = Relay::holding(marks, server.port());
    let mut project = terraform("");
    project.environment = server.environment();
    project.environment.push(("PGPORT", relay.url.rsplit(':').next().unwrap().into()));
    project.write("provider.tf", "provider \"postgresql\" {\n sslmode = \"disable\"\n}");
    write_role(&project, "app", "first");
    project.ok("up --yes");
    (project, server, relay)
}

fn write_role(project: &Project, name: &str, password: &str) {
    let arguments = format!("name = \"{name}\"\n login = true\n password = \"{password}\"");
    project.write("main.tf", &format!("resource \"postgresql_role\" \"it\" {{\n {arguments}\n}}"));
}

fn kill_during_up(project: &Project, relay: &Relay, requests: usize) {
    let host =
        project.stepwright("up --yes --parallel 64").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    relay.kill_once_holding(requests, host);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_role_that_has_since_taken_the_old_name_is_not_destroyed_in_place_of_the_renamed_one() {
    let (project, server, relay) = role_behind_a_relay(&["RENAME TO"]);
    write_role(&project, "app_old", "first");
    kill_during_up(&project, &relay, 1);
    // The kill has undone the transaction, so this stands for a rename that was committed.
    server.sql("alter role app rename to app_old; create role app login password 'first'");

    assert!(project.fails("destroy --yes").contains(r#"both "app" and "app_old" exist"#));
    project.ok("state resolve postgresql_role.it --id app_old");
    project.ok("destroy --yes");
    assert_eq!(server.sql("select string_agg(rolname, ' ') from pg_roles where rolname like 'app%'"), "app");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_password_that_may_have_been_changed_is_set_again_when_the_program_goes_back() {
    let (project, server, relay) = role_behind_a_relay(&["'second'"]);
    write_role(&project, "app", "second");
    kill_during_up(&project, &relay, 1);
    server.sql("alter role app password 'second'");
    let hash = || server.sql("select rolpassword from pg_authid where rolname = 'app'");
    let of_second = hash();

    write_role(&project, "app", "first");
    assert_eq!(project.changes("up --yes"), ["update postgresql_role.it"]);
    assert_ne!(hash(), of_second);
    assert!(!project.state_holds("second"));
    project.ok("preview --detailed-exitcode");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_adopted_object_is_deleted_by_the_settings_that_its_provider_cannot_read() {
    for resolve in ["--all --find --yes", "postgresql_role.kept --id kept"] {
        let (project, server, relay) = role_behind_a_relay(&[r#"ROLE "kept""#]);
        project
            .write("kept.tf", "resource \"postgresql_role\" \"kept\" {\n name = \"kept\"\n skip_drop_role = true\n}");
        kill_during_up(&project, &relay, 1);
        server.sql("create role kept");

        project.ok(&format!("state resolve {resolve}"));
        project.ok("destroy --yes");
        assert_eq!(
            server.sql("select string_agg(rolname, ' ') from pg_roles where rolname in ('app', 'kept')"),
            "kept"
        );
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_whose_create_time_input_cannot_be_read_is_adopted_only_by_its_id_and_then_kept() {
    without_network(|| {
        let program = r#"
            resource "tls_private_key" "it" { algorithm = "ED25519" }
            resource "aws_key_pair" "it" {
              key_name   = "ours"
              public_key = tls_private_key.it.public_key_openssh
            }"#;
        let (moto, mut project) = (MotoServer::start(), terraform(program));
        let relay = Relay::holding(&["Action=ImportKeyPair"], moto.port());
        project.environment = moto.environment();
        project.environment.push(("AWS_ENDPOINT_URL", relay.url.clone()));
        kill_during_up(&project, &relay, 1);

        let found = project.ok("state resolve --all --find --yes");
        assert!(found.contains("public_key") && found.contains("left 1 create pending"), "{found}");
        project.ok("state resolve aws_key_pair.it --id ours");
        project.ok("preview --detailed-exitcode");
    });
}
