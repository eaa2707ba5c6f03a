//! Fetching, within limits, and in plain HTTP only from loopback.

use std::error::Error;
use std::io::Seek;
use std::net::IpAddr;
use std::time::Duration;
use std::{fs, iter};

use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::InstallErrorKind::{Invalid, Io, Network, NotFound, Refused};
use super::job::Report;
use super::modules::source_in;
use super::{InstallError, Result, Stage, blocking};

const MAX_DOCUMENT_BYTES: u64 = 16 << 20;
/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRIES: u32 = 3;
/// Each later pause is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A client for one origin, and for whatever that origin links to.
#[derive(Clone)]
pub(super) struct Http {
    client: Client,
    /// The origin is on loopback. One that is not may not send us there in plain HTTP either.
    local: bool,
    /// A token, and a URL of the only origin that gets it.
    token: Option<(String, Url)>,
    accepted: &'static str,
    retries: u32,
}

/// A document, and where it was found after redirects.
pub(super) struct Answer<T> {
    url: Url,
    pub(super) body: T,
}

impl<T> Answer<T> {
    /// Where a link in the document leads.
    pub(super) fn link(&self, link: &str) -> Result<Url> {
        self.url
            .join(link)
            .map_err(|cause| Network.because(format_args!("{} has a bad link: {cause}", shown(&self.url))))
    }
}

impl Http {
    pub(super) async fn starting_at(origin: &Url) -> Result<Http> {
        let local = is_loopback(origin);
        let redirects = Policy::custom(move |attempt| match admit(attempt.url(), local) {
            Ok(()) => Policy::default().redirect(attempt),
            Err(refusal) => attempt.error(refusal),
        });
        let agent = concat!("stepwright/", env!("CARGO_PKG_VERSION"));
        let builder = Client::builder().user_agent(agent).redirect(redirects).referer(false);
        let builder = builder.connect_timeout(PATIENCE).read_timeout(PATIENCE);
        let builder = if local { builder.no_proxy() } else { builder };
        // Building the client reads the system's certificates from disk, which blocks.
        let client = blocking(|| builder.build().map_err(|cause| Network.because(causes(&cause)))).await?;
        Ok(Http { client, local, token: None, accepted: "*/*", retries: RETRIES })
    }

    pub(super) fn showing(self, token: Option<&String>, origin: &Url) -> Http {
        Http { token: token.map(|token| (token.clone(), origin.clone())), ..self }
    }

    pub(super) fn retrying(self, retries: Option<u32>) -> Http {
        Http { retries: retries.unwrap_or(RETRIES), ..self }
    }

    /// Asks for this type of content.
    pub(super) fn accepting(self, accepted: &'static str) -> Http {
        Http { accepted, ..self }
    }

