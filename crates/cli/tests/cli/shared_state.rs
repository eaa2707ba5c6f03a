//! Where the state is, which stack is meant, and what the history says of a run.

use std::process::Command;

use crate::place::{Place, TWO_FILES, exits};

fn with_backend(folder: &str) -> String {
    format!("{TWO_FILES}backend: {{url: ./{folder}}}\n")
}

#[test]
fn the_flag_comes_first_then_the_variable_the_stacks_file_and_the_program_file() {
    let place = Place::new(&with_backend("of-program"));
    let is_used = |folder: &str, command: &mut Command| {
        assert!(!place.path(folder).exists());
        exits(0, command);
        assert!(place.path(folder).exists() && !place.path(".stepwright").exists(), "{folder}");
        ["note.txt", "digest.txt"].into_iter().for_each(|name| std::fs::remove_file(place.path(name)).unwrap());
    };
    is_used("of-program", place.command("up --yes -C").arg(place.path("")).current_dir("/"));
    place.write("Stepwright.dev.yaml", "config:\n  who: a\nbackend:\n  url: file://of-stack  # ours\n");
    place.run("config set who b");
    is_used("of-stack", &mut place.command("up --yes"));
    is_used("of-variable", place.command("up --yes").env("STEPWRIGHT_STATE", "of-variable"));
    is_used("of-flag", place.command("up --yes --state of-flag").env("STEPWRIGHT_STATE", "of-variable"));
    assert_eq!(place.read("Stepwright.dev.yaml"), "config:\n  who: b\nbackend:\n  url: file://of-stack  # ours\n");
}

#[test]
fn a_stacks_file_may_end_in_yml() {
    let place = Place::new(TWO_FILES);
    place.write("Stepwright.dev.yml", "backend: {url: ./of-stack}\n");
    place.run("config set who b");
    place.run("up --yes");
    assert!(place.path("of-stack").exists() && !place.path("Stepwright.dev.yaml").exists());
    assert!(place.read("Stepwright.dev.yml").contains("who: b"));
}

#[test]
fn a_backend_is_followed_though_the_rest_of_its_file_is_broken_and_is_never_passed_over() {
    let place = Place::deployed(&with_backend("shared"));
    place.program(&format!("{}outputs: [", with_backend("shared")));
    assert!(place.run("state list").out.contains("note.txt"));
    for (backend, fault) in [
        ("backend: shared", "expected a `url`"),
        ("backend:\nurl: ./shared", "expected a `url`"),
        ("backend: {url: bucket/prefix}", "names no store"),
        ("backend: {url: shared", "Stepwright.yaml"),
        ("backend: {url: shared, region: x}", "unknown key `region`"),
        ("backend: {url: 'state-${pulumi.stack}'}", "may not hold a reference"),
    ] {
        place.program(&format!("{TWO_FILES}{backend}"));
        place.exits(1, "state list").says(fault);
        place.exits(1, "stacks").says(fault);
    }
}

#[test]
fn a_new_backend_does_not_leave_the_folders_own_state_behind() {
    let place = Place::new(TWO_FILES);
    place.run("config set --secret who somebody");
    place.run("up --yes");
    place.program(&format!("{}keys: passphrase\n", with_backend("shared")));
    let run = |status, arguments| exits(status, place.command(arguments).env("STEPWRIGHT_PASSPHRASE", "p"));
    run(1, "preview").says("state import ./.stepwright");
    run(1, "state rekey").says("state import ./.stepwright");
    run(0, "state import ./.stepwright");
    run(0, "state rekey");
    std::fs::remove_dir_all(place.path(".stepwright")).unwrap();
    run(0, "preview --detailed-exitcode");
}

#[test]
fn terraform_files_that_get_a_name_with_their_backend_keep_their_resources() {
    let place = Place::new(TWO_FILES);
    std::fs::remove_file(place.path("Stepwright.yaml")).unwrap();
    place.write("main.tf", r#"resource "terraform_data" "a" { input = 1 }"#);
    place.run("up --yes");
    place.program("name: shop\nruntime: hcl\nbackend: {url: ./shared}\n");
    place.exits(1, "preview").says("state import ./.stepwright");
    place.run("state import .stepwright");
    place.run("preview --detailed-exitcode");
}

#[test]
fn a_variable_names_the_stack_and_advice_still_reaches_the_one_that_was_meant() {
    let place = Place::new(TWO_FILES);
    let run = |status, name, arguments| exits(status, place.command(arguments).env("STEPWRIGHT_STACK", name));
    run(0, "prod", "up --yes");
    assert_eq!(place.run("stacks --json").json()[0]["name"], "prod");
    run(1, "prod", "--stack dev config get who").says("`stepwright --stack dev config list`");
    run(64, "", "up --yes").says("STEPWRIGHT_STACK is empty");
}

#[test]
fn the_history_has_the_commit_and_the_message() {
    let place = Place::new(TWO_FILES);
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
        exits(0, git.current_dir(place.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null")).out.trim().to_owned()
    };
    ["init", "add .", "commit -m first", "tag -a v1 -m v1"].into_iter().for_each(|it| _ = git(it));
    place.run("up --yes");
    place.program(&format!("{TWO_FILES}# edited"));
    place.run("state remove digest -m Moved");
    let (history, commit) = (place.run("state history --json").json(), git("rev-parse HEAD"));
    assert_eq!(history[0]["labels"]["git.commit"], commit);
    assert_eq!([&history[1]["labels"]["git.commit"], &history[1]["message"]], [&format!("{commit}-dirty"), "Moved"]);
    place.exits(64, "state list -m Why");
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_folder_that_is_read_only_can_be_previewed_and_listed() {
    let place = Place::deployed(TWO_FILES);
    let script = r#"mount --bind .stepwright .stepwright && mount -o remount,ro,bind .stepwright && test ! -w .stepwright &&
        "$0" preview --detailed-exitcode && "$0" state list && ! "$0" up --yes --config who=you"#;
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_stepwright")]).current_dir(place.path(""));
    assert!(exits(0, &mut command).out.contains("digest.txt"));
}
