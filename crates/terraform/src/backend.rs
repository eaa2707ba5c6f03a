//! Reading a state file from where OpenTofu or Terraform keeps it. A backend is only ever read.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepwright::{BoxError, Map, async_trait};

use crate::factory::blocking;

/// The workspace that every backend has.
const DEFAULT_WORKSPACE: &str = "default";

/// Reads the state files of one kind of backend. `local` is built in; give others to
/// [`Terraform::backend`](crate::Terraform::backend).
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// The text of the state file; `None` if there is none.
    async fn read(&self, location: &Location) -> Result<Option<String>, BoxError>;
}

/// Where a state file is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Location {
    /// The kind of backend, such as `s3`.
    pub kind: String,
    /// What its `backend` block says, or the `config` of a `terraform_remote_state`.
    pub settings: Map,
    /// `None` for the default one.
    pub workspace: Option<String>,
    /// Where relative paths start.
    pub folder: PathBuf,
}

impl Location {
    /// The place of one workspace's state.
    pub fn new(kind: &str, settings: Map, workspace: &str, folder: &Path) -> Location {
        let workspace = (workspace != DEFAULT_WORKSPACE).then(|| workspace.into());
        Location { kind: kind.into(), settings, workspace, folder: folder.into() }
    }

    /// The file in which the `local` backend has it.
    pub fn local_file(&self) -> PathBuf {
        let setting = |name: &str, default| self.folder.join(self.settings[name].as_str().unwrap_or(default));
        match &self.workspace {
            None => setting("path", "terraform.tfstate"),
            Some(name) => setting("workspace_dir", "terraform.tfstate.d").join(name).join("terraform.tfstate"),
        }
    }
}

/// The backends that can be read, by their kinds.
#[derive(Clone, Default)]
pub(crate) struct Backends(pub BTreeMap<String, Arc<dyn Backend>>);

impl Backends {
    pub(crate) async fn read(&self, location: &Location) -> Result<Option<String>, BoxError> {
        if let Some(backend) = self.0.get(&location.kind) {
            return backend.read(location).await;
        }
        if location.kind != "local" {
            let known: Vec<&str> = ["local"].into_iter().chain(self.0.keys().map(String::as_str)).collect();
            return Err(format!(
                "the backend {:?} cannot be read; those that can are {}",
                location.kind,
                known.join(", ")
            )
            .into());
        }
        if let Some(name) = location.settings.keys().find(|name| !["path", "workspace_dir"].contains(&&***name)) {
            return Err(format!("the local backend has no setting {name:?}, only `path` and `workspace_dir`").into());
        }
        let file = location.local_file();
        let read = move || match std::fs::read_to_string(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read
                .map(|text| Some(text).filter(|it| !it.is_empty()))
                .map_err(|it| format!("cannot read {}: {it}", file.display())),
        };
        Ok(blocking(read).await??)
    }
}
