//! Saved plans.

use crate::project::Project;

fn program(greeting: &str) -> String {
    format!(
        r#"
name: demo
resources:
  password: {{type: random_password, properties: {{length: 16, special: false}}}}
  note: {{type: local_file, properties: {{filename: note.txt, content: "{greeting} ${{password.result}}"}}}}
"#
    )
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_saved_plan_applies_and_holds_no_secret() {
    let project = Project::new(&program("hello"));
    project.ok("preview --save-plan first.plan");
    assert!(project.resources().is_empty());
    assert_eq!(project.changes("up --yes --plan first.plan"), ["create note", "create password"]);
    let password = project.read("note.txt").replace("hello ", "");

    project.write("Stepwright.yaml", &program("goodbye"));
    project.ok("preview --save-plan second.plan");
    assert!(!project.read("second.plan").contains(&password));
    assert_eq!(project.changes("up --yes --plan second.plan"), ["replace note"]);
    assert_eq!(project.read("note.txt"), format!("goodbye {password}"));
    project.assert_up_to_date("");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_plan_is_refused_once_the_program_or_the_state_has_moved_on() {
    let project = Project::new(&program("hello"));
    project.ok("up --yes");
    project.write("Stepwright.yaml", &program("goodbye"));
    project.ok("preview --save-plan saved.plan");
    let assert_refused = || {
        let before = (project.read("note.txt"), project.resources());
        let error = project.fails("up --yes --plan saved.plan");
        assert!(error.contains("plan"), "{error}");
        assert_eq!((project.read("note.txt"), project.resources()), before);
    };

    project.write("Stepwright.yaml", &program("welcome"));
    assert_refused();
    project.ok("up --yes");
    project.write("Stepwright.yaml", &program("goodbye"));
    assert_refused();
}
