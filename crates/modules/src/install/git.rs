//! Fetching with the user's own `git`, which has their keys and settings.

use std::path::Path;
use std::process::Stdio;

use percent_encoding::percent_decode_str;
use stepwright::BoxError;
use tokio::process::Command;

/// Fills the empty `folder` from a URL, which may have `?ref=` and `depth=`.
pub(super) async fn clone(source: &str, folder: &Path) -> Result<(), BoxError> {
    let (url, query) = source.split_once('?').unwrap_or((source, ""));
    let (mut reference, mut depth) = (None, None);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_decode_str(value).decode_utf8()?.into_owned();
        match name {
            "ref" if !value.starts_with('-') => reference = Some(value).filter(|it| !it.is_empty()),
            "depth" if value.parse::<u32>().is_ok() => depth = Some(value).filter(|it| it != "0"),
            "ref" | "depth" => return Err(format!("the value of `{name}` is not valid").into()),
            _ => return Err(format!("a git source takes `ref` and `depth`, and not `{name}`").into()),
        }
    }
    let mut arguments = vec!["clone", "--quiet"];
    if let Some(depth) = &depth {
        arguments.extend(["--depth", depth]);
        arguments.extend(reference.iter().flat_map(|name| ["--branch", name]));
    }
    git(folder, &[&arguments[..], &["--", url, "."]].concat()).await.map_err(|said| without_password(&said, url))?;
    if let Some(reference) = reference.filter(|_| depth.is_none()) {
        git(folder, &["checkout", "--quiet", &reference, "--"]).await?;
    }
    if folder.join(".gitmodules").exists() {
        git(folder, &["submodule", "update", "--quiet", "--init", "--recursive"]).await?;
    }
    Ok(())
}

async fn git(folder: &Path, arguments: &[&str]) -> Result<(), String> {
    let mut command = Command::new("git");
    // Set when a git hook runs us, and they would point this git at the user's own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true).output();
    match output.await.map_err(|cause| format!("git cannot be run: {cause}"))? {
        output if output.status.success() => Ok(()),
        output => Err(format!("git {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim())),
    }
}

fn without_password(message: &str, url: &str) -> String {
    let login = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    login.map_or(message.into(), |(login, _)| message.replace(&format!("{login}@"), ""))
}
