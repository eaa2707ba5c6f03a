//! Blocks whose instances are not known yet, and the further rounds that they take.

use serde_json::json;

use crate::commands::deployed;
use crate::folder::Folder;

/// Each block's instances are known only once the one before it is made.
const DEFERRED: &str = r#"
variable "keys" { default = "a,b" }
resource "terraform_data" "first" { input = var.keys }
resource "terraform_data" "second" {
  for_each = toset(split(",", terraform_data.first.output))
  input    = 1
}
resource "terraform_data" "third" { count = sum([for it in terraform_data.second : it.output]) }
output "thirds" { value = length(terraform_data.third) }
"#;

#[test]
fn unknown_instances_take_further_rounds() {
    let folder = Folder::new(&[("main.tf", DEFERRED)]);
    assert_eq!(folder.ours("preview --json").json()["deferred"], json!(["terraform_data.second"]));
    let document = folder.ours("up --yes --json").json();
    let created = document["steps"].as_array().unwrap().iter().filter(|step| step["op"] == "create");
    assert_eq!((created.count(), &document["outputs"]), (5, &json!({"thirds": 2})));
    folder.ours("preview --detailed-exitcode").ok();
}

#[test]
fn a_saved_plan_does_its_own_round_and_deletes_nothing_that_is_deferred() {
    let folder = deployed(DEFERRED);
    let before = folder.resources();
    folder.ours("preview --var keys=c --save-plan next").ok();
    let ended = folder.ours("up --yes --plan next");
    assert!(ended.errors.contains("its own round only") && ended.status == Some(0), "{ended:?}");
    assert_eq!(folder.resources(), before);
    folder.ours("up --yes --var keys=c").ok();
    assert_eq!(folder.resources(), ["terraform_data.first", "terraform_data.second[\"c\"]", "terraform_data.third[0]"]);
}

#[test]
fn a_replacement_that_was_asked_for_is_made_in_one_round_only() {
    let folder = deployed(DEFERRED);
    let document = folder.ours("up --yes --json --replace terraform_data.first").json();
    assert_eq!(document["steps"].as_array().unwrap().iter().filter(|step| step["op"] == "replace").count(), 1);
}

#[test]
fn a_trigger_that_changes_in_one_round_replaces_its_resource_in_the_next() {
    let triggered = r#"
        resource "terraform_data" "release" { input = { changing = var.keys, fixed = 1 } }
        resource "terraform_data" "server" {
          depends_on = [terraform_data.third]
          lifecycle { replace_triggered_by = [terraform_data.release] }
        }
        resource "terraform_data" "spared" {
          depends_on = [terraform_data.third]
          lifecycle { replace_triggered_by = [terraform_data.release.input.fixed] }
        }"#;
    let folder = deployed(&format!("{DEFERRED}{triggered}"));
    let document = folder.ours("up --yes --json --var keys=c").json();
    let replaced = document["steps"].as_array().unwrap().iter().filter(|step| step["op"] == "replace");
    assert_eq!(replaced.map(|step| &step["name"]).collect::<Vec<_>>(), ["terraform_data.server"]);
    folder.ours("preview --detailed-exitcode --var keys=c").ok();
}

#[test]
fn what_a_deferred_import_may_name_is_not_deleted() {
    let folder = deployed("resource \"terraform_data\" \"old\" {}\noutput \"id\" { value = terraform_data.old.id }");
    let id = folder.ours("output id").ok();
    let import = "import {\n  to = terraform_data.new\n  id = terraform_data.finder.output\n}\nresource \"terraform_data\" \"new\" {}";
    folder.write("main.tf", &format!("resource \"terraform_data\" \"finder\" {{ input = {:?} }}\n{import}", id.trim()));
    let document = folder.ours("up --yes --json").json();
    assert!(document["steps"].as_array().unwrap().iter().all(|step| step["op"] != "delete"), "{document}");
    assert_eq!(folder.resources(), ["terraform_data.finder", "terraform_data.new"]);
}

#[test]
fn an_old_object_stays_until_the_round_of_a_new_block_that_depends_on_its_resource() {
    let created_first = |name: &str, version: u32| {
        let lifecycle = "lifecycle { create_before_destroy = true }";
        format!("resource \"terraform_data\" \"{name}\" {{\n triggers_replace = {version}\n {lifecycle}\n}}\n")
    };
    let folder = deployed(&(created_first("database", 1) + &created_first("other", 1)));
    let copy = "resource \"terraform_data\" \"copy\" { for_each = toset([terraform_data.database.id]) }";
    folder.write("main.tf", &(created_first("database", 2) + &created_first("other", 2) + copy));
    let document = folder.ours("up --yes --json").json();
    let steps = document["steps"].as_array().unwrap().iter();
    let order =
        steps.filter(|it| it["op"] == "delete-replaced" || (it["op"] == "create" && it["type"] == "terraform_data"));
    let names = Vec::from_iter(order.map(|it| it["name"].as_str().unwrap().split('[').next().unwrap()));
    assert_eq!(names, ["terraform_data.other", "terraform_data.copy", "terraform_data.database"]);
}

#[test]
fn rounds_that_get_no_nearer_end() {
    let folder = Folder::new(&[("main.tf", &DEFERRED.replace("input = var.keys", "input = uuid()"))]);
    folder.ours("up --yes").fails_with("a further round has not told the instances of terraform_data.second");
}
