//! Replacements that the engine decides on, where the provider plans no change.

use crate::project::Project;

const PROGRAM: &str = "
name: demo
resources:
  pet: {type: random_pet, properties: {length: 8}}
  note: {type: local_file, properties: {filename: note.txt, content: '${pet.id}'}}
  rider: {type: null_resource, options: {deletedWith: '${pet}'}}
";

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn an_unchanged_resource_is_replaced_on_request_or_with_what_it_is_deleted_with() {
    let project = Project::new(PROGRAM);
    project.ok("up --yes");
    for way in ["", "--skip-preview", "--refresh"] {
        let before = project.read("note.txt");
        let changes = project.changes(&format!("up --yes --replace pet {way}"));
        assert_eq!(changes, ["replace note", "replace pet", "replace rider"]);
        assert_ne!(project.read("note.txt"), before);
        project.assert_settled("");
    }
}
