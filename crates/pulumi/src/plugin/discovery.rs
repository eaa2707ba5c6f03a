//! Finding the plugin of a package on this machine. Everything here blocks.

use std::cmp::Reverse;
use std::fs;
use std::path::{self, Path, PathBuf};

use semver::Version;

use crate::error::{Error, Result};
use crate::manifest::{Manifest, read_yaml};
use crate::runtime::{Language, Runtime};

/// What a plugin is started from.
pub(crate) enum Origin {
    Binary {
        file: PathBuf,
        /// Known only where its folder is named after it.
        version: Option<Version>,
    },
    /// Code in one of the SDKs' languages, beside a `PulumiPlugin.yaml`.
    Source(Box<Runtime>),
    /// The SDK of the project in the stack's folder. Its settings are the stack's whole configuration.
    Dynamic(Language),
}

/// Where to look, after the paths in a project's `Pulumi.yaml`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    /// Folders of binaries, such as those of `PATH`.
    pub(crate) path: Vec<PathBuf>,
    /// Folders of `resource-NAME-vVERSION`.
    pub(crate) folders: Vec<PathBuf>,
}

impl Origin {
    /// The plugin `name` in a folder, if it is there.
    pub(crate) fn in_folder(folder: &Path, name: &str, version: Option<Version>) -> Result<Option<Origin>> {
        let file = folder.join(binary_name(name));
        if file.is_file() {
            return Ok(Some(Origin::Binary { file, version }));
        }
        let Some((file, manifest)) = read_yaml(folder, "PulumiPlugin")? else { return Ok(None) };
        let in_yaml = || Error::unsupported("plugins that are written in YAML are not supported");
        let runtime = Runtime::of(&manifest["runtime"], folder, "").and_then(|runtime| runtime.ok_or_else(in_yaml));
        Ok(Some(Origin::Source(runtime.map_err(|error| error.at(folder.join(file).display()))?.into())))
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        match self {
            Origin::Binary { file, .. } => file.parent(),
            Origin::Source(runtime) => Some(&runtime.folder),
            Origin::Dynamic(_) => None,
        }
    }

    pub(crate) fn version(&self) -> Option<&Version> {
        if let Origin::Binary { version, .. } = self { version.as_ref() } else { None }
    }

    /// One whose version is not known was put there by the user, so it passes for any.
    pub(crate) fn is_of_version(&self, wanted: &str) -> bool {
        self.version().is_none_or(|own| own.to_string() == wanted.trim_start_matches('v'))
    }
}

impl Places {
    /// The plugin for a stack in `project_folder`. In the folders, that is the very version that is asked for, or else
    /// the highest that is compatible.
    pub(crate) fn find(&self, name: &str, version: Option<&str>, project_folder: &Path) -> Result<Option<Origin>> {
        // What is wrong with the manifest is for the program to report.
        if let Some(path) = Manifest::read(project_folder).ok().flatten().and_then(|it| it.path_of_plugin(name)) {
            let found = match path.is_file() {
                true => Some(Origin::Binary { file: path.clone(), version: None }),
                false => Origin::in_folder(&path, name, None)?,
            };
            return found.map(Some).ok_or_else(|| {
                Error::invalid(format_args!(
                    "Pulumi.yaml says that the plugin {name} is in {}, which has neither {} nor PulumiPlugin.yaml",
                    path.display(),
                    binary_name(name)
                ))
            });
        }
        let mut ambient = self.path.iter().filter_map(|folder| path::absolute(folder.join(binary_name(name))).ok());
        if let Some(file) = ambient.find(|file| file.is_file()) {
            return Ok(Some(Origin::Binary { file, version: None }));
        }
        let Ok(wanted) = version.map(|text| Version::parse(text.trim_start_matches('v'))).transpose() else {
            return Ok(None);
        };
        let mut installed = self.installed(name);
        installed.retain(|(_, it)| wanted.as_ref().is_none_or(|wanted| it.major == wanted.major && it >= wanted));
        installed.sort_by_key(|(_, version)| (Some(version) != wanted.as_ref(), Reverse(version.clone())));
        installed
            .into_iter()
            .find_map(|(folder, it)| Origin::in_folder(&folder, name, Some(it)).transpose())
            .transpose()
    }

    fn installed(&self, name: &str) -> Vec<(PathBuf, Version)> {
        let prefix = folder_name(name, "");
        let listings = self.folders.iter().filter_map(|folder| fs::read_dir(path::absolute(folder).ok()?).ok());
        let with_version = |entry: fs::DirEntry| {
            let version = Version::parse(entry.file_name().to_str()?.strip_prefix(&prefix)?).ok()?;
            // Pulumi leaves this beside a plugin that it has not finished installing.
            (!entry.path().with_added_extension("partial").exists()).then(|| (entry.path(), version))
        };
        listings.flatten().flatten().filter_map(with_version).collect()
    }
}

pub(crate) fn binary_name(name: &str) -> String {
    format!("pulumi-resource-{name}")
}

pub(crate) fn folder_name(name: &str, version: &str) -> String {
    format!("resource-{name}-v{version}")
}
