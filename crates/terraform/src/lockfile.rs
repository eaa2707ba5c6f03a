//! `.terraform.lock.hcl`: the version and the hashes that each provider is pinned to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use semver::Version;

use crate::address::Address;
use crate::constraint::Constraint;

/// The lock file's name, in a stack's folder.
pub(crate) const FILE_NAME: &str = ".terraform.lock.hcl";

const HEADER: &str = "# This file is maintained automatically by \"stepwright install\".\n\
                      # Manual edits may be lost in future updates.";

/// A lock file. It prints as OpenTofu would write it, under the comments that it opened with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LockFile {
    header: Option<String>,
    /// Every address here has a host.
    pub(crate) providers: BTreeMap<Address, Locked>,
}

/// What one provider is pinned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Locked {
    pub(crate) version: Version,
    /// What the version was chosen by. It binds nothing.
    pub(crate) constraint: Constraint,
    /// Each is `SCHEME:VALUE`, and a package must match one.
    pub(crate) hashes: BTreeSet<String>,
}

/// A lock file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}; mend the lock file, or delete it and install the providers again")]
pub(crate) struct LockFileError {
    place: String,
    problem: String,
}

impl LockFile {
    /// The lock file in a stack's folder; an empty one if there is none. This blocks.
    pub(crate) fn read(folder: &Path) -> Result<LockFile, LockFileError> {
        let path = folder.join(FILE_NAME);
        match fs::read_to_string(&path) {
            Ok(text) => LockFile::parse(&text)
                .map_err(|(line, problem)| LockFileError { place: format!("{}:{line}", path.display()), problem }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(LockFile::default()),
            Err(error) => Err(LockFileError { place: path.display().to_string(), problem: error.to_string() }),
        }
    }

    /// The entry that `address` asks for. If it has no host and several match, the one on `preferred`.
    pub(crate) fn find(&self, address: &Address, preferred: &str) -> Option<(&Address, &Locked)> {
        let admitted = self.providers.iter().filter(|(locked, _)| address.admits(locked));
        admitted.min_by_key(|(locked, _)| locked.host() != Some(preferred))
    }

    fn parse(text: &str) -> Parsed<LockFile> {
        let text = text.trim_start_matches('\u{feff}');
        let header: Vec<&str> = text.lines().take_while(|line| line.starts_with('#')).collect();
        let mut reader = Reader { text, rest: text };
        let mut providers = BTreeMap::new();
        while !reader.skip_blanks().is_empty() {
            reader.expect("provider")?;
            let address: Address = reader.parsed()?;
            if address.host().is_none() {
                return reader.refuse(format_args!("{address} must be written with its host"));
            }
            if providers.contains_key(&address) {
                return reader.refuse(format_args!("{address} is locked twice"));
            }
            providers.insert(address, reader.block()?);
        }
        Ok(LockFile { header: (!header.is_empty()).then(|| header.join("\n")), providers })
    }
}

impl fmt::Display for LockFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.header.as_deref().unwrap_or(HEADER))?;
        for (address, Locked { version, constraint, hashes }) in &self.providers {
            writeln!(f, "\nprovider \"{address}\" {{")?;
            if constraint.is_any() {
                writeln!(f, "  version = \"{version}\"")?;
            } else {
                writeln!(f, "  version     = \"{version}\"\n  constraints = \"{constraint}\"")?;
            }
            if !hashes.is_empty() {
                writeln!(f, "  hashes = [")?;
                hashes.iter().try_for_each(|hash| writeln!(f, "    \"{hash}\","))?;
                writeln!(f, "  ]")?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

/// The error is a line, and what is wrong there.
type Parsed<T> = Result<T, (usize, String)>;

/// Reads the little of HCL that a lock file uses.
struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn block(&mut self) -> Parsed<Locked> {
        self.expect("{")?;
        let (mut version, mut constraint, mut hashes) = (None, None, None);
        while !self.take("}") {
            let repeated = if self.take_name("version")? {
                version.replace(self.parsed()?).is_some()
            } else if self.take_name("constraints")? {
                constraint.replace(self.parsed()?).is_some()
            } else if self.take_name("hashes")? {
                hashes.replace(self.hashes()?).is_some()
            } else {
                return self.refuse("expected `version`, `constraints`, `hashes` or `}`");
            };
            if repeated {
                return self.refuse("this is set twice");
            }
        }
        let Some(version) = version else { return self.refuse("this provider has no `version`") };
        Ok(Locked { version, constraint: constraint.unwrap_or_default(), hashes: hashes.unwrap_or_default() })
    }

    fn hashes(&mut self) -> Parsed<BTreeSet<String>> {
        self.expect("[")?;
        let mut hashes = BTreeSet::new();
        while !self.take("]") {
            let hash: String = self.parsed()?;
            if !hash.contains(':') {
                return self.refuse("a hash starts with its scheme, such as `h1:`");
            }
            hashes.insert(hash);
            if !self.skip_blanks().starts_with(']') {
                self.expect(",")?;
            }
        }
        Ok(hashes)
    }

    /// What a quoted string spells.
    fn parsed<T: FromStr<Err: fmt::Display>>(&mut self) -> Parsed<T> {
        self.expect("\"")?;
        let (string, rest) = self.rest.split_at(self.rest.find(['"', '\\', '\n']).unwrap_or(self.rest.len()));
        let Some(rest) = rest.strip_prefix('"') else { return self.refuse("this string is not closed") };
        self.rest = rest;
        string.parse().or_else(|error| self.refuse(error))
    }

    fn take_name(&mut self, name: &str) -> Parsed<bool> {
        if self.take(name) { self.expect("=").map(|()| true) } else { Ok(false) }
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { self.refuse(format_args!("expected `{token}`")) }
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_blanks().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.rest = self.rest.trim_start_matches(|c| c != '\n');
            } else if let Some((_, rest)) = self.rest.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
                self.rest = rest;
            } else {
                return self.rest;
            }
        }
    }

    fn refuse<T>(&self, problem: impl fmt::Display) -> Parsed<T> {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        Err((line, problem.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = r#"# Ours.

provider "one.example/hashicorp/null" {
  version     = "3.3.0"
  constraints = "~> 3.0"
  hashes = [
    "h1:ab//cd=",
    "zh:00",
  ]
}

provider "two.example/hashicorp/null" {
  version = "1.0.0"
}
"#;

    #[test]
    fn a_lock_file_is_written_as_it_was_read() {
        assert_eq!(LockFile::parse(CLEAN).unwrap().to_string(), CLEAN);
    }

    #[test]
    fn comments_crlf_and_a_byte_order_mark_change_nothing() {
        let commented = CLEAN.replace("{\n", "{ // é\n /* a\n b */").replace("\"zh:00\",", "\"zh:00\" # last");
        assert_eq!(LockFile::parse(&format!("\u{feff}{}", commented.replace('\n', "\r\n"))), LockFile::parse(CLEAN));
    }

    #[test]
    fn a_fault_is_reported_with_its_line() {
        for (from, to, line) in [
            ("3.3.0", "3.x", 4),
            ("  constraints", "<<<<<<< HEAD", 5),
            ("zh:00\"", "zh:00", 8),
            ("two.example", "one.example", 12),
            ("two.example/", "", 12),
            ("version = \"1.0.0\"", "", 14),
        ] {
            assert_eq!(LockFile::parse(&CLEAN.replace(from, to)).unwrap_err().0, line, "{from}");
        }
    }

    #[test]
    fn a_source_with_no_host_finds_the_preferred_one_or_else_another() {
        let (lock, null) = (LockFile::parse(CLEAN).unwrap(), "null".parse().unwrap());
        assert_eq!(lock.find(&null, "two.example").unwrap().1.version.major, 1);
        assert_eq!(lock.find(&null, "three.example").unwrap().1.version.major, 3);
    }
}
