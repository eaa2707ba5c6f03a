//! What the commands do with Terraform files where OpenTofu is no guide.

use std::path::PathBuf;

use serde_json::json;

use crate::folder::Folder;

const ONE: &str = "variable \"v\" { default = \"x\" }\nresource \"terraform_data\" \"a\" { input = var.v }\noutput \"a\" { value = terraform_data.a.output }\n";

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

fn deployed(text: &str) -> Folder {
    let folder = Folder::new(&[("main.tf", text)]);
    folder.ours("up --yes").ok();
    folder
}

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
fn a_saved_plan_is_refused_once_a_file_has_changed() {
    let text =
        "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"touch reviewed\" }\n}\n";
    let folder = Folder::new(&[("main.tf", "module \"m\" { source = \"./m\" }"), ("m/main.tf", text)]);
    folder.ours("preview --save-plan next").ok();
    folder.write("m/main.tf", &text.replace("reviewed", "other"));
    folder.ours("up --yes --plan next").fails_with("have changed since the plan was made");
    assert!(!folder.path("other").exists());
}

#[test]
fn a_secret_that_is_a_key_is_not_stored() {
    let folder = deployed("resource \"terraform_data\" \"a\" { input = [{ (sensitive(\"hunter22\")) = true }] }");
    assert!(!folder.ours("state show terraform_data.a").ok().contains("hunter22"));
    assert!(folder.files(".stepwright").values().all(|text| !text.contains("hunter22")));
}

