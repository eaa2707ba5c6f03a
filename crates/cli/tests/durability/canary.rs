//! A secret that is sent through every command appears in no store, file or output.

use std::collections::BTreeMap;
use std::fs;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::backend::{Backend, files_under};
use crate::gate::Gate;
use crate::process::Ended;
use crate::site::Site;

const GIVEN: &str = "canary-given-7Qx3vB9k";
const SEALED: &str = "canary-sealed-Lm4Zp2Wd";
const WRITTEN: &str = "canary-written-Hs8Tn5Yc";
const IMPORTED: &str = "canary-imported-Bw3Kd7Mo";
/// No secret. It goes where they go, to show that the search looks there.
const DECOY: &str = "decoy-in-the-open-Rj6Fa1Ue";

const PROGRAM: &str = r#"
name: site
config:
  given: {type: string, secret: true}
  sealed: {type: string}
  round: {type: string, default: one}
variables:
  written: {fn::secret: WRITTEN}
  all: ${given} ${sealed} ${written} ${password.result} ${token.id}
resources:
  password:
    type: random_password
    properties: {length: 24, special: false, keepers: {decoy: DECOY, given: "${given}"}}
  token:
    type: random_string
    properties: {length: 24, special: false}
    options: {additionalSecretOutputs: [result]}
  holder:
    type: random_id
    properties: {byte_length: 4, prefix: "${sealed}", keepers: {all: "${all}", round: "${round}"}}
  echo:
    type: builtin:Command
    properties:
      create: echo "$ALL"; echo "$ALL" >&2; echo gated >> ran; flock --shared gate true
      environment: {ALL: "${all}", ROUND: "${round}"}
      triggers: [{fn::toBase64: "${all}"}, {fn::toJSON: {all: "${all}"}}, "${round}"]
    # So that nothing else is pending when the run is killed in this command.
    options: {dependsOn: ["${holder}"]}
MORE
outputs:
  password: ${password.result}
  token: ${token.id}
  echo: ${echo.stdout}
  prefixed: ${holder.hex}
  decoy: DECOY
"#;

