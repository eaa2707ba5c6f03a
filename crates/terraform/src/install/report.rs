//! What an installation tells its caller.

use std::path::PathBuf;

/// A provider that is ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installed {
    /// Its source in full, `HOST/NAMESPACE/NAME`.
    pub source: String,
    /// Its exact version.
    pub version: String,
    /// The folder that holds its binary.
    pub folder: PathBuf,
    /// False if the cache had it already.
    pub downloaded: bool,
    /// What vouches for it.
    pub trust: Trust,
}

/// What vouches for a package.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// A key that its registry lists. This is the key's fingerprint, in hex.
    Signed(String),
    /// A hash that the lock file already had.
    Locked,
    /// Only the server that it came from. Worth a warning.
    Unsigned,
    /// Only whoever put it in a folder on this machine.
    Local,
}

/// How one provider is getting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Its source in full, `HOST/NAMESPACE/NAME`.
    pub source: &'a str,
    /// What is happening to it.
    pub stage: Stage,
}

/// What is happening to a provider. Stages come in this order, and some may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Its version and its package are being looked up.
    Resolving,
    /// Another installation is putting the same package in the cache.
    Waiting,
    /// Its archive is arriving.
    #[non_exhaustive]
    Downloading {
        /// The bytes so far.
        received: u64,
        /// The bytes in all, if the server said.
        total: Option<u64>,
    },
    /// Its archive is being unpacked and checked.
    Unpacking,
    /// It is in the cache.
    Done,
}
