//! Running Python.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::{Briefing, Runtime};
use crate::error::{Error, Result};

/// Runs as a plugin the package that a `pyproject.toml` names.
const RUN_PACKAGE: &str = "import runpy, sys, tomllib; \
    sys.argv[1] = tomllib.load(open(sys.argv[1], 'rb'))['project']['name']; \
    runpy.run_module('pulumi.run.plugin', run_name='__main__')";

pub(super) fn program(runtime: &Runtime, briefing: &Briefing) -> Result<Command> {
    let mut command = interpreter(runtime, virtualenv(runtime))?;
    command.args(["-c", include_str!("launch.py")]).args(runtime.arguments(briefing));
    Ok(command)
}

pub(super) fn dynamic_providers(runtime: &Runtime) -> Result<Command> {
    let mut command = interpreter(runtime, virtualenv(runtime))?;
    command.args(["-m", "pulumi.dynamic"]);
    Ok(command)
}

pub(super) fn plugin(runtime: &Runtime) -> Result<Command> {
    // Pulumi makes these when it installs a plugin, though the manifest names neither.
    let usual = || ["venv", ".venv"].into_iter().map(|it| runtime.root.join(it)).find(|it| it.is_dir());
    let mut command = interpreter(runtime, virtualenv(runtime).or_else(usual))?;
    match runtime.folder.join("__main__.py").exists() {
        true => command.arg(&runtime.folder),
        false => command.args(["-c", RUN_PACKAGE]).arg(runtime.folder.join("pyproject.toml")),
    };
    Ok(command)
}

#[cfg(feature = "install")]
pub(super) async fn descriptions_of_packages(runtime: &Runtime) -> Result<Vec<stepwright::Map>> {
    let mut command = interpreter(runtime, virtualenv(runtime))?;
    command.args(["-c", include_str!("packages.py")]).current_dir(&runtime.folder);
    let lines = super::output_of(command, "Python cannot list the program's packages").await?;
    Ok(lines.iter().filter_map(|line| stepwright::Value::from_json(line).ok()?.as_map().cloned()).collect())
}

fn virtualenv(runtime: &Runtime) -> Option<PathBuf> {
    // A workspace has one environment, at its root.
    let usual =
        || toolchain(runtime).and_then(|_| runtime.root.ancestors().map(|it| it.join(".venv")).find(|it| it.is_dir()));
    runtime.options["virtualenv"].as_str().map(|folder| runtime.root.join(folder)).or_else(usual)
}

/// The tool that manages the program's environment, if that is not pip.
fn toolchain(runtime: &Runtime) -> Option<&str> {
    runtime.options["toolchain"].as_str().filter(|name| ["uv", "poetry"].contains(name))
}

/// A warning, if the program will not run in the environment of its toolchain.
pub(super) fn about_toolchain(runtime: &Runtime) -> Option<String> {
    let tool = toolchain(runtime).filter(|_| virtualenv(runtime).is_none() && env::var_os("VIRTUAL_ENV").is_none())?;
    Some(format!(
        "there is no .venv, so the Python on PATH runs the program; for another, start this with `{tool} run`"
    ))
}

fn interpreter(runtime: &Runtime, virtualenv: Option<PathBuf>) -> Result<Command> {
    let mut command = Command::new(runtime.environment.get("PULUMI_PYTHON_CMD").unwrap_or_else(|| "python3".into()));
    if let Some(virtualenv) = virtualenv {
        let tools = virtualenv.join("bin");
        if !tools.join("python").exists() {
            return Err(Error::invalid(format_args!(
                "there is no virtual environment at {}; make it, and install the program's requirements in it",
                virtualenv.display()
            )));
        }
        command = Command::new(tools.join("python"));
        let inherited = runtime.environment.get("PATH").unwrap_or_default();
        let path = env::join_paths([tools].into_iter().chain(env::split_paths(&inherited))).map_err(Error::invalid)?;
        command.env("VIRTUAL_ENV", virtualenv).env("PATH", path);
    }
    command.arg("-u");
    Ok(command)
}
