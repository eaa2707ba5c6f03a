//! The entries that stand for a large component's members are no resources, and are never shown as such.

use crate::place::Place;

const SIZE: usize = 12;

/// A component of `SIZE` members, and as many resources that depend on it.
fn deployed() -> Place {
    let mut program = String::from("name: demo\nresources:\n  site: {type: 'demo:web:Site', component: true}\n");
    for number in 0..SIZE {
        for (name, options) in [("member", "parent: '${site}'"), ("user", "dependsOn: ['${site}']")] {
            let properties = format!("{{path: {name}{number}.txt, content: x}}");
            program += &format!(
                "  {name}{number}: {{type: builtin:File, properties: {properties}, options: {{{options}}}}}\n"
            );
        }
    }
    let place = Place::deployed(&program);
    assert!(place.run("state export").out.contains("stepwright:engine:Group"));
    place
}

#[test]
fn lists_counts_and_exports_have_only_resources() {
    let place = deployed();
    for command in ["state list", "state history", "state export --format pulumi", "destroy --preview-only --json"] {
        assert!(!place.run(command).out.contains("Group"), "{command}");
    }
    assert!(place.run("state check").out.contains(&format!("{} resources", 2 * SIZE + 1)));
    let shown = place.run("state show user0 --json").json();
    let dependencies = shown[0]["dependencies"].as_array().unwrap().iter().map(|urn| urn.as_str().unwrap());
    assert_eq!(dependencies.filter(|urn| urn.contains("::member")).count(), SIZE);
}

#[test]
fn a_graph_draws_a_group_as_a_point() {
    let graph = deployed().run("graph --format dot").out;
    assert!(!graph.contains("Group") && graph.matches("shape=point").count() == 1, "{graph}");
    assert!((3 * SIZE..=4 * SIZE + 1).contains(&graph.matches("->").count()), "{graph}");
}
