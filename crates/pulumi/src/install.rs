//! Downloading the plugins that a program or its state needs, from where Pulumi would.
//!
//! - A plugin that has checksums is installed only if it matches the one for this machine.
//! - A plugin enters its folder whole, by one rename.
//! - A plugin that is installed already costs no request.
//!
//! ```no_run
//! # async fn example() -> Result<(), stepwright::BoxError> {
//! use stepwright_pulumi::install::{PluginInstaller, Wanted};
//! use stepwright_pulumi::{Project, Pulumi};
//! use stepwright_terraform::Terraform;
//!
//! let project = Project::load("site")?.ok_or("not a Pulumi SDK program")?;
//! let installer = PluginInstaller::new(&Pulumi::new(Terraform::default()).dir("plugins"));
//! for wanted in Wanted::by_program(&project).await? {
//!     println!("{:?}", installer.install(&wanted, "site").await?);
//! }
//! # Ok(()) }
//! ```

mod server;
mod wanted;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use semver::Version;
use stepwright_terraform::install::InstallErrorKind::{Invalid, Io, NotFound, Refused};
use stepwright_terraform::install::downloads::{self, error};
pub use stepwright_terraform::install::{InstallError, InstallErrorKind, Progress, Stage};

use crate::Pulumi;
use crate::error::blocking;
use crate::plugin::discovery::{Origin, Places, binary_name, folder_name};
use server::PluginServer;
pub use wanted::Wanted;

type Result<T> = std::result::Result<T, InstallError>;

/// Installs plugins in the last folder that a [`Pulumi`] looks in.
pub struct PluginInstaller {
    places: Places,
    /// What says where to download from: `PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES`.
    overrides: String,
    listener: Box<dyn Fn(Progress<'_>) + Send + Sync>,
}

/// What came of asking for a plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Installed {
    /// It was there already.
    #[non_exhaustive]
    Already {
        /// Known unless the plugin is on `PATH`, or where the project says.
        version: Option<String>,
    },
    /// It was downloaded.
    #[non_exhaustive]
    Now {
        /// Its exact version.
        version: String,
        /// Where it is.
        folder: PathBuf,
        /// The SHA-256 of its archive, in hex.
        sha256: String,
        /// The program or the state had that checksum. If not, only the server vouches for the plugin.
        was_checked: bool,
        /// It is source code, whose own dependencies must be installed in its folder.
        is_source: bool,
    },
}

impl PluginInstaller {
    /// An installer that follows `PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES`, `GITHUB_TOKEN` and `GITLAB_TOKEN`.
    pub fn new(plugins: &Pulumi) -> PluginInstaller {
        let overrides = env::var("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES").unwrap_or_default();
        PluginInstaller { places: plugins.places.clone(), overrides, listener: Box::new(|_| {}) }
    }

    /// Tells `listener` how each plugin is getting on. It must not block.
    #[must_use]
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> PluginInstaller {
        PluginInstaller { listener: Box::new(listener), ..self }
    }

    /// Installs a plugin for the project in `folder`, unless a run there would find that very version already.
    pub async fn install(&self, wanted: &Wanted, folder: impl AsRef<Path>) -> Result<Installed> {
        let (places, asked, folder) = (self.places.clone(), wanted.clone(), folder.as_ref().to_owned());
        let found = blocking(move || places.find(&asked.name, asked.version.as_deref(), &folder)).await;
        let is_wanted = |origin: &Origin| wanted.version.as_ref().is_none_or(|version| origin.is_of_version(version));
        let installed = match found.map_err(|cause| error(Invalid, cause))?.filter(is_wanted) {
            Some(origin) => Ok(Installed::Already { version: origin.version().map(Version::to_string) }),
            None => self.download(wanted).await,
        };
        installed.map_err(|cause| error(cause.kind(), format_args!("{}: {cause}", binary_name(&wanted.name))))
    }

