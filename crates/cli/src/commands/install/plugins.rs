//! The part of `install` that fetches Pulumi's plugins.

use stepwright::provider::Package;
use stepwright::{Severity, Snapshot};
use stepwright_builtin::Builtin;
use stepwright_pulumi::install::{Installed, PluginInstaller, Wanted};
use stepwright_terraform::install::InstallErrorKind;
use stepwright_terraform::install::downloads::is_pinned;

use super::{Left, bars};
use crate::failure::{Failure, Result};
use crate::project::{self, Project};
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal::{self, harmless};

/// The packages that are part of the tool.
const BUILT_IN: [&str; 2] = [Builtin::PACKAGE, "pulumi"];

/// Installs the plugins of the program and of the stack's state.
///
/// Where a Terraform provider can serve a package, that is left to be installed instead if the user `prefers_terraform`,
/// if the lock file pins it, or if there is no such plugin.
pub(super) async fn install(
    session: &Session,
    project: &Project,
    stored: &Snapshot,
    prefers_terraform: bool,
) -> Result<Left> {
    let (mut packages, mut wanted) = needs_of_program(session, project).await?;
    wanted.extend(Wanted::by_state(stored));
    let stays_with_terraform = |it: &Package| prefers_terraform || it.source.is_some() || is_pinned(it);
    wanted.retain(|plugin| !packages.iter().any(|it| it.name == plugin.name() && stays_with_terraform(it)));
    wanted.retain(|plugin| !BUILT_IN.contains(&plugin.name()));
    packages.retain(|package| !BUILT_IN.contains(&&*package.name));

    let (mut done, mut failures) = (Vec::new(), Vec::new());
    // Dropping the installer clears its progress bars, so that is done before the results are printed.
    let installer = PluginInstaller::new(&project::plugins(session)).on_progress(bars());
    for plugin in Wanted::merged(wanted) {
        let has_stand_in = packages.iter().any(|package| package.name == plugin.name());
        match installer.install(&plugin, &session.folder).await {
            Ok(installed) => done.push((plugin.name().to_owned(), installed)),
            Err(error) if has_stand_in && error.kind() == InstallErrorKind::NotFound => {
                Note::new(Severity::Info, format_args!("{error}; Terraform's provider can stand in for it")).tell();
            }
            Err(error) => failures.push(Note::new(Severity::Error, format_args!("cannot install {error}"))),
        }
    }
    drop(installer);
    done.iter().try_for_each(|(name, installed)| announce(name, installed))?;
    if !failures.is_empty() {
        return Err(Failure::from_iter(failures)
            .advise("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES takes plugins from another server, as PATTERN=URL"));
    }
    let is_served = |package: &Package| done.iter().any(|(name, _)| *name == package.name);
    let uses_terraform_types =
        |package: &Package| project.file().ok().flatten().is_some_and(|file| !file.needs_pulumi_plugin(&package.name));
    packages.retain(|package| !is_served(package) || uses_terraform_types(package));
    Ok(Left { packages, has_plugins: !done.is_empty() })
}

/// The Terraform providers that can serve the program, and the plugins that it asks for.
async fn needs_of_program(session: &Session, project: &Project) -> Result<(Vec<Package>, Vec<Wanted>)> {
    if let Some(file) = project.file()? {
        let packages = file.packages(&session.folder);
        let plugins = packages.iter().filter(|package| file.needs_pulumi_plugin(&package.name));
        let plugins = plugins.map(|package| Wanted::new(&package.name, package.version.clone())).collect();
        return Ok((packages, plugins));
    }
    let Some(sdk) = project.sdk()? else { return Ok(Default::default()) };
    Ok((sdk.packages(), Wanted::by_program(&sdk).await.map_err(Failure::new)?))
}

fn announce(name: &str, installed: &Installed) -> Result {
    let warn = |message: String| Note::new(Severity::Warning, message).tell();
    let outcome = match installed {
        Installed::Now { version, folder, sha256, was_checked, is_source, .. } => {
            if *is_source {
                warn(format!("the plugin {name} is source code: install its own dependencies in {}", folder.display()));
            }
            let check = if *was_checked { "as its checksum says" } else { "which only its server vouches for" };
            format!(" {version}: installed, with the SHA-256 {sha256}, {check}")
        }
        Installed::Already { version: Some(version), .. } => format!(" {version}: already installed"),
        _ => ": already installed".into(),
    };
    terminal::print(&format!("{}\n", harmless(&format!("pulumi-resource-{name}{outcome}"))))
}
