//! The tool on a terminal of 80 columns: what it asks, how its lines break, and prompts that are not its own.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use stepwright_testkit::servers::{MotoServer, ran_without_network};

use crate::place::{Place, TWO_FILES};

/// Runs a command on a terminal of its own, and types each answer once its prompt has been shown. Gives the exit status and
/// all that was shown.
fn on_terminal(command: &Command, mut answers: &[(&str, &str)]) -> (i32, String) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    tcsetwinsize(&keyboard, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let terminal = || ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    let mut child = Command::new("setsid")
        .arg("--ctty")
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
        .stdin(terminal())
        .stdout(terminal())
        .stderr(terminal())
        .spawn()
        .unwrap();
    let (mut screen, (pieces, arriving)) = (keyboard.try_clone().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut bytes) {
            pieces.send(bytes[..length].to_vec()).ok();
        }
    });
    let (mut shown, mut answered) = (Vec::new(), 0);
    while let Ok(piece) = arriving
        .recv_timeout(Duration::from_secs(120))
        .inspect_err(|it| _ = (*it == mpsc::RecvTimeoutError::Timeout).then(|| child.kill()))
    {
        shown.extend(piece);
        if let [(prompt, answer), later @ ..] = answers
            && String::from_utf8_lossy(&shown[answered..]).contains(prompt)
        {
            // A person takes longer than a provider is lent the terminal for.
            std::thread::sleep(Duration::from_millis(600));
            writeln!(keyboard, "{answer}").unwrap();
            (answers, answered) = (later, shown.len());
        }
    }
    let shown = String::from_utf8_lossy(&shown).replace('\r', "");
    assert!(answers.is_empty(), "{shown}");
    (child.wait().unwrap().code().expect(&shown), shown)
}

#[test]
fn state_remove_asks_first() {
    let place = Place::deployed(TWO_FILES);
    let count = || place.run("state list --json").json().as_array().unwrap().len();
    assert_eq!((on_terminal(&place.command("state remove digest"), &[("Forget digest", "n")]).0, count()), (1, 2));
    assert_eq!((on_terminal(&place.command("state remove digest"), &[("Forget digest", "y")]).0, count()), (0, 1));
    assert_eq!((on_terminal(&place.command("state remove note --yes"), &[]).0, count()), (0, 0));
}

#[test]
fn a_destroy_that_finds_everything_gone_asks_before_it_forgets() {
    let place = Place::deployed("name: demo\nresources: {a: {type: builtin:File, properties: {path: a, content: x}}}");
    let count = || place.run("state list --json").json().as_array().unwrap().len();
    std::fs::remove_file(place.path("a")).unwrap();
    let destroy = |answer| on_terminal(&place.command("destroy --refresh"), &[("Forget these resources", answer)]).0;
    assert_eq!((destroy("n"), count()), (1, 1));
    assert_eq!((destroy("y"), count()), (0, 0));
}

#[test]
fn lines_break_between_words_and_a_long_id_spoils_no_table() {
    let long = "folder".repeat(30);
    let place = Place::deployed(&format!(
        "name: demo\nresources:
  short: {{type: builtin:Directory, properties: {{path: a}}, options: {{protect: true}}}}
  long: {{type: builtin:Directory, properties: {{path: {long}}}}}"
    ));
    let table = on_terminal(&place.command("state list"), &[]).1;
    assert!(table.lines().count() == 3 && table.lines().all(|line| line.chars().count() <= 80), "{table}");
    assert!(table.contains('…') && place.run("state list").out.contains(&long), "{table}");

    let (wrapped, whole) = (
        on_terminal(&place.command("--state a://b state list"), &[]).1,
        place.exits(1, "--state a://b state list").err,
    );
    assert!(whole.len() > 81 && wrapped.lines().all(|line| line.len() <= 80), "{wrapped}");
    assert!(wrapped.split_whitespace().eq(whole.split_whitespace()), "{wrapped}");
}

#[test]
fn a_command_that_was_cut_off_is_marked_as_finished_or_else_settled_after_a_question() {
    let command = |name| {
        format!(
            "{name}: {{type: builtin:Command, properties: {{create: 'echo ran >> {name}; test -e over || kill -9 $PPID'}}}}"
        )
    };
    let place = Place::new(&format!("name: demo\nresources: {{{}}}", command("a")));
    assert!(place.command("up --yes").output().unwrap().status.code().is_none());
    place.run("state resolve a --finished");

    place.program(&format!("name: demo\nresources: {{{}, {}}}", command("a"), command("b")));
    assert!(place.command("up --yes").output().unwrap().status.code().is_none());
    assert!(place.run("state resolve --all --find").out.contains("cannot look"));
    assert_eq!(on_terminal(&place.command("state resolve --all --absent"), &[("made nothing?", "y")]).0, 0);
    place.write("over", "");
    place.run("up --yes");
    assert_eq!([place.read("a"), place.read("b")], ["ran\n", "ran\nran\n"]);
}

#[test]
fn a_key_command_can_prompt() {
    let unwrap = "printf PIN: > /dev/tty; read -r pin < /dev/tty; test $pin = 1234 && rev";
    let place = Place::new(&format!("{TWO_FILES}keys: {{wrap: rev, unwrap: '{unwrap}'}}"));
    assert_eq!(on_terminal(&place.command("up --yes"), &[("PIN:", "1234")]).0, 0);
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn a_providers_helper_can_prompt_and_the_tool_gets_its_terminal_back() {
    if ran_without_network() {
        return;
    }
    let (moto, place) = (
        MotoServer::start(),
        Place::new("name: t\nresources: {network: {type: aws_vpc, properties: {cidr_block: 10.0.0.0/16}}}"),
    );
    place.write("aws.ini", "[default]\ncredential_process = sh helper.sh");
    place.write(
        "helper.sh",
        r#"stty -echo < /dev/tty; printf 'One-time code: ' > /dev/tty; read -r code < /dev/tty; stty echo < /dev/tty
        test "$code" = 123456 && echo '{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"}'"#,
    );
    let mut up = place.command("up");
    up.envs(moto.environment().into_iter().filter(|(name, _)| !name.contains("_KEY")))
        .env("AWS_CONFIG_FILE", place.path("aws.ini"));
    up.env("STEPWRIGHT_PLUGIN_DIR", std::env::var_os("STEPWRIGHT_PLUGIN_DIR").expect("the peers"));
    let (status, shown) = on_terminal(&up, &[("One-time code: ", "123456"), ("[y/N]", "y")]);
    assert!(status == 0 && shown.contains("1 created") && !shown.contains("123456\n"), "{shown}");
}
