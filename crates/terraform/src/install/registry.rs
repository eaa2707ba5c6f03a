//! The provider registry protocol.

use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use stepwright::async_trait;

use super::InstallErrorKind::{Invalid, NotFound, Refused};
use super::http::{Http, below, is_loopback};
use super::origin::{Origin, Release};
use super::{Installer, Result, signature};
use crate::address::{Address, DEFAULT_HOST, platform};

pub(super) struct Registry {
    http: Http,
    /// `BASE/NAMESPACE/NAME`.
    provider: Url,
    /// OpenTofu's registry has no key for many providers, and nothing else is let off a signature.
    may_lack_keys: bool,
}

#[derive(Deserialize)]
struct Listing {
    versions: Vec<PackageListing>,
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
pub(super) async fn discover(host: &str, service: &str, installer: &Installer) -> Result<(Http, Url)> {
    let discovery = |scheme| {
        Url::parse(&format!("{scheme}://{host}/.well-known/terraform.json"))
            .map_err(|cause| Invalid.because(format_args!("{host} is not a host: {cause}")))
    };
    let url = discovery(if is_loopback(&discovery("https")?) { "http" } else { "https" })?;
    let token = installer.tokens.get(host).or_else(|| installer.tokens.get(url.host_str()?));
    let http = Http::starting_at(&url).await?.showing(token, &url);
    let services = http.json::<serde_json::Value>(&url).await?;
    let base = services.body[format!("{service}.v1")].as_str();
    let base = base.ok_or_else(|| NotFound.because(format_args!("{host} serves no {service}; check the source")))?;
    Ok((http, services.link(base)?))
}

impl Registry {
    pub(super) async fn discover(address: &Address, installer: &Installer) -> Result<Registry> {
        let host = address.host().unwrap_or(DEFAULT_HOST);
        let (http, base) = discover(host, "providers", installer).await?;
        let provider = below(&base, &format!("{}/{}", address.namespace(), address.name()));
        Ok(Registry { http, provider, may_lack_keys: host == DEFAULT_HOST })
    }
}

#[async_trait]
impl Origin for Registry {
    fn http(&self) -> &Http {
        &self.http
    }

    async fn versions(&self) -> Result<Vec<Version>> {
        let listing = self.http.json::<Listing>(&below(&self.provider, "versions")).await?;
        let spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        let usable = listing.body.versions.iter().filter(|offer| {
            offer.protocols.as_ref().is_none_or(|protocols| protocols.is_empty() || protocols.iter().any(spoken))
        });
        Ok(usable.filter_map(|offer| offer.version.parse().ok()).collect())
    }

    async fn release(&self, version: &Version) -> Result<Release> {
        let path = format!("{version}/download/{}", platform().replacen('_', "/", 1));
        let answer = self.http.json::<Download>(&below(&self.provider, &path)).await?;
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
        let every_platform = entries(&sums).map(|(hash, _)| hash).collect();
        Ok(Release { url: answer.link(&download.download_url)?, hashes: [hash].into(), every_platform, signer })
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
