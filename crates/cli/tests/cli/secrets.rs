//! Secrets on a command line that is refused, and a `state rekey` that is cut off.

use std::process::Command;

use crate::place::{Place, exits};

const PROGRAM: &str = r#"
name: demo
config:
  token: {type: string, secret: true}
resources:
  key: {type: "builtin:File", properties: {path: key.txt, content: "${token}"}}
"#;

const CONFIG_FILE: &str = "Stepwright.dev.yaml";

#[test]
fn a_refused_argument_is_named_by_its_position_and_not_repeated() {
    let place = Place::new(PROGRAM);
    for (before, refused, after) in [
        ("config set --secret token", "-----BEGIN KEY-----\nk9x2m4\n-----END KEY-----", ""),
        ("config set token", "--k9x2m4", "--secret"),
        ("config set token", "--secret-k9x2m4", ""),
        ("config set token", "--secret=k9x2m4", ""),
        ("config set token", "-k9x2m4", ""),
        ("config set token first-half", "k9x2m4", "--secret"),
        ("config", "k9x2m4", ""),
        ("", "k9x2m4", "up"),
        ("up --config token", "k9x2m4", "--yes"),
        ("up --parallel", "k9x2m4", "--yes"),
        ("up --lock-timeout", "k9x2m4", ""),
        ("state export --format", "k9x2m4", ""),
        ("state resolve key --id", "--k9x2m4", ""),
        ("import builtin:File key", "--k9x2m4", ""),
    ] {
        let printed = exits(64, place.command(before).arg(refused).args(after.split_whitespace()));
        printed.says(&format!("argument {},", before.split_whitespace().count() + 1));
        assert!(!printed.err.contains("k9x2m4") && !printed.err.contains("'-k"), "{}", printed.err);
    }
}

#[test]
fn a_secret_in_base64_is_not_repeated_when_its_key_is_forgotten() {
    let printed = Place::new(PROGRAM).exits(64, "config set --secret azl4Mm00eA==");
    assert!(!printed.says("config set KEY VALUE").err.contains("azl4Mm00eA"), "{}", printed.err);
}

#[test]
fn a_typo_of_one_of_our_words_is_still_quoted() {
    let place = Place::new(PROGRAM);
    place.exits(64, "up --refesh").says("'--refesh'").says("'--refresh'");
    place.exits(64, "destory").says("'destory'").says("'destroy'");
    place.exits(64, "state export --format terrafrom").says("'terrafrom'");
    place.exits(64, "up --parallel").says("a value is required");
}

#[test]
fn a_secret_that_starts_with_a_dash_is_set_as_the_tip_says() {
    let place = Place::new(PROGRAM);
    place.exits(64, "config set token ---k9x2m4").says("put '--' before it");
    place.run("config set token -- ---k9x2m4");
    assert_eq!(place.run("config get token --show-secrets").out, "---k9x2m4\n");
}

/// With no passphrase, the store's key file protects the secrets.
fn with(place: &Place, passphrase: Option<&str>, arguments: &str) -> Command {
    let mut command = place.command(arguments);
    command.envs(passphrase.map(|it| ("STEPWRIGHT_PASSPHRASE", it))).env("STEPWRIGHT_NEW_PASSPHRASE", "new");
    command
}

/// A stack as a kill between the two writes leaves it: the state is rekeyed and the configuration is not.
fn half_rekeyed(program: &str, old: Option<&str>) -> Place {
    let place = Place::new(program);
    exits(0, &mut with(&place, old, "config set token k9x2m4"));
    exits(0, &mut with(&place, old, "up --yes"));
    let config = place.read(CONFIG_FILE);
    exits(0, &mut with(&place, old, "state rekey"));
    place.write(CONFIG_FILE, &config);
    place
}

#[test]
fn a_rekey_that_was_cut_off_is_finished_by_running_it_again() {
    let no_secret_in_state = PROGRAM.replace("${token}", "plain");
    for (program, old) in [(PROGRAM, Some("old")), (PROGRAM, None), (&no_secret_in_state, Some("old"))] {
        let place = half_rekeyed(program, old);
        // The second time stands for a kill after both writes, before the command could say that it was done.
        for _ in 0..2 {
            let printed = exits(0, &mut with(&place, old, "state rekey"));
            assert!(!printed.err.contains("error"), "{}", printed.err);
            exits(0, &mut with(&place, Some("new"), "preview --detailed-exitcode"));
        }
        assert_eq!(exits(0, &mut with(&place, Some("new"), "config get token --show-secrets")).out, "k9x2m4\n");
        exits(1, &mut with(&place, Some("old"), "config get token --show-secrets"));
    }
}

#[test]
fn a_command_that_meets_a_half_done_rekey_says_how_to_finish_it() {
    let place = half_rekeyed(PROGRAM, Some("old"));
    exits(1, &mut with(&place, Some("new"), "preview")).says("`stepwright state rekey` was cut off");
}

#[test]
fn a_rekey_with_two_wrong_passphrases_changes_nothing() {
    let place = half_rekeyed(PROGRAM, Some("old"));
    let before = (place.read(CONFIG_FILE), place.run("state history").out);
    // The first cannot open the configuration, and the second cannot open the state.
    for (old, new) in [("wrong", "new"), ("old", "wrong")] {
        let printed = exits(1, with(&place, Some(old), "state rekey").env("STEPWRIGHT_NEW_PASSPHRASE", new));
        assert_eq!(printed.err.matches("passphrase is wrong").count(), 1, "{}", printed.err);
        assert_eq!((place.read(CONFIG_FILE), place.run("state history").out), before);
    }
}
