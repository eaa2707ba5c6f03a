//! The network mirror protocol.

use std::collections::BTreeMap;

use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use serde::de::IgnoredAny;
use stepwright::async_trait;

use super::InstallErrorKind::{Invalid, NotFound, Refused};
use super::archive::is_hash;
use super::http::{Http, below};
use super::origin::{Origin, Package, Release};
use super::tokens::token_for;
use super::{Installer, Result};
use crate::address::{Address, platform};
use crate::cli_config::Method;

pub(super) struct Mirror {
    http: Http,
    /// `BASE/HOST/NAMESPACE/NAME`.
    provider: Url,
    trusts_all_hashes: bool,
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Archives {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl Mirror {
    pub(super) async fn new(base: &str, address: &Address, method: &Method, installer: &Installer) -> Result<Mirror> {
        let base =
            Url::parse(base).map_err(|cause| Invalid.because(format_args!("the mirror is not a URL: {cause}")))?;
        // A user and a password in the URL come before any token.
        let token = if base.username().is_empty() { token_for(&base, installer).await? } else { None };
        let http = Http::starting_at(&base).await?.showing(token.as_ref(), &base).retrying(method.retries);
        Ok(Mirror { http, provider: below(&base, &address.to_string()), trusts_all_hashes: method.trusts_all_hashes })
    }
}

#[async_trait]
impl Origin for Mirror {
    async fn versions(&self) -> Result<Vec<Version>> {
        let index = self.http.json::<Index>(&below(&self.provider, "index.json")).await?;
        Ok(index.body.versions.keys().filter_map(|version| version.parse().ok()).collect())
    }

    async fn release(&self, version: &Version) -> Result<Release> {
        let answer = self.http.json::<Archives>(&below(&self.provider, &format!("{version}.json"))).await?;
        let archive = answer.body.archives.get(&platform()).ok_or_else(|| {
            NotFound.because(format_args!("the mirror has no package of {version} for {}; add one to it", platform()))
        })?;
        let listed = archive.hashes.as_deref().unwrap_or_default();
        if !listed.is_empty() && !listed.iter().any(|hash| hash.starts_with("h1:") || hash.starts_with("zh:")) {
            return Err(Refused.because("the mirror lists only hashes that cannot be checked; add an `h1:` one to it"));
        }
        let hashes = listed.iter().cloned().collect();
        let of_all =
            answer.body.archives.values().filter(|_| self.trusts_all_hashes).flat_map(|it| it.hashes.iter().flatten());
        let package = Package::Remote(Box::new((self.http.clone(), answer.link(&archive.url)?)));
        Ok(Release {
            package,
            hashes,
            every_platform: of_all.filter(|it| is_hash(it)).cloned().collect(),
            signer: None,
        })
    }
}
