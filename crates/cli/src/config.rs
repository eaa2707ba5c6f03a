//! A stack's configuration file, `Stepwright.STACK.yaml`, in which a secret is `{sealed: TEXT}`.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use stepwright::{ErrorKind, Map, Stack, Value};
use stepwright_yaml::{Keys, Problem, StackFile};

use crate::failure::{Context, Failure, Result};
use crate::render::remedy::command;
use crate::session::{cannot_write, read_file};

const SEALED: &str = "sealed";

pub(crate) struct ConfigFile {
    pub path: PathBuf,
    file: StackFile,
}

/// As with a program file, `.yml` does for `.yaml`.
pub(crate) fn file_name(folder: &Path, stack: &str) -> String {
    let [usual, short] = ["yaml", "yml"].map(|extension| format!("Stepwright.{stack}.{extension}"));
    if !folder.join(&usual).exists() && folder.join(&short).exists() { short } else { usual }
}

impl ConfigFile {
    pub(crate) fn read(stack: &Stack) -> Result<ConfigFile> {
        let name = file_name(stack.folder(), stack.name());
        let path = stack.folder().join(&name);
        let text = if path.exists() { read_file(&path)? } else { String::new() };
        Ok(ConfigFile { path, file: StackFile::parse(&text, &name)? })
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.file.values().contains(key)
    }

    pub(crate) fn locate(&self, problem: &Problem) -> Option<Problem> {
        self.file.locate(problem)
    }

    /// The value of a key that is in the file.
    pub(crate) async fn open(&self, stack: &Stack, key: &str) -> Result<Value> {
        let written = &self.file.values()[key];
        let Some(text) = sealed_text(written) else { return Ok(written.clone()) };
        stack.unseal(text).await.map_err(|error| {
            let is_wrong_key = error.kind() == ErrorKind::Secrets;
            let failure =
                Failure::from(error).advise(format_args!("that is the secret `{key}` in {}", self.path.display()));
            if !is_wrong_key {
                return failure;
            }
            let rekey = command(stack.name(), "state rekey");
            failure.advise(format_args!("if {rekey} was cut off, run it again just as before"))
        })
    }

    pub(crate) async fn open_all(&self, stack: &Stack) -> Result<Map> {
        let mut opened = Vec::new();
        for key in self.file.values().keys() {
            opened.push((key.clone(), self.open(stack, key).await?));
        }
        Ok(opened.into_iter().collect())
    }

    /// The values, with an empty secret in place of each that is sealed.
    pub(crate) fn without_secrets(&self) -> Map {
        let hidden = |value: &Value| if sealed_text(value).is_some() { Value::secret("") } else { value.clone() };
        self.file.values().map_values(|_, value| hidden(value))
    }

    pub(crate) async fn set(&mut self, stack: &Stack, key: &str, value: Value) -> Result {
        let stored = if value.is_secret() { Map::from([(SEALED, stack.seal(&value).await?)]).into() } else { value };
        Ok(self.file.set(key, stored)?)
    }

    pub(crate) fn set_keys(&mut self, keys: &Keys) -> Result {
        Ok(self.file.set_keys(keys)?)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Result {
        Ok(self.file.remove(key)?)
    }

    /// Replaces the file whole, since it may hold the only copy of a secret.
    pub(crate) fn save(&self) -> Result {
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |old| old.permissions());
        let write = || -> std::io::Result<()> {
            let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
            file.write_all(self.file.text().as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().context(cannot_write(&path))
    }
}

fn sealed_text(value: &Value) -> Option<&str> {
    value.as_map().filter(|map| map.len() == 1)?[SEALED].as_str()
}
