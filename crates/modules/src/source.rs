//! Where a called module comes from.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

/// OpenTofu and Terraform each take a source with no host to mean their own.
const PUBLIC_REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
/// Hosts on which `HOST/OWNER/NAME` is a git repository.
const GIT_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];

/// The `source` of a `module` block.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ModuleSource {
    /// A path from the calling module's folder.
    Local(PathBuf),
    /// A folder within something that must be installed. `subfolder` is empty for its top.
    Remote { package: Package, subfolder: PathBuf },
}

/// What is installed as one piece.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Package {
    /// `host` is `None` for a public registry, and `path` is `NAMESPACE/NAME/SYSTEM`.
    Registry {
        host: Option<String>,
        path: String,
    },
    /// A URL, with any `?ref=`.
    Git(String),
    Http(String),
    /// One that only OpenTofu can install, such as `s3::…`.
    Other(String),
}

impl FromStr for ModuleSource {
    type Err = String;

    fn from_str(text: &str) -> Result<ModuleSource, String> {
        if ["./", "../", ".\\", "..\\"].iter().any(|start| text.starts_with(start)) {
            return Ok(ModuleSource::Local(text.replace('\\', "/").into()));
        }
        let (location, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let after_scheme = location.find("://").map_or(0, |at| at + 3);
        let end = location[after_scheme..].find("//").map_or(location.len(), |at| after_scheme + at);
        let (package, subfolder) = package_of(&location[..end], query)?;
        let subfolder = tidied(&Path::new(subfolder).join(location[end..].trim_start_matches('/')));
        if subfolder.starts_with("..") {
            return Err("the folder after `//` leads out of the package".into());
        }
        Ok(ModuleSource::Remote { package, subfolder })
    }
}

/// With the folder that a short form names after the repository.
fn package_of<'a>(location: &'a str, query: &str) -> Result<(Package, &'a str), String> {
    let is_name = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let parts: Vec<&str> = location.splitn(4, '/').collect();
    let package = match parts[..] {
        _ if let Some(url) = location.strip_prefix("git::") => Package::Git(format!("{}{query}", ssh_url(url))),
        _ if location.starts_with("git@") => Package::Git(format!("{}{query}", ssh_url(location))),
        [host, owner, name, ..] if GIT_HOSTS.contains(&host) => {
            let url = format!("https://{host}/{owner}/{}.git{query}", name.trim_end_matches(".git"));
            return Ok((Package::Git(url), parts.get(3).copied().unwrap_or_default()));
        }
        [_, _, _] if parts.iter().all(is_name) && query.is_empty() => {
            Package::Registry { host: None, path: location.into() }
        }
        [host, _, _, _]
            if host.contains('.') && parts[1..].iter().all(is_name) && !host.contains("::") && query.is_empty() =>
        {
            let own = Some(host.to_ascii_lowercase()).filter(|it| !PUBLIC_REGISTRIES.contains(&&**it));
            Package::Registry { host: own, path: parts[1..].join("/") }
        }
        ["http:" | "https:", "", ..] => Package::Http(format!("{location}{query}")),
        ["", ..] => Package::Other(format!("file://{location}{query}")),
        _ if location.contains("::") || location.contains("://") || parts[0].contains('.') && parts.len() > 1 => {
            Package::Other(format!("{location}{query}"))
        }
        _ => return Err("this is not a module's source; a folder's path begins with `./` or `../`".into()),
    };
    Ok((package, ""))
}

/// `USER@HOST:PATH` as a URL. Anything else is left as it is.
fn ssh_url(location: &str) -> String {
    match location.split_once(':').filter(|(login, path)| login.contains('@') && !path.starts_with("//")) {
        Some((login, path)) => format!("ssh://{login}/{}", path.trim_start_matches('/')),
        None => location.into(),
    }
}

/// As OpenTofu writes it in its list of installed modules.
impl fmt::Display for ModuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (package, subfolder) = match self {
            ModuleSource::Local(path) if path.starts_with("..") => return tidied(path).display().fmt(f),
            ModuleSource::Local(path) => return write!(f, "./{}", tidied(path).display()),
            ModuleSource::Remote { package, subfolder } => (package, subfolder),
        };
        let whole = match package {
            Package::Registry { host, path } => format!("{}/{path}", host.as_deref().unwrap_or(PUBLIC_REGISTRIES[0])),
            Package::Git(url) => format!("git::{url}"),
            Package::Http(url) | Package::Other(url) => url.clone(),
        };
        let (location, query) = whole.split_at(whole.find('?').unwrap_or(whole.len()));
        let divider = if subfolder.as_os_str().is_empty() { "" } else { "//" };
        write!(f, "{location}{divider}{}{query}", subfolder.display())
    }
}

/// `path` with no `.`, and with `..` only at its start. The file system is not asked, as OpenTofu does not ask it.
pub(crate) fn tidied(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}
