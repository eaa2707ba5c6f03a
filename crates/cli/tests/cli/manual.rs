//! What the manual says of commands, program files and built-in types is so.

use std::collections::BTreeSet;

use stepwright_builtin::Builtin;

use crate::place::{Place, exits};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// All of a page's blocks in one language.
#[track_caller]
fn blocks<const N: usize>(name: &str, language: &str) -> [String; N] {
    let (page, opening) = (page(name), format!("{language}\n"));
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(&opening));
    Vec::from_iter(blocks.map(String::from)).try_into().expect("each block has a test")
}

#[test]
fn the_programs_of_built_in_types_deploy_and_then_change_nothing() {
    let ([_, _, component], [site]) = (blocks("programs", "yaml"), blocks("builtin", "yaml"));
    for program in [component, site] {
        let place = Place::deployed(&program);
        place.run("preview --refresh --detailed-exitcode");
        place.run("destroy --yes");
    }
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn the_first_program_deploys_and_then_changes_nothing() {
    let [program, _, _] = blocks("programs", "yaml");
    let (place, plugins) = (Place::new(&program), std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers"));
    let run = |arguments| exits(0, place.command(arguments).env("STEPWRIGHT_PLUGIN_DIR", &plugins));
    run("up --yes");
    assert_eq!(place.read("out/note.txt"), format!("Hello, {}", run("output pet").out.trim()));
    run("preview --detailed-exitcode");
}

#[test]
fn the_session_runs_on_the_quickstart() {
    let place = Place::new(include_str!("../../../../examples/quickstart/Stepwright.yaml"));
    let [session, _] = blocks("commands", "sh");
    follow(&place, &session);
}

/// Runs each line, with standard input from the file after a `<`.
fn follow(place: &Place, session: &str) {
    for line in session.lines() {
        let mut parts = line.split('#').next().unwrap().strip_prefix("stepwright ").unwrap().split('<');
        let mut command = place.command(parts.next().unwrap());
        if let Some(input) = parts.next() {
            command.stdin(std::fs::File::open(place.path(input.trim())).unwrap());
        }
        exits(0, &mut command);
    }
}

#[test]
fn the_second_stack_has_its_own_configuration() {
    let ([program, stack_file], [_, session]) = (blocks("commands", "yaml"), blocks("commands", "sh"));
    let place = Place::new(&program);
    place.write("password.txt", "hunter2\n");
    follow(&place, &session);
    assert_eq!(place.read("prod.env"), "DSN=postgres://shop:hunter2@shop.example");
    let written = place.read("Stepwright.prod.yaml");
    assert!(written.starts_with(stack_file.split('…').next().unwrap()) && !written.contains("hunter2"), "{written}");
}

#[test]
fn the_console_answers_as_shown() {
    let ([configuration], [session]) = (blocks("language", "hcl"), blocks("language", "console"));
    let (command, answer) = session.split_once('\n').unwrap();
    let (expression, arguments) = command.strip_prefix("$ echo '").unwrap().split_once("' | stepwright ").unwrap();
    let place = Place::new("");
    place.write("main.tf", &configuration);
    place.write("input", expression);
    assert_eq!(exits(0, place.command(arguments).stdin(std::fs::File::open(place.path("input")).unwrap())).out, answer);
}

#[test]
fn an_alias_renames() {
    let [_, program, _] = blocks("programs", "yaml");
    let place = Place::deployed(&program.replace("  home:", "  page:").replace("aliases: [page]", ""));
    place.program(&program);
    assert!(place.run("up --yes").out.contains("Plan: 1 renamed, 1 unchanged"));
}

#[test]
fn the_preview_is_part_of_a_real_one() {
    let real = include_str!("snapshots/cli__previews__changes_of_every_kind.snap");
    let [preview] = blocks("commands", "text");
    for line in preview.lines().filter(|line| *line != " …") {
        assert!(real.lines().any(|it| it == line), "{line}");
    }
}

fn flags(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
    words.filter(|word| word.starts_with("--") && !word.ends_with('-')).map(String::from)
}

#[test]
fn the_manual_and_the_help_have_the_same_commands_and_flags() {
    let (place, manual) = (Place::new(""), page("commands"));
    let (mut open, mut known) = (vec![String::new()], BTreeSet::new());
    while let Some(command) = open.pop() {
        let help = place.run(&format!("{command} --help")).out;
        known.extend(flags(&help));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !["", "help"].contains(name)) {
            let full = format!("{command} {name}");
            assert!([name, full.trim()].iter().any(|it| manual.contains(&format!("`{it}"))), "{full}");
            open.push(full);
        }
    }
    assert_eq!(BTreeSet::from_iter(flags(&manual)), known);
}

#[test]
fn each_built_in_property_has_its_row() {
    let manual = page("builtin");
    for type_name in Builtin::types() {
        let section = manual.split("\n## ").find(|it| it.starts_with(&format!("`{type_name}`"))).unwrap();
        for property in Builtin::properties(type_name).unwrap() {
            let row = section.lines().find(|it| it.starts_with(&format!("| `{}` |", property.name()))).unwrap();
            let said = (row.contains("| required |"), row.contains("| output |"));
            assert_eq!(said, (property.is_required(), property.is_output()), "{row}");
        }
    }
}
