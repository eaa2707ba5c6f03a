//! A folder with a `Pulumi.yaml` whose program uses one of Pulumi's SDKs.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use stepwright::provider::Package;
use stepwright::{Map, Program, Severity, Value};

use crate::config::{self, StackConfig};
use crate::error::{Result, blocking};
use crate::manifest::Manifest;
use crate::monitor::{self, LiveHooks, Setup};
use crate::runtime::Runtime;

/// A Pulumi program in Python, JavaScript, TypeScript or Go.
///
/// It is run with the stack's `Pulumi.STACK.yaml`, by the tools and the SDK that are installed
/// for it. The tokio runtime must have its I/O and time drivers enabled.
///
/// ```
/// # fn main() -> Result<(), stepwright::BoxError> {
/// # let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("Pulumi.yaml"), "name: site\nruntime: python")?;
/// let project = stepwright_pulumi::Project::load(&folder)?.ok_or("not an SDK program")?;
/// assert_eq!(project.name(), "site");
/// let program = project.config("replicas", 3).program();
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Project {
    name: String,
    manifest: Manifest,
    pub(crate) runtime: Runtime,
    files: StackConfig,
    given: Map,
    parallel: usize,
}

impl Project {
    /// The project in a folder; `None` if it has no `Pulumi.yaml`, or one that is itself the program.
    /// This blocks while it reads the file.
    pub fn load(folder: impl AsRef<Path>) -> Result<Option<Project>> {
        let Some(manifest) = Manifest::read(folder.as_ref())? else { return Ok(None) };
        let Some(runtime) = manifest.runtime()? else { return Ok(None) };
        manifest.check_required_version()?;
        let (name, files) = (manifest.name()?.to_owned(), StackConfig::of(manifest.clone()));
        Ok(Some(Project { name, manifest, runtime, files, given: Map::new(), parallel: 64 }))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The Terraform providers that can serve it in place of plugins: `random` and `tls`, where its `requirements.txt`,
    /// `pyproject.toml` or `package.json` names Pulumi's package for them.
    pub fn packages(&self) -> Vec<Package> {
        let (root, files) = (&self.manifest.root, ["requirements.txt", "pyproject.toml", "package.json"]);
        let paths = files.iter().flat_map(|file| [root.join(file), self.runtime.folder.join(file)]);
        let text = paths.filter_map(|path| fs::read_to_string(path).ok()).collect::<Vec<_>>().join("\n");
        let text = text.to_lowercase().replace(['_', '/'], "-");
        let words = || text.split(|c: char| !c.is_alphanumeric() && c != '-');
        let is_named = |name: &&str| words().any(|word| word.strip_prefix("pulumi-") == Some(name));
        ["random", "tls"].into_iter().filter(is_named).map(|name| Package::new(name, root)).collect()
    }

    /// Sets a value of the configuration, over what the files say. A key with no `NAMESPACE:` is the
    /// project's own. A [secret](Value::secret) stays one.
    #[must_use]
    pub fn config(self, key: &str, value: impl Into<Value>) -> Project {
        Project { given: self.given.with(config::qualified(&self.name, key), value), ..self }
    }

    /// Opens the `secure:` values of `Pulumi.STACK.yaml` with this.
    #[must_use]
    pub fn passphrase(self, passphrase: impl Into<String>) -> Project {
        Project { files: self.files.passphrase(passphrase), ..self }
    }

    /// Tells the SDK how many resources the engine works on at once. The default is 64.
    #[must_use]
    pub fn parallel(self, limit: usize) -> Project {
        Project { parallel: limit.max(1), ..self }
    }

    /// The program. Each of its runs starts a process, which is killed if the run is cancelled.
    pub fn program(self) -> Program {
        let (project, live_hooks) = (Arc::new(self), LiveHooks::default());
        stepwright::program(move |cx| {
            let (project, live_hooks) = (project.clone(), live_hooks.clone());
            async move {
                if cx.stack().project() != project.name {
                    return Err(format!("{} is not a stack of the project {}", cx.stack(), project.name).into());
                }
                let warnings = project.manifest.warnings().chain(project.runtime.warning());
                warnings.for_each(|warning| cx.log(Severity::Warning, None, &warning));
                let (reader, stack) = (project.clone(), cx.stack().name().to_owned());
                let config = blocking(move || reader.files.for_an_sdk(&stack, &reader.given)).await?;
                let setup = Setup { runtime: &project.runtime, config, parallel: project.parallel, live_hooks };
                Ok(monitor::run(setup, cx).await?)
            }
        })
    }
}

impl fmt::Debug for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Project").field("name", &self.name).field("root", &self.manifest.root).finish_non_exhaustive()
    }
}
