//! The variables that a run's processes get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::process::Command;
use std::sync::Arc;

/// The environment of the providers, commands and programs that a run starts. Runs share a provider only if theirs are
/// equal. Cheap to clone.
///
/// ```
/// use stepwright::provider::Environment;
///
/// let tenant = Environment::empty().inherit("PATH").with("PGUSER", "acme");
/// assert_eq!(tenant.get("PGUSER").unwrap(), "acme");
/// assert_eq!(tenant.get("HOME"), None);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Environment {
    is_cleared: bool,
    variables: Arc<BTreeMap<OsString, OsString>>,
}

impl Environment {
    /// That of this process, which is the default.
    pub fn inherited() -> Environment {
        Environment::default()
    }

    /// No variables at all, so that a provider cannot find this process's credentials among them.
    pub fn empty() -> Environment {
        Environment { is_cleared: true, ..Environment::default() }
    }

    /// This environment, with a variable set.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Environment {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        self
    }

    /// This environment, with a variable as this process has it, if it does.
    #[must_use]
    pub fn inherit(self, name: impl AsRef<OsStr>) -> Environment {
        std::env::var_os(&name).into_iter().fold(self, |environment, value| environment.with(&name, value))
    }

    /// The value of a variable. A provider in this process should look here, and not in the process's own environment.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        let inherited = || std::env::var_os(&name).filter(|_| !self.is_cleared);
        self.variables.get(name.as_ref()).cloned().or_else(inherited)
    }

    /// Whether it has been given this variable, rather than only inheriting all.
    #[doc(hidden)]
    pub fn sets(&self, name: impl AsRef<OsStr>) -> bool {
        self.variables.contains_key(name.as_ref())
    }

    /// Gives `command` this environment, beneath the variables that it has been given already.
    pub fn apply_to(&self, command: &mut Command) {
        let own: Vec<_> =
            command.get_envs().map(|(name, value)| (name.to_owned(), value.map(OsStr::to_owned))).collect();
        if self.is_cleared {
            command.env_clear();
        }
        command.envs(&*self.variables);
        for (name, value) in own {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

impl fmt::Debug for Environment {
    // The values may be secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.variables.keys().collect();
        f.debug_struct("Environment").field("is_cleared", &self.is_cleared).field("names", &names).finish()
    }
}
