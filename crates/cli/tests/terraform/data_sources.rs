//! `up` accepts what its own preview said of a data source.

use crate::project::Project;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_deferred_read_promises_its_arguments_in_the_types_of_the_schema() {
    let project = Project::new(
        "name: demo
resources:
  pet: {type: random_pet}
  note: {type: builtin:Command, properties: {create: 'true', triggers: ['${read.inputs.port}', '${read.inputs.open}']}}
variables:
  read:
    fn::invoke:
      function: null_data_source
      arguments: {inputs: {port: 8080, open: true}}
      options: {dependsOn: ['${pet}']}
outputs:
  given: ${read.inputs}
  computed: ${read.random}",
    );
    let promised = project.json("preview")["outputs"].take();
    assert_eq!(promised["given"], serde_json::json!({"port": "8080", "open": "true"}));
    let applied = project.json("up --yes")["outputs"].take();
    assert_eq!(applied["given"], promised["given"]);
    assert_ne!(applied["computed"], promised["computed"]);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn reads_with_equal_arguments_each_keep_their_own_result() {
    let project = Project::new(
        "name: demo
resources:
  first: {type: local_file, properties: {filename: first, content: {fn::invoke: {function: null_data_source, return: random}}}}
  second: {type: local_file, properties: {filename: second, content: '${b.random}'}}
  third: {type: local_file, properties: {filename: third, content: '${c.random}'}}
variables:
  b: {fn::invoke: {function: null_data_source}}
  c: {fn::invoke: {function: null_data_source}}",
    );
    let plan = project.json("preview --save-plan plan.json");
    project.ok("up --yes --plan plan.json");
    for name in ["first", "second", "third"] {
        let step = plan["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap();
        let content = step["diff"].as_array().unwrap().iter().find(|it| it["path"] == "content").unwrap();
        assert_eq!(content["after"], project.read(name));
    }
    assert_eq!(project.changes("up --yes"), ["replace first", "replace second", "replace third"]);
}
