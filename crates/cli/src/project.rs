//! Which program a folder holds, and which plugins serve it.

use std::path::{Path, PathBuf};

use stepwright::{EngineBuilder, Map, Program, Severity};
use stepwright_builtin::Builtin;
use stepwright_modules::RootModule;
use stepwright_pulumi::{Pulumi, StackConfig};
use stepwright_store::Backends;
use stepwright_store::KeyCommands;
use stepwright_terraform::Terraform;
use stepwright_yaml::{Keys, LoadError, ProgramFile};

use crate::failure::{Failure, Result};
use crate::render::note::Note;
use crate::session::{Session, variable};
use crate::storage::passphrase;

/// The project of a Terraform configuration that has no program file.
const UNNAMED: &str = "main";
const HCL: &str = "hcl";

/// A folder's program, of which only the name has been read. The rest may be wrong.
#[derive(Clone)]
pub(crate) struct Project {
    pub name: String,
    language: Language,
    /// `--parallel`, which an SDK is told of.
    pub parallel: Option<usize>,
}

/// With the path of the program file.
#[derive(Clone)]
enum Language {
    Yaml(PathBuf),
    Sdk(PathBuf),
    Hcl(Option<PathBuf>),
}

/// A program that is ready to run.
pub(crate) struct Loaded {
    pub program: Program,
    pub text: Option<ProgramText>,
}

/// Where diagnostics find their place.
#[derive(Clone)]
pub(crate) enum ProgramText {
    Yaml(ProgramFile),
    Hcl(RootModule),
}

/// A program file, and what is wrong with the configuration that it was given.
pub(crate) struct ConfigMismatch {
    pub error: LoadError,
    pub file: ProgramFile,
}

impl Project {
    pub(crate) fn find(folder: &Path) -> Result<Project> {
        let Some(path) = ProgramFile::find(folder) else {
            if RootModule::is_in(folder) {
                return Ok(Project { name: UNNAMED.into(), language: Language::Hcl(None), parallel: None });
            }
            let absence = format!("there is no Stepwright.yaml or Pulumi.yaml in {}", folder.display());
            return Err(Failure::new(format_args!("{absence}, and no Terraform file"))
                .advise("write one, or name the program's folder with `-C DIR`"));
        };
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        let project = stepwright_yaml::Project::load(&path)?;
        let language = match project.runtime.as_deref() {
            None => Language::Yaml(path),
            Some(HCL) => stepwright_yaml::Project::load_alone(&path).map(|_| Language::Hcl(Some(path)))?,
            Some(_) => Language::Sdk(path),
        };
        Ok(Project { name: project.name, language, parallel: None })
    }

    /// Whether the program is a Terraform configuration.
    pub(crate) fn is_hcl(&self) -> bool {
        matches!(self.language, Language::Hcl(_))
    }

    pub(crate) fn is_yaml(&self) -> bool {
        matches!(self.language, Language::Yaml(_))
    }

    /// Whether its user chose its name.
    pub(crate) fn is_named(&self) -> bool {
        !matches!(self.language, Language::Hcl(None))
    }

    /// The program file; `None` for a program in another language.
    pub(crate) fn file(&self) -> Result<Option<ProgramFile>> {
        let Language::Yaml(path) = &self.language else { return Ok(None) };
        Ok(Some(ProgramFile::load(path)?))
    }

    /// The Pulumi project; `None` unless the program is written on an SDK.
    pub(crate) fn sdk(&self) -> Result<Option<stepwright_pulumi::Project>> {
        let Language::Sdk(path) = &self.language else { return Ok(None) };
        let project = stepwright_pulumi::Project::load(path.with_file_name(".")).map_err(Failure::new)?;
        let misnamed = || Failure::new(format_args!("{}: only a Pulumi.yaml may name this runtime", path.display()));
        project.ok_or_else(misnamed).map(Some)
    }

