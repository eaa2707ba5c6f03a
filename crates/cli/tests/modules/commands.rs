//! What the commands do with Terraform files where OpenTofu is no guide.

use std::path::PathBuf;

use serde_json::json;

use crate::folder::Folder;

pub(crate) const ONE: &str = "variable \"v\" { default = \"x\" }\nresource \"terraform_data\" \"a\" { input = var.v }\noutput \"a\" { value = terraform_data.a.output }\n";

pub(crate) fn deployed(text: &str) -> Folder {
    let folder = Folder::new(&[("main.tf", text)]);
    folder.ours("up --yes").ok();
    folder
}

#[test]
fn a_mistake_that_would_choose_another_provider_or_state_is_refused() {
    let west = "provider \"terraform\" { alias = \"west\" }\n";
    let call = "module \"m\" {\n source = \"./m\"\n providers = { terrafrom = terraform.west }\n}\n";
    let names = "terraform {\n required_providers {\n  t = { source = \"terraform.io/builtin/terraform\" }\n }\n}\n";
    let state = "data \"terraform_remote_state\" \"s\" {\n backend = \"local\"\n config = { pth = \"x\" }\n}\n";
    for (text, refusal) in [
        (format!("{west}{call}"), "wants a provider of"),
        (format!("{names}provider \"t\" {{}}\nprovider \"terraform\" {{}}\n"), "under another local name"),
        (state.into(), "no setting \"pth\""),
    ] {
        Folder::new(&[("main.tf", &text), ("m/main.tf", ONE)]).ours("preview").fails_with(refusal);
    }
    let unreadable = Folder::new(&[("main.tf", ONE), ("terraform.tfstate/is a folder", "")]);
    unreadable.ours("preview").fails_with("`stepwright state import`");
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
fn what_a_failed_command_printed_keeps_its_lines() {
    let text = "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"seq 2; false\" }\n}";
    let said = Folder::new(&[("main.tf", text)]).ours("up --yes").errors;
    assert!(said.contains("= note: 1\n") && said.contains("= note: 2\n"), "{said}");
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
fn a_destroy_that_failed_for_want_of_a_dependency_works_once_that_is_written() {
    let with = |dependency: &str| {
        format!(
            r#"resource "terraform_data" "folder" {{
                 provisioner "local-exec" {{ command = "mkdir made && touch made/file" }}
                 provisioner "local-exec" {{
                   when    = destroy
                   command = "rmdir made"
                 }}
               }}
               resource "terraform_data" "file" {{
                 {dependency}
                 provisioner "local-exec" {{
                   when    = destroy
                   command = "sleep 0.5 && rm made/file"
                 }}
               }}"#
        )
    };
    let folder = deployed(&with(""));
    folder.ours("destroy --yes --target terraform_data.folder").fails_with("rmdir");
    folder.write("main.tf", &with("depends_on = [terraform_data.folder]"));
    folder.ours("destroy --yes").ok();
    assert!(!folder.path("made").exists());
}

#[test]
fn an_old_object_outlasts_a_dependents_provisioner_that_fails_or_is_cut_off() {
    let version = |number: u32| {
        format!(
            r#"resource "terraform_data" "database" {{
                 triggers_replace = {number}
                 lifecycle {{ create_before_destroy = true }}
               }}
               resource "terraform_data" "copy" {{
                 triggers_replace = terraform_data.database.id
                 provisioner "local-exec" {{ command = ". ./trouble; echo copied >> log" }}
               }}"#
        )
    };
    for trouble in ["exit 1", "kill -9 $PPID; exit 1"] {
        let folder = Folder::new(&[("main.tf", &version(1)), ("trouble", "")]);
        let databases = || folder.resources().iter().filter(|name| name.ends_with("database")).count();
        folder.ours("up --yes").ok();
        folder.write("main.tf", &version(2));
        folder.write("trouble", trouble);
        for _ in 0..2 {
            assert_ne!(folder.ours("up --yes").status, Some(0));
            assert_eq!((databases(), folder.read("log").lines().count()), (2, 1));
        }
        folder.write("trouble", "");
        folder.ours("up --yes").ok();
        assert_eq!((databases(), folder.read("log").lines().count()), (1, 2));
        folder.ours("preview --detailed-exitcode").ok();
    }
}

#[test]
fn a_create_first_instance_that_its_block_has_lost_outlasts_a_new_dependent_of_the_block() {
    let databases = |keys: &str| {
        format!(
            r#"resource "terraform_data" "database" {{
                 for_each = toset({keys})
                 lifecycle {{ create_before_destroy = true }}
               }}
            "#
        )
    };
    let deferred = "for_each = toset([terraform_data.database[\"new\"].id])";
    let direct = "depends_on = [terraform_data.database]";
    for (keys, dependency) in [(r#"["new"]"#, direct), ("[]", direct), (r#"["new"]"#, deferred)] {
        let folder = deployed(&databases(r#"["old"]"#));
        let has_old = || folder.resources().contains(&r#"terraform_data.database["old"]"#.into());
        let provisioner = r#"provisioner "local-exec" { command = "test -e mended" }"#;
        let copy = format!("resource \"terraform_data\" \"copy\" {{\n {dependency}\n {provisioner}\n}}");
        folder.write("main.tf", &(databases(keys) + &copy));
        for _ in 0..2 {
            folder.ours("up --yes").fails_with("test -e mended");
            assert!(has_old(), "{keys} {dependency}");
        }
        folder.write("mended", "");
        folder.ours("up --yes").ok();
        assert!(!has_old());
    }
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
fn a_destroy_refreshes_unless_told_not_to() {
    // This provider takes a file with other content for another object, which is not its own to delete.
    let file = "resource \"local_file\" \"it\" {\n  filename = \"note\"\n  content = \"ours\"\n}\n";
    for (option, is_spared) in [("", true), ("--no-refresh", false)] {
        let folder = Folder::new(&[("main.tf", file)]).with_providers();
        folder.ours("up --yes").ok();
        folder.write("note", "someone else's");
        folder.ours(&format!("destroy --yes {option}")).ok();
        assert_eq!((folder.path("note").exists(), folder.resources().len()), (is_spared, 0));
    }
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

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn attributes_that_a_providers_upgrade_adds_and_drops_change_nothing() {
    let folder = with_lab(
        "resource \"lab_note\" \"it\" {\n  path = \"note\"\n  text = \"a\"\n}\n\
        resource \"terraform_data\" \"user\" { triggers_replace = [keys(lab_note.it), length(lab_note.it.rule)] }",
    );
    folder.ours("up --yes").ok();
    let mut state = folder.ours("state export --format terraform --show-secrets").json();
    let note = state["resources"].as_array_mut().unwrap().iter_mut().find(|it| it["type"] == "lab_note").unwrap();
    let attributes = note["instances"][0]["attributes"].as_object_mut().unwrap();
    for added in ["on_delete", "rule"] {
        attributes.remove(added).unwrap();
    }
    attributes.insert("dropped".into(), 1.into());
    folder.write("../older.tfstate", &state.to_string());
    folder.ours("state import --force ../older.tfstate").ok();
    folder.ours("preview --detailed-exitcode").ok();
    folder.ours("preview --detailed-exitcode --no-refresh").ok();
}