    /// The source of a module, as the server at `url` names it.
    pub(super) async fn source_at(&self, url: &Url) -> Result<String> {
        let fetch = || async {
            let body = self.get(url, MAX_DOCUMENT_BYTES).await?;
            Ok((body.response.headers().get("x-terraform-get").cloned(), body.whole().await?))
        };
        let (header, answer) = self.with_retries(fetch).await?;
        let source =
            source_in(header.as_ref().and_then(|it| it.to_str().ok()), &String::from_utf8_lossy(&answer.body))?;
        let is_relative = ["/", "./", "../"].iter().any(|start| source.starts_with(start));
        if is_relative { answer.link(&source).map(String::from) } else { Ok(source) }
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<Answer<T>> {
        let Answer { url, body } = self.bytes(url).await?;
        match serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body)) {
            Ok(body) => Ok(Answer { url, body }),
            Err(cause) => {
                Err(Network.because(format_args!("{} is not what the protocol asks for: {cause}", shown(&url))))
            }
        }
    }

    pub(super) async fn bytes(&self, url: &Url) -> Result<Answer<Vec<u8>>> {
        self.with_retries(|| async { self.get(url, MAX_DOCUMENT_BYTES).await?.whole().await }).await
    }

    /// Fills `file`, and gives it back with its `zh:` hash.
    pub(super) async fn download(
        &self,
        url: &Url,
        file: fs::File,
        limit: u64,
        report: Report<'_>,
    ) -> Result<(fs::File, String)> {
        self.with_retries(|| self.download_once(url, &file, limit, report)).await
    }

    async fn with_retries<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let (mut pause, mut retries_left) = (FIRST_PAUSE, self.retries);
        loop {
            match attempt().await {
                Err(InstallError { retry_after: Some(least), .. }) if retries_left > 0 => {
                    tokio::time::sleep(pause.max(least).min(LONGEST_PAUSE)).await;
                    (pause, retries_left) = (pause.saturating_mul(2), retries_left - 1);
                }
                outcome => return outcome,
            }
        }
    }

    async fn download_once(
        &self,
        url: &Url,
        file: &fs::File,
        limit: u64,
        report: Report<'_>,
    ) -> Result<(fs::File, String)> {
        let unsaved = |cause| Io.because(format_args!("cannot save the archive in the cache: {cause}"));
        let mut file = file.try_clone().map_err(unsaved)?;
        file.set_len(0).and_then(|()| file.rewind()).map_err(unsaved)?;
        let mut body = self.get(url, limit).await?;
        let total = body.response.content_length();
        let (mut file, mut digest) =
            (BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file)), Sha256::new());
        let receive = async {
            while let Some(chunk) = body.next().await? {
                digest.update(chunk.as_ref());
                file.write_all(chunk.as_ref()).await.map_err(unsaved)?;
                report(Stage::Downloading { received: body.received, total });
            }
            Ok(())
        };
        let received: Result<()> = receive.await;
        // After a failure too, or a late write could land in the next try's file.
        file.flush().await.map_err(unsaved)?;
        received?;
        Ok((file.into_inner().into_std().await, format!("zh:{}", hex::encode(digest.finalize()))))
    }

    async fn get(&self, url: &Url, limit: u64) -> Result<Body> {
        admit(url, self.local)?;
        let token = self.token.iter().filter(|(_, origin)| origin.origin() == url.origin());
        let has_token = token.clone().count() > 0;
        let request = token
            .fold(self.client.get(url.clone()).header("accept", self.accepted), |request, (token, _)| {
                request.bearer_auth(token)
            });
        let response = request.send().await.map_err(|cause| unreachable(url, cause))?;
        let (url, status) = (shown(url), response.status());
        let body = match status {
            StatusCode::OK | StatusCode::NO_CONTENT => Body { response, received: 0, limit },
            StatusCode::NOT_FOUND => {
                return Err(
                    NotFound.because(format_args!("there is nothing at {url}; check the source and the version"))
                );
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let advice = match has_token {
                    true => "its token may have expired, or may not allow this",
                    false => {
                        "if it needs a token, give one in TF_TOKEN_HOST or under `credentials` in the CLI configuration"
                    }
                };
                return Err(Network.because(format_args!("{url} answered {status}; {advice}")));
            }
            _ => {
                let asked = response.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
                let may_pass = matches!(status.as_u16(), 408 | 429 | 500 | 502..);
                let retry_after = may_pass.then(|| Duration::from_secs(asked.unwrap_or(0)));
                return Err(Network.because(format_args!("{url} answered {status}")).passing_after(retry_after));
            }
        };
        body.allow(body.response.content_length().unwrap_or(0))?;
        Ok(body)
    }
}

struct Body {
    response: Response,
    received: u64,
    limit: u64,
}

impl Body {
    async fn whole(mut self) -> Result<Answer<Vec<u8>>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next().await? {
            bytes.extend_from_slice(chunk.as_ref());
        }
        Ok(Answer { url: self.response.url().clone(), body: bytes })
    }

    async fn next(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        let chunk = self.response.chunk().await.map_err(|cause| unreachable(self.response.url(), cause))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.allow(self.received).map(|()| chunk)
    }

    fn allow(&self, length: u64) -> Result<()> {
        let Body { response, limit, .. } = self;
        if length > *limit {
            return Err(Refused.because(format_args!("{} is past the limit of {limit} bytes", shown(response.url()))));
        }
        Ok(())
    }
}

/// `base`, with `path` added to its own whether or not that ends in a slash.
pub(super) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn admit(url: &Url, local: bool) -> Result<()> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if local && is_loopback(url) => Ok(()),
        _ => Err(Invalid.because(format_args!("{} must use https", shown(url)))),
    }
}

/// A URL less the parts that may hold a password or a token.
fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

fn unreachable(url: &Url, cause: reqwest::Error) -> InstallError {
    let retry_after = (!cause.is_redirect() && !cause.is_builder()).then_some(Duration::ZERO);
    Network
        .because(format_args!("cannot fetch {}: {}", shown(url), causes(&cause.without_url())))
        .passing_after(retry_after)
}

fn causes(error: &dyn Error) -> String {
    iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_from_loopback_to_loopback() {
        let admits = |url: &str, local| admit(&url.parse().unwrap(), local).is_ok();
        assert!(
            admits("https://a.example", false) && admits("http://127.0.0.1:1", true) && admits("http://[::1]", true)
        );
        assert!(!admits("http://a.example", true) && !admits("http://localhost.example", true));
        assert!(!admits("http://127.0.0.1", false) && !admits("file:///a", true));
    }

    #[test]
    fn a_url_is_shown_without_its_credentials() {
        assert_eq!(shown(&"https://me:pw@a.example:1/b?token=c".parse().unwrap()), "https://a.example:1/b");
    }
}
