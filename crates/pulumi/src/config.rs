//! A stack's configuration, as Pulumi's files give it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::{Map, Value};
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::manifest::{Manifest, read_yaml};
use crate::marks::try_map_values;
use crate::passphrase::Cipher;
use crate::wire;

/// It changes the names of real objects, and so cannot be passed over.
const AUTONAMING: &str = "pulumi:autonaming";

/// The files `Pulumi.STACK.yaml` of a project. A [`Project`](crate::Project) reads them by itself; this is for a program
/// in YAML.
///
/// ```
/// # fn main() -> Result<(), stepwright::BoxError> {
/// # let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("Pulumi.yaml"), "name: site\nruntime: yaml")?;
/// std::fs::write(folder.path().join("Pulumi.dev.yaml"), "config: {replicas: 3}")?;
/// let files = stepwright_pulumi::StackConfig::load(&folder)?.ok_or("not a Pulumi project")?;
/// assert_eq!(files.values("dev")?["site:replicas"], 3.into());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct StackConfig {
    manifest: Manifest,
    passphrase: Option<Zeroizing<String>>,
    /// The ciphers opened so far. Opening one is slow, and a program runs several times.
    ciphers: Arc<Mutex<Vec<Arc<Cipher>>>>,
}

impl StackConfig {
    /// Those of the project in a folder; `None` if it has no `Pulumi.yaml`. This blocks while it reads that.
    pub fn load(folder: impl AsRef<Path>) -> Result<Option<StackConfig>> {
        Ok(Manifest::read(folder.as_ref())?.map(StackConfig::of))
    }

    pub(crate) fn of(manifest: Manifest) -> StackConfig {
        StackConfig { manifest, passphrase: None, ciphers: Arc::default() }
    }

    /// Opens `secure:` values with this.
    #[must_use]
    pub fn passphrase(self, passphrase: impl Into<String>) -> StackConfig {
        StackConfig { passphrase: Some(passphrase.into().into()), ciphers: Arc::default(), ..self }
    }

    /// The values in one stack's file, each under `NAMESPACE:KEY`; none if there is no file. Those of a provider are text,
    /// as Pulumi gives them. This blocks.
    pub fn values(&self, stack: &str) -> Result<Map> {
        let folder = self.manifest.root.join(self.manifest.fields["stackConfigDir"].as_str().unwrap_or_default());
        let Some((file, settings)) = read_yaml(&folder, &format!("Pulumi.{stack}"))? else { return Ok(Map::new()) };
        self.values_in(&settings).map_err(|error| error.at(file))
    }

    /// The project's defaults, then the stack's file, then what is `given`. Every value is text, secret or not.
    pub(crate) fn for_an_sdk(&self, stack: &str, given: &Map) -> Result<Map> {
        let mut config = self.values(stack)?.merged(given);
        // Old projects name a folder here.
        for (key, declared) in self.manifest.fields["config"].as_map().into_iter().flat_map(Map::iter) {
            let key = qualified(self.manifest.name()?, key);
            let (default, is_secret) = match declared {
                Value::Map(fields) => (fields.get("value").or(fields.get("default")), fields["secret"] == true.into()),
                value => (Some(value), false),
            };
            let value = config.get(&key).or(default).ok_or_else(|| {
                Error::invalid(format_args!(
                    "{key} has no value; set it in Pulumi.{stack}.yaml, or give it for this run"
                ))
            })?;
            config = config.with(key, value.clone().secret_if(is_secret));
        }
        Ok(supported(config)?.map_values(|_, value| as_text(value)))
    }

    fn values_in(&self, settings: &Map) -> Result<Map> {
        if settings["environment"].as_str().is_some() || settings["environment"].children().next().is_some() {
            return Err(Error::unsupported(
                "`environment` (Pulumi ESC) is not supported; put the values under `config`",
            ));
        }
        let values = match &settings["config"] {
            Value::Null => return Ok(Map::new()),
            Value::Map(values) => try_map_values(values, |value| self.decrypted(value, settings))?,
            other => return Err(Error::invalid(format_args!("`config` must be a map, and is {}", other.describe()))),
        };
        let project = self.manifest.name()?;
        let values: Map = values.iter().map(|(key, value)| (qualified(project, key), value)).collect();
        let is_own = |key: &str| key.split(':').next() == Some(project);
        supported(values.map_values(|key, value| if is_own(key) { value.clone() } else { as_text(value) }))
    }

    fn decrypted(&self, value: &Value, settings: &Map) -> Result<Value> {
        match value.as_map().filter(|map| map.len() == 1).and_then(|map| map["secure"].as_str()) {
            Some(ciphertext) => Ok(Value::secret(self.cipher(settings)?.decrypt(ciphertext)?)),
            None => value.try_map_children(|child| self.decrypted(child, settings)),
        }
    }

    fn cipher(&self, settings: &Map) -> Result<Arc<Cipher>> {
        let Some(salt) = settings["encryptionsalt"].as_str() else {
            return Err(Error::secrets(
                "only passphrase secrets are supported, and the file has no `encryptionsalt`; run `pulumi stack \
                 change-secrets-provider passphrase`",
            ));
        };
        let mut ciphers = self.ciphers.lock();
        if let Some(known) = ciphers.iter().find(|cipher| cipher.salt == salt) {
            return Ok(known.clone());
        }
        let opened = Arc::new(Cipher::open(self.passphrase.as_deref().map(String::as_str), salt)?);
        ciphers.push(opened.clone());
        Ok(opened)
    }
}

impl fmt::Debug for StackConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StackConfig").field("root", &self.manifest.root).finish_non_exhaustive()
    }
}

fn as_text(value: &Value) -> Value {
    Value::from(if value.is_null() { String::new() } else { wire::text(value) }).secret_if(value.has_secret())
}

fn supported(config: Map) -> Result<Map> {
    match config.contains(AUTONAMING) {
        true => Err(Error::unsupported(format_args!("the setting {AUTONAMING} is not supported; remove it"))),
        false => Ok(config),
    }
}

/// `NAMESPACE:KEY`, from that, from `KEY` alone, or from the old `NAMESPACE:config:KEY`.
pub(crate) fn qualified(project: &str, key: &str) -> String {
    let (namespace, name) = key.split_once(':').unwrap_or((project, key));
    format!("{namespace}:{}", name.strip_prefix("config:").unwrap_or(name))
}

/// The configuration as the protocol has it: every value in plain text, and the keys of those that are secret.
pub(crate) fn revealed(config: &Map) -> (BTreeMap<String, String>, Vec<String>) {
    let secret_keys = config.iter().filter(|(_, value)| value.has_secret()).map(|(key, _)| key.to_string());
    (config.iter().map(|(key, value)| (key.to_string(), wire::text(value))).collect(), secret_keys.collect())
}

/// Hands the configuration to an SDK's process.
pub(crate) fn pass(config: &Map, command: &mut Command) {
    let (values, secret_keys) = revealed(config);
    command.env("PULUMI_CONFIG", Map::from_iter(values).to_string());
    command.env("PULUMI_CONFIG_SECRET_KEYS", Value::list(secret_keys).to_string());
}
