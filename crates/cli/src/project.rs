//! Which program a folder holds, and which plugins serve it.

use std::path::{Path, PathBuf};

use stepwright::provider::Package;
use stepwright::{EngineBuilder, Map, Program};
use stepwright_builtin::Builtin;
use stepwright_pulumi::Pulumi;
use stepwright_terraform::Terraform;
use stepwright_yaml::{LoadError, ProgramFile};

use crate::failure::{Failure, Result};
use crate::session::{Session, variable};

/// A folder's program, of which only the name has been read. The rest may be wrong.
pub(crate) struct Project {
    pub name: String,
    path: PathBuf,
    runtime: Option<String>,
    /// `--parallel`, which an SDK is told of.
    pub parallel: Option<usize>,
}

/// A program that is ready to run.
pub(crate) struct Loaded {
    pub program: Program,
    /// Where diagnostics find their place.
    pub file: Option<ProgramFile>,
}

/// A program file, and what is wrong with the configuration that it was given.
pub(crate) struct ConfigMismatch {
    pub error: LoadError,
    pub file: ProgramFile,
}

impl Project {
    pub(crate) fn find(folder: &Path) -> Result<Project> {
        let path = ProgramFile::find(folder).ok_or_else(|| {
            Failure::new(format_args!("there is no Stepwright.yaml or Pulumi.yaml in {}", folder.display()))
                .advise("write one, or name the program's folder with `-C DIR`")
        })?;
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        let project = stepwright_yaml::Project::load(&path)?;
        Ok(Project { name: project.name, path, runtime: project.runtime, parallel: None })
    }

    /// The program file; `None` for a program in another language.
    pub(crate) fn file(&self) -> Result<Option<ProgramFile>> {
        Ok(self.runtime.is_none().then(|| ProgramFile::load(&self.path)).transpose()?)
    }

    fn sdk(&self) -> Result<stepwright_pulumi::Project> {
        let project = stepwright_pulumi::Project::load(self.path.with_file_name(".")).map_err(Failure::new)?;
        project
            .ok_or_else(|| Failure::new(format_args!("{}: only a Pulumi.yaml may name a runtime", self.path.display())))
    }

    pub(crate) fn packages(&self, folder: &Path) -> Result<Vec<Package>> {
        self.file()?.map_or_else(|| Ok(self.sdk()?.packages()), |file| Ok(file.packages(folder)))
    }

    /// The inner error is that of a sound program file whose configuration does not fit it.
    pub(crate) fn load(&self, config: &Map) -> Result<std::result::Result<Loaded, ConfigMismatch>> {
        if let Some(file) = self.file()? {
            return Ok(match file.program(config) {
                Ok(program) => Ok(Loaded { program, file: Some(file) }),
                Err(error) => Err(ConfigMismatch { error, file }),
            });
        }
        let project = config.iter().fold(self.sdk()?, |project, (key, value)| project.config(key, value));
        let project = pulumi_passphrase()?.into_iter().fold(project, stepwright_pulumi::Project::passphrase);
        let project = self.parallel.into_iter().fold(project, stepwright_pulumi::Project::parallel);
        Ok(Ok(Loaded { program: project.program(), file: None }))
    }
}

pub(crate) fn with_providers(engine: EngineBuilder, session: &Session) -> EngineBuilder {
    engine.provider(Builtin::PACKAGE, Builtin).plugins(Pulumi::new(terraform(session)).usual_dir())
}

/// What opens the secrets in Pulumi's own files.
pub(crate) fn pulumi_passphrase() -> Result<Option<String>> {
    Ok(variable("PULUMI_CONFIG_PASSPHRASE")?.or(variable("STEPWRIGHT_PASSPHRASE")?))
}

pub(crate) fn terraform(session: &Session) -> Terraform {
    let folders = session.plugin_dirs.iter().cloned().chain(plugin_cache());
    let plugins = folders.fold(Terraform::default(), Terraform::dir);
    cache("schemas").into_iter().fold(plugins, Terraform::schema_cache)
}

/// The folder that `install` fills.
pub(crate) fn plugin_cache() -> Option<PathBuf> {
    cache("plugins")
}

fn cache(part: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("stepwright").join(part))
}
