//! What can be asked of a configuration before its modules are installed.

use std::fmt;
use std::path::{Path, PathBuf};

use stepwright_hcl::Errors;
use stepwright_terraform::backend::Location;

use crate::config::Module;
use crate::files::{Folder, unreadable};
use crate::manifest::Manifest;
use crate::tree::Tree;
use crate::{Inputs, backend};

/// A folder's own Terraform files, without the modules that they call.
pub struct RootFolder {
    path: PathBuf,
    files: Folder,
    config: Module,
}

impl RootFolder {
    /// Reads the files.
    pub fn read(path: impl AsRef<Path>) -> Result<RootFolder, Errors> {
        let files = Folder::list(path.as_ref())?;
        Ok(RootFolder { path: path.as_ref().into(), config: Module::read(&files)?, files })
    }

    /// Whether the variable of this name is sensitive or ephemeral. `None` if there is no such variable.
    pub fn is_secret(&self, variable: &str) -> Option<bool> {
        self.config.variables.get(variable).map(|it| !it.unknown().marks().is_empty())
    }

    /// Where OpenTofu keeps the state of a workspace: in the folder's backend, or else in a local file.
    pub fn state_location(&self, inputs: &Inputs, workspace: &str) -> Result<Location, Errors> {
        let path = self.path.canonicalize().map_err(|cause| unreadable(&self.path, &cause))?;
        backend::location(&path, &self.files, &self.config, inputs, workspace)
    }

    /// Fails if OpenTofu or Terraform may have deployed this workspace: the folder has a backend, or a state file with
    /// resources. A new stack would make all of those again, so its program checks this, unless it is told to
    /// [start empty](Inputs::start_empty).
    pub fn require_no_other_state(&self, workspace: &str) -> Result<(), Errors> {
        backend::require_none(&self.path, &self.config, workspace)
    }

    /// Whether it calls a module that has yet to be installed.
    #[doc(hidden)]
    pub fn lacks_modules(&self, inputs: &Inputs) -> bool {
        let loaded = Manifest::read(&self.path, inputs).and_then(|manifest| Tree::load(&self.path, inputs, &manifest));
        loaded.is_ok_and(|(_, wanted)| !wanted.is_empty())
    }

    /// Fetches the modules that it lacks into `.terraform/modules`, from registries, git and HTTP. With
    /// [`upgrade`](stepwright_terraform::install::Installer::upgrade), it fetches them all afresh.
    #[cfg(feature = "install")]
    pub async fn install_modules(
        &self,
        inputs: &Inputs,
        installer: &stepwright_terraform::install::Installer,
    ) -> Result<Vec<crate::InstalledModule>, Errors> {
        crate::install::install(&self.path, inputs, installer).await
    }
}

impl fmt::Debug for RootFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RootFolder").field("path", &self.path).finish_non_exhaustive()
    }
}
