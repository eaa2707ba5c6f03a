//! A folder to run the command in.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const TWO_FILES: &str = r#"
name: demo
config:
  who: {type: string, default: world}
resources:
  note:
    type: builtin:File
    properties: {path: note.txt, content: "Hello, ${who}"}
  digest:
    type: builtin:File
    properties: {path: digest.txt, content: "${note.sha256}"}
outputs:
  greeting: ${note.content}
"#;

/// Its name has spaces, as a user's folder may.
pub(crate) struct Place(TempDir);

pub(crate) struct Printed {
    pub out: String,
    pub err: String,
}

impl Printed {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {:?}", self.out))
    }

    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Printed {
        assert!(self.err.contains(words), "expected {words:?} in:\n{}", self.err);
        self
    }

    /// `OP NAME` for each step of a JSON document, sorted.
    pub(crate) fn steps(&self) -> Vec<String> {
        let describe = |step: &Value| format!("{} {}", step["op"].as_str().unwrap(), step["name"].as_str().unwrap());
        let mut steps: Vec<String> = self.json()["steps"].as_array().unwrap().iter().map(describe).collect();
        steps.sort();
        steps
    }
}

impl Place {
    pub(crate) fn new(program: &str) -> Place {
        let place = Place(tempfile::Builder::new().prefix("my stack ").tempdir().unwrap());
        place.program(program);
        place
    }

    pub(crate) fn deployed(program: &str) -> Place {
        let place = Place::new(program);
        place.run("up --yes");
        place
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn program(&self, text: &str) {
        self.write("Stepwright.yaml", text);
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stepwright"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Printed {
        self.exits(0, arguments)
    }

    #[track_caller]
    pub(crate) fn exits(&self, status: i32, arguments: &str) -> Printed {
        exits(status, &mut self.command(arguments))
    }
}

#[track_caller]
pub(crate) fn exits(status: i32, command: &mut Command) -> Printed {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}\n{err}");
    Printed { out, err }
}
