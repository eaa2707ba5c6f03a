//! The network mirror protocol.

use std::collections::BTreeMap;

use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use serde::de::IgnoredAny;
use stepwright::async_trait;

use super::InstallErrorKind::{Invalid, NotFound, Refused};
use super::Result;
use super::http::{Http, below};
use super::origin::{Origin, Release};
use crate::address::{Address, platform};

pub(super) struct Mirror {
    http: Http,
    /// `BASE/HOST/NAMESPACE/NAME`.
    provider: Url,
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
    pub(super) async fn new(base: &str, address: &Address) -> Result<Mirror> {
        let base =
            Url::parse(base).map_err(|cause| Invalid.because(format_args!("the mirror is not a URL: {cause}")))?;
        Ok(Mirror { http: Http::starting_at(&base).await?, provider: below(&base, &address.to_string()) })
    }
}

#[async_trait]
impl Origin for Mirror {
    fn http(&self) -> &Http {
        &self.http
    }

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
        Ok(Release { url: answer.link(&archive.url)?, hashes, every_platform: Vec::new(), signer: None })
    }
}
