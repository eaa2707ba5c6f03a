//! The commands that run a program, and its dynamic providers.

use std::env;
use std::process::Command;
use std::time::Duration;

use stepwright::{Context, Map, Value};
use stepwright_plugin::Launch;

use super::Project;
use crate::error::{Error, Result};

/// How long a process may take to say its first line.
pub(crate) const START_LIMIT: Duration = Duration::from_secs(120);
/// What Pulumi calls the organization where there is none.
const ORGANIZATION: &str = "organization";
/// The SDK colours the stack of an uncaught error. That takes Node 20 a minute, and diagnostics are plain text.
const NO_COLOURS: &str = "data:text/javascript,import util from 'node:util'; util.inspect = new Proxy(util.inspect, { \
    apply: (inspect, _, [value, options, ...rest]) => \
        inspect(value, options && options.colors && { ...options, colors: false } || options, ...rest) });";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Node,
}

impl Language {
    fn named(name: &str) -> Option<Language> {
        match name {
            "python" => Some(Language::Python),
            "nodejs" => Some(Language::Node),
            _ => None,
        }
    }

    /// The language whose dynamic providers make up this package.
    pub(crate) fn of_package(package: &str) -> Option<Language> {
        Language::named(package.strip_prefix("pulumi-")?)
    }
}

#[derive(Clone)]
pub(super) struct Runtime {
    language: Language,
    options: Map,
}

impl Runtime {
    /// Reads `runtime`, which is a name, or a name and options; `None` for a YAML program.
    pub(super) fn of(runtime: &Value) -> Result<Option<Runtime>> {
        let (name, options) = runtime.as_map().map_or((runtime, None), |map| (&map["name"], map["options"].as_map()));
        if name.is_null() || name.as_str() == Some("yaml") {
            return Ok(None);
        }
        let language = name.as_str().and_then(Language::named).ok_or_else(|| {
            Error::unsupported(format_args!("the runtime {name} is not supported; only python, nodejs and yaml are"))
        })?;
        Ok(Some(Runtime { language, options: options.cloned().unwrap_or_default() }))
    }
}

impl Project {
    /// The command that runs the program against the monitor at `address`.
    pub(crate) async fn program_command(&self, cx: &Context, address: &str) -> Result<Command> {
        let mut command = self.interpreter(self.runtime.language)?;
        match self.runtime.language {
            Language::Python => command.args(["-c", include_str!("launch.py")]),
            Language::Node => {
                command.args(["--import", NO_COLOURS, &self.node_script("run").await?, "--pwd"]).arg(&self.folder)
            }
        };
        command
            .args(["--monitor", address, "--engine", address, "--organization", ORGANIZATION])
            .arg(format!("--project={}", cx.stack().project()))
            .arg(format!("--stack={}", cx.stack().name()))
            .args(["--parallel", &self.parallel.to_string()])
            .args(cx.is_preview().then_some("--dry-run"))
            .arg("--root-directory")
            .args([&self.root, &self.entry]);
        Ok(command)
    }

    /// The command that serves the dynamic providers of a language.
    pub(crate) async fn dynamic_command(&self, language: Language) -> Result<Command> {
        let mut command = self.interpreter(language)?;
        match language {
            Language::Python => command.args(["-m", "pulumi.dynamic"]),
            Language::Node => command.arg(self.node_script("dynamic-provider").await?),
        };
        command.env("PULUMI_PROJECT", &self.name).env("PULUMI_NODEJS_PROJECT", &self.name);
        Ok(command)
    }

    fn interpreter(&self, language: Language) -> Result<Command> {
        let mut command = if language == Language::Python { self.python()? } else { self.node() };
        command.current_dir(&self.folder);
        Ok(command)
    }

    fn python(&self) -> Result<Command> {
        let options = &self.runtime.options;
        let is_managed = matches!(options["toolchain"].as_str(), Some("uv" | "poetry"));
        let usual = (is_managed && self.root.join(".venv").is_dir()).then_some(".venv");
        let mut command = Command::new(env::var_os("PULUMI_PYTHON_CMD").unwrap_or_else(|| "python3".into()));
        if let Some(virtualenv) = options["virtualenv"].as_str().or(usual).map(|folder| self.root.join(folder)) {
            let tools = virtualenv.join("bin");
            if !tools.join("python").exists() {
                return Err(Error::invalid(format_args!(
                    "there is no virtual environment at {}; make it, and install the program's requirements in it",
                    virtualenv.display()
                )));
            }
            command = Command::new(tools.join("python"));
            let inherited = env::var_os("PATH").unwrap_or_default();
            let path =
                env::join_paths([tools].into_iter().chain(env::split_paths(&inherited))).map_err(Error::invalid)?;
            command.env("VIRTUAL_ENV", virtualenv).env("PATH", path);
        }
        command.arg("-u");
        Ok(command)
    }

    fn node(&self) -> Command {
        let (options, mut command) = (&self.runtime.options, Command::new("node"));
        command.args(options["nodeargs"].as_str().unwrap_or_default().split_whitespace());
        if options["typescript"].as_bool() != Some(false) {
            command.env("PULUMI_NODEJS_TYPESCRIPT", "true");
        }
        command.envs(options["tsconfig"].as_str().map(|file| ("PULUMI_NODEJS_TSCONFIG_PATH", file)));
        command
    }

    /// Asks Node where one of the SDK's scripts is, since only it knows every way to install a package.
    async fn node_script(&self, name: &str) -> Result<String> {
        let script = format!("try {{ require.resolve('@pulumi/pulumi/cmd/{name}') }} catch {{ '' }}");
        let mut command = Command::new("node");
        command.args(["-p", &script]).current_dir(&self.folder);
        let (_, path) = Launch::new(command).handshake(START_LIMIT).await.map_err(Error::invalid)?;
        if path.is_empty() {
            let folder = self.folder.display();
            return Err(Error::invalid(format_args!(
                "@pulumi/pulumi is not installed for {folder}; run `npm install` there"
            )));
        }
        Ok(path)
    }
}
