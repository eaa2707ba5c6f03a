//! The blocks inside `provider_installation`: where to take which providers from.

use std::path::PathBuf;

use crate::address::{Address, DEFAULT_HOST, HASHICORP_HOST};

#[derive(Clone)]
pub(crate) struct Method {
    pub place: Place,
    /// Patterns. With none, it serves every provider that is not excluded.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub retries: Option<u32>,
    /// Whether to lock the hashes that a mirror lists for other platforms.
    pub trusts_all_hashes: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Place {
    /// The provider's own registry.
    Direct,
    NetworkMirror(String),
    Folder(PathBuf),
    /// A kind of mirror that is not supported, by its name.
    Other(String),
}

impl Method {
    pub(crate) fn of(place: Place) -> Method {
        Method { place, include: Vec::new(), exclude: Vec::new(), retries: None, trusts_all_hashes: false }
    }

    pub(crate) fn serves(&self, address: &Address) -> bool {
        let any_matches = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, address));
        (self.include.is_empty() || any_matches(&self.include)) && !any_matches(&self.exclude)
    }
}

/// A pattern with no host stands for the public registry, of whichever tool it was written for.
fn matches(pattern: &str, address: &Address) -> bool {
    let host = address.host().unwrap_or(DEFAULT_HOST);
    let fits = |part: &str, actual: &str| part == "*" || part.eq_ignore_ascii_case(actual);
    let (fits_host, namespace, name) = match pattern.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] => ([DEFAULT_HOST, HASHICORP_HOST].contains(&host), namespace, name),
        [wanted, namespace, name] => (fits(wanted, host), namespace, name),
        _ => return false,
    };
    fits_host && fits(namespace, address.namespace()) && fits(name, address.name())
}
