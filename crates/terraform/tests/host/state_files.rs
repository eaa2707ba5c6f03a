//! State files, and the way to OpenTofu and Terraform and back.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use stepwright::model::{Entry, Key, Kind, Status, package_of};
use stepwright::provider::{Action, Package, Plugins};
use stepwright::{Map, Snapshot, Urn, Value};
use stepwright_terraform::{Terraform, state};

use crate::support::{Bench, binary_of, map, plugin_dir};

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn every_sample_imports_whole_and_exports_with_nothing_lost() {
    let legacy = import_whole(include_str!("../samples/legacy.tfstate"), 4, 0).await;
    assert_eq!(map(&state::export(&legacy).unwrap().text), map(include_str!("../samples/legacy.tfstate")));

    let modules = import_whole(include_str!("../samples/modules.tfstate"), 5, 1).await;
    assert_eq!(map(&state::export(&modules).unwrap().text), map(include_str!("../samples/modules.tfstate")));
    assert!(!format!("{modules:?}").contains("a-sample-secret"));
}

/// Its second generation fails after it is made, which leaves it tainted and the first deposed.
const FAILING_REPLACEMENT: &str = r#"
variable "generation" {}
resource "random_password" "password" {
  count  = 2
  length = 12
}
resource "random_pet" "pet" {
  for_each = toset(["a", "b"])
  keepers  = { generation = each.key == "a" ? var.generation : 1 }
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" { command = "test ${var.generation} = 1" }
}
output "password" {
  value     = random_password.password[0].result
  sensitive = true
}
"#;

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn what_a_failed_apply_left_imports_whole_and_exports_with_nothing_lost() {
    let folder = tempfile::tempdir().unwrap();
    init_peer("tofu", folder.path(), FAILING_REPLACEMENT);
    run_peer("tofu", folder.path(), &["apply", "-auto-approve", "-var=generation=1"], 0);
    run_peer("tofu", folder.path(), &["apply", "-auto-approve", "-var=generation=2"], 1);
    let text = fs::read_to_string(folder.path().join("terraform.tfstate")).unwrap();

    let snapshot = import_whole(&text, 5, 1).await;
    assert_eq!(map(&state::export(&snapshot).unwrap().text), map(&text));
    assert_eq!(snapshot.entries().filter(|entry| entry.object.tainted).count(), 1);
    assert!(!format!("{snapshot:?}").contains(snapshot.outputs["password"].as_str().unwrap()));
}

