//! A provider whose name is not the prefix of its types, as `google-beta` is not that of `google_*`.

use std::fs;

use serde_json::Value;

use crate::project::{Project, installed_plugins};
use crate::providers::first_in;

/// With the random provider installed under its own name, and as `random-beta`.
fn project(program: &str) -> Project {
    let mut project = Project::new(program);
    project.plugins = project.path("plugins");
    let platform = first_in(&first_in(&installed_plugins().join("registry.terraform.io/hashicorp/random")));
    for name in ["random", "random-beta"] {
        let folder = project.plugins.join(format!("registry.terraform.io/hashicorp/{name}/1.0.0"));
        let folder = folder.join(platform.file_name().unwrap());
        fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(first_in(&platform), folder.join(format!("terraform-provider-{name}"))).unwrap();
    }
    project
}

/// The provider that made a resource, as an export for Terraform has it.
fn provider_of(project: &Project, name: &str) -> String {
    let state: Value = project.ok("state export --format terraform").parse().unwrap();
    let resource = state["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    resource["provider"].as_str().unwrap().into()
}

const BETAS: [&str; 2] = [
    "{type: 'pulumi:providers:random-beta'}",
    "{type: 'pulumi:providers:random', options: {source: hashicorp/random-beta}}",
];

fn both(beta: &str) -> String {
    format!(
        "name: demo
resources:
  beta: {beta}
  usual: {{type: random_pet}}
  early: {{type: random_pet, options: {{provider: '${{beta}}'}}}}"
    )
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn one_program_uses_both() {
    for beta in BETAS {
        let project = project(&both(beta));
        assert_eq!(project.changes("up --yes"), ["create early", "create usual"]);
        assert_eq!(provider_of(&project, "usual"), r#"provider["registry.terraform.io/hashicorp/random"]"#);
        assert_eq!(provider_of(&project, "early"), r#"provider["registry.terraform.io/hashicorp/random-beta"]"#);
        project.assert_up_to_date("");
        assert_eq!(project.changes("destroy --yes"), ["delete early", "delete usual"]);
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_imported_state_keeps_its_objects_however_the_program_names_the_provider() {
    let original = project(&both(BETAS[0]));
    original.ok("up --yes");
    let state = original.ok("state export --format terraform");
    let by_plugins = "name: demo\nplugins: {random: {source: hashicorp/random-beta}}
resources: {usual: {type: random_pet}, early: {type: random_pet}}";
    for program in [both(BETAS[0]), both(BETAS[1]), by_plugins.into()] {
        let project = project(&program);
        project.write("terraform.tfstate", &state);
        project.ok("state import terraform.tfstate");
        assert_eq!(project.changes("up --yes"), [""; 0], "{program}");
        assert_eq!(project.resources(), original.resources());
    }
}
