//! The list of installed modules, which `tofu init` keeps too.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stepwright_hcl::Errors;
use stepwright_terraform::for_modules::allows;

use crate::Inputs;
use crate::files::unreadable;
use crate::source::{ModuleSource, Package};

const FILE_NAME: &str = "modules.json";

/// Where modules are installed, from the root module's folder.
pub(crate) fn modules_folder(inputs: &Inputs) -> PathBuf {
    inputs.in_data_folder("modules")
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Manifest {
    pub modules: Vec<Record>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Record {
    /// The names of the calls that lead to it, joined by dots.
    pub key: String,
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// From the root module's folder.
    pub dir: PathBuf,
}

impl Manifest {
    pub(crate) fn read(root: &Path, inputs: &Inputs) -> Result<Manifest, Errors> {
        let path = root.join(modules_folder(inputs)).join(FILE_NAME);
        match std::fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Manifest::default()),
            read => {
                read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(|cause| unreadable(&path, &cause))
            }
        }
    }

    /// What is installed for the call with this `key`, if that is what the call asks for.
    pub(crate) fn find(&self, key: &str, source: &ModuleSource, constraint: Option<&str>) -> Option<&Record> {
        let record = self.modules.iter().find(|record| record.key == key)?;
        let is_same_source = match (record.source.parse().ok()?, source) {
            // OpenTofu rewrites some of these in ways of its own, and then says which getter it chose.
            (
                ModuleSource::Remote { package: Package::Other(rewritten), .. },
                ModuleSource::Remote { package: Package::Other(text), .. },
            ) if !text.contains("::") && !text.contains("://") => {
                text.split(['/', '.', '?']).all(|word| rewritten.contains(word))
            }
            (installed, wanted) => installed == *wanted,
        };
        let is_allowed = constraint.is_none_or(|it| record.version.as_ref().is_some_and(|version| allows(it, version)));
        (is_same_source && is_allowed).then_some(record)
    }
}

#[cfg(feature = "install")]
impl Manifest {
    /// Drops the record of a call, and those of the calls within it.
    pub(crate) fn remove(&mut self, key: &str) {
        self.modules.retain(|record| record.key != key && !record.key.starts_with(&format!("{key}.")));
    }

    /// The records of just the modules in `tree`. OpenTofu needs those of the local ones too.
    pub(crate) fn of_tree(&self, tree: &crate::tree::Tree) -> Manifest {
        let record = |called: &crate::tree::Called| match &called.source {
            Some(ModuleSource::Remote { .. }) => self.modules.iter().find(|record| record.key == called.key()).cloned(),
            local => {
                let dir = if called.path.as_os_str().is_empty() { ".".into() } else { called.path.clone() };
                Some(Record {
                    key: called.key(),
                    source: local.as_ref().map(ToString::to_string).unwrap_or_default(),
                    version: None,
                    dir,
                })
            }
        };
        Manifest { modules: tree.modules.iter().filter_map(record).collect() }
    }

    pub(crate) fn write(&self, root: &Path, inputs: &Inputs) -> std::io::Result<()> {
        let folder = root.join(modules_folder(inputs));
        std::fs::create_dir_all(&folder)?;
        let draft = folder.join(format!("{FILE_NAME}.{}", std::process::id()));
        std::fs::write(&draft, serde_json::to_vec(self)?)?;
        std::fs::rename(draft, folder.join(FILE_NAME))
    }
}
