//! Taking an estate over from each of OpenTofu's backends, and giving it back.

use std::ffi::OsString;

use stepwright_testkit::servers::{MotoServer, PostgresServer};

use crate::folder::Folder;
use crate::network::without_network;
use crate::plans::changing;
use crate::server::Server;
use crate::twins::our_plan;

const ESTATE: &str = r#"
variable "size" { default = 2 }
resource "random_pet" "name" { count = var.size }
resource "random_password" "key" { length = 12 }
output "names" { value = toset(random_pet.name[*].id) }
"#;

fn with_backend(kind: &str, settings: &str, environment: &[(&str, String)]) -> Folder {
    let backend = format!("terraform {{\n backend \"{kind}\" {{\n{settings}\n}}\n}}\n");
    let mut folder = Folder::new(&[("main.tf", ESTATE), ("backend.tf", &backend)]).with_providers();
    folder.environment.extend(environment.iter().map(|(name, value)| ((*name).into(), OsString::from(value))));
    folder
}

/// Deploys with OpenTofu in a workspace, changes the estate with Stepwright, and goes back.
fn take_over_and_go_back(folder: &Folder, init: &str) {
    folder.tofu(&format!("init {init}")).ok();
    folder.tofu("workspace new blue").ok();
    folder.tofu("apply -auto-approve").ok();
    let theirs = folder.tofu("state pull").ok();
    folder.ours("preview").fails_with("state import");
    folder.ours("--stack green state import").fails_with("no state for the workspace green");
    folder.ours("state import").ok();
    assert_eq!(folder.resources(), ["random_password.key", "random_pet.name[0]", "random_pet.name[1]"]);
    folder.ours("preview --detailed-exitcode").ok();
    folder.write("added.tf", "resource \"random_id\" \"added\" { byte_length = 2 }");
    folder.ours("up --yes --var size=3").ok();
    assert_eq!(folder.tofu("state pull").ok(), theirs);

    folder.write("../back.tfstate", &folder.ours("state export --format terraform --show-secrets").ok());
    folder.tofu("state push ../back.tfstate").ok();
    folder.tofu("plan -detailed-exitcode -var size=3").ok();
    folder.tofu("show").ok();
}

