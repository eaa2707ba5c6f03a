//! The token for a host: as it is given, or else from a credentials helper.

use std::path::PathBuf;
use std::process::Command;

use reqwest::Url;

use super::InstallErrorKind::Invalid;
use super::{Installer, Result, blocking};
use crate::address::platform;
use crate::discover::listing;

/// For the host of this URL.
pub(super) async fn token_for(url: &Url, installer: &Installer) -> Result<Option<String>> {
    let name = url.host_str().unwrap_or_default();
    let host = url.port().map_or(name.into(), |port| format!("{name}:{port}"));
    let mut given = [&installer.tokens, &installer.config.tokens].into_iter();
    match (given.find_map(|tokens| tokens.get(&host).or(tokens.get(name))), installer.config.helper.clone()) {
        (None, Some((helper, arguments))) => {
            let folders = installer.config.usual_folders.clone();
            blocking(move || ask_helper(&helper, &arguments, &folders, &host)).await
        }
        (token, _) => Ok(token.cloned()),
    }
}

fn ask_helper(helper: &str, arguments: &[String], folders: &[PathBuf], host: &str) -> Result<Option<String>> {
    let name = format!("terraform-credentials-{helper}");
    let fail = |why: String| Invalid.because(format_args!("the credentials helper {name} {why}"));
    let mut files = folders.iter().flat_map(|it| [it.clone(), it.join(platform())]).flat_map(|it| listing(&it));
    let program = files.find(|(file, _)| file.split("_v").next() == Some(&name) || *file == name);
    let (_, program) = program.ok_or_else(|| fail("is not in ~/.terraform.d/plugins".into()))?;
    let output = Command::new(program).args(arguments).args(["get", host]).output();
    let output = output.map_err(|cause| fail(format!("cannot be run: {cause}")))?;
    if !output.status.success() {
        return Err(fail(format!("failed for {host}: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    let answer: serde_json::Value =
        serde_json::from_slice(&output.stdout).map_err(|_| fail("printed no JSON".into()))?;
    Ok(answer["token"].as_str().map(String::from))
}
