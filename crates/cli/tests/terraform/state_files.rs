//! Terraform state files, on the way in and out.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::project::{Project, repository};

const CONFIGURATION: &str = r#"
resource "random_pet" "pet" { keepers = { release = "1" } }
resource "random_password" "password" { length = 12 }
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_self_signed_cert" "cert" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 24
  allowed_uses          = ["server_auth"]
  subject { common_name = random_pet.pet.id }
}
resource "local_file" "pem" {
  filename = "cert.pem"
  content  = tls_self_signed_cert.cert.cert_pem
}
resource "local_file" "login" {
  filename = "login.txt"
  content  = "${random_pet.pet.id}:${random_password.password.result}"
}
output "pet" { value = random_pet.pet.id }
output "password" {
  value     = random_password.password.result
  sensitive = true
}
"#;

const PROGRAM: &str = r#"
name: demo
resources:
  pet: {type: random_pet, properties: {keepers: {release: 1}}}
  password: {type: random_password, properties: {length: 12}}
  key: {type: tls_private_key, properties: {algorithm: ED25519}}
  cert:
    type: tls_self_signed_cert
    properties:
      private_key_pem: ${key.private_key_pem}
      validity_period_hours: 24
      allowed_uses: [server_auth]
      subject: {common_name: "${pet.id}"}
  pem: {type: local_file, properties: {filename: cert.pem, content: "${cert.cert_pem}"}}
  login: {type: local_file, properties: {filename: login.txt, content: "${pet.id}:${password.result}"}}
outputs:
  pet: ${pet.id}
  password: ${password.result}
"#;

const EXPORT: &str = "state export --format terraform --show-secrets";

fn assert_opentofu_plans_no_change(project: &Project) {
    project.write("terraform.tfstate", &project.ok(EXPORT));
    project.tofu("plan -detailed-exitcode");
}

fn sample(name: &str) -> String {
    fs::read_to_string(repository().join(format!("crates/terraform/tests/samples/{name}.tfstate"))).unwrap()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn what_opentofu_made_shows_no_change_here_nor_back_there() {
    let project = Project::new(PROGRAM);
    project.tofu_init(CONFIGURATION);
    project.tofu("apply -auto-approve");
    project.ok("state import terraform.tfstate");
    assert_eq!(project.resources().len(), 6);
    project.assert_up_to_date("");
    assert_opentofu_plans_no_change(&project);

    // A run stores each object afresh, as its provider has it.
    assert_eq!(project.changes("up --yes --refresh"), [""; 0]);
    let outputs = project.json("output");
    assert!(outputs["password"] == "[secret]" && outputs["pet"] != "[secret]", "{outputs}");
    assert_opentofu_plans_no_change(&project);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn what_was_made_here_shows_no_change_to_opentofu_which_can_destroy_it() {
    let project = Project::new(PROGRAM);
    project.ok("up --yes");
    project.tofu_init(CONFIGURATION);
    assert_opentofu_plans_no_change(&project);
    project.tofu("destroy -auto-approve");
    assert!(!project.path("login.txt").exists());
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn every_sample_imports_with_its_count_and_needs_no_provider() {
    for (name, count) in [("legacy", 4), ("modules", 5)] {
        assert_imports_with_no_provider(name, &sample(name), count);
    }
}

#[test]
#[ignore = "needs outside data: run scripts/campaign outside-data"]
fn outside_data_imports_with_its_count_and_needs_no_provider() {
    let data =
        env::var_os("STEPWRIGHT_OUTSIDE_DATA").expect("STEPWRIGHT_OUTSIDE_DATA is not set: see scripts/campaign");
    for (name, count) in [
        ("modules-for-each", 4),
        ("legacy-count", 3),
        ("create-before-destroy", 1),
        ("nested-modules", 6),
        ("local-file", 1),
        ("deposed-tainted-sensitive", 9),
    ] {
        let text = fs::read_to_string(Path::new(&data).join(format!("terraform-states/{name}.tfstate"))).expect(name);
        assert_imports_with_no_provider(name, &text, count);
    }
}

fn assert_imports_with_no_provider(name: &str, text: &str, count: usize) {
    let mut project = Project::new("name: demo");
    project.plugins = project.path("nothing");
    project.write("sample.tfstate", text);
    project.ok("state import sample.tfstate");
    assert_eq!(project.resources().len(), count, "{name}");
    project.ok("state check");

    let resources = |text: &str| {
        let mut file: Value = serde_json::from_str(text).unwrap();
        let resources = file["resources"].as_array_mut().unwrap().iter_mut();
        // The one default that a file may leave out and an export writes.
        for instance in resources.flat_map(|resource| resource["instances"].as_array_mut().unwrap()) {
            instance.as_object_mut().unwrap().entry("schema_version").or_insert(0.into());
        }
        file["resources"].take()
    };
    assert_eq!(resources(&project.ok(EXPORT)), resources(text), "{name}");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_file_that_cannot_be_imported_names_the_cause_and_changes_nothing() {
    let (project, whole) = (Project::new("name: demo"), sample("legacy"));
    project.write("first.tfstate", &sample("modules"));
    project.ok("state import first.tfstate");
    let before = project.ok(EXPORT);
    for (text, options, cause) in [
        (whole[..whole.len() / 2].to_owned(), "--force", "cut short"),
        (whole.replacen(r#""version": 4"#, r#""version": 5"#, 1), "--force", "version 5"),
        (r#"{"version": 3, "terraform_version": "0.11.14", "modules": []}"#.to_owned(), "--force", "version 3"),
        (whole.clone(), "", "--force"),
    ] {
        project.write("bad.tfstate", &text);
        let error = project.fails(&format!("state import bad.tfstate {options}"));
        assert!(error.contains(cause), "{error}");
        assert_eq!(project.ok(EXPORT), before);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn what_was_made_secret_later_is_secret_after_a_trip_through_either_format() {
    let program = |options| {
        format!(
            "name: demo\nresources:\n  word: {{type: random_string, properties: {{length: 20, special: false}}, options: {options}}}"
        )
    };
    let project = Project::new(&program("{}"));
    project.ok("up --yes");
    let word = project.resources()[0]["id"].as_str().unwrap().to_owned();
    project.write("Stepwright.yaml", &program("{additionalSecretOutputs: [result]}"));
    project.ok("up --yes");
    for format in ["terraform", "pulumi"] {
        project.write("export", &project.ok(&format!("state export --format {format} --show-secrets")));
        project.ok(&format!("--state ./{format} state import export"));
        let shown = ["list", "show word"].map(|command| project.ok(&format!("--state ./{format} state {command}")));
        assert!(!shown.concat().contains(&word), "{format}: {shown:?}");
    }
}
