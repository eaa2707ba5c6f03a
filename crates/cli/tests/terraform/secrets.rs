//! Secrets that a provider returns or quotes in another shape than it was given them in.

use std::fs;
use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode};
use serde_json::json;

use crate::project::Project;

const CANARY: &str = "k9x2m4canary";

/// A REST API on loopback that keeps one document.
struct Api {
    url: String,
    /// If set, every request is refused with the body that this makes of the request's.
    refusal: Arc<Mutex<Option<Refusal>>>,
    _runtime: tokio::runtime::Runtime,
}

type Refusal = fn(&str) -> String;

impl Api {
    fn start() -> Api {
        let (refusal, document) = (Arc::new(Mutex::new(None::<Refusal>)), Arc::new(Mutex::new(String::new())));
        let shared = refusal.clone();
        let routes = axum::Router::new().fallback(async move |method: Method, body: String| {
            if let Some(refuse) = *shared.lock().unwrap() {
                return (StatusCode::BAD_REQUEST, refuse(&body));
            }
            let mut document = document.lock().unwrap();
            if [Method::POST, Method::PUT].contains(&method) {
                *document = body;
            }
            (StatusCode::OK, document.clone())
        });
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Api { url, refusal, _runtime: runtime }
    }

    fn refuse_with(&self, refusal: Refusal) {
        *self.refusal.lock().unwrap() = Some(refusal);
    }

    /// A project whose one object has this `data`, and whose provider sends these `headers`.
    fn project(&self, password: &str, headers: &str, data: &str) -> Project {
        let project = Project::new(&format!(
            r#"
name: demo
config:
  password: {{type: string, secret: true}}
  user: ann
resources:
  api:
    type: pulumi:providers:restapi
    defaultProvider: true
    properties: {{uri: "{}", write_returns_object: true, headers: {headers}}}
  account:
    type: restapi_object
    properties: {{path: /accounts, data: {data}}}
"#,
            self.url
        ));
        project.ok(&format!("config set password {password}"));
        project
    }
}

const PLAIN_DATA: &str = r#"{fn::toJSON: {id: one}}"#;
const SECRET_DATA: &str = r#"{fn::toJSON: {id: one, user: "${user}", password: "${password}"}}"#;

#[track_caller]
fn assert_hidden(place: &str, text: &str) {
    assert!(!text.contains(CANARY), "the secret is in {place}:\n{text}");
}

/// `command` must fail with the server's complaint, less the secret.
#[track_caller]
fn assert_refused_without_the_secret(project: &Project, command: &str) {
    let said = project.fails(command);
    assert_hidden(command, &said);
    assert!(said.contains("rejected") && said.contains("[secret]"), "{command}: {said}");
}

