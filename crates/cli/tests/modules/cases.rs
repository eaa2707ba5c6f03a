//! Small modules, each taken through a series of edits by both tools.
//!
//! A file in `cases/` is a series of steps, each of which starts with a line `=== WORD ARGUMENTS`:
//!
//! | Step | What happens |
//! |---|---|
//! | `write PATH` | The lines that follow become that file |
//! | `edit PATH` | In that file, each line `OLD => NEW` that follows is carried out |
//! | `remove PATH` | |
//! | `plan FLAGS` | The plans must be the same |
//! | `up FLAGS` | That, and both apply them. The files in `out/` must be the same |
//! | `fails FLAGS` | The same, but both fail to apply |
//! | `refused FLAGS` | Neither gives a plan |
//! | `swap FLAGS` | Each takes the other's state, and the plans stay the same |
//! | `destroy FLAGS` | The files in `out/` must be the same |
//!
//! Stepwright must say each line that follows a step which runs it.

use std::fs;
use std::path::Path;

use crate::twins::Twins;

fn run(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/modules/cases/{name}.txt"));
    let (text, twins) = (fs::read_to_string(path).unwrap(), Twins::new());
    for (number, step) in text.split("\n=== ").enumerate().skip(1) {
        let (heading, body) = step.split_once('\n').unwrap_or((step, ""));
        let (word, arguments) = heading.split_once(' ').unwrap_or((heading, ""));
        println!("step {number}: {heading}");
        match word {
            "write" => twins.write(arguments, &format!("{body}\n")),
            "remove" => twins.remove(arguments),
            "edit" => twins.write(arguments, &body.lines().fold(twins.ours.read(arguments), edited)),
            _ => {
                let said = run_tools(&twins, word, arguments);
                body.lines().for_each(|line| assert!(said.contains(line), "{line:?} is not in:\n{said}"));
                twins.require_same_files();
            }
        }
    }
}

fn edited(text: String, line: &str) -> String {
    let (old, new) = line.split_once(" =>").unwrap();
    assert!(text.contains(old), "{old:?} is not in the file");
    text.replace(old, &new.trim_start().replace("\\n", "\n"))
}

/// Gives what Stepwright said.
fn run_tools(twins: &Twins, word: &str, flags: &str) -> String {
    let (expected, ended) = match word {
        "swap" => {
            twins.swap_states(flags);
            return String::new();
        }
        "plan" => (0, [twins.ours.ours(&format!("preview {flags}")), twins.try_their_plan(flags)]),
        "refused" => (1, [twins.ours.ours(&format!("preview {flags}")), twins.try_their_plan(flags)]),
        "destroy" => (
            0,
            [
                twins.ours.ours(&format!("destroy --yes {flags}")),
                twins.theirs.tofu(&format!("destroy -auto-approve {flags}")),
            ],
        ),
        "up" | "fails" => {
            twins.plan(flags);
            (i32::from(word == "fails"), twins.apply(flags))
        }
        _ => panic!("there is no step {word}"),
    };
    let [ours, theirs] = ended;
    assert_eq!(theirs.status, Some(expected), "OpenTofu: {}{}", theirs.output, theirs.errors);
    assert_eq!(ours.status, Some(expected), "Stepwright: {}{}", ours.output, ours.errors);
    if word == "plan" {
        twins.match_their_plan(flags);
    }
    ours.output + &ours.errors
}

macro_rules! cases {
    ($($name:ident)*) => {
        $(
            #[test]
            #[ignore = "needs the peers: run scripts/test-peers"]
            fn $name() {
                run(stringify!($name));
            }
        )*

        #[test]
        fn every_case_is_run() {
            let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/modules/cases")).unwrap();
            let mut names: Vec<_> = files.map(|file| file.unwrap().path().file_stem().unwrap().to_owned()).collect();
            names.sort();
            assert_eq!(names, [$(stringify!($name)),*]);
        }
    };
}

cases! {
    blocks conditions data_sources edges ephemeral imports lifecycle modules moves moves_in_one_instance old_objects
    planned_deletes providers provisioners remote_state renames repetition replacement_order targeted_instances
    targets variables waiting
}