    /// Loads a program in YAML or on an SDK. The inner error is that of a sound program file whose configuration does
    /// not fit it.
    pub(crate) fn load(&self, stack: &str, config: &Map) -> Result<std::result::Result<Loaded, ConfigMismatch>> {
        if let Language::Yaml(path) = &self.language {
            let file = ProgramFile::load(path)?;
            let is_given = |key: &str| config.contains(key.strip_prefix(&format!("{}:", self.name)).unwrap_or(key));
            let below = pulumi_stack_file(path, &file, stack)?.filtered(|key, _| !is_given(key));
            return Ok(match file.program(&below.merged(config)) {
                Ok(program) => Ok(Loaded { program, text: Some(ProgramText::Yaml(file)) }),
                Err(error) => Err(ConfigMismatch { error, file }),
            });
        }
        let project = self.sdk()?.expect("a Terraform configuration is loaded with its variables");
        let project = config.iter().fold(project, |project, (key, value)| project.config(key, value));
        let project = pulumi_passphrase()?.into_iter().fold(project, stepwright_pulumi::Project::passphrase);
        let project = self.parallel.into_iter().fold(project, stepwright_pulumi::Project::parallel);
        Ok(Ok(Loaded { program: project.program(), text: None }))
    }
}

/// What `Pulumi.STACK.yaml` gives a program that is in a `Pulumi.yaml`.
fn pulumi_stack_file(path: &Path, file: &ProgramFile, stack: &str) -> Result<Map> {
    let is_pulumis = path.file_stem().is_some_and(|stem| stem == "Pulumi");
    let files = is_pulumis.then(|| StackConfig::load(path.with_file_name("."))).transpose().map_err(Failure::new)?;
    let Some(files) = files.flatten() else { return Ok(Map::new()) };
    let values =
        pulumi_passphrase()?.into_iter().fold(files, StackConfig::passphrase).values(stack).map_err(Failure::new)?;
    Ok(values.filtered(|key, _| {
        let namespace = key.split(':').next().unwrap_or_default();
        // As under Pulumi, a value that the program has no use for is no error.
        let is_unused =
            key != "pulumi:tags" && (namespace == "pulumi" || (namespace == file.name() && !file.has_config(key)));
        if is_unused {
            Note::new(Severity::Warning, format_args!("`{key}` in Pulumi.{stack}.yaml has no effect on this program"))
                .tell();
        }
        !is_unused && namespace != "pulumi"
    }))
}

pub(crate) fn with_providers(engine: EngineBuilder, session: &Session) -> EngineBuilder {
    engine.provider(Builtin::PACKAGE, Builtin).plugins(plugins(session))
}

pub(crate) fn plugins(session: &Session) -> Pulumi {
    cache("schemas").into_iter().fold(Pulumi::new(session.terraform.clone()).usual_dir(), Pulumi::schema_cache)
}

/// What opens the secrets in Pulumi's own files.
pub(crate) fn pulumi_passphrase() -> Result<Option<String>> {
    Ok(variable("PULUMI_CONFIG_PASSPHRASE")?.or(variable("STEPWRIGHT_PASSPHRASE")?))
}

pub(crate) fn terraform(plugin_dirs: &[PathBuf], keys: Option<Keys>, folder: &Path) -> Result<Terraform> {
    let folders = plugin_dirs.iter().cloned().chain(plugin_cache());
    let plugins = folders.fold(Terraform::default(), Terraform::dir);
    let plugins = cache("schemas").into_iter().fold(plugins, Terraform::schema_cache);
    let backends = match keys {
        Some(Keys::Commands { wrap, unwrap, .. }) => {
            Backends::new().also_open_with(KeyCommands::new(wrap, unwrap).in_folder(folder))
        }
        _ => Backends::new(),
    };
    Ok(passphrase()?.into_iter().fold(backends, Backends::also_open_with).add_to(plugins))
}

/// The folder that `install` fills.
pub(crate) fn plugin_cache() -> Option<PathBuf> {
    cache("plugins")
}

fn cache(part: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("stepwright").join(part))
}
