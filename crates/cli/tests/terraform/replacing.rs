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
        project.assert_up_to_date("");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn settings_that_are_not_known_replace_only_what_has_changed_and_in_terraforms_order() {
    let program = |algorithm| {
        format!(
            "name: demo
resources:
  pet: {{type: random_pet}}
  tls: {{type: 'pulumi:providers:tls', defaultProvider: true, properties: {{proxy: {{url: 'http://127.0.0.1:1/${{pet.id}}'}}}}}}
  kept: {{type: tls_private_key, properties: {{algorithm: ED25519}}}}
  changed: {{type: tls_private_key, properties: {{algorithm: {algorithm}}}}}
  user: {{type: random_id, properties: {{byte_length: 8, keepers: {{key: '${{kept.public_key_pem}}'}}}}, options: {{dependsOn: ['${{pet}}']}}}}"
        )
    };
    let project = Project::new(&program("ED25519"));
    project.ok("up --yes");
    project.write("Stepwright.yaml", &program("NONSENSE"));
    assert!(project.fails("preview --replace pet").contains("algorithm"));
    project.write("Stepwright.yaml", &program("ECDSA"));
    let steps = project.json("preview --replace pet")["steps"].take();
    let first = steps.as_array().unwrap().iter().find(|step| step["name"] == "changed").unwrap();
    assert_eq!(first["op"], "delete-replaced");
    assert_eq!(project.changes("up --yes --replace pet"), ["replace changed", "replace pet"]);
    project.assert_up_to_date("");
}
