//! The results in `traps.txt` are ours, and OpenTofu's.

use crate::console::ask;
use crate::support::{World, evaluate, squeezed};

fn check_each(answer: impl Fn(&str) -> Option<String>) {
    let lines = include_str!("traps.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let differs = |(expression, expected): (&str, &str)| {
        let found = squeezed(answer(expression).as_deref().unwrap_or("error"));
        (found != expected).then(|| format!("{expression} ⇒ {found}"))
    };
    assert_eq!(Vec::from_iter(lines.map(|line| line.split_once(" ⇒ ").unwrap()).filter_map(differs)), [""; 0]);
}

#[test]
fn each_trap_has_its_result() {
    let world = World::new();
    check_each(|expression| Some(evaluate(expression, &world.context()).ok()?.to_string()));
}

#[test]
#[ignore = "needs OpenTofu"]
fn opentofu_gives_those_results() {
    let world = World::new();
    check_each(|expression| ask(&world, [expression.to_owned()]).ok());
}
