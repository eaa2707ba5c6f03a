//! Keys from a service, and moving from any keys to any others.

use std::process::Command;

use stepwright_testkit::servers::{MotoServer, ran_without_network};

use crate::place::{Place, exits};

const PROGRAM: &str = r#"
name: demo
config:
  token: {type: string, secret: true}
resources:
  key: {type: "builtin:File", properties: {path: key.txt, content: "${token}"}}
outputs: {token: "${token}"}
"#;

const STACK_FILE: &str = "Stepwright.dev.yaml";
const ROTATE: &str = "tr A-Za-z N-ZA-Mn-za-m";

/// The flags of a rekey to some keys, or else the new passphrase.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Keys {
    Flags(&'static [&'static str]),
    Passphrase(&'static str),
}

const LOCAL: [Keys; 5] = [
    Keys::Flags(&["--key-file"]),
    Keys::Passphrase("one"),
    Keys::Passphrase("two"),
    Keys::Flags(&["--wrap", "test ${STEPWRIGHT_STACK} = dev && rev", "--unwrap", "rev # it's: its own undoing"]),
    Keys::Flags(&["--wrap", ROTATE, "--unwrap", ROTATE]),
];

struct Team {
    place: Place,
    environment: Vec<(&'static str, String)>,
}

impl Team {
    fn deployed(environment: Vec<(&'static str, String)>) -> Team {
        let place = Place::new(PROGRAM);
        place.write(STACK_FILE, "# ours\n");
        place.run("config set token k9x2m4");
        place.run("up --yes");
        Team { place, environment }
    }

    /// As someone who has only these keys.
    fn command(&self, keys: Keys, arguments: &str) -> Command {
        let mut command = self.place.command(arguments);
        command.envs(self.environment.clone());
        if let Keys::Passphrase(passphrase) = keys {
            command.env("STEPWRIGHT_PASSPHRASE", passphrase);
        }
        command
    }

    /// A kill can come before the state is written, which leaves all as it was; after that; or after the file is too.
    fn rekey_with_kills(&self, from: Keys, to: Keys) {
        let mut rekey = self.command(from, "state rekey");
        match to {
            Keys::Flags(flags) => rekey.args(flags),
            Keys::Passphrase(passphrase) => rekey.env("STEPWRIGHT_NEW_PASSPHRASE", passphrase),
        };
        let file = self.place.read(STACK_FILE);
        exits(0, &mut rekey);
        self.place.write(STACK_FILE, &file);
        for _ in 0..2 {
            exits(0, &mut rekey);
        }
        let preview = exits(0, &mut self.command(to, "preview --detailed-exitcode"));
        assert!(!preview.err.contains("warning"), "{from:?} to {to:?}: {}", preview.err);
        assert_eq!(exits(0, &mut self.command(to, "output token --show-secrets")).out, "k9x2m4\n");
        assert!(self.place.read(STACK_FILE).starts_with("# ours\n"));
    }
}

#[test]
fn a_rekey_leads_from_any_keys_to_any_others_and_can_be_run_again() {
    let team = Team::deployed(Vec::new());
    // Each step of one size comes back to the first keys, and together they make every pair.
    let path = (1..LOCAL.len()).flat_map(|step| (1..=LOCAL.len()).map(move |turn| LOCAL[step * turn % LOCAL.len()]));
    path.fold(LOCAL[0], |from, to| {
        team.rekey_with_kills(from, to);
        to
    });
}

#[test]
fn a_rekey_that_is_really_killed_at_any_call_of_its_command_is_finished_by_the_next() {
    let team = Team::deployed(Vec::new());
    let mut kills = 0;
    for limit in 1.. {
        team.place.write("calls", "");
        let counted = format!("echo >> calls; test $(wc -l < calls) != {limit} || kill -9 $PPID; rev");
        let mut rekey = team.place.command("state rekey");
        if rekey.args(["--wrap", &counted, "--unwrap", &counted]).output().unwrap().status.success() {
            break;
        }
        kills += 1;
        exits(0, &mut rekey);
        assert_eq!(team.place.run("output token --show-secrets").out, "k9x2m4\n");
        team.place.run("state rekey --key-file");
    }
    assert!(kills >= 6, "{kills}");
}

#[test]
fn commands_that_would_lose_or_show_the_key_are_refused_before_anything_changes() {
    let team = Team::deployed(Vec::new());
    let before = (team.place.read(STACK_FILE), team.place.run("state history").out);
    for (wrap, unwrap, fault) in [
        ("cat", "cat", "would protect nothing"),
        ("rev", ROTATE, "the command to unwrap a key"),
        ("echo sealed vault >&2; exit 3", "rev", "(exit status: 3): sealed vault"),
    ] {
        exits(1, team.place.command("state rekey").args(["--wrap", wrap, "--unwrap", unwrap])).says(fault);
        assert_eq!((team.place.read(STACK_FILE), team.place.run("state history").out), before);
    }
}

#[test]
fn keys_that_a_file_newly_names_are_taken_on_by_a_plain_rekey() {
    let team = Team::deployed(Vec::new());
    team.place.program(&format!("{PROGRAM}keys: {{wrap: rev, unwrap: rev}}"));
    team.place.run("up --yes").says("sealed with a key file, not the key command");
    team.place.run("state rekey");
    std::fs::remove_file(team.place.path(".stepwright/secrets.key")).unwrap();
    team.place.run("preview --detailed-exitcode");
    assert!(!team.place.read(STACK_FILE).contains("keys:"));
}

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn kms_protects_a_stack_and_its_plans_in_any_region_and_after_an_alias_has_moved() {
    if ran_without_network() {
        return;
    }
    let moto = MotoServer::start();
    let python = |script: &str| {
        let script = format!(
            "import boto3\nkms = boto3.client('kms')\nnew = lambda at: at.create_key()['KeyMetadata']['Arn']\n{script}"
        );
        exits(0, Command::new("python3").args(["-c", &script]).envs(moto.environment())).out
    };
    python("kms.create_alias(AliasName='alias/team', TargetKeyId=new(kms))");
    let far = python("print(new(boto3.client('kms', 'eu-west-1')), end='')").leak();
    let (by_alias, by_arn) = (Keys::Flags(&["--kms", "alias/team"]), Keys::Flags(Vec::leak(vec!["--kms", &*far])));
    let team = Team::deployed(moto.environment());
    for pair in [LOCAL[0], by_alias, LOCAL[1], by_arn, LOCAL[3], by_arn, by_alias].windows(2) {
        team.rekey_with_kills(pair[0], pair[1]);
    }
    let run = |status, arguments| exits(status, &mut team.command(by_alias, arguments));
    run(1, "state rekey --kms alias/absent").says("cannot encrypt with the KMS key alias/absent: NotFoundException");
    run(0, "preview --config token=other --save-plan next.plan");
    python("kms.delete_alias(AliasName='alias/team')\nkms.create_alias(AliasName='alias/team', TargetKeyId=new(kms))");
    run(0, "up --yes --config token=other --plan next.plan");

    let without_credentials =
        |status, arguments| exits(status, team.place.command(arguments).env("AWS_EC2_METADATA_DISABLED", "true"));
    without_credentials(0, "state list");
    without_credentials(1, "output token --show-secrets").says("there are no AWS credentials");
}
