//! Running JavaScript and TypeScript.

use std::process::Command;

use stepwright_plugin::Launch;

use super::{Briefing, Runtime, START_LIMIT};
use crate::error::{Error, Result};

/// The SDK colours the stack of an uncaught error. That takes Node 20 a minute, and diagnostics are plain text.
///
/// It is one argument, since the SDK takes a lone `--import` for the user's own loader, and then compiles no ES module.
const NO_COLOURS: &str = "--import=data:text/javascript,import util from 'node:util'; \
    util.inspect = new Proxy(util.inspect, { apply: (inspect, _, [value, options, ...rest]) => \
        inspect(value, options && options.colors && { ...options, colors: false } || options, ...rest) });";

pub(super) async fn program(runtime: &Runtime, briefing: &Briefing) -> Result<Command> {
    let mut command = running(runtime, "run").await?;
    command.arg("--pwd").arg(&runtime.folder).args(runtime.arguments(briefing));
    Ok(command)
}

pub(super) async fn dynamic_providers(runtime: &Runtime) -> Result<Command> {
    running(runtime, "dynamic-provider").await
}

pub(super) async fn plugin(runtime: &Runtime) -> Result<Command> {
    let mut command = running(runtime, "run-plugin").await?;
    command.arg(&runtime.folder);
    Ok(command)
}

/// Node, on one of the SDK's scripts.
async fn running(runtime: &Runtime, script: &str) -> Result<Command> {
    let (options, mut command) = (&runtime.options, Command::new("node"));
    let own = shlex::split(options["nodeargs"].as_str().unwrap_or_default());
    command.args(own.ok_or_else(|| Error::invalid("the option `nodeargs` has a quote that is not closed"))?);
    if options["typescript"].as_bool() != Some(false) {
        command.env("PULUMI_NODEJS_TYPESCRIPT", "true");
    }
    command.envs(options["tsconfig"].as_str().map(|file| ("PULUMI_NODEJS_TSCONFIG_PATH", file)));
    command.args([NO_COLOURS, &find_script(runtime, script).await?]);
    Ok(command)
}

/// Asks Node where one of the SDK's scripts is, since only it knows every way to install a package.
async fn find_script(runtime: &Runtime, name: &str) -> Result<String> {
    let script = format!("try {{ require.resolve('@pulumi/pulumi/cmd/{name}') }} catch {{ '' }}");
    let mut command = Command::new("node");
    runtime.environment.apply_to(command.args(["-p", &script]).current_dir(&runtime.folder));
    let (_, path) = Launch::new(command).handshake(START_LIMIT).await.map_err(Error::invalid)?;
    if path.is_empty() {
        let folder = runtime.folder.display();
        return Err(Error::invalid(format_args!(
            "@pulumi/pulumi is not installed for {folder}; run `npm install` there"
        )));
    }
    Ok(path)
}

/// Follows the dependencies in each `package.json`, from the program's own, as Node would find them.
#[cfg(feature = "install")]
pub(super) async fn descriptions_of_packages(runtime: &Runtime) -> Result<Vec<stepwright::Map>> {
    use stepwright::Map;

    let own = runtime.folder.ancestors().find(|it| it.join("package.json").is_file()).map(std::path::Path::to_owned);
    crate::error::blocking(move || {
        let (mut open, mut seen, mut found) =
            (Vec::from_iter(own.clone()), std::collections::HashSet::new(), Vec::new());
        while let Some(folder) = open.pop() {
            let Some(package) = super::read_json(&folder.join("package.json")) else { continue };
            if let Some(described) = package["pulumi"].as_map() {
                let name = package["name"].as_str().and_then(|name| name.strip_prefix("@pulumi/"));
                found.push(
                    Map::from([("name", name.into()), ("version", package["version"].clone())]).merged(described),
                );
            }
            let lists = ["dependencies", "peerDependencies", "optionalDependencies"].into_iter();
            let lists = lists.chain((Some(&folder) == own.as_ref()).then_some("devDependencies"));
            for name in lists.filter_map(|list| package[list].as_map()).flat_map(Map::keys) {
                let place = folder.ancestors().find_map(|it| it.join("node_modules").join(&**name).canonicalize().ok());
                open.extend(place.filter(|place| seen.insert(place.clone())));
            }
        }
        Ok(found)
    })
    .await
}
