//! The engine's modules import downwards only. This reads its source.

use std::path::Path;

const API: [&str; 6] = ["stack", "operation", "engine", "Stack", "Operation", "Engine"];

/// Each file of the engine whose path starts with this module, with its code but not its comments.
pub(crate) fn sources(module: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut open, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        let relative = path.strip_prefix(&root).unwrap();
        if path.is_dir() {
            open.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if relative.with_extension("").starts_with(module) {
            let text = std::fs::read_to_string(&path).unwrap();
            let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push((relative.display().to_string(), code.join("\n")));
        }
    }
    assert!(!found.is_empty(), "there is no module {module}");
    found
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The modules and items at the top of the crate that some code names. `up` is the other way to get there
/// from its file, such as `super::super::`.
fn imports<'a>(code: &'a str, up: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1).chain(code.split(up).skip(1)) {
        match rest.strip_prefix('{') {
            Some(list) => {
                let items = list.split(';').next().unwrap_or_default().split(',');
                found.extend(items.filter_map(|item| words(item).next()));
            }
            None => found.extend(words(rest).next()),
        }
    }
    found
}

fn upward_imports(module: &str, above: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (file, code) in sources(module) {
        let up = "super::".repeat(Path::new(&file).components().count());
        let upward = imports(&code, &up).into_iter().filter(|name| above.contains(name) || API.contains(name));
        found.extend(upward.map(|name| format!("{file} imports {name}")));
    }
    found
}

#[test]
fn each_layer_imports_only_those_below_it() {
    let layers: [(&str, &[&str]); 5] = [
        ("run", &[]),
        ("scheduler", &["run", "worker", "planner"]),
        ("worker", &["run", "scheduler"]),
        ("writer", &["run", "scheduler", "worker", "program"]),
        (
            "planner",
            &["run", "scheduler", "worker", "writer", "program", "reporter", "connections", "Output", "Resource"],
        ),
    ];
    for (module, above) in layers {
        assert_eq!(upward_imports(module, above), [""; 0]);
    }
}

#[test]
fn the_planner_awaits_nothing_and_locks_nothing() {
    let impure = ["async", "await", "tokio", "futures", "Mutex", "RwLock", "parking_lot", "dashmap"];
    for (file, code) in sources("planner") {
        assert_eq!(words(&code).find(|word| impure.contains(word)), None, "in {file}");
    }
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let code = "use crate::run::Request;\nuse crate::{Code,\n worker::Task};\nlet it = super::super::Stack::new();";
    assert_eq!(imports(code, "super::super::"), ["run", "Code", "worker", "Stack"]);
    assert!(upward_imports("run", &["worker"]).contains(&"run/runner.rs imports worker".into()));
}
