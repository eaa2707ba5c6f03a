//! The manual's way from OpenTofu and back, as it is written there.

use std::fs;

use crate::project::{Project, repository};

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_manuals_commands_lead_here_and_back_with_no_change() {
    let manual = fs::read_to_string(repository().join("docs/moving.md")).unwrap();
    let (terraform, _) = manual.split_once("## From Pulumi").unwrap();
    let blocks = |language| terraform.split("```").filter_map(move |block| block.strip_prefix(language));
    let project = Project::new("name: demo\nruntime: hcl\n");
    project.tofu_init(blocks("hcl\n").next().unwrap());
    project.tofu("apply -auto-approve");
    let note = project.read("note.txt");

    for line in blocks("sh\n").flat_map(str::lines) {
        let (command, file) = line.split_once(" > ").unwrap_or((line, "printed"));
        let printed = match command.split_once(' ').unwrap() {
            ("tofu", arguments) => project.tofu(arguments),
            (_, arguments) => project.ok(arguments),
        };
        project.write(file, &printed);
    }
    assert!(project.read("printed").contains("No changes"));
    assert_eq!((project.resources().len(), project.read("note.txt")), (2, note));
}