/// The outputs that `terraform_remote_state` gives with these settings, as JSON.
fn read_remotely(like: &Folder, settings: &str) -> serde_json::Value {
    let text = format!(
        "data \"terraform_remote_state\" \"it\" {{\n{settings}\n}}\noutput \"all\" {{ value = data.terraform_remote_state.it.outputs }}\n"
    );
    let mut reader = Folder::new(&[("main.tf", &text)]);
    reader.environment.clone_from(&like.environment);
    reader.ours("preview --json").json()["outputs"]["all"].take()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn from_a_local_file() {
    take_over_and_go_back(&with_backend("local", "workspace_dir = \"states\"", &[]), "");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn from_s3_with_settings_that_init_was_given() {
    without_network(|| {
        let moto = MotoServer::start();
        let mut folder = with_backend("s3", "key = \"team/app.tfstate\"\nuse_path_style = true", &moto.environment());
        take_over_and_go_back(&folder, "-backend-config=bucket=stepwright-state");
        let settings = |more: &str| {
            format!(
                "backend = \"s3\"\nworkspace = \"blue\"\nconfig = {{ bucket = \"stepwright-state\", key = \"team/app.tfstate\", {more} }}"
            )
        };
        let count = |folder: &Folder, more| read_remotely(folder, &settings(more))["names"].as_array().unwrap().len();
        assert_eq!(count(&folder, ""), 3);
        assert_eq!(count(&folder, "assume_role = { role_arn = \"arn:aws:iam::123456789012:role/reader\" }"), 3);

        folder
            .environment
            .retain(|(name, _)| !name.ends_with("_KEY") && !name.ends_with("_KEY_ID") && !name.ends_with("_FILE"));
        folder.write("../credentials", "[team]\naws_access_key_id = test\naws_secret_access_key = test\n");
        folder.environment.push(("AWS_SHARED_CREDENTIALS_FILE".into(), folder.path("../credentials").into()));
        assert_eq!(count(&folder, "profile = \"team\""), 3);
    });
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn from_postgresql() {
    let postgres = PostgresServer::start();
    let mut environment = postgres.environment();
    environment.extend([("PG_CONN_STR", postgres.url()), ("PGSSLMODE", "disable".into())]);
    take_over_and_go_back(&with_backend("pg", "schema_name = \"team\"", &environment), "");
}

const STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "x", "outputs": {}, "resources": [{"mode": "managed",
    "type": "terraform_data", "name": "a", "provider": "provider[\"terraform.io/builtin/terraform\"]", "module": "module.m[0]",
    "instances": [{"schema_version": 0, "attributes": {"id": "1", "input": null, "output": null, "triggers_replace": null}}]}]}"#;
const MODULE: [(&str, &str); 2] = [
    ("main.tf", "module \"m\" {\n source = \"./m\"\n count = 1\n}\n"),
    ("m/main.tf", "resource \"terraform_data\" \"a\" {}"),
];

#[test]
fn from_http_which_is_only_read() {
    let (server, mut folder) = (Server::start(), Folder::new(&MODULE));
    folder.write(
        "backend.tf",
        &format!(
            "terraform {{\n backend \"http\" {{\n address = \"http://{}/state\"\n username = \"a\"\n}}\n}}\n",
            server.host
        ),
    );
    folder.environment.push(("TF_HTTP_PASSWORD".into(), "b".into()));
    folder.ours("state import").fails_with("no state");
    server.serve("/state", STATE);
    folder.ours("state import").ok();
    folder.ours("preview --detailed-exitcode").ok();
    assert_eq!(server.take_requests(), ["GET /state Basic YTpi"; 2]);
}

#[test]
fn from_standard_input_where_the_backend_cannot_be_read() {
    let folder = Folder::new(&MODULE);
    folder.write("backend.tf", "terraform {\n backend \"gcs\" {}\n}\n");
    folder.ours("state import").fails_with("`tofu state pull | stepwright state import -`");
    folder.ours_with_input("state import -", STATE).ok();
    assert_eq!(folder.resources(), ["module.m[0].terraform_data.a"]);
}

#[test]
fn a_stack_that_was_imported_with_short_names_is_only_renamed() {
    let folder = Folder::new(&[("Stepwright.yaml", "name: shop\n"), ("../old.tfstate", STATE)]);
    folder.ours("state import ../old.tfstate").ok();
    assert_ne!(folder.resources(), ["module.m[0].terraform_data.a"]);
    folder.write("Stepwright.yaml", "name: shop\nruntime: hcl\n");
    MODULE.iter().for_each(|(name, text)| folder.write(name, text));
    assert_eq!(changing(&our_plan(&folder, "--stack=dev")), [""; 0]);
    folder.ours("--stack dev up --yes").ok();
    let listed = &folder.ours("--stack dev state list --json").json()[0];
    assert_eq!([&listed["name"], &listed["id"]], ["module.m[0].terraform_data.a", "1"]);
}

#[test]
fn remote_state_reads_a_stepwright_stack() {
    let other = Folder::new(&[("main.tf", "output \"zones\" { value = toset([\"b\", \"a\"]) }")]);
    other.ours("--stack prod up --yes").ok();
    let settings =
        format!("backend = \"stepwright\"\nconfig = {{ state = {:?}, stack = \"prod\" }}", other.path(".stepwright"));
    assert_eq!(read_remotely(&other, &settings), serde_json::json!({"zones": ["a", "b"]}));
}

/// OpenTofu makes no move to a module of which its state has anything, and destroys what should have moved.
#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_module_that_has_gone_leaves_no_data_source_in_the_export() {
    let call = |name: &str| format!("module \"{name}\" {{ source = \"./m\" }}\n");
    let module = "data \"local_file\" \"read\" { filename = \"main.tf\" }\nresource \"terraform_data\" \"it\" {}";
    let folder = Folder::new(&[("main.tf", &(call("old") + &call("new"))), ("m/main.tf", module)]).with_providers();
    let export = || folder.ours("state export --format terraform --show-secrets").ok();
    folder.tofu("init").ok();
    folder.tofu("apply -auto-approve").ok();
    folder.ours("state import").ok();
    assert!(export().contains("local_file"), "an import that nothing has changed comes back whole");
    folder.ours("state remove module.old.terraform_data.it").ok();
    assert!(!export().contains("module.old"));

    folder.ours("state import --force").ok();
    folder.write("main.tf", &call("new"));
    folder.ours("up --yes").ok();
    folder.write("../back.tfstate", &export());
    folder.tofu("state push ../back.tfstate").ok();
    folder.write("main.tf", &(call("old") + "moved {\n  from = module.new\n  to = module.old\n}"));
    folder.tofu("init").ok();
    let planned = folder.tofu("plan").ok();
    assert!(planned.contains("0 to add, 0 to change, 0 to destroy"), "{planned}");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn opentofu_deletes_the_old_objects_that_failed_replacements_have_left() {
    let text = "variable \"v\" {}
        resource \"terraform_data\" \"it\" {
          triggers_replace = var.v
          lifecycle { create_before_destroy = true }
          provisioner \"local-exec\" { command = \"test ${var.v} = 1\" }
        }";
    let folder = Folder::new(&[("main.tf", text)]).with_providers();
    folder.ours("up --yes --var v=1").ok();
    for version in 2..=4 {
        folder.ours(&format!("up --yes --var v={version}")).fails_with("the provisioner");
    }
    folder.write("../back.tfstate", &folder.ours("state export --format terraform --show-secrets").ok());
    folder.tofu("init").ok();
    folder.tofu("state push ../back.tfstate").ok();
    let planned = folder.tofu("plan -var v=1").ok();
    assert!(planned.contains("1 to add, 0 to change, 4 to destroy"), "{planned}");
}

const GATED_MODULE: &str = "variable \"v\" {}
    resource \"terraform_data\" \"gate\" {
      triggers_replace = var.v
      provisioner \"local-exec\" { command = \"test ! -e closed\" }
    }
    resource \"terraform_data\" \"db\" { depends_on = [terraform_data.gate] }";