    async fn download(&self, wanted: &Wanted) -> Result<Installed> {
        let (name, source) = (&wanted.name, binary_name(&wanted.name));
        let report = |stage| (self.listener)(downloads::progress(&source, stage));
        // The name and the version become part of a path and of a URL.
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)) {
            return Err(error(Invalid, "a plugin's name has only letters, digits, `-` and `_`"));
        }
        report(Stage::Resolving);
        let server = PluginServer::of(wanted, &self.overrides)?;
        let version = match &wanted.version {
            Some(version) => version.clone(),
            None => server.latest_version().await?,
        };
        let version = Version::parse(version.trim_start_matches('v'))
            .map_err(|_| error(Invalid, format_args!("{version:?} is not the version of a plugin, such as 1.2.3")))?;

        let plugins =
            self.places.folders.last().ok_or_else(|| error(Io, "there is no folder to install plugins in"))?;
        let unwritable = |cause| error(Io, format_args!("cannot write to {}: {cause}", plugins.display()));
        let staged = fs::create_dir_all(plugins).and_then(|()| tempfile::tempdir_in(plugins)).map_err(unwritable)?;
        let checksum = wanted.checksums[&platform()].as_str();
        if checksum.is_none() && !wanted.checksums.is_empty() {
            return Err(error(Refused, format_args!("it has checksums, and none for {}", platform())));
        }
        let mut failure = error(NotFound, "its server has no such archive");
        for link in server.links(name, &version).await? {
            match downloads::unpack_tar_gz(&link, checksum, staged.path(), &report).await {
                Err(cause) if cause.kind() == NotFound => failure = cause,
                unpacked => {
                    let (sha256, was_checked) = (unpacked?, checksum.is_some());
                    let origin = Origin::in_folder(staged.path(), name, None).map_err(|cause| error(Refused, cause))?;
                    let empty =
                        || error(Refused, format_args!("its archive has neither {source} nor PulumiPlugin.yaml"));
                    let is_source = matches!(origin.ok_or_else(empty)?, Origin::Source(_));
                    let (folder, version) =
                        (plugins.join(folder_name(name, &version.to_string())), version.to_string());
                    put_in_place(staged.path(), &folder).map_err(unwritable)?;
                    if !matches!(Origin::in_folder(&folder, name, None), Ok(Some(_))) {
                        let folder = folder.display();
                        return Err(error(Io, format_args!("{folder} is in the way, and has no plugin; remove it")));
                    }
                    report(Stage::Done);
                    return Ok(Installed::Now { version, folder, sha256, was_checked, is_source });
                }
            }
        }
        Err(failure)
    }
}

/// Takes the place of what Pulumi left half installed. Another installation may have been quicker, which is as good.
fn put_in_place(staged: &Path, folder: &Path) -> std::io::Result<()> {
    let marker = folder.with_added_extension("partial");
    if marker.exists() && folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    // A temporary folder is for its owner alone, and the folder of plugins may be shared.
    fs::set_permissions(staged, folder.with_file_name("").metadata()?.permissions())?;
    match fs::rename(staged, folder) {
        Err(cause) if cause.kind() != std::io::ErrorKind::DirectoryNotEmpty => Err(cause),
        _ if marker.exists() => fs::remove_file(marker),
        _ => Ok(()),
    }
}

/// This machine, as `OS-ARCH` in Go's words.
fn platform() -> String {
    let (os, arch) = os_and_arch();
    format!("{os}-{arch}")
}

fn os_and_arch() -> (&'static str, &'static str) {
    let os = if env::consts::OS == "macos" { "darwin" } else { env::consts::OS };
    match env::consts::ARCH {
        "x86_64" => (os, "amd64"),
        "aarch64" => (os, "arm64"),
        other => (os, other),
    }
}

impl fmt::Debug for PluginInstaller {
    // An override may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginInstaller").field("folders", &self.places.folders).finish_non_exhaustive()
    }
}
