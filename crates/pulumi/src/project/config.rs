//! A stack's configuration: the project's defaults, then the stack's file, then the embedder's values.

use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwright::{Map, Value};

use super::{Project, read_yaml};
use crate::error::{Error, Result};
use crate::marks::{try_map_children, try_map_values};
use crate::passphrase::Cipher;
use crate::wire;

/// Pulumi's own settings that change what a deployment does, and so cannot be passed over.
const UNSUPPORTED: [&str; 2] = ["pulumi:autonaming", "pulumi:disable-default-providers"];

/// The ciphers opened so far. Opening one is slow, and a program runs several times.
pub(super) type Keys = Mutex<Vec<Arc<Cipher>>>;

/// Every value as text, secret or not, under `NAMESPACE:KEY`. This blocks.
pub(super) fn load(project: &Project, stack: &str) -> Result<Map> {
    let folder = project.root.join(project.manifest["stackConfigDir"].as_str().unwrap_or_default());
    let of_stack = match read_yaml(&folder, &format!("Pulumi.{stack}"))? {
        Some((file, settings)) => of_stack(project, &settings).map_err(|error| error.at(file))?,
        None => Map::new(),
    };
    let mut config = of_stack.merged(&project.given);
    // Old projects name a folder here.
    for (key, declared) in project.manifest["config"].as_map().into_iter().flat_map(Map::iter) {
        let key = qualified(&project.name, key);
        let (default, is_secret) = match declared {
            Value::Map(fields) => (fields.get("value").or(fields.get("default")), fields["secret"] == true.into()),
            value => (Some(value), false),
        };
        let value = config.get(&key).or(default).ok_or_else(|| {
            Error::invalid(format_args!("{key} has no value; set it in Pulumi.{stack}.yaml, or give it for this run"))
        })?;
        config = config.with(key, value.clone().secret_if(is_secret));
    }
    if let Some(key) = UNSUPPORTED.iter().find(|key| config.contains(key)) {
        return Err(Error::unsupported(format_args!("the setting {key} is not supported; remove it")));
    }
    let text = |value: &Value| if value.is_null() { String::new() } else { wire::text(value) };
    Ok(config.map_values(|_, value| Value::from(text(value)).secret_if(value.has_secret())))
}

fn of_stack(project: &Project, settings: &Map) -> Result<Map> {
    if !settings["environment"].is_null() {
        return Err(Error::unsupported("`environment` (Pulumi ESC) is not supported; put the values under `config`"));
    }
    let values = match &settings["config"] {
        Value::Null => return Ok(Map::new()),
        Value::Map(values) => try_map_values(values, |value| decrypted(value, project, settings))?,
        other => return Err(Error::invalid(format_args!("`config` must be a map, and is {}", other.describe()))),
    };
    Ok(values.iter().map(|(key, value)| (qualified(&project.name, key), value)).collect())
}

fn decrypted(value: &Value, project: &Project, settings: &Map) -> Result<Value> {
    match value.as_map().filter(|map| map.len() == 1).and_then(|map| map["secure"].as_str()) {
        Some(ciphertext) => Ok(Value::secret(cipher(project, settings)?.decrypt(ciphertext)?)),
        None => try_map_children(value, |child| decrypted(child, project, settings)),
    }
}

fn cipher(project: &Project, settings: &Map) -> Result<Arc<Cipher>> {
    let Some(salt) = settings["encryptionsalt"].as_str() else {
        return Err(Error::secrets(
            "only passphrase secrets are supported, and the file has no `encryptionsalt`; run `pulumi stack \
             change-secrets-provider passphrase`",
        ));
    };
    let mut keys = project.keys.lock();
    if let Some(known) = keys.iter().find(|cipher| cipher.salt == salt) {
        return Ok(known.clone());
    }
    let opened = Arc::new(Cipher::open(project.passphrase.as_deref().map(String::as_str), salt)?);
    keys.push(opened.clone());
    Ok(opened)
}

/// `NAMESPACE:KEY`, from that, from `KEY` alone, or from the old `NAMESPACE:config:KEY`.
pub(super) fn qualified(project: &str, key: &str) -> String {
    let (namespace, name) = key.split_once(':').unwrap_or((project, key));
    format!("{namespace}:{}", name.strip_prefix("config:").unwrap_or(name))
}

/// Hands the configuration to an SDK's process.
pub(crate) fn pass(config: &Map, command: &mut Command) {
    let secret_keys = config.iter().filter(|(_, value)| value.has_secret()).map(|(key, _)| key.clone());
    command.env("PULUMI_CONFIG", config.map_values(|_, value| wire::text(value).into()).to_string());
    command.env("PULUMI_CONFIG_SECRET_KEYS", Value::list(secret_keys).to_string());
}
