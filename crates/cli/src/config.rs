//! A stack's configuration file, `Stepwright.STACK.yaml`, in which a secret is `{sealed: TEXT}`.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use stepwright::{Map, Stack, Value};
use stepwright_yaml::{parse_values, values_text};

use crate::failure::{Context, Failure, Result};
use crate::session::{cannot_write, read_file};

const SECTION: &str = "config";
const SEALED: &str = "sealed";

pub(crate) struct ConfigFile {
    pub path: PathBuf,
    /// As they are written: secrets are still sealed.
    pub values: Map,
    /// The file's whole-line comments, which saving keeps at its top.
    comments: String,
}

impl ConfigFile {
    pub(crate) fn read(stack: &Stack) -> Result<ConfigFile> {
        let name = format!("Stepwright.{}.yaml", stack.name());
        let path = stack.folder().join(&name);
        let text = if path.exists() {
            read_file(&path)?
        } else {
            return Ok(ConfigFile { path, values: Map::new(), comments: String::new() });
        };
        let root = parse_values(&text, &name)?;
        let section = &root[SECTION];
        if !root.without(SECTION).is_empty() || !(section.is_null() || section.as_map().is_some()) {
            return Err(Failure::new(format_args!("{name}: expected only `{SECTION}:`, with a map of keys under it")));
        }
        let comments = text.lines().filter(|line| line.starts_with('#')).flat_map(|line| [line, "\n"]).collect();
        Ok(ConfigFile { path, values: section.as_map().cloned().unwrap_or_default(), comments })
    }

    /// The value of a key that is in the file.
    pub(crate) async fn open(&self, stack: &Stack, key: &str) -> Result<Value> {
        let Some(text) = sealed_text(&self.values[key]) else { return Ok(self.values[key].clone()) };
        stack.unseal(text).await.map_err(|error| {
            Failure::from(error).advise(format_args!("that is the secret `{key}` in {}", self.path.display()))
        })
    }

    pub(crate) async fn open_all(&self, stack: &Stack) -> Result<Map> {
        let mut opened = Vec::new();
        for key in self.values.keys() {
            opened.push((key.clone(), self.open(stack, key).await?));
        }
        Ok(opened.into_iter().collect())
    }

    /// The values, with an empty secret in place of each that is sealed.
    pub(crate) fn without_secrets(&self) -> Map {
        self.values.map_values(|_, value| sealed_text(value).map_or_else(|| value.clone(), |_| Value::secret("")))
    }

    pub(crate) async fn set(&mut self, stack: &Stack, key: &str, value: Value) -> Result {
        let stored = if value.is_secret() { Map::from([(SEALED, stack.seal(&value).await?)]).into() } else { value };
        self.values = self.values.with(key, stored);
        Ok(())
    }

    /// Replaces the file whole, since it may hold the only copy of a secret.
    pub(crate) fn save(&self) -> Result {
        let text = self.comments.clone() + &values_text(&Map::from([(SECTION, self.values.clone())]));
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |old| old.permissions());
        let write = || -> std::io::Result<()> {
            let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().context(cannot_write(&path))
    }
}

fn sealed_text(value: &Value) -> Option<&str> {
    value.as_map().filter(|map| map.len() == 1)?[SEALED].as_str()
}
