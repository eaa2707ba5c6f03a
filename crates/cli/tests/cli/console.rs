//! `console`, from a pipe.

use std::fs::File;
use std::process::Command;

use crate::place::{Place, exits};

fn place() -> Place {
    let place = Place::new("");
    place.write("main.tf", "variable \"a\" {}\nlocals { twice = \"${var.a}${var.a}\" }\n");
    place
}

fn console(place: &Place, arguments: &str, input: &str) -> Command {
    place.write("input", input);
    let mut command = place.command(&format!("console {arguments}"));
    command.stdin(File::open(place.path("input")).unwrap());
    command
}

#[test]
fn each_expression_is_answered_until_exit() {
    let input = "\u{feff}local.twice\r\n\r\nmax(\r\n  1,\r\n\r\n  2\r\n)\r\ntype([])\r\nexit\r\n1\r\n";
    assert_eq!(exits(0, &mut console(&place(), "--var a=x", input)).out, "\"xx\"\n\n2\ntuple([])\n");
}

#[test]
fn the_first_error_ends_it() {
    let printed = exits(1, &mut console(&place(), "", "1\nlocal.twise\n2\n"));
    assert_eq!(printed.says("local.twise is not declared; did you mean").out, "1\n");
}

#[test]
fn an_expression_that_never_ends_is_an_error() {
    exits(1, &mut console(&place(), "", "[1,\n2\n")).says("never closed");
    exits(1, &mut console(&place(), "", &format!("[\n{}", "1,\n".repeat(2000)))).says("at most 1000 lines");
}

#[test]
fn the_last_flag_wins_and_any_beats_the_environment() {
    let place = place();
    place.write("a.tfvars", "a = \"file\"");
    for (flags, expected) in [
        ("", "environment"),
        ("--var a=flag --var-file a.tfvars", "file"),
        ("--var-file a.tfvars --var a=flag", "flag"),
    ] {
        let printed = exits(0, console(&place, flags, "var.a").env("TF_VAR_a", "environment"));
        assert_eq!(printed.out, format!("\"{expected}\"\n"));
    }
}

#[test]
fn a_flag_with_no_name_is_not_repeated() {
    assert!(!exits(64, &mut console(&place(), "--var hunter2", "")).says("NAME=VALUE").err.contains("hunter2"));
}

#[test]
fn the_workspace_is_the_stack_or_else_the_one_that_is_selected() {
    let place = place();
    let workspace = |flags: &str| exits(0, &mut console(&place, flags, "terraform.workspace")).out;
    assert_eq!(workspace(""), "\"default\"\n");
    std::fs::create_dir(place.path(".terraform")).unwrap();
    place.write(".terraform/environment", "staging");
    assert_eq!([workspace(""), workspace("--stack dev")], ["\"staging\"\n", "\"dev\"\n"]);
}
