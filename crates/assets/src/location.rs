//! Where the content of an asset or an archive is.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use stepwright_model::Map;

pub(crate) enum Location<'a> {
    Local { written: &'a str, path: PathBuf },
    Remote(&'a str),
}

impl<'a> Location<'a> {
    /// `None` where the fields hold the content itself.
    pub(crate) fn of(fields: &'a Map, folder: &Path) -> Option<Location<'a>> {
        let local = |written| Location::Local { written, path: folder.join(written) };
        let by_uri = |uri: &'a str| match uri.strip_prefix("file://") {
            Some(path) => local(path.strip_prefix("localhost").unwrap_or(path)),
            None => Location::Remote(uri),
        };
        fields["path"].as_str().map(local).or_else(|| fields["uri"].as_str().map(by_uri))
    }

    /// The end of this says what kind of archive it is.
    pub(crate) fn name(&self) -> &'a str {
        match self {
            Location::Local { written, .. } => written,
            Location::Remote(uri) => uri.split(['?', '#']).next().unwrap_or(uri),
        }
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        match self {
            Location::Local { path, .. } => open_file(path),
            Location::Remote(uri) => download(uri),
        }
    }
}

impl fmt::Display for Location<'_> {
    // An address may hold a password, or a token in its query.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Local { written, .. } => f.write_str(written),
            Location::Remote(_) => {
                let address = self.name().split_once("://").map_or(self.name(), |(_, address)| address);
                let (server, path) = address.split_at(address.find('/').unwrap_or(address.len()));
                write!(f, "{}{path}", server.rsplit('@').next().unwrap_or_default())
            }
        }
    }
}

/// Opening a pipe would wait for ever.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a plain file")),
    }
}

#[cfg(not(feature = "remote"))]
fn download(_: &str) -> io::Result<File> {
    Err(io::Error::other("remote assets need the feature `remote-assets` of stepwright-pulumi"))
}

#[cfg(feature = "remote")]
fn download(uri: &str) -> io::Result<File> {
    use std::error::Error as _;
    use std::io::{Seek, Write};
    use std::time::Duration;

    /// How long a server may stay silent.
    const PATIENCE: Duration = Duration::from_secs(60);

    let failed = |error: reqwest::Error| {
        let cause = std::iter::successors(error.source(), |it| (*it).source()).last().map(ToString::to_string);
        io::Error::other(cause.unwrap_or_else(|| error.without_url().to_string()))
    };
    let fetch = async {
        let client = reqwest::Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build();
        let response = client.map_err(failed)?.get(uri).send().await.and_then(|it| it.error_for_status());
        let (mut response, mut file) = (response.map_err(failed)?, tempfile::tempfile()?);
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            file.write_all(&chunk)?;
        }
        file.rewind().map(|()| file)
    };
    // The caller's thread may belong to a runtime, and one cannot be entered inside another.
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(fetch);
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[test]
fn an_address_is_shown_without_its_password_and_its_query() {
    let shown = Location::Remote("https://me:p@ss@example.com/kit@1.0/a.js?token=t").to_string();
    assert_eq!(shown, "example.com/kit@1.0/a.js");
}
