//! When a saved plan of Terraform files still holds, and when it is refused.

use crate::commands::deployed;
use crate::folder::Folder;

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
fn a_saved_plan_runs_no_provisioner_with_other_variables() {
    let folder = deployed("");
    let provisioner = "provisioner \"local-exec\" { command = \"touch ${var.file}\" }";
    folder.write(
        "main.tf",
        &format!("variable \"file\" {{}}\nresource \"terraform_data\" \"a\" {{\n{provisioner}\n}}\n"),
    );
    folder.ours("preview --var file=reviewed --save-plan next").ok();
    folder.ours("up --yes --var file=other --plan next").fails_with("the variable file is not as it was for the plan");
    folder.ours("up --yes --var file=reviewed --plan next").ok();
    assert!(folder.path("reviewed").exists() && !folder.path("other").exists());
}

#[test]
fn a_saved_plan_gives_the_output_that_it_left_unknown_or_is_refused() {
    let data = |name: &str, input: &str| format!("resource \"terraform_data\" \"{name}\" {{ input = \"{input}\" }}\n");
    let url = r#"output "url" { value = "${terraform_data.host.output}/${terraform_data.db.output}" }"#;
    let planned = data("host", "x") + &data("db", "app") + url;
    let renamed = data("server", "x") + "moved {\n from = terraform_data.host\n to = terraform_data.server\n}\n";
    for old_output in ["", "output \"url\" { value = \"old\" }"] {
        for (other, expected) in [(String::new(), None), (renamed.clone(), None), (data("host", "y"), Some("y/app"))] {
            let folder = deployed(&(data("host", "x") + old_output));
            folder.write("main.tf", &planned);
            folder.ours("preview --save-plan next").ok();
            folder.write("main.tf", &(other + old_output));
            folder.ours("up --yes").ok();
            folder.write("main.tf", &planned);
            let applied = folder.ours("up --yes --plan next");
            let Some(expected) = expected else {
                applied.fails_with("the output url is made from something that another run has changed");
                assert!(!folder.ours("state list").ok().contains("terraform_data.db"));
                continue;
            };
            applied.ok();
            assert!(folder.ours("output url").ok().contains(expected));
        }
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
