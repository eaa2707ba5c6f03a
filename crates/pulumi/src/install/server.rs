//! Where a plugin is downloaded from, by the conventions of `pluginDownloadURL`.

use std::env;

use regex::Regex;
use semver::Version;
use serde::Deserialize;
use stepwright_terraform::install::InstallErrorKind::{Invalid, NotFound};
use stepwright_terraform::install::downloads::{self, Link, error};

use super::{Result, Wanted, os_and_arch};

const GITHUB: &str = "api.github.com";
/// Has the plugins that are older than Pulumi's releases on GitHub.
const PULUMIS_OWN: &str = "https://get.pulumi.com/releases/plugins";

pub(super) enum PluginServer {
    /// `github://HOST/OWNER[/REPOSITORY]`. It `is_usual` for a plugin that names no server.
    GitHub { host: String, repository: String, is_usual: bool },
    /// `gitlab://HOST/PROJECT`.
    GitLab { host: String, project: String },
    /// The URL of a folder, which may have `${NAME}`, `${VERSION}`, `${OS}` and `${ARCH}`.
    Folder(String),
}

#[derive(Deserialize)]
struct Release {
    #[serde(default)]
    tag_name: String,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    url: String,
}

impl PluginServer {
    /// `overrides` is a list of `PATTERN=URL`, of which the first that matches the plugin's own server takes its place.
    pub(super) fn of(wanted: &Wanted, overrides: &str) -> Result<PluginServer> {
        let usual = format!("github://{GITHUB}/pulumi");
        let own =
            PluginServer::parse(wanted.server.as_deref().unwrap_or(&usual), &wanted.name, wanted.server.is_none());
        let url = match &own {
            Ok(PluginServer::GitHub { host, repository, .. }) => format!("github://{host}/{repository}"),
            _ => wanted.server.clone().unwrap_or_default(),
        };
        overridden(&url, overrides)?.map_or(own, |other| PluginServer::parse(&other, &wanted.name, false))
    }

    fn parse(url: &str, name: &str, is_usual: bool) -> Result<PluginServer> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        Ok(match (scheme, &rest.trim_end_matches('/').split('/').collect::<Vec<_>>()[..]) {
            ("http" | "https", _) => PluginServer::Folder(url.trim_end_matches('/').into()),
            ("github", &[host, owner]) => {
                PluginServer::GitHub { host: host.into(), repository: format!("{owner}/pulumi-{name}"), is_usual }
            }
            ("github", &[host, owner, repository]) => {
                PluginServer::GitHub { host: host.into(), repository: format!("{owner}/{repository}"), is_usual }
            }
            ("gitlab", &[host, project]) => PluginServer::GitLab { host: host.into(), project: project.into() },
            ("git", _) => {
                let advice = "clone it, and give its folder under `packages` in Pulumi.yaml";
                return Err(error(Invalid, format_args!("plugins from Git are not supported; {advice}")));
            }
            _ => {
                let forms = "https://FOLDER, github://HOST/OWNER[/REPOSITORY] or gitlab://HOST/PROJECT";
                return Err(error(Invalid, format_args!("the address to download it from must be {forms}")));
            }
        })
    }

    pub(super) async fn latest_version(&self) -> Result<String> {
        let PluginServer::GitHub { host, repository, .. } = self else {
            return Err(error(Invalid, "its server cannot say which version is the latest; ask for one"));
        };
        let latest: Release = downloads::json(&github(host, &format!("repos/{repository}/releases/latest"))).await?;
        Ok(latest.tag_name)
    }

    /// Where its archive may be, in the order to try.
    pub(super) async fn links(&self, name: &str, version: &Version) -> Result<Vec<Link>> {
        let ((os, arch), version) = (os_and_arch(), version.to_string());
        let file = format!("pulumi-resource-{name}-v{version}-{os}-{arch}.tar.gz");
        // A server would read the `+` of a build's version as a space.
        let plain = |folder: &str| Link { url: format!("{folder}/{}", file.replace('+', "%2B")), token: None };
        Ok(match self {
            PluginServer::Folder(url) => {
                let parts =
                    [("${NAME}", name), ("${VERSION}", &version.replace('+', "%2B")), ("${OS}", os), ("${ARCH}", arch)];
                vec![plain(&parts.into_iter().fold(url.clone(), |url, (blank, text)| url.replace(blank, text)))]
            }
            PluginServer::GitLab { host, project } => {
                let folder =
                    downloads::url_on(host, &format!("api/v4/projects/{project}/releases/v{version}/downloads"));
                vec![Link { token: token("GITLAB_TOKEN"), ..plain(&folder) }]
            }
            // GitHub allows few calls of its API without a token, and a public release needs none.
            PluginServer::GitHub { host, repository, is_usual }
                if host == GITHUB && (*is_usual || token("GITHUB_TOKEN").is_none()) =>
            {
                let release = plain(&format!("https://github.com/{repository}/releases/download/v{version}"));
                [release].into_iter().chain(is_usual.then(|| plain(PULUMIS_OWN))).collect()
            }
            PluginServer::GitHub { host, repository, .. } => {
                let link = github(host, &format!("repos/{repository}/releases/tags/v{version}"));
                let asset = downloads::json::<Release>(&link).await?.assets.into_iter().find(|it| it.name == file);
                let asset = asset.ok_or_else(|| error(NotFound, format_args!("the release has no {file}")))?;
                let is_on_host = asset.url.starts_with(&downloads::url_on(host, ""));
                vec![Link { url: asset.url, token: link.token.filter(|_| is_on_host) }]
            }
        })
    }
}