#[track_caller]
fn assert_nothing_stored_shows_the_secret(project: &Project) {
    for command in ["state history", "state history --json", "state export"] {
        assert_hidden(command, &project.ok(command));
    }
    let files = fs::read_dir(project.path(".stepwright")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(CANARY), "the secret is in {file:?}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_token_inside_a_header_is_hidden_when_an_error_quotes_it_alone() {
    let api = Api::start();
    let project = api.project(CANARY, r#"{Authorization: "Bearer ${password}"}"#, PLAIN_DATA);
    project.ok("up --yes");
    api.refuse_with(|_| json!({"rejected": CANARY}).to_string());
    // With the stored settings no program runs, so only the state can tell what the header was made from.
    for command in ["up --yes --refresh", "refresh --yes", "destroy --yes", "refresh --yes --provider-settings stored"]
    {
        assert_refused_without_the_secret(&project, command);
    }
    assert_nothing_stored_shows_the_secret(&project);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_password_is_hidden_when_an_error_quotes_it_with_escapes() {
    let refusals: [Refusal; 2] = [
        |body| json!({"rejected": body.replace("one", "other")}).to_string(),
        |_| format!("rejected: /login?password={CANARY}%26%3c%22%c3%a9"),
    ];
    for refusal in refusals {
        let api = Api::start();
        let project = api.project(&format!("{CANARY}&<\"é"), "{}", SECRET_DATA);
        api.refuse_with(refusal);
        assert_refused_without_the_secret(&project, "up --yes");
        assert_nothing_stored_shows_the_secret(&project);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_inside_a_document_is_secret_when_it_comes_back_as_an_output_of_its_own() {
    let part = format!(r#"split(":", sensitive("ann:{CANARY}"))[1]"#);
    for data in [
        format!(r#"jsonencode({{ id = "one", password = sensitive("{CANARY}") }})"#),
        format!(r#"jsonencode({{ id = "one", password = {part} }})"#),
        format!(r#"jsonencode({{ id = "one", password = lower(sensitive("{}")) }})"#, CANARY.to_uppercase()),
        format!(r#""{{\"id\": \"one\", \"password\": \"${{{part}}}\"}}""#),
        format!(r#"format("{{\"id\": \"one\", \"password\": %q}}", {part})"#),
        format!(r#"templatefile("given.tpl", {{ password = {part} }})"#),
        format!(r#"templatefile("derived.tpl", {{ login = sensitive("ann:{CANARY}") }})"#),
    ] {
        let (api, project) = (Api::start(), Project::new("name: demo\nruntime: hcl"));
        project.write("given.tpl", r#"{"id": "one", "password": "${password}"}"#);
        project.write("derived.tpl", r#"{"id": "one", "password": "${split(":", login)[1]}"}"#);
        let provider = format!("provider \"restapi\" {{ uri = \"{}\" }}", api.url);
        let object = format!("resource \"restapi_object\" \"account\" {{\n path = \"/accounts\"\n data = {data}\n}}");
        project.write("main.tf", &format!("{provider}\n{object}\n"));
        for command in ["up --yes", "refresh --yes", "state show restapi_object.account"] {
            assert_hidden(&data, &project.ok(command));
        }
        assert_nothing_stored_shows_the_secret(&project);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_field_of_a_document_that_is_given_as_a_secret_is_secret_when_it_comes_back_alone() {
    let (api, document) = (Api::start(), format!(r#"{{"id":"one","password":"{CANARY}"}}"#));
    let terraform = Project::new("name: demo\nruntime: hcl");
    let provider = format!("provider \"restapi\" {{ uri = \"{}\" }}", api.url);
    let object = "resource \"restapi_object\" \"account\" {\n path = \"/accounts\"\n data = var.body\n}";
    terraform.write("main.tf", &format!("variable \"body\" {{ sensitive = true }}\n{provider}\n{object}\n"));
    terraform.write("terraform.tfvars.json", &json!({"body": document}).to_string());
    for project in [terraform, api.project(&document, "{}", r#""${password}""#)] {
        for command in ["up --yes", "refresh --yes"] {
            assert_hidden(command, &project.ok(command));
        }
        assert_nothing_stored_shows_the_secret(&project);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_password_inside_a_json_input_is_secret_when_it_comes_back_as_an_output_of_its_own() {
    let api = Api::start();
    let project = api.project(CANARY, "{}", SECRET_DATA);
    for command in [
        "up --yes",
        "state show account",
        "preview --config user=bob",
        "preview --config user=bob --json",
        "up --yes --config user=bob",
        "refresh --yes --provider-settings stored",
        "state show account",
    ] {
        assert_hidden(command, &project.ok(command));
    }
    assert_nothing_stored_shows_the_secret(&project);
    let outputs = &project.json("state show account --show-secrets")[0]["outputs"];
    assert_eq!(outputs["api_data"]["password"], CANARY, "the provider no longer returns the password alone");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_in_a_block_hides_only_itself_however_the_block_is_written() {
    let subject = format!(r#"{{common_name: "${{host}}", organization: {{fn::secret: {CANARY}}}}}"#);
    for subject in [format!("[{subject}]"), subject] {
        let project = Project::new(&format!(
            r#"
name: demo
config: {{host: before.example}}
resources:
  key: {{type: tls_private_key, properties: {{algorithm: ED25519}}}}
  request:
    type: tls_cert_request
    properties: {{private_key_pem: "${{key.private_key_pem}}", subject: {subject}}}
"#
        ));
        project.ok("up --yes");
        project.ok("refresh --yes");
        let preview = project.ok("preview --config host=after.example");
        assert!(preview.contains("before.example") && preview.contains("after.example"), "{preview}");
        assert_hidden("the preview", &preview);
        assert_nothing_stored_shows_the_secret(&project);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_secret_stays_hidden_after_a_change_to_it_is_ignored() {
    let program = |prefix: &str, keeper: u32| {
        format!(
            r#"
name: demo
config:
  token: {{type: string, secret: true}}
resources:
  a:
    type: random_id
    properties: {{byte_length: 2, prefix: "{prefix}"}}
    options: {{ignoreChanges: [prefix]}}
  b: {{type: null_resource, properties: {{triggers: {{hex: "${{a.hex}}", round: {keeper}}}}}}}
outputs: {{hex: "${{a.hex}}"}}
"#
        )
    };
    for next in ["${token}", "plain"] {
        let project = Project::new(&program("${token}", 0));
        project.ok(&format!("config set token {CANARY}"));
        project.ok("up --yes");
        project.ok("config set token another");
        for round in 1..3 {
            project.write("Stepwright.yaml", &program(next, round));
            for command in ["preview --save-plan next.plan", "up --yes", "refresh --yes", "state show a"] {
                assert_hidden(command, &project.ok(command));
            }
            assert_hidden("the plan", &project.read("next.plan"));
            assert_nothing_stored_shows_the_secret(&project);
        }
    }
}
