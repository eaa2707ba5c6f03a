//! The provider registry protocol.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use stepwright::async_trait;

use super::InstallErrorKind::{Invalid, NotFound, Refused};
use super::archive::is_hash;
use super::http::{Http, below, is_loopback};
use super::origin::{Origin, Package, Release};
use super::tokens::token_for;
use super::{Installer, Result, signature};
use crate::address::{Address, DEFAULT_HOST, platform};
use crate::cli_config::Method;

pub(super) struct Registry {
    http: Http,
    /// `BASE/NAMESPACE/NAME`.
    provider: Url,
    /// OpenTofu's registry has no key for many providers, and nothing else is let off a signature.
    may_lack_keys: bool,
    warnings: OnceLock<Vec<String>>,
}

#[derive(Deserialize)]
struct Listing {
    versions: Vec<PackageListing>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct PackageListing {
    version: String,
    protocols: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Download {
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
    /// By platform.
    packages: Option<BTreeMap<String, PackageHashes>>,
}

#[derive(Deserialize)]
struct PackageHashes {
    #[serde(default)]
    hashes: Vec<String>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

/// A client for the registry on `host`, and where it serves `providers` or `modules`.
pub(super) async fn discover(
    host: &str,
    service: &str,
    retries: Option<u32>,
    installer: &Installer,
) -> Result<(Http, Url)> {
    let discovery = |scheme| {
        Url::parse(&format!("{scheme}://{host}/.well-known/terraform.json"))
            .map_err(|cause| Invalid.because(format_args!("{host} is not a host: {cause}")))
    };
    let url = discovery(if is_loopback(&discovery("https")?) { "http" } else { "https" })?;
    let token = token_for(&url, installer).await?;
    if let Some(base) = installer.config.services.get(&(host.into(), format!("{service}.v1"))) {
        let base = url
            .join(base)
            .map_err(|cause| Invalid.because(format_args!("the `host` block of {host} has a bad URL: {cause}")))?;
        return Ok((Http::starting_at(&base).await?.showing(token.as_ref(), &base).retrying(retries), base));
    }
    let http = Http::starting_at(&url).await?.showing(token.as_ref(), &url).retrying(retries);
    let services = http.json::<serde_json::Value>(&url).await?;
    let base = services.body[format!("{service}.v1")].as_str();
    let base = base.ok_or_else(|| NotFound.because(format_args!("{host} serves no {service}; check the source")))?;
    Ok((http, services.link(base)?))
}

impl Registry {
    pub(super) async fn discover(address: &Address, method: &Method, installer: &Installer) -> Result<Registry> {
        let host = address.host().unwrap_or(DEFAULT_HOST);
        let (http, base) = discover(host, "providers", method.retries, installer).await?;
        let provider = below(&base, &format!("{}/{}", address.namespace(), address.name()));
        Ok(Registry { http, provider, may_lack_keys: host == DEFAULT_HOST, warnings: OnceLock::new() })
    }
}

#[async_trait]
impl Origin for Registry {
    fn warnings(&self) -> &[String] {
        self.warnings.get().map_or(&[], Vec::as_slice)
    }

    async fn versions(&self) -> Result<Vec<Version>> {
        let listing = self.http.json::<Listing>(&below(&self.provider, "versions")).await?;
        self.warnings.get_or_init(|| listing.body.warnings.clone().unwrap_or_default());
        let spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        let usable = listing.body.versions.iter().filter(|offer| {
            offer.protocols.as_ref().is_none_or(|protocols| protocols.is_empty() || protocols.iter().any(spoken))
        });
        Ok(usable.filter_map(|offer| offer.version.parse().ok()).collect())
    }

    async fn release(&self, version: &Version) -> Result<Release> {
        let path = format!("{version}/download/{}", platform().replacen('_', "/", 1));
        let answer =
            self.http.json::<Download>(&below(&self.provider, &path)).await.map_err(|error| match error.kind() {
                NotFound => NotFound.because(format_args!(
                    "the registry has no package of {version} for {}; ask for another version",
                    platform()
                )),
                _ => error,
            })?;
        let download = &answer.body;
        let sums = self.http.bytes(&answer.link(&download.shasums_url)?).await?.body;
        let keys = download.signing_keys.iter().flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|key| &*key.ascii_armor).collect();
        let signer = if keys.is_empty() && self.may_lack_keys {
            None
        } else {
            let signature = self.http.bytes(&answer.link(&download.shasums_signature_url)?).await?.body;
            Some(signature::signer(&sums, &signature, &keys)?)
        };
        let sums = String::from_utf8_lossy(&sums);
        let hash = format!("zh:{}", download.shasum.to_ascii_lowercase());
        if !entries(&sums).any(|(listed, name)| listed == hash && name == download.filename) {
            return Err(Refused.because(format_args!(
                "the registry's checksum of {:?} is not the one that its publisher listed; tell whoever runs the registry",
                download.filename
            )));
        }
        let mut every_platform: Vec<String> = entries(&sums).map(|(hash, _)| hash).collect();
        // With the `h1:` of each package that the publisher has listed, no other platform has anything to add.
        let is_listed = |it: &&PackageHashes| it.hashes.iter().any(|hash| every_platform.contains(hash));
        let packages = download.packages.iter().flat_map(BTreeMap::values).filter(is_listed);
        every_platform.extend(Vec::from_iter(
            packages.flat_map(|it| &it.hashes).filter(|it| it.starts_with("h1:") && is_hash(it)).cloned(),
        ));
        let package = Package::Remote(Box::new((self.http.clone(), answer.link(&download.download_url)?)));
        Ok(Release { package, hashes: [hash].into(), every_platform, signer })
    }
}

/// Each `zh:` hash and file name in the output of `sha256sum`.
fn entries(sums: &str) -> impl Iterator<Item = (String, &str)> {
    sums.lines().filter_map(|line| {
        let (sum, name) = line.split_once(' ')?;
        let sum = hex::decode(sum).ok().filter(|sum| sum.len() == 32)?;
        Some((format!("zh:{}", hex::encode(sum)), name.trim_start_matches([' ', '*'])))
    })
}