fn github(host: &str, path: &str) -> Link {
    Link { url: downloads::url_on(host, path), token: token("GITHUB_TOKEN") }
}

fn token(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|token| !token.is_empty())
}

/// In an override's URL, `$1` and `${group}` stand for parts of what its pattern matched.
fn overridden(url: &str, overrides: &str) -> Result<Option<String>> {
    let malformed =
        || error(Invalid, "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES must be PATTERN=URL, or several with commas");
    for pair in overrides.split(',').filter(|pair| !pair.is_empty()) {
        let (pattern, other) = pair.split_once('=').ok_or_else(malformed)?;
        let pattern = Regex::new(pattern).map_err(|_| malformed())?;
        let Some(found) = pattern.captures(url) else { continue };
        let fill = |other: String, (number, name): (usize, Option<&str>)| {
            let part = found.get(number).map_or("", |part| part.as_str());
            name.iter()
                .fold(other.replace(&format!("${number}"), part), |it, name| it.replace(&format!("${{{name}}}"), part))
        };
        return Ok(Some(pattern.capture_names().enumerate().fold(other.into(), fill)));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn links(server: Option<&str>, overrides: &str) -> Vec<String> {
        let wanted = Wanted { server: server.map(Into::into), ..Wanted::new("aws", None) };
        let links = PluginServer::of(&wanted, overrides).unwrap().links("aws", &Version::new(7, 1, 0)).await.unwrap();
        let file = format!("/pulumi-resource-aws-v7.1.0-{}.tar.gz", crate::install::platform());
        links.into_iter().map(|link| link.url.strip_suffix(&file).unwrap().into()).collect()
    }

    #[tokio::test]
    async fn each_kind_of_server_has_the_archive_where_pulumi_looks() {
        assert_eq!(
            links(None, "").await,
            ["https://github.com/pulumi/pulumi-aws/releases/download/v7.1.0", PULUMIS_OWN]
        );
        assert_eq!(links(Some("https://a.example/${NAME}/v${VERSION}/"), "").await, ["https://a.example/aws/v7.1.0"]);
        let gitlab = links(Some("gitlab://git.example/42"), "").await;
        assert_eq!(gitlab, ["https://git.example/api/v4/projects/42/releases/v7.1.0/downloads"]);
        let overrides = "^other=https://b.example,^github://api.github.com/(\\w+)/(?P<repo>.*)=https://c.example/$1/${repo}/${NAME}";
        assert_eq!(links(None, overrides).await, ["https://c.example/pulumi/pulumi-aws/aws"]);
    }
}
