//! What the installer of Pulumi's plugins shares with this one. It may change in any release.

use std::fmt;
use std::path::Path;

use reqwest::Url;
use serde::de::DeserializeOwned;
use stepwright::provider::Package;

use super::InstallErrorKind::{Invalid, Refused};
use super::http::{Http, is_loopback};
use super::unpack::{self, Format};
use super::{InstallError, InstallErrorKind, MAX_BYTES, Progress, Result, Stage, blocking, pins};
use crate::address::DEFAULT_HOST;

/// A URL, and the token that only its own origin is shown.
pub struct Link {
    pub url: String,
    pub token: Option<String>,
}

impl Link {
    async fn client(&self) -> Result<(Http, Url)> {
        let url = Url::parse(&self.url).map_err(|cause| Invalid.because(format_args!("this is not a URL: {cause}")))?;
        Ok((Http::starting_at(&url).await?.showing(self.token.as_ref(), &url), url))
    }
}

pub fn error(kind: InstallErrorKind, message: impl fmt::Display) -> InstallError {
    kind.because(message)
}

pub fn progress(source: &str, stage: Stage) -> Progress<'_> {
    Progress { source, stage }
}

/// In plain HTTP only if the host is on loopback.
pub fn url_on(host: &str, path: &str) -> String {
    let is_local = Url::parse(&format!("https://{host}")).is_ok_and(|url| is_loopback(&url));
    format!("{}://{host}/{path}", if is_local { "http" } else { "https" })
}

/// Whether the lock file in the package's folder pins a provider for it. This blocks.
pub fn is_pinned(package: &Package) -> bool {
    pins::wanted(std::slice::from_ref(package), DEFAULT_HOST).is_ok_and(|all| all.iter().any(|it| it.locked.is_some()))
}

pub async fn json<T: DeserializeOwned>(link: &Link) -> Result<T> {
    let (http, url) = link.client().await?;
    Ok(http.json(&url).await?.body)
}

/// Unpacks an archive into the empty `folder`, unless it fails its `checksum`. Gives its SHA-256, in hex.
pub async fn unpack_tar_gz(
    link: &Link,
    checksum: Option<&str>,
    folder: &Path,
    report: &(dyn Fn(Stage) + Sync),
) -> Result<String> {
    let (http, url) = link.client().await?;
    let file = tempfile::tempfile_in(folder).map_err(InstallError::writing(folder))?;
    let (file, hash) = http.accepting("application/octet-stream").download(&url, file, MAX_BYTES, report).await?;
    let sha256 = hash.trim_start_matches("zh:").to_owned();
    if let Some(checksum) = checksum.filter(|checksum| !checksum.eq_ignore_ascii_case(&sha256)) {
        return Err(Refused.because(format_args!("its archive has the checksum {sha256}, and should have {checksum}")));
    }
    report(Stage::Unpacking);
    let folder = folder.to_owned();
    blocking(move || unpack::module(file, Format::TarGz, &folder, MAX_BYTES)).await.map(|()| sha256)
}
