//! Which commit a run is made from, for the history.

use std::path::Path;
use std::process::{Command, Stdio};

/// The name of the label.
pub(crate) const LABEL: &str = "git.commit";

/// The commit that a folder is checked out at, with `-dirty` if a tracked file has changed since.
pub(crate) fn of(folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]);
    let output = git.current_dir(folder).stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}
