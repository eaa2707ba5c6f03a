//! What the stores behind a network share: their URLs, and telling a retry from a new commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use stepwright::store::{Batch, Result};

use crate::fault;

/// A holder renews its lease this many times within its length, so a renewal or two may fail.
pub(crate) const RENEWALS_PER_LEASE: u32 = 5;

/// `SCHEME://AUTHORITY/PATH?PARAMETERS`. This is looser than a web URL, as libpq's are: the
/// authority may list several hosts, or a user and none. No error quotes any of it, since a
/// password with an unescaped character can spill into any part.
pub(crate) struct Url<'a> {
    /// Still percent-encoded.
    pub(crate) authority: &'a str,
    pub(crate) path: String,
    pub(crate) parameters: BTreeMap<&'static str, String>,
}

impl<'a> Url<'a> {
    pub(crate) fn parse(url: &'a str, schemes: &[&str], known: &[&'static str]) -> Result<Url<'a>> {
        let (_, rest) = url
            .trim()
            .split_once("://")
            .filter(|(scheme, _)| schemes.iter().any(|wanted| scheme.eq_ignore_ascii_case(wanted)))
            .ok_or_else(|| fault::failed(format_args!("the store's URL must start with {}://", schemes[0])))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if path.contains('@') || query.contains('@') {
            return Err(fault::failed(
                "the store's URL has an @ after a / or a ?: inside a name or a password, write these as %40, %2F and %3F",
            ));
        }
        let mut parameters = BTreeMap::new();
        for (place, pair) in (1..).zip(query.split('&').filter(|pair| !pair.is_empty())) {
            let (name, value) = pair
                .split_once('=')
                .and_then(|(name, value)| Some((*known.iter().find(|known| **known == name)?, value)))
                .ok_or_else(|| {
                    let known = known.join(", ");
                    fault::failed(format_args!(
                        "parameter {place} of the store's URL must be NAME=VALUE, naming one of: {known}"
                    ))
                })?;
            parameters.insert(name, decode(value)?);
        }
        Ok(Url { authority, path: decode(path)?, parameters })
    }
}

pub(crate) fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| fault::failed("the store's URL has a % escape that is not UTF-8: write % as %25"))?.into())
}

/// A number that no other writer picks. It fits PostgreSQL's `bigint`, and is never 0.
pub(crate) fn random_tag() -> Result<i64> {
    Ok((getrandom::u64().map_err(fault::failed)? >> 1).cast_signed() | 1)
}

/// Gives every attempt at one batch the same tag. The tag is stored with the commit, so a retry
/// can tell that an attempt whose reply was lost did succeed.
#[derive(Default)]
pub(crate) struct Attempts(Option<(Arc<Batch>, i64)>);

impl Attempts {
    pub(crate) fn tag(&mut self, batch: &Arc<Batch>) -> Result<i64> {
        match &self.0 {
            Some((earlier, tag)) if earlier == batch => Ok(*tag),
            _ => Ok(self.0.insert((batch.clone(), random_tag()?)).1),
        }
    }

    pub(crate) fn succeeded(&mut self) {
        self.0 = None;
    }
}
