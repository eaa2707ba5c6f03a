//! `install`, the only command that downloads.

mod plugins;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use stepwright::model::{Kind, package_of};
use stepwright::provider::Package;
use stepwright::{Severity, Snapshot};
use stepwright_builtin::Builtin;
use stepwright_modules::RootFolder;
use stepwright_terraform::CliConfig;
use stepwright_terraform::install::{InstallError, InstallErrorKind, Installer, Progress, Stage, Trust};

use crate::args::{Install, Variables};
use crate::failure::{Context, Failure, Result};
use crate::module;
use crate::project::plugin_cache;
use crate::render::note::Note;
use crate::session::Session;
use crate::terminal::{self, harmless};

/// What is left to install once Pulumi's plugins are there.
struct Left {
    /// Terraform's providers.
    packages: Vec<Package>,
    has_plugins: bool,
}

pub(super) async fn run(session: &Session, Install { upgrade, mirror, registry, variables }: Install) -> Result {
    let project = session.project()?;
    let cache =
        plugin_cache().ok_or_else(|| Failure::new("there is no home folder to install in; set XDG_CACHE_HOME"))?;
    let prefers_terraform = mirror.is_some() || registry.is_some();
    let config = CliConfig::load().context("cannot follow the CLI configuration")?;
    session.warn_of_overrides();
    let installer = Installer::new(cache).upgrade(upgrade).cli_config(config).on_progress(bars());
    let installer = installer.on_warning(|warning| Note::new(Severity::Warning, warning).tell());
    let installer = session.plugin_dirs.iter().fold(installer, Installer::plugin_dir);
    let installer =
        registry.into_iter().fold(mirror.into_iter().fold(installer, Installer::mirror), Installer::registry);
    let stored = stored(session).await;
    let Left { mut packages, has_plugins } = if project.is_hcl() {
        Left { packages: install_modules(session, &variables, &installer).await?, has_plugins: false }
    } else {
        variables.refuse()?;
        plugins::install(session, &project, &stored, prefers_terraform).await?
    };
    let folder = packages.first().map_or(session.folder.clone(), |package| package.folder.to_path_buf());
    packages.extend(needs_of_state(&stored, &packages, &folder));
    packages.retain(|package| package.name != Builtin::PACKAGE);
    if packages.is_empty() {
        if !has_plugins {
            Note::new(Severity::Info, "the program names no provider that needs installing").tell();
        }
        return Ok(());
    }
    let installed = installer.install(&packages).await;
    // The bars go with it.
    drop(installer);
    for provider in installed.map_err(explain)? {
        let name = format!("{} {}", provider.source, provider.version);
        let how = match provider.trust {
            Trust::Signed(key) => format!(", signed by {key}"),
            Trust::Locked => ", as the lock file has it".into(),
            Trust::Local if provider.downloaded => ", from a folder".into(),
            Trust::Local => format!(", in {}", provider.folder.display()),
            _ => {
                let message = format!("{name} is not signed: only the server that it came from vouches for it");
                Note::new(Severity::Warning, message).tell();
                String::new()
            }
        };
        let what = if provider.downloaded { "installed" } else { "already installed" };
        terminal::print(&format!("{}\n", harmless(&format!("{name}: {what}{how}"))))?;
    }
    Ok(())
}

/// Gives the providers that the configuration then needs.
async fn install_modules(session: &Session, variables: &Variables, installer: &Installer) -> Result<Vec<Package>> {
    let inputs = module::inputs(session, variables)?;
    for it in RootFolder::read(&session.globals.directory)?.install_modules(&inputs, installer).await? {
        let version = it.version.map(|version| format!(" {version}")).unwrap_or_default();
        terminal::print(&format!("{}\n", harmless(&format!("module {}: installed{version}", it.key))))?;
    }
    Ok(module::load(session, &inputs)?.packages())
}

/// The state, or an empty one with a warning: an image is often built where the store is out of reach.
async fn stored(session: &Session) -> Snapshot {
    let load = async { Ok::<_, Failure>(session.stack_even_if_new().await?.snapshot_without_secrets().await?) };
    load.await.unwrap_or_else(|failure| {
        let why = failure.notes.first().map(|note| &*note.diagnostic.message).unwrap_or_default();
        Note::new(
            Severity::Warning,
            format_args!("only the program's own needs are installed, and not the state's: {why}"),
        )
        .tell();
        Snapshot::default()
    })
}

/// The Terraform providers that only stored resources need, if only to be deleted.
fn needs_of_state(stored: &Snapshot, of_program: &[Package], folder: &Path) -> Vec<Package> {
    // The last two parts of a source, since one that names no host takes any.
    let short = |package: &Package| {
        let source =
            package.source.clone().unwrap_or_else(|| format!("hashicorp/{}", package.name)).to_ascii_lowercase();
        Vec::from_iter(source.rsplit('/').take(2).map(String::from))
    };
    let mut seen: HashSet<_> = of_program.iter().map(short).collect();
    seen.extend(["builtin", "hashicorp"].map(|namespace| vec!["terraform".into(), namespace.into()]));
    let is_terraforms =
        |key| stored.get(key).is_some_and(|it| it.kind == Kind::Managed && !it.urn.type_name().contains(':'));
    let providers = stored.entries().filter(|it| it.kind == Kind::Provider && stored.users(it.key).any(is_terraforms));
    let packages = providers.map(|provider| {
        let mut package = Package::new(package_of(provider.urn.type_name()), folder);
        (package.source, package.version) = (provider.options.source.clone(), provider.options.version.clone());
        package
    });
    packages.filter(|package| seen.insert(short(package))).collect()
}

fn explain(error: InstallError) -> Failure {
    let failure = Failure::new(format_args!("cannot install: {error}"));
    match error.kind() {
        InstallErrorKind::Pinned => failure.advise("run `stepwright install --upgrade` to choose a version afresh"),
        InstallErrorKind::Network => {
            failure.advise("`--mirror URL` takes providers from a mirror; one in a plugin folder needs no installing")
        }
        _ => failure,
    }
}

/// A bar for each provider that is downloading. They show only on a terminal.
fn bars() -> impl Fn(Progress<'_>) + Send + Sync {
    let style = ProgressStyle::with_template("{prefix:28!} {msg:11} {wide_bar} {bytes:>10}/{total_bytes:10}");
    let style = style.expect("the template is valid");
    let (all, bars) = (MultiProgress::new(), Mutex::new(HashMap::<String, ProgressBar>::new()));
    move |progress| {
        let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars.entry(progress.source.into()).or_insert_with(|| {
            let name = progress.source.split_once('/').map_or(progress.source, |(_host, name)| name);
            let bar = ProgressBar::no_length().with_style(style.clone()).with_finish(ProgressFinish::AndClear);
            all.add(bar.with_prefix(harmless(name).into_owned()))
        });
        bar.set_message(match progress.stage {
            Stage::Downloading { received, total, .. } => {
                total.into_iter().for_each(|total| bar.set_length(total));
                bar.set_position(received);
                "downloading"
            }
            Stage::Waiting => "waiting",
            Stage::Unpacking => "unpacking",
            Stage::Done => "done",
            _ => "resolving",
        });
    }
}
