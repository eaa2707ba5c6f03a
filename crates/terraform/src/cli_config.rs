//! The settings that a machine has for OpenTofu or Terraform themselves, as in `~/.terraformrc`.

// Without the installer, only the overrides are used.
#![cfg_attr(not(feature = "install"), allow(dead_code))]

mod method;
mod syntax;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

pub(crate) use self::method::{Method, Place};
use self::syntax::{Fault, Item, Node};
use crate::address::Address;

/// Tokens, mirrors and overrides, from the CLI configuration of OpenTofu or Terraform.
///
/// ```
/// use stepwright_terraform::{CliConfig, Terraform};
///
/// let text = r#"provider_installation { dev_overrides { "acme/demo" = "/home/me/demo" } }"#;
/// let config = CliConfig::parse(text, ".tofurc")?;
/// let providers = Terraform::from_dir("plugins").cli_config(&config);
/// # Ok::<(), stepwright_terraform::CliConfigError>(())
/// ```
#[derive(Clone, Default)]
pub struct CliConfig {
    /// By host.
    pub(crate) tokens: HashMap<String, String>,
    /// The name and the arguments of a `credentials_helper`.
    pub(crate) helper: Option<(String, Vec<String>)>,
    /// By host and the name of a service: its URL, in place of what the host would say.
    pub(crate) services: HashMap<(String, String), String>,
    /// `None` without a `provider_installation`.
    pub(crate) methods: Option<Vec<Method>>,
    pub(crate) overrides: Vec<(Address, PathBuf)>,
    /// Where those tools find providers and helpers without being told to.
    pub(crate) usual_folders: Vec<PathBuf>,
}

/// A CLI configuration cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct CliConfigError(String);

impl CliConfig {
    /// Reads the files that OpenTofu would, and the variables `TF_TOKEN_HOST`. This blocks.
    pub fn load() -> Result<CliConfig, CliConfigError> {
        let path_in = |name: &str| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let (home, xdg) = (env::home_dir(), path_in("XDG_CONFIG_HOME").map(|it| it.join("opentofu")));
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let first = |paths: [Option<PathBuf>; 3]| paths.into_iter().flatten().find(|path| path.exists());
        let files: Vec<PathBuf> = match path_in("TF_CLI_CONFIG_FILE").or(path_in("TERRAFORM_CONFIG")) {
            Some(path) => path.exists().then_some(path).into_iter().collect(),
            None => {
                let main =
                    first([in_home(".tofurc"), in_home(".terraformrc"), xdg.as_ref().map(|it| it.join("tofurc"))]);
                main.into_iter().chain(files_in(first([in_home(".terraform.d"), xdg, None]))).collect()
            }
        };
        let mut config = CliConfig::default();
        for path in files {
            let text = fs::read_to_string(&path)
                .map_err(|cause| CliConfigError(format!("cannot read {}: {cause}", path.display())))?;
            config.add(&text, &path.display().to_string())?;
        }
        config.tokens.extend(tokens_in_environment());
        let data = path_in("XDG_DATA_HOME").or(in_home(".local/share"));
        let in_data = data.iter().flat_map(|it| [it.join("opentofu/plugins"), it.join("terraform/plugins")]);
        config.usual_folders = in_home(".terraform.d/plugins").into_iter().chain(in_data).collect();
        Ok(config)
    }

    /// Reads one file's text. Errors are said to be in `file_name`.
    pub fn parse(text: &str, file_name: &str) -> Result<CliConfig, CliConfigError> {
        let mut config = CliConfig::default();
        config.add(text, file_name).map(|()| config)
    }

    /// The source of each provider under `dev_overrides`, with the folder that stands in for it.
    pub fn dev_overrides(&self) -> impl Iterator<Item = (String, &Path)> {
        self.overrides.iter().map(|(address, folder)| (address.to_string(), &**folder))
    }

    fn add(&mut self, text: &str, file_name: &str) -> Result<(), CliConfigError> {
        let read = syntax::parse(text).and_then(|items| items.iter().try_for_each(|item| self.take(item)));
        read.map_err(|(line, problem)| CliConfigError(format!("{file_name}:{line}: {problem}")))
    }

    /// The other settings are about those tools' own caches and checks.
    fn take(&mut self, setting: &Item) -> Result<(), Fault> {
        let blocks = ["credentials", "credentials_helper", "host", "provider_installation"];
        if !blocks.contains(&&*setting.key) {
            return Ok(());
        }
        for item in inside(setting)? {
            let host = || item.key.to_ascii_lowercase().trim_end_matches(":443").to_owned();
            match (&*setting.key, &*item.key) {
                ("credentials", _) => self.tokens.extend(text_at(item, "token")?.map(|token| (host(), token))),
                ("credentials_helper", name) => self.helper = Some((name.into(), texts_at(item, "args")?)),
                ("host", _) => {
                    for service in field(item, "services")?.map(inside).transpose()?.unwrap_or_default() {
                        self.services.extend(text_of(service).ok().map(|url| ((host(), service.key.clone()), url)));
                    }
                }
                (_, "dev_overrides") => {
                    for provider in inside(item)? {
                        let address = provider.key.parse().map_err(|cause| (provider.line, format!("{cause}")))?;
                        self.overrides.push((address, text_of(provider)?.into()));
                    }
                }
                _ => self.methods.get_or_insert_default().push(method(item)?),
            }
        }
        Ok(())
    }
}

fn files_in(folder: Option<PathBuf>) -> Vec<PathBuf> {
    let paths = folder.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let is_config = |path: &PathBuf| [".tfrc", ".tfrc.json"].iter().any(|end| path.to_string_lossy().ends_with(end));
    let mut paths: Vec<PathBuf> = paths.filter(is_config).collect();
    paths.sort();
    paths
}

