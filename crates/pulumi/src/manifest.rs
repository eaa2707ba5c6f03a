//! A folder's `Pulumi.yaml`, whatever its program is written in.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

use stepwright::{Map, Value};

use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::version;

#[derive(Clone)]
pub(crate) struct Manifest {
    /// Where the file is; absolute.
    pub(crate) root: PathBuf,
    /// The file's name.
    file: String,
    pub(crate) fields: Map,
}

impl Manifest {
    /// `None` if the folder has none. This blocks.
    pub(crate) fn read(folder: &Path) -> Result<Option<Manifest>> {
        let root = path::absolute(folder).map_err(Error::invalid)?;
        Ok(read_yaml(&root, "Pulumi")?.map(|(file, fields)| Manifest { root, file, fields }))
    }

    pub(crate) fn name(&self) -> Result<&str> {
        self.fields["name"].as_str().ok_or_else(|| Error::invalid("give the project a `name`").at(&self.file))
    }

    /// What runs the program; `None` if the file is itself the program.
    pub(crate) fn runtime(&self) -> Result<Option<Runtime>> {
        let main = self.fields["main"].as_str().unwrap_or_default();
        Runtime::of(&self.fields["runtime"], &self.root, main).map_err(|error| error.at(&self.file))
    }

    pub(crate) fn check_required_version(&self) -> Result<()> {
        let range = self.fields["requiredPulumiVersion"].as_str();
        range.map_or(Ok(()), version::require).map_err(|error| error.at(&self.file))
    }

    /// A warning for each thing that the file asks of Pulumi, and that Stepwright does not do.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        let ignored = [
            ("options.refresh", "a run refreshes only when it is asked to"),
            ("runtime.options.typechecker", "the program's types are not checked"),
        ];
        let is_set = |path: &str| {
            path.parse()
                .ok()
                .and_then(|path| Value::from(self.fields.clone()).at(&path))
                .is_some_and(|it| !it.is_null())
        };
        let set = ignored.into_iter().filter(move |(path, _)| is_set(path));
        set.map(|(path, effect)| format!("`{path}` in {} has no effect: {effect}", self.file))
    }

    /// Where the file says that a plugin is, under `plugins` or `packages`.
    pub(crate) fn path_of_plugin(&self, name: &str) -> Option<PathBuf> {
        let field = |value: &Value, key: &str| Some(value.as_map()?.get(key)?.clone());
        let providers = field(&self.fields["plugins"], "providers").unwrap_or_default();
        let listed = providers.children().find(|it| field(it, "name") == Some(name.into()));
        let is_path = |source: &Value| source.as_str().is_some_and(|it| it.starts_with(['.', '/']));
        let package = field(&self.fields["packages"], name).map(|it| field(&it, "source").unwrap_or(it));
        let path = listed.and_then(|it| field(it, "path")).or(package.filter(is_path))?;
        Some(self.root.join(path.as_str()?))
    }
}

/// The name and the content of `STEM.yaml` or `STEM.yml`, if there is one.
pub(crate) fn read_yaml(folder: &Path, stem: &str) -> Result<Option<(String, Map)>> {
    for file in [format!("{stem}.yaml"), format!("{stem}.yml")] {
        match fs::read_to_string(folder.join(&file)) {
            Ok(text) => {
                return stepwright_yaml::parse_pulumi_settings(&text, &file)
                    .map(|map| Some((file, map)))
                    .map_err(Error::invalid);
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::invalid(cause).at(file)),
        }
    }
    Ok(None)
}