#[tokio::test]
#[ignore = "needs outside data: run scripts/campaign outside-data"]
async fn outside_data_imports_whole_and_exports_with_nothing_lost() {
    let data =
        env::var_os("STEPWRIGHT_OUTSIDE_DATA").expect("STEPWRIGHT_OUTSIDE_DATA is not set: see scripts/campaign");
    for (name, managed, deposed) in [
        ("modules-for-each", 4, 0),
        ("legacy-count", 3, 0),
        ("create-before-destroy", 1, 0),
        ("nested-modules", 6, 0),
        ("local-file", 1, 0),
        ("deposed-tainted-sensitive", 9, 1),
    ] {
        let text = fs::read_to_string(Path::new(&data).join(format!("terraform-states/{name}.tfstate"))).expect(name);
        let snapshot = import_whole(&text, managed, deposed).await;
        assert!(!format!("{snapshot:?}").contains("mrk@VERP"));
        // This one leaves out two fields whose defaults are written.
        let exported = state::export(&snapshot).unwrap().text;
        let exported = match name {
            "nested-modules" => exported.replace(r#","schema_version":0"#, "").replace(r#""outputs":{},"#, ""),
            _ => exported,
        };
        assert_eq!(map(&exported), map(&text), "{name}");
    }
}

/// Imports a state file with so many objects, and has the real provider upgrade each `null_resource`.
async fn import_whole(text: &str, managed: usize, deposed: usize) -> Snapshot {
    let snapshot = state::import(text, "dev", "demo").unwrap().snapshot;
    let objects: Vec<_> = snapshot.entries().filter(|it| it.kind == Kind::Managed).collect();
    let doomed = objects.iter().filter(|it| it.status == Status::Doomed).count();
    assert_eq!((objects.len(), doomed), (managed, deposed), "{text}");

    let null = Bench::new("null").await;
    for entry in objects.iter().filter(|it| it.urn.type_name() == "null_resource") {
        let upgraded = null.upgrade("null_resource", &entry.object).await;
        if entry.object.private.contains("flat") {
            // This provider has given up the flat form, and says so in its own words.
            assert!(upgraded.unwrap_err().to_string().contains("flatmap states cannot be unmarshaled"));
            continue;
        }
        let upgraded = upgraded.unwrap().unwrap().object;
        assert!(upgraded.id == entry.object.id && !upgraded.outputs.has_secret());
    }
    snapshot
}

#[test]
fn an_import_notes_what_is_sensitive_and_the_secrets_inside_it() {
    let resource = |name: &str, attributes: &str| {
        format!(
            r#"{{"mode": "managed", "type": "null_resource", "name": "{name}",
                "provider": "provider[\"registry.terraform.io/hashicorp/null\"]",
                "instances": [{{"schema_version": 0, "attributes": {attributes},
                                "sensitive_attributes": [[{{"type": "get_attr", "value": "data"}}]]}}]}}"#
        )
    };
    let resources = [
        resource("user", r#"{"id": "1", "data": {"header": "Bearer hunter2", "on": "no"}, "echo": "hunter2"}"#),
        resource("password", r#"{"id": "2", "data": "hunter2"}"#),
        resource("plain", r#"{"id": "3", "data": null}"#),
    ];
    let text = format!(r#"{{"version": 4, "serial": 1, "lineage": "a", "resources": [{}]}}"#, resources.join(","));
    let snapshot = state::import(&text, "dev", "demo").unwrap().snapshot;
    let noted = |name: &str| snapshot.named(name).next().unwrap().secret_parts().to_vec();
    assert_eq!(noted("user"), ["Bearer hunter2", "hunter2"].map(Value::secret));
    assert_eq!(noted("password"), [Value::secret("hunter2")]);
    assert_eq!(noted("plain"), []);
}

const CONFIGURATION: &str = r#"
resource "random_pet" "pet" { keepers = { a = "1" } }
resource "random_password" "password" { length = 12 }
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "local_file" "note" {
  filename = "note.txt"
  content  = "${random_pet.pet.id}:${random_password.password.result}"
}
output "keepers" { value = random_pet.pet.keepers }
output "list" { value = [random_pet.pet.id, 1] }
output "password" {
  value     = random_password.password.result
  sensitive = true
}
"#;

const RESOURCES: [(&str, &str); 4] =
    [("random_pet", "pet"), ("random_password", "password"), ("tls_private_key", "key"), ("local_file", "note")];

fn output(snapshot: &Snapshot, name: &str, property: &str) -> Value {
    snapshot.named(name).next().unwrap().object.outputs[property].clone()
}

/// The inputs that the configuration gives a resource.
fn inputs(snapshot: &Snapshot, name: &str) -> Map {
    match name {
        "pet" => map(r#"{"keepers": {"a": 1}}"#),
        "password" => map(r#"{"length": 12}"#),
        "key" => map(r#"{"algorithm": "ED25519"}"#),
        _ => {
            let (pet, password) = (output(snapshot, "pet", "id"), output(snapshot, "password", "result"));
            let content = Value::secret(format!("{}:{}", pet.as_str().unwrap(), password.as_str().unwrap()));
            Map::from([("filename", "note.txt".into()), ("content", content)])
        }
    }
}

/// Gives a peer a configuration, with only the installed providers to choose from.
fn init_peer(program: &str, folder: &Path, configuration: &str) {
    let mirror = folder.join("mirror");
    fs::create_dir(&mirror).unwrap();
    for host in ["registry.terraform.io", "registry.opentofu.org"] {
        for name in ["random", "tls", "local"] {
            let binary = binary_of(name);
            let place =
                mirror.join(host).join(binary.strip_prefix(plugin_dir().join("registry.terraform.io")).unwrap());
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(binary, place).unwrap();
        }
    }
    fs::write(folder.join("main.tf"), configuration).unwrap();
    run_peer(program, folder, &["init", &format!("-plugin-dir={}", mirror.display())], 0);
}

fn run_peer(program: &str, folder: &Path, arguments: &[&str], status: i32) {
    let mut command = Command::new(program);
    let run =
        command.args(arguments).arg("-no-color").current_dir(folder).env("CHECKPOINT_DISABLE", "1").output().unwrap();
    let printed = [run.stdout, run.stderr].concat();
    assert_eq!(run.status.code(), Some(status), "{program} {arguments:?}: {}", String::from_utf8_lossy(&printed));
}

fn peers_plan_no_change(snapshot: &Snapshot, note: &Path) {
    for (program, refresh) in [("tofu", "-refresh=true"), ("tofu", "-refresh=false"), ("terraform", "-refresh=true")] {
        let text = state::export(snapshot).unwrap().text;
        if program == "terraform" && text.contains("registry.opentofu.org") {
            continue;
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("terraform.tfstate"), text).unwrap();
        fs::copy(note, folder.path().join("note.txt")).unwrap();
        init_peer(program, folder.path(), CONFIGURATION);
        run_peer(program, folder.path(), &["plan", "-detailed-exitcode", refresh], 0);
    }
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn what_opentofu_made_shows_no_change_here_nor_back_there() {
    let local = Bench::new("local").await;
    init_peer("tofu", local.folder(), CONFIGURATION);
    run_peer("tofu", local.folder(), &["apply", "-auto-approve"], 0);
    let text = fs::read_to_string(local.folder().join("terraform.tfstate")).unwrap();
    let mut snapshot = state::import(&text, "dev", "demo").unwrap().snapshot;
    assert_eq!(map(&state::export(&snapshot).unwrap().text), map(&text));
    let initialised = Terraform::from_dir(local.folder().join(".terraform/providers"));
    assert!(initialised.find(&Package::new("tls", local.folder())).await.unwrap().is_some());

    for (type_name, name) in RESOURCES {
        let bench = if name == "note" { &local } else { &Bench::new(package_of(type_name)).await };
        let mut entry = Entry::clone(snapshot.named(name).next().unwrap());
        let upgraded = bench.upgrade(type_name, &entry.object).await.unwrap().unwrap().object;
        entry.object = bench.read(type_name, &upgraded).await.unwrap();
        let planned = bench.plan(type_name, &inputs(&snapshot, name), Some(&entry.object)).await.unwrap();
        assert_eq!((planned.action, &planned.state), (Action::Same, &entry.object.outputs));
        snapshot.put(entry);
    }
    let is_secret = |name, property| output(&snapshot, name, property).is_secret();
    assert!(is_secret("note", "content") && is_secret("password", "result") && !is_secret("note", "filename"));
    peers_plan_no_change(&snapshot, &local.folder().join("note.txt"));
}

#[tokio::test]
#[ignore = "needs the peers: run scripts/test-peers"]
async fn what_was_made_here_shows_no_change_to_the_peers() {
    let (local, mut snapshot) = (Bench::new("local").await, Snapshot::default());
    for ((type_name, name), key) in RESOURCES.into_iter().zip(1..) {
        let bench = if name == "note" { &local } else { &Bench::new(package_of(type_name)).await };
        let mut entry = Entry::new(Key(key), Urn::new("dev", "demo", None, type_name, name).unwrap(), Kind::Managed);
        entry.object = bench.create(type_name, &inputs(&snapshot, name)).await.unwrap();
        entry.edges.dependencies = if name == "note" { vec![Key(1), Key(2)] } else { vec![] };
        snapshot.put(entry);
    }
    snapshot.outputs = Map::from([
        ("keepers", output(&snapshot, "pet", "keepers")),
        ("list", Value::list([output(&snapshot, "pet", "id"), 1.into()])),
        ("password", output(&snapshot, "password", "result")),
    ]);
    let text = state::export(&snapshot).unwrap().text;
    assert!(text.contains(r#""dependencies":["random_password.password","random_pet.pet"]"#));
    peers_plan_no_change(&snapshot, &local.folder().join("note.txt"));
}