/// In the name of a variable, `_` stands for a dot and `__` for a dash.
fn tokens_in_environment() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, token)| {
        let host = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
        Some((host.to_ascii_lowercase(), token.into_string().ok().filter(|it| !it.is_empty())?))
    })
}

fn method(item: &Item) -> Result<Method, Fault> {
    let required = |key| text_at(item, key)?.ok_or_else(|| (item.line, format!("`{}` needs a `{key}`", item.key)));
    let place = match &*item.key {
        "direct" => Place::Direct,
        "network_mirror" => Place::NetworkMirror(required("url")?),
        "filesystem_mirror" => Place::Folder(required("path")?.into()),
        other => Place::Other(other.into()),
    };
    let (include, exclude) = (texts_at(item, "include")?, texts_at(item, "exclude")?);
    if let Some(pattern) = include.iter().chain(&exclude).find(|it| !(2..=3).contains(&it.split('/').count())) {
        return Err((item.line, format!("the pattern {pattern:?} must be [HOST/]NAMESPACE/NAME, with * for any")));
    }
    let retries = text_at(item, "download_retry_count")?.map(|count| count.parse()).transpose();
    let retries = retries.map_err(|_| (item.line, "`download_retry_count` must be a whole number".into()))?;
    let trusts_all_hashes = text_at(item, "trust_all_hashes")?.as_deref() == Some("true");
    Ok(Method { place, include, exclude, retries, trusts_all_hashes })
}

/// JSON may write a block as a list of them.
fn inside(item: &Item) -> Result<Vec<&Item>, Fault> {
    let blocks = if let Node::List(blocks) = &item.value { blocks } else { std::slice::from_ref(&item.value) };
    let items = blocks.iter().map(|block| if let Node::Block(items) = block { Some(items) } else { None });
    let items: Vec<_> = items.collect::<Option<_>>().ok_or_else(|| (item.line, "expected a block".into()))?;
    Ok(items.into_iter().flatten().collect())
}

fn field<'a>(block: &'a Item, key: &str) -> Result<Option<&'a Item>, Fault> {
    Ok(inside(block)?.into_iter().rfind(|item| item.key == key))
}

fn text_of(item: &Item) -> Result<String, Fault> {
    if let Node::Text(text) = &item.value { Ok(text.clone()) } else { Err((item.line, "expected a string".into())) }
}

fn text_at(block: &Item, key: &str) -> Result<Option<String>, Fault> {
    field(block, key)?.map(text_of).transpose()
}

fn texts_at(block: &Item, key: &str) -> Result<Vec<String>, Fault> {
    let Some(item) = field(block, key)? else { return Ok(Vec::new()) };
    let Node::List(nodes) = &item.value else { return Err((item.line, format!("`{key}` must be a list"))) };
    nodes.iter().map(|node| text_of(&Item { value: node.clone(), key: String::new(), line: item.line })).collect()
}

impl fmt::Debug for CliConfig {
    // It holds tokens, and a mirror's URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CliConfig").field("dev_overrides", &self.overrides).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"
        plugin_cache_dir = "${HOME}/cache"  # not ours
        credentials "App.Example:443" { token = "a\"b" }
        /* two
           lines */
        provider_installation {
          dev_overrides { "acme/demo" = "/dev/demo" }
          network_mirror { url = "https://m.example/" include = ["acme/*", "x.example/*/*",] exclude = ["acme/own"] }
          direct {} // the rest
        }"#;

    #[test]
    fn a_file_reads_alike_with_a_byte_order_mark_with_crlf_and_as_json() {
        let json = r#"{"credentials": {"app.example": {"token": "a\"b"}}, "provider_installation": [{
            "dev_overrides": {"acme/demo": "/dev/demo"},
            "network_mirror": [{"url": "https://m.example/", "include": ["acme/*", "x.example/*/*"], "exclude": ["acme/own"]}],
            "direct": {}}]}"#;
        for text in [FILE, &format!("\u{feff}{}", FILE.replace('\n', "\r\n")), json] {
            let config = CliConfig::parse(text, "rc").unwrap();
            assert_eq!(config.tokens["app.example"], "a\"b");
            assert_eq!(Vec::from_iter(config.dev_overrides()), [("acme/demo".into(), Path::new("/dev/demo"))]);
            let [mirror, direct] = &config.methods.unwrap()[..] else { panic!("there are two methods") };
            let sources = ["acme/a", "registry.terraform.io/acme/a", "x.example/b/c", "acme/own", "y.example/acme/a"];
            assert_eq!(sources.map(|it| mirror.serves(&it.parse().unwrap())), [true, true, true, false, false]);
            assert!(direct.place == Place::Direct);
        }
    }

    #[test]
    fn a_mistake_is_reported_at_its_line_and_no_token_is_quoted() {
        for (text, error) in [
            ("credentials \"a\" {\n token = “hunter2”\n}", "rc:2: expected a name, or a string in straight quotes"),
            ("credentials \"a\" {\n token = \"hunter2\n}", "rc:2: expected a string that ends on its line"),
            ("provider_installation {\n direct {}\n", "rc:3: expected `}`"),
            ("provider_installation {\n network_mirror {}\n}", "rc:2: `network_mirror` needs a `url`"),
            ("/* never closed", "rc:1: expected a name, or a string in straight quotes"),
            (&"a {".repeat(100), "rc:1: expected at most 20 levels of nesting"),
        ] {
            assert_eq!(CliConfig::parse(text, "rc").unwrap_err().to_string(), error);
        }
    }
}
