//! Where a provider comes from, and where it lies in a plugin folder.

use std::fmt;
use std::str::FromStr;

use stepwright::provider::Package;

/// The registry that an address with no host is installed from.
pub(crate) const DEFAULT_HOST: &str = "registry.opentofu.org";

/// The registry that Terraform uses in its place.
pub(crate) const HASHICORP_HOST: &str = "registry.terraform.io";

const DEFAULT_NAMESPACE: &str = "hashicorp";

/// A provider's source, `[HOST/]NAMESPACE/NAME`, in lower case.
///
/// Each part is safe as one component of a path or of a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    host: Option<String>,
    namespace: String,
    name: String,
}

/// Some text is not a provider's source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a provider source: {reason}; write [HOST/]NAMESPACE/NAME, such as hashicorp/aws")]
pub(crate) struct AddressError {
    text: String,
    reason: &'static str,
}

impl Address {
    /// The source that a package gives, or else `hashicorp/NAME`.
    pub(crate) fn of(package: &Package) -> Result<Address, AddressError> {
        package.source.as_deref().unwrap_or(&package.name).parse()
    }

    /// The host, with its port; `None` where the source leaves the choice of registry open.
    pub(crate) fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// This address, on `host` unless it names its own.
    pub(crate) fn or_on(&self, host: &str) -> Result<Address, AddressError> {
        format!("{}/{}/{}", self.host().unwrap_or(host), self.namespace, self.name).parse()
    }

    /// Whether `other` is a provider that this address asks for. One with no host takes any.
    pub(crate) fn admits(&self, other: &Address) -> bool {
        self.namespace == other.namespace && self.name == other.name && (self.host.is_none() || self.host == other.host)
    }

    /// `HOST/NAMESPACE/NAME`: the folder of this provider's versions, inside a plugin folder.
    #[cfg(any(test, feature = "install"))]
    pub(crate) fn folder(&self) -> std::path::PathBuf {
        [self.host().unwrap_or(DEFAULT_HOST), &self.namespace, &self.name].iter().collect()
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Address, AddressError> {
        let refuse = |reason| Err(AddressError { text: text.to_owned(), reason });
        let lower = text.trim().to_ascii_lowercase();
        let (host, namespace, name) = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] => (None, DEFAULT_NAMESPACE, name),
            [namespace, name] => (None, namespace, name),
            [host, namespace, name] => (Some(host.strip_suffix(":443").unwrap_or(host)), namespace, name),
            _ => return refuse("it has more than three parts"),
        };
        if !host.is_none_or(is_host) {
            return refuse("its host is not a host name in ASCII, with an optional port");
        }
        if !is_label(namespace) || !is_label(name) {
            return refuse("a namespace or name is letters and digits, with dashes or underscores between them");
        }
        if name.starts_with("terraform-provider-") {
            return refuse("its name must leave out \"terraform-provider-\"");
        }
        Ok(Address { host: host.map(str::to_owned), namespace: namespace.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn is_label(text: &str) -> bool {
    let joiners = ['-', '_'];
    (1..=128).contains(&text.len())
        && text.trim_matches(joiners) == text
        && text.chars().all(|c| c.is_ascii_alphanumeric() || joiners.contains(&c))
}

fn is_host(text: &str) -> bool {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    name.split('.').all(is_label) && port.bytes().all(|b| b.is_ascii_digit()) && port.parse::<u16>().is_ok()
}

/// This machine's `OS_ARCH`, in Go's words, such as `linux_amd64`.
pub(crate) fn platform() -> String {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "loongarch64" => "loong64",
        "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
        "powerpc64" => "ppc64",
        other => other,
    };
    format!("{os}_{arch}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse().unwrap()
    }

    #[test]
    fn a_source_is_completed_and_lowered() {
        assert_eq!(address("aws").to_string(), "hashicorp/aws");
        assert_eq!(address("Mastercard/restapi").to_string(), "mastercard/restapi");
        assert_eq!(address("Example.com:443/a/b").to_string(), "example.com/a/b");
        assert_eq!(address("127.0.0.1:8080/a/b").folder(), std::path::Path::new("127.0.0.1:8080/a/b"));
    }

    #[test]
    fn nothing_in_a_source_can_leave_its_folder() {
        for text in
            ["", "..", "../b", "../a/b", "./a/b", "/a/b", "a/b/", "h/a/b/c", "a\\b", "h:x/a/b", "u@h/a/b", "a/b\0"]
        {
            assert!(text.parse::<Address>().is_err(), "{text:?}");
        }
        assert!(address("a/b").or_on("..").is_err());
    }

    #[test]
    fn a_source_with_no_host_admits_any() {
        assert!(address("a/b").admits(&address("one.example/a/b")));
        assert!(!address("two.example/a/b").admits(&address("one.example/a/b")));
        assert!(!address("a/c").admits(&address("one.example/a/b")));
    }
}
