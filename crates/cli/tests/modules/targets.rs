//! Targets and excludes, where Stepwright spares more than OpenTofu does.

use serde_json::json;

use crate::commands::{ONE, deployed};
use crate::folder::Folder;
use crate::twins::Twins;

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

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_old_object_that_is_still_used_goes_only_if_a_target_names_its_resource() {
    let root = r#"
        variable "v" { default = 1 }
        resource "local_file" "certificate" {
          filename = "out/certificate-${var.v}"
          content  = "x"
          lifecycle { create_before_destroy = true }
        }
        resource "local_file" "user" {
          count    = 2
          filename = "out/user-${count.index}"
          content  = local_file.certificate.filename
        }
        resource "terraform_data" "other" { input = local_file.certificate.filename }"#;
    for (target, is_kept) in [("local_file.user", true), ("local_file.certificate", false)] {
        let twins = Twins::new();
        twins.write("main.tf", root);
        for (flags, has_old_object) in
            [(String::new(), true), (format!("--var=v=2 --target={target}"), is_kept), ("--var=v=2".into(), false)]
        {
            // OpenTofu's plan shows a delete that it will not make, so only the results can be compared.
            twins.try_their_plan(&flags).ok();
            twins.ours.ours(&format!("preview --save-plan ../plan {flags}")).ok();
            twins.apply(&flags).into_iter().for_each(|ended| _ = ended.ok());
            twins.require_same_files();
            assert_eq!(twins.ours.path("out/certificate-1").exists(), has_old_object, "{flags}");
        }
    }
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

const COUNTED: &str = "variable \"n\" { default = 2 }\nvariable \"v\" { default = 1 }\n\
    resource \"terraform_data\" \"it\" {\n  count = var.n\n  input = var.v + count.index\n}\n";

#[test]
fn an_output_has_null_for_an_instance_that_a_target_leaves_unmade() {
    let outputs = "output \"all\" { value = terraform_data.it[*].output }\noutput \"sum\" { value = sum(terraform_data.it[*].output) }";
    let folder = deployed(&format!("{COUNTED}{outputs}"));
    let said = folder.ours("up --yes --var n=5 --target terraform_data.it[3]").errors;
    assert!(said.contains("the output sum may be out of date") && !said.contains("output all"), "{said}");
    assert_eq!(folder.ours("output --json").json(), json!({"all": [1, 2, null, 4], "sum": 3}));
}

#[test]
fn an_output_that_needs_a_data_source_which_is_left_out_stays_whole() {
    let root = "variable \"v\" { default = 1 }\nmodule \"m\" {\n  source = \"./m\"\n  count = 2\n  v = var.v\n}\n\
        output \"all\" { value = toset(module.m[*].text) }\noutput \"first\" { value = module.m[0].text }";
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"it\" { input = var.v }\n\
        data \"terraform_remote_state\" \"other\" {\n  backend = \"local\"\n  config = { path = \"other.json\" }\n}\n\
        output \"text\" { value = \"${data.terraform_remote_state.other.outputs.name}${terraform_data.it.output}\" }";
    let other = json!({"version": 4, "outputs": {"name": {"type": "string", "value": "v"}}, "resources": []});
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", module), ("other.json", &other.to_string())]);
    folder.ours("up --yes").ok();
    let said = folder.ours("up --yes --var v=2 --target module.m[0]").errors;
    assert!(said.contains("the output all may be out of date"), "{said}");
    assert_eq!(folder.ours("output --json").json(), json!({"all": ["v1"], "first": "v2"}));
}

#[test]
fn an_output_that_a_left_out_instance_of_a_module_cannot_give_stays_whole() {
    let root = "variable \"n\" { default = 1 }\nmodule \"m\" {\n  source = \"./m\"\n  count = 2\n  n = var.n\n}\n\
        output \"all\" { value = module.m[*].last }\noutput \"first\" { value = module.m[0].last }";
    let module = format!("{COUNTED}output \"last\" {{ value = terraform_data.it[var.n - 1].output }}");
    let folder = Folder::new(&[("main.tf", root), ("m/main.tf", &module)]);
    folder.ours("up --yes").ok();
    let said = folder.ours("up --yes --var n=2 --target module.m[0]").errors;
    assert!(said.contains("the output all may be out of date"), "{said}");
    assert_eq!(folder.ours("output --json").json(), json!({"all": [1, 1], "first": 2}));
}

#[test]
fn a_secret_of_an_instance_that_is_left_out_reaches_no_plain_output() {
    let folder = deployed(&COUNTED.replace("var.v + count.index", "{ key = sensitive(\"canary\") }"));
    folder.write("leak.tf", "output \"leak\" { value = terraform_data.it[1].input.key }");
    folder.ours("up --yes --target terraform_data.it[0]").ok();
    assert_eq!(folder.ours("state export --format terraform --show-secrets").json()["outputs"], json!({}));
}

#[test]
fn an_outputs_precondition_holds_for_a_target_on_one_instance() {
    let output = "output \"a\" {\n  value = 1\n  precondition {\n    condition = terraform_data.it[0].input < 5\n    error_message = \"too much\"\n  }\n}";
    let folder = Folder::new(&[
        (
            "main.tf",
            "variable \"v\" { default = 1 }\nmodule \"m\" {\n  source = \"./m\"\n  v = var.v\n}\noutput \"a\" { value = module.m.a }",
        ),
        ("m/main.tf", &format!("{COUNTED}{output}")),
    ]);
    folder.ours("up --yes").ok();
    folder.ours("preview --var v=5 --target module.m.terraform_data.it[0]").fails_with("too much");
}

#[test]
fn a_move_that_a_target_leaves_out_is_named() {
    let folder = deployed(&format!("{COUNTED}resource \"terraform_data\" \"old\" {{}}"));
    let moved =
        "resource \"terraform_data\" \"new\" {}\nmoved {\n  from = terraform_data.old\n  to = terraform_data.new\n}";
    folder.write("main.tf", &format!("{COUNTED}{moved}"));
    let said = folder.ours("preview --target terraform_data.it").errors;
    assert!(said.contains("terraform_data.old: it moves to terraform_data.new"), "{said}");
}