/// Resources that fail, each in a way that quotes its secret.
const FAILING: [(&str, &str); 5] = [
    ("builtin:Command", r#"{create: 'echo "$ALL"; echo "$ALL" >&2; exit 3', environment: {ALL: "${all}"}}"#),
    ("builtin:File", r#"{path: "Stepwright.yaml/${given}", content: x}"#),
    ("local_file", r#"{filename: "Stepwright.yaml/${given}/x", content: x}"#),
    ("time_static", r#"{rfc3339: "${sealed}"}"#),
    ("random_pet", "{length: {fn::secret: WRITTEN}}"),
];

/// The flags that make a run say all that it can.
const LOUD: &str = "--events events.jsonl --trace trace.json";

/// Runs commands, and keeps every byte that they leave or print.
struct Watcher<'a> {
    site: Site,
    backend: &'a Backend,
    /// The bytes, and where they were first seen.
    seen: BTreeMap<Vec<u8>, String>,
}

impl Watcher<'_> {
    fn write_program(&self, more: &str) {
        let program = PROGRAM.replace("MORE", more).replace("WRITTEN", WRITTEN).replace("DECOY", DECOY);
        self.site.write("Stepwright.yaml", &program);
    }

    fn run(&mut self, line: &str) -> Ended {
        let ended = self.site.run(line);
        self.note(line, &ended);
        ended
    }

    /// Runs a command that evaluates the program.
    fn deploy(&mut self, line: &str) -> Ended {
        self.run(&format!("{line} {LOUD} --config given={GIVEN}"))
    }

    fn note(&mut self, line: &str, ended: &Ended) {
        let files = files_under(self.site.root.path()).into_iter().filter(|file| !file.ends_with("Stepwright.yaml"));
        let files = files.map(|file| (fs::read(&file).unwrap(), file.display().to_string()));
        let others = [
            (self.backend.dump(), "the server"),
            (ended.stdout.clone().into(), "standard output"),
            (ended.stderr.clone().into(), "standard error"),
        ];
        for (bytes, place) in files.chain(others.map(|(bytes, place)| (bytes, place.into()))) {
            self.seen.entry(bytes).or_insert_with(|| format!("{place}, after `{line}`"));
        }
    }

    /// Where `text` was seen: as it is, in base64 at any offset, or in hex, as PostgreSQL dumps it.
    fn places(&self, text: &str) -> Vec<&str> {
        let base64 = (0..3).map(|skip| STANDARD_NO_PAD.encode(&text.as_bytes()[skip..][..(text.len() - skip) / 3 * 3]));
        let plain = Vec::from_iter(base64.chain([text.into()]));
        let spellings = Vec::from_iter(plain.iter().map(hex::encode).chain(plain.clone()));
        let holds = |bytes: &[u8]| {
            let haystack = String::from_utf8_lossy(bytes);
            spellings.iter().any(|spelling| haystack.contains(spelling))
        };
        self.seen.iter().filter(|(bytes, _)| holds(bytes)).map(|(_, place)| place.as_str()).collect()
    }
}

on_every_store!(
    #[ignore = "needs the peers: run scripts/test-peers"]
    no_secret_is_seen
);
fn no_secret_is_seen(backend: &Backend) {
    let mut watcher = Watcher { site: Site::new(backend, ""), backend, seen: BTreeMap::new() };
    watcher.site.variables.insert("STEPWRIGHT_LOG", "trace".into());
    watcher.write_program("");
    watcher.run(&format!("config set sealed {SEALED} --secret")).succeeds();
    change_things(&mut watcher);
    let shown = |name| watcher.site.run(&format!("output {name} --show-secrets")).succeeds().stdout.trim().to_owned();
    let secrets = [GIVEN.into(), SEALED.into(), WRITTEN.into(), shown("password"), shown("token")];
    fail(&mut watcher);
    look_at_things(&mut watcher);
    crash_and_clear_up(&mut watcher, &secrets);

    for secret in secrets.iter().map(String::as_str).chain([IMPORTED]) {
        assert_eq!(watcher.places(secret), [""; 0], "{secret} was seen");
    }
    let store = if let Backend::Sqlite = backend { ".stack.db" } else { "the server" };
    for place in [store, "standard output", "events.jsonl"] {
        assert!(watcher.places(DECOY).iter().any(|it| it.contains(place)), "the search does not see into {place}");
    }
}

fn change_things(watcher: &mut Watcher<'_>) {
    watcher.deploy("preview --json --save-plan plan.json").succeeds();
    watcher.deploy("up --yes --plan plan.json").succeeds();
    watcher.deploy("preview --refresh --config round=two --save-plan plan.json").succeeds();
    watcher.deploy("up --yes --json --config round=two").succeeds();
    watcher.deploy("refresh --yes --json").succeeds();
    // A password is imported by its own text.
    watcher.run(&format!("import random_password imported {IMPORTED} --config given={GIVEN}")).succeeds();
}

fn fail(watcher: &mut Watcher<'_>) {
    for (type_name, properties) in FAILING {
        watcher.write_program(&format!("  failing:\n    type: {type_name}\n    properties: {properties}"));
        watcher.deploy("up --yes --json --config round=two").fails("failing");
    }
    watcher.write_program("");
}

fn look_at_things(watcher: &mut Watcher<'_>) {
    let lines = "output; output --json; output password; config list; config get sealed; graph; graph --format mermaid; \
        state list; state list --json; state show token; state show holder; state show echo; state check; \
        state history; state rename token renamed; state rename renamed token; state unprotect token";
    lines.split(';').for_each(|line| drop(watcher.run(line).succeeds()));
    for format in ["terraform", "pulumi"] {
        // Refusing is as good as sealing.
        watcher.run(&format!("state export --format {format}"));
    }
    let export = watcher.run("state export").succeeds().stdout;
    watcher.site.write("export.json", &export);
    watcher.run("state import export.json --force").succeeds();

    watcher.site.variables.insert("STEPWRIGHT_NEW_PASSPHRASE", "battery staple".into());
    watcher.run("state rekey").succeeds();
    watcher.site.variables.insert("STEPWRIGHT_PASSPHRASE", "battery staple".into());
}

fn crash_and_clear_up(watcher: &mut Watcher<'_>, secrets: &[String]) {
    let shown = watcher.site.run("state export --show-secrets").succeeds().stdout;
    assert!(secrets.iter().all(|secret| secret.len() > 20 && shown.contains(secret)), "they are in the state");

    watcher.site.write("ran", "");
    let line = format!("up --yes {LOUD} --config given={GIVEN} --config round=three");
    let (gate, mut running) = Gate::hold(&watcher.site, &line);
    running.child.kill().unwrap();
    watcher.note(&line, &running.finish());
    gate.open();
    watcher.deploy("up --yes --json --lock-timeout 600 --config round=three").fails("state resolve");
    watcher.run("state resolve echo --absent").succeeds();
    watcher.deploy("destroy --yes").succeeds();
    watcher.run("state history").succeeds();
}