#[test]
fn a_short_secret_inside_a_plain_word_stays_hidden() {
    let folder = deployed(
        "resource \"terraform_data\" \"a\" {\n  input = sensitive(\"739\")\n  triggers_replace = \"a1739f\"\n}\n",
    );
    assert!(!folder.ours("state show terraform_data.a").ok().contains("\"739\""));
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
fn an_excluded_instance_of_a_module_that_is_gone_spares_what_uses_the_module() {
    let root = "variable \"n\" { default = 2 }\nmodule \"m\" {\n  source = \"./m\"\n  count = var.n\n}\n\
        resource \"terraform_data\" \"user\" { triggers_replace = module.m[*].a }";
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", ONE)]);
    folder.ours("up --yes").ok();
    folder.ours("preview --detailed-exitcode --var n=1 --exclude module.m[1]").ok();
}

#[test]
fn an_excluded_resource_in_a_module_that_is_gone_spares_what_uses_it_there() {
    let root = "variable \"n\" { default = 2 }\nmodule \"m\" {\n  source = \"./m\"\n  count = var.n\n}";
    let module = "resource \"terraform_data\" \"database\" {}\n\
        resource \"terraform_data\" \"schema\" { input = terraform_data.database.id }";
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", module)]);
    folder.ours("up --yes").ok();
    folder.ours("up --yes --var n=1 --exclude module.m[1].terraform_data.database").ok();
    assert_eq!(folder.resources().len(), 4);
}

#[test]
fn a_target_on_one_instance_deletes_nothing_from_under_another_that_is_gone() {
    let root = "variable \"n\" { default = 2 }\nresource \"terraform_data\" \"database\" { count = var.n }\n\
        module \"m\" {\n  source = \"./m\"\n  count = var.n\n  database = terraform_data.database[count.index].id\n}";
    let module = "variable \"database\" {}\nresource \"terraform_data\" \"schema\" { input = var.database }";
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", module)]);
    folder.ours("up --yes").ok();
    let spared = folder.ours("up --yes --var n=1 --target module.m[0]");
    assert!(spared.errors.contains("terraform_data.database[1]: it is kept for a later run"), "{}", spared.errors);
    spared.ok();
    assert_eq!(folder.resources().len(), 4);
    folder.ours("up --yes --var n=1 --target module.m").ok();
    assert_eq!(folder.resources().len(), 2);
}

/// OpenTofu plans changes to the other instance, and then does not make them.
#[test]
fn a_target_in_one_instance_of_a_module_brings_nothing_from_another() {
    let root = "variable \"n\" { default = 2 }\nvariable \"v\" { default = 1 }\n\
        resource \"terraform_data\" \"shared\" { input = var.v }\n\
        module \"m\" {\n  source = \"./m\"\n  count = var.n\n  v = terraform_data.shared.input\n}";
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"database\" { triggers_replace = var.v }\n\
        resource \"terraform_data\" \"schema\" { input = terraform_data.database.id }";
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", module)]);
    folder.ours("up --yes").ok();
    for variables in ["--var v=2", "--var v=3 --var n=1"] {
        let run = folder.ours(&format!("up --yes {variables} --target module.m[0].terraform_data.schema"));
        let said = run.ok();
        assert!(
            said.contains("terraform_data.shared") && said.contains("module.m[0].terraform_data.database"),
            "{said}"
        );
        assert!(!said.contains("module.m[1]"), "{said}");
    }
    assert_eq!(folder.resources().len(), 5);
}

#[test]
fn rounds_that_get_no_nearer_end() {
    let folder = Folder::new(&[("main.tf", &DEFERRED.replace("input = var.keys", "input = uuid()"))]);
    folder.ours("up --yes").fails_with("a further round has not told the instances of terraform_data.second");
}

#[test]
fn an_estate_is_never_taken_for_an_empty_one() {
    let state = r#"{"version": 4, "resources": [{"mode": "managed"}]}"#;
    let backend = "terraform {\n backend \"s3\" {}\n}";
    for file in [("terraform.tfstate", state), ("backend.tf", backend), ("cloud.tf", "terraform {\n cloud {}\n}")] {
        let folder = Folder::new(&[("main.tf", ONE), file]);
        for command in [
            "preview",
            "up --yes",
            "up --yes --skip-preview",
            "destroy --yes",
            "refresh --yes",
            "output",
            "state list",
            "state export",
        ] {
            folder.ours(command).fails_with("`stepwright state import`");
        }
        folder.ours("validate").ok();
        folder.ours("up --yes --start-empty").ok();
        assert_eq!(folder.ours("output a").ok(), "x\n");
        folder.ours("--stack other preview").fails_with("`stepwright --stack other up --start-empty`");
    }
}

#[test]
fn the_stack_is_the_selected_workspace() {
    let mut folder = deployed("output \"w\" { value = terraform.workspace }");
    assert_eq!(folder.ours("output w").ok(), "default\n");
    folder.write(".terraform/environment", "blue\n");
    assert_eq!(folder.ours("up --yes --json").json()["outputs"]["w"], "blue");
    folder.environment.push(("TF_WORKSPACE".into(), "green".into()));
    assert_eq!(folder.ours("up --yes --json").json()["outputs"]["w"], "green");
    assert_eq!(folder.ours("--stack dev up --yes --json").json()["outputs"]["w"], "dev");
    folder.ours("--stack dev state show x").fails_with("`stepwright --stack dev state list`");
}

#[test]
fn what_tofu_init_left_is_found_where_the_environment_says() {
    let call = "module \"m\" { source = \"git::file:///nowhere\" }\noutput \"w\" { value = module.m.w }\n";
    let list = r#"{"Modules": [{"Key": "m", "Source": "git::file:///nowhere", "Dir": "data/modules/m"}]}"#;
    let mut folder = Folder::new(&[
        ("main.tf", call),
        ("data/environment", "blue"),
        ("data/modules/modules.json", list),
        ("data/modules/m/main.tf", "output \"w\" { value = terraform.workspace }"),
    ]);
    folder.ours("preview").fails_with("not installed");
    folder.environment.push(("TF_DATA_DIR".into(), "data".into()));
    assert_eq!(folder.ours("preview --json").json()["outputs"]["w"], "blue");
}

#[test]
fn flags_for_opentofu_in_the_environment_are_refused_if_they_change_the_plan() {
    for (flags, status) in
        [("-no-color -lock=false", 0), ("-no-color '-var-file=prod.tfvars'", 64), ("--target a.b", 64)]
    {
        let mut folder = Folder::new(&[("main.tf", ONE)]);
        folder.environment.push(("TF_CLI_ARGS_plan".into(), flags.into()));
        assert_eq!(folder.ours("preview").status, Some(status), "{flags}");
    }
}

#[test]
fn a_missing_remote_state_is_named() {
    let text =
        "data \"terraform_remote_state\" \"a\" {\n  backend = \"local\"\n  config = { path = \"net.tfstate\" }\n}\n";
    Folder::new(&[("main.tf", text)]).ours("preview").fails_with("with path \"net.tfstate\"");
}

#[test]
fn a_shared_store_needs_a_name_and_the_naming_file_holds_nothing_else() {
    let folder = Folder::new(&[("main.tf", ONE)]);
    folder.ours("--state ../store preview").fails_with("runtime: hcl");
    folder.write("Stepwright.yaml", "name: shop\nruntime: hcl\n");
    assert!(folder.ours("--state ../store up --yes").ok().contains("shop/default"));
    folder.write("Stepwright.yaml", "name: shop\nruntime: hcl\nresources: {}\n");
    folder.ours("--state ../store preview").fails_with("Stepwright.yaml:3");
}

#[test]
fn the_stacks_configuration_is_the_weakest_source_and_seals_secrets() {
    let secret = "variable \"key\" { sensitive = true }\n";
    let mut folder = Folder::new(&[("main.tf", ONE), ("key.tf", secret)]);
    folder.ours("config set v stored").ok();
    folder.ours("config set key hunter2-canary").ok();
    folder.ours("config set w 1").fails_with("no variable named w");
    assert!(!folder.read("Stepwright.default.yaml").contains("hunter2"));
    assert_eq!(folder.ours("up --yes --json").json()["outputs"]["a"], "stored");
    folder.environment.push(("TF_VAR_v".into(), "environment".into()));
    assert_eq!(folder.ours("up --yes --json").json()["outputs"]["a"], "environment");
}

#[test]
fn variables_are_refused_for_a_program_that_has_none() {
    let folder = Folder::new(&[("Stepwright.yaml", "name: shop\n")]);
    assert_eq!(folder.ours("preview --var a=b").status, Some(64));
    folder.ours("validate").ok();
}

#[test]
fn from_another_folder_paths_mean_what_they_do_to_opentofu_or_are_refused() {
    let text = "variable \"v\" { default = 0 }\noutput \"cwd\" { value = basename(path.cwd) }\n";
    let folder = Folder::new(&[("app/main.tf", text), ("app/x.tfvars", "v = 1"), ("x.tfvars", "v = 2")]);
    assert_eq!(folder.ours("-C app preview --json --var-file app/x.tfvars").json()["outputs"]["cwd"], "work");
    assert_eq!(folder.ours("-C app preview --var-file x.tfvars").status, Some(64));
}

#[test]
fn the_state_is_edited_by_address() {
    let folder = deployed(&format!("{ONE}resource \"terraform_data\" \"b\" {{ input = terraform_data.a.id }}"));
    for names in ["terraform_data.a a", "terraform_data.a null_resource.a", "module.m module.n"] {
        folder.ours(&format!("state rename {names}")).fails_with("`moved`");
    }
    folder.ours("state rename terraform_data.b module.m[0].terraform_data.b").ok();
    folder.ours("state remove terraform_data.a").ok();
    folder.ours("state check").ok();
    assert_eq!(folder.resources(), ["module.m[0].terraform_data.b"]);
}

#[test]
fn an_output_that_is_null_does_not_exist() {
    assert_eq!(deployed("output \"a\" { value = null }").ours("output --json").json(), json!({}));
}

#[test]
fn terraforms_flags_are_translated() {
    let folder = Folder::new(&[("main.tf", ONE)]);
    for (typed, tip) in
        [("up -auto-approve", "'--yes'"), ("preview -var=v=hunter2", "two dashes"), ("state mv a b", "'rename'")]
    {
        let ended = folder.ours(typed);
        assert!(
            ended.status == Some(64) && ended.errors.contains(tip) && !ended.errors.contains("hunter2"),
            "{ended:?}"
        );
    }
}

#[test]
fn validate_needs_no_values_and_looks_into_blocks_with_no_instances() {
    let text = "variable \"n\" {}\nresource \"terraform_data\" \"a\" {\n  count = 0\n  input = upper([var.n])\n}\n";
    let folder = Folder::new(&[("main.tf", text)]);
    let ended = folder.ours("validate --json");
    let document: serde_json::Value = serde_json::from_str(&ended.output).unwrap();
    assert_eq!(
        (ended.status, &document["valid"], &document["diagnostics"][0]["line"]),
        (Some(1), &json!(false), &json!(4))
    );
    folder.write("main.tf", &text.replace("[var.n]", "var.n"));
    folder.ours("validate").ok();
    assert!(!folder.path(".stepwright").exists());
}

#[test]
fn an_error_names_its_place_its_instance_and_its_values_but_no_secret() {
    let inner = "variable \"map\" {}\nvariable \"key\" {}\nresource \"terraform_data\" \"a\" {\n  count = 2\n  input = \"${var.key}${var.map[count.index]}\"\n}\n";
    let root = "module \"m\" {\n  source = \"./m\"\n  for_each = toset([\"k\"])\n  map = [\"only\"]\n  key = sensitive(\"hunter2\")\n}\n";
    let said = Folder::new(&[("main.tf", root), ("m/main.tf", inner)]).ours("preview").fails_with("m/main.tf:5");
    for words in [
        "module.m[\"k\"].terraform_data.a[1]",
        "count.index is 1",
        "var.map is a list with 1 element",
        "var.key is secret",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert!(!said.contains("hunter2"));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let provisioned = |kind: &str| format!("resource \"terraform_data\" \"a\" {{\n  provisioner \"{kind}\" {{}}\n}}\n");
    for (text, name) in [
        (provisioned("remote-exec"), "remote-exec"),
        (provisioned("file"), "file"),
        ("terraform {\n  encryption {}\n}\n".into(), "encryption"),
    ] {
        assert!(Folder::new(&[("main.tf", &text)]).ours("preview").fails_with("main.tf:2").contains(name));
    }
}

#[test]
fn a_saved_plan_shows_its_secrets_only_when_asked() {
    let folder = Folder::new(&[("main.tf", "resource \"terraform_data\" \"a\" { input = sensitive(\"hunter2\") }")]);
    folder.ours("preview --save-plan next").ok();
    assert!(!folder.read("next").contains("hunter2"));
    for format in ["", "--json", "--format terraform"] {
        let shown = folder.ours(&format!("show next {format}")).ok();
        assert!(shown.contains("terraform_data.a") && !shown.contains("hunter2"), "{shown}");
        assert!(folder.ours(&format!("show next {format} --show-secrets")).ok().contains("hunter2"));
    }
}

#[test]
fn a_plan_of_a_program_file_has_terraforms_format_too() {
    let program = "name: shop\nresources:\n  page: {type: 'builtin:File', properties: {path: a, content: b}}\n";
    let folder = Folder::new(&[("Stepwright.yaml", program)]);
    folder.ours("preview --save-plan next").ok();
    let change = &folder.ours("show next --format terraform").json()["resource_changes"][0];
    assert_eq!(
        (&change["name"], &change["change"]["actions"], &change["change"]["after"]["content"]),
        (&json!("page"), &json!(["create"]), &json!("b"))
    );
}

#[test]
fn the_console_sees_the_stack() {
    let folder = deployed(ONE);
    assert_eq!(folder.ours_with_input("console", "upper(terraform_data.a.output)\n").ok(), "\"X\"\n");
}

#[test]
fn a_long_preview_folds_instances_and_ends_with_what_it_destroys() {
    let inner = "resource \"terraform_data\" \"a\" {\n  count = 12\n  input = { fixed = \"the same in every instance, and long\" }\n}\n";
    let folder = deployed("resource \"terraform_data\" \"old\" {}");
    folder.write("m/main.tf", inner);
    folder.write("main.tf", "module \"m\" {\n  source = \"./m\"\n  count = 2\n}\n");
    let shown = folder.ours("preview").ok();
    assert_eq!(shown.matches("the same in every instance").count(), 1, "{shown}");
    assert!(shown.find("a[2] create") < shown.find("a[10] create"), "{shown}");
    let end = "By module:\n  the root module: 1 to delete\n  module.m: 24 to create\n\nThese destroy an object:\n -  terraform_data.old\n\nPlan: 24 to create, 1 to delete\n";
    assert!(shown.ends_with(end), "{shown}");
}

const LAB: &str = "terraform {\n  required_providers {\n    lab = { source = \"stepwright/lab\" }\n  }\n}\n";

fn with_lab(text: &str) -> Folder {
    Folder::new(&[("lab.tf", LAB), ("main.tf", text)]).with_providers()
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_lease_is_renewed_while_a_run_lasts_and_closed_though_it_fails() {
    let folder = with_lab(
        r#"
        ephemeral "lab_lease" "it" {
          name = "n"
          log  = "log"
        }
        resource "terraform_data" "slow" {
          provisioner "local-exec" {
            command     = "until grep -q renew log; do sleep 0.05; done; exit 1"
            environment = { TOKEN = ephemeral.lab_lease.it.token }
          }
        }"#,
    );
    folder.ours("up --yes --skip-preview").fails_with("exit status: 1");
    let mut log: Vec<String> = folder.read("log").lines().map(Into::into).collect();
    log.dedup();
    assert_eq!(log, ["open", "renew", "close"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_later_round_spares_an_object_that_an_earlier_one_gave_to_another() {
    let keyed = "variable \"key\" {}\nresource \"terraform_data\" \"key\" { input = var.key }\n\
        resource \"lab_note\" \"keyed\" {\n  for_each = toset([terraform_data.key.output])\n  path = each.key\n  text = 1\n}\n";
    let folder = with_lab(keyed);
    folder.ours("up --yes --var key=a").ok();
    folder.write("taker.tf", "resource \"lab_note\" \"taker\" {\n  path = \"a\"\n  text = 2\n}\n");
    folder.ours("up --yes --var key=b").ok();
    assert!(folder.read("a").starts_with('2'));
}

const SHIFTING: &str = r#"
variable "names" {}
resource "local_file" "it" {
  count    = length(split(",", var.names))
  filename = "out/${split(",", var.names)[count.index]}"
  content  = "the same"
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "user" { input = local_file.it[*].filename }
"#;

/// OpenTofu loses `a` and `b`, and then `a` again.
#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_that_a_neighbour_has_made_again_is_not_deleted() {
    for flags in ["", "--skip-preview"] {
        let folder = Folder::new(&[("main.tf", SHIFTING)]).with_providers();
        for (more, names) in [("", "a,b"), ("", "c,a,b"), ("--replace local_file.it[1]", "c,a,b"), ("", "b")] {
            folder.ours(&format!("up --yes {flags} {more} --var names={names}")).ok();
            let mut expected: Vec<PathBuf> = names.split(',').map(|name| format!("out/{name}").into()).collect();
            expected.sort();
            assert_eq!(Vec::from_iter(folder.files("out").into_keys()), expected);
        }
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_that_a_targeted_run_made_again_is_not_deleted_later() {
    let file = "resource \"local_file\" \"old\" {\n  filename = \"note\"\n  content = \"a\"\n}\n";
    let folder = Folder::new(&[("main.tf", file)]).with_providers();
    folder.ours("up --yes").ok();
    folder.write("main.tf", &file.replace("old", "new"));
    folder.ours("up --yes --target local_file.new").ok();
    folder.write("more.tf", ONE);
    folder.ours("up --yes").ok();
    assert_eq!((folder.read("note"), folder.resources().len()), ("a".into(), 2));
}

/// Only the schema calls `content` sensitive.
#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_word_that_a_plain_attribute_shows_is_hidden_only_in_its_own() {
    let text = r#"
        resource "local_sensitive_file" "it" {
          filename = "prod/stage"
          content  = "prod"
        }
        resource "terraform_data" "user" {
          input = local_sensitive_file.it.filename
          provisioner "local-exec" { command = "echo deploying prod" }
        }
        output "file" { value = terraform_data.user.output }"#;
    for is_taken_over in [false, true] {
        let folder = Folder::new(&[("main.tf", text)]).with_providers();
        if is_taken_over {
            folder.tofu("init").ok();
            folder.tofu("apply -auto-approve -target=local_sensitive_file.it").ok();
            folder.ours("state import").ok();
        }
        let said = folder.ours("up --yes").errors;
        assert!(said.contains("deploying prod"), "{said}");
        folder.ours("refresh --yes").ok();
        folder.ours("preview --detailed-exitcode").ok();
        assert_eq!(folder.ours("output file").ok(), "prod/stage\n");
        let shown = folder.ours("state show local_sensitive_file.it").ok();
        assert!(shown.contains("content: [secret]") && !shown.contains("filename: [secret]"), "{shown}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_attributes_of_an_imported_state_garble_no_message() {
    let folder = Folder::new(&[("main.tf", ONE)]).with_providers();
    folder.tofu("apply -auto-approve -var=v=harmless").ok();
    folder.ours("state import").ok();
    folder.write("more.tf", "locals { a = tonumber(\"harmless\") }");
    folder.ours("preview").fails_with("tonumber(\"harmless\")");
}

/// OpenTofu 1.11 has no import by identity.
#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_object_is_imported_by_its_identity() {
    let folder = with_lab(
        "import {\n  to = lab_note.it\n  identity = { path = \"note\" }\n}\nresource \"lab_note\" \"it\" {\n  path = \"note\"\n  text = \"by hand\"\n}\n",
    );
    folder.write("note", "by hand");
    assert!(folder.ours("up --yes").ok().contains("1 imported"));
    assert_eq!(folder.read("note"), "by hand");
    folder.ours("preview --detailed-exitcode").ok();
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_preview_refreshes_unless_told_not_to() {
    let folder = with_lab("resource \"lab_note\" \"it\" {\n  path = \"note\"\n  text = \"a\"\n}\n");
    folder.ours("up --yes").ok();
    folder.write("note", "b");
    assert_eq!(folder.ours("preview --detailed-exitcode").status, Some(2));
    folder.ours("preview --detailed-exitcode --no-refresh").ok();
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_providers_complaint_points_at_the_attribute() {
    let folder =
        Folder::new(&[("main.tf", "resource \"random_integer\" \"a\" {\n  min = 1\n  max = 2\n  result = 1\n}\n")])
            .with_providers();
    for command in ["preview", "validate"] {
        folder.ours(command).fails_with("main.tf:4");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_upgrade_of_a_provider_is_named_once() {
    let mut folder =
        with_lab("resource \"lab_note\" \"it\" {\n  count = 3\n  path = \"note${count.index}\"\n  text = \"a\"\n}\n");
    folder.ours("up --yes").ok();
    let installed = std::path::Path::new(&std::env::var_os("STEPWRIGHT_PLUGIN_DIR").unwrap())
        .join("registry.terraform.io/stepwright/lab/1.0.0");
    let newer = folder.path("../newer/registry.terraform.io/stepwright/lab/2.0.0");
    std::fs::create_dir_all(newer.with_file_name("")).unwrap();
    std::os::unix::fs::symlink(installed, newer).unwrap();
    folder.environment.push(("STEPWRIGHT_PLUGIN_DIR".into(), folder.path("../newer").into()));
    let said = folder.ours("preview").errors;
    assert_eq!(said.matches("lab 1.0.0 stored goes over to version 2.0.0").count(), 1, "{said}");
}
