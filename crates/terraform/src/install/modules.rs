//! The module registry protocol, and archives over HTTP: what installing a module needs of the network.

use std::path::Path;

use reqwest::Url;
use semver::Version;
use serde::Deserialize;

use super::InstallErrorKind::{Invalid, Network, NotFound, Refused};
use super::http::{Http, below};
use super::registry::discover;
use super::unpack::{self, Format};
use super::{InstallError, Installer, Result, blocking};
use crate::constraint::Constraint;

/// What an HTTP address holds.
#[derive(Debug)]
pub enum Fetched {
    /// An archive, which is now unpacked.
    Unpacked,
    /// Another source to try.
    Elsewhere(String),
}

#[derive(Deserialize)]
struct Listing {
    modules: Vec<ModuleListing>,
}

#[derive(Deserialize)]
struct ModuleListing {
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

/// Whether modules that are installed are to be fetched afresh.
pub fn upgrades(installer: &Installer) -> bool {
    installer.upgrade
}

/// The newest version that `constraint` allows of the module `NAMESPACE/NAME/SYSTEM`, and the source of its files.
pub async fn find_in_registry(
    installer: &Installer,
    host: Option<&str>,
    path: &str,
    constraint: Option<&str>,
) -> Result<(String, String)> {
    let constraint: Constraint =
        constraint.map_or(Ok(Constraint::default()), str::parse).map_err(|cause| Invalid.because(cause))?;
    let host = host.unwrap_or(&installer.registry);
    let (http, base) = discover(host, "modules", None, installer).await?;
    let module = below(&base, path);
    let listing = http.json::<Listing>(&below(&module, "versions")).await?.body;
    let listed = listing.modules.into_iter().flat_map(|module| module.versions);
    let versions =
        listed.filter_map(|it| Some((it.version.trim_start_matches('v').parse::<Version>().ok()?, it.version)));
    let newest = versions.filter(|(version, _)| constraint.allows(version)).max();
    let (version, spelled) =
        newest.ok_or_else(|| NotFound.because(format_args!("{host} has no version of {path} that will do")))?;
    Ok((version.to_string(), http.source_at(&below(&module, &format!("{spelled}/download"))).await?))
}

/// Unpacks the archive at `url` into the empty `folder`, or else asks where the module is.
pub async fn fetch(installer: &Installer, url: &str, folder: &Path) -> Result<Fetched> {
    let mut url = Url::parse(url).map_err(|cause| Invalid.because(format_args!("this is not a URL: {cause}")))?;
    let (stated, checksum) = (take_parameter(&mut url, "archive"), take_parameter(&mut url, "checksum"));
    let http = Http::starting_at(&url).await?;
    let Some(format) = Format::of(stated.as_deref(), url.path())? else {
        url.query_pairs_mut().append_pair("terraform-get", "1");
        return http.source_at(&url).await.map(Fetched::Elsewhere);
    };
    let file = tempfile::tempfile_in(folder).map_err(InstallError::writing(folder))?;
    let (file, hash) = http.download(&url, file, installer.max_bytes, &|_| {}).await?;
    match checksum.as_deref().map(|it| it.strip_prefix("sha256:").unwrap_or(it)) {
        Some(digest) if digest.len() != 64 => return Err(Invalid.because("only a `checksum` of sha256 can be checked")),
        Some(digest) if !hash.ends_with(&digest.to_ascii_lowercase()) => {
            return Err(Refused.because("the archive fails its `checksum`"));
        }
        _ => {}
    }
    let (folder, limit) = (folder.to_owned(), installer.max_bytes);
    blocking(move || unpack::module(file, format, &folder, limit)).await.map(|()| Fetched::Unpacked)
}

/// Takes a parameter that is meant for the installer, and not for the server. The others keep their spelling, which
/// a signature may cover.
fn take_parameter(url: &mut Url, name: &str) -> Option<String> {
    let value = url.query_pairs().find(|(key, _)| key == name)?.1.into_owned();
    let others: Vec<&str> = url.query()?.split('&').filter(|pair| pair.split('=').next() != Some(name)).collect();
    let query = others.join("&");
    url.set_query(Some(&*query).filter(|it| !it.is_empty()));
    Some(value)
}

/// The source that a server's answer names: in a header, in JSON, or in a page's `<meta name="terraform-get">`.
pub(super) fn source_in(header: Option<&str>, body: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Download {
        location: String,
    }
    let in_page = || {
        let tag = body.split('<').find(|tag| tag.starts_with("meta") && tag.contains("\"terraform-get\""))?;
        Some(tag.split_once("content=\"")?.1.split_once('"')?.0.replace("&amp;", "&"))
    };
    let found =
        serde_json::from_str(body).ok().map(|it: Download| it.location).or(header.map(Into::into)).or_else(in_page);
    found.ok_or_else(|| {
        Network
            .because("the server names no source for the module; an archive's URL needs its ending, or `?archive=zip`")
    })
}
