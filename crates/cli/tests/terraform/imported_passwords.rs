//! A password is imported by its own text, which the program need not have marked secret.

use crate::project::Project;

const PASSWORD: &str = "correct-horse-battery";

fn program(options: &str, length: usize) -> String {
    format!(
        "name: demo\nresources:\n  login: {{type: random_password, properties: {{length: {length}}}, options: {{{options}}}}}"
    )
}

fn assert_hidden(project: &Project, password: &str) {
    assert!(!project.state_holds(password));
    for command in ["state export", "state show login", "state list", "state history --json", "preview --json"] {
        let output = project.stepwright(command).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!printed.contains(password), "{command}: {printed}");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn it_is_in_no_plan_state_or_history() {
    let project = Project::new(&program(&format!("import: {PASSWORD}"), PASSWORD.len()));
    assert!(!project.ok("preview --save-plan plan.json").contains(PASSWORD));
    assert!(!project.read("plan.json").contains(PASSWORD));
    // Each import of it has a newly salted `bcrypt_hash`, which the plan must not take for a change.
    assert_eq!(project.changes("up --yes --plan plan.json"), ["import login"]);
    assert_hidden(&project, PASSWORD);
    for command in ["up --yes", "up --yes --skip-preview", "refresh --yes"] {
        assert_eq!(project.changes(command), [""; 0]);
        assert_hidden(&project, PASSWORD);
    }
    assert!(project.ok("state show login --show-secrets").contains(PASSWORD));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_import_that_fails_does_not_give_it_away() {
    let project = Project::new(&program(&format!("import: {PASSWORD}"), 5));
    let error = project.fails("up --yes --skip-preview");
    assert!(error.contains("length") && !error.contains(PASSWORD), "{error}");
    assert_hidden(&project, PASSWORD);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn it_stays_hidden_where_the_stack_has_the_object_already() {
    let project = Project::new(&program("", PASSWORD.len()));
    project.ok(&format!("import random_password login {PASSWORD}"));
    assert_hidden(&project, PASSWORD);
    project.write("Stepwright.yaml", &program(&format!("import: {PASSWORD}"), PASSWORD.len()));
    project.ok("preview --save-plan plan.json");
    assert!(!project.read("plan.json").contains(PASSWORD));
    project.ok("up --yes");
    assert_hidden(&project, PASSWORD);
}
