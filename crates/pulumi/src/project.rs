//! A folder with a `Pulumi.yaml` whose program uses one of Pulumi's SDKs.

pub(crate) mod config;
pub(crate) mod runtime;

use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use stepwright::provider::Package;
use stepwright::{Map, Program, Value};
use zeroize::Zeroizing;

use crate::error::{Error, Result, blocking};
use crate::monitor;
use config::Keys;
use runtime::Runtime;

/// A Pulumi program in Python, JavaScript or TypeScript.
///
/// It is run with the stack's `Pulumi.STACK.yaml`, by the interpreter and the SDK that are installed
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
    /// Where `Pulumi.yaml` is; absolute.
    pub(crate) root: PathBuf,
    /// Where the program runs.
    pub(crate) folder: PathBuf,
    /// The file to run, or `.` for the folder's usual one.
    entry: PathBuf,
    runtime: Runtime,
    manifest: Map,
    given: Map,
    passphrase: Option<Zeroizing<String>>,
    keys: Arc<Keys>,
    parallel: usize,
}

impl Project {
    /// The project in a folder; `None` if it has no `Pulumi.yaml`, or one that is itself the program.
    /// This blocks while it reads the file.
    pub fn load(folder: impl AsRef<Path>) -> Result<Option<Project>> {
        let root = path::absolute(folder).map_err(Error::invalid)?;
        let Some((file, manifest)) = read_yaml(&root, "Pulumi")? else { return Ok(None) };
        let Some(runtime) = Runtime::of(&manifest["runtime"]).map_err(|error| error.at(&file))? else {
            return Ok(None);
        };
        let name =
            manifest["name"].as_str().ok_or_else(|| Error::invalid("give the project a `name`").at(&file))?.to_owned();
        if let Some(key) = ["packages", "plugins"].into_iter().find(|key| !manifest[key].is_null()) {
            let problem = format!("`{key}` is not supported; install plugins in the plugin folder");
            return Err(Error::unsupported(problem).at(&file));
        }
        let main = root.join(manifest["main"].as_str().unwrap_or_default());
        let (folder, entry) = match (main.parent(), main.file_name()) {
            (Some(folder), Some(file)) if !main.is_dir() => (folder.into(), file.into()),
            _ => (main, ".".into()),
        };
        let (given, keys) = (Map::new(), Arc::default());
        Ok(Some(Project { name, root, folder, entry, runtime, manifest, given, passphrase: None, keys, parallel: 64 }))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The Terraform providers to install for it: `random` and `tls`, where its `requirements.txt`,
    /// `pyproject.toml` or `package.json` names Pulumi's package for them.
    pub fn packages(&self) -> Vec<Package> {
        let files = ["requirements.txt", "pyproject.toml", "package.json"];
        let paths = files.iter().flat_map(|file| [self.root.join(file), self.folder.join(file)]);
        let text = paths.filter_map(|path| fs::read_to_string(path).ok()).collect::<Vec<_>>().join("\n");
        let text = text.to_lowercase().replace(['_', '/'], "-");
        let words = || text.split(|c: char| !c.is_alphanumeric() && c != '-');
        let is_named = |name: &&str| words().any(|word| word.strip_prefix("pulumi-") == Some(name));
        ["random", "tls"].into_iter().filter(is_named).map(|name| Package::new(name, &self.root)).collect()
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
        Project { passphrase: Some(passphrase.into().into()), keys: Arc::default(), ..self }
    }

    /// Tells the SDK how many resources the engine works on at once. The default is 64.
    #[must_use]
    pub fn parallel(self, limit: usize) -> Project {
        Project { parallel: limit.max(1), ..self }
    }

    /// The program. Each of its runs starts a process, which is killed if the run is cancelled.
    pub fn program(self) -> Program {
        let project = Arc::new(self);
        stepwright::program(move |cx| {
            let project = project.clone();
            async move {
                if cx.stack().project() != project.name {
                    return Err(format!("{} is not a stack of the project {}", cx.stack(), project.name).into());
                }
                let (reader, stack) = (project.clone(), cx.stack().name().to_owned());
                let config = blocking(move || config::load(&reader, &stack)).await?;
                Ok(monitor::run(&project, config, cx).await?)
            }
        })
    }
}

impl fmt::Debug for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Project").field("name", &self.name).field("root", &self.root).finish_non_exhaustive()
    }
}

/// The name and the content of `STEM.yaml` or `STEM.yml`, if there is one.
fn read_yaml(folder: &Path, stem: &str) -> Result<Option<(String, Map)>> {
    for file in [format!("{stem}.yaml"), format!("{stem}.yml")] {
        match fs::read_to_string(folder.join(&file)) {
            Ok(text) => {
                return stepwright_yaml::parse_values(&text, &file)
                    .map(|map| Some((file, map)))
                    .map_err(Error::invalid);
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::invalid(cause).at(file)),
        }
    }
    Ok(None)
}
