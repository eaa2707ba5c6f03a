//! The commands that run code written on one of Pulumi's SDKs: a program, its dynamic providers, or a plugin.

mod go;
mod node;
mod python;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use stepwright::provider::Environment;
use stepwright::{Map, Value};

use crate::error::{Error, Result};

/// How long a process may take to say its first line.
pub(crate) const START_LIMIT: Duration = Duration::from_secs(120);
/// What Pulumi calls the organization where there is none.
pub(crate) const ORGANIZATION: &str = "organization";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Node,
    Go,
}

impl Language {
    fn named(name: &str) -> Option<Language> {
        match name {
            "python" => Some(Language::Python),
            "nodejs" => Some(Language::Node),
            "go" => Some(Language::Go),
            _ => None,
        }
    }

    /// The language whose dynamic providers make up this package.
    pub(crate) fn of_package(package: &str) -> Option<Language> {
        Language::named(package.strip_prefix("pulumi-")?).filter(|language| *language != Language::Go)
    }
}

/// Some code, and how it is run.
#[derive(Clone)]
pub(crate) struct Runtime {
    language: Language,
    options: Map,
    /// Where its manifest is.
    root: PathBuf,
    /// Where it runs.
    pub(crate) folder: PathBuf,
    /// The file to run, or `.` for the folder's usual one.
    entry: PathBuf,
    built: go::Built,
    /// Of the run that it is for.
    environment: Environment,
}

/// What a program is told of its run.
pub(crate) struct Briefing {
    pub(crate) project: String,
    pub(crate) stack: String,
    pub(crate) is_preview: bool,
    pub(crate) parallel: usize,
    /// Of the monitor, which is the engine too.
    pub(crate) address: String,
}

impl Runtime {
    /// Reads a manifest's `runtime`, which is a name, or a name and options; `None` for YAML.
    pub(crate) fn of(runtime: &Value, root: &Path, main: &str) -> Result<Option<Runtime>> {
        let (name, options) = runtime.as_map().map_or((runtime, None), |map| (&map["name"], map["options"].as_map()));
        if name.is_null() || name.as_str() == Some("yaml") {
            return Ok(None);
        }
        let language = name.as_str().and_then(Language::named).ok_or_else(|| {
            Error::unsupported(format_args!(
                "the runtime {name} is not supported; only python, nodejs, go and yaml are"
            ))
        })?;
        let main = root.join(main);
        let (folder, entry) = match (main.parent(), main.file_name()) {
            (Some(folder), Some(file)) if !main.is_dir() => (folder.into(), file.into()),
            _ => (main.components().collect(), ".".into()),
        };
        let options = options.cloned().unwrap_or_default();
        let (built, environment) = Default::default();
        Ok(Some(Runtime { language, options, root: root.into(), folder, entry, built, environment }))
    }

    /// The same code, to be built and run in a run's environment.
    pub(crate) fn within(&self, environment: &Environment) -> Runtime {
        Runtime { environment: environment.clone(), ..self.clone() }
    }

    /// What the user should know of how it is run.
    pub(crate) fn warning(&self) -> Option<String> {
        python::about_toolchain(self)
    }

    /// The command that runs it as a program.
    pub(crate) async fn program(&self, briefing: &Briefing) -> Result<Command> {
        let mut command = match self.language {
            Language::Python => python::program(self, briefing)?,
            Language::Node => node::program(self, briefing).await?,
            Language::Go => go::program(self, briefing).await?,
        };
        command.current_dir(&self.folder);
        Ok(command)
    }

    /// The command that serves the dynamic providers of a language, with this program's SDK.
    pub(crate) async fn dynamic_providers(&self, language: Language, project: &str) -> Result<Command> {
        let mut command = match language {
            Language::Node => node::dynamic_providers(self).await?,
            _ => python::dynamic_providers(self)?,
        };
        command.env("PULUMI_PROJECT", project).env("PULUMI_NODEJS_PROJECT", project).current_dir(&self.folder);
        Ok(command)
    }

    /// The command that runs it as a plugin.
    pub(crate) async fn plugin(&self) -> Result<Command> {
        match self.language {
            Language::Python => python::plugin(self),
            Language::Node => node::plugin(self).await,
            Language::Go => go::executable(self).await,
        }
    }

    /// What each of its installed packages says of itself, in the form of a `pulumi-plugin.json`.
    #[cfg(feature = "install")]
    pub(crate) async fn descriptions_of_packages(&self) -> Result<Vec<Map>> {
        match self.language {
            Language::Python => python::descriptions_of_packages(self).await,
            Language::Node => node::descriptions_of_packages(self).await,
            Language::Go => go::descriptions_of_packages(self).await,
        }
    }

    /// The arguments that the launchers of Python and of Node both take.
    fn arguments(&self, briefing: &Briefing) -> Vec<std::ffi::OsString> {
        let Briefing { project, stack, is_preview, parallel, address } = briefing;
        let named = [
            format!("--monitor={address}"),
            format!("--engine={address}"),
            format!("--organization={ORGANIZATION}"),
            format!("--project={project}"),
            format!("--stack={stack}"),
            format!("--parallel={parallel}"),
        ];
        let flags = is_preview.then_some("--dry-run").into_iter().chain(["--root-directory"]).map(String::from);
        let paths = [&self.root, &self.entry].map(Into::into);
        named.into_iter().chain(flags).map(Into::into).chain(paths).collect()
    }
}

/// Keeps a process's gRPC calls to loopback away from any proxy that the environment names. Its other requests still use it.
pub(crate) fn bypass_proxies(command: &mut Command, environment: &Environment) {
    let others = ["no_grpc_proxy", "no_proxy"].into_iter().find_map(|name| environment.get(name)?.into_string().ok());
    let hosts = others.iter().map(String::as_str).filter(|it| !it.is_empty()).chain(["127.0.0.1", "localhost"]);
    command.env("no_grpc_proxy", hosts.collect::<Vec<_>>().join(","));
}

/// Runs a command to its end, and gives each line that it wrote, to either stream.
async fn output_of(command: Command, failure: &str) -> Result<Vec<String>> {
    let lines = std::sync::Arc::new(parking_lot::Mutex::new(Vec::<String>::new()));
    let heard = lines.clone();
    let launch = stepwright_plugin::Launch::new(command).on_line(move |line| heard.lock().push(line.into()));
    let status = launch.start().await.map_err(Error::invalid)?.wait().await;
    let lines = std::mem::take(&mut *lines.lock());
    match status.success() {
        true => Ok(lines),
        false => Err(Error::invalid(format_args!("{failure} ({status}):\n{}", lines.join("\n")))),
    }
}

/// The map in a JSON file; `None` if there is no such file, or it holds something else.
#[cfg(feature = "install")]
fn read_json(file: &Path) -> Option<Map> {
    Value::from_json(std::fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}')).ok()?.as_map().cloned()
}

#[cfg(feature = "install")]
fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
