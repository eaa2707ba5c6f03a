use stepwright_internal::mark_forcing;
use stepwright_model::{Path, diff};

use crate::samples::{map, path};

#[test]
fn a_forcing_path_marks_changes_above_and_below_it_or_else_those_in_its_list() {
    let found =
        diff(&map(r#"{"a": {"b": 1}, "c": 1, "d": [1, 2]}"#), &map(r#"{"a": {"b": 2}, "c": 2, "d": [0, 1, 2]}"#), &[]);
    for (forcing, marked) in [("a", "a.b"), ("c.inner", "c"), ("d[2]", "d[0]"), ("a.other", ""), ("*.b", "a.b c")] {
        let mut found = found.clone();
        mark_forcing(&mut found, &[path(forcing)]);
        let paths: Vec<_> = found.iter().filter(|it| it.forces_replace).map(|it| Path::to_string(&it.path)).collect();
        assert_eq!(paths.join(" "), marked, "{forcing}");
    }
}
