//! A file's name passes from one resource to another, and the old holder's delete must not take the new file.

use std::collections::BTreeMap;
use std::fs;

use crate::project::Project;

/// Each resource, with the name of its file. A file holds the name of its resource.
type Layout = BTreeMap<String, String>;

fn program(layout: &Layout) -> String {
    let resources = layout.iter().map(|(resource, file)| {
        format!("  {resource}: {{type: local_file, properties: {{filename: out/{file}, content: {resource}}}}}\n")
    });
    format!("name: demo\nresources:\n{}", resources.collect::<String>())
}

fn on_disk(project: &Project) -> Layout {
    let files = fs::read_dir(project.path("out")).unwrap().map(Result::unwrap);
    files.map(|it| (fs::read_to_string(it.path()).unwrap(), it.file_name().into_string().unwrap())).collect()
}

fn layout(pairs: &[(&str, &str)]) -> Layout {
    pairs.iter().map(|(resource, file)| (resource.to_string(), file.to_string())).collect()
}

/// Goes there and back, in each way that a run can go.
fn assert_no_file_is_lost(before: &Layout, after: &Layout) {
    let project = Project::new(&program(before));
    project.ok("up --yes");
    for way in ["", "--parallel 1", "--skip-preview", "--skip-preview --parallel 1"] {
        for wanted in [after, before] {
            project.write("Stepwright.yaml", &program(wanted));
            project.ok(&format!("up --yes {way}"));
            assert_eq!(on_disk(&project), *wanted, "up {way}");
        }
    }
    project.assert_up_to_date("");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn names_shift_by_one() {
    let shifted = |by: usize| (0..40).map(|number| (format!("r{number}"), format!("f{}", number + by))).collect();
    assert_no_file_is_lost(&shifted(0), &shifted(1));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn names_are_swapped_and_rotated() {
    let before = layout(&[("a", "one"), ("b", "two"), ("c", "three"), ("d", "four"), ("e", "five")]);
    let after = layout(&[("a", "two"), ("b", "one"), ("c", "four"), ("d", "five"), ("e", "three")]);
    assert_no_file_is_lost(&before, &after);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_name_is_handed_to_a_new_resource_by_one_that_stays() {
    assert_no_file_is_lost(&layout(&[("old", "one")]), &layout(&[("new", "one"), ("old", "two")]));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_name_is_handed_to_a_new_resource_by_one_that_leaves() {
    assert_no_file_is_lost(&layout(&[("old", "one")]), &layout(&[("new", "one")]));
}
