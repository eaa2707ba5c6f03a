//! Building and running Go.

use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::sync::Mutex;

use super::{Briefing, ORGANIZATION, Runtime, output_of};
use crate::error::{Error, Result};

/// The folder of the last build. A program runs several times, and Go does not link what is up to date.
pub(super) type Built = Arc<Mutex<Option<TempDir>>>;

pub(super) async fn program(runtime: &Runtime, briefing: &Briefing) -> Result<Command> {
    let Briefing { project, stack, is_preview, parallel, address } = briefing;
    let mut command = executable(runtime).await?;
    command.env("PULUMI_MONITOR", address).env("PULUMI_ENGINE", address).env("PULUMI_ROOT_DIRECTORY", &runtime.root);
    command.env("PULUMI_ORGANIZATION", ORGANIZATION).env("PULUMI_PROJECT", project).env("PULUMI_STACK", stack);
    command.env("PULUMI_DRY_RUN", is_preview.to_string()).env("PULUMI_PARALLEL", parallel.to_string());
    Ok(command)
}

/// The binary that the options name, or else one that is built now.
pub(super) async fn executable(runtime: &Runtime) -> Result<Command> {
    if let Some(binary) = runtime.options["binary"].as_str() {
        let beside = runtime.root.join(binary);
        return Ok(Command::new(if beside.is_file() { beside } else { binary.into() }));
    }
    let mut built = runtime.built.lock().await;
    let target = match (runtime.options["buildTarget"].as_str(), &*built) {
        (Some(target), _) => runtime.root.join(target),
        (None, Some(folder)) => folder.path().join("program"),
        (None, None) => built.insert(TempDir::new().map_err(Error::invalid)?).path().join("program"),
    };
    // With Pulumi's flags, so that the two share what Go has cached.
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false", "-trimpath", "-ldflags", "-w -s", "-o"]).arg(&target);
    runtime.environment.apply_to(build.current_dir(&runtime.folder));
    output_of(build, "`go build` failed").await?;
    Ok(Command::new(target))
}

#[cfg(feature = "install")]
pub(super) async fn descriptions_of_packages(runtime: &Runtime) -> Result<Vec<stepwright::Map>> {
    use std::collections::BTreeSet;
    use std::path::Path;

    use stepwright::Map;

    use super::{entries_of, read_json};

    if runtime.options.contains("binary") {
        return Ok(Vec::new());
    }
    let mut list = Command::new("go");
    list.args(["list", "-deps", "-buildvcs=false", "-f", "{{with .Module}}{{.Version}}\t{{.Dir}}{{end}}", "."]);
    list.current_dir(&runtime.folder);
    let modules = BTreeSet::from_iter(output_of(list, "`go list` failed").await?);
    let describe = |line: &String| {
        let (version, folder) = line.split_once('\t').map(|(version, folder)| (version, Path::new(folder)))?;
        let mut places =
            [folder.to_owned()].into_iter().chain(entries_of(&folder.join("go"))).chain(entries_of(folder));
        let described = places.find_map(|place| read_json(&place.join("pulumi-plugin.json")))?;
        Some(Map::from([("version", version)]).merged(&described))
    };
    Ok(modules.iter().filter_map(describe).collect())
}