/// Deploys `before`, and fails part of the way to `after`, which has a move. Gives OpenTofu's plan from the export.
fn plan_after_half_a_move(before: &str, after: &str) -> String {
    let folder = Folder::new(&[("main.tf", before), ("m/main.tf", GATED_MODULE)]).with_providers();
    let export = || folder.ours("state export --format terraform --show-secrets").ok();
    folder.ours("up --yes").ok();
    let deployed = export();
    folder.write("main.tf", after);
    assert_eq!(export(), deployed, "a move that no run has begun is left to OpenTofu");
    folder.write("closed", "");
    folder.ours("up --yes").fails_with("the provisioner");
    folder.write("../back.tfstate", &export());
    folder.tofu("init").ok();
    folder.tofu("state push ../back.tfstate").ok();
    folder.tofu("plan").ok()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn opentofu_destroys_nothing_that_a_failed_run_has_not_moved_yet() {
    let call = |name: &str, v: u8| format!("module \"{name}\" {{\nsource = \"./m\"\nv = {v}\n}}\n");
    let moved = |from: &str, to: &str| format!("moved {{\nfrom = {from}\nto = {to}\n}}\n");
    let counted = |name: &str, v: u8| call(name, v).replace("source", "count = 1\nsource");
    let cases = [
        (call("m", 1), counted("m", 2)),
        (counted("m", 1), call("m", 2)),
        (counted("m", 1), call("m", 2) + &moved("module.m[0]", "module.m")),
        (counted("old", 1), counted("new", 2) + &moved("module.old", "module.new")),
        (call("old", 1), call("new", 2) + &moved("module.old", "module.new")),
        (call("a", 1), call("c", 2) + &moved("module.a", "module.b") + &moved("module.b", "module.c")),
    ];
    for (before, after) in cases {
        let planned = plan_after_half_a_move(&before, &after);
        assert!(planned.contains("1 to add, 0 to change, 1 to destroy"), "only the failed gate is replaced: {planned}");
    }
}

#[test]
fn an_export_finishes_the_move_of_a_block_in_each_instance_of_its_module() {
    let block = |name: &str| format!("resource \"terraform_data\" \"{name}\" {{ count = 2 }}\n");
    let call = "module \"m\" {\nsource = \"./m\"\ncount = 2\n}";
    let folder = Folder::new(&[("main.tf", call), ("m/main.tf", &block("old"))]);
    folder.ours("up --yes").ok();
    folder.write("m/main.tf", &(block("new") + "moved {\nfrom = terraform_data.old\nto = terraform_data.new\n}"));
    folder.ours("state rename module.m[1].terraform_data.old[0] module.m[1].terraform_data.new[0]").ok();

    let exported = folder.ours("state export --format terraform");
    assert_eq!(exported.errors.matches("to finish the moves that a run began").count(), 3, "{exported:?}");
    let state = exported.json();
    let blocks = state["resources"].as_array().unwrap().iter();
    let blocks =
        Vec::from_iter(blocks.map(|it| (it["name"].as_str().unwrap(), it["instances"].as_array().unwrap().len())));
    assert_eq!(blocks, [("new", 2), ("new", 2)]);
    assert!(folder.ours("state list").ok().contains("terraform_data.old"));

    folder.write("m/main.tf", "resource {");
    let exported = folder.ours("state export --format terraform");
    assert!(exported.errors.contains("the Terraform files do not load"), "{exported:?}");
    assert!(exported.ok().contains("\"old\""));
}
