//! A provider's settings change, and may now lead to a server that does not have its objects.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode};
use stepwright_testkit::servers::PostgresServer;
use tokio::runtime::Runtime;

use crate::project::Project;

const WAYS: [&str; 3] = ["", "--refresh", "--skip-preview"];
const PROGRAM: &str = r#"
name: demo
config:
  uri: {type: string}
resources:
  api:
    type: pulumi:providers:restapi
    defaultProvider: true
    properties: {uri: "${uri}", write_returns_object: true}
  team: {type: restapi_object, properties: {path: /teams, data: '{"id":"core"}'}}
"#;

/// A REST server on loopback, with room for one object.
struct Server {
    object: Arc<Mutex<Option<String>>>,
    /// The option that points the program at it.
    config: String,
    _runtime: Runtime,
}

impl Server {
    fn start(object: Arc<Mutex<Option<String>>>) -> Server {
        let stored = object.clone();
        let api = axum::Router::new().fallback(async move |method: Method, body: String| {
            let mut stored = stored.lock().unwrap();
            let answer = match method {
                Method::GET => stored.clone(),
                Method::DELETE => stored.take(),
                _ => Some(stored.insert(body).clone()),
            };
            answer.ok_or(StatusCode::NOT_FOUND)
        });
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = format!("--config uri=http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, api).into_future());
        Server { object, config, _runtime: runtime }
    }

    fn has_object(&self) -> bool {
        self.object.lock().unwrap().is_some()
    }
}

/// A stack with its object on the first server, whose move to the second has failed. This provider answers a
/// read of a missing object with an error of its own.
fn failed_move() -> (Project, [Server; 2]) {
    let (project, [old, new]) = (Project::new(PROGRAM), [(); 2].map(|()| Server::start(Arc::default())));
    project.ok(&format!("up --yes {}", old.config));
    for way in WAYS {
        let error = project.fails(&format!("up --yes {way} {}", new.config));
        assert!(error.contains("error: team"), "{way}: {error}");
    }
    assert!(old.has_object() && !new.has_object());
    (project, [old, new])
}

/// A stack with a role on the first server, whose program now names the second, and has been refused.
fn refused_move() -> (Project, [PostgresServer; 2]) {
    let program = |server: &PostgresServer| {
        let variables = BTreeMap::from_iter(server.environment());
        let [host, port, password] = ["PGHOST", "PGPORT", "PGPASSWORD"].map(|name| &variables[name]);
        format!(
            "name: demo
resources:
  database:
    type: pulumi:providers:postgresql
    defaultProvider: true
    properties: {{host: '{host}', port: {port}, username: postgres, password: '{password}', sslmode: disable}}
  team: {{type: postgresql_role, properties: {{name: team}}}}"
        )
    };
    let [old, new] = [(); 2].map(|()| PostgresServer::start());
    let project = Project::new(&program(&old));
    project.ok("up --yes");
    project.write("Stepwright.yaml", &program(&new));
    for way in WAYS {
        let error = project.fails(&format!("up --yes {way}"));
        assert!(error.contains("`--replace team`"), "{way}: {error}");
        assert!(error.contains("`stepwright refresh --provider-settings current`"), "{way}: {error}");
    }
    assert!(has_role(&old) && !has_role(&new));
    (project, [old, new])
}

fn has_role(server: &PostgresServer) -> bool {
    server.sql("select count(*) from pg_roles where rolname = 'team'") == "1"
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_replacement_moves_the_object() {
    let (project, [old, new]) = refused_move();
    assert_eq!(project.changes("up --yes --replace team"), ["replace team"]);
    assert!(!has_role(&old) && has_role(&new));
    assert_eq!(project.changes("up --yes"), [""; 0]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_refresh_under_the_new_settings_leaves_the_old_object_behind() {
    let (project, [old, new]) = refused_move();
    project.ok("refresh --yes --provider-settings current");
    assert_eq!(project.changes("up --yes"), ["create team"]);
    assert!(has_role(&old) && has_role(&new));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn going_back_changes_nothing() {
    let (project, [old, _new]) = failed_move();
    assert_eq!(project.changes(&format!("up --yes {}", old.config)), [""; 0]);
    project.assert_up_to_date(&old.config);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_destroy_deletes_on_the_server_that_has_the_object() {
    for choice in ["", "--provider-settings stored"] {
        let (project, [old, new]) = failed_move();
        let output = project.stepwright(&format!("destroy --yes {choice} {}", new.config)).output().unwrap();
        if !output.status.success() {
            assert!(
                String::from_utf8_lossy(&output.stderr).contains("`--provider-settings stored`") && choice.is_empty()
            );
            assert_eq!(project.resources().len(), 1);
        }
        assert_eq!(old.has_object(), !output.status.success(), "{choice}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_state_in_the_middle_of_a_move_can_be_exported() {
    let (project, _servers) = failed_move();
    assert!(project.ok("state export --format terraform --show-secrets").contains(r#"hashicorp/restapi\"]""#));
    project.write("checkpoint.json", &project.ok("state export --format pulumi --show-secrets"));
    project.ok("--stack copy state import checkpoint.json");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn another_address_of_the_same_server_changes_nothing() {
    let (project, old) = (Project::new(PROGRAM), Server::start(Arc::default()));
    let new = Server::start(old.object.clone());
    project.ok(&format!("up --yes {}", old.config));
    drop(old);
    assert_eq!(project.changes(&format!("up --yes {}", new.config)), [""; 0]);
    project.ok(&format!("destroy --yes {}", new.config));
    assert!(!new.has_object());
}
