//! Asking `tofu console`.

use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::World;

/// What it prints for these lines. It stops at the first error: then this is what it printed before, and that error.
pub(crate) fn ask(world: &World, lines: impl IntoIterator<Item = String>) -> Result<String, (String, String)> {
    let input: String = lines.into_iter().map(|line| line + "\n").collect();
    // It makes a state file and a lock, which `fileset` must not find.
    let (mut command, elsewhere) = (Command::new("tofu"), TempDir::new().unwrap());
    command.args(["console", "-no-color"]).current_dir(&world.folder).env("GOGC", "800");
    command.arg(format!("-state={}/state", elsewhere.path().display()));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    std::thread::spawn(move || pipe.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err((text(&output.stdout), text(&output.stderr))) }
}
