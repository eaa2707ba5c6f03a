//! As whom the `s3` backend is read. Roles, and profiles that hold no keys, are left to the `aws` command.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;
use stepwright::BoxError;
use tokio::process::Command;

use super::Settings;

type Variables = BTreeMap<String, String>;

const KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Credentials {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
}

/// The environment, with the backend's region and credentials in it.
pub(super) async fn environment(settings: &Settings<'_>) -> Result<Variables, BoxError> {
    let mut variables = settings.options.variables();
    let first_of = |list: &str| Some(settings.value(list).children().next()?.as_str()?.to_owned());
    let named = [
        ("AWS_REGION", settings.text("region")),
        ("AWS_PROFILE", settings.text("profile")),
        (
            "AWS_SHARED_CREDENTIALS_FILE",
            first_of("shared_credentials_files").or(settings.text("shared_credentials_file")),
        ),
        ("AWS_CONFIG_FILE", first_of("shared_config_files")),
        ("AWS_ENDPOINT_URL_STS", settings.text("endpoints.sts").or(settings.text("sts_endpoint"))),
    ];
    variables.extend(named.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    // Version 1 of the `aws` command knows only the second name.
    variables.extend(variables.get("AWS_REGION").map(|region| ("AWS_DEFAULT_REGION".to_owned(), region.clone())));
    if let Some((access_key_id, secret_access_key)) = settings.text("access_key").zip(settings.text("secret_key")) {
        sign_with(
            &mut variables,
            Credentials { access_key_id, secret_access_key, session_token: settings.text("token") },
        );
    } else if settings.text("profile").is_some() || !variables.contains_key(KEYS[0]) && has_profiles(&variables) {
        variables.retain(|name, _| !KEYS.contains(&&**name));
        let credentials = match stored_keys(&variables).await {
            Some(keys) => keys,
            None => aws(&variables, &["configure", "export-credentials", "--format", "process"]).await?,
        };
        sign_with(&mut variables, credentials);
    }
    let of_role = |name: &str| settings.text(&format!("assume_role.{name}")).or(settings.text(name));
    if let Some(role) = of_role("role_arn") {
        let (session, external_id) =
            (of_role("session_name").unwrap_or_else(|| "stepwright".into()), of_role("external_id"));
        let mut arguments = vec![format!("--role-arn={role}"), format!("--role-session-name={session}")];
        arguments.extend(external_id.map(|id| format!("--external-id={id}")));
        let command = ["sts", "assume-role", "--query=Credentials", "--output=json"];
        let credentials =
            aws(&variables, &command.into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>())
                .await?;
        sign_with(&mut variables, credentials);
    }
    Ok(variables)
}

fn has_profiles(variables: &Variables) -> bool {
    ["AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"].iter().any(|name| variables.contains_key(*name))
        || variables.get("HOME").is_some_and(|home| Path::new(home).join(".aws").is_dir())
}

/// The profile's keys, if the credentials file has them.
async fn stored_keys(variables: &Variables) -> Option<Credentials> {
    let usual = || Some(format!("{}/.aws/credentials", variables.get("HOME")?));
    let text =
        tokio::fs::read_to_string(variables.get("AWS_SHARED_CREDENTIALS_FILE").cloned().or_else(usual)?).await.ok()?;
    let heading = format!("[{}]", variables.get("AWS_PROFILE").map_or("default", String::as_str));
    let lines = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != heading)
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let values: BTreeMap<&str, &str> =
        lines.filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim())).collect();
    let value = |name| values.get(name).map(|it| (*it).to_owned());
    Some(Credentials {
        access_key_id: value("aws_access_key_id")?,
        secret_access_key: value("aws_secret_access_key")?,
        session_token: value("aws_session_token"),
    })
}

fn sign_with(variables: &mut Variables, credentials: Credentials) {
    variables.retain(|name, _| !KEYS.contains(&&**name) && name != "AWS_PROFILE");
    let values = [Some(credentials.access_key_id), Some(credentials.secret_access_key), credentials.session_token];
    variables.extend(KEYS.into_iter().zip(values).filter_map(|(name, value)| Some((name.into(), value?))));
}

async fn aws(variables: &Variables, arguments: &[&str]) -> Result<Credentials, BoxError> {
    let mut command = Command::new("aws");
    let output =
        command.args(arguments).env_clear().envs(variables).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|cause| {
        format!("this profile or role needs version 2 of the `aws` command, which cannot be run: {cause}")
    })?;
    if !output.status.success() {
        return Err(format!(
            "`aws {} {}` failed: {}",
            arguments[0],
            arguments[1],
            String::from_utf8_lossy(&output.stderr).trim()
        )
        .into());
    }
    serde_json::from_slice(&output.stdout).map_err(|_| "the `aws` command printed no credentials".into())
}
